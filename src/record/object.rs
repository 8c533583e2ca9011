//! A Record or a typed resource, in the compact form that the operator keeps.
//!
//! What most Records have in common with many others is interned, and so held once.

use std::collections::BTreeMap;
use std::sync::Arc;

use internment::ArcIntern;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fingerprint::Fingerprint;
use crate::api::v1alpha1::{RecordRef, RecordSpec, RecordStatus};
use crate::api::{Decoded, FINALIZER, GROUP, ObjectName, TYPED_GROUP, VERSION};
use crate::lifecycle::RecordId;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecordObject {
    pub(crate) id: RecordId,
    pub(crate) uid: Arc<str>,
    pub(crate) generation: Option<i64>,
    pub(crate) deleted_at: Option<Time>,
    finalizers: ArcIntern<Vec<String>>,
    pub(crate) labels: ArcIntern<BTreeMap<String, String>>,
    /// Only splitkey's own.
    pub(crate) annotations: ArcIntern<BTreeMap<String, String>>,
    /// Without its value and its qualifiers.
    pub(crate) spec: ArcIntern<RecordSpec>,
    space: ArcIntern<ObjectName>,
    fleet: Option<ArcIntern<ObjectName>>,
    qualifiers: Qualifiers,
    /// As text, which takes a fraction of the memory of a parsed tree and may be nested too deeply for one.
    pub(crate) value: Option<Box<str>>,
    dependencies: Box<[RecordId]>,
    /// Set by the operator's watch of a typed resource.
    pub(crate) fingerprint: Option<Box<Fingerprint>>,
}

/// Qualifiers as JSON text. A map would take half a kilobyte, even for one.
#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct Qualifiers(Box<str>);

impl From<BTreeMap<String, String>> for Qualifiers {
    fn from(qualifiers: BTreeMap<String, String>) -> Self {
        Self(Value::from_iter(qualifiers).to_string().as_str().into())
    }
}

impl RecordObject {
    /// The Kubernetes kind of the generic resource.
    pub(crate) const GENERIC: &str = "Record";

    /// `typed_kind` is the RecordKind of a typed resource, whose spec does not repeat it.
    pub(crate) fn decode(
        object: Decoded,
        resource: &str,
        typed_kind: Option<&str>,
    ) -> serde_json::Result<(Self, RecordStatus)> {
        let kind = typed_kind.map(serde_json::value::to_raw_value).transpose()?;
        let mut fields = object.spec()?;
        let value = fields.take("value").map(RawValue::get).map(Box::from);
        if let Some(kind) = &kind {
            fields.set("kind", kind);
        }
        let mut spec: RecordSpec = fields.parse()?;
        let qualifiers = std::mem::take(&mut spec.qualifiers).into();
        // A status that cannot be read is no worse than one that was never written.
        let status = object.status().and_then(crate::api::Fields::parse).unwrap_or_default();
        let (ObjectName { namespace, name }, metadata) = (ObjectName::of(&object.metadata), object.metadata);
        let mut object = Self {
            id: RecordId::new(resource, &namespace, &name),
            uid: metadata.uid.unwrap_or_default().into(),
            generation: metadata.generation,
            deleted_at: metadata.deletion_timestamp,
            finalizers: metadata.finalizers.unwrap_or_default().into(),
            labels: metadata.labels.unwrap_or_default().into(),
            annotations: metadata.annotations.unwrap_or_default().into(),
            space: spec.space_ref.resolve(&namespace).into(),
            fleet: spec.fleet_ref.as_ref().map(|fleet| ObjectName::new(&namespace, &fleet.name).into()),
            spec: spec.into(),
            qualifiers,
            value,
            dependencies: Box::default(),
            fingerprint: None,
        };
        object.dependencies = object.spec.dependencies().map(|other| object.resolve(other)).collect();
        Ok((object, status))
    }

    /// What a status is made from, and a write is addressed by.
    pub(crate) fn metadata(&self) -> ObjectMeta {
        ObjectMeta {
            name: Some(self.id.name().to_owned()),
            uid: Some(self.uid.to_string()),
            generation: self.generation,
            finalizers: Some(self.finalizers.to_vec()),
            annotations: Some((*self.annotations).clone()),
            ..ObjectMeta::default()
        }
    }

    pub(crate) fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    pub(crate) fn qualifiers(&self) -> BTreeMap<String, String> {
        serde_json::from_str(&self.qualifiers.0).unwrap_or_default()
    }

    /// Its kind and qualifiers, which together give its key.
    pub(crate) fn key_parts(&self) -> (&str, &Qualifiers) {
        (&self.spec.kind, &self.qualifiers)
    }

    /// The operator needs labels only for a Fleet's selectors.
    pub(crate) fn without_unused_labels(self) -> Self {
        if self.spec.fleet_ref.is_some() { self } else { Self { labels: ArcIntern::default(), ..self } }
    }

    /// The same object once the operator has added its finalizer.
    pub(crate) fn with_finalizer(self) -> Self {
        Self { finalizers: vec![FINALIZER.to_owned()].into(), ..self }
    }

    pub(crate) fn is_terminating(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.get(name).map(String::as_str)
    }

    pub(crate) fn fleet(&self) -> Option<&ObjectName> {
        self.fleet.as_deref()
    }

    /// Whether its own `value` is a patch over a Fleet's or a ConfigMap's.
    pub(super) fn has_base_document(&self) -> bool {
        self.spec.fleet_ref.is_some() || self.spec.value_from.is_some()
    }

    pub(crate) fn space(&self) -> &ObjectName {
        &self.space
    }

    pub(crate) fn resolve(&self, other: &RecordRef) -> RecordId {
        RecordId::new(other.kind.as_deref().unwrap_or(self.id.resource()), self.id.namespace(), &other.name)
    }

    /// The Records that this one depends on, by `dependsOn` or by a binding.
    pub(crate) fn dependencies(&self) -> &[RecordId] {
        &self.dependencies
    }

    /// The Records whose statuses this one's value is bound to.
    pub(crate) fn bound_records(&self) -> impl Iterator<Item = RecordId> {
        self.spec.bindings.iter().filter_map(|binding| Some(self.resolve(&binding.record_ref.as_ref()?.record)))
    }

    pub(crate) fn config_maps(&self) -> impl Iterator<Item = ObjectName> {
        self.spec.config_map_keys().map(|key| ObjectName::new(self.id.namespace(), &key.name))
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = ObjectName> {
        self.spec.secrets.iter().map(|secret| ObjectName::new(self.id.namespace(), &secret.secret_key_ref.name))
    }

    pub(crate) fn reference(&self) -> ObjectReference {
        let group = if self.id.resource() == Self::GENERIC { GROUP } else { TYPED_GROUP };
        ObjectReference {
            api_version: Some(format!("{group}/{VERSION}")),
            kind: Some(self.id.resource().to_owned()),
            namespace: Some(self.id.namespace().to_owned()),
            name: Some(self.id.name().to_owned()),
            uid: Some(self.uid.to_string()),
            ..ObjectReference::default()
        }
    }
}
