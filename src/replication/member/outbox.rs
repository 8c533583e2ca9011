//! Tracks each write to the bucket, from when it is requested until the feed has reached it.
//!
//! A key with a write in flight is left alone, so every decision about it is made on a view that shows that write.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

use super::{Action, FEED_TIMEOUT, Member};
use crate::replication::protocol::Key;

/// How many writes may be in flight before the member holds back new work.
const WINDOW: usize = 64;
/// How long to wait before writing a key again after a failure.
const PAUSE: Duration = Duration::from_secs(1);

/// The condition on which NATS takes a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    None,
    /// The last message under the lease's key has this stream sequence.
    Lease(u64),
}

/// One write to the bucket.
#[derive(Clone, Debug)]
pub(crate) struct Publish {
    pub(crate) key: Key,
    /// `None` removes the key.
    pub(crate) value: Option<Bytes>,
    pub(crate) guard: Guard,
}

#[derive(Clone, Copy)]
enum WriteState {
    Sent,
    Stored { sequence: u64, deadline: Duration },
    Failed { until: Duration },
}

#[derive(Default)]
pub(super) struct Outbox {
    actions: Vec<Action>,
    in_flight: BTreeMap<Key, (Guard, WriteState)>,
}

impl Outbox {
    pub(super) fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub(super) fn publish(&mut self, key: Key, value: Option<Bytes>, guard: Guard) {
        self.in_flight.insert(key.clone(), (guard, WriteState::Sent));
        self.push(Action::Publish(Publish { key, value, guard }));
    }

    pub(super) fn is_busy(&self, key: &Key) -> bool {
        self.in_flight.contains_key(key)
    }

    pub(super) fn has_room(&self) -> bool {
        self.in_flight.len() < WINDOW
    }

    /// The keys that the master is writing.
    pub(super) fn fenced(&self) -> impl Iterator<Item = &Key> {
        self.in_flight.iter().filter(|(_, (guard, _))| *guard != Guard::None).map(|(key, _)| key)
    }

    pub(super) fn take(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }
}

impl Member {
    /// Answers an [`Action::Publish`] with its stream sequence, or with `None` if it failed or may have.
    pub(crate) fn published(&mut self, key: &Key, sequence: Option<u64>) {
        let now = self.now.uptime;
        if let Some((_, state)) = self.outbox.in_flight.get_mut(key) {
            *state = match sequence {
                Some(sequence) => WriteState::Stored { sequence, deadline: now + FEED_TIMEOUT },
                None => WriteState::Failed { until: now + PAUSE },
            };
        }
    }

    pub(super) fn finish_writes(&mut self) {
        let (now, passed) = (self.now.uptime, self.view.sequence);
        let over = self.outbox.in_flight.extract_if(.., |_, (_, state)| match *state {
            WriteState::Sent => false,
            WriteState::Stored { sequence, deadline } => sequence <= passed || deadline <= now,
            WriteState::Failed { until } => until <= now,
        });
        for (key, (guard, state)) in over.collect::<Vec<_>>() {
            let landed = matches!(state, WriteState::Stored { sequence, .. } if sequence <= passed);
            if !landed && guard == Guard::Lease(self.view.lease_sequence) {
                // The write may still be stored, or the view may be wrong about the lease. Starting a new term resolves
                // both.
                self.election.mark_uncertain();
                if key == Key::Lease {
                    self.resnapshot();
                }
            }
            if let Some(path) = key.path() {
                self.requeue(path);
            }
        }
    }
}
