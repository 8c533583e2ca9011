//! The verbs of `splitkey rollout`, as annotations on a Fleet.
//!
//! Each names one attempt at one revision, and holds for as long as that attempt does. So none needs acknowledging, and
//! none can apply to a later change.

use std::collections::BTreeMap;

use super::progress::{Progress, Stage};
use crate::api::annotation::{ABORT, PAUSE, PROMOTE, RESUME, RETRY};

const FULL: &str = "full";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Verb {
    Pause,
    Resume,
    Promote,
    PromoteFull,
    Abort,
    Retry,
}

impl Verb {
    /// The annotations to set, and with `None` to remove. The error says why the verb does not apply.
    pub(crate) fn annotations(self, progress: &Progress) -> Result<Vec<(&'static str, Option<String>)>, &'static str> {
        use Stage::{Complete, Failed, NoHistory, RolledBack, Running};
        let (id, step) = (progress.id(), progress.step);
        let accept_failures = (RESUME, Some(format!("{id}/{}", progress.failed)));
        let (set, withdrawn): (Vec<_>, &[_]) = match (self, progress.stage) {
            (Self::Pause, Running) => (vec![(PAUSE, Some(id))], &[]),
            (Self::Resume, Running) => (Vec::new(), &[PAUSE]),
            (Self::Resume, Failed) => (vec![accept_failures], &[PAUSE, ABORT]),
            (Self::Promote | Self::PromoteFull, Running | NoHistory) => {
                let what = if self == Self::PromoteFull { FULL.to_owned() } else { step.to_string() };
                (vec![(PROMOTE, Some(format!("{id}/{what}")))], &[PAUSE])
            }
            (Self::Abort, Running | Failed | RolledBack) => (vec![(ABORT, Some(id))], &[RETRY]),
            (Self::Retry, Failed | RolledBack | Complete) => (vec![(RETRY, Some(id))], &[ABORT]),
            (_, Complete) => return Err("its rollout is complete: to go back, apply the earlier spec"),
            (_, Running) => return Err("its rollout is still running: abort it first"),
            (_, Failed) => return Err("its rollout has failed: resume, retry or abort it"),
            (_, RolledBack) => return Err("its rollout was rolled back: retry it, or apply another spec"),
            (_, NoHistory) => return Err("it has no history: promote it, or apply the spec that its members hold"),
        };
        Ok(set.into_iter().chain(withdrawn.iter().map(|name| (*name, None))).collect())
    }
}

/// What has been asked of one attempt.
#[derive(Clone, Copy, Default)]
pub(crate) struct Requests<'a>(pub(crate) Option<&'a BTreeMap<String, String>>);

impl Requests<'_> {
    /// What follows the attempt's id, if the annotation names it.
    fn argument(&self, name: &str, progress: &Progress) -> Option<&str> {
        let value = self.0?.get(name)?;
        let (id, argument) = value.split_once('/').unwrap_or((value, ""));
        (id == progress.id()).then_some(argument)
    }

    /// Whether something has been asked that the recorded progress has yet to show.
    pub(crate) fn are_pending(self, progress: &Progress) -> bool {
        match progress.stage {
            Stage::Running => self.aborts(progress),
            Stage::Failed if self.aborts(progress) => progress.stable.is_some(),
            Stage::Failed => self.retries(progress) || self.accepted_failures(progress) >= Some(progress.failed),
            Stage::RolledBack | Stage::Complete => self.retries(progress),
            Stage::NoHistory => self.promotes_step(progress) || self.promotes_fully(progress),
        }
    }

    pub(super) fn pauses(self, progress: &Progress) -> bool {
        self.argument(PAUSE, progress).is_some()
    }

    pub(super) fn aborts(self, progress: &Progress) -> bool {
        self.argument(ABORT, progress).is_some()
    }

    pub(super) fn retries(self, progress: &Progress) -> bool {
        self.argument(RETRY, progress).is_some() && !self.aborts(progress)
    }

    pub(super) fn accepted_failures(self, progress: &Progress) -> Option<usize> {
        self.argument(RESUME, progress)?.parse().ok().filter(|_| !self.aborts(progress))
    }

    pub(super) fn promotes_step(self, progress: &Progress) -> bool {
        self.argument(PROMOTE, progress).and_then(|step| step.parse().ok()) == Some(progress.step)
    }

    pub(super) fn promotes_fully(self, progress: &Progress) -> bool {
        self.argument(PROMOTE, progress) == Some(FULL)
    }
}
