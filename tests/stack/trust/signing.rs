//! What a worker that trusts a key refuses.

use async_nats::HeaderMap;
use splitkey::store::Entry;

use super::*;
use crate::harness::{Cluster, ClusterOptions};

impl Site {
    /// Waits until the bucket holds an answer to the present spec of `lobby` with this state.
    async fn answered(&self, state: &str) -> Value {
        eventually(&format!("the agent answers {state}"), async || {
            let (spec, status) = (self.entry("lobby", "spec").await, self.entry("lobby", "status").await);
            let answer: Value = serde_json::from_slice(&status.and_then(|it| it.value).unwrap_or_default())?;
            ensure!(answer["state"] == state && answer["observedSpecRevision"] == json!(spec.map(|it| it.revision)));
            Ok(answer)
        })
        .await
    }

    /// Writes an entry's value and signature under `lobby`, as someone with a NATS login could. Returns the revision.
    async fn plant(&self, value: Option<bytes::Bytes>, signed_as: Option<&Entry>) -> u64 {
        let (bucket, last) = (self.bucket().await, self.entry("lobby", "spec").await.unwrap());
        let mut headers = HeaderMap::new();
        if let Some(entry) = signed_as {
            headers.insert("Splitkey-Signature", entry.headers.get("Splitkey-Signature").unwrap().as_str());
        }
        let written = match value {
            Some(value) => bucket.write_entry(&last.key, last.revision, headers, value).await,
            None => bucket.delete_entry(&last.key, last.revision, headers).await,
        };
        written.unwrap().get()
    }
}

#[tokio::test]
async fn a_forged_replayed_or_moved_spec_or_tombstone_reaches_no_device_even_after_its_restart() {
    let (site, operator) = Site::with_own_operator().await;
    let key = site.sign(json!({})).await;
    let written = async |name: &str, v: &str| {
        site.apply(name, json!({"value": {"v": v}})).await;
        site.is_synced(name).await;
        site.entry(name, "spec").await.unwrap()
    };
    let deleted = async |name: &str| {
        site.delete(name).await;
        site.is_gone(name).await;
        site.entry(name, "spec").await.unwrap()
    };
    let (old, old_tombstone) = (written("lobby", "old").await, deleted("lobby").await);
    let present = written("lobby", "present").await;
    let (other, other_tombstone) = (written("hall", "other").await, deleted("hall").await);
    let device = site.device(site.bucket().await, &site.nats.url(), &key, &json!({}));
    let agent = device.start();
    site.is("lobby", "Confirmed").await;
    operator.terminate().await;

    let forged = Some(r#"{"v": "forged"}"#.into());
    for (value, signed_as, why) in [
        (forged.clone(), None, "is not signed"),
        (None, None, "is not signed"),
        (forged, Some(&present), "has a signature that is not for this"),
        (None, Some(&present), "has a signature that is not for this"),
        (other.value.clone(), Some(&other), "has a signature that is not for this"),
        (None, Some(&other_tombstone), "has a signature that is not for this"),
        (old.value.clone(), Some(&old), "is older"),
        (None, Some(&old_tombstone), "is older"),
    ] {
        for restarts in [false, true] {
            if restarts {
                agent.terminate().await;
            }
            let revision = site.plant(value.clone(), signed_as).await;
            if restarts {
                agent.respawn();
            }
            agent.wait_for_log(&format!("revision {revision} of {} is refused, as it {why}", present.key)).await;
        }
    }
    assert_eq!(device.journal(), ["present+present"]);

    operator.restart().await;
    site.apply("lobby", json!({"value": {"v": "next"}, "conflictPolicy": "Revert"})).await;
    site.is("lobby", "Confirmed").await;
    deleted("lobby").await;
    device.journal_is(&["present+present", "next+next", "teardown"]).await;
}

#[tokio::test]
async fn turning_signing_on_and_a_new_key_each_rewrite_a_spec_once() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    for _ in 0..2 {
        let before = site.last_revision().await;
        site.sign(json!({})).await;
        site.until("lobby", "is rewritten", |status| json!(status.current.spec_revision) == json!(before + 1)).await;
        assert_eq!((site.last_revision().await, site.spec("lobby").await), (before + 1, Some(json!({"target": 21}))));
    }
}

#[tokio::test]
async fn a_space_whose_signing_key_is_missing_writes_nothing_unsigned() {
    let site = Site::start().await;
    site.space_is("Connected").await;
    site.apply_space(signing()).await;
    site.space_is("SecretNotFound").await;
    site.apply("lobby", json!({})).await;
    site.is("lobby", "SpaceNotReady").await;
    site.sign(json!({})).await;
    site.is_synced("lobby").await;
    assert_eq!(site.last_revision().await, site.entry("lobby", "spec").await.unwrap().revision.get());
    assert!(site.entry("lobby", "spec").await.unwrap().headers.get("Splitkey-Signature").is_some());
}

#[tokio::test]
async fn a_rebuilt_cluster_with_the_same_secrets_and_enrollments_writes_no_key() {
    let (site, operator) = Site::with_own_operator().await;
    site.sign(json!({})).await;
    site.enrol("lobby").await;
    site.put_secret("wifi", PSK).await;
    site.apply("lobby", secret_from("wifi")).await;
    site.confirm("lobby").await;
    operator.terminate().await;
    let before = site.last_revision().await;

    let cluster = Cluster::start(ClusterOptions::default()).await;
    let twin = site.twin_on(&cluster).await;
    let signing_key: Value =
        serde_json::from_str(&site.ns.kubectl(&["get", "secret", "signing", "-o", "json"]).await).unwrap();
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "signing"}, "data": signing_key["data"]});
    twin.ns.apply(&secret.to_string()).await;
    twin.ns.apply(&site.run("enrollment export").await).await;
    twin.put_secret("wifi", PSK).await;
    twin.apply_kind(json!({})).await;
    twin.apply_space(signing()).await;
    twin.apply("lobby", secret_from("wifi")).await;
    let _operator = twin.operator().start().await;
    twin.is("lobby", "Confirmed").await;
    assert_eq!(twin.last_revision().await, before);
}

#[tokio::test]
async fn after_a_restore_of_nats_a_secret_that_was_sealed_again_since_is_still_accepted() {
    let (site, key) = Site::signing_with(json!({})).await;
    let device = site.device(site.bucket().await, &site.nats.url(), &key, &json!({}));
    site.declare("lobby", "lobby", &device.identity().await.0).await;
    let _agent = device.start();
    let deliver = async |psk: &str| {
        site.put_secret("wifi", psk).await;
        device.comes_to_hold(psk).await;
        site.answered("ready").await;
    };
    site.apply("lobby", secret_from("wifi")).await;
    deliver("first").await;
    let backup = site.nats.backup().await;
    deliver("second").await;
    deliver("first").await;

    site.nats.restore(&backup).await;
    device.write("sick", "");
    let answer = site.answered("failed").await;
    assert!(answer["error"].as_str().unwrap().starts_with("check"), "{answer}");
}

#[tokio::test]
async fn a_device_that_is_ahead_of_a_restored_bucket_keeps_its_files_and_says_so() {
    let (site, operator) = Site::with_own_operator().await;
    let key = site.sign(json!({})).await;
    let device = site.device(site.bucket().await, &site.nats.url(), &key, &json!({}));
    let _agent = device.start();
    let deliver = async |v: &str| {
        site.apply("lobby", json!({"value": {"v": v}})).await;
        device.comes_to_hold(v).await;
        site.answered("ready").await;
    };
    deliver("old").await;
    let backup = site.nats.backup().await;
    deliver("new").await;

    operator.terminate().await;
    site.nats.restore(&backup).await;
    let answer = site.answered("failed").await;
    assert!(answer["error"].as_str().unwrap().contains("older than one that it has accepted"), "{answer}");
    operator.restart().await;
    site.answered("ready").await;
    assert_eq!(device.journal(), ["old+old", "new+new"]);

    // Going back to the value that the restored bucket holds takes a write too.
    site.is("lobby", "Confirmed").await;
    operator.terminate().await;
    site.nats.restore(&backup).await;
    site.apply("lobby", json!({"value": {"v": "old"}})).await;
    operator.restart().await;
    device.comes_to_hold("old").await;
    site.answered("ready").await;
}
