//! The examples in the manual.

use std::fs;
use std::path::PathBuf;

use kube::api::{Patch, PatchParams};
use serde_json::Value;

use super::jobs;
use super::release::text;
use crate::harness::{Cluster, ClusterOptions, Role, eventually, repo_path};

/// The Markdown files at the top of the repository, and all those under docs/.
fn pages() -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![repo_path("")], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() && path.starts_with(repo_path("docs")) {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                files.push(path);
            }
        }
    }
    files
}

/// The documents with an `apiVersion` and a `kind` in a page's YAML blocks.
fn manifests_in(page: &str) -> Vec<Value> {
    let blocks = page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let documents = blocks.filter(|block| block.contains("apiVersion:")).flat_map(|block| {
        serde_saphyr::from_multiple::<Value>(block).unwrap_or_else(|error| panic!("{error}\n{block}"))
    });
    documents.filter(|document| document["apiVersion"].is_string() && document["kind"].is_string()).collect()
}

/// Other projects' kinds, which this cluster cannot judge. Their examples need only parse.
const FOREIGN_GROUPS: [&str; 4] = ["argoproj.io/", "fluxcd.io/", "jetstream.nats.io/", "kustomize.config.k8s.io/"];

/// A dry run, so that no two examples clash and nothing connects to the servers that they name.
async fn refusal_of(cluster: &Cluster, manifest: &Value) -> Option<String> {
    let ns = cluster.namespace_named(manifest["metadata"]["namespace"].as_str().unwrap_or("default")).await;
    let api = ns.dynamic_api(text(&manifest["apiVersion"]), text(&manifest["kind"])).await;
    let (name, params) = (text(&manifest["metadata"]["name"]), PatchParams::apply("test").force().validation_strict());
    let (params, patch) = (params.dry_run(), Patch::Apply(manifest));
    eventually("the API server gives its verdict", async || match api.patch(name, &params, &patch).await {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if status.code != 404 => Ok(Some(status.message)),
        Err(error) => Err(error.into()),
    })
    .await
}

#[tokio::test]
async fn every_manifest_in_the_manual_is_accepted() {
    let cluster = Cluster::start(ClusterOptions::default()).await;
    // It serves an empty namespace, and is here to judge the RecordKinds and make their CRDs.
    let ns = cluster.namespace().await;
    let _operator = Role::builder("operator", &cluster.user()).args(["--namespaces", ns.name()]).start().await;

    let (mut accepted, mut refusals) = (0, Vec::new());
    for page in pages() {
        let mut manifests = manifests_in(&fs::read_to_string(&page).unwrap());
        manifests.retain(|manifest| !FOREIGN_GROUPS.iter().any(|group| text(&manifest["apiVersion"]).contains(group)));
        for manifest in manifests {
            let name = text(&manifest["metadata"]["name"]);
            if manifest["kind"] == "RecordKind" {
                // Each page may define a name in its own way.
                ns.kubectl(&["delete", "recordkind", name, "--ignore-not-found"]).await;
            }
            if let Some(refusal) = refusal_of(&cluster, &manifest).await {
                refusals.push(format!("{}: {refusal}", page.display()));
                continue;
            }
            if manifest["kind"] == "RecordKind" {
                ns.apply(&manifest.to_string()).await;
                jobs::wait_for(&ns, "RecordKind", name, jobs::READY).await;
            }
            accepted += 1;
        }
    }
    assert!(refusals.is_empty(), "{}", refusals.join("\n"));
    assert!(accepted > 0, "the manual has no manifest");
}
