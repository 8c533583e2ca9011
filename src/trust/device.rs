//! A device's identity: one seed, from which come its keys to sign requests, to open secrets and to log in to NATS.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use nkeys::{KeyPair, KeyPairType};
use sha2::{Digest, Sha256};

use super::error::TrustError;
use crate::contract::grants::{Grant, GrantError, Permissions, Role};
use crate::contract::{BucketName, Kind, RecordKey};
use crate::crypto::{Identity, PublicKey, SealingKey, SealingPublicKey};

const PREFIX: &str = "splitkey-device-v1:";

/// A device's private keys. Keep the text of [`expose`](Self::expose) in a file that only the device can read.
#[derive(Clone)]
pub struct DeviceIdentity {
    pub(super) signing: Identity,
    pub(super) sealing: SealingKey,
    /// A key of its own, since a NATS server may have it sign any bytes.
    nats: KeyPair,
    public: DeviceKey,
}

impl DeviceIdentity {
    /// A new identity.
    ///
    /// # Errors
    /// If no NATS key can be made from it.
    pub fn generate() -> Result<Self, TrustError> {
        Self::new(Identity::generate(&mut rand::rng()))
    }

    fn new(signing: Identity) -> Result<Self, TrustError> {
        let unusable = |_| TrustError::new("the identity gives no NATS key");
        let sealing = SealingKey::from_seed(signing.derive(&[b"splitkey device v1 sealing key"]));
        let nats = KeyPair::new_from_raw(KeyPairType::User, *signing.derive(&[b"splitkey device v1 nats key"]));
        let nats = nats.map_err(unusable)?;
        let (_, user) = nkeys::from_public_key(&nats.public_key()).map_err(unusable)?;
        let public = DeviceKey { signing: signing.public_key().to_bytes(), sealing: sealing.public_key(), user };
        Ok(Self { signing, sealing, nats, public })
    }

    /// The public half, for an Enrollment.
    pub fn public_key(&self) -> &DeviceKey {
        &self.public
    }

    /// The private key as text, which [`FromStr`] reads back.
    pub fn expose(&self) -> String {
        self.signing.expose()
    }

    pub(crate) fn nats_key(&self) -> &KeyPair {
        &self.nats
    }
}

impl FromStr for DeviceIdentity {
    type Err = TrustError;

    fn from_str(text: &str) -> Result<Self, TrustError> {
        Self::new(text.parse()?)
    }
}

impl fmt::Debug for DeviceIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceIdentity").field("fingerprint", &self.public.fingerprint()).finish_non_exhaustive()
    }
}

/// A device's public keys, as an Enrollment's `publicKey` holds them: `splitkey-device-v1:...`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceKey {
    signing: [u8; 32],
    pub(super) sealing: SealingPublicKey,
    user: [u8; 32],
}

impl DeviceKey {
    /// The 32 hex digits by which a person approves it.
    pub fn fingerprint(&self) -> String {
        hex::encode(&Sha256::digest(self.to_bytes())[..16])
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        [self.signing, self.sealing.0, self.user].concat()
    }

    pub(super) fn signed(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        PublicKey::from_bytes(&self.signing).is_some_and(|key| key.signed(message, signature))
    }

    /// The public NKey of its NATS user, `U...`.
    pub(crate) fn nats_user(&self) -> String {
        const USER_PREFIX: u8 = 20 << 3;
        let mut bytes = [&[USER_PREFIX][..], &self.user].concat();
        bytes.extend(crc::Crc::<u16>::new(&crc::CRC_16_XMODEM).checksum(&bytes).to_le_bytes());
        data_encoding::BASE32_NOPAD.encode(&bytes)
    }

    /// The prefix of its reply subjects, which no other device may subscribe to.
    pub(crate) fn inbox_prefix(&self) -> String {
        format!("_INBOX_device.{}", self.fingerprint())
    }

    /// The least that this device needs to serve one key, fetch artifacts and renew its login.
    pub(crate) fn permissions(
        &self,
        bucket: &BucketName,
        (kind, key): (Kind, RecordKey),
        js_domain: Option<&str>,
    ) -> Result<Permissions, GrantError> {
        let grant = Grant::new(Role::Worker, bucket.clone(), [kind]).for_key(key).with_artifacts();
        let grant = js_domain.into_iter().fold(grant.with_inbox_prefix(self.inbox_prefix()), Grant::in_domain);
        Ok(grant.permissions()?.enrolling(bucket, &self.fingerprint()))
    }
}

impl FromStr for DeviceKey {
    type Err = TrustError;

    fn from_str(text: &str) -> Result<Self, TrustError> {
        let bytes = text.trim().strip_prefix(PREFIX).and_then(|encoded| BASE64.decode(encoded).ok());
        match bytes.unwrap_or_default().as_chunks() {
            (&[signing, sealing, user], []) => Ok(Self { signing, sealing: SealingPublicKey(sealing), user }),
            _ => Err(TrustError::new(format!(
                "expected \"{PREFIX}\" and 128 base64 characters, as `splitkey-agent identity` prints"
            ))),
        }
    }
}

impl fmt::Display for DeviceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64.encode(self.to_bytes()))
    }
}
