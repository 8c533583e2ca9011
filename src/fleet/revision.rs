//! A Fleet's revision as a ControllerRevision stores it.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::content::{Content, Layer};
use super::progress::RevisionId;
use crate::api::v1alpha1::SecretBinding;
use crate::api::{GROUP, VERSION};
use crate::contract::parse_json;
use crate::json::JsonText;

/// Selects a Fleet's revisions. Its name may be too long for a label, and may have been another Fleet's.
const OWNER_LABEL: &str = "splitkey.dev/fleet-uid";
pub(crate) const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";
/// The field manager that made the change.
pub(crate) const CHANGED_BY: &str = "splitkey.dev/changed-by";
const FORMAT: u32 = 1;
/// Leaves room for the UID's start and the number.
const MAX_STEM: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Revision {
    pub(crate) number: i64,
    pub(crate) content: Arc<Content>,
}

#[derive(Deserialize, Serialize)]
struct Data {
    format: u32,
    layers: Vec<StoredLayer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<SecretBinding>,
}

#[derive(Deserialize, Serialize)]
struct StoredLayer {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    selector: Option<LabelSelector>,
    /// As text, since the API server would round large integers.
    json: String,
}

/// The label selector for the revisions of a Fleet.
pub(crate) fn selector(fleet: &ObjectMeta) -> String {
    format!("{OWNER_LABEL}={}", fleet.uid.as_deref().unwrap_or_default())
}

pub(crate) fn object_name(fleet: &ObjectMeta, number: i64) -> String {
    let [name, uid] = [&fleet.name, &fleet.uid].map(|field| field.as_deref().unwrap_or_default());
    let stem = name[..name.floor_char_boundary(MAX_STEM)].trim_end_matches(['.', '-']);
    format!("{stem}-{}-{number}", uid.split('-').next().unwrap_or_default())
}

impl Revision {
    pub(crate) fn id(&self) -> RevisionId {
        RevisionId { number: self.number, digest: self.content.digest() }
    }

    /// `None` for one that someone has damaged, or that a later release wrote.
    pub(crate) fn read(stored: &ControllerRevision) -> Option<Self> {
        let data = Data::deserialize(&stored.data.as_ref()?.0).ok().filter(|data| data.format == FORMAT)?;
        let layer = |StoredLayer { name, selector, json }| {
            Layer::new(name, selector.as_ref(), JsonText::of(&parse_json(json.as_bytes()).ok()?)).ok()
        };
        let content = Content::new(data.layers.into_iter().map(layer).collect::<Option<_>>()?, data.secrets).ok()?;
        Some(Self { number: stored.revision, content: Arc::new(content) })
    }

    /// The Fleet owns it, so that it goes when the Fleet does.
    pub(crate) fn to_object(
        &self,
        fleet: &ObjectMeta,
        annotations: impl IntoIterator<Item = (String, String)>,
    ) -> ControllerRevision {
        let stored = |layer: &Layer| StoredLayer {
            name: layer.name.clone(),
            selector: layer.selector().cloned(),
            json: layer.value.as_str().to_owned(),
        };
        let data = Data {
            format: FORMAT,
            layers: self.content.layers().iter().map(stored).collect(),
            secrets: self.content.secrets().to_vec(),
        };
        let owner = OwnerReference {
            api_version: format!("{GROUP}/{VERSION}"),
            kind: "Fleet".to_owned(),
            name: fleet.name.clone().unwrap_or_default(),
            uid: fleet.uid.clone().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        let metadata = ObjectMeta {
            name: Some(object_name(fleet, self.number)),
            labels: Some([(OWNER_LABEL.to_owned(), owner.uid.clone())].into()),
            annotations: Some(annotations.into_iter().collect()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        };
        ControllerRevision { metadata, data: Some(RawExtension(json!(data))), revision: self.number }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole_and_keeps_its_digest() {
        let data = json!({"format": 1, "layers": [
            {"name": "value", "json": r#"{"serial":18446744073709551615}"#},
            {"name": "overrides[de].value", "selector": {"matchLabels": {"country": "de"}}, "json": r#"{"a":null}"#},
        ]});
        let stored = serde_json::from_value(json!({"metadata": {}, "revision": 7, "data": data})).unwrap();
        let revision = Revision::read(&stored).unwrap();
        assert_eq!(revision.id().digest.to_string(), "348216046868678ccee36cc29a3cc50b");
        assert_eq!(revision.to_object(&ObjectMeta::default(), []).data, stored.data);
    }

    #[test]
    fn the_longest_name_gives_a_valid_one() {
        let name = Some(format!("{}.{}", "a".repeat(MAX_STEM - 1), "b".repeat(53)));
        let fleet = ObjectMeta { name, uid: Some("0123abcd-ef01".into()), ..ObjectMeta::default() };
        assert_eq!(object_name(&fleet, i64::MAX), format!("{}-0123abcd-{}", "a".repeat(MAX_STEM - 1), i64::MAX));
    }
}
