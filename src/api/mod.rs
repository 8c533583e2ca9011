//! The custom resources of `splitkey.dev/v1alpha1`.
//!
//! Doc comments on these types become the text of `kubectl explain`, and their attributes the checks that the API
//! server makes at apply time.

#![allow(clippy::duplicated_attributes, reason = "each printer column of a resource repeats its type")]

pub mod annotation;
mod condition;
mod drift_watch;
mod record;
mod record_kind;
mod record_status;
mod reference;
mod replication_group;
pub(crate) mod schema;
mod space;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use condition::Observation;
pub(crate) use condition::{Problem, READY, STALLED, SYNCED, Severity, printable, stored_time};
pub(crate) use drift_watch::DRIFTED;
pub use drift_watch::{
    AwsSpec, DeclaredResource, DriftCounts, DriftResult, DriftWatch, DriftWatchSpec, DriftWatchStatus, Finding,
    FindingClass, IgnoreRule, NotObserved, NotObservedReason, TemplateFrom, Unverified, UnverifiedReason,
};
pub use record::{
    Binding, ConflictPolicy, ProviderMode, Record, RecordRef, RecordSpec, RemovalPolicy, StatusRef, ValueFrom,
};
pub use record_kind::{
    KeyReuse, Mediation, QualifierGrammar, QualifierSpec, RecordKind, RecordKindSpec, RecordKindStatus, Schemas,
    StatusTest, TypedResource, Writers,
};
pub use record_status::{BoundValue, Claim, Lifecycle, RecordStatus};
pub(crate) use reference::ObjectName;
pub use reference::{ConfigMapKeyRef, LocalRef, SecretSource, SpaceRef};
pub use replication_group::{
    GroupMember, GroupMemberStatus, ObjectProblem, ReplicationGroup, ReplicationGroupSpec, ReplicationGroupStatus,
};
pub use space::{
    BucketSpec, BucketStatus, MaxDeletions, NatsSpec, OrphanedKeys, Space, SpaceSpec, SpaceStatus, TlsSpec, WatchMode,
};

/// The API group of splitkey's own resources.
pub const GROUP: &str = "splitkey.dev";
/// The API group of the typed resources that RecordKinds define.
pub const TYPED_GROUP: &str = "records.splitkey.dev";
/// The version of both groups.
pub const VERSION: &str = "v1alpha1";
/// The finalizer that holds an object until its cleanup is done.
pub const FINALIZER: &str = "splitkey.dev/finalizer";
/// The label on a Space that names the operator shard serving it.
pub const SHARD_LABEL: &str = "splitkey.dev/shard";

/// The definitions of splitkey's own resources.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [Space::crd(), RecordKind::crd(), Record::crd(), ReplicationGroup::crd(), DriftWatch::crd()]
        .into_iter()
        .map(schema::finish)
        .collect()
}
