//! What a worker knows, and what follows from it. No I/O happens here.

use std::collections::{BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use serde_json::Value;

use super::spec::Spec;
use super::status::{Content, Freshness, KnownStatus};
use crate::contract::{RecordKey, Revision};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    HandOver(Spec),
    TellDeleted(RecordKey),
    /// The program has dealt with the deletion.
    Forget(RecordKey),
    Status(RecordKey, StatusStep),
}

#[derive(Debug, PartialEq)]
pub(super) enum StatusStep {
    /// Learn the status's revision, which is cheap.
    Probe,
    /// Learn its content too, which takes a consumer.
    Read,
    /// A `value` of `None` deletes the status.
    Write { expected: Revision, value: Option<Value> },
}

/// How a worker learns about statuses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum StatusSource {
    /// The watch shows them beside the specs.
    #[default]
    Watch,
    /// The watch shows only the spec. The worker remembers its own writes, and asks when that is not enough.
    Lookup,
}

/// A status's revision went down under one watch, so the watch is of a bucket that has been replaced.
#[derive(Debug, PartialEq)]
pub(super) struct RevisionWentBack;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    source: StatusSource,
    /// What the present watch has shown. It goes with the watch, since revisions hold only within one bucket.
    specs: HashMap<RecordKey, SeenSpec>,
    statuses: HashMap<RecordKey, KnownStatus>,
    /// Where the program stands with each record. This outlives watches.
    held: HashMap<RecordKey, Held>,
    /// The records for which there may be a step.
    due: BTreeSet<RecordKey>,
    /// The records whose status was written by someone else, at a revision that the watch has yet to show.
    outrun: HashSet<RecordKey>,
}

#[derive(Debug)]
enum SeenSpec {
    Live(Spec),
    Deleted { told: bool },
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

impl Answer {
    /// Whether `known` makes writing this answer needless. Any answer to the spec does for one that was written before.
    fn is_covered_by(&self, known: &KnownStatus, spec: &Spec) -> bool {
        let stored = known.answer_to(spec.revision);
        stored.is_some_and(|stored| self.delivery == Delivery::InDoubt || *stored == self.status)
    }
}

impl Ledger {
    pub(super) fn new(source: StatusSource) -> Self {
        Self { source, ..Self::default() }
    }

    pub(super) fn source(&self) -> StatusSource {
        self.source
    }

    pub(super) fn recall(&mut self, spec: Spec) {
        self.due.insert(spec.key.clone());
        self.held.insert(spec.key.clone(), Held::Recalled(spec));
    }

    pub(super) fn saw_spec(&mut self, key: RecordKey, revision: Revision, value: Option<Bytes>) {
        let spec = value.map(|value| Spec { key: key.clone(), revision, value });
        self.specs.insert(key.clone(), spec.map_or(SeenSpec::Deleted { told: false }, SeenSpec::Live));
        self.doubt_status(&key);
        self.due.insert(key);
    }

    /// Takes a status from the watch.
    pub(super) fn saw_status(&mut self, key: RecordKey, revision: Revision, value: Option<&[u8]>) {
        // The watch repeats this worker's own writes, later than their acknowledgements.
        if self.statuses.get(&key).is_none_or(|known| revision > known.revision) {
            self.statuses.insert(key.clone(), KnownStatus::current(revision, Content::parse(value)));
            self.outrun.remove(&key);
            self.due.insert(key);
        }
    }

    /// Takes the result of a probe, which may have failed.
    pub(super) fn probed(&mut self, key: &RecordKey, revision: Option<Revision>) -> Result<(), RevisionWentBack> {
        let known = self.statuses.entry(key.clone()).or_default();
        match revision {
            Some(revision) if known.is_contradicted_by(revision) => return Err(RevisionWentBack),
            Some(revision) => known.move_to(revision),
            None if known.freshness == Freshness::FromEarlierWatch => {
                *known = KnownStatus { freshness: Freshness::Outdated, ..KnownStatus::default() };
            }
            None => known.freshness = Freshness::Outdated,
        }
        self.settle(key);
        Ok(())
    }

    /// Takes the result of a read.
    pub(super) fn read(&mut self, key: &RecordKey, found: KnownStatus) -> Result<(), RevisionWentBack> {
        if self.statuses.get(key).is_some_and(|known| known.is_contradicted_by(found.revision)) {
            return Err(RevisionWentBack);
        }
        self.statuses.insert(key.clone(), found);
        self.settle(key);
        Ok(())
    }

    /// Does without a read, by taking the status to need a write. Returns false if not even its revision is known.
    pub(super) fn skip_read(&mut self, key: &RecordKey) -> bool {
        let known = self.statuses.get_mut(key).filter(|known| known.freshness != Freshness::Outdated);
        known.map(|known| known.content = Content::Live(Value::Null)).is_some()
    }

    pub(super) fn lose_sight(&mut self) {
        self.specs.clear();
        self.outrun.clear();
        match self.source {
            StatusSource::Watch => self.statuses.clear(),
            StatusSource::Lookup => {
                self.statuses.values_mut().for_each(|known| known.freshness = Freshness::FromEarlierWatch);
            }
        }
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
        self.specs.insert(key.clone(), SeenSpec::Deleted { told: true });
        self.held.insert(key.clone(), Held::Deleted);
    }

    pub(super) fn forget(&mut self, key: &RecordKey) {
        self.held.remove(key);
    }

    /// Takes an answer, unless its spec is known to have been replaced or deleted.
    pub(super) fn answer(&mut self, spec: &Spec, status: Value) -> bool {
        let still_stands = match self.specs.get(&spec.key) {
            Some(SeenSpec::Live(live)) => live == spec,
            Some(SeenSpec::Deleted { .. }) => false,
            None => true,
        };
        match self.held.get_mut(&spec.key) {
            Some(Held::HandedOver(held, answer)) if held == spec && still_stands => {
                *answer = Some(Answer { status, delivery: Delivery::Owed });
                self.due.insert(spec.key.clone());
                self.doubt_status(&spec.key);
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

    /// The next step towards storing the record's answer, or towards deleting the status of a deleted record.
    pub(super) fn status_step(&self, key: &RecordKey) -> Option<StatusStep> {
        if self.outrun.contains(key) {
            return None;
        }
        let never_written = KnownStatus::default();
        let known = self.statuses.get(key).unwrap_or(&never_written);
        let (expected, unread) = (known.revision, known.content == Content::Unread);
        match (self.specs.get(key)?, self.held.get(key)) {
            (SeenSpec::Live(live), Some(Held::HandedOver(held, Some(answer))))
                if live == held && answer.delivery != Delivery::Done =>
            {
                // A status that is older than the spec cannot be an answer to it, so it need not be read.
                Some(if known.freshness == Freshness::Outdated || (unread && expected > live.revision) {
                    StatusStep::Read
                } else if answer.is_covered_by(known, live) {
                    StatusStep::Probe
                } else {
                    StatusStep::Write { expected, value: Some(answer.status.clone()) }
                })
            }
            (SeenSpec::Live(_), _) => None,
            (SeenSpec::Deleted { .. }, _) => match (known.freshness, &known.content) {
                (Freshness::Unchecked | Freshness::FromEarlierWatch, _) => Some(StatusStep::Probe),
                (Freshness::Outdated, _) | (_, Content::Unread) => Some(StatusStep::Read),
                (Freshness::Current, Content::Live(_)) => Some(StatusStep::Write { expected, value: None }),
                (Freshness::Current, Content::Absent) => None,
            },
        }
    }

    pub(super) fn wrote(&mut self, key: &RecordKey, revision: Revision, value: Option<Value>) {
        if let Some(Held::HandedOver(_, Some(answer))) = self.held.get_mut(key) {
            answer.delivery = Delivery::Done;
        }
        // Whatever the revision: a lower one means a replaced bucket, which the watch is about to notice.
        self.statuses.insert(key.clone(), KnownStatus::current(revision, value.map_or(Content::Absent, Content::Live)));
    }

    /// Takes a lost compare-and-set, with the status's revision if the refusal named it.
    pub(super) fn lost(&mut self, key: &RecordKey, revision: Option<Revision>) -> Result<(), RevisionWentBack> {
        match self.source {
            StatusSource::Watch => {
                self.outrun.insert(key.clone());
                Ok(())
            }
            StatusSource::Lookup => self.probed(key, revision),
        }
    }

    pub(super) fn awaits_winner(&self) -> bool {
        !self.outrun.is_empty()
    }

    /// Notes that a status which is not watched may have changed since it was last seen.
    fn doubt_status(&mut self, key: &RecordKey) {
        if self.source == StatusSource::Lookup
            && let Some(known) = self.statuses.get_mut(key)
        {
            known.mark_unchecked();
        }
    }

    /// Marks an answer as done if the bucket already holds what it needs to.
    fn settle(&mut self, key: &RecordKey) {
        if let Some(SeenSpec::Live(live)) = self.specs.get(key)
            && let Some(known) = self.statuses.get(key).filter(|known| known.freshness == Freshness::Current)
            && let Some(Held::HandedOver(held, Some(answer))) = self.held.get_mut(key)
            && live == held
            && answer.is_covered_by(known, live)
        {
            answer.delivery = Delivery::Done;
        }
    }

    fn step_for(&self, key: &RecordKey) -> Option<Step> {
        let on_status = |step| Step::Status(key.clone(), step);
        let never_probed = self.source == StatusSource::Lookup && !self.statuses.contains_key(key);
        match (self.specs.get(key), self.held.get(key)) {
            (_, Some(Held::Deleted)) => Some(Step::Forget(key.clone())),
            (Some(_), _) if never_probed => Some(on_status(StatusStep::Probe)),
            (Some(SeenSpec::Live(live)), Some(Held::HandedOver(held, _))) if live == held => {
                self.status_step(key).map(on_status)
            }
            (Some(SeenSpec::Live(spec)), _) | (None, Some(Held::Recalled(spec))) => Some(Step::HandOver(spec.clone())),
            (Some(SeenSpec::Deleted { told: false }), Some(_)) => Some(Step::TellDeleted(key.clone())),
            (Some(SeenSpec::Deleted { told }), _) => match self.status_step(key)? {
                // A status shows that an earlier run took the spec, and may have left something to tear down.
                StatusStep::Write { .. } if !told => Some(Step::TellDeleted(key.clone())),
                step => Some(on_status(step)),
            },
            (None, _) => None,
        }
    }
}
