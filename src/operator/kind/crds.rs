//! Creates, updates and deletes the typed CRD of one RecordKind.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DeleteParams, DynamicObject, PostParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde_json::Value;

use crate::api::v1alpha1::{RecordKindSpec, TypedResource};
use crate::api::{Decoded, Problem, Reason};
use crate::operator::shared::Operator;
use crate::operator::typed_crd::{self, WRITTEN_GENERATION};
use crate::record::crd;
use crate::runtime::status::{self, api_problem, bounded};

pub(super) struct Crds<'a> {
    operator: &'a Operator,
    /// The name of the RecordKind.
    kind: &'a str,
}

impl<'a> Crds<'a> {
    pub(super) fn new(operator: &'a Operator, kind: &'a str) -> Self {
        Self { operator, kind }
    }

    fn api<K: Resource<DynamicType = ApiResource>>(&self) -> Api<K> {
        Api::all_with(self.operator.context.client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()))
    }

    /// The resource's CRD, if splitkey made it for this kind and it is not being deleted.
    async fn read_own(&self, resource: Option<&TypedResource>) -> Result<Option<Decoded>, Problem> {
        let Some(resource) = resource.filter(|_| self.operator.options.typed_resources) else { return Ok(None) };
        let found = status::read(&self.api::<Decoded>(), &crd::name(resource)).await?;
        Ok(found.filter(|it| typed_crd::made_for(it) == Some(self.kind) && it.metadata.deletion_timestamp.is_none()))
    }

    /// Makes the CRD what `spec` asks for. `Ok` means that it is, and is being served.
    pub(super) async fn ensure(&self, spec: &RecordKindSpec) -> Result<(), Problem> {
        let Some(resource) = &spec.resource else { return Ok(()) };
        if !self.operator.options.typed_resources {
            let message = "typed resources are off in this install: use generic Records, or set typedResources.enabled";
            return Err(Problem::new(Reason::TypedResourcesDisabled, message));
        }
        let (name, wanted) = (crd::name(resource), crd::build(self.kind, spec, resource));
        let waiting = |what: &str| Err(Problem::new(Reason::CrdNotReady, format!("the CRD {name} {what}")));
        let conflict =
            |why: &str| Err(Problem::new(Reason::CrdConflict, format!("the CRD {name} {why}: choose other names")));
        match status::read(&self.api::<Decoded>(), &name).await? {
            Some(found) if typed_crd::made_for(&found) != Some(self.kind) => {
                conflict("exists, and was not made for this kind")
            }
            Some(found) if found.metadata.deletion_timestamp.is_some() => {
                waiting("is being deleted, and will be made again")
            }
            Some(found) if typed_crd::is_current(&found, &wanted) => {
                match typed_crd::condition(&found, "NamesAccepted") {
                    Some((false, why)) => conflict(&format!("was refused its names ({why})")),
                    _ if typed_crd::established(&found).is_some() => Ok(()),
                    _ => waiting("is not established yet"),
                }
            }
            found => {
                self.write(wanted, found.as_ref()).await?;
                // One that is served already goes on being served, as across an upgrade of splitkey.
                let served = found.as_ref().and_then(typed_crd::established);
                if served.is_some_and(|(served, _)| served.kind == resource.kind) {
                    Ok(())
                } else {
                    waiting("has just been written")
                }
            }
        }
    }

    /// Writes the CRD again if someone has edited it, and changes nothing otherwise.
    pub(super) async fn undo_edits(&self, spec: &RecordKindSpec) -> Result<(), Problem> {
        let edited = self.read_own(spec.resource.as_ref()).await?.filter(|found| !typed_crd::is_unedited(found));
        let Some((found, resource)) = edited.zip(spec.resource.as_ref()) else { return Ok(()) };
        self.write(crd::build(self.kind, spec, resource), Some(&found)).await
    }

    pub(super) async fn remove(&self, resource: Option<&TypedResource>) -> Result<(), Problem> {
        let Some(own) = self.read_own(resource).await? else { return Ok(()) };
        let params = DeleteParams::default().preconditions(Preconditions { uid: own.uid(), resource_version: None });
        let deleted = bounded(self.api::<DynamicObject>().delete(&own.name_any(), &params)).await;
        deleted.map(drop).map_err(|error| api_problem(&error))
    }

    /// Creates the CRD, or replaces the one that was found, and notes on it the generation that this gives it.
    async fn write(&self, wanted: Value, found: Option<&Decoded>) -> Result<(), Problem> {
        // Only a new spec raises the generation. While the note is wrong, the CRD passes for one that was edited.
        let is_raised = found.is_none_or(|found| !typed_crd::has_spec_of(found, &wanted));
        let expected = found.and_then(|found| found.metadata.generation).unwrap_or_default() + i64::from(is_raised);
        let mut crd: DynamicObject = serde_json::from_value(wanted)
            .map_err(|error| Problem::new(Reason::InvalidSchema, format!("no CRD can be made of it: {error}")))?;
        crd.metadata.resource_version = found.and_then(ResourceExt::resource_version);
        let written = self.send(&mut crd, expected).await?;
        // Whoever edited it may have put the spec back already.
        if let Some(actual) = written.metadata.generation.filter(|actual| *actual != expected) {
            crd.metadata.resource_version = written.resource_version();
            self.send(&mut crd, actual).await?;
        }
        Ok(())
    }

    async fn send(&self, crd: &mut DynamicObject, generation: i64) -> Result<DynamicObject, Problem> {
        crd.annotations_mut().insert(WRITTEN_GENERATION.to_owned(), generation.to_string());
        let (api, params) = (self.api::<DynamicObject>(), PostParams::default());
        let sent = match crd.metadata.resource_version {
            Some(_) => bounded(api.replace(&crd.name_any(), &params, crd)).await,
            None => bounded(api.create(&params, crd)).await,
        };
        sent.map_err(|error| match &error {
            // Someone else wrote it first, and the retry reads it again.
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => api_problem(&error),
            kube::Error::Api(status) if matches!(status.code, 400 | 413 | 422) => {
                Problem::new(Reason::InvalidSchema, format!("the API server refuses the CRD: {}", status.message))
            }
            _ => Problem::new(Reason::CrdRefused, format!("the CRD could not be written: {}", api_problem(&error))),
        })
    }
}
