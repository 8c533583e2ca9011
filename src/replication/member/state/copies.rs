//! This cluster's copies, and which of them are due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use backon::ExponentialBackoff;

use crate::replication::member::merge::FieldHashes;
use crate::replication::member::{LocalCopy, Mutation, Notice, Problem};
use crate::replication::protocol::{Fingerprint, Kind, Path, SealingPublicKey, Version};

pub(crate) struct Writing {
    /// The notices to send once it has succeeded.
    pub(crate) notices: Vec<Notice>,
    /// The watch has already shown a change.
    pub(crate) shown: bool,
}

/// What delays work on one object.
#[derive(Default)]
pub(crate) struct Delays {
    pub(crate) not_before: Duration,
    pub(crate) restore_at: Duration,
    pub(crate) repair_at: Option<Duration>,
    pub(crate) backoff: Option<ExponentialBackoff>,
}

#[derive(Default)]
pub(crate) struct Copies {
    pub(crate) objects: BTreeMap<Path, LocalCopy>,
    pub(crate) problems: BTreeMap<Path, Problem>,
    /// For each object that has yet to catch up, the first revision that it lacks.
    pub(crate) behind: BTreeMap<Path, u64>,
    pub(crate) listed: BTreeSet<Kind>,
    pub(crate) due: BTreeSet<Path>,
    pub(crate) timers: BTreeSet<(Duration, Path)>,
    pub(crate) writing: BTreeMap<Path, Writing>,
    pub(crate) delays: BTreeMap<Path, Delays>,
    pub(crate) mutations: BTreeMap<Path, Mutation>,
    /// For each edited copy, the version that it last held. It stands in for a stamp that the edit has removed.
    pub(crate) bases: BTreeMap<Path, (Version, FieldHashes)>,
    /// The originals that are known to have been deleted or unlabelled.
    pub(crate) deleted: BTreeSet<Path>,
    /// The size of each undecided proposal of this member's, and the objects that wait for there to be fewer.
    pub(crate) proposals: BTreeMap<Path, usize>,
    pub(crate) waiting_to_propose: BTreeSet<Path>,
    /// What the driver was last told of each shared object, with `None` for one that could not be read.
    pub(crate) shared: BTreeMap<Path, Option<Fingerprint>>,
    pub(crate) shares_are_listed: bool,
    pub(crate) planned_for: PlannedFor,
}

/// The master's key for which the objects were last planned. When it changes, all are planned again.
#[derive(Default, PartialEq, Eq)]
pub(crate) enum PlannedFor {
    #[default]
    Nothing,
    Master(Option<SealingPublicKey>),
}

impl Copies {
    pub(crate) fn requeue(&mut self, path: &Path) {
        if let Some(delays) = self.delays.get_mut(path).filter(|delays| delays.backoff.is_some()) {
            delays.not_before = Duration::ZERO;
        }
        self.due.insert(path.clone());
    }

    /// Requeues every object.
    pub(crate) fn reset(&mut self) {
        self.planned_for = PlannedFor::Nothing;
    }

    /// Drops what was noted about an object that neither this cluster nor the group has any more.
    pub(crate) fn forget(&mut self, path: &Path) {
        self.problems.remove(path);
        self.mutations.remove(path);
        self.bases.remove(path);
        self.deleted.remove(path);
    }

    pub(crate) fn mark_behind(&mut self, path: &Path, revision: u64) {
        self.behind.entry(path.clone()).or_insert(revision);
    }

    pub(crate) fn are_listed(&self) -> bool {
        self.listed.len() == Kind::ALL.len()
    }

    /// Whether every object has been looked at, and every write answered.
    pub(crate) fn are_idle(&self) -> bool {
        self.planned_for != PlannedFor::Nothing && self.due.is_empty() && self.writing.is_empty()
    }

    pub(crate) fn requeue_at(&mut self, path: &Path, at: Duration) {
        self.timers.insert((at, path.clone()));
    }

    pub(crate) fn delays(&mut self, path: &Path) -> &mut Delays {
        self.delays.entry(path.clone()).or_default()
    }
}
