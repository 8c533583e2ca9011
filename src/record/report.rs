//! Turns a plan into the status that a Record shows.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::object::RecordObject;
use super::stored::{stored_revision, write_state};
use crate::api::v1alpha1::{BoundValue, Claim, RecordStatus};
use crate::api::{InfoReason, Problem, Reason, SYNCED, stored_time};
use crate::contract::Form;
use crate::lifecycle::{Answer, Confirmation, Digest, Goal, Instance, Observed, PersistedState};

/// Present, and false, while a key of an earlier instance is due for removal and cannot be removed.
const CLEANED_UP: &str = "CleanedUp";

pub(crate) struct Report<'a> {
    pub(crate) object: &'a RecordObject,
    /// The status in the API server, from which conditions keep their times.
    pub(crate) stored: &'a RecordStatus,
    pub(crate) previous: &'a RecordStatus,
    pub(crate) goal: &'a Goal,
    pub(crate) state: &'a PersistedState,
    pub(crate) observed: &'a Observed,
    pub(crate) synced: Result<(), &'a Problem>,
    pub(crate) blocked: Option<&'a Problem>,
    pub(crate) misfit: Option<Digest>,
    pub(crate) bindings: Vec<BoundValue>,
    pub(crate) downstream: Vec<String>,
    pub(crate) now: Timestamp,
}

impl Report<'_> {
    /// The status, and how soon it changes by time alone.
    pub(crate) fn status(self) -> (RecordStatus, Option<Duration>) {
        let mut status = write_state(self.state);
        status.lifecycle = Some(self.goal.lifecycle(self.state));
        let desired = if let Goal::Present(desired) = self.goal { Some(desired) } else { None };
        status.desired_digest = desired.map(|desired| desired.digest).or(self.misfit).map(|digest| digest.to_string());
        if self.state.current.is_none() {
            let fixed = desired.filter(|desired| desired.key.instance_token.is_none());
            status.current.key = fixed.map(|desired| desired.key.key.to_string());
        }
        let (previous, current) = (self.previous, &status.current);
        let same_spec = spec_of(&previous.current) == spec_of(current);
        let written = previous.spec_written_at.clone().filter(|_| same_spec).unwrap_or_else(|| stored_time(self.now));
        status.spec_written_at = current.spec_revision.map(|_| written);
        status.spec_confirmed = same_spec && previous.spec_confirmed;

        let confirmation = self.confirmation();
        self.mirror(confirmation.as_ref(), &mut status);
        let (ready, recheck) = self.readiness(confirmation.as_ref(), &status);
        (status.confirmed_digest, status.last_confirmed_at) = match ready {
            Ok(_) if !status.spec_confirmed => (status.desired_digest.clone(), Some(stored_time(self.now))),
            _ => (previous.confirmed_digest.clone(), previous.last_confirmed_at.clone()),
        };
        status.spec_confirmed |= ready.is_ok();

        let synced = self.synced.map(|()| (InfoReason::Written, "the bucket holds this value"));
        let mut next = self.stored.observation.next(&self.object.metadata(), self.now).outcome(SYNCED, synced);
        if let Some(blocked) = self.blocked.filter(|_| self.synced.is_ok()) {
            next = next.outcome(CLEANED_UP, Err(blocked));
        }
        status.observation = next.suspended(self.object.spec.suspend).ready(ready.as_ref().copied());
        (RecordStatus { bindings: self.bindings, downstream: self.downstream, ..status }, recheck)
    }

    /// `None` if the bucket cannot be read.
    fn confirmation(&self) -> Option<Confirmation<'_>> {
        let Some((current, last_write)) = self.state.current.as_ref().and_then(|g| Some((g, g.last_write()?))) else {
            return Some(Confirmation::Nothing);
        };
        self.observed.at(&current.location).ok().map(|pair| Confirmation::at(pair, last_write))
    }

    fn mirror(&self, confirmation: Option<&Confirmation<'_>>, status: &mut RecordStatus) {
        let has_status =
            |current: &Instance| current.last_write().is_some() && current.location.key.form() == Form::Split;
        match confirmation {
            Some(Confirmation::Current(answer)) => show_answer(answer, false, status),
            Some(Confirmation::Stale(answer)) => show_answer(answer, true, status),
            // What the worker last said of this Record's own spec stays until it says something else of it.
            None | Some(Confirmation::Ahead(_)) if self.previous.current.instance_id == status.current.instance_id => {
                status.value.clone_from(&self.previous.value);
                status.observed_spec_revision = self.previous.observed_spec_revision;
                let stale = status.observed_spec_revision.is_some_and(|seen| Some(seen) < status.current.spec_revision);
                status.stale_projection = self.previous.stale_projection.map(|_| stale);
            }
            _ => status.stale_projection = self.state.current.as_ref().is_some_and(has_status).then_some(false),
        }
    }

    fn readiness(
        &self,
        confirmation: Option<&Confirmation<'_>>,
        status: &RecordStatus,
    ) -> (Readiness, Option<Duration>) {
        if let Err(problem) = self.synced {
            return (Err(problem.clone()), None);
        }
        let ready = readiness_of(
            confirmation.unwrap_or(&Confirmation::Nothing),
            status,
            self.previous.last_confirmed_at.is_some(),
        );
        // The deadline is for a spec's first confirmation. A worker that later turns unready has met it.
        let met = matches!(confirmation, Some(Confirmation::Current(_))) && status.spec_confirmed;
        let within = self.object.spec.confirm_within.as_deref().filter(|_| !met);
        let limit = within.and_then(|within| humantime::parse_duration(within).ok());
        match (&ready, within.zip(limit), &status.spec_written_at) {
            (Err(problem), Some((within, limit)), Some(written)) if !problem.is_stalled() => {
                // The time is stored in whole seconds, and a worker is never called late early.
                let waited = Duration::try_from(self.now.duration_since(written.0)).unwrap_or_default();
                let left = (limit + Duration::from_secs(1)).checked_sub(waited);
                let message = || format!("no confirmation within {within} ({problem}): check on the worker");
                if left.is_some() {
                    (ready, left)
                } else {
                    (Err(Problem::new(Reason::ConfirmationOverdue, message())), None)
                }
            }
            _ => (ready, None),
        }
    }
}

/// A server that has lost writes gives their revisions out again, so the digest counts too.
fn spec_of(claim: &Claim) -> impl PartialEq {
    (&claim.bucket, claim.spec_revision, &claim.spec_digest)
}

/// The reason and message of `Ready=True`, or why not.
pub(crate) type Readiness = Result<(InfoReason, &'static str), Problem>;

pub(crate) fn show_answer(answer: &Answer, stale: bool, status: &mut RecordStatus) {
    status.value = Some(answer.value.clone());
    status.observed_spec_revision = stored_revision(answer.observed);
    status.stale_projection = Some(stale);
}

/// Whether the spec that the bucket holds is confirmed.
pub(crate) fn readiness_of(
    confirmation: &Confirmation<'_>,
    status: &RecordStatus,
    confirmed_before: bool,
) -> Readiness {
    let key = status.current.key.as_deref().unwrap_or_default();
    match confirmation {
        _ if status.current.atomic => Ok((InfoReason::Written, "this kind has no status")),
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
        Confirmation::Ahead(answer) => Err(Problem::new(
            Reason::InvalidStatus,
            format!(
                "{key}.status names revision {}, which the spec did not have: have the worker answer again",
                answer.observed
            ),
        )),
    }
}
