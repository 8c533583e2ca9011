//! Reaches NATS as a Space describes: its servers, and the logins and certificates in its Secrets.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use super::status;
use crate::api::v1alpha1::{LocalRef, NatsSpec, Space};
use crate::api::{Problem, Reason};
use crate::login::{self, Auth, Input, Tls};
use crate::store::{self, Connection, ErrorKind};

/// Everything that a connection depends on. When two differ, a Secret was rotated or the Space was edited.
#[derive(Clone, PartialEq)]
pub(crate) struct Login {
    client_name: String,
    nats: NatsSpec,
    auth: Option<SecretData>,
    status_auth: Option<SecretData>,
    tls: Option<SecretData>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Identity {
    Main,
    /// For writes to `.status` keys.
    Status,
    /// The main login, on a connection that carries only presence pings.
    Presence,
    /// The same for devices' requests to enrol.
    Enrollment,
}

impl Login {
    /// Reads the Secrets that the Space names, from its own namespace.
    pub(crate) async fn read(client: &Client, space: &Space) -> Result<Self, Problem> {
        let namespace = space.namespace().unwrap_or_default();
        let secrets = Api::namespaced(client.clone(), &namespace);
        let [auth, status_auth, tls] = space.spec.nats.secrets();
        Ok(Self {
            client_name: format!("splitkey {namespace}/{}", space.name_any()),
            nats: space.spec.nats.clone(),
            auth: SecretData::read(&secrets, auth).await?,
            status_auth: SecretData::read(&secrets, status_auth).await?,
            tls: SecretData::read(&secrets, tls).await?,
        })
    }

    pub(crate) fn has_status_identity(&self) -> bool {
        self.status_auth.is_some()
    }

    pub(crate) async fn connect(&self, identity: Identity) -> Result<Connection, Problem> {
        let auth = self.status_auth.as_ref().filter(|_| identity == Identity::Status).or(self.auth.as_ref());
        let certificates = |key| self.tls.as_ref()?.input(key).filter(|input| !input.is_empty());
        let login = login::Login {
            auth: auth.map(SecretData::auth).transpose()?,
            tls: self.nats.tls.as_ref().map(|tls| Tls {
                ca: certificates("ca.crt"),
                certificate: certificates("tls.crt"),
                key: certificates("tls.key"),
                handshake_first: tls.handshake_first,
            }),
            inbox_prefix: self.nats.inbox_prefix.clone(),
        };
        let options = login.options().map_err(|error| Problem::new(Reason::InvalidSecret, error.to_string()))?;
        let (servers, domain) = (&self.nats.servers, self.nats.js_domain.as_deref());
        let for_core = |purpose: &str| format!("{} {purpose}", self.client_name);
        let opened = match identity {
            Identity::Presence => Connection::open_for_pings(servers, options.name(for_core("presence")), domain).await,
            Identity::Enrollment => {
                Connection::open_for_pings(servers, options.name(for_core("enrollment")), domain).await
            }
            Identity::Main | Identity::Status => {
                Connection::open_explained(servers, options.name(&self.client_name), domain).await
            }
        };
        opened.map_err(|error| match (error.kind(), auth) {
            (ErrorKind::AuthenticationFailed, Some(secret)) => Problem::new(
                Reason::AuthenticationFailed,
                format!("{error}: correct the login in the Secret {}", secret.name),
            ),
            _ => nats_problem(&error),
        })
    }
}

/// Decides whether time can mend a NATS error, and adds the remedy if not.
pub(crate) fn nats_problem(error: &store::Error) -> Problem {
    let stalled = |reason, remedy| Problem::new(reason, format!("{error}: {remedy}"));
    match error.kind() {
        ErrorKind::AuthenticationFailed => {
            stalled(Reason::AuthenticationFailed, "name a Secret with a login in spec.nats.auth")
        }
        ErrorKind::PermissionDenied => {
            stalled(Reason::PermissionDenied, "`splitkey grants` prints what the login needs")
        }
        _ if error.is_store_full() => stalled(
            Reason::StoreFull,
            "raise the bucket's size limit (a Space's bucket.maxBytes), or the storage limit of the NATS account or server",
        ),
        _ if error.needs_max_bytes() => stalled(Reason::BucketRefused, "set the Space's bucket.maxBytes"),
        ErrorKind::ServerTooOld => Problem::new(Reason::ServerTooOld, error.to_string()),
        ErrorKind::TooLarge => {
            stalled(Reason::ValueTooLarge, "make the value smaller, or raise the server's max_payload")
        }
        _ => Problem::new(Reason::NatsUnavailable, error.to_string()),
    }
}

/// Not `Debug`, so that no log can show it.
#[derive(Clone, PartialEq)]
struct SecretData {
    name: String,
    data: BTreeMap<String, ByteString>,
}

impl SecretData {
    async fn read(secrets: &Api<Secret>, reference: Option<&LocalRef>) -> Result<Option<Self>, Problem> {
        let Some(LocalRef { name }) = reference else { return Ok(None) };
        let secret = status::read(secrets, name).await?.ok_or_else(|| {
            Problem::new(
                Reason::SecretNotFound,
                format!("the Secret {name} does not exist: create it beside the Space"),
            )
        })?;
        Ok(Some(Self { name: name.clone(), data: secret.data.unwrap_or_default() }))
    }

    fn input(&self, key: &str) -> Option<Input> {
        let ByteString(bytes) = self.data.get(key)?;
        Some(Input::new(format!("{key} in the Secret {}", self.name), bytes.clone()))
    }

    fn auth(&self) -> Result<Auth, Problem> {
        let password = self.input("username").zip(self.input("password"));
        match (self.input("creds"), self.input("nkey"), self.input("token"), password) {
            (Some(creds), None, None, None) => Ok(Auth::Creds(creds)),
            (None, Some(seed), None, None) => Ok(Auth::Nkey(seed)),
            (None, None, Some(token), None) => Ok(Auth::Token(token)),
            (None, None, None, Some((username, password))) => Ok(Auth::Password { username, password }),
            _ => {
                let logins = "creds, nkey, token, or username with password";
                let message = format!("the Secret {} must hold exactly one login: {logins}", self.name);
                Err(Problem::new(Reason::InvalidSecret, message))
            }
        }
    }
}
