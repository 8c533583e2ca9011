//! A real etcd and kube-apiserver. There is no kubelet, so Pods do not run.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use axum::http::Request;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::discovery::{self, Scope};
use kube::{Client, ResourceExt};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::control_plane::{self, ADMIN, ControlPlane, USERS};
use super::{Cmd, Namespace, Process, User, eventually, repo_path, scratch_dir, unique};

/// How a private cluster differs from a shared one.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is an independent option")]
pub(crate) struct ClusterOptions {
    /// Leaves the files of crds/ out.
    pub(crate) without_crds: bool,
    /// Adds namespace deletion, garbage collection and the aggregation of ClusterRoles.
    pub(crate) controller_manager: bool,
    pub(crate) mutating_admission_policy: bool,
    /// Has the servers collect garbage as they do in production, and not trade memory for speed.
    pub(crate) default_gc: bool,
}

/// A handle to a cluster, which stops when the last handle, [`Namespace`] and [`User`] are gone.
#[derive(Clone)]
pub(crate) struct Cluster {
    controller_manager: Option<Arc<Process>>,
    plane: Arc<ControlPlane>,
    admin: User,
    users_taken: Arc<AtomicU32>,
}

impl Cluster {
    /// The cluster that most tests share, with the CRDs installed.
    pub(crate) async fn shared() -> Self {
        static CLUSTER: OnceCell<Cluster> = OnceCell::const_new();
        CLUSTER.get_or_init(|| Self::start(ClusterOptions::default())).await.clone()
    }

    /// Another shared cluster, for tests that need two.
    pub(crate) async fn second() -> Self {
        static CLUSTER: OnceCell<Cluster> = OnceCell::const_new();
        CLUSTER.get_or_init(|| Self::start(ClusterOptions::default())).await.clone()
    }

    /// A cluster of the caller's own.
    pub(crate) async fn start(options: ClusterOptions) -> Self {
        let plane = Arc::new(ControlPlane::spawn(options));
        let admin = User::new(plane.clone(), ADMIN, ADMIN);
        let mut cluster = Self { controller_manager: None, plane, admin, users_taken: Arc::default() };
        cluster.wait_until_ready().await;
        if !options.without_crds {
            cluster.install_crds().await;
        }
        if options.controller_manager {
            let process = control_plane::controller_manager(cluster.kubeconfig()).spawn();
            cluster.controller_manager = Some(Arc::new(process));
        }
        cluster
    }

    async fn wait_until_ready(&self) {
        let client = self.client();
        let get = async |path: &str| Ok(client.request_text(Request::get(path).body(Vec::new())?).await?);
        // The API server makes its own namespaces a moment after it reports ready.
        for path in ["/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"] {
            self.api_server().until("the API server is ready", async || get(path).await).await;
        }
    }

    /// Applies the files of crds/ and waits until they are served.
    pub(crate) async fn install_crds(&self) {
        self.install_crds_of("crds").await;
    }

    /// The same for another folder of the repository.
    pub(crate) async fn install_crds_of(&self, folder: &str) {
        for file in fs::read_dir(repo_path(folder)).into_iter().flatten() {
            self.apply(&fs::read_to_string(file.unwrap().path()).unwrap()).await;
        }
        self.wait_for_crds().await;
    }

    /// Waits until discovery lists every CRD's kind.
    pub(crate) async fn wait_for_crds(&self) {
        let crds = Api::<CustomResourceDefinition>::all(self.client()).list(&ListParams::default()).await.unwrap();
        for spec in crds.into_iter().map(|crd| crd.spec) {
            let kind = GroupVersionKind::gvk(&spec.group, &spec.versions[0].name, &spec.names.kind);
            eventually("a CRD is served", async || Ok(discovery::pinned_kind(&self.client(), &kind).await?)).await;
        }
    }

    /// Kills the API server, if it still runs, and starts it again on the same data. Not for a shared cluster.
    pub(crate) async fn restart(&self) {
        self.api_server().respawn();
        self.wait_until_ready().await;
    }

    /// A copy of etcd's data as it is now.
    pub(crate) async fn snapshot(&self) -> PathBuf {
        let copy = scratch_dir("snapshot").join("etcd");
        self.with_etcd_stopped(Cmd::new("cp").arg("-R").arg(self.etcd_dir()).arg(&copy)).await;
        copy
    }

    /// The same with no restart, as a snapshot of its disk would be.
    pub(crate) async fn live_snapshot(&self) -> PathBuf {
        let copy = scratch_dir("snapshot").join("etcd");
        self.plane.etcd.pause();
        Cmd::new("cp").args(["-R", "--sparse=always"]).arg(self.etcd_dir()).arg(&copy).run().await;
        self.plane.etcd.resume();
        copy
    }

    /// Goes back to a snapshot, its revision included. Not for a shared cluster.
    pub(crate) async fn restore(&self, snapshot: &Path) {
        let replace = Cmd::new("sh").args(["-c", r#"rm -r etcd && mv "$0" etcd"#]).arg(snapshot);
        self.with_etcd_stopped(replace.current_dir(&self.plane.dir)).await;
    }

    async fn with_etcd_stopped(&self, cmd: Cmd) {
        self.api_server().kill();
        self.plane.etcd.terminate().await;
        cmd.run().await;
        self.plane.etcd.respawn();
        self.restart().await;
        self.wait_for_crds().await;
    }

    pub(crate) fn api_server(&self) -> &Process {
        &self.plane.api_server
    }

    pub(crate) fn addr(&self) -> SocketAddr {
        self.plane.port.addr()
    }

    fn etcd_dir(&self) -> PathBuf {
        self.plane.dir.join("etcd")
    }

    pub(crate) fn etcd_addr(&self) -> SocketAddr {
        self.plane.etcd_ports[0].addr()
    }

    pub(crate) fn admin(&self) -> &User {
        &self.admin
    }

    pub(crate) fn client(&self) -> Client {
        self.admin.client()
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        self.admin.kubeconfig()
    }

    /// Runs kubectl as the admin. It must succeed; for a refusal use [`User::running`].
    pub(crate) async fn kubectl(&self, args: &[&str]) -> String {
        self.admin.kubectl(args).await
    }

    /// A new user with every right, whose requests can be told from all others.
    pub(crate) fn user(&self) -> User {
        let number = self.users_taken.fetch_add(1, Ordering::Relaxed);
        assert!(number < USERS, "the cluster has no more users: raise USERS");
        let name = format!("user-{number}");
        User::new(self.plane.clone(), &name, &name)
    }

    /// An existing ServiceAccount, with its own rights and its namespace as the current one.
    pub(crate) async fn service_account(&self, namespace: &str, name: &str) -> User {
        let token = self.kubectl(&["create", "token", name, "--namespace", namespace]).await;
        let user = format!("system:serviceaccount:{namespace}:{name}");
        User::new(self.plane.clone(), &user, token.trim()).in_namespace(namespace)
    }

    /// The API server and its etcd.
    pub(crate) fn processes(&self) -> [&Process; 2] {
        [&self.plane.api_server, &self.plane.etcd]
    }

    /// A fresh namespace.
    pub(crate) async fn namespace(&self) -> Namespace {
        self.namespace_named(&unique("test")).await
    }

    /// The namespace of this name, created if need be.
    pub(crate) async fn namespace_named(&self, name: &str) -> Namespace {
        self.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}")).await;
        Namespace::new(self.clone(), name)
    }

    /// Applies YAML or JSON documents, which may be indented, on the server side. They must be accepted.
    pub(crate) async fn apply(&self, manifests: &str) {
        self.try_apply(manifests).await.unwrap_or_else(|refusal| panic!("{refusal}\n{manifests}"));
    }

    /// Like [`Self::apply`], but returns the message of the first refusal.
    pub(crate) async fn try_apply(&self, manifests: &str) -> Result<(), String> {
        self.try_apply_in("default", manifests).await
    }

    pub(super) async fn try_apply_in(&self, namespace: &str, manifests: &str) -> Result<(), String> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&dedent(manifests)).expect("valid YAML");
        for document in documents.iter().filter(|document| !document.is_null()) {
            self.apply_one(namespace, document).await.map_err(|error| match error.downcast_ref() {
                Some(kube::Error::Api(status)) => status.message.clone(),
                _ => format!("{error:#}"),
            })?;
        }
        Ok(())
    }

    async fn apply_one(&self, namespace: &str, document: &Value) -> Result<()> {
        let object: DynamicObject = serde_json::from_value(document.clone())?;
        let types = object.types.as_ref().context("a document lacks apiVersion or kind")?;
        ensure!(object.metadata.name.is_some(), "a document lacks metadata.name");
        let namespace = object.metadata.namespace.as_deref().unwrap_or(namespace);
        let api = self.dynamic_api(namespace, &types.api_version, &types.kind).await?;
        let params = PatchParams::apply("test").force().validation_strict();
        api.patch(&object.name_any(), &params, &Patch::Apply(document)).await?;
        Ok(())
    }

    /// Untyped access to any kind. A cluster-scoped kind ignores `namespace`.
    pub(crate) async fn dynamic_api(
        &self,
        namespace: &str,
        api_version: &str,
        kind: &str,
    ) -> Result<Api<DynamicObject>> {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let (resource, capabilities) =
            discovery::pinned_kind(&self.client(), &GroupVersionKind::gvk(group, version, kind)).await?;
        Ok(match capabilities.scope {
            Scope::Cluster => Api::all_with(self.client(), &resource),
            Scope::Namespaced => Api::namespaced_with(self.client(), namespace, &resource),
        })
    }
}

/// Removes the first line's indentation from every line, since `---` counts only in the first column.
fn dedent(text: &str) -> String {
    let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let indent = &first[..first.len() - first.trim_start().len()];
    text.split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line)).collect()
}
