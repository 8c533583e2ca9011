//! The structs of release 0.1 that have since gained fields, as they were then.
//!
//! They are exhaustive, so a program may write them as literals, and one more field would break it. Nothing in this
//! crate uses them, and they never change.

#![expect(deprecated, reason = "the deprecated types refer to each other")]
#![allow(clippy::duplicated_attributes, reason = "each printer column of a resource repeats its type")]

mod drift_watch;
mod record;
mod record_kind;
mod replication_group;
mod space;

pub use drift_watch::{DriftResult, DriftWatch, DriftWatchSpec, DriftWatchStatus, Finding};
pub use record::{Record, RecordSpec, RecordStatus};
pub use record_kind::{RecordKind, RecordKindSpec, RecordKindStatus};
pub use replication_group::{ReplicationGroup, ReplicationGroupSpec};
pub use space::{BucketSpec, BucketStatus, Space, SpaceSpec, SpaceStatus};
