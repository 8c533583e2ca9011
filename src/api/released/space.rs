//! Space, as of release 0.1.

#![deprecated(note = "lacks later fields: use the type of this name in `splitkey::api::v1alpha1`")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::v1alpha1::{Lifecycle, MaxDeletions, NatsSpec, Observation, OrphanedKeys, RemovalPolicy, WatchMode};

/// The bucket, and how to reach it.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "Space",
    doc = "A Space is one NATS KV bucket of records, and the way to reach it.",
    namespaced,
    status = "SpaceStatus",
    category = "splitkey",
    selectable = ".status.bucket.name",
    printcolumn(name = "Bucket", type_ = "string", json_path = ".status.bucket.name"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)",
        "message": "name cannot change, as the keys would be left behind: make a new Space and move the Records to it",
    },
]))]
pub struct SpaceSpec {
    /// The name of the space, which gives the bucket `cotal_records_<name>`. Defaults to `metadata.name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 200))]
    pub name: Option<String>,
    /// The NATS servers and the login.
    pub nats: NatsSpec,
    /// The bucket's settings.
    #[serde(default)]
    pub bucket: BucketSpec,
    /// What happens to the bucket when this Space is deleted. `Delete` removes it only if this Space made it.
    #[serde(default = "retain")]
    pub removal_policy: RemovalPolicy,
    /// Other namespaces whose Records may use this Space. Such guests write their own keys only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_namespaces: Option<LabelSelector>,
    /// Core kinds of the record contract that Records may write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 64)), extend("x-kubernetes-validations" = [{
        "rule": "!self.exists(kind, kind in ['svc', 'uid', 'oblig', 'policy', 'frontier', 'govern'])",
        "message": "svc and the authority kinds can never be written",
    }]))]
    pub allow_core_kinds: Vec<String>,
    /// Names of clusters whose keys this one may take over, as if it were their rebuild.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 253)))]
    pub take_over_from: Vec<String>,
    /// How the operator follows the bucket: by one `Consumer`, or by `Poll` where it may not create one.
    #[serde(default)]
    pub watch: WatchMode,
    /// Holds a mass deletion of Records until a person lets it through. Off by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_deletions: Option<MaxDeletions>,
    /// Holds every write to the bucket, deletions too. Workers' statuses are still mirrored.
    #[serde(default)]
    pub suspend: bool,
}

fn retain() -> RemovalPolicy {
    RemovalPolicy::Retain
}

/// The bucket's settings. A bucket that splitkey did not make is never altered.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)",
        "message": "name cannot change, as the keys would be left behind: make a new Space and move the Records to it",
    },
]))]
pub struct BucketSpec {
    /// Use the KV bucket of this name in place of `cotal_records_<name>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 220), pattern(r"^[A-Za-z0-9_-]+$"))]
    pub name: Option<String>,
    /// Whether to create the bucket when it is missing.
    pub create: bool,
    /// How many servers hold a copy.
    #[schemars(range(min = 1, max = 5))]
    pub replicas: i32,
    /// How many revisions of each key are kept.
    #[schemars(range(min = 1, max = 64))]
    pub history: i32,
}

impl Default for BucketSpec {
    fn default() -> Self {
        Self { name: None, create: true, replicas: 1, history: 1 }
    }
}

/// What the operator found in NATS.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpaceStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// Where the bucket is in its life: `Creating`, `Created`, `Updating` or `Deleting`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
    /// The bucket that this Space serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<BucketStatus>,
    /// The Space, as `namespace/name`, that was found to serve this bucket already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket_held_by: Option<String>,
    /// Keys that this cluster wrote for Records that no longer exist. They are never deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub orphaned_keys: Option<OrphanedKeys>,
    /// Since when `maxDeletions` has held deletions. Copy it to `splitkey.dev/allow-deletions` to let them through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletions_held_since: Option<String>,
    /// Records that were deleted up to this time have been let through, and `maxDeletions` does not count them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletions_allowed_through: Option<Time>,
}

/// One bucket. Its name alone does not identify it: a lost bucket is replaced under the same name.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BucketStatus {
    /// The KV bucket's name.
    pub name: String,
    /// When the server created its stream.
    pub created: String,
    /// Whether splitkey made it for this Space, and so keeps its settings.
    pub managed: bool,
}
