//! Makes and checks a Space's bucket.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use crate::api::v1alpha1::{BucketSpec, BucketStatus, ByteSize, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::index::{BucketReport, bucket_id};
use crate::lifecycle::BucketId;
use crate::runtime::nats_problem;
use crate::store::{self, Bucket, BucketInfo, BucketSettings, ErrorKind};

/// The stream metadata by which a bucket names its maker, and the version of that format.
const FORMAT: (&str, &str) = ("splitkey.dev/format", "1");
const CLUSTER: &str = "splitkey.dev/cluster";
const SPACE: &str = "splitkey.dev/space";
const UID: &str = "splitkey.dev/space-uid";
/// Present while the stream's `max_bytes` is the Space's. A limit that someone else has set is left alone.
const SETS_MAX_BYTES: &str = "splitkey.dev/sets-max-bytes";

fn status(bucket: &Bucket, info: &BucketInfo, managed: bool) -> BucketStatus {
    let (name, id) = (bucket.name().to_string(), info.id().map(str::to_owned));
    BucketStatus { name, created: info.created.clone(), id, managed }
}

pub(super) fn identity(bucket: &Bucket, info: &BucketInfo) -> BucketId {
    bucket_id(&status(bucket, info, false))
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

/// The settings of a bucket that its Space chooses.
#[derive(Clone, Copy, PartialEq)]
struct Chosen {
    replicas: usize,
    history: i64,
    max_bytes: Option<u64>,
}

impl Chosen {
    fn by(spec: &BucketSpec) -> Self {
        let replicas = usize::try_from(spec.replicas).unwrap_or(1);
        Self { replicas, history: spec.history.into(), max_bytes: spec.max_bytes.map(ByteSize::get) }
    }

    fn found_in(info: &BucketInfo) -> Self {
        let max_bytes = info.max_bytes.filter(|_| info.metadata.contains_key(SETS_MAX_BYTES));
        Self { replicas: info.replicas, history: info.history, max_bytes }
    }

    fn differences_from(self, wanted: Self) -> Vec<String> {
        let show = |it: Self| {
            let max_bytes = it.max_bytes.map_or_else(|| "unset".to_owned(), |limit| limit.to_string());
            [("replicas", it.replicas.to_string()), ("history", it.history.to_string()), ("maxBytes", max_bytes)]
        };
        let differing = show(self).into_iter().zip(show(wanted)).filter(|(actual, wanted)| actual != wanted);
        differing
            .map(|((setting, actual), (_, wanted))| format!("{setting} is {actual} and should be {wanted}"))
            .collect()
    }
}

pub(super) async fn create(bucket: &Bucket, space: &Space, cluster: &str) -> Result<BucketInfo, Problem> {
    let Chosen { replicas, history, max_bytes } = Chosen::by(&space.spec.bucket);
    let (name, uid) = (ObjectName::of(&space.metadata).to_string(), space.uid().unwrap_or_default());
    let id = format!("{:032x}", rand::random::<u128>());
    let metadata = [FORMAT, (CLUSTER, cluster), (SPACE, &name), (UID, &uid), (BucketInfo::ID, &id)];
    let metadata = metadata.into_iter().chain(max_bytes.map(|_| (SETS_MAX_BYTES, "true")));
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    // A worker may still hold a revision of the lost bucket, which must never match new content.
    let replaces_one =
        space.status.as_ref().is_some_and(|status| status.bucket.is_some() || status.bucket_held_by.is_some());
    let first_sequence = u64::try_from(Timestamp::now().as_microsecond()).ok().filter(|_| replaces_one);
    let settings = BucketSettings { replicas, history, metadata, first_sequence };
    bucket.create_limited(&settings, max_bytes).await.map_err(|error| match error.kind() {
        ErrorKind::Broker if !error.needs_max_bytes() => Problem::new(
            Reason::BucketRefused,
            format!("{error}: change spec.bucket, or the limits of the NATS account"),
        ),
        _ => nats_problem(&error),
    })
}

async fn reconfigure(bucket: &Bucket, info: &BucketInfo, wanted: Chosen) -> Result<BucketInfo, store::Error> {
    let mut metadata: BTreeMap<_, _> = info.metadata.clone();
    // An update is what can change `created`. A bucket of release 0.1 is known by that, so it becomes its id first.
    metadata.entry(BucketInfo::ID.to_owned()).or_insert_with(|| info.created.clone());
    let own_limit = metadata.remove(SETS_MAX_BYTES).is_some();
    metadata.extend(wanted.max_bytes.map(|_| (SETS_MAX_BYTES.to_owned(), "true".to_owned())));
    let max_bytes = wanted.max_bytes.or(info.max_bytes.filter(|_| !own_limit));
    bucket
        .update([
            ("num_replicas", json!(wanted.replicas)),
            ("max_msgs_per_subject", json!(wanted.history)),
            ("max_bytes", max_bytes.map_or(json!(-1), |limit| json!(limit))),
            ("metadata", json!(metadata)),
        ])
        .await
}

/// Compares a bucket with its Space. If it is managed and `may_alter`, the Space's settings are applied first.
pub(super) async fn inspect(
    bucket: &Bucket,
    info: &BucketInfo,
    space: &Space,
    cluster: &str,
    may_alter: bool,
) -> BucketReport {
    let (managed, wanted) = (is_managed(info, space, cluster), Chosen::by(&space.spec.bucket));
    let (mut info, mut differences) = (info.clone(), Vec::new());
    let due = managed && Chosen::found_in(&info) != wanted;
    if due && wanted.max_bytes.is_some_and(|limit| limit < info.bytes) {
        // NATS would meet the new limit by evicting the oldest keys.
        differences.push("the bucket holds more than maxBytes, so its settings are not changed".to_owned());
    } else if due && may_alter {
        match reconfigure(bucket, &info, wanted).await {
            Ok(altered) => info = altered,
            Err(error) => differences.push(error.to_string()),
        }
    }
    if managed {
        differences.extend(Chosen::found_in(&info).differences_from(wanted));
    }
    differences.extend(info.weaknesses().iter().map(ToString::to_string));
    BucketReport {
        status: status(bucket, &info, managed),
        differences,
        postponed: due && !may_alter,
        lacks_consumer: false,
        max_message: bucket.max_message(&info),
    }
}
