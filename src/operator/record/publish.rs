//! A Record's writes to the API server: its finalizer and its status.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::watch;
use crate::api::v1alpha1::RecordStatus;
use crate::api::{Problem, Reason, SYNCED};
use crate::lifecycle::RecordId;
use crate::operator::Operator;
use crate::operator::world::{Slot, Source};
use crate::runtime::{Next, status};

/// The least time between two writes that a worker's chatter causes, and between two that a changing source does.
const REPEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn finalizer(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let due = operator.world.lock().slot(&id).and_then(|slot| Some((slot.metadata(), slot.finalizer_due()?)));
    let Some(((metadata, present), resource)) = due.zip(watch::resource_of(&operator, &id)) else {
        return Ok(Next::OnChange);
    };
    operator.metrics.api_writes.with_label_values(&["finalizer"]).inc();
    if let Some(object) = status::set_finalizer(&resource.api(&operator, &id), &metadata, present).await? {
        resource.ingest(&operator, object, Source::Answer);
    }
    Ok(Next::OnChange)
}

pub(super) async fn status(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let Some(resource) = watch::resource_of(&operator, &id) else { return Ok(Next::OnChange) };
    let (object, metadata, before, status) = {
        let mut world = operator.world.lock();
        let due =
            world.slot(&id).is_some_and(|slot| slot.latest != slot.stored && slot.is_live() && world.serves(slot));
        let Some(slot) = world.slot_mut(&id).filter(|_| due) else { return Ok(Next::OnChange) };
        if let Some(wait) = pace(slot) {
            return Ok(Next::After(wait));
        }
        slot.sent = Some(slot.latest.clone());
        (slot.object.clone(), slot.metadata(), slot.stored.clone(), slot.latest.clone())
    };
    operator.metrics.api_writes.with_label_values(&["status"]).inc();
    let written = status::write(&resource.api(&operator, &id), &resource.api_resource, &metadata, &status).await?;
    let Some(version) = written else { return Ok(Next::OnChange) };

    operator.context.events.transition(|| object.reference(), &before.observation, &status.observation);
    if conflict(&status).is_some() && conflict(&status) != conflict(&before) {
        operator.metrics.conflicts.with_label_values(&["halted"]).inc();
    }
    let mut world = operator.world.lock();
    // The write was pinned, so it changed nothing but the status, and its echo need not be decoded.
    if let Some(slot) = world.slot_mut(&id).filter(|slot| slot.object.uid == object.uid && slot.is_older_than(&version))
    {
        (slot.resource_version, slot.stored, slot.sent) = (version, status.clone(), None);
    }
    world.wake_if_unsettled(&id);
    Ok(Next::OnChange)
}

/// How long to hold back a write. An edit, a new generation and the first answer to a spec are never held.
fn pace(slot: &mut Slot) -> Option<Duration> {
    let (latest, stored, times) = (&slot.latest, &slot.stored, &mut slot.times);
    let edited = latest.observation.observed_generation != stored.observation.observed_generation
        || latest.current.instance_id != stored.current.instance_id;
    let new_spec = latest.current.spec_revision != stored.current.spec_revision;
    if !edited {
        let last = if new_spec { &mut times.followed } else { &mut times.repeated };
        if let Some(wait) = last.and_then(|at| REPEAT_INTERVAL.checked_sub(at.elapsed())) {
            return Some(wait);
        }
        *last = Some(Instant::now());
    }
    if edited || new_spec {
        times.repeated = None;
    }
    None
}

fn conflict(status: &RecordStatus) -> Option<&str> {
    let synced = status.observation.condition(SYNCED)?;
    (synced.reason == Reason::Conflict.as_str()).then_some(&synced.message)
}
