//! The RecordKind controller.

mod controller;
mod crds;
mod values;

use std::sync::Arc;

use kube::Resource;
use kube::api::ApiResource;
use kube::runtime::watcher;
use tokio::task::JoinSet;

use super::shared::Operator;
use crate::api::v1alpha1::RecordKind;
use crate::api::{EventReason, ObjectName, Problem, Reason};
use crate::index::KnownKind;
use crate::record::kind::{in_force, status_of};
use crate::runtime::watch::changes;
use crate::runtime::{Health, catch_panic};

const CONCURRENCY: usize = 4;

pub(super) fn watch(operator: &Arc<Operator>, listing: &Health, tasks: &mut JoinSet<()>) {
    let (operator, unlisted) = (operator.clone(), listing.wait_for("RecordKinds"));
    tasks.spawn(async move {
        let changes = changes(vec![controller::api(&operator)], &watcher::Config::default());
        operator.kinds.follow(changes, unlisted, |name| define(&operator, name)).await;
    });
}

/// Every shard reads RecordKinds, and only the default one writes them.
pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let (queue, operator, for_panics) = (operator.queues.kinds.clone(), operator.clone(), operator.clone());
    let on_panic = move |name: &ObjectName, problem: &Problem| {
        if let Some(kind) = for_panics.kinds.get(name) {
            let reference = kind.object_ref(&ApiResource::erase::<RecordKind>(&()));
            for_panics.context.events.publish(reference, EventReason::InternalError, &problem.message);
        }
    };
    let reconcile = move |name| controller::reconcile(operator.clone(), name);
    tasks.spawn(queue.run(CONCURRENCY, CONCURRENCY, reconcile, on_panic));
}

/// Gives the index the definition that a kind's Records are served by.
fn define(operator: &Operator, name: ObjectName) {
    let known = operator.kinds.get(&name).map(|object| {
        let terminating = object.metadata.deletion_timestamp.is_some();
        let unusable =
            |problem| Problem::new(Reason::InvalidKind, format!("the RecordKind {name} cannot be used: {problem}"));
        KnownKind {
            definition: catch_panic(|| in_force(&object)).flatten().map(Arc::new).map_err(unusable),
            pending: terminating || !status_of(&object).observation.is_ready_at(object.metadata.generation),
            terminating,
        }
    });
    operator.update(|index| index.set_kind(&name.name, known));
    operator.queues.kinds.push(name);
}
