//! A sound history passes, and each way of spoiling it breaks the claim that it should.

use std::time::Duration;

use super::check::{Claim, violations};
use super::history::{Content, Event, Resources, Shown, State, Verdict};
use crate::chaos::log::StageEvent;

const HALT: &str = "kind.halt-0.a";
const REVERT: &str = "kind.revert-1.a";
const LIMIT: Duration = Duration::from_secs(30);

fn stored(key: &str, revision: u64, content: Content) -> Event {
    Event::Stored { key: format!("{key}.spec"), revision, content }
}

fn confirmed(revision: u64, serial: u64) -> Event {
    Event::Confirmed { key: HALT.into(), revision, serial }
}

fn tombstone(generation: i64) -> Content {
    Content::Tombstone(Some(("uid".into(), generation)))
}

/// Serial 2, Ready at revision 1.
fn ready() -> Shown {
    let (key, uid, bucket) = (HALT.into(), "uid".into(), Some("bucket@1".into()));
    Shown { key, uid, bucket, generation: 2, serial: 2, revision: Some(1), verdict: Verdict::Ready, ..Shown::default() }
}

fn state(records: &[Shown], keys: &[(&str, &str, Content)]) -> State {
    let keys = keys.iter().map(|(key, half, content)| (format!("{key}.{half}"), (1, content.clone())));
    State { records: records.to_vec(), keys: keys.collect() }
}

/// The claims that these events break when they follow a sound history.
fn broken_by(events: impl IntoIterator<Item = Event>) -> Vec<Claim> {
    let state = state(&[ready()], &[(HALT, "spec", Content::Declared(2)), (HALT, "status", Content::Status)]);
    let end = Event::Ended { state, after: LIMIT };
    let sound = [stored(HALT, 1, Content::Declared(2)), confirmed(1, 2), Event::Shown(ready()), end];
    let history: Vec<_> = sound.into_iter().chain(events).collect();
    violations(&history, LIMIT).iter().map(|violation| violation.claim).collect()
}

#[test]
fn an_older_value_or_an_older_deletion_is_a_step_back() {
    assert_eq!(broken_by([stored(HALT, 2, Content::Declared(2)), stored(HALT, 3, tombstone(3))]), []);
    assert_eq!(broken_by([stored(HALT, 2, Content::Declared(1))]), [Claim::NoKeyGoesBack]);
    assert_eq!(broken_by([stored(HALT, 900, Content::Declared(1))]), [Claim::NoKeyGoesBack]);
    assert_eq!(broken_by([stored(HALT, 2, tombstone(1))]), [Claim::NoKeyGoesBack]);
}

#[test]
fn only_consent_a_lost_bucket_or_revert_excuses_covering_a_foreign_write() {
    let [foreign, covered] = [stored(HALT, 2, Content::Foreign), stored(HALT, 3, Content::Declared(3))];
    let broken = [Claim::ForeignWritesStayUnderHalt];
    assert_eq!(broken_by([foreign.clone(), covered.clone()]), broken);
    assert_eq!(broken_by([foreign.clone(), stored(HALT, 3, tombstone(3))]), broken);
    assert_eq!(broken_by([foreign.clone(), Event::Consented(1), covered.clone()]), broken);
    assert_eq!(broken_by([foreign.clone(), covered.clone(), Event::Consented(2)]), broken);
    assert_eq!(broken_by([foreign.clone(), Event::Consented(2), covered]), []);
    assert_eq!(broken_by([foreign, stored(HALT, 900, Content::Declared(3))]), []);
    assert_eq!(broken_by([stored(REVERT, 2, Content::Foreign), stored(REVERT, 3, Content::Declared(3))]), []);
}

#[test]
fn ready_needs_an_earlier_confirmation_of_that_value_and_revision() {
    let edited = || Event::Shown(Shown { serial: 3, revision: Some(5), ..ready() });
    assert_eq!(broken_by([confirmed(5, 3), edited()]), []);
    for events in [[edited(), confirmed(5, 3)], [confirmed(4, 3), edited()], [confirmed(5, 4), edited()]] {
        assert_eq!(broken_by(events), [Claim::ReadyMeansConfirmed]);
    }
}

#[test]
fn a_wrong_value_an_orphan_or_a_stuck_finalizer_is_disagreement() {
    let spec = (HALT, "spec", Content::Declared(2));
    let not_ready = |reason: &str| Shown { verdict: Verdict::NotReady(reason.into()), ..ready() };
    let ending = |state| broken_by([Event::Ended { state, after: LIMIT }]);
    assert_eq!(ending(state(&[not_ready("Conflict")], &[(HALT, "spec", Content::Foreign)])), []);
    for state in [
        state(&[ready()], &[]),
        state(&[ready()], &[(HALT, "spec", Content::Declared(1))]),
        state(&[ready()], &[(HALT, "spec", Content::Foreign)]),
        state(&[Shown { key: REVERT.into(), ..not_ready("Conflict") }], &[(REVERT, "spec", Content::Foreign)]),
        state(&[not_ready("Conflict")], std::slice::from_ref(&spec)),
        state(&[not_ready("AwaitingWorker")], std::slice::from_ref(&spec)),
        state(&[Shown { terminating: true, ..ready() }], std::slice::from_ref(&spec)),
        state(&[], std::slice::from_ref(&spec)),
        state(&[], &[(HALT, "status", Content::Status)]),
        state(&[Shown { claims: vec![REVERT.into()], ..ready() }], &[spec, (REVERT, "spec", Content::Declared(1))]),
    ] {
        assert_eq!(ending(state.clone()), [Claim::BucketAndClusterAgree], "{state:?}");
    }
}

#[test]
fn agreement_that_comes_late_or_never_does_not_count() {
    let late = Event::Ended { state: State::default(), after: LIMIT + Duration::from_secs(1) };
    assert_eq!(broken_by([late]), [Claim::BucketAndClusterAgree]);
    assert_eq!(violations(&[], LIMIT)[0].claim, Claim::BucketAndClusterAgree);
}

#[test]
fn any_growth_but_that_of_the_connection_pool_is_a_pile() {
    let before = Resources { tasks: 30, descriptors: 20, connections: 5, consumers: 3 };
    let counted = |after| broken_by([Event::Counted { before, after }]);
    assert_eq!(counted(Resources { tasks: 36, descriptors: 26, ..before }), []);
    for after in [
        Resources { tasks: 36, ..before },
        Resources { tasks: 70, descriptors: 60, ..before },
        Resources { connections: 6, ..before },
        Resources { consumers: 4, ..before },
    ] {
        assert_eq!(counted(after), [Claim::NothingPilesUp], "{after:?}");
    }
}

#[test]
fn a_second_identity_and_a_crash_are_reported() {
    let renamed = Shown { bucket: Some("bucket@2".into()), ..ready() };
    assert_eq!(broken_by([Event::Shown(renamed)]), [Claim::ABucketKeepsItsIdentity]);
    assert_eq!(broken_by([StageEvent::Crashed("panicked".into()).into()]), [Claim::NothingCrashes]);
}
