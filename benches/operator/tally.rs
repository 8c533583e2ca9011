//! Waits for Records' statuses, as cheaply as it can: the watcher shares its cores with what it measures.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Instant;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::follow::{Record, follow};
use crate::harness::DEADLINE;
use crate::stack::Stack;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    spec_revision: Option<u64>,
    observed_spec_revision: Option<u64>,
    pub(crate) fleet_revision: Option<i64>,
    conditions: Vec<Condition>,
}

#[derive(Clone, Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl Status {
    pub(crate) fn is_written(&self) -> bool {
        self.spec_revision.is_some()
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.observed_spec_revision < self.spec_revision
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.holds("Ready")
    }

    pub(crate) fn is_online(&self) -> bool {
        self.holds("Online")
    }

    fn holds(&self, name: &str) -> bool {
        self.conditions.iter().any(|condition| condition.r#type == name && condition.status == "True")
    }
}

/// The time at which `count` Records have shown a status that passes `test`.
pub(crate) async fn until(stack: &Stack, count: usize, test: impl Fn(&Status) -> bool) -> Instant {
    let (mut passed, progress) = (HashSet::new(), Notify::new());
    let counting = follow(&stack.client, "status.key!=", |record: Record<IgnoredAny, Status>| {
        if test(&record.status) && passed.insert(record.metadata.name) {
            progress.notify_one();
        }
        if passed.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let no_progress = async { while timeout(DEADLINE, progress.notified()).await.is_ok() {} };
    tokio::select! {
        _ = counting => Instant::now(),
        () = no_progress => panic!("stuck at {} of {count} Records", passed.len()),
    }
}
