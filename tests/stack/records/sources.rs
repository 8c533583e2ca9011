//! Values made from other Records' statuses and from ConfigMaps.

use serde_json::{Value, json};

use crate::fixture::{Site, message};

async fn config_map(site: &Site, data: Value) {
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ring"}, "data": data});
    site.ns.apply(&manifest.to_string()).await;
}

#[tokio::test]
async fn a_changed_source_updates_what_is_bound_to_it() {
    let site = Site::start().await;
    config_map(&site, json!({"region": "007"})).await;
    let bindings = json!([
        {"path": "/gateway/address", "recordRef": {"name": "gateway", "path": "/address"}},
        {"path": "/region", "configMapKeyRef": {"name": "ring", "key": "region"}},
    ]);
    site.apply("sensor", json!({"bindings": bindings})).await;
    site.apply("gateway", json!({})).await;
    site.confirm("gateway").await;
    assert!(message(&site.is("sensor", "DependencyNotReady").await.observation).contains("/address"));

    let bound = |port: u16, region: &str| Some(json!({"target": 21, "gateway": {"address": [port]}, "region": region}));
    for port in [1, 2] {
        site.answer("gateway", json!({"address": [port]})).await;
        site.holds("sensor", bound(port, "007")).await;
    }
    config_map(&site, json!({"region": "eu"})).await;
    site.holds("sensor", bound(2, "eu")).await;
    let paths: Vec<String> = site.is_synced("sensor").await.bindings.into_iter().map(|bound| bound.path).collect();
    assert_eq!(paths, ["/gateway/address", "/region"]);
}

#[tokio::test]
async fn a_change_through_a_shared_config_map_keeps_the_order_of_dependencies() {
    let site = Site::start().await;
    let from = json!({"configMapKeyRef": {"name": "ring", "key": "value"}});
    config_map(&site, json!({"value": "round: 0"})).await;
    // Records are woken in the order of their names, so the dependant is first.
    site.apply("a-sensor", json!({"valueFrom": from, "value": null, "dependsOn": [{"name": "gateway"}]})).await;
    site.apply("gateway", json!({"valueFrom": from, "value": null})).await;
    site.confirm("gateway").await;
    site.confirm("a-sensor").await;
    config_map(&site, json!({"value": "round: 1"})).await;
    site.is("gateway", "AwaitingWorker").await;
    site.is("a-sensor", "DependencyNotReady").await;
    assert_eq!(site.spec("a-sensor").await, Some(json!({"round": 0})));
    site.confirm("gateway").await;
    site.holds("a-sensor", Some(json!({"round": 1}))).await;

    // A dependant that lets its key go no longer holds up a deletion.
    site.delete("gateway").await;
    site.is("gateway", "DependantsRemain").await;
    site.apply("a-sensor", json!({"observeOnly": true, "dependsOn": [{"name": "gateway"}]})).await;
    site.is_gone("gateway").await;
}

#[tokio::test]
async fn one_config_map_changes_a_ring_and_a_broken_one_changes_nothing() {
    let site = Site::start().await;
    let from = json!({"configMapKeyRef": {"name": "ring", "key": "value.yaml"}});
    site.apply("plain", json!({"valueFrom": from, "value": null})).await;
    site.apply("tuned", json!({"valueFrom": from, "value": {"limits": {"high": 30}, "mode": null}})).await;
    assert!(message(&site.is("plain", "SourceNotFound").await.observation).contains("ring does not exist"));

    let document = |low: u8| json!({"value.yaml": format!("mode: eco\nlimits: {{low: {low}, high: 25}}\n")});
    config_map(&site, document(15)).await;
    site.holds("tuned", Some(json!({"limits": {"low": 15, "high": 30}}))).await;
    let first = site.confirm("plain").await;
    config_map(&site, document(16)).await;
    let second = site.is("plain", "AwaitingWorker").await;
    assert_eq!(second.observation.observed_generation, first.observation.observed_generation);
    assert!(second.desired_digest != first.desired_digest && second.confirmed_digest == first.desired_digest);
    assert_eq!(site.confirm("plain").await.confirmed_digest, second.desired_digest);
    site.holds("tuned", Some(json!({"limits": {"low": 16, "high": 30}}))).await;

    let before = site.last_revision().await;
    config_map(&site, json!({"value.yaml": "mode: eco\nlimits: {low: 1"})).await;
    assert!(message(&site.is("plain", "InvalidSource").await.observation).contains("line 2"));
    config_map(&site, json!({"other": ""})).await;
    assert!(message(&site.is("plain", "SourceNotFound").await.observation).contains("has no key value.yaml"));
    config_map(&site, document(16)).await;
    site.is("plain", "Confirmed").await;
    assert_eq!(site.last_revision().await, before);
}

#[tokio::test]
async fn a_document_that_cannot_be_carried_exactly_leaves_the_key_alone() {
    let site = Site::start().await;
    config_map(&site, json!({"value": "mode: 0640\nhour: 08"})).await;
    site.apply("a", json!({"valueFrom": {"configMapKeyRef": {"name": "ring", "key": "value"}}, "value": null})).await;
    site.holds("a", Some(json!({"mode": 640, "hour": 8}))).await;
    site.is_synced("a").await;

    let before = site.last_revision().await;
    config_map(&site, json!({"value": "mode: 0600\npassword: !secret broker_login"})).await;
    let status = site.is("a", "InvalidSource").await;
    assert!(message(&status.observation).contains("line 2: the tag !secret"), "{status:?}");
    assert_eq!((site.spec("a").await, site.last_revision().await), (Some(json!({"mode": 640, "hour": 8})), before));
}
