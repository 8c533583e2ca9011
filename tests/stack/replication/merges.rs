//! Edits on both sides of a partition.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::json;

use super::fleet::{everywhere, settle, two_members};
use crate::harness::{Nats, eventually_eq};

const MERGED: &str = "secret/merged";
const CONFLICTING: &str = "secret/conflicting";

#[tokio::test]
async fn both_edits_survive_and_a_value_that_loses_is_kept_until_it_expires() {
    let nats = Nats::start().await;
    let [eu, us] = &two_members(nats.addr()).await;
    for object in [MERGED, CONFLICTING] {
        eu.create(object, "old").await;
        everywhere(&[eu, us], object, "old").await;
    }
    settle(&[eu, us]).await;

    us.link.cut();
    us.until_not_ready("NatsUnavailable").await;
    us.edit(MERGED, "rotated").await;
    us.edit(CONFLICTING, "loses").await;
    eu.patch(MERGED, json!({"metadata": {"annotations": {"note": "reviewed"}}})).await;
    eu.edit(CONFLICTING, "wins").await;
    eu.until("both are committed", |status| status.revision == 4).await;
    us.replicator.restart().await;
    us.link.heal();

    everywhere(&[eu, us], MERGED, "rotated").await;
    everywhere(&[eu, us], CONFLICTING, "wins").await;
    settle(&[eu, us]).await;
    let annotations = async |object| us.get(object).await.unwrap().unwrap()["metadata"]["annotations"].take();
    let merged = annotations(MERGED).await;
    assert_eq!((&merged["note"], merged.get("splitkey.dev/refused")), (&json!("reviewed"), None));
    let kept = us.ns.api::<Secret>().list(&ListParams::default().labels("splitkey.dev/conflict-in=fleet")).await;
    let [kept] = kept.unwrap().items.try_into().unwrap();
    let name = format!("secret/{}", kept.name_any());
    assert_eq!(us.value(&name).await.unwrap().as_deref(), Some("loses"));
    assert!(annotations(CONFLICTING).await["splitkey.dev/refused"].as_str().unwrap().contains(&name));
    assert_eq!(eu.value(&name).await.unwrap(), None);
    let elsewhere = [us.secret_annotations().await, us.replicator.logs(), us.ns.kubectl(&["get", "events"]).await];
    assert!(!elsewhere.iter().any(|text| text.contains("loses") || text.contains(&BASE64.encode("loses"))));

    us.patch(&name, json!({"metadata": {"annotations": {"splitkey.dev/expires-at": "2020-01-01T00:00:00Z"}}})).await;
    us.replicator.restart().await;
    eventually_eq("it has expired", None, async || us.value(&name).await).await;
}
