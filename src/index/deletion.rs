//! What the deletion of a Record waits for, and how a person bounds that wait.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::decision::Now;
use super::entry::RecordEntry;
use super::limiter::DeletionLimiter;
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::annotation::RELEASE_AFTER;
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy};
use crate::api::{EventReason, ObjectName, Problem};
use crate::lifecycle::{Goal, PersistedState, Plan, Step};
use crate::record::{RecordObject, Release};

impl Index {
    /// The goal of a Record that is being deleted. `None` while it is too early to say what it has to remove.
    pub(super) fn deletion_goal(
        &mut self,
        object: &RecordObject,
        state: &PersistedState,
        policy: RemovalPolicy,
        now: Now,
        wake: &mut Wake,
    ) -> Option<Goal> {
        let waits_for = match state.instances().next() {
            _ if policy == RemovalPolicy::Retain => None,
            // A rename removes no key, so it neither waits for dependants nor counts as a deletion.
            Some(_) if state.instances().all(|it| self.successor(object, &it.location).is_some()) => None,
            Some(newest) => self
                .remaining_dependants(self.record(&object.id)?)
                .or_else(|| self.limit_deletion(&newest.location.space, object, now, wake)),
            // Its status names no key, but a bucket may hold one that was written just before a crash.
            None if self.is_any_opening() => return None,
            None => {
                let name = object.space();
                let ever_reached = self.space(name).and_then(|space| space.status.as_ref()?.bucket.as_ref()).is_some();
                if ever_reached { self.open(name, ProviderMode::Live, wake)?.err() } else { None }
            }
        };
        Some(Goal::Gone { waits_for })
    }

    /// Ends a blocked deletion whose `release-after` has run out. If it has not, adds that remedy to the plan's problem,
    /// and says how long it has to run.
    pub(super) fn bound_deletion(
        &self,
        object: &RecordObject,
        plan: &mut Plan,
        now: Timestamp,
        events: &mut Vec<(EventReason, String)>,
    ) -> Option<Duration> {
        let (Step::Blocked(cause), true) = (&plan.step, object.is_terminating()) else { return None };
        let of_space = || self.space(object.space())?.annotations().get(RELEASE_AFTER).map(String::as_str);
        let release = Release::new(object.annotation(RELEASE_AFTER).or_else(of_space), object.deleted_at.as_ref(), now);
        let keys = plan.state.instances().map(|instance| instance.location.key.base()).collect::<Vec<_>>().join(", ");
        if release == Release::Now {
            events.push((EventReason::Released, format!("keys left behind: [{keys}]; let go while {cause}")));
            plan.step = Step::Finish;
        } else {
            let message = format!("{cause}; to let go and leave [{keys}] behind, annotate with {RELEASE_AFTER}=0s");
            plan.synced = Err(Problem { reason: cause.reason, message: release.explain(message) });
        }
        release.time_left()
    }

    /// Counts a Record's deletion against its Space's `maxDeletions`, and says why it must wait if it must.
    fn limit_deletion(
        &mut self,
        name: &ObjectName,
        object: &RecordObject,
        now: Now,
        wake: &mut Wake,
    ) -> Option<Problem> {
        self.lift_hold_if_allowed(name, wake);
        let session = self.sessions.get(name).filter(|session| !session.limiter.has_allowed(object))?;
        let (limits, limiter) = (session.space.spec.max_deletions.clone()?, &session.limiter);
        let was_holding = limiter.held_since().is_some();
        let needs_count = limits.percent.is_some() && !was_holding && !limiter.has_admitted(&object.id);
        let others = || self.key_holders_in(name).filter(|entry| !limiter.has_admitted(&entry.object.id));
        let records = if needs_count { others().count() } else { 0 };
        let limiter = &mut self.sessions.get_mut(name)?.limiter;
        if limiter.admit(&object.id, &limits, records, now) {
            return None;
        }
        // The hold outlives this process only once it is in the Space's status.
        wake.extend((!was_holding).then(|| Work::ReconcileSpace(name.clone())));
        limiter.problem(name)
    }

    /// Lets through what is held now, and no more: the limit applies again at once, even if one of those never finishes.
    fn lift_hold_if_allowed(&mut self, name: &ObjectName, wake: &mut Wake) {
        if !self.sessions.get(name).is_some_and(|session| session.limiter.is_lifted_by(&session.space)) {
            return;
        }
        let allowed_through = self.deleted_from(name).filter_map(|entry| entry.object.deleted_at.clone()).max();
        if let Some(session) = self.sessions.get_mut(name) {
            session.limiter = DeletionLimiter::allowing(allowed_through);
        }
        wake.push(Work::ReconcileSpace(name.clone()));
    }

    /// Ends a hold on deletions that has been let through, or has nothing left to hold.
    pub(crate) fn review_deletion_hold(&mut self, name: &ObjectName) -> Wake {
        let mut wake = Wake::default();
        self.lift_hold_if_allowed(name, &mut wake);
        let is_over = self.sessions.get(name).is_some_and(|session| {
            let is_held = |entry: &RecordEntry| !session.limiter.has_allowed(&entry.object);
            session.limiter.held_since().is_some()
                && (session.space.spec.max_deletions.is_none() || !self.deleted_from(name).any(is_held))
        });
        if let Some(session) = self.sessions.get_mut(name).filter(|_| is_over) {
            session.limiter.end_hold();
        }
        wake
    }

    /// The deleted Records with a key in this Space that still have their finalizer, even if only that is left.
    fn deleted_from<'a>(&'a self, space: &'a ObjectName) -> impl Iterator<Item = &'a RecordEntry> {
        let is_deleted = |entry: &RecordEntry| entry.object.is_terminating() && entry.object.has_finalizer();
        self.subscribers(Topic::Space(space)).filter(move |entry| is_deleted(entry) && entry.holds_keys_in(space))
    }
}
