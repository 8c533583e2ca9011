//! The configuration once it has been checked.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::ConnectOptions;

use crate::agent::render::Format;
use crate::agent::state::Access;
use crate::contract::{BucketName, Kind, RecordKey};
use crate::login::{Auth, Input, Invalid, Login, Tls};
use crate::trust::TrustedKey;

#[derive(Debug)]
pub(in crate::agent) struct Config {
    pub(in crate::agent) nats: Nats,
    pub(in crate::agent) bucket: BucketName,
    pub(in crate::agent) kind: Kind,
    pub(in crate::agent) key: RecordKey,
    pub(in crate::agent) state_dir: PathBuf,
    pub(in crate::agent) presence: Option<Duration>,
    /// Empty if specs need no signature.
    pub(in crate::agent) trust: Vec<TrustedKey>,
    pub(in crate::agent) enroll: bool,
    pub(in crate::agent) files: Vec<File>,
    pub(in crate::agent) apply: Option<Command>,
    pub(in crate::agent) check: Option<Command>,
    pub(in crate::agent) once: Vec<Once>,
    pub(in crate::agent) teardown: Option<Command>,
    pub(in crate::agent) limits: Limits,
}

#[derive(Debug)]
pub(in crate::agent) struct File {
    /// Absolute, and without `..`.
    pub(in crate::agent) path: PathBuf,
    /// A JSON pointer into the spec.
    pub(in crate::agent) from: String,
    pub(in crate::agent) format: Format,
    pub(in crate::agent) access: Access,
}

#[derive(Debug)]
pub(in crate::agent) struct Command {
    pub(in crate::agent) program: String,
    pub(in crate::agent) arguments: Vec<String>,
    pub(in crate::agent) timeout: Duration,
}

#[derive(Debug)]
pub(in crate::agent) struct Once {
    /// A JSON pointer into the spec.
    pub(in crate::agent) when: String,
    pub(in crate::agent) command: Command,
}

#[derive(Debug, Default)]
pub(in crate::agent) struct Nats {
    pub(in crate::agent) servers: Vec<String>,
    pub(in crate::agent) js_domain: Option<String>,
    pub(super) inbox_prefix: Option<String>,
    pub(super) auth: Option<AuthFile>,
    pub(super) tls: Option<TlsFiles>,
}

#[derive(Debug)]
pub(super) enum AuthFile {
    Creds(PathBuf),
    Nkey(PathBuf),
    Token(PathBuf),
    Password { username: String, password: PathBuf },
}

#[derive(Debug)]
pub(super) struct TlsFiles {
    pub(super) ca: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    pub(super) handshake_first: bool,
}

impl Nats {
    /// Reads the login's files as they are now.
    pub(in crate::agent) fn options(&self) -> Result<ConnectOptions, Invalid> {
        Login { auth: self.read_auth()?, tls: self.read_tls()?, inbox_prefix: self.inbox_prefix.clone() }.options()
    }

    /// Only TLS, for a device that adds a login of its own.
    pub(in crate::agent) fn options_without_login(&self) -> Result<ConnectOptions, Invalid> {
        Login { tls: self.read_tls()?, ..Login::default() }.options()
    }

    pub(super) fn read_auth(&self) -> Result<Option<Auth>, Invalid> {
        let Some(auth) = &self.auth else { return Ok(None) };
        Ok(Some(match auth {
            AuthFile::Creds(path) => Auth::Creds(Input::read(path)?),
            AuthFile::Nkey(path) => Auth::Nkey(Input::read(path)?),
            AuthFile::Token(path) => Auth::Token(Input::read(path)?),
            AuthFile::Password { username, password } => {
                Auth::Password { username: Input::new("username", username.as_str()), password: Input::read(password)? }
            }
        }))
    }

    pub(super) fn read_tls(&self) -> Result<Option<Tls>, Invalid> {
        let Some(TlsFiles { ca, certificate, key, handshake_first }) = &self.tls else { return Ok(None) };
        let [ca, certificate, key] = [ca, certificate, key].map(|path| path.as_deref().map(Input::read).transpose());
        Ok(Some(Tls { ca: ca?, certificate: certificate?, key: key?, handshake_first: *handshake_first }))
    }
}

/// The configured times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::agent) struct Limits {
    pub(in crate::agent) every: Duration,
    pub(in crate::agent) within: Duration,
    pub(in crate::agent) reconnect_within: Duration,
}
