//! A Fleet as the API server holds it, which its watch may have yet to report.

use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ApiResource, ObjectMeta};
use kube::{Api, Resource};

use crate::api::v1alpha1::{Fleet, FleetSpec, FleetStatus};
use crate::api::{Decoded, Fields, ObjectName, Problem, Reason};
use crate::fleet::Policy;
use crate::operator::shared::Operator;
use crate::runtime::status;

pub(super) fn resource() -> ApiResource {
    ApiResource::erase::<Fleet>(&())
}

pub(super) fn reference(fleet: &Decoded) -> ObjectReference {
    fleet.object_ref(&resource())
}

pub(super) fn status_of(fleet: &Decoded) -> FleetStatus {
    fleet.status().and_then(Fields::parse).unwrap_or_default()
}

fn api(operator: &Operator, name: &ObjectName) -> Api<Decoded> {
    Api::namespaced_with(operator.context.client.clone(), &name.namespace, &resource())
}

pub(super) async fn read(operator: &Operator, name: &ObjectName) -> Result<Option<Decoded>, Problem> {
    status::read(&api(operator, name), &name.name).await
}

pub(super) struct StoredFleet {
    /// What the watch last reported.
    watched: Arc<Decoded>,
    pub(super) metadata: ObjectMeta,
    pub(super) spec: Result<Arc<(FleetSpec, Policy)>, Problem>,
    pub(super) status: FleetStatus,
    pub(super) status_written_at: Option<Instant>,
}

fn version(metadata: &ObjectMeta) -> Option<u64> {
    metadata.resource_version.as_ref()?.parse().ok()
}

fn spec_of(fleet: &Decoded) -> Result<Arc<(FleetSpec, Policy)>, Problem> {
    let unreadable = |error| Problem::new(Reason::InvalidSpec, format!("its spec cannot be read: {error}"));
    let spec: FleetSpec = fleet.spec().and_then(Fields::parse).map_err(unreadable)?;
    let policy = Policy::new(&spec.rollout);
    Ok(Arc::new((spec, policy)))
}

impl StoredFleet {
    pub(super) fn new(watched: Arc<Decoded>) -> Self {
        let (metadata, spec, status) = (watched.metadata.clone(), spec_of(&watched), status_of(&watched));
        Self { watched, metadata, spec, status, status_written_at: None }
    }

    pub(super) fn name(&self) -> ObjectName {
        ObjectName::of(&self.metadata)
    }

    pub(super) fn reference(&self) -> ObjectReference {
        reference(&self.watched)
    }

    /// Takes what the watch reports. If that is older than the last write, either the watch trails or etcd has been
    /// restored, and the API server is asked which.
    pub(super) async fn follow(&mut self, operator: &Operator, watched: Arc<Decoded>) -> Result<(), Problem> {
        if Arc::ptr_eq(&self.watched, &watched) {
            return Ok(());
        }
        if version(&watched.metadata) >= version(&self.metadata) {
            self.take(&watched);
        } else if let Some(fresh) = read(operator, &self.name()).await? {
            self.take(&fresh);
        }
        self.watched = watched;
        Ok(())
    }

    fn take(&mut self, fleet: &Decoded) {
        if fleet.metadata.uid != self.metadata.uid {
            return;
        }
        if fleet.metadata.generation != self.metadata.generation || version(&fleet.metadata) < version(&self.metadata) {
            self.spec = spec_of(fleet);
        }
        (self.metadata, self.status) = (fleet.metadata.clone(), status_of(fleet));
    }

    /// False if the Fleet has changed meanwhile, which its watch will report.
    pub(super) async fn write_status(&mut self, operator: &Operator, next: FleetStatus) -> Result<bool, Problem> {
        let Some(version) = status::write(&api(operator, &self.name()), &resource(), &self.metadata, &next).await?
        else {
            return Ok(false);
        };
        operator.context.events.transition(|| self.reference(), &self.status.observation, &next.observation);
        (self.metadata.resource_version, self.status, self.status_written_at) =
            (Some(version), next, Some(Instant::now()));
        Ok(true)
    }
}
