//! The limits of a NATS account or a bucket: storage, a required size, and consumers.

use super::*;
use crate::replication::fleet::{Member, everywhere, form};

/// A server whose one account has these JetStream limits.
async fn limited(limits: &str) -> Nats {
    let account = format!("A {{ jetstream {{ {limits} }}, users: [{{user: a, password: a}}] }}");
    Nats::with_config(&format!("no_auth_user: a\naccounts {{ {account} }}")).await
}

#[tokio::test]
async fn an_account_that_requires_a_size_gets_both_kinds_of_bucket_with_max_bytes() {
    let site = Site::without_space(limited("max_bytes_required: true").await).await;
    site.apply_space(json!({})).await;
    assert_mentions(message(&site.space_is("BucketRefused").await.observation), &["bucket.maxBytes"]);
    site.apply_space(json!({"bucket": {"maxBytes": "10Mi"}})).await;
    assert_eq!(condition(&site.space_is("Connected").await.observation, "Hardened"), "absent");
    let config = stream_info(&site.nats, STREAM).await.unwrap()["config"].take();
    assert_eq!((&config["max_bytes"], &config["discard"]), (&json!(10 << 20), &json!("new")));
    site.deliver("lobby", 21).await;

    let member = Member::new("eu", site.ns.cluster(), site.nats.addr()).await;
    member.patch_group(json!({"spec": {"members": [member.listing().await]}})).await;
    assert_mentions(&member.until_not_ready("BucketRefused").await, &["bucket.maxBytes"]);
    member
        .ns
        .kubectl(&["patch", "space/demo", "--type=merge", "-p", r#"{"spec": {"bucket": {"maxBytes": "10Mi"}}}"#])
        .await;
    form(&[&member]).await;
    member.create("configmap/app", "one").await;
    everywhere(&[&member], "configmap/app", "one").await;
}

#[tokio::test]
async fn a_full_store_is_named_on_the_record_and_the_space_until_there_is_room() {
    let large = json!({"value": {"padding": "x".repeat(40_000)}});
    let fill = async |site: &Site| {
        site.apply("first", large.clone()).await;
        site.is_synced("first").await;
        for name in ["second", "third"] {
            site.apply(name, large.clone()).await;
            assert!(site.is(name, "StoreFull").await.observation.holds("Stalled"));
        }
        site.space_is("StoreFull").await;
    };
    let recover = async |site: &Site| {
        for name in ["second", "third"] {
            site.is_synced(name).await;
        }
        site.space_is("Connected").await;
        assert_eq!(site.live_keys().await, ["first.spec", "second.spec", "third.spec"]);
    };
    let of_the_bucket = async {
        let site = Site::without_space(Nats::start().await).await;
        site.apply_space(json!({"bucket": {"maxBytes": "64Ki"}})).await;
        fill(&site).await;
        site.apply_space(json!({"bucket": {"maxBytes": "1Mi"}})).await;
        recover(&site).await;
    };
    let of_the_account = async {
        let site = Site::without_space(limited("max_file: 64K, max_mem: 0").await).await;
        site.apply_space(json!({})).await;
        fill(&site).await;
        site.nats
            .reload("no_auth_user: a\naccounts { A { jetstream: enabled, users: [{user: a, password: a}] } }")
            .await;
        recover(&site).await;
    };
    tokio::join!(of_the_bucket, of_the_account);
}

#[tokio::test]
async fn at_the_consumer_limit_a_resync_keeps_the_operators_consumer_and_a_restart_polls() {
    let site = Site::without_space(limited("max_consumers: 2").await).await.in_own_shard();
    site.apply_space(json!({})).await;
    let operator = site.operator().args(["--resync-interval", "1s"]).start().await;
    site.space_is("Connected").await;
    let take_a_consumer = async |name: &str| {
        let request = json!({"stream_name": STREAM, "config": {"durable_name": name, "ack_policy": "explicit"}});
        jetstream(&site.nats, &format!("CONSUMER.CREATE.{STREAM}.{name}"), &request).await["error"].take()
    };
    eventually_eq("a device has the other consumer", Value::Null, async || Ok(take_a_consumer("first").await)).await;

    let resyncs = async || operator.metric("splitkey_resyncs_total", &[("cause", "periodic")]).await.unwrap();
    let before = resyncs().await;
    while resyncs().await < before + 3.0 {
        assert_eq!(take_a_consumer("waiting").await["err_code"], 10026);
    }
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;

    operator.terminate().await;
    eventually_eq("a device takes its place", Value::Null, async || Ok(take_a_consumer("waiting").await)).await;
    operator.restart().await;
    site.space_until("says that it polls", |status| message(&status.observation).contains("max_consumers")).await;
    site.apply("hall", json!({})).await;
    site.confirm("hall").await;
}
