//! The status that a Space shows.

use k8s_openapi::jiff::Timestamp;

use super::bucket::Inspection;
use crate::api::v1alpha1::{Lifecycle, OrphanedKeys, Space, SpaceStatus};
use crate::api::{InfoReason, ObjectName, Problem, Reason, printable};
use crate::operator::world::{Link, Reach};

/// False, with the differences, for a bucket that lacks the contract's hardening.
pub(super) const HARDENED: &str = "Hardened";

/// `None` until the first attempt to reach the bucket has ended. `obstacle` outranks what the link says.
pub(super) fn status(
    space: &Space,
    link: &Link,
    orphans: Option<OrphanedKeys>,
    obstacle: Option<Problem>,
    now: Timestamp,
) -> Option<SpaceStatus> {
    let previous = space.status.clone().unwrap_or_default();
    let mut next = previous.observation.next(&space.metadata, now);
    let mut status = SpaceStatus {
        deletions_held_since: link.brake.held_since.clone(),
        deletions_allowed_through: link.brake.allowed_through.clone(),
        ..previous.clone()
    };
    let mut lifecycle = if previous.bucket.is_some() { Lifecycle::Created } else { Lifecycle::Creating };
    let mut connected = "the bucket is being followed";
    let problem = match &link.live {
        Reach::Opening => return None,
        Reach::Down { problem, held_by, .. } => {
            if let Some(holder) = held_by {
                (status.bucket, status.bucket_held_by) = (None, Some(holder.to_string()));
            }
            Some(problem.clone())
        }
        Reach::Open(view) => {
            let inspection = view.handle.inspection.lock().clone();
            let mismatch = mismatch(&inspection);
            lifecycle = if mismatch.is_some() { Lifecycle::Updating } else { Lifecycle::Created };
            if let Some(warning) = weakness(&inspection) {
                next = next.set(HARDENED, InfoReason::NotHardened, &warning);
                connected = "the bucket is being followed, but is not hardened";
            }
            (status.bucket, status.bucket_held_by, status.orphaned_keys) = (Some(inspection.status), None, orphans);
            mismatch
        }
    };
    let problem = obstacle.or(problem).or_else(|| link.brake.problem(&ObjectName::of(&space.metadata)));
    status.observation =
        next.suspended(space.spec.suspend).ready(problem.as_ref().map_or(Ok((InfoReason::Connected, connected)), Err));
    status.lifecycle = Some(if space.metadata.deletion_timestamp.is_some() { Lifecycle::Deleting } else { lifecycle });
    Some(status)
}

/// How a bucket that splitkey made differs from what its Space asks for.
fn mismatch(inspection: &Inspection) -> Option<Problem> {
    let differences = inspection.differences.join("; ");
    (inspection.status.managed && !differences.is_empty()).then(|| {
        if inspection.postponed {
            Problem::new(Reason::Suspended, format!("{differences}: it is set once the Space is no longer suspended"))
        } else {
            let remedy = "Records are still served; correct spec.bucket or the stream";
            Problem::new(Reason::BucketMismatch, format!("{differences}: {remedy}"))
        }
    })
}

/// How someone else's bucket falls short of the contract.
fn weakness(inspection: &Inspection) -> Option<String> {
    let differences = inspection.differences.join("; ");
    (!inspection.status.managed && !differences.is_empty())
        .then(|| printable(&format!("splitkey did not make this bucket and will not alter it, but {differences}")))
}
