//! Tells a signed spec that is new from one that is replayed.

use serde::{Deserialize, Serialize};

use super::error::TrustError;
use super::sealed::without_ciphertexts;
use super::signature::{Content, Stamp, TrustedKey};

/// The newest signed entry that a worker has accepted for one key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Newest {
    #[serde(flatten)]
    stamp: Stamp,
    #[serde(with = "hex")]
    digest: Vec<u8>,
}

impl Newest {
    /// What is newest once a verified entry has been accepted, or why it is not.
    ///
    /// An older entry with the same value changes nothing, so it passes: NATS may have been restored. The counter of a
    /// key that is no longer trusted is dropped, since a thief of that key may have set it to any height.
    pub(crate) fn after(
        known: Option<&Self>,
        trusted: &[TrustedKey],
        content: Content<'_>,
        stamp: Stamp,
    ) -> Result<Self, TrustError> {
        // A secret is sealed anew for each write, so after a rollback the same value has other bytes.
        let unsealed = content.value.and_then(without_ciphertexts);
        let digest = Content { value: unsealed.as_ref().map(String::as_bytes).or(content.value), ..content }.digest();
        match known.filter(|known| trusted.iter().any(|key| key.0.id() == known.stamp.signer)) {
            Some(known) if stamp.counter <= known.stamp.counter && digest == known.digest => Ok(known.clone()),
            Some(known) if stamp.counter <= known.stamp.counter => Err(TrustError::new(format!(
                "is older than one that was accepted before: its counter is {}, and not above {}",
                stamp.counter, known.stamp.counter
            ))),
            _ => Ok(Self { stamp, digest }),
        }
    }
}
