//! Turns a NATS login and its certificates into [`ConnectOptions`], whether they come from Secrets, flags or files.

mod input;
mod tls;

use async_nats::ConnectOptions;
pub(crate) use input::{Input, Invalid};
pub(crate) use tls::Tls;

/// How a client proves who it is, and how it secures its connection.
#[derive(Default)]
pub(crate) struct Login {
    pub(crate) auth: Option<Auth>,
    /// Requires TLS. Without it, a URL or a server may still ask for TLS, under the system's roots.
    pub(crate) tls: Option<Tls>,
    pub(crate) inbox_prefix: Option<String>,
}

impl Login {
    pub(crate) fn options(&self) -> Result<ConnectOptions, Invalid> {
        let mut options = self.auth.as_ref().map_or_else(|| Ok(ConnectOptions::new()), Auth::options)?;
        if let Some(tls) = &self.tls {
            options = tls.apply(options)?;
        }
        if let Some(prefix) = &self.inbox_prefix {
            options = options.custom_inbox_prefix(prefix);
        }
        Ok(options)
    }
}

pub(crate) enum Auth {
    /// A user JWT and its seed.
    Creds(Input),
    /// An NKey seed.
    Nkey(Input),
    Token(Input),
    Password {
        username: Input,
        password: Input,
    },
}

impl Auth {
    fn options(&self) -> Result<ConnectOptions, Invalid> {
        Ok(match self {
            Self::Creds(creds) => ConnectOptions::with_credentials(&format!("{}\n", creds.text()?))
                .map_err(|_| creds.invalid("is not a user JWT and a seed, as `nsc generate creds` writes them"))?,
            Self::Nkey(seed) => ConnectOptions::with_nkey(seed.text()?.trim().to_owned()),
            Self::Token(token) => ConnectOptions::with_token(token.text()?.to_owned()),
            Self::Password { username, password } => {
                ConnectOptions::with_user_and_password(username.text()?.to_owned(), password.text()?.to_owned())
            }
        })
    }
}
