//! What a worker knows, and what follows from it. No I/O happens here.

use std::collections::{BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use serde_json::Value;

use super::Spec;
use crate::contract::{RecordKey, Revision, observed_spec_revision};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    HandOver(Spec),
    TellDeleted(RecordKey),
    /// The program has dealt with the deletion.
    Forget(RecordKey),
    Write(StatusWrite),
}

#[derive(Debug, PartialEq)]
pub(super) struct StatusWrite {
    pub(super) key: RecordKey,
    pub(super) expected: Revision,
    /// `None` deletes the status.
    pub(super) value: Option<Value>,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// What the present watch has shown. It goes with the watch, since revisions hold only within one bucket.
    seen: HashMap<RecordKey, Seen>,
    /// Where the program stands with each record. This outlives watches.
    held: HashMap<RecordKey, Held>,
    /// The records for which there may be a step.
    due: BTreeSet<RecordKey>,
    /// The records whose status was written by someone else, at a revision that the watch has yet to show.
    outrun: HashSet<RecordKey>,
}

#[derive(Debug, Default)]
struct Seen {
    spec: SeenSpec,
    status_revision: Revision,
    /// A live status; null if it is not JSON.
    status: Option<Value>,
}

#[derive(Debug, Default)]
enum SeenSpec {
    #[default]
    Absent,
    Live(Spec),
    Deleted {
        told: bool,
    },
}

#[derive(Debug)]
enum Held {
    /// From an earlier run, and not handed over in this one.
    Recalled(Spec),
    HandedOver(Spec, Option<Answer>),
    Deleted,
}

#[derive(Debug)]
struct Answer {
    status: Value,
    delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Delivery {
    Owed,
    /// Written under an earlier watch, so perhaps to a bucket that is gone.
    InDoubt,
    /// Not written again, whatever the watch shows: two workers must not fight, and a status that is deleted is the
    /// first half of a record's deletion.
    Done,
}

impl Ledger {
    pub(super) fn recall(&mut self, spec: Spec) {
        self.due.insert(spec.key.clone());
        self.held.insert(spec.key.clone(), Held::Recalled(spec));
    }

    pub(super) fn saw_spec(&mut self, key: RecordKey, revision: Revision, value: Option<Bytes>) {
        self.seen.entry(key.clone()).or_default().spec = match value {
            Some(value) => SeenSpec::Live(Spec { key: key.clone(), revision, value }),
            None => SeenSpec::Deleted { told: false },
        };
        self.due.insert(key);
    }

    pub(super) fn saw_status(&mut self, key: RecordKey, revision: Revision, value: Option<&[u8]>) {
        let seen = self.seen.entry(key.clone()).or_default();
        // The watch repeats this worker's own writes, later than their acknowledgements.
        if revision > seen.status_revision {
            seen.status_revision = revision;
            seen.status = value.map(|bytes| crate::contract::parse_json(bytes).unwrap_or_default());
            self.outrun.remove(&key);
            self.due.insert(key);
        }
    }

    pub(super) fn lose_sight(&mut self) {
        self.seen.clear();
        self.outrun.clear();
        for held in self.held.values_mut() {
            if let Held::HandedOver(_, Some(Answer { delivery: delivery @ Delivery::Done, .. })) = held {
                *delivery = Delivery::InDoubt;
            }
        }
    }

    /// The next thing to do. It stays the same until the ledger is told that it was done.
    pub(super) fn next_step(&mut self) -> Option<Step> {
        while let Some(key) = self.due.first().cloned() {
            self.settle(&key);
            if let Some(step) = self.step_for(&key) {
                return Some(step);
            }
            self.due.pop_first();
        }
        None
    }

    pub(super) fn handed_over(&mut self, spec: Spec) {
        self.held.insert(spec.key.clone(), Held::HandedOver(spec, None));
    }

    pub(super) fn told_deleted(&mut self, key: &RecordKey) {
        self.seen.entry(key.clone()).or_default().spec = SeenSpec::Deleted { told: true };
        self.held.insert(key.clone(), Held::Deleted);
    }

    pub(super) fn forget(&mut self, key: &RecordKey) {
        self.held.remove(key);
    }

    /// Takes an answer, unless its spec is known to have been replaced or deleted.
    pub(super) fn answer(&mut self, spec: &Spec, status: Value) -> bool {
        let still_stands = match self.seen.get(&spec.key).map(|seen| &seen.spec) {
            Some(SeenSpec::Live(live)) => live == spec,
            Some(SeenSpec::Deleted { .. }) => false,
            Some(SeenSpec::Absent) | None => true,
        };
        match self.held.get_mut(&spec.key) {
            Some(Held::HandedOver(held, answer)) if held == spec && still_stands => {
                *answer = Some(Answer { status, delivery: Delivery::Owed });
                self.due.insert(spec.key.clone());
                self.settle(&spec.key);
                true
            }
            _ => false,
        }
    }

    pub(super) fn withdraw_answer(&mut self, key: &RecordKey) {
        if let Some(Held::HandedOver(_, answer)) = self.held.get_mut(key) {
            *answer = None;
        }
    }

    pub(super) fn is_answered(&self, key: &RecordKey) -> bool {
        matches!(self.held.get(key), Some(Held::HandedOver(_, Some(Answer { delivery: Delivery::Done, .. }))))
    }

    pub(super) fn owed_write(&self, key: &RecordKey) -> Option<StatusWrite> {
        let seen = self.seen.get(key).filter(|_| !self.outrun.contains(key))?;
        let value = match (&seen.spec, self.held.get(key)) {
            (SeenSpec::Live(live), Some(Held::HandedOver(held, Some(answer))))
                if live == held && answer.delivery != Delivery::Done =>
            {
                Some(answer.status.clone())
            }
            (SeenSpec::Deleted { told: true }, _) if seen.status.is_some() => None,
            _ => return None,
        };
        Some(StatusWrite { key: key.clone(), expected: seen.status_revision, value })
    }

    pub(super) fn wrote(&mut self, write: StatusWrite, revision: Revision) {
        if let Some(Held::HandedOver(_, Some(answer))) = self.held.get_mut(&write.key) {
            answer.delivery = Delivery::Done;
        }
        // Whatever the revision: a lower one means a replaced bucket, which the watch is about to notice.
        let seen = self.seen.entry(write.key).or_default();
        (seen.status_revision, seen.status) = (revision, write.value);
    }

    pub(super) fn lost(&mut self, key: RecordKey) {
        self.outrun.insert(key);
    }

    pub(super) fn awaits_winner(&self) -> bool {
        !self.outrun.is_empty()
    }

    /// Marks an answer as done if the bucket already holds what it needs to.
    fn settle(&mut self, key: &RecordKey) {
        if let Some(Seen { spec: SeenSpec::Live(live), status_revision, status: Some(stored) }) = self.seen.get(key)
            && let Some(Held::HandedOver(held, Some(answer))) = self.held.get_mut(key)
            && live == held
            && *status_revision > live.revision
            && observed_spec_revision(stored) == Ok(live.revision)
            && (answer.delivery == Delivery::InDoubt || answer.status == *stored)
        {
            answer.delivery = Delivery::Done;
        }
    }

    fn step_for(&self, key: &RecordKey) -> Option<Step> {
        let unseen = Seen::default();
        let seen = self.seen.get(key).unwrap_or(&unseen);
        match (&seen.spec, self.held.get(key)) {
            (_, Some(Held::Deleted)) => Some(Step::Forget(key.clone())),
            (SeenSpec::Live(live), Some(Held::HandedOver(held, _))) if live == held => {
                self.owed_write(key).map(Step::Write)
            }
            (SeenSpec::Live(spec), _) | (SeenSpec::Absent, Some(Held::Recalled(spec))) => {
                Some(Step::HandOver(spec.clone()))
            }
            // A status shows that an earlier run took the spec, and may have left something to tear down.
            (SeenSpec::Deleted { told: false }, held) if held.is_some() || seen.status.is_some() => {
                Some(Step::TellDeleted(key.clone()))
            }
            (SeenSpec::Deleted { .. } | SeenSpec::Absent, _) => self.owed_write(key).map(Step::Write),
        }
    }
}
