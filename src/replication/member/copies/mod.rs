//! This cluster's copies, and the writes to them that are under way.
//!
//! The member learns of copies only from the watch, never from the answer to a write, so it never sees an older version
//! after a newer one.

mod reconcile;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::{Action, LocalCopy, Member, Mutation, Notice, Problem, Stamp};
use crate::replication::protocol::{Content, Kind, Path, SealingPublicKey};

/// How many writes to the API server may be under way.
const WINDOW: usize = 32;
/// How long to wait for the watch to show a write before trying again.
const WATCH_LAG: Duration = Duration::from_secs(5);
/// How often to look whether an object that is not the group's still has the name. No watch shows it.
const NOT_OWNED_RETRY: Duration = Duration::from_secs(10);
/// How long to wait before restoring a deleted copy, so that `kubectl replace --force` can create its replacement.
const RESTORE_GRACE: Duration = Duration::from_secs(2);

/// A change to one object.
#[derive(Debug)]
pub(crate) enum Edit {
    /// Make it hold this content, creating it if need be.
    Put {
        content: Arc<Content>,
        stamp: Stamp,
        refused: Option<String>,
    },
    /// Set or clear the refusal, and set the stamp if one is given.
    Annotate {
        stamp: Option<Stamp>,
        refused: Option<String>,
    },
    Delete,
}

/// A change to be made only if the object is still as it was seen.
#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) path: Path,
    pub(crate) over: Option<LocalCopy>,
    pub(crate) edit: Edit,
    /// An object that is not the group's had the name last time, so look before trying.
    pub(crate) name_was_taken: bool,
}

/// How a [`Write`] went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    /// It is done, but admission changed the object again when its stamp was corrected.
    Mutated(Mutation),
    /// The object has changed, and the watch will say how.
    Stale,
    /// An object without the group's label has the name.
    NotOwned,
    Failed(String),
}

struct Writing {
    /// The notices to send once it has succeeded.
    notices: Vec<Notice>,
    /// The watch has already shown a change.
    shown: bool,
}

/// What delays work on one object.
#[derive(Default)]
struct Delays {
    not_before: Duration,
    restore_at: Duration,
    repair_at: Option<Duration>,
    backoff: Option<ExponentialBackoff>,
}

#[derive(Default)]
pub(super) struct Copies {
    pub(super) objects: BTreeMap<Path, LocalCopy>,
    pub(super) problems: BTreeMap<Path, Problem>,
    /// For each object that has yet to catch up, the first revision that it lacks.
    pub(super) behind: BTreeMap<Path, u64>,
    listed: BTreeSet<Kind>,
    due: BTreeSet<Path>,
    timers: BTreeSet<(Duration, Path)>,
    writing: BTreeMap<Path, Writing>,
    delays: BTreeMap<Path, Delays>,
    mutations: BTreeMap<Path, Mutation>,
    planned_for: PlannedFor,
}

/// The master's key for which the objects were last planned. When it changes, all are planned again.
#[derive(Default, PartialEq, Eq)]
enum PlannedFor {
    #[default]
    Nothing,
    Master(Option<SealingPublicKey>),
}

impl Copies {
    pub(super) fn requeue(&mut self, path: &Path) {
        if let Some(delays) = self.delays.get_mut(path).filter(|delays| delays.backoff.is_some()) {
            delays.not_before = Duration::ZERO;
        }
        self.due.insert(path.clone());
    }

    /// Requeues every object.
    pub(super) fn reset(&mut self) {
        self.planned_for = PlannedFor::Nothing;
    }

    pub(super) fn mark_behind(&mut self, path: &Path, revision: u64) {
        self.behind.entry(path.clone()).or_insert(revision);
    }

    pub(super) fn are_listed(&self) -> bool {
        self.listed.len() == Kind::ALL.len()
    }

    /// Whether every object has been looked at, and every write answered.
    pub(super) fn are_idle(&self) -> bool {
        self.planned_for != PlannedFor::Nothing && self.due.is_empty() && self.writing.is_empty()
    }

    fn requeue_at(&mut self, path: &Path, at: Duration) {
        self.timers.insert((at, path.clone()));
    }

    fn delays(&mut self, path: &Path) -> &mut Delays {
        self.delays.entry(path.clone()).or_default()
    }
}

impl Member {
    /// The watch has shown every labelled object of `kind`.
    pub(crate) fn listed(&mut self, kind: Kind) {
        self.copies.listed.insert(kind);
    }

    /// The watch has shown a labelled object, or that there no longer is one.
    pub(crate) fn observe(&mut self, path: &Path, mut copy: Option<LocalCopy>) {
        let copies = &mut self.copies;
        if let Some((mutation, copy)) = copies.mutations.get(path).zip(copy.as_mut()) {
            mutation.treat_as_unedited(copy);
        }
        if copies.objects.get(path) == copy.as_ref() {
            return;
        }
        if let Some(copy) = copy {
            copies.objects.insert(path.clone(), copy);
        } else {
            copies.objects.remove(path);
            copies.delays(path).restore_at = self.now.uptime + RESTORE_GRACE;
        }
        if let Some(writing) = copies.writing.get_mut(path) {
            writing.shown = true;
        }
        if let Some(delays) = copies.delays.get_mut(path) {
            delays.not_before = Duration::ZERO;
        }
        copies.due.insert(path.clone());
    }

    /// Answers an [`Action::Write`].
    pub(crate) fn written(&mut self, path: &Path, outcome: Outcome) {
        let Some(Writing { notices, shown }) = self.copies.writing.remove(path) else { return };
        if let Outcome::Mutated(mutation) = outcome {
            self.copies.mutations.insert(path.clone(), mutation);
            if let Some(copy) = self.copies.objects.get_mut(path) {
                mutation.treat_as_unedited(copy);
            }
        }
        let pause = match outcome {
            Outcome::Done | Outcome::Mutated(_) | Outcome::Stale => {
                self.copies.delays(path).backoff = None;
                notices.into_iter().filter(|_| outcome != Outcome::Stale).for_each(|notice| self.announce(notice));
                WATCH_LAG
            }
            Outcome::NotOwned => {
                // The conflict is now reported, so labelling the object later counts as a deliberate edit of the
                // group's version.
                self.ledger_changed |= self.ledger.settle(path);
                self.copies.behind.remove(path);
                self.report(path, Problem::NotOwned);
                NOT_OWNED_RETRY
            }
            Outcome::Failed(cause) => {
                self.report(path, Problem::WriteFailed(cause));
                let policy = ExponentialBuilder::new().with_max_delay(Duration::from_secs(30)).without_max_times();
                self.copies.delays(path).backoff.get_or_insert_with(|| policy.build()).next().unwrap_or(WATCH_LAG)
            }
        };
        let resume = if shown { Duration::ZERO } else { self.now.uptime + pause };
        self.copies.delays(path).not_before = resume;
        self.copies.due.insert(path.clone());
    }

    fn write(&mut self, path: &Path, edit: Edit, notices: Vec<Notice>) {
        self.copies.writing.insert(path.clone(), Writing { notices, shown: false });
        let name_was_taken = self.copies.problems.get(path) == Some(&Problem::NotOwned);
        let write = Write { path: path.clone(), over: self.copies.objects.get(path).cloned(), edit, name_was_taken };
        self.outbox.push(Action::Write(Box::new(write)));
    }

    fn announce(&mut self, notice: Notice) {
        if let Notice::Applied { provenance, .. } = &notice {
            let (from, at) = (provenance.origin.clone(), self.now.since_unix_epoch.as_secs());
            self.ledger.last_applied = Some(super::ledger::LastApplied { from, at });
            self.ledger_changed = true;
        }
        self.notify(notice);
    }

    fn report(&mut self, path: &Path, problem: Problem) {
        if self.copies.problems.insert(path.clone(), problem.clone()).as_ref() != Some(&problem) {
            self.notify(Notice::Problem { path: path.clone(), problem });
        }
    }
}
