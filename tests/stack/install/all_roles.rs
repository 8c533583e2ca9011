//! One release with all three roles at work, watched by Prometheus.

use std::collections::BTreeSet;

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use splitkey::api::v1alpha1::Enrollment;
use splitkey::contract::{BucketName, Form, RecordKey};
use splitkey::store::{Bucket, ConnectOptions, Connection, DeviceLogin, ErrorKind};
use splitkey::trust::DeviceIdentity;

use super::jobs::{self, READY, wait_for};
use super::monitoring::read;
use super::pods::{Pods, restrict};
use super::prometheus::{Prometheus, shipped_queries};
use super::release::Release;
use crate::fixture::{Site, merged};
use crate::harness::{Cluster, ClusterOptions, Cmd, Namespace, Nats, eventually, eventually_eq, repo_path};

#[tokio::test]
async fn each_role_works_with_its_own_rights_and_every_shipped_query_finds_its_series() {
    let (endpoint, _emulator) = crate::drift::emulator::emulator().await;
    let options = ClusterOptions { without_crds: true, ..ClusterOptions::default() };
    let (cluster, nats) = tokio::join!(Cluster::start(options), Nats::start());
    let (home, eu, us) = (cluster.namespace().await, cluster.namespace().await, cluster.namespace().await);
    restrict(&home).await;
    let mut values = json!({
        "namespaces": [eu.name(), us.name()],
        "operator": {"shards": ["east"]},
        "replicator": {"enabled": true, "standalone": true},
        "observer": {
            "enabled": true,
            "standalone": true,
            "identityNamespaces": [eu.name()],
            "allowedRoles": [{"namespace": "*", "arn": "arn:aws:iam::111122223333:role/drift"}],
            "env": [{"name": "AWS_ENDPOINT_URL", "value": endpoint}],
        },
    });
    Release(&home).install(&values.to_string()).await;
    let pods = Pods::start(&home).await;
    let prometheus = Prometheus::scraping(&pods).await;

    jobs::apply_sample(&eu, &nats, "space").await;
    let _worker = jobs::confirm_records(&eu, &nats).await;
    // A worker's refusal, so that the series of stalled Records exists.
    eu.kubectl(&["patch", "record", "kitchen", "--type=merge", r#"--patch={"spec": {"value": {"target": 99}}}"#]).await;
    roll_out_a_fleet(&eu).await;
    ask_to_enrol(&eu, &nats).await;
    form_a_group(&eu, &us, &nats).await;
    replicate_a_secret(&eu, &us).await;
    find_drift(&eu, &endpoint).await;
    watch_by_a_set(&eu).await;

    for query in shipped_queries() {
        prometheus.check(&query).await;
    }
    assert_eq!(prometheus.metric_names().await, documented_metrics());
    eu.kubectl(&["delete", "driftwatch", "shop"]).await;
    pods.stop_with_nothing_forbidden().await;

    values["namespaces"] = json!([]);
    values["replicator"]["standalone"] = false.into();
    values["observer"]["standalone"] = false.into();
    Release(&home).install(&values.to_string()).await;
    let pods = Pods::start(&home).await;
    assert!(pods.0.contains_key("splitkey/replicator") && pods.0.contains_key("splitkey/observer"));
    watch_the_stack(&eu).await;
    replicate_a_secret(&us, &eu).await;
    pods.stop_with_nothing_forbidden().await;
}

fn documented_metrics() -> BTreeSet<String> {
    let page = read("docs/metrics.md");
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    first_cells.filter(|name| name.starts_with("splitkey_")).map(str::to_owned).collect()
}

/// Makes revisions and prunes one, and leaves one Fleet rolled back, one stalled and one waiting, so that each series exists.
async fn roll_out_a_fleet(ns: &Namespace) {
    let release = async |target: u8| {
        let spec = json!({"spaceRef": {"name": "demo"}, "value": {"target": target}, "rollout": {"steps": []}, "revisionHistoryLimit": 0});
        ns.apply(&Site::manifest("Fleet", "rooms", &spec).to_string()).await;
    };
    release(20).await;
    ns.kubectl(&[
        "patch",
        "record",
        "lobby",
        "--type=merge",
        r#"--patch={"spec": {"value": null, "fleetRef": {"name": "rooms"}}}"#,
    ])
    .await;
    wait_for(ns, "Record", "lobby", READY).await;
    release(22).await;
    wait_for(ns, "Fleet", "rooms", READY).await;
    release(99).await;
    wait_for(ns, "Fleet", "rooms", ("Stalled", "True")).await;
    let windows = json!([{"schedule": "0 25 * * *", "duration": "1h"}]);
    for (name, space, windows) in [("invalid", "demo", windows), ("waiting", "missing", json!([]))] {
        let spec = json!({"spaceRef": {"name": space}, "value": {}, "rollout": {"steps": [], "windows": windows}});
        ns.apply(&Site::manifest("Fleet", name, &spec).to_string()).await;
    }
}

/// The operator makes an Enrollment, writes its status, and deletes it when it expires.
async fn ask_to_enrol(ns: &Namespace, nats: &Nats) {
    ns.apply(&Cmd::splitkey().args(["keygen", "--signing"]).run().await).await;
    let apply_space = async |lifetime: &str| {
        let spec = json!({"nats": {"servers": [nats.url()]}, "enrollment": {"pendingLifetime": lifetime}});
        ns.apply(&Site::manifest("Space", "gate", &merged(spec, &crate::trust::signing())).to_string()).await;
        wait_for(ns, "Space", "gate", READY).await
    };
    let trusted = [apply_space("1h").await["signingKey"].as_str().unwrap().parse().unwrap()];
    let connection = Connection::open(&[nats.url()], ConnectOptions::new(), None).await.unwrap();
    let (bucket, identity) =
        (Bucket::new(connection, BucketName::for_space("gate")), DeviceIdentity::generate().unwrap());
    let key = RecordKey::from_base("com_example_thermostat.berlin.lobby", Form::Split).unwrap();
    let ask = async || Ok(DeviceLogin::request(&bucket, &key, &identity, &trusted).await.map_err(|it| it.kind()).err());
    eventually_eq("the device is told to wait", Some(ErrorKind::FailedPrecondition), ask).await;

    let name = format!("gate-{}", identity.public_key().fingerprint());
    wait_for(ns, "Enrollment", &name, ("Ready", "False")).await;
    apply_space("2s").await;
    eventually_eq("it expires", true, async || Ok(ns.api::<Enrollment>().get_opt(&name).await?.is_none())).await;
}

/// Two namespaces stand for two clusters.
async fn form_a_group(eu: &Namespace, us: &Namespace, nats: &Nats) {
    us.apply(&format!(
        "{{apiVersion: splitkey.dev/v1alpha1, kind: Space, metadata: {{name: demo}},
          spec: {{nats: {{servers: ['{}']}}, bucket: {{name: elsewhere}}}}}}",
        nats.url()
    ))
    .await;
    let group = |member: &str, members: &[serde_json::Value]| {
        let spec = json!({"spaceRef": {"name": "demo"}, "member": member, "members": members});
        json!({"apiVersion": "splitkey.dev/v1alpha1", "kind": "ReplicationGroup", "metadata": {"name": "fleet"}, "spec": spec})
            .to_string()
    };
    let mut members = Vec::new();
    for (name, ns) in [("eu", eu), ("us", us)] {
        ns.apply(&group(name, &[])).await;
        let api = ns.dynamic_api("splitkey.dev/v1alpha1", "ReplicationGroup").await;
        let key = async || api.get("fleet").await?.data.pointer("/status/publicKey").cloned().context("no key yet");
        members.push(json!({"name": name, "publicKey": eventually("the member has a key", key).await}));
    }
    for (name, ns) in [("eu", eu), ("us", us)] {
        ns.apply(&group(name, &members)).await;
        wait_for(ns, "ReplicationGroup", "fleet", READY).await;
    }
}

/// Its creation, an edit and its deletion each reach the other member.
async fn replicate_a_secret(from: &Namespace, to: &Namespace) {
    let name = format!("from-{from}");
    let copy = async || {
        let found = to.api::<Secret>().get_opt(&name).await?;
        Ok(found.and_then(|secret| Some(String::from_utf8(secret.data?.remove("password")?.0).unwrap())))
    };
    for password in ["first", "second"] {
        let metadata = json!({"name": name, "labels": {"splitkey.dev/replicate": "fleet"}});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": password}});
        from.apply(&secret.to_string()).await;
        eventually_eq("the copy follows", Some(password.to_owned()), &copy).await;
    }
    from.kubectl(&["annotate", "secret", &name, "splitkey.dev/delete-everywhere=fleet"]).await;
    eventually_eq("the copy goes", None, &copy).await;
}

async fn watch_the_stack(ns: &Namespace) {
    ns.apply(
        "
        apiVersion: splitkey.dev/v1alpha1
        kind: DriftWatch
        metadata: {name: shop}
        spec: {aws: {region: us-east-1, stack: shop}, interval: 2s, spaceRef: {name: demo}}
        ",
    )
    .await;
    wait_for(ns, "DriftWatch", "shop", READY).await;
}

async fn find_drift(ns: &Namespace, endpoint: &str) {
    let console = |action| Cmd::tool("python-aws").arg(repo_path("hack/aws_console.py")).args([endpoint, action]).run();
    console("deploy").await;
    watch_the_stack(ns).await;
    wait_for(ns, "DriftWatch", "shop", ("Drifted", "False")).await;
    console("open-ssh").await;
    wait_for(ns, "DriftWatch", "shop", ("Drifted", "True")).await;
}

/// The observer makes a set's watch, corrects it and removes it.
async fn watch_by_a_set(ns: &Namespace) {
    for (name, interval, watches) in [("shop", "2s", "2s"), ("shop", "3s", "3s"), ("other", "3s", "")] {
        let spec = json!({"targets": [{"region": "us-east-1"}], "match": {"names": [name]}, "template": {"interval": interval}});
        ns.apply(&Site::manifest("DriftWatchSet", "all", &spec).to_string()).await;
        let list =
            ["get", "driftwatches", "--selector=splitkey.dev/watch-set=all", "--output=jsonpath={..spec.interval}"];
        eventually_eq("its watch follows", watches, async || Ok(ns.kubectl(&list).await)).await;
        wait_for(ns, "DriftWatchSet", "all", READY).await;
    }
}
