//! The removal of keys: one routine for an old generation, a delete-first replacement and a deleted Record.

use super::ownership::Standing;
use super::plan::Planner;
use super::row::MAX_OLD;
use super::{Deletable, Generation, Half, Notice, Place, Progress, Shape, Step};
use crate::api::Problem;
use crate::api::v1alpha1::RemovalPolicy;

impl Planner<'_> {
    /// Lists as old the keys that bear this object's mark but that a crash kept out of its status.
    pub(super) fn collect_strays(&mut self, wanted: Option<&Place>) {
        let me = &self.wish.me;
        for (place, pair, _, mark) in self.observed.marked() {
            let stray = mark.author.is_or_precedes(me)
                && Some(mark.author.generation) > self.row.retained_through
                && Some(place) != wanted
                && !self.row.claims(place)
                && self.standing(place, pair) == Standing::Mine;
            if stray && self.row.old.len() < MAX_OLD {
                let (place, instance) = (place.clone(), mark.instance);
                self.row.old.push(Generation { place, instance, shape: Shape::default(), progress: Progress::Claimed });
            }
        }
    }

    pub(super) fn remove_all(&mut self, waits_for: Option<&Problem>) -> Step {
        if let Some(problem) = waits_for.filter(|_| self.wish.policy.removal == RemovalPolicy::Delete) {
            return Step::Blocked(problem.clone());
        }
        // The list may have had no room for every stray at first.
        loop {
            self.collect_strays(None);
            let before = self.row.clone();
            let step = self.remove_old().or_else(|| self.remove(&self.row.current.clone()?));
            if step.is_some() || before.old.len() < MAX_OLD {
                return step.unwrap_or(Step::Finish);
            }
        }
    }

    /// The next step towards removing the old generations, newest first. One that is blocked holds up no other.
    pub(super) fn remove_old(&mut self) -> Option<Step> {
        let in_service = self.row.current.as_ref().map(|current| current.place.clone());
        let due: Vec<_> =
            self.row.old.iter().rev().filter(|old| Some(&old.place) != in_service.as_ref()).cloned().collect();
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

    /// The next step towards removing one generation, or `None` once it has left the row.
    fn remove(&mut self, generation: &Generation) -> Option<Step> {
        let step = self.removal_step(generation).unwrap_or_else(|problem| Some(Step::Blocked(problem)));
        if step.is_none() {
            self.row.forget(&generation.place);
        }
        step
    }

    fn removal_step(&mut self, generation: &Generation) -> Result<Option<Step>, Problem> {
        let Generation { place, instance, .. } = generation;
        let seen = self.observed.at(place);
        let undeletable = seen.as_ref().is_ok_and(|pair| pair.deletable == Deletable::Neither);
        if self.wish.policy.removal == RemovalPolicy::Retain || undeletable {
            self.row.retained_through = Some(self.wish.me.generation);
            self.notices.push(Notice::Retained(place.clone()));
            return Ok(None);
        }
        let pair = seen?;
        self.check_unheld(pair)?;
        if !pair.verified {
            return Ok(Some(Step::Verify(place.clone())));
        }

        let delete = |half, expected| Step::Delete { place: place.clone(), instance: *instance, expected, half };
        let live_status =
            pair.status.as_ref().filter(|status| status.answer.is_some() && pair.deletable == Deletable::Both);
        let delete_status = live_status.map(|status| delete(Half::Status, status.revision));
        let deleted_by_me = pair.mark().is_some_and(|mark| mark.author.uid == self.wish.me.uid);
        Ok(match self.standing(place, pair) {
            // The status goes first: without its spec it would be a torn record.
            Standing::Mine => Some(delete_status.unwrap_or_else(|| delete(Half::Spec, pair.spec_revision()))),
            // A worker's answer may have raced in between the two deletes.
            Standing::Vacant => delete_status.filter(|_| deleted_by_me),
            _ => {
                self.notices.push(Notice::LeftBehind(place.clone()));
                None
            }
        })
    }
}
