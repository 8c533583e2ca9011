//! The commands that people run, through the real binary.

mod answer;
mod bucket;
mod diff;
mod offline;
mod status;
mod tree;
mod wait;

use std::fs;

use serde_json::{Value, json};

use crate::fixture::{Site, merged};
use crate::harness::{Cmd, Outcome, scratch_dir, unique};

/// `splitkey` with these words as its arguments, and no cluster.
fn offline(line: &str) -> Cmd {
    Cmd::splitkey().args(line.split_whitespace())
}

/// The same, as an administrator whose current namespace is the site's.
pub(crate) fn splitkey(site: &Site, line: &str) -> Cmd {
    site.ns.user().running(offline(line))
}

/// The output of a command that must end with this code.
pub(crate) async fn ending(code: i32, cmd: Cmd) -> Outcome {
    let outcome = cmd.output().await;
    assert_eq!(outcome.code, Some(code), "{}{}", outcome.stdout, outcome.stderr);
    outcome
}

pub(crate) async fn data(code: i32, cmd: Cmd) -> Value {
    serde_json::from_str(&ending(code, cmd.args(["-o", "json"])).await.stdout).unwrap()
}

pub(crate) async fn fails_naming(cmd: Cmd, remedy: &str) {
    let Outcome { stdout, stderr, .. } = ending(2, cmd).await;
    assert!(stdout.is_empty() && stderr.contains(remedy), "{stdout}{stderr}");
}

/// Each line, with one space between its columns.
fn rows(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
pub(crate) fn assert_row(text: &str, start: &str) {
    assert!(rows(text).iter().any(|row| row.starts_with(start)), "no row starts with {start:?}:\n{text}");
}

/// One member of each item of a list.
pub(crate) fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

fn documents(objects: &[Value]) -> String {
    objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect::<Vec<_>>().join("---\n")
}

/// The path of a new file with this text.
pub(crate) fn saved(text: &str) -> String {
    let file = scratch_dir("cli").join("file");
    fs::write(&file, text).unwrap();
    file.display().to_string()
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

pub(crate) fn value_from(name: &str) -> Value {
    json!({"value": null, "valueFrom": {"configMapKeyRef": {"name": name, "key": "value"}}})
}

async fn apply_labelled(site: &Site, name: &str, labels: Value, changes: &Value) {
    site.ns
        .apply(&merged(site.record_manifest(name, changes), &json!({"metadata": {"labels": labels}})).to_string())
        .await;
}

/// The names of a typed resource that no other test has.
pub(crate) struct Typed {
    pub(crate) kind: String,
}

impl Typed {
    pub(crate) fn new() -> Self {
        Self { kind: unique("Lamp").replace('-', "") }
    }

    pub(crate) fn singular(&self) -> String {
        self.kind.to_lowercase()
    }

    /// For the RecordKind's spec.
    pub(crate) fn declaration(&self) -> Value {
        json!({"resource": {"kind": self.kind, "plural": format!("{}s", self.singular())}})
    }

    pub(crate) fn manifest(&self, site: &Site, name: &str, changes: &Value) -> Value {
        let typed = json!({"apiVersion": "records.splitkey.dev/v1alpha1", "kind": self.kind, "spec": {"kind": null}});
        merged(site.record_manifest(name, changes), &typed)
    }

    /// Applies one, once its CRD is served, and waits for its key.
    pub(crate) async fn create(&self, site: &Site, name: &str, changes: &Value) {
        site.ns.dynamic_api("records.splitkey.dev/v1alpha1", &self.kind).await;
        site.ns.apply(&self.manifest(site, name, changes).to_string()).await;
        self.until(site, name, "Synced").await;
    }

    pub(crate) async fn until(&self, site: &Site, name: &str, condition: &str) {
        let object = format!("{}.records.splitkey.dev/{name}", self.singular());
        site.ns.kubectl(&["wait", &object, &format!("--for=condition={condition}"), "--timeout=2m"]).await;
    }
}

/// A ReplicationGroup `fleet` with a member that lags, and a DriftWatch `shop` that found drift. No sidecar runs, so
/// the statuses are written here, and checked by the API server.
pub(crate) async fn apply_sidecars(site: &Site) {
    let holds = |type_: &str, reason: &str| json!({"type": type_, "status": "True", "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let member = |name: &str, lag: i64| json!({"name": name, "online": lag == 0, "revision": 12 - lag, "lag": lag, "problems": 0});
    let group = json!({
        "master": "eu", "revision": 12, "members": [member("eu", 0), member("us", 3)], "conditions": [holds("Ready", "Following")],
    });
    let counts = splitkey::api::v1alpha1::DriftCounts { drift: 2, observed: 5, ..Default::default() };
    let watch = json!({"counts": counts, "conditions": [holds("Ready", "Observed"), holds("Drifted", "DriftFound")]});
    for (kind, name, spec, status) in [
        ("ReplicationGroup", "fleet", json!({"spaceRef": {"name": "demo"}, "member": "eu"}), group),
        ("DriftWatch", "shop", json!({"aws": {"region": "us-east-1", "stack": "shop"}}), watch),
    ] {
        site.ns.apply(&Site::manifest(kind, name, &spec).to_string()).await;
        let patch = json!({"status": merged(status, &json!({"observedGeneration": 1}))}).to_string();
        site.ns.kubectl(&["patch", kind, name, "--subresource=status", "--type=merge", "-p", &patch]).await;
    }
}
