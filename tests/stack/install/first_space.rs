//! A first install that brings a Space together with its CRD.

use std::time::Duration;

use anyhow::ensure;
use k8s_openapi::api::batch::v1::Job;
use serde_json::json;

use super::pods::{admit, restrict};
use super::release::Release;
use crate::harness::{Cluster, ClusterOptions, Cmd, Namespace, consistently, eventually};

const JOB: &str = "splitkey-await-spaces";

/// While it holds the name `space`, the API server does not serve Spaces.
const OBSTACLE: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: obstacles.splitkey.dev}
spec:
  group: splitkey.dev
  scope: Cluster
  names: {kind: Obstacle, plural: obstacles, singular: space}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

/// Does for the chart's Job what a kubelet and the Job controller would, and removes the obstacle on the way.
async fn run_job(ns: &Namespace) {
    let job = eventually("Helm makes the Job", async || Ok(ns.api::<Job>().get(JOB).await?)).await;
    let template = job.spec.unwrap().template;
    admit(ns, JOB, template.clone()).await;
    let mut pod = template.spec.unwrap();
    let account = ns.cluster().service_account(ns.name(), &pod.service_account_name.unwrap()).await;
    let process = account.running(Cmd::splitkey()).args(pod.containers.remove(0).args.unwrap()).spawn();
    consistently("the Job waits", Duration::from_secs(2), async || {
        ensure!(process.exit_status().is_none(), process.logs());
        Ok(())
    })
    .await;
    ns.kubectl(&["delete", "crd", "obstacles.splitkey.dev"]).await;
    assert!(process.wait_for_exit().await.success());

    let time = "2026-01-01T00:00:00Z";
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|type_| json!({"type": type_, "status": "True"}));
    let patch =
        json!({"status": {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}});
    ns.kubectl(&["patch", "job", JOB, "--subresource=status", "--type=merge", "--patch", &patch.to_string()]).await;
}

#[tokio::test]
async fn a_plain_install_waits_for_a_crd_that_is_slow_to_be_served() {
    let cluster = Cluster::start(ClusterOptions { without_crds: true, ..ClusterOptions::default() }).await;
    let ns = cluster.namespace().await;
    restrict(&ns).await;
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}).to_string()).await;
    cluster.apply(OBSTACLE).await;
    cluster.wait_for_crds().await;

    let (release, values) = (Release(&ns), "{space: {name: demo, spec: {nats: {servers: ['127.0.0.1:1']}}}}");
    tokio::join!(release.install(values), run_job(&ns));
    let uid = ["get", "spaces.splitkey.dev,jobs", "--output=jsonpath={.items[*].metadata.uid}"];
    let before = ns.kubectl(&uid).await;
    assert_eq!(before.split_whitespace().count(), 1, "there is a Space, and the Job is gone");

    release.install(values).await;
    assert_eq!(ns.kubectl(&uid).await, before);
}
