//! Which Space serves a bucket that several turn out to reach. Two would not see each other's claims on keys.

use k8s_openapi::jiff::Timestamp;

use super::bucket;
use crate::api::ObjectName;
use crate::api::v1alpha1::{BucketStatus, ProviderMode, Space};
use crate::index::{Index, bucket_id};
use crate::lifecycle::BucketId;
use crate::store::BucketInfo;

/// The other Space that had this bucket first, if there is one.
pub(super) fn of_bucket(
    index: &Index,
    space: &Space,
    id: &BucketId,
    info: &BucketInfo,
    cluster: &str,
) -> Option<ObjectName> {
    let maker = bucket::maker(info, cluster).map(|(_, uid)| uid);
    let time = |created: &str| created.parse::<Timestamp>().ok();
    // The status of the Space that made a bucket names it a moment later. If it names a younger one, it has moved on.
    let just_made_it = |other: &Space| {
        maker.is_some_and(|uid| other.metadata.uid.as_deref() == Some(uid))
            && index.view(&name(other), ProviderMode::Live).is_none()
            && recorded(other).is_none_or(|bucket| time(&bucket.created) <= time(&info.created))
    };
    let seniority = |space: &Space| (space.metadata.creation_timestamp.clone(), name(space));
    let outranks = |other: &Space| {
        if claims(space, id) {
            claims(other, id) && seniority(other) < seniority(space)
        } else {
            claims(other, id) || just_made_it(other)
        }
    };
    let me = name(space);
    let senior = index.spaces().filter(|other| outranks(other)).map(|other| name(other)).find(|other| *other != me);
    senior.or_else(|| index.follower_of(id, &me).cloned())
}

/// The other Space whose job it is to make a lost bucket again. To win that race would be to take the bucket over.
pub(super) fn of_lost_bucket(index: &Index, space: &Space) -> Option<ObjectName> {
    let status = space.status.as_ref()?;
    let holder = ObjectName::parse(status.bucket_held_by.as_deref()?);
    let unedited = status.observation.observed_generation == space.metadata.generation;
    (unedited && index.space(&holder).is_some()).then_some(holder)
}

/// Whether the Space's status names this very bucket.
pub(super) fn claims(space: &Space, id: &BucketId) -> bool {
    recorded(space).is_some_and(|bucket| bucket_id(bucket) == *id)
}

fn recorded(space: &Space) -> Option<&BucketStatus> {
    space.status.as_ref()?.bucket.as_ref()
}

fn name(space: &Space) -> ObjectName {
    ObjectName::of(&space.metadata)
}
