//! Puts what the release stored back into etcd and NATS.
//!
//! Objects go straight into etcd, because the API server would give them new UIDs, generations and field managers.
//! Only two texts are replaced: the URL of NATS, and each bucket's creation time, which only the server can set.

use std::collections::BTreeMap;
use std::path::Path;

use async_nats::{HeaderMap, jetstream};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use kube::api::{Api, DynamicObject};
use serde_json::{Value, json};

use super::files::{assert_whole, fields, items, parse, released_in, resources, text};
use crate::harness::{Cluster, ClusterOptions, Nats, eventually, http_post};

/// In the order in which they can be read back.
const RESOURCES: [&str; 10] = [
    "namespaces",
    "customresourcedefinitions",
    "configmaps",
    "secrets",
    "recordkinds",
    "spaces",
    "records",
    "signs",
    "replicationgroups",
    "driftwatches",
];

pub(super) type Revisions = BTreeMap<String, u64>;

/// A cluster with the current CRDs, and a NATS server, as they are just before the new version starts.
pub(super) struct Restored {
    pub(super) cluster: Cluster,
    pub(super) nats: Nats,
}

impl Restored {
    pub(super) async fn start() -> Self {
        let (cluster, nats) = tokio::join!(Cluster::start(ClusterOptions::default()), Nats::start());
        let mut replacements = vec![("nats://127.0.0.1:4222".to_owned(), nats.url())];
        for file in released_in("buckets") {
            replacements.push(restore_bucket(&nats.jetstream().await, &file).await);
        }
        let restored = Self { cluster, nats };
        for plural in RESOURCES {
            for object in resources(plural) {
                let json = replacements.iter().fold(object.to_string(), |json, (old, new)| json.replace(old, new));
                restored.restore_object(plural, serde_json::from_str(&json).unwrap()).await;
            }
        }
        restored
    }

    pub(super) async fn api_of(&self, object: &Value) -> Api<DynamicObject> {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        eventually("the kind is served", async || self.cluster.dynamic_api(namespace, version, kind).await).await
    }

    /// Also checks that the object reads back whole, since the API server drops fields that the CRD lacks.
    async fn restore_object(&self, plural: &str, mut object: Value) {
        object["metadata"].as_object_mut().unwrap().remove("resourceVersion");
        let group = text(&object["apiVersion"]).split_once('/').map(|(group, _)| group);
        let (namespace, name) = (object["metadata"]["namespace"].as_str(), text(&object["metadata"]["name"]));
        let parts = [Some("/registry"), group, Some(plural), namespace, Some(name)];
        let key = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
        let put = json!({"key": BASE64_STANDARD.encode(&key), "value": BASE64_STANDARD.encode(object.to_string())});
        http_post(self.cluster.etcd_addr(), "/v3/kv/put", put.to_string()).await.unwrap();

        let api = self.api_of(&object).await;
        let served = eventually("the object is served", async || Ok(api.get(name).await?)).await;
        assert_whole(&key, &object, &json!(served));
    }

    /// The last revision of each stream.
    pub(super) async fn revisions(&self) -> Revisions {
        let streams = self.nats.jetstream().await.streams();
        streams.map_ok(|info| (info.config.name, info.state.last_sequence)).try_collect().await.unwrap()
    }

    /// The streams made and the subjects written since then.
    pub(super) async fn written_since(&self, before: &Revisions) -> Vec<String> {
        let (jetstream, mut written) = (self.nats.jetstream().await, Vec::new());
        for (name, last) in self.revisions().await {
            let Some(earlier) = before.get(&name) else { return vec![name] };
            let stream = jetstream.get_stream(name).await.unwrap();
            for revision in earlier + 1..=last {
                // A revision is gone once its key has been written again.
                written.extend(stream.get_raw_message(revision).await.map(|message| message.subject.to_string()));
            }
        }
        written
    }
}

/// Gives each entry its old revision. Returns the bucket's old creation time and its new one.
pub(super) async fn restore_bucket(jetstream: &jetstream::Context, file: &Path) -> (String, String) {
    let bucket = parse(file);
    let stream = text(&bucket["config"]["name"]);
    assert_eq!(bucket["config"]["max_msgs_per_subject"], 1, "the filler below must be overwritten");
    let info: Value = jetstream.request(format!("STREAM.CREATE.{stream}"), &bucket["config"]).await.unwrap();
    let mut revision = info["state"]["last_seq"].as_u64().unwrap();
    for entry in items(&bucket["entries"]) {
        let subject = format!("$KV.{}.{}", stream.trim_start_matches("KV_"), text(&entry["key"]));
        while entry["revision"] != revision + 1 {
            revision = jetstream.publish(subject.clone(), "filler".into()).await.unwrap().await.unwrap().sequence;
        }
        let mut headers = HeaderMap::new();
        // The conditions of the write held then, and would not now.
        for (name, value) in fields(&entry["headers"]).filter(|(name, _)| !name.starts_with("Nats-Expected-")) {
            headers.insert(name.as_str(), text(value));
        }
        let value = match entry["base64"].as_str() {
            Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
            None => text(&entry["text"]).into(),
        };
        revision =
            jetstream.publish_with_headers(subject, headers, value.into()).await.unwrap().await.unwrap().sequence;
    }
    (text(&bucket["created"]).to_owned(), text(&info["created"]).to_owned())
}
