//! Reconciles one RecordKind: accepts or refuses its spec, keeps its typed CRD, and holds it while it has Records.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DeleteParams, DynamicObject, PostParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde_json::Value;

use super::served;
use crate::api::v1alpha1::{RecordKind, RecordKindSpec, RecordKindStatus, TypedResource};
use crate::api::{Decoded, InfoReason, ObjectName, Problem, Reason, annotation};
use crate::operator::Operator;
use crate::operator::record::desired_value;
use crate::operator::world::Topic;
use crate::record::kind::{spec_of, status_of};
use crate::record::{Definition, RecordObject, crd};
use crate::runtime::Next;
use crate::runtime::status::{self, api_problem, bounded};
use crate::schema::breaking_edit;

const RECHECK_CONFLICT: Duration = Duration::from_secs(10);

pub(super) async fn reconcile(operator: Arc<Operator>, name: ObjectName) -> Result<Next, Problem> {
    let Some(object) = operator.kinds.get(&name).filter(|_| operator.is_default_shard()) else {
        return Ok(Next::OnChange);
    };
    if !operator.context.fence.is_open() {
        return Err(Problem::new(Reason::NotLeading, "this operator no longer holds its lease"));
    }
    let (api, terminating) = (super::api(&operator), object.metadata.deletion_timestamp.is_some());
    if !status::has_finalizer(&object.metadata) {
        if !terminating {
            status::set_finalizer(&api, &object.metadata, true).await?;
        }
        return Ok(Next::OnChange);
    }
    let previous = status_of(&object);
    let spec = spec_of(&object);
    let suspended = spec.as_ref().is_ok_and(|spec| spec.suspend);
    let records = {
        let world = operator.world.lock();
        let live = world.subscribers(Topic::Kind(&name.name)).filter(|slot| slot.is_live());
        live.map(|slot| slot.object.clone()).collect()
    };
    let mut kind = Reconciler {
        operator: &operator,
        object: &object,
        name: &name.name,
        records,
        accepted: previous.accepted.clone(),
    };

    let outcome = match spec {
        _ if terminating && !kind.records.is_empty() => Err(Problem::new(
            Reason::RecordsRemain,
            format!("Records of this kind that remain: {}. They are still served; delete them", kind.records.len()),
        )),
        Ok(spec) if suspended => {
            let unchanged = !terminating && kind.accepted == Some(RecordKindSpec { suspend: false, ..spec });
            if unchanged {
                Ok(())
            } else {
                Err(Problem::new(Reason::Suspended, "a change waits while spec.suspend is set"))
            }
        }
        _ if terminating => {
            kind.remove_crd(kind.accepted.as_ref().or(spec.as_ref().ok()).and_then(|spec| spec.resource.as_ref()))
                .await?;
            status::set_finalizer(&api, &object.metadata, false).await?;
            return Ok(Next::OnChange);
        }
        Ok(spec) => kind.accept(spec).await,
        Err(problem) => Err(problem),
    };
    if let Some(problem) = outcome.as_ref().err().filter(|problem| problem.reason == Reason::KubernetesError) {
        return Err(problem.clone());
    }

    let ready = outcome.as_ref().map(|()| (InfoReason::Accepted, "Records are served by this spec"));
    let next = RecordKindStatus {
        observation: previous.observation.next(&object.metadata, Timestamp::now()).suspended(suspended).ready(ready),
        keys: kind.accepted.as_ref().and_then(|spec| Definition::new(kind.name, spec).ok()).map(|kind| kind.pattern()),
        accepted: kind.accepted,
    };
    let resource = ApiResource::erase::<RecordKind>(&());
    if next != previous && status::write(&api, &resource, &object.metadata, &next).await?.is_some() {
        operator.context.events.transition(|| object.object_ref(&resource), &previous.observation, &next.observation);
    }
    // Someone else's CRD is not watched, so its going has to be looked for.
    let blocked = outcome.is_err_and(|problem| problem.reason == Reason::CrdConflict);
    Ok(if blocked { Next::After(RECHECK_CONFLICT) } else { Next::OnChange })
}

struct Reconciler<'a> {
    operator: &'a Operator,
    object: &'a Decoded,
    name: &'a str,
    records: Vec<Arc<RecordObject>>,
    accepted: Option<RecordKindSpec>,
}

impl Reconciler<'_> {
    /// Makes `spec` the accepted one if it harms no Record. If not, the last good one stays in force.
    async fn accept(&mut self, spec: RecordKindSpec) -> Result<(), Problem> {
        let verdict = self.check_edit(&spec).await;
        let Some(in_force) = verdict.is_ok().then_some(spec).or_else(|| self.accepted.clone()) else { return verdict };
        let superseded = self.accepted.as_ref().and_then(|old| old.resource.as_ref());
        self.remove_crd(superseded.filter(|old| Some(*old) != in_force.resource.as_ref())).await?;
        let served = self.keep_crd(&in_force).await;
        // Generic Records do not need the CRD, so only a schema that the API server refuses holds an edit back. A first
        // spec is in force either way, and accepting it is what guards its grammar.
        let refused = served
            .as_ref()
            .is_err_and(|problem| [Reason::InvalidSchema, Reason::KubernetesError].contains(&problem.reason));
        if !refused || self.accepted.is_none() {
            self.accepted = Some(in_force);
        }
        verdict.and(served)
    }

    async fn check_edit(&self, spec: &RecordKindSpec) -> Result<(), Problem> {
        let new = Definition::new(self.name, spec)?;
        let Some(old) = self.accepted.as_ref().filter(|old| *old != spec && !self.records.is_empty()) else {
            return Ok(());
        };
        let count = self.records.len();
        if (&old.qualifiers, old.split) != (&spec.qualifiers, spec.split) {
            let message = format!(
                "qualifiers and split cannot change while Records exist ({count} do): undo the edit, or use a new kind"
            );
            return Err(Problem::new(Reason::GrammarInUse, message));
        }
        let typed = self.records.iter().filter(|record| record.id.resource() != RecordObject::GENERIC).count();
        if old.resource != spec.resource && typed > 0 {
            let message =
                format!("resource cannot change while objects of it exist ({typed} do): undo the edit, or delete them");
            return Err(Problem::new(Reason::ResourceInUse, message));
        }

        let generation = self.object.metadata.generation.unwrap_or_default().to_string();
        if self.object.annotations().get(annotation::FORCE_SCHEMA) == Some(&generation) {
            return Ok(());
        }
        let Some(harm) = self.harm(old, spec, &new).await? else { return Ok(()) };
        let remedy = format!("undo the edit, or annotate with {}={generation}", annotation::FORCE_SCHEMA);
        Err(Problem::new(Reason::BreakingSchema, format!("{harm}. The last good schema stays in force: {remedy}")))
    }

    /// What an edit of the value's schema would do to existing Records.
    async fn harm(
        &self,
        old: &RecordKindSpec,
        spec: &RecordKindSpec,
        new: &Definition,
    ) -> Result<Option<String>, Problem> {
        let schema = |spec: &RecordKindSpec| spec.schema.as_ref().and_then(|schemas| schemas.spec.clone());
        let (before, after) = (schema(old), schema(spec));
        if before == after {
            return Ok(None);
        }
        let old_definition = Definition::new(self.name, old).ok();
        for record in self.records.iter().filter(|record| !record.spec.observe_only) {
            let Ok(mut composed) = desired_value(self.operator, record).await? else { continue };
            let fitted =
                old_definition.as_ref().is_none_or(|old| old.admit(record, &mut composed.value.clone()).is_ok());
            if let (true, Err(misfit)) = (fitted, new.admit(record, &mut composed.value)) {
                return Ok(Some(format!("for {} {misfit}", record.id)));
            }
        }
        // Generic Records are neither pruned nor defaulted, so a first schema changes nothing that they store.
        let applies = before.is_some() || old.resource.is_some();
        Ok(after.filter(|_| applies).and_then(|after| breaking_edit(&before.unwrap_or(Value::Null), &after, "")))
    }

    fn crds<K: Resource<DynamicType = ApiResource>>(&self) -> Api<K> {
        Api::all_with(self.operator.context.client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()))
    }

    async fn keep_crd(&self, spec: &RecordKindSpec) -> Result<(), Problem> {
        let Some(resource) = &spec.resource else { return Ok(()) };
        if !self.operator.options.typed_resources {
            let message = "typed resources are off in this install: use generic Records, or set typedResources.enabled";
            return Err(Problem::new(Reason::TypedResourcesDisabled, message));
        }
        let (name, wanted) = (crd::name(resource), crd::build(self.name, spec, resource));
        let waiting = |what: &str| Err(Problem::new(Reason::CrdNotReady, format!("the CRD {name} {what}")));
        let conflict =
            |why: &str| Err(Problem::new(Reason::CrdConflict, format!("the CRD {name} {why}: choose other names")));
        match status::read(&self.crds::<Decoded>(), &name).await? {
            Some(found) if served::made_for(&found) != Some(self.name) => {
                conflict("exists, and was not made for this kind")
            }
            Some(found) if found.metadata.deletion_timestamp.is_some() => {
                waiting("is being deleted, and will be made again")
            }
            Some(found) if served::is_current(&found, &wanted) => match served::condition(&found, "NamesAccepted") {
                Some((false, why)) => conflict(&format!("was refused its names ({why})")),
                _ if served::served(&found).is_some() => Ok(()),
                _ => waiting("is not established yet"),
            },
            found => {
                self.write_crd(&name, wanted, found.as_ref()).await?;
                waiting("has just been written")
            }
        }
    }

    async fn write_crd(&self, name: &str, wanted: Value, found: Option<&Decoded>) -> Result<(), Problem> {
        let invalid =
            |why: String| Problem::new(Reason::InvalidSchema, format!("the API server refuses the CRD: {why}"));
        let mut crd: DynamicObject = serde_json::from_value(wanted).map_err(|error| invalid(error.to_string()))?;
        let (api, params) = (self.crds::<DynamicObject>(), PostParams::default());
        let written = match found {
            None => bounded(api.create(&params, &crd)).await,
            Some(found) => {
                crd.metadata.resource_version = found.resource_version();
                bounded(api.replace(name, &params, &crd)).await
            }
        };
        written.map(drop).map_err(|error| match &error {
            kube::Error::Api(status) if matches!(status.code, 400 | 422) => invalid(status.message.clone()),
            other => api_problem(other),
        })
    }

    async fn remove_crd(&self, resource: Option<&TypedResource>) -> Result<(), Problem> {
        let Some(name) = resource.filter(|_| self.operator.options.typed_resources).map(crd::name) else {
            return Ok(());
        };
        let api = self.crds::<Decoded>();
        let own = status::read(&api, &name).await?.filter(|found| served::made_for(found) == Some(self.name));
        if let Some(own) = own.filter(|own| own.metadata.deletion_timestamp.is_none()) {
            let params =
                DeleteParams::default().preconditions(Preconditions { uid: own.uid(), resource_version: None });
            bounded(self.crds::<DynamicObject>().delete(&name, &params)).await.map_err(|error| api_problem(&error))?;
        }
        Ok(())
    }
}
