use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::contract::{Merge, Merged, Revision, Stored, StoredStatus, WatchAction, WatchInput, WatchState};

fn spec(revision: u64) -> Stored {
    Stored { value: json!(revision), revision: Revision::new(revision) }
}

fn status(revision: u64, observed: u64) -> StoredStatus {
    Stored { value: json!({"observedSpecRevision": observed}), ..spec(revision) }.try_into().unwrap()
}

fn after(inputs: impl IntoIterator<Item = WatchInput>) -> WatchAction {
    let mut state = WatchState::default();
    inputs.into_iter().map(|input| state.apply(input)).last().unwrap()
}

#[test]
fn every_pair_of_halves_merges_as_the_contract_says() {
    let whole = |status, stale_projection| Merge::Whole(Merged { spec: spec(5), status, stale_projection });
    assert_eq!(Merge::of(None, None), Merge::Absent);
    assert_eq!(Merge::of(None, Some(&status(9, 5))), Merge::StatusAlone);
    assert_eq!(Merge::of(Some(&spec(5)), None), whole(None, false));
    assert_eq!(Merge::of(Some(&spec(5)), Some(&status(9, 5))), whole(Some(status(9, 5)), false));
    assert_eq!(Merge::of(Some(&spec(5)), Some(&status(9, 4))), whole(Some(status(9, 4)), true));
    assert_eq!(Merge::of(Some(&spec(5)), Some(&status(9, 6))), Merge::StatusAhead);
}

#[test]
fn a_status_without_a_spec_is_torn_only_at_the_end_of_a_snapshot() {
    let alone = || WatchInput::Status(Some(status(2, 1)));
    assert_eq!(after([alone()]), WatchAction::Wait);
    assert_eq!(after([alone(), WatchInput::EndOfSnapshot]), WatchAction::Torn);
    assert_eq!(after([WatchInput::EndOfSnapshot, alone()]), WatchAction::Resync);
}

#[test]
fn a_deleted_spec_ends_a_watch_even_in_its_snapshot() {
    assert_eq!(after([WatchInput::Status(Some(status(2, 1))), WatchInput::Spec(None)]), WatchAction::End);
}

#[test]
fn only_a_change_after_the_snapshot_restores_the_resync_budget() {
    let mut state = WatchState::default();
    let mut consumer = |changes: u64| {
        state.apply(WatchInput::EndOfSnapshot);
        for revision in 1..=changes {
            state.apply(WatchInput::Spec(Some(spec(revision))));
        }
        state.resync(2)
    };
    // An absent record's first entry is its snapshot.
    assert_eq!([0, 1, 2, 1, 1].map(&mut consumer), [true, true, true, true, false]);
}

/// A bucket that keeps one revision of each half, and a consumer that reads it at its own pace.
#[derive(Default)]
struct Model {
    last: u64,
    spec: Option<Stored>,
    status: Option<(u64, Option<StoredStatus>)>,
    cursor: u64,
    caught_up: bool,
}

impl Model {
    fn write(&mut self, rng: &mut StdRng) {
        self.last += 1;
        match (&self.spec, rng.random_range(0..5)) {
            (None, _) | (_, 0 | 1) => self.spec = Some(spec(self.last)),
            (Some(spec), 2 | 3) => self.status = Some((self.last, Some(status(self.last, spec.revision.get())))),
            (Some(_), _) => self.status = Some((self.last, None)),
        }
    }

    fn deliver(&mut self) -> Option<WatchInput> {
        let spec = self.spec.clone().map(|spec| (spec.revision.get(), WatchInput::Spec(Some(spec))));
        let status = self.status.clone().map(|(revision, status)| (revision, WatchInput::Status(status)));
        let pending = spec.into_iter().chain(status).filter(|(revision, _)| *revision > self.cursor);
        let Some((revision, input)) = pending.min_by_key(|(revision, _)| *revision) else {
            return (!std::mem::replace(&mut self.caught_up, true)).then_some(WatchInput::EndOfSnapshot);
        };
        self.cursor = revision;
        Some(input)
    }
}

#[test]
fn a_watch_under_interleaved_writers_never_steps_back_or_shows_a_status_ahead_and_ends_current() {
    let mut resyncs = 0;
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (mut model, mut state, mut shown) = (Model::default(), WatchState::default(), None::<Merged>);
        for turn in 0..70 {
            if turn < 60 && rng.random_bool(0.5) {
                model.write(rng);
                continue;
            }
            match model.deliver().map_or(WatchAction::Wait, |input| state.apply(input)) {
                WatchAction::Wait => {}
                WatchAction::Emit(view) => {
                    assert!(view.status.iter().all(|status| status.observed_spec_revision <= view.spec.revision));
                    assert!(shown.iter().all(|before| before.spec.revision <= view.spec.revision), "seed {seed}");
                    shown = Some(view);
                }
                WatchAction::Resync => {
                    state.resync(u32::MAX);
                    (model.cursor, model.caught_up, resyncs) = (0, false, resyncs + 1);
                }
                ended @ (WatchAction::End | WatchAction::Torn) => panic!("seed {seed}: {ended:?}"),
            }
        }
        let current = Merge::of(model.spec.as_ref(), model.status.and_then(|(_, status)| status).as_ref());
        assert_eq!(shown.map(Merge::Whole), Some(current), "seed {seed}");
    }
    assert!(resyncs > 50, "{resyncs} resyncs are too few to test them");
}
