//! The operator's speed and cost on real servers, beside a bare client and a Kopf operator. Needs Linux's /proc.
//!
//! `make bench ARGS=--help` lists the scenarios and their sizes.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a benchmark fails by panicking")]
#![allow(clippy::cast_precision_loss, reason = "its counts are far below 2^52")]

mod agent;
mod backlog;
mod bare;
mod cost;
mod devices;
mod edits;
mod fleet;
mod follow;
#[path = "../../tests/stack/harness/mod.rs"]
mod harness;
mod limits;
mod presence;
mod results;
mod rollout;
mod sizing;
mod stack;
mod table;
mod tally;
mod usage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::results::{Contender, Results};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Scenario {
    /// Records that wait when the program starts: the rate, API writes and peak memory
    Backlog,
    /// Edit to key, at rest
    Edits,
    /// API writes for a worker's answer, and at rest
    Writes,
    /// A worker that writes 1,000 statuses a second
    Chatty,
    /// A restart with the backlog delivered
    Restart,
    /// The memory of another shard, with the backlog delivered
    Shard,
    /// Edit to key while the backlog's statuses drain
    Drain,
    /// Many Spaces, one of them unreachable
    Spaces,
    /// `splitkey status` on a fleet that is not Ready
    Status,
    /// The fleet's workers reconnect at once
    Reconnect,
    /// NATS and devices alone: a reconnect of --fleet, and the server's CPU for that and for --large-fleet
    Devices,
    /// Large statuses, large values, renamed ConfigMaps and deep dependencies
    Limits,
    /// API writes and CPU while the devices of --records ping
    Presence,
    /// A change to a Fleet of --records, and its rollback
    Rollout,
    /// The size, memory and CPU of --agent
    Agent,
    /// An artifact of 1 GiB, from the command line to --agent
    Artifact,
    /// What each server needs for a Fleet of each of --sizes, with presence. Runs only when named
    Sizing,
}

/// Measures the operator. The first six scenarios share a stack for each contender, as do status and reconnect.
#[derive(Debug, Parser)]
#[command(name = "operator")]
struct Args {
    /// What to run [default: all but sizing]
    scenarios: Vec<Scenario>,
    /// Who runs the scenarios that share the backlog's stack [default: all]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How often backlog, edits, drain and spaces are run, each time on fresh stacks, and the steps of devices
    #[arg(long, default_value_t = 3)]
    repeats: usize,
    /// Records in the backlog
    #[arg(long, default_value_t = 10_000)]
    records: usize,
    /// Edits in each measurement of latency
    #[arg(long, default_value_t = 400)]
    edits: usize,
    /// Spaces, in that scenario
    #[arg(long, default_value_t = 200)]
    spaces: usize,
    /// Records in each of those Spaces
    #[arg(long, default_value_t = 10)]
    records_per_space: usize,
    /// Records in the fleet, each with a worker of its own
    #[arg(long, default_value_t = 5_000)]
    fleet: usize,
    /// Devices in the larger fleet of the devices scenario
    #[arg(long, default_value_t = 15_000)]
    large_fleet: usize,
    /// Members of each Fleet in the sizing scenario. The goals compare the last with the one before
    #[arg(long, value_delimiter = ',', default_value = "1000,10000,100000")]
    sizes: Vec<usize>,
    /// The agent to measure, such as the one that `make agent-deb` builds
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_splitkey-agent"), hide_default_value = true)]
    agent: PathBuf,
    /// The Kopf operator to compare with. It is left out if there is no such file
    #[arg(long, env = "KOPF_PEER", value_name = "FILE")]
    kopf: Option<PathBuf>,
    /// Records in Kopf's backlog, which is smaller to save minutes
    #[arg(long, default_value_t = 2_000)]
    kopf_records: usize,
    /// Records that the bare client works on at once
    #[arg(long, default_value_t = 32)]
    bare_concurrency: usize,
    /// Be the bare client, on this NATS server
    #[arg(long, hide = true)]
    be_bare: Option<String>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

impl Args {
    fn wants(&self, scenario: Scenario) -> bool {
        self.scenarios.contains(&scenario) || (self.scenarios.is_empty() && scenario != Scenario::Sizing)
    }

    fn enters(&self, contender: Contender) -> bool {
        self.contenders.is_empty() || self.contenders.contains(&contender)
    }

    fn kopf_peer(&self) -> Option<PathBuf> {
        self.kopf.as_ref()?.canonicalize().ok()
    }
}

fn main() {
    let args = Args::parse();
    match &args.be_bare {
        Some(nats_url) => bare::run(nats_url, args.bare_concurrency),
        None => measure(&args),
    }
}

#[tokio::main]
async fn measure(args: &Args) {
    let results = &mut Results::new();
    Box::pin(on_the_backlog(args, results)).await;
    for _ in 0..args.repeats {
        if args.wants(Scenario::Drain) {
            backlog::drain(args, results).await;
        }
        if args.wants(Scenario::Spaces) {
            backlog::spaces(args, results).await;
        }
    }
    if args.wants(Scenario::Status) || args.wants(Scenario::Reconnect) {
        fleet::run(args, results).await;
    }
    if args.wants(Scenario::Devices) {
        devices::run(args, results).await;
    }
    if args.wants(Scenario::Limits) {
        limits::run(results).await;
    }
    if args.wants(Scenario::Presence) {
        presence::run(args, results).await;
    }
    if args.wants(Scenario::Rollout) {
        rollout::run(args, results).await;
    }
    if args.wants(Scenario::Agent) {
        agent::run(args, results).await;
    }
    if args.wants(Scenario::Artifact) {
        agent::artifact(args, results).await;
    }
    if args.wants(Scenario::Sizing) {
        sizing::run(args, results).await;
    }
    println!("\n{}", table::render(results));
    println!(
        "A backlog is {} Records of 1 KiB ({} for Kopf), timed from the start of the program.",
        args.records, args.kopf_records
    );
    if args.kopf_peer().is_none() {
        println!("Kopf is left out: KOPF_PEER names no file.");
    }
}

/// The contenders take turns, so that a machine that slows down over time favours none.
async fn on_the_backlog(args: &Args, results: &mut Results) {
    let compared = args.wants(Scenario::Backlog) || args.wants(Scenario::Edits);
    let costed =
        [Scenario::Writes, Scenario::Chatty, Scenario::Restart, Scenario::Shard].into_iter().any(|one| args.wants(one));
    for round in 0..args.repeats {
        for contender in Contender::value_variants().iter().copied().filter(|contender| args.enters(*contender)) {
            let shows_cost = costed && round == 0 && contender == Contender::Splitkey;
            let is_compared = match contender {
                Contender::Splitkey | Contender::Bare => compared,
                Contender::Policy | Contender::Signing => args.wants(Scenario::Backlog),
                Contender::Kopf => compared && round == 0 && args.kopf_peer().is_some(),
            };
            if !is_compared && !shows_cost {
                continue;
            }
            let (stack, program) = backlog::deliver(contender, args, results).await;
            if args.wants(Scenario::Edits) && !contender.has_policy() {
                edits::at_rest(&stack, contender, args, results).await;
            }
            if shows_cost {
                cost::run(&stack, &program, args, results).await;
            }
        }
    }
}
