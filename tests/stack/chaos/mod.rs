//! A workload under seeded, overlapping faults, and a check of its history. docs/faults.md has the claims.
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `CHAOS_SEED` | 1 | Fixes the faults and the workload's choices, though not how they interleave |
//! | `CHAOS_FAULTS` | 12 | |
//! | `CHAOS_AGREE_WITHIN` | 120 | Seconds from the last fault. The default allows for other tests on the same cores |
//! | `CHAOS_UNPINNED` | | If set, the operators' writes lose their compare-and-set on the way, so the check must fail |

mod check;
mod check_tests;
mod ending;
mod faults;
mod history;
mod schedule;
mod stage;
mod witness;
mod workload;

use std::env;
use std::time::Duration;

use anyhow::ensure;

use self::history::History;
use self::schedule::Planned;
use self::stage::Stage;
use self::workload::Workload;
use crate::harness::{DEADLINE, eventually};

/// How much the operator must write between two bursts. Without it they could keep it from ever doing anything.
const WRITES_BETWEEN_BURSTS: usize = 4;
/// Each round ends in agreement, before later changes can hide what its faults left behind.
const BURSTS_IN_A_ROUND: usize = 6;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn nothing_is_lost_under_faults() {
    let seed = setting("CHAOS_SEED", 1);
    let bursts = schedule::bursts(seed, setting("CHAOS_FAULTS", 12).try_into().unwrap());
    let agree_within = Duration::from_secs(setting("CHAOS_AGREE_WITHIN", DEADLINE.as_secs()));
    let history = History::new();
    let stage = Stage::start().await;
    if env::var_os("CHAOS_UNPINNED").is_some_and(|value| !value.is_empty()) {
        stage.unpin_operators();
    }

    tokio::select! {
        () = Box::pin(run(&bursts, Workload::new(seed), &stage, &history)) => {}
        never = stage.restart_operators(&history) => never,
        never = Box::pin(workload::workers(&stage, &history)) => never,
        never = witness::bucket(&stage, &history) => never,
        never = witness::records(&stage, &history) => never,
    }

    let events = history.events();
    println!("seed {seed}: {}", check::summary(&events));
    let violations: Vec<_> = check::violations(&events, agree_within).iter().map(ToString::to_string).collect();
    assert!(violations.is_empty(), "seed {seed}:\n{}\nhistory: {}", violations.join("\n"), history.path().display());
}

async fn run(bursts: &[Vec<Planned>], mut workload: Workload, stage: &Stage, history: &History) {
    let warm_up = async {
        progress(history, 0).await;
        ending::resources(stage).await
    };
    let before = workload.during(warm_up, stage, history).await;
    for round in bursts.chunks(BURSTS_IN_A_ROUND) {
        let faults = async {
            for burst in round {
                progress(history, history.operator_writes()).await;
                faults::inflict(burst, stage, history).await;
            }
        };
        workload.during(faults, stage, history).await;
        ending::await_agreement(stage, history).await;
    }
    ending::count_again(stage, history, before).await;
}

async fn progress(history: &History, since: usize) {
    eventually("the operator gets back to work", async || {
        ensure!(history.operator_writes() >= since + WRITES_BETWEEN_BURSTS, "see {}", history.path().display());
        Ok(())
    })
    .await;
}
