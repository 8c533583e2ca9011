use std::fmt;

use serde::{Deserialize, Serialize};

/// The stream sequence of a key's last message.
///
/// The count is shared by the whole bucket, so one key's revisions skip, and two keys' revisions tell which was
/// written first. They mean nothing in another bucket, even one of the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(u64);

impl Revision {
    /// The revision of a key that was never written.
    pub const NONE: Self = Self(0);

    /// The revision at a stream sequence.
    pub const fn new(sequence: u64) -> Self {
        Self(sequence)
    }

    /// The stream sequence.
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
