//! splitkey's Kubernetes API. The custom resources are in [`v1alpha1`].
//!
//! The names of release 0.1 are kept here. A type that has not changed since is the same type as in [`v1alpha1`]. One
//! that has gained fields is a deprecated copy without them.

pub mod annotation;
mod condition;
mod decoded;
mod names;
mod reason;
mod reference;
mod released;
pub(crate) mod schema;
pub mod v1alpha1;

pub(crate) use condition::{ONLINE, Problem, READY, STALLED, SYNCED, stored_time};
pub(crate) use decoded::{Decoded, Fields, RawJson};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
pub use names::{FINALIZER, GROUP, SHARD_LABEL, TYPED_GROUP, VERSION};
pub(crate) use reason::{EventReason, InfoReason, Reason};
pub(crate) use reference::ObjectName;
#[expect(deprecated, reason = "programs written for release 0.1 name them here")]
pub use released::{
    BucketSpec, BucketStatus, DriftResult, DriftWatch, DriftWatchSpec, DriftWatchStatus, Finding, Record, RecordKind,
    RecordKindSpec, RecordKindStatus, RecordSpec, RecordStatus, ReplicationGroup, ReplicationGroupSpec, Space,
    SpaceSpec, SpaceStatus,
};
pub use v1alpha1::{
    AwsSpec, Binding, BoundValue, Claim, ConfigMapKeyRef, ConflictPolicy, DeclaredResource, DriftCounts, FindingClass,
    GroupMember, GroupMemberStatus, IgnoreRule, KeyReuse, Lifecycle, LocalRef, MaxDeletions, Mediation, NatsSpec,
    NotObserved, NotObservedReason, ObjectProblem, Observation, OrphanedKeys, ProviderMode, QualifierGrammar,
    QualifierSpec, RecordRef, RemovalPolicy, ReplicationGroupStatus, Schemas, SecretSource, SpaceRef, StatusRef,
    StatusTest, TemplateFrom, TlsSpec, TypedResource, Unverified, UnverifiedReason, ValueFrom, WatchMode, Writers,
};

pub(crate) use crate::text::printable;

/// The definitions of splitkey's own resources.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let operators = [
        v1alpha1::Space::crd(),
        v1alpha1::RecordKind::crd(),
        v1alpha1::Record::crd(),
        v1alpha1::Fleet::crd(),
        v1alpha1::Enrollment::crd(),
    ];
    let sidecars = [v1alpha1::ReplicationGroup::crd(), v1alpha1::DriftWatch::crd(), v1alpha1::DriftWatchSet::crd()];
    operators.into_iter().chain(sidecars).map(schema::finish).collect()
}
