//! Reaches NATS as a Space describes: its servers, and the logins and certificates in its Secrets.

use std::collections::BTreeMap;

use async_nats::ConnectOptions;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::{status, tls};
use crate::api::v1alpha1::{LocalRef, NatsSpec, Space};
use crate::api::{Problem, Reason};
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
        let mut options = auth.map_or_else(|| Ok(ConnectOptions::new()), SecretData::login)?;
        options = options.name(&self.client_name);
        if let Some(prefix) = &self.nats.inbox_prefix {
            options = options.custom_inbox_prefix(prefix);
        }
        if let Some(tls) = &self.nats.tls {
            options = if tls.handshake_first { options.tls_first() } else { options.require_tls(true) };
        }
        if let Some(certificates) = &self.tls {
            options = options.tls_client_config(certificates.tls()?);
        }
        let opened = Connection::open(&self.nats.servers, options, self.nats.js_domain.as_deref()).await;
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
        ErrorKind::ServerTooOld => Problem::new(Reason::ServerTooOld, error.to_string()),
        ErrorKind::TooLarge => {
            stalled(Reason::ValueTooLarge, "make the value smaller, or raise the server's max_payload")
        }
        _ => Problem::new(Reason::NatsUnavailable, error.to_string()),
    }
}

/// Deliberately not `Debug`. No message made here quotes the data, nor a parser's error that might.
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

    fn invalid(&self, what: &str) -> Problem {
        Problem::new(Reason::InvalidSecret, format!("the Secret {} {what}", self.name))
    }

    /// Less the line end and byte order mark that come with `kubectl create secret --from-file`.
    fn text(&self, key: &str) -> Result<Option<String>, Problem> {
        let Some(ByteString(bytes)) = self.data.get(key) else { return Ok(None) };
        let text = str::from_utf8(bytes).map_err(|_| self.invalid(&format!("has a {key} that is not UTF-8")))?;
        Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()))
    }

    fn login(&self) -> Result<ConnectOptions, Problem> {
        let password = self.text("username")?.zip(self.text("password")?);
        match (self.text("creds")?, self.text("nkey")?, self.text("token")?, password) {
            (Some(creds), None, None, None) => ConnectOptions::with_credentials(&format!("{creds}\n")).map_err(|_| {
                self.invalid("has creds that are not a user JWT and a seed, as `nsc generate creds` writes")
            }),
            (None, Some(seed), None, None) => Ok(ConnectOptions::with_nkey(seed)),
            (None, None, Some(token), None) => Ok(ConnectOptions::with_token(token)),
            (None, None, None, Some((user, password))) => Ok(ConnectOptions::with_user_and_password(user, password)),
            _ => Err(self.invalid("must hold exactly one login: creds, nkey, token, or username with password")),
        }
    }

    fn tls(&self) -> Result<ClientConfig, Problem> {
        let mut roots = RootCertStore::empty();
        let authorities = self.certificates("ca.crt")?;
        roots.add_parsable_certificates(authorities.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs));
        let config = ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions();
        let config =
            config.map_err(|error| self.invalid(&format!("cannot be used: {error}")))?.with_root_certificates(roots);
        match (self.certificates("tls.crt")?, self.text("tls.key")?) {
            (None, None) => Ok(config.with_no_client_auth()),
            (Some(chain), Some(key)) => PrivateKeyDer::from_pem_slice(key.as_bytes())
                .ok()
                .and_then(|key| config.with_client_auth_cert(chain, key).ok())
                .ok_or_else(|| self.invalid("has a tls.key that is not the PEM private key of its tls.crt")),
            _ => Err(self.invalid("must hold both tls.crt and tls.key, or neither")),
        }
    }

    fn certificates(&self, key: &str) -> Result<Option<Vec<CertificateDer<'static>>>, Problem> {
        let Some(pem) = self.text(key)?.filter(|pem| !pem.is_empty()) else { return Ok(None) };
        let parsed = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
        let certificates = parsed.filter(|certificates| !certificates.is_empty());
        certificates.map(Some).ok_or_else(|| self.invalid(&format!("has a {key} that holds no PEM certificate")))
    }
}
