//! A missed wake-up leaves an object out of date, and nothing else would show it. So this feeds the index seeded series
//! of events, does only the work that it names, and then checks that reconciling everything finds nothing to do.

mod events;
mod operator;

use rand::SeedableRng;
use rand::rngs::StdRng;

use self::operator::Operator;
use super::Work;

const HISTORIES: u64 = 150;
const EVENTS: usize = 40;

/// The first thing that a reconcile of every Record finds to do in this history, and how many keys it wrote.
fn run(seed: u64, is_lost: fn(&Work) -> bool) -> Result<u64, String> {
    let (rng, mut operator, mut log) = (&mut StdRng::seed_from_u64(seed), Operator::new(is_lost), Vec::new());
    for _ in 0..EVENTS {
        log.push(events::random(&mut operator, rng));
        if operator.do_some_work(rng) {
            log.push("at rest".to_owned());
            operator.check_at_rest().map_err(|missed| format!("seed {seed}: {missed}\nafter {log:#?}"))?;
        }
    }
    Ok(operator.revision())
}

#[test]
fn after_any_events_reconciling_every_record_changes_nothing() {
    let first = std::env::var("SPLITKEY_MODEL_SEED").map_or(0, |seed| seed.parse().unwrap());
    let histories =
        (first..first + HISTORIES).map(|seed| run(seed, |_| false).unwrap_or_else(|missed| panic!("{missed}")));
    let writes: u64 = histories.sum();
    assert!(writes > 5 * HISTORIES, "the histories are too quiet to show anything: {writes} writes");
}

#[test]
fn a_lost_wake_up_is_found() {
    let losses: [fn(&Work) -> bool; 3] = [
        |work| matches!(work, Work::ReconcileSoon(_)),
        |work| matches!(work, Work::WriteStatus(_)),
        |work| matches!(work, Work::UpdatePresence(_)),
    ];
    for is_lost in losses {
        assert!((0..HISTORIES).any(|seed| run(seed, is_lost).is_err()));
    }
}
