//! Decides what to do next from the stored state, the spec and what has happened. No I/O happens here.
//!
//! A change goes through these phases, each of which is saved before anything is done in it:
//!
//! ```text
//! stage ─▶ Swapping ─▶ Verifying ─▶ the answer is stored: the files are the good ones
//!              └───────────┴──────▶ RollingBack ─▶ the failure stands until another spec arrives
//! ```
//!
//! Installing files is repeated after a crash. A command is recorded before it starts and is not repeated, since the
//! command itself may have been what rebooted the device.

mod action;
#[cfg(test)]
mod model;
mod outbox;

use std::time::Duration;

pub(super) use self::action::{Action, Hook, Side};
use self::outbox::Outbox;
use super::answer::{Answer, Report, Verdict};
use super::config::Limits;
use super::plan::Plan;
use super::state::{Change, Failure, FileSet, Phase, SpecId, State, Waited};

/// How often files are compared with the good ones, and how soon a failed write to the disk is tried again.
const DISK_INTERVAL: Duration = Duration::from_secs(10);
/// How soon `check` runs again while it has yet to pass.
const CHECK_RETRY: Duration = Duration::from_secs(1);
/// How much of a change's waiting time a crash may lose.
const SAVE_WAITED_EVERY: Duration = Duration::from_secs(10);
/// A `teardown` that a crash cut short is run again, but one that reboots the device must not do so for ever.
const TEARDOWN_ATTEMPTS: u8 = 3;

#[derive(Debug)]
enum Wanted {
    Unknown,
    Spec(SpecId, Result<Plan, String>),
    Deleted,
}

#[derive(Debug, PartialEq)]
enum Health {
    /// `check` has not passed since the last `apply` or since the agent started. Holds its last error, if it has run.
    Starting(Option<String>),
    Passing,
    Failing(String),
}

/// The errors of the disk operations whose last attempt failed.
#[derive(Debug, Default)]
struct DiskErrors {
    save: Option<String>,
    stage: Option<String>,
    install: Option<String>,
}

/// Call [`next`](Self::next), do what it says, report the outcome, and repeat. Times are on any monotonic clock.
#[derive(Debug)]
pub(super) struct Machine {
    limits: Limits,
    state: State,
    saved: State,
    wanted: Wanted,
    /// A command that `state` records as started. It runs once `state` is saved.
    pending: Option<Hook>,
    health: Health,
    report: Option<Report>,
    outbox: Outbox,
    errors: DiskErrors,
    waited: Waited,
    now: Duration,
    check_at: Duration,
    disk_at: Duration,
    stage_at: Duration,
    needs_tidying: bool,
}

impl Machine {
    pub(super) fn new(limits: Limits, state: State, now: Duration) -> Self {
        let waited = match &state.change {
            Some(Change { phase: Phase::Verifying(waited), .. }) => *waited,
            _ => Waited::default(),
        };
        Self {
            limits,
            saved: state.clone(),
            state,
            wanted: Wanted::Unknown,
            pending: None,
            health: Health::Starting(None),
            report: None,
            outbox: Outbox::default(),
            errors: DiskErrors::default(),
            waited,
            now,
            check_at: now,
            disk_at: now,
            stage_at: now,
            needs_tidying: true,
        }
    }

    pub(super) fn spec_arrived(&mut self, spec: SpecId, plan: Result<Plan, String>) {
        self.wanted = Wanted::Spec(spec, plan);
        self.errors.stage = None;
        self.disk_at = self.now;
    }

    pub(super) fn spec_deleted(&mut self) {
        self.wanted = Wanted::Deleted;
    }

    pub(super) fn answer_stored(&mut self, answer: &Answer) {
        self.outbox.stored(answer);
    }

    pub(super) fn next(&mut self, now: Duration) -> Action {
        self.advance_clock(now);
        loop {
            let is_saved = self.state == self.saved;
            if !is_saved && (self.errors.save.is_none() || self.disk_at <= now) {
                return Action::Save(self.state.clone());
            }
            if is_saved && self.pending.is_none() {
                self.errors.save = None;
                if let Some(action) = self.decide() {
                    return action;
                }
                if self.state != self.saved {
                    continue;
                }
            }
            if self.outbox.offer(self.answer(), now) {
                return Action::Answer(self.outbox.offered().cloned());
            }
            if !is_saved {
                return Action::Wait(self.disk_at);
            }
            if let Some(hook) = self.pending.take() {
                return Action::Run(hook);
            }
            if !self.start_once() {
                return self.check_or_wait();
            }
        }
    }

    pub(super) fn saved(&mut self, result: Result<(), String>) {
        match &result {
            Ok(()) => self.saved = self.state.clone(),
            Err(_) => self.disk_at = self.now + self.disk_interval(),
        }
        self.errors.save = result.err();
    }

    /// On success, `result` holds the files that a rollback would restore.
    pub(super) fn staged(&mut self, result: Result<FileSet, String>) {
        (self.needs_tidying, self.stage_at) = (true, self.now + self.disk_interval());
        self.errors.stage = result.as_ref().err().cloned();
        if let (Ok(previous), Wanted::Spec(spec, Ok(plan))) = (result, &self.wanted) {
            let files = plan.files.clone();
            self.state.change = Some(Change { spec: *spec, files, previous, phase: Phase::Swapping });
        }
    }

    /// On success, `result` tells whether any file had to be replaced.
    pub(super) fn installed(&mut self, result: Result<bool, String>) {
        self.disk_at = self.now + self.disk_interval();
        self.errors.install = result.as_ref().err().cloned();
        match (self.state.change.as_mut(), result) {
            (Some(Change { phase: phase @ Phase::Swapping, .. }), Ok(_)) => {
                *phase = Phase::Verifying(Waited::default());
                self.start_apply();
            }
            (Some(Change { phase: Phase::Swapping | Phase::Verifying(_), .. }), Err(error)) => self.roll_back(error),
            (Some(Change { phase: Phase::RollingBack { error }, spec, .. }), Ok(_)) => {
                self.state.failure = Some(Failure { spec: *spec, error: error.clone(), rolled_back: true });
                self.state.change = None;
                self.start_apply();
            }
            (None, Ok(replaced)) => {
                // If `apply` itself, or the boot that it causes, changes the files, running it again would never end.
                if replaced && !self.state.just_restored {
                    self.start_apply();
                }
                self.state.just_restored = replaced;
            }
            (Some(_), _) | (None, Err(_)) => {}
        }
    }

    pub(super) fn ran(&mut self, hook: Hook, result: Result<(), String>, report: Option<Report>, now: Duration) {
        self.advance_clock(now);
        match (hook, result) {
            (Hook::Check, result) => self.checked(result, report),
            (Hook::Apply, Ok(())) => self.waited = Waited::default(),
            (Hook::Apply, Err(error)) if self.state.change.is_some() => self.roll_back(error),
            (Hook::Apply, Err(error)) => {
                self.waited = Waited::default();
                if let Some(failure) = self.state.failure.as_mut().filter(|_| !self.state.just_restored) {
                    failure.error = format!("{}; after the rollback, {error}", failure.error);
                }
            }
            (Hook::Once(_), Err(error)) => {
                if let Wanted::Spec(spec, _) = self.wanted {
                    self.state.failure.get_or_insert(Failure { spec, error, rolled_back: false });
                }
            }
            (Hook::Once(_), Ok(())) => {}
            (Hook::Teardown, _) => self.state.teardown_attempts = 0,
        }
    }

    fn checked(&mut self, result: Result<(), String>, report: Option<Report>) {
        let may_be_starting = matches!(self.health, Health::Starting(_)) && self.waited.for_check < self.limits.within;
        self.report = report;
        self.health = match result {
            Ok(()) => Health::Passing,
            Err(error) if may_be_starting => Health::Starting(Some(error)),
            Err(error) => Health::Failing(error),
        };
        let is_awaited = self.health != Health::Passing && (may_be_starting || self.state.change.is_some());
        self.check_at = self.now + if is_awaited { CHECK_RETRY.min(self.limits.every) } else { self.limits.every };
    }

    fn advance_clock(&mut self, now: Duration) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.now, now));
        match self.health {
            Health::Passing => self.waited.for_link += elapsed,
            Health::Starting(_) | Health::Failing(_) => self.waited.for_check += elapsed,
        }
    }

    /// Either changes `state`, or returns the disk operation that is due, or finds nothing to do.
    fn decide(&mut self) -> Option<Action> {
        let is_disk_due = self.disk_at <= self.now;
        match self.state.change.clone() {
            Some(Change { phase: Phase::Swapping, files, .. }) => return Some(Action::Install(files, Side::New)),
            Some(Change { phase: Phase::RollingBack { .. }, previous, .. }) => {
                return is_disk_due.then_some(Action::Install(previous, Side::Old));
            }
            Some(Change { spec, files, .. }) if self.outbox.has_confirmed(spec) => {
                self.state.earlier = self.state.good.replace(files).unwrap_or_default();
                (self.state.change, self.state.just_restored) = (None, false);
                return None;
            }
            _ => {}
        }
        if self.state.teardown_attempts > 0 {
            self.state.teardown_attempts -= 1;
            self.pending = Some(Hook::Teardown);
            return None;
        }
        if let Some(action) = self.follow_spec() {
            return Some(action);
        }
        self.enforce_deadlines();
        if self.state != self.saved {
            None
        } else if let Some(files) = self.current_files().filter(|_| is_disk_due) {
            Some(Action::Install(files.clone(), Side::New))
        } else if self.state.change.is_none() && std::mem::take(&mut self.needs_tidying) {
            Some(Action::Tidy {
                good: self.state.good.clone().unwrap_or_default(),
                earlier: self.state.earlier.clone(),
            })
        } else {
            if is_disk_due {
                self.disk_at = self.now + self.disk_interval();
            }
            None
        }
    }

    fn follow_spec(&mut self) -> Option<Action> {
        let (spec, plan) = match &self.wanted {
            Wanted::Unknown => return None,
            Wanted::Deleted if self.state.active => {
                let once = std::mem::take(&mut self.state.once);
                self.state = State { once, teardown_attempts: TEARDOWN_ATTEMPTS, ..State::default() };
                (self.report, self.errors, self.needs_tidying) = (None, DiskErrors::default(), true);
                return None;
            }
            Wanted::Deleted => {
                self.wanted = Wanted::Unknown;
                return Some(Action::ConfirmDeletion);
            }
            Wanted::Spec(spec, plan) => (*spec, plan.as_ref().ok()),
        };
        self.state.active = true;
        self.state.failure.take_if(|failure| failure.spec != spec);
        for (pointer, time) in plan.iter().flat_map(|plan| &plan.times) {
            self.state.once.entry(pointer.clone()).or_insert_with(|| time.clone());
        }
        if self.state != self.saved || self.state.failure.is_some() {
            return None;
        }
        match plan {
            Some(plan) if Some(&plan.files) == self.current_files() => {
                self.errors.stage = None;
                self.state.change.iter_mut().for_each(|change| change.spec = spec);
            }
            Some(plan) if self.errors.stage.is_none() || self.stage_at <= self.now => {
                let known = self.state.change.as_ref().map(|change| &change.previous).or(self.state.good.as_ref());
                return Some(Action::Stage { files: plan.files.clone(), known: known.cloned().unwrap_or_default() });
            }
            // No answer can confirm a change whose spec is gone.
            _ => self.roll_back("a later spec arrived before this one was confirmed".to_owned()),
        }
        None
    }

    fn enforce_deadlines(&mut self) {
        let Some(Change { phase: Phase::Verifying(stored), .. }) = &mut self.state.change else { return };
        let Limits { within, reconnect_within, .. } = self.limits;
        let total = |waited: Waited| waited.for_check + waited.for_link;
        match &self.health {
            Health::Failing(error) if self.waited.for_check >= within => {
                self.roll_back(format!("no check passed within {}: {error}", humantime::format_duration(within)));
            }
            Health::Passing if self.waited.for_link >= reconnect_within => {
                let limit = humantime::format_duration(reconnect_within);
                self.roll_back(format!("the answer could not be stored in NATS within {limit} of the change"));
            }
            _ if total(self.waited) >= total(*stored) + SAVE_WAITED_EVERY => *stored = self.waited,
            _ => {}
        }
    }

    fn start_apply(&mut self) {
        self.pending = Some(Hook::Apply);
        (self.health, self.waited, self.check_at) = (Health::Starting(None), Waited::default(), self.now);
    }

    fn roll_back(&mut self, error: String) {
        if let Some(change) = &mut self.state.change {
            change.phase = Phase::RollingBack { error };
            (self.disk_at, self.errors.install, self.state.just_restored) = (self.now, None, false);
        }
    }

    /// Starts the first `once` that is due. It waits for the answer to be stored, since it may reboot the device.
    fn start_once(&mut self) -> bool {
        let Wanted::Spec(spec, Ok(plan)) = &self.wanted else { return false };
        let is_settled = self.state.change.is_none() && self.outbox.has_stored(*spec);
        let due = plan.times.iter().enumerate().find(|(_, (pointer, time))| {
            let seen = self.state.once.get(pointer).and_then(Option::as_ref);
            is_settled && time.as_ref().is_some_and(|time| time.is_later_than(seen))
        });
        let Some((index, (pointer, time))) = due else { return false };
        self.state.once.insert(pointer.clone(), time.clone());
        self.pending = Some(Hook::Once(index));
        true
    }

    fn check_or_wait(&self) -> Action {
        let mut until = self.disk_at;
        if self.current_files().is_some() {
            if self.check_at <= self.now {
                return Action::Run(Hook::Check);
            }
            until = until.min(self.check_at);
            if self.state.change.is_some() && self.health == Health::Passing {
                until = until.min(self.now + self.limits.reconnect_within.saturating_sub(self.waited.for_link));
            }
        }
        Action::Wait(until)
    }

    /// The files that should be in place and in use.
    fn current_files(&self) -> Option<&FileSet> {
        match &self.state.change {
            Some(Change { phase: Phase::Verifying(_), files, .. }) => Some(files),
            Some(_) => None,
            None => self.state.good.as_ref(),
        }
    }

    fn disk_interval(&self) -> Duration {
        DISK_INTERVAL.min(self.limits.every)
    }

    /// What the bucket should hold, or `None` while that is not known yet.
    fn answer(&self) -> Option<Answer> {
        let Wanted::Spec(spec, plan) = &self.wanted else { return None };
        let verdict = match (&self.errors.save, &self.state.change) {
            (Some(error), _) => Verdict::Failed(error.clone()),
            _ if self.pending == Some(Hook::Apply) => return None,
            (_, Some(Change { phase: Phase::RollingBack { error }, .. })) => {
                Verdict::Failed(format!("{error}; the rollback is stuck: {}", self.errors.install.as_ref()?))
            }
            (_, Some(_)) => (self.health == Health::Passing).then_some(Verdict::Ready)?,
            (_, None) => self.verdict_at_rest(plan)?,
        };
        Some(Answer { spec: *spec, verdict, report: self.report.clone() })
    }

    fn verdict_at_rest(&self, plan: &Result<Plan, String>) -> Option<Verdict> {
        // Waiting for the first check saves a second write, for its report.
        if self.state.good.is_some() && self.health == Health::Starting(None) {
            return None;
        }
        if let Some(Failure { error, rolled_back, .. }) = self.state.failure.clone() {
            return Some(if rolled_back { Verdict::RolledBack(error) } else { Verdict::Failed(error) });
        }
        let error = plan.as_ref().err().or(self.errors.stage.as_ref()).or(self.errors.install.as_ref());
        match (error, &self.health) {
            (Some(error), _) => Some(Verdict::Failed(error.clone())),
            (None, Health::Starting(_)) => None,
            (None, Health::Passing) => Some(Verdict::Ready),
            (None, Health::Failing(error)) => Some(Verdict::Unhealthy(error.clone())),
        }
    }
}
