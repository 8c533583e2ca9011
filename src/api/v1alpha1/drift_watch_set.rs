//! DriftWatchSet: one DriftWatch for each stack that matches.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::drift_watch::{IgnoreRule, ten_minutes};
use crate::api::condition::Observation;
use crate::api::reference::LocalRef;
use crate::api::schema;

/// Where to look for stacks, which to take, and how to watch each.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "DriftWatchSet",
    doc = "A DriftWatchSet makes and removes one DriftWatch for each root stack that matches.",
    namespaced,
    status = "DriftWatchSetStatus",
    category = "splitkey",
    validation = Rule::new("self.metadata.name.size() <= 63").message("the name is at most 63 characters"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Watches", type_ = "integer", json_path = ".status.watches"),
    printcolumn(name = "Drifted", type_ = "integer", json_path = ".status.drifted"),
    printcolumn(name = "Unknown", type_ = "integer", json_path = ".status.unknown"),
    printcolumn(name = "Coverage", type_ = "string", json_path = ".status.coverage"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftWatchSetSpec {
    /// The accounts and regions to list stacks in.
    #[schemars(length(min = 1, max = 64))]
    pub targets: Vec<AwsTarget>,
    /// Which stacks to watch. By default all.
    #[serde(default, rename = "match")]
    pub stacks: StackMatch,
    /// The settings of each DriftWatch. Stacks are listed at its interval too.
    #[serde(default)]
    pub template: WatchTemplate,
}

/// One account and region. With neither `secretRef` nor `roleArn`, the observer uses its own identity.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    { "rule": "!has(self.externalId) || has(self.roleArn)", "message": "externalId needs roleArn" },
]))]
#[non_exhaustive]
pub struct AwsTarget {
    /// The region, such as `us-east-1`.
    #[schemars(length(max = 32), pattern(schema::AWS_REGION))]
    pub region: String,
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

/// A stack matches if it fits one of the names and all of the tags. In both, `*` is any text.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StackMatch {
    /// The stack's name. Empty matches any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub names: Vec<String>,
    /// The values of the stack's tags, by their keys.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

/// The fields of a DriftWatch's spec that do not name a stack.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WatchTemplate {
    /// The time between two observations of a stack.
    #[schemars(length(max = 32), pattern(schema::DURATION), extend("x-kubernetes-validations" = [
        { "rule": "duration(self) >= duration('1s')", "message": "the interval is at least 1s" },
    ]))]
    pub interval: String,
    /// A Space in this namespace, in which to publish each result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space_ref: Option<LocalRef>,
    /// Compares only the resources that bear the ownership tag.
    pub owned: bool,
    /// The key of the ownership tag, in which `*` is any text. Defaults to `*:managed-by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub ownership_tag: Option<String>,
    /// What is never reported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub ignore: Vec<IgnoreRule>,
    /// Makes `Drifted` Unknown, and not False, while any resource or declared value is not compared.
    pub strict: bool,
    /// Stops observing and listing. The watches and their last results stay.
    pub suspend: bool,
}

impl Default for WatchTemplate {
    fn default() -> Self {
        Self {
            interval: ten_minutes(),
            space_ref: None,
            owned: false,
            ownership_tag: None,
            ignore: Vec::new(),
            strict: false,
            suspend: false,
        }
    }
}

/// The sum of its watches.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftWatchSetStatus {
    /// The generation and conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// How many DriftWatches it has.
    pub watches: i64,
    /// How many of them have drifted.
    pub drifted: i64,
    /// Of how many that is not known.
    pub unknown: i64,
    /// The resources that they compared, out of all: `412/420`.
    pub coverage: String,
    /// The first 20 watches that have drifted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drifted_watches: Vec<String>,
}
