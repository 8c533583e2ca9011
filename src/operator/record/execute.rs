//! Carries out one step of a plan. Its effect reaches the planner only through the world.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::core::PartialObjectMeta;
use serde_json::json;
use tokio::time::Instant;
use tracing::debug;

use super::deliver::{Decision, Pass};
use super::intent::Prepared;
use super::watch;
use crate::api::{EventReason, Problem, Reason, TYPED_GROUP};
use crate::contract::{Form, Part, Revision};
use crate::lifecycle::{Cause, Half, InstanceId, KeyLocation, RecordId, Step, WriterHeaders};
use crate::operator::Operator;
use crate::operator::space::Handle;
use crate::operator::world::{Seen, Slot, Source};
use crate::record::{RecordObject, headers};
use crate::runtime::{Next, nats_problem, status};
use crate::store::ErrorKind;

/// After this many lost races the spec is deleted first, which stops a worker that keeps rewriting its status.
pub(super) const STATUS_DELETES: u8 = 3;
/// Two parties that each restore their own value would otherwise do so as fast as the network allows.
const REVERT_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn does_io(step: &Step) -> bool {
    matches!(step, Step::Verify(_) | Step::Write { .. } | Step::Answer { .. } | Step::Delete { .. })
}

pub(super) fn paced(slot: &mut Slot, step: Step) -> Decision {
    let contested =
        slot.times.contested.filter(|_| matches!(step, Step::Write { cause, .. } if cause.may_be_a_fight()));
    match contested.and_then(|at| REVERT_INTERVAL.checked_sub(at.elapsed())) {
        Some(wait) => Decision::Stop(Next::After(wait)),
        None => Decision::Take(step),
    }
}

pub(super) async fn take(pass: &mut Pass, prepared: &Prepared, step: Step) -> Result<(), Problem> {
    debug!(record = %pass.id, ?step, "taking a step");
    let object = &prepared.object;
    match step {
        Step::Verify(location) => verify(pass, object, location).await,
        Step::Write { location, instance, expected, cause } => {
            let change = Change {
                location: &location,
                half: Half::Spec,
                instance,
                expected,
                value: Some(prepared.body.clone()),
            };
            if publish(pass, object, change).await? == Outcome::Landed {
                note_write(pass, object, &location, cause, expected);
            }
            Ok(())
        }
        Step::Answer { location, instance, expected, spec } => {
            let value = Some(json!({ "observedSpecRevision": spec }).to_string().into());
            publish(pass, object, Change { location: &location, half: Half::Status, instance, expected, value })
                .await
                .map(drop)
        }
        Step::Delete { location, instance, expected, half } => {
            let outcome =
                publish(pass, object, Change { location: &location, half, instance, expected, value: None }).await?;
            match (half, outcome) {
                (Half::Status, Outcome::Lost) => pass.status_deletes_left = pass.status_deletes_left.saturating_sub(1),
                (Half::Status, Outcome::Denied) => pass.status_deletes_left = 0,
                _ => {}
            }
            if (half, outcome) == (Half::Spec, Outcome::Landed) && !object.is_terminating() {
                let message = format!("removed the old key {}", location.key);
                pass.operator.context.events.publish(object.reference(), EventReason::Replaced, &message);
            }
            Ok(())
        }
        Step::Idle | Step::Blocked(_) | Step::PersistStatus | Step::Finish => Ok(()),
    }
}

struct Change<'a> {
    location: &'a KeyLocation,
    half: Half,
    instance: InstanceId,
    expected: Revision,
    /// `None` deletes.
    value: Option<Bytes>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Outcome {
    Landed,
    Lost,
    /// The operator may not delete `.status`, which the next plan allows for.
    Denied,
}

async fn publish(pass: &mut Pass, object: &RecordObject, change: Change<'_>) -> Result<Outcome, Problem> {
    let Change { location, half, instance, expected, value } = change;
    let operator = pass.operator.clone();
    let handle = handle(&operator, location)?;
    let (bucket, key, part) = match (half, location.key.status()) {
        (Half::Status, Some(key)) => (&handle.status_bucket, key, Part::Status),
        _ if location.key.form() == Form::Atomic => (&handle.bucket, location.key.spec(), Part::Atomic),
        _ => (&handle.bucket, location.key.spec(), Part::Spec),
    };
    if !operator.context.fence.is_open() {
        return Err(Problem::new(Reason::NotLeading, "this operator no longer holds its lease"));
    }
    let mark = WriterHeaders { author: object.author(&operator.cluster), instance };
    let headers = headers::encode(&mark, part);
    let (operation, written) = match &value {
        None => ("delete", bucket.delete_entry(&key, expected, headers).await),
        Some(value) => (
            if half == Half::Spec { "spec" } else { "status" },
            bucket.write_entry(&key, expected, headers, value.clone()).await,
        ),
    };
    match written {
        Ok(revision) => {
            operator.metrics.bucket_writes.with_label_values(&[operation]).inc();
            let seen = Seen::new(&key, revision, value.as_deref(), Some(mark), Some(part));
            let mut world = operator.world.lock();
            // The feed's copy will be no news, so this is when others hear of it.
            if world.view_mut(&location.space, location.mode, &handle.id).is_some_and(|view| view.advance(&key, seen)) {
                world.wake_key(&location.space, &key, Some(&pass.id));
            }
            Ok(Outcome::Landed)
        }
        Err(error) if error.kind() == ErrorKind::Conflict => {
            operator.metrics.cas_conflicts.with_label_values(&[operation]).inc();
            verify(pass, object, location.clone()).await.map(|()| Outcome::Lost)
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied && half == Half::Status && value.is_none() => {
            Ok(Outcome::Denied)
        }
        Err(error) => Err(nats_problem(&error)),
    }
}

fn note_write(pass: &Pass, object: &RecordObject, location: &KeyLocation, cause: Cause, over: Revision) {
    let Operator { metrics, context, world, .. } = &*pass.operator;
    if let Some(slot) = world.lock().slot_mut(&pass.id) {
        if let Some(changed) = slot.times.changed.take() {
            metrics.apply_to_key.observe(changed.elapsed().as_secs_f64());
        }
        slot.times.written = Some(Instant::now());
        slot.times.contested = cause.may_be_a_fight().then(Instant::now);
    }
    let foreign = |outcome: &str, reason: EventReason| {
        metrics.conflicts.with_label_values(&[outcome]).inc();
        let message =
            format!("{} was written by someone else at revision {over}, and has been {outcome}", location.key);
        context.events.publish(object.reference(), reason, &message);
    };
    match cause {
        Cause::Create | Cause::Update | Cause::Repair => {}
        Cause::Adopt => {
            context.events.publish(object.reference(), EventReason::Adopted, &format!("took over {}", location.key))
        }
        Cause::Revert => foreign("reverted", EventReason::Conflict),
        Cause::Overwrite => foreign("overwritten", EventReason::Overwritten),
    }
}

pub(super) fn handle(operator: &Operator, location: &KeyLocation) -> Result<Arc<Handle>, Problem> {
    let world = operator.world.lock();
    let view = world.view(&location.space, location.mode);
    view.map(|view| view.handle.clone())
        .ok_or_else(|| Problem::new(Reason::NatsUnavailable, "the bucket was just lost"))
}

/// Reads the keys from the stream's leader, and then everything that the decision rests on from the API server. In
/// that order the object is at least as new as whatever wrote the key.
pub(super) async fn verify(pass: &mut Pass, object: &RecordObject, location: KeyLocation) -> Result<(), Problem> {
    let operator = &pass.operator.clone();
    pass.verified.remove(&location);
    let spec = read_from_leader(pass, &location, &location.key.spec()).await?;
    read_status(pass, &location).await?;

    let mark = spec.as_ref().and_then(|seen| seen.entry.writer.as_ref());
    let writer = mark.filter(|mark| mark.author.cluster == operator.cluster && mark.author.uid != object.uid);
    if let Some(writer) = writer {
        refresh(operator, &writer.author.record).await?;
    }
    refresh(operator, &object.id).await?;
    if !object.is_terminating() {
        object.config_maps().for_each(|name| operator.config_maps.forget(&name));
        for upstream in object.dependencies() {
            refresh(operator, &upstream).await?;
        }
    }
    pass.verified.insert(location, spec.map_or(Revision::NONE, |seen| seen.entry.revision));
    Ok(())
}

pub(super) async fn read_status(pass: &Pass, location: &KeyLocation) -> Result<(), Problem> {
    let Some(key) = location.key.status() else { return Ok(()) };
    read_from_leader(pass, location, &key).await.map(drop)
}

async fn read_from_leader(pass: &Pass, location: &KeyLocation, key: &str) -> Result<Option<Seen>, Problem> {
    let handle = handle(&pass.operator, location)?;
    let known = pass.operator.world.lock().view(&location.space, location.mode).map(|view| view.revision(key));
    let entry = handle.bucket.read_entry(key).await.map_err(|error| nats_problem(&error))?;
    let seen = entry.as_ref().map(Seen::of);
    let mut world = pass.operator.world.lock();
    let Some(view) = world.view_mut(&location.space, location.mode, &handle.id) else { return Ok(seen) };
    let before = view.revision(key);
    // The leader is believed even if it knows less, unless the feed has moved on since it was asked.
    if Some(before) == known {
        view.replace(key, seen.clone());
    } else if let Some(seen) = seen.clone() {
        view.advance(key, seen);
    }
    if view.revision(key) != before {
        world.wake_key(&location.space, key, Some(&pass.id));
    }
    Ok(seen)
}

/// Brings one Record up to date past the watch. Only the watch may add or remove one, so that has to be waited for.
async fn refresh(operator: &Operator, id: &RecordId) -> Result<(), Problem> {
    let Some(resource) = watch::resource_of(operator, id) else { return Ok(()) };
    let fresh = status::read(&resource.api(operator, id), id.name()).await?;
    let uid = fresh.as_ref().and_then(|fresh| fresh.metadata.uid.clone());
    if let Some(fresh) = fresh {
        resource.ingest(operator, fresh, Source::Answer);
    }
    if operator.world.lock().slot(id).map(|slot| &*slot.object.uid) == uid.as_deref() {
        return Ok(());
    }
    Err(Problem::new(Reason::Progressing, format!("the watch has yet to report the latest state of {id}")))
}

/// Asked of the API server itself, as the watch of CRDs may trail that of the objects which their deletion removes.
pub(super) async fn is_resource_departing(operator: &Operator, id: &RecordId) -> Result<bool, Problem> {
    let Some(resource) = watch::resource_of(operator, id).filter(|resource| resource.typed_kind.is_some()) else {
        return Ok(false);
    };
    let crds = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(operator.context.client.clone());
    let crd = status::read(&crds, &format!("{}.{TYPED_GROUP}", resource.api_resource.plural)).await?;
    Ok(crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()))
}
