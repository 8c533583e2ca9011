//! A Record's status: what it holds in NATS, and what its worker answered.
//!
//! This is also the operator's only memory. `providerVersion` is the version of its format.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::trust::SealedSecret;
use crate::api::condition::Observation;
use crate::api::schema;

/// What this Record holds in NATS, and what its worker answered.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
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
    /// Keys of earlier instances that are still to be removed, oldest first.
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
    /// When the spec was written that became overdue, if the worker has answered nothing since. A new spec does not
    /// restart `confirmWithin` for such a worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered_since: Option<Time>,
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
    /// The newest `resourceVersion` among the ConfigMaps that this status describes. It is to them what
    /// `observedGeneration` is to the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_source_version: Option<String>,
    /// For a typed object, the digests of its CRD and of the spec that this generation was first seen with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_fingerprint: Option<String>,
    /// The digest of the last value that was confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_digest: Option<String>,
    /// When that value was confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_confirmed_at: Option<Time>,
    /// While `Online` is false, when the worker was last heard. If it fell silent while no operator was listening, when
    /// the operator began to listen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen_at: Option<Time>,
    /// The worker stopped while no operator was listening, at some time before `lastSeenAt`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub last_seen_is_estimate: bool,
    /// While `Online` is true, the longest interval that the worker's pings have announced. An operator that has just
    /// started judges its silence by this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub presence_interval_seconds: Option<i64>,
    /// For a member of a Fleet, the number of the revision that its key holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet_revision: Option<i64>,
    /// The same revision by its digest, and the rollout that brought it, as in the key's `Splitkey-Fleet` header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet_revision_id: Option<String>,
    /// What each binding resolved to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<BoundValue>,
    /// The secrets in the desired value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SealedSecret>,
    /// The Records that depend on this one, as `Kind/name`: the first 32.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub downstream: Vec<String>,
}

/// One instance of a Record, which a replacement ends: a key, and the evidence that it is this Record's.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claim {
    /// The key, without `.spec` or `.status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// True if the kind has one key and not a pair.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub atomic: bool,
    /// The random id of this instance. The Record claims the key only while this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    /// The Space, as `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space: Option<String>,
    /// The mode that made this instance, in which it is also deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_mode: Option<ProviderMode>,
    /// The bucket that the revisions below belong to, as `<name>@<id>`, or with its creation time if it has no id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    /// The revision of the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_revision: Option<i64>,
    /// The digest of the value at that revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_digest: Option<String>,
    /// The first spec revision that was this Record's. A status for an earlier one is not shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_since_revision: Option<i64>,
    /// The digest of the value at each of the kind's `replaceOn` paths.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replace_on: BTreeMap<String, String>,
}

/// Which of a Space's buckets a Record is written to.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
pub enum ProviderMode {
    /// The real one.
    #[default]
    Live,
    /// That of the rehearsal space.
    Local,
}

/// What a binding resolved to.
#[derive(Clone, Debug, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub struct BoundValue {
    /// Where it goes in the value.
    pub path: String,
    /// The digest of what was put there.
    pub digest: String,
}

/// Where a key or a bucket is in its life.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub enum Lifecycle {
    /// It may not exist yet.
    Creating,
    /// It holds its first value.
    Created,
    /// A new value is still to be written.
    Updating,
    /// It holds a later value.
    Updated,
    /// A new key is still to be written.
    Replacing,
    /// The new key is written, and old ones are still to be removed.
    Replaced,
    /// It is being removed.
    Deleting,
}
