//! Sources, read-only members, removal, rotation, forgery, and the least NATS permissions.

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use splitkey::contract::BucketName;
use splitkey::store::{Bucket, ConnectOptions, Connection};

use super::fleet::{BUCKET, Member, everywhere, form, settle, three_members};
use crate::harness::{Cluster, Cmd, Nats, NatsCluster, eventually, eventually_eq, repo_path};

const APP: &str = "configmap/app";
const TLS: &str = "secret/tls";

async fn bucket(nats: &Nats) -> Bucket {
    let connection = Connection::open(&[nats.url()], ConnectOptions::new(), None).await.unwrap();
    Bucket::new(connection, BucketName::new(BUCKET).unwrap())
}

/// The ids of the keys that the Secret in the bucket is sealed to.
async fn recipients(bucket: &Bucket) -> anyhow::Result<Vec<String>> {
    let message = bucket.read_entry("entry.secret.tls").await?.and_then(|entry| entry.value).context("no entry")?;
    let header: Value =
        serde_json::Deserializer::from_slice(&message[13..]).into_iter().next().context("no header")??;
    let keys = header["body"]["entry"]["live"]["payload"]["keys"].as_array().context("no keys")?;
    Ok(keys.iter().map(|key| key["to"].to_string()).collect())
}

#[tokio::test]
async fn a_certificate_renewed_on_its_source_spreads_also_after_that_cluster_is_rebuilt() {
    let (nats, first, second) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::second());
    let (eu, us) = tokio::join!(Member::new("eu", &first, nats.addr()), Member::new("us", &second, nats.addr()));
    let identity = Cmd::splitkey().arg("keygen").run().await;
    eu.use_identity(&identity).await;
    form(&[&eu, &us]).await;
    let issued = json!({"metadata": {"annotations": {"splitkey.dev/source": "eu"}}});
    eu.create_with(TLS, "issued", issued.clone()).await;
    us.create("secret/other", "kept").await;
    everywhere(&[&us], TLS, "issued").await;
    eu.edit(TLS, "renewed").await;
    everywhere(&[&us], TLS, "renewed").await;
    us.edit(TLS, "not its to change").await;
    us.until_refused(TLS, "NotSource").await;
    everywhere(&[&eu, &us], TLS, "renewed").await;

    drop(eu);
    let eu = Member::new("eu", &first, nats.addr()).await;
    eu.use_identity(&identity).await;
    eu.create_with(TLS, "issued anew", issued).await;
    eu.patch_group(json!({"spec": {"members": [eu.listing().await, us.listing().await]}})).await;
    everywhere(&[&us], TLS, "issued anew").await;
    everywhere(&[&eu], "secret/other", "kept").await;

    eu.patch("secret/splitkey-identity", json!({"stringData": {"identity": "not-a-key"}})).await;
    assert!(!eu.until_not_ready("InvalidSecret").await.contains("not-a-key"));
}

#[tokio::test]
async fn keys_rotate_and_a_member_is_first_made_read_only_and_then_removed() {
    let nats = Nats::start().await;
    let [eu, us, ap] = &three_members(nats.addr()).await;
    let (all, bucket) = ([eu, us, ap], bucket(&nats).await);
    ap.create(TLS, "one").await;
    everywhere(&all, TLS, "one").await;

    let (before, key) = (recipients(&bucket).await.unwrap(), us.listing().await);
    us.patch_group(json!({"metadata": {"annotations": {"splitkey.dev/rotate-keys-at": "today"}}})).await;
    us.until("it has rotated", |status| status.last_handled_rotate_keys_at.as_deref() == Some("today")).await;
    eventually("the Secret is sealed to one new key", async || {
        let after = recipients(&bucket).await?;
        ensure!(after.len() == 3 && after.iter().filter(|id| !before.contains(id)).count() == 1, "{after:?}");
        Ok(())
    })
    .await;
    assert_eq!(us.listing().await, key);

    let mut members = vec![eu.listing().await, us.listing().await, ap.listing().await];
    members[2]["readOnly"] = json!(true);
    for member in all {
        member.patch_group(json!({"spec": {"members": members}})).await;
    }
    settle(&all).await;
    ap.edit(TLS, "not its to change").await;
    ap.until_refused(TLS, "ReadOnly").await;
    eu.edit(TLS, "two").await;
    everywhere(&all, TLS, "two").await;

    form(&[eu, us]).await;
    ap.until_not_ready("NotAdmitted").await;
    us.edit(TLS, "three").await;
    everywhere(&[eu], TLS, "three").await;
    ap.until_problem(TLS, "Unreadable").await;
    assert_eq!((ap.value(TLS).await.unwrap().as_deref(), recipients(&bucket).await.unwrap().len()), (Some("two"), 2));
    eu.replicator.wait_for_log("ap keeps the Secrets that it had").await;
}

#[tokio::test]
async fn an_altered_or_replayed_entry_is_dropped_counted_and_repaired() {
    let (nats, first, second) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::second());
    let (eu, us) = tokio::join!(Member::new("eu", &first, nats.addr()), Member::new("us", &second, nats.addr()));
    form(&[&eu, &us]).await;
    let bucket = bucket(&nats).await;
    let entry = async || bucket.read_entry("entry.configmap.app").await.unwrap().unwrap();
    eu.create(APP, "value-one").await;
    everywhere(&[&us], APP, "value-one").await;
    let old = entry().await.value.unwrap();
    eu.edit(APP, "value-two").await;
    everywhere(&[&us], APP, "value-two").await;
    let mut altered = entry().await.value.unwrap().to_vec();
    let at = altered.windows(9).position(|window| window == b"value-two").unwrap();
    altered[at] = b'V';

    for (reason, bytes) in [("forged", altered.into()), ("replayed", old)] {
        let headers = async_nats::HeaderMap::new();
        let written = bucket.write_entry("entry.configmap.app", entry().await.revision, headers, bytes).await.unwrap();
        for member in [&eu, &us] {
            eventually(&format!("it is counted as {reason}"), async || {
                ensure!(member.metric("dropped_messages_total", &[("reason", reason)]).await >= Some(1.0));
                Ok(())
            })
            .await;
        }
        eventually("it is repaired", async || {
            let found = entry().await;
            ensure!(found.revision > written && found.value.is_some());
            Ok(())
        })
        .await;
        assert_eq!(us.value(APP).await.unwrap().as_deref(), Some("value-two"));
    }
}

#[tokio::test]
async fn the_documented_permissions_are_enough_on_a_replicated_bucket() {
    let manual = std::fs::read_to_string(repo_path("docs/replication.md")).unwrap();
    let permissions = manual.split("```").find(|block| block.contains("permissions: {")).unwrap();
    let users = format!(
        "{{user: group, password: group, {}}}, {{user: none, password: none, permissions: {{publish: nothing}}}}",
        permissions.trim_start_matches("conf")
    );
    let config = format!("authorization {{ users: [{users}] }}");
    let (nats, first, second) = tokio::join!(NatsCluster::with_config(&config), Cluster::shared(), Cluster::second());
    let (eu, us) =
        tokio::join!(Member::new("eu", &first, nats.nodes[0].addr()), Member::new("us", &second, nats.nodes[1].addr()));
    let log_in = async |member: &Member, user: &str| {
        let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "nats"}, "stringData": {"username": user, "password": user}});
        member.ns.apply(&login.to_string()).await;
        let space = json!({"spec": {"nats": {"auth": {"secretRef": {"name": "nats"}}}, "bucket": {"replicas": 3}}});
        member.ns.kubectl(&["patch", "space/demo", "--type=merge", "-p", &space.to_string()]).await;
    };
    log_in(&eu, "none").await;
    log_in(&us, "group").await;
    eu.patch_group(json!({"spec": {"members": [eu.listing().await, us.listing().await]}})).await;
    assert!(eu.until_not_ready("PermissionDenied").await.contains("$JS.API.CONSUMER.CREATE"));
    log_in(&eu, "group").await;
    form(&[&eu, &us]).await;

    // Enough commits to follow hard on each other, and enough bytes to need flow control.
    for index in 0..30 {
        us.create(&format!("configmap/n{index}"), &"x".repeat(100_000)).await;
    }
    eu.until("they have all arrived", |status| status.entries == 30 && status.observation.holds("Synced")).await;
    eu.delete_everywhere("configmap/n0").await;
    everywhere(&[&us], "configmap/n0", None).await;
    eventually_eq("nothing is pending", Some(0.0), async || Ok(us.metric("pending_proposals", &[]).await)).await;
    let mut denials: Vec<_> =
        nats.nodes.iter().flat_map(|node| node.logs().lines().map(str::to_owned).collect::<Vec<_>>()).collect();
    denials.retain(|line| line.contains("Violation") && line.contains("group\""));
    assert_eq!(denials, [""; 0]);
    assert!(!(eu.replicator.logs() + &us.replicator.logs()).contains("10164"), "commits got in each other's way");
}
