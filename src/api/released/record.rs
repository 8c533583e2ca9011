//! Record, as of release 0.1.

#![deprecated(note = "lacks later fields: use the type of this name in `splitkey::api::v1alpha1`")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::schema;
use crate::api::v1alpha1::{
    Binding, BoundValue, Claim, ConflictPolicy, Lifecycle, Observation, ProviderMode, RecordRef, RemovalPolicy,
    SpaceRef, ValueFrom,
};

/// The key, its value, and how to treat what others do to it.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "Record",
    doc = "A Record is one desired state, written to <key>.spec in NATS KV. Its worker answers in <key>.status.",
    namespaced,
    status = "RecordStatus",
    category = "splitkey",
    selectable = ".spec.spaceRef.name",
    selectable = ".spec.kind",
    selectable = ".status.key",
    selectable = ".status.lifecycle",
    printcolumn(name = "Key", type_ = "string", json_path = ".status.key"),
    printcolumn(name = "Lifecycle", type_ = "string", json_path = ".status.lifecycle"),
    printcolumn(name = "Spec-Rev", type_ = "integer", json_path = ".status.specRevision"),
    printcolumn(name = "Observed-Rev", type_ = "integer", json_path = ".status.observedSpecRevision"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!(self.deleteFirst && self.removalPolicy == 'Retain')",
        "message": "deleteFirst asks for the old key to go first, and removalPolicy Retain for it to stay: choose one",
    },
    {
        "rule": "!self.observeOnly || !(self.adopt || has(self.valueFrom) || has(self.bindings))",
        "message": "an observeOnly Record writes nothing, so it takes no adopt, valueFrom or bindings",
    },
]))]
#[expect(clippy::struct_excessive_bools, reason = "each is an independent field of the resource")]
pub struct RecordSpec {
    /// The Space whose bucket holds the key. A change is a replacement.
    pub space_ref: SpaceRef,
    /// The name of a RecordKind, or a core kind of the record contract. A change is a replacement.
    #[schemars(length(min = 1, max = 64), pattern(schema::DOTTED_NAME))]
    pub kind: String,
    /// A value for each of the kind's qualifiers. A change is a replacement.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = 16,
        "additionalProperties" = { "type": "string", "maxLength": 64, "pattern": "^[A-Za-z0-9_.-]+$" },
    ))]
    pub qualifiers: BTreeMap<String, String>,
    /// The desired state, stored as plain JSON. Defaults to `{}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_json")]
    pub value: Option<Value>,
    /// A JSON or YAML document to start from. `value` is merged over it as a JSON merge patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
    /// Values to copy into `value` from other Records' statuses or from ConfigMaps. Each Record named is a dependency.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub bindings: Vec<Binding>,
    /// Records in this namespace that must be Ready before this one is written, and that outlast it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub depends_on: Vec<RecordRef>,
    /// What to do when someone else writes the key: `Halt` and report it, or report it and `Revert` it.
    #[serde(default)]
    pub conflict_policy: ConflictPolicy,
    /// Whether to `Delete` or `Retain` the key when this Record is deleted or moves to another key.
    #[serde(default)]
    pub removal_policy: RemovalPolicy,
    /// Takes over a key that exists already and that no Record holds.
    #[serde(default)]
    pub adopt: bool,
    /// Shows the key's spec and status, and writes nothing.
    #[serde(default)]
    pub observe_only: bool,
    /// In a replacement, removes the old key before writing the new one, and not once the new one is Ready.
    #[serde(default)]
    pub delete_first: bool,
    /// `Live`, or `Local` to write to the rehearsal space `dev-<name>`. A change is a replacement.
    #[serde(default)]
    pub provider_mode: ProviderMode,
    /// How long the worker has to confirm a spec, such as `15m`, before the Record is Stalled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(schema::DURATION))]
    pub confirm_within: Option<String>,
    /// Holds every write for this Record, its deletion too. The worker's status is still mirrored.
    #[serde(default)]
    pub suspend: bool,
}

/// What this Record holds in NATS, and what its worker answered.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RecordStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// Where the key is in its life.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
    /// The current key.
    #[serde(flatten)]
    pub current: Claim,
    /// Keys of earlier generations that are still to be removed, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub old: Vec<Claim>,
    /// Keys written up to this `metadata.generation` and no longer listed were retained, and are left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_through: Option<i64>,
    /// The version of this status's format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_version: Option<i32>,
    /// True while a key that someone else wrote is being taken over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopting: bool,
    /// When the spec at `specRevision` was written or taken over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_written_at: Option<Time>,
    /// True once that spec has been confirmed, even if its worker is no longer ready.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spec_confirmed: bool,
    /// The spec revision that the worker's status names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_spec_revision: Option<i64>,
    /// True while the worker's status describes an earlier spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_projection: Option<bool>,
    /// The worker's status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_object")]
    pub value: Option<Value>,
    /// For an `observeOnly` Record, the spec that the bucket holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_json")]
    pub spec_value: Option<Value>,
    /// The digest of the desired value, with `valueFrom` and bindings applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_digest: Option<String>,
    /// The digest of the last value that was confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_digest: Option<String>,
    /// When that value was confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_confirmed_at: Option<Time>,
    /// What each binding resolved to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<BoundValue>,
    /// The Records that depend on this one, as `Kind/name`: the first 32.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub downstream: Vec<String>,
}
