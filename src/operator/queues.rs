//! The controllers' work queues, and how soon each kind of work is due.

use std::sync::Arc;
use std::time::Duration;

use crate::api::ObjectName;
use crate::index::{Lane, SLOW_STEP, Target};
use crate::lifecycle::RecordId;
use crate::runtime::{Metrics, Queue};

/// The delay of work that may wait, which folds a burst of causes into one run.
pub(super) const SOON: Duration = Duration::from_secs(1);
/// Roughly what each of a backlog's deliveries takes, and each of its finalizers.
const ONE_DELIVERY: Duration = Duration::from_micros(100);
const ONE_FINALIZER: Duration = Duration::from_millis(3);
/// How many finalizers, and how many statuses, are in flight after an edit. An API server that has many writes in hand
/// is slow to report the next edit.
const API_WRITES_AFTER_EDIT: usize = 8;
/// How long API writes stay throttled after an edit, since more edits usually follow.
const THROTTLE_FOR: Duration = Duration::from_secs(5);
/// Enough waiting API writes to keep those in flight supplied.
const SHORT_BACKLOG: usize = 16;

pub(super) type RecordQueue = Queue<RecordId, Lane>;

pub(super) struct Queues {
    pub(super) deliveries: Arc<RecordQueue>,
    pub(super) finalizers: Arc<RecordQueue>,
    pub(super) statuses: Arc<RecordQueue>,
    /// Records whose worker has come or gone. They join the other queues only while those are short.
    pub(super) presence: Arc<RecordQueue>,
    pub(super) spaces: Arc<Queue<ObjectName>>,
    pub(super) kinds: Arc<Queue<ObjectName>>,
    pub(super) fleets: Arc<Queue<ObjectName>>,
    pub(super) enrollments: Arc<Queue<ObjectName>>,
}

impl Queues {
    pub(super) fn new(metrics: &Metrics) -> Self {
        Self {
            deliveries: Queue::new("deliveries", metrics),
            finalizers: Queue::new("finalizers", metrics),
            statuses: Queue::new("statuses", metrics),
            presence: Queue::new("presence", metrics),
            spaces: Queue::new("spaces", metrics),
            kinds: Queue::new("kinds", metrics),
            fleets: Queue::new("fleets", metrics),
            enrollments: Queue::new("enrollments", metrics),
        }
    }

    pub(super) fn push_status(&self, Target { lane, id }: Target) {
        self.statuses.push_after(lane, id, self.status_delay(lane));
    }

    /// Resolves once so few API writes wait that one more would hold up nobody.
    pub(super) async fn api_writes_caught_up(&self) {
        while self.finalizers.depth() + self.statuses.depth() >= SHORT_BACKLOG {
            tokio::time::sleep(ONE_FINALIZER).await;
        }
    }

    pub(super) fn throttle_api_writes(&self) {
        for writes in [&self.finalizers, &self.statuses] {
            writes.throttle(API_WRITES_AFTER_EDIT, THROTTLE_FOR);
        }
    }

    /// Statuses wait for the Space's backlog. They would compete with keys that are still to be written, and one that
    /// follows its finalizer before the API server's cache has caught up costs that server a second try.
    fn status_delay(&self, lane: Lane) -> Duration {
        let ahead = |queue: &RecordQueue| u32::try_from(queue.backlog(&lane)).unwrap_or(u32::MAX);
        (ONE_DELIVERY * ahead(&self.deliveries) + ONE_FINALIZER * ahead(&self.finalizers)).min(SLOW_STEP)
    }
}
