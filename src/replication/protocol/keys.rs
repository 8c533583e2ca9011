//! A member's keys: an Ed25519 identity that the others list, and an X25519 sealing key that it announces, signed.

use rand::CryptoRng;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::encoding::serde_as_text;
pub(super) use crate::crypto::random_seed;
pub(crate) use crate::crypto::{Identity, KeyId, PublicKey, SealingKey, SealingPublicKey};
use crate::crypto::{Sealed, Seed};

const HPKE_INFO: &[u8] = b"splitkey replication v1 content key";

/// A hash under a key that never leaves the member, so it tells nobody else anything about what was hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(#[serde(with = "hex")] [u8; 16]);

impl Fingerprint {
    /// Its first bytes, of at most 16.
    pub(crate) fn prefix<const N: usize>(self) -> [u8; N] {
        std::array::from_fn(|index| self.0[index])
    }
}

impl Identity {
    /// The sealing key until the first rotation. Being derived, it survives a rebuild along with the identity.
    pub(crate) fn first_sealing_key(&self) -> SealingKey {
        SealingKey::from_seed(self.derive(&[b"sealing key"]))
    }

    pub(crate) fn fingerprint(&self, name: &str, content: &[u8]) -> Fingerprint {
        let hash = self.derive(&[b"fingerprint", name.as_bytes(), content]);
        Fingerprint(std::array::from_fn(|index| hash[index]))
    }
}

serde_as_text!(PublicKey);

/// A content key that HPKE has sealed to one sealing key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct WrappedKey {
    pub(super) to: KeyId,
    #[serde(flatten)]
    sealed: Sealed,
}

impl WrappedKey {
    pub(super) fn seal(to: &SealingPublicKey, key: &Seed, context: &[u8], rng: &mut impl CryptoRng) -> Option<Self> {
        Some(Self { to: to.id(), sealed: to.seal(HPKE_INFO, key.as_ref(), context, rng)? })
    }

    pub(super) fn open(&self, key: &SealingKey, context: &[u8]) -> Option<Seed> {
        key.open(HPKE_INFO, &self.sealed, context)?.as_slice().try_into().ok().map(Zeroizing::new)
    }
}
