//! DriftWatch: one CloudFormation stack, or a list of AWS resources, under observation.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::condition::Observation;
use crate::api::reference::{ConfigMapKeyRef, LocalRef};
use crate::api::schema;

/// The condition that says whether anything has drifted.
pub(crate) const DRIFTED: &str = "Drifted";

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
    printcolumn(name = "Coverage", type_ = "string", json_path = ".status.coverage"),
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
#[non_exhaustive]
pub struct DriftWatchSpec {
    /// The region, the stack and the identity that reads them.
    pub aws: AwsSpec,
    /// The time between two observations.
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
    /// Makes `Drifted` Unknown, and not False, while any resource or declared value is not compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// Stops observing. The last result stays.
    #[serde(default)]
    pub suspend: bool,
}

pub(super) fn ten_minutes() -> String {
    "10m".to_owned()
}

/// Where to read, and as whom. With neither `secretRef` nor `roleArn`, the observer uses its own identity.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    { "rule": "!has(self.externalId) || has(self.roleArn)", "message": "externalId needs roleArn" },
]))]
pub struct AwsSpec {
    /// The region, such as `us-east-1`. In the wrong one a stack looks absent.
    #[schemars(length(max = 32), pattern(schema::AWS_REGION))]
    pub region: String,
    /// The name or ARN of the stack. Its nested stacks are followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), pattern(r"^[a-zA-Z][-a-zA-Z0-9:/._+]*$"))]
    pub stack: Option<String>,
    /// A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and optionally `AWS_SESSION_TOKEN`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// A role to assume: with the Secret's keys if there is one, or else with the observer's own identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(schema::AWS_ROLE))]
    pub role_arn: Option<String>,
    /// The external id that the role's trust policy asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 2, max = 1224))]
    pub external_id: Option<String>,
}

/// Where a template is kept.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateFrom {
    /// The key of a ConfigMap that holds it, as JSON or YAML.
    pub config_map_key_ref: ConfigMapKeyRef,
}

/// A resource that no stack declares.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct DeclaredResource {
    /// What findings, `ignore` and `Ref` call it.
    #[schemars(length(max = 255), pattern(r"^[-_a-zA-Z0-9]+$"))]
    pub name: String,
    /// Its CloudFormation type, such as `AWS::S3::Bucket`.
    #[serde(rename = "type")]
    #[schemars(length(max = 204), pattern(r"^[a-zA-Z0-9]+::[a-zA-Z0-9]+::[a-zA-Z0-9]+$"))]
    pub type_name: String,
    /// Its Cloud Control identifier, with `|` between the parts of a composite one.
    #[schemars(length(min = 1, max = 1024))]
    pub identifier: String,
    /// What it should hold, as in a template.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "schema::any_object")]
    pub properties: Map<String, Value>,
}

/// Mutes whatever matches all the fields that are set. In each, `*` is any text.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("minProperties" = 1))]
pub struct IgnoreRule {
    /// The resource's name, as findings give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub resource: Option<String>,
    /// The resource's type.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 204))]
    pub type_name: Option<String>,
    /// A path as findings give it, such as `Tags[last-backup]`, and all below it. `**` is any number of steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub path: Option<String>,
}

/// What the last observation found.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftWatchStatus {
    /// The generation and conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// The findings. While observations fail, the last ones stay and are marked as stale.
    #[serde(flatten)]
    pub result: DriftResult,
    /// The Space that holds this watch's record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_in: Option<String>,
}

/// The result of one observation. In a status, each list stops at 100 entries.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftResult {
    /// Stands for all the findings, listed or not, and changes when any does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_id: Option<String>,
    /// The totals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<DriftCounts>,
    /// The resources that were compared, out of all: `7/8`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<String>,
    /// Drift first, the most severe at the top, then undeclared values that await review.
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
    /// The acceptances that are in force, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accepted: Vec<AcceptedFinding>,
}

impl DriftResult {
    /// As release 0.1 gave it. A stored result that equals this is not written again, so an upgrade writes nothing.
    #[cfg(feature = "aws")]
    pub(crate) fn as_released(&self) -> Self {
        let mut findings = self.findings.clone();
        for finding in &mut findings {
            (finding.severity, finding.remedy) = (None, None);
        }
        findings.sort_by_cached_key(|found| (!found.drift, found.resource.clone(), found.path.clone()));
        Self { coverage: None, findings, ..self.clone() }
    }
}

/// A finding that someone has accepted.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AcceptedFinding {
    /// The id that the finding had, for `splitkey drift unaccept`.
    pub id: String,
    /// The resource's name.
    pub resource: String,
    /// Where in the resource.
    pub path: String,
    /// When it was accepted.
    pub at: Time,
    /// Who accepted it, as their request said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When it is reported again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// The totals of one observation.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DriftCounts {
    /// Resources that were read and compared.
    pub observed: i32,
    /// Declared resources that do not exist.
    pub absent: i32,
    /// Resources of which nothing can be said.
    pub not_observed: i32,
    /// Findings that are drift.
    pub drift: i32,
    /// Findings that await review.
    pub unreviewed: i32,
    /// Declared values that could not be checked.
    pub unverified: i32,
    /// Findings left out of the list.
    pub omitted_findings: i32,
}

impl DriftCounts {
    /// The resources that were compared, and all resources.
    pub(crate) fn coverage(self) -> (i64, i64) {
        let compared = i64::from(self.observed) + i64::from(self.absent);
        (compared, compared + i64::from(self.not_observed))
    }
}

/// One difference between what is declared, or was first seen, and what AWS holds.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
    /// How much it matters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// How to undo it, or declare it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// It is from an earlier observation, since its resource could not be read in the last.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// Access is wider, a protection is lost, or a resource is gone.
    High,
    /// Any other setting differs.
    Medium,
    /// A tag or a description differs.
    Low,
}

/// What kind of difference a finding is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingClass {
    /// A declared value differs, or is gone.
    DeclaredDrift,
    /// A value, rule, policy or child that nothing declares.
    Undeclared,
    /// A declared resource, or the stack, does not exist.
    Absent,
}

/// A resource of which nothing can be said.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub struct NotObserved {
    /// Its name, as findings would give it.
    pub resource: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Why not.
    pub reason: NotObservedReason,
    /// The details, often in AWS's words.
    pub message: String,
}

/// Why a resource was not observed.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotObservedReason {
    /// Cloud Control cannot read its type.
    UnsupportedKind,
    /// The credentials are missing or expired, or the read was denied.
    NoCredentials,
    /// AWS was still throttling after every retry.
    Throttled,
    /// The read failed in some other way.
    ReadFailed,
    /// `owned` is set, and it lacks the ownership tag.
    Filtered,
}

impl NotObservedReason {
    /// Whether a read that should have worked did not, so that drift may be hiding behind it.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::NoCredentials | Self::Throttled | Self::ReadFailed)
    }
}

/// A declared value that could not be checked.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub struct Unverified {
    /// The resource's name.
    pub resource: String,
    /// Where in the resource.
    pub path: String,
    /// Why not.
    pub reason: UnverifiedReason,
}

/// Why a declared value could not be checked.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnverifiedReason {
    /// AWS does not return it.
    Unreadable,
    /// The template's value is unknown, as that of a `NoEcho` parameter is.
    Unresolved,
    /// The list has always come back in another order, and it is not known whether order matters there.
    Reordered,
}
