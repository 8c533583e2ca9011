//! NATS comes and goes, and loses things.

use async_nats::HeaderMap;
use splitkey::contract::Revision;

use super::*;

/// 2020, in Unix microseconds.
const MICROSECONDS: u64 = 1_577_836_800_000_000;

/// A site whose operator, and nobody else, reaches NATS through the proxy.
async fn behind_proxy(changes: &Value) -> (Site, Proxy) {
    let site = Site::without_space(Nats::start().await).await;
    let proxy = Proxy::start(site.nats.addr());
    site.apply_space(merged(json!({"nats": {"servers": [proxy.nats_url()]}}), changes)).await;
    site.space_is("Connected").await;
    (site, proxy)
}

#[tokio::test]
async fn an_operator_that_starts_before_nats_says_why_and_converges() {
    let site = Site::without_space(Nats::start().await).await.in_own_shard();
    site.nats.stop().await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    let operator = site.operator().start().await;
    let status = site.space_is("NatsUnavailable").await;
    assert_mentions(message(&status.observation), &[&site.nats.addr().to_string(), "refused"]);
    assert!(status.observation.holds("Reconciling"));
    site.is("lobby", "SpaceNotReady").await;
    assert_eq!(operator.metric("splitkey_space_connected", &[]).await, Some(0.0));

    site.nats.restart().await;
    site.is_synced("lobby").await;
    assert_eq!(operator.metric("splitkey_space_connected", &[]).await, Some(1.0));

    operator.kill();
    site.answer("lobby", json!({})).await;
    operator.restart().await;
    site.is("lobby", "Confirmed").await;
}

#[tokio::test]
async fn a_restart_of_nats_rewrites_nothing_unless_it_comes_back_empty() {
    let site = Site::start().await;
    site.deliver("lobby", 21).await;
    let bucket = site.space_is("Connected").await.bucket;
    // An update rewrites the file in which the server keeps the stream's time of creation.
    for history in [2, 3] {
        site.nats.restart().await;
        site.answer("lobby", json!({"history": history})).await;
        site.until("lobby", "mirrors the answer", |status| status.value == Some(json!({"history": history}))).await;
        site.apply_space(json!({"bucket": {"history": history}})).await;
        assert_eq!(site.space_is("Connected").await.bucket, bucket);
    }
    assert_eq!(site.last_revision().await, 3, "one spec and two answers");

    site.nats.restart_empty().await;
    site.holds("lobby", Some(json!({"target": 21}))).await;
    assert!(site.last_revision().await > MICROSECONDS);
    site.is("lobby", "AwaitingWorker").await;
    site.confirm("lobby").await;
    site.space_until("names the new bucket", |status| status.bucket != bucket).await;
}

#[tokio::test]
async fn a_managed_bucket_that_is_deleted_is_made_and_filled_again() {
    let site = Site::start().await;
    site.deliver("lobby", 21).await;
    delete_stream(&site.nats, STREAM).await;
    site.holds("lobby", Some(json!({"target": 21}))).await;
    assert!(site.last_revision().await > MICROSECONDS);
}

#[tokio::test]
async fn revisions_of_a_replaced_bucket_are_forgotten() {
    futures::future::join_all(["Consumer", "Poll"].map(async |watch| {
        let site = Site::without_space(Nats::start().await).await;
        make_plain_bucket(&site.nats, "cotal_records_demo").await;
        site.apply_space(json!({"bucket": {"create": false}, "watch": watch})).await;
        site.deliver("lobby", 21).await;
        assert_eq!(site.confirm("lobby").await.current.spec_revision, Some(1));

        // The new bucket's first entry is an answer to revision 1 of the old.
        site.apply_space(json!({"bucket": {"create": false}, "watch": watch, "suspend": true})).await;
        site.space_is("Connected").await;
        delete_stream(&site.nats, STREAM).await;
        make_plain_bucket(&site.nats, "cotal_records_demo").await;
        site.put("lobby", "status", Some(r#"{"observedSpecRevision": 1}"#)).await;
        site.is("lobby", "Suspended").await;
        site.apply_space(json!({"bucket": {"create": false}, "watch": watch})).await;

        assert_eq!(site.is("lobby", "AwaitingWorker").await.current.spec_revision, Some(2));
        site.confirm("lobby").await;
    }))
    .await;
}

#[tokio::test]
async fn acknowledged_writes_that_nats_lost_are_repaired_and_their_revisions_not_trusted() {
    futures::future::join_all(["Consumer", "Poll"].map(async |watch| {
        let (site, proxy) = behind_proxy(&json!({"watch": watch})).await;
        site.deliver("reused", 1).await;
        site.deliver("older", 1).await;
        let backup = site.nats.backup().await;
        for name in ["reused", "older", "missing"] {
            site.deliver(name, 2).await;
        }
        assert_eq!(site.confirm("reused").await.current.spec_revision, Some(3));

        proxy.cut();
        site.nats.restore(&backup).await;
        assert_eq!(site.put("reused", "spec", Some(r#"{"target": 99}"#)).await, 3);
        // The bucket ends no earlier than it did, so its last revision does not give the loss away.
        for _ in 0..4 {
            site.answer("reused", json!({})).await;
        }
        proxy.heal();

        site.holds("older", Some(json!({"target": 2}))).await;
        site.holds("missing", Some(json!({"target": 2}))).await;
        site.is("reused", "Conflict").await;
    }))
    .await;
}

#[tokio::test]
async fn reading_a_bucket_with_history_again_takes_no_status_backwards() {
    let site = Site::start().await;
    site.apply_space(json!({"bucket": {"history": 10}})).await;
    site.space_is("Connected").await;
    for target in 1..=3 {
        site.deliver("lobby", target).await;
        site.confirm("lobby").await;
    }
    let version = async || site.records().get("lobby").await.unwrap().metadata.resource_version;
    let before = version().await;
    for watch in ["Poll", "Consumer"] {
        site.apply_space(json!({"bucket": {"history": 10}, "watch": watch})).await;
        site.space_is("Connected").await;
    }
    site.bucket_stays_at(6).await;
    assert_eq!(version().await, before);
}

/// A purge removes an entry and tells no consumer.
async fn lose_silently(site: &Site, device: &str) {
    let filter = json!({"filter": format!("$KV.cotal_records_demo.{}.spec", site.key(device))});
    assert_eq!(jetstream(&site.nats, &format!("STREAM.PURGE.{STREAM}"), &filter).await["purged"], 1);
}

#[tokio::test]
async fn a_loss_that_no_watch_reports_is_found_on_request_and_by_the_periodic_resync() {
    let site = Site::without_space(Nats::start().await).await.in_own_shard();
    make_plain_bucket(&site.nats, "cotal_records_demo").await;
    site.apply_space(json!({})).await;
    let operator = site.operator().start().await;
    site.deliver("lobby", 21).await;
    site.deliver("hall", 21).await;
    site.bucket_stays_at(2).await;

    lose_silently(&site, "lobby").await;
    site.annotate_space(annotation::RECONCILE_AT, Some("now")).await;
    site.holds("lobby", Some(json!({"target": 21}))).await;
    site.space_until("acknowledges", |status| status.observation.last_handled_reconcile_at.as_deref() == Some("now"))
        .await;
    operator.terminate().await;

    // Snapshots that race with a busy worker must not make a key look lost.
    let operator = site.operator().args(["--resync-interval", "1s"]).start().await;
    eventually("the bucket has been read three times", async || {
        site.answer("hall", json!({})).await;
        ensure!(operator.metric("splitkey_resyncs_total", &[("cause", "periodic")]).await >= Some(3.0));
        Ok(())
    })
    .await;
    assert_eq!(operator.metric("splitkey_bucket_writes_total", &[]).await, Some(0.0));
    lose_silently(&site, "lobby").await;
    site.holds("lobby", Some(json!({"target": 21}))).await;
}

#[tokio::test]
async fn a_link_that_goes_silent_is_noticed_and_what_was_missed_is_read() {
    let (site, proxy) = behind_proxy(&json!({})).await;
    site.deliver("lobby", 21).await;
    proxy.set_both(Flow::Drop);
    site.answer("lobby", json!({})).await;
    site.space_is("NatsUnavailable").await;
    proxy.cut();
    proxy.heal();
    site.is("lobby", "Confirmed").await;
    assert_eq!(site.last_revision().await, 2);
}

#[tokio::test]
async fn polling_gets_through_a_backlog_on_a_slow_link() {
    let (site, proxy) = behind_proxy(&json!({"watch": "Poll"})).await;
    site.deliver("lobby", 21).await;
    let bucket = site.bucket().await;
    // Reading these takes longer than the time between two inspections of the bucket.
    proxy.set_both(Flow::Delay(Duration::from_millis(15)));
    for n in 0..200 {
        bucket.write_entry(&format!("other.{n}"), Revision::NONE, HeaderMap::new(), "{}".into()).await.unwrap();
    }
    site.confirm("lobby").await;
}

#[tokio::test]
async fn a_bucket_grown_to_three_replicas_keeps_its_identity_and_outlives_a_server() {
    let servers = NatsCluster::start().await;
    let spec = |replicas| json!({"nats": {"servers": servers.urls()}, "bucket": {"replicas": replicas}});
    let specs = [spec(1), spec(3)];
    let [first, others @ ..] = servers.nodes;
    let site = Site::without_space(first).await;
    site.apply_space(specs[0].clone()).await;
    site.deliver("lobby", 21).await;
    let bucket = site.space_is("Connected").await.bucket;

    site.apply_space(specs[1].clone()).await;
    site.space_is("Connected").await;
    let leader = eventually("both followers are current", async || {
        let group = stream_info(&site.nats, STREAM).await.unwrap_or_default()["cluster"].take();
        ensure!(group["replicas"][0]["current"] == true && group["replicas"][1]["current"] == true, "{group}");
        Ok(group["leader"].clone())
    })
    .await;
    for node in others.iter().chain([&*site.nats]) {
        if node.monitor("/varz").await.unwrap()["server_name"] == leader {
            node.stop().await;
        }
    }
    site.deliver("lobby", 22).await;
    assert_eq!(site.is_synced("lobby").await.current.spec_revision, Some(2));
    assert_eq!(site.space_is("Connected").await.bucket, bucket);
}
