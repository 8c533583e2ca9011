//! A namespace with an observer of its own.

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{DriftResult, DriftWatch, DriftWatchStatus};
use splitkey::contract::BucketName;
use splitkey::store::{Bucket, BucketSettings, ConnectOptions, Connection};

use crate::harness::{Cluster, Cmd, Namespace, Nats, Outcome, Role, eventually};

pub(super) struct Site {
    pub(super) ns: Namespace,
    pub(super) observer: Role,
}

/// Each finding as its resource and path.
pub(super) fn places(result: &DriftResult) -> Vec<String> {
    result.findings.iter().map(|found| format!("{} {}", found.resource, found.path).trim_end().to_owned()).collect()
}

impl Site {
    /// `flags` is given the namespace. That holds a Secret `aws` with the key id `test-tenant`.
    pub(super) async fn start(endpoint: &str, flags: impl FnOnce(&str) -> Vec<String>) -> Self {
        let ns = Cluster::shared().await.namespace().await;
        let keys = json!({"AWS_ACCESS_KEY_ID": "test-tenant\n", "AWS_SECRET_ACCESS_KEY": "test"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "aws"}, "stringData": keys});
        ns.apply(&secret.to_string()).await;
        let observer = Role::builder("observer", &ns.user())
            .args([format!("--namespaces={ns}"), "--log-level=trace".to_owned()])
            .args(flags(ns.name()))
            .env("AWS_ENDPOINT_URL", endpoint)
            .env("AWS_MAX_ATTEMPTS", "1");
        Self { observer: observer.start().await, ns }
    }

    /// The DriftWatch `shop` on the stack `shop`, with `changes` merged into its spec.
    pub(super) fn manifest(changes: &Value) -> String {
        let aws = json!({"region": "eu-west-1", "stack": "shop", "secretRef": {"name": "aws"}});
        let mut spec = json!({"aws": aws, "interval": "1s"});
        json_patch::merge(&mut spec, changes);
        json!({"apiVersion": "splitkey.dev/v1alpha1", "kind": "DriftWatch", "metadata": {"name": "shop"}, "spec": spec})
            .to_string()
    }

    pub(super) async fn watch(&self, changes: Value) {
        self.ns.apply(&Self::manifest(&changes)).await;
    }

    /// Waits for a status of the current generation with this condition, written `Type=Status/Reason`.
    pub(super) async fn is(&self, wanted: &str) -> DriftWatchStatus {
        eventually(wanted, async || {
            let watch = self.ns.api::<DriftWatch>().get("shop").await?;
            let status = watch.status.context("no status")?;
            let mut conditions = status.observation.conditions.iter();
            ensure!(status.observation.observed_generation == watch.metadata.generation, "an earlier generation");
            ensure!(conditions.any(|it| format!("{}={}/{}", it.type_, it.status, it.reason) == wanted), "{status:?}");
            Ok(status)
        })
        .await
    }

    pub(super) async fn drift(&self, args: &[&str]) -> Outcome {
        self.ns.user().running(Cmd::splitkey().arg("drift").args(args)).output().await
    }

    pub(super) async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<i64> {
        self.observer.metric(&format!("splitkey_drift_{name}"), labels).await?.to_string().parse().ok()
    }

    /// Every Event's reason and message, once there is one with this reason.
    pub(super) async fn events_with(&self, reason: &str) -> String {
        eventually(reason, async || {
            let columns = "--output=custom-columns=:.reason,:.message";
            let events = self.ns.kubectl(&["get", "events", columns]).await;
            ensure!(events.lines().any(|line| line.split(' ').next() == Some(reason)), "{events}");
            Ok(events)
        })
        .await
    }

    /// Makes the Space `demo` and its bucket, as an operator would.
    pub(super) async fn space(&self, nats: &Nats) -> Published {
        let spec = json!({"nats": {"servers": [nats.url()]}});
        let metadata = json!({"name": "demo", "labels": {"splitkey.dev/shard": "none"}});
        let space = json!({"apiVersion": "splitkey.dev/v1alpha1", "kind": "Space", "metadata": metadata, "spec": spec});
        self.ns.apply(&space.to_string()).await;
        let connection = Connection::open(&[nats.url()], ConnectOptions::new(), None).await.unwrap();
        let name = BucketName::for_space("demo");
        let bucket = Bucket::new(connection, name);
        bucket.create(&BucketSettings::default()).await.unwrap();
        Published { bucket, key: format!("dev_splitkey_drift.{}.shop", self.ns) }
    }
}

pub(super) struct Published {
    bucket: Bucket,
    key: String,
}

impl Published {
    /// The revision and value of `spec` or `status`.
    pub(super) async fn half(&self, half: &str) -> Option<(u64, Value)> {
        let entry = self.bucket.read_entry(&format!("{}.{half}", self.key)).await.unwrap()?;
        Some((entry.revision.get(), serde_json::from_slice(&entry.value?).unwrap()))
    }
}
