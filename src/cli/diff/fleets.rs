//! The Fleets that the files concern: those in them, those that read their ConfigMaps, and those of their Records.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::change::{Action, Change};
use super::live::Live;
use super::rollout::{Proposal, Rollout};
use crate::api::v1alpha1::{FleetSpec, RecordStatus};
use crate::api::{ObjectName, Problem};
use crate::cli::catalog::Catalog;
use crate::cli::cluster::{Cluster, optional};
use crate::cli::fleets::{LiveFleet, config_maps_of};
use crate::cli::sources::{read_config_maps, value_sources};
use crate::fleet::revision::Revision;
use crate::fleet::{Content, Policy, Progress};
use crate::index::{FleetHistory, FleetRefs, Index};
use crate::lifecycle::HeldRevision;
use crate::record::{RecordObject, ValueSources};

pub(super) struct Fleets(BTreeMap<ObjectName, Applied>);

/// One Fleet, with the files applied.
struct Applied {
    spec: FleetSpec,
    /// Whether it or one of its ConfigMaps is in the files.
    is_in_files: bool,
    newest: Result<Arc<Content>, Problem>,
    /// For a new Fleet, with its first revision.
    history: FleetHistory,
}

impl Applied {
    fn stable(&self) -> Option<&Arc<Content>> {
        Some(&self.history.revision(self.history.progress.as_ref()?.stable?.digest)?.content)
    }
}

/// A spec with its lists as objects by position, so that a change of one item shows as just that.
pub(super) fn comparable(spec: &FleetSpec) -> Value {
    let mut spec = json!(spec);
    for list in ["/overrides", "/rollout/steps", "/rollout/windows"] {
        if let Some(list) = spec.pointer_mut(list) {
            *list =
                list.as_array().into_iter().flatten().zip(0..).map(|(item, n)| (n.to_string(), item.clone())).collect();
        }
    }
    spec
}

fn history_of_only(content: Option<Arc<Content>>) -> FleetHistory {
    let first = content.map(|content| Revision { number: 1, content });
    FleetHistory {
        progress: first.as_ref().map(|it| Progress::first(it.id(), Timestamp::now())),
        revisions: Vec::from_iter(first),
    }
}

impl Fleets {
    pub(super) async fn read<'a>(
        cluster: Option<&Cluster>,
        in_files: &BTreeMap<ObjectName, FleetSpec>,
        config_maps: &BTreeMap<ObjectName, ConfigMap>,
        records: impl IntoIterator<Item = &'a RecordObject>,
    ) -> Result<Self> {
        let joined: BTreeSet<_> = records.into_iter().filter_map(RecordObject::fleet).cloned().collect();
        let mut live = BTreeMap::new();
        let names = in_files.keys().chain(config_maps.keys()).chain(&joined);
        for (cluster, namespace) in
            cluster.into_iter().cycle().zip(names.map(|it| &it.namespace).collect::<BTreeSet<_>>())
        {
            live.extend(LiveFleet::list(cluster, namespace).await?.into_iter().map(|fleet| (fleet.name(), fleet)));
        }
        let mut specs: BTreeMap<_, _> = live.iter().map(|(name, fleet)| (name, &fleet.spec)).collect();
        specs.extend(in_files);

        let mut fleets = BTreeMap::new();
        for (name, spec) in specs {
            let reads = config_maps_of(name, spec);
            let is_in_files = in_files.contains_key(name) || reads.iter().any(|it| config_maps.contains_key(it));
            if !is_in_files && !joined.contains(name) {
                continue;
            }
            let mut read = Vec::new();
            let mut history = None;
            if let Some(cluster) = cluster {
                read = read_config_maps(cluster, reads).await?;
                if let Some(fleet) = live.get(name).filter(|fleet| fleet.progress.is_some()) {
                    history = Some(recorded_history(cluster, fleet).await?);
                }
            }
            let sources = value_sources(read.into_iter().chain(config_maps.values().cloned()), []);
            let newest = sources.fleet_content(&name.namespace, spec).map(Arc::new);
            let history = history.unwrap_or_else(|| history_of_only(newest.clone().ok()));
            fleets.insert(name.clone(), Applied { spec: spec.clone(), is_in_files, newest, history });
        }
        Ok(Self(fleets))
    }

    /// The members of the Fleets in the files, as they would be.
    pub(super) fn members<'a>(&self, in_files: &'a [RecordObject], live: &'a Live) -> Vec<&'a RecordObject> {
        let all = live.members.values().map(|member| &member.object).chain(in_files);
        let all: BTreeMap<_, _> = all.map(|object| (&object.id, object)).collect();
        let is_member = |object: &&RecordObject| {
            let fleet = object.fleet().and_then(|name| self.0.get(name)).filter(|fleet| fleet.is_in_files);
            !object.is_terminating()
                && fleet.is_some_and(|it| it.spec.space_ref.resolve(object.id.namespace()) == *object.space())
        };
        all.into_values().filter(is_member).collect()
    }

    pub(super) fn stable_contents(&self) -> HashMap<ObjectName, Result<Arc<Content>, Problem>> {
        self.0.iter().filter_map(|(name, fleet)| Some((name.clone(), Ok(fleet.stable()?.clone())))).collect()
    }

    /// The revisions that a Record's value may be made from, if it is a member.
    pub(super) fn open_to(&self, record: &RecordObject, status: &RecordStatus) -> Vec<&Revision> {
        let held = status.fleet_revision_id.as_deref().and_then(HeldRevision::parse);
        let fleet = record.fleet().and_then(|name| self.0.get(name));
        fleet.map(|fleet| fleet.history.open_to(held.as_ref())).unwrap_or_default()
    }

    /// An edit of a member goes out at once, under the revision that it holds.
    pub(super) fn add_to(&self, index: &mut Index) {
        for (name, fleet) in &self.0 {
            let space = fleet.spec.space_ref.resolve(&name.namespace);
            drop(index.set_fleet(name, Some(FleetRefs::new(&name.name, space))));
            drop(index.set_fleet_history(name, None, &fleet.history));
        }
        drop(index.fleets_listed());
    }

    /// Adds each Fleet's rollout to its change, or says why there would be none.
    pub(super) fn forecast(
        &self,
        members: &[&RecordObject],
        live: &Live,
        catalog: &Catalog,
        sources: &ValueSources,
        changes: &mut Vec<Change>,
    ) {
        for (name, fleet) in self.0.iter().filter(|(_, fleet)| fleet.is_in_files) {
            let members: Vec<_> = members.iter().copied().filter(|it| it.fleet() == Some(name)).collect();
            let policy = Policy::new(&fleet.spec.rollout);
            let rollout = fleet.newest.clone().and_then(|newest| {
                policy.fault.clone().map_or(Ok(()), Err)?;
                let is_new = fleet.history.progress.as_ref().is_some_and(|it| it.update.digest != newest.digest());
                let Some(stable) = fleet.stable().filter(|stable| is_new && stable.digest() != newest.digest()) else {
                    return Ok(None);
                };
                let proposal =
                    Proposal { spec: &fleet.spec, policy: &policy, contents: [stable, &newest], catalog, sources };
                Rollout::forecast(&proposal, &members, live).map(Some)
            });
            let Some(rollout) = rollout.transpose() else { continue };
            let is_its_own =
                |it: &Change| (it.kind.as_str(), &it.namespace, &it.name) == ("Fleet", &name.namespace, &name.name);
            let position = changes.iter().position(is_its_own).unwrap_or_else(|| {
                changes.push(Change::of_object("Fleet", name.clone(), Action::Update, Vec::new()));
                changes.len() - 1
            });
            let change = &mut changes[position];
            match rollout {
                Ok(rollout) => (change.action, change.rollout) = (Action::Update, Some(rollout)),
                Err(problem) if problem.is_stalled() => {
                    (change.action, change.note) = (Action::Stall, Some(problem.message));
                }
                Err(problem) => (change.action, change.note) = (Action::Wait, Some(problem.message)),
            }
        }
    }
}

/// Without the right to read revisions, the live spec is taken to be the stable one.
async fn recorded_history(cluster: &Cluster, fleet: &LiveFleet) -> Result<FleetHistory> {
    Ok(match optional(fleet.revisions(cluster).await)? {
        Some(stored) => {
            FleetHistory { progress: fleet.progress.clone(), revisions: stored.into_iter().map(|(it, _)| it).collect() }
        }
        None => history_of_only(fleet.newest(cluster).await?.content.ok()),
    })
}
