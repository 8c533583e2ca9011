//! How far a member has read the bucket.

use std::time::Duration;

use crate::replication::protocol::Key;
use crate::replication::protocol::wire::{Dropped, Message};

/// A message after its signature has been checked.
pub(crate) struct Checked {
    pub(crate) key: Option<Key>,
    pub(crate) sequence: u64,
    pub(crate) message: Result<Option<Message>, Dropped>,
}

#[derive(Default)]
pub(crate) enum Feed {
    #[default]
    Closed,
    /// The messages of a snapshot that is still being read. The old view is used until it is complete.
    Snapshot(Vec<Checked>),
    Live {
        /// When the member sent the last of its heartbeats to have come back. It has read everything up to then.
        echoed: Duration,
    },
}

impl Feed {
    pub(crate) fn is_live(&self) -> bool {
        matches!(self, Self::Live { .. })
    }
}
