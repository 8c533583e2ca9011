//! A member's keys: an Ed25519 identity that the others list, and an X25519 sealing key that it announces, signed.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hmac::{Hmac, KeyInit, Mac};
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use rand::CryptoRng;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::encoding::serde_as_text;

const PUBLIC_PREFIX: &str = "ed25519:";
const IDENTITY_PREFIX: &str = "splitkey-identity-v1:";
const SEALING_PREFIX: &str = "splitkey-sealing-v1:";
const HPKE_INFO: &[u8] = b"splitkey replication v1 content key";

/// Text that is not the key it should be. It never quotes the text, which may be a private key in the wrong place.
#[derive(Debug, thiserror::Error)]
#[error("expected \"{0}\" followed by the 44 base64 characters of a key")]
pub(crate) struct KeyError(&'static str);

type Seed = Zeroizing<[u8; 32]>;

fn decode(prefix: &'static str, text: &str) -> Result<Seed, KeyError> {
    let encoded = text.trim_start_matches('\u{feff}').trim().strip_prefix(prefix).ok_or(KeyError(prefix))?;
    let bytes = Zeroizing::new(BASE64.decode(encoded).map_err(|_| KeyError(prefix))?);
    bytes.as_slice().try_into().map(Zeroizing::new).map_err(|_| KeyError(prefix))
}

fn encode(prefix: &str, bytes: &[u8; 32]) -> String {
    let mut text = prefix.to_owned();
    BASE64.encode_string(bytes, &mut text);
    text
}

/// 32 bytes for a new key.
pub(super) fn random_seed(rng: &mut impl CryptoRng) -> Seed {
    let mut seed = Seed::default();
    rng.fill_bytes(seed.as_mut());
    seed
}

/// The first bytes of a public key: enough to tell keys apart, and never the basis of trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KeyId(#[serde(with = "hex")] [u8; 8]);

impl KeyId {
    fn of(key: &[u8; 32]) -> Self {
        Self(std::array::from_fn(|index| key[index]))
    }
}

/// A hash under a key that never leaves the member, so it tells nobody else anything about what was hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(#[serde(with = "hex")] [u8; 16]);

/// A member's private signing key.
#[derive(Clone)]
pub(crate) struct Identity(SigningKey);

impl Identity {
    pub(crate) fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(SigningKey::generate(rng))
    }

    pub(crate) fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// The private key as text, for a Kubernetes Secret.
    pub(crate) fn expose(&self) -> String {
        encode(IDENTITY_PREFIX, self.0.as_bytes())
    }

    /// The sealing key until the first rotation. Being derived, it survives a rebuild along with the identity.
    pub(crate) fn first_sealing_key(&self) -> SealingKey {
        SealingKey::from_seed(self.derive(&[b"sealing key"]))
    }

    pub(crate) fn fingerprint(&self, name: &str, content: &[u8]) -> Fingerprint {
        let hash = self.derive(&[b"fingerprint", name.as_bytes(), content]);
        Fingerprint(std::array::from_fn(|index| hash[index]))
    }

    pub(super) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }

    fn derive(&self, parts: &[&[u8]]) -> Seed {
        // HMAC pads a short key with zeros to the block size, and taking it that way cannot fail.
        let mut block = Zeroizing::new([0; 64]);
        block[..32].copy_from_slice(self.0.as_bytes());
        let mut mac = Hmac::<Sha256>::new((&*block).into());
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        Zeroizing::new(mac.finalize().into_bytes().into())
    }
}

impl FromStr for Identity {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        decode(IDENTITY_PREFIX, text).map(|seed| Self(SigningKey::from_bytes(&seed)))
    }
}

/// The public half of an [`Identity`], as `members[].publicKey` lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn id(&self) -> KeyId {
        KeyId::of(self.0.as_bytes())
    }

    pub(super) fn signed(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        self.0.verify_strict(message, &Signature::from_bytes(signature)).is_ok()
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let key = VerifyingKey::from_bytes(&*decode(PUBLIC_PREFIX, text)?).ok().filter(|key| !key.is_weak());
        key.map(Self).ok_or(KeyError(PUBLIC_PREFIX))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&encode(PUBLIC_PREFIX, self.0.as_bytes()))
    }
}

serde_as_text!(PublicKey);

/// A content key that HPKE has sealed to one sealing key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct WrappedKey {
    pub(super) to: KeyId,
    #[serde(with = "hex")]
    encapsulated: [u8; 32],
    #[serde(with = "hex")]
    sealed: Vec<u8>,
}

/// The private key that opens the Secrets sealed to a member.
#[derive(Clone)]
pub(crate) struct SealingKey {
    seed: Seed,
    private: <X25519HkdfSha256 as Kem>::PrivateKey,
    public: SealingPublicKey,
}

impl SealingKey {
    pub(crate) fn generate(rng: &mut impl CryptoRng) -> Self {
        Self::from_seed(random_seed(rng))
    }

    fn from_seed(seed: Seed) -> Self {
        let (private, public) = X25519HkdfSha256::derive_keypair(seed.as_ref());
        Self { seed, private, public: SealingPublicKey(public.to_bytes().into()) }
    }

    pub(crate) fn public_key(&self) -> SealingPublicKey {
        self.public
    }

    /// The private key as text, for a Kubernetes Secret.
    pub(crate) fn expose(&self) -> String {
        encode(SEALING_PREFIX, &self.seed)
    }

    pub(super) fn open(&self, wrapped: &WrappedKey, context: &[u8]) -> Option<Seed> {
        let encapsulated = Deserializable::from_bytes(&wrapped.encapsulated).ok()?;
        let opened = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, X25519HkdfSha256>(
            &OpModeR::Base,
            &self.private,
            &encapsulated,
            HPKE_INFO,
            &wrapped.sealed,
            context,
        );
        Zeroizing::new(opened.ok()?).as_slice().try_into().ok().map(Zeroizing::new)
    }
}

impl FromStr for SealingKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        decode(SEALING_PREFIX, text).map(Self::from_seed)
    }
}

/// The public half of a [`SealingKey`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SealingPublicKey(#[serde(with = "hex")] [u8; 32]);

impl SealingPublicKey {
    pub(crate) fn id(&self) -> KeyId {
        KeyId::of(&self.0)
    }

    /// Whether HPKE can seal to it. It refuses the few points that would give a secret known to everyone.
    pub(crate) fn is_usable(&self, rng: &mut impl CryptoRng) -> bool {
        self.seal(&Seed::default(), &[], rng).is_some()
    }

    pub(super) fn seal(&self, content_key: &Seed, context: &[u8], rng: &mut impl CryptoRng) -> Option<WrappedKey> {
        let (encapsulated, sealed) = hpke::single_shot_seal_with_rng::<ChaCha20Poly1305, HkdfSha256, X25519HkdfSha256>(
            &OpModeS::Base,
            &Deserializable::from_bytes(&self.0).ok()?,
            HPKE_INFO,
            content_key.as_ref(),
            context,
            rng,
        )
        .ok()?;
        Some(WrappedKey { to: self.id(), encapsulated: encapsulated.to_bytes().into(), sealed })
    }
}
