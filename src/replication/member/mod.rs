//! One member of a group, as a state machine with no I/O and no clock of its own.
//!
//! The driver tells it what the bucket and the cluster hold and how its writes went, then calls [`Member::step`] and
//! carries out the [`Action`]s. Every change, the master's own included, travels the same way:
//!
//! ```text
//! edited copy -> proposal -> the master's entry, fenced by the lease -> every member's copy
//! ```
//!
//! Clocks decide only when a member tries something. Safety rests on the fence (each commit is conditional on the
//! lease's stream sequence), on signed counters, and on each copy's `resourceVersion`.

mod copies;
mod election;
mod feed;
mod ledger;
mod master;
mod outbox;
mod peers;
mod plan;
mod stamp;
mod summary;
mod view;

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
pub(crate) use copies::{Edit, Outcome, Write};
pub(crate) use feed::Stored;
pub(crate) use ledger::Ledger;
pub(crate) use outbox::{Guard, Publish};
pub(crate) use plan::{Problem, Refusal};
use rand::rngs::StdRng;
pub(crate) use stamp::{Intent, LocalCopy, Mutation, Stamp, Stamper};
pub(crate) use summary::{Health, PeerSummary, Summary};

use super::protocol::policy::Capacity;
use super::protocol::wire::{Dropped, Message};
use super::protocol::{Binding, Body, MemberName, Path, Provenance, Roster, SealingKey, Version};

/// How often a member sends a heartbeat.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How long a member counts as online after a heartbeat, and so how long the master's lease lasts.
const LEASE_DURATION: Duration = Duration::from_secs(5);
/// How long a member waits to read back its own heartbeats before it reopens its feed.
const FEED_TIMEOUT: Duration = Duration::from_secs(10);

/// A member's configuration. A change to any of it starts a new [`Member`] from the ledger.
pub(crate) struct Config {
    /// The bucket's name, to which every signature is bound.
    pub(crate) scope: String,
    pub(crate) me: MemberName,
    pub(crate) stamper: Stamper,
    /// The current key, then the one before it.
    pub(crate) sealing: [SealingKey; 2],
    pub(crate) roster: Roster,
    /// The Secrets that hold this member's identity and NATS credentials.
    pub(crate) protected: BTreeSet<String>,
    pub(crate) tombstone_retention: Duration,
    pub(crate) capacity: Capacity,
}

impl Config {
    fn binding<'a>(&'a self, path: &'a Path, version: Version) -> Binding<'a> {
        Binding { scope: &self.scope, path, version }
    }

    fn sign(&self, body: Body, attachment: Bytes) -> Bytes {
        Message { sender: self.me.clone(), body, attachment }.sign(&self.scope, &self.stamper.identity)
    }
}

/// The time, as the driver reads it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// On a clock that never steps. Every timeout uses this one.
    pub(crate) uptime: Duration,
    pub(crate) since_unix_epoch: Duration,
}

/// What the driver is to do.
#[derive(Debug)]
pub(crate) enum Action {
    /// Publish after the earlier writes with the same sort of guard, and answer with [`Member::published`].
    Publish(Publish),
    /// Publish without waiting behind anything else. No answer is needed.
    Heartbeat(Publish),
    /// Change an object in this cluster, and answer with [`Member::written`].
    Write(Box<Write>),
    /// Drop the feed and read the bucket from the start.
    Resnapshot,
    Notify(Notice),
}

/// Something that belongs in a log, an Event or a counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    Applied {
        path: Path,
        provenance: Provenance,
        deleted: bool,
    },
    /// A change made here has been undone.
    Refused {
        path: Path,
        refusal: Refusal,
    },
    Problem {
        path: Path,
        problem: Problem,
    },
    Dropped {
        reason: Dropped,
    },
    /// The bucket has been read from the start.
    Snapshot,
    NewMaster {
        master: MemberName,
        epoch: u64,
    },
    /// An identity that Secrets were sealed to is no longer in `members`.
    MemberRemoved {
        member: MemberName,
    },
}

/// One member of a group.
pub(crate) struct Member {
    config: Config,
    rng: StdRng,
    now: Now,
    ledger: Ledger,
    ledger_changed: bool,
    feed: feed::Feed,
    view: view::View,
    peers: peers::Peers,
    election: election::Election,
    master: master::MasterState,
    copies: copies::Copies,
    outbox: outbox::Outbox,
}

impl Member {
    pub(crate) fn new(config: Config, mut ledger: Ledger, rng: StdRng, now: Now) -> Self {
        // The clock keeps sessions rising across a rebuild of the cluster, which loses the ledger.
        ledger.session = ledger.session.saturating_add(1).max(now.since_unix_epoch.as_secs());
        let mut outbox = outbox::Outbox::default();
        let is_listed =
            |name: &MemberName, identity| config.roster.get(name).is_some_and(|peer| peer.key.id() == identity);
        for (member, _) in ledger.announced.extract_if(.., |name, known| !is_listed(name, known.identity)) {
            outbox.push(Action::Notify(Notice::MemberRemoved { member }));
        }
        Self {
            config,
            rng,
            now,
            ledger,
            ledger_changed: true,
            feed: feed::Feed::default(),
            view: view::View::default(),
            peers: peers::Peers::default(),
            election: election::Election::default(),
            master: master::MasterState::default(),
            copies: copies::Copies::default(),
            outbox,
        }
    }

    /// Sets the time for the calls that follow.
    pub(crate) fn set_time(&mut self, now: Now) {
        self.now = now;
    }

    /// Does whatever is due. Call it after any input, and several times a second.
    pub(crate) fn step(&mut self) -> Vec<Action> {
        self.check_feed();
        if self.feed.is_live() {
            self.finish_writes();
            self.run_election();
            self.send_heartbeat();
            self.run_master_duties();
            self.reconcile_copies();
        }
        self.outbox.take()
    }

    /// The ledger, if it has changed since this last returned it.
    pub(crate) fn unsaved_ledger(&mut self) -> Option<&Ledger> {
        std::mem::take(&mut self.ledger_changed).then_some(&self.ledger)
    }

    fn notify(&mut self, notice: Notice) {
        self.outbox.push(Action::Notify(notice));
    }

    /// Requeues `path`, both for the master's duties and for this cluster's copy.
    fn requeue(&mut self, path: &Path) {
        self.master.requeue(path);
        self.copies.requeue(path);
    }
}
