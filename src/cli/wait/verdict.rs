//! Whether a Record is ready with the value that it asks for now.
//!
//! An edit of a ConfigMap leaves `metadata.generation` alone, so until the operator reports on it the status looks
//! current and is not. Even the value's digest does not tell, as the ConfigMap may have gone from A to B and back, and
//! the key with it. So a status counts only if it names the ConfigMap's present version.

use serde::Serialize;
use serde_json::Value;

use crate::api::{Problem, Reason, STALLED};
use crate::cli::fleets::Newest;
use crate::cli::records::{ListedRecord, NOT_SEEN};
use crate::fleet::Progress;
use crate::lifecycle::{Digest, HeldRevision};
use crate::record::{Summary, describes_sources};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) enum State {
    Failed,
    Waiting,
    Ready,
}

#[derive(Debug, Eq, PartialEq, Serialize)]
pub(super) struct Verdict {
    pub(super) state: State,
    pub(super) reason: String,
    pub(super) message: String,
    /// Its worker has stopped pinging, which may be why it waits.
    pub(super) offline: bool,
}

/// The Fleet of some of the Records. They are waited for until they hold its newest revision.
pub(super) struct FleetState {
    pub(super) newest: Newest,
    pub(super) progress: Option<Progress>,
    pub(super) has_outdated_statuses: bool,
}

impl FleetState {
    /// Whether the member's worker may yet be given another try.
    fn may_retry(&self, member: &ListedRecord) -> bool {
        let held = member.status.fleet_revision_id.as_deref().and_then(HeldRevision::parse);
        !self.newest.is_reported || self.progress.as_ref().zip(held).is_some_and(|(it, held)| it.retries(&held))
    }
}

impl Verdict {
    /// `desired` is the value as worked out from the sources just read, and checked against the kind's schema.
    pub(super) fn of(
        member: &ListedRecord,
        desired: Result<Value, Problem>,
        source_version: Option<u64>,
        fleet: Option<&FleetState>,
    ) -> Self {
        let offline = member.offline().is_some();
        let verdict = |state, (reason, message): (&str, &str)| Self {
            state,
            reason: reason.into(),
            message: message.into(),
            offline,
        };
        let status = &member.status;
        let digest = match desired {
            _ if member.object.spec.observe_only => None,
            Ok(value) => Some(Digest::of(&value).to_string()),
            Err(problem) => {
                let state = if problem.is_stalled() { State::Failed } else { State::Waiting };
                return verdict(state, (problem.reason.as_str(), &problem.message));
            }
        };
        let of_another_value = status.desired_digest.is_some() && status.desired_digest != digest;
        let of_these_sources =
            describes_sources(status.observed_source_version.as_deref(), &member.resource_version, source_version);
        // With no digest, a complaint about the value may be about one that has been corrected since.
        let may_be_mended = digest != status.desired_digest
            && [Reason::InvalidValue, Reason::InvalidSource].map(Reason::as_str).contains(&member.why().0);
        let may_be_outdated = fleet.is_some_and(|fleet| !fleet.newest.is_reported || fleet.has_outdated_statuses);
        let awaits_turn = of_another_value || member.why().0 == Reason::AwaitingRollout.as_str();
        let awaits_retry =
            member.why().0 == Reason::WorkerFailed.as_str() && fleet.is_some_and(|it| it.may_retry(member));
        match member.summary() {
            _ if let Some(FleetState { newest, .. }) = fleet.filter(|_| member.is_seen() && awaits_turn) => {
                let message = format!("it lacks the newest revision of its Fleet: {}", newest.message);
                if newest.is_stalled {
                    verdict(State::Failed, (&newest.reason, &message))
                } else {
                    verdict(State::Waiting, (Reason::AwaitingRollout.as_str(), &message))
                }
            }
            _ if !member.is_seen() || of_another_value => verdict(State::Waiting, NOT_SEEN),
            Summary::Ready if status.confirmed_digest == digest && of_these_sources && !may_be_outdated => {
                verdict(State::Ready, member.why())
            }
            Summary::Ready => verdict(State::Waiting, NOT_SEEN),
            _ if status.observation.holds(STALLED) && !may_be_mended && !awaits_retry => {
                verdict(State::Failed, member.why())
            }
            _ => verdict(State::Waiting, member.why()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A Record at generation 2, whose status is about `{"v": about}`, judged when it asks for `{"v": 2}`.
    fn judge(seen: i64, about: Option<i64>, holds: &str, reason: &str) -> (State, String) {
        judge_in(None, seen, about, holds, reason)
    }

    /// The same for a member that holds its Fleet's attempt 5.
    fn judge_in(
        fleet: Option<&FleetState>,
        seen: i64,
        about: Option<i64>,
        holds: &str,
        reason: &str,
    ) -> (State, String) {
        let condition = |type_: &str| {
            let status = if type_ == holds { "True" } else { "False" };
            json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        let digest = about.map(|v| Digest::of(&json!({"v": v})).to_string());
        let conditions = ["Ready", "Stalled"].map(condition);
        let object = json!({
            "metadata": {"name": "a", "generation": 2},
            "spec": {"spaceRef": {"name": "demo"}, "kind": "a.b"},
            "status": {
                "observedGeneration": seen, "desiredDigest": digest, "confirmedDigest": digest, "conditions": conditions,
                "fleetRevisionId": format!("kiosks/{}/5", "ab".repeat(16)),
            },
        });
        let member = ListedRecord::decode(serde_json::from_str(&object.to_string()).unwrap(), "Record").unwrap();
        let verdict = Verdict::of(&member, Ok(json!({"v": 2})), None, fleet);
        (verdict.state, verdict.reason)
    }

    #[test]
    fn only_a_status_of_this_generation_and_this_value_is_ready_or_failed() {
        let unseen = (State::Waiting, "NotSeenYet".to_owned());
        assert_eq!(judge(2, Some(2), "Ready", "Confirmed"), (State::Ready, "Confirmed".into()));
        assert_eq!(judge(2, Some(1), "Ready", "Confirmed"), unseen);
        assert_eq!(judge(1, Some(2), "Ready", "Confirmed"), unseen);
        assert_eq!(judge(2, Some(2), "Stalled", "WorkerFailed"), (State::Failed, "WorkerFailed".into()));
        assert_eq!(judge(2, Some(1), "Stalled", "WorkerFailed"), unseen);
    }

    #[test]
    fn a_value_that_was_confirmed_before_a_rollout_must_be_confirmed_again_after_its_rollback() {
        assert_eq!(judge(2, Some(2), "", "AwaitingWorker"), (State::Waiting, "AwaitingWorker".into()));
    }

    #[test]
    fn a_failure_from_before_a_retry_does_not_count() {
        let failed_in = |is_reported: bool, stage: &str, attempt: i64, stable_attempt: i64, retrying: bool| {
            let rollout = json!({
                "format": 1, "stage": stage, "updateDigest": "ab".repeat(16), "attempt": attempt,
                "stableAttempt": stable_attempt, "rolledBackThrough": 0, "historyStartsAt": 1, "retrying": retrying,
            });
            let status = serde_json::from_value(json!({"updateRevision": 2, "rollout": rollout})).unwrap();
            let (content, reason, message) = (Err(Problem::new(Reason::InvalidSpec, "")), String::new(), String::new());
            let newest = Newest { content, is_reported, is_stalled: false, reason, message };
            let fleet = FleetState { newest, progress: Progress::read(&status), has_outdated_statuses: false };
            judge_in(Some(&fleet), 2, Some(2), "Stalled", "WorkerFailed").0
        };
        assert_eq!(failed_in(true, "Complete", 5, 5, false), State::Failed);
        assert_eq!(failed_in(false, "Complete", 5, 5, false), State::Waiting);
        assert_eq!(failed_in(true, "Complete", 6, 6, true), State::Waiting);
        assert_eq!(failed_in(true, "Complete", 5, 5, true), State::Failed);
        assert_eq!(failed_in(true, "Running", 6, 1, false), State::Waiting);
        assert_eq!(failed_in(true, "Running", 6, 5, false), State::Failed);
    }

    #[test]
    fn a_complaint_about_a_value_that_is_sound_now_is_no_failure() {
        assert_eq!(judge(2, None, "Stalled", "InvalidSource").0, State::Waiting);
        assert_eq!(judge(2, None, "Stalled", "UnknownKind").0, State::Failed);
        assert_eq!(judge(2, Some(2), "Stalled", "InvalidValue").0, State::Failed);
    }
}
