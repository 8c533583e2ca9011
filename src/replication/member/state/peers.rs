//! What a member has last heard from each of the others.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::replication::member::config::LEASE_DURATION;
use crate::replication::protocol::{Heartbeat, MemberName};

pub(crate) struct LastHeartbeat {
    pub(crate) beat: Heartbeat,
    pub(crate) at: Duration,
    pub(crate) mismatches: u32,
}

#[derive(Default)]
pub(crate) struct Peers {
    /// The latest heartbeat of each other member.
    pub(crate) last_heartbeat: BTreeMap<MemberName, LastHeartbeat>,
    pub(crate) next_beat: Duration,
    pub(crate) next_resnapshot: Duration,
    /// Until when a later process with this member's identity counts as running.
    pub(crate) duplicate_until: Duration,
}

impl Peers {
    pub(crate) fn latest(&self, member: &MemberName) -> Option<&Heartbeat> {
        self.last_heartbeat.get(member).map(|last_heartbeat| &last_heartbeat.beat)
    }

    pub(crate) fn online(&self, now: Duration) -> impl Iterator<Item = (&MemberName, &Heartbeat)> {
        self.last_heartbeat
            .iter()
            .filter(move |(_, last_heartbeat)| now < last_heartbeat.at + LEASE_DURATION)
            .map(|(name, last_heartbeat)| (name, &last_heartbeat.beat))
    }

    pub(crate) fn has_duplicate(&self, now: Duration) -> bool {
        now < self.duplicate_until
    }
}
