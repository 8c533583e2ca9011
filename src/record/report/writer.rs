//! The status of a Record that writes its key.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::draft::{Draft, Mirror, Outcome, Report, SpecProgress, readiness};
use crate::api::{InfoReason, Problem, READY, Reason, stored_time};
use crate::contract::Form;
use crate::duration;
use crate::lifecycle::{Confirmation, Goal, Instance, Observed, Plan, Step};
use crate::record::claim::CompactClaim;
use crate::record::status::CompactStatus;
use crate::record::stored::write_state;
use crate::record::time::CompactTime;

/// A plan, and what it was made from.
#[derive(Clone, Copy)]
pub(crate) struct PlanResult<'a> {
    pub(crate) goal: &'a Goal,
    pub(crate) observed: &'a Observed,
    pub(crate) plan: &'a Plan,
}

impl<'a> PlanResult<'a> {
    /// `None` if the bucket cannot be read.
    fn confirmation(self) -> Option<Confirmation<'a>> {
        let Some((current, last_write)) = self.plan.state.current.as_ref().and_then(|it| Some((it, it.last_write()?)))
        else {
            return Some(Confirmation::Nothing);
        };
        self.observed.at(&current.location).ok().map(|pair| Confirmation::at(pair, last_write))
    }
}

impl Report<'_> {
    /// The status, and how soon it changes by time alone.
    pub(crate) fn of_plan(self, result: PlanResult<'_>) -> (CompactStatus, Option<Duration>) {
        let (PlanResult { goal, plan, .. }, previous) = (result, self.previous);
        let desired = if let Goal::Present(desired) = goal { Some(desired) } else { None };
        let mut state = write_state(&plan.state);
        if plan.state.current.is_none() {
            let fixed = desired.filter(|desired| desired.key.instance_token.is_none());
            state.current.key = fixed.map(|desired| desired.key.key.base().into());
        }
        let confirmation = result.confirmation();
        let mirror = self.mirror(confirmation.as_ref(), plan.state.current.as_ref(), &state.current);

        let same_spec = spec_of(&previous.current) == spec_of(&state.current);
        let written_at =
            previous.spec_written_at.map(CompactTime::expand).filter(|_| same_spec).unwrap_or(stored_time(self.now));
        let mut progress = SpecProgress {
            lifecycle: Some(goal.lifecycle(&plan.state)),
            desired_digest: desired.map(|it| it.digest).or(self.prepared.refused_digest),
            written_at: state.current.spec_revision.map(|_| written_at),
            confirmed: same_spec && previous.spec_confirmed,
            confirmed_digest: previous.confirmed_digest,
            last_confirmed_at: previous.last_confirmed_at.map(CompactTime::expand),
            unanswered_since: self.unanswered_since(&state.current, &mirror),
        };

        let confirmation = confirmation.unwrap_or(Confirmation::Nothing);
        let confirmed_before = previous.last_confirmed_at.is_some();
        let ready = plan.synced.clone().and_then(|()| readiness(&confirmation, &state.current, confirmed_before));
        // `confirmWithin` is for a spec's first confirmation. A worker that later turns unready has met it.
        let awaited = plan.synced.is_ok() && !(matches!(confirmation, Confirmation::Current(_)) && progress.confirmed);
        let awaited_since = progress.unanswered_since.as_ref().or(progress.written_at.as_ref().filter(|_| awaited));
        let (ready, recheck) = self.apply_deadline(ready, awaited_since);

        let overdue = ready.as_ref().is_err_and(|problem| problem.reason == Reason::ConfirmationOverdue);
        // While it says the same as `specWrittenAt`, it is left out.
        let implied = overdue && progress.unanswered_since == progress.written_at;
        progress.unanswered_since.take_if(|_| implied || ready.is_ok());
        if ready.is_ok() && !progress.confirmed {
            progress.confirmed = true;
            progress.confirmed_digest = progress.desired_digest;
            progress.last_confirmed_at = Some(stored_time(self.now));
        }

        let synced = plan.synced.clone().map(|()| (InfoReason::Written, "the bucket holds this value"));
        let cleanup_blocked = match &plan.step {
            Step::Blocked(problem) if synced.is_ok() => Some(problem.clone()),
            _ => None,
        };
        (self.finish(Draft { state, progress, mirror, spec_value: None, synced, cleanup_blocked, ready }), recheck)
    }

    fn mirror(
        &self,
        confirmation: Option<&Confirmation<'_>>,
        current: Option<&Instance>,
        claim: &CompactClaim,
    ) -> Mirror {
        let previous = self.previous;
        let has_status = |it: &Instance| it.last_write().is_some() && it.location.key.form() == Form::Split;
        match confirmation {
            Some(Confirmation::Current(answer)) => Mirror::of(answer, false),
            Some(Confirmation::Stale(answer)) => Mirror::of(answer, true),
            // What the worker last said of this Record's own spec stays until it says something else of it.
            None | Some(Confirmation::Ahead(_)) if previous.current.instance_id == claim.instance_id => {
                let observed_spec_revision = previous.observed_spec_revision;
                let stale = observed_spec_revision.is_some_and(|seen| Some(seen) < claim.spec_revision);
                Mirror {
                    value: previous.value.clone(),
                    observed_spec_revision,
                    stale: previous.stale_projection.map(|_| stale),
                }
            }
            _ => Mirror { stale: current.is_some_and(has_status).then_some(false), ..Mirror::default() },
        }
    }

    /// When the spec was written that became overdue, for as long as the worker of that key answers nothing new.
    fn unanswered_since(&self, claim: &CompactClaim, mirror: &Mirror) -> Option<Time> {
        let (object, previous) = (&self.prepared.object, self.previous);
        let was_overdue = previous.observation().has_reason(READY, Reason::ConfirmationOverdue);
        let since = previous
            .unanswered_since
            .map(Time)
            .or(previous.spec_written_at.map(CompactTime::expand).filter(|_| was_overdue))?;
        let still_silent = (&claim.space, &claim.key) == (&previous.current.space, &previous.current.key)
            && mirror.observed_spec_revision <= previous.observed_spec_revision;
        (still_silent && object.spec.confirm_within.is_some() && !object.is_terminating()).then_some(since)
    }

    /// Turns a wait that has outlasted `confirmWithin` into a stall, or else says how long that has to run.
    fn apply_deadline(&self, ready: Outcome, since: Option<&Time>) -> (Outcome, Option<Duration>) {
        let within = self.prepared.object.spec.confirm_within.as_deref();
        let limit = within.and_then(|within| duration::parse(within).ok());
        let (Err(problem), Some((within, limit)), Some(since)) = (&ready, within.zip(limit), since) else {
            return (ready, None);
        };
        if problem.is_stalled() {
            return (ready, None);
        }
        // The time is stored in whole seconds, so one more keeps a worker from being called late too early.
        let waited = Duration::try_from(self.now.duration_since(since.0)).unwrap_or_default();
        if let Some(left) = limit.saturating_add(Duration::from_secs(1)).checked_sub(waited) {
            return (ready, Some(left));
        }
        let message = format!("no confirmation within {within} ({problem}): check on the worker");
        (Err(Problem::new(Reason::ConfirmationOverdue, message)), None)
    }
}

/// What identifies a spec. A server that has lost writes gives their revisions out again, so the digest counts too.
fn spec_of(claim: &CompactClaim) -> impl PartialEq {
    (&claim.bucket, claim.spec_revision, &claim.spec_digest)
}
