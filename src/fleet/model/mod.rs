//! Drives the gate through seeded histories of edits, verbs, failing devices and crashes, and checks every write.

mod device;
mod operator;

use rand::rngs::StdRng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use self::device::{Device, Flaw, Spec};
use self::operator::{Crash, Defect, Operator};
use super::{Stage, Verb};
use crate::api::Reason;

const SEEDS: u64 = 150;
const EVENTS: usize = 400;
/// Enough for every member to get its turn, one at a time and within its window.
const TICKS_TO_SETTLE: usize = 120;
const VERBS: [Verb; 6] = [Verb::Pause, Verb::Resume, Verb::Promote, Verb::PromoteFull, Verb::Abort, Verb::Retry];

fn rollout(rng: &mut StdRng) -> Value {
    let canary = json!({"selector": {"matchLabels": {"ring": "canary"}}, "soak": "30s"});
    let steps = [
        canary,
        json!({"count": 2, "soak": "30s"}),
        json!({"percent": 50, "soak": "30s", "approve": rng.random_bool(0.3)}),
    ];
    let night = json!({"selector": {"matchLabels": {"shop": "0"}}, "schedule": "*/5 * * * *", "duration": "2m"});
    json!({
        "steps": steps.into_iter().filter(|_| rng.random_bool(0.7)).collect::<Value>(),
        "maxFailed": rng.random_range(0..2),
        "timeout": "1m",
        "onFailure": if rng.random_bool(0.8) { "RollBack" } else { "Pause" },
        "maxInFlight": rng.random_bool(0.5).then(|| json!({"count": 1, "per": "shop"})),
        "windows": rng.random_bool(0.4).then_some(night).into_iter().collect::<Value>(),
    })
}

fn disturb(operator: &mut Operator, rng: &mut StdRng) {
    let number = rng.random_range(0..operator.devices.len());
    match rng.random_range(0..100) {
        0 => {
            let flaw =
                *[None, None, Some(Flaw::Fails), Some(Flaw::FailsLate), Some(Flaw::Silences)].choose(rng).unwrap();
            operator.spec = Spec { base: rng.random_range(0..3), for_canaries: rng.random_range(0..2), flaw };
        }
        1 => operator.ask(*VERBS.choose(rng).unwrap()),
        2 => operator.devices[number].is_switched_off ^= true,
        3 if rng.random_bool(0.5) => operator.devices[number].is_suspended ^= true,
        3 => operator.devices[number].is_broken ^= true,
        4 if rng.random_bool(0.5) => operator.relabel(number, rng.random()),
        4 if number > 2 && rng.random_bool(0.5) => drop(operator.devices.remove(number)),
        4 => operator.join(rng),
        5 if rng.random_bool(0.1) => operator.lose_history(),
        5..8 => operator.run_gate(Some(*[Crash::BeforeRecord, Crash::AfterRecord].choose(rng).unwrap())),
        8..30 => operator.run_gate(None),
        30..45 => operator.tick(),
        45..50 => operator.devices.choose_mut(rng).into_iter().for_each(Device::store_status),
        _ => {
            operator.reconcile(number);
            operator.answer(rng.random_range(0..operator.devices.len()));
        }
    }
}

/// Returns the stage that the history ends in.
fn run(seed: u64, defect: Option<Defect>) -> Result<Stage, String> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut operator = Operator::new(rollout(rng), defect);
    (0..8).for_each(|_| operator.join(rng));
    operator.settle(3);
    operator.spec.base = 1;
    for _ in 0..EVENTS {
        disturb(&mut operator, rng);
    }
    for device in &mut operator.devices {
        (device.is_switched_off, device.is_suspended) = (false, false);
    }
    operator.settle(TICKS_TO_SETTLE);

    let progress = operator.recorded.clone().unwrap();
    if matches!(progress.stage, Stage::Complete | Stage::RolledBack) {
        let stable = operator.spec_of(progress.stable.unwrap().digest).unwrap();
        for device in &operator.devices {
            let (is_reachable, held) = (operator.is_reachable(device), device.held().unwrap());
            if device.value() != Some(stable.value_for(device)) && (is_reachable || progress.is_rolled_back(held)) {
                return Err(format!("{} ends on another value than the stable one", device.id));
            }
        }
    } else {
        use Reason::{AwaitingApproval, EmptySelector, NoHistory, NoMemberAvailable, Paused, RolloutFailed};
        let waits_for = operator.problem.clone().unwrap();
        if ![AwaitingApproval, EmptySelector, NoHistory, NoMemberAvailable, Paused, RolloutFailed]
            .contains(&waits_for.reason)
        {
            return Err(format!("it neither ends nor needs a person: {waits_for}"));
        }
    }
    operator.violations.into_iter().next().map_or(Ok(progress.stage), Err)
}

#[test]
fn every_history_keeps_to_steps_budgets_and_windows_and_ends_or_says_what_it_waits_for() {
    let endings: Vec<_> =
        (0..SEEDS).map(|seed| run(seed, None).unwrap_or_else(|why| panic!("seed {seed}: {why}"))).collect();
    for stage in [Stage::Complete, Stage::RolledBack, Stage::Running, Stage::Failed, Stage::NoHistory] {
        assert!(endings.contains(&stage), "no history ends in {stage:?}");
    }
}

#[test]
fn each_check_fails_for_an_operator_with_that_defect() {
    for (defect, complaint) in [
        (Defect::PermitsBeforeRecording, "before its step was recorded"),
        (Defect::IgnoresWindows, "outside its window"),
        (Defect::IgnoresBudgets, "over its shop's budget"),
        (Defect::TakesOldAnswers, "without having soaked"),
        (Defect::ForgetsRollbacks, "ends on another value"),
        (Defect::StopsItsClock, "neither ends nor needs a person"),
    ] {
        let is_caught = (0..SEEDS).any(|seed| run(seed, Some(defect)).is_err_and(|why| why.contains(complaint)));
        assert!(is_caught, "{defect:?} goes unnoticed");
    }
}
