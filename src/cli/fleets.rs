//! The Fleets of a cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::Api;
use kube::api::{ListParams, ObjectMeta};
use kube::core::Selector;

use super::cluster::{Cluster, Unread, optional, request, resource_of};
use super::manifests::is_object_name;
use super::output::warn;
use super::records::NOT_SEEN;
use super::sources::{read_config_maps, value_sources};
use crate::api::v1alpha1::{Fleet, FleetSpec, FleetStatus};
use crate::api::{Decoded, Fields, ObjectName, Problem, READY, STALLED};
use crate::fleet::revision::{self, Revision};
use crate::fleet::{Content, Progress, Requests};

pub(super) struct LiveFleet {
    pub(super) metadata: ObjectMeta,
    pub(super) spec: FleetSpec,
    pub(super) status: FleetStatus,
    pub(super) progress: Option<Progress>,
}

/// What a Fleet's spec and ConfigMaps come to now, and what its status says of that.
pub(super) struct Newest {
    pub(super) content: Result<Arc<Content>, Problem>,
    /// Whether the status describes this content, and all that has been asked of the rollout.
    pub(super) is_reported: bool,
    pub(super) is_stalled: bool,
    /// The reason and message of `Ready`.
    pub(super) reason: String,
    pub(super) message: String,
}

pub(super) fn config_maps_of(fleet: &ObjectName, spec: &FleetSpec) -> BTreeSet<ObjectName> {
    spec.config_map_keys().map(|key| ObjectName::new(&fleet.namespace, &key.name)).collect()
}

/// Whom a step takes and what it waits for, in a few words.
pub(super) fn describe_step(spec: &FleetSpec, number: usize) -> String {
    let Some(step) = spec.rollout.steps.get(number) else { return "the rest".to_owned() };
    let selector = step.selector.clone().and_then(|it| Selector::try_from(it).ok());
    let members = selector.map(|it| if it.selects_all() { "all".to_owned() } else { it.to_string() });
    let members =
        members.or(step.percent.map(|it| format!("up to {it}%"))).or(step.count.map(|it| format!("up to {it}")));
    let soak = step.soak.as_ref().map(|soak| format!("soak {soak}"));
    members.into_iter().chain(soak).chain(step.approve.then(|| "approve".to_owned())).collect::<Vec<_>>().join(", ")
}

impl LiveFleet {
    pub(super) fn decode(object: Decoded) -> Result<Self> {
        let name = ObjectName::of(&object.metadata);
        let spec = object.spec().and_then(Fields::parse).with_context(|| format!("cannot read the Fleet {name}"))?;
        let status: FleetStatus = object.status().and_then(Fields::parse).unwrap_or_default();
        Ok(Self { metadata: object.metadata, spec, progress: Progress::read(&status), status })
    }

    pub(super) async fn get(cluster: &Cluster, name: &ObjectName) -> Result<Option<Self>> {
        let api = cluster.api(&resource_of::<Fleet>(), Some(&name.namespace));
        request("fleets", api.get_opt(&name.name)).await?.map(Self::decode).transpose()
    }

    /// The one that `NAME` or `fleet/NAME` means in the current namespace.
    pub(super) async fn find(cluster: &Cluster, text: &str) -> Result<Self> {
        let name = ObjectName::new(&cluster.namespace, text.strip_prefix("fleet/").unwrap_or(text));
        let found = if is_object_name(&name.name) { Self::get(cluster, &name).await? } else { None };
        found.with_context(|| format!("there is no Fleet {} in {}: check the name and -n", name.name, name.namespace))
    }

    /// Those that cannot be read are left out with a warning.
    pub(super) async fn list(cluster: &Cluster, namespace: &str) -> Result<Vec<Self>> {
        let listed = optional(cluster.list(&resource_of::<Fleet>(), Some(namespace), &ListParams::default()).await)?;
        let readable =
            |object| Self::decode(object).inspect_err(|error| warn(format_args!("left out: {error:#}"))).ok();
        Ok(listed.into_iter().flatten().filter_map(readable).collect())
    }

    pub(super) fn name(&self) -> ObjectName {
        ObjectName::of(&self.metadata)
    }

    /// Oldest first, each with the metadata that says who made it, when and why.
    pub(super) async fn revisions(&self, cluster: &Cluster) -> Result<Vec<(Revision, ObjectMeta)>, Unread> {
        let api = Api::<ControllerRevision>::namespaced(cluster.client.clone(), &self.name().namespace);
        let params = ListParams::default().labels(&revision::selector(&self.metadata));
        let stored = request("controllerrevisions", api.list(&params)).await?.into_iter();
        let mut revisions: Vec<_> = stored.filter_map(|it| Some((Revision::read(&it)?, it.metadata))).collect();
        revisions.sort_by_key(|(revision, _)| revision.number);
        Ok(revisions)
    }

    pub(super) async fn newest(&self, cluster: &Cluster) -> Result<Newest> {
        let (name, observation) = (self.name(), &self.status.observation);
        let sources = value_sources(read_config_maps(cluster, config_maps_of(&name, &self.spec)).await?, []);
        let version = sources.newest_version().map(|version| version.to_string());
        let requests = Requests(self.metadata.annotations.as_ref());
        let is_seen = observation.observed_generation == self.metadata.generation;
        let is_reported = is_seen
            && self.status.observed_source_version == version
            && !self.progress.as_ref().is_some_and(|progress| requests.are_pending(progress));
        // A Fleet that cannot reach NATS says so, and acts on nothing else meanwhile.
        let is_standing_still = is_seen && !observation.holds(READY) && !observation.holds(STALLED);
        let ready = observation.condition(READY).filter(|_| is_reported || is_standing_still);
        let (reason, message) = ready.map_or(NOT_SEEN, |ready| (&ready.reason, &ready.message));
        Ok(Newest {
            content: sources.fleet_content(&name.namespace, &self.spec).map(Arc::new),
            is_reported,
            is_stalled: is_reported && observation.holds(STALLED),
            reason: reason.to_owned(),
            message: message.to_owned(),
        })
    }
}
