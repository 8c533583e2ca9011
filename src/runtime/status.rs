//! The two things that a controller writes on its own resources: the status and the finalizer.
//!
//! Both writes are pinned to the `resourceVersion` that the decision was made on, so a controller with a stale view,
//! or one that has lost its lease, changes nothing.

use std::fmt::Debug;
use std::io;
use std::time::Duration;

use axum::http::header::{ACCEPT, HeaderValue};
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::isolated::Isolated;
use crate::api::{Decoded, FINALIZER, Problem, Reason};

const FIELD_MANAGER: &str = "splitkey";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const TIMEOUT: Duration = Duration::from_secs(15);

/// Replaces an object's status, and returns its new version. `None` means that the object has changed or gone, which
/// its watch will report.
pub(crate) async fn write<K>(
    api: &Api<K>,
    kind: &K::DynamicType,
    object: &ObjectMeta,
    status: &impl Serialize,
) -> Result<Option<String>, Problem>
where
    K: Resource + Clone,
{
    #[derive(Serialize)]
    struct Body<'a, Status> {
        #[serde(flatten)]
        head: Value,
        /// Serialized directly, since a tree of it can take forty times the memory.
        status: &'a Status,
    }

    // The body has no spec and the answer is metadata only, so a large spec is not transferred in either direction.
    let head = json!({
        "apiVersion": K::api_version(kind),
        "kind": K::kind(kind),
        "metadata": { "name": object.name, "uid": object.uid, "resourceVersion": object.resource_version },
    });
    let body = serde_json::to_vec(&Body { head, status });
    let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
    let put = async {
        let request = Request::new(api.resource_url()).replace_subresource(
            "status",
            name(object),
            &params,
            body.map_err(kube::Error::SerdeError)?,
        );
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA_ONLY));
        api.clone().into_client().request::<Decoded>(request).await
    };
    Ok(unless_outdated(bounded(put).await)?.map(|written| written.metadata.resource_version.unwrap_or_default()))
}

pub(crate) fn has_finalizer(object: &ObjectMeta) -> bool {
    object.finalizers.iter().flatten().any(|finalizer| finalizer == FINALIZER)
}

/// Adds or removes splitkey's finalizer. `None` means what it does for [`write`].
pub(crate) async fn set_finalizer<K>(api: &Api<K>, object: &ObjectMeta, present: bool) -> Result<Option<K>, Problem>
where
    K: Resource + DeserializeOwned + Clone + Debug,
{
    let others = object.finalizers.iter().flatten().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
    let finalizers: Vec<&str> = others.chain(present.then_some(FINALIZER)).collect();
    let patch = json!({ "metadata": { "resourceVersion": object.resource_version, "finalizers": finalizers } });
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
    let patched = bounded(Isolated::api(api).patch(name(object), &params, &Patch::Merge(patch))).await;
    unless_outdated(patched.and_then(Isolated::into_answer))
}

/// Reads an object straight from the API server. `None` if it does not exist.
pub(crate) async fn read<K>(api: &Api<K>, name: &str) -> Result<Option<K>, Problem>
where
    K: Resource + DeserializeOwned + Clone + Debug,
{
    unless_outdated(bounded(Isolated::api(api).get(name)).await.and_then(Isolated::into_answer))
}

/// Replaces an object that has a `resourceVersion`, pinned to it, and creates one that has none.
pub(crate) async fn save<K>(api: &Api<K>, object: &K) -> kube::Result<K>
where
    K: Resource + Serialize + DeserializeOwned + Clone,
{
    let (requests, params) = (Request::new(api.resource_url()), PostParams::default());
    let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
    let request = match object.meta().resource_version {
        Some(_) => requests.replace(name(object.meta()), &params, body),
        None => requests.create(&params, body),
    };
    // `Api::replace` would log the whole answer, a Secret's data included, if it failed to decode it.
    let client = api.clone().into_client();
    bounded(client.request(request.map_err(kube::Error::BuildRequest)?)).await.and_then(Isolated::into_answer)
}

/// Gives a request to the API server a deadline. The client itself limits only silence, for the sake of watches.
pub(crate) async fn bounded<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let timed_out = |_| Err(kube::Error::Service(Box::new(io::Error::from(io::ErrorKind::TimedOut))));
    tokio::time::timeout(TIMEOUT, request).await.unwrap_or_else(timed_out)
}

pub(crate) fn api_problem(error: &kube::Error) -> Problem {
    match error {
        kube::Error::Api(status) => {
            Problem::new(Reason::KubernetesError, format!("the API server said: {}", status.message))
        }
        kube::Error::SerdeError(cause) => Problem::new(Reason::KubernetesError, cause.to_string()),
        other => Problem::new(Reason::KubernetesError, format!("the API server did not answer: {other}")),
    }
}

fn unless_outdated<K>(answer: kube::Result<K>) -> Result<Option<K>, Problem> {
    match answer {
        Ok(object) => Ok(Some(object)),
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(None),
        Err(error) => Err(api_problem(&error)),
    }
}

fn name(object: &ObjectMeta) -> &str {
    object.name.as_deref().unwrap_or_default()
}
