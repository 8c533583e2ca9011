//! Follows Records, the typed resources as their CRDs come and go, and the ConfigMaps that they read.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::ApiResource;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::api::v1alpha1::Record;
use crate::api::{Decoded, EventReason, ObjectName};
use crate::lifecycle::RecordId;
use crate::operator::Operator;
use crate::operator::kind::served;
use crate::operator::world::{Source, Topic};
use crate::record::{RecordObject, crd};
use crate::runtime::watch::{Change, changes};
use crate::runtime::{Health, Unready};

/// A watch that was open when its CRD changed goes on pruning by the old schema, and would deliver a value without its
/// new fields. So it is closed at once, and a new one starts when the API server has had this long to switch.
const SCHEMA_SETTLES: Duration = Duration::from_secs(2);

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
        let version = object.metadata.resource_version.clone().unwrap_or_default();
        if source != Source::List && operator.world.lock().slot(&id).is_some_and(|slot| !slot.is_older_than(&version)) {
            return;
        }
        let reference = kube::Resource::object_ref(&object, &self.api_resource);
        match RecordObject::decode(object, &self.api_resource.kind, self.typed_kind.as_deref()) {
            Ok((mut object, status)) => {
                // Only the command line has a use for them.
                object.labels.clear();
                operator.world.lock().apply_record(object, version, status, source);
            }
            // The schema rules this out, unless the CRD is of a later release. What was known of the object stands.
            Err(error) => {
                let message = format!("its spec cannot be read ({error}): install the CRDs that match this operator");
                operator.context.events.publish(reference, EventReason::InvalidSpec, &message);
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
    // Those that an earlier watch of this resource reported, and that may have gone since.
    let mut unconfirmed: HashSet<RecordId> = {
        let mut world = operator.world.lock();
        world.add_resource(resource.clone());
        let known = world.slots().map(|slot| &slot.object.id);
        known.filter(|id| id.resource() == resource.api_resource.kind).cloned().collect()
    };
    let mut unlisted = Some(unlisted);
    let apis = operator.context.scope.decoded_apis(&resource.api_resource);
    let mut changes = pin!(changes(apis, &watcher::Config::default()));
    while let Some(change) = changes.next().await {
        match change {
            Change::Listed(object) => {
                unconfirmed.remove(&resource.id(&ObjectName::of(&object.metadata)));
                resource.ingest(&operator, object, Source::List);
            }
            Change::Applied(object) => {
                unconfirmed.remove(&resource.id(&ObjectName::of(&object.metadata)));
                resource.ingest(&operator, object, Source::Watch);
            }
            Change::Removed(name) => operator.world.lock().remove_record(&resource.id(&name)),
            Change::Synced => {
                for id in unconfirmed.drain() {
                    operator.world.lock().remove_record(&id);
                }
                unlisted.take();
            }
        }
    }
}

/// The watch of one typed resource, as of one generation of its CRD.
struct Followed {
    resource: Arc<RecordResource>,
    generation: Option<i64>,
    task: AbortOnDropHandle<()>,
}

async fn follow_typed_resources(operator: Arc<Operator>, listing: Health, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let mut followed: HashMap<ObjectName, Followed> = HashMap::new();
    let api = Api::all_with(operator.context.client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()));
    let mut changes = pin!(changes::<Decoded>(vec![api], &watcher::Config::default().labels(crd::SELECTOR)));
    while let Some(change) = changes.next().await {
        let (name, served, generation) = match change {
            Change::Listed(crd) | Change::Applied(crd) => {
                (ObjectName::of(&crd.metadata), served::served(&crd), crd.metadata.generation)
            }
            Change::Removed(name) => (name, None, None),
            Change::Synced => {
                unlisted.take();
                continue;
            }
        };
        let served =
            served.map(|(api_resource, kind)| Arc::new(RecordResource { api_resource, typed_kind: Some(kind) }));
        let watch = followed.get(&name);
        let same_resource = watch.map(|watch| &watch.resource) == served.as_ref();
        if !same_resource || watch.is_some_and(|watch| watch.generation != generation) {
            if let Some(Followed { resource, task, .. }) = followed.remove(&name) {
                task.abort();
                drop(task.await);
                if !same_resource {
                    operator.world.lock().remove_resource(&resource.api_resource.kind);
                }
            }
            if let Some(resource) = served {
                let records = follow_records(operator.clone(), resource.clone(), listing.wait_for(name.name.as_str()));
                let pause = tokio::time::sleep(if same_resource { SCHEMA_SETTLES } else { Duration::ZERO });
                let task = AbortOnDropHandle::new(tokio::spawn(pause.then(|()| records)));
                followed.insert(name.clone(), Followed { resource, generation, task });
            }
        }
        // Objects that wait for NATS to delete their keys are let go once their CRD is being deleted.
        if let Some(kind) = followed.get(&name).and_then(|watch| watch.resource.typed_kind.as_ref()) {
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
