//! What a worker knows about its records, and the next step that follows from that. No I/O happens here.

use std::collections::{BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use serde_json::Value;

use super::spec::Spec;
use super::status::{Content, Freshness, KnownStatus};
use crate::contract::{RecordKey, Revision};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    HandOver(Spec),
    ReportDeletion(RecordKey),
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
pub(super) struct WorkerState {
    source: StatusSource,
    /// Whether a tombstone is reported even if nothing shows that the program ever had the spec.
    pub(super) reports_every_deletion: bool,
    /// The specs that the present watch has shown. They go with it, since revisions hold only within one bucket.
    specs: HashMap<RecordKey, SeenSpec>,
    statuses: HashMap<RecordKey, KnownStatus>,
    /// What the program has been given for each record, and what it answered. This outlives watches.
    program: HashMap<RecordKey, ProgramState>,
    /// The records for which there may be a step.
    dirty: BTreeSet<RecordKey>,
    /// The records whose status was written by someone else, at a revision that the watch has yet to show.
    conflicted: HashSet<RecordKey>,
}

#[derive(Debug)]
enum SeenSpec {
    Live(Spec),
    Deleted { reported: bool },
}

#[derive(Debug)]
enum ProgramState {
    /// Loaded from disk, and not yet handed over in this run.
    Cached(Spec),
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
    Pending,
    /// Written under an earlier watch, so perhaps to a bucket that is gone.
    Unverified,
    /// Not written again under this watch, even if the status changes. Two workers would overwrite each other for
    /// ever, and the operator deletes a record's status before its spec.
    Stored,
}

impl Answer {
    /// Whether `known` makes writing this answer needless. Any answer to the spec does for one that was written before.
    fn is_covered_by(&self, known: &KnownStatus, spec: &Spec) -> bool {
        let stored = known.answer_to(spec.revision);
        stored.is_some_and(|stored| self.delivery == Delivery::Unverified || *stored == self.status)
    }
}

impl WorkerState {
    pub(super) fn new(source: StatusSource) -> Self {
        Self { source, ..Self::default() }
    }

    pub(super) fn source(&self) -> StatusSource {
        self.source
    }

    pub(super) fn add_cached(&mut self, spec: Spec) {
        self.dirty.insert(spec.key.clone());
        self.program.insert(spec.key.clone(), ProgramState::Cached(spec));
    }

    pub(super) fn saw_spec(&mut self, key: RecordKey, revision: Revision, value: Option<Bytes>) {
        let spec = value.map(|value| Spec { key: key.clone(), revision, value });
        self.specs.insert(key.clone(), spec.map_or(SeenSpec::Deleted { reported: false }, SeenSpec::Live));
        self.mark_status_unchecked(&key);
        self.dirty.insert(key);
    }

    /// Takes a status from the watch.
    pub(super) fn saw_status(&mut self, key: RecordKey, revision: Revision, value: Option<&[u8]>) {
        // The watch repeats this worker's own writes, later than their acknowledgements.
        if self.statuses.get(&key).is_none_or(|known| revision > known.revision) {
            self.statuses.insert(key.clone(), KnownStatus::current(revision, Content::parse(value)));
            self.conflicted.remove(&key);
            self.dirty.insert(key);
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
        self.mark_stored_if_present(key);
        Ok(())
    }

    /// Takes the result of a read.
    pub(super) fn status_was_read(&mut self, key: &RecordKey, found: KnownStatus) -> Result<(), RevisionWentBack> {
        if self.statuses.get(key).is_some_and(|known| known.is_contradicted_by(found.revision)) {
            return Err(RevisionWentBack);
        }
        self.statuses.insert(key.clone(), found);
        self.mark_stored_if_present(key);
        Ok(())
    }

    /// Does without a read, by taking the status to need a write. Returns false if not even its revision is known.
    pub(super) fn skip_read(&mut self, key: &RecordKey) -> bool {
        let known = self.statuses.get_mut(key).filter(|known| known.freshness != Freshness::Outdated);
        known.map(|known| known.content = Content::Live(Value::Null)).is_some()
    }

    pub(super) fn watch_closed(&mut self) {
        self.specs.clear();
        self.conflicted.clear();
        match self.source {
            StatusSource::Watch => self.statuses.clear(),
            StatusSource::Lookup => {
                self.statuses.values_mut().for_each(|known| known.freshness = Freshness::FromEarlierWatch);
            }
        }
        for given in self.program.values_mut() {
            if let ProgramState::HandedOver(_, Some(Answer { delivery: delivery @ Delivery::Stored, .. })) = given {
                *delivery = Delivery::Unverified;
            }
        }
    }

    /// The next thing to do. It stays the same until its result is recorded.
    pub(super) fn next_step(&mut self) -> Option<Step> {
        while let Some(key) = self.dirty.first().cloned() {
            self.mark_stored_if_present(&key);
            if let Some(step) = self.step_for(&key) {
                return Some(step);
            }
            self.dirty.pop_first();
        }
        None
    }

    pub(super) fn handed_over(&mut self, spec: Spec) {
        self.program.insert(spec.key.clone(), ProgramState::HandedOver(spec, None));
    }

    pub(super) fn deletion_reported(&mut self, key: &RecordKey) {
        self.specs.insert(key.clone(), SeenSpec::Deleted { reported: true });
        self.program.insert(key.clone(), ProgramState::Deleted);
    }

    pub(super) fn forget(&mut self, key: &RecordKey) {
        self.program.remove(key);
    }

    /// Takes an answer, unless its spec is known to have been replaced or deleted.
    pub(super) fn answer(&mut self, spec: &Spec, status: Value) -> bool {
        let is_current = match self.specs.get(&spec.key) {
            Some(SeenSpec::Live(live)) => live == spec,
            Some(SeenSpec::Deleted { .. }) => false,
            None => true,
        };
        match self.program.get_mut(&spec.key) {
            Some(ProgramState::HandedOver(given, answer)) if given == spec && is_current => {
                *answer = Some(Answer { status, delivery: Delivery::Pending });
                self.dirty.insert(spec.key.clone());
                self.mark_status_unchecked(&spec.key);
                self.mark_stored_if_present(&spec.key);
                true
            }
            _ => false,
        }
    }

    pub(super) fn withdraw_answer(&mut self, key: &RecordKey) {
        if let Some(ProgramState::HandedOver(_, answer)) = self.program.get_mut(key) {
            *answer = None;
        }
    }

    pub(super) fn is_answered(&self, key: &RecordKey) -> bool {
        matches!(
            self.program.get(key),
            Some(ProgramState::HandedOver(_, Some(Answer { delivery: Delivery::Stored, .. })))
        )
    }

    /// The next step towards storing the record's answer, or towards deleting the status of a deleted record.
    pub(super) fn status_step(&self, key: &RecordKey) -> Option<StatusStep> {
        if self.conflicted.contains(key) {
            return None;
        }
        let never_written = KnownStatus::default();
        let known = self.statuses.get(key).unwrap_or(&never_written);
        let (expected, unread) = (known.revision, known.content == Content::Unread);
        match (self.specs.get(key)?, self.program.get(key)) {
            (SeenSpec::Live(live), Some(ProgramState::HandedOver(given, Some(answer))))
                if live == given && answer.delivery != Delivery::Stored =>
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
        if let Some(ProgramState::HandedOver(_, Some(answer))) = self.program.get_mut(key) {
            answer.delivery = Delivery::Stored;
        }
        // The revision is taken even if it is lower. That means a replaced bucket, which the watch is about to notice.
        self.statuses.insert(key.clone(), KnownStatus::current(revision, value.map_or(Content::Absent, Content::Live)));
    }

    /// Takes a lost compare-and-set, with the status's revision if the refusal named it.
    pub(super) fn write_conflicted(
        &mut self,
        key: &RecordKey,
        revision: Option<Revision>,
    ) -> Result<(), RevisionWentBack> {
        match self.source {
            StatusSource::Watch => {
                self.conflicted.insert(key.clone());
                Ok(())
            }
            StatusSource::Lookup => self.probed(key, revision),
        }
    }

    pub(super) fn has_conflicts(&self) -> bool {
        !self.conflicted.is_empty()
    }

    /// Notes that a status which is not watched may have changed since it was last seen.
    fn mark_status_unchecked(&mut self, key: &RecordKey) {
        if self.source == StatusSource::Lookup
            && let Some(known) = self.statuses.get_mut(key)
        {
            known.mark_unchecked();
        }
    }

    /// Marks an answer as stored if the bucket already holds it.
    fn mark_stored_if_present(&mut self, key: &RecordKey) {
        if let Some(SeenSpec::Live(live)) = self.specs.get(key)
            && let Some(known) = self.statuses.get(key).filter(|known| known.freshness == Freshness::Current)
            && let Some(ProgramState::HandedOver(given, Some(answer))) = self.program.get_mut(key)
            && live == given
            && answer.is_covered_by(known, live)
        {
            answer.delivery = Delivery::Stored;
        }
    }

    fn step_for(&self, key: &RecordKey) -> Option<Step> {
        let on_status = |step| Step::Status(key.clone(), step);
        let never_probed = self.source == StatusSource::Lookup && !self.statuses.contains_key(key);
        match (self.specs.get(key), self.program.get(key)) {
            (_, Some(ProgramState::Deleted)) => Some(Step::Forget(key.clone())),
            (Some(_), _) if never_probed => Some(on_status(StatusStep::Probe)),
            (Some(SeenSpec::Live(live)), Some(ProgramState::HandedOver(given, _))) if live == given => {
                self.status_step(key).map(on_status)
            }
            (Some(SeenSpec::Live(spec)), _) | (None, Some(ProgramState::Cached(spec))) => {
                Some(Step::HandOver(spec.clone()))
            }
            (Some(SeenSpec::Deleted { reported: false }), given) if given.is_some() || self.reports_every_deletion => {
                Some(Step::ReportDeletion(key.clone()))
            }
            (Some(SeenSpec::Deleted { reported }), _) => match self.status_step(key)? {
                // A status shows that an earlier run took the spec, and may have left something to tear down.
                StatusStep::Write { .. } if !reported => Some(Step::ReportDeletion(key.clone())),
                step => Some(on_status(step)),
            },
            (None, _) => None,
        }
    }
}
