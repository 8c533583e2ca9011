//! What Records' values are made from, so that a command can work out the very value that the operator does.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use super::cluster::{Cluster, Unread};
use super::fleet::{CONCURRENCY, Member};
use crate::api::v1alpha1::{ConfigMapKeyRef, StatusRef};
use crate::api::{ObjectName, Problem};
use crate::document::parse_document;
use crate::lifecycle::RecordId;
use crate::record::RecordObject;
use crate::record::value::{Sources, compose, missing_source};

pub(super) type Data = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Ingredients {
    config_maps: HashMap<ObjectName, HashMap<String, Text>>,
    statuses: HashMap<RecordId, Value>,
}

/// Parsed once, however many Records share it.
struct Text {
    text: String,
    document: OnceLock<Result<Arc<Value>, Problem>>,
}

/// The data of those ConfigMaps that exist. Reading them by name takes no right to list the others.
pub(super) async fn read_config_maps(
    cluster: &Cluster,
    names: BTreeSet<ObjectName>,
) -> Result<Vec<(ObjectName, Data)>, Unread> {
    let reads = stream::iter(names).map(async |name| {
        let found = cluster.get::<ConfigMap>(&name).await?;
        Ok::<_, Unread>(found.map(|found| (name, found.data.unwrap_or_default())))
    });
    Ok(reads.buffered(CONCURRENCY).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

impl Ingredients {
    /// Of two ConfigMaps with one name, the later counts.
    pub(super) fn new<'a>(
        config_maps: impl IntoIterator<Item = (ObjectName, Data)>,
        members: impl IntoIterator<Item = &'a Member>,
    ) -> Self {
        let texts = |data: Data| data.into_iter().map(|(key, text)| (key, Text { text, document: OnceLock::new() }));
        let status = |member: &Member| Some((member.object.id.clone(), member.status.value.clone()?));
        Self {
            config_maps: config_maps.into_iter().map(|(name, data)| (name, texts(data).collect())).collect(),
            statuses: members.into_iter().filter_map(status).collect(),
        }
    }

    pub(super) fn value_of(&self, object: &RecordObject) -> Result<Value, Problem> {
        compose(object, &SeenFrom { object, all: self }).map(|composed| composed.value)
    }
}

/// A Record names its sources within its own namespace.
struct SeenFrom<'a> {
    object: &'a RecordObject,
    all: &'a Ingredients,
}

impl SeenFrom<'_> {
    fn find(&self, key: &ConfigMapKeyRef) -> Result<&Text, Problem> {
        let texts = self.all.config_maps.get(&ObjectName::new(self.object.id.namespace(), &key.name));
        texts.and_then(|texts| texts.get(&key.key)).ok_or_else(|| missing_source(key, texts.is_some()))
    }
}

impl Sources for SeenFrom<'_> {
    fn document(&self, key: &ConfigMapKeyRef) -> Result<Arc<Value>, Problem> {
        let Text { text, document } = self.find(key)?;
        document.get_or_init(|| parse_document(key, text).map(Arc::new)).clone()
    }

    fn text(&self, key: &ConfigMapKeyRef) -> Result<String, Problem> {
        Ok(self.find(key)?.text.clone())
    }

    fn status(&self, of: &StatusRef) -> Option<&Value> {
        self.all.statuses.get(&self.object.resolve(&of.record))
    }
}
