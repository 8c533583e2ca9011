//! Runs the operator's own index over a copy of the cluster, with every write made only to that copy.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;

use crate::api::{EventReason, Problem};
use crate::contract::Revision;
use crate::index::{Decision, Index, KeyEntry, KeyWrite, Now, Payload, ReconcileState, StepInputs, Wake, Work};
use crate::lifecycle::{Cause, InstanceId, RecordId};
use crate::record::{Prepared, ValueSources};

/// Later than any revision that a real bucket has, even one whose revisions start at the time in microseconds.
const FIRST_SIMULATED_REVISION: u64 = 1 << 62;
/// More than any reconcile takes.
const MAX_STEPS: usize = 64;

/// What the operator would do for one Record before any worker answers.
pub(super) struct Effects {
    /// The id that stands for one that the operator has yet to draw.
    pub(super) undrawn: InstanceId,
    /// The key that it asks for, and the value, if they can be worked out.
    pub(super) wanted: Option<(String, Bytes)>,
    /// Why its spec would be written, if it would.
    pub(super) written: Option<Cause>,
    /// It would take over a key that holds its value already.
    pub(super) takes_over: bool,
    pub(super) problem: Option<Problem>,
}

pub(super) struct Simulation<'a> {
    index: &'a mut Index,
    config_maps: &'a ValueSources,
    effects: BTreeMap<RecordId, Effects>,
    due: VecDeque<RecordId>,
    queued: BTreeSet<RecordId>,
    revision: u64,
    now: Now,
}

impl<'a> Simulation<'a> {
    /// Reconciles these Records, and no others, until none of them has anything more to do.
    pub(super) fn run(
        index: &'a mut Index,
        config_maps: &'a ValueSources,
        records: &[RecordId],
    ) -> BTreeMap<RecordId, Effects> {
        let effects = records.iter().zip(1_u128..).map(|(id, number)| {
            let undrawn = InstanceId(number.to_be_bytes());
            (id.clone(), Effects { undrawn, wanted: None, written: None, takes_over: false, problem: None })
        });
        // An hour from now, so that no bucket that is out of reach is still within its grace period.
        let now = Now::from_clocks();
        let mut simulation = Self {
            index,
            config_maps,
            effects: effects.collect(),
            due: records.iter().cloned().collect(),
            queued: records.iter().cloned().collect(),
            revision: FIRST_SIMULATED_REVISION,
            now: Now { instant: now.instant + Duration::from_hours(1), ..now },
        };
        while let Some(id) = simulation.due.pop_front() {
            simulation.queued.remove(&id);
            simulation.reconcile(&id);
            simulation.write_status(&id);
        }
        simulation.effects
    }

    fn wake(&mut self, wake: Wake) {
        for work in wake {
            if let Work::Reconcile(target) | Work::ReconcileSoon(target) = work
                && self.effects.contains_key(&target.id)
                && self.queued.insert(target.id.clone())
            {
                self.due.push_back(target.id);
            }
        }
    }

    fn reconcile(&mut self, id: &RecordId) -> Option<()> {
        let mut attempt = ReconcileState::default();
        for _ in 0..MAX_STEPS {
            let (inputs, wake) = self.index.begin_step(id);
            self.wake(wake);
            let StepInputs { object, definition, mut sources, .. } = inputs?;
            let read = object.config_maps().filter_map(|name| self.config_maps.config_maps.get_key_value(&name));
            sources.config_maps.extend(read.map(|(name, data)| (name.clone(), data.clone())));
            let prepared = Prepared::new(object, definition, &sources);

            let effects = self.effects.get_mut(id)?;
            let (outcome, wake) = self.index.decide(&prepared, &attempt, effects.undrawn, self.now);
            let key = prepared.desired.as_ref().map(|desired| desired.key.fill(effects.undrawn).to_string());
            effects.wanted = key.ok().map(|key| (key, prepared.body.clone()));
            effects.problem = outcome.problem;
            effects.takes_over |= outcome
                .events
                .iter()
                .any(|(reason, _)| [EventReason::Adopted, EventReason::Reclaimed].contains(reason));
            self.wake(wake);
            match outcome.decision {
                Decision::Verify(location) => {
                    let revision = self.index.view(&location.space, location.mode)?.revision(&location.key.spec());
                    attempt.verified.insert(location, revision);
                }
                Decision::Write(write) => self.write(id, &write)?,
                // An observer's spec and status show nothing that a forecast needs.
                Decision::ReadStatus(_) | Decision::ReadSpec(_) | Decision::Stop(_) => return None,
            }
        }
        None
    }

    fn write(&mut self, id: &RecordId, write: &KeyWrite) -> Option<()> {
        if let Payload::Spec(.., cause) = write.payload {
            self.effects.get_mut(id)?.written.get_or_insert(cause);
        }
        self.revision += 1;
        let entry = KeyEntry::written(write, Revision::new(self.revision));
        let bucket = self.index.view(&write.location.space, write.location.mode)?.id().clone();
        let (_, wake) = self.index.key_written(write, &bucket, entry, self.now.instant);
        self.wake(wake);
        Some(())
    }

    /// A replacement goes on only once its status is stored.
    fn write_status(&mut self, id: &RecordId) {
        self.now.instant += Duration::from_secs(2);
        if let Ok(write) = self.index.begin_status_write(id, self.now) {
            let wake = self.index.status_written(&write, write.metadata.resource_version.clone().unwrap_or_default());
            self.wake(wake);
        }
    }
}
