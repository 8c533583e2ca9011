//! Runs the machine on a simulated device. Each seeded history is replayed with a power cut at every one of its points.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::outbox::REPORT_INTERVAL;
use super::{Action, Hook, Machine};
use crate::agent::answer::{Answer, Verdict};
use crate::agent::config::Limits;
use crate::agent::plan::Plan;
use crate::agent::state::{Access, Digest, Entry, FileSet, SpecId, State, Time};
use crate::contract::Revision;

const SECOND: Duration = Duration::from_secs(1);
const LIMITS: Limits = Limits {
    every: Duration::from_secs(30),
    within: Duration::from_secs(3),
    reconnect_within: Duration::from_secs(25),
};
/// Longer than any change and its rollback take.
const SETTLED: Duration = Duration::from_secs(70);

/// A value, named by what it does to the device.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Value {
    Factory,
    Good(u8),
    Reboots,
    FailsApply,
    FailsCheck,
    CutsLink,
    Unfit,
}

use Value::{CutsLink, Factory, FailsApply, FailsCheck, Good, Reboots, Unfit};

const VALUES: [Value; 8] = [Factory, Good(1), Good(2), Reboots, FailsApply, FailsCheck, CutsLink, Unfit];

impl Value {
    fn files(self) -> FileSet {
        let entry = Entry::File { digest: Digest::of(format!("{self:?}").as_bytes()), access: Access::PRIVATE };
        ["/a", "/b"].map(|path| (path.into(), entry.clone())).into()
    }

    fn of(files: &FileSet) -> Option<Self> {
        static FILES: std::sync::LazyLock<[FileSet; 8]> = std::sync::LazyLock::new(|| VALUES.map(Value::files));
        FILES.iter().position(|known| known == files).map(|index| VALUES[index])
    }

    fn works(self) -> bool {
        matches!(self, Factory | Good(_) | Reboots)
    }
}

#[derive(Clone, Copy, Debug)]
struct Spec {
    id: SpecId,
    value: Value,
    /// The hour of its `once` time.
    hour: u8,
}

fn time(hour: u8) -> Option<Time> {
    Time::parse(&format!("2026-03-01T{hour:02}:00:00Z"))
}

struct PowerCut;

struct Device {
    machine: Machine,
    now: Duration,
    state: State,
    disk: FileSet,
    /// What the service loaded at the last `apply` or boot. `None` is a mixture.
    running: Option<Value>,
    is_sick: bool,
    /// The disk takes no writes before this time.
    broken_until: Duration,
    bucket: Option<Spec>,
    /// What the machine was last told of.
    heard: Option<Spec>,
    offered: Option<Answer>,
    status: Option<Answer>,
    points: u32,
    cut_at: Option<u32>,
    /// The values that a rollback may end in. Only a power cut or a broken disk leaves more than one.
    last_good: Vec<Value>,
    commands: Vec<Hook>,
    once_hours: Vec<u8>,
    status_writes: u32,
}

impl Device {
    fn new(cut_at: Option<u32>) -> Self {
        Self {
            machine: Machine::new(LIMITS, State::default(), Duration::ZERO),
            now: Duration::ZERO,
            state: State::default(),
            disk: Factory.files(),
            running: Some(Factory),
            is_sick: false,
            broken_until: Duration::ZERO,
            bucket: None,
            heard: None,
            offered: None,
            status: None,
            points: 0,
            cut_at,
            last_good: vec![Factory],
            commands: Vec::new(),
            once_hours: Vec::new(),
            status_writes: 0,
        }
    }

    fn publish(&mut self, value: Value, hour: u8) {
        let revision = self.bucket.map_or(1, |spec| spec.id.revision.get() + 1);
        self.bucket = Some(Spec { id: SpecId::new(Revision::new(revision), &[]), value, hour });
    }

    fn run_for(&mut self, period: Duration) {
        let end = self.now + period;
        for _ in 0..100_000 {
            if self.now >= end {
                return;
            }
            if self.step(end).is_err() {
                self.reboot();
            }
        }
        panic!("the machine does not come to rest: {:#?}", self.machine);
    }

    fn reboot(&mut self) {
        self.machine = Machine::new(LIMITS, self.state.clone(), self.now);
        (self.running, self.heard, self.offered) = (Value::of(&self.disk), None, None);
    }

    fn point(&mut self) -> Result<(), PowerCut> {
        self.points += 1;
        if self.cut_at == Some(self.points) { Err(PowerCut) } else { Ok(()) }
    }

    fn write(&self) -> Result<(), String> {
        if self.now < self.broken_until { Err("disk".to_owned()) } else { Ok(()) }
    }

    fn step(&mut self, end: Duration) -> Result<(), PowerCut> {
        match self.machine.next(self.now) {
            Action::Save(state) => {
                self.point()?;
                let written = self.write().map(|()| self.state = state);
                self.point()?;
                self.machine.saved(written);
                if let Some(good) = self.state.good.as_ref().filter(|_| self.state.change.is_none()) {
                    let good = Value::of(good).unwrap();
                    assert!(self.last_good.contains(&good), "{good:?} counts as good without a confirmation");
                    self.last_good.drain(..self.last_good.iter().rposition(|value| *value == good).unwrap());
                }
            }
            Action::Stage { known, .. } => {
                self.point()?;
                self.machine.staged(self.write().map(|()| self.disk.clone().into_iter().chain(known).collect()));
            }
            Action::Install(files, _) => {
                let mut result = Ok(false);
                for (path, entry) in files {
                    if self.disk[&path] != entry {
                        result = self.write().map(|()| self.disk.insert(path, entry).is_some());
                        self.point()?;
                    }
                }
                self.machine.installed(result);
            }
            Action::Run(hook) => {
                let result = self.run(hook)?;
                let report = json!({"uptime": self.now.as_secs()}).as_object().cloned();
                self.machine.ran(hook, result, report, self.now);
            }
            Action::Answer(answer) => self.offered = answer,
            Action::Tidy { .. } => assert!(self.state.change.is_none(), "the way back was removed"),
            Action::ConfirmDeletion => self.status = None,
            Action::Wait(until) => {
                assert!(until > self.now, "{:#?}", self.machine);
                if !self.exchange()? {
                    self.now = until.min(end);
                }
            }
        }
        Ok(())
    }

    fn run(&mut self, hook: Hook) -> Result<Result<(), String>, PowerCut> {
        if hook == Hook::Check {
            let passes = !self.is_sick && self.running.is_some_and(|value| value.works() || value == CutsLink);
            return Ok(if passes { Ok(()) } else { Err(format!("sick at {:?}", self.now)) });
        }
        self.point()?;
        self.commands.push(hook);
        match hook {
            Hook::Apply => {
                self.running = Some(Value::of(&self.disk).expect("apply ran on a mixture of files"));
                match self.running {
                    Some(Reboots) => Err(PowerCut),
                    Some(FailsApply) => Ok(Err("refused".to_owned())),
                    _ => self.point().map(Ok),
                }
            }
            Hook::Once(_) => {
                self.once_hours.extend((0..24).find(|&hour| time(hour) == self.state.once["/at"]));
                Err(PowerCut)
            }
            Hook::Check | Hook::Teardown => self.point().map(Ok),
        }
    }

    /// Lets NATS deliver a spec or store an answer. Returns whether it did.
    fn exchange(&mut self) -> Result<bool, PowerCut> {
        let Some(spec) = self.bucket.filter(|_| self.running != Some(CutsLink)) else { return Ok(false) };
        if self.heard.is_none_or(|heard| heard.id != spec.id) {
            let times = vec![("/at".to_owned(), time(spec.hour))];
            let plan = Some(Plan { files: spec.value.files(), times }).filter(|_| spec.value != Unfit);
            self.machine.spec_arrived(spec.id, plan.ok_or("unfit".to_owned()));
            self.heard = Some(spec);
            return Ok(true);
        }
        let Some(answer) = self.offered.take().filter(|answer| answer.spec == spec.id) else { return Ok(false) };
        let on_disk = Value::of(&self.disk);
        match answer.verdict {
            Verdict::Ready => {
                assert!(spec.value.works(), "{spec:?} was confirmed");
                assert_eq!((on_disk, self.running), (Some(spec.value), Some(spec.value)));
                self.last_good.push(spec.value);
            }
            Verdict::RolledBack(_) => assert!(on_disk.is_some_and(|value| self.last_good.contains(&value))),
            Verdict::Failed(_) | Verdict::Unhealthy(_) => {}
        }
        self.status_writes += 1;
        self.status = Some(answer.clone());
        self.point()?;
        self.machine.answer_stored(&answer);
        Ok(true)
    }

    fn verdict(&self) -> &Verdict {
        let status = self.status.as_ref().expect("an answer");
        assert_eq!(status.spec, self.bucket.unwrap().id);
        &status.verdict
    }

    fn count(&self, hook: Hook) -> usize {
        self.commands.iter().filter(|command| **command == hook).count()
    }

    fn serving(value: Value) -> Self {
        let mut device = Self::new(None);
        device.publish(value, 1);
        device.run_for(SETTLED);
        device
    }
}

/// Returns how many points the history has.
fn history(seed: u64, cut_at: Option<u32>) -> u32 {
    const SPECS: usize = 5;
    let (mut rng, mut device) = (StdRng::seed_from_u64(seed), Device::new(cut_at));
    let (mut specs, mut disk_broke) = (Vec::new(), false);
    for _ in 0..SPECS {
        device.publish(*VALUES.choose(&mut rng).unwrap(), rng.random_range(0..5));
        specs.extend(device.bucket);
        device.run_for(*[SECOND, SECOND, SETTLED].choose(&mut rng).unwrap());
        if rng.random_ratio(1, 8) {
            (device.broken_until, disk_broke) = (device.now + SECOND * rng.random_range(1..40), true);
        }
    }
    device.run_for(2 * SETTLED);

    let (last, on_disk) = (specs[SPECS - 1].value, Value::of(&device.disk).expect("a mixture of files is left"));
    match device.verdict() {
        Verdict::Ready => assert_eq!(on_disk, last),
        Verdict::Failed(error) => assert_eq!((last, error.as_str()), (Unfit, "unfit")),
        verdict => assert!(matches!(verdict, Verdict::RolledBack(_)) && (!last.works() || disk_broke), "{verdict:?}"),
    }
    assert!(device.last_good.contains(&on_disk) && device.state.change.is_none());
    assert!(device.running == Some(on_disk), "the service runs {:?}, not {on_disk:?}", device.running);
    assert!(device.count(Hook::Apply) <= 2 * SPECS, "{:?}", device.commands);
    assert!(device.once_hours.is_sorted_by(|earlier, later| earlier < later), "{:?}", device.once_hours);
    let first_contact = specs.iter().find(|spec| spec.value != Unfit).map(|spec| spec.hour);
    assert!(disk_broke || device.once_hours.iter().all(|&hour| Some(hour) > first_contact));
    device.points
}

#[test]
fn a_power_cut_at_any_point_ends_in_the_old_files_or_the_new_and_in_a_true_answer() {
    let mut cuts = 0;
    for seed in 0..60 {
        for cut_at in 1..=history(seed, None) {
            let outcome = std::panic::catch_unwind(|| history(seed, Some(cut_at)));
            assert!(outcome.is_ok(), "seed {seed}, with a power cut at point {cut_at}");
            cuts += 1;
        }
    }
    assert!(cuts > 2000, "{cuts}");
}

#[test]
fn a_rollback_stands_until_another_revision_arrives() {
    let mut device = Device::serving(FailsCheck);
    device.reboot();
    device.run_for(SETTLED);
    assert!(matches!(device.verdict(), Verdict::RolledBack(_)) && device.count(Hook::Apply) == 2);
    device.publish(FailsCheck, 1);
    device.run_for(SETTLED);
    assert_eq!(device.count(Hook::Apply), 4);
}

#[test]
fn a_device_that_keeps_restarting_still_rolls_back() {
    let mut device = Device::new(None);
    device.publish(CutsLink, 1);
    for _ in 0..4 {
        device.run_for(15 * SECOND);
        device.reboot();
    }
    assert_eq!(Value::of(&device.disk), Some(Factory));
}

#[test]
fn once_runs_for_each_later_time_even_if_the_change_fails() {
    let mut device = Device::serving(Good(1));
    for (value, hour) in [(Good(1), 2), (Good(2), 1), (Good(2), 2), (FailsCheck, 3), (Good(1), 3)] {
        device.publish(value, hour);
        device.run_for(SETTLED);
    }
    assert_eq!(device.once_hours, [2, 3]);
}

#[test]
fn a_changing_report_or_error_is_sent_every_15_minutes_and_a_change_of_health_at_once() {
    let mut device = Device::serving(Good(1));
    for (is_sick, writes) in [(true, 2), (false, 5)] {
        device.is_sick = is_sick;
        device.run_for(SETTLED);
        assert_eq!((matches!(device.verdict(), Verdict::Unhealthy(_)), device.status_writes), (is_sick, writes));
        device.run_for(2 * REPORT_INTERVAL);
        assert_eq!(device.status_writes, writes + 2);
    }
    assert_eq!(device.count(Hook::Apply), 1);
}

#[test]
fn files_that_keep_changing_are_put_back_each_time_and_applied_only_the_first() {
    let mut device = Device::serving(Good(1));
    for _ in 0..5 {
        device.disk = Good(2).files();
        device.run_for(10 * SECOND);
        assert_eq!(device.disk, Good(1).files());
    }
    assert_eq!(device.count(Hook::Apply), 2);
}

#[test]
fn a_power_cut_at_any_point_of_a_deletion_loses_no_teardown() {
    for point in 1..=10 {
        let mut device = Device::serving(Good(1));
        (device.bucket, device.cut_at) = (None, Some(device.points + point));
        for _ in 0..2 {
            device.machine.spec_deleted();
            device.run_for(SECOND);
        }
        assert!((1..=2).contains(&device.count(Hook::Teardown)) && device.status.is_none(), "point {point}");
    }
}
