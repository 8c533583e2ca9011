//! The keys that the replicator and devices share: Ed25519 to sign, HPKE over X25519 to seal, and HMAC to derive.
//!
//! Each caller passes a label of its own, so that nothing made for one purpose serves another.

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

const PUBLIC_PREFIX: &str = "ed25519:";
const IDENTITY_PREFIX: &str = "splitkey-identity-v1:";
const SEALING_PREFIX: &str = "splitkey-sealing-v1:";

/// Text that is not the key it should be. It never quotes the text, which may be a private key in the wrong place.
#[derive(Debug, thiserror::Error)]
#[error("expected \"{0}\" followed by the 44 base64 characters of a key")]
pub(crate) struct KeyError(&'static str);

pub(crate) type Seed = Zeroizing<[u8; 32]>;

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
pub(crate) fn random_seed(rng: &mut impl CryptoRng) -> Seed {
    let mut seed = Seed::default();
    rng.fill_bytes(seed.as_mut());
    seed
}

/// The first bytes of a public key: enough to tell keys apart, and never the basis of trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KeyId(#[serde(with = "hex")] pub(crate) [u8; 8]);

impl KeyId {
    fn of(key: &[u8; 32]) -> Self {
        Self(std::array::from_fn(|index| key[index]))
    }
}

/// A private signing key.
#[derive(Clone)]
pub(crate) struct Identity(SigningKey);

impl Identity {
    pub(crate) fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(SigningKey::generate(rng))
    }

    pub(crate) fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// The private key as text, for a Secret or a file.
    pub(crate) fn expose(&self) -> String {
        encode(IDENTITY_PREFIX, self.0.as_bytes())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }

    /// The HMAC-SHA-256 of the [`framed`] parts, keyed by the private key.
    pub(crate) fn derive(&self, parts: &[&[u8]]) -> Seed {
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

/// The public half of an [`Identity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn id(&self) -> KeyId {
        KeyId::of(self.0.as_bytes())
    }

    pub(crate) fn to_bytes(self) -> [u8; 32] {
        self.0.to_bytes()
    }

    /// `None` for bytes that are no key, or one under which any signature would pass.
    pub(crate) fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        VerifyingKey::from_bytes(bytes).ok().filter(|key| !key.is_weak()).map(Self)
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        self.0.verify_strict(message, &Signature::from_bytes(signature)).is_ok()
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        Self::from_bytes(&*decode(PUBLIC_PREFIX, text)?).ok_or(KeyError(PUBLIC_PREFIX))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&encode(PUBLIC_PREFIX, self.0.as_bytes()))
    }
}

/// The private key that opens what is sealed to its public half.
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

    pub(crate) fn from_seed(seed: Seed) -> Self {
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

    /// `None` unless it was sealed to this key, with this label and this context.
    pub(crate) fn open(&self, label: &[u8], sealed: &Sealed, context: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let opened = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, X25519HkdfSha256>(
            &OpModeR::Base,
            &self.private,
            &Deserializable::from_bytes(&sealed.encapsulated).ok()?,
            label,
            &sealed.ciphertext,
            context,
        );
        opened.ok().map(Zeroizing::new)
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
pub(crate) struct SealingPublicKey(#[serde(with = "hex")] pub(crate) [u8; 32]);

impl SealingPublicKey {
    pub(crate) fn id(&self) -> KeyId {
        KeyId::of(&self.0)
    }

    /// Whether HPKE can seal to it. It refuses the few points that would give a secret known to everyone.
    pub(crate) fn is_usable(&self, rng: &mut impl CryptoRng) -> bool {
        self.seal(&[], Seed::default().as_ref(), &[], rng).is_some()
    }

    pub(crate) fn seal(&self, label: &[u8], plain: &[u8], context: &[u8], rng: &mut impl CryptoRng) -> Option<Sealed> {
        let (encapsulated, ciphertext) =
            hpke::single_shot_seal_with_rng::<ChaCha20Poly1305, HkdfSha256, X25519HkdfSha256>(
                &OpModeS::Base,
                &Deserializable::from_bytes(&self.0).ok()?,
                label,
                plain,
                context,
                rng,
            )
            .ok()?;
        Some(Sealed { encapsulated: encapsulated.to_bytes().into(), ciphertext })
    }
}

/// What HPKE makes of one message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sealed {
    #[serde(with = "hex")]
    encapsulated: [u8; 32],
    #[serde(with = "hex", rename = "sealed")]
    ciphertext: Vec<u8>,
}

impl Sealed {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [&self.encapsulated[..], &self.ciphertext].concat()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (encapsulated, ciphertext) = bytes.split_first_chunk()?;
        Some(Self { encapsulated: *encapsulated, ciphertext: ciphertext.to_vec() })
    }
}

/// Each part after its length in 8 big-endian bytes, so that no two lists of parts give the same bytes.
pub(crate) fn framed(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| 8 + part.len()).sum());
    for part in parts {
        bytes.extend_from_slice(&(part.len() as u64).to_be_bytes());
        bytes.extend_from_slice(part);
    }
    bytes
}
