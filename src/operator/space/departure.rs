//! The deletion of a Space: it waits for its Records, and then takes along the buckets that it made, if it is to.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};

use super::bucket::{self};
use super::holder;
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy, Space};
use crate::api::{EventReason, ObjectName, Problem, Reason, annotation};
use crate::operator::Operator;
use crate::operator::record::time_to_release;
use crate::operator::world::{Reach, World};
use crate::runtime::{Next, nats_problem, status};
use crate::store::{self, Bucket, ErrorKind};

const RETRY: Duration = Duration::from_secs(5);

pub(super) enum Departure {
    Done,
    Waits(Problem, Next),
}

pub(super) async fn depart(operator: &Operator, name: &ObjectName, space: &Space) -> Departure {
    if let Some(problem) = awaited_records(&operator.world.lock(), name) {
        return Departure::Waits(problem, Next::OnChange);
    }
    let Err(problem) = remove_buckets(operator, name, space).await else { return Departure::Done };
    let bound = space.annotations().get(annotation::RELEASE_AFTER).map(String::as_str);
    let left = time_to_release(bound, space.metadata.deletion_timestamp.as_ref(), Timestamp::now());
    if left == Some(Duration::ZERO) {
        let bucket = space.bucket_name(ProviderMode::Live).map(|name| name.to_string()).unwrap_or_default();
        let message = format!("let go while {problem}; the bucket {bucket} is left behind");
        operator.context.events.publish(space.object_ref(&()), EventReason::Released, &message);
        return Departure::Done;
    }
    let message = format!("cannot delete the bucket ({problem}); to leave it behind, set removalPolicy: Retain");
    Departure::Waits(Problem { message, ..problem }, Next::After(left.map_or(RETRY, |left| left.min(RETRY))))
}

fn awaited_records(world: &World, name: &ObjectName) -> Option<Problem> {
    let remaining = world.records_of(name).count();
    let plain = || {
        let message = format!("Records that still use this Space: {remaining}. Delete them, or move them to another");
        Problem::new(Reason::RecordsRemain, message)
    };
    // To be told to delete Records is no help if it is their deletion that is held.
    (remaining > 0).then(|| world.link(name).and_then(|link| link.brake.problem(name)).unwrap_or_else(plain))
}

async fn remove_buckets(operator: &Operator, name: &ObjectName, space: &Space) -> Result<(), Problem> {
    if space.spec.removal_policy == RemovalPolicy::Retain {
        return Ok(());
    }
    let Some(live) = live_bucket(&operator.world.lock(), name, space)? else { return Ok(()) };
    // Undoing a held prune lets the Records go without their keys, and the Space may have been pruned with them.
    if space.spec.max_deletions.is_some() && operator.world.lock().holds_specs_of(name, &operator.cluster) {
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
    if fresh != space.resource_version() || !operator.context.fence.is_open() {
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
fn live_bucket(world: &World, name: &ObjectName, space: &Space) -> Result<Option<Bucket>, Problem> {
    let made_one = space.status.as_ref().and_then(|status| status.bucket.as_ref()).is_some_and(|bucket| bucket.managed);
    match world.link(name).map(|link| &link.live) {
        Some(Reach::Open(view)) => Ok(Some(view.handle.bucket.clone())),
        Some(Reach::Down { problem, .. }) if made_one && problem.reason != Reason::BucketNotFound => {
            Err(problem.clone())
        }
        Some(Reach::Down { .. }) => Ok(None),
        Some(Reach::Opening) | None => Err(Problem::new(Reason::Progressing, "it is still being opened")),
    }
}

/// Deletes a bucket if this very object made it and no other Space has come to serve it, and tells what became of it.
async fn destroy_if_own(operator: &Operator, bucket: &Bucket, space: &Space) -> Result<(), store::Error> {
    let Some(info) = bucket.info().await? else { return Ok(()) };
    let id = bucket::identity(bucket.name().as_str(), &info.created);
    let taken = operator.world.lock().spaces().any(|other| other.uid() != space.uid() && holder::claims(other, &id));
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
