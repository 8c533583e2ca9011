//! Makes and checks a Space's bucket.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

use crate::api::v1alpha1::{BucketStatus, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::lifecycle::BucketId;
use crate::runtime::nats_problem;
use crate::store::{Bucket, BucketInfo, BucketSettings, ErrorKind};

/// The stream metadata by which a bucket names its maker, and the version of that format.
const FORMAT: (&str, &str) = ("splitkey.dev/format", "1");
const CLUSTER: &str = "splitkey.dev/cluster";
const SPACE: &str = "splitkey.dev/space";
const UID: &str = "splitkey.dev/space-uid";

/// One bucket, open for reading and writing.
pub(in crate::operator) struct Handle {
    pub(in crate::operator) id: BucketId,
    pub(in crate::operator) bucket: Bucket,
    /// The same bucket, under the login for `.status`.
    pub(in crate::operator) status_bucket: Bucket,
    pub(super) inspection: Mutex<Inspection>,
}

impl Handle {
    /// The most bytes that one write may have, headers included.
    pub(in crate::operator) fn max_message(&self) -> usize {
        self.bucket.connection().max_payload().min(self.inspection.lock().max_value_size.unwrap_or(usize::MAX))
    }
}

/// A bucket's configuration as read back, against what its Space asks for.
#[derive(Clone, PartialEq)]
pub(super) struct Inspection {
    pub(super) status: BucketStatus,
    pub(super) differences: Vec<String>,
    /// Its replicas or history were due to be set, and might not be.
    pub(super) postponed: bool,
    max_value_size: Option<usize>,
}

pub(crate) fn identity(name: &str, created: &str) -> BucketId {
    BucketId(format!("{name}@{created}").into())
}

/// The Space of this cluster that made the bucket, by name and UID.
pub(super) fn maker<'a>(info: &'a BucketInfo, cluster: &str) -> Option<(ObjectName, &'a str)> {
    info.metadata.get(CLUSTER).filter(|made_in| *made_in == cluster)?;
    Some((ObjectName::parse(info.metadata.get(SPACE)?), info.metadata.get(UID)?))
}

/// Whether this very object made the bucket, and not an earlier Space of its name.
pub(super) fn was_made_by(info: &BucketInfo, space: &Space) -> bool {
    info.metadata.get(UID).is_some_and(|uid| space.metadata.uid.as_ref() == Some(uid))
}

/// Whether splitkey made the bucket for a Space of this name, here or in a cluster that this one took over from.
fn is_managed(info: &BucketInfo, space: &Space, cluster: &str) -> bool {
    let mut clusters = space.spec.take_over_from.iter().map(String::as_str).chain([cluster]);
    clusters.any(|cluster| maker(info, cluster).is_some_and(|(name, _)| name == ObjectName::of(&space.metadata)))
}

fn wanted(space: &Space) -> (usize, i64) {
    (usize::try_from(space.spec.bucket.replicas).unwrap_or(1), space.spec.bucket.history.into())
}

pub(super) async fn create(bucket: &Bucket, space: &Space, cluster: &str) -> Result<BucketInfo, Problem> {
    let (replicas, history) = wanted(space);
    let name = ObjectName::of(&space.metadata).to_string();
    let metadata = [FORMAT, (CLUSTER, cluster), (SPACE, &name), (UID, &space.uid().unwrap_or_default())]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    // A worker may still hold a revision of the lost bucket, which must never match new content.
    let replaces_one =
        space.status.as_ref().is_some_and(|status| status.bucket.is_some() || status.bucket_held_by.is_some());
    let first_sequence = u64::try_from(Timestamp::now().as_microsecond()).ok().filter(|_| replaces_one);
    let settings = BucketSettings { replicas, history, metadata: BTreeMap::from(metadata), first_sequence };
    bucket.create(&settings).await.map_err(|error| match error.kind() {
        ErrorKind::Broker => Problem::new(
            Reason::BucketRefused,
            format!("{error}: change spec.bucket, or the limits of the NATS account"),
        ),
        _ => nats_problem(&error),
    })
}

/// Compares a bucket with its Space. If it is managed and `may_alter`, its replicas and history are set first.
pub(super) async fn inspect(
    bucket: &Bucket,
    info: &BucketInfo,
    space: &Space,
    cluster: &str,
    may_alter: bool,
) -> Inspection {
    let (managed, (replicas, history)) = (is_managed(info, space, cluster), wanted(space));
    let mut differences = Vec::new();
    let mut info = info.clone();
    let due = managed && (info.replicas, info.history) != (replicas, history);
    if due && may_alter {
        match bucket.reconfigure(replicas, history).await {
            Ok(altered) => info = altered,
            Err(error) => differences.push(error.to_string()),
        }
    }
    if managed && info.replicas != replicas {
        differences.push(format!("replicas is {} and should be {replicas}", info.replicas));
    }
    if managed && info.history != history {
        differences.push(format!("history is {} and should be {history}", info.history));
    }
    differences.extend(info.weaknesses().iter().map(ToString::to_string));
    let status = BucketStatus { name: bucket.name().to_string(), created: info.created, managed };
    Inspection { status, differences, postponed: due && !may_alter, max_value_size: info.max_value_size }
}
