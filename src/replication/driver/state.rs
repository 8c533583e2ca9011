//! The Secrets that hold a member's keys and its ledger.

use std::collections::BTreeMap;
use std::str::FromStr;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ObjectMeta;

use super::input::SaveError;
use crate::api::{Problem, Reason};
use crate::replication::member::Ledger;
use crate::replication::object::describe;
use crate::replication::protocol::policy::{IDENTITY_SECRET_TYPE, STATE_SECRET_PREFIX, STATE_SECRET_TYPE};
use crate::replication::protocol::{Identity, Kind, Path, PublicKey, SealingKey};
use crate::runtime::status;

const IDENTITY: &str = "identity";
const PUBLIC_KEY: &str = "publicKey";
const SEALING_KEY: &str = "sealingKey";
const PREVIOUS_SEALING_KEY: &str = "previousSealingKey";
const ROTATED_AT: &str = "rotatedAt";
const LEDGER: &str = "ledger";

/// A Secret with a new identity, for `identitySecretRef`, and the public key to list in `members`.
pub(crate) fn new_identity(name: &str) -> anyhow::Result<(Secret, PublicKey)> {
    let usable = Path::new(Kind::Secret, name).is_ok() && !name.starts_with(STATE_SECRET_PREFIX);
    anyhow::ensure!(usable, "--name takes a Secret's name that does not start with {STATE_SECRET_PREFIX}");
    let identity = Identity::generate(&mut rand::rng());
    let fields = [(IDENTITY, identity.expose()), (PUBLIC_KEY, identity.public_key().to_string())];
    let string_data = Some(fields.map(|(key, text)| (key.to_owned(), text)).into());
    Ok((Secret { string_data, ..blank(name, IDENTITY_SECRET_TYPE) }, identity.public_key()))
}

/// The identity in the Secret that `identitySecretRef` names.
pub(crate) async fn read_identity(secrets: &Api<Secret>, name: &str) -> Result<Identity, Problem> {
    let secret = status::read(secrets, name).await?.ok_or_else(|| {
        Problem::new(Reason::SecretNotFound, format!("the Secret {name} does not exist: `splitkey keygen` makes one"))
    })?;
    parse(&secret, IDENTITY)?.ok_or_else(|| invalid(&secret, "it has no identity: `splitkey keygen` makes one"))
}

/// What a member starts from.
pub(crate) struct State {
    pub(crate) identity: Identity,
    /// The current key, then the one before it.
    pub(crate) sealing: [SealingKey; 2],
    pub(crate) last_rotation: Option<String>,
    pub(crate) ledger: Ledger,
    pub(crate) store: StateStore,
}

impl State {
    /// Reads the member's own Secret, making it and its keys if need be. New keys are stored before they are used.
    ///
    /// The Secret has no owner. It outlives the ReplicationGroup, so that one that is applied again is the same member
    /// and remembers what was deleted.
    pub(crate) async fn open(
        secrets: Api<Secret>,
        group: &str,
        given: Option<Identity>,
        rotate_at: Option<&str>,
    ) -> Result<Self, Problem> {
        let name = format!("{STATE_SECRET_PREFIX}{group}");
        let found = status::read(&secrets, &name).await?;
        let mut secret = found.clone().unwrap_or_else(|| blank(&name, STATE_SECRET_TYPE));
        if secret.type_.as_deref() != Some(STATE_SECRET_TYPE) {
            return Err(invalid(&secret, "splitkey did not make it, and needs its name"));
        }
        let ledger = field(&secret, LEDGER).map(Ledger::decode).transpose();
        let ledger = ledger.map_err(|error| invalid(&secret, &error.to_string()))?.unwrap_or_default();
        let identity = given.map_or_else(|| own_identity(&mut secret), Ok)?;
        let sealing = sealing_keys(&mut secret, &identity, rotate_at)?;
        let last_rotation = parse(&secret, ROTATED_AT)?;
        let mut store = StateStore { secrets, secret };
        if found.as_ref() != Some(&store.secret) {
            store.write().await.map_err(|error| save_problem(&name, &error))?;
        }
        Ok(Self { identity, sealing, last_rotation, ledger, store })
    }
}

fn own_identity(secret: &mut Secret) -> Result<Identity, Problem> {
    let identity = parse(secret, IDENTITY)?.unwrap_or_else(|| Identity::generate(&mut rand::rng()));
    set(secret, IDENTITY, identity.expose());
    Ok(identity)
}

fn sealing_keys(secret: &mut Secret, identity: &Identity, rotate_at: Option<&str>) -> Result<[SealingKey; 2], Problem> {
    let stored = |key| parse(secret, key).map(|found| found.unwrap_or_else(|| identity.first_sealing_key()));
    let (mut current, mut previous) = (stored(SEALING_KEY)?, stored(PREVIOUS_SEALING_KEY)?);
    let public_key = identity.public_key().to_string();
    // Whoever had the old identity can derive its sealing key.
    if field(secret, PUBLIC_KEY) != Some(public_key.as_bytes()) {
        previous = std::mem::replace(&mut current, identity.first_sealing_key());
    }
    if let Some(requested) = rotate_at.filter(|requested| field(secret, ROTATED_AT) != Some(requested.as_bytes())) {
        previous = std::mem::replace(&mut current, SealingKey::generate(&mut rand::rng()));
        set(secret, ROTATED_AT, requested);
    }
    set(secret, PUBLIC_KEY, public_key);
    set(secret, SEALING_KEY, current.expose());
    set(secret, PREVIOUS_SEALING_KEY, previous.expose());
    Ok([current, previous])
}

/// The member's Secret as it was last written.
pub(crate) struct StateStore {
    secrets: Api<Secret>,
    secret: Secret,
}

impl StateStore {
    pub(super) async fn save(&mut self, ledger: Vec<u8>) -> Result<(), SaveError> {
        set(&mut self.secret, LEDGER, ledger);
        self.write().await.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 409 => SaveError::SecretOverwritten,
            other => SaveError::Failed(save_problem(name(&self.secret), &other)),
        })
    }

    /// Writes the Secret, on condition that it is as last seen. If it has been deleted, it is created again with the
    /// same keys.
    async fn write(&mut self) -> kube::Result<()> {
        if self.secret.metadata.resource_version.is_some() {
            match status::save(&self.secrets, &self.secret).await {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                replaced => return replaced.map(|stored| self.secret = stored),
            }
        }
        let fresh = Secret { data: self.secret.data.clone(), ..blank(name(&self.secret), STATE_SECRET_TYPE) };
        status::save(&self.secrets, &fresh).await.map(|stored| self.secret = stored)
    }
}

fn blank(name: &str, secret_type: &str) -> Secret {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    Secret { metadata, type_: Some(secret_type.to_owned()), ..Secret::default() }
}

fn name(secret: &Secret) -> &str {
    secret.metadata.name.as_deref().unwrap_or_default()
}

fn field<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    secret.data.as_ref()?.get(key).map(|ByteString(bytes)| bytes.as_slice())
}

fn set(secret: &mut Secret, key: &str, value: impl Into<Vec<u8>>) {
    secret.data.get_or_insert_with(BTreeMap::new).insert(key.to_owned(), ByteString(value.into()));
}

fn parse<T: FromStr<Err: std::fmt::Display>>(secret: &Secret, key: &str) -> Result<Option<T>, Problem> {
    let parsed = field(secret, key).map(|bytes| String::from_utf8_lossy(bytes).parse());
    parsed.transpose().map_err(|error| invalid(secret, &format!("{key}: {error}")))
}

fn invalid(secret: &Secret, cause: &str) -> Problem {
    Problem::new(Reason::InvalidSecret, format!("the Secret {} cannot be used: {cause}", name(secret)))
}

fn save_problem(name: &str, error: &kube::Error) -> Problem {
    Problem::new(Reason::KubernetesError, format!("the Secret {name} cannot be written: {}", describe(error)))
}
