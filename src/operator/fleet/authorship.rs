//! Who made the change that a new revision holds, and why.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::GetParams;
use kube::core::Request;
use kube::{Client, Resource};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::v1alpha1::{Fleet, FleetSpec};
use crate::api::{ObjectName, Problem};
use crate::fleet::revision::{CHANGE_CAUSE, CHANGED_BY};
use crate::runtime::status::{api_problem, bounded};
use crate::text::printable;

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    annotations: BTreeMap<String, String>,
    managed_fields: Vec<Edit>,
}

/// An entry of `managedFields`. Its time stays text, as a user can put one there that does not parse.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Edit {
    manager: Option<String>,
    time: Option<String>,
    fields_v1: Option<OwnedFields>,
}

#[derive(Deserialize)]
struct OwnedFields {
    #[serde(rename = "f:spec", alias = "f:data")]
    content: Option<IgnoredAny>,
}

/// The annotations for a revision: the field manager and the change cause of whichever was edited last, the Fleet's spec
/// or one of its ConfigMaps.
pub(super) async fn who_and_why(
    client: &Client,
    fleet: &ObjectName,
    spec: &FleetSpec,
) -> Result<Vec<(String, String)>, Problem> {
    let mut sources = vec![metadata::<Fleet>(client, &fleet.namespace, &fleet.name).await?];
    for name in spec.config_map_keys().map(|key| &key.name).collect::<BTreeSet<_>>() {
        sources.push(metadata::<ConfigMap>(client, &fleet.namespace, name).await?);
    }
    let edits = sources.iter().flat_map(|source| source.managed_fields.iter().map(move |edit| (source, edit)));
    let edits = edits.filter(|(_, edit)| edit.fields_v1.as_ref().is_some_and(|owned| owned.content.is_some()));
    // Times are in whole seconds, so the versions break a tie.
    let last = edits.max_by_key(|(source, edit)| (&edit.time, source.resource_version.parse::<u64>().ok()));
    let facts = last.map(|(source, edit)| {
        [(CHANGED_BY, edit.manager.as_ref()), (CHANGE_CAUSE, source.annotations.get(CHANGE_CAUSE))]
    });
    Ok(facts.into_iter().flatten().filter_map(|(name, text)| Some((name.to_owned(), printable(text?)))).collect())
}

async fn metadata<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Metadata, Problem> {
    let request = Request::new(K::url_path(&(), Some(namespace))).get_metadata(name, &GetParams::default());
    let answer = bounded(async { client.request::<Object>(request.map_err(kube::Error::BuildRequest)?).await });
    answer.await.map(|object| object.metadata).map_err(|error| api_problem(&error))
}
