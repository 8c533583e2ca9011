//! A missed wake-up leaves an object out of date, and nothing else would show it. So this feeds the index seeded series
//! of events, does only the work that it names, and then checks that reconciling everything finds nothing to do.

mod events;
mod fleet;
mod operator;
mod shards;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use self::operator::Operator;
use super::Work;
use crate::lifecycle::RecordId;
use crate::record::RecordObject;

const HISTORIES: u64 = 300;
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
    let losses: [fn(&Work) -> bool; 4] = [
        |work| matches!(work, Work::ReconcileFleet(..)),
        |work| matches!(work, Work::ReconcileSoon(_)),
        |work| matches!(work, Work::WriteStatus(_)),
        |work| matches!(work, Work::UpdatePresence(_)),
    ];
    for is_lost in losses {
        assert!((0..HISTORIES).any(|seed| run(seed, is_lost).is_err()));
    }
}

fn join(operator: &mut Operator, name: &str) -> RecordId {
    let id = RecordId::new(RecordObject::GENERIC, operator::NAMESPACE, name);
    let spec = json!({
        "spaceRef": {"name": "demo"}, "kind": "test.lamp", "qualifiers": {"device": name}, "fleetRef": {"name": "lamps"},
    });
    events::apply(operator, &id, spec);
    id
}

#[test]
fn a_fleet_waits_while_members_whose_keys_it_sees_have_yet_to_be_listed() {
    let (rng, mut operator) = (&mut StdRng::seed_from_u64(0), Operator::new(|_| false));
    events::set_kind(&mut operator, Some(3));
    operator.set_fleet(Some(1));
    let id = join(&mut operator, "a");
    while !operator.do_some_work(rng) {}

    operator.update(|index| index.pause_resource(id.resource(), true));
    assert!(operator.index.fleet_bucket(&fleet::fleet_name()).is_ok());
    operator.update(|index| index.remove_record(&id));
    assert!(operator.index.fleet_bucket(&fleet::fleet_name()).unwrap_err().message.contains("cannot be listed"));
}

/// Has the member's worker confirm the spec that its key holds.
fn confirm(operator: &mut Operator, name: &str) {
    let revision = operator.keys[&format!("test_lamp.{name}.spec")].revision().get();
    let answer = json!({"observedSpecRevision": revision, "state": "ready"});
    operator.put(&format!("test_lamp.{name}.status"), Some(&answer));
}

/// A Fleet whose members `a` and `b` have confirmed its first revision.
fn confirmed_fleet(rng: &mut StdRng) -> Operator {
    let mut operator = Operator::new(|_| false);
    events::set_kind(&mut operator, Some(3));
    operator.set_fleet(Some(1));
    for name in ["a", "b"] {
        join(&mut operator, name);
        while !operator.do_some_work(rng) {}
        confirm(&mut operator, name);
    }
    while !operator.do_some_work(rng) {}
    operator
}

fn start_rollout(operator: &mut Operator, rng: &mut StdRng) {
    operator.set_fleet(Some(2));
    operator.reconcile_fleet();
    while !operator.do_some_work(rng) {}
    assert_eq!(phase_and_step(operator), json!(["Progressing", 0]));
}

fn phase_and_step(operator: &Operator) -> Value {
    json!([operator.fleet.shown[0], operator.fleet.shown[1]])
}

#[test]
fn no_step_passes_while_the_bucket_is_read_again() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut operator = confirmed_fleet(rng);
    start_rollout(&mut operator, rng);
    confirm(&mut operator, "a");
    confirm(&mut operator, "b");
    let before = operator.revision();

    operator.begin_resync();
    while !operator.do_some_work(rng) {}
    assert_eq!(operator.revision(), before, "no key is written");
    operator.open_bucket();
    while !operator.do_some_work(rng) {}
    assert_eq!(phase_and_step(&operator), json!(["Progressing", 1]));
}

#[test]
fn an_answer_that_a_restore_of_nats_brings_back_does_not_pass_a_step() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut operator = confirmed_fleet(rng);
    let backup = operator.keys.clone();
    start_rollout(&mut operator, rng);

    operator.keys = backup;
    operator.open_bucket();
    operator.reconcile_fleet();
    assert_eq!(phase_and_step(&operator), json!(["Progressing", 0]));
}
