//! RecordKind, as of release 0.1.

#![deprecated(note = "lacks later fields: use the type of this name in `splitkey::api::v1alpha1`")]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::schema;
use crate::api::v1alpha1::{
    KeyReuse, Mediation, Observation, QualifierSpec, Schemas, StatusTest, TypedResource, Writers,
};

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
]))]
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

/// The definition in force.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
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
