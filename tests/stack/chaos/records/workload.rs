//! The people who apply Records, the foreign writer, and the workers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::select_all;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use splitkey::api::annotation::OVERWRITE_REVISION;
use splitkey::api::v1alpha1::Record;
use splitkey::contract::Kind;
use splitkey::store::{ConnectOptions, Worker, WorkerEvent};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::history::{Event, History, Serial, Verdict};
use super::witness::{desired_key, shown};
use crate::chaos::log::StageEvent;
use crate::chaos::stage::{Stage, open_bucket};
use crate::harness::Proxy;

/// Few Records and few keys for each, so that changes collide and keys come back into use.
pub(super) const NAMES: usize = 12;
pub(super) const KINDS: [&str; 2] = ["com.example.lamp", "com.example.door"];
const SLOTS: [&str; 2] = ["a", "b"];
const PACE: Duration = Duration::from_millis(200);

/// A Record's name tells its conflict policy, and is a part of its keys.
fn name(number: usize) -> String {
    format!("{}-{number}", if number.is_multiple_of(3) { "revert" } else { "halt" })
}

pub(super) fn halts(name_or_key: &str) -> bool {
    name_or_key.contains("halt-")
}

/// The values that the workers refuse, so that an answer is not always a confirmation.
pub(super) fn is_refused(serial: Serial) -> bool {
    serial.is_multiple_of(9)
}

pub(super) fn key(kind: &str, name: &str, slot: &str) -> String {
    format!("{}.{name}.{slot}", kind.replace('.', "_"))
}

/// Every key that a Record can ask for.
pub(super) fn keys() -> impl Iterator<Item = String> {
    (0..NAMES)
        .flat_map(|number| KINDS.into_iter().flat_map(move |kind| SLOTS.map(|slot| key(kind, &name(number), slot))))
}

#[derive(Clone, Copy)]
enum Action {
    Edit,
    Rename,
    Delete,
    WriteAsAStranger,
    /// The same at the moment of an edit, when only the compare-and-set can protect it.
    RaceAnEdit,
    Consent,
}

struct Turn<'a> {
    stage: &'a Stage,
    number: usize,
    serial: Serial,
    kind: &'static str,
    slot: &'static str,
}

pub(super) struct Workload {
    rng: StdRng,
    serial: Serial,
}

impl Workload {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), serial: 0 }
    }

    /// Makes changes until `other` is done. Requests go one at a time, and none is abandoned, so serials reach the API
    /// server in order.
    pub(super) async fn during<T>(&mut self, other: impl Future<Output = T>, stage: &Stage, history: &History) -> T {
        let done = CancellationToken::new();
        let changes = async {
            while done.run_until_cancelled(sleep(PACE)).await.is_some() {
                self.change(stage, history).await;
            }
        };
        tokio::join!(other.inspect(|_| done.cancel()), changes).0
    }

    async fn change(&mut self, stage: &Stage, history: &History) {
        use Action::{Consent, Delete, Edit, RaceAnEdit, Rename, WriteAsAStranger};
        let weighted = [(Edit, 45), (Rename, 16), (Delete, 9), (WriteAsAStranger, 2), (RaceAnEdit, 3), (Consent, 25)];
        let rng = &mut self.rng;
        self.serial += 1;
        let (kind, slot) = (*KINDS.choose(rng).unwrap(), *SLOTS.choose(rng).unwrap());
        let turn = Turn { stage, number: rng.random_range(0..NAMES), serial: self.serial, kind, slot };
        let action = weighted.choose_weighted(rng, |(_, weight)| *weight).unwrap().0;
        // A failure is the faults' doing, and the history shows whether the request took effect.
        drop(turn.take(action, history).await);
    }
}

impl Turn<'_> {
    async fn take(&self, action: Action, history: &History) -> Result<()> {
        let (api, name) = (self.stage.records(), name(self.number));
        let Some(record) = api.get_opt(&name).await? else { return self.apply(self.kind, self.slot).await };
        let edit = self.apply(&record.spec.kind, &record.spec.qualifiers["slot"]);
        match action {
            Action::Edit => edit.await,
            Action::Rename => self.apply(self.kind, self.slot).await,
            Action::Delete => Ok(api.delete(&name, &DeleteParams::default()).await.map(drop)?),
            Action::WriteAsAStranger => write_as_a_stranger(self.stage, &record).await,
            Action::RaceAnEdit => edit.await.and(write_as_a_stranger(self.stage, &record).await),
            Action::Consent => {
                let status = record.status.context("no status")?;
                let message = &status.observation.condition("Synced").context("no condition")?.message;
                let (_, advice) = message.split_once(&format!("{OVERWRITE_REVISION}=")).context("no conflict")?;
                let revision = advice.split(' ').next().unwrap();
                history.push(Event::Consented(revision.parse().unwrap()));
                let patch = Patch::Merge(json!({"metadata": {"annotations": {OVERWRITE_REVISION: revision}}}));
                Ok(api.patch(&name, &PatchParams::default(), &patch).await.map(drop)?)
            }
        }
    }

    async fn apply(&self, kind: &str, slot: &str) -> Result<()> {
        let name = name(self.number);
        let manifest = json!({
            "apiVersion": "splitkey.dev/v1alpha1",
            "kind": "Record",
            "metadata": {"name": name},
            "spec": {
                "spaceRef": {"name": "chaos"},
                "kind": kind,
                "qualifiers": {"device": name, "slot": slot},
                "value": {"serial": self.serial},
                "conflictPolicy": if halts(&name) { "Halt" } else { "Revert" },
                "adopt": !halts(&name),
                "deleteFirst": self.number % 4 == 1,
            },
        });
        self.stage.records().patch(&name, &PatchParams::apply("chaos"), &Patch::Apply(manifest)).await?;
        Ok(())
    }
}

/// A plain put, with no pin and no mark.
async fn write_as_a_stranger(stage: &Stage, record: &Record) -> Result<()> {
    let connection = stage.bucket.connection();
    let subject = stage.bucket.name().subject(&format!("{}.spec", desired_key(record)));
    // The client would keep it, and send it at any later time.
    ensure!(connection.is_connected());
    Ok(connection.client().publish(subject, json!({"foreign": true}).to_string().into()).await?)
}

pub(super) async fn overtake_when_asked(stage: &Stage) -> ! {
    loop {
        stage.writes_are_held.notified().await;
        drop(overtake(stage).await);
    }
}

/// Writes as a stranger to each Record whose last change the operator has yet to report on.
async fn overtake(stage: &Stage) -> Result<()> {
    let records = stage.records().list(&ListParams::default()).await?;
    for record in records.iter().filter(|record| shown(record).verdict == Verdict::Outdated) {
        write_as_a_stranger(stage, record).await?;
    }
    Ok(())
}

/// One worker for each kind.
pub(super) async fn workers(stage: &Stage, history: &History) -> ! {
    loop {
        let workers = KINDS.map(|kind| Box::pin(serve(kind, stage, history)));
        tokio::select! {
            (error, ..) = select_all(workers) => history.push(StageEvent::Crashed(format!("a worker failed: {error:?}"))),
            () = stage.restart_workers.notified() => {}
        }
    }
}

async fn serve(kind: &str, stage: &Stage, history: &History) -> Result<()> {
    let urls: Vec<_> = stage.worker_links[0].iter().map(Proxy::nats_url).collect();
    let bucket = open_bucket(&urls, ConnectOptions::new()).await;
    let mut worker = Worker::for_kind(bucket, Kind::split(kind, &["device", "slot"])?)?;
    loop {
        let WorkerEvent::Spec(spec) = worker.next().await? else { continue };
        let serial = spec.parse::<Value>()?["serial"].as_u64();
        // Now and then the work takes long enough for the spec to change meanwhile.
        if serial.is_some_and(|serial| serial.is_multiple_of(5)) {
            sleep(PACE * 2).await;
        }
        if let Some(serial) = serial.filter(|serial| !is_refused(*serial)) {
            history.push(Event::Confirmed { key: spec.key().to_string(), revision: spec.revision().get(), serial });
        }
        let outcome = if serial.is_some_and(is_refused) { "failed" } else { "ready" };
        worker.answer(&spec, &json!({"state": outcome})).await?;
    }
}
