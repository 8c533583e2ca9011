//! What the operator and each server need for a Fleet with presence, through one change to all and its rollback.

use std::io::Write;
use std::time::Duration;

use serde_json::json;
use splitkey::api::v1alpha1::FleetPhase;
use tabwriter::TabWriter;

use crate::harness::{ClusterOptions, Process, http_get};
use crate::results::Contender::Policy;
use crate::results::{Measure, Results};
use crate::rollout::{self, Workers, until_phase};
use crate::stack::{SPACE, Stack};
use crate::{Args, presence, tally, usage};

const PING_EVERY: Duration = Duration::from_secs(30);
const PROGRAMS: [&str; 4] = ["The operator", "The API server", "etcd", "NATS"];

struct Sizing {
    change: Duration,
    /// From the edit until every member's status shows it.
    reported: Duration,
    rollback: Duration,
    /// For each of [`PROGRAMS`].
    peak_mib: [f64; 4],
    /// The same, for the change with its statuses.
    cpu_seconds: [f64; 4],
    etcd_file_mib: f64,
}

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let mut all = Vec::new();
    for &count in &args.sizes {
        let sizing = measure(count).await;
        println!("{}", sizing.render(count));
        all.push(sizing);
    }
    let [.., before, last] = &all[..] else { return };
    results.add(Policy, Measure::LargeFleetPeakMiB, last.peak_mib[0]);
    results.add(Policy, Measure::LargeFleetChangeRatio, last.change.div_duration_f64(before.change));
    results.add(Policy, Measure::LargeFleetRollbackRatio, last.rollback.div_duration_f64(before.rollback));
}

async fn measure(count: usize) -> Sizing {
    let options = ClusterOptions { mutating_admission_policy: true, default_gc: true, ..ClusterOptions::default() };
    let stack = Stack::start_with(options).await;
    rollout::load(&stack, count).await;
    let _pinging = presence::ping(&stack, count, PING_EVERY).await;
    let (operator, workers) = (stack.operator(), Workers::start(&stack, SPACE).await);
    tally::until(&stack, count, |status| status.is_ready() && status.is_online()).await;
    stack.settled_record_writes().await;
    println!("{count} members are Ready and online, with the operator at {:.0} MiB", usage::peak_mib(&operator));

    let [api_server, etcd] = stack.cluster.processes();
    let programs: [&Process; 4] = [&operator, api_server, etcd, &stack.nats];
    let (seen, cpu_before) = (workers.seen(), programs.map(usage::cpu_seconds));
    let began = rollout::release(&stack, 1, &json!([{"percent": 100, "approve": true}])).await;
    let change = workers.until_seen(seen + count).await - began;
    until_phase(&stack, FleetPhase::Paused).await;
    rollout::until_reported(&stack, count).await;
    let reported = began.elapsed();
    let cpu_seconds = std::array::from_fn(|n| usage::cpu_seconds(programs[n]) - cpu_before[n]);

    let rollback = rollout::fail_one(&stack, &workers, count).await;
    until_phase(&stack, FleetPhase::RolledBack).await;
    let metrics = http_get(stack.cluster.etcd_addr(), "/metrics").await.unwrap();
    let size = metrics.lines().find_map(|line| line.strip_prefix("etcd_mvcc_db_total_size_in_bytes "));
    let etcd_file_mib = size.unwrap().parse::<f64>().unwrap() / f64::from(1 << 20);
    Sizing { change, reported, rollback, peak_mib: programs.map(usage::peak_mib), cpu_seconds, etcd_file_mib }
}

impl Sizing {
    fn render(&self, count: usize) -> String {
        let Self { change, reported, rollback, peak_mib, cpu_seconds, etcd_file_mib } = self;
        let mut table = TabWriter::new(Vec::new());
        writeln!(table, "{count} members\tPeak MiB\tCPU for the change, s").unwrap();
        for ((program, peak), cpu) in PROGRAMS.iter().zip(peak_mib).zip(cpu_seconds) {
            writeln!(table, "{program}\t{peak:.0}\t{cpu:.1}").unwrap();
        }
        write!(table, "Every key {change:.2?}, every status {reported:.1?}, rollback {rollback:.2?}. ").unwrap();
        writeln!(table, "etcd's file has {etcd_file_mib:.0} MiB.").unwrap();
        String::from_utf8(table.into_inner().unwrap()).unwrap()
    }
}
