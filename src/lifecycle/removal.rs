//! The removal of keys: one routine for an old instance, a delete-first replacement and a deleted Record.

use super::ownership::Ownership;
use super::plan::Planner;
use super::state::MAX_OLD;
use super::{Deletable, Goal, Half, Instance, KeyLocation, Notice, Progress, RecordId, ReplaceOnDigests, Step};
use crate::api::Problem;
use crate::api::v1alpha1::RemovalPolicy;

impl Planner<'_> {
    /// Lists as old the keys that have this object's headers but that a crash kept out of its status.
    pub(super) fn collect_unrecorded(&mut self, wanted: Option<&KeyLocation>) {
        let me = &self.input.me;
        for (location, pair, _, writer) in self.observed.operator_specs() {
            let unrecorded = writer.author.is_or_precedes(me)
                && Some(writer.author.generation) > self.state.retained_through
                && Some(location) != wanted
                && !self.state.claims(location)
                && self.successor(location).is_none()
                && self.ownership(location, pair) == Ownership::Mine;
            if unrecorded && self.state.old.len() < MAX_OLD {
                self.state.old.push(Instance {
                    location: location.clone(),
                    id: writer.instance,
                    replace_on: ReplaceOnDigests::default(),
                    progress: Progress::Claimed,
                });
            }
        }
    }

    /// The Record to which a deleted one leaves this key. Deleting it first would make the worker tear down.
    fn successor(&self, location: &KeyLocation) -> Option<&RecordId> {
        let pair = self.observed.at(location).ok().filter(|_| matches!(self.input.goal, Goal::Gone { .. }))?;
        pair.successor.as_ref()
    }

    pub(super) fn remove_all(&mut self, waits_for: Option<&Problem>) -> Step {
        if let Some(problem) = waits_for.filter(|_| self.input.policy.removal == RemovalPolicy::Delete) {
            return Step::Blocked(problem.clone());
        }
        // The list may have had no room for every unrecorded key at first.
        loop {
            self.collect_unrecorded(None);
            let before = self.state.clone();
            let step = self.remove_old().or_else(|| self.remove(&self.state.current.clone()?));
            if step.is_some() || before.old.len() < MAX_OLD {
                return step.unwrap_or(Step::Finish);
            }
        }
    }

    /// The next step towards removing the old instances, newest first. One that is blocked holds up no other.
    pub(super) fn remove_old(&mut self) -> Option<Step> {
        let in_service = self.state.current.as_ref().map(|current| current.location.clone());
        let due: Vec<_> =
            self.state.old.iter().rev().filter(|old| Some(&old.location) != in_service.as_ref()).cloned().collect();
        let mut blocked = None;
        for old in &due {
            match self.remove(old) {
                None => {}
                Some(step @ Step::Blocked(_)) => blocked = blocked.or(Some(step)),
                Some(step) => return Some(step),
            }
        }
        blocked
    }

    /// The next step towards removing one instance, or `None` once it has left the state.
    fn remove(&mut self, instance: &Instance) -> Option<Step> {
        let step = self.removal_step(instance).unwrap_or_else(|problem| Some(Step::Blocked(problem)));
        if step.is_none() {
            self.state.forget(&instance.location);
        }
        step
    }

    fn removal_step(&mut self, instance: &Instance) -> Result<Option<Step>, Problem> {
        let Instance { location, id, .. } = instance;
        if let Some(successor) = self.successor(location).cloned() {
            self.notices.push(Notice::HandedOver(location.clone(), successor));
            return Ok(None);
        }
        let seen = self.observed.at(location);
        let undeletable = seen.as_ref().is_ok_and(|pair| pair.deletable == Deletable::Neither);
        if self.input.policy.removal == RemovalPolicy::Retain || undeletable {
            self.state.retained_through = Some(self.input.me.generation);
            self.notices.push(Notice::Retained(location.clone()));
            return Ok(None);
        }
        let pair = seen?;
        self.check_not_suspended(pair)?;
        if !pair.verified {
            return Ok(Some(Step::Verify(location.clone())));
        }

        let delete = |half, expected| Step::Delete { location: location.clone(), instance: *id, expected, half };
        let live_status =
            pair.status.as_ref().filter(|status| status.answer.is_some() && pair.deletable == Deletable::Both);
        let delete_status = live_status.map(|status| delete(Half::Status, status.revision));
        let deleted_by_me = pair.writer().is_some_and(|writer| writer.author.uid == self.input.me.uid);
        Ok(match self.ownership(location, pair) {
            // The status goes first: without its spec it would be a torn record.
            Ownership::Mine => Some(delete_status.unwrap_or_else(|| delete(Half::Spec, pair.spec_revision()))),
            // A worker's answer may have raced in between the two deletes.
            Ownership::Vacant => delete_status.filter(|_| deleted_by_me),
            _ => {
                self.notices.push(Notice::LeftBehind(location.clone()));
                None
            }
        })
    }
}
