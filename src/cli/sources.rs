//! Reads what Records' values are made from, so that a command can work out the very value that the operator does.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;

use super::cluster::{Cluster, Unread};
use super::records::{CONCURRENCY, ListedRecord};
use crate::api::ObjectName;
use crate::json::JsonText;
use crate::record::ValueSources;

/// Those of the ConfigMaps that exist. Reading them by name takes no right to list the others.
pub(super) async fn read_config_maps(cluster: &Cluster, names: BTreeSet<ObjectName>) -> Result<Vec<ConfigMap>, Unread> {
    let reads = stream::iter(names).map(async |name| cluster.get::<ConfigMap>(&name).await);
    Ok(reads.buffered(CONCURRENCY).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

/// Of two ConfigMaps with one name, the later counts.
pub(super) fn value_sources<'a>(
    config_maps: impl IntoIterator<Item = ConfigMap>,
    members: impl IntoIterator<Item = &'a ListedRecord>,
) -> ValueSources {
    let status = |member: &ListedRecord| Some((member.object.id.clone(), JsonText::of(member.status.value.as_ref()?)));
    ValueSources {
        config_maps: config_maps.into_iter().map(|it| (ObjectName::of(&it.metadata), Arc::new(it.into()))).collect(),
        statuses: members.into_iter().filter_map(status).collect(),
        ..ValueSources::default()
    }
}
