//! Releases on a real API server, with each container run as the chart describes it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::jobs::{self, READY, wait_for};
use super::pods::{Pods, restrict};
use super::release::Release;
use crate::harness::{
    Cluster, ClusterOptions, Cmd, Namespace, Nats, eventually, eventually_eq, repo_path, scratch_dir,
};

pub(super) const EMPTY: ClusterOptions = ClusterOptions {
    without_crds: true,
    controller_manager: false,
    mutating_admission_policy: false,
    default_gc: false,
};

/// The chart as an earlier version might have been: its Records lack the field `suspend`.
async fn earlier_chart() -> PathBuf {
    let chart = scratch_dir("chart").join("splitkey");
    Cmd::new("cp").arg("-R").arg(repo_path("charts/splitkey")).arg(&chart).run().await;
    let path = chart.join("files/crds/records.splitkey.dev.yaml");
    let mut crd: Value = serde_saphyr::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    let fields = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties").unwrap();
    fields.as_object_mut().unwrap().remove("suspend").unwrap();
    fs::write(path, crd.to_string()).unwrap();
    chart
}

fn record_with(fields: &str) -> String {
    format!(
        "{{apiVersion: splitkey.dev/v1alpha1, kind: Record, metadata: {{name: extra}},
          spec: {{spaceRef: {{name: demo}}, kind: com.example.thermostat, qualifiers: {{site: a, device: b}}, {fields}}}}}"
    )
}

async fn identities(ns: &Namespace) -> String {
    ns.kubectl(&["get", "spaces,records,recordkinds", "--output=jsonpath={.items[*].metadata.uid}"]).await
}

#[tokio::test]
async fn resources_and_keys_outlive_an_upgrade_an_uninstall_and_a_reinstall() {
    let (cluster, nats) = tokio::join!(Cluster::start(EMPTY), Nats::start());
    let ns = cluster.namespace().await;
    restrict(&ns).await;
    let release = Release(&ns);
    let values = json!({"clusterName": "eu", "space": {"name": "demo", "spec": {"nats": {"servers": [nats.url()]}}}});
    let values = values.to_string();

    let notes = release.install_from(&earlier_chart().await, &values).await;
    assert!(notes.contains("rollout status deployment/splitkey") && !notes.contains("clusterName"), "{notes}");
    let pods = Pods::start(&ns).await;
    let _worker = jobs::confirm_records(&ns, &nats).await;
    let before = identities(&ns).await;
    let with_new_field = record_with("value: {target: 20}, suspend: true");
    assert!(ns.try_apply(&with_new_field).await.unwrap_err().contains("suspend"));

    release.install(&values).await;
    eventually("the new field is known", async || ns.try_apply(&with_new_field).await.map_err(anyhow::Error::msg))
        .await;
    ns.apply(&record_with("value: {target: 20}")).await;
    wait_for(&ns, "Record", "extra", READY).await;
    ns.kubectl(&["delete", "record", "extra"]).await;
    pods.stop_with_nothing_forbidden().await;

    release.uninstall().await;
    assert_eq!(ns.kubectl(&["get", "deployments,serviceaccounts,roles", "--output=name"]).await, "");
    let kitchen = wait_for(&ns, "Record", "kitchen", READY).await;
    ns.kubectl(&["patch", "record", "lobby", "--type=merge", r#"--patch={"spec": {"value": {"target": 5}}}"#]).await;

    release.install(&values).await;
    let pods = Pods::start(&ns).await;
    wait_for(&ns, "Record", "lobby", READY).await;
    assert_eq!(wait_for(&ns, "Record", "kitchen", READY).await, kitchen);
    assert_eq!(identities(&ns).await, before);
    pods.stop_with_nothing_forbidden().await;
}

#[tokio::test]
async fn an_install_for_listed_namespaces_waits_for_its_crds_and_then_needs_no_other_right() {
    let (cluster, nats) = tokio::join!(Cluster::start(EMPTY), Nats::start());
    let (home, shop, office) = (cluster.namespace().await, cluster.namespace().await, cluster.namespace().await);
    restrict(&home).await;
    let values = json!({
        "namespaces": [shop.name(), office.name()],
        "crds": {"install": false},
        "typedResources": {"enabled": false},
        "operator": {"shards": ["east"]},
    });
    let notes = Release(&home).install(&values.to_string()).await;
    assert!(notes.contains("clusterName is not set"), "{notes}");

    let pods = Pods::spawn(&home).await;
    eventually("the operator names what it lacks", async || {
        let refusal = pods.0["splitkey/operator"].get("/readyz").await.err().context("it is ready")?;
        ensure!(refusal.to_string().contains("records.splitkey.dev"), refusal);
        Ok(())
    })
    .await;
    cluster.install_crds().await;
    pods.wait_until_ready().await;

    jobs::apply_sample(&shop, &nats, "space").await;
    let _worker = jobs::confirm_records(&shop, &nats).await;
    jobs::use_every_source(&shop, &nats).await;
    shop.kubectl(&["label", "space", "demo", "splitkey.dev/shard=east"]).await;
    let served = async || Ok(pods.0["splitkey-shard-east/operator"].metric("splitkey_space_connected", &[]).await);
    eventually_eq("the other shard serves the Space", Some(1.0), served).await;
    pods.stop_with_nothing_forbidden().await;
}

#[tokio::test]
async fn a_release_extends_the_built_in_roles_and_adds_finalizers_only_where_it_serves() {
    let options = ClusterOptions { controller_manager: true, mutating_admission_policy: true, ..EMPTY };
    let cluster = Cluster::start(options).await;
    let (served, other) = (cluster.namespace().await, cluster.namespace().await);
    Release(&served).install(&format!("{{namespaces: [{served}], networkPolicy: {{enabled: true}}}}")).await;
    cluster.wait_for_crds().await;

    let finalizers = async |ns: &Namespace, given: &str| {
        let record = record_with("value: {}").replace("name: extra", &format!("name: extra, finalizers: [{given}]"));
        let create = ["create", "--dry-run=server", "--filename=-", "--output=jsonpath={.metadata.finalizers[*]}"];
        let kubectl = ns.user().running(Cmd::tool("kubectl"));
        let outcome = kubectl.args(create).stdin(format!("---\n{record}")).output().await;
        outcome.stdout + &outcome.stderr
    };
    eventually_eq("the policy is in force", "splitkey.dev/finalizer", async || Ok(finalizers(&served, "").await)).await;
    assert_eq!(finalizers(&served, "example.com/mine").await, "example.com/mine splitkey.dev/finalizer");
    assert_eq!(finalizers(&served, "splitkey.dev/finalizer").await, "splitkey.dev/finalizer");
    assert_eq!(finalizers(&other, "").await, "");

    let may = async |user: &str, request: &str| {
        let kubectl = served.user().running(Cmd::tool("kubectl"));
        kubectl.args(["auth", "can-i", "--as", user]).args(request.split(' ')).output().await.stdout.trim() == "yes"
    };
    for role in ["view", "edit"] {
        served.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await;
        eventually_eq("the roles are aggregated", true, async || Ok(may(role, "list records").await)).await;
    }
    eventually_eq("an editor may write", true, async || Ok(may("edit", "create spaces").await)).await;
    assert!(!may("view", "create spaces").await);
    assert!(!may("edit", "patch records --subresource=status").await);
}

#[tokio::test]
async fn the_install_without_helm_does_the_main_job() {
    let options = ClusterOptions { without_crds: false, mutating_admission_policy: true, ..EMPTY };
    let (cluster, nats) = tokio::join!(Cluster::start(options), Nats::start());
    for file in ["manifests/install.yaml", "manifests/finalizer-policy.yaml"] {
        cluster.kubectl(&["apply", "--filename", repo_path(file).to_str().unwrap()]).await;
    }
    let (home, ns) = (cluster.namespace_named("splitkey-system").await, cluster.namespace().await);
    let pods = Pods::start(&home).await;

    jobs::apply_sample(&ns, &nats, "space").await;
    let _worker = jobs::confirm_records(&ns, &nats).await;
    jobs::use_every_source(&ns, &nats).await;
    jobs::serve_a_typed_resource(&ns).await;
    pods.stop_with_nothing_forbidden().await;
}
