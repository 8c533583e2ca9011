//! The Space controller, and the session that follows each Space's bucket.

mod bucket;
mod controller;
mod finalization;
mod holder;
mod keys;
mod listener;
mod report;
mod session;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::{Api, Resource, ResourceExt};
use tokio::task::JoinSet;

use self::controller::Controller;
use super::shared::Operator;
use crate::api::v1alpha1::Space;
use crate::api::{EventReason, ObjectName, Problem};
use crate::index::Index;
use crate::runtime::watch::{Change, changes, isolated_changes};
use crate::runtime::{Health, Unready};

const CONCURRENCY: usize = 16;
/// A Space whose NATS neither answers nor refuses must not keep the operator unready.
const FIRST_ATTEMPT: Duration = Duration::from_secs(20);

pub(super) fn watch(operator: &Arc<Operator>, listing: &Health, tasks: &mut JoinSet<()>) {
    tasks.spawn(watch_spaces(operator.clone(), listing.wait_for("Spaces")));
    tasks.spawn(watch_secrets(operator.clone(), listing.wait_for("Secrets")));
    tasks.spawn(watch_namespaces(operator.clone(), listing.wait_for("namespaces")));
}

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let (controller, operator) = (Arc::new(Controller::new(operator.clone())), operator.clone());
    let queue = operator.queues.spaces.clone();
    let on_panic = move |name: &ObjectName, problem: &Problem| {
        if let Some(reference) = operator.read(|index| Some(index.space(name)?.object_ref(&()))) {
            operator.context.events.publish(reference, EventReason::InternalError, &problem.message);
        }
    };
    tasks.spawn(queue.run(CONCURRENCY, CONCURRENCY, move |name| controller.clone().reconcile(name), on_panic));
}

/// Returns once every Space has its bucket's snapshot, or knows why not.
pub(super) async fn first_attempts(operator: &Operator) {
    let deadline = tokio::time::Instant::now() + FIRST_ATTEMPT;
    while operator.read(Index::is_any_opening) && tokio::time::Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

async fn watch_spaces(operator: Arc<Operator>, unlisted: Unready) {
    let (mut unlisted, context) = (Some(unlisted), &operator.context);
    let apis = context.scope.apis::<Space>();
    let mut changes = pin!(isolated_changes(apis, &watcher::Config::default(), context.events.clone()));
    while let Some(change) = changes.next().await {
        // What was known of a Space that can no longer be read stands.
        match change.readable() {
            Ok(Change::Listed(space) | Change::Applied(space)) => {
                operator.update(|index| index.set_space(&ObjectName::of(&space.metadata), Some(space)));
            }
            Ok(Change::Removed(name)) => operator.update(|index| index.set_space(&name, None)),
            Ok(Change::Synced) => drop(unlisted.take()),
            Err(_reported) => {}
        }
    }
}

/// Only names and versions are watched. A Secret's data is read when a Space or a Record names it.
async fn watch_secrets(operator: Arc<Operator>, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let apis = operator.context.scope.apis::<PartialObjectMeta<Secret>>();
    let mut changes = pin!(changes(apis, &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        let Some(secret) = change.into_name(&mut unlisted) else { continue };
        let uses = |space: &&Arc<Space>| {
            space.metadata.namespace.as_ref() == Some(&secret.namespace)
                && space.secrets().any(|named| named.name == secret.name)
        };
        let wake = |space: &Arc<Space>| operator.queues.spaces.push(ObjectName::of(&space.metadata));
        operator.read(|index| index.spaces().filter(uses).for_each(wake));
        operator.secrets.forget(&secret);
        operator.update(|index| index.secret_changed(&secret, Instant::now()));
    }
}

async fn watch_namespaces(operator: Arc<Operator>, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let api = Api::<PartialObjectMeta<Namespace>>::all(operator.context.client.clone());
    let mut changes = pin!(changes(vec![api], &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        match change {
            Change::Listed(namespace) | Change::Applied(namespace) => {
                operator.update(|index| index.set_namespace(&namespace.name_any(), Some(namespace.labels().clone())));
            }
            Change::Removed(name) => operator.update(|index| index.set_namespace(&name.name, None)),
            Change::Synced => drop(unlisted.take()),
        }
    }
}
