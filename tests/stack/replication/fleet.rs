//! A group whose members each have a namespace, a replicator, and a proxy between it and NATS.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{ReplicationGroup, ReplicationGroupStatus};

use crate::harness::{Cluster, Cmd, Namespace, Proxy, Role, eventually, eventually_eq};

pub(crate) const BUCKET: &str = "splitkey_group_demo_fleet";
pub(crate) const LABEL: &str = "splitkey.dev/replicate";

pub(crate) struct Member {
    pub(crate) name: &'static str,
    pub(crate) ns: Namespace,
    pub(crate) replicator: Role,
    pub(crate) link: Proxy,
}

/// `eu`, which is the master, and `ap` on one API server, and `us` on another.
pub(crate) async fn three_members(nats: SocketAddr) -> [Member; 3] {
    let (first, second) = tokio::join!(Cluster::shared(), Cluster::second());
    let (eu, us, ap) = tokio::join!(
        Member::new("eu", &first, nats),
        Member::new("us", &second, nats),
        Member::new("ap", &first, nats)
    );
    form(&[&eu, &us, &ap]).await;
    [eu, us, ap]
}

/// `eu`, which is the master, and `us` on another API server.
pub(crate) async fn two_members(nats: SocketAddr) -> [Member; 2] {
    let (first, second) = tokio::join!(Cluster::shared(), Cluster::second());
    let (eu, us) = tokio::join!(Member::new("eu", &first, nats), Member::new("us", &second, nats));
    form(&[&eu, &us]).await;
    [eu, us]
}

/// Has each of `members` list them all, one after the other, so that the first is the master of a new group.
pub(crate) async fn form(members: &[&Member]) {
    let mut list = Vec::new();
    for member in members {
        list.push(member.listing().await);
    }
    for (index, member) in members.iter().enumerate() {
        member.patch_group(json!({"spec": {"members": list}})).await;
        if index == 0 {
            member.until("there is a master", |status| status.master.is_some()).await;
        }
    }
    settle(members).await;
}

/// Waits until each member has nothing left to do, and sees that none of the others has.
pub(crate) async fn settle(members: &[&Member]) {
    let caught_up = |status: &ReplicationGroupStatus, name| {
        status.members.iter().any(|member| member.name == name && member.online && member.lag == 0)
    };
    for member in members {
        let settled = |status: &ReplicationGroupStatus| {
            status.observation.holds("Synced") && members.iter().all(|other| caught_up(status, other.name))
        };
        member.until("it is in sync", settled).await;
    }
}

/// Waits until every one of `members` has this value, or none, in `object`.
pub(crate) async fn everywhere(members: &[&Member], object: &str, expected: impl Into<Option<&str>>) {
    let expected = expected.into().map(str::to_owned);
    for member in members {
        eventually_eq(&format!("{} has {object}", member.name), expected.clone(), async || member.value(object).await)
            .await;
    }
}

impl Member {
    /// A member with an empty `members`.
    pub(crate) async fn new(name: &'static str, cluster: &Cluster, nats: SocketAddr) -> Self {
        let link = Proxy::start(nats);
        link.record();
        Self::start(name, cluster, &link.nats_url(), link, "debug").await
    }

    /// Like [`Self::new`], but it reaches NATS at `url`, which need not lead through `link`.
    pub(crate) async fn start(name: &'static str, cluster: &Cluster, url: &str, link: Proxy, log_level: &str) -> Self {
        Self::serving(&[], name, cluster, url, link, log_level).await
    }

    /// Like [`Self::start`], with a replicator that serves `others` too.
    pub(crate) async fn serving(
        others: &[&str],
        name: &'static str,
        cluster: &Cluster,
        url: &str,
        link: Proxy,
        log_level: &str,
    ) -> Self {
        let ns = cluster.namespace().await;
        // The label keeps other tests' operators away: replication needs none.
        ns.apply(&format!(
            "
            apiVersion: splitkey.dev/v1alpha1
            kind: Space
            metadata: {{name: demo, labels: {{splitkey.dev/shard: nobody}}}}
            spec: {{nats: {{servers: ['{url}']}}}}
            ---
            apiVersion: splitkey.dev/v1alpha1
            kind: ReplicationGroup
            metadata: {{name: fleet}}
            spec: {{spaceRef: {{name: demo}}, member: {name}}}
            "
        ))
        .await;
        let served = [&[ns.name()], others].concat().join(",");
        let args = ["--namespaces", &served, "--log-level", log_level];
        let replicator = Role::builder("replicator", &ns.user()).args(args).start().await;
        Self { name, ns, replicator, link }
    }

    /// Gives it the identity that `splitkey keygen` printed.
    pub(crate) async fn use_identity(&self, manifest: &str) {
        self.ns.user().running(Cmd::tool("kubectl").args(["create", "-f-"]).stdin(manifest)).run().await;
        self.patch_group(json!({"spec": {"identitySecretRef": {"name": "splitkey-identity"}}})).await;
        let key = manifest.lines().next().and_then(|line| line.strip_prefix("# publicKey: "));
        self.until("it shows that key", |status| status.public_key.as_deref() == key).await;
    }

    /// Its item in `members`.
    pub(crate) async fn listing(&self) -> Value {
        let status = self.until("it has a key", |status| status.public_key.is_some()).await;
        json!({"name": self.name, "publicKey": status.public_key})
    }

    pub(crate) async fn patch_group(&self, patch: Value) {
        self.ns.api::<ReplicationGroup>().patch("fleet", &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    /// Waits for a status of the current generation that passes `test`.
    pub(crate) async fn until(
        &self,
        what: &str,
        test: impl Fn(&ReplicationGroupStatus) -> bool,
    ) -> ReplicationGroupStatus {
        eventually(&format!("on {}, {what}", self.name), async || {
            let group = self.ns.api::<ReplicationGroup>().get("fleet").await?;
            let status = group.status.context("no status")?;
            let current = status.observation.observed_generation == group.metadata.generation;
            ensure!(current && test(&status), "{}", json!(status));
            Ok(status)
        })
        .await
    }

    pub(crate) async fn until_not_ready(&self, reason: &str) -> String {
        let ready = |status: &ReplicationGroupStatus| status.observation.condition("Ready").cloned();
        let status = self.until(reason, |status| ready(status).is_some_and(|ready| ready.reason == reason)).await;
        ready(&status).unwrap().message
    }

    pub(crate) async fn until_problem(&self, object: &str, reason: &str) {
        let listed = |status: &ReplicationGroupStatus| {
            status.problems.iter().any(|problem| problem.object == object && problem.reason == reason)
        };
        self.until(&format!("{object} is {reason}"), listed).await;
    }

    pub(crate) async fn until_refused(&self, object: &str, reason: &str) {
        eventually(&format!("{object} shows {reason} on {}", self.name), async || {
            let found = self.get(object).await?.context("it is missing")?;
            let shown =
                found["metadata"]["annotations"]["splitkey.dev/refused"].as_str().unwrap_or_default().to_owned();
            ensure!(shown.starts_with(reason), "{shown:?}");
            Ok(())
        })
        .await;
    }

    /// Creates a labelled object such as `secret/tls`, with one key, `value`.
    pub(crate) async fn create(&self, object: &str, value: &str) {
        self.create_with(object, value, json!({})).await;
    }

    /// Like [`Self::create`], with a merge patch over the object.
    pub(crate) async fn create_with(&self, object: &str, value: &str, more: Value) {
        let (kind, name) = kind_and_name(object);
        let mut body =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {LABEL: "fleet"}}});
        json_patch::merge(&mut body, &data(object, value));
        json_patch::merge(&mut body, &more);
        let api = self.ns.dynamic_api("v1", kind).await;
        api.create(&kube::api::PostParams::default(), &serde_json::from_value(body).unwrap()).await.unwrap();
    }

    pub(crate) async fn edit(&self, object: &str, value: &str) {
        self.patch(object, data(object, value)).await;
    }

    pub(crate) async fn delete_everywhere(&self, object: &str) {
        self.patch(object, json!({"metadata": {"annotations": {"splitkey.dev/delete-everywhere": "fleet"}}})).await;
    }

    pub(crate) async fn patch(&self, object: &str, patch: Value) {
        let (kind, name) = kind_and_name(object);
        let api = self.ns.dynamic_api("v1", kind).await;
        api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    pub(crate) async fn get(&self, object: &str) -> Result<Option<Value>> {
        Ok(match kind_and_name(object) {
            ("Secret", name) => self.ns.api::<Secret>().get_opt(name).await?.map(|found| json!(found)),
            (_, name) => self.ns.api::<ConfigMap>().get_opt(name).await?.map(|found| json!(found)),
        })
    }

    pub(crate) async fn value(&self, object: &str) -> Result<Option<String>> {
        let Some(found) = self.get(object).await? else { return Ok(None) };
        let text = found["data"]["value"].as_str().context("it has no value")?;
        Ok(Some(if found["kind"] == "Secret" { String::from_utf8(BASE64.decode(text)?)? } else { text.to_owned() }))
    }

    /// The annotations of all its Secrets, as text.
    pub(crate) async fn secret_annotations(&self) -> String {
        let secrets = self.ns.api::<Secret>().list(&kube::api::ListParams::default()).await.unwrap();
        format!("{:?}", secrets.iter().map(ResourceExt::annotations).collect::<Vec<_>>())
    }

    pub(crate) async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        self.replicator.metric(&format!("splitkey_replication_{name}"), labels).await
    }
}

fn kind_and_name(object: &str) -> (&'static str, &str) {
    match object.split_once('/').unwrap() {
        ("secret", name) => ("Secret", name),
        (_, name) => ("ConfigMap", name),
    }
}

fn data(object: &str, value: &str) -> Value {
    json!({"data": {"value": if object.starts_with("secret/") { BASE64.encode(value) } else { value.to_owned() }}})
}
