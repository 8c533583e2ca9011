//! What the driver's background tasks report to it.

use crate::api::Problem;
use crate::replication::member::{LocalCopy, Outcome, Stored};
use crate::replication::protocol::{Key, Kind, Path};
use crate::store::{self, Bucket};

pub(super) enum Input {
    FeedOpened(Bucket),
    Stored(Stored),
    CaughtUp,
    FeedFailed(Problem),
    Published(Key, Result<u64, store::Error>),
    Observed(Path, Option<Box<LocalCopy>>),
    Listed(Kind),
    Written(Path, Outcome),
    NotSaved(SaveError),
}

/// Why a ledger was not saved.
pub(super) enum SaveError {
    /// The Secret has changed since it was read. What it holds now may be newer, so the member must start again.
    SecretOverwritten,
    Failed(Problem),
}
