//! The least that any operator must do: a finalizer, the key by compare-and-set, and a status.
//!
//! It makes each Record's three writes one after the other. It decodes only the fields that it needs and passes the
//! value on unparsed. It keeps no cache, checks no owner, reads no key, and sends a short status by PUT, which costs
//! the API server less than a patch.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use async_nats::HeaderMap;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams, PostParams};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use splitkey::api::FINALIZER;
use splitkey::contract::Revision;
use splitkey::store::Bucket;
use tokio::sync::Semaphore;

use crate::follow::{self, Metadata, follow};
use crate::stack::{SPACE, open_bucket, records};

type Record = follow::Record<Spec, Status>;

#[derive(Clone, Deserialize)]
struct Spec {
    kind: String,
    qualifiers: BTreeMap<String, String>,
    value: Box<RawValue>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    spec_revision: Revision,
}

struct Bare {
    client: Client,
    bucket: Bucket,
    turns: Semaphore,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(nats_url: &str, concurrency: usize) {
    let (client, bucket) = (Client::try_default().await.unwrap(), open_bucket(nats_url, SPACE).await.unwrap());
    let bare = Arc::new(Bare { client, bucket, turns: Semaphore::new(concurrency) });
    let mut handled = HashMap::new();
    let _ = follow(&bare.client, "", |record: Record| {
        let generation = record.metadata.generation;
        if handled.insert(record.metadata.name.clone(), generation) < Some(generation) {
            let bare = bare.clone();
            tokio::spawn(async move { bare.deliver(record).await.unwrap() });
        }
        ControlFlow::Continue(())
    })
    .await;
}

impl Bare {
    async fn deliver(&self, Record { mut metadata, spec, status }: Record) -> Result<()> {
        let _turn = self.turns.acquire().await?;
        if metadata.finalizers.is_empty() {
            let patch = Patch::Merge(json!({"metadata": {"finalizers": [FINALIZER]}}));
            let request = records().patch(&metadata.name, &PatchParams::default(), &patch)?;
            metadata = self.client.request::<Record>(request).await?.metadata;
        }

        let key = spec.qualifiers.values().fold(spec.kind.replace('.', "_"), |key, value| key + "." + value);
        let value = Box::<str>::from(spec.value).into_string().into();
        let revision =
            self.bucket.write_entry(&format!("{key}.spec"), status.spec_revision, HeaderMap::new(), value).await?;

        let body = with_status(&metadata, &key, revision).to_string().into();
        let request = records().replace_subresource("status", &metadata.name, &PostParams::default(), body)?;
        self.client.request::<IgnoredAny>(request).await?;
        Ok(())
    }
}

/// What `kubectl get` and `kubectl wait` need, and no more.
fn with_status(metadata: &Metadata, key: &str, revision: Revision) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    let conditions = [("Synced", "True", "Written"), ("Ready", "False", "AwaitingWorker")].map(|(kind, status, reason)| {
        json!({"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": now})
    });
    json!({
        "apiVersion": "splitkey.dev/v1alpha1",
        "kind": "Record",
        "metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version},
        "status": {
            "observedGeneration": metadata.generation,
            "key": key,
            "specRevision": revision,
            "conditions": conditions,
        },
    })
}
