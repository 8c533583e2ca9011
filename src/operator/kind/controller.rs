//! Reconciles one RecordKind: accepts or refuses its spec, keeps its typed CRD, and holds it while it has Records.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::api::ApiResource;
use kube::{Api, Resource, ResourceExt};

use super::crds::Crds;
use super::values;
use crate::api::v1alpha1::{RecordKind, RecordKindSpec, RecordKindStatus};
use crate::api::{Decoded, InfoReason, ObjectName, Problem, Reason, annotation};
use crate::lifecycle::RecordId;
use crate::operator::shared::Operator;
use crate::record::kind::{spec_of, status_of};
use crate::record::{Definition, KindEdit};
use crate::runtime::{Next, status};

/// How often a refusal is looked at again whose end no watch reports. Someone else's CRD is not watched, and a value
/// may come to fit through a ConfigMap, a binding or a rollout, in any shard.
const RECHECK: Duration = Duration::from_secs(10);
/// A kind with many Records waits this many times as long as it took to check them, up to a limit.
const REST_FACTOR: u32 = 20;
const MAX_RECHECK: Duration = Duration::from_mins(1);

pub(super) fn api(operator: &Operator) -> Api<Decoded> {
    Api::all_with(operator.context.client.clone(), &ApiResource::erase::<RecordKind>(&()))
}

pub(super) async fn reconcile(operator: Arc<Operator>, name: ObjectName) -> Result<Next, Problem> {
    let Some(object) = operator.kinds.get(&name).filter(|_| operator.options.shard.is_none()) else {
        return Ok(Next::OnChange);
    };
    if !operator.context.leadership.is_held() {
        return Err(Problem::new(Reason::NotLeading, "this operator no longer holds its lease"));
    }
    let (api, terminating) = (api(&operator), object.metadata.deletion_timestamp.is_some());
    if !status::has_finalizer(&object.metadata) {
        if !terminating {
            status::set_finalizer(&api, &object.metadata, true).await?;
        }
        return Ok(Next::OnChange);
    }
    let (previous, spec) = (status_of(&object), spec_of(&object));
    let suspended = spec.as_ref().is_ok_and(|spec| spec.suspend);
    let mut kind = Reconciler {
        operator: &operator,
        object: &object,
        crds: Crds::new(&operator, &name.name),
        records: operator.read(|index| index.ids_of_kind(&name.name)),
        accepted: previous.accepted.clone(),
    };

    let began = Instant::now();
    let outcome = match spec {
        _ if terminating && !kind.records.is_empty() => {
            let count = kind.records.len();
            let message = format!("Records of this kind that remain: {count}. They are still served; delete them");
            kind.undo_edits().await.and(Err(Problem::new(Reason::RecordsRemain, message)))
        }
        Ok(spec) if suspended => {
            let unchanged = !terminating && kind.accepted == Some(RecordKindSpec { suspend: false, ..spec });
            let waits = || Problem::new(Reason::Suspended, "a change waits while spec.suspend is set");
            kind.undo_edits().await.and(unchanged.then_some(()).ok_or_else(waits))
        }
        _ if terminating => {
            let spec = kind.accepted.as_ref().or(spec.as_ref().ok());
            kind.crds.remove(spec.and_then(|spec| spec.resource.as_ref())).await?;
            status::set_finalizer(&api, &object.metadata, false).await?;
            return Ok(Next::OnChange);
        }
        Ok(spec) => kind.accept(spec).await,
        Err(problem) => kind.undo_edits().await.and(Err(problem)),
    };
    if let Some(problem) = outcome.as_ref().err().filter(|problem| problem.reason == Reason::KubernetesError) {
        return Err(problem.clone());
    }

    let ready = outcome.as_ref().map(|()| (InfoReason::Accepted, "Records are served by this spec"));
    let next = RecordKindStatus {
        observation: previous.observation.next(&object.metadata, Timestamp::now()).suspended(suspended).ready(ready),
        keys: kind
            .accepted
            .as_ref()
            .and_then(|spec| Definition::accepted(&name.name, spec).ok())
            .map(|it| it.pattern()),
        accepted: kind.accepted,
    };
    let resource = ApiResource::erase::<RecordKind>(&());
    if next != previous && status::write(&api, &resource, &object.metadata, &next).await?.is_some() {
        operator.context.events.transition(|| object.object_ref(&resource), &previous.observation, &next.observation);
    }
    match outcome {
        Err(problem) if [Reason::CrdConflict, Reason::BreakingSchema].contains(&problem.reason) => {
            Ok(Next::After((began.elapsed() * REST_FACTOR).clamp(RECHECK, MAX_RECHECK)))
        }
        Err(problem) if problem.reason == Reason::CrdRefused => Err(problem),
        _ => Ok(Next::OnChange),
    }
}

struct Reconciler<'a> {
    operator: &'a Operator,
    object: &'a Decoded,
    crds: Crds<'a>,
    records: Vec<RecordId>,
    accepted: Option<RecordKindSpec>,
}

impl Reconciler<'_> {
    /// Makes `spec` the accepted one if it harms no Record. If not, the last good one stays in force.
    async fn accept(&mut self, spec: RecordKindSpec) -> Result<(), Problem> {
        let verdict = self.check_edit(&spec).await;
        let Some(in_force) = verdict.is_ok().then_some(spec).or_else(|| self.accepted.clone()) else { return verdict };
        let superseded = self.accepted.as_ref().and_then(|old| old.resource.as_ref());
        self.crds.remove(superseded.filter(|old| Some(*old) != in_force.resource.as_ref())).await?;
        let served = self.crds.ensure(&in_force).await;
        // Generic Records do not need the CRD, so only a CRD that the API server refuses holds an edit back. A first
        // spec is in force either way, and accepting it is what guards its grammar.
        let refusals = [Reason::InvalidSchema, Reason::CrdRefused, Reason::KubernetesError];
        if self.accepted.is_some() && served.as_ref().is_err_and(|problem| refusals.contains(&problem.reason)) {
            return verdict.and(served).and(self.undo_edits().await);
        }
        self.accepted = Some(in_force);
        verdict.and(served)
    }

    /// Puts back the accepted spec's CRD if it was edited by hand. Its objects are not served until then.
    async fn undo_edits(&self) -> Result<(), Problem> {
        let Some(accepted) = &self.accepted else { return Ok(()) };
        self.crds.undo_edits(accepted).await
    }

    async fn check_edit(&self, spec: &RecordKindSpec) -> Result<(), Problem> {
        let edit = KindEdit {
            name: self.object.metadata.name.as_deref().unwrap_or_default(),
            old: self.accepted.as_ref(),
            new: spec,
            generation: self.object.metadata.generation.unwrap_or_default(),
            forced: self.object.annotations().get(annotation::FORCE_SCHEMA).map(String::as_str),
            records: &self.records,
        };
        edit.check()?;
        if edit.checks_values() {
            values::check(self.operator, &edit).await?;
        }
        edit.check_schema()
    }
}
