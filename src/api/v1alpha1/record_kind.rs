//! RecordKind: the grammar of a family of keys.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::condition::Observation;
use crate::api::schema;

/// The key grammar, the writers and the values' shapes.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "RecordKind",
    doc = "A RecordKind defines a family of keys. Its name is reverse-DNS, such as com.example.thermostat.",
    status = "RecordKindStatus",
    category = "splitkey",
    selectable = ".spec.resource.kind",
    validation = kube::core::Rule::new(
        r"self.metadata.name.size() <= 64 && self.metadata.name.contains('.')"
    ).message("the name is reverse-DNS with two or more labels and at most 64 characters, such as com.example.thermostat"),
    printcolumn(name = "Keys", type_ = "string", json_path = ".status.keys"),
    printcolumn(name = "Resource", type_ = "string", json_path = ".status.accepted.resource.plural"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.split == has(self.writers.status)",
        "message": "writers.status is required for a split kind (name the worker's role, or operator if there is none), and has no meaning for an atomic one",
    },
    {
        "rule": "!(has(self.readyWhen) || has(self.failedWhen)) || self.writers.?status.orValue('operator') != 'operator'",
        "message": "readyWhen and failedWhen test a worker's status, and this kind has no worker",
    },
    {
        "rule": "!has(self.replaceOn) || size(self.replaceOn) == 0 || (has(self.qualifiers) && self.qualifiers.exists(q, q.fromInstanceId))",
        "message": "replaceOn needs a qualifier marked fromInstanceId, so that the new key differs from the old",
    },
    {
        "rule": "!has(self.printerColumns) || has(self.resource)",
        "message": "printerColumns are for the typed resource: set resource too",
    },
]))]
#[non_exhaustive]
pub struct RecordKindSpec {
    /// The parts of a key after the kind's own token, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [
        { "rule": "self.all(a, self.exists_one(b, a.name == b.name))", "message": "each qualifier needs a name of its own" },
        { "rule": "size(self.filter(q, q.fromInstanceId)) <= 1", "message": "at most one qualifier is fromInstanceId" },
    ]))]
    pub qualifiers: Vec<QualifierSpec>,
    /// Whether a record is a pair of keys, `.spec` and `.status`. If not, it is one key that nobody answers.
    #[serde(default = "yes")]
    pub split: bool,
    /// The role that writes each half.
    #[serde(default)]
    pub writers: Writers,
    /// Whether a deleted key may be written again (`AfterDelete`) or is closed for good (`Never`).
    #[serde(default)]
    pub key_reuse: KeyReuse,
    /// The schemas of the two values, as for a CRD or in JSON Schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Schemas>,
    /// A test that the worker's status must pass for a Record to be Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_when: Option<StatusTest>,
    /// A test by which the worker's status reports failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_when: Option<StatusTest>,
    /// Makes a typed CRD for this kind in the group `records.splitkey.dev`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<TypedResource>,
    /// Columns that `kubectl get` shows for the typed resource, before `Age`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub printer_columns: Vec<PrinterColumn>,
    /// JSON pointers into the value at which a change is a replacement, under a new key, and not an update.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 256), pattern(schema::JSON_POINTER)))]
    pub replace_on: Vec<String>,
    /// Whether a trusted writer stands between workers and the bucket. It shapes `splitkey grants` only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mediation: Option<Mediation>,
    /// Holds edits of this kind and of its CRD. Records are still served by the definition last accepted.
    #[serde(default)]
    pub suspend: bool,
}

fn yes() -> bool {
    true
}

/// One part of a key.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    { "rule": "!(self.fromInstanceId && self.grammar == 'HEX')", "message": "an instance id has 32 characters, and HEX needs 64" },
]))]
pub struct QualifierSpec {
    /// Its name in a Record's `qualifiers`.
    #[schemars(length(min = 1, max = 63), pattern(r"^[A-Za-z][A-Za-z0-9_-]*$"))]
    pub name: String,
    /// What it may hold: ID (letters, digits, `_`, `-`), EP (a dotted name), OWN (ID without `-`), UID (26 to 32
    /// lower-case letters and digits), POOL (up to 32 of those and `-`) or HEX (64 hex digits).
    #[serde(default)]
    pub grammar: QualifierGrammar,
    /// Fills it with the Record's instance id, so that each replacement gets a new key.
    #[serde(default)]
    pub from_instance_id: bool,
}

/// What a qualifier may hold.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum QualifierGrammar {
    /// Up to 64 letters, digits, `_` and `-`.
    #[default]
    Id,
    /// A dotted lower-case name of up to 64 characters.
    Ep,
    /// Up to 64 letters, digits and `_`.
    Own,
    /// 26 to 32 lower-case letters and digits.
    Uid,
    /// Up to 32 lower-case letters, digits and `-`.
    Pool,
    /// 64 lower-case hex digits.
    Hex,
}

/// The role that writes each half.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct Writers {
    /// The role that writes the spec.
    #[schemars(length(min = 1, max = 63), pattern(r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"))]
    pub spec: String,
    /// The role that writes the status. With `operator` there is no worker, and the operator confirms each spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63), pattern(r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"))]
    pub status: Option<String>,
}

impl Writers {
    /// The role name by which a kind means splitkey itself.
    pub const OPERATOR: &str = "operator";
}

impl Default for Writers {
    fn default() -> Self {
        Self { spec: Self::OPERATOR.to_owned(), status: None }
    }
}

/// Whether a deleted key may be written again.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum KeyReuse {
    /// By an update pinned to its tombstone.
    #[default]
    AfterDelete,
    /// A tombstone closes the key for good.
    Never,
}

/// Whether a trusted writer stands between workers and the bucket.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Mediation {
    /// Each worker holds the grant for its status.
    Direct,
    /// Only the trusted writer holds it.
    Mediated,
}

/// Schemas, written as for a CRD or in JSON Schema.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Schemas {
    /// The schema of a Record's value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_object")]
    pub spec: Option<Value>,
    /// The schema of the worker's status, less its `observedSpecRevision`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_object")]
    pub status: Option<Value>,
}

/// A test of one field of the worker's status.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusTest {
    /// A JSON pointer to the field, such as `/state`.
    #[schemars(length(max = 256), pattern(schema::JSON_POINTER))]
    pub path: String,
    /// The values for which the test holds.
    #[serde(rename = "in")]
    #[schemars(length(min = 1, max = 32), extend("items" = { "x-kubernetes-preserve-unknown-fields": true }))]
    pub one_of: Vec<Value>,
    /// A JSON pointer to the worker's own explanation, for the condition's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256), pattern(schema::JSON_POINTER))]
    pub message_path: Option<String>,
}

/// The names of a typed CRD.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub struct TypedResource {
    /// Its kind, such as `Thermostat`.
    #[schemars(length(min = 1, max = 59), pattern(r"^[A-Z][A-Za-z0-9]*$"), extend("x-kubernetes-validations" = [{
        "rule": "!(self in ['Record', 'RecordKind', 'Space', 'ReplicationGroup', 'DriftWatch'])",
        "message": "that is one of splitkey's own kinds",
    }]))]
    pub kind: String,
    /// Its plural, such as `thermostats`.
    #[schemars(length(min = 1, max = 63), pattern(r"^[a-z]([-a-z0-9]*[a-z0-9])?$"), extend("x-kubernetes-validations" = [{
        "rule": "!(self in ['records', 'recordkinds', 'spaces', 'replicationgroups', 'driftwatches'])",
        "message": "that is one of splitkey's own resources",
    }]))]
    pub plural: String,
}

/// A column of `kubectl get`, as in a CRD's `additionalPrinterColumns`.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrinterColumn {
    /// Its heading.
    #[schemars(length(min = 1, max = 63), pattern(r"^[A-Za-z0-9][A-Za-z0-9 _.-]*$"))]
    pub name: String,
    /// The field of the object, such as `.status.value.report.version`. Write a dot within a name as `\.`.
    #[schemars(length(max = 256), pattern(r"^(\.([A-Za-z0-9_/-]|\\\.)+(\[[0-9]{1,6}\])?)+$"))]
    pub json_path: String,
    /// The type of that field.
    #[serde(default, rename = "type")]
    pub type_: ColumnType,
    /// Above 0, it is shown only with `-o wide`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub priority: Option<i32>,
}

/// The type of a printer column.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ColumnType {
    /// Any value, as text.
    #[default]
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// A timestamp, shown as an age.
    Date,
}

/// The definition in force.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RecordKindStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// The shape of this kind's keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<String>,
    /// The last spec that was accepted. Records are served by it while a later edit is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_object")]
    pub accepted: Option<RecordKindSpec>,
}
