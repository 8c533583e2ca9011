//! The kstatus conditions that every resource reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::annotation;
use super::reason::{ConditionStatus, InfoReason, Reason, Severity};
use crate::text::printable;

pub(crate) const ONLINE: &str = "Online";
pub(crate) const READY: &str = "Ready";
pub(crate) const RECONCILING: &str = "Reconciling";
pub(crate) const STALLED: &str = "Stalled";
pub(crate) const SUSPENDED: &str = "Suspended";
pub(crate) const SYNCED: &str = "Synced";

/// Why an object is not ready, written for someone who holds only `kubectl describe`.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Problem {
    pub(crate) reason: Reason,
    pub(crate) message: String,
}

impl Problem {
    pub(crate) fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: printable(message.as_ref()) }
    }

    /// Whether it needs a person. If not, time may mend it.
    pub(crate) fn is_stalled(&self) -> bool {
        self.reason.severity() == Severity::Stalled
    }
}

/// The part of a status that is the same on every resource.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Observation {
    /// The `metadata.generation` that this status describes; -1 until a controller has seen the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The value of the `splitkey.dev/reconcile-at` annotation that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// `Ready`, and while that is false either `Reconciling` (time may mend it) or `Stalled` (it needs a person).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl Observation {
    /// The condition of this type, if it is reported.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the condition of this type is reported and true.
    pub fn holds(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    /// Whether this generation of the object, and not an earlier one, is ready.
    pub fn is_ready_at(&self, generation: Option<i64>) -> bool {
        self.observed_generation == generation && self.holds(READY)
    }

    /// Whether the condition of this type is reported with this reason.
    pub(crate) fn has_reason(&self, type_: &str, reason: Reason) -> bool {
        self.condition(type_).is_some_and(|condition| condition.reason == reason.as_str())
    }

    /// Sets one condition, as the last, and leaves the others as they are.
    pub(crate) fn with(&self, type_: &str, reason: InfoReason, message: &str, now: Timestamp) -> Self {
        let mut next = self.clone();
        next.conditions.retain(|condition| condition.type_ != type_);
        NextObservation { previous: self, next, now }.set(type_, reason, message).next
    }

    /// Takes over a condition that something other than the reconcile sets, as the last.
    pub(crate) fn keeping(mut self, condition: Option<&Condition>) -> Self {
        let kept = condition.map(|it| Condition { observed_generation: self.observed_generation, ..it.clone() });
        self.conditions.extend(kept);
        self
    }

    /// Starts the observation that follows this one. A condition that is not set again is dropped.
    pub(crate) fn next(&self, object: &ObjectMeta, now: Timestamp) -> NextObservation<'_> {
        let requested = object.annotations.as_ref().and_then(|all| all.get(annotation::RECONCILE_AT));
        let next = Self {
            observed_generation: object.generation,
            last_handled_reconcile_at: requested.or(self.last_handled_reconcile_at.as_ref()).cloned(),
            conditions: Vec::new(),
        };
        NextObservation { previous: self, next, now }
    }
}

/// Builds an [`Observation`] that equals the previous one unless something really changed.
#[must_use]
pub(crate) struct NextObservation<'a> {
    previous: &'a Observation,
    next: Observation,
    now: Timestamp,
}

impl NextObservation<'_> {
    /// Sets a condition. Its time moves only if its status changes.
    fn push(mut self, type_: &str, status: ConditionStatus, reason: &str, message: &str) -> Self {
        let status = format!("{status:?}");
        let unchanged = self.previous.condition(type_).filter(|previous| previous.status == status);
        self.next.conditions.push(Condition {
            type_: type_.to_owned(),
            status,
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: self.next.observed_generation,
            last_transition_time: unchanged.map_or_else(|| stored_time(self.now), |c| c.last_transition_time.clone()),
        });
        self
    }

    /// Sets a condition to the status that goes with this reason.
    pub(crate) fn set(self, type_: &str, reason: InfoReason, message: &str) -> Self {
        self.push(type_, reason.status(), reason.as_str(), message)
    }

    /// Sets a condition to unknown, because of a problem.
    #[cfg(feature = "aws")]
    pub(crate) fn unknown(self, type_: &str, problem: &Problem) -> Self {
        self.push(type_, ConditionStatus::Unknown, problem.reason.as_str(), &problem.message)
    }

    /// Sets a condition with this reason and message, or to false with the problem's.
    pub(crate) fn outcome(self, type_: &str, outcome: Result<(InfoReason, &str), &Problem>) -> Self {
        match outcome {
            Ok((reason, message)) => self.set(type_, reason, message),
            Err(problem) => self.push(type_, ConditionStatus::False, problem.reason.as_str(), &problem.message),
        }
    }

    /// Acknowledges `spec.suspend`.
    pub(crate) fn suspended(self, suspended: bool) -> Self {
        if suspended { self.set(SUSPENDED, InfoReason::Suspended, "spec.suspend is set") } else { self }
    }

    /// Ends with `Ready`, and with the `Reconciling` or `Stalled` that a problem implies.
    pub(crate) fn ready(self, outcome: Result<(InfoReason, &str), &Problem>) -> Observation {
        let mut this = self.outcome(READY, outcome);
        if let Err(problem) = outcome {
            let type_ = if problem.is_stalled() { STALLED } else { RECONCILING };
            this = this.push(type_, ConditionStatus::True, problem.reason.as_str(), &problem.message);
        }
        this.next
    }
}

/// A time as the API server will hand it back: in whole seconds.
pub(crate) fn stored_time(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observe(previous: &Observation, second: i64, outcome: Result<(InfoReason, &str), &Problem>) -> Observation {
        let object = ObjectMeta { generation: Some(3), ..ObjectMeta::default() };
        previous.next(&object, Timestamp::from_second(second).unwrap()).ready(outcome)
    }

    #[test]
    fn an_unchanged_outcome_gives_an_equal_observation() {
        let first = observe(&Observation::default(), 1, Ok((InfoReason::Confirmed, "")));
        assert_eq!(observe(&first, 2, Ok((InfoReason::Confirmed, ""))), first);
        assert!(first.is_ready_at(Some(3)));
        assert!(!first.is_ready_at(Some(4)));
    }

    #[test]
    fn only_a_transition_moves_the_time() {
        let waiting = observe(&Observation::default(), 1, Err(&Problem::new(Reason::AwaitingWorker, "")));
        let stalled = observe(&waiting, 2, Err(&Problem::new(Reason::WorkerFailed, "")));
        assert_eq!(stalled.condition(READY).unwrap().last_transition_time.0.as_second(), 1);
        assert_eq!(stalled.condition(STALLED).unwrap().last_transition_time.0.as_second(), 2);
        assert!(waiting.holds(RECONCILING) && !stalled.holds(RECONCILING));
    }
}
