//! Which faults strike when: a pure function of the seed.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Longer than a Lease lasts, with time for the next leader to write.
const PAST_THE_LEASE: Duration = Duration::from_secs(16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Leader(Signal),
    Standby(Signal),
    /// The leader is paused until the other has taken over.
    LeaderOutlivesLease,
    /// The leader dies, and its last writes reach NATS only once its Lease has run out.
    WritesFromTheGrave,
    /// The leader's writes are held up, and a stranger's writes to the same keys arrive first.
    WritesOvertaken,
    NatsNode(usize, Signal),
    ApiServerRestart,
    BucketDeleted,
    WorkerRestart,
    Link(Link, Trouble),
    /// etcd goes back to an older copy, its revision included, while the operators go on running.
    EtcdRestored,
    /// All three nodes go back to older copies.
    NatsRestored,
    /// The bucket refuses every write, for lack of room.
    StoreFull,
    /// One NATS node loses the other two, and keeps its clients.
    NatsPartition(usize),
    /// The next agent that changes its files is killed meanwhile.
    AgentKilled,
    /// New CRDs, and then new operators, one after the other.
    Upgrade,
}

/// Which faults a workload gets. Plain Records get no restores, since their checker takes a key that goes back for a fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mix {
    Records,
    Fleet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Signal {
    Kill,
    Terminate,
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    OperatorsToNats,
    LeaderToApiServer,
    WorkersToNats,
    /// Of the devices whose number is even, or odd.
    HalfOfDevicesToNats(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    Cut,
    Delay,
    /// Nothing passes, and neither side is told.
    Partition,
    /// Requests arrive, and their answers are lost.
    DropAcknowledgements,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Planned {
    pub(super) fault: Fault,
    /// From the start of its burst.
    pub(super) after: Duration,
    pub(super) lasts: Duration,
}

impl Planned {
    pub(super) const UPGRADE: Self = Self { fault: Fault::Upgrade, after: Duration::ZERO, lasts: Duration::ZERO };
}

/// What a fault takes hold of. A burst has at most one fault for each, lest one's healing undo another.
#[derive(PartialEq, Eq)]
enum Target {
    Leader,
    Standby,
    Node(usize),
    ApiServer,
    Bucket,
    Workers,
    Routes,
    Link(Link),
}

impl Fault {
    fn targets(self) -> Vec<Target> {
        match self {
            Self::Leader(_) | Self::LeaderOutlivesLease => vec![Target::Leader],
            Self::WritesFromTheGrave => vec![Target::Leader, Target::Link(Link::OperatorsToNats)],
            Self::WritesOvertaken => vec![Target::Link(Link::OperatorsToNats)],
            Self::Standby(_) => vec![Target::Standby],
            Self::NatsNode(node, _) => vec![Target::Node(node)],
            Self::ApiServerRestart | Self::EtcdRestored => vec![Target::ApiServer],
            Self::BucketDeleted | Self::StoreFull => vec![Target::Bucket],
            Self::WorkerRestart | Self::AgentKilled => vec![Target::Workers],
            Self::Link(Link::HalfOfDevicesToNats(_), _) => vec![Target::Link(Link::WorkersToNats)],
            Self::Link(link, _) => vec![Target::Link(link)],
            Self::NatsRestored => vec![Target::Node(0), Target::Node(1), Target::Node(2), Target::Bucket],
            Self::NatsPartition(_) => vec![Target::Routes],
            Self::Upgrade => vec![Target::Leader, Target::Standby, Target::ApiServer],
        }
    }

    fn may_end_the_leader(self) -> bool {
        self != Self::Leader(Signal::Pause) && self.targets().contains(&Target::Leader)
            || self == Self::ApiServerRestart
    }
}

fn draw(rng: &mut StdRng, mix: Mix) -> Planned {
    let signal = *[Signal::Kill, Signal::Terminate, Signal::Pause].choose(rng).unwrap();
    let troubles = [Trouble::Cut, Trouble::Delay, Trouble::Partition, Trouble::DropAcknowledgements];
    let trouble = *troubles.choose(rng).unwrap();
    let mut weighted = vec![
        (Fault::Leader(signal), 12),
        (Fault::Standby(signal), 4),
        (Fault::LeaderOutlivesLease, 2),
        (Fault::WritesFromTheGrave, 4),
        (Fault::WritesOvertaken, 6),
        (Fault::NatsNode(rng.random_range(0..3), signal), 14),
        (Fault::ApiServerRestart, 2),
        (Fault::BucketDeleted, 3),
        (Fault::WorkerRestart, 5),
        (Fault::Link(Link::OperatorsToNats, trouble), 20),
        (Fault::Link(Link::LeaderToApiServer, trouble), 18),
        (Fault::Link(Link::WorkersToNats, trouble), 12),
    ];
    if mix == Mix::Fleet {
        weighted.retain(|(fault, _)| *fault != Fault::WritesOvertaken);
        weighted.extend([
            (Fault::Link(Link::HalfOfDevicesToNats(rng.random_range(0..2)), trouble), 6),
            (Fault::EtcdRestored, 4),
            (Fault::NatsRestored, 6),
            (Fault::StoreFull, 8),
            (Fault::NatsPartition(rng.random_range(0..3)), 8),
            (Fault::AgentKilled, 12),
            (Fault::Upgrade, 5),
        ]);
    }
    let fault = weighted.choose_weighted(rng, |(_, weight)| *weight).unwrap().0;
    let [after, lasts] = [0..2000, 300..3500].map(|range| Duration::from_millis(rng.random_range(range)));
    let lasts = match fault {
        Fault::LeaderOutlivesLease | Fault::WritesFromTheGrave => PAST_THE_LEASE,
        // Some outlast the 4 to 9 s after which the other nodes hold an election.
        Fault::NatsPartition(_) => lasts * 3,
        _ => lasts,
    };
    Planned { fault, after, lasts }
}

/// `count` faults, in bursts that overlap within themselves. For plain Records the last third spare the leader's
/// process, since a new one would not show what had piled up in the old.
pub(super) fn bursts(seed: u64, count: usize, mix: Mix) -> Vec<Vec<Planned>> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let (mut bursts, mut left) = (Vec::new(), count);
    while left > 0 {
        let size = rng.random_range(2..=5).min(left);
        let mut burst: Vec<Planned> = Vec::new();
        while burst.len() < size {
            let next = draw(rng, mix);
            let is_taken = |target: &Target| burst.iter().any(|other| other.fault.targets().contains(target));
            let is_spared = mix == Mix::Records && left * 3 <= count && next.fault.may_end_the_leader();
            if !(next.fault.targets().iter().any(is_taken) || is_spared) {
                burst.push(next);
            }
        }
        left -= size;
        bursts.push(burst);
    }
    bursts
}

#[test]
fn a_seed_fixes_exactly_as_many_faults_as_were_asked_for() {
    let bursts = |seed, count| bursts(seed, count, Mix::Fleet);
    assert_eq!(bursts(7, 100), bursts(7, 100));
    assert_ne!(bursts(7, 100), bursts(8, 100));
    assert_eq!(bursts(7, 100).concat().len(), 100);
}
