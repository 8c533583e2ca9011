//! Real members, with real signatures and sealing, on a simulated bucket, network, clock and clusters.
//!
//! Everything random comes from one seed, so a failure names the seed that repeats it.

mod broker;
mod cluster;
mod deletions;
mod merges;
mod node;
mod random;
mod release;
mod scenarios;
mod trust;

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;

use self::broker::Broker;
use self::node::Node;
use super::member::{Health, Now};
use super::protocol::{Path, Peer, Roster};

const SCOPE: &str = "splitkey_group_demo_fleet";
const TICK: Duration = Duration::from_millis(100);

const EU: usize = 0;
const US: usize = 1;
const AP: usize = 2;

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

/// The network's faults, each as a probability per message.
#[derive(Clone, Copy, Default)]
struct FaultRates {
    loss: f64,
    delay: f64,
}

struct Simulation {
    seed: u64,
    rng: StdRng,
    elapsed: Duration,
    fault_rates: FaultRates,
    broker: Broker,
    nodes: Vec<Node>,
}

impl Simulation {
    /// Three members that list each other, none of them running.
    fn stopped(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut nodes: Vec<_> = ["eu", "us", "ap"].into_iter().map(|name| Node::new(name, &mut rng)).collect();
        let peer = |node: &Node| Peer { key: node.cluster.stamper.identity.public_key(), read_only: false };
        let roster = Roster(nodes.iter().map(|node| (node.name.clone(), peer(node))).collect());
        for node in &mut nodes {
            node.roster = roster.clone();
        }
        Self {
            seed,
            rng,
            elapsed: Duration::ZERO,
            fault_rates: FaultRates::default(),
            broker: Broker::default(),
            nodes,
        }
    }

    /// Three members in step, with `eu` as their master.
    fn new() -> Self {
        let mut sim = Self::stopped(0);
        sim.start(EU);
        sim.until("eu is master", |sim| sim.master() == Some(EU));
        sim.start(US);
        sim.start(AP);
        sim.settle();
        sim
    }

    fn now(&self) -> Now {
        Now { uptime: self.elapsed, since_unix_epoch: Duration::from_hours(500_000) + self.elapsed }
    }

    /// Starts a member, or kills it and starts it again.
    fn start(&mut self, node: usize) {
        let now = self.now();
        self.nodes[node].start(now, &mut self.rng);
    }

    /// Changes every member's `members` and restarts those that are running.
    fn change_roster(&mut self, change: impl Fn(&mut Roster)) {
        for node in 0..self.nodes.len() {
            change(&mut self.nodes[node].roster);
            if self.nodes[node].is_running() {
                self.start(node);
            }
        }
    }

    /// NATS comes back with nothing.
    fn lose_bucket(&mut self) {
        self.broker.empty();
        self.nodes.iter_mut().for_each(Node::drop_connection);
    }

    fn tick(&mut self) {
        self.elapsed += TICK;
        let now = self.now();
        for node in &mut self.nodes {
            node.tick(now, &mut self.broker, self.fault_rates, &mut self.rng);
        }
    }

    fn run(&mut self, seconds: u64) {
        let end = self.elapsed + Duration::from_secs(seconds);
        while self.elapsed < end {
            self.tick();
        }
    }

    /// Runs until `holds`, and returns how long that took.
    fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> Duration {
        let start = self.elapsed;
        while !holds(self) {
            let state = || self.nodes.iter().map(Node::describe).collect::<Vec<_>>().join("\n");
            assert!(self.elapsed < start + Duration::from_mins(3), "seed {}: never: {what}\n{}", self.seed, state());
            self.tick();
        }
        self.elapsed.saturating_sub(start)
    }

    /// Runs until every member that can reach NATS has nothing left to do, and has had time to say so.
    fn settle(&mut self) {
        let in_sync = |sim: &Self| sim.connected().all(|node| node.summary().health == Health::InSync);
        self.run(3);
        self.until("the members are in sync", in_sync);
        self.run(2);
        self.until("the members stay in sync", in_sync);
        // An edit may go without a word only if it had reached another cluster, and was replaced there.
        let mut overwritten = self.nodes.iter().flat_map(|node| &node.cluster.overwritten);
        let lost = overwritten.find(|edit| !self.nodes.iter().any(|node| node.cluster.received.contains(*edit)));
        assert_eq!(lost, None, "seed {}: an edit was lost in silence", self.seed);
    }

    fn connected(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_running() && !node.cut && !node.paused)
    }

    /// The master that every connected member follows.
    fn master(&self) -> Option<usize> {
        let follow = |name| self.connected().all(|node| node.summary().master.as_ref() == Some(name));
        self.nodes.iter().position(|node| follow(&node.name))
    }

    fn put(&mut self, node: usize, object: &str, value: &str) {
        self.nodes[node].cluster.put(&path(object), value);
    }

    fn annotate(&mut self, node: usize, object: &str, key: &str, value: &str) {
        self.nodes[node].cluster.annotate(&path(object), key, value);
    }

    /// An annotation of the object in each cluster, or a dash.
    fn annotations(&self, object: &str, key: &str) -> Vec<&str> {
        let found = self.nodes.iter().map(|node| node.cluster.objects.get(&path(object))?.content.annotations.get(key));
        found.map(|value| value.map_or("-", String::as_str)).collect()
    }

    fn delete_everywhere(&mut self, node: usize, object: &str) {
        self.nodes[node].cluster.delete_everywhere(&path(object));
    }

    /// The object's value in each cluster, or a dash.
    fn values(&self, object: &str) -> Vec<&str> {
        self.nodes.iter().map(|node| node.cluster.value(&path(object)).unwrap_or("-")).collect()
    }
}
