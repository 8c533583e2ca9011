//! Random edits under random faults. `SPLITKEY_SIMULATION_SEEDS=FROM..TO` runs other seeds than the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{FaultRates, Simulation, path};
use crate::replication::member::Problem;
use crate::replication::protocol::SealingKey;

const OBJECTS: [&str; 5] = ["configmap/a", "configmap/b", "configmap/kept", "secret/c", "secret/kept"];
const ROUNDS: u32 = 120;

fn seeds() -> std::ops::Range<u64> {
    std::env::var("SPLITKEY_SIMULATION_SEEDS").map_or(0..8, |range| {
        let (from, to) = range.split_once("..").expect("a range such as 0..100");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

#[test]
fn members_converge_under_loss_delay_partition_and_crashes() {
    for seed in seeds() {
        let mut sim = Simulation::stopped(seed);
        sim.fault_rates = FaultRates { loss: 0.04, delay: 0.3 };
        for node in 0..sim.nodes.len() {
            sim.nodes[node].retention = Duration::from_secs(25);
            sim.start(node);
        }
        let mut written = BTreeSet::new();
        for round in 0..ROUNDS {
            written.extend(sim.use_at_random(round));
            sim.fault_at_random();
            sim.run(1);
        }
        sim.heal();
        sim.until("every cluster holds the same", Simulation::has_converged);
        sim.check_history(&written);
        sim.check_rest();
    }
}

/// Every member edits its own key of one object, and the shared key, while an original comes and goes.
#[test]
fn no_edit_is_lost_and_copies_follow_their_original_under_faults() {
    for seed in seeds().filter(|seed| seed % 2 == 0) {
        let (mut sim, object, original) = (Simulation::stopped(seed), path("secret/kept"), "configmap/original");
        (0..sim.nodes.len()).for_each(|node| sim.start(node));
        sim.put(0, "secret/kept", "first");
        sim.settle();
        sim.fault_rates = FaultRates { loss: 0.04, delay: 0.3 };
        let mut last = BTreeMap::new();
        for round in 0..ROUNDS {
            let (node, value) = (sim.rng.random_range(0..sim.nodes.len()), round.to_string());
            match sim.rng.random_range(0..10) {
                0 => sim.create_original(original),
                1 => sim.nodes[0].cluster.set(&path(original), None),
                2 | 3 => sim.put(node, "secret/kept", &value),
                _ => {
                    sim.nodes[node].cluster.put_key(&object, &node.to_string(), &value);
                    last.insert(node.to_string(), value);
                }
            }
            sim.fault_at_random();
            sim.run(1);
        }
        sim.heal();
        for (index, node) in sim.nodes.iter().enumerate() {
            let (key, kept) = (index.to_string(), node.cluster.kept.values());
            let mut holders = kept.chain([&sim.nodes[0].cluster.objects[&object].content]);
            assert!(holders.any(|content| content.data.get(&key) == last.get(&key)), "seed {seed}: {} lost", node.name);
        }
        assert_eq!(sim.values(original), [sim.values(original)[0]; 3], "seed {seed}");
        assert_eq!(sim.nodes[0].cluster.deleted, [], "seed {seed}: the source's own object was deleted");
        sim.check_rest();
    }
}

impl Simulation {
    /// Returns the value that was written, if one was.
    fn use_at_random(&mut self, round: u32) -> Option<String> {
        let node = self.rng.random_range(0..self.nodes.len());
        let object = *OBJECTS.choose(&mut self.rng)?;
        let value = format!("plaintext-{round}");
        match self.rng.random_range(0..10) {
            0 | 1 if !object.ends_with("kept") => self.delete_everywhere(node, object),
            // With the bucket lost as well, the last copy to go would take the object with it.
            2 if !object.ends_with("kept") => self.nodes[node].cluster.set(&path(object), None),
            // Only this cluster writes this key, so only a deletion can make its edit lose.
            8 | 9 if self.nodes[node].cluster.objects.contains_key(&path(object)) => {
                self.nodes[node].cluster.put_key(&path(object), &node.to_string(), &value);
                return Some(value);
            }
            3..8 => {
                self.put(node, object, &value);
                return Some(value);
            }
            _ => {}
        }
        None
    }

    fn fault_at_random(&mut self) {
        let index = self.rng.random_range(0..self.nodes.len());
        let node = &mut self.nodes[index];
        match self.rng.random_range(0..100) {
            0..5 => node.cut = true,
            5..9 => node.paused = true,
            9..13 => node.kill(),
            13..15 => {
                node.sealing = [SealingKey::generate(&mut self.rng), node.sealing[0].clone()];
                self.start(index);
            }
            15 if self.seed % 2 == 1 => self.lose_bucket(),
            16..40 => self.mend(index),
            _ => {}
        }
    }

    fn mend(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        (node.cut, node.paused) = (false, false);
        if !node.is_running() {
            self.start(index);
        }
    }

    fn heal(&mut self) {
        self.fault_rates = FaultRates::default();
        (0..self.nodes.len()).for_each(|node| self.mend(node));
        // Long enough for two rounds of comparing digests, and for the last tombstone to expire.
        self.run(70);
        self.settle();
    }

    /// Each object is the same everywhere, except where a member says that it holds it aside or has lost it.
    fn has_converged(&self) -> bool {
        OBJECTS.map(path).iter().all(|object| {
            let excused = |problem: &Problem| matches!(problem, Problem::HeldAside | Problem::Lost);
            let nodes = self.nodes.iter().filter(|node| !node.summary().problems.get(object).is_some_and(excused));
            nodes.map(|node| Some(&node.cluster.objects.get(object)?.content.data)).collect::<BTreeSet<_>>().len() <= 1
        })
    }

    fn check_history(&self, written: &BTreeSet<String>) {
        let seed = self.seed;
        let mut values = BTreeMap::new();
        for node in &self.nodes {
            let mut highest = BTreeMap::new();
            for (path, version, value) in &node.cluster.stamped {
                assert!(value.values().all(|it| written.contains(it)), "seed {seed}: nobody wrote {value:?}");
                assert_eq!(*values.entry((path, version)).or_insert(value), value, "seed {seed}: {path} at {version}");
                assert!(
                    highest.insert(path, version) <= Some(version),
                    "seed {seed}: {} stepped back on {path}",
                    node.name
                );
            }
            let kept = node.cluster.deleted.iter().find(|path| path.name() == "kept");
            assert_eq!(kept, None, "seed {seed}: {} deleted what nobody asked it to", node.name);
        }
        assert!(values.len() >= 5, "seed {seed}: too little was replicated to show anything");
        let secrets = self.broker.wire.iter().filter(|stored| stored.key.contains(".secret."));
        let leaks = |bytes: &bytes::Bytes| bytes.windows(9).any(|window| window == b"plaintext");
        assert!(!secrets.filter_map(|stored| stored.value.as_ref()).any(leaks), "seed {seed}: NATS saw a Secret");
    }

    /// Once they agree, the members write nothing but heartbeats, and leave no proposal behind.
    fn check_rest(&mut self) {
        let activity = |sim: &Self| {
            let published = sim.broker.wire.iter().filter(|stored| !stored.key.starts_with("member.")).count();
            (published, sim.nodes.iter().map(|node| (node.cluster.writes, node.summary())).collect::<Vec<_>>())
        };
        let before = activity(self);
        self.run(12);
        assert_eq!(activity(self), before, "seed {}", self.seed);
        assert_eq!(self.broker.keys("proposal."), [""; 0], "seed {}", self.seed);
    }
}
