//! Sends the requests of `kubectl apply` as dry runs, which the API server judges in full and does not store.

use anyhow::Result;
use kube::api::{ApiResource, GetParams, Patch, PatchParams, PostParams};
use kube::core::{Request, Status};
use serde_json::Value;

use super::apply;
use crate::cli::cluster::{Cluster, request};
use crate::cli::manifests::Manifest;
use crate::cli::output::warn;
use crate::contract::PlainJson;

pub(super) enum Verdict {
    Stored(Value),
    Refused(String),
    /// Why the API server cannot judge any object of this kind in this namespace.
    Unavailable(&'static str),
}

pub(super) struct DryRun<'a> {
    pub(super) cluster: &'a Cluster,
    /// The field manager of a server-side apply.
    pub(super) server_side_as: Option<&'a str>,
}

type Answer = Result<Value, Box<Status>>;

impl DryRun<'_> {
    pub(super) async fn apply(&self, manifest: &Manifest, resource: &ApiResource) -> Result<Verdict> {
        let namespace = manifest.object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        let requests = Request::new(self.cluster.api(resource, namespace).resource_url());
        let answer = match self.server_side_as {
            Some(manager) => self.server_side(&requests, manifest, manager).await?,
            None => self.client_side(&requests, manifest).await?,
        };
        Ok(answer.map_or_else(|status| verdict(&status), Verdict::Stored))
    }

    async fn client_side(&self, requests: &Request, Manifest { name, object, .. }: &Manifest) -> Result<Answer> {
        match self.send(requests.get(name, &GetParams::default())?).await? {
            Ok(live) => {
                let params = PatchParams::default().dry_run().validation_strict();
                self.send(requests.patch(name, &params, &Patch::Merge(apply::patch(object, &live)))?).await
            }
            Err(status) if status.code == 404 => {
                let params = PostParams { dry_run: true, field_manager: None };
                let mut create = requests.create(&params, serde_json::to_vec(&apply::creation(object))?)?;
                // kube has no parameter for it on a create.
                *create.uri_mut() = format!("{}&fieldValidation=Strict", create.uri()).parse()?;
                self.send(create).await
            }
            refusal => Ok(refusal),
        }
    }

    /// Flux and Argo CD take fields from other managers, so a conflict is only warned of.
    async fn server_side(&self, requests: &Request, manifest: &Manifest, manager: &str) -> Result<Answer> {
        let Manifest { origin, name, object, .. } = manifest;
        let params = PatchParams::apply(manager).dry_run().validation_strict();
        match self.send(requests.patch(name, &params, &Patch::Apply(object))?).await? {
            Err(status) if status.code == 409 && status.message.starts_with("Apply failed") => {
                warn(format_args!("{origin}: kubectl will need --force-conflicts: {}", status.message));
                self.send(requests.patch(name, &params.force(), &Patch::Apply(object))?).await
            }
            answer => Ok(answer),
        }
    }

    async fn send(&self, message: axum::http::Request<Vec<u8>>) -> Result<Answer> {
        let call = async {
            match self.cluster.client.request(message).await {
                Ok(PlainJson(object)) => Ok(Ok(object)),
                Err(kube::Error::Api(status)) => Ok(Err(status)),
                Err(error) => Err(error),
            }
        };
        Ok(request("a dry run", call).await?)
    }
}

fn verdict(status: &Status) -> Verdict {
    let is_about_namespace = status.details.as_ref().is_some_and(|details| details.kind == "namespaces");
    match status.code {
        // An admission policy or a quota may answer 403 too, and that is a refusal of the object.
        403 if status.message.contains(" is forbidden: User ") => Verdict::Unavailable("you may not write them"),
        404 if is_about_namespace => Verdict::Unavailable("the namespace does not exist"),
        404 => Verdict::Unavailable("their CRD is not served"),
        429 | 502..=504 => Verdict::Unavailable("the API server is too busy"),
        _ => Verdict::Refused(status.message.clone()),
    }
}
