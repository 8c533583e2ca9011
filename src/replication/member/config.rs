//! A member's configuration and timeouts.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;

use super::stamp::Stamper;
use crate::replication::protocol::policy::Capacity;
use crate::replication::protocol::wire::Message;
use crate::replication::protocol::{Binding, Body, MemberName, Path, Roster, SealingKey, Version};

/// How often a member sends a heartbeat.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How long a member counts as online after a heartbeat, and so how long the master's lease lasts.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(5);
/// How long a member waits to read back its own heartbeats before it reopens its feed.
pub(super) const FEED_TIMEOUT: Duration = Duration::from_secs(10);

/// A member's configuration. A change to any of it starts a new [`Member`] from the ledger.
pub(crate) struct Config {
    /// The bucket's name, to which every signature is bound.
    pub(crate) scope: String,
    pub(crate) group_uid: String,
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
    pub(super) fn binding<'a>(&'a self, path: &'a Path, version: Version) -> Binding<'a> {
        Binding { scope: &self.scope, path, version }
    }

    pub(super) fn sign(&self, body: Body, attachment: Bytes) -> Bytes {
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
