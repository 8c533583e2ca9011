//! The name of an artifact, which is the digest of its bytes.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::error::TrustError;

const PREFIX: &str = "sha256:";

/// `sha256:` and 64 hex digits, as `splitkey artifact push` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArtifactId(pub(crate) [u8; 32]);

impl ArtifactId {
    /// The id of all that `reader` yields, in constant memory.
    pub(crate) fn of(mut reader: impl Read) -> io::Result<Self> {
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return Ok(Self(hasher.finalize().into())),
                Ok(length) => hasher.update(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Every id that stands anywhere in a text.
    pub(crate) fn all_in(text: &str) -> impl Iterator<Item = Self> {
        text.split(PREFIX).skip(1).filter_map(|rest| Self::from_hex(rest.get(..64)?))
    }

    pub(crate) fn from_hex(digits: &str) -> Option<Self> {
        hex::FromHex::from_hex(digits).ok().map(Self)
    }

    pub(crate) fn to_hex(self) -> String {
        hex::encode(self.0)
    }
}

impl FromStr for ArtifactId {
    type Err = TrustError;

    fn from_str(text: &str) -> Result<Self, TrustError> {
        let id = text.trim().strip_prefix(PREFIX).and_then(Self::from_hex);
        id.ok_or_else(|| TrustError::new("expected \"sha256:\" and 64 hex digits, as `splitkey artifact push` prints"))
    }
}

impl fmt::Display for ArtifactId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.to_hex())
    }
}
