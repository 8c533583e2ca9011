//! The deletion of a Space: it waits for its Records, and then takes along the buckets that it made, if it is to.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};

use super::bucket::{self};
use super::holder;
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy, Space};
use crate::api::{EventReason, ObjectName, Problem, Reason, annotation};
use crate::index::{BucketState, Index};
use crate::operator::shared::Operator;
use crate::record::Release;
use crate::runtime::{Next, nats_problem, status};
use crate::store::{self, Bucket, ErrorKind};

const RETRY: Duration = Duration::from_secs(5);
/// For a problem that needs a person, who may mend it in NATS, where no watch sees that.
const RETRY_STALLED: Duration = Duration::from_mins(1);

pub(super) enum Finalization {
    Done,
    Waits(Problem, Next),
}

pub(super) async fn finalize(operator: &Operator, name: &ObjectName, space: &Space) -> Finalization {
    if let Some(problem) = operator.read(|index| awaited_records(index, name)) {
        return Finalization::Waits(problem, Next::OnChange);
    }
    let Err(problem) = remove_buckets(operator, name, space).await else { return Finalization::Done };
    let bound = space.annotations().get(annotation::RELEASE_AFTER).map(String::as_str);
    let release = Release::new(bound, space.metadata.deletion_timestamp.as_ref(), Timestamp::now());
    if release == Release::Now {
        let bucket = space.bucket_name(ProviderMode::Live).map(|name| name.to_string()).unwrap_or_default();
        let message = format!("let go while {problem}; the bucket {bucket} is left behind");
        operator.context.events.publish(space.object_ref(&()), EventReason::Released, &message);
        return Finalization::Done;
    }
    let message = format!("cannot delete the bucket ({problem}); to leave it behind, set removalPolicy: Retain");
    let retry = if problem.is_stalled() { RETRY_STALLED } else { RETRY };
    let retry = release.time_left().map_or(retry, |left| left.min(retry));
    Finalization::Waits(Problem { message: release.explain(message), ..problem }, Next::After(retry))
}

fn awaited_records(index: &Index, name: &ObjectName) -> Option<Problem> {
    let remaining = index.records_of(name).count();
    let plain = || {
        let message = format!("Records that still use this Space: {remaining}. Delete them, or move them to another");
        Problem::new(Reason::RecordsRemain, message)
    };
    // To be told to delete Records is no help if it is their deletion that is held.
    (remaining > 0)
        .then(|| index.session(name).and_then(|session| session.limiter().problem(name)).unwrap_or_else(plain))
}

async fn remove_buckets(operator: &Operator, name: &ObjectName, space: &Space) -> Result<(), Problem> {
    if space.spec.removal_policy == RemovalPolicy::Retain {
        return Ok(());
    }
    let Some(live) = operator.read(|index| live_bucket(operator, index, name, space))? else { return Ok(()) };
    // Undoing a held prune lets the Records go without their keys, and the Space may have been pruned with them.
    if space.spec.max_deletions.is_some() && operator.read(|index| index.holds_own_specs(name)) {
        let message = format!("the bucket {} stays, as maxDeletions guards the specs that are left in it", live.name());
        operator.context.events.publish(space.object_ref(&()), EventReason::Retained, &message);
        return Ok(());
    }
    if space.spec.suspend {
        return Err(Problem::new(Reason::Suspended, "the Space is suspended"));
    }
    // The policy may just have been changed to Retain, and this cannot be undone.
    let api = Api::<Space>::namespaced(operator.context.client.clone(), &name.namespace);
    let fresh = status::read(&api, &name.name).await?.and_then(|fresh| fresh.resource_version());
    if fresh != space.resource_version() || !operator.context.leadership.is_held() {
        return Err(Problem::new(Reason::Progressing, "the Space has just changed"));
    }
    let rehearsal = Bucket::new(live.connection().clone(), space.bucket_name(ProviderMode::Local)?);
    match destroy_if_own(operator, &rehearsal, space).await {
        // A login that may not see a rehearsal bucket has made none.
        Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(nats_problem(&error)),
        _ => {}
    }
    destroy_if_own(operator, &live, space).await.map_err(|error| nats_problem(&error))
}

/// `None` if the bucket is out of reach, and known not to be one to delete.
fn live_bucket(
    operator: &Operator,
    index: &Index,
    name: &ObjectName,
    space: &Space,
) -> Result<Option<Bucket>, Problem> {
    let made_one = space.status.as_ref().and_then(|status| status.bucket.as_ref()).is_some_and(|bucket| bucket.managed);
    match index.session(name).map(|session| session.bucket(ProviderMode::Live)) {
        Some(BucketState::Open(_)) => {
            Ok(operator.connections.bucket(name, ProviderMode::Live).map(|open| open.bucket.clone()))
        }
        Some(BucketState::Down { problem, .. }) if made_one && problem.reason != Reason::BucketNotFound => {
            Err(problem.clone())
        }
        Some(BucketState::Down { .. }) => Ok(None),
        Some(BucketState::Opening) | None => Err(Problem::new(Reason::Progressing, "it is still being opened")),
    }
}

/// Deletes a bucket if this very object made it and no other Space has come to serve it, and tells what became of it.
async fn destroy_if_own(operator: &Operator, bucket: &Bucket, space: &Space) -> Result<(), store::Error> {
    let Some(info) = bucket.info().await? else { return Ok(()) };
    let id = bucket::identity(bucket, &info);
    let taken =
        operator.read(|index| index.spaces().any(|other| other.uid() != space.uid() && holder::claims(other, &id)));
    let (reason, fate) = if !bucket::was_made_by(&info, space) {
        (EventReason::Retained, "stays, as this Space did not make it")
    } else if taken {
        (EventReason::Retained, "stays, as another Space serves it")
    } else {
        bucket.destroy().await?;
        (EventReason::BucketDeleted, "was deleted")
    };
    operator.context.events.publish(space.object_ref(&()), reason, &format!("the bucket {} {fate}", bucket.name()));
    Ok(())
}
