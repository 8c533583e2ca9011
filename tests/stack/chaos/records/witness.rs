//! Copies the bucket's entries and the Records' versions into the history.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::watcher;
use serde_json::Value;
use splitkey::api::v1alpha1::Record;
use splitkey::contract::Revision;
use splitkey::store::Entry;
use tokio::time::sleep;

use super::history::{Content, Event, History, Shown, Verdict};
use super::workload;
use crate::chaos::stage::Stage;

const PAUSE: Duration = Duration::from_millis(150);

/// Reads from the stream's leader, so that it adds no consumer. It misses only a deleted bucket's last moment.
pub(super) async fn bucket(stage: &Stage, history: &History) -> ! {
    let mut read_to = Revision::NONE;
    loop {
        for entry in stage.bucket.poll(read_to).await.unwrap_or_default() {
            read_to = entry.revision;
            history.push(Event::Stored { content: content(&entry), key: entry.key, revision: read_to.get() });
        }
        sleep(PAUSE).await;
    }
}

pub(super) fn content(entry: &Entry) -> Content {
    let header = |name: &str| entry.headers.get(name).map(ToString::to_string);
    let Some(value) = &entry.value else {
        let generation = header("Splitkey-Generation").map(|number| number.parse().unwrap());
        return Content::Tombstone(header("Splitkey-Uid").zip(generation));
    };
    let value: Value = serde_json::from_slice(value).unwrap();
    match value["serial"].as_u64() {
        Some(serial) => Content::Declared(serial),
        None if value["foreign"] == true => Content::Foreign,
        None => Content::Status,
    }
}

pub(super) async fn records(stage: &Stage, history: &History) -> ! {
    let mut events = pin!(watcher(stage.records(), watcher::Config::default()));
    loop {
        match events.next().await {
            Some(Ok(watcher::Event::Apply(record) | watcher::Event::InitApply(record))) => {
                history.push(Event::Shown(shown(&record)));
            }
            Some(Ok(_)) => {}
            Some(Err(_)) | None => sleep(PAUSE).await,
        }
    }
}

pub(super) fn desired_key(record: &Record) -> String {
    workload::key(&record.spec.kind, &record.name_any(), &record.spec.qualifiers["slot"])
}

pub(super) fn shown(record: &Record) -> Shown {
    let status = record.status.clone().unwrap_or_default();
    let is_current = status.observation.observed_generation == record.metadata.generation;
    let verdict = match status.observation.condition("Ready").filter(|_| is_current) {
        None => Verdict::Outdated,
        Some(ready) if ready.status == "True" => Verdict::Ready,
        Some(ready) => Verdict::NotReady(ready.reason.clone()),
    };
    Shown {
        name: record.name_any(),
        uid: record.uid().unwrap(),
        generation: record.metadata.generation.unwrap(),
        serial: record.spec.value.as_ref().unwrap()["serial"].as_u64().unwrap(),
        key: desired_key(record),
        terminating: record.metadata.deletion_timestamp.is_some(),
        claims: [&status.current].into_iter().chain(&status.old).filter_map(|claim| claim.key.clone()).collect(),
        revision: status.current.spec_revision.map(i64::cast_unsigned),
        bucket: status.current.bucket,
        verdict,
    }
}
