//! The actions that the driver has yet to take, and the writes to the bucket that are in flight.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

use crate::replication::member::{Action, Guard, Publish};
use crate::replication::protocol::Key;

/// How many writes may be in flight before the member holds back new work.
const WINDOW: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum WriteState {
    Sent,
    Stored { sequence: u64, deadline: Duration },
    Failed { until: Duration },
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) actions: Vec<Action>,
    pub(crate) in_flight: BTreeMap<Key, (Guard, WriteState)>,
}

impl Outbox {
    pub(crate) fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub(crate) fn publish(&mut self, key: Key, value: Option<Bytes>, guard: Guard) {
        self.in_flight.insert(key.clone(), (guard, WriteState::Sent));
        self.push(Action::Publish(Publish { key, value, guard }));
    }

    pub(crate) fn is_busy(&self, key: &Key) -> bool {
        self.in_flight.contains_key(key)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.in_flight.len() < WINDOW
    }

    /// The keys that the master is writing.
    pub(crate) fn fenced(&self) -> impl Iterator<Item = &Key> {
        self.in_flight.iter().filter(|(_, (guard, _))| *guard != Guard::None).map(|(key, _)| key)
    }

    pub(crate) fn take(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }
}
