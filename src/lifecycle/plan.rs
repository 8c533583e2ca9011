//! Plans the next step towards a Record's desired key and value.

use super::ownership::{self, Ownership, Resolution};
use super::state::MAX_OLD;
use super::{
    Body, Cause, Confirmation, Desired, Goal, Instance, InstanceId, KeyLocation, KeyPair, LastWrite, Notice, Observed,
    PersistedState, Plan, PlanInput, Progress, Rewrite, StatusWriter, Step, WriterState,
};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{Problem, Reason, annotation};
use crate::contract::Revision;

pub(crate) fn plan(input: &PlanInput, state: PersistedState, observed: &Observed) -> Plan {
    let mut planner = Planner { input, observed, state, notices: Vec::new() };
    let (step, synced) = match &input.goal {
        Goal::Present(desired) => planner.converge(desired).unwrap_or_else(|problem| (Step::Idle, Err(problem))),
        Goal::Unknown(problem) => (Step::Idle, Err(problem.clone())),
        Goal::Gone { waits_for } => match planner.remove_all(waits_for.as_ref()) {
            Step::Blocked(problem) => (Step::Blocked(problem.clone()), Err(problem)),
            step => (step, Err(Problem::new(Reason::Deleting, "its keys are being removed"))),
        },
    };
    Plan { state: planner.state, step, synced, notices: planner.notices }
}

pub(super) struct Planner<'a> {
    pub(super) input: &'a PlanInput,
    pub(super) observed: &'a Observed,
    pub(super) state: PersistedState,
    pub(super) notices: Vec<Notice>,
}

/// A step, and whether the bucket already holds the desired value.
type Decision = (Step, Result<(), Problem>);

fn in_progress(step: Step, location: &KeyLocation) -> Decision {
    (step, Err(Problem::new(Reason::Progressing, format!("{} is being written", location.key))))
}

/// Whether the key is older than the instance's last write: the view lags, or NATS has lost that write.
fn is_behind(pair: &KeyPair, instance: &Instance) -> bool {
    instance.last_write().is_some_and(|write| write.bucket == pair.bucket && pair.spec_revision() < write.revision)
}

impl Planner<'_> {
    fn converge(&mut self, desired: &Desired) -> Result<Decision, Problem> {
        self.drop_taken_claims();
        let mut target = self.target(desired);
        self.collect_unrecorded(Some(&target.location));
        let is_new = self.state.current.as_ref().is_none_or(|current| desired.replaces(current));
        if is_new {
            self.check_consent(desired)?;
        }

        // Ownership is settled first, so that no old key is given up for one that cannot be had.
        let pair = self.observed.at(&target.location)?;
        if is_behind(pair, &target) && !pair.verified {
            return Ok(in_progress(Step::Verify(target.location.clone()), &target.location));
        }
        let ownership = self.ownership(&target.location, pair);
        let chosen = ownership::choose(&ownership, pair, &target.location.key, desired, &self.input.policy)
            .inspect_err(|_| self.drop_unwritten_claim(&target.location))?;
        let chosen = self.rewrite_if_needed(chosen, &target, pair, desired);
        if matches!(chosen, Resolution::Write(_)) {
            self.check_not_suspended(pair)?;
            desired.waits_for.clone().map_or(Ok(()), Err)?;
        }
        if is_new && self.state.current.is_some() && self.state.old.len() >= MAX_OLD {
            return self.make_room(desired).map(|step| in_progress(step, &target.location));
        }

        match chosen {
            Resolution::Write(cause) => return Ok(self.write(target, pair, cause)),
            Resolution::Keep => {}
            Resolution::Reclaim(instance) => {
                if !self.state.claims(&target.location) {
                    target.id = instance;
                    self.notices.push(Notice::Reclaimed(target.location.clone()));
                }
            }
            Resolution::Adopt => {
                target.progress = Progress::Adopting;
                self.notices.push(Notice::Adopted(target.location.clone()));
            }
        }
        Ok((self.hold(target, pair, desired), Ok(())))
    }

    /// The instance that is to hold the desired value: the current one, one found in the bucket, or a new one.
    fn target(&self, desired: &Desired) -> Instance {
        let instance = match &self.state.current {
            Some(current) if !desired.replaces(current) => {
                return Instance { replace_on: desired.replace_on.clone(), ..current.clone() };
            }
            Some(_) => None,
            None => self.unrecorded_instance(desired),
        };
        let instance = instance.unwrap_or(self.input.spare_instance);
        Instance {
            location: desired.location(instance),
            id: instance,
            replace_on: desired.replace_on.clone(),
            progress: Progress::Claimed,
        }
    }

    /// The instance that a crash kept out of the status, or that this Record had before a restore.
    fn unrecorded_instance(&self, desired: &Desired) -> Option<InstanceId> {
        let me = &self.input.me;
        let candidates = self.observed.operator_specs().filter_map(|(location, pair, entry, writer)| {
            let (own, equal) = (writer.author.uid == me.uid, entry.body == Body::Json(desired.digest));
            // Nothing says whether the difference lies under a `replaceOn` path, and a replacement is always safe.
            let may_need_replacing = own && !equal && !desired.replace_on.0.is_empty();
            let fits = writer.author.record == me.record
                && pair.writer_state != WriterState::Foreign
                && desired.location(writer.instance) == *location
                && !self.state.claims(location);
            (fits && !may_need_replacing).then_some(((own, equal, entry.revision), writer.instance))
        });
        candidates.max_by_key(|(rank, _)| *rank).map(|(_, instance)| instance)
    }

    pub(super) fn ownership(&self, location: &KeyLocation, pair: &KeyPair) -> Ownership {
        ownership::classify(pair, &self.input.me, self.state.claims(location), self.state.last_write_at(location))
    }

    /// Drops the claims on keys that have turned out to be another Record's.
    fn drop_taken_claims(&mut self) {
        let is_taken = |location: &&KeyLocation| {
            self.observed.at(location).is_ok_and(|pair| matches!(self.ownership(location, pair), Ownership::Taken(_)))
        };
        let taken: Vec<KeyLocation> =
            self.state.instances().map(|instance| &instance.location).filter(is_taken).cloned().collect();
        for location in &taken {
            self.state.forget(location);
        }
    }

    /// Drops a claim whose first write has lost its race.
    fn drop_unwritten_claim(&mut self, location: &KeyLocation) {
        if self.state.last_write_at(location).is_none() {
            self.state.forget(location);
        }
    }

    /// A key that enters service is written even with an equal value if it is an old instance's (A -> B -> A), or
    /// if its removal had begun: with the status deleted, only a new revision makes the worker answer again.
    /// Any key is written again if it lacks a signature, or if a later write is lost: its device may hold that one.
    fn rewrite_if_needed(
        &self,
        chosen: Resolution,
        target: &Instance,
        pair: &KeyPair,
        desired: &Desired,
    ) -> Resolution {
        let another_instance = pair.writer().is_none_or(|writer| writer.instance != target.id);
        let status_deleted =
            pair.status.as_ref().is_some_and(|s| s.answer.is_none() && s.revision > pair.spec_revision());
        let requested = self.input.policy.rewrite_revision == Some(pair.spec_revision());
        match chosen {
            Resolution::Keep | Resolution::Reclaim(_) if requested => Resolution::Write(Cause::Update),
            _ if desired.rewrite == Rewrite::Never => chosen,
            Resolution::Keep | Resolution::Reclaim(_) if pair.lacks_signature || is_behind(pair, target) => {
                Resolution::Write(Cause::Update)
            }
            Resolution::Adopt if pair.lacks_signature => Resolution::Write(Cause::Adopt),
            _ if target.last_write().is_some() => chosen,
            Resolution::Keep if another_instance || status_deleted => Resolution::Write(Cause::Update),
            Resolution::Reclaim(_) if status_deleted => Resolution::Write(Cause::Update),
            Resolution::Adopt if status_deleted => Resolution::Write(Cause::Adopt),
            _ => chosen,
        }
    }

    fn check_consent(&self, desired: &Desired) -> Result<(), Problem> {
        let newest = self.state.instances().next();
        let leaves_live = desired.mode == ProviderMode::Local
            && newest.is_some_and(|instance| instance.location.mode == ProviderMode::Live);
        if leaves_live && !self.input.policy.may_leave_live {
            let remedy = format!("annotate this object with {}=true to go on", annotation::CONFIRM_REPLACE);
            return Err(Problem::new(
                Reason::ConsentRequired,
                format!("providerMode Local retires the live key: {remedy}"),
            ));
        }
        Ok(())
    }

    pub(super) fn check_not_suspended(&self, pair: &KeyPair) -> Result<(), Problem> {
        self.input.policy.suspension.as_ref().or(pair.suspension.as_ref()).cloned().map_or(Ok(()), Err)
    }

    /// With the list of old instances full, a replacement waits until they may go.
    fn make_room(&mut self, desired: &Desired) -> Result<Step, Problem> {
        if !self.input.policy.delete_first && !self.is_current_ready(desired.status_writer) {
            return Err(Problem::new(
                Reason::TooManyReplacements,
                format!("{MAX_OLD} old keys wait for a new one to be Ready: set deleteFirst: true to remove them now"),
            ));
        }
        match self.remove_old() {
            Some(Step::Blocked(problem)) => Err(problem),
            Some(step) => Ok(step),
            None => Ok(Step::PersistStatus),
        }
    }

    fn write(&mut self, mut target: Instance, pair: &KeyPair, cause: Cause) -> Decision {
        let location = target.location.clone();
        let routine = self.is_routine(&target, pair);
        let cause = if cause == Cause::Update && !routine { Cause::Repair } else { cause };
        if !pair.verified && !routine {
            return in_progress(Step::Verify(location.clone()), &location);
        }
        if is_behind(pair, &target) {
            target.renumber_lost_write(pair.spec_revision());
        }
        if cause == Cause::Adopt {
            target.progress = Progress::Adopting;
        }
        let write =
            Step::Write { location: location.clone(), instance: target.id, expected: pair.spec_revision(), cause };
        self.state.advance_to(target);
        let step = if self.must_persist() {
            Step::PersistStatus
        } else if self.input.policy.delete_first {
            self.remove_old().unwrap_or(write)
        } else {
            write
        };
        match step {
            Step::Blocked(problem) => (Step::Blocked(problem.clone()), Err(problem)),
            step => in_progress(step, &location),
        }
    }

    /// Whether the caches can be trusted for this write, because it follows from what this process already knew.
    /// Anything else may be the work of a newer leader, or a view that lags.
    fn is_routine(&self, target: &Instance, pair: &KeyPair) -> bool {
        let me = &self.input.me;
        let from_later = pair.writer().is_some_and(|writer| writer.author.is_later_than(me));
        match (target.last_write(), &pair.spec) {
            (last_write, None) => last_write.is_none_or(|last_write| last_write.bucket != pair.bucket),
            (last_write, Some(_)) => {
                last_write.is_some_and(|last_write| ownership::is_last_write(last_write, pair)) && !from_later
            }
        }
    }

    /// Whether the status must reach the API server before the key is written. After a crash a first key is found again
    /// by its headers. A replacement is not, and nor is a key in the rehearsal bucket, which is watched only while some
    /// status names it.
    fn must_persist(&self) -> bool {
        self.state.current.as_ref().is_some_and(|current| {
            self.input.recorded != Some(current.id)
                && (!self.state.old.is_empty() || current.location.mode == ProviderMode::Local)
        })
    }

    /// Notes that the bucket holds the desired value, and goes on to what follows from that.
    fn hold(&mut self, mut target: Instance, pair: &KeyPair, desired: &Desired) -> Step {
        let revision = pair.spec_revision();
        target.hold(LastWrite { bucket: pair.bucket.clone(), since: revision, revision, digest: desired.digest });
        let (location, instance) = (target.location.clone(), target.id);
        self.state.advance_to(target);
        // The key is in service again, so what an old instance knew of it must never lead to its removal.
        self.state.old.retain(|old| old.location != location);

        let ready = self.is_current_ready(desired.status_writer);
        if !ready && desired.status_writer == StatusWriter::Operator && self.check_not_suspended(pair).is_ok() {
            let expected = pair.status.as_ref().map_or(Revision::NONE, |status| status.revision);
            return Step::Answer { location, instance, expected, spec: revision };
        }
        if self.must_persist() {
            return Step::PersistStatus;
        }
        (ready || self.input.policy.delete_first).then(|| self.remove_old()).flatten().unwrap_or(Step::Idle)
    }

    fn is_current_ready(&self, status_writer: StatusWriter) -> bool {
        let held = self
            .state
            .current
            .as_ref()
            .and_then(|instance| Some((self.observed.at(&instance.location).ok()?, instance.last_write()?)));
        held.is_some_and(|(pair, last_write)| {
            ownership::is_last_write(last_write, pair)
                && (status_writer == StatusWriter::Nobody || Confirmation::at(pair, last_write).is_ready())
        })
    }
}
