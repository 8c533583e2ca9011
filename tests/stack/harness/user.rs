//! Identities on a cluster.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime;

use super::control_plane::ControlPlane;
use super::{Cmd, Requests, eventually_eq, http, scratch_dir};

/// Someone who talks to an API server, with a kubeconfig of their own.
#[derive(Clone)]
pub(crate) struct User {
    plane: Arc<ControlPlane>,
    name: String,
    token: String,
    server: SocketAddr,
    namespace: String,
    kubeconfig: PathBuf,
    /// A client dies with the runtime that made it, and each test has its own.
    clients: Arc<Mutex<HashMap<runtime::Id, kube::Client>>>,
}

impl User {
    pub(super) fn new(plane: Arc<ControlPlane>, name: &str, token: &str) -> Self {
        let (name, token, namespace) = (name.to_owned(), token.to_owned(), "default".to_owned());
        let server = plane.port.addr();
        Self { plane, name, token, server, namespace, kubeconfig: PathBuf::new(), clients: Arc::default() }.saved()
    }

    /// The same user with another current namespace, which is where a role keeps its Lease.
    pub(crate) fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }.saved()
    }

    /// The same user, reaching the API server through a [`Proxy`](super::Proxy) at this address.
    pub(crate) fn via(&self, server: SocketAddr) -> Self {
        Self { server, ..self.clone() }.saved()
    }

    fn saved(self) -> Self {
        let cluster =
            json!({"server": format!("https://{}", self.server), "certificate-authority": self.plane.certificate()});
        let contents = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": self.namespace}}],
        });
        let kubeconfig = scratch_dir("user").join("kubeconfig");
        fs::write(&kubeconfig, contents.to_string()).unwrap();
        Self { kubeconfig, clients: Arc::default(), ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub(crate) fn client(&self) -> kube::Client {
        let runtime = runtime::Handle::current().id();
        self.clients.lock().entry(runtime).or_insert_with(|| http::client(self.config())).clone()
    }

    fn config(&self) -> kube::Config {
        let (file, options) = (Kubeconfig::read_from(&self.kubeconfig).unwrap(), KubeConfigOptions::default());
        // It is async only in name: it reads files and waits for nothing.
        futures::executor::block_on(kube::Config::from_custom_kubeconfig(file, &options)).unwrap()
    }

    /// Points a command such as kubectl, helm or splitkey at the cluster, as this user.
    pub(crate) fn running(&self, cmd: Cmd) -> Cmd {
        cmd.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.plane.dir.join("kubectl-cache"))
    }

    /// Runs kubectl, which must succeed, and returns its output.
    pub(crate) async fn kubectl(&self, args: &[&str]) -> String {
        self.running(Cmd::tool("kubectl")).args(args).run().await
    }

    /// Waits until a new right is in force, such as `list records`.
    pub(crate) async fn until_allowed(&self, request: &str) {
        eventually_eq(&format!("the user may {request}"), Some(0), async || {
            Ok(self.running(Cmd::tool("kubectl")).args(["auth", "can-i"]).args(request.split(' ')).output().await.code)
        })
        .await;
    }

    /// The requests that this user has finished so far. Those of the cluster's admin are not recorded.
    pub(crate) fn requests(&self) -> Requests {
        Requests::read(&self.plane.audit_log(), &self.name)
    }
}
