//! The part of a ConfigMap or Secret that replicates.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::encoding::to_json;
use super::lineage::Lineage;
use super::metadata::{COPY_TO, LINEAGE, ON_DELETE, SOURCE, is_unknown_to_0_1, replicates};

pub(crate) type Map = BTreeMap<String, String>;

/// What every copy of an object has in common.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Content {
    /// A Secret's type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(crate) secret_type: Option<String>,
    pub(crate) immutable: bool,
    pub(crate) labels: Map,
    pub(crate) annotations: Map,
    /// As the Kubernetes API spells it: text for a ConfigMap and base64 for a Secret.
    pub(crate) data: Map,
    /// A ConfigMap's binary data, in base64.
    pub(crate) binary_data: Map,
    /// Only a version in the bucket has one, and not if a member of release 0.1 wrote it.
    #[serde(skip)]
    pub(crate) lineage: Option<Lineage>,
}

impl Content {
    /// Drops the labels and annotations that belong to one cluster.
    pub(crate) fn without_local_metadata(mut self) -> Self {
        self.labels.retain(|key, _| replicates(key));
        self.annotations.retain(|key, _| replicates(key));
        self
    }

    /// The member that alone may change the object, as the user wrote it.
    pub(crate) fn source(&self) -> Option<&str> {
        self.annotations.get(SOURCE).or_else(|| self.labels.get(SOURCE)).map(String::as_str)
    }

    pub(crate) fn copy_to(&self) -> Option<&str> {
        self.annotations.get(COPY_TO).map(String::as_str)
    }

    /// Whether deleting the original deletes its copies, or why `on-delete` cannot be followed.
    pub(crate) fn propagates_deletion(&self) -> Result<bool, BadOnDelete> {
        match self.annotations.get(ON_DELETE).map(String::as_str) {
            None | Some("Restore") => Ok(false),
            Some("Propagate") => self.source().map(|_| true).ok_or(BadOnDelete::NoSource),
            Some(_) => Err(BadOnDelete::UnknownValue),
        }
    }

    pub(crate) fn has_metadata_unknown_to_0_1(&self) -> bool {
        self.labels.keys().chain(self.annotations.keys()).any(|key| is_unknown_to_0_1(key))
    }

    /// Adds the labels and annotations of `other` that release 0.1 drops, where it has none of that key.
    pub(crate) fn with_metadata_unknown_to_0_1(mut self, other: &Self) -> Self {
        for (own, others) in [(&mut self.labels, &other.labels), (&mut self.annotations, &other.annotations)] {
            for (key, value) in others.iter().filter(|(key, _)| is_unknown_to_0_1(key)) {
                own.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        self
    }

    /// Equal contents give equal bytes, whatever their lineage.
    pub(crate) fn canonical(&self) -> Vec<u8> {
        to_json(self)
    }

    /// The lineage travels as an annotation, because release 0.1 drops that and would refuse a new field.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut sent = self.clone();
        let lineage = self.lineage.as_ref().and_then(|lineage| serde_json::to_string(lineage).ok());
        sent.annotations.extend(lineage.map(|text| (LINEAGE.to_owned(), text)));
        to_json(&sent)
    }

    /// The parser's error is dropped because it would quote the content.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let content: Self = serde_json::from_slice(bytes).ok()?;
        let lineage = content.annotations.get(LINEAGE).and_then(|text| serde_json::from_str(text).ok());
        Some(Self { lineage, ..content.without_local_metadata() })
    }
}

/// Why an `on-delete` annotation has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadOnDelete {
    #[error("{ON_DELETE} takes Propagate or Restore")]
    UnknownValue,
    #[error("{ON_DELETE} needs {SOURCE}, which says whose object is the original")]
    NoSource,
}

/// Shows keys only, so that no value can reach a log.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.data.keys().chain(self.binary_data.keys())).finish()
    }
}
