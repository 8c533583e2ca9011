//! The status that a Space shows.

use k8s_openapi::jiff::Timestamp;

use crate::api::v1alpha1::{Lifecycle, ProviderMode, Space, SpaceStatus};
use crate::api::{InfoReason, ObjectName, Problem, Reason, printable};
use crate::index::{BucketReport, BucketState, Index};

/// False, with the differences, for a bucket that lacks the contract's hardening.
pub(super) const HARDENED: &str = "Hardened";

/// `None` until the first attempt to reach the bucket has ended. `obstacle` outranks what the session says.
pub(super) fn status(index: &Index, space: &Space, obstacle: Option<Problem>, now: Timestamp) -> Option<SpaceStatus> {
    let (name, previous) = (ObjectName::of(&space.metadata), space.status.clone().unwrap_or_default());
    let session = index.session(&name)?;
    let mut conditions = previous.observation.next(&space.metadata, now);
    let (mut bucket, mut bucket_held_by, mut orphaned_keys) =
        (previous.bucket.clone(), previous.bucket_held_by.clone(), previous.orphaned_keys.clone());
    let mut lifecycle = if bucket.is_some() { Lifecycle::Created } else { Lifecycle::Creating };
    let mut connected = "the bucket is being followed";
    let problem = match session.bucket(ProviderMode::Live) {
        BucketState::Opening => return None,
        BucketState::Down { problem, held_by, .. } => {
            if let Some(holder) = held_by {
                (bucket, bucket_held_by) = (None, Some(holder.to_string()));
            }
            Some(problem.clone())
        }
        BucketState::Open(view) => {
            let report = view.report();
            let mismatch = mismatch(report);
            lifecycle = if mismatch.is_some() { Lifecycle::Updating } else { Lifecycle::Created };
            if let Some(warning) = weakness(report) {
                conditions = conditions.set(HARDENED, InfoReason::NotHardened, &warning);
                connected = "the bucket is being followed, but is not hardened";
            }
            if report.lacks_consumer {
                connected = "the bucket is being polled, since NATS allows no more consumers: raise max_consumers";
            }
            (bucket, bucket_held_by, orphaned_keys) = (Some(report.status.clone()), None, index.orphans(&name));
            index.is_store_full(&name).then(store_full).or(mismatch)
        }
    };
    let problem = obstacle.or(problem).or_else(|| session.limiter().problem(&name));
    let ready = problem.as_ref().map_or(Ok((InfoReason::Connected, connected)), Err);
    // Every field is named, with no `..`, so that a new one cannot be forgotten.
    Some(SpaceStatus {
        observation: conditions.suspended(space.spec.suspend).ready(ready),
        lifecycle: Some(if space.metadata.deletion_timestamp.is_some() { Lifecycle::Deleting } else { lifecycle }),
        bucket,
        bucket_held_by,
        orphaned_keys,
        deletions_held_since: session.limiter().held_since().cloned(),
        deletions_allowed_through: session.limiter().allowed_through().cloned(),
        signing_key: session.signer().map(|signer| signer.public_key().to_string()),
    })
}

fn store_full() -> Problem {
    let remedy = "raise spec.bucket.maxBytes, or the storage limit of the NATS account or server";
    Problem::new(Reason::StoreFull, format!("JetStream has no room for some Records' writes: {remedy}"))
}

/// How a bucket that splitkey made differs from what its Space asks for.
fn mismatch(report: &BucketReport) -> Option<Problem> {
    let differences = report.differences.join("; ");
    (report.status.managed && !differences.is_empty()).then(|| {
        if report.postponed {
            Problem::new(Reason::Suspended, format!("{differences}: it is set once the Space is no longer suspended"))
        } else {
            let remedy = "Records are still served; correct spec.bucket or the stream";
            Problem::new(Reason::BucketMismatch, format!("{differences}: {remedy}"))
        }
    })
}

/// How someone else's bucket falls short of the contract.
fn weakness(report: &BucketReport) -> Option<String> {
    let differences = report.differences.join("; ");
    (!report.status.managed && !differences.is_empty())
        .then(|| printable(&format!("splitkey did not make this bucket and will not alter it, but {differences}")))
}
