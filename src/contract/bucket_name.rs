use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::grammar::is_id_char;

/// NATS allows a stream's name 255 bytes, of which `KV_` takes three.
const MAX_LENGTH: usize = 252;

/// The name of a NATS KV bucket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BucketName(Arc<str>);

/// A name that NATS does not allow a bucket.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a bucket name: use 1 to {MAX_LENGTH} ASCII letters, digits, '-' or '_'")]
pub struct InvalidBucketName(String);

impl BucketName {
    /// The records bucket of a space. Different spaces can share one:
    ///
    /// ```
    /// # use splitkey::contract::BucketName;
    /// assert_eq!(BucketName::for_space("eu.prod").as_str(), "cotal_records_eu_prod");
    /// assert_eq!(BucketName::for_space("eu.prod"), BucketName::for_space("eu_prod"));
    /// ```
    ///
    /// A name too long for NATS is cut to 235 characters, followed by `_` and the first 16 hex digits of its SHA-256.
    pub fn for_space(space: &str) -> Self {
        // The contract is defined on ECMAScript strings: their white space, and their UTF-16 code units.
        let trimmed = space.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'));
        let token: String = trimmed
            .encode_utf16()
            .map(|unit| char::from_u32(unit.into()).filter(|&c| is_id_char(c)).unwrap_or('_'))
            .collect();
        Self::shortened(format!("cotal_records_{token:_<1}"))
    }

    /// `name`, which has only valid characters. If it is too long, its end is replaced by a digest of the whole.
    pub(crate) fn shortened(mut name: String) -> Self {
        if name.len() > MAX_LENGTH {
            let suffix = format!("_{}", hex::encode(&Sha256::digest(&name)[..8]));
            name.replace_range(MAX_LENGTH - suffix.len().., &suffix);
        }
        Self(name.into())
    }

    /// Any bucket, by its own name.
    ///
    /// # Errors
    /// If NATS would refuse the name.
    pub fn new(name: &str) -> Result<Self, InvalidBucketName> {
        if (1..=MAX_LENGTH).contains(&name.len()) && name.chars().all(is_id_char) {
            Ok(Self(name.into()))
        } else {
            Err(InvalidBucketName(name.to_owned()))
        }
    }

    /// The name as KV clients take it.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the stream that holds the bucket.
    pub fn stream(&self) -> String {
        format!("KV_{self}")
    }

    /// The subject of a key, or of a pattern of keys.
    pub fn subject(&self, key: &str) -> String {
        format!("$KV.{self}.{key}")
    }

    /// The key that a subject holds, if the subject is this bucket's.
    pub fn key_of<'a>(&self, subject: &'a str) -> Option<&'a str> {
        subject.strip_prefix("$KV.")?.strip_prefix(self.as_str())?.strip_prefix('.')
    }
}

impl fmt::Display for BucketName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The subject by which a JetStream API call or a KV write reaches a domain. Plain subjects do not cross a leaf node.
pub(crate) fn in_domain(subject: &str, domain: Option<&str>) -> String {
    match domain {
        Some(domain) => format!("$JS.{domain}.API.{}", subject.strip_prefix("$JS.API.").unwrap_or(subject)),
        None => subject.to_owned(),
    }
}
