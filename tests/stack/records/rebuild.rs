//! The same manifests on a second, empty API server.

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};
use splitkey::api::annotation;
use splitkey::contract::Kind;

use crate::fixture::{Site, message, serve};
use crate::harness::{Cluster, Role, consistently};

/// The other cluster: the same namespace, kind and NATS, and an operator with this cluster name.
async fn second_cluster(first: &Site, cluster_name: &str, kind: Value, space: Value) -> (Site, Role) {
    let site = first.twin_on(&Cluster::second().await).await;
    site.apply_kind(kind).await;
    site.apply_space(space).await;
    let operator = site.operator().env("SPLITKEY_CLUSTER_NAME", cluster_name).start().await;
    site.space_is("Connected").await;
    (site, operator)
}

#[tokio::test]
async fn a_rebuilt_cluster_reclaims_its_keys_and_an_old_backup_rolls_nothing_back() {
    let kind = json!({"qualifiers": [{"name": "device"}, {"name": "instance", "fromInstanceId": true}]});
    let lost = Site::with_kind(kind.clone()).await;
    let _worker = serve(lost.bucket().await, Kind::split(&lost.kind, &["device", "instance"]).unwrap());
    lost.apply("same", json!({})).await;
    lost.apply("newer", json!({"value": {"target": 25}})).await;
    let before = lost.is("same", "Confirmed").await;
    lost.is("newer", "Confirmed").await;
    lost.apply_space(json!({"suspend": true})).await;
    let revision = lost.last_revision().await;

    let (rebuilt, _operator) = second_cluster(&lost, "test", kind, json!({})).await;
    assert!(rebuilt.space_is("Connected").await.bucket.unwrap().managed);
    for name in ["same", "newer"] {
        rebuilt.apply(name, json!({})).await;
    }
    assert_eq!(rebuilt.is("same", "Confirmed").await.current, before.current);
    assert!(message(&rebuilt.is("newer", "Conflict").await.observation).contains("a restore"));
    rebuilt.apply("newer", json!({"value": {"target": 25}})).await;
    rebuilt.is("newer", "Confirmed").await;
    assert_eq!(rebuilt.last_revision().await, revision);

    rebuilt.apply("same", json!({"value": {"target": 22}})).await;
    assert_eq!(rebuilt.is("same", "Confirmed").await.current.key, before.current.key);
}

#[tokio::test]
async fn another_cluster_gets_the_keys_only_by_take_over_from() {
    let old = Site::start().await;
    old.apply("lobby", json!({})).await;
    old.confirm("lobby").await;
    let revision = old.last_revision().await;

    let (new, _operator) = second_cluster(&old, "next", json!({}), json!({})).await;
    new.apply("lobby", json!({"adopt": true, "conflictPolicy": "Revert"})).await;
    new.annotate("lobby", annotation::OVERWRITE_REVISION, "1").await;
    assert!(message(&new.is("lobby", "Conflict").await.observation).contains("the cluster test"));
    new.apply_space(json!({"takeOverFrom": ["test"]})).await;
    new.is("lobby", "Confirmed").await;
    assert_eq!(new.last_revision().await, revision);

    new.apply("lobby", json!({"value": {"target": 22}})).await;
    assert!(message(&old.is("lobby", "Conflict").await.observation).contains("the cluster next"));
    old.delete("lobby").await;
    old.is_gone("lobby").await;
    assert_eq!(new.spec("lobby").await, Some(json!({"target": 22})));
}

#[tokio::test]
async fn two_live_clusters_of_one_name_do_not_fight() {
    let one = Site::start().await;
    let reverting = |target: u8| json!({"conflictPolicy": "Revert", "value": {"target": target}});
    one.apply("lobby", reverting(21)).await;
    one.is_synced("lobby").await;
    let (two, _operator) = second_cluster(&one, "test", json!({}), json!({})).await;
    two.apply("lobby", reverting(22)).await;
    two.is_synced("lobby").await;
    one.is("lobby", "Conflict").await;
    consistently("each has written once", Duration::from_secs(3), async || {
        ensure!(one.last_revision().await == 2);
        Ok(())
    })
    .await;
}
