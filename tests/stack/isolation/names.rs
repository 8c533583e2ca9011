//! The names that splitkey derives from an object's stay valid, however long that is.

use anyhow::{Context, ensure};
use serde_json::json;
use splitkey::api::v1alpha1::ReplicationGroup;
use splitkey::contract::BucketName;

use super::splitkey;
use crate::fixture::{Site, merged};
use crate::harness::{Cluster, Nats, Role, eventually, shared_operator, unique};
use crate::replication::fleet::LABEL;

/// A new name of this length, padded with `fill`.
fn padded(prefix: &str, fill: &str, length: usize) -> String {
    unique(prefix).chars().chain(fill.chars().cycle()).take(length - 1).chain(['z']).collect()
}

#[tokio::test]
async fn the_longest_names_work_in_the_operator_and_the_replicator() {
    shared_operator().await;
    let ns = Cluster::shared().await.namespace_named(&padded("test", "n", 63)).await;
    let (kind, shard) = (padded("test.kind", "k", 64), Some(padded("shard", "s", 63)));
    let site = Site { ns: ns.clone(), nats: Nats::start().await.into(), kind, shard };
    // The two differ only past the end of a bucket's name.
    let space = padded("space", ".a", 253);
    let twin = format!("{}y", &space[..252]);
    site.apply_kind(json!({})).await;
    let replicator = Role::builder("replicator", &ns.user()).args(["--leader-elect", "--namespaces", ns.name()]);
    let _roles = tokio::join!(site.operator().args(["--leader-elect"]).start(), replicator.start());
    for name in [&space, &twin] {
        ns.apply(&site.space_manifest(name, &json!({})).to_string()).await;
        let bucket = site.named_space_is(name, "Connected").await.bucket.unwrap().name;
        assert_eq!(bucket, BucketName::for_space(name).as_str());
        site.event(name, "BucketCreated").await;
    }

    // An Event's name is cut from its object's: here after a dot in one, and after a dash in the other.
    for (device, mode, cut) in [("live", "Live", '.'), ("local", "Local", '-')] {
        let name = format!("{}{cut}{}", "r".repeat(235), "r".repeat(17));
        let spec = json!({"spaceRef": {"name": space}, "providerMode": mode, "qualifiers": {"device": device}});
        site.apply(&name, merged(spec.clone(), &json!({"qualifiers": {"floor": "3"}}))).await;
        site.event(&name, "InvalidQualifiers").await;
        site.apply(&name, spec).await;
        site.is_synced(&name).await;
    }
    let listed = splitkey(&ns, &["get", "--space", &space]).await;
    assert!(listed.stdout.contains(&site.key("live")), "{}{}", listed.stdout, listed.stderr);

    let (group, member) = (padded("group", "g", 63), padded("member", "m", 63));
    let manifest = Site::manifest("ReplicationGroup", &group, &json!({"spaceRef": {"name": space}, "member": member}));
    ns.apply(&manifest.to_string()).await;
    let status = async || ns.api::<ReplicationGroup>().get(&group).await?.status.context("no status");
    let key = eventually("it has a key", async || status().await?.public_key.context("no key")).await;
    ns.apply(&merged(manifest, &json!({"spec": {"members": [{"name": member, "publicKey": key}]}})).to_string()).await;
    // Large enough to travel in chunks, whose subjects are the longest.
    let metadata = json!({"name": padded("map", ".a", 253), "labels": {LABEL: group}});
    let data = json!({"value": "x".repeat(300_000)});
    ns.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string()).await;
    eventually("the ConfigMap is in the group", async || {
        let status = status().await?;
        ensure!(status.entries == 1 && status.observation.holds("Synced"), "{}", json!(status));
        Ok(())
    })
    .await;
}
