//! Positions in a group's history.

use std::fmt;
use std::str::FromStr;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use super::encoding::serde_as_text;
use super::names::InvalidName;

/// The largest epoch or revision: what a JSON number holds exactly, and far from overflow when one is added.
const MAX_COUNTER: u64 = (1 << 53) - 1;

/// Identifies a term. It is random, so two masters that claim the same epoch still differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TermId(pub(crate) u32);

/// A position in the history, ordered by epoch and then revision. Both are counters that masters sign; neither has
/// anything to do with NATS's stream sequences or with a clock. The default comes before every commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub(crate) epoch: u64,
    pub(crate) revision: u64,
    pub(crate) term: TermId,
}

impl Version {
    /// Appends it as 20 bytes, for where text is too long.
    pub(crate) fn pack(self, bytes: &mut Vec<u8>) {
        bytes.put_u64(self.epoch);
        bytes.put_u64(self.revision);
        bytes.put_u32(self.term.0);
    }

    /// Takes what [`pack`](Self::pack) wrote from the front of `bytes`.
    pub(crate) fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let mut counter = || bytes.try_get_u64().ok().filter(|&count| count <= MAX_COUNTER);
        let (epoch, revision) = (counter()?, counter()?);
        Some(Self { epoch, revision, term: TermId(bytes.try_get_u32().ok()?) })
    }
}

impl FromStr for Version {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let counter = |text: &str| text.parse().ok().filter(|&count| count <= MAX_COUNTER);
        let parsed = text.split_once('.').and_then(|(epoch, rest)| {
            let (revision, term) = rest.split_once('.')?;
            let term = TermId(u32::from_str_radix(term, 16).ok()?);
            Some(Self { epoch: counter(epoch)?, revision: counter(revision)?, term })
        });
        parsed.ok_or(InvalidName("version"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{:x}", self.epoch, self.revision, self.term.0)
    }
}

serde_as_text!(Version);
