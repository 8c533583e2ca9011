//! The cluster that the kubeconfig names. Only the verbs of `splitkey rollout` and `splitkey enrollment` write to it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::api::{ApiResource, ListParams, WatchParams};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use crate::api::{Decoded, ObjectName};
use crate::kubeconfig;
use crate::runtime::{self, Isolated};

const REQUEST_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ClusterArgs {
    /// The namespace [default: that of the context]
    #[arg(short, long, env = "SPLITKEY_NAMESPACE")]
    pub(super) namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, env = "SPLITKEY_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config, or the Pod's service account]
    #[arg(long, env = "SPLITKEY_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    #[expect(clippy::unused_async, reason = "a client can be made only inside the runtime")]
    pub(super) async fn connect(&self) -> Result<Cluster> {
        let config = kubeconfig::load(self.kubeconfig.as_deref(), self.context.as_deref())
            .map_err(|why| anyhow!("no cluster: check KUBECONFIG, --kubeconfig and --context ({why:#})"))?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        Ok(Cluster { client: runtime::client(config).context("cannot use the kubeconfig")?, namespace })
    }
}

#[derive(Clone)]
pub(super) struct Cluster {
    pub(super) client: Client,
    /// The current one.
    pub(super) namespace: String,
}

/// Why the API server gave nothing. Some callers can do without a resource that is absent or forbidden.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unread {
    #[error("the cluster does not serve {0}: check the context, or install the CRDs that `splitkey crds` prints")]
    NotServed(String),
    #[error("{0}: ask for that right, or choose another namespace with -n")]
    Forbidden(String),
    #[error("the API server refused: {0}")]
    Refused(String),
    #[error("cannot reach the API server ({0}): check the kubeconfig and --context")]
    Unreachable(String),
    #[error("{0}")]
    Undecodable(String),
}

pub(super) fn resource_of<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

/// Bounds a request for `what`, and says what its failure means.
pub(super) async fn request<T>(what: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T, Unread> {
    let silent = |_| Unread::Unreachable(format!("no answer within {REQUEST_TIMEOUT:?}"));
    tokio::time::timeout(REQUEST_TIMEOUT, call).await.map_err(silent)?.map_err(|error| match error {
        kube::Error::Api(status) => match status.code {
            403 => Unread::Forbidden(status.message),
            404 => Unread::NotServed(what.to_owned()),
            _ => Unread::Refused(status.message),
        },
        kube::Error::SerdeError(cause) => Unread::Undecodable(cause.to_string()),
        other => Unread::Unreachable(anyhow::Error::new(other).root_cause().to_string()),
    })
}

impl Cluster {
    /// In one namespace, or with `None` in all.
    pub(super) fn api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<Decoded> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        }
    }

    pub(super) async fn list(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Vec<Decoded>, Unread> {
        Ok(request(&resource.plural, self.api(resource, namespace).list(params)).await?.items)
    }

    /// Opens a watch and closes it again, since a watcher would retry a refusal for ever.
    pub(super) async fn check_watch(&self, resource: &ApiResource, namespace: Option<&str>) -> Result<(), Unread> {
        let requests = kube::core::Request::new(self.api(resource, namespace).resource_url());
        let open = async {
            let watch = requests.watch(&WatchParams::default().fields("metadata.name="), "0");
            self.client.request_stream(watch.map_err(kube::Error::BuildRequest)?).await.map(drop)
        };
        request(&resource.plural, open).await
    }

    pub(super) async fn get<K>(&self, name: &ObjectName) -> Result<Option<K>, Unread>
    where
        K: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>,
        K: Clone + DeserializeOwned + std::fmt::Debug,
    {
        let api = Isolated::api(&Api::<K>::namespaced(self.client.clone(), &name.namespace));
        request(&K::plural(&()), async { api.get_opt(&name.name).await?.map(Isolated::into_answer).transpose() }).await
    }
}

/// The objects of a resource that the answer can do without. Being forbidden them is worth a warning.
pub(super) fn optional<T>(listed: Result<Vec<T>, Unread>) -> Result<Option<Vec<T>>, Unread> {
    match listed {
        Err(Unread::NotServed(_)) => Ok(None),
        Err(Unread::Forbidden(why)) => {
            super::output::warn(format_args!("left out: {why}"));
            Ok(None)
        }
        listed => listed.map(Some),
    }
}
