//! A Space with its NATS server and a kind of its own, for tests of the operator.
//!
//! The kind has one qualifier, `device`, and a Record's device is its name unless the test says otherwise. Its worker
//! is the test itself, through [`Site::confirm`] and [`Site::answer`], or a task from [`Site::start_worker`].

#![allow(dead_code, reason = "each build runs a part of the tests")]

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_nats::HeaderMap;
use k8s_openapi::api::events::v1::Event;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use splitkey::api::SHARD_LABEL;
use splitkey::api::v1alpha1::{Observation, Record, RecordStatus, Space, SpaceStatus};
use splitkey::contract::{BucketName, Kind, Revision};
use splitkey::store::{Bucket, ConnectOptions, Connection, Entry, ErrorKind, Worker, WorkerEvent};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Cluster, Namespace, Nats, Role, RoleBuilder, User, eventually, shared_operator, unique};

pub(crate) const SPACE: &str = "demo";

pub(crate) struct Site {
    pub(crate) ns: Namespace,
    pub(crate) nats: Arc<Nats>,
    /// The name of the RecordKind, and of the shard if the site has an operator of its own.
    pub(crate) kind: String,
    pub(crate) shard: Option<String>,
}

/// `base` with `changes` merged over it. A null removes a field.
pub(crate) fn merged(mut base: Value, changes: &Value) -> Value {
    json_patch::merge(&mut base, changes);
    base
}

/// A condition as `True/Confirmed`.
pub(crate) fn condition(observation: &Observation, type_: &str) -> String {
    observation
        .condition(type_)
        .map_or_else(|| "absent".to_owned(), |found| format!("{}/{}", found.status, found.reason))
}

pub(crate) fn message(observation: &Observation) -> &str {
    observation.condition("Ready").map_or("", |ready| &ready.message)
}

impl Site {
    /// On the shared cluster and operator, with the Space Ready.
    pub(crate) async fn start() -> Self {
        Self::with_kind(json!({})).await
    }

    /// The same, with these changes to the kind's spec.
    pub(crate) async fn with_kind(changes: Value) -> Self {
        let site = Self::empty(Nats::start().await).await;
        site.apply_kind(changes).await;
        site.apply_space(json!({})).await;
        site.space_is("Connected").await;
        site
    }

    /// On the shared cluster, with an operator of its own to stop and start, and the Space Ready.
    pub(crate) async fn with_own_operator() -> (Self, Role) {
        let site = Self::empty(Nats::start().await).await.in_own_shard();
        site.apply_kind(json!({})).await;
        site.apply_space(json!({})).await;
        let operator = site.operator().start().await;
        site.space_is("Connected").await;
        (site, operator)
    }

    /// On the shared cluster and operator, with nothing applied.
    pub(crate) async fn empty(nats: Nats) -> Self {
        shared_operator().await;
        Self::on(&Cluster::shared().await, nats).await
    }

    /// With nothing applied, and no operator started.
    pub(crate) async fn on(cluster: &Cluster, nats: Nats) -> Self {
        Self {
            ns: cluster.namespace().await,
            nats: Arc::new(nats),
            kind: format!("test.{}", unique("kind")),
            shard: None,
        }
    }

    /// The same namespace, kind and NATS on another cluster, with nothing applied.
    pub(crate) async fn twin_on(&self, cluster: &Cluster) -> Self {
        let ns = cluster.namespace_named(self.ns.name()).await;
        Self { ns, nats: self.nats.clone(), kind: self.kind.clone(), shard: None }.in_own_shard()
    }

    /// Spaces applied from now on are served by [`Self::operator`] alone.
    pub(crate) fn in_own_shard(self) -> Self {
        Self { shard: Some(unique("shard")), ..self }
    }

    /// An operator for this site's shard and namespace, with the cluster name `test`.
    pub(crate) fn operator(&self) -> RoleBuilder {
        self.operator_as(&self.ns.user())
    }

    pub(crate) fn operator_as(&self, user: &User) -> RoleBuilder {
        let role = Role::builder("operator", user).args(["--namespaces", self.ns.name()]);
        role.env("SPLITKEY_CLUSTER_NAME", "test").env("SPLITKEY_SHARD", self.shard.as_deref().unwrap_or_default())
    }

    // What people apply.

    pub(crate) fn manifest(kind: &str, name: &str, spec: &Value) -> Value {
        json!({"apiVersion": "splitkey.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    pub(crate) fn kind_manifest(&self, changes: &Value) -> Value {
        let spec = json!({"qualifiers": [{"name": "device"}], "writers": {"status": "agent"}});
        Self::manifest("RecordKind", &self.kind, &merged(spec, changes))
    }

    pub(crate) fn space_manifest(&self, name: &str, changes: &Value) -> Value {
        let space = Self::manifest("Space", name, &merged(json!({"nats": {"servers": [self.nats.url()]}}), changes));
        merged(space, &json!({"metadata": {"labels": {SHARD_LABEL: self.shard}}}))
    }

    /// Its value is `{"target": 21}` unless `changes` has one, which is taken as it is.
    pub(crate) fn record_manifest(&self, name: &str, changes: &Value) -> Value {
        let spec = json!({"spaceRef": {"name": SPACE}, "kind": self.kind, "qualifiers": {"device": name}, "value": {"target": 21}});
        let mut spec = merged(spec, changes);
        if let Some(value) = changes.get("value").filter(|value| !value.is_null()) {
            spec["value"] = value.clone();
        }
        Self::manifest("Record", name, &spec)
    }

    pub(crate) async fn apply_kind(&self, changes: Value) {
        self.ns.apply(&self.kind_manifest(&changes).to_string()).await;
    }

    pub(crate) async fn apply_space(&self, changes: Value) {
        self.ns.apply(&self.space_manifest(SPACE, &changes).to_string()).await;
    }

    /// Applies a whole Record: what an earlier call set and this one does not is unset.
    pub(crate) async fn apply(&self, name: &str, changes: Value) {
        let (params, record) =
            (PatchParams::apply("test").force().validation_strict(), self.record_manifest(name, &changes));
        self.records().patch(name, &params, &Patch::Apply(record)).await.expect("the Record is accepted");
    }

    pub(crate) async fn annotate(&self, name: &str, annotation: &str, value: &str) {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {annotation: value}}}));
        self.records().patch(name, &PatchParams::default(), &patch).await.expect("the Record exists");
    }

    /// Asks for a Record's deletion, and does not wait.
    pub(crate) async fn delete(&self, name: &str) {
        self.records().delete(name, &DeleteParams::default()).await.expect("the Record exists");
    }

    // What people see.

    pub(crate) fn records(&self) -> Api<Record> {
        self.ns.api()
    }

    /// Waits until the status of the Record's current generation passes `check`.
    pub(crate) async fn until(&self, name: &str, what: &str, check: impl Fn(&RecordStatus) -> bool) -> RecordStatus {
        eventually(&format!("the Record {name} {what}"), async || {
            let record = self.records().get(name).await?;
            let status = record.status.unwrap_or_default();
            let current = status.observation.observed_generation == record.metadata.generation;
            ensure!(current && check(&status), "{}", json!(status));
            Ok(status)
        })
        .await
    }

    /// Waits until the Record's `Ready` has this reason: `Confirmed` when it is true.
    pub(crate) async fn is(&self, name: &str, reason: &str) -> RecordStatus {
        let has_reason =
            |status: &RecordStatus| status.observation.condition("Ready").is_some_and(|ready| ready.reason == reason);
        self.until(name, &format!("is {reason}"), has_reason).await
    }

    pub(crate) async fn is_synced(&self, name: &str) -> RecordStatus {
        self.until(name, "is Synced", |status| status.observation.holds("Synced")).await
    }

    /// Waits until the default shard knows all Records so far. It sees them in order, and reports on one more.
    pub(crate) async fn default_shard_catches_up(&self) {
        self.apply("marker", json!({"spaceRef": {"name": "absent"}, "kind": "no.such"})).await;
        self.until("marker", "has a status", |status| !status.observation.conditions.is_empty()).await;
    }

    pub(crate) async fn is_gone(&self, name: &str) {
        eventually(&format!("the Record {name} is gone"), async || {
            let left = self.records().get_opt(name).await?;
            ensure!(left.is_none(), "{}", json!(left.and_then(|record| record.status)));
            Ok(())
        })
        .await;
    }

    /// Waits until the `Ready` of the Space `demo` has this reason: `Connected` when it is true.
    pub(crate) async fn space_is(&self, reason: &str) -> SpaceStatus {
        self.named_space_is(SPACE, reason).await
    }

    pub(crate) async fn named_space_is(&self, name: &str, reason: &str) -> SpaceStatus {
        eventually(&format!("the Space {name} is {reason}"), async || {
            let space = self.ns.api::<Space>().get(name).await?;
            let status = space.status.unwrap_or_default();
            let ready = status.observation.condition("Ready").filter(|ready| ready.reason == reason);
            ensure!(
                ready.is_some_and(|ready| ready.observed_generation == space.metadata.generation),
                "{}",
                json!(status)
            );
            Ok(status)
        })
        .await
    }

    /// Waits for an Event about the object of this name, and returns its message.
    pub(crate) async fn event(&self, name: &str, reason: &str) -> String {
        eventually(&format!("{name} has an Event {reason}"), async || {
            let events = self.ns.api::<Event>().list(&ListParams::default()).await?.items;
            let about =
                |event: &&Event| event.regarding.as_ref().and_then(|object| object.name.as_deref()) == Some(name);
            let found = events.iter().filter(about).find(|event| event.reason.as_deref() == Some(reason));
            found
                .and_then(|event| event.note.clone())
                .with_context(|| format!("{:?}", events.iter().map(ResourceExt::name_any)))
        })
        .await
    }

    // What NATS holds, and what workers and strangers do to it.

    pub(crate) fn key(&self, device: &str) -> String {
        format!("{}.{device}", self.kind.replace('.', "_"))
    }

    /// The bucket of the Space `demo`, on a new connection with no login.
    pub(crate) async fn bucket(&self) -> Bucket {
        self.bucket_of(SPACE).await
    }

    pub(crate) async fn bucket_of(&self, space: &str) -> Bucket {
        let connection = Connection::open(&[self.nats.url()], ConnectOptions::new(), None).await.expect("NATS is up");
        Bucket::new(connection, BucketName::for_space(space))
    }

    /// The last entry of `<key>.spec` or `<key>.status`, a tombstone too.
    pub(crate) async fn entry(&self, device: &str, half: &str) -> Option<Entry> {
        self.bucket().await.read_entry(&format!("{}.{half}", self.key(device))).await.expect("the bucket exists")
    }

    pub(crate) async fn spec(&self, device: &str) -> Option<Value> {
        Some(serde_json::from_slice(&self.entry(device, "spec").await?.value?).expect("a spec is JSON"))
    }

    /// Waits until the device's spec is this value, or with `None` until there is none.
    pub(crate) async fn holds(&self, device: &str, expected: Option<Value>) {
        let key = format!("{}.spec", self.key(device));
        let bucket = self.bucket().await;
        eventually(&format!("{key} holds {expected:?}"), async || {
            let found = bucket.read_entry(&key).await?.and_then(|entry| entry.value);
            let found: Option<Value> = found.map(|bytes| serde_json::from_slice(&bytes)).transpose()?;
            ensure!(found == expected, "{found:?}");
            Ok(())
        })
        .await;
    }

    /// Every live key of the bucket, less this kind's token: `lobby.spec`.
    pub(crate) async fn live_keys(&self) -> Vec<String> {
        let (bucket, mut last, mut from) = (self.bucket().await, BTreeMap::new(), Revision::NONE);
        while let entries = bucket.poll(from).await.expect("the bucket exists")
            && let Some(end) = entries.last()
        {
            from = end.revision;
            last.extend(
                entries.into_iter().map(|entry| (entry.key.replacen(&self.key(""), "", 1), entry.value.is_some())),
            );
        }
        last.into_iter().filter_map(|(key, live)| live.then_some(key)).collect()
    }

    /// The bucket's latest revision, which any write moves.
    pub(crate) async fn last_revision(&self) -> u64 {
        self.bucket().await.info().await.expect("NATS is up").expect("the bucket exists").last_sequence.get()
    }

    /// Writes `<key>.spec` or `<key>.status` as a plain KV client would, or with `None` deletes it.
    pub(crate) async fn put(&self, device: &str, half: &str, value: Option<&str>) -> u64 {
        let (bucket, key) = (self.bucket().await, format!("{}.{half}", self.key(device)));
        loop {
            let last = bucket
                .read_entry(&key)
                .await
                .expect("the bucket exists")
                .map_or(Revision::NONE, |entry| entry.revision);
            let written = match value {
                Some(value) => bucket.write_entry(&key, last, HeaderMap::new(), value.to_owned().into()).await,
                None => bucket.delete_entry(&key, last, HeaderMap::new()).await,
            };
            match written {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                written => return written.expect("the write is stored").get(),
            }
        }
    }

    /// Answers the spec that the device has now.
    pub(crate) async fn answer(&self, device: &str, status: Value) {
        let revision = self.entry(device, "spec").await.expect("there is a spec to answer").revision;
        self.put(device, "status", Some(&merged(status, &json!({"observedSpecRevision": revision})).to_string())).await;
    }

    /// Waits until the Record of this name is Synced, answers for the device of that name, and waits for Ready.
    pub(crate) async fn confirm(&self, name: &str) -> RecordStatus {
        self.is_synced(name).await;
        self.answer(name, json!({"state": "ready"})).await;
        self.is(name, "Confirmed").await
    }

    /// A worker for the whole kind, until it is dropped. It answers `{"state": "ready", "spec": <the spec>}`.
    pub(crate) async fn start_worker(&self) -> AbortOnDropHandle<()> {
        serve(self.bucket().await, Kind::split(&self.kind, &["device"]).expect("a valid kind"))
    }
}

pub(crate) fn serve(bucket: Bucket, kind: Kind) -> AbortOnDropHandle<()> {
    async fn answer_all(mut worker: Worker) -> Result<()> {
        loop {
            if let WorkerEvent::Spec(spec) = worker.next().await? {
                worker.answer(&spec, &json!({"state": "ready", "spec": spec.parse::<Value>()?})).await?;
            }
        }
    }
    let worker = Worker::for_kind(bucket, kind).expect("a split kind");
    AbortOnDropHandle::new(tokio::spawn(async { answer_all(worker).await.expect("the worker runs") }))
}
