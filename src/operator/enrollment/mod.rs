//! The Enrollment controller, and the server that answers one Space's devices.

mod controller;
mod server;

use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::watcher;
use tokio::task::JoinSet;

pub(super) use self::server::Server;
use super::shared::Operator;
use crate::api::ObjectName;
use crate::api::v1alpha1::Enrollment;
use crate::runtime::watch::{Change, isolated_changes};

const CONCURRENCY: usize = 8;

/// The operator's readiness does not wait for this watch, so that it also runs where the CRD or the right is missing.
pub(super) fn watch(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    operator.update(|index| index.set_enrollments_listed(false));
    tasks.spawn(watch_enrollments(operator.clone()));
}

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let (queue, operator) = (operator.queues.enrollments.clone(), operator.clone());
    let reconcile = move |name| controller::reconcile(operator.clone(), name);
    tasks.spawn(queue.run(CONCURRENCY, CONCURRENCY, reconcile, |_, _| ()));
}

async fn watch_enrollments(operator: Arc<Operator>) {
    let (apis, events) = (operator.context.scope.apis::<Enrollment>(), operator.context.events.clone());
    let mut changes = pin!(isolated_changes(apis, &watcher::Config::default(), events));
    while let Some(change) = changes.next().await {
        operator.update(|index| match change.readable() {
            Ok(Change::Listed(mut enrollment) | Change::Applied(mut enrollment)) => {
                // They would take most of its memory.
                (enrollment.metadata.managed_fields, enrollment.metadata.annotations) = (None, None);
                index.set_enrollment(&ObjectName::of(&enrollment.metadata), Some(enrollment))
            }
            Ok(Change::Removed(name)) => index.set_enrollment(&name, None),
            Ok(Change::Synced) => index.set_enrollments_listed(true),
            // One that cannot be read may have been revoked.
            Err(unreadable) => index.set_enrollment(&unreadable.name(), None),
        });
    }
}
