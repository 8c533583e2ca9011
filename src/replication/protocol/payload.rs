//! An object's content on the wire: sealed if it is a Secret, and in chunks if it is large.
//!
//! A Secret is encrypted once, under a key of its own, and HPKE seals that key to each member. So a new member, or a
//! new sealing key, costs one more wrapped key, and the master commits a proposal without sending its bytes again.

use bytes::Bytes;
use chacha20poly1305::aead::{self, Aead, KeyInit};
use chacha20poly1305::{ChaCha20Poly1305, Nonce};
use rand::{CryptoRng, RngExt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::content::Content;
use super::keys::{SealingKey, SealingPublicKey, WrappedKey, random_seed};
use super::names::{BlobId, Kind, Path};
use super::version::Version;

/// The most payload in one message: an eighth of NATS's default limit, so that accounts with a lower one work too.
pub(super) const CHUNK_BYTES: usize = 128 * 1024;
/// The most chunks in a payload. Kubernetes allows 1 MiB of data, which JSON's escapes can make six times as long.
pub(super) const MAX_CHUNKS: u16 = 64;

/// Why a payload gives no content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("part of it is missing from the bucket")]
    Incomplete,
    #[error("the master has not yet sealed it to this member")]
    NotSealedToUs,
    #[error("it does not match what was signed")]
    Corrupt,
}

/// What a payload is for. A sealed one opens under no other group, path or version.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub(crate) scope: &'a str,
    pub(crate) path: &'a Path,
    pub(crate) version: Version,
}

impl Binding<'_> {
    /// The version is left out because the content is encrypted before the master has issued one.
    fn for_content(&self) -> String {
        format!("{} {}", self.scope, self.path)
    }

    fn for_key(&self) -> String {
        format!("{} {} {}", self.scope, self.path, self.version)
    }
}

/// Describes a payload in a signed message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Payload {
    /// Of the bytes as they travel, so for a Secret of its ciphertext.
    #[serde(with = "hex")]
    digest: [u8; 32],
    /// Where the bytes are, and in how many chunks, unless they are attached to the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    blob: Option<(BlobId, u16)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keys: Vec<WrappedKey>,
}

impl Payload {
    /// The description and the bytes of `content`, or `None` if it is too large.
    pub(crate) fn pack(
        content: &Content,
        binding: Binding<'_>,
        recipients: &[SealingPublicKey],
        rng: &mut impl CryptoRng,
    ) -> Option<(Self, Bytes)> {
        let (bytes, keys) = match binding.path.kind() {
            Kind::ConfigMap => (content.encode(), Vec::new()),
            Kind::Secret => {
                let (key, plain, aad) = (random_seed(rng), Zeroizing::new(content.encode()), binding.for_content());
                // The key encrypts this one message, so a fixed nonce never repeats under it.
                let ciphertext = ChaCha20Poly1305::new((&*key).into())
                    .encrypt(&Nonce::default(), aead::Payload { msg: &plain, aad: aad.as_bytes() });
                let purpose = binding.for_key();
                (
                    ciphertext.ok()?,
                    recipients.iter().filter_map(|to| WrappedKey::seal(to, &key, purpose.as_bytes(), rng)).collect(),
                )
            }
        };
        let chunks = u16::try_from(bytes.len().div_ceil(CHUNK_BYTES)).ok().filter(|&chunks| chunks <= MAX_CHUNKS)?;
        let blob = (chunks > 1).then(|| (BlobId(rng.random()), chunks));
        Some((Self { digest: Sha256::digest(&bytes).into(), blob, keys }, bytes.into()))
    }

    /// Cuts the bytes of a payload that has a [`blob`](Self::blob) into its numbered chunks.
    pub(crate) fn split(bytes: &Bytes) -> impl Iterator<Item = (u16, Bytes)> {
        (0..).zip(bytes.chunks(CHUNK_BYTES).map(|chunk| bytes.slice_ref(chunk)))
    }

    pub(crate) fn blob(&self) -> Option<(BlobId, u16)> {
        self.blob
    }

    /// Its size, to the next whole chunk if it has any.
    pub(crate) fn size(&self, attachment: &Bytes) -> usize {
        self.blob.map_or(attachment.len(), |(_, chunks)| usize::from(chunks) * CHUNK_BYTES)
    }

    pub(crate) fn is_sealed_to(&self, key: &SealingPublicKey) -> bool {
        self.keys.iter().any(|wrapped| wrapped.to == key.id())
    }

    pub(crate) fn is_sealed_to_exactly(&self, recipients: &[SealingPublicKey]) -> bool {
        self.keys.len() == recipients.len() && recipients.iter().all(|key| self.is_sealed_to(key))
    }

    pub(crate) fn open(&self, bytes: &[u8], binding: Binding<'_>, keys: &[SealingKey]) -> Result<Content, Unreadable> {
        if Sha256::digest(bytes)[..] != self.digest {
            return Err(Unreadable::Corrupt);
        }
        let content = match binding.path.kind() {
            Kind::ConfigMap => Content::decode(bytes),
            Kind::Secret => ChaCha20Poly1305::new((&*self.content_key(binding, keys)?).into())
                .decrypt(&Nonce::default(), aead::Payload { msg: bytes, aad: binding.for_content().as_bytes() })
                .ok()
                .and_then(|plain| Content::decode(&Zeroizing::new(plain))),
        };
        content.ok_or(Unreadable::Corrupt)
    }

    /// The same bytes, for `version` and for exactly these recipients.
    pub(crate) fn reseal(
        &self,
        binding: Binding<'_>,
        keys: &[SealingKey],
        version: Version,
        recipients: &[SealingPublicKey],
        rng: &mut impl CryptoRng,
    ) -> Result<Self, Unreadable> {
        if binding.path.kind() == Kind::ConfigMap {
            return Ok(Self { keys: Vec::new(), ..*self });
        }
        let key = self.content_key(binding, keys)?;
        let context = Binding { version, ..binding }.for_key();
        let wrap = |to: &SealingPublicKey| {
            let still_valid = self.keys.iter().find(|wrapped| version == binding.version && wrapped.to == to.id());
            still_valid.cloned().or_else(|| WrappedKey::seal(to, &key, context.as_bytes(), rng))
        };
        Ok(Self { keys: recipients.iter().filter_map(wrap).collect(), ..*self })
    }

    fn content_key(&self, binding: Binding<'_>, keys: &[SealingKey]) -> Result<Zeroizing<[u8; 32]>, Unreadable> {
        let (key, wrapped) = keys
            .iter()
            .find_map(|key| Some((key, self.keys.iter().find(|wrapped| wrapped.to == key.public_key().id())?)))
            .ok_or(Unreadable::NotSealedToUs)?;
        wrapped.open(key, binding.for_key().as_bytes()).ok_or(Unreadable::Corrupt)
    }
}
