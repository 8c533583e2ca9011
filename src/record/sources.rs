//! What Records' values are made from: ConfigMaps, Fleets, and the statuses of other Records.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::ConfigMap;

use super::membership::Membership;
use super::object::RecordObject;
use super::secrets::Secrets;
use crate::api::v1alpha1::{ConfigMapKeyRef, FleetSpec, RecordRef, SecretBinding};
use crate::api::{ObjectName, Problem, Reason};
use crate::document::parse_document;
use crate::fleet::Content;
use crate::json::JsonText;
use crate::lifecycle::RecordId;

/// One ConfigMap. Each of its documents is parsed once, however many Records share it.
pub(crate) struct ConfigMapData {
    /// Its `resourceVersion`. `None` for one that is not in the API server yet.
    version: Option<u64>,
    entries: HashMap<String, Entry>,
    binary_keys: BTreeSet<String>,
}

struct Entry {
    text: String,
    document: OnceLock<Result<JsonText, Problem>>,
}

impl From<ConfigMap> for ConfigMapData {
    fn from(config_map: ConfigMap) -> Self {
        let entry = |(key, text)| (key, Entry { text, document: OnceLock::new() });
        Self {
            version: config_map.metadata.resource_version.and_then(|version| version.parse().ok()),
            entries: config_map.data.into_iter().flatten().map(entry).collect(),
            binary_keys: config_map.binary_data.into_iter().flatten().map(|(key, _)| key).collect(),
        }
    }
}

/// The sources that have been read. One that is not here does not exist.
#[derive(Clone, Default)]
pub(crate) struct ValueSources {
    pub(crate) config_maps: HashMap<ObjectName, Arc<ConfigMapData>>,
    /// Each Record's `status.value`.
    pub(crate) statuses: HashMap<RecordId, JsonText>,
    /// Those of the one Record that is being reconciled.
    pub(crate) secrets: Secrets,
    /// The revision of each Fleet that its members' values are made from, or why there is none.
    pub(crate) fleets: HashMap<ObjectName, Result<Arc<Content>, Problem>>,
    /// For the sources of one member in the operator, which revision that is.
    pub(crate) membership: Membership,
}

pub(crate) fn fleet_not_found(name: &ObjectName) -> Problem {
    Problem::new(Reason::FleetNotFound, format!("the Fleet {} does not exist: create it", name.name))
}

impl ValueSources {
    /// `None` if the Record is not a member of one.
    pub(super) fn fleet(&self, member: &RecordObject) -> Option<Result<&Content, Problem>> {
        let name = member.fleet()?;
        let content = self.fleets.get(name).map(|content| content.as_deref().map_err(Clone::clone));
        Some(content.unwrap_or_else(|| Err(fleet_not_found(name))))
    }

    /// The secrets of a Record's Fleet, and its own, which win at the same path.
    pub(crate) fn secret_bindings(&self, object: &RecordObject) -> Vec<SecretBinding> {
        let own = &object.spec.secrets;
        let shared = self.fleet(object).and_then(Result::ok).into_iter().flat_map(Content::secrets);
        shared.filter(|shared| own.iter().all(|own| own.path != shared.path)).chain(own).cloned().collect()
    }

    /// What a Fleet's spec comes to with these ConfigMaps.
    pub(crate) fn fleet_content(&self, namespace: &str, spec: &FleetSpec) -> Result<Content, Problem> {
        Content::of(spec, |key| self.document_in(namespace, key).cloned())
    }

    /// The newest `resourceVersion` among all of these ConfigMaps.
    pub(crate) fn newest_version(&self) -> Option<u64> {
        self.config_maps.values().filter_map(|config_map| config_map.version).max()
    }

    pub(super) fn text(&self, reader: &RecordObject, key: &ConfigMapKeyRef) -> Result<&str, Problem> {
        Ok(&self.entry(reader.id.namespace(), key)?.text)
    }

    pub(super) fn document(&self, reader: &RecordObject, key: &ConfigMapKeyRef) -> Result<&JsonText, Problem> {
        self.document_in(reader.id.namespace(), key)
    }

    fn document_in(&self, namespace: &str, key: &ConfigMapKeyRef) -> Result<&JsonText, Problem> {
        let Entry { text, document } = self.entry(namespace, key)?;
        let parsed = document.get_or_init(|| parse_document(key, text).map(|document| JsonText::of(&document)));
        parsed.as_ref().map_err(Clone::clone)
    }

    pub(super) fn status(&self, reader: &RecordObject, of: &RecordRef) -> Option<&JsonText> {
        self.statuses.get(&reader.resolve(of))
    }

    /// The newest `resourceVersion` among a Record's ConfigMaps, which an edit of any of them raises.
    pub(crate) fn version(&self, reader: &RecordObject) -> Option<u64> {
        reader.config_maps().filter_map(|name| self.config_maps.get(&name)?.version).max()
    }

    /// About the most bytes that a Record's value can have, found without making it.
    pub(crate) fn estimate_size(&self, reader: &RecordObject) -> usize {
        let spec = &reader.spec;
        let document = spec.value_from.as_ref().and_then(|from| self.document(reader, &from.config_map_key_ref).ok());
        let texts = spec.bindings.iter().filter_map(|bound| self.text(reader, bound.config_map_key_ref.as_ref()?).ok());
        let statuses = reader.bound_records().filter_map(|id| self.statuses.get(&id));
        let layers = self.fleet(reader).and_then(Result::ok).into_iter().flat_map(Content::layers);
        let layers = layers.filter(|layer| layer.applies_to(&reader.labels)).map(|layer| &layer.value);
        let sizes = statuses
            .chain(document)
            .chain(layers)
            .map(JsonText::size)
            .chain(texts.chain(reader.value.as_deref()).map(str::len));
        sizes.sum()
    }

    fn entry(&self, namespace: &str, key: &ConfigMapKeyRef) -> Result<&Entry, Problem> {
        let ConfigMapKeyRef { name, key } = key;
        let problem = |reason, what: &str| Problem::new(reason, format!("the ConfigMap {name} {what}"));
        let config_map = self.config_maps.get(&ObjectName::new(namespace, name));
        let config_map = config_map.ok_or_else(|| problem(Reason::SourceNotFound, "does not exist: create it"))?;
        if config_map.binary_keys.contains(key) {
            let what = format!("has {key} under binaryData, where kubectl puts what is not UTF-8: save it as UTF-8");
            return Err(problem(Reason::InvalidSource, &what));
        }
        let missing = || problem(Reason::SourceNotFound, &format!("has no key {key} under data: create it"));
        config_map.entries.get(key).ok_or_else(missing)
    }
}
