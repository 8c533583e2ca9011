//! The planner in a simulated world: seeded histories of edits, deletions, foreign writes, stale caches, lost
//! requests, lost acknowledgements and crashes.
//!
//! Each of the planner's writes is checked as it lands, and each history is then run to its end with no more faults.
//! `SPLITKEY_MODEL_SEED` sets the first seed.

mod bucket;
mod checks;
mod operator;

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::bucket::{Bucket, Origin};
use super::{Half, KeyLocation, PersistedState};
use crate::api::ObjectName;
use crate::api::v1alpha1::{ConflictPolicy, ProviderMode, RemovalPolicy};
use crate::contract::{Form, RecordKey};

const HISTORIES: u64 = 10_000;
const EVENTS: usize = 40;
const NAMES: [&str; 3] = ["x", "y", "z"];
/// Few enough that Records collide, and return to keys that they had.
const DEVICES: [&str; 4] = ["a", "b", "c", "d"];
const SPACES: [&str; 2] = ["one", "two"];

#[derive(Clone, Debug, PartialEq)]
struct Spec {
    space: &'static str,
    mode: ProviderMode,
    device: &'static str,
    /// Of a kind whose key has the instance id in it, and which is replaced when the value's parity changes.
    per_instance: bool,
    value: u8,
    conflict: ConflictPolicy,
    removal: RemovalPolicy,
    adopt: bool,
    delete_first: bool,
}

/// An object in the API server.
#[derive(Clone, Debug)]
struct Object {
    uid: u32,
    generation: i64,
    spec: Spec,
    terminating: bool,
    status: PersistedState,
}

struct World {
    random: StdRng,
    objects: BTreeMap<&'static str, Object>,
    bucket: Bucket,
    operator: operator::Memory,
    /// The keys that some object has let go under `Retain`, or left to a successor.
    retained: Vec<KeyLocation>,
    uids: u32,
}

fn location(space: &str, mode: ProviderMode, base: &str) -> KeyLocation {
    KeyLocation { space: ObjectName::new("ns", space), mode, key: RecordKey::from_base(base, Form::Split).unwrap() }
}

impl World {
    fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            objects: BTreeMap::new(),
            bucket: Bucket::default(),
            operator: operator::Memory::default(),
            retained: Vec::new(),
            uids: 0,
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn random_event(&mut self) {
        let name = self.pick(&NAMES);
        match self.random.random_range(0..100) {
            0..22 => self.edit(name),
            22..26 => self.delete(name),
            26..30 => self.foreign_write(),
            30..40 => self.bucket.answer_all(),
            40..48 => self.write_status(name),
            48..53 => self.crash(),
            53..62 => self.sync_caches(),
            _ => self.reconcile_with_faults(name),
        }
    }

    fn edit(&mut self, name: &'static str) {
        let Some(mut object) = self.objects.get(name).cloned() else { return self.create(name) };
        let spec = &mut object.spec;
        match self.random.random_range(0..12) {
            0..4 => spec.device = self.pick(&DEVICES),
            4..7 => spec.value = self.random.random_range(0..4),
            7 => spec.space = self.pick(&SPACES),
            8 => spec.mode = self.pick(&[ProviderMode::Live, ProviderMode::Local]),
            9 => spec.per_instance ^= true,
            _ => self.choose_policies(spec),
        }
        object.generation += 1;
        self.objects.insert(name, object);
    }

    fn create(&mut self, name: &'static str) {
        let mut spec = Spec {
            space: SPACES[0],
            mode: ProviderMode::Live,
            device: self.pick(&DEVICES),
            per_instance: self.random.random_bool(0.2),
            value: self.random.random_range(0..4),
            conflict: ConflictPolicy::Halt,
            removal: RemovalPolicy::Delete,
            adopt: false,
            delete_first: false,
        };
        self.choose_policies(&mut spec);
        self.uids += 1;
        self.objects.insert(
            name,
            Object { uid: self.uids, generation: 1, spec, terminating: false, status: PersistedState::default() },
        );
    }

    fn choose_policies(&mut self, spec: &mut Spec) {
        spec.conflict = if self.random.random_bool(0.25) { ConflictPolicy::Revert } else { ConflictPolicy::Halt };
        spec.removal = if self.random.random_bool(0.2) { RemovalPolicy::Retain } else { RemovalPolicy::Delete };
        spec.adopt = self.random.random_bool(0.2);
        spec.delete_first = spec.removal == RemovalPolicy::Delete && self.random.random_bool(0.3);
    }

    fn delete(&mut self, name: &str) {
        if let Some(object) = self.objects.get_mut(name).filter(|object| !object.terminating) {
            object.terminating = true;
            object.generation += 1;
        }
    }

    fn foreign_write(&mut self) {
        let location = location(SPACES[0], ProviderMode::Live, &format!("k.{}", self.pick(&DEVICES)));
        let value = self.random.random_bool(0.8).then(|| self.random.random_range(0..4));
        self.bucket.put(&location, Half::Spec, value, Origin::Stranger);
    }

    /// With no more faults, runs everything until a whole round changes nothing.
    fn settle(&mut self) {
        for _ in 0..50 {
            let before = (self.bucket.last_revision(), self.statuses());
            for name in NAMES {
                self.sync_caches();
                self.reconcile(name);
                self.write_status(name);
                self.bucket.answer_all();
            }
            if before == (self.bucket.last_revision(), self.statuses()) {
                return;
            }
        }
        panic!("it never comes to rest");
    }

    fn statuses(&self) -> Vec<PersistedState> {
        self.objects.values().map(|object| object.status.clone()).collect()
    }
}

/// Names the seed if its history fails.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the history with seed {}", self.0);
        }
    }
}

#[test]
fn every_history_ends_with_exactly_the_declared_and_retained_keys() {
    let mut writes = 0;
    let first = std::env::var("SPLITKEY_MODEL_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in (first..first + HISTORIES).map(Seed) {
        let mut world = World::new(seed.0);
        for _ in 0..EVENTS {
            world.random_event();
        }
        world.settle();
        checks::at_rest(&world);

        // A restart finds nothing to do.
        let before = (world.bucket.last_revision(), world.statuses());
        world.crash();
        world.settle();
        assert_eq!((world.bucket.last_revision(), world.statuses()), before);
        writes += before.0;
    }
    assert!(writes > 5 * HISTORIES, "the histories are too quiet to show anything: {writes} writes");
}
