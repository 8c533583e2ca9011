//! The RecordKind controller, and the definitions that Records are served by.

mod controller;
pub(crate) mod crd;
mod definition;
mod schema;

use std::sync::Arc;

use kube::Api;
use kube::api::ApiResource;
use kube::runtime::watcher;
use tokio::task::JoinSet;

pub(crate) use self::definition::Definition;
pub(crate) use self::schema::Schema;
use super::Operator;
use super::world::KnownKind;
use crate::api::v1alpha1::{RecordKind, RecordKindSpec, RecordKindStatus};
use crate::api::{ObjectName, Problem};
use crate::runtime::watch::changes;
use crate::runtime::{Decoded, Fields, Health};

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
            |problem| Problem::stalled("InvalidKind", format!("the RecordKind {name} cannot be used: {problem}"));
        KnownKind {
            definition: in_force(&object).map(Arc::new).map_err(unusable),
            pending: terminating || !status_of(&object).observation.is_ready_at(object.metadata.generation),
            terminating,
        }
    });
    operator.world.lock().set_kind(&name.name, known);
    operator.queues.kinds.push(name);
}

/// The definition that Records are served by: the last one accepted, or a new kind's own.
pub(crate) fn in_force(object: &Decoded) -> Result<Definition, Problem> {
    Definition::new(object.metadata.name.as_deref().unwrap_or_default(), &spec_in_force(object)?)
}

pub(crate) fn spec_in_force(object: &Decoded) -> Result<RecordKindSpec, Problem> {
    status_of(object).accepted.map_or_else(|| spec_of(object), Ok)
}

fn spec_of(object: &Decoded) -> Result<RecordKindSpec, Problem> {
    let spec = object.spec().and_then(Fields::parse);
    spec.map_err(|error| Problem::stalled(schema::INVALID_SCHEMA, format!("its spec cannot be read: {error}")))
}

fn status_of(object: &Decoded) -> RecordKindStatus {
    object.status().and_then(Fields::parse).unwrap_or_default()
}
