//! The Space controller, and the session that follows each Space's bucket.

mod brake;
mod bucket;
mod controller;
mod departure;
mod holder;
mod report;
mod session;
mod tail;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use tokio::task::JoinSet;

pub(super) use self::brake::{Brake, apply_brake};
pub(super) use self::bucket::Handle;
pub(crate) use self::bucket::identity as bucket_identity;
pub(super) use self::session::Settings;
use super::Operator;
use super::world::Topic;
use crate::api::ObjectName;
use crate::api::v1alpha1::Space;
use crate::runtime::watch::{Change, changes};
use crate::runtime::{Health, Unready};

const CONCURRENCY: usize = 16;
/// A Space whose NATS neither answers nor refuses must not keep the operator unready.
const FIRST_ATTEMPT: Duration = Duration::from_secs(20);

pub(super) fn watch(operator: &Arc<Operator>, listing: &Health, tasks: &mut JoinSet<()>) {
    tasks.spawn(follow_spaces(operator.clone(), listing.wait_for("Spaces")));
    tasks.spawn(follow_secrets(operator.clone(), listing.wait_for("Secrets")));
    tasks.spawn(follow_namespaces(operator.clone(), listing.wait_for("namespaces")));
}

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let (queue, operator) = (operator.queues.spaces.clone(), operator.clone());
    tasks.spawn(queue.run(CONCURRENCY, CONCURRENCY, move |name| controller::reconcile(operator.clone(), name)));
}

/// Returns once every Space has its bucket's snapshot, or knows why not.
pub(super) async fn first_attempts(operator: &Operator) {
    let deadline = tokio::time::Instant::now() + FIRST_ATTEMPT;
    while operator.world.lock().is_any_opening() && tokio::time::Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

async fn follow_spaces(operator: Arc<Operator>, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let mut changes = pin!(changes(operator.context.scope.apis::<Space>(), &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        match change {
            Change::Listed(mut space) | Change::Applied(mut space) => {
                space.metadata.managed_fields = None;
                operator.world.lock().set_space(&ObjectName::of(&space.metadata), Some(space));
            }
            Change::Removed(name) => operator.world.lock().set_space(&name, None),
            Change::Synced => drop(unlisted.take()),
        }
    }
}

/// Only names and versions are watched. A Secret's data is read when a Space names it.
async fn follow_secrets(operator: Arc<Operator>, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let apis = operator.context.scope.apis::<PartialObjectMeta<Secret>>();
    let mut changes = pin!(changes(apis, &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        let Some(secret) = change.into_name(&mut unlisted) else { continue };
        for space in operator.world.lock().spaces() {
            let uses = space.metadata.namespace.as_ref() == Some(&secret.namespace)
                && space.spec.nats.secrets().into_iter().flatten().any(|named| named.name == secret.name);
            if uses {
                operator.queues.spaces.push(ObjectName::of(&space.metadata));
            }
        }
    }
}

/// A namespace's labels decide whether its Records may be guests of a Space.
async fn follow_namespaces(operator: Arc<Operator>, unlisted: Unready) {
    let changes = changes(vec![Api::all(operator.context.client.clone())], &watcher::Config::default());
    let wake_guests = |namespace: ObjectName| {
        let world = operator.world.lock();
        for host in world.spaces().filter(|space| space.spec.allowed_namespaces.is_some()) {
            let records = world.subscribers(Topic::Space(&ObjectName::of(&host.metadata)));
            records.filter(|slot| slot.object.id.namespace() == namespace.name).for_each(|slot| world.wake_slot(slot));
        }
    };
    operator.namespaces.follow(changes, unlisted, wake_guests).await;
}
