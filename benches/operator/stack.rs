//! A fresh API server and NATS server, with one kind of Record.
//!
//! Every program acts as the admin, whose requests the audit log leaves out. Writes are counted by the API server's
//! own metrics instead.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::http::Request;
use futures::{StreamExt, stream};
use kube::api::{Api, ListParams, PostParams};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{Record, RecordKind, Space};
use splitkey::contract::{BucketName, Kind, RecordKey};
use splitkey::store::{Bucket, ConnectOptions, Connection};

use crate::harness::{Cluster, ClusterOptions, Nats, Role, eventually, eventually_eq, repo_path};
use crate::usage;

pub(crate) const KIND: &str = "com.example.sensor";
pub(crate) const RACKS: usize = 20;
/// The only Space of most scenarios.
pub(crate) const SPACE: &str = "space-0";
const LOADERS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Finalizers {
    ByController,
    ByPolicy,
}

pub(crate) struct Stack {
    pub(crate) cluster: Cluster,
    pub(crate) client: kube::Client,
    pub(crate) nats: Nats,
    /// That of [`SPACE`].
    pub(crate) bucket: Bucket,
}

/// The Record of this number.
#[derive(Clone, Copy)]
pub(crate) struct Sensor(pub(crate) usize);

impl Sensor {
    pub(crate) fn name(self) -> String {
        format!("sensor-{}", self.0)
    }

    pub(crate) fn qualifiers(self) -> [String; 2] {
        [format!("r{}", self.0 % RACKS), format!("s{}", self.0)]
    }

    pub(crate) fn key(self) -> RecordKey {
        kind().key(&self.qualifiers()).unwrap()
    }

    pub(crate) fn manifest(self) -> Value {
        let [rack, slot] = self.qualifiers();
        json!({
            "apiVersion": "splitkey.dev/v1alpha1",
            "kind": "Record",
            "metadata": {"name": self.name(), "labels": {"rack": rack}},
            "spec": {
                "spaceRef": {"name": SPACE},
                "kind": KIND,
                "qualifiers": {"rack": rack, "slot": slot},
                "value": value(self.0),
            },
        })
    }

    /// The manifest with all of its value in the key `settings` of a ConfigMap.
    pub(crate) fn reading(self, config_map: &str) -> Value {
        let mut manifest = self.manifest();
        manifest["spec"]["value"] = json!({});
        manifest["spec"]["valueFrom"] = json!({"configMapKeyRef": {"name": config_map, "key": "settings"}});
        manifest
    }
}

/// 1 KiB of JSON, in sixteen fields.
pub(crate) fn value(seed: usize) -> Value {
    (0..16).map(|field| (format!("field{field:02}"), format!("{:051}", seed * 16 + field))).collect()
}

/// Its qualifiers are in the order of their names, which the Kopf operator assumes.
pub(crate) fn kind() -> Kind {
    Kind::split(KIND, &["rack", "slot"]).unwrap()
}

/// Requests for the Records of the default namespace, where all of them are.
pub(crate) fn records() -> kube::core::Request {
    kube::core::Request::new("/apis/splitkey.dev/v1alpha1/namespaces/default/records")
}

pub(crate) async fn open_bucket(nats_url: &str, space: &str) -> Result<Bucket> {
    let connection = Connection::open(&[nats_url.to_owned()], ConnectOptions::new(), None).await?;
    Ok(Bucket::new(connection, BucketName::for_space(space)))
}

impl Stack {
    pub(crate) async fn start(finalizers: Finalizers) -> Self {
        let mutating_admission_policy = finalizers == Finalizers::ByPolicy;
        Self::start_with(ClusterOptions { mutating_admission_policy, ..ClusterOptions::default() }).await
    }

    pub(crate) async fn start_with(options: ClusterOptions) -> Self {
        let (cluster, nats) = tokio::join!(Cluster::start(options), Nats::start());
        let bucket = open_bucket(&nats.url(), SPACE).await.unwrap();
        let stack = Self { client: cluster.client(), cluster, nats, bucket };
        let spec = "{qualifiers: [{name: rack}, {name: slot}], writers: {spec: operator, status: agent}}";
        stack.apply("RecordKind", KIND, spec).await;
        if options.mutating_admission_policy {
            stack.install_policy().await;
        }
        stack
    }

    pub(crate) async fn apply(&self, kind: &str, name: &str, spec: &str) {
        let types = format!("apiVersion: splitkey.dev/v1alpha1, kind: {kind}");
        self.cluster.apply(&format!("{{{types}, metadata: {{name: {name}}}, spec: {spec}}}")).await;
    }

    async fn install_policy(&self) {
        self.cluster.apply(&fs::read_to_string(repo_path("manifests/finalizer-policy.yaml")).unwrap()).await;
        let probe: Record = serde_json::from_value(Sensor(0).manifest()).unwrap();
        eventually("the policy is in force", async || {
            let made = self.records().create(&PostParams { dry_run: true, field_manager: None }, &probe).await?;
            ensure!(made.metadata.finalizers.is_some(), "no finalizer was added");
            Ok(())
        })
        .await;
    }

    pub(crate) fn records(&self) -> Api<Record> {
        Api::default_namespaced(self.client.clone())
    }

    /// Has an operator make a Space and its bucket for each URL, and stops it. Returns its peak memory in MiB.
    pub(crate) async fn make_spaces(&self, urls: &[String]) -> f64 {
        for (number, url) in urls.iter().enumerate() {
            self.apply("Space", &format!("space-{number}"), &format!("{{nats: {{servers: ['{url}']}}}}")).await;
        }
        let operator = self.operator();
        let (spaces, kinds) = (Api::<Space>::all(self.client.clone()), Api::<RecordKind>::all(self.client.clone()));
        eventually_eq("the Spaces and the kind are Ready", urls.len() + 1, async || {
            let spaces = spaces.list(&ListParams::default()).await?.into_iter();
            let seen = spaces.filter_map(|space| Some(space.status?.observation));
            let seen = seen.chain(kinds.get(KIND).await?.status.map(|status| status.observation));
            Ok(seen.filter(|observation| observation.holds("Ready")).count())
        })
        .await;
        let idle = usage::peak_mib(&operator);
        operator.terminate().await;
        idle
    }

    /// Starts the operator, without waiting for it.
    pub(crate) fn operator(&self) -> Role {
        Role::builder("operator", self.cluster.admin()).args(["--cluster-name", "bench"]).spawn()
    }

    pub(crate) async fn load(&self, count: usize, manifest: impl Fn(Sensor) -> Value) {
        let create = async |number| {
            let request = records().create(&PostParams::default(), manifest(Sensor(number)).to_string().into());
            self.client.request::<IgnoredAny>(request.unwrap()).await.unwrap();
        };
        stream::iter(0..count).for_each_concurrent(LOADERS, create).await;
    }

    /// How many updates and patches of Records the API server has answered, refusals included.
    pub(crate) async fn record_writes(&self) -> f64 {
        self.writes_to("records").await
    }

    pub(crate) async fn writes_to(&self, resource: &str) -> f64 {
        let metrics = self.client.request_text(Request::get("/metrics").body(Vec::new()).unwrap()).await.unwrap();
        let of_resource = metrics.lines().filter(|line| {
            line.starts_with("apiserver_request_total{") && line.contains(&format!(r#",resource="{resource}""#))
        });
        let writes = of_resource
            .filter(|line| ["PUT", "PATCH", "APPLY"].iter().any(|verb| line.contains(&format!(r#"verb="{verb}""#))));
        writes.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).fold(0.0, |sum, count| sum + count)
    }

    /// The same, once it has stopped rising.
    pub(crate) async fn settled_record_writes(&self) -> f64 {
        let mut last = self.record_writes().await;
        eventually("the writes stop", async || {
            tokio::time::sleep(Duration::from_millis(300)).await;
            let before = std::mem::replace(&mut last, self.record_writes().await);
            ensure!(last <= before, "they rose from {before} to {last}");
            Ok(last)
        })
        .await
    }

    /// The bucket's latest revision, which counts its writes. A server under a stampede may need asking twice.
    pub(crate) async fn revision(&self) -> u64 {
        let info = eventually("NATS answers", async || Ok(self.bucket.info().await?)).await;
        info.expect("a bucket").last_sequence.get()
    }

    /// The time at which the bucket has taken `count` writes since `revision`.
    pub(crate) async fn until_written(&self, revision: u64, count: usize) -> Instant {
        while self.revision().await < revision + count as u64 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Instant::now()
    }
}
