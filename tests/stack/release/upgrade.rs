//! Starts each current role on what the release left behind.

use std::time::Duration;

use anyhow::ensure;
use axum::http::StatusCode;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::{Value, json};
use splitkey::contract::{BucketName, Kind};
use splitkey::store::{Bucket, ConnectOptions, Connection};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::files::{items, parse, released, resources, text};
use super::interfaces::{assert_crd_kept, assert_metrics_kept};
use super::restore::{Restored, Revisions};
use crate::fixture::serve;
use crate::harness::{Namespace, Request, Role, consistently, eventually_eq};

/// A running replicator writes these whatever it finds.
const HEARTBEATS: [&str; 2] = ["$KV.splitkey_group_demo_fleet.member.", "$KV.splitkey_group_demo_fleet.lease"];
/// Longer than a role delays any write that it has decided on.
const QUIET: Duration = Duration::from_secs(3);

/// One test, because the cluster must be its own: the resources have fixed names.
#[tokio::test]
async fn an_upgrade_writes_nothing_and_each_role_goes_on_working() {
    let site = Restored::start().await;
    upgrade_the_operator(&site).await;
    upgrade_the_replicator(&site).await;
    if cfg!(feature = "aws") {
        upgrade_the_observer(&site).await;
    }
}

async fn assert_writes_nothing(site: &Restored, role: &Role, before: &Revisions, may_write: impl Fn(&Request) -> bool) {
    consistently("the upgrade has written nothing", QUIET, async || {
        let writes = role.user().requests().writes().matching(|request| !may_write(request));
        ensure!(writes.count() == 0, "to the API server: {writes:#?}");
        let mut written = site.written_since(before).await;
        written.retain(|subject| !HEARTBEATS.iter().any(|prefix| subject.starts_with(prefix)));
        ensure!(written.is_empty(), "to NATS: {written:#?}");
        Ok(())
    })
    .await;
}

async fn wait_for(ns: &Namespace, target: &str, condition: &str) {
    ns.kubectl(&["wait", target, &format!("--for={condition}"), "--timeout=100s"]).await;
}

async fn upgrade_the_operator(site: &Restored) {
    let (shop, before) = (site.cluster.namespace_named("shop").await, site.revisions().await);
    let operator = Role::builder("operator", &shop.user()).args(["--namespaces=shop", "--cluster-name=demo"]);
    let operator = operator.start().await;
    let records = [resources("records"), resources("signs")].concat();
    let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let ready = records.iter().filter(|record| items(&record["status"]["conditions"]).any(is_ready)).count();
    let ready = f64::from(u32::try_from(ready).unwrap());
    eventually_eq("every Record is reconciled", [Some(1.0), Some(ready), Some(0.0)], async || {
        Ok([
            operator.metric("splitkey_space_connected", &[]).await,
            operator.metric("splitkey_records", &[("condition", "ready")]).await,
            operator.metric("splitkey_queue_depth", &[]).await,
        ])
    })
    .await;
    // A typed resource's CRD gains the fields that Records have gained.
    assert_writes_nothing(site, &operator, &before, |request| request.resource == "customresourcedefinitions").await;
    for mut crd in resources("customresourcedefinitions") {
        // The operator applies this default in place of the API server, as the edit of a Sign below shows.
        let font = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/value/properties/font";
        crd.pointer_mut(font).and_then(Value::as_object_mut).map(|font| font.remove("default"));
        assert_crd_kept(&crd, &json!(site.api_of(&crd).await.get(text(&crd["metadata"]["name"])).await.unwrap()));
    }

    let connection = Connection::open(&[site.nats.url()], ConnectOptions::new(), None).await.unwrap();
    let bucket = Bucket::new(connection, BucketName::for_space("demo"));
    let _worker = serve(bucket.clone(), Kind::split("com.example.thermostat", &["site", "device"]).unwrap());
    for (target, patch, key) in [
        ("record/updated", json!({"spec": {"value": {"target": 24}}}), "thermostat.berlin.updated"),
        ("record/adopted", json!({"spec": {"value": {"target": 24}}}), "thermostat.berlin.adopted"),
        ("configmap/ring", json!({"data": {"value.yaml": "target: 24"}}), "thermostat.berlin.value-from"),
    ] {
        shop.kubectl(&["patch", target, "--type=merge", &format!("--patch={patch}")]).await;
        eventually_eq(&format!("the edit of {target} is delivered"), 24, async || {
            let value = bucket.read_entry(&format!("com_example_{key}.spec")).await?.and_then(|entry| entry.value);
            Ok(serde_json::from_slice::<Value>(&value.unwrap_or_default())?["target"].take())
        })
        .await;
    }
    wait_for(&shop, "record/updated", "jsonpath={.status.value.spec.target}=24").await;
    let sign = &resources("signs")[0];
    let (target, key) = (format!("sign/{}", text(&sign["metadata"]["name"])), text(&sign["status"]["key"]));
    shop.kubectl(&["patch", &target, "--type=merge", r#"--patch={"spec":{"value":{"text":"new","font":null}}}"#]).await;
    eventually_eq("a Sign without a font gets the default", json!({"text": "new", "font": "sans"}), async || {
        let value = bucket.read_entry(&format!("{key}.spec")).await?.and_then(|entry| entry.value);
        Ok(serde_json::from_slice::<Value>(&value.unwrap_or_default())?)
    })
    .await;

    // The replacement and the deletion that the release began are finished.
    shop.kubectl(&["patch", "record/replacing", "--type=merge", r#"--patch={"spec":{"value":{"target":24}}}"#]).await;
    shop.kubectl(&["delete", "record/dependant", "--wait=false"]).await;
    for device in ["replacing", "deleting"] {
        eventually_eq(&format!("the old key of {device} is deleted"), None, async || {
            let entry = bucket.read_entry(&format!("com_example_thermostat.berlin.{device}.spec")).await?;
            Ok(entry.expect("a value or a tombstone").value)
        })
        .await;
    }
    assert_metrics_kept("operator", &operator.get("/metrics").await.unwrap());
    operator.terminate().await;
}

async fn upgrade_the_replicator(site: &Restored) {
    let (eu, us) = (site.cluster.namespace_named("eu").await, site.cluster.namespace_named("us").await);
    let before = site.revisions().await;
    let replicator = Role::builder("replicator", &eu.user()).args(["--namespaces=eu,us"]).start().await;
    eventually_eq("both members are ready", Some(2.0), async || {
        Ok(replicator.metric("splitkey_replication_ready", &[]).await)
    })
    .await;
    // Any restart begins a new term, which each member notes in its ledger and its group's status.
    let is_about_the_term = |request: &Request| {
        ["replicationgroups/status", "events"].contains(&&*request.resource) || request.name == "splitkey-group-fleet"
    };
    assert_writes_nothing(site, &replicator, &before, is_about_the_term).await;
    for group in resources("replicationgroups") {
        let kept = ["publicKey", "bucket", "revision", "entries", "secrets", "tombstones", "lastAppliedFrom"];
        let now = site.api_of(&group).await.get("fleet").await.unwrap().data;
        assert_eq!(kept.map(|field| &now["status"][field]), kept.map(|field| &group["status"][field]));
    }

    // A member fetches a lost copy from the entry that the release sealed.
    us.kubectl(&["delete", "secret/database"]).await;
    eventually_eq("the Secret is put back", b"only-an-example", async || {
        Ok(us.api::<Secret>().get("database").await?.data.unwrap()["password"].0.clone())
    })
    .await;
    eu.kubectl(&["patch", "configmap/features", r#"--patch={"data":{"checkout":"new"}}"#]).await;
    eventually_eq("an edit reaches the other member", "new", async || {
        Ok(us.api::<ConfigMap>().get("features").await?.data.unwrap()["checkout"].clone())
    })
    .await;
    assert_metrics_kept("replicator", &replicator.get("/metrics").await.unwrap());
    replicator.terminate().await;
}

/// Serves what AWS answered the release, and returns its URL.
async fn replay_aws() -> (String, AbortOnDropHandle<()>) {
    let exchanges = parse(&released("drift/aws.json"));
    let answer = async move |request: String| {
        let action = request.split('&').next().unwrap();
        let exchange = items(&exchanges).find(|exchange| text(&exchange["request"]).starts_with(&format!("{action}&")));
        let exchange = exchange.unwrap_or_else(|| panic!("the release never asked {request}"));
        let status = StatusCode::from_bytes(exchange["status"].to_string().as_bytes()).unwrap();
        (status, text(&exchange["answer"]).to_owned())
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serving = tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap() });
    (url, AbortOnDropHandle::new(serving))
}

async fn upgrade_the_observer(site: &Restored) {
    let (shop, before) = (site.cluster.namespace_named("shop").await, site.revisions().await);
    let (endpoint, _aws) = replay_aws().await;
    let observer =
        Role::builder("observer", &shop.user()).args(["--namespaces=shop"]).env("AWS_ENDPOINT_URL", endpoint);
    let observer = observer.start().await;
    eventually_eq("both stacks are observed", Some(2.0), async || {
        Ok(observer.metric("splitkey_drift_observation_duration_seconds_count", &[]).await)
    })
    .await;
    // A baseline notes which version last compared with it.
    assert_writes_nothing(site, &observer, &before, |request| request.name.ends_with("-drift-baseline")).await;
    assert_metrics_kept("observer", &observer.get("/metrics").await.unwrap());
}
