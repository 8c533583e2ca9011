//! Reconciles one Record: look, plan, take one step, and again until it rests.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::intent::{self, Prepared};
use super::removal::{self, Blocked};
use super::{execute, observe_only};
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy};
use crate::api::{EventReason, ObjectName, Problem, SYNCED, annotation};
use crate::lifecycle::{
    self, Goal, InstanceId, KeyLocation, Notice, Observed, PersistedState, Plan, PlanInput, RecordId, Step,
};
use crate::operator::world::{Sight, Slot, Verified, World};
use crate::operator::{Operator, RecordQueue};
use crate::record::report::Report;
use crate::record::{self, RecordObject, stored};
use crate::runtime::Next;

/// A Record at rest keeps its status for this long after NATS is lost, so that a blip is not two writes per Record.
const OUTAGE_GRACE: Duration = Duration::from_secs(15);
/// Enough for removing a full list of old keys. After that the Record goes to the back of the queue.
const MAX_STEPS: usize = 64;
/// A step that takes longer than this is shown in the status.
const SLOW_STEP: Duration = Duration::from_secs(2);
/// Roughly what each of a backlog's deliveries takes, and each of its finalizers.
const ONE_DELIVERY: Duration = Duration::from_micros(100);
const ONE_FINALIZER: Duration = Duration::from_millis(3);
const WHILE_OPENING: Duration = Duration::from_millis(500);

/// One reconcile, and what it has learned so far.
pub(super) struct Pass {
    pub(super) operator: Arc<Operator>,
    pub(super) id: RecordId,
    pub(super) verified: Verified,
    pub(super) status_deletes_left: u8,
    /// The CRD of a typed resource is being deleted, which must not take the keys with it.
    pub(super) resource_departing: bool,
    /// Why the last step failed. The next plan is reported with it, and not carried out.
    failure: Option<Problem>,
}

pub(super) enum Decision {
    Take(Step),
    ReadStatus(KeyLocation),
    Stop(Next),
}

/// For a Record that has changed meanwhile, whose bucket is still opening, or that is done. Each wakes it if need be.
const UNTIL_WOKEN: Decision = Decision::Stop(Next::OnChange);

pub(super) async fn run(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let mut pass = Pass {
        operator,
        id,
        verified: Verified::new(),
        status_deletes_left: execute::STATUS_DELETES,
        resource_departing: false,
        failure: None,
    };
    for _ in 0..MAX_STEPS {
        let Some(object) = pass.admit() else { return Ok(Next::OnChange) };
        if object.is_terminating() {
            pass.resource_departing = execute::is_resource_departing(&pass.operator, &object.id).await?;
        }
        let prepared = intent::prepare(&pass.operator, object).await?;
        if prepared.object.spec.observe_only && !prepared.object.is_terminating() {
            return observe_only::run(&mut pass, &prepared).await;
        }
        match pass.decide(&prepared) {
            Decision::Stop(next) => return pass.failure.map_or(Ok(next), Err),
            Decision::Take(step) => pass.failure = execute::take(&mut pass, &prepared, step).await.err(),
            Decision::ReadStatus(location) => pass.failure = execute::read_status(&pass, &location).await.err(),
        }
    }
    pass.failure.map_or(Ok(Next::After(Duration::from_millis(100))), Err)
}

impl Pass {
    /// The Record, if this shard serves it and its finalizer is in place. The finalizer must exist before the key.
    fn admit(&self) -> Option<Arc<RecordObject>> {
        let mut world = self.operator.world.lock();
        let slot = world.slot(&self.id)?;
        let object = slot.object.clone();
        if !world.serves(slot) {
            let stored = slot.stored.clone();
            world.set_latest(&self.id, stored, [].iter());
            return None;
        }
        if slot.finalizer_due().is_some() {
            self.operator.queues.finalizers.push_in(object.lane(), self.id.clone());
            return None;
        }
        slot.is_live().then_some(object)
    }

    pub(super) fn look(&self, world: &World, prepared: &Prepared, locations: Vec<KeyLocation>) -> Option<Observed> {
        let sight = Sight {
            object: &prepared.object,
            definition: prepared.definition.as_deref().ok(),
            cluster: &self.operator.cluster,
            verified: &self.verified,
            watches: &|namespace| self.operator.context.scope.includes(namespace),
            leaves_status: self.status_deletes_left == 0,
        };
        world.observe(&sight, locations.into_iter())
    }

    /// Plans, and notes the outcome, in one hold of the lock.
    fn decide(&self, prepared: &Prepared) -> Decision {
        let (world, object) = (&mut *self.operator.world.lock(), &prepared.object);
        let Some(slot) = world.slot(&self.id).filter(|slot| Arc::ptr_eq(&slot.object, object)) else {
            return UNTIL_WOKEN;
        };
        let state = read_state(world, slot);
        let Some(input) = self.input(world, prepared, &state) else {
            return Decision::Stop(Next::After(WHILE_OPENING));
        };
        let mut locations: Vec<_> = state.instances().map(|generation| generation.location.clone()).collect();
        if let Goal::Present(desired) = &input.goal {
            locations.push(desired.location(input.spare_instance));
        }
        let Some(observed) = self.look(world, prepared, locations) else { return UNTIL_WOKEN };
        if let Some(decision) = self.forestall(world, &input, &state, &observed) {
            return decision;
        }

        let mut plan = lifecycle::plan(&input, state, &observed);
        plan.notices.iter().for_each(|notice| self.announce(object, notice));
        self.hold_after_failure(&mut plan);
        let release = self.bound_removal(world, object, &mut plan);
        if plan.step == Step::Finish {
            world.finish(&self.id);
            return UNTIL_WOKEN;
        }
        let recheck = self.note(world, prepared, &input, &observed, &plan);
        if execute::does_io(&plan.step) {
            self.operator.queues.statuses.push_after(object.lane(), self.id.clone(), SLOW_STEP);
            return world.slot_mut(&self.id).map_or(UNTIL_WOKEN, |slot| execute::paced(slot, plan.step));
        }
        self.rest(world);
        Decision::Stop(recheck.into_iter().chain(release).min().map_or(Next::OnChange, Next::After))
    }

    /// `None` while it is too early to say what a deletion has to remove.
    fn input(&self, world: &mut World, prepared: &Prepared, state: &PersistedState) -> Option<PlanInput> {
        let (object, slot) = (&prepared.object, world.slot(&self.id)?);
        let recorded = slot.stored.current.instance_id.as_ref().and_then(|instance| instance.parse().ok());
        let mut policy = record::policy(object);
        if self.resource_departing {
            policy.removal = RemovalPolicy::Retain;
        }
        let goal = if object.is_terminating() {
            removal::goal(world, object, state, policy.removal)?
        } else {
            intent::goal(&self.operator, world, slot, prepared)
        };
        let me = object.author(&self.operator.cluster);
        Some(PlanInput { me, goal, policy, recorded, spare_instance: InstanceId(rand::random()) })
    }

    /// What comes before any plan: a status that is still to be read, the start of an outage, and a requested check.
    fn forestall(
        &self,
        world: &mut World,
        input: &PlanInput,
        state: &PersistedState,
        observed: &Observed,
    ) -> Option<Decision> {
        if let Some(location) =
            observed.0.keys().find(|location| world.lacks_status_text(location) && self.failure.is_none())
        {
            world.subscribe(&self.id, observed.0.keys());
            return Some(Decision::ReadStatus(location.clone()));
        }
        let (current, slot) = state.current.as_ref().zip(world.slot(&self.id))?;
        let written = current.last_write().map(|last_write| last_write.digest);
        let unchanged = matches!(&input.goal, Goal::Present(desired) if Some(desired.digest) == written);
        if let Some(left) = grace_left(world, slot, &current.location).filter(|_| unchanged) {
            return Some(Decision::Stop(Next::After(left)));
        }
        let checks = self.is_check_requested(slot) && observed.at(&current.location).is_ok();
        checks.then(|| Decision::Take(Step::Verify(current.location.clone())))
    }

    /// `splitkey.dev/reconcile-at` asks for the key to be read afresh, even though nothing seems to have changed.
    pub(super) fn is_check_requested(&self, slot: &Slot) -> bool {
        let handled = slot.latest.observation.last_handled_reconcile_at.as_deref();
        let requested = slot.object.annotation(annotation::RECONCILE_AT).is_some_and(|at| Some(at) != handled);
        requested && self.verified.is_empty() && self.failure.is_none()
    }

    /// After a failed step the next one is reported, and left to the queue's retry.
    fn hold_after_failure(&self, plan: &mut Plan) {
        let Some(failure) = self.failure.as_ref().filter(|_| execute::does_io(&plan.step)) else { return };
        if plan.synced.is_err() || matches!(plan.step, Step::Answer { .. }) {
            plan.synced = Err(failure.clone());
        }
        plan.step = Step::Blocked(failure.clone());
    }

    /// Ends a blocked deletion whose `release-after` has run out, or else says how long that has to run.
    fn bound_removal(&self, world: &World, object: &RecordObject, plan: &mut Plan) -> Option<Duration> {
        let (Step::Blocked(cause), true) = (&plan.step, object.is_terminating()) else { return None };
        match removal::blocked(world, object, &plan.state, cause, Timestamp::now()) {
            Blocked::Waiting(problem, left) => {
                plan.synced = Err(problem);
                left
            }
            Blocked::Released(message) => {
                self.operator.context.events.publish(object.reference(), EventReason::Released, &message);
                plan.step = Step::Finish;
                None
            }
        }
    }

    /// Notes the plan as the Record's status, and says how soon that changes by time alone.
    fn note(
        &self,
        world: &mut World,
        prepared: &Prepared,
        input: &PlanInput,
        observed: &Observed,
        plan: &Plan,
    ) -> Option<Duration> {
        let slot = world.slot(&self.id)?;
        let report = Report {
            object: &prepared.object,
            stored: &slot.stored,
            previous: &slot.latest,
            goal: &input.goal,
            state: &plan.state,
            observed,
            synced: plan.synced.as_ref().copied(),
            blocked: if let Step::Blocked(problem) = &plan.step { Some(problem) } else { None },
            misfit: prepared.misfit,
            bindings: prepared.bindings.clone(),
            downstream: world.downstream(slot),
            now: Timestamp::now(),
        };
        let (status, recheck) = report.status();
        world.set_latest(&self.id, Arc::new(status), observed.0.keys());
        recheck
    }

    /// Queues the status, if it has changed. In-flight states that were passed on the way here cost no API write.
    pub(super) fn rest(&self, world: &mut World) {
        world.planned(&self.id);
        let Some(slot) = world.slot_mut(&self.id) else { return };
        if slot.latest.observation.holds(SYNCED) {
            slot.times.changed = None;
        }
        let ready = slot.is_ready();
        if let Some(written) = slot.times.written.take_if(|_| ready) {
            self.operator.metrics.key_to_confirmation.observe(written.elapsed().as_secs_f64());
        }
        if slot.latest != slot.stored {
            // While keys wait to be written, statuses would only compete with them. And one that follows its finalizer
            // before the API server's cache has caught up costs that server a second try.
            let (queues, lane) = (&self.operator.queues, slot.object.lane());
            let ahead = |queue: &RecordQueue| u32::try_from(queue.backlog(&lane)).unwrap_or(u32::MAX);
            let delay = ONE_DELIVERY * ahead(&queues.deliveries) + ONE_FINALIZER * ahead(&queues.finalizers);
            queues.statuses.push_after(lane, self.id.clone(), delay.min(SLOW_STEP));
        }
    }

    fn announce(&self, object: &RecordObject, notice: &Notice) {
        let events = &self.operator.context.events;
        let tell = |reason, message: String| events.publish(object.reference(), reason, &message);
        match notice {
            Notice::Adopted(location) => {
                tell(EventReason::Adopted, format!("took over {}, which held this value already", location.key));
            }
            Notice::Reclaimed(location) => {
                tell(EventReason::Reclaimed, format!("{} held this value from before a restore", location.key));
            }
            Notice::Retained(location) => tell(EventReason::Retained, format!("{} stays in the bucket", location.key)),
            Notice::LeftBehind(location) => {
                let message = format!("{} was not deleted, as someone else has written it", location.key);
                events.publish(object.reference(), EventReason::LeftBehind, &message);
            }
        }
    }
}

fn read_state(world: &World, slot: &Slot) -> PersistedState {
    stored::read_state(&slot.latest, |space: &ObjectName, bucket: &str| {
        let rehearsal = world.space(space).and_then(|space| space.bucket_name(ProviderMode::Local).ok());
        rehearsal.is_some_and(|name| name.as_str() == bucket)
    })
}

/// How much longer a Record with nothing to write keeps its status, now that its bucket is out of reach.
pub(super) fn grace_left(world: &World, slot: &Slot, location: &KeyLocation) -> Option<Duration> {
    let shown = &slot.latest.observation;
    let at_rest = shown.observed_generation == slot.object.generation && shown.holds(SYNCED);
    (world.down_since(location)? + OUTAGE_GRACE).checked_duration_since(Instant::now()).filter(|_| at_rest)
}
