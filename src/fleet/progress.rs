//! The recorded position of a Fleet's rollout, and the revision that follows from it for each member.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use crate::api::v1alpha1::{FailedMember, FleetStatus, RolloutStatus};
use crate::lifecycle::{Digest, HeldRevision, Turn};

const FORMAT: i32 = 1;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct RevisionId {
    pub(crate) number: i64,
    pub(crate) digest: Digest,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Stage {
    Complete,
    Running,
    /// It has failed or been aborted, and is not to be rolled back or cannot be.
    Failed,
    RolledBack,
    /// Members hold revisions that the Fleet knows nothing of.
    NoHistory,
}

/// [`RolloutStatus`] describes the fields.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Progress {
    pub(crate) stage: Stage,
    pub(crate) update: RevisionId,
    pub(crate) attempt: i64,
    pub(crate) stable: Option<RevisionId>,
    pub(super) stable_attempt: i64,
    pub(super) rolled_back_through: i64,
    pub(super) history_starts_at: i64,
    pub(crate) step: usize,
    pub(super) any_step_passed: bool,
    pub(crate) awaiting_approval: bool,
    pub(super) fell_silent: usize,
    pub(super) retrying: bool,
    /// How many members had failed when the attempt ended, and the first of them.
    pub(crate) failed: usize,
    pub(super) failures: Vec<FailedMember>,
}

/// The revision that a member's value is to be made from.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Assignment {
    pub(crate) revision: HeldRevision,
    pub(crate) is_rollback: bool,
}

/// Attempts are numbered by the time in milliseconds, so that those of a Fleet that was made again are larger too.
fn attempt_after(earlier: i64, now: Timestamp) -> i64 {
    earlier.saturating_add(1).max(now.as_millisecond())
}

impl Progress {
    /// A Fleet's first revision is stable at once.
    pub(crate) fn first(revision: RevisionId, now: Timestamp) -> Self {
        let attempt = attempt_after(0, now);
        Self {
            stage: Stage::Complete,
            update: revision,
            attempt,
            stable: Some(revision),
            stable_attempt: attempt,
            rolled_back_through: 0,
            history_starts_at: attempt,
            step: 0,
            any_step_passed: false,
            awaiting_approval: false,
            fell_silent: 0,
            retrying: false,
            failed: 0,
            failures: Vec::new(),
        }
    }

    /// A new attempt at `update`, from the first step.
    pub(super) fn start(&self, update: RevisionId, now: Timestamp) -> Self {
        Self {
            stage: Stage::Running,
            attempt: attempt_after(self.attempt, now),
            stable: self.stable,
            stable_attempt: self.stable_attempt,
            rolled_back_through: self.rolled_back_through,
            history_starts_at: 0,
            ..Self::first(update, now)
        }
    }

    pub(super) fn complete(self) -> Self {
        Self { stage: Stage::Complete, stable: Some(self.update), stable_attempt: self.attempt, ..self.at_rest() }
    }

    /// The spec is that of the stable revision again.
    pub(super) fn revert(&self, stable: RevisionId) -> Self {
        Self { stage: Stage::Complete, update: stable, rolled_back_through: self.attempt, ..self.clone().at_rest() }
    }

    fn at_rest(self) -> Self {
        Self {
            step: 0,
            any_step_passed: false,
            awaiting_approval: false,
            fell_silent: 0,
            failed: 0,
            failures: Vec::new(),
            ..self
        }
    }

    /// Forgets the stable revision. `latest` is the largest attempt that a member's key names.
    pub(super) fn lose_history(&self, latest: i64, now: Timestamp) -> Self {
        let attempt = attempt_after(self.attempt.max(latest), now);
        Self {
            stage: Stage::NoHistory,
            stable: None,
            attempt,
            stable_attempt: attempt,
            ..Self::first(self.update, now)
        }
    }

    /// What the annotations of `splitkey rollout` name.
    pub(crate) fn id(&self) -> String {
        format!("{}-{}", self.update.digest, self.attempt)
    }

    /// Whether an attempt has begun and has neither completed nor been rolled back.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::Failed)
    }

    /// Whether a key was written by an earlier Fleet of this name, or before etcd was restored.
    pub(super) fn is_foreign(&self, held: &HeldRevision) -> bool {
        !(self.history_starts_at..=self.attempt).contains(&held.attempt)
    }

    pub(super) fn is_unfinished(&self, held: &HeldRevision) -> bool {
        held.attempt > self.stable_attempt
    }

    /// Whether a member that fails on what it holds is written again, as a later attempt has begun.
    pub(crate) fn retries(&self, held: &HeldRevision) -> bool {
        held.attempt < self.attempt
            && if self.stage == Stage::Running { self.is_unfinished(held) } else { self.retrying }
    }

    pub(crate) fn is_rolled_back(&self, held: &HeldRevision) -> bool {
        self.is_unfinished(held) && held.attempt <= self.rolled_back_through
    }

    pub(super) fn is_stable(&self, held: &HeldRevision) -> bool {
        self.stable.is_some_and(|stable| stable.digest == held.digest)
    }

    /// The revision that a member gets without a turn.
    pub(super) fn baseline(&self, fleet: &Arc<str>) -> HeldRevision {
        let digest = self.stable.unwrap_or(self.update).digest;
        HeldRevision { fleet: fleet.clone(), digest, attempt: self.stable_attempt, turn: None }
    }

    /// The revision that a member gets at its turn.
    pub(super) fn at_turn(&self, fleet: &Arc<str>, was_failing: bool) -> HeldRevision {
        let turn = Some(Turn { step: self.step, was_failing });
        if self.is_under_way() {
            HeldRevision { fleet: fleet.clone(), digest: self.update.digest, attempt: self.attempt, turn }
        } else {
            HeldRevision { turn, ..self.baseline(fleet) }
        }
    }

    /// What a member is to hold while it is not its turn. `None` leaves its key alone.
    pub(crate) fn assign(&self, fleet: &Arc<str>, held: Option<&HeldRevision>) -> Option<Assignment> {
        let stable = |is_rollback| self.stable.map(|_| Assignment { revision: self.baseline(fleet), is_rollback });
        match held {
            _ if self.stage == Stage::NoHistory => None,
            None => stable(false),
            Some(held) if self.is_foreign(held) => stable(false).filter(|_| self.is_stable(held)),
            Some(held) if self.is_rolled_back(held) => stable(true),
            Some(held) => Some(Assignment { revision: held.clone(), is_rollback: false }),
        }
    }

    /// `None` if the status records none that this release can read.
    pub(crate) fn read(status: &FleetStatus) -> Option<Self> {
        let stored = status.rollout.as_ref().filter(|stored| stored.format == FORMAT)?;
        let stages = [Stage::Complete, Stage::Running, Stage::Failed, Stage::RolledBack, Stage::NoHistory];
        let stage = stages.into_iter().find(|stage| format!("{stage:?}") == stored.stage)?;
        let revision =
            |number: Option<i64>, digest: &str| Some(RevisionId { number: number?, digest: digest.parse().ok()? });
        let count = |number: i64| usize::try_from(number).ok();
        let has_ended = matches!(stage, Stage::Failed | Stage::RolledBack);
        Some(Self {
            stage,
            update: revision(status.update_revision, &stored.update_digest)?,
            attempt: stored.attempt,
            stable: stored.stable_digest.as_ref().and_then(|digest| revision(status.stable_revision, digest)),
            stable_attempt: stored.stable_attempt,
            rolled_back_through: stored.rolled_back_through,
            history_starts_at: stored.history_starts_at,
            step: count(status.step.unwrap_or_default())?,
            any_step_passed: stored.any_step_passed,
            awaiting_approval: stored.awaiting_approval,
            fell_silent: count(stored.fell_silent)?,
            retrying: stored.retrying,
            failed: count(status.members.filter(|_| has_ended).unwrap_or_default().failed)?,
            failures: if has_ended { status.failures.clone() } else { Vec::new() },
        })
    }

    /// The part of it that no other field of the status shows.
    pub(super) fn to_status(&self) -> RolloutStatus {
        RolloutStatus {
            format: FORMAT,
            stage: format!("{:?}", self.stage),
            update_digest: self.update.digest.to_string(),
            attempt: self.attempt,
            stable_digest: self.stable.map(|stable| stable.digest.to_string()),
            stable_attempt: self.stable_attempt,
            rolled_back_through: self.rolled_back_through,
            history_starts_at: self.history_starts_at,
            any_step_passed: self.any_step_passed,
            awaiting_approval: self.awaiting_approval,
            fell_silent: i64::try_from(self.fell_silent).unwrap_or(i64::MAX),
            retrying: self.retrying,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let rollout = json!({
            "format": 1, "stage": "Failed", "updateDigest": "ab".repeat(16), "attempt": 9,
            "stableDigest": "cd".repeat(16), "stableAttempt": 5, "rolledBackThrough": 7, "historyStartsAt": 1,
            "anyStepPassed": true, "awaitingApproval": true, "fellSilent": 2, "retrying": true,
        });
        let status =
            json!({"stableRevision": 6, "updateRevision": 7, "step": 1, "members": {"failed": 3}, "rollout": rollout});
        let progress = Progress::read(&serde_json::from_value(status).unwrap()).unwrap();
        assert_eq!(
            (progress.stable.unwrap().number, progress.update.number, progress.step, progress.failed),
            (6, 7, 1, 3)
        );
        assert_eq!(json!(progress.to_status()), rollout);
    }
}
