//! The controller and the index around the gate, with the checks on all that they record and write.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::device::{Device, Entry, Spec};
use crate::api::Problem;
use crate::api::v1alpha1::FleetStatus;
use crate::contract::Revision;
use crate::fleet::{
    Contact, Decision, Health, Input, Key, Member, Permit, Policy, Progress, Report, Requests, RevisionId, Stage, Time,
    Timers, Values, Verb, decide,
};
use crate::lifecycle::{Digest, HeldRevision, RecordId};

const TICK: Duration = Duration::from_secs(10);
const OFFLINE_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Defect {
    PermitsBeforeRecording,
    IgnoresWindows,
    IgnoresBudgets,
    TakesOldAnswers,
    ForgetsRollbacks,
    StopsItsClock,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Crash {
    BeforeRecord,
    AfterRecord,
}

pub(super) struct Operator {
    pub(super) spec: Spec,
    pub(super) devices: Vec<Device>,
    pub(super) recorded: Option<Progress>,
    pub(super) problem: Option<Problem>,
    pub(super) violations: Vec<String>,
    fleet: Arc<str>,
    /// As the user wrote it, and as the gate gets it.
    rollout: Value,
    policy: Policy,
    defect: Option<Defect>,
    revisions: Vec<Spec>,
    annotations: BTreeMap<String, String>,
    timers: Timers,
    /// Each with the time that the gate last stood by it.
    permits: HashMap<RecordId, (Permit, Duration)>,
    start: Instant,
    now: Duration,
    writes: u64,
    joined: usize,
}

impl Operator {
    pub(super) fn new(rollout: Value, defect: Option<Defect>) -> Self {
        let mut known = rollout.clone();
        match defect {
            Some(Defect::IgnoresWindows) => known["windows"] = json!([]),
            Some(Defect::IgnoresBudgets) => known["maxInFlight"] = Value::Null,
            _ => {}
        }
        Self {
            spec: Spec::default(),
            devices: Vec::new(),
            recorded: None,
            problem: None,
            violations: Vec::new(),
            fleet: "fleet".into(),
            rollout,
            policy: Policy::new(&serde_json::from_value(known).unwrap()),
            defect,
            revisions: Vec::new(),
            annotations: BTreeMap::new(),
            timers: Timers::default(),
            permits: HashMap::new(),
            start: Instant::now(),
            now: Duration::from_hours(1),
            writes: 0,
            joined: 0,
        }
    }

    // What people and devices do.

    pub(super) fn join(&mut self, rng: &mut StdRng) {
        self.devices.push(Device::new(self.joined, rng.random_bool(0.7), self.now));
        self.joined += 1;
    }

    pub(super) fn relabel(&mut self, number: usize, is_canary: bool) {
        let device = &mut self.devices[number];
        device.labels.remove("ring");
        device.labels.extend(is_canary.then(|| ("ring".to_owned(), "canary".to_owned())));
        self.permits.remove(&device.id);
    }

    pub(super) fn ask(&mut self, verb: Verb) {
        for (name, value) in self.recorded.iter().flat_map(|progress| verb.annotations(progress)).flatten() {
            self.annotations.remove(name);
            self.annotations.extend(value.map(|value| (name.to_owned(), value)));
        }
    }

    /// The Fleet is deleted and made again.
    pub(super) fn lose_history(&mut self) {
        (self.recorded, self.revisions) = (None, Vec::new());
        self.now += TICK;
        self.crash();
    }

    pub(super) fn tick(&mut self) {
        self.now += TICK;
    }

    pub(super) fn answer(&mut self, number: usize) {
        self.devices[number].act(self.now);
    }

    pub(super) fn settle(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.run_gate(None);
            for number in 0..self.devices.len() {
                self.reconcile(number);
                self.answer(number);
            }
            self.tick();
        }
    }

    pub(super) fn is_reachable(&self, device: &Device) -> bool {
        !device.has_presence || self.now < device.last_ping + OFFLINE_AFTER
    }

    // The Fleet controller.

    pub(super) fn spec_of(&self, digest: Digest) -> Option<Spec> {
        self.revisions.iter().copied().find(|spec| spec.digest() == digest)
    }

    fn newest(&mut self) -> RevisionId {
        if !self.revisions.contains(&self.spec) {
            self.revisions.push(self.spec);
        }
        let number = self.revisions.iter().position(|spec| *spec == self.spec).unwrap();
        RevisionId { number: number.try_into().unwrap(), digest: self.spec.digest() }
    }

    fn crash(&mut self) {
        (self.timers, self.permits) = Default::default();
        for device in &mut self.devices {
            device.status.clone_from(&device.stored_status);
        }
    }

    pub(super) fn run_gate(&mut self, crash: Option<Crash>) {
        let (newest, timestamp) = (self.newest(), Timestamp::UNIX_EPOCH + self.now);
        let clock = if self.defect == Some(Defect::StopsItsClock) { Duration::ZERO } else { self.now };
        let time = Time { clock, instant: self.start + self.now, timestamp };
        let mut progress = self.recorded.clone().unwrap_or_else(|| Progress::first(newest, timestamp));
        let (report, permits) = loop {
            match self.ask_gate(&progress, newest, time) {
                Decision::Advance(next) => {
                    self.check_step(&progress, &next);
                    progress = next;
                }
                Decision::Stay(report, permits) => break (report, permits),
            }
        };
        let permits = permits.into_iter().map(|(id, permit)| (id, (permit, self.now))).collect();
        if crash == Some(Crash::BeforeRecord) && self.defect == Some(Defect::PermitsBeforeRecording) {
            self.permits = permits;
            (0..self.devices.len()).for_each(|number| self.reconcile(number));
        } else if crash != Some(Crash::BeforeRecord) {
            self.record(report, &progress, timestamp);
            self.permits = permits;
        }
        if crash.is_some() {
            self.crash();
        }
    }

    /// Through the status, which is all that outlasts a crash.
    fn record(&mut self, report: Report, progress: &Progress, now: Timestamp) {
        self.problem.clone_from(&report.problem);
        let status = report.into_status(progress, (&ObjectMeta::default(), &FleetStatus::default()), None, now);
        self.recorded = Progress::read(&status);
        assert_eq!(self.recorded.as_ref(), Some(progress));
    }

    fn ask_gate(&mut self, progress: &Progress, newest: RevisionId, time: Time) -> Decision {
        let value = |id: RevisionId, device| self.spec_of(id.digest).unwrap().value_for(device).digest();
        let values = |device| Values {
            update: Ok(value(progress.update, device)),
            stable: progress.stable.map(|stable| value(stable, device)),
            differs: progress.stable.is_none_or(|stable| value(stable, device) != value(progress.update, device)),
            unsuitable_kind: None,
        };
        let values: Vec<_> = self.devices.iter().map(values).collect();
        let mut members = Vec::new();
        for (device, values) in self.devices.iter().zip(&values) {
            let health = match (&device.answer, device.current_answer()) {
                (None, _) => &Health::NeverAnswered,
                (Some(answer), None) if self.defect == Some(Defect::TakesOldAnswers) => &answer.health,
                (_, answer) => answer.map_or(&Health::Unconfirmed, |answer| &answer.health),
            };
            let key = |entry: &Entry| Key {
                base: "",
                revision: entry.revision,
                value: entry.value.digest(),
                health,
                was_ready: false,
            };
            let last_ping = Some(self.start + device.last_ping);
            let permitted =
                self.permits.get(&device.id).filter(|(permit, _)| permit.spec_revision == device.revision());
            members.push(Member {
                id: &device.id,
                labels: &device.labels,
                rank: Digest::of(&device.id.name().into()),
                key: device.entry.as_ref().map(key),
                held: device.held(),
                permitted: permitted.map(|(permit, _)| &*permit.revision),
                values,
                is_blocked: device.is_suspended,
                waits_for_dependency: false,
                contact: device.has_presence.then_some(Contact {
                    is_offline: !self.is_reachable(device),
                    last_ping,
                    pinged_for: None,
                }),
            });
        }
        let input = Input {
            fleet: &self.fleet,
            policy: &self.policy,
            newest: &Ok(newest),
            keeps_stable: true,
            missing_secrets: [None, None],
            requests: Requests(Some(&self.annotations)),
            is_suspended: false,
            members: &members,
            time,
        };
        decide(progress, &input, &mut self.timers)
    }

    // The Record controller.

    pub(super) fn reconcile(&mut self, number: usize) {
        let device = &self.devices[number];
        let permit =
            self.permits.get(&device.id).filter(|(permit, _)| permit.spec_revision == device.revision()).cloned();
        let assigned = self.recorded.as_ref().and_then(|progress| progress.assign(&self.fleet, device.held()));
        let assigned = assigned.filter(|it| !(it.is_rollback && self.defect == Some(Defect::ForgetsRollbacks)));
        let Some(header) =
            permit.as_ref().map(|(permit, _)| (*permit.revision).clone()).or(assigned.map(|it| it.revision))
        else {
            return;
        };
        let Some(value) = self.spec_of(header.digest).map(|spec| spec.value_for(device)) else { return };
        let permitted_at = permit.filter(|(permit, _)| permit.revision.turn.is_some()).map(|(_, at)| at);
        if permitted_at.is_some() || device.value() != Some(value) {
            if device.is_suspended {
                return;
            }
            let complaint = self.check_write(device, &header, permitted_at).err();
            self.violations.extend(complaint.map(|what| format!("{} was written {what}", device.id)));
            self.writes += 1;
            let entry =
                Entry { revision: Revision::new(self.writes), value, header: header.clone(), written_at: self.now };
            self.devices[number].entry = Some(entry);
        }
        let device = &mut self.devices[number];
        device.status = Some((device.revision(), header));
    }

    // The checks.

    fn check_write(
        &self,
        device: &Device,
        header: &HeldRevision,
        permitted_at: Option<Duration>,
    ) -> Result<(), &'static str> {
        let recorded = self.recorded.as_ref().ok_or("before its step was recorded")?;
        let is_stable = recorded.stable.is_some_and(|stable| stable.digest == header.digest);
        let Some((permitted_at, turn)) = permitted_at.zip(header.turn) else {
            return (is_stable || device.held() == Some(header)).then_some(()).ok_or("a new revision without a turn");
        };
        let is_recorded =
            (recorded.stage, recorded.attempt) == (Stage::Running, header.attempt) && turn.step <= recorded.step;
        if !is_recorded && (!is_stable || recorded.is_under_way()) {
            return Err("before its step was recorded");
        }
        let has_window = self.rollout["windows"][0].is_object() && device.labels["shop"] == "0";
        if has_window && permitted_at.as_secs() % 300 >= 120 {
            return Err("outside its window");
        }
        let is_in_flight = |other: &Device| {
            let is_recent = |entry: &Entry| {
                entry.header.attempt == header.attempt
                    && entry.header.turn.is_some()
                    && self.now < entry.written_at + TICK
            };
            other.entry.as_ref().is_some_and(is_recent) && other.current_answer().is_none() && !other.is_suspended
        };
        let mut neighbours =
            self.devices.iter().filter(|it| it.id != device.id && it.labels["shop"] == device.labels["shop"]);
        // Rewriting a member that is in flight already adds none.
        let adds_one = device.current_answer().is_some() && permitted_at == self.now;
        if self.rollout["maxInFlight"].is_object() && adds_one && neighbours.any(is_in_flight) {
            return Err("over its shop's budget");
        }
        Ok(())
    }

    /// A step that passes unasked has no more members than `maxFailed` that have not been Ready for its soak.
    fn check_step(&mut self, before: &Progress, after: &Progress) {
        let has_passed = after.step > before.step || after.awaiting_approval || after.stable == Some(before.update);
        let is_asked = self.annotations.values().any(|value| value.starts_with(&format!("{}/", before.id())));
        if (before.stage, before.attempt) != (Stage::Running, after.attempt)
            || before.awaiting_approval
            || !has_passed
            || is_asked
        {
            return;
        }
        let soak = self.policy.step(before.step).soak;
        let is_unproven = |device: &&Device| {
            let turn = device.held().filter(|held| held.attempt == before.attempt).and_then(|held| held.turn);
            let has_soaked =
                device.current_answer().is_some_and(|it| it.health == Health::Ready && self.now >= it.since + soak);
            turn.is_some_and(|turn| turn.step == before.step && !turn.was_failing)
                && !device.is_suspended
                && !has_soaked
        };
        let unproven = self.devices.iter().filter(is_unproven).count();
        if Some(unproven as u64) > self.rollout["maxFailed"].as_u64() {
            self.violations.push(format!("{unproven} members passed step {} without having soaked", before.step));
        }
    }
}
