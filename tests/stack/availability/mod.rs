//! Several operators: leader election, shards, and starting before the CRDs.

mod election;
mod shards;

use serde_json::json;

use crate::fixture::Site;
use crate::harness::*;
use crate::spaces::assert_mentions;

#[tokio::test]
async fn an_operator_waits_unready_for_its_crds_and_names_them() {
    let cluster = Cluster::start(ClusterOptions { without_crds: true, ..ClusterOptions::default() }).await;
    let site = Site::on(&cluster, Nats::start().await).await;
    let operator = site.operator().spawn();
    let waits_for = async |missing: &str| {
        operator.wait_for_log(&format!("waiting for the missing CRDs {missing}")).await;
        assert_mentions(&operator.get("/readyz").await.unwrap_err().to_string(), &[missing]);
        operator.get("/healthz").await.unwrap();
    };
    waits_for("spaces.splitkey.dev, recordkinds.splitkey.dev, records.splitkey.dev").await;
    let spaces = <splitkey::api::v1alpha1::Space as kube::CustomResourceExt>::crd();
    cluster.apply(&json!(spaces).to_string()).await;
    waits_for("recordkinds.splitkey.dev, records.splitkey.dev").await;

    cluster.install_crds().await;
    operator.wait_until_ready().await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;

    // The API server's own restart is ridden out as well.
    cluster.restart().await;
    cluster.wait_for_crds().await;
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    site.holds("lobby", Some(json!({"target": 22}))).await;
}
