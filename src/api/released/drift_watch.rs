//! DriftWatch, as of release 0.1.

#![deprecated(note = "lacks later fields: use the type of this name in `splitkey::api::v1alpha1`")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::schema;
use crate::api::v1alpha1::{
    AwsSpec, DeclaredResource, DriftCounts, FindingClass, IgnoreRule, LocalRef, NotObserved, Observation, TemplateFrom,
    Unverified,
};

/// What to observe, and how often.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "DriftWatch",
    doc = "A DriftWatch compares what a CloudFormation stack declares with what AWS holds.",
    namespaced,
    status = "DriftWatchStatus",
    category = "splitkey",
    validation = Rule::new("self.metadata.name.size() <= 63").message("the name is at most 63 characters"),
    printcolumn(name = "Stack", type_ = "string", json_path = ".spec.aws.stack"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Drifted", type_ = "string", json_path = r#".status.conditions[?(@.type=="Drifted")].status"#),
    printcolumn(name = "Drift", type_ = "integer", json_path = ".status.counts.drift"),
    printcolumn(name = "Unreviewed", type_ = "integer", json_path = ".status.counts.unreviewed"),
    printcolumn(name = "Observed", type_ = "integer", json_path = ".status.counts.observed"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    { "rule": "has(self.aws.stack) != has(self.resources)", "message": "set either aws.stack or resources" },
    {
        "rule": "!has(self.templateFrom) || has(self.aws.stack)",
        "message": "templateFrom needs aws.stack, which says where its resources are",
    },
]))]
pub struct DriftWatchSpec {
    /// The region, the stack and the identity that reads them.
    pub aws: AwsSpec,
    /// The time from the end of one observation to the start of the next.
    #[serde(default = "ten_minutes")]
    #[schemars(length(max = 32), pattern(schema::DURATION), extend("x-kubernetes-validations" = [
        { "rule": "duration(self) >= duration('1s')", "message": "the interval is at least 1s" },
    ]))]
    pub interval: String,
    /// A Space in this namespace, in which to publish the result as a record of the kind `dev.splitkey.drift`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub space_ref: Option<LocalRef>,
    /// A template to compare with in place of the one that the stack was deployed from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_from: Option<TemplateFrom>,
    /// Resources to observe, in place of a stack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 1000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub resources: Vec<DeclaredResource>,
    /// Compares only the resources that bear the ownership tag.
    #[serde(default)]
    pub owned: bool,
    /// The key of the ownership tag, in which `*` is any text. Defaults to `*:managed-by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub ownership_tag: Option<String>,
    /// What is never reported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub ignore: Vec<IgnoreRule>,
    /// The Secret that keeps the baseline, made if need be and never deleted. By default it is
    /// `<name>-drift-baseline`, and goes when this object does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_ref: Option<LocalRef>,
    /// Stops observing. The last result stays.
    #[serde(default)]
    pub suspend: bool,
}

fn ten_minutes() -> String {
    "10m".to_owned()
}

/// What the last observation found.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DriftWatchStatus {
    /// The generation and conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// The findings. Empty while observations fail.
    #[serde(flatten)]
    pub result: DriftResult,
    /// The Space that holds this watch's record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_in: Option<String>,
}

/// The result of one observation. In a status, each list stops at 100 entries.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DriftResult {
    /// Stands for all the findings, listed or not, and changes when any does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_id: Option<String>,
    /// The totals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<DriftCounts>,
    /// Drift first, then undeclared values that await review.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Resources of which nothing can be said, failed reads first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_observed: Vec<NotObserved>,
    /// Declared values that could be neither confirmed nor refuted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<Unverified>,
    /// What makes this result less certain than usual.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One difference between what is declared, or was first seen, and what AWS holds.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// Names this finding with these very values, for `splitkey drift accept`.
    pub id: String,
    /// The logical id, after those of any nested stacks: `Network/Subnet`. An undeclared child is `<type>:<id>`.
    pub resource: String,
    /// The resource's type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What kind of difference it is.
    pub class: FindingClass,
    /// False for an undeclared value that has been there since first sight and awaits review.
    pub drift: bool,
    /// Where in the resource. Empty for the whole of it.
    pub path: String,
    /// The declared value, if there is one. Secrets are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_json")]
    pub declared: Option<Value>,
    /// The live value, unless it is gone. Secrets are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_json")]
    pub live: Option<Value>,
    /// When these values were first seen.
    pub first_seen: Time,
}
