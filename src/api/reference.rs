//! How one object names another.

use std::fmt;

use kube::api::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An object in the same namespace.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub struct LocalRef {
    /// The object's name.
    #[schemars(length(min = 1, max = 253), pattern(super::schema::OBJECT_NAME))]
    pub name: String,
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretSource {
    /// The Secret. A change to it takes effect with no restart.
    pub secret_ref: LocalRef,
}

/// One key of a ConfigMap in the same namespace.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub struct ConfigMapKeyRef {
    /// The ConfigMap's name.
    #[schemars(length(min = 1, max = 253), pattern(super::schema::OBJECT_NAME))]
    pub name: String,
    /// The key under its `data`.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

/// A Space.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub struct SpaceRef {
    /// The Space's name.
    #[schemars(length(min = 1, max = 253), pattern(super::schema::OBJECT_NAME))]
    pub name: String,
    /// The Space's namespace, if it is another one. Its `allowedNamespaces` must then select this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63), pattern(super::schema::DNS_LABEL))]
    pub namespace: Option<String>,
}

impl SpaceRef {
    /// The Space that an object in `namespace` means by this.
    pub(crate) fn resolve(&self, namespace: &str) -> ObjectName {
        ObjectName::new(self.namespace.as_deref().unwrap_or(namespace), &self.name)
    }
}

/// The namespace and name of an object. The namespace of a cluster-scoped one is empty.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct ObjectName {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl ObjectName {
    pub(crate) fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn of(meta: &ObjectMeta) -> Self {
        Self::new(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
    }

    /// Reads what `Display` wrote.
    pub(crate) fn parse(text: &str) -> Self {
        let (namespace, name) = text.split_once('/').unwrap_or(("", text));
        Self::new(namespace, name)
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}
