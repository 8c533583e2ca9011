//! A signed Fleet of real agents, with presence and secrets, that is given good, failing and silencing changes.

mod check;
mod check_tests;
mod devices;
mod history;
mod leaks;
mod person;
mod witness;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use self::devices::{COUNT, Devices};
use self::history::{Event, History, Nature, Version};
use self::person::Person;
use super::log::StageEvent;
use super::schedule::{self, Mix, Planned};
use super::stage::Stage;
use super::{faults, number, setting};

/// Each round is one change, and ends with the Fleet at rest.
const BURSTS_IN_A_ROUND: usize = 3;
/// So a restore goes back by up to this many changes.
const ROUNDS_FOR_A_BACKUP: usize = 2;

/// Each breaks one claim.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sabotage {
    /// The agents' failures arrive as successes.
    Answers,
    /// The Fleet pauses where it should roll back.
    Rollback,
    /// One device's pings are lost for good.
    Pings,
    /// The Fleet's secret is in its value too.
    Secrets,
}

fn sabotage() -> Option<Sabotage> {
    match setting("CHAOS_SABOTAGE")?.as_str() {
        "answers" => Some(Sabotage::Answers),
        "rollback" => Some(Sabotage::Rollback),
        "pings" => Some(Sabotage::Pings),
        "secrets" => Some(Sabotage::Secrets),
        "pins" => None,
        other => panic!("CHAOS_SABOTAGE cannot be {other}"),
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_fleet_keeps_its_promises_under_faults() {
    let seed = number("CHAOS_SEED", 1);
    let bursts = schedule::bursts(seed, number("CHAOS_FAULTS", 12).try_into().unwrap(), Mix::Fleet);
    let (history, stage) = (History::new(), Stage::start(COUNT, None).await);
    let devices = Devices::enrol(&stage, &person::make_space(&stage).await).await;

    tokio::select! {
        () = Box::pin(run(seed, &bursts, &stage, &devices, &history)) => {}
        never = stage.restart_operators(&history) => never,
        never = devices.tend(&stage, &history) => never,
        never = witness::bucket(&stage, &history) => never,
        never = witness::presence(&stage, &history) => never,
    }

    let events = history.events();
    println!("seed {seed}: {}", check::summary(&events));
    history.assert_no(&check::violations(&events), seed);
    let inflicted = history.count(|event| matches!(event, Event::Stage(StageEvent::Began(_))));
    assert_eq!(inflicted, bursts.concat().len(), "the run ended early: see {}", history.path().display());
}

async fn run(seed: u64, bursts: &[Vec<Planned>], stage: &Stage, devices: &Devices, history: &History) {
    let mut person = Person::found_fleet(stage, devices, history).await;
    devices.sabotage(stage);
    let (rng, mut natures) = (&mut StdRng::seed_from_u64(seed), Vec::new());
    for (round, bursts) in bursts.chunks(BURSTS_IN_A_ROUND).enumerate() {
        if round.is_multiple_of(ROUNDS_FOR_A_BACKUP) {
            stage.back_up().await;
        }
        if natures.is_empty() {
            natures = vec![Nature::Good, Nature::Good, Nature::Failing, Nature::FailingLate, Nature::Silencing];
            // Even the shortest run has a bad version, which comes first.
            natures[usize::from(round == 0) * 2..].shuffle(rng);
        }
        let version = Version { number: round + 1, nature: natures.pop().unwrap() };
        person.commit(version).await;
        history.push(Event::Calm(false, history::now()));
        for burst in bursts {
            faults::inflict(burst, stage, history).await;
        }
        history.push(Event::Calm(true, history::now()));
        let is_at_rest = Box::pin(person.see_through(version)).await;
        history.push(Event::Searched(leaks::search(stage, devices).await));
        if !is_at_rest {
            break;
        }
    }
    history.push(Event::Calm(false, history::now()));
}
