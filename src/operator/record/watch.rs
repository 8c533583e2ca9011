//! Watches the objects of one resource, and the ConfigMaps that they read.

use std::collections::HashSet;
use std::convert::Infallible;
use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ApiResource;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::{Api, Resource};
use serde_json::Value;
use tokio::time::sleep;
use tracing::warn;

use crate::api::v1alpha1::Record;
use crate::api::{Decoded, EventReason, Fields, ObjectName};
use crate::index::Source;
use crate::lifecycle::{Digest, RecordId};
use crate::operator::pages::{PAGE_SIZE, pages};
use crate::operator::shared::Operator;
use crate::operator::typed_crd::{RecordResource, Typed};
use crate::record::RecordObject;
use crate::record::fingerprint::Fingerprint;
use crate::runtime::watch::{Change, changes};
use crate::runtime::{Backoff, Unready, catch_panic};

pub(super) fn api(operator: &Operator, resource: &RecordResource, id: &RecordId) -> Api<Decoded> {
    Api::namespaced_with(operator.context.client.clone(), id.namespace(), &resource.api_resource)
}

/// `None` for a Record that the operator does not watch.
pub(super) fn resource_of(operator: &Operator, id: &RecordId) -> Option<Arc<RecordResource>> {
    operator.resources.get(id.resource()).filter(|_| operator.context.scope.includes(id.namespace()))
}

fn record_id(resource: &RecordResource, name: &ObjectName) -> RecordId {
    RecordId::new(&resource.api_resource.kind, &name.namespace, &name.name)
}

/// Decodes an object, and gives it to the index.
pub(super) fn ingest(operator: &Operator, resource: &RecordResource, object: Decoded, source: Source) {
    let id = record_id(resource, &ObjectName::of(&object.metadata));
    let version = object.metadata.resource_version.clone().unwrap_or_default();
    // Most events echo the operator's own writes, and need not be decoded.
    if source != Source::List && operator.read(|index| index.record(&id).is_some_and(|it| !it.is_older_than(&version)))
    {
        return;
    }
    let (reference, typed) = (object.object_ref(&resource.api_resource), resource.typed.as_ref());
    let fingerprint = typed.and_then(|typed| fingerprint(typed, &object, &version)).map(Box::new);
    match RecordObject::decode(object, &resource.api_resource.kind, typed.map(|typed| typed.kind.as_str())) {
        Ok((mut object, status)) => {
            object.fingerprint = fingerprint;
            let (object, status) = (object.without_unused_labels(), status.into());
            operator.update(|index| index.apply_record(object, version, status, source, Instant::now()));
        }
        // The schema rules this out, unless the CRD is of a later release. What was known of the object stands.
        Err(error) => {
            let message = format!("its spec cannot be read ({error}): install the CRDs that match this operator");
            operator.context.events.publish(reference, EventReason::InvalidSpec, &message);
            operator.update(|index| index.forget_stub(&id));
        }
    }
}

fn fingerprint(typed: &Typed, object: &Decoded, version: &str) -> Option<Fingerprint> {
    let spec = object.spec().and_then(Fields::parse::<Value>).ok()?;
    let under_edited_crd =
        typed.edited.as_ref().zip(version.parse().ok()).is_some_and(|(edited, it)| edited.contains(&it));
    Some(Fingerprint::new(typed.crd, Digest::of(&spec), !under_edited_crd))
}

pub(super) async fn watch_generic_records(operator: Arc<Operator>, unlisted: Unready) {
    let resource = Arc::new(RecordResource::new(ApiResource::erase::<Record>(&()), None));
    let mut unlisted = Some(unlisted);
    watch_records(&operator, resource, |listed| drop(unlisted.take_if(|_| listed))).await;
}

/// Keeps the index current with one resource's objects. `on_progress` is called for each object of the first list, and
/// with `true` at its end.
pub(super) async fn watch_records(operator: &Operator, resource: Arc<RecordResource>, on_progress: impl FnMut(bool)) {
    operator.resources.insert(resource.clone());
    tokio::select! {
        () = list_and_watch(operator, &resource, on_progress) => {}
        never = replace_stubs(operator, &resource) => match never {},
    }
}

/// Lists the objects again whenever a Space has moved to this shard. The watch goes on meanwhile.
async fn replace_stubs(operator: &Operator, resource: &RecordResource) -> Infallible {
    let (mut relist, mut backoff) = (operator.relist.subscribe(), Backoff::default());
    loop {
        relist.changed().await.ok();
        let apis = operator.context.scope.dynamic_apis::<Decoded>(&resource.api_resource);
        let listed = stream::iter(apis).flat_map(pages).try_for_each(|page| {
            for object in page {
                ingest_contained(operator, resource, object, Source::Relist);
            }
            ready(Ok(()))
        });
        if let Err(problem) = listed.await {
            warn!(resource = resource.api_resource.plural, "a Space that has moved here waits for a list: {problem}");
            sleep(backoff.delay_after(&problem)).await;
            relist.mark_changed();
        }
    }
}

/// Like [`ingest`], but a panic concerns only this object.
fn ingest_contained(operator: &Operator, resource: &RecordResource, object: Decoded, source: Source) {
    let (id, reference) =
        (record_id(resource, &ObjectName::of(&object.metadata)), object.object_ref(&resource.api_resource));
    if let Err(panic) = catch_panic(|| ingest(operator, resource, object, source)) {
        operator.context.events.publish(reference, EventReason::InternalError, &panic.message);
        operator.update(|index| index.forget_stub(&id));
    }
}

async fn list_and_watch(operator: &Operator, resource: &RecordResource, mut on_progress: impl FnMut(bool)) {
    // Those that an earlier watch of this resource reported, and that may have gone since.
    let mut unconfirmed = ids_of(operator, &resource.api_resource.kind);
    let apis = operator.context.scope.dynamic_apis::<Decoded>(&resource.api_resource);
    let mut changes = pin!(changes(apis, &watcher::Config::default().page_size(PAGE_SIZE)));
    while let Some(change) = changes.next().await {
        let (object, source) = match change {
            Change::Listed(object) => (object, Source::List),
            Change::Applied(object) => (object, Source::Watch),
            Change::Removed(name) => {
                operator.update(|index| index.remove_record(&record_id(resource, &name)));
                continue;
            }
            Change::Synced => {
                for id in std::mem::take(&mut unconfirmed) {
                    operator.update(|index| index.remove_record(&id));
                }
                on_progress(true);
                continue;
            }
        };
        unconfirmed.remove(&record_id(resource, &ObjectName::of(&object.metadata)));
        let version = object.metadata.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok());
        ingest_contained(operator, resource, object, source);
        resource.watched_to.send_modify(|watched| *watched = version.unwrap_or_default().max(*watched));
        on_progress(false);
    }
}

/// The objects of one resource that the index holds.
pub(super) fn ids_of(operator: &Operator, resource: &str) -> HashSet<RecordId> {
    operator.read(|index| index.record_ids().filter(|id| id.resource() == resource).cloned().collect())
}

pub(super) async fn watch_config_maps(operator: Arc<Operator>, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let apis = operator.context.scope.apis::<PartialObjectMeta<ConfigMap>>();
    let mut changes = pin!(changes(apis, &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        let Some(name) = change.into_name(&mut unlisted) else { continue };
        operator.config_maps.forget(&name);
        operator.update(|index| index.config_map_changed(&name, Instant::now()));
    }
}
