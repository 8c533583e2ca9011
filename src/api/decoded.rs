//! An object whose metadata always decodes, whatever the rest holds.
//!
//! The spec and the status stay text until they are asked for, so a value that the JSON parser refuses fails only its own
//! object, and not the list that it is in. Skipping `managedFields` also halves the work of decoding.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::contract::{RESERVED_NAME, parse_json};

const ANNOTATION_PREFIX: &str = "splitkey.dev/";

/// Any object, with its spec and status still as text. Of its annotations only splitkey's own are kept.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Decoded {
    #[serde(deserialize_with = "lean_metadata")]
    pub(crate) metadata: ObjectMeta,
    spec: Option<RawJson<Box<str>>>,
    status: Option<RawJson<Box<str>>>,
}

impl Decoded {
    pub(crate) fn spec(&self) -> serde_json::Result<Fields<'_>> {
        Fields::of(self.spec.as_ref().map_or("{}", |spec| &spec.0))
    }

    pub(crate) fn status(&self) -> serde_json::Result<Fields<'_>> {
        Fields::of(self.status.as_ref().map_or("{}", |status| &status.0))
    }
}

/// The text of any JSON value, as `&str` or `Box<str>`.
///
/// It asks `serde_json` for the text just as [`RawValue`] does. But `RawValue` then refuses text that has a member named
/// [`RESERVED_NAME`], which a user can put in any free-form field.
#[derive(Clone, Debug)]
pub(crate) struct RawJson<Text>(pub(crate) Text);

impl<'de, Text: Deserialize<'de>> Deserialize<'de> for RawJson<Text> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor<Text>(PhantomData<Text>);

        impl<'de, Text: Deserialize<'de>> Visitor<'de> for TextVisitor<Text> {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("JSON text")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut wrapper: A) -> Result<Text, A::Error> {
                let (IgnoredAny, text) = wrapper.next_entry()?.ok_or_else(|| Error::invalid_length(0, &self))?;
                Ok(text)
            }
        }

        deserializer.deserialize_newtype_struct(RESERVED_NAME, TextVisitor(PhantomData)).map(Self)
    }
}

/// The members of a JSON object, each still as text, so that one can be set aside before the rest are parsed.
pub(crate) struct Fields<'a>(BTreeMap<String, RawJson<&'a str>>);

impl<'a> Fields<'a> {
    pub(crate) fn of(object: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(object).map(Self)
    }

    pub(crate) fn take_text(&mut self, name: &str) -> Option<&'a str> {
        self.0.remove(name).map(|member| member.0)
    }

    /// A member that uses the reserved name gives a stand-in, which [`parse_json`] refuses for the same reason.
    pub(crate) fn take(&mut self, name: &str) -> Option<&'a RawValue> {
        const STAND_IN: &str = r#"{"":null,"$serde_json::private::RawValue":null}"#;
        serde_json::from_str(self.take_text(name)?).or_else(|_| serde_json::from_str(STAND_IN)).ok()
    }

    pub(crate) fn set(&mut self, name: &str, value: &'a RawValue) {
        self.0.insert(name.to_owned(), RawJson(value.get()));
    }

    pub(crate) fn parse<T: DeserializeOwned>(self) -> serde_json::Result<T> {
        let members = self.0.into_iter().map(|(name, RawJson(text))| Ok((name, parse_json(text.as_bytes())?)));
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
        creation_timestamp: Option<Time>,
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
        creation_timestamp: lean.creation_timestamp,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reserved_name_fails_only_the_member_that_has_it() {
        let value = format!(r#"[{{"{RESERVED_NAME}": "1"}}]"#);
        let text = format!(r#"{{"metadata": {{}}, "spec": {{"value": {value}, "a": 1}}, "status": {{"b": {value}}}}}"#);
        let object: Decoded = serde_json::from_str(&text).unwrap();
        let mut spec = object.spec().unwrap();
        assert_eq!(spec.take_text("value"), Some(value.as_str()));
        assert_eq!(spec.parse::<Value>().unwrap(), serde_json::json!({"a": 1}));
        assert!(object.status().unwrap().parse::<Value>().unwrap_err().to_string().contains("is reserved"));
    }
}
