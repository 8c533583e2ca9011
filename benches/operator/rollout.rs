//! A Fleet's change to all members in one step, and its rollback, against a bare client's writes of the same keys.
//!
//! The workers answer at once, and answer the bare client's writes too.

use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{Fleet, FleetPhase, FleetStatus};
use splitkey::contract::Revision;
use splitkey::store::{Bucket, BucketSettings, FeedEvent};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::DEADLINE;
use crate::results::Contender::{Bare, Policy};
use crate::results::{Measure, Results};
use crate::stack::{Finalizers, KIND, SPACE, Sensor, Stack, kind, open_bucket, value};
use crate::tally::{self, Status};
use crate::{Args, usage};

const FLEET: &str = "sensors";
/// As many as the operator has in flight for one Space.
const WRITING_AT_ONCE: usize = 64;

/// The workers of one bucket.
pub(crate) struct Workers {
    /// How many specs they have seen.
    seen: watch::Receiver<usize>,
    _task: AbortOnDropHandle<()>,
}

impl Workers {
    /// Each worker is the only writer of its status, so nothing needs pinning, and no answer waits for another.
    pub(crate) async fn start(stack: &Stack, space: &str) -> Self {
        let bucket = open_bucket(&stack.nats.url(), space).await.unwrap();
        let mut feed = bucket.feed(&format!("{}.*.*.spec", kind().token())).await.unwrap();
        let (client, (saw, seen)) = (stack.nats.client().await, watch::channel(0));
        let task = tokio::spawn(async move {
            loop {
                let FeedEvent::Entry(spec) = feed.next().await.unwrap() else { continue };
                saw.send_modify(|count| *count += 1);
                let subject = format!("$KV.{}.{}status", bucket.name(), spec.key.trim_end_matches("spec"));
                let answer = json!({"observedSpecRevision": spec.revision, "state": "ready"});
                client.publish(subject, answer.to_string().into()).await.unwrap();
            }
        });
        Self { seen, _task: AbortOnDropHandle::new(task) }
    }

    pub(crate) fn seen(&self) -> usize {
        *self.seen.borrow()
    }

    /// The time at which they have seen this many specs in all.
    pub(crate) async fn until_seen(&self, count: usize) -> Instant {
        timeout(DEADLINE, self.seen.clone().wait_for(|seen| *seen >= count)).await.unwrap().unwrap();
        Instant::now()
    }
}

/// Makes the Fleet and its members, with no operator running.
pub(crate) async fn load(stack: &Stack, count: usize) {
    let spec = "{qualifiers: [{name: rack}, {name: slot}], writers: {status: agent}, \
        readyWhen: {path: /state, in: [ready]}, failedWhen: {path: /state, in: [failed]}}";
    stack.apply("RecordKind", KIND, spec).await;
    stack.make_spaces(&[stack.nats.url()]).await;
    release(stack, 0, &json!([])).await;
    stack.load(count, member).await;
}

/// Has one member report failure, and returns the time until every worker has seen its rollback.
pub(crate) async fn fail_one(stack: &Stack, workers: &Workers, count: usize) -> Duration {
    let (key, seen) = (Sensor(0).key(), workers.seen());
    let [spec, status] =
        [key.spec(), key.status().unwrap()].map(async |key| stack.bucket.read_entry(&key).await.unwrap().unwrap());
    let (spec, status) = tokio::join!(spec, status);
    let failure = json!({"observedSpecRevision": spec.revision, "state": "failed"}).to_string();
    let began = Instant::now();
    stack.bucket.write_entry(&status.key, status.revision, HeaderMap::new(), failure.into()).await.unwrap();
    workers.until_seen(seen + count).await - began
}

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let (stack, count) = (Stack::start(Finalizers::ByPolicy).await, args.records);
    load(&stack, count).await;
    let (operator, workers) = (stack.operator(), Workers::start(&stack, SPACE).await);
    tally::until(&stack, count, Status::is_ready).await;
    let mut bare = BareClient::start(&stack, count).await;

    for round in 1..=args.repeats {
        let bare_seconds = bare.write_all(round).await.as_secs_f64();
        results.add(Bare, Measure::RolloutKeysSeconds, bare_seconds);
        let (seen, before) = (workers.seen(), [stack.settled_record_writes().await, stack.writes_to("fleets").await]);
        let began = release(&stack, 2 * round, &json!([])).await;
        let (written, complete) =
            tokio::join!(workers.until_seen(seen + count), until_phase(&stack, FleetPhase::Complete));
        results.add(Policy, Measure::RolloutKeysSeconds, (written - began).as_secs_f64());
        results.add(Policy, Measure::RolloutConfirmedSeconds, (complete - began).as_secs_f64());
        until_reported(&stack, count).await;
        results.add(
            Policy,
            Measure::RolloutWritesPerMember,
            (stack.settled_record_writes().await - before[0]) / count as f64,
        );
        // Less the edit itself.
        results.add(Policy, Measure::RolloutFleetWrites, stack.writes_to("fleets").await - before[1] - 1.0);

        release(&stack, 2 * round + 1, &json!([{"percent": 100, "approve": true}])).await;
        until_phase(&stack, FleetPhase::Paused).await;
        until_reported(&stack, count).await;
        results.add(Policy, Measure::RollbackSeconds, fail_one(&stack, &workers, count).await.as_secs_f64());
        until_phase(&stack, FleetPhase::RolledBack).await;
        until_reported(&stack, count).await;
    }
    results.add(Policy, Measure::RolloutPeakMiB, usage::peak_mib(&operator));
}

fn member(sensor: Sensor) -> Value {
    let mut manifest = sensor.manifest();
    (manifest["spec"]["value"], manifest["spec"]["fleetRef"]) = (json!({}), json!({"name": FLEET}));
    manifest
}

fn fleets(stack: &Stack) -> Api<Fleet> {
    Api::default_namespaced(stack.client.clone())
}

/// Returns the time just before the edit.
pub(crate) async fn release(stack: &Stack, number: usize, steps: &Value) -> Instant {
    let spec = json!({"spaceRef": {"name": SPACE}, "value": value(number), "rollout": {"steps": steps}});
    let fleet =
        json!({"apiVersion": "splitkey.dev/v1alpha1", "kind": "Fleet", "metadata": {"name": FLEET}, "spec": spec});
    let began = Instant::now();
    fleets(stack).patch(FLEET, &PatchParams::apply("bench"), &Patch::Apply(fleet)).await.unwrap();
    began
}

pub(crate) async fn until_phase(stack: &Stack, phase: FleetPhase) -> Instant {
    let versions = watcher(fleets(stack), watcher::Config::default()).applied_objects();
    let has_phase = |fleet: &Fleet| {
        let is_current = |status: &&FleetStatus| status.observation.observed_generation == fleet.metadata.generation;
        std::future::ready(fleet.status.as_ref().filter(is_current).is_some_and(|status| status.phase == Some(phase)))
    };
    timeout(DEADLINE, Box::pin(versions.try_filter(has_phase)).try_next()).await.unwrap().unwrap();
    Instant::now()
}

/// Waits until every member's status shows the revision that it holds, so that the next measurement starts at rest.
pub(crate) async fn until_reported(stack: &Stack, count: usize) {
    let status = fleets(stack).get(FLEET).await.unwrap().status.unwrap();
    let held =
        if status.phase == Some(FleetPhase::RolledBack) { status.stable_revision } else { status.update_revision };
    tally::until(stack, count, |status| status.is_ready() && status.fleet_revision == held).await;
}

struct BareClient {
    bucket: Bucket,
    workers: Workers,
    revisions: Vec<Revision>,
}

impl BareClient {
    async fn start(stack: &Stack, count: usize) -> Self {
        let bucket = open_bucket(&stack.nats.url(), "bare").await.unwrap();
        bucket.create(&BucketSettings::default()).await.unwrap();
        let mut bare =
            Self { bucket, workers: Workers::start(stack, "bare").await, revisions: vec![Revision::NONE; count] };
        bare.write_all(0).await;
        bare
    }

    /// The time until the workers have seen every key.
    async fn write_all(&mut self, number: usize) -> Duration {
        let (bucket, spec) = (&self.bucket, bytes::Bytes::from(value(number).to_string()));
        let (began, all) = (Instant::now(), self.workers.seen() + self.revisions.len());
        let write = async |(number, expected)| {
            bucket.write_entry(&Sensor(number).key().spec(), expected, HeaderMap::new(), spec.clone()).await.unwrap()
        };
        self.revisions = stream::iter(self.revisions.iter().copied().enumerate())
            .map(write)
            .buffered(WRITING_AT_ONCE)
            .collect()
            .await;
        self.workers.until_seen(all).await - began
    }
}
