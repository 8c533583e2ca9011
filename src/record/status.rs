//! A Record's status in the compact form that the operator keeps.

use std::ops::Deref;

use serde::Serialize;

use crate::api::v1alpha1::RecordStatus;
use crate::json::JsonText;

/// A [`RecordStatus`] whose two JSON values are kept as text. It dereferences to the other fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CompactStatus {
    /// Its `value` and `spec_value` are always `None`.
    #[serde(flatten)]
    pub(super) fields: RecordStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) spec_value: Option<JsonText>,
}

impl From<RecordStatus> for CompactStatus {
    fn from(mut fields: RecordStatus) -> Self {
        let [value, spec_value] = [fields.value.take(), fields.spec_value.take()].map(|it| it.map(JsonText::as_stored));
        Self { fields, value, spec_value }
    }
}

impl Deref for CompactStatus {
    type Target = RecordStatus;

    fn deref(&self) -> &RecordStatus {
        &self.fields
    }
}

/// Whether a status describes a Record's ConfigMaps as they are at `source_version`.
///
/// `record_version` is the Record's own `resourceVersion`. It stands in for a status of release 0.1, which names no
/// source version: one that was written after the ConfigMaps last changed is taken to describe them.
pub(crate) fn describes_sources(status: &RecordStatus, record_version: &str, source_version: Option<u64>) -> bool {
    match &status.observed_source_version {
        Some(observed) => observed.parse().ok() == source_version,
        None => record_version.parse().ok() >= source_version,
    }
}
