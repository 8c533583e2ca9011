//! The signature on a spec or its tombstone, and the rule by which a worker refuses an older one.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::error::TrustError;
use crate::contract::BucketName;
use crate::crypto::{Identity, KeyId, PublicKey, framed};

/// Holds `v1 <key id> <counter> <signature>`.
pub(crate) const HEADER: &str = "Splitkey-Signature";
/// The most that the header takes from the server's `max_payload`.
pub(crate) const HEADER_BYTES: usize = HEADER.len() + ": v1   \r\n".len() + 16 + 20 + 88;
const LABEL: &[u8] = b"splitkey spec v1";

/// What a signature covers, besides its counter.
#[derive(Clone, Copy)]
pub(crate) struct Content<'a> {
    pub(crate) bucket: &'a BucketName,
    /// The whole key, with its `.spec`.
    pub(crate) key: &'a str,
    /// `None` for a tombstone.
    pub(crate) value: Option<&'a [u8]>,
}

impl Content<'_> {
    /// The SHA-256 of the value, or nothing for a tombstone.
    pub(super) fn digest(&self) -> Vec<u8> {
        self.value.map(|value| Sha256::digest(value).to_vec()).unwrap_or_default()
    }

    fn message(&self, counter: u64) -> Vec<u8> {
        framed(&[LABEL, self.bucket.as_str().as_bytes(), self.key.as_bytes(), &counter.to_be_bytes(), &self.digest()])
    }
}

/// What a valid signature says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) signer: KeyId,
    pub(crate) counter: u64,
}

/// A Space's private signing key.
#[derive(Clone)]
pub(crate) struct Signer(pub(super) Identity);

impl Signer {
    pub(crate) fn generate() -> Self {
        Self(Identity::generate(&mut rand::rng()))
    }

    /// The private key as text, for a Secret.
    pub(crate) fn expose(&self) -> String {
        self.0.expose()
    }

    pub(crate) fn public_key(&self) -> TrustedKey {
        TrustedKey(self.0.public_key())
    }

    pub(crate) fn id(&self) -> KeyId {
        self.0.public_key().id()
    }

    /// The header's value. `last` is the stamp of the entry that is replaced, and `micros` the time since 1970.
    pub(crate) fn sign(&self, content: Content<'_>, last: Option<Stamp>, micros: u64) -> (String, Stamp) {
        let counter = last.map_or(0, |last| last.counter.saturating_add(1)).max(micros);
        let (signer, signature) = (self.id(), BASE64.encode(self.0.sign(&content.message(counter))));
        (format!("v1 {} {counter} {signature}", hex::encode(signer.0)), Stamp { signer, counter })
    }
}

impl PartialEq for Signer {
    fn eq(&self, other: &Self) -> bool {
        self.public_key() == other.public_key()
    }
}

impl FromStr for Signer {
    type Err = TrustError;

    fn from_str(text: &str) -> Result<Self, TrustError> {
        Ok(Self(text.parse()?))
    }
}

/// The public key that a Space signs with, as its `status.signingKey` shows it: `ed25519:...`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrustedKey(pub(super) PublicKey);

impl FromStr for TrustedKey {
    type Err = TrustError;

    fn from_str(text: &str) -> Result<Self, TrustError> {
        Ok(Self(text.parse()?))
    }
}

impl fmt::Display for TrustedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Checks an entry's [`HEADER`]. The error continues a sentence about the entry.
pub(crate) fn verify(trusted: &[TrustedKey], content: Content<'_>, header: Option<&str>) -> Result<Stamp, TrustError> {
    let header = header.ok_or_else(|| TrustError::new("is not signed"))?;
    let (stamp, signature) = parse(header).ok_or_else(|| TrustError::new("has a signature of an unknown format"))?;
    let mut keys = trusted.iter().filter(|key| key.0.id() == stamp.signer).peekable();
    if keys.peek().is_none() {
        return Err(TrustError::new("is signed by a key that is not trusted: compare the Space's status.signingKey"));
    }
    let message = content.message(stamp.counter);
    let valid = keys.any(|key| key.0.signed(&message, &signature));
    valid.then_some(stamp).ok_or_else(|| TrustError::new("has a signature that is not for this bucket, key and value"))
}

fn parse(header: &str) -> Option<(Stamp, [u8; 64])> {
    let ["v1", signer, counter, signature] = header.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
    let stamp = Stamp { signer: KeyId(hex::FromHex::from_hex(signer).ok()?), counter: counter.parse().ok()? };
    Some((stamp, BASE64.decode(signature).ok()?.try_into().ok()?))
}
