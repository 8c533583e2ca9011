//! This cluster's copies, and the writes to them that are under way.
//!
//! The member learns of copies only from the watch, never from the answer to a write, so it never sees an older version
//! after a newer one.

mod proposals;
mod reconcile;
mod shares;
mod versions;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::plan::is_original;
use super::state::copies::Writing;
use super::{Action, Edit, Intent, LocalCopy, Member, Notice, Outcome, Problem, Write};
use crate::replication::protocol::{Kind, Path};

/// How many writes to the API server may be under way.
const WINDOW: usize = 32;
/// How long to wait for the watch to show a write before trying again.
const WATCH_LAG: Duration = Duration::from_secs(5);
/// How often to look whether an object that is not the group's still has the name. No watch shows it.
const NOT_OWNED_RETRY: Duration = Duration::from_secs(10);
/// How long to wait before restoring a deleted copy, so that `kubectl replace --force` can create its replacement.
const RESTORE_GRACE: Duration = Duration::from_secs(2);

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
        let was_labelled = copies.objects.get(path).is_some_and(|before| before.intent != Intent::StaleDeletion);
        if let Some(copy) = copy.as_mut().filter(|copy| copy.intent == Intent::DeleteEverywhere)
            && !was_labelled
            && copies.listed.contains(&path.kind())
        {
            copy.intent = Intent::StaleDeletion;
        }
        if copies.objects.get(path) == copy.as_ref() {
            return;
        }
        let before = if let Some(copy) = copy {
            copies.deleted.remove(path);
            copies.objects.insert(path.clone(), copy)
        } else {
            copies.delays(path).restore_at = self.now.uptime + RESTORE_GRACE;
            copies.objects.remove(path)
        };
        self.remember_base(path, before.as_ref());
        self.remember_original(path);
        let copies = &mut self.copies;
        if let Some(writing) = copies.writing.get_mut(path) {
            writing.shown = true;
        }
        if let Some(delays) = copies.delays.get_mut(path) {
            delays.not_before = Duration::ZERO;
        }
        copies.due.insert(path.clone());
    }

    fn remember_base(&mut self, path: &Path, before: Option<&LocalCopy>) {
        if self.copies.objects.get(path).is_some_and(|copy| copy.unedited().is_some()) {
            self.copies.bases.remove(path);
        } else if let Some((before, held)) = before.and_then(|before| Some((before, before.unedited()?))) {
            self.copies.bases.insert(path.clone(), (held.version, self.config.stamper.fields(path, &before.content)));
        }
    }

    fn remember_original(&mut self, path: &Path) {
        if let Some(copy) = self.copies.objects.get(path) {
            self.ledger_changed |= self.ledger.set_held_original(path, is_original(&copy.content, &self.config.me));
        }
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
            Outcome::Deleted => {
                self.copies.deleted.extend((!shown).then(|| path.clone()));
                Duration::ZERO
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
        let keep_in = notices.iter().find_map(|notice| match notice {
            Notice::Refused { refusal, .. } => refusal.kept_in.clone(),
            _ => None,
        });
        self.copies.writing.insert(path.clone(), Writing { notices, shown: false });
        let name_was_taken = self.copies.problems.get(path) == Some(&Problem::NotOwned);
        let over = self.copies.objects.get(path).cloned();
        self.outbox.push(Action::Write(Box::new(Write { path: path.clone(), over, edit, keep_in, name_was_taken })));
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
