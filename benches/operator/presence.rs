//! What a fleet's pings cost the operator, at rest and on a restart.

use std::time::Duration;

use tokio::time::{interval, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::eventually;
use crate::results::Contender::Policy;
use crate::results::{Measure, Results};
use crate::stack::{Finalizers, Sensor, Stack};
use crate::tally::{self, Status};
use crate::{Args, usage};

const EVERY: Duration = Duration::from_secs(5);
/// Longer than a new operator waits before it calls a device offline.
const OBSERVED: Duration = Duration::from_secs(30);

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let stack = Stack::start(Finalizers::ByPolicy).await;
    stack.make_spaces(&[stack.nats.url()]).await;
    stack.load(args.records, Sensor::manifest).await;
    let _pinging = ping(&stack, args.records, EVERY).await;
    let operator = stack.operator();
    tally::until(&stack, args.records, Status::is_online).await;

    let (writes, cpu) = (stack.settled_record_writes().await, usage::cpu_seconds(&operator));
    sleep(OBSERVED).await;
    let pings = args.records as f64 * OBSERVED.div_duration_f64(EVERY);
    results.add(Policy, Measure::PingCpuMicroseconds, (usage::cpu_seconds(&operator) - cpu) * 1e6 / pings);
    results.add(Policy, Measure::PresencePeakMiB, usage::peak_mib(&operator));
    let at_rest = stack.record_writes().await;
    results.add(Policy, Measure::PresenceWritesAtRest, at_rest - writes);

    operator.terminate().await;
    operator.respawn();
    eventually("the operator is ready", async || operator.get("/readyz").await).await;
    sleep(OBSERVED).await;
    results.add(Policy, Measure::PresenceWritesOnRestart, stack.record_writes().await - at_rest);
}

/// Pings for each Record in turn, spread over the interval.
pub(crate) async fn ping(stack: &Stack, count: usize, every: Duration) -> AbortOnDropHandle<()> {
    const BATCHES: u32 = 100;
    let subject = |number| format!("splitkey.alive.{}.{}", stack.bucket.name(), Sensor(number).key());
    let subjects: Vec<_> = (0..count).map(subject).collect();
    let (client, mut ticks) = (stack.nats.client().await, interval(every / BATCHES));
    let payload = format!(r#"{{"every": {}}}"#, every.as_secs());
    AbortOnDropHandle::new(tokio::spawn(async move {
        for batch in subjects.chunks(count.div_ceil(BATCHES as usize)).cycle() {
            ticks.tick().await;
            for subject in batch {
                client.publish(subject.clone(), payload.clone().into()).await.unwrap();
            }
        }
    }))
}
