//! The files' objects laid over the cluster's, and the changes that follow from that.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::buckets::{Address, Contents, Reader};
use super::change::{Action, Change};
use super::fleets::{Fleets, comparable};
use super::forecast::forecast;
use super::live::Live;
use super::model::{Model, state_of};
use crate::api::v1alpha1::{FleetSpec, RecordKind, Space};
use crate::api::{ObjectName, annotation};
use crate::cli::catalog::{Catalog, Declared};
use crate::cli::cluster::{Cluster, request, resource_of};
use crate::cli::fields::fields;
use crate::cli::fleets::LiveFleet;
use crate::cli::manifests::{Manifest, Sort};
use crate::cli::nats::Route;
use crate::cli::output::warn;
use crate::cli::records::{self, ListedRecord};
use crate::cli::sources::{read_config_maps, value_sources};
use crate::lifecycle::RecordId;
use crate::record::kind::spec_of;
use crate::record::{KindEdit, RecordObject, ValueSources, is_guest};

/// How the buckets are read, and whose writes in them are this cluster's.
pub(super) struct BucketArgs<'a> {
    pub(super) route: &'a Route,
    pub(super) skip: bool,
    pub(super) cluster_name: Option<&'a str>,
}

pub(super) struct Applied<'a> {
    cluster: Option<&'a Cluster>,
    pub(super) catalog: Catalog,
    edited_kinds: Vec<EditedKind>,
    spaces: BTreeMap<ObjectName, Space>,
    config_maps: BTreeMap<ObjectName, ConfigMap>,
    fleets: BTreeMap<ObjectName, FleetSpec>,
    records: Vec<RecordObject>,
    /// The Records that a dry run has merged with their live objects.
    merged: HashSet<RecordId>,
    /// To everything but Records.
    changes: Vec<Change>,
}

/// A RecordKind whose spec in the files is not the one in force.
struct EditedKind {
    name: String,
    in_force: Declared,
    /// Its `splitkey.dev/force-schema` in the files.
    forced: Option<String>,
}

impl<'a> Applied<'a> {
    pub(super) async fn onto(cluster: Option<&'a Cluster>) -> Result<Self> {
        Ok(Self {
            cluster,
            catalog: if let Some(cluster) = cluster { Catalog::of(cluster).await? } else { Catalog::core() },
            edited_kinds: Vec::new(),
            spaces: BTreeMap::new(),
            config_maps: BTreeMap::new(),
            fleets: BTreeMap::new(),
            records: Vec::new(),
            merged: HashSet::new(),
            changes: Vec::new(),
        })
    }

    /// Takes one object as the API server would store it. `merged` says that a dry run made it from the live one.
    pub(super) async fn take(&mut self, manifest: &Manifest, merged: bool) -> Result<()> {
        let Manifest { origin, kind, object, .. } = manifest;
        let name = ObjectName::new(object["metadata"]["namespace"].as_str().unwrap_or_default(), &manifest.name);
        let annotations = &object["metadata"]["annotations"];
        let labels = &object["metadata"]["labels"];
        let metadata =
            json!({"name": name.name, "namespace": name.namespace, "labels": labels, "annotations": annotations});
        let unreadable = || format!("{origin}: correct the {kind} {}", manifest.name);
        let (before, after) = match manifest.sort {
            Sort::Record | Sort::Typed => {
                let text = json!({"metadata": metadata, "spec": object["spec"]}).to_string();
                let record = ListedRecord::decode(serde_json::from_str(&text).with_context(unreadable)?, kind)?.object;
                self.merged.extend(merged.then(|| record.id.clone()));
                self.records.push(record);
                return Ok(());
            }
            Sort::RecordKind => {
                let in_force = self.catalog.declared(&name.name).cloned();
                self.catalog.declare(manifest)?;
                let before = in_force.as_ref().map(|declared| json!(declared.spec));
                let after = json!(self.catalog.declared(&name.name).map(|declared| &declared.spec));
                if let Some(in_force) = in_force.filter(|_| before.as_ref() != Some(&after)) {
                    let forced = annotations[annotation::FORCE_SCHEMA].as_str().map(str::to_owned);
                    self.edited_kinds.push(EditedKind { name: name.name.clone(), in_force, forced });
                }
                (before, after)
            }
            Sort::Space => {
                let mut space =
                    Space::new(&name.name, serde_json::from_value(object["spec"].clone()).with_context(unreadable)?);
                let live = self.live_space(&name).await?;
                space.metadata = live.as_ref().map_or(space.metadata, |live| live.metadata.clone());
                space.metadata.namespace = Some(name.namespace.clone());
                space.metadata.labels =
                    serde_json::from_value(object["metadata"]["labels"].clone()).with_context(unreadable)?;
                let after = json!(space.spec);
                self.spaces.insert(name.clone(), space);
                (live.map(|live| json!(live.spec)), after)
            }
            Sort::Fleet => {
                let spec: FleetSpec = serde_json::from_value(object["spec"].clone()).with_context(unreadable)?;
                let live = match self.cluster {
                    Some(cluster) => LiveFleet::get(cluster, &name).await?,
                    None => None,
                };
                let after = comparable(&spec);
                self.fleets.insert(name.clone(), spec);
                (live.map(|live| comparable(&live.spec)), after)
            }
            Sort::ConfigMap => {
                let parts = json!({"metadata": metadata, "data": object["data"], "binaryData": object["binaryData"]});
                let mut config_map: ConfigMap = serde_json::from_value(parts).with_context(unreadable)?;
                // It will be newer than anything that a key has been made from.
                config_map.metadata.resource_version = Some(u64::MAX.to_string());
                let data = |config_map: &ConfigMap| json!(config_map.data.clone().unwrap_or_default());
                let (before, after) =
                    (self.live_config_maps([name.clone()].into()).await?.first().map(data), data(&config_map));
                self.config_maps.insert(name.clone(), config_map);
                (before, after)
            }
        };
        // With no cluster there is nothing to compare these with.
        self.changes.extend(self.cluster.map(|_| object_change(kind, name, before.as_ref(), &after)));
        Ok(())
    }

    pub(super) async fn changes(mut self, args: &BucketArgs<'_>) -> Result<Vec<Change>> {
        let live = self.live_records().await?;
        let mut records = std::mem::take(&mut self.records);
        for record in records.iter_mut().filter(|record| !self.merged.contains(&record.id)) {
            keep_annotations(record, &live);
        }
        for edit in std::mem::take(&mut self.edited_kinds) {
            self.judge_kind_edit(edit, &records, &live).await?;
        }
        let fleets = Fleets::read(self.cluster, &self.fleets, &self.config_maps, &records).await?;
        let members = fleets.members(&records, &live);

        // An edit of a ConfigMap changes Records that are in no file.
        let in_files: BTreeSet<_> = records.iter().map(|record| &record.id).collect();
        let readers = live.members.values().map(|member| &member.object).filter(|object| {
            let reads_one = object.config_maps().any(|name| self.config_maps.contains_key(&name));
            reads_one && !in_files.contains(&object.id) && !object.is_terminating()
        });
        let records: Vec<_> = records.iter().chain(readers).collect();
        let as_now: Vec<_> = records.iter().filter_map(|record| live.members.get(&record.id)).collect();
        let all =
            records.iter().copied().chain(as_now.iter().map(|member| &member.object)).chain(members.iter().copied());
        let config_maps = self.live_config_maps(all.flat_map(RecordObject::config_maps).collect()).await?;
        let before = ValueSources {
            fleets: fleets.stable_contents(),
            ..value_sources(config_maps.clone(), live.members.values())
        };
        let after =
            value_sources(config_maps.into_iter().chain(self.config_maps.values().cloned()), live.members.values());
        fleets.forecast(&members, &live, &self.catalog, &after, &mut self.changes);

        let mut buckets = BTreeMap::new();
        for address in records
            .iter()
            .map(|record| (record.space().clone(), record.spec.provider_mode))
            .collect::<BTreeSet<Address>>()
        {
            self.add_live_space(&address.0).await?;
            let reader =
                Reader { route: args.route, skip_bucket: args.skip, cluster: self.cluster, spaces: &self.spaces };
            buckets.insert(address.clone(), reader.read(&address).await?);
        }
        // The buckets that Records move out of are not read.
        for state in as_now.iter().map(|member| state_of(&member.status.clone().into())) {
            for location in state.instances().map(|instance| &instance.location) {
                self.add_live_space(&location.space).await?;
                buckets.entry((location.space.clone(), location.mode)).or_insert(Contents::Skipped);
            }
        }
        let model = Model {
            catalog: &self.catalog,
            spaces: &self.spaces,
            fleets: &fleets,
            namespaces: &self.guest_labels(&records).await,
            buckets: &buckets,
            live: self.cluster.map(|_| &live),
            cluster_name: args.cluster_name,
        };
        let forecasts = forecast(&model, &records, &before, &after);
        Ok(self.changes.into_iter().chain(forecasts).collect())
    }

    /// If the operator would refuse an edit of a kind, says so, and keeps the definition that would stay in force.
    async fn judge_kind_edit(&mut self, edit: EditedKind, in_files: &[RecordObject], live: &Live) -> Result<()> {
        let Some((cluster, new)) = self.cluster.zip(self.catalog.declared(&edit.name).cloned()) else { return Ok(()) };
        let by_name = ListParams::default().fields(&format!("metadata.name={}", edit.name));
        let Some(kind) = cluster.list(&resource_of::<RecordKind>(), None, &by_name).await?.pop() else { return Ok(()) };
        let everywhere = records::list(cluster, None, &ListParams::default()).await;
        let members: Vec<&ListedRecord> = match &everywhere {
            Ok(members) => members.iter().collect(),
            Err(error) => {
                warn(format_args!("the edit of {} is checked against the files' namespaces only: {error}", edit.name));
                live.members.values().collect()
            }
        };
        let typed = edit.in_force.spec.resource.as_ref().map(|resource| resource.kind.as_str());
        let as_applied = members.iter().filter_map(|&member| {
            let object = in_files.iter().find(|record| record.id == member.object.id).unwrap_or(&member.object);
            (object.spec.kind == edit.name || Some(object.id.resource()) == typed).then_some((object, &member.status))
        });
        let records: Vec<_> = as_applied.collect();
        let is_stored = spec_of(&kind).is_ok_and(|stored| stored == new.spec);
        let check = KindEdit {
            name: &edit.name,
            old: Some(&edit.in_force.spec),
            new: &new.spec,
            generation: kind.metadata.generation.unwrap_or_default() + i64::from(!is_stored),
            forced: edit.forced.as_deref().or(kind.annotations().get(annotation::FORCE_SCHEMA).map(String::as_str)),
            records: &records.iter().map(|(record, _)| record.id.clone()).collect::<Vec<_>>(),
        };
        let checked = records.iter().map(|(record, _)| *record).filter(|_| check.checks_values());
        let read = checked.clone().flat_map(RecordObject::config_maps);
        let config_maps =
            self.live_config_maps(read.collect()).await?.into_iter().chain(self.config_maps.values().cloned());
        let mut sources = value_sources(config_maps, members);
        let fleets = Fleets::read(self.cluster, &self.fleets, &self.config_maps, checked).await?;
        let with_revisions = records.iter().map(|&(record, status)| (record, fleets.open_to(record, status)));
        let check_values = |()| check.check_values(with_revisions, &mut sources);
        let Err(refusal) = check.check().and_then(check_values).and_then(|()| check.check_schema()) else {
            return Ok(());
        };
        if let Some(change) = self.changes.iter_mut().find(|it| it.kind == "RecordKind" && it.name == edit.name) {
            (change.action, change.note) = (Action::Stall, Some(refusal.message));
        }
        self.catalog.restore(&edit.name, edit.in_force);
        Ok(())
    }

    async fn live_space(&self, name: &ObjectName) -> Result<Option<Space>> {
        let Some(cluster) = self.cluster else { return Ok(None) };
        Ok(cluster.get(name).await?)
    }

    async fn add_live_space(&mut self, name: &ObjectName) -> Result<()> {
        if !self.spaces.contains_key(name) {
            let live = self.live_space(name).await?;
            self.spaces.extend(live.map(|space| (name.clone(), space)));
        }
        Ok(())
    }

    async fn live_config_maps(&self, names: BTreeSet<ObjectName>) -> Result<Vec<ConfigMap>> {
        let Some(cluster) = self.cluster else { return Ok(Vec::new()) };
        Ok(read_config_maps(cluster, names).await?)
    }

    async fn live_records(&self) -> Result<Live> {
        let Some(cluster) = self.cluster else { return Ok(Live::default()) };
        let of_records = self.records.iter().map(|object| object.id.namespace().to_owned());
        let namespaces = of_records
            .chain(self.config_maps.keys().chain(self.fleets.keys()).map(|name| name.namespace.clone()))
            .collect();
        let mut live = Live { namespaces, members: BTreeMap::new() };
        for namespace in &live.namespaces {
            let members = records::list(cluster, Some(namespace), &ListParams::default()).await?;
            live.members.extend(members.into_iter().map(|member| (member.object.id.clone(), member)));
        }
        Ok(live)
    }

    /// The labels of each guest's namespace, where they can be read.
    async fn guest_labels(&self, records: &[&RecordObject]) -> BTreeMap<String, Option<BTreeMap<String, String>>> {
        let guests: BTreeSet<_> =
            records.iter().filter(|record| is_guest(record)).map(|it| it.id.namespace()).collect();
        let mut labels = BTreeMap::new();
        for name in guests {
            let read = async {
                let api = Api::<Namespace>::all(self.cluster?.client.clone());
                Some(request("namespaces", api.get(name)).await.ok()?.labels().clone())
            };
            labels.insert(name.to_owned(), read.await);
        }
        labels
    }
}

/// Those that a person added by hand, such as a consent, outlast an apply.
fn keep_annotations(object: &mut RecordObject, live: &Live) {
    let kept = live.members.get(&object.id).into_iter().flat_map(|member| member.object.annotations.iter());
    let all = kept.chain(object.annotations.iter()).map(|(name, value)| (name.clone(), value.clone()));
    object.annotations = all.collect::<BTreeMap<_, _>>().into();
}

fn object_change(kind: &str, name: ObjectName, before: Option<&Value>, after: &Value) -> Change {
    let fields = before.map(|before| fields(Some(before), Some(after)));
    let action = match &fields {
        None => Action::Create,
        Some(fields) if fields.is_empty() => Action::Unchanged,
        Some(_) => Action::Update,
    };
    Change::of_object(kind, name, action, fields.unwrap_or_default())
}
