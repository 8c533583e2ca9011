//! The two transitions of one step of a reconcile.
//!
//! [`Index::begin_step`] hands out what the Record's value is made from. The caller makes the value without the lock,
//! and [`Index::decide`] then plans, notes the status and says what to do. The caller does that, and begins again.

use std::sync::Arc;
use std::time::Duration;

use super::decision::{Decision, KeyWrite, Now, Outcome, Payload, ReconcileState};
use super::entry::{Freshness, RecordEntry};
use super::session::BucketState;
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{SLOW_STEP, Wake, Work};
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy};
use crate::api::{EventReason, ObjectName, Problem, Reason, annotation};
use crate::lifecycle::{
    self, Body, Goal, InstanceId, KeyLocation, Notice, Observed, PersistedState, Plan, PlanInput, RecordId, Step,
    WriterHeaders,
};
use crate::record::checks::{self, Circumstances, SpaceAccess};
use crate::record::report::{PlanResult, Report};
use crate::record::{self, Definition, Prepared, RecordObject, Secrets, ValueSources, stored};

/// A Record with nothing to write keeps its status for this long after NATS is lost, so that a short outage is not two
/// API writes for each Record.
const OUTAGE_GRACE: Duration = Duration::from_secs(15);
/// How soon to look again at something that is about to change, and that wakes nobody when it does.
const SHORTLY: Duration = Duration::from_millis(500);
/// The least time between two reverts. Two parties that each restore their own value would otherwise do so as fast as
/// the network allows.
const REVERT_INTERVAL: Duration = Duration::from_secs(1);

/// For a Record that has changed meanwhile, whose bucket is still opening, or that is done. Each wakes it if need be.
const UNTIL_WOKEN: Decision = Decision::Stop(None);

/// What a step starts from.
pub(crate) struct StepInputs {
    pub(crate) object: Arc<RecordObject>,
    pub(crate) definition: Result<Arc<Definition>, Problem>,
    /// The statuses that it is bound to, and its Fleet's revision. The caller adds the ConfigMaps and the Secrets.
    pub(crate) sources: ValueSources,
    /// The size of the spec that its key holds now, which the step may have to read.
    pub(crate) stored_size: usize,
}

impl Index {
    /// `None` unless this shard serves the Record and its finalizer is in place. That must exist before the key does.
    pub(crate) fn begin_step(&mut self, id: &RecordId) -> (Option<StepInputs>, Wake) {
        let mut wake = Wake::default();
        let Some(entry) = self.record(id).filter(|_| !self.is_paused(id)) else { return (None, wake) };
        if !self.serves(entry) {
            self.set_status(id, entry.stored.clone(), &[], &mut wake);
            return (None, wake);
        }
        if entry.finalizer_due().is_some() {
            wake.push(Work::WriteFinalizer(entry.target()));
            return (None, wake);
        }
        if !self.are_enrollments_listed() && self.needs_enrollments(&entry.object) {
            return (None, wake);
        }
        let inputs = self.sources_of(&entry.object).filter(|_| entry.is_live()).map(|sources| StepInputs {
            object: entry.object.clone(),
            definition: self.definition(&entry.object),
            sources: ValueSources { secrets: Secrets::Unread(entry.latest.secrets.to_vec()), ..sources },
            stored_size: self.stored_size(entry).unwrap_or_default(),
        });
        if let Some(entry) =
            self.records.get_mut(id).filter(|entry| entry.freshness == Freshness::Outdated && inputs.is_some())
        {
            entry.freshness = Freshness::Updating;
        }
        (inputs, wake)
    }

    /// What a Record's value is made from, less the ConfigMaps. `None` while its Fleet has yet to be read.
    fn sources_of(&self, object: &RecordObject) -> Option<ValueSources> {
        let mut sources = self.bound_statuses(object);
        if let Some(fleet) = object.fleet().filter(|_| !object.is_terminating()) {
            let content;
            (sources.membership, content) = self.membership(self.record(&object.id)?)?;
            sources.fleets.insert(fleet.clone(), content);
        }
        Some(sources)
    }

    fn stored_size(&self, entry: &RecordEntry) -> Option<usize> {
        let key = entry.latest.current.key.as_ref()?;
        let view = self.view(entry.object.space(), entry.object.spec.provider_mode)?;
        view.get(&format!("{key}.spec")).or_else(|| view.get(key)).map(|spec| spec.size)
    }

    /// Plans a Record and notes its status. `spare_instance` is a random id, for use if it needs a new instance.
    pub(crate) fn decide(
        &mut self,
        prepared: &Prepared,
        attempt: &ReconcileState,
        spare_instance: InstanceId,
        now: Now,
    ) -> (Outcome, Wake) {
        let (mut wake, object) = (Wake::default(), &prepared.object);
        let outcome = if !self.record(&object.id).is_some_and(|entry| Arc::ptr_eq(&entry.object, object)) {
            None
        } else if object.spec.observe_only && !object.is_terminating() {
            self.decide_for_observer(prepared, attempt, now, &mut wake)
        } else {
            self.decide_for_writer(prepared, attempt, spare_instance, now, &mut wake)
        };
        (outcome.unwrap_or(UNTIL_WOKEN.into()), wake)
    }

    fn decide_for_writer(
        &mut self,
        prepared: &Prepared,
        attempt: &ReconcileState,
        spare_instance: InstanceId,
        now: Now,
        wake: &mut Wake,
    ) -> Option<Outcome> {
        let (object, id) = (&prepared.object, &prepared.object.id);
        let entry = self.record(id)?;
        let is_member = object.spec.fleet_ref.is_some() && !object.is_terminating();
        if is_member && self.membership(entry)?.0 != prepared.membership {
            // Its turn has come or has been withdrawn since the step began.
            return Some(Decision::Stop(Some(Duration::ZERO)).into());
        }
        let state = self.persisted_state(entry);
        let member_key = is_member.then(|| self.member_key(entry)).flatten();
        let Some(input) = self.plan_input(prepared, attempt, &state, spare_instance, now, wake) else {
            return Some(Decision::Stop(Some(SHORTLY)).into());
        };
        let mut locations: Vec<_> = state.instances().map(|instance| instance.location.clone()).collect();
        if let Goal::Present(desired) = &input.goal {
            locations.push(desired.location(spare_instance));
        }
        // Its Fleet judges by that key's status even while the member has no value to write.
        locations.extend(member_key.map(|key| KeyLocation {
            space: object.space().clone(),
            mode: ProviderMode::Live,
            key,
        }));
        let observed = self.observe(prepared, attempt, &locations, wake)?;
        let looked_at: Vec<_> = observed.0.keys().cloned().collect();
        let current = state.current.as_ref();
        let written = current.and_then(|current| current.last_write()).map(|last_write| last_write.digest);
        let unchanged = matches!(&input.goal, Goal::Present(desired) if Some(desired.digest) == written);
        if let Some(decision) =
            self.before_planning(id, attempt, &observed, current.map(|it| &it.location), unchanged, now)
        {
            self.subscribe(id, &looked_at);
            return Some(decision.into());
        }

        let mut plan = lifecycle::plan(&input, state, &observed);
        let mut events = plan.notices.iter().map(event).collect();
        hold_after_failure(&mut plan, attempt);
        let release = self.bound_deletion(object, &mut plan, now.timestamp, &mut events);
        if plan.step == Step::Finish {
            self.finish(id, wake);
            return Some(Outcome { events, ..UNTIL_WOKEN.into() });
        }
        let result = PlanResult { goal: &input.goal, observed: &observed, plan: &plan };
        let (status, deadline) = self.report(self.record(id)?, prepared, now).of_plan(result);
        let decision = io_step(plan.step, prepared, input);
        if decision.is_none() {
            self.note_full_store(id, attempt, wake);
        }
        self.set_status(id, Arc::new(status), &looked_at, wake);

        let entry = self.record(id)?;
        let outcome = match decision {
            Some(decision) => {
                let delay = self.status_hold(entry).unwrap_or_default().max(SLOW_STEP);
                wake.push(Work::WriteStatusAfter(entry.target(), delay));
                paced(entry, decision, now).into()
            }
            None => self.come_to_rest(id, deadline.into_iter().chain(release).min(), now, wake)?,
        };
        Some(Outcome { problem: plan.synced.err(), events, ..outcome })
    }

    fn decide_for_observer(
        &mut self,
        prepared: &Prepared,
        attempt: &ReconcileState,
        now: Now,
        wake: &mut Wake,
    ) -> Option<Outcome> {
        let (object, id) = (&prepared.object, &prepared.object.id);
        let location = checks::usable_space(prepared, &self.space_access(object)).and_then(|_| {
            let key = prepared.definition.clone()?.exact_key(&object.qualifiers())?;
            Ok(KeyLocation { space: object.space().clone(), mode: object.spec.provider_mode, key })
        });
        let looked_at = location.as_ref().map(std::slice::from_ref).unwrap_or_default();
        let mut observed = self.observe(prepared, attempt, looked_at, wake).filter(|_| attempt.failure.is_none())?;
        observed.0.retain(|seen, _| looked_at.contains(seen));
        // Subscribed before anything is read, so that no change during that is missed.
        self.subscribe(id, looked_at);
        if let Some(decision) = self.before_planning(id, attempt, &observed, looked_at.first(), true, now) {
            return Some(decision.into());
        }

        let entry = self.record(id)?;
        let key = location.as_ref().map(|location| (&location.key, observed.at(location))).map_err(Clone::clone);
        let body = key.as_ref().ok().and_then(|(_, pair)| Some(pair.as_ref().ok()?.spec.as_ref()?.body));
        let shown = entry.latest.current.spec_digest.filter(|_| entry.latest.current.instance_id.is_none());
        let spec_value = match (body, &attempt.spec_value) {
            (Some(Body::Json(digest)), _) if shown == Some(digest) => entry.latest.spec_value.clone(),
            (Some(Body::Json(digest)), Some((read, value))) if *read == Some(digest) => value.clone(),
            // The spec changed while it was read, and the feed has yet to say so.
            (Some(Body::Json(_)), Some(_)) => return Some(Decision::Stop(Some(SHORTLY)).into()),
            (Some(Body::Json(_)), None) => return Some(Decision::ReadSpec(looked_at.first()?.clone()).into()),
            _ => None,
        };
        let status = self.report(entry, prepared, now).of_observer(key, spec_value);
        self.set_status(id, Arc::new(status), looked_at, wake);
        Some(Outcome { problem: location.err(), ..self.come_to_rest(id, None, now, wake)? })
    }

    fn persisted_state(&self, entry: &RecordEntry) -> PersistedState {
        stored::read_state(&entry.latest, |space: &ObjectName, bucket: &str| {
            let rehearsal = self.space(space).and_then(|space| space.bucket_name(ProviderMode::Local).ok());
            rehearsal.is_some_and(|name| name.as_str() == bucket)
        })
    }

    /// `None` while it is too early to say what a deletion has to remove.
    fn plan_input(
        &mut self,
        prepared: &Prepared,
        attempt: &ReconcileState,
        state: &PersistedState,
        spare_instance: InstanceId,
        now: Now,
        wake: &mut Wake,
    ) -> Option<PlanInput> {
        let (object, entry) = (&prepared.object, self.record(&prepared.object.id)?);
        let recorded = entry.stored.current.instance_id;
        let mut policy = record::policy(prepared);
        if attempt.resource_is_deleting {
            policy.removal = RemovalPolicy::Retain;
        }
        let goal = if object.is_terminating() {
            self.deletion_goal(object, state, policy.removal, now, wake)?
        } else {
            checks::desired(prepared, self.circumstances(entry)).map_or_else(Goal::Unknown, Goal::Present)
        };
        let me = prepared.author(&self.config.cluster);
        Some(PlanInput { me, goal, policy, recorded, spare_instance })
    }

    fn space_access(&self, object: &RecordObject) -> SpaceAccess<'_> {
        let space = self.space(object.space()).map(|space| &**space);
        SpaceAccess { space, namespace_labels: self.namespaces.get(object.id.namespace()) }
    }

    fn circumstances(&self, entry: &RecordEntry) -> Circumstances<'_> {
        let object = &entry.object;
        Circumstances {
            cluster: &self.config.cluster,
            access: self.space_access(object),
            kind_is_deleting: self.kinds.get(&object.spec.kind).is_some_and(|kind| kind.terminating),
            enrolled_for_host: self.enrolled_for_host(object),
            claimed_in: entry.claims().map(|(space, _)| space.clone()).collect(),
            max_message: self.view(object.space(), object.spec.provider_mode).map(|view| view.report.max_message),
            bad_dependencies: self.bad_dependencies(entry),
            unready_dependency: self.unready_dependency(entry),
        }
    }

    /// What comes before any plan: a status that is still to be read, the start of an outage, and a requested check.
    /// `unchanged` is whether the Record's key at `current` was last known to hold what it asks for.
    fn before_planning(
        &self,
        id: &RecordId,
        attempt: &ReconcileState,
        observed: &Observed,
        current: Option<&KeyLocation>,
        unchanged: bool,
        now: Now,
    ) -> Option<Decision> {
        if let Some(unread) = observed.0.keys().find(|it| self.is_status_unread(it) && attempt.failure.is_none()) {
            return Some(Decision::ReadStatus(unread.clone()));
        }
        let (entry, current) = (self.record(id)?, current?);
        let shown = entry.latest.observation();
        if let Some(BucketState::Down { since, .. }) =
            self.sessions.get(&current.space).map(|it| it.bucket(current.mode))
            && let Some(left) = OUTAGE_GRACE.checked_sub(now.instant.duration_since(*since))
            && unchanged
            && shown.observed_generation == entry.object.generation
            && entry.is_synced()
        {
            return Some(Decision::Stop(Some(left)));
        }
        let requested = entry.object.annotation(annotation::RECONCILE_AT);
        let is_new = requested.is_some() && requested != shown.last_handled_reconcile_at.as_deref();
        let checks = is_new && attempt.verified.is_empty() && attempt.failure.is_none() && observed.at(current).is_ok();
        checks.then(|| Decision::Verify(current.clone()))
    }

    fn report<'a>(&self, entry: &'a RecordEntry, prepared: &'a Prepared, now: Now) -> Report<'a> {
        Report {
            prepared,
            resource_version: &entry.resource_version,
            stored: &entry.stored,
            previous: &entry.latest,
            downstream: self.downstream(entry),
            now: now.timestamp,
        }
    }

    /// Ends a reconcile that has nothing more to do, and has its status written if that has changed. The states that it
    /// passed through on the way cost no API write.
    fn come_to_rest(&mut self, id: &RecordId, recheck: Option<Duration>, now: Now, wake: &mut Wake) -> Option<Outcome> {
        let entry = self.records.get_mut(id)?;
        let (ready, synced) = (entry.shows_ready(), entry.is_synced());
        entry.times.changed.take_if(|_| synced);
        let confirmed_after = entry.times.written.take_if(|_| ready).map(|written| now.instant.duration_since(written));
        wake.extend((entry.latest != entry.stored).then(|| entry.status_work(now.instant)));
        if entry.freshness == Freshness::Updating {
            entry.freshness = Freshness::Current;
            if ready {
                self.readiness_changed(id, wake);
            }
        }
        self.check_presence(id, now, wake);
        self.wake_fleet_of(&self.record(id)?.object, wake);
        Some(Outcome { confirmed_after, ..Decision::Stop(recheck).into() })
    }

    /// Notes whether a reconcile ends on a full store. If one that did no longer does, the next tries again.
    fn note_full_store(&mut self, id: &RecordId, attempt: &ReconcileState, wake: &mut Wake) {
        let is_full = attempt.failure.as_ref().is_some_and(|failure| failure.reason == Reason::StoreFull);
        let Some(entry) = self.records.get_mut(id).filter(|entry| entry.store_is_full != is_full) else { return };
        entry.store_is_full = is_full;
        let space = entry.object.space().clone();
        if !is_full {
            // Only the next, which passes it on in turn. All at once would wake each of them once for every other.
            let next = self.subscribers(Topic::FullStore(&space)).find(|other| other.store_is_full);
            wake.extend(next.map(|next| Work::Reconcile(next.target())));
        }
        wake.push(Work::ReconcileSpaceSoon(space));
    }

    /// Notes that a deleted Record's keys are dealt with. From here on it has no say over them.
    fn finish(&mut self, id: &RecordId, wake: &mut Wake) {
        if let Some(entry) = self.records.get_mut(id) {
            entry.finished = true;
        }
        if let Some(entry) = self.record(id) {
            wake.push(Work::WriteFinalizer(entry.target()));
            self.existence_changed(entry, wake);
            self.wake_dependencies(&entry.object, wake);
        }
    }
}

/// After a failed step the next one is reported with that failure, and left to the queue's retry.
fn hold_after_failure(plan: &mut Plan, attempt: &ReconcileState) {
    let does_io = matches!(plan.step, Step::Verify(_) | Step::Write { .. } | Step::Answer { .. } | Step::Delete { .. });
    let Some(failure) = attempt.failure.as_ref().filter(|_| does_io) else { return };
    if plan.synced.is_err() || matches!(plan.step, Step::Answer { .. }) {
        plan.synced = Err(failure.clone());
    }
    plan.step = Step::Blocked(failure.clone());
}

/// The step as something to send, unless it needs neither NATS nor the API server now.
fn io_step(step: Step, prepared: &Prepared, input: PlanInput) -> Option<Decision> {
    let (location, instance, expected, payload) = match step {
        Step::Idle | Step::Blocked(_) | Step::PersistStatus | Step::Finish => return None,
        Step::Verify(location) => return Some(Decision::Verify(location)),
        Step::Write { location, instance, expected, cause } => (
            location,
            instance,
            expected,
            Payload::Spec(prepared.body.clone(), prepared.desired.as_ref().ok()?.digest, cause),
        ),
        Step::Answer { location, instance, expected, spec } => {
            (location, instance, expected, Payload::Confirmation(spec))
        }
        Step::Delete { location, instance, expected, half } => (location, instance, expected, Payload::Tombstone(half)),
    };
    Some(Decision::Write(KeyWrite {
        location,
        expected,
        writer: WriterHeaders { author: input.me, instance },
        payload,
    }))
}

fn paced(entry: &RecordEntry, decision: Decision, now: Now) -> Decision {
    let reverts = matches!(&decision, Decision::Write(KeyWrite { payload: Payload::Spec(.., cause), .. }) if cause.may_be_a_fight());
    let last = entry.times.reverted.filter(|_| reverts);
    let wait = last.and_then(|at| REVERT_INTERVAL.checked_sub(now.instant.duration_since(at)));
    wait.map_or(decision, |wait| Decision::Stop(Some(wait)))
}

fn event(notice: &Notice) -> (EventReason, String) {
    match notice {
        Notice::Adopted(at) => (EventReason::Adopted, format!("took over {}, which held this value already", at.key)),
        Notice::Reclaimed(at) => (EventReason::Reclaimed, format!("{} held this value from before a restore", at.key)),
        Notice::Retained(at) => (EventReason::Retained, format!("{} stays in the bucket", at.key)),
        Notice::HandedOver(at, to) => (EventReason::HandedOver, format!("{} stays for {to}, which adopts it", at.key)),
        Notice::LeftBehind(at) => {
            (EventReason::LeftBehind, format!("{} was not deleted, as someone else has written it", at.key))
        }
    }
}
