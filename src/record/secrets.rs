//! Puts a Record's secrets in its value: in plain text for the schema, and sealed for everything else.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::api::v1alpha1::{DELIVERABLE_LABEL, SealedSecret, SecretBinding, SecretKeyRef};
use crate::api::{Problem, Reason};
use crate::contract::{BucketName, RecordKey};
use crate::lifecycle::Digest;
use crate::trust::sealed::{self, Location};
use crate::trust::{DeviceKey, Signer};

/// Without it, 64 paths for one large Secret would be sealed only to be refused.
const MAX_SECRET_BYTES: usize = 1 << 20;

/// The data of a Secret, or `None` if it is not deliverable. Not `Debug`, so that no log can show it.
#[derive(Eq, PartialEq)]
pub(crate) struct SecretData(Option<BTreeMap<String, ByteString>>);

impl From<Secret> for SecretData {
    fn from(secret: Secret) -> Self {
        let is_deliverable = secret.labels().get(DELIVERABLE_LABEL).is_some_and(|value| value == "true");
        Self(is_deliverable.then(|| secret.data.unwrap_or_default()))
    }
}

/// The Secrets that exist, by name.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct FoundSecrets(pub(crate) HashMap<String, Arc<SecretData>>);

/// Whom a Record's secrets are sealed to.
#[derive(Clone, PartialEq)]
pub(crate) struct Recipient {
    pub(crate) signer: Arc<Signer>,
    pub(crate) device: DeviceKey,
    pub(crate) bucket: BucketName,
    pub(crate) key: RecordKey,
}

/// What is known of one Record's secrets.
#[derive(Clone, PartialEq)]
pub(crate) enum Secrets {
    /// Only how the operator last sealed them. The command line reads no Secret.
    Unread(Vec<SealedSecret>),
    Read(Result<Box<Recipient>, Problem>, FoundSecrets),
}

impl Default for Secrets {
    fn default() -> Self {
        Self::Unread(Vec::new())
    }
}

/// One secret, before it is sealed.
pub(super) struct Resolved<'a> {
    pub(super) summary: SealedSecret,
    /// `None` if it was not read.
    pub(super) plain: Option<&'a str>,
}

impl Secrets {
    pub(super) fn resolve(&self, bindings: &[SecretBinding]) -> Result<Vec<Resolved<'_>>, Problem> {
        let mut bytes = 0;
        let resolve = |binding: &SecretBinding| {
            let (plain, mac) = match self {
                Self::Unread(known) => {
                    // One that was never sealed gets a stand-in, which tells it from every other.
                    let stand_in = || Digest::of(&json!(binding)).to_string();
                    (None, known.iter().find(|it| it.binding == *binding).map_or_else(stand_in, |it| it.mac.clone()))
                }
                Self::Read(recipient, found) => {
                    let recipient = recipient.as_ref().map_err(Clone::clone)?;
                    let plain = found.text(&binding.secret_key_ref)?;
                    bytes += plain.len();
                    if bytes > MAX_SECRET_BYTES {
                        let message = format!("its secrets have more than {MAX_SECRET_BYTES} bytes: name fewer");
                        return Err(Problem::new(Reason::ValueTooLarge, message));
                    }
                    (Some(plain), sealed::mac(&recipient.signer, &recipient.device, recipient.at(&binding.path), plain))
                }
            };
            Ok(Resolved { summary: SealedSecret { binding: binding.clone(), mac }, plain })
        };
        bindings.iter().map(resolve).collect()
    }

    /// Adds the ciphertext to each marker that [`admit`](super::admit) has left in a value. Its digest stays the same.
    pub(super) fn seal(&self, secrets: &[SealedSecret], value: &mut Value) -> Result<(), Problem> {
        let Self::Read(Ok(recipient), found) = self else { return Ok(()) };
        for SealedSecret { binding, mac } in secrets {
            let plain = found.text(&binding.secret_key_ref)?;
            let text = sealed::seal(&recipient.device, recipient.at(&binding.path), mac, plain).ok_or_else(|| {
                let message = format!("nothing can be sealed to the publicKey that is enrolled for {}", recipient.key);
                Problem::new(Reason::NotEnrolled, message)
            })?;
            if let Some(marker) = value.pointer_mut(&binding.path) {
                *marker = text.into();
            }
        }
        Ok(())
    }
}

impl Recipient {
    fn at<'a>(&'a self, path: &'a str) -> Location<'a> {
        Location { bucket: &self.bucket, key: &self.key, path }
    }
}

impl FoundSecrets {
    /// Why the first of these cannot be delivered, if any cannot.
    pub(crate) fn first_missing(&self, bindings: &[SecretBinding]) -> Option<Problem> {
        bindings.iter().find_map(|binding| self.text(&binding.secret_key_ref).err())
    }

    fn text(&self, SecretKeyRef { name, key }: &SecretKeyRef) -> Result<&str, Problem> {
        // One message for both, so that whoever may only write Records cannot find out which Secrets exist.
        let data = self.0.get(name).and_then(|secret| secret.0.as_ref()).ok_or_else(|| {
            let message =
                format!("there is no Secret {name} with the label {DELIVERABLE_LABEL}=true: create or label it");
            Problem::new(Reason::SecretNotFound, message)
        })?;
        let ByteString(bytes) = data.get(key).ok_or_else(|| {
            Problem::new(Reason::SecretNotFound, format!("the Secret {name} has no key {key}: create it"))
        })?;
        str::from_utf8(bytes).map_err(|_| {
            let message = format!("{key} in the Secret {name} is not UTF-8 text: store it as base64");
            Problem::new(Reason::InvalidSecret, message)
        })
    }
}
