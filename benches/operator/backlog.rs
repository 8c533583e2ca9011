//! Records that are all in the API server before the program starts.

use std::env;
use std::ops::Deref;
use std::time::{Duration, Instant};

use futures::FutureExt;

use crate::edits::Editor;
use crate::harness::{Cmd, Flow, Process, Proxy, Role};
use crate::results::{Contender, Measure, Results, percentile};
use crate::stack::{Finalizers, SPACE, Sensor, Stack};
use crate::tally::{self, Status};
use crate::{Args, usage};

/// A contender at work.
pub(crate) enum Program {
    Operator(Box<Role>),
    Peer(Box<Process>),
}

impl Program {
    fn start(contender: Contender, stack: &Stack, args: &Args) -> Self {
        let peer = match contender {
            Contender::Splitkey | Contender::Policy | Contender::Signing => {
                return Self::Operator(stack.operator().into());
            }
            Contender::Bare => Cmd::new(env::current_exe().unwrap())
                .args(["--be-bare", &stack.nats.url()])
                .arg(format!("--bare-concurrency={}", args.bare_concurrency)),
            Contender::Kopf => Cmd::tool("kopf")
                .args(["run", "--standalone", "--all-namespaces", "--quiet"])
                .arg(args.kopf_peer().unwrap())
                .env("PYTHONDONTWRITEBYTECODE", "1")
                .env("NATS_URL", stack.nats.url())
                .env("BUCKET", stack.bucket.name().as_str()),
        };
        Self::Peer(stack.cluster.admin().running(peer).spawn().into())
    }
}

impl Deref for Program {
    type Target = Process;

    fn deref(&self) -> &Process {
        match self {
            Self::Operator(role) => role,
            Self::Peer(process) => process,
        }
    }
}

/// A stack with one Space and its backlog, and the idle operator's memory in MiB.
async fn loaded(finalizers: Finalizers, count: usize) -> (Stack, f64) {
    let stack = Stack::start(finalizers).await;
    let idle = stack.make_spaces(&[stack.nats.url()]).await;
    stack.load(count, Sensor::manifest).await;
    (stack, idle)
}

fn rate(count: usize, from: Instant, to: Instant) -> f64 {
    count as f64 / (to - from).as_secs_f64()
}

fn kib_per_record(mib: f64, count: usize) -> f64 {
    mib * 1024.0 / count as f64
}

/// Has a contender deliver a backlog on a fresh stack, and leaves it running there.
pub(crate) async fn deliver(contender: Contender, args: &Args, results: &mut Results) -> (Stack, Program) {
    let count = if contender == Contender::Kopf { args.kopf_records } else { args.records };
    let finalizers = if contender.has_policy() { Finalizers::ByPolicy } else { Finalizers::ByController };
    let (stack, idle) = loaded(finalizers, count).await;
    if contender == Contender::Signing {
        stack.cluster.apply(&Cmd::splitkey().args(["keygen", "--signing"]).run().await).await;
        let spec =
            format!("{{nats: {{servers: ['{}']}}, signing: {{secretRef: {{name: signing}}}}}}", stack.nats.url());
        stack.apply("Space", SPACE, &spec).await;
    }
    let cluster_cpu = || stack.cluster.processes().map(usage::cpu_seconds).iter().sum::<f64>();
    let (revision, cpu_before) = (stack.revision().await, cluster_cpu());

    let began = Instant::now();
    let program = Program::start(contender, &stack, args);
    let (keys, statuses) =
        tokio::join!(stack.until_written(revision, count), tally::until(&stack, count, Status::is_written));

    results.add(contender, Measure::StatusesPerSecond, rate(count, began, statuses));
    results.add(contender, Measure::KeysPerSecond, rate(count, began, keys));
    results.add(contender, Measure::OwnCpuMs, usage::cpu_seconds(&program) * 1000.0 / count as f64);
    results.add(contender, Measure::ClusterCpuMs, (cluster_cpu() - cpu_before) * 1000.0 / count as f64);
    results.add(contender, Measure::WritesPerCreate, stack.settled_record_writes().await / count as f64);
    let peak = usage::peak_mib(&program);
    results.add(contender, Measure::PeakMiB, peak);
    if matches!(program, Program::Operator(_)) {
        results.add(contender, Measure::IdleMiB, idle);
        results.add(contender, Measure::KiBPerRecord, kib_per_record(peak - idle, count));
    }
    (stack, program)
}

/// Edits Records from when all keys and a twentieth of the statuses are written, until the last status is.
pub(crate) async fn drain(args: &Args, results: &mut Results) {
    let (stack, _) = loaded(Finalizers::ByPolicy, args.records).await;
    let revision = stack.revision().await;
    let _operator = stack.operator();
    let drained = tally::until(&stack, args.records, Status::is_written).shared();
    let editing = async {
        stack.until_written(revision, args.records).await;
        let mut editor = Editor::new(&stack, args.records).await;
        // The first edit is to meet the statuses at full flow.
        tally::until(&stack, args.records / 20, Status::is_written).await;
        let mut latencies = vec![editor.edit().await];
        while drained.peek().is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
            latencies.push(editor.edit().await);
        }
        latencies
    };
    let (_, latencies) = tokio::join!(drained.clone(), editing);
    results.add(Contender::Policy, Measure::DrainingFirstEditMs, latencies[0]);
    results.add(Contender::Policy, Measure::DrainingEditMedianMs, percentile(&latencies, 50));
    results.add(Contender::Policy, Measure::DrainingEditP99Ms, percentile(&latencies, 99));
}

/// The unreachable server accepts connections and says nothing, which holds up a client longest.
pub(crate) async fn spaces(args: &Args, results: &mut Results) {
    let count = args.spaces * args.records_per_space;
    for (measure, flow, served) in [
        (Measure::AllReachablePerSecond, Flow::Pass, count),
        (Measure::OneUnreachablePerSecond, Flow::Hold, count - args.records_per_space),
    ] {
        let stack = Stack::start(Finalizers::ByController).await;
        let link = Proxy::start(stack.nats.addr());
        let mut urls = vec![stack.nats.url(); args.spaces];
        urls[0] = link.nats_url();
        stack.make_spaces(&urls).await;
        link.set_both(flow);
        let spread = |sensor: Sensor| {
            let mut manifest = sensor.manifest();
            manifest["spec"]["spaceRef"]["name"] = format!("space-{}", sensor.0 % args.spaces).into();
            manifest
        };
        stack.load(count, spread).await;

        let began = Instant::now();
        let _operator = stack.operator();
        let done = tally::until(&stack, served, Status::is_written).await;
        results.add(Contender::Splitkey, measure, rate(served, began, done));
    }
}
