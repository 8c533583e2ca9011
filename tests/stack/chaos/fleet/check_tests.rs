//! Each way of breaking a claim is found, and what merely looks like one is not.

use std::time::Duration;

use super::check::{Claim, WRONGLY_OFFLINE_FOR, violations};
use super::history::{CANARIES, DeviceState, Event, Nature, Outcome, Version, Write};
use crate::chaos::log::StageEvent;
use crate::chaos::schedule::Fault;

const GOOD: Version = Version { number: 1, nature: Nature::Good };
const LATE: Version = Version { number: 2, nature: Nature::FailingLate };
const SILENCING: Version = Version { number: 3, nature: Nature::Silencing };

fn broken_by(events: &[Event]) -> Vec<Claim> {
    violations(events).iter().map(|violation| violation.claim).collect()
}

fn write(device: usize, version: Version, step: usize) -> Write {
    Write { device, version, attempt: 7, step: Some(step), is_excused: false }
}

#[test]
fn a_bad_version_may_reach_the_step_that_it_fails_in_and_no_further() {
    let passed = [Claim::ABadRevisionNeverPassesItsStep];
    let complete = |version| Event::Outcome(version, Some(Outcome::Complete { attempt: 7 }));
    assert_eq!(broken_by(&[Event::Written(write(0, SILENCING, 0)), Event::Holds(0, SILENCING)]), []);
    assert_eq!(broken_by(&[Event::Holds(CANARIES, SILENCING)]), passed);
    assert_eq!(broken_by(&[complete(SILENCING)]), passed);

    let [canary, harmed, next] = [write(0, LATE, 0), write(CANARIES, LATE, 1), write(CANARIES + 1, LATE, 2)];
    assert_eq!(broken_by(&[canary, harmed].map(Event::Written)), []);
    assert_eq!(broken_by(&[canary, harmed, next].map(Event::Written)), passed);
    assert_eq!(broken_by(&[Event::Written(harmed), complete(LATE)]), passed);
    let excused = [canary, Write { is_excused: true, ..harmed }, next].map(Event::Written);
    assert_eq!(broken_by(&excused), passed);
    assert_eq!(broken_by(&[&[Event::FailedOnGood(CANARIES)], &excused[..]].concat()), []);
}

#[test]
fn only_a_restore_of_etcd_excuses_a_rollback_to_another_version_or_none() {
    let (at_rest, restore) = (Event::AtRest(GOOD, Vec::new()), Event::from(StageEvent::Began(Fault::EtcdRestored)));
    let ends = |outcome| Event::Outcome(LATE, Some(outcome));
    assert_eq!(broken_by(&[at_rest.clone(), ends(Outcome::RolledBack(GOOD))]), []);
    for outcome in [Outcome::RolledBack(SILENCING), Outcome::NoHistory, Outcome::Failed { has_stable: true }] {
        assert_eq!(broken_by(&[at_rest.clone(), ends(outcome)]), [Claim::DevicesEndOnTheStableFiles]);
        assert_eq!(broken_by(&[at_rest.clone(), restore.clone(), ends(outcome)]), []);
    }
}

#[test]
fn a_device_needs_the_stable_version_with_its_secrets_and_a_ready_record() {
    let sound = DeviceState::on(GOOD, 0);
    assert_eq!(broken_by(&[Event::AtRest(GOOD, vec![sound.clone()])]), []);
    for astray in [DeviceState::on(LATE, 0), DeviceState::on(GOOD, 1), DeviceState { is_ready: false, ..sound }] {
        assert_eq!(broken_by(&[Event::AtRest(GOOD, vec![astray])]), [Claim::DevicesEndOnTheStableFiles]);
    }
}

#[test]
fn time_offline_counts_only_while_the_device_pings_and_no_fault_is_at_work() {
    let (start, late) = (Duration::ZERO, WRONGLY_OFFLINE_FOR + Duration::from_secs(1));
    let with = |meanwhile: Event| {
        broken_by(&[Event::Calm(true, start), Event::Online(0, false, start), meanwhile, Event::Online(0, true, late)])
    };
    assert_eq!(with(Event::Silenced(1, true, start)), [Claim::NobodyIsWronglyOfflineForLong]);
    assert_eq!(with(Event::Silenced(0, true, start)), []);
    assert_eq!(with(Event::Calm(false, late / 2)), []);
}

#[test]
fn a_leak_an_endless_rollout_and_a_crash_each_break_their_claim() {
    assert_eq!(broken_by(&[Event::Searched(vec!["a log".into()])]), [Claim::SecretsStayOnTheirDevices]);
    assert_eq!(broken_by(&[Event::Outcome(GOOD, None)]), [Claim::EveryRolloutEnds]);
    assert_eq!(broken_by(&[StageEvent::Crashed(String::new()).into()]), [Claim::NothingCrashes]);
}
