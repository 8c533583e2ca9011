//! What a member holds while it is the master.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::replication::protocol::{Entry, Path, SealingPublicKey, Version};

/// The two sorts of entry, each with its own limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntryType {
    Live,
    Tombstone,
}

impl EntryType {
    pub(crate) fn of(entry: &Entry) -> Self {
        if entry.live.is_some() { Self::Live } else { Self::Tombstone }
    }
}

/// A commit that has been sent.
pub(crate) struct Sent {
    pub(crate) version: Version,
    pub(crate) adds: Option<EntryType>,
    pub(crate) growth: usize,
}

/// The master's work queue, and its commits in flight.
#[derive(Default)]
pub(crate) struct MasterState {
    pub(crate) due: BTreeSet<Path>,
    /// Commits that the feed has yet to bring back.
    pub(crate) unconfirmed: BTreeMap<Path, Sent>,
    /// The recipients that every entry has been checked against.
    pub(crate) recipients: Vec<SealingPublicKey>,
    /// The last revision that this member issued, whether or not its commit landed.
    pub(crate) issued: u64,
    /// The floor to raise the lease to.
    pub(crate) floor: Version,
    pub(crate) next_sweep: Duration,
}

impl MasterState {
    pub(crate) fn requeue(&mut self, path: &Path) {
        self.due.insert(path.clone());
    }

    /// Requeues every path.
    pub(crate) fn reset(&mut self) {
        (self.recipients, self.floor, self.next_sweep) = Default::default();
    }
}
