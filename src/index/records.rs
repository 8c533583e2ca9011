//! Transitions for Records: what the API server reports of them, and the statuses that are written back.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::Value;

use super::decision::Now;
use super::entry::{Freshness, RecordEntry, Times, claims_of};
use super::senders::prefixes;
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Lane, Wake, Work};
use crate::api::v1alpha1::{Observation, RecordStatus};
use crate::api::{Problem, READY, Reason};
use crate::contract::parse_json;
use crate::lifecycle::{Digest, KeyLocation, RecordId};
use crate::record::fingerprint::Earlier;
use crate::record::{CompactClaim, CompactStatus, RecordObject, is_guest};

/// The status that every new object has, shared by a whole backlog of them.
static UNOBSERVED: LazyLock<Arc<CompactStatus>> = LazyLock::new(|| {
    let observation = Observation { observed_generation: Some(-1), ..Observation::default() };
    Arc::new(RecordStatus { observation, ..RecordStatus::default() }.into())
});

/// Where news of an object comes from.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Source {
    /// It is believed even if it is older than what is known, as after a restore of etcd.
    List,
    Watch,
    /// The response to a request. It may arrive after the watch has reported the object gone.
    Response,
    /// A list beside the watch, which only replaces stubs.
    Relist,
}

/// A status that is to be written to the API server.
pub(crate) struct StatusWrite {
    pub(crate) object: Arc<RecordObject>,
    /// What the write is pinned to.
    pub(crate) metadata: ObjectMeta,
    pub(crate) before: Arc<CompactStatus>,
    pub(crate) status: Arc<CompactStatus>,
}

/// What other Records' ownership of a key depends on.
fn as_others_see_it(claim: &CompactClaim) -> impl PartialEq {
    (&claim.space, &claim.key, claim.provider_mode, &claim.bucket, claim.spec_revision)
}

/// Compares a typed object's spec with the one that its generation was first seen with.
fn check_fingerprint(object: &mut RecordObject, known: Option<&RecordObject>, status: &CompactStatus) {
    let is_inline = object.spec.value_from.is_none() && object.spec.bindings.is_empty();
    let Some(fingerprint) = &mut object.fingerprint else { return };
    if let Some(earlier) =
        known.filter(|known| known.generation == object.generation).and_then(|it| it.fingerprint.as_ref())
    {
        fingerprint.follow(Earlier::from(**earlier));
    } else if status.observation().observed_generation == object.generation {
        let was_altered = status.observation().has_reason(READY, Reason::SpecAltered);
        if let Some(stored) = &status.spec_fingerprint {
            if let Some(earlier) = Earlier::parse(stored, was_altered) {
                fingerprint.follow(earlier);
            }
        } else if let Some(delivered) = status.desired_digest.filter(|_| is_inline) {
            // A status of release 0.1 has no fingerprint, but the digest of an inline value serves as one.
            let value = parse_json(object.value.as_deref().unwrap_or("{}").as_bytes()).unwrap_or(Value::Null);
            fingerprint.set_trusted(Digest::of(&value) == delivered);
        }
    }
}

impl Index {
    /// Takes a Record as the API server has it at `version`.
    pub(crate) fn apply_record(
        &mut self,
        mut object: RecordObject,
        version: String,
        status: CompactStatus,
        source: Source,
        now: Instant,
    ) -> Wake {
        let (mut wake, id) = (Wake::default(), object.id.clone());
        let known = self.record(&id);
        let same = known.filter(|entry| entry.object.uid == object.uid);
        let outdated = known.is_some_and(|entry| !entry.is_older_than(&version));
        if (outdated && source != Source::List) || (same.is_none() && source == Source::Response) {
            return wake;
        }
        if source == Source::Relist && !self.replaces_stub(&object, &version) {
            return wake;
        }
        if self.needs_only_a_stub(&object, &status) {
            return self.keep_as_stub(&object, &version);
        }
        check_fingerprint(&mut object, same.map(|entry| &*entry.object), &status);
        let Some(entry) = self.records.get_mut(&id).filter(|entry| entry.object.uid == object.uid) else {
            wake = self.remove_record(&id);
            self.insert_record(object, version, status, (source == Source::Watch).then_some(now), &mut wake);
            return wake;
        };

        entry.resource_version = version;
        let sent = entry.sent.take_if(|sent| **sent == status);
        let (is_echo, is_foreign) = (sent.is_some(), sent.is_none() && *entry.stored != status);
        entry.stored = sent.unwrap_or_else(|| if is_foreign { Arc::new(status) } else { entry.stored.clone() });
        if entry.object.generation != object.generation {
            entry.times.changed = Some(now);
            wake.push(Work::ThrottleApiWrites);
        }
        entry.lane = Lane::of(object.space());
        let before = (*entry.object != object).then(|| std::mem::replace(&mut entry.object, Arc::new(object)));
        if !is_echo || before.is_some() || !entry.is_settled() {
            wake.push(Work::Reconcile(entry.target()));
        }
        if is_foreign {
            // Another operator or a person wrote it. As after a crash, what it lacks is found again in the bucket.
            entry.freshness = Freshness::Outdated;
            let stored = entry.stored.clone();
            self.set_status(&id, stored, &[], &mut wake);
        }
        if let Some(before) = before {
            self.subscribe(&id, &[]);
            self.object_changed(Some(&before), &id, &mut wake);
        }
        wake
    }

    fn insert_record(
        &mut self,
        object: RecordObject,
        resource_version: String,
        status: CompactStatus,
        changed: Option<Instant>,
        wake: &mut Wake,
    ) {
        let status = if status == **UNOBSERVED { UNOBSERVED.clone() } else { Arc::new(status) };
        let (id, mut times) = (object.id.clone(), Times::default());
        times.changed = changed;
        let entry = RecordEntry {
            lane: Lane::of(object.space()),
            object: Arc::new(object),
            resource_version,
            latest: status.clone(),
            stored: status,
            sent: None,
            finished: false,
            store_is_full: false,
            freshness: Freshness::Outdated,
            times,
            topics: Box::default(),
        };
        wake.push(Work::Reconcile(entry.target()));
        self.records.insert(id.clone(), entry.into());
        self.subscribe(&id, &[]);
        self.object_changed(None, &id, wake);
    }

    pub(crate) fn remove_record(&mut self, id: &RecordId) -> Wake {
        let mut wake = Wake::default();
        self.remove_stub(id, &mut wake);
        if let Some(entry) = self.records.remove(id) {
            self.subscriptions.replace(id, &entry.topics, &[]);
            self.existence_changed(&entry, &mut wake);
            self.object_changed(Some(&entry.object), id, &mut wake);
        }
        wake
    }

    /// Takes a Record's status as current without reconciling it, for a forecast that leaves the Record alone.
    pub(crate) fn trust_status(&mut self, id: &RecordId) {
        self.records.get_mut(id).into_iter().for_each(|entry| entry.freshness = Freshness::Current);
    }

    /// Stops serving a typed resource's objects, or serves them again once they have been listed anew.
    pub(crate) fn pause_resource(&mut self, resource: &str, paused: bool) -> Wake {
        let mut wake = Wake::default();
        let was_paused = self.paused_resources.extract_if(.., |it| it == resource).count() > 0;
        self.paused_resources.extend(paused.then(|| resource.to_owned()));
        if was_paused == paused {
            return wake;
        }
        self.forget_paused_stubs(&mut wake);
        let objects = self.records.values().filter(|entry| entry.object.id.resource() == resource);
        wake.extend(objects.map(|entry| Work::Reconcile(entry.target())));
        self.wake_fleets(|_| true, &mut wake);
        // Whether the writers of these keys count as gone has changed.
        for (space, _, view) in self.views() {
            for (key, _) in view.operator_specs().filter(|(_, writer)| writer.author.record.resource() == resource) {
                self.wake_key(space, key.base(), None, &mut wake);
            }
            wake.push(Work::ReconcileSpaceSoon(space.clone()));
        }
        wake
    }

    /// Wakes whom it concerns that a Record has come, been edited or gone. `before` is `None` if it has come.
    fn object_changed(&mut self, before: Option<&RecordObject>, id: &RecordId, wake: &mut Wake) {
        let after = self.record(id).map(|entry| entry.object.clone());
        for outdated in self.graph.set_dependencies(id, after.as_ref().map_or(&[], |after| after.dependencies())) {
            wake.extend(self.record(&outdated).map(|entry| Work::ReconcileSoon(entry.target())));
        }
        self.readiness_changed(id, wake);
        // A Space's counts take a look at all its keys, which an ordinary edit should not have to wait behind.
        let moved = before.map(RecordObject::space) != after.as_ref().map(|after| after.space());
        if let Some(entry) = self.record(id).filter(|entry| moved || entry.object.is_terminating()) {
            self.existence_changed(entry, wake);
        }
        wake.extend(before.filter(|_| moved).map(|before| Work::ReconcileSpaceSoon(before.space().clone())));
        for object in before.into_iter().chain(after.as_deref()) {
            self.wake_dependencies(object, wake);
            self.wake_fleet_of(object, wake);
            if object.spec.adopt {
                self.wake_topic(Topic::Rename(object.space(), object.key_parts()), wake);
            }
            if self.kinds.get(&object.spec.kind).is_some_and(|kind| kind.pending) {
                wake.push(Work::ReconcileKindSoon(object.spec.kind.clone()));
            }
        }
        let unread = before.into_iter().flat_map(RecordObject::config_maps).filter(|it| !self.is_config_map_read(it));
        wake.extend(unread.map(Work::ForgetConfigMap));
    }

    /// Wakes whom it concerns that a Record has come, moved to another Space, or is going or gone.
    pub(super) fn existence_changed(&self, entry: &RecordEntry, wake: &mut Wake) {
        let (id, space) = (&entry.object.id, entry.object.space());
        for (space, key) in entry.claims() {
            self.wake_key(space, key, Some(id), wake);
            wake.push(Work::ReconcileSpaceSoon(space.clone()));
        }
        self.wake_keys_written_by(id, wake);
        self.wake_topic(Topic::Answer(id), wake);
        self.wake_dependants_soon(id, wake);
        wake.push(Work::ReconcileSpaceSoon(space.clone()));
    }

    pub(super) fn wake_keys_written_by(&self, id: &RecordId, wake: &mut Wake) {
        for (space, _, view) in self.views() {
            view.keys_written_by(id).iter().for_each(|key| self.wake_key(space, key.base(), Some(id), wake));
        }
    }

    /// Wakes the dependants that may be waiting for this Record. One with nothing to write is not.
    pub(super) fn readiness_changed(&self, id: &RecordId, wake: &mut Wake) {
        let waiting = self.subscribers(Topic::Record(id)).filter(|dependant| !dependant.is_synced());
        wake.extend(waiting.map(|dependant| Work::Reconcile(dependant.target())));
    }

    /// What a Record depends on lists it in its status, and if it is being deleted may be waiting for it to go first.
    pub(super) fn wake_dependencies(&self, object: &RecordObject, wake: &mut Wake) {
        for upstream in object.dependencies().iter().filter_map(|id| self.record(id)) {
            let work = if upstream.object.is_terminating() { Work::Reconcile } else { Work::ReconcileSoon };
            wake.push(work(upstream.target()));
        }
    }

    /// Notes the status that a Record should have, and the keys that it has looked at.
    pub(super) fn set_status(
        &mut self,
        id: &RecordId,
        status: Arc<CompactStatus>,
        looked_at: &[KeyLocation],
        wake: &mut Wake,
    ) {
        let Some(entry) = self.records.get_mut(id) else { return };
        let was_ready = entry.shows_ready();
        // An equal status is shared, which saves its memory and makes later comparisons cheap.
        let after =
            [&entry.stored, &entry.latest].into_iter().find(|known| **known == status).cloned().unwrap_or(status);
        let before = std::mem::replace(&mut entry.latest, after.clone());
        self.subscribe(id, looked_at);
        let Some(entry) = self.record(id).filter(|_| !Arc::ptr_eq(&before, &after)) else { return };

        if was_ready != entry.shows_ready() || before.current.bucket != after.current.bucket {
            self.readiness_changed(id, wake);
        }
        if before.value != after.value {
            self.wake_topic(Topic::Answer(id), wake);
        }
        if before.retained_through != after.retained_through {
            self.wake_keys_written_by(id, wake);
        }
        if !claims_of(&before).map(as_others_see_it).eq(claims_of(&after).map(as_others_see_it)) {
            for (space, key) in claims_of(&before).chain(claims_of(&after)).filter_map(CompactClaim::location) {
                self.wake_key(space, key, Some(id), wake);
            }
        }
        let keys = |status| claims_of(status).map(|claim| (&claim.space, &claim.key));
        if !keys(&before).eq(keys(&after)) {
            wake.extend(
                claims_of(&before)
                    .filter_map(CompactClaim::location)
                    .map(|(space, _)| Work::ReconcileSpaceSoon(space.clone())),
            );
            self.wake_dependencies(&entry.object, wake);
            // Its shard is that of its keys.
            self.wake_dependants_soon(id, wake);
        }
        if before.current.key != after.current.key {
            // It may have come to want an orphan.
            wake.push(Work::ReconcileSpaceSoon(entry.object.space().clone()));
        }
    }

    /// Subscribes a Record to what its spec names, to what its status names, and to these further keys.
    pub(super) fn subscribe(&mut self, id: &RecordId, looked_at: &[KeyLocation]) {
        let Some(entry) = self.records.get_mut(id) else { return };
        let (object, subscriptions, space) = (&entry.object, &self.subscriptions, entry.object.space());
        let mut topics = vec![subscriptions.id(Topic::Space(space)), subscriptions.id(Topic::Kind(&object.spec.kind))];
        topics.extend(object.dependencies().iter().map(|upstream| subscriptions.id(Topic::Record(upstream))));
        topics.extend(object.bound_records().map(|source| subscriptions.id(Topic::Answer(&source))));
        topics.extend(object.config_maps().map(|name| subscriptions.id(Topic::ConfigMap(&name))));
        topics.extend(object.fleet().map(|name| subscriptions.id(Topic::Fleet(name))));
        topics.extend(object.secrets().map(|name| subscriptions.id(Topic::Secret(&name))));
        if !object.spec.secrets.is_empty() || object.spec.fleet_ref.is_some() || is_guest(object) {
            topics.push(subscriptions.id(Topic::Enrollment(space, object.key_parts())));
        }
        if object.spec.adopt || object.is_terminating() {
            topics.push(subscriptions.id(Topic::Rename(space, object.key_parts())));
        }
        if entry.store_is_full {
            topics.push(subscriptions.id(Topic::FullStore(space)));
        }
        let shown = entry.latest.current.key.as_deref().filter(|_| entry.latest.current.instance_id.is_none());
        let looked_at = looked_at.iter().map(|location| (&location.space, location.key.base()));
        for (space, key) in entry.claims().chain(shown.map(|key| (space, key))).chain(looked_at) {
            topics.extend([subscriptions.id(Topic::Space(space)), subscriptions.id(Topic::Key(space, key))]);
        }
        if let Some((space, _, key)) = entry.presence_key() {
            topics.extend(prefixes(key).map(|prefix| subscriptions.id(Topic::Prefix(space, prefix))));
        }
        topics.sort_unstable();
        topics.dedup();
        if *entry.topics != *topics {
            self.subscriptions.replace(id, &entry.topics, &topics);
            entry.topics = topics.into();
        }
    }

    /// Shows on a Record that its reconcile has failed in a way that left no status.
    pub(crate) fn reconcile_failed(&mut self, id: &RecordId, problem: &Problem, now: Timestamp) -> Wake {
        let mut wake = Wake::default();
        if let Some(entry) = self.record(id) {
            wake.push(Work::WriteStatus(entry.target()));
            let status = entry.latest.failed(&entry.object, problem, now);
            self.set_status(id, Arc::new(status), &[], &mut wake);
        }
        wake
    }

    /// The metadata to pin a write of the finalizer to, and whether that adds it. `None` if none is due.
    pub(crate) fn finalizer_write(&self, id: &RecordId) -> Option<(ObjectMeta, bool)> {
        let entry = self.record(id).filter(|_| !self.is_paused(id))?;
        Some((entry.metadata(), entry.finalizer_due()?))
    }

    /// The status to write now. If there is none, the error says how long one has to wait, if one does.
    pub(crate) fn begin_status_write(&mut self, id: &RecordId, now: Now) -> Result<StatusWrite, Option<Duration>> {
        let is_due = |entry: &RecordEntry| entry.latest != entry.stored && entry.is_live() && self.serves(entry);
        let due = self.record(id).is_some_and(is_due) && !self.is_paused(id);
        let entry = self.records.get_mut(id).filter(|_| due).ok_or(None)?;
        if let Some(wait) = entry.pace_status_write(now.instant) {
            return Err(Some(wait));
        }
        // News of its worker goes along, and so needs no write of its own.
        self.show_presence(id, now);
        let entry = self.records.get_mut(id).ok_or(None)?;
        entry.sent = Some(entry.latest.clone());
        let (object, before, status) = (entry.object.clone(), entry.stored.clone(), entry.latest.clone());
        Ok(StatusWrite { object, metadata: entry.metadata(), before, status })
    }

    /// Notes that the API server has taken a status. The write was pinned, so it changed nothing else.
    pub(crate) fn status_written(&mut self, write: &StatusWrite, version: String) -> Wake {
        let mut wake = Wake::default();
        let Some(entry) = self.records.get_mut(&write.object.id).filter(|it| it.object.uid == write.object.uid) else {
            return wake;
        };
        // The version stays the same if the server held this status already, in whatever spelling it returns.
        if entry.is_older_than(&version) || entry.resource_version == version {
            (entry.resource_version, entry.stored, entry.sent) = (version, write.status.clone(), None);
        }
        wake.extend((!entry.is_settled()).then(|| Work::Reconcile(entry.target())));
        self.wake_fleet_after(&write.object, |rest| rest.for_statuses, &mut wake);
        wake
    }
}
