use std::collections::HashSet;

use splitkey::store::{Feed, FeedEvent};

use super::*;

/// The keys up to the end of the snapshot.
pub(super) async fn snapshot(feed: &mut Feed) -> Result<Vec<String>, Error> {
    let mut keys = Vec::new();
    while let FeedEvent::Entry(entry) = soon(feed.next()).await? {
        keys.push(entry.key);
    }
    Ok(keys)
}

/// Writes the specs of so many thermostats, without waiting for each.
pub(super) async fn fill(bucket: &Bucket, count: usize, size: usize) {
    let value = bytes::Bytes::from(vec![b'1'; size]);
    for n in 0..count {
        let subject = bucket.name().subject(&format!("com_example_thermostat.bulk.{n}.spec"));
        // The server drops what queues up beyond a limit, so wait for it now and then.
        if n % 500 == 0 || n + 1 == count {
            bucket.connection().client().request(subject, value.clone()).await.unwrap();
        } else {
            bucket.connection().client().publish(subject, value.clone()).await.unwrap();
        }
    }
}

#[tokio::test]
async fn an_empty_bucket_catches_up_and_then_shows_changes() {
    let (_nats, bucket) = server_with_bucket().await;
    let mut feed = bucket.feed(">").await.unwrap();
    assert_eq!(soon(feed.next()).await, Ok(FeedEvent::CaughtUp));

    put(&bucket, SPEC, 1).await;
    let FeedEvent::Entry(written) = soon(feed.next()).await.unwrap() else { panic!("caught up twice") };
    assert_eq!((written.key.as_str(), written.value), (SPEC, Some("1".into())));
    let tombstone = remove(&bucket, SPEC).await;
    let FeedEvent::Entry(deleted) = soon(feed.next()).await.unwrap() else { panic!("caught up twice") };
    assert_eq!((deleted.revision, deleted.value), (tombstone, None));
}

#[tokio::test]
async fn a_snapshot_skips_history() {
    let (_nats, bucket) = server_with_bucket().await;
    bucket.reconfigure(1, 5).await.unwrap();
    for key in ["a", "b", "a", "a"] {
        put(&bucket, key, 1).await;
    }
    assert_eq!(snapshot(&mut bucket.feed(">").await.unwrap()).await.unwrap(), ["b", "a"]);
}

#[tokio::test]
async fn a_large_snapshot_waits_for_its_reader_and_misses_no_key_that_is_overwritten_meanwhile() {
    const KEYS: usize = 100_000;
    let (nats, bucket) = server_with_bucket().await;
    fill(&bucket, KEYS, 100).await;
    let mut feed = bucket.feed(">").await.unwrap();

    for n in 1..=20 {
        put(&bucket, &format!("new.{n}"), 1).await;
        put(&bucket, &format!("com_example_thermostat.bulk.{}.spec", KEYS - n), 2).await;
    }
    let report = nats.monitor("/jsz?consumers=true").await.unwrap();
    let unsent = report.pointer("/account_details/0/stream_detail/0/consumer_detail/0/num_pending").unwrap();
    assert!(unsent.as_u64().unwrap() > 50_000, "{unsent}");

    let keys: HashSet<_> = snapshot(&mut feed).await.unwrap().into_iter().collect();
    assert_eq!(keys.len(), KEYS + 20);
}

#[tokio::test]
async fn a_feed_fails_for_good_when_its_bucket_is_replaced() {
    let (_nats, bucket) = server_with_bucket().await;
    let mut feed = bucket.feed(">").await.unwrap();
    snapshot(&mut feed).await.unwrap();
    bucket.destroy().await.unwrap();
    assert_eq!(failure(bucket.feed(">").await), ErrorKind::NoSuchBucket);
    put(&created(bucket).await, SPEC, 1).await;

    let error = soon(feed.next()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(feed.next().await, Err(error));
}

#[tokio::test]
async fn a_feed_fails_when_the_server_restarts() {
    let (nats, bucket) = server_with_bucket().await;
    let mut feed = bucket.feed(">").await.unwrap();
    snapshot(&mut feed).await.unwrap();
    nats.restart().await;
    assert_eq!(soon(feed.next()).await.unwrap_err().to_string(), "the connection to NATS was lost");
}

#[tokio::test]
async fn dropped_feeds_leave_no_consumers() {
    let (nats, bucket) = server_with_bucket().await;
    let consumers = async || Ok(nats.monitor("/jsz").await?["consumers"].take());
    let feeds = [bucket.feed(">").await.unwrap(), bucket.record_feed(&lobby()).await.unwrap()];
    eventually_eq("each feed has one consumer", 2, consumers).await;
    drop(feeds);
    eventually_eq("they are gone", 0, consumers).await;
}
