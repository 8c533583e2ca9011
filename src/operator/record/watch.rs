//! Follows Records, the typed resources as their CRDs come and go, and the ConfigMaps that they read.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::ApiResource;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::RecordObject;
use crate::api::{ObjectName, Record};
use crate::lifecycle::RecordId;
use crate::operator::Operator;
use crate::operator::kind::crd;
use crate::operator::world::{Source, Topic};
use crate::runtime::watch::{Change, changes};
use crate::runtime::{Decoded, Health, Unready};

/// `Record`, or one typed resource.
#[derive(Debug, PartialEq)]
pub(in crate::operator) struct RecordResource {
    pub(in crate::operator) api_resource: ApiResource,
    /// The RecordKind that a typed resource stands for.
    pub(in crate::operator) typed_kind: Option<String>,
}

impl RecordResource {
    pub(super) fn api(&self, operator: &Operator, id: &RecordId) -> Api<Decoded> {
        Api::namespaced_with(operator.context.client.clone(), id.namespace(), &self.api_resource)
    }

    fn id(&self, name: &ObjectName) -> RecordId {
        RecordId::new(&self.api_resource.kind, &name.namespace, &name.name)
    }

    pub(super) fn ingest(&self, operator: &Operator, object: Decoded, source: Source) {
        let id = self.id(&ObjectName::of(&object.metadata));
        let version = object.metadata.resource_version.as_deref().unwrap_or_default();
        if source != Source::List && operator.world.lock().slot(&id).is_some_and(|slot| !slot.is_older_than(version)) {
            return;
        }
        let reference = kube::Resource::object_ref(&object, &self.api_resource);
        match RecordObject::decode(object, &self.api_resource.kind, self.typed_kind.as_deref()) {
            Ok((mut object, status)) => {
                object.metadata.labels = None;
                operator.world.lock().apply_record(object, status, source);
            }
            // The schema rules this out, unless the CRD is of a later release. What was known of the object stands.
            Err(error) => {
                let message = format!("its spec cannot be read ({error}): install the CRDs that match this operator");
                operator.context.events.warning(reference, "InvalidSpec", &message);
            }
        }
    }
}

/// `None` for a Record that the operator does not watch.
pub(super) fn resource_of(operator: &Operator, id: &RecordId) -> Option<Arc<RecordResource>> {
    operator.world.lock().resource(id.resource()).filter(|_| operator.context.scope.includes(id.namespace()))
}

pub(in crate::operator) fn watch(operator: &Arc<Operator>, listing: &Health, tasks: &mut JoinSet<()>) {
    let generic = RecordResource { api_resource: ApiResource::erase::<Record>(&()), typed_kind: None };
    tasks.spawn(follow_records(operator.clone(), Arc::new(generic), listing.wait_for("Records")));
    tasks.spawn(follow_config_maps(operator.clone(), listing.wait_for("ConfigMaps")));
    if operator.options.typed_resources {
        tasks.spawn(follow_typed_resources(operator.clone(), listing.clone(), listing.wait_for("typed resources")));
    }
}

async fn follow_records(operator: Arc<Operator>, resource: Arc<RecordResource>, unlisted: Unready) {
    operator.world.lock().add_resource(resource.clone());
    let mut unlisted = Some(unlisted);
    let apis = operator.context.scope.decoded_apis(&resource.api_resource);
    let mut changes = pin!(changes(apis, &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        match change {
            Change::Listed(object) => resource.ingest(&operator, object, Source::List),
            Change::Applied(object) => resource.ingest(&operator, object, Source::Watch),
            Change::Removed(name) => operator.world.lock().remove_record(&resource.id(&name)),
            Change::Synced => drop(unlisted.take()),
        }
    }
}

async fn follow_typed_resources(operator: Arc<Operator>, listing: Health, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let mut followed: HashMap<ObjectName, (Arc<RecordResource>, AbortOnDropHandle<()>)> = HashMap::new();
    let api = Api::all_with(operator.context.client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()));
    let mut changes = pin!(changes::<Decoded>(vec![api], &watcher::Config::default().labels(crd::SELECTOR)));
    while let Some(change) = changes.next().await {
        let (name, served) = match change {
            Change::Listed(found) | Change::Applied(found) => (ObjectName::of(&found.metadata), crd::served(&found)),
            Change::Removed(name) => (name, None),
            Change::Synced => {
                drop(unlisted.take());
                continue;
            }
        };
        let served = served.map(|(api_resource, kind)| RecordResource { api_resource, typed_kind: Some(kind) });
        if followed.get(&name).map(|(resource, _)| &**resource) != served.as_ref() {
            if let Some((resource, task)) = followed.remove(&name) {
                task.abort();
                drop(task.await);
                operator.world.lock().remove_resource(&resource.api_resource.kind);
            }
            if let Some(resource) = served.map(Arc::new) {
                let records = follow_records(operator.clone(), resource.clone(), listing.wait_for(name.name.as_str()));
                followed.insert(name.clone(), (resource, AbortOnDropHandle::new(tokio::spawn(records))));
            }
        }
        // Objects that wait for NATS to delete their keys are let go once their CRD is being deleted.
        if let Some(kind) = followed.get(&name).and_then(|(resource, _)| resource.typed_kind.as_ref()) {
            operator.world.lock().wake(Topic::Kind(kind));
        }
        operator.kinds.all().iter().for_each(|kind| operator.queues.kinds.push(ObjectName::of(&kind.metadata)));
    }
}

async fn follow_config_maps(operator: Arc<Operator>, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let apis = operator.context.scope.apis::<PartialObjectMeta<ConfigMap>>();
    let mut changes = pin!(changes(apis, &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        let Some(name) = change.into_name(&mut unlisted) else { continue };
        operator.config_maps.forget(&name);
        let mut world = operator.world.lock();
        let readers: Vec<_> = world.subscribers(Topic::ConfigMap(&name)).map(|slot| slot.object.id.clone()).collect();
        for id in &readers {
            if let Some(slot) = world.slot_mut(id) {
                (slot.unplanned, slot.times.changed) = (true, Some(Instant::now()));
            }
            world.wake_record(id);
        }
    }
}
