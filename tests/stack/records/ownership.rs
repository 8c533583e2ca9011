//! Whose key it is: foreign writes, rivals, adoption, retention and tombstones.

use serde_json::json;
use splitkey::api::annotation;
use splitkey::api::v1alpha1::Lifecycle;

use crate::fixture::{Site, condition, message};
use crate::harness::eventually_eq;

#[tokio::test]
async fn a_foreign_write_halts_until_its_very_revision_is_named() {
    let (site, operator) = Site::with_own_operator().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    let first = site.put("lobby", "spec", Some(r#"{"target":5}"#)).await;
    let halted = site.is("lobby", "Conflict").await.observation;
    assert_eq!([condition(&halted, "Synced"), condition(&halted, "Stalled")], ["False/Conflict", "True/Conflict"]);
    assert!(site.event("lobby", "Conflict").await.contains(&format!("overwrite-revision={first}")));
    assert_eq!(operator.metric("splitkey_conflicts_total", &[("outcome", "halted")]).await, Some(1.0));

    // Neither an edit, nor a restart, nor consent to an earlier write lets it through.
    let second = site.put("lobby", "spec", Some("not JSON")).await;
    site.annotate("lobby", annotation::OVERWRITE_REVISION, &first.to_string()).await;
    operator.restart().await;
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    assert!(message(&site.is("lobby", "Conflict").await.observation).contains(&format!("revision {second}")));
    assert_eq!(site.last_revision().await, second);

    site.annotate("lobby", annotation::OVERWRITE_REVISION, &second.to_string()).await;
    site.is("lobby", "AwaitingWorker").await;
    assert_eq!(site.spec("lobby").await, Some(json!({"target": 22})));

    let third = site.put("lobby", "spec", Some(r#"{"target":6}"#)).await;
    site.is("lobby", "Conflict").await;
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    assert_eq!(site.last_revision().await, third);
    site.event("lobby", "LeftBehind").await;
}

#[tokio::test]
async fn under_revert_a_foreign_write_or_delete_is_reported_and_undone() {
    let site = Site::start().await;
    site.apply("lobby", json!({"conflictPolicy": "Revert"})).await;
    site.confirm("lobby").await;
    for foreign in [Some(r#"{"target":5}"#), None] {
        let revision = i64::try_from(site.put("lobby", "spec", foreign).await).ok();
        let reverted = site.until("lobby", "has a later spec", |status| status.current.spec_revision > revision).await;
        assert_eq!(condition(&reverted.observation, "Ready"), "False/AwaitingWorker");
        assert_eq!(site.spec("lobby").await, Some(json!({"target": 21})));
    }
    assert!(site.event("lobby", "Conflict").await.ends_with("has been reverted"));
}

#[tokio::test]
async fn a_copy_that_keeps_the_operators_headers_is_foreign() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    let mut entry = site.entry("lobby", "spec").await.unwrap();
    assert_eq!(entry.headers.get("Splitkey-Name").unwrap().as_str(), "lobby");
    entry.headers.insert("Nats-Subject", "as Direct Get adds it");
    site.bucket().await.write_entry(&entry.key, entry.revision, entry.headers, r#"{"target":5}"#.into()).await.unwrap();
    site.is("lobby", "Conflict").await;
}

#[tokio::test]
async fn of_two_records_for_one_key_the_second_waits_under_every_policy() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    let before = site.last_revision().await;
    let rival =
        json!({"qualifiers": {"device": "lobby"}, "value": {"target": 5}, "adopt": true, "conflictPolicy": "Revert"});
    for name in ["rival", "gone"] {
        site.apply(name, rival.clone()).await;
        let status = site.is(name, "Conflict").await;
        assert!(message(&status.observation).contains("/lobby: delete one of the two") && status.value.is_none());
    }
    site.delete("gone").await;
    site.is_gone("gone").await;
    site.is("lobby", "Confirmed").await;
    assert_eq!(site.last_revision().await, before);

    site.delete("lobby").await;
    site.is("rival", "NeverConfirmed").await;
    assert_eq!(site.spec("lobby").await, Some(json!({"target": 5})));
}

#[tokio::test]
async fn an_existing_key_needs_adopt_and_an_equal_value_is_taken_with_no_write() {
    let site = Site::start().await;
    for device in ["equal", "other"] {
        site.put(device, "spec", Some(r#"{ "target": 21.0 }"#)).await;
        site.answer(device, json!({"state": "before"})).await;
    }
    let before = site.last_revision().await;
    site.apply("equal", json!({})).await;
    assert!(message(&site.is("equal", "Conflict").await.observation).contains("adopt: true"));
    site.apply("equal", json!({"adopt": true})).await;
    let adopted = site.is("equal", "Confirmed").await;
    assert_eq!((adopted.lifecycle, adopted.value), (Some(Lifecycle::Updated), Some(json!({"state": "before"}))));
    assert_eq!(site.last_revision().await, before);

    // Nothing in the bucket says that the key is taken. The status alone does.
    site.apply("thief", json!({"qualifiers": {"device": "equal"}, "adopt": true})).await;
    site.is("thief", "Conflict").await;
    site.delete("thief").await;
    site.is_gone("thief").await;
    site.apply("equal", json!({"value": {"target": 22}})).await;
    site.is("equal", "AwaitingWorker").await;

    site.apply("other", json!({"adopt": true, "value": {"target": 5}})).await;
    assert_eq!(site.is("other", "NeverConfirmed").await.value, None, "an earlier holder's status is not shown");
    assert_eq!(site.spec("other").await, Some(json!({"target": 5})));
}

#[tokio::test]
async fn a_retained_key_is_reported_and_can_be_adopted_later() {
    let site = Site::start().await;
    site.apply("lobby", json!({"removalPolicy": "Retain"})).await;
    site.confirm("lobby").await;
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    let orphans = async || Ok(site.space_is("Connected").await.orphaned_keys.map(|keys| keys.examples));
    eventually_eq("the key is reported", Some(vec![site.key("lobby")]), orphans).await;

    // A new object of that name looks at the key, and does not make it any less of an orphan.
    site.apply("lobby", json!({"qualifiers": {"device": "elsewhere"}, "removalPolicy": "Retain"})).await;
    site.is_synced("lobby").await;
    site.apply("marker", json!({"removalPolicy": "Retain"})).await;
    site.is_synced("marker").await;
    site.delete("marker").await;
    eventually_eq("both are", Some(vec![site.key("lobby"), site.key("marker")]), orphans).await;

    let before = site.last_revision().await;
    site.apply("heir", json!({"qualifiers": {"device": "lobby"}, "adopt": true})).await;
    site.is("heir", "Confirmed").await;
    eventually_eq("it no longer is", Some(vec![site.key("marker")]), orphans).await;
    assert_eq!(site.last_revision().await, before);
    site.delete("heir").await;
    site.is_gone("heir").await;
    assert_eq!(site.live_keys().await, ["elsewhere.spec", "marker.spec"]);
}

#[tokio::test]
async fn a_deleted_key_is_revived_unless_its_kind_says_never() {
    for (reuse, reason, spec) in
        [("AfterDelete", "NeverConfirmed", Some(json!({"target": 21}))), ("Never", "KeyClosed", None)]
    {
        let site = Site::with_kind(json!({"keyReuse": reuse})).await;
        site.apply("lobby", json!({})).await;
        site.confirm("lobby").await;
        site.delete("lobby").await;
        site.is_gone("lobby").await;
        site.apply("lobby", json!({})).await;
        assert_eq!(site.is("lobby", reason).await.observation.holds("Stalled"), spec.is_none());
        assert_eq!(site.spec("lobby").await, spec);
    }
}

#[tokio::test]
async fn an_observer_shows_a_key_and_never_writes_it() {
    let site = Site::start().await;
    let observe = json!({"observeOnly": true, "value": null, "qualifiers": {"device": "lobby"}});
    site.apply("watcher", observe.clone()).await;
    site.is("watcher", "KeyNotFound").await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    let seen = site.is("watcher", "Confirmed").await;
    assert_eq!((seen.spec_value, seen.value), (Some(json!({"target": 21})), Some(json!({"state": "ready"}))));
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    assert_eq!(site.is("watcher", "AwaitingWorker").await.spec_value, Some(json!({"target": 22})));

    // A Record that turns into an observer lets its key go.
    let before = site.last_revision().await;
    site.apply("lobby", observe).await;
    assert_eq!(site.is("lobby", "AwaitingWorker").await.current.instance_id, None);
    for name in ["watcher", "lobby"] {
        site.delete(name).await;
        site.is_gone(name).await;
    }
    assert_eq!(site.last_revision().await, before);
}

#[tokio::test]
async fn a_worker_that_never_stops_writing_does_not_hold_up_a_deletion() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    let revision = site.is_synced("lobby").await.current.spec_revision.unwrap();
    let (client, subject) =
        (site.nats.jetstream().await, format!("$KV.cotal_records_demo.{}.status", site.key("lobby")));
    let chatter = async {
        for n in 0.. {
            let status = json!({"observedSpecRevision": revision, "n": n}).to_string();
            client.publish(subject.clone(), status.into()).await.unwrap().await.unwrap();
        }
    };
    let deletion = async {
        site.is("lobby", "Confirmed").await;
        site.delete("lobby").await;
        site.is_gone("lobby").await;
    };
    tokio::select! { () = chatter => {}, () = deletion => {} }
    assert_eq!(site.spec("lobby").await, None);
}
