//! Operators that split the Spaces between them.

use super::*;
use crate::fixture::{SPACE, merged, message};
use crate::spaces::assert_mentions;

#[tokio::test]
async fn moving_a_space_between_shards_rewrites_nothing() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    let version = async |site: &Site| site.records().get("lobby").await.unwrap().metadata.resource_version;
    let before = version(&site).await;

    let site = site.in_own_shard();
    let shard = site.operator().start().await;
    let space = format!("{}/{SPACE}", site.ns);
    let served_by = async |operators: [&Role; 2]| {
        for (operator, connected) in operators.into_iter().zip([Some(1.0), None]) {
            let gauge = async || Ok(operator.metric("splitkey_space_connected", &[("space", &space)]).await);
            eventually_eq("one shard serves the Space", connected, gauge).await;
        }
    };
    site.apply_space(json!({})).await;
    served_by([&shard, shared_operator().await]).await;
    site.apply("hall", json!({})).await;
    site.is_synced("hall").await;

    site.ns.kubectl(&["label", "space", SPACE, "splitkey.dev/shard-"]).await;
    served_by([shared_operator().await, &shard]).await;
    site.confirm("hall").await;
    assert_eq!((site.last_revision().await, version(&site).await), (4, before));
    assert_eq!(shard.metric("splitkey_bucket_writes_total", &[]).await, Some(1.0));
    assert_eq!(shard.user().requests().writes().to("recordkinds").0, []);
}

#[tokio::test]
async fn references_across_shards_are_refused_until_both_spaces_are_in_one() {
    let (site, _shard) = Site::with_own_operator().await;
    let other = site.space_manifest("other", &json!({}));
    site.ns.apply(&merged(other.clone(), &json!({"metadata": {"labels": null}})).to_string()).await;
    site.named_space_is("other", "Connected").await;
    for name in ["gateway", "mover"] {
        site.apply(name, json!({})).await;
        site.confirm(name).await;
    }

    site.apply("sensor", json!({"spaceRef": {"name": "other"}, "dependsOn": [{"name": "gateway"}]})).await;
    site.apply("mover", json!({"spaceRef": {"name": "other"}})).await;
    site.is("sensor", "CrossShard").await;
    site.is("mover", "CrossShard").await;
    assert_eq!(site.spec("mover").await, Some(json!({"target": 21})));

    site.ns.apply(&other.to_string()).await;
    site.is_synced("sensor").await;
    site.is_synced("mover").await;
}

#[tokio::test]
async fn a_bucket_that_a_space_of_another_shard_made_is_free_once_that_has_moved_on() {
    let (site, _shard) = Site::with_own_operator().await;
    let twin = site.space_manifest("twin", &json!({"name": SPACE}));
    site.ns.apply(&merged(twin, &json!({"metadata": {"labels": null}})).to_string()).await;
    site.named_space_is("twin", "BucketInUse").await;

    let elsewhere = Nats::start().await;
    site.apply_space(json!({"nats": {"servers": [elsewhere.url()]}})).await;
    site.named_space_is("twin", "Connected").await;
}

#[tokio::test]
async fn the_default_shard_guards_a_kind_whose_records_are_all_in_another_shard() {
    let (site, _shard) = Site::with_own_operator().await;
    let schema =
        |least: u8| json!({"schema": {"spec": {"type": "object", "properties": {"target": {"minimum": least}}}}});
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    site.default_shard_catches_up().await;
    site.kind_is("Accepted").await;

    assert_mentions(&site.edit_kind(schema(30), "BreakingSchema").await, &["lobby"]);
    site.apply("lobby", json!({"value": {"target": 30}})).await;
    site.kind_is("Accepted").await;
    site.ns.kubectl(&["delete", "recordkind", &site.kind, "--wait=false"]).await;
    assert_mentions(message(&site.kind_is("RecordsRemain").await.observation), &["remain: 1"]);
    site.delete("lobby").await;
    site.ns.kubectl(&["wait", "recordkind", &site.kind, "--for=delete", "--timeout=2m"]).await;
}
