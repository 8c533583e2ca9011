//! The harness does what other tests rely on. Those that assert that nothing happened would not notice otherwise.

use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::{self, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tokio::time::timeout;

use crate::harness::{
    Cluster, Direction, Flow, HubAndLeaf, Nats, NatsCluster, Proxy, eventually, eventually_answered, eventually_eq,
};

fn stream_named(name: &str, num_replicas: usize) -> stream::Config {
    stream::Config { name: name.to_owned(), num_replicas, ..Default::default() }
}

#[tokio::test]
async fn the_audit_log_tells_each_users_writes_and_refusals() {
    let ns = Cluster::shared().await.namespace().await;
    ns.apply(
        "
        {apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody}}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: old}}
        ",
    )
    .await;
    let (author, nobody) = (ns.user(), ns.cluster().service_account(ns.name(), "nobody").await);

    author.kubectl(&["create", "configmap", "new"]).await;
    Api::<ConfigMap>::default_namespaced(nobody.client()).get("old").await.unwrap_err();

    let writes = async || Ok(author.requests().writes().in_namespace(ns.name()).to("configmaps").count());
    eventually_eq("the write is logged", 1, writes).await;
    eventually_eq("the refusal is logged", 1, async || Ok(nobody.requests().forbidden().count())).await;
    assert_eq!(author.requests().forbidden().count() + nobody.requests().writes().count(), 0);
    let refusal = ns.try_apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, typo: 1}").await.unwrap_err();
    assert!(refusal.contains("typo"), "{refusal}");
}

#[tokio::test]
async fn nats_keeps_its_store_unless_restarted_empty() {
    let nats = Nats::start().await;
    nats.jetstream().await.create_stream(stream_named("kept", 1)).await.unwrap();
    nats.restart().await;
    nats.reload("max_payload: 2048").await;
    assert_eq!(nats.client().await.server_info().max_payload, 2048);
    assert_eq!(nats.monitor("/jsz").await.unwrap()["streams"], 1);
    nats.restart_empty().await;
    assert_eq!(nats.monitor("/jsz").await.unwrap()["streams"], 0);
}

#[tokio::test]
async fn a_nats_cluster_places_three_replicas() {
    let cluster = NatsCluster::start().await;
    let jetstream = cluster.nodes[0].jetstream().await;
    let stream =
        eventually_answered("it is made", async || Ok(jetstream.create_stream(stream_named("wide", 3)).await?)).await;
    assert_eq!(stream.cached_info().cluster.as_ref().unwrap().replicas.len(), 2);
}

#[tokio::test]
async fn a_leaf_node_reaches_the_hub_only_through_the_link() {
    let pair = HubAndLeaf::start().await;
    let hub_from_leaf = jetstream::with_domain(pair.leaf.client().await, "hub");
    eventually("the hub answers", async || Ok(hub_from_leaf.query_account().await?)).await;
    pair.link.cut();
    hub_from_leaf.query_account().await.unwrap_err();
    pair.link.heal();
    eventually("the hub answers again", async || Ok(hub_from_leaf.query_account().await?)).await;
}

#[tokio::test]
async fn a_proxy_holds_an_answer_back_while_the_request_arrives() {
    let nats = Nats::start().await;
    let proxy = Proxy::start(nats.addr());
    let context = jetstream::new(async_nats::connect(proxy.nats_url()).await.unwrap());
    proxy.record();
    proxy.set(Direction::ToClient, Flow::Hold);

    let mut creating = tokio::spawn(async move { context.create_stream(stream_named("held", 1)).await.map(drop) });
    let answer = async || (!proxy.recorded(Direction::ToClient).is_empty()).then_some(()).context("no answer");
    eventually("the server answers", answer).await;
    assert!(timeout(Duration::from_millis(100), &mut creating).await.is_err());
    proxy.heal();
    creating.await.unwrap().unwrap();
}
