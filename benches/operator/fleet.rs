//! A fleet whose Records share one ConfigMap, and whose devices each have a connection and a watch.

use std::time::Instant;

use serde_json::json;

use crate::harness::{Cmd, Proxy};
use crate::results::Contender::Policy;
use crate::results::{Measure, Results};
use crate::stack::{Finalizers, Stack, value};
use crate::tally::{self, Status};
use crate::{Args, Scenario, devices, usage};

const STATUS_RUNS: usize = 5;

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let stack = Stack::start(Finalizers::ByPolicy).await;
    stack.make_spaces(&[stack.nats.url()]).await;
    release(&stack, 1).await;
    stack.load(args.fleet, |sensor| sensor.reading("fleet")).await;
    let _operator = stack.operator();
    tally::until(&stack, args.fleet, Status::is_written).await;

    if args.wants(Scenario::Status) {
        for _ in 0..STATUS_RUNS {
            let began = Instant::now();
            let status = Cmd::splitkey().args(["status", "--not-ready", "--by", "rack"]);
            let outcome = stack.cluster.admin().running(status).output().await;
            assert!(outcome.stdout.contains("NeverConfirmed"), "{outcome:?}");
            results.add(Policy, Measure::StatusCommandSeconds, began.elapsed().as_secs_f64());
        }
    }
    if args.wants(Scenario::Reconnect) {
        reconnect(&stack, args.fleet, results).await;
    }
}

async fn release(stack: &Stack, number: usize) {
    let data = json!({"settings": value(number).to_string()});
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "fleet"}, "data": data});
    stack.cluster.apply(&manifest.to_string()).await;
}

/// Every device is cut off, misses a release, and returns after the jittered pause that the library gives it.
async fn reconnect(stack: &Stack, count: usize, results: &mut Results) {
    results.add(Policy, Measure::NatsMiBWithoutWorkers, usage::peak_mib(&stack.nats));
    let link = Proxy::start(stack.nats.addr());
    let _devices = devices::start(&link, count).await;
    tally::until(stack, count, Status::is_ready).await;

    link.cut();
    release(stack, 2).await;
    tally::until(stack, count, Status::is_stale).await;

    let (revision, cpu) = (stack.revision().await, usage::cpu_seconds(&stack.nats));
    let began = Instant::now();
    link.heal();
    let (answered, ready) =
        tokio::join!(stack.until_written(revision, count), tally::until(stack, count, Status::is_ready));
    results.add(Policy, Measure::ReconnectAnsweredSeconds, (answered - began).as_secs_f64());
    results.add(Policy, Measure::ReconnectReadySeconds, (ready - began).as_secs_f64());
    results.add(Policy, Measure::ReconnectNatsCpuSeconds, usage::cpu_seconds(&stack.nats) - cpu);
    results.add(Policy, Measure::ReconnectNatsPeakMiB, usage::peak_mib(&stack.nats));
}
