//! Making a bucket, or binding to one.

use super::*;

#[tokio::test]
async fn a_bucket_is_made_hardened_and_kept_as_its_space_asks() {
    let site = Site::start().await;
    let config = async || stream_info(&site.nats, STREAM).await.unwrap()["config"].take();
    let made = config().await;
    let expected = json!({
        "subjects": ["$KV.cotal_records_demo.>"], "storage": "file", "max_msgs_per_subject": 1, "max_age": 0,
        "allow_rollup_hdrs": false, "deny_delete": true, "deny_purge": true, "allow_direct": true,
        "metadata": {"splitkey.dev/cluster": "test", "splitkey.dev/space": format!("{}/demo", site.ns)},
    });
    assert_eq!(merged(made.clone(), &expected), made);
    let bucket = site.space_is("Connected").await.bucket.unwrap();
    assert!(bucket.managed);

    site.apply_space(json!({"bucket": {"history": 5}})).await;
    site.space_is("Connected").await;
    assert_eq!(config().await["max_msgs_per_subject"], 5);

    // One server cannot hold three replicas.
    site.apply_space(json!({"bucket": {"history": 5, "replicas": 3}})).await;
    assert_mentions(message(&site.space_is("BucketMismatch").await.observation), &["replicas is 1 and should be 3"]);
    site.deliver("lobby", 21).await;
    site.apply_space(json!({"bucket": {"history": 5}})).await;
    assert_eq!(site.space_is("Connected").await.bucket, Some(bucket));

    let weakened = merged(config().await, &json!({"max_msgs": 1000}));
    jetstream(&site.nats, &format!("STREAM.UPDATE.{STREAM}"), &weakened).await;
    assert_mentions(message(&site.space_is("BucketMismatch").await.observation), &["max_msgs is 1000"]);

    site.apply_named_space("large", &json!({"bucket": {"replicas": 3}})).await;
    assert_mentions(message(&site.named_space_is("large", "BucketRefused").await.observation), &["spec.bucket"]);
}

#[tokio::test]
async fn someone_elses_bucket_is_awaited_used_with_a_warning_and_never_altered_or_deleted() {
    let site = Site::without_space(Nats::start().await).await;
    site.apply_space(json!({"bucket": {"name": "theirs", "create": false, "history": 2}, "removalPolicy": "Delete"}))
        .await;
    assert_mentions(message(&site.space_is("BucketNotFound").await.observation), &["theirs", "bucket.create"]);

    let made = make_plain_bucket(&site.nats, "theirs").await;
    let status = site.space_is("Connected").await;
    assert_eq!(condition(&status.observation, "Hardened"), "False/NotHardened");
    assert!(!status.bucket.unwrap().managed);
    assert_mentions(&site.event(SPACE, "NotHardened").await, &["allow_rollup_hdrs", "deny_purge"]);
    site.deliver("lobby", 21).await;

    site.delete("lobby").await;
    site.delete_space(SPACE).await;
    site.space_is_gone(SPACE).await;
    let left = stream_info(&site.nats, "KV_theirs").await.expect("the bucket stays");
    assert_eq!((&left["config"], &left["state"]["last_seq"]), (&made["config"], &json!(2)));
    assert_eq!(stream_info(&site.nats, STREAM).await, None);
}

#[tokio::test]
async fn one_connection_and_one_consumer_serve_a_space_and_go_with_it() {
    let site = Site::start().await;
    let in_use = async || {
        let connections = site.nats.monitor("/connz").await?["connections"].take();
        let own = |connection: &&Value| connection["name"] == format!("splitkey {}/demo", site.ns);
        let consumers = site.nats.monitor("/jsz").await?["consumers"].as_u64();
        Ok((connections.as_array().into_iter().flatten().filter(own).count(), consumers))
    };
    for name in ["lobby", "hall"] {
        site.deliver(name, 21).await;
        site.annotate_space(annotation::RECONCILE_AT, Some(name)).await;
    }
    site.space_until("acknowledges", |status| status.observation.last_handled_reconcile_at.as_deref() == Some("hall"))
        .await;
    eventually_eq("the earlier ones are closed", (1, Some(1)), in_use).await;
    site.ns.kubectl(&["delete", "records,spaces", "--all"]).await;
    eventually_eq("all are closed", (0, Some(0)), in_use).await;
}

#[tokio::test]
async fn a_server_that_is_too_old_is_refused_by_name_and_version() {
    let site = Site::without_space(Nats::old().await).await;
    site.apply_space(json!({})).await;
    let (status, server) = (site.space_is("ServerTooOld").await, site.nats.client().await.server_info());
    assert_mentions(message(&status.observation), &[&server.server_name, &server.version, "2.12"]);
    assert!(status.observation.holds("Stalled"));
    assert_eq!(stream_info(&site.nats, STREAM).await, None);
}

#[tokio::test]
async fn a_bucket_that_two_spaces_reach_stays_with_the_first_until_that_goes() {
    let site = Site::start().await;
    site.deliver("lobby", 21).await;
    // Neither the URL nor the name gives it away.
    let proxy = Proxy::start(site.nats.addr());
    let twin = json!({"nats": {"servers": [proxy.nats_url()]}, "bucket": {"name": "cotal_records_demo"}});
    site.apply_named_space("copy", &twin).await;
    site.apply("hall", json!({"spaceRef": {"name": "copy"}})).await;
    let refused = site.named_space_is("copy", "BucketInUse").await;
    assert_eq!(refused.bucket_held_by, Some(format!("{}/demo", site.ns)));
    site.is("hall", "SpaceNotReady").await;

    // While the holder cannot make its lost bucket again, the other Space does not take the chance.
    site.apply_space(json!({"suspend": true})).await;
    site.space_is("Connected").await;
    delete_stream(&site.nats, STREAM).await;
    site.ns.kubectl(&["annotate", "spaces", "--all", "splitkey.dev/reconcile-at=1"]).await;
    site.space_is("BucketNotFound").await;
    let handled = async || {
        let status = site.named_space_is("copy", "BucketInUse").await;
        Ok(status.observation.last_handled_reconcile_at.is_some())
    };
    eventually_eq("the other Space has looked again", true, handled).await;
    site.apply_space(json!({})).await;
    site.holds("lobby", Some(json!({"target": 21}))).await;
    assert_eq!(site.live_keys().await, ["lobby.spec"]);

    site.delete("lobby").await;
    site.delete_space(SPACE).await;
    site.is_synced("hall").await;
}

#[tokio::test]
async fn suspending_a_space_holds_every_write_and_still_mirrors_statuses() {
    let site = Site::start().await;
    for name in ["edited", "deleted", "answered"] {
        site.deliver(name, 21).await;
    }
    site.apply_space(json!({"suspend": true, "bucket": {"history": 3}})).await;
    assert!(site.space_is("Suspended").await.observation.holds("Suspended"));
    site.confirm("answered").await;
    let revision = site.last_revision().await;

    site.apply("edited", json!({"value": {"target": 5}})).await;
    site.apply("added", json!({})).await;
    site.delete("deleted").await;
    for name in ["edited", "added", "deleted"] {
        site.is(name, "Suspended").await;
    }
    site.bucket_stays_at(revision).await;
    assert_eq!(stream_info(&site.nats, STREAM).await.unwrap()["config"]["max_msgs_per_subject"], 1);

    site.apply_space(json!({"bucket": {"history": 3}})).await;
    site.is_gone("deleted").await;
    site.holds("edited", Some(json!({"target": 5}))).await;
    site.is_synced("added").await;
    assert!(!site.space_is("Connected").await.observation.holds("Suspended"));
}

#[tokio::test]
async fn a_key_whose_record_is_gone_is_reported_and_never_deleted() {
    let site = Site::start().await;
    site.deliver("lobby", 21).await;
    site.put("stranger", "spec", Some("{}")).await;
    site.apply("hall", json!({"removalPolicy": "Retain"})).await;
    site.is_synced("hall").await;
    site.delete("hall").await;

    let orphans = site.space_until("has orphans", |status| status.orphaned_keys.is_some()).await.orphaned_keys.unwrap();
    assert_eq!((orphans.count, orphans.examples), (1, vec![site.key("hall")]));
    let space = format!("{}/demo", site.ns);
    let gauge = async || Ok(shared_operator().await.metric("splitkey_orphaned_keys", &[("space", &space)]).await);
    eventually_eq("the gauge shows it", Some(1.0), gauge).await;
    site.bucket_stays_at(3).await;

    site.put("hall", "spec", None).await;
    site.space_until("has no orphans", |status| status.orphaned_keys.is_none()).await;
}

#[tokio::test]
async fn the_api_server_refuses_a_space_that_could_not_work() {
    let site = Site::start().await;
    for (changes, refusal) in [
        (json!({"nats": {"servers": []}}), "at least 1"),
        (json!({"nats": {"servers": ["nats://ada:hunter2@127.0.0.1:1"]}}), "credentials belong in a Secret"),
        (json!({"nats": {"servers": ["http://127.0.0.1:1"]}}), "each entry is one nats://"),
        (json!({"nats": {"servers": ["nats://127.0.0.1:1/path"]}}), "each entry is one nats://"),
        (json!({"nats": {"servers": ["wss:///path"]}}), "each entry is one nats://"),
        (json!({"nats": {"servers": ["127.0.0.1:1,127.0.0.1:2"]}}), "each entry is one nats://"),
        (json!({"nats": {"jsDomain": "a.b"}}), "jsDomain"),
        (json!({"nats": {"inboxPrefix": "a.>"}}), "inboxPrefix"),
        (json!({"bucket": {"replicas": 6}}), "replicas"),
        (json!({"bucket": {"history": 0}}), "history"),
        (json!({"bucket": {"name": "other"}}), "name cannot change"),
        (json!({"name": "other"}), "name cannot change"),
        (json!({"allowCoreKinds": ["svc"]}), "can never be written"),
        (json!({"maxDeletions": {"period": "1h"}}), "set count or percent"),
        (json!({"maxDeletions": {"count": 1, "period": "soon"}}), "period"),
        (json!({"watch": "Push"}), "Consumer"),
    ] {
        let answer = site.ns.try_apply(&site.space_manifest(SPACE, &changes).to_string()).await;
        assert_mentions(&answer.expect_err(refusal), &[refusal]);
    }
}

#[tokio::test]
async fn a_bucket_keeps_its_identity_through_a_restart_an_edit_and_a_restart() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    let before = site.confirm("lobby").await;
    site.nats.restart().await;
    site.apply_space(json!({"bucket": {"history": 7}})).await;
    let history = async || Ok(stream_info(&site.nats, STREAM).await.unwrap()["config"]["max_msgs_per_subject"].take());
    eventually_eq("the bucket is altered", 7, history).await;
    site.nats.restart().await;

    site.apply("hall", json!({})).await;
    assert_eq!(site.confirm("hall").await.current.bucket, before.current.bucket);
    assert_eq!(site.is("lobby", "Confirmed").await.current, before.current);
    assert_eq!(site.last_revision().await, 4);
}

#[tokio::test]
async fn a_status_that_outlives_its_spec_is_reported_as_an_orphan() {
    let site = Site::start().await;
    site.deliver("lobby", 21).await;
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    site.put("lobby", "status", Some(r#"{"observedSpecRevision": 1}"#)).await;
    let orphans = site.space_until("has orphans", |status| status.orphaned_keys.is_some()).await.orphaned_keys.unwrap();
    assert_eq!(orphans.examples, [format!("{}.status", site.key("lobby"))]);
    site.put("lobby", "status", None).await;
    site.space_until("has no orphans", |status| status.orphaned_keys.is_none()).await;
}
