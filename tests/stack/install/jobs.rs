//! Each role's main job, as a user would ask for it.

use std::fs;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::release::items;
use crate::harness::{Cmd, Namespace, Nats, Process, eventually, repo_path};

/// Waits until an object of `splitkey.dev`, or a Valve, shows a condition for its current generation.
pub(super) async fn wait_for(ns: &Namespace, kind: &str, name: &str, (condition, status): (&str, &str)) -> Value {
    let group = if kind == "Valve" { "records.splitkey.dev" } else { "splitkey.dev" };
    let api = ns.dynamic_api(&format!("{group}/v1alpha1"), kind).await;
    eventually(&format!("{kind} {name} has {condition}={status}"), async || {
        let object = api.get(name).await?;
        let shown = &object.data["status"];
        ensure!(shown["observedGeneration"].as_i64() == object.metadata.generation, "{shown}");
        let found = items(&shown["conditions"]).find(|found| found["type"] == condition && found["status"] == status);
        found.map(|_| shown.clone()).with_context(|| shown.to_string())
    })
    .await
}

pub(super) const READY: (&str, &str) = ("Ready", "True");

/// Applies a file of manifests/samples/.
pub(super) async fn apply_sample(ns: &Namespace, nats: &Nats, name: &str) {
    let sample = fs::read_to_string(repo_path(&format!("manifests/samples/{name}.yaml"))).unwrap();
    ns.apply(&sample.replace("nats://127.0.0.1:4222", &nats.url())).await;
}

/// The sample Records turn Ready in the Space `demo`. Returns their worker.
pub(super) async fn confirm_records(ns: &Namespace, nats: &Nats) -> Process {
    apply_sample(ns, nats, "record-kind").await;
    apply_sample(ns, nats, "records").await;
    wait_for(ns, "Space", "demo", READY).await;
    let worker = Cmd::example("thermostat").env("NATS_URL", nats.url()).env("SPACE", "demo").spawn();
    wait_for(ns, "Record", "lobby", READY).await;
    wait_for(ns, "Record", "kitchen", READY).await;
    worker
}

/// What else takes the operator a right: a Secret, a ConfigMap, a guest namespace and the deletion of each kind.
pub(super) async fn use_every_source(ns: &Namespace, nats: &Nats) {
    ns.apply(&format!(
        "
        {{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{token: any}}}}
        ---
        {{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{note.yaml: 'text: hello'}}}}
        ---
        apiVersion: splitkey.dev/v1alpha1
        kind: Space
        metadata: {{name: notes}}
        spec:
          nats: {{servers: ['{}'], auth: {{secretRef: {{name: login}}}}}}
          allowedNamespaces: {{matchLabels: {{team: notes}}}}
        ---
        apiVersion: splitkey.dev/v1alpha1
        kind: RecordKind
        metadata: {{name: com.example.note}}
        spec: {{qualifiers: [{{name: id}}], writers: {{spec: operator, status: operator}}}}
        ---
        apiVersion: splitkey.dev/v1alpha1
        kind: Record
        metadata: {{name: note}}
        spec:
          spaceRef: {{name: notes}}
          kind: com.example.note
          qualifiers: {{id: one}}
          valueFrom: {{configMapKeyRef: {{name: settings, key: note.yaml}}}}
        ",
        nats.url()
    ))
    .await;
    wait_for(ns, "Record", "note", READY).await;
    ns.kubectl(&["delete", "record/note", "space/notes", "recordkind/com.example.note"]).await;
}

/// A kind gets a CRD, an object of it turns Ready in the Space `demo`, and both go again.
pub(super) async fn serve_a_typed_resource(ns: &Namespace) {
    ns.apply(
        "
        apiVersion: splitkey.dev/v1alpha1
        kind: RecordKind
        metadata: {name: com.example.valve}
        spec:
          qualifiers: [{name: id}]
          writers: {spec: operator, status: operator}
          resource: {kind: Valve, plural: valves}
        ",
    )
    .await;
    let valve = "
        apiVersion: records.splitkey.dev/v1alpha1
        kind: Valve
        metadata: {name: main}
        spec: {spaceRef: {name: demo}, qualifiers: {id: main}, value: {open: true}}
    ";
    eventually("a Valve is accepted", async || ns.try_apply(valve).await.map_err(anyhow::Error::msg)).await;
    wait_for(ns, "Valve", "main", READY).await;
    ns.kubectl(&["delete", "valve/main", "recordkind/com.example.valve"]).await;
}
