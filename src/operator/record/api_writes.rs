//! A Record's writes to the API server: its finalizer and its status.

use std::sync::Arc;
use std::time::Instant;

use super::watch;
use crate::api::v1alpha1::RecordStatus;
use crate::api::{Problem, Reason, SYNCED};
use crate::index::{Now, Source, Wake};
use crate::lifecycle::RecordId;
use crate::operator::shared::Operator;
use crate::runtime::{Next, status};

pub(super) async fn finalizer(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let due = operator.read(|index| index.finalizer_write(&id));
    let Some(((metadata, present), resource)) = due.zip(watch::resource_of(&operator, &id)) else {
        return Ok(Next::OnChange);
    };
    operator.metrics.api_writes.with_label_values(&["finalizer"]).inc();
    if let Some(object) = status::set_finalizer(&watch::api(&operator, &resource, &id), &metadata, present).await? {
        watch::ingest(&operator, &resource, object, Source::Response);
    }
    Ok(Next::OnChange)
}

pub(super) async fn status(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let Some(resource) = watch::resource_of(&operator, &id) else { return Ok(Next::OnChange) };
    let write = match operator.update_with(|index| (index.begin_status_write(&id, Instant::now()), Wake::default())) {
        Ok(write) => write,
        Err(wait) => return Ok(wait.map_or(Next::OnChange, Next::After)),
    };
    operator.metrics.api_writes.with_label_values(&["status"]).inc();
    let api = watch::api(&operator, &resource, &id);
    let Some(version) = status::write(&api, &resource.api_resource, &write.metadata, &write.status).await? else {
        return Ok(Next::OnChange);
    };
    let (before, after) = (&write.before, &write.status);
    operator.context.events.transition(|| write.object.reference(), &before.observation, &after.observation);
    if conflict(after).is_some() && conflict(after) != conflict(before) {
        operator.metrics.conflicts.with_label_values(&["halted"]).inc();
    }
    operator.update(|index| index.status_written(&write, version));
    Ok(Next::OnChange)
}

/// Lets a change of `Online` into the status, behind all other writes. One that has been undone meanwhile costs none.
pub(super) async fn presence(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    operator.queues.api_writes_caught_up().await;
    operator.update(|index| index.update_presence(&id, Now::from_clocks()));
    Ok(Next::OnChange)
}

fn conflict(status: &RecordStatus) -> Option<&str> {
    let synced = status.observation.condition(SYNCED)?;
    (synced.reason == Reason::Conflict.as_str()).then_some(&synced.message)
}
