//! Record: the desired state of one key pair.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record_status::{ProviderMode, RecordStatus};
use super::trust::SecretBinding;
use crate::api::reference::{ConfigMapKeyRef, LocalRef, SpaceRef};
use crate::api::schema;

/// The key, its value, and how to treat what others do to it.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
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
    selectable = ".spec.fleetRef.name",
    selectable = ".status.key",
    selectable = ".status.lifecycle",
    printcolumn(name = "Key", type_ = "string", json_path = ".status.key"),
    printcolumn(name = "Lifecycle", type_ = "string", json_path = ".status.lifecycle"),
    printcolumn(name = "Spec-Rev", type_ = "integer", json_path = ".status.specRevision"),
    printcolumn(name = "Observed-Rev", type_ = "integer", json_path = ".status.observedSpecRevision"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Online", type_ = "string", json_path = r#".status.conditions[?(@.type=="Online")].status"#),
    printcolumn(name = "Fleet", type_ = "string", json_path = ".spec.fleetRef.name", priority = 1),
    printcolumn(name = "Fleet-Rev", type_ = "integer", json_path = ".status.fleetRevision", priority = 1),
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
    {
        "rule": "!has(self.fleetRef) || !(has(self.valueFrom) || self.observeOnly || self.providerMode == 'Local')",
        "message": "a member gets its value from its Fleet and is judged in the live bucket, so it takes no valueFrom, observeOnly or providerMode Local",
    },
    { "rule": "!self.observeOnly || !has(self.secrets)", "message": "an observeOnly Record writes nothing, so it takes no secrets" },
]))]
#[expect(clippy::struct_excessive_bools, reason = "each is an independent field of the resource")]
#[non_exhaustive]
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
    /// The Fleet in this namespace whose value to start from. `value` is merged over it as a JSON merge patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet_ref: Option<LocalRef>,
    /// Values to copy into `value` from other Records' statuses or from ConfigMaps. Each Record named is a dependency.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub bindings: Vec<Binding>,
    /// Texts from Secrets to put into `value`, each sealed so that only the key's approved Enrollment can read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub secrets: Vec<SecretBinding>,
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

/// What to do when someone else writes the key.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub enum ConflictPolicy {
    /// Leave their write, until `splitkey.dev/overwrite-revision` names it.
    #[default]
    Halt,
    /// Write the declared value back.
    Revert,
}

/// What happens in NATS when the object goes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub enum RemovalPolicy {
    /// It is deleted there too.
    #[default]
    Delete,
    /// It stays.
    Retain,
}

/// Another Record in the same namespace.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub struct RecordRef {
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(schema::OBJECT_NAME))]
    pub name: String,
    /// Its Kubernetes kind: `Record`, or a typed one such as `Thermostat`. Defaults to this object's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63), pattern(r"^[A-Z][A-Za-z0-9]*$"))]
    pub kind: Option<String>,
}

/// Where a whole document comes from.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    /// The ConfigMap key that holds it.
    pub config_map_key_ref: ConfigMapKeyRef,
}

/// A value copied into a Record's own. It is plain text in the bucket: for a Secret, use `secrets`.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    { "rule": "has(self.recordRef) != has(self.configMapKeyRef)", "message": "set exactly one of recordRef and configMapKeyRef" },
]))]
pub struct Binding {
    /// A JSON pointer to where it goes in the value, such as `/gateway/address`. Missing objects are made.
    #[schemars(length(max = 256), pattern(schema::JSON_POINTER))]
    pub path: String,
    /// Takes it from another Record's `status.value`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record_ref: Option<StatusRef>,
    /// Takes the text of a ConfigMap key, as a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<ConfigMapKeyRef>,
}

/// A field of another Record's `status.value`.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub struct StatusRef {
    /// The Record.
    #[serde(flatten)]
    pub record: RecordRef,
    /// A JSON pointer to the field, such as `/address`.
    #[schemars(length(max = 256), pattern(schema::JSON_POINTER))]
    pub path: String,
}

impl RecordSpec {
    /// Every Record that this one depends on, by `dependsOn` or by a binding.
    pub(crate) fn dependencies(&self) -> impl Iterator<Item = &RecordRef> {
        let bound = self.bindings.iter().filter_map(|binding| Some(&binding.record_ref.as_ref()?.record));
        self.depends_on.iter().chain(bound)
    }

    /// Every ConfigMap key that the value is made from.
    pub(crate) fn config_map_keys(&self) -> impl Iterator<Item = &ConfigMapKeyRef> {
        let bound = self.bindings.iter().filter_map(|binding| binding.config_map_key_ref.as_ref());
        self.value_from.iter().map(|from| &from.config_map_key_ref).chain(bound)
    }
}
