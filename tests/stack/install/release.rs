//! Helm, as a user would run it.

use serde_json::Value;

use crate::harness::{Cmd, Namespace, repo_path, scratch_dir};

pub(crate) fn helm() -> Cmd {
    let home = scratch_dir("helm");
    ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"]
        .into_iter()
        .fold(Cmd::tool("helm"), |cmd, name| cmd.env(name, &home))
}

/// `helm template` of the release `splitkey`, with values in YAML.
pub(super) fn template(values: &str) -> Cmd {
    let release = ["template", "splitkey", "--kube-version=1.34.0", "--values=-"];
    helm().args(release).arg(repo_path("charts/splitkey")).stdin(values)
}

pub(super) async fn render(values: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(&template(values).arg("--set=crds.install=false").run().await).unwrap()
}

/// The elements of a JSON array, or none if it is absent.
pub(super) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The release `splitkey` in a namespace.
pub(super) struct Release<'a>(pub(super) &'a Namespace);

impl Release<'_> {
    /// Installs or upgrades the chart in the repository, and returns what Helm printed.
    pub(super) async fn install(&self, values: &str) -> String {
        self.install_from(&repo_path("charts/splitkey"), values).await
    }

    pub(super) async fn install_from(&self, chart: &std::path::Path, values: &str) -> String {
        self.helm().args(["upgrade", "--install", "splitkey", "--values=-"]).arg(chart).stdin(values).run().await
    }

    pub(super) async fn uninstall(&self) {
        self.helm().args(["uninstall", "splitkey"]).run().await;
    }

    fn helm(&self) -> Cmd {
        self.0.cluster().admin().running(helm()).args(["--namespace", self.0.name()])
    }
}
