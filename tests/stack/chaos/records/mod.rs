//! Plain Records that are applied, edited, renamed and deleted, with two workers and a foreign writer.

mod check;
mod check_tests;
mod ending;
mod history;
mod witness;
mod workload;

use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use self::history::{Event, History};
use self::workload::{KINDS, Workload};
use super::schedule::{self, Mix, Planned};
use super::stage::Stage;
use super::{faults, number, setting};
use crate::harness::{DEADLINE, eventually};

/// How much the operator must write between two bursts. Without it they could keep it from ever doing anything.
const WRITES_BETWEEN_BURSTS: usize = 4;
/// Each round ends in agreement, before later changes can hide what its faults left behind.
const BURSTS_IN_A_ROUND: usize = 6;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn nothing_is_lost_under_faults() {
    let (seed, release) = (number("CHAOS_SEED", 1), setting("CHAOS_RELEASE"));
    let mut bursts = schedule::bursts(seed, number("CHAOS_FAULTS", 12).try_into().unwrap(), Mix::Records);
    if release.is_some() {
        bursts.insert(bursts.len() / 2, vec![Planned::UPGRADE]);
    }
    let agree_within = Duration::from_secs(number("CHAOS_AGREE_WITHIN", DEADLINE.as_secs()));
    let (history, stage) = (History::new(), Stage::start(1, release).await);
    stage.apply_space(json!({})).await;
    for kind in KINDS {
        stage.apply_kind(kind, &["device", "slot"]).await;
    }
    if setting("CHAOS_SABOTAGE").is_some_and(|what| what == "pins") {
        stage.unpin_operators();
    }

    tokio::select! {
        () = Box::pin(run(&bursts, Workload::new(seed), &stage, &history)) => {}
        never = stage.restart_operators(&history) => never,
        never = Box::pin(workload::workers(&stage, &history)) => never,
        never = Box::pin(workload::overtake_when_asked(&stage)) => never,
        never = witness::bucket(&stage, &history) => never,
        never = witness::records(&stage, &history) => never,
    }

    let events = history.events();
    println!("seed {seed}: {}", check::summary(&events));
    history.assert_no(&check::violations(&events, agree_within), seed);
}

async fn run(bursts: &[Vec<Planned>], mut workload: Workload, stage: &Stage, history: &History) {
    let warm_up = async || {
        progress(history, history.count(Event::is_operator_write)).await;
        ending::resources(stage).await
    };
    let mut before = workload.during(warm_up(), stage, history).await;
    for round in bursts.chunks(BURSTS_IN_A_ROUND) {
        let faults = async {
            for burst in round {
                progress(history, history.count(Event::is_operator_write)).await;
                faults::inflict(burst, stage, history).await;
            }
        };
        workload.during(faults, stage, history).await;
        // Another release has other tasks.
        if round.iter().flatten().any(|planned| *planned == Planned::UPGRADE) {
            before = workload.during(warm_up(), stage, history).await;
        }
        ending::await_agreement(stage, history).await;
    }
    ending::count_again(stage, history, before).await;
}

async fn progress(history: &History, since: usize) {
    eventually("the operator gets back to work", async || {
        ensure!(
            history.count(Event::is_operator_write) >= since + WRITES_BETWEEN_BURSTS,
            "see {}",
            history.path().display()
        );
        Ok(())
    })
    .await;
}
