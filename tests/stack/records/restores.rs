//! etcd or NATS goes back to an older copy of itself.

use anyhow::Context;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

use crate::cli::{config_map, value_from};
use crate::fixture::{Site, merged, message};
use crate::harness::{Cluster, ClusterOptions, Nats, eventually};

fn target(target: u8) -> Value {
    json!({"value": {"target": target}})
}

#[tokio::test]
async fn a_restore_of_etcd_rolls_no_device_back_wherever_its_value_comes_from() {
    let cluster = Cluster::start(ClusterOptions::default()).await;
    let site = Site::on(&cluster, Nats::start().await).await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    let operator = site.operator().start().await;
    let bound =
        json!({"value": null, "bindings": [{"path": "/target", "configMapKeyRef": {"name": "text", "key": "value"}}]});
    let release = async |number: u8| {
        site.ns.apply(&config_map("ring", &format!("target: {number}")).to_string()).await;
        site.ns.apply(&config_map("text", &number.to_string()).to_string()).await;
        for (name, changes, value) in [
            ("inline", target(number), json!(number)),
            ("shared", value_from("ring"), json!(number)),
            ("bound", bound.clone(), json!(number.to_string())),
        ] {
            site.apply(name, changes).await;
            site.holds(name, Some(json!({"target": value}))).await;
            site.is_synced(name).await;
        }
    };
    site.space_is("Connected").await;
    release(1).await;
    let snapshot = cluster.snapshot().await;
    release(2).await;
    let revision = site.last_revision().await;

    operator.terminate().await;
    cluster.restore(&snapshot).await;
    operator.restart().await;
    for name in ["inline", "shared", "bound"] {
        assert!(message(&site.is(name, "Conflict").await.observation).contains("restore"));
    }
    // Git applies the newer manifests again.
    release(2).await;
    assert_eq!(site.last_revision().await, revision);
    release(3).await;
}

#[tokio::test]
async fn a_restore_of_nats_is_repaired_for_records_that_were_recreated_or_renamed_since() {
    let site = Site::start().await;
    for name in ["recreated", "renamed", "replaced"] {
        site.apply(name, target(1)).await;
        site.is_synced(name).await;
    }
    let backup = site.nats.backup().await;

    let at = |device: &str| merged(target(2), &json!({"qualifiers": {"device": device}}));
    site.apply("new-name", merged(at("renamed"), &json!({"adopt": true}))).await;
    site.is("new-name", "Conflict").await;
    for name in ["recreated", "renamed", "replaced"] {
        site.delete(name).await;
        site.is_gone(name).await;
    }
    site.apply("recreated", target(2)).await;
    site.apply("successor", at("replaced")).await;
    let all_delivered = async || {
        for (name, device) in [("recreated", "recreated"), ("new-name", "renamed"), ("successor", "replaced")] {
            site.holds(device, Some(json!({"target": 2}))).await;
            site.is_synced(name).await;
        }
    };
    all_delivered().await;
    site.nats.restore(&backup).await;
    all_delivered().await;
}

#[tokio::test]
async fn a_leader_that_outlasts_a_restore_of_etcd_ends_so_that_no_edit_is_missed() {
    let cluster = Cluster::start(ClusterOptions::default()).await;
    let site = Site::on(&cluster, Nats::start().await).await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    let operator = site.operator().args(["--leader-elect"]).start().await;
    site.space_is("Connected").await;
    let leases = site.ns.api::<Lease>();
    let renewed = async || anyhow::Ok(leases.get("splitkey-operator").await?.metadata.resource_version);

    let snapshot = cluster.live_snapshot().await;
    let at_snapshot = renewed().await.unwrap();
    eventually("the Lease is renewed", async || (renewed().await? != at_snapshot).then_some(()).context("not yet"))
        .await;
    cluster.restore(&snapshot).await;
    assert_eq!(operator.wait_for_exit().await.code(), Some(1));

    operator.restart().await;
    site.apply("lobby", target(2)).await;
    site.holds("lobby", Some(json!({"target": 2}))).await;
}
