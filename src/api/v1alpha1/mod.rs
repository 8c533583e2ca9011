//! The custom resources of `splitkey.dev/v1alpha1`, as this release serves them.
//!
//! Doc comments on these types become the text of `kubectl explain`, and their attributes the checks that the API
//! server makes at apply time. A struct that is `#[non_exhaustive]` may gain fields: deserialize it, or start from
//! its `Default` if it has one.

#![allow(clippy::duplicated_attributes, reason = "each printer column of a resource repeats its type")]

mod byte_size;
mod drift_watch;
mod drift_watch_set;
mod enrollment;
mod fleet;
mod fleet_status;
mod record;
mod record_kind;
mod record_status;
mod replication_group;
mod space;
mod trust;

pub use byte_size::ByteSize;
pub(crate) use drift_watch::DRIFTED;
pub use drift_watch::{
    AcceptedFinding, AwsSpec, DeclaredResource, DriftCounts, DriftResult, DriftWatch, DriftWatchSpec, DriftWatchStatus,
    Finding, FindingClass, IgnoreRule, NotObserved, NotObservedReason, Severity, TemplateFrom, Unverified,
    UnverifiedReason,
};
pub use drift_watch_set::{
    AwsTarget, DriftWatchSet, DriftWatchSetSpec, DriftWatchSetStatus, StackMatch, WatchTemplate,
};
pub(crate) use enrollment::REQUESTED_LABEL;
pub use enrollment::{Enrollment, EnrollmentSpec, EnrollmentStatus};
pub use fleet::{Fleet, FleetOverride, FleetSpec, MaxInFlight, OnFailure, RolloutSpec, RolloutStep, RolloutWindow};
pub use fleet_status::{FailedMember, FleetPhase, FleetStatus, MemberCounts, RolloutStatus};
pub use record::{Binding, ConflictPolicy, Record, RecordRef, RecordSpec, RemovalPolicy, StatusRef, ValueFrom};
pub use record_kind::{
    ColumnType, KeyReuse, Mediation, PrinterColumn, QualifierGrammar, QualifierSpec, RecordKind, RecordKindSpec,
    RecordKindStatus, Schemas, StatusTest, TypedResource, Writers,
};
pub use record_status::{BoundValue, Claim, Lifecycle, ProviderMode, RecordStatus};
pub use replication_group::{
    GroupMember, GroupMemberStatus, ObjectProblem, ReplicationGroup, ReplicationGroupSpec, ReplicationGroupStatus,
};
pub use space::{
    BucketSpec, BucketStatus, MaxDeletions, NatsSpec, OrphanedKeys, Space, SpaceSpec, SpaceStatus, TlsSpec, WatchMode,
};
pub(crate) use trust::DELIVERABLE_LABEL;
pub use trust::{EnrollmentPolicy, IssuerSpec, SealedSecret, SecretBinding, SecretKeyRef};

pub use super::condition::Observation;
pub use super::reference::{ConfigMapKeyRef, LocalRef, SecretSource, SpaceRef};
