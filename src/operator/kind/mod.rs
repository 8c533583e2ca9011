//! The RecordKind controller, and the definitions that Records are served by.

mod controller;
pub(super) mod served;

use std::sync::Arc;

use kube::Api;
use kube::api::ApiResource;
use kube::runtime::watcher;
use tokio::task::JoinSet;

use super::Operator;
use super::world::KnownKind;
use crate::api::v1alpha1::RecordKind;
use crate::api::{Decoded, ObjectName, Problem, Reason};
use crate::record::kind::{in_force, status_of};
use crate::runtime::Health;
use crate::runtime::watch::changes;

const CONCURRENCY: usize = 4;

pub(super) fn watch(operator: &Arc<Operator>, listing: &Health, tasks: &mut JoinSet<()>) {
    let (operator, unlisted) = (operator.clone(), listing.wait_for("RecordKinds"));
    tasks.spawn(async move {
        let changes = changes(vec![api(&operator)], &watcher::Config::default());
        operator.kinds.follow(changes, unlisted, |name| define(&operator, name)).await;
    });
}

/// Every shard reads RecordKinds, and only the default one writes them.
pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let (queue, operator) = (operator.queues.kinds.clone(), operator.clone());
    tasks.spawn(queue.run(CONCURRENCY, CONCURRENCY, move |name| controller::reconcile(operator.clone(), name)));
}

fn api(operator: &Operator) -> Api<Decoded> {
    Api::all_with(operator.context.client.clone(), &ApiResource::erase::<RecordKind>(&()))
}

fn define(operator: &Operator, name: ObjectName) {
    let known = operator.kinds.get(&name).map(|object| {
        let terminating = object.metadata.deletion_timestamp.is_some();
        let unusable =
            |problem| Problem::new(Reason::InvalidKind, format!("the RecordKind {name} cannot be used: {problem}"));
        KnownKind {
            definition: in_force(&object).map(Arc::new).map_err(unusable),
            pending: terminating || !status_of(&object).observation.is_ready_at(object.metadata.generation),
            terminating,
        }
    });
    operator.world.lock().set_kind(&name.name, known);
    operator.queues.kinds.push(name);
}
