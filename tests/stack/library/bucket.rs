use std::collections::BTreeSet;

use bytes::Bytes;
use futures::future::join_all;

use super::*;
use crate::harness::{NatsCluster, eventually, eventually_answered, unique};

#[tokio::test]
async fn a_new_bucket_is_hardened_and_keeps_its_identity_until_it_is_destroyed() {
    let nats = Nats::start().await;
    let bucket = open(nats.url(), patient(), None).await;
    assert_eq!(bucket.info().await, Ok(None));
    assert_eq!(failure(bucket.read_entry(SPEC).await), ErrorKind::NoSuchBucket);

    let metadata = [("owner".to_owned(), "me".to_owned())].into();
    let made = bucket.create(&BucketSettings { metadata, first_sequence: Some(500), ..Default::default() }).await;
    let made = made.unwrap();
    assert_eq!(made.weaknesses(), []);
    assert_eq!(put(&bucket, SPEC, 1).await, Revision::new(500));
    assert_eq!(failure(bucket.create(&BucketSettings::default()).await), ErrorKind::BucketExists);

    assert_eq!(bucket.reconfigure(1, 5).await.unwrap().created, made.created);
    nats.restart().await;
    let info = eventually("the client is back", async || Ok(bucket.info().await?.unwrap())).await;
    assert_eq!((&info.created, info.history, info.metadata["owner"].as_str()), (&made.created, 5, "me"));
    assert_eq!((info.last_sequence, info.max_value_size, info.weaknesses()), (Revision::new(500), None, vec![]));

    bucket.destroy().await.unwrap();
    bucket.destroy().await.unwrap();
    assert_ne!(created(bucket).await.info().await.unwrap().unwrap().created, made.created);
}

#[tokio::test]
async fn a_bucket_with_stock_settings_shows_its_weaknesses_and_its_size_limit() {
    let nats = Nats::start().await;
    let bucket = open(nats.url(), patient(), None).await;
    let stock = json!({
        "name": bucket.name().stream(), "subjects": [bucket.name().subject(">")], "max_msg_size": 100,
        "allow_direct": true, "allow_rollup_hdrs": true, "deny_delete": true,
    });
    let create = format!("$JS.API.STREAM.CREATE.{}", bucket.name().stream());
    bucket.connection().client().request(create, stock.to_string().into()).await.unwrap();

    let info = bucket.info().await.unwrap().unwrap();
    let weaknesses: Vec<_> = info.weaknesses().iter().map(ToString::to_string).collect();
    assert_eq!(weaknesses, ["allow_rollup_hdrs is true and should be false", "deny_purge is false and should be true"]);
    assert_eq!(info.max_value_size, Some(100));
    let written = bucket.write_entry(SPEC, Revision::NONE, HeaderMap::new(), vec![b'1'; 101].into()).await;
    assert_eq!(failure(written), ErrorKind::TooLarge);
}

#[tokio::test]
async fn every_write_is_pinned_and_keeps_its_headers() {
    let (_nats, bucket) = server_with_bucket().await;
    let mut headers = HeaderMap::new();
    headers.insert("Writer", "ada");
    let write = async |expected| bucket.write_entry(SPEC, expected, headers.clone(), "1".into()).await;

    let first = write(Revision::NONE).await.unwrap();
    assert_eq!(failure(write(Revision::NONE).await), ErrorKind::Conflict);
    let second = write(first).await.unwrap();
    assert_eq!(failure(bucket.delete_entry(SPEC, first, HeaderMap::new()).await), ErrorKind::Conflict);
    assert_eq!(failure(bucket.delete_entry(STATUS, Revision::NONE, HeaderMap::new()).await), ErrorKind::Invalid);
    let tombstone = bucket.delete_entry(SPEC, second, headers.clone()).await.unwrap();
    assert_eq!(failure(write(Revision::NONE).await), ErrorKind::Conflict);

    let entry = bucket.read_entry(SPEC).await.unwrap().unwrap();
    assert_eq!((entry.revision, entry.value, entry.headers.get("Writer")), (tombstone, None, headers.get("Writer")));
    assert_eq!(failure(bucket.read_entry("com_example_thermostat.>").await), ErrorKind::Invalid);
}

#[tokio::test]
async fn a_value_is_taken_up_to_the_last_byte_of_the_payload_limit() {
    let (_nats, bucket) = server_with_bucket().await;
    let limit = bucket.connection().max_payload();
    let room = limit - "NATS/1.0\r\nNats-Expected-Last-Subject-Sequence: 0\r\n\r\n".len();
    let write = async |size| bucket.write_entry(SPEC, Revision::NONE, HeaderMap::new(), vec![b'1'; size].into()).await;

    let error = write(room + 1).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert!([limit, limit + 1].iter().all(|size| error.to_string().contains(&size.to_string())), "{error}");
    write(room).await.unwrap();
    assert_eq!(bucket.read_entry(SPEC).await.unwrap().unwrap().value.unwrap().len(), room);
}

#[tokio::test]
async fn polling_returns_what_came_after_a_revision_in_order() {
    let (_nats, bucket) = server_with_bucket().await;
    let start = put(&bucket, "a", 1).await;
    put(&bucket, "b", 1).await;
    put(&bucket, "c", 1).await;
    let end = remove(&bucket, "b").await;

    let entries = bucket.poll(start).await.unwrap().into_iter().map(|entry| (entry.key, entry.value));
    assert_eq!(entries.collect::<Vec<_>>(), [("c".to_owned(), Some(Bytes::from("1"))), ("b".to_owned(), None)]);
    assert_eq!(bucket.poll(end).await, Ok(vec![]));

    for n in 0..6 {
        put(&bucket, &format!("large-{n}"), "1".repeat(1_000_000)).await;
    }
    assert_eq!(bucket.poll(end).await.unwrap().len(), 5, "it stops once it has 4 MiB");
}

/// One bucket of three replicas, as reached through each node.
async fn replicated() -> (NatsCluster, Vec<Bucket>) {
    let cluster = NatsCluster::start().await;
    let buckets = join_all(cluster.urls().into_iter().map(|url| open(url, patient(), None))).await;
    let settings = BucketSettings { replicas: 3, ..Default::default() };
    eventually_answered("the bucket takes writes on every node", async || {
        buckets[0].create(&settings).await?;
        for bucket in &buckets {
            bucket.write_entry(&unique("probe"), Revision::NONE, HeaderMap::new(), "1".into()).await?;
        }
        Ok(())
    })
    .await;
    (cluster, buckets)
}

#[tokio::test]
async fn a_replicated_bucket_keeps_its_identity_whichever_node_leads() {
    let (cluster, buckets) = replicated().await;
    let (created, stream) = (buckets[0].reconfigure(3, 2).await.unwrap().created, buckets[0].name().stream());
    cluster.nodes[1].restart().await;
    let jetstream = cluster.nodes[0].jetstream().await;
    for node in &cluster.nodes {
        let name = node.client().await.server_info().server_name;
        let preferred = json!({"placement": {"preferred": name}});
        eventually_eq("the node leads", name.as_str(), async || {
            let mut info: Value = jetstream.request(format!("STREAM.INFO.{stream}"), &json!({})).await?;
            if info["cluster"]["leader"] != name {
                jetstream.request::<_, _, Value>(format!("STREAM.LEADER.STEPDOWN.{stream}"), &preferred).await?;
            }
            Ok(info["cluster"]["leader"].take())
        })
        .await;
        assert_eq!(buckets[0].info().await.unwrap().unwrap().created, created);
    }
}

#[tokio::test]
async fn of_racing_writers_on_three_nodes_one_wins_and_the_others_get_a_conflict_by_either_code() {
    let (_cluster, buckets) = replicated().await;
    let (mut revision, mut codes) = (Revision::NONE, BTreeSet::new());
    eventually_eq("both codes have been seen", BTreeSet::from([10071, 10164]), async || {
        let write = |bucket| Bucket::write_entry(bucket, SPEC, revision, HeaderMap::new(), "1".into());
        let outcomes = join_all(buckets.iter().cycle().take(12).map(write)).await;
        let [winner] = outcomes.iter().flatten().collect::<Vec<_>>()[..] else { panic!("{outcomes:?}") };
        let late = write(&buckets[1]).await;
        for loss in outcomes.iter().chain([&late]).filter_map(|outcome| outcome.as_ref().err()) {
            assert_eq!(loss.kind(), ErrorKind::Conflict, "{loss}");
            codes.extend(loss.broker_code());
        }
        revision = *winner;
        Ok(codes.clone())
    })
    .await;
    assert_eq!(revision_of(&buckets[2], SPEC).await, revision);
}

#[tokio::test]
async fn an_old_server_is_refused_by_name_and_version() {
    let nats = Nats::old().await;
    let server = nats.client().await.server_info();
    let error = Connection::open(&[nats.url()], patient(), None).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ServerTooOld);
    assert!([server.server_name, server.version].iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[tokio::test]
async fn refused_credentials_are_named_as_the_cause_but_never_shown() {
    let nats = Nats::with_config(&authorization(&[("ada", grant(Role::SpecWriter))])).await;
    let url = format!("nats://eve:{PASSWORD}@{}", nats.addr());
    let error = Connection::open(&[url], login("eve"), None).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AuthenticationFailed);
    assert!(!format!("{error:?}").contains(PASSWORD), "{error:?}");

    let bucket = open(nats.url(), login("ada"), None).await;
    nats.reload(&authorization(&[])).await;
    eventually_eq("the lost login shows", Some(ErrorKind::AuthenticationFailed), async || {
        Ok(bucket.info().await.err().map(|error| error.kind()))
    })
    .await;
}

#[tokio::test]
async fn a_write_while_the_link_is_down_fails_and_is_not_sent_later() {
    let (nats, bucket) = server_with_bucket().await;
    let mut link = bucket.connection().link_changes();
    nats.stop().await;
    soon(link.wait_for(|link| !link.connected)).await.unwrap();
    let written = bucket.write_entry(SPEC, Revision::NONE, HeaderMap::new(), "1".into()).await;
    assert_eq!(failure(written), ErrorKind::Unavailable);

    nats.restart().await;
    assert_eq!(eventually("the client is back", async || Ok(bucket.read_entry(SPEC).await?)).await, None);
}

#[tokio::test]
async fn a_new_bucket_takes_more_watches_than_the_servers_default() {
    let nats = Nats::start().await;
    let bucket = open(nats.url(), patient(), None).await;
    bucket.create(&BucketSettings::default()).await.unwrap();
    let mut watches = Vec::new();
    for _ in 0..1001 {
        watches.push(bucket.feed(SPEC).await.unwrap());
    }
    assert_eq!(nats.monitor("/jsz").await.unwrap()["consumers"], watches.len());
}

#[tokio::test]
async fn a_bucket_is_made_in_an_account_that_limits_consumers() {
    let limited =
        "accounts { A { jetstream { max_consumers: 10 }, users: [{user: a, password: a}] } }\nno_auth_user: a";
    let nats = Nats::with_config(limited).await;
    let bucket = open(nats.url(), patient(), None).await;
    assert_eq!(bucket.create(&BucketSettings::default()).await.unwrap().weaknesses(), []);
}
