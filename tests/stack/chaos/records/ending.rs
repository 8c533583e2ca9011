//! What is left once the faults and the workload have stopped.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use kube::api::ListParams;
use tokio::time::sleep;

use super::check::{disagreements, growth};
use super::history::{Event, History, Resources, State};
use super::witness::{content, shown};
use super::workload::{KINDS, keys};
use crate::chaos::stage::Stage;
use crate::harness::{DEADLINE, eventually};

const PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn await_agreement(stage: &Stage, history: &History) {
    let last_fault = Instant::now();
    let reached = last_seen(async || read_state(stage).await, |state| disagreements(state).is_empty()).await;
    history.push(Event::Ended { state: reached, after: last_fault.elapsed() });
}

pub(super) async fn count_again(stage: &Stage, history: &History, before: Resources) {
    // NATS keeps a consumer for some seconds after its client has gone.
    let counted = last_seen(async || count(stage).await, |counted| growth(before, *counted).is_empty()).await;
    history.push(Event::Counted { before, after: counted });
}

/// The first reading that is good, or the last one before the deadline. The checker is the judge of it.
async fn last_seen<T>(read: impl AsyncFn() -> Result<T>, is_good: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let reading = eventually("the servers answer", &read).await;
        if is_good(&reading) || began.elapsed() > DEADLINE {
            return reading;
        }
        sleep(PAUSE).await;
    }
}

async fn read_state(stage: &Stage) -> Result<State> {
    let records = stage.records().list(&ListParams::default()).await?.iter().map(shown).collect();
    let halves = keys().flat_map(|key| [format!("{key}.spec"), format!("{key}.status")]);
    let entries = try_join_all(halves.map(async |key| stage.bucket.read_entry(&key).await)).await?;
    let live = entries.iter().flatten().filter(|entry| entry.value.is_some());
    Ok(State { records, keys: live.map(|entry| (entry.key.clone(), (entry.revision.get(), content(entry)))).collect() })
}

/// What is in use once the operator and each worker have their one consumer.
pub(super) async fn resources(stage: &Stage) -> Resources {
    eventually("everyone watches the bucket", async || {
        let counted = count(stage).await?;
        ensure!(counted.consumers == 1 + KINDS.len() as u64, "{counted:?}");
        Ok(counted)
    })
    .await
}

async fn count(stage: &Stage) -> Result<Resources> {
    let metrics = stage.operators[stage.leader().await].get("/metrics").await?;
    let gauge = |name: &str| metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    let mut counted = Resources {
        tasks: gauge("splitkey_tasks").context("no count of tasks")?,
        descriptors: gauge("process_open_fds").context("no count of descriptors")?,
        ..Resources::default()
    };
    for node in &stage.nats.nodes {
        counted.connections += node.monitor("/varz").await?["connections"].as_u64().context("no connections")?;
        counted.consumers += node.monitor("/jsz").await?["consumers"].as_u64().context("no consumers")?;
    }
    Ok(counted)
}
