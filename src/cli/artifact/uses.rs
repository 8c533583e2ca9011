//! Finds what names each artifact. Anything that cannot be read is an error, since `prune` must not guess.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use kube::api::ListParams;

use crate::api::ObjectName;
use crate::api::v1alpha1::{Fleet, Space};
use crate::cli::cluster::{Cluster, resource_of};
use crate::cli::extent::{Extent, Tail};
use crate::cli::fleets::{LiveFleet, config_maps_of};
use crate::cli::nats::{Access, explain};
use crate::cli::records;
use crate::cli::sources::read_config_maps;
use crate::trust::ArtifactId;

#[derive(Default)]
pub(super) struct Uses(BTreeMap<ArtifactId, BTreeSet<String>>);

impl Uses {
    pub(super) fn of(&self, id: ArtifactId) -> Vec<String> {
        self.0.get(&id).into_iter().flatten().cloned().collect()
    }

    fn add(&mut self, user: &str, text: &str) {
        for id in ArtifactId::all_in(text) {
            self.0.entry(id).or_default().insert(user.to_owned());
        }
    }

    /// The specs in the bucket.
    pub(super) async fn add_bucket(&mut self, access: &Access) -> Result<()> {
        let (_, snapshot) = Tail::open(access, &Extent::Bucket).await.map_err(|error| explain(&error))?;
        for entry in snapshot.values().filter(|entry| !entry.key.ends_with(".status")) {
            self.add(&entry.key, &String::from_utf8_lossy(entry.value.as_deref().unwrap_or_default()));
        }
        Ok(())
    }

    /// What has yet to be written, or may be written again: Records, Fleets with their revisions, and their ConfigMaps.
    pub(super) async fn add_cluster(&mut self, cluster: &Cluster, name: &ObjectName) -> Result<()> {
        let space = cluster.get::<Space>(name).await?.with_context(|| format!("there is no Space {name}"))?;
        let namespace = space.spec.allowed_namespaces.is_none().then_some(&*name.namespace);
        let mut config_maps = BTreeSet::new();
        for record in records::list_all(cluster, namespace).await?.iter().filter(|it| it.object.space() == name) {
            self.add(&record.object.id.short_name(), record.object.value.as_deref().unwrap_or_default());
            config_maps.extend(record.object.config_maps());
        }
        for object in cluster.list(&resource_of::<Fleet>(), namespace, &ListParams::default()).await? {
            let fleet = LiveFleet::decode(object)?;
            let own = fleet.name();
            if fleet.spec.space_ref.resolve(&own.namespace) != *name {
                continue;
            }
            self.add(&format!("Fleet/{}", own.name), &serde_json::to_string(&fleet.spec)?);
            config_maps.extend(config_maps_of(&own, &fleet.spec));
            for (revision, _) in fleet.revisions(cluster).await? {
                let user = format!("Fleet/{}@{}", own.name, revision.number);
                revision.content.layers().iter().for_each(|layer| self.add(&user, layer.value.as_str()));
            }
        }
        for config_map in read_config_maps(cluster, config_maps).await? {
            let user = format!("ConfigMap/{}", config_map.metadata.name.unwrap_or_default());
            config_map.data.iter().flat_map(BTreeMap::values).for_each(|text| self.add(&user, text));
        }
        Ok(())
    }
}
