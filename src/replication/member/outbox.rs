//! Tracks each write to the bucket, from when it is requested until the feed has reached it.
//!
//! A key with a write in flight is left alone, so every decision about it is made on a view that shows that write.

use std::time::Duration;

use super::config::FEED_TIMEOUT;
use super::state::outbox::WriteState;
use super::{Guard, Member};
use crate::replication::protocol::Key;

/// How long to wait before writing a key again after a failure.
const PAUSE: Duration = Duration::from_secs(1);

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
