//! An object whose metadata always decodes, whatever the rest holds.
//!
//! One value nested deeper than the JSON parser allows would otherwise fail the list that it is in, and with it
//! every other object of its kind. Skipping `managedFields`, which nest as deep, also halves the work of decoding.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::contract::parse_json;

const ANNOTATION_PREFIX: &str = "splitkey.dev/";

/// Any object, with its spec and status still as text. Of its annotations only splitkey's own are kept.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Decoded {
    #[serde(deserialize_with = "lean_metadata")]
    pub(crate) metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

impl Decoded {
    pub(crate) fn spec(&self) -> serde_json::Result<Fields<'_>> {
        Fields::of(self.spec.as_deref())
    }

    pub(crate) fn status(&self) -> serde_json::Result<Fields<'_>> {
        Fields::of(self.status.as_deref())
    }
}

/// The members of a JSON object, each still as text, so that one can be set aside before the rest are parsed.
pub(crate) struct Fields<'a>(BTreeMap<&'a str, &'a RawValue>);

impl<'a> Fields<'a> {
    fn of(object: Option<&'a RawValue>) -> serde_json::Result<Self> {
        serde_json::from_str(object.map_or("{}", RawValue::get)).map(Self)
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<&'a RawValue> {
        self.0.remove(name)
    }

    pub(crate) fn set(&mut self, name: &'a str, value: &'a RawValue) {
        self.0.insert(name, value);
    }

    pub(crate) fn parse<T: DeserializeOwned>(self) -> serde_json::Result<T> {
        let members = self.0.into_iter().map(|(name, text)| Ok((name, parse_json(text.get().as_bytes())?)));
        T::deserialize(members.collect::<serde_json::Result<Value>>()?)
    }
}

fn lean_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lean {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        deletion_timestamp: Option<Time>,
        finalizers: Option<Vec<String>>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }
    let mut lean = Lean::deserialize(deserializer)?;
    if let Some(annotations) = &mut lean.annotations {
        annotations.retain(|name, _| name.starts_with(ANNOTATION_PREFIX));
    }
    Ok(ObjectMeta {
        name: lean.name,
        namespace: lean.namespace,
        uid: lean.uid,
        resource_version: lean.resource_version,
        generation: lean.generation,
        deletion_timestamp: lean.deletion_timestamp,
        finalizers: lean.finalizers,
        labels: lean.labels,
        annotations: lean.annotations.filter(|annotations| !annotations.is_empty()),
        ..ObjectMeta::default()
    })
}

impl Resource for Decoded {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
