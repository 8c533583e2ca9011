//! The way to a Record's desired key and value.

use super::ownership::{self, Move, Standing};
use super::row::MAX_OLD;
use super::{
    Answerer, Body, Cause, Desired, Generation, Goal, Heard, InstanceId, Notice, Observed, Pair, Place, Plan, Progress,
    Rewrite, Row, Step, Tenure, Wish, Writer,
};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{Problem, Reason, annotation};
use crate::contract::Revision;

pub(crate) fn plan(wish: &Wish, row: Row, observed: &Observed) -> Plan {
    let mut planner = Planner { wish, observed, row, notices: Vec::new() };
    let (step, synced) = match &wish.goal {
        Goal::Present(desired) => planner.converge(desired).unwrap_or_else(|problem| (Step::Rest, Err(problem))),
        Goal::Unknown(problem) => (Step::Rest, Err(problem.clone())),
        Goal::Gone { waits_for } => match planner.remove_all(waits_for.as_ref()) {
            Step::Blocked(problem) => (Step::Blocked(problem.clone()), Err(problem)),
            step => (step, Err(Problem::new(Reason::Deleting, "its keys are being removed"))),
        },
    };
    Plan { row: planner.row, step, synced, notices: planner.notices }
}

pub(super) struct Planner<'a> {
    pub(super) wish: &'a Wish,
    pub(super) observed: &'a Observed,
    pub(super) row: Row,
    pub(super) notices: Vec<Notice>,
}

/// A step, and whether the bucket already holds the desired value.
type Decision = (Step, Result<(), Problem>);

fn under_way(step: Step, place: &Place) -> Decision {
    (step, Err(Problem::new(Reason::Progressing, format!("{} is being written", place.key))))
}

impl Planner<'_> {
    fn converge(&mut self, desired: &Desired) -> Result<Decision, Problem> {
        self.yield_taken();
        let mut target = self.target(desired);
        self.collect_strays(Some(&target.place));
        let is_new = self.row.current.as_ref().is_none_or(|current| desired.replaces(current));
        if is_new {
            self.check_consent(desired)?;
        }

        // Ownership is settled first, so that no old key is given up for one that cannot be had.
        let pair = self.observed.at(&target.place)?;
        let behind = |tenure: &Tenure| tenure.bucket == pair.bucket && pair.spec_revision() < tenure.revision;
        if target.tenure().is_some_and(behind) && !pair.verified {
            return Ok(under_way(Step::Verify(target.place.clone()), &target.place));
        }
        let standing = self.standing(&target.place, pair);
        let chosen = ownership::choose(&standing, pair, &target.place.key, desired, &self.wish.policy)
            .inspect_err(|_| self.yield_unwritten(&target.place))?;
        let chosen = Self::renewing(chosen, &target, pair, desired);
        if matches!(chosen, Move::Write(_)) {
            self.check_unheld(pair)?;
            desired.waits_for.clone().map_or(Ok(()), Err)?;
        }
        if is_new && self.row.current.is_some() && self.row.old.len() >= MAX_OLD {
            return self.make_room(desired).map(|step| under_way(step, &target.place));
        }

        match chosen {
            Move::Write(cause) => return Ok(self.write(target, pair, cause)),
            Move::Keep => {}
            Move::Reclaim(instance) => {
                if !self.row.claims(&target.place) {
                    target.instance = instance;
                    self.notices.push(Notice::Reclaimed(target.place.clone()));
                }
            }
            Move::Adopt => {
                target.progress = Progress::Adopting;
                self.notices.push(Notice::Adopted(target.place.clone()));
            }
        }
        Ok((self.hold(target, pair, desired), Ok(())))
    }

    /// The generation that is to hold the desired value: the current one, one found in the bucket, or a new one.
    fn target(&self, desired: &Desired) -> Generation {
        let instance = match &self.row.current {
            Some(current) if !desired.replaces(current) => {
                return Generation { shape: desired.shape.clone(), ..current.clone() };
            }
            Some(_) => None,
            None => self.unrecorded_instance(desired),
        };
        let instance = instance.unwrap_or(self.wish.spare_instance);
        Generation {
            place: desired.place(instance),
            instance,
            shape: desired.shape.clone(),
            progress: Progress::Claimed,
        }
    }

    /// The generation that a crash kept out of the status, or that this Record had before a restore.
    fn unrecorded_instance(&self, desired: &Desired) -> Option<InstanceId> {
        let me = &self.wish.me;
        let candidates = self.observed.marked().filter_map(|(place, pair, entry, mark)| {
            let (own, equal) = (mark.author.uid == me.uid, entry.body == Body::Json(desired.digest));
            // Nothing says whether the difference lies under a `replaceOn` path, and a replacement is always safe.
            let may_need_replacing = own && !equal && !desired.shape.0.is_empty();
            let fits = mark.author.record == me.record
                && pair.writer != Writer::Stranger
                && desired.place(mark.instance) == *place
                && !self.row.claims(place);
            (fits && !may_need_replacing).then_some(((own, equal, entry.revision), mark.instance))
        });
        candidates.max_by_key(|(rank, _)| *rank).map(|(_, instance)| instance)
    }

    pub(super) fn standing(&self, place: &Place, pair: &Pair) -> Standing {
        ownership::standing(pair, &self.wish.me, self.row.claims(place), self.row.tenure_at(place))
    }

    /// Gives up the claims over which another Record has prevailed.
    fn yield_taken(&mut self) {
        let is_taken = |place: &&Place| {
            self.observed.at(place).is_ok_and(|pair| matches!(self.standing(place, pair), Standing::Taken(_)))
        };
        let taken: Vec<Place> = self.row.generations().map(|g| &g.place).filter(is_taken).cloned().collect();
        for place in &taken {
            self.row.forget(place);
        }
    }

    /// Gives up a claim whose first write has lost its race.
    fn yield_unwritten(&mut self, place: &Place) {
        if self.row.tenure_at(place).is_none() {
            self.row.forget(place);
        }
    }

    /// A key that enters service is written even with an equal value if it is an old generation's (A -> B -> A), or
    /// if its removal had begun: with the status deleted, only a new revision makes the worker answer again.
    fn renewing(chosen: Move, target: &Generation, pair: &Pair, desired: &Desired) -> Move {
        let another_instance = pair.mark().is_none_or(|mark| mark.instance != target.instance);
        let silenced = pair.status.as_ref().is_some_and(|s| s.answer.is_none() && s.revision > pair.spec_revision());
        match chosen {
            _ if target.tenure().is_some() || desired.rewrite == Rewrite::Never => chosen,
            Move::Keep if another_instance || silenced => Move::Write(Cause::Update),
            Move::Reclaim(_) if silenced => Move::Write(Cause::Update),
            Move::Adopt if silenced => Move::Write(Cause::Adopt),
            _ => chosen,
        }
    }

    fn check_consent(&self, desired: &Desired) -> Result<(), Problem> {
        let newest = self.row.generations().next();
        let leaves_live =
            desired.mode == ProviderMode::Local && newest.is_some_and(|g| g.place.mode == ProviderMode::Live);
        if leaves_live && !self.wish.policy.may_leave_live {
            let remedy = format!("annotate this object with {}=true to go on", annotation::CONFIRM_REPLACE);
            return Err(Problem::new(
                Reason::ConsentRequired,
                format!("providerMode Local retires the live key: {remedy}"),
            ));
        }
        Ok(())
    }

    pub(super) fn check_unheld(&self, pair: &Pair) -> Result<(), Problem> {
        self.wish.policy.suspension.as_ref().or(pair.hold.as_ref()).cloned().map_or(Ok(()), Err)
    }

    /// With the list of old generations full, a replacement waits until they may go.
    fn make_room(&mut self, desired: &Desired) -> Result<Step, Problem> {
        if !self.wish.policy.delete_first && !self.is_current_ready(desired.answerer) {
            return Err(Problem::new(
                Reason::TooManyReplacements,
                format!("{MAX_OLD} old keys wait for a new one to be Ready: set deleteFirst: true to remove them now"),
            ));
        }
        match self.remove_old() {
            Some(Step::Blocked(problem)) => Err(problem),
            Some(step) => Ok(step),
            None => Ok(Step::Record),
        }
    }

    fn write(&mut self, mut target: Generation, pair: &Pair, cause: Cause) -> Decision {
        let place = target.place.clone();
        let routine = self.is_routine(&target, pair);
        let cause = if cause == Cause::Update && !routine { Cause::Repair } else { cause };
        if !pair.verified && !routine {
            return under_way(Step::Verify(place.clone()), &place);
        }
        if cause == Cause::Adopt {
            target.progress = Progress::Adopting;
        }
        let write =
            Step::Write { place: place.clone(), instance: target.instance, expected: pair.spec_revision(), cause };
        self.row.advance_to(target);
        let step = if self.must_record() {
            Step::Record
        } else if self.wish.policy.delete_first {
            self.remove_old().unwrap_or(write)
        } else {
            write
        };
        match step {
            Step::Blocked(problem) => (Step::Blocked(problem.clone()), Err(problem)),
            step => under_way(step, &place),
        }
    }

    /// Whether the caches can be trusted for this write, because it follows from what this process already knew.
    /// Anything else may be the work of a newer leader, or a view that lags.
    fn is_routine(&self, target: &Generation, pair: &Pair) -> bool {
        let me = &self.wish.me;
        let from_later = pair.mark().is_some_and(|m| m.author.uid == me.uid && m.author.generation > me.generation);
        match (target.tenure(), &pair.spec) {
            (tenure, None) => tenure.is_none_or(|tenure| tenure.bucket != pair.bucket),
            (tenure, Some(_)) => tenure.is_some_and(|tenure| ownership::remembers(tenure, pair)) && !from_later,
        }
    }

    /// A first key is found again by its mark. A replacement is not, and nor is a key in the rehearsal bucket, which
    /// is watched only while some status names it.
    fn must_record(&self) -> bool {
        self.row.current.as_ref().is_some_and(|current| {
            self.wish.recorded != Some(current.instance)
                && (!self.row.old.is_empty() || current.place.mode == ProviderMode::Local)
        })
    }

    /// Notes that the bucket holds the desired value, and goes on to what follows from that.
    fn hold(&mut self, mut target: Generation, pair: &Pair, desired: &Desired) -> Step {
        let revision = pair.spec_revision();
        target.hold(Tenure { bucket: pair.bucket.clone(), since: revision, revision, digest: desired.digest });
        let (place, instance) = (target.place.clone(), target.instance);
        self.row.advance_to(target);
        // The key is in service again, so what an old generation knew of it must never lead to its removal.
        self.row.old.retain(|old| old.place != place);

        let ready = self.is_current_ready(desired.answerer);
        if !ready && desired.answerer == Answerer::Operator && self.check_unheld(pair).is_ok() {
            let expected = pair.status.as_ref().map_or(Revision::NONE, |status| status.revision);
            return Step::Answer { place, instance, expected, spec: revision };
        }
        if self.must_record() {
            return Step::Record;
        }
        (ready || self.wish.policy.delete_first).then(|| self.remove_old()).flatten().unwrap_or(Step::Rest)
    }

    fn is_current_ready(&self, answerer: Answerer) -> bool {
        let held = self.row.current.as_ref().and_then(|g| Some((self.observed.at(&g.place).ok()?, g.tenure()?)));
        held.is_some_and(|(pair, tenure)| {
            ownership::remembers(tenure, pair) && (answerer == Answerer::Nobody || Heard::at(pair, tenure).is_ready())
        })
    }
}
