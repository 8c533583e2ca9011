//! The group's bucket on NATS.

use std::time::{Duration, SystemTime};

use async_nats::HeaderMap;
use backon::{ConstantBuilder, Retryable};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;

use super::input::Input;
use crate::api::v1alpha1::BucketSpec;
use crate::api::{Problem, Reason};
use crate::contract::BucketName;
use crate::replication::member::{Guard, Publish, Stored};
use crate::replication::protocol::Key;
use crate::runtime::{Backoff, Identity, Login, nats_problem};
use crate::store::{self, Bucket, Connection, ErrorKind, FeedEvent};

/// How long a delete marker stays. It outlasts the time for which a member trusts a lagging feed, so none can miss a
/// marker.
const MARKER_TTL: &str = "1m";
/// A replicated stream's answer while it is still storing the last write that was pinned to the same key.
const PIN_IN_USE: u32 = 10164;

/// Where the bucket is, and how to make it.
#[derive(Clone, PartialEq)]
pub(crate) struct Location {
    pub(crate) login: Login,
    pub(crate) bucket: BucketName,
    /// The Space's settings for its own bucket, of which `create`, `replicas` and `maxBytes` apply to this one too.
    pub(crate) settings: BucketSpec,
}

/// Reads the bucket from the start, again after each failure, until dropped. `connection` outlives one such reader.
pub(super) async fn read(location: Location, mut connection: Option<Connection>, inputs: mpsc::Sender<Input>) {
    let mut backoff = Backoff::default();
    loop {
        let Err(problem) = follow(&location, &mut connection, &inputs, || backoff = Backoff::default()).await else {
            return;
        };
        let delay = backoff.delay_after(&problem);
        if inputs.send(Input::FeedFailed(problem)).await.is_err() {
            return;
        }
        tokio::time::sleep(delay).await;
    }
}

/// Returns `Ok` only when nobody is listening any more.
async fn follow(
    location: &Location,
    connection: &mut Option<Connection>,
    inputs: &mpsc::Sender<Input>,
    mut on_caught_up: impl FnMut(),
) -> Result<(), Problem> {
    let connection = match connection {
        Some(open) => open.clone(),
        None => connection.insert(location.login.connect(Identity::Main).await?).clone(),
    };
    let bucket = Bucket::new(connection, location.bucket.clone());
    let opened = match bucket.feed(">").await {
        Err(error) if error.kind() == ErrorKind::NoSuchBucket && location.settings.create => {
            create(&bucket, &location.settings).await
        }
        opened => opened,
    };
    let mut feed = opened.map_err(|error| problem(&error))?;
    let mut input = Input::FeedOpened(bucket);
    while inputs.send(input).await.is_ok() {
        input = match feed.next().await.map_err(|error| problem(&error))? {
            FeedEvent::Entry(entry) => {
                Input::Stored(Stored { key: entry.key, sequence: entry.revision.get(), value: entry.value })
            }
            FeedEvent::CaughtUp => {
                on_caught_up();
                Input::CaughtUp
            }
        };
    }
    Ok(())
}

async fn create(bucket: &Bucket, settings: &BucketSpec) -> Result<store::Feed, store::Error> {
    let stream = bucket.name().stream();
    let config = json!({
        "name": stream,
        "description": "splitkey replication group",
        "subjects": [bucket.name().subject(">")],
        "storage": "file",
        "num_replicas": settings.replicas,
        "max_bytes": settings.max_bytes.map_or(json!(-1), |limit| json!(limit)),
        "max_msgs_per_subject": 1,
        "discard": "new",
        "allow_msg_ttl": true,
        "deny_delete": true,
        "deny_purge": true,
        // Sequences start above those of any earlier bucket of this name, so a write that expects an old sequence
        // cannot match.
        "first_seq": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros(),
    });
    match bucket.connection().api::<IgnoredAny>(&format!("STREAM.CREATE.{stream}"), &config).await {
        // If the bucket exists, another member has just created it.
        Err(error) if error.kind() != ErrorKind::BucketExists => Err(error),
        _ => bucket.feed(">").await,
    }
}

/// Returns the message's stream sequence.
pub(super) async fn publish(bucket: &Bucket, Publish { key, value, guard }: &Publish) -> Result<u64, store::Error> {
    let subject = |key: &Key| bucket.name().subject(&key.to_string());
    let mut headers = HeaderMap::new();
    if let Guard::Lease(sequence) = guard {
        headers.insert("Nats-Expected-Last-Subject-Sequence", sequence.to_string());
        headers.insert("Nats-Expected-Last-Subject-Sequence-Subject", subject(&Key::Lease));
    }
    if value.is_none() {
        headers.insert("KV-Operation", "DEL");
        headers.insert("Nats-TTL", MARKER_TTL);
    }
    let subject = subject(key);
    let send = || bucket.connection().publish(&subject, headers.clone(), value.clone().unwrap_or_default());
    let briefly = ConstantBuilder::new().with_delay(Duration::from_millis(10));
    let stored = send.retry(briefly).when(|error| error.broker_code() == Some(PIN_IN_USE)).await?;
    Ok(stored.get())
}

pub(super) fn problem(error: &store::Error) -> Problem {
    let stalled = |reason, remedy| Problem::new(reason, format!("{error}: {remedy}"));
    match error.kind() {
        ErrorKind::PermissionDenied => {
            stalled(Reason::PermissionDenied, "give the Space's login the group's bucket too")
        }
        ErrorKind::NoSuchBucket => stalled(Reason::GroupBucketNotFound, "create it, or set bucket.create on the Space"),
        ErrorKind::TooLarge => stalled(Reason::MessageTooLarge, "allow messages of 256 KiB"),
        _ => nats_problem(error),
    }
}
