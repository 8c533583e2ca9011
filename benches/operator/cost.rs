//! What the operator spends once its backlog is delivered: on answers, on a chatty worker, at rest and on a restart.

use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use futures::FutureExt;
use serde_json::json;
use splitkey::contract::Revision;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::backlog::Program;
use crate::edits::Editor;
use crate::harness::{DEADLINE, Role};
use crate::results::Contender::Splitkey;
use crate::results::{Measure, Results, percentile};
use crate::stack::{RACKS, Sensor, Stack};
use crate::tally::{self, Status};
use crate::{Args, Scenario, usage};

const REST: Duration = Duration::from_secs(3);
const RESTARTS: usize = 3;
const POLL: Duration = Duration::from_millis(20);

pub(crate) async fn run(stack: &Stack, program: &Program, args: &Args, results: &mut Results) {
    if args.wants(Scenario::Writes) {
        answers(stack, args, results).await;
    }
    if args.wants(Scenario::Chatty) {
        chatty(stack, args, results).await;
    }
    if let Program::Operator(operator) = program
        && args.wants(Scenario::Restart)
    {
        for _ in 0..RESTARTS {
            restart(stack, operator, args, results).await;
        }
    }
    if args.wants(Scenario::Shard) {
        other_shard(stack, args, results).await;
    }
}

/// A shard that serves no Space, and sees all the Records.
async fn other_shard(stack: &Stack, args: &Args, results: &mut Results) {
    let shard = Role::builder("operator", stack.cluster.admin()).args(["--cluster-name=bench", "--shard=other"]);
    let mib = usage::peak_mib(&*shard.start().await) - results.median(Splitkey, Measure::IdleMiB).unwrap();
    results.add(Splitkey, Measure::OtherShardKiBPerRecord, mib * 1024.0 / args.records as f64);
}

/// Writes one Record's statuses as its worker would.
struct Answerer<'a> {
    stack: &'a Stack,
    key: String,
    spec: Revision,
    last: Revision,
    count: u32,
}

impl<'a> Answerer<'a> {
    async fn new(stack: &'a Stack, sensor: Sensor) -> Self {
        let spec = stack.bucket.read_entry(&sensor.key().spec()).await.unwrap().expect("a spec").revision;
        Self { stack, key: sensor.key().status().unwrap(), spec, last: Revision::NONE, count: 0 }
    }

    async fn answer(&mut self) {
        self.count += 1;
        let status = json!({"observedSpecRevision": self.spec, "count": self.count}).to_string();
        self.last = self.stack.bucket.write_entry(&self.key, self.last, HeaderMap::new(), status.into()).await.unwrap();
    }
}

/// The second rack answers, and then nothing happens.
async fn answers(stack: &Stack, args: &Args, results: &mut Results) {
    let before = stack.settled_record_writes().await;
    let rack = (1..args.records).step_by(RACKS);
    for number in rack.clone() {
        Answerer::new(stack, Sensor(number)).await.answer().await;
    }
    tally::until(stack, rack.len(), Status::is_ready).await;
    let answered = stack.settled_record_writes().await;
    results.add(Splitkey, Measure::WritesPerAnswer, (answered - before) / rack.len() as f64);
    sleep(REST).await;
    results.add(Splitkey, Measure::WritesAtRest, stack.record_writes().await - answered);
}

/// The worker chatters twice: alone, to count what it costs, and then beside edits of other Records.
async fn chatty(stack: &Stack, args: &Args, results: &mut Results) {
    let sensor = Sensor(2);
    let mut worker = Answerer::new(stack, sensor).await;
    let mut editor = Editor::new(stack, args.records).await;
    let quiet = editor.series(args.edits / 2).await;
    results.add(Splitkey, Measure::WithoutChattyEditMedianMs, percentile(&quiet, 50));

    let before = stack.settled_record_writes().await;
    let began = Instant::now();
    chatter_during(&mut worker, sleep(Duration::from_secs(5))).await;
    let (stopped, seconds) = (Instant::now(), began.elapsed().as_secs_f64());
    poll(async || {
        let shown = stack.records().get(&sensor.name()).await.unwrap().status.and_then(|status| status.value);
        shown.is_some_and(|value| value["count"] == worker.count)
    })
    .await;
    results.add(Splitkey, Measure::ChattyLastShownMs, stopped.elapsed().as_secs_f64() * 1000.0);
    results.add(Splitkey, Measure::ChattyStatusesPerSecond, f64::from(worker.count) / seconds);
    results.add(Splitkey, Measure::ChattyWritesPerSecond, (stack.settled_record_writes().await - before) / seconds);

    let beside = chatter_during(&mut worker, editor.series(args.edits / 2)).await;
    results.add(Splitkey, Measure::BesideChattyEditMedianMs, percentile(&beside, 50));
    // The last status is mirrored up to a second later, and is not the next scenario's to pay for.
    sleep(Duration::from_secs(1)).await;
}

async fn chatter_during<T: Clone>(worker: &mut Answerer<'_>, other: impl Future<Output = T>) -> T {
    let other = other.shared();
    let chatter = async {
        let mut ticks = interval(Duration::from_millis(1));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Burst);
        while other.peek().is_none() {
            ticks.tick().await;
            worker.answer().await;
        }
    };
    tokio::join!(other.clone(), chatter).0
}

async fn restart(stack: &Stack, operator: &Role, args: &Args, results: &mut Results) {
    let nats_requests = async || stack.nats.monitor("/varz").await.unwrap()["in_msgs"].as_f64().unwrap();
    let mut editor = Editor::new(stack, args.records).await;
    operator.terminate().await;
    let (writes, requests) = (stack.settled_record_writes().await, nats_requests().await);

    let began = Instant::now();
    operator.respawn();
    poll(async || operator.get("/readyz").await.is_ok()).await;
    results.add(Splitkey, Measure::RestartSeconds, began.elapsed().as_secs_f64());
    editor.edit().await;
    results.add(Splitkey, Measure::RestartToEditSeconds, began.elapsed().as_secs_f64());

    poll(async || operator.metric("splitkey_queue_depth", &[]).await.is_some_and(|depth| depth < 1.0)).await;
    // The edit itself made two API writes, ours and its status, and sent NATS one message.
    results.add(Splitkey, Measure::WritesOnRestart, stack.settled_record_writes().await - writes - 2.0);
    results.add(Splitkey, Measure::RestartNatsRequests, nats_requests().await - requests - 1.0);
    results.add(Splitkey, Measure::RestartPeakMiB, usage::peak_mib(operator));
}

/// Unlike `eventually` it keeps a short, even pace, since the wait is being timed.
async fn poll(mut is_done: impl AsyncFnMut() -> bool) {
    let done = async {
        while !is_done().await {
            sleep(POLL).await;
        }
    };
    timeout(DEADLINE, done).await.expect("the wait ends");
}
