//! One cluster and its replicator process, driven as the real driver drives it.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::cluster::Cluster;
use super::{Broker, FaultRates, SCOPE};
use crate::replication::member::{
    Action, Config, Ledger, Member, Notice, Now, Outcome, Publish, Share, Stamper, Summary, Write,
};
use crate::replication::protocol::policy::Capacity;
use crate::replication::protocol::wire::Dropped;
use crate::replication::protocol::{Identity, Kind, MemberName, Roster, SealingKey};

pub(super) const CAPACITY: Capacity =
    Capacity { objects: 100, bytes: 4 << 20, tombstones: 20, proposals: 30, proposal_bytes: 3 << 20 };

/// The state that is lost when the process is killed.
struct Process {
    member: Member,
    /// The last sequence that the feed delivered, if there is a feed.
    cursor: Option<u64>,
    publishes: VecDeque<Publish>,
    writes: VecDeque<Write>,
}

pub(super) struct Node {
    pub(super) name: MemberName,
    pub(super) cluster: Cluster,
    pub(super) roster: Roster,
    pub(super) sealing: [SealingKey; 2],
    pub(super) protected: BTreeSet<String>,
    pub(super) retention: Duration,
    pub(super) group_uid: String,
    pub(super) ledger: Ledger,
    pub(super) notices: Vec<Notice>,
    pub(super) shares: Vec<Share>,
    /// It cannot reach NATS.
    pub(super) cut: bool,
    /// It does nothing, and on waking carries on where it was.
    pub(super) paused: bool,
    process: Option<Process>,
}

impl Node {
    pub(super) fn new(name: &str, rng: &mut StdRng) -> Self {
        let identity = Identity::generate(rng);
        Self {
            name: name.parse().unwrap(),
            sealing: [identity.first_sealing_key(), identity.first_sealing_key()],
            cluster: Cluster::new(Stamper { group: "fleet".to_owned(), identity }),
            roster: Roster::default(),
            protected: BTreeSet::new(),
            retention: Duration::from_hours(24),
            ledger: Ledger::default(),
            group_uid: "first".to_owned(),
            notices: Vec::new(),
            shares: Vec::new(),
            cut: false,
            paused: false,
            process: None,
        }
    }

    pub(super) fn start(&mut self, now: Now, rng: &mut StdRng) {
        let config = Config {
            scope: SCOPE.to_owned(),
            group_uid: self.group_uid.clone(),
            me: self.name.clone(),
            stamper: self.cluster.stamper.clone(),
            sealing: self.sealing.clone(),
            roster: self.roster.clone(),
            protected: self.protected.clone(),
            tombstone_retention: self.retention,
            capacity: CAPACITY,
        };
        let ledger = Ledger::decode(&self.ledger.encode()).unwrap();
        let mut member = Member::new(config, ledger, StdRng::from_rng(rng), now);
        self.cluster.events.clear();
        for path in self.cluster.objects.keys() {
            member.observe(path, self.cluster.copy(path));
        }
        for kind in Kind::ALL {
            member.listed(kind);
        }
        self.process = Some(Process { member, cursor: None, publishes: VecDeque::new(), writes: VecDeque::new() });
    }

    pub(super) fn kill(&mut self) {
        self.process = None;
    }

    pub(super) fn stop(&mut self, broker: &mut Broker) {
        broker.publish(self.process.take().unwrap().member.final_heartbeat().unwrap());
    }

    /// The cluster is made anew, with nothing but the member's identity.
    pub(super) fn rebuild(&mut self) {
        self.kill();
        self.ledger = Ledger::default();
        self.cluster = Cluster::new(self.cluster.stamper.clone());
    }

    pub(super) fn is_running(&self) -> bool {
        self.process.is_some()
    }

    pub(super) fn has_writes_for_nats(&self) -> bool {
        self.process.as_ref().is_some_and(|process| !process.publishes.is_empty())
    }

    pub(super) fn summary(&self) -> Summary {
        self.process.as_ref().unwrap().member.summary()
    }

    pub(super) fn dropped(&self, reason: Dropped) -> usize {
        self.notices.iter().filter(|notice| **notice == Notice::Dropped { reason }).count()
    }

    pub(super) fn describe(&self) -> String {
        let copies = self.cluster.objects.iter().map(|(path, object)| format!("\n  {path} {:?}", object.stamp));
        let summary = self.process.as_ref().map(|process| process.member.summary());
        format!("{}: {summary:?}{}", self.name, copies.collect::<Vec<_>>().concat())
    }

    pub(super) fn drop_connection(&mut self) {
        if let Some(process) = &mut self.process {
            process.cursor = None;
            process.member.feed_closed();
        }
    }

    pub(super) fn tick(&mut self, now: Now, broker: &mut Broker, fault_rates: FaultRates, rng: &mut StdRng) {
        if self.cut {
            self.drop_connection();
        }
        let Some(process) = self.process.as_mut().filter(|_| !self.paused) else { return };
        process.member.set_time(now);
        let mut link = (!self.cut).then_some(broker);
        process.publish(link.as_deref_mut(), fault_rates, rng);
        if let Some(broker) = &link {
            process.read(broker, fault_rates, rng);
        }
        process.sync_with_cluster(&mut self.cluster, fault_rates, rng);
        for action in process.member.step() {
            match action {
                Action::Publish(publish) => process.publishes.push_back(publish),
                Action::Heartbeat(_) if rng.random_bool(fault_rates.loss) => {}
                Action::Heartbeat(publish) => drop(link.as_mut().map(|broker| broker.publish(publish))),
                Action::Write(write) => process.writes.push_back(*write),
                Action::Resnapshot => process.cursor = None,
                Action::Notify(notice) => self.notices.push(notice),
                Action::Share(share) => self.shares.push(share),
            }
        }
        // The ledger is saved with a delay, so a kill loses the last changes.
        if rng.random_bool(0.3)
            && let Some(ledger) = process.member.unsaved_ledger()
        {
            self.ledger = ledger.clone();
        }
    }
}

impl Process {
    fn publish(&mut self, mut broker: Option<&mut Broker>, fault_rates: FaultRates, rng: &mut StdRng) {
        while !rng.random_bool(fault_rates.delay)
            && let Some(publish) = self.publishes.pop_front()
        {
            let key = publish.key.clone();
            let arrives = broker.as_mut().filter(|_| !rng.random_bool(fault_rates.loss));
            let acknowledgement = arrives.and_then(|broker| broker.publish(publish));
            self.member.published(&key, acknowledgement.filter(|_| !rng.random_bool(fault_rates.loss)));
        }
    }

    fn read(&mut self, broker: &Broker, fault_rates: FaultRates, rng: &mut StdRng) {
        let snapshot = self.cursor.is_none();
        if snapshot {
            self.member.feed_opened();
        }
        let cursor = self.cursor.get_or_insert(0);
        while (snapshot || !rng.random_bool(fault_rates.delay / 2.0))
            && let Some(stored) = broker.after(*cursor)
        {
            *cursor = stored.sequence;
            if !rng.random_bool(fault_rates.loss / 4.0) {
                self.member.receive(stored.clone());
            }
        }
        if snapshot {
            self.member.caught_up();
        }
    }

    fn sync_with_cluster(&mut self, cluster: &mut Cluster, fault_rates: FaultRates, rng: &mut StdRng) {
        while !rng.random_bool(fault_rates.delay)
            && let Some(write) = self.writes.pop_front()
        {
            let path = write.path.clone();
            let failed = Outcome::Failed("timeout".to_owned());
            let outcome = if rng.random_bool(fault_rates.loss) { failed } else { cluster.write(write) };
            self.member.written(&path, outcome);
        }
        while !rng.random_bool(fault_rates.delay)
            && let Some((path, copy)) = cluster.events.pop_front()
        {
            self.member.observe(&path, copy);
        }
    }
}
