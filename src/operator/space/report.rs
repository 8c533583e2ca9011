//! The status that a Space shows.

use k8s_openapi::jiff::Timestamp;

use super::brake;
use crate::api::{Lifecycle, ObjectName, OrphanedKeys, Problem, Space, SpaceStatus, printable};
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
    let mut status = SpaceStatus { deletions_held_since: link.brake.held_since.clone(), ..previous.clone() };
    let mut lifecycle = if previous.bucket.is_some() { Lifecycle::Created } else { Lifecycle::Creating };
    let mut warning = String::new();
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
            let (managed, differences) = (inspection.status.managed, inspection.differences.join("; "));
            (status.bucket, status.bucket_held_by, status.orphaned_keys) = (Some(inspection.status), None, orphans);
            let mismatch = managed && !differences.is_empty();
            lifecycle = if mismatch { Lifecycle::Updating } else { Lifecycle::Created };
            if !managed && !differences.is_empty() {
                warning = format!("splitkey did not make this bucket and will not alter it, but {differences}");
                next = next.set(HARDENED, false, "NotHardened", &printable(&warning));
            }
            let remedy = "Records are still served; correct spec.bucket or the stream";
            mismatch.then(|| Problem::stalled("BucketMismatch", format!("{differences}: {remedy}")))
        }
    };
    let held = status
        .deletions_held_since
        .as_ref()
        .map(|since| Problem::stalled("DeletionsHeld", brake::remedy(&ObjectName::of(&space.metadata), since)));
    let connected = if warning.is_empty() { "the bucket is being followed" } else { "the bucket is not hardened" };
    let problem = obstacle.or(problem).or(held);
    status.observation =
        next.suspended(space.spec.suspend).ready(problem.as_ref().map_or(Ok(("Connected", connected)), Err));
    status.lifecycle = Some(if space.metadata.deletion_timestamp.is_some() { Lifecycle::Deleting } else { lifecycle });
    Some(status)
}
