//! Copies the bucket's specs and the Records' presence into the history.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::Value;
use splitkey::contract::Revision;
use splitkey::store::Entry;
use tokio::time::{sleep, timeout};

use super::devices::id_in;
use super::history::{self, Event, History, Version, Write};
use crate::chaos::stage::Stage;

const PAUSE: Duration = Duration::from_millis(300);

/// Reads from the stream's leader. A restore gives revisions out again, so after any doubt it reads all once more.
pub(super) async fn bucket(stage: &Stage, history: &History) -> ! {
    let (mut read_to, mut seen, mut specs) = (Revision::NONE, HashSet::new(), HashMap::new());
    loop {
        if !stage.bucket.info().await.is_ok_and(|info| info.is_some_and(|info| info.last_sequence >= read_to)) {
            read_to = Revision::NONE;
        }
        for entry in stage.bucket.poll(read_to).await.unwrap_or_default() {
            read_to = entry.revision;
            let write = write_in(&entry).inspect(|write| _ = specs.insert(entry.revision.get(), *write));
            let failed = failed_revision(&entry).and_then(|revision| specs.get(&revision));
            if let Some(write) = write.filter(|write| seen.insert((entry.revision, *write))) {
                history.push(Event::Written(write));
            } else if let Some(spec) = failed.filter(|spec| !spec.version.harms(spec.device)) {
                history.push(Event::FailedOnGood(spec.device));
            }
        }
        sleep(PAUSE).await;
    }
}

/// The spec revision that a status reports a failure of.
fn failed_revision(entry: &Entry) -> Option<u64> {
    let status: Value = serde_json::from_slice(entry.value.as_ref()?).ok()?;
    status["observedSpecRevision"].as_u64().filter(|_| status["state"] == "failed")
}

fn write_in(entry: &Entry) -> Option<Write> {
    let device = id_in(entry.key.strip_suffix(".spec")?)?;
    let value: Value = serde_json::from_slice(entry.value.as_ref()?).unwrap();
    let held = entry.headers.get("Splitkey-Fleet").unwrap().to_string();
    let mut parts = held.split('/').skip(2);
    Some(Write {
        device,
        version: Version::parse(value["version"].as_str().unwrap()).unwrap(),
        attempt: parts.next().unwrap().parse().unwrap(),
        step: parts.next().map(|step| step.parse().unwrap()),
        is_excused: parts.next() == Some("failing"),
    })
}

/// Lists the Records, since a watch would miss what follows a restore of etcd.
pub(super) async fn presence(stage: &Stage, history: &History) -> ! {
    let mut shown = HashMap::new();
    loop {
        let records = timeout(PAUSE * 10, stage.records().list(&ListParams::default())).await;
        for record in records.ok().and_then(Result::ok).into_iter().flatten() {
            let device = id_in(&record.name_any()).unwrap();
            let is_online = record.status.is_some_and(|status| status.observation.holds("Online"));
            if shown.insert(device, is_online) != Some(is_online) {
                history.push(Event::Online(device, is_online, history::now()));
            }
        }
        sleep(PAUSE * 3).await;
    }
}
