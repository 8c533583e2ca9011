//! Spaces: their buckets, logins, guests, outages and deletion.

mod bucket;
mod deletion;
mod grants;
mod guests;
mod limits;
pub(crate) mod login;
mod max_deletions;
mod outage;

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};
use splitkey::api::annotation;
use splitkey::api::v1alpha1::{Space, SpaceStatus};

use crate::fixture::{SPACE, Site, condition, merged, message};
use crate::harness::*;

const STREAM: &str = "KV_cotal_records_demo";
/// Long enough for the operator to have done what it should not.
const A_MOMENT: Duration = Duration::from_secs(2);

/// Calls the JetStream API as an administrator of NATS would, and returns the answer even if it is a refusal.
async fn jetstream(nats: &Nats, operation: &str, body: &Value) -> Value {
    let (client, subject) = (nats.client().await, format!("$JS.API.{operation}"));
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let ask =
        async || Ok(serde_json::from_slice(&client.request(subject.clone(), body.clone().into()).await?.payload)?);
    eventually("JetStream answers", ask).await
}

async fn stream_info(nats: &Nats, stream: &str) -> Option<Value> {
    Some(jetstream(nats, &format!("STREAM.INFO.{stream}"), &Value::Null).await).filter(|info| info["error"].is_null())
}

/// Makes a bucket with the settings of `nats kv add`, which are not hardened.
async fn make_plain_bucket(nats: &Nats, bucket: &str) -> Value {
    let config = json!({
        "name": format!("KV_{bucket}"), "subjects": [format!("$KV.{bucket}.>")], "max_msgs_per_subject": 5,
        "discard": "new", "allow_direct": true, "allow_rollup_hdrs": true, "deny_delete": true,
    });
    let made = jetstream(nats, &format!("STREAM.CREATE.KV_{bucket}"), &config).await;
    assert!(made["error"].is_null(), "{made}");
    made
}

async fn delete_stream(nats: &Nats, stream: &str) {
    assert_eq!(jetstream(nats, &format!("STREAM.DELETE.{stream}"), &Value::Null).await["success"], true);
}

/// The `spec.nats` of a Space that logs in with the Secret of this name.
fn logging_in(secret: &str) -> Value {
    json!({"nats": {"auth": {"secretRef": {"name": secret}}}})
}

pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

impl Site {
    /// With the kind applied, and no Space yet.
    async fn without_space(nats: Nats) -> Self {
        let site = Self::empty(nats).await;
        site.apply_kind(json!({})).await;
        site
    }

    async fn apply_named_space(&self, name: &str, changes: &Value) {
        self.ns.apply(&self.space_manifest(name, changes).to_string()).await;
    }

    async fn apply_secret(&self, name: &str, data: &Value) {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.ns.apply(&secret.to_string()).await;
    }

    /// Applies a Record and waits until the bucket holds it.
    async fn deliver(&self, name: &str, target: u32) {
        self.apply(name, json!({"value": {"target": target}})).await;
        self.is_synced(name).await;
    }

    /// `None` removes the annotation.
    async fn annotate_space(&self, annotation: &str, value: Option<&str>) {
        let patch = kube::api::Patch::Merge(json!({"metadata": {"annotations": {annotation: value}}}));
        self.ns.api::<Space>().patch(SPACE, &kube::api::PatchParams::default(), &patch).await.unwrap();
    }

    async fn delete_space(&self, name: &str) {
        self.ns.api::<Space>().delete(name, &kube::api::DeleteParams::default()).await.unwrap();
    }

    async fn space_is_gone(&self, name: &str) {
        let left = async || Ok(self.ns.api::<Space>().get_opt(name).await?.map(|space| json!(space.status)));
        eventually_eq("the Space is gone", None, left).await;
    }

    async fn space_until(&self, what: &str, check: impl Fn(&SpaceStatus) -> bool) -> SpaceStatus {
        eventually(&format!("the Space {what}"), async || {
            let status = self.ns.api::<Space>().get(SPACE).await?.status.unwrap_or_default();
            ensure!(check(&status), "{}", json!(status));
            Ok(status)
        })
        .await
    }

    async fn bucket_stays_at(&self, revision: u64) {
        consistently("the bucket is not written", A_MOMENT, async || {
            let now = self.last_revision().await;
            ensure!(now == revision, "it went from revision {revision} to {now}");
            Ok(())
        })
        .await;
    }
}
