//! What all Records' statuses have in common, and the assembly of a status from its parts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::api::v1alpha1::Lifecycle;
use crate::api::{InfoReason, ONLINE, Problem, Reason, SYNCED};
use crate::json::JsonText;
use crate::lifecycle::{Answer, Confirmation, Digest};
use crate::record::claim::CompactClaim;
use crate::record::object::RecordObject;
use crate::record::prepared::Prepared;
use crate::record::status::{CommonFields, CompactStatus, describes_sources};
use crate::record::stored::{FORMAT, StateFields, stored_revision};
use crate::record::time::CompactTime;

/// Present, and false, while the key of an old instance is due for removal and cannot be removed.
const CLEANED_UP: &str = "CleanedUp";

/// The reason and message of a true condition, or why it is false.
pub(super) type Outcome = Result<(InfoReason, &'static str), Problem>;

/// The inputs that every Record's status has.
pub(crate) struct Report<'a> {
    pub(crate) prepared: &'a Prepared,
    pub(crate) resource_version: &'a str,
    /// The status in the API server, from which conditions keep their times.
    pub(crate) stored: &'a CompactStatus,
    /// The last status that was worked out, which may not have been written yet.
    pub(crate) previous: &'a CompactStatus,
    pub(crate) downstream: Vec<String>,
    pub(crate) now: Timestamp,
}

/// The parts of a status that differ between a Record that writes and one that observes.
pub(super) struct Draft {
    pub(super) state: StateFields,
    pub(super) progress: SpecProgress,
    pub(super) mirror: Mirror,
    pub(super) spec_value: Option<JsonText>,
    pub(super) synced: Outcome,
    pub(super) cleanup_blocked: Option<Problem>,
    pub(super) ready: Outcome,
}

/// How far the Record's own spec has come. All unset for an observer.
#[derive(Default)]
pub(super) struct SpecProgress {
    pub(super) lifecycle: Option<Lifecycle>,
    pub(super) desired_digest: Option<Digest>,
    pub(super) written_at: Option<Time>,
    pub(super) confirmed: bool,
    pub(super) confirmed_digest: Option<Digest>,
    pub(super) last_confirmed_at: Option<Time>,
    pub(super) unanswered_since: Option<Time>,
}

/// The worker's status, as it is shown.
#[derive(Default)]
pub(super) struct Mirror {
    pub(super) value: Option<JsonText>,
    pub(super) observed_spec_revision: Option<i64>,
    pub(super) stale: Option<bool>,
}

impl Mirror {
    pub(super) fn of(answer: &Answer, stale: bool) -> Self {
        let observed_spec_revision = stored_revision(answer.observed);
        Self { value: Some(answer.value.clone()), observed_spec_revision, stale: Some(stale) }
    }
}

impl Report<'_> {
    pub(super) fn finish(self, draft: Draft) -> CompactStatus {
        let Draft { state, progress, mirror, spec_value, synced, cleanup_blocked, ready } = draft;
        let object = &self.prepared.object;
        let (stored, previous) = (self.stored.observation.expand(), self.previous.observation.expand());
        let mut conditions = stored.next(&object.metadata(), self.now).outcome(SYNCED, synced.as_ref().copied());
        if let Some(problem) = &cleanup_blocked {
            conditions = conditions.outcome(CLEANED_UP, Err(problem));
        }
        // Pings set what is shown of presence. It is about one key, and goes when the Record moves to another.
        let presence = Some(self.previous).filter(|previous| is_same_key(&previous.current, &state.current));
        let observation = conditions.suspended(object.spec.suspend).ready(ready.as_ref().copied());
        let membership = &self.prepared.membership;
        let fleet_revision = if synced.is_ok() { &membership.assigned } else { &membership.held };
        // Every field is named, with no `..`, so that a new one cannot be forgotten.
        let common = CommonFields {
            lifecycle: progress.lifecycle,
            old: state.old,
            retained_through: state.retained_through,
            provider_version: Some(FORMAT),
            adopting: state.adopting,
            spec_confirmed: progress.confirmed,
            unanswered_since: progress.unanswered_since.map(|time| time.0),
            stale_projection: mirror.stale,
            spec_value,
            observed_source_version: None,
            spec_fingerprint: None,
            last_seen_at: presence.and_then(|it| it.last_seen_at),
            last_seen_is_estimate: presence.is_some_and(|it| it.last_seen_is_estimate),
            presence_interval_seconds: presence.and_then(|it| it.presence_interval_seconds),
            fleet_revision: fleet_revision.as_ref().and_then(|it| it.number),
            fleet_revision_id: fleet_revision.as_ref().map(|it| it.revision.clone()),
            bindings: self.prepared.bindings.clone(),
            downstream: self.downstream,
        };
        let mut status = CompactStatus {
            observation: observation.keeping(presence.and(previous.condition(ONLINE))).into(),
            current: state.current,
            spec_written_at: progress.written_at.and_then(CompactTime::new),
            last_confirmed_at: progress.last_confirmed_at.and_then(CompactTime::new),
            observed_spec_revision: mirror.observed_spec_revision,
            value: mirror.value,
            desired_digest: progress.desired_digest,
            confirmed_digest: progress.confirmed_digest,
            secrets: self.prepared.secrets.as_slice().into(),
            common: common.into(),
        };

        // A status of release 0.1 lacks these two. It gains them with its next change, so an upgrade writes nothing.
        let (source_version, observed) = (self.prepared.source_version, self.stored.observed_source_version.as_deref());
        if status != *self.stored || !describes_sources(observed, self.resource_version, source_version) {
            let observed_source_version = source_version.map(|version| version.to_string());
            let spec_fingerprint = object.fingerprint.as_ref().map(ToString::to_string);
            status.common = CommonFields { observed_source_version, spec_fingerprint, ..(*status).clone() }.into();
        }
        status
    }
}

impl CompactStatus {
    /// This status, with its conditions replaced by a failure of the reconcile itself.
    pub(crate) fn failed(&self, object: &RecordObject, problem: &Problem, now: Timestamp) -> Self {
        let before = self.observation.expand();
        let conditions = before.next(&object.metadata(), now).outcome(SYNCED, Err(problem));
        Self { observation: conditions.ready(Err(problem)).keeping(before.condition(ONLINE)).into(), ..self.clone() }
    }
}

fn is_same_key(one: &CompactClaim, other: &CompactClaim) -> bool {
    (&one.space, one.provider_mode, &one.key) == (&other.space, other.provider_mode, &other.key)
}

/// Whether the spec that the bucket holds is confirmed.
pub(super) fn readiness(confirmation: &Confirmation<'_>, claim: &CompactClaim, confirmed_before: bool) -> Outcome {
    let key = claim.key.as_deref().unwrap_or_default();
    match confirmation {
        _ if claim.atomic => Ok((InfoReason::Written, "this kind has no status")),
        Confirmation::Current(answer) => {
            answer.verdict.clone().map(|()| (InfoReason::Confirmed, "the worker confirmed this spec"))
        }
        Confirmation::Nothing if !confirmed_before => {
            Err(Problem::new(Reason::NeverConfirmed, format!("no worker has answered in {key}.status yet")))
        }
        Confirmation::Nothing | Confirmation::Stale(_) => {
            Err(Problem::new(Reason::AwaitingWorker, "the worker has not confirmed this spec yet"))
        }
        Confirmation::Invalid(problem) => Err((*problem).clone()),
        Confirmation::Ahead(Answer { observed, .. }) => Err(Problem::new(
            Reason::InvalidStatus,
            format!(
                "{key}.status names revision {observed}, which the spec did not have: have the worker answer again"
            ),
        )),
    }
}
