//! The operator's queues and I/O, done in memory: one Space, its bucket, and an API server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use serde_json::{Value, json};

use super::fleet::Fleet;
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::api::{FINALIZER, ObjectName};
use crate::contract::{Part, Revision};
use crate::index::*;
use crate::lifecycle::{BucketId, InstanceId, KeyLocation, RecordId, WriterHeaders};
use crate::record::{Prepared, RecordObject, ValueCache, ValueSources};

pub(super) const NAMESPACE: &str = "shop";
/// Timers up to this long are part of coming to rest.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Queue {
    Deliveries,
    Finalizers,
    Statuses,
    Presence,
    Fleets,
}

pub(super) struct Operator {
    pub(super) index: Index,
    pub(super) now: Now,
    pub(super) session: SessionId,
    /// The Records in the API server.
    pub(super) objects: BTreeMap<RecordId, Value>,
    pub(super) keys: BTreeMap<String, KeyEntry>,
    pub(super) fleet: Fleet,
    sources: ValueSources,
    values: ValueCache,
    due: BTreeSet<(Queue, RecordId)>,
    is_lost: fn(&Work) -> bool,
    /// Counts everything that is written anywhere.
    clock: u64,
    revision: u64,
}

pub(super) fn space_name() -> ObjectName {
    ObjectName::new(NAMESPACE, "demo")
}

pub(super) fn space(generation: u64, suspend: bool) -> Space {
    let metadata = json!({"namespace": NAMESPACE, "name": "demo", "generation": generation, "finalizers": [FINALIZER]});
    let (spec, status) = (
        json!({"nats": {"servers": []}, "suspend": suspend}),
        json!({"bucket": {"name": "b", "created": "1", "managed": true}}),
    );
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

fn the_fleet() -> (Queue, RecordId) {
    (Queue::Fleets, RecordId::new("Fleet", NAMESPACE, "lamps"))
}

fn bucket() -> BucketId {
    BucketId("b@1".into())
}

impl Operator {
    pub(super) fn new(is_lost: fn(&Work) -> bool) -> Self {
        let config = Config { cluster: "test".into(), serves: Box::new(|_| true), watches: Box::new(|_| true) };
        let mut index = Index::new(config);
        drop(index.set_space(&space_name(), Some(space(0, false))));
        drop(index.fleets_listed());
        let session = index.start_session(&space_name(), &Arc::new(space(0, false)));
        let (objects, keys, sources, due) = Default::default();
        let mut operator = Self {
            index,
            now: Now::from_clocks(),
            session,
            objects,
            keys,
            fleet: Fleet::default(),
            sources,
            values: ValueCache::default(),
            due,
            is_lost,
            clock: 0,
            revision: 0,
        };
        operator.open_bucket();
        operator
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn pass(&mut self, time: Duration) {
        self.now = Now { instant: self.now.instant + time, timestamp: self.now.timestamp + time };
    }

    pub(super) fn update(&mut self, transition: impl FnOnce(&mut Index) -> Wake) {
        let wake = transition(&mut self.index);
        self.wake(wake);
    }

    fn wake(&mut self, wake: Wake) {
        let is_lost = self.is_lost;
        self.due.extend(wake.into_iter().filter(|work| !is_lost(work)).filter_map(|work| match work {
            Work::Reconcile(target) | Work::ReconcileSoon(target) => Some((Queue::Deliveries, target.id)),
            Work::WriteFinalizer(target) => Some((Queue::Finalizers, target.id)),
            Work::WriteStatus(target) | Work::WriteStatusAfter(target, _) => Some((Queue::Statuses, target.id)),
            Work::UpdatePresence(target) => Some((Queue::Presence, target.id)),
            Work::ReconcileFleet(..) => Some(the_fleet()),
            _ => None,
        }));
    }

    // The outside.

    /// Stores a Record, or removes it once it is deleted and has no finalizer, and has the watch report that.
    pub(super) fn store(&mut self, id: &RecordId, object: Value) {
        if !object["metadata"]["deletionTimestamp"].is_null() && object["metadata"]["finalizers"].is_null() {
            self.objects.remove(id);
            return self.update(|index| index.remove_record(id));
        }
        let decoded = serde_json::from_str(&object.to_string()).unwrap();
        let (record, status) = RecordObject::decode(decoded, RecordObject::GENERIC, None).unwrap();
        let (version, now) = (self.tick().to_string(), self.now.instant);
        self.objects.insert(id.clone(), object);
        self.update(|index| index.apply_record(record, version, status.into(), Source::Watch, now));
    }

    pub(super) fn set_config_map(&mut self, text: Option<&str>) {
        let (name, now) = (ObjectName::new(NAMESPACE, "settings"), self.now.instant);
        let object = json!({"metadata": {"resourceVersion": self.tick().to_string()}, "data": {"value": text}});
        let data = serde_json::from_value::<ConfigMap>(object).ok().filter(|_| text.is_some());
        self.sources.config_maps = data.map(|data| (name.clone(), Arc::new(data.into()))).into_iter().collect();
        self.update(|index| index.config_map_changed(&name, now));
    }

    fn write_key(&mut self, key: &str, value: Option<&[u8]>, writer: Option<(WriterHeaders, Part)>) -> KeyEntry {
        self.revision += 1;
        let entry = KeyEntry::new(key, Revision::new(self.revision), value, writer);
        self.keys.insert(key.to_owned(), entry.clone());
        entry
    }

    /// A write by a worker or a stranger.
    pub(super) fn put(&mut self, key: &str, value: Option<&Value>) {
        let entry = self.write_key(key, value.map(Value::to_string).as_deref().map(str::as_bytes), None);
        self.update(|index| index.key_changed(&space_name(), ProviderMode::Live, &bucket(), key, entry));
    }

    pub(super) fn begin_resync(&mut self) {
        self.update(|index| index.begin_resync(&space_name(), ProviderMode::Live, &bucket()));
    }

    pub(super) fn open_bucket(&mut self) {
        let mut view = BucketView::new(bucket(), BucketReport { max_message: usize::MAX, ..BucketReport::default() });
        for (key, entry) in &self.keys {
            self.index.add_to_view(&mut view, (&space_name(), ProviderMode::Live), key, entry.clone());
        }
        self.set_bucket_state(BucketState::Open(view));
    }

    pub(super) fn set_bucket_state(&mut self, state: BucketState) {
        let wake = self.index.set_bucket_state(&self.session, ProviderMode::Live, state);
        self.wake(wake);
    }

    // The queues.

    /// Does a few pieces of the work that is due, in any order, or else all of it. Returns whether it did all.
    pub(super) fn do_some_work(&mut self, rng: &mut StdRng) -> bool {
        let all = rng.random_bool(0.4);
        for _ in 0..if all { 5_000 } else { rng.random_range(0..8) } {
            if self.due.is_empty() && self.fleet.is_waiting {
                self.reconcile_fleet();
            }
            let Some(next) = self.due.iter().choose(rng).cloned() else { break };
            self.due.remove(&next);
            self.run(next.0, &next.1);
        }
        assert!(!all || self.due.is_empty(), "the work never ends: {:?}", self.due);
        all
    }

    /// Fails if any queue would find something to do for a Record or a Fleet that it was not given.
    pub(super) fn check_at_rest(&mut self) -> Result<(), String> {
        let shown = self.fleet.shown.clone();
        self.reconcile_fleet();
        if self.fleet.shown != shown {
            return Err(format!("nothing woke the Fleet\nfrom {shown}\nto   {}", self.fleet.shown));
        }
        for id in self.objects.keys().cloned().collect::<Vec<_>>() {
            let state = |this: &Self| (this.revision, this.objects.get(&id).cloned());
            let before = state(self);
            for queue in [Queue::Presence, Queue::Deliveries, Queue::Finalizers, Queue::Statuses] {
                self.run(queue, &id);
            }
            if let after = state(self)
                && after != before
            {
                return Err(format!("nothing woke {id}\nfrom {}\nto   {}", json!(before), json!(after)));
            }
        }
        Ok(())
    }

    fn run(&mut self, queue: Queue, id: &RecordId) {
        let again = match queue {
            Queue::Deliveries => self.reconcile(id),
            Queue::Finalizers => self.write_finalizer(id),
            Queue::Statuses => self.write_status(id),
            Queue::Fleets => {
                self.reconcile_fleet();
                None
            }
            Queue::Presence => {
                let now = self.now;
                self.update(|index| index.update_presence(id, now));
                None
            }
        };
        if let Some(delay) = again.filter(|delay| *delay <= PATIENCE) {
            self.pass(delay + Duration::from_millis(1));
            self.due.insert((queue, id.clone()));
        }
    }

    fn write_finalizer(&mut self, id: &RecordId) -> Option<Duration> {
        let ((_, present), mut object) = self.index.finalizer_write(id).zip(self.objects.get(id).cloned())?;
        object["metadata"]["finalizers"] = json!(present.then_some([FINALIZER]));
        self.store(id, object);
        None
    }

    fn write_status(&mut self, id: &RecordId) -> Option<Duration> {
        let write = match self.index.begin_status_write(id, self.now) {
            Ok(write) => write,
            Err(wait) => return wait,
        };
        let version = self.tick().to_string();
        self.objects.get_mut(id)?["status"] = json!(*write.status);
        self.update(|index| index.status_written(&write, version));
        None
    }

    fn reconcile(&mut self, id: &RecordId) -> Option<Duration> {
        let mut attempt = ReconcileState::default();
        for _ in 0..64 {
            let (inputs, wake) = self.index.begin_step(id);
            self.wake(wake);
            let StepInputs { object, definition, mut sources, .. } = inputs?;
            sources.config_maps.clone_from(&self.sources.config_maps);
            let (prepared, spare) =
                (self.values.prepare(object.clone(), definition.clone(), &sources), u128::from(self.tick()));
            let made = |it: &Prepared| format!("{:?}", (&it.desired, &it.body, &it.membership, it.source_version));
            assert_eq!(made(&prepared), made(&Prepared::new(object, definition, &sources)), "the cache is wrong");
            let (outcome, wake) = self.index.decide(&prepared, &attempt, InstanceId(spare.to_be_bytes()), self.now);
            self.wake(wake);
            match outcome.decision {
                Decision::Stop(after) => return after,
                Decision::Verify(location) => {
                    self.read_status(id, &location);
                    let revision = self.keys.get(&location.key.spec()).map_or(Revision::NONE, KeyEntry::revision);
                    attempt.verified.insert(location, revision);
                }
                Decision::ReadStatus(location) => self.read_status(id, &location),
                Decision::ReadSpec(location) => {
                    let body = self.keys[&location.key.spec()].entry.body;
                    attempt.spec_value =
                        Some((if let crate::lifecycle::Body::Json(it) = body { Some(it) } else { None }, None));
                }
                Decision::Write(write) => {
                    let (key, part) = write.key();
                    assert_eq!(self.keys.get(&key).map_or(Revision::NONE, KeyEntry::revision), write.expected);
                    let entry = self.write_key(&key, write.value().as_deref(), Some((write.writer.clone(), part)));
                    assert_eq!(KeyEntry::written(&write, entry.revision()).entry, entry.entry);
                    let (_, wake) = self.index.key_written(&write, &bucket(), entry, self.now.instant);
                    self.wake(wake);
                }
            }
        }
        panic!("the reconcile of {id} never ends");
    }

    fn read_status(&mut self, reader: &RecordId, location: &KeyLocation) {
        let key = location.key.status().unwrap();
        let entry = self.keys.get(&key).cloned();
        let known = entry.as_ref().map_or(Revision::NONE, KeyEntry::revision);
        self.update(|index| index.key_read(reader, (location, &bucket()), &key, Some(known), entry));
    }
}
