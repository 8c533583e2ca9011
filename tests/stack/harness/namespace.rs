//! One test's part of a cluster.

use std::{fmt, thread};

use k8s_openapi::NamespaceResourceScope;
use kube::api::{Api, DynamicObject};

use super::{Cluster, User, role};

/// A namespace, which displays as its name. It stays when dropped: deleting one takes a controller manager.
#[derive(Clone)]
pub(crate) struct Namespace {
    cluster: Cluster,
    name: String,
}

impl Namespace {
    pub(super) fn new(cluster: Cluster, name: &str) -> Self {
        Self { cluster, name: name.to_owned() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// A new user with every right, whose current namespace is this one.
    pub(crate) fn user(&self) -> User {
        self.cluster.user().in_namespace(&self.name)
    }

    pub(crate) fn api<K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.cluster.client(), &self.name)
    }

    /// Untyped access to a kind, once it is served.
    pub(crate) async fn dynamic_api(&self, api_version: &str, kind: &str) -> Api<DynamicObject> {
        let served = async || self.cluster.dynamic_api(&self.name, api_version, kind).await;
        super::eventually(&format!("{kind} is served"), served).await
    }

    /// [`Cluster::apply`], with this namespace for the documents that name none.
    pub(crate) async fn apply(&self, manifests: &str) {
        self.try_apply(manifests).await.unwrap_or_else(|refusal| panic!("{refusal}\n{manifests}"));
    }

    /// Like [`Self::apply`], but returns the message of the first refusal.
    pub(crate) async fn try_apply(&self, manifests: &str) -> Result<(), String> {
        self.cluster.try_apply_in(&self.name, manifests).await
    }

    /// Runs kubectl in this namespace. It must succeed.
    pub(crate) async fn kubectl(&self, args: &[&str]) -> String {
        self.cluster.kubectl(&[&["--namespace", &self.name], args].concat()).await
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if thread::panicking() {
            role::print_shared_logs_about(&self.name);
        }
    }
}
