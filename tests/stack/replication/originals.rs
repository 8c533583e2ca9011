//! An object with a source: how it stops being shared, and how Helm keeps it.

use std::fs;
use std::path::Path;

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::fleet::{LABEL, Member, everywhere, form, settle, two_members};
use crate::harness::{Cmd, Nats, eventually, scratch_dir};
use crate::install::release::helm;

const APP: &str = "configmap/app";
const DB: &str = "secret/db";

#[tokio::test]
async fn copies_go_with_their_original_but_not_with_its_group_or_its_namespace() {
    let nats = Nats::start().await;
    let [eu, us] = &two_members(nats.addr()).await;
    let annotations = json!({"splitkey.dev/source": "eu", "splitkey.dev/on-delete": "Propagate"});
    for object in [APP, DB] {
        eu.create_with(object, "one", json!({"metadata": {"annotations": annotations}})).await;
        everywhere(&[us], object, "one").await;
    }
    settle(&[eu, us]).await;

    eu.ns.kubectl(&["delete", APP]).await;
    eu.ns.kubectl(&["label", DB, "splitkey.dev/replicate-"]).await;
    everywhere(&[eu, us], APP, None).await;
    everywhere(&[us], DB, None).await;
    eu.ns.kubectl(&["label", DB, "splitkey.dev/replicate=fleet"]).await;
    everywhere(&[eu, us], DB, "one").await;
    settle(&[eu, us]).await;

    eu.ns.kubectl(&["delete", DB, "replicationgroup/fleet"]).await;
    eu.ns.apply("{apiVersion: splitkey.dev/v1alpha1, kind: ReplicationGroup, metadata: {name: fleet}, spec: {spaceRef: {name: demo}, member: eu}}").await;
    form(&[eu, us]).await;
    everywhere(&[eu, us], DB, "one").await;
    settle(&[eu, us]).await;

    // No controller empties the namespace here, so the group outlasts the original for as long as the test needs.
    eu.ns.cluster().kubectl(&["delete", "namespace", eu.ns.name(), "--wait=false"]).await;
    let before = eu.replicator.user().requests().0.len();
    eu.ns.kubectl(&["delete", DB]).await;
    eventually("eu has twice found its namespace going", async || {
        let requests = eu.replicator.user().requests().0.split_off(before);
        ensure!(requests.iter().filter(|it| it.verb == "create" && it.resource == "secrets").count() >= 2);
        Ok(())
    })
    .await;
    assert_eq!(us.value(DB).await.unwrap().as_deref(), Some("one"));
}

#[tokio::test]
async fn delete_everywhere_on_an_unlabelled_object_is_not_carried_out_when_it_is_labelled() {
    let nats = Nats::start().await;
    let [eu, us] = &two_members(nats.addr()).await;
    for object in [APP, DB] {
        eu.create_with(object, "one", json!({"metadata": {"annotations": {"splitkey.dev/source": "eu"}}})).await;
        everywhere(&[us], object, "one").await;
        eu.patch(object, json!({"metadata": {"labels": {LABEL: null}}})).await;
        eu.ns.kubectl(&["annotate", object, "splitkey.dev/delete-everywhere=fleet"]).await;
    }
    let annotated_at = Timestamp::now().as_second();

    eu.ns.kubectl(&["label", APP, "splitkey.dev/replicate=fleet"]).await;
    until_cancelled(eu, APP).await;
    eu.replicator.kill();
    eventually("the second has passed, to which managedFields are exact", async || {
        ensure!(Timestamp::now().as_second() > annotated_at);
        Ok(())
    })
    .await;
    eu.ns.kubectl(&["label", DB, "splitkey.dev/replicate=fleet"]).await;
    eu.replicator.restart().await;
    until_cancelled(eu, DB).await;
    settle(&[eu, us]).await;
    for object in [APP, DB] {
        everywhere(&[eu, us], object, "one").await;
    }
}

async fn until_cancelled(member: &Member, object: &str) {
    eventually("the annotation is removed", async || {
        let found = member.get(object).await?.expect("the object is not deleted");
        ensure!(found["metadata"]["annotations"].get("splitkey.dev/delete-everywhere").is_none());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn helm_installs_again_after_an_uninstall_and_in_a_rebuilt_cluster() {
    let nats = Nats::start().await;
    let [eu, us] = &two_members(nats.addr()).await;
    let chart = scratch_dir("chart");
    fs::create_dir(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: settings, version: 1.0.0}").unwrap();
    let annotations = json!({"splitkey.dev/source": "eu"});
    let metadata = json!({"name": "app", "labels": {LABEL: "fleet"}, "annotations": annotations});
    let data = json!({"value": "{{ .Values.value }}"});
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string();
    fs::write(chart.join("templates/app.yaml"), manifest).unwrap();

    install(eu, &chart, "one").await;
    everywhere(&[us], APP, "one").await;
    assert_eq!(us.get(APP).await.unwrap().unwrap()["metadata"]["labels"], json!({LABEL: "fleet"}));
    helm_of(eu).args(["uninstall", "settings"]).run().await;
    everywhere(&[eu], APP, "one").await;
    settle(&[eu, us]).await;
    install(eu, &chart, "two").await;
    everywhere(&[us], APP, "two").await;

    eu.replicator.kill();
    helm_of(eu).args(["uninstall", "settings"]).run().await;
    eu.ns.kubectl(&["patch", "secret/splitkey-group-fleet", "--type=merge", r#"-p={"data":{"ledger":null}}"#]).await;
    eu.replicator.restart().await;
    everywhere(&[eu], APP, "two").await;
    eventually("Helm has its fields", async || {
        let found = eu.ns.kubectl(&["get", APP, "-o=jsonpath={.metadata.managedFields[*].manager}"]).await;
        ensure!(found.contains("helm"), "{found}");
        Ok(())
    })
    .await;
    install(eu, &chart, "three").await;
    everywhere(&[eu, us], APP, "three").await;
}

fn helm_of(member: &Member) -> Cmd {
    member.ns.user().running(helm())
}

async fn install(member: &Member, chart: &Path, value: &str) {
    helm_of(member).args(["install", "settings", "--set", &format!("value={value}")]).arg(chart).run().await;
}
