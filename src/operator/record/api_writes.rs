//! A Record's writes to the API server: its finalizer and its status.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::watch;
use crate::api::{Problem, Reason, SYNCED};
use crate::index::{Now, Source, Wake};
use crate::lifecycle::RecordId;
use crate::operator::shared::Operator;
use crate::operator::typed_crd::RecordResource;
use crate::record::CompactStatus;
use crate::runtime::{Next, status};

/// A watch that is being set up again slows writes down, and does not stop them.
const MAX_ECHO_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn finalizer(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let due = operator.read(|index| index.finalizer_write(&id));
    let Some(((metadata, present), resource)) = due.zip(watch::resource_of(&operator, &id)) else {
        return Ok(Next::OnChange);
    };
    operator.metrics.api_writes.with_label_values(&["finalizer"]).inc();
    if let Some(object) = status::set_finalizer(&watch::api(&operator, &resource, &id), &metadata, present).await? {
        let echo = echo_of(&resource, object.metadata.resource_version.as_deref());
        watch::ingest(&operator, &resource, object, Source::Response);
        echo.await;
    }
    Ok(Next::OnChange)
}

pub(super) async fn status(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let Some(resource) = watch::resource_of(&operator, &id) else { return Ok(Next::OnChange) };
    let write = match operator.update_with(|index| (index.begin_status_write(&id, Now::from_clocks()), Wake::default()))
    {
        Ok(write) => write,
        Err(wait) => return Ok(wait.map_or(Next::OnChange, Next::After)),
    };
    operator.metrics.api_writes.with_label_values(&["status"]).inc();
    let api = watch::api(&operator, &resource, &id);
    let Some(version) = status::write(&api, &resource.api_resource, &write.metadata, &write.status).await? else {
        return Ok(Next::OnChange);
    };
    let (before, after) = (&write.before, &write.status);
    operator.context.events.transition(|| write.object.reference(), before.observation(), after.observation());
    if conflict(after).is_some() && conflict(after) != conflict(before) {
        operator.metrics.conflicts.with_label_values(&["halted"]).inc();
    }
    let echo = echo_of(&resource, Some(&version));
    operator.update(|index| index.status_written(&write, version));
    echo.await;
    Ok(Next::OnChange)
}

/// Resolves once the watch has reported a write, which keeps its place in the queue until then.
///
/// A busy API server answers writes faster than it reports them. Without this its watch would fall ever further behind
/// a backlog of them, and with it a user's next edit.
fn echo_of(resource: &RecordResource, version: Option<&str>) -> impl Future<Output = ()> + use<> {
    let version = version.and_then(|version| version.parse().ok()).unwrap_or_default();
    let mut watched_to = resource.watched_to.subscribe();
    async move { drop(timeout(MAX_ECHO_WAIT, watched_to.wait_for(|watched| *watched >= version)).await) }
}

/// Lets a change of `Online` into the status, behind all other writes. One that has been undone meanwhile costs none.
pub(super) async fn presence(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    operator.queues.api_writes_caught_up().await;
    operator.update(|index| index.update_presence(&id, Now::from_clocks()));
    Ok(Next::OnChange)
}

fn conflict(status: &CompactStatus) -> Option<&str> {
    let synced = status.observation().condition(SYNCED)?;
    (synced.reason == Reason::Conflict.as_str()).then_some(&synced.message)
}
