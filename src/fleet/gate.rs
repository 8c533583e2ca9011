//! Decides whether a rollout starts, goes on, waits or ends.

use std::sync::Arc;

use super::member::Member;
use super::policy::Policy;
use super::progress::{Progress, RevisionId, Stage};
use super::report::{Report, failed_members};
use super::requests::Requests;
use super::survey::{State, Survey, Surveyed};
use super::timers::{Time, Timers, Verdict};
use super::turns::{Permit, moves, turns};
use crate::api::v1alpha1::OnFailure;
use crate::api::{Problem, Reason};
use crate::lifecycle::RecordId;

pub(crate) struct Input<'a> {
    pub(crate) fleet: &'a Arc<str>,
    pub(crate) policy: &'a Policy,
    /// The revision that the spec and its ConfigMaps describe now.
    pub(crate) newest: &'a Result<RevisionId, Problem>,
    /// Whether the content of the stable revision is still there.
    pub(crate) keeps_stable: bool,
    /// Why a Secret of the stable revision, and one of the update revision, cannot be delivered.
    pub(crate) missing_secrets: [Option<Problem>; 2],
    pub(crate) requests: Requests<'a>,
    pub(crate) is_suspended: bool,
    /// Their values are those under the progress that is decided on.
    pub(crate) members: &'a [Member<'a>],
    pub(crate) time: Time,
}

pub(crate) enum Decision {
    /// Decide again from here.
    Advance(Progress),
    /// Record the progress, and then replace all permits with these.
    Stay(Report, Vec<(RecordId, Permit)>),
}

pub(crate) fn decide(progress: &Progress, input: &Input<'_>, timers: &mut Timers) -> Decision {
    let gate = Gate { progress, input };
    let is_active = !input.is_suspended;
    if let Some(next) = is_active.then(|| gate.change_revision()).flatten() {
        return Decision::Advance(next);
    }
    let survey = Survey::take(progress, input.policy, input.members, timers, input.time);
    let obstacle = gate.obstacle();
    if let Some(next) = is_active.then(|| gate.go_on(&survey, obstacle.is_some())).flatten() {
        return Decision::Advance(next);
    }
    let mut permits = moves(input.fleet, progress, &survey);
    if obstacle.is_none() && progress.stage != Stage::Failed {
        permits.extend(turns(input.fleet, progress, input.policy, &survey));
    }
    Decision::Stay(Report::new(progress, input.policy, &survey, obstacle, input.time), permits)
}

struct Gate<'a> {
    progress: &'a Progress,
    input: &'a Input<'a>,
}

impl Gate<'_> {
    /// What follows from the spec and from the history, whatever the members' answers.
    fn change_revision(&self) -> Option<Progress> {
        let Self { progress, input } = *self;
        let (requests, now) = (input.requests, input.time.timestamp);
        let held = || input.members.iter().filter_map(|member| Some((member, member.held?)));
        let mut differing =
            held().filter(|(it, held)| held.digest != progress.update.digest && !it.holds_update_value());
        let newer = input.newest.as_ref().ok().filter(|newest| newest.digest != progress.update.digest);

        if progress.stage == Stage::NoHistory {
            return match newer {
                Some(newer) => Some(Progress { update: *newer, ..progress.lose_history(0, now) }),
                None if differing.next().is_none() => Some(progress.clone().complete()),
                None if requests.promotes_fully(progress) => {
                    Some(Progress { step: input.policy.last_step(), ..progress.start(progress.update, now) })
                }
                None => requests.promotes_step(progress).then(|| progress.start(progress.update, now)),
            };
        }
        if (progress.stable.is_some() && !input.keeps_stable) || differing.any(|(_, held)| progress.is_foreign(held)) {
            return Some(progress.lose_history(held().map(|(_, held)| held.attempt).max().unwrap_or_default(), now));
        }
        if self.is_abort_due() {
            return None;
        }
        match (newer, progress.stage) {
            (Some(newer), _) if progress.stable.is_some_and(|stable| stable.digest == newer.digest) => {
                progress.stable.map(|stable| progress.revert(stable))
            }
            // No member has been written yet, so this is as good as a first revision.
            (Some(newer), _) if input.members.iter().all(|member| member.held.is_none() && member.key.is_none()) => {
                Some(Progress {
                    history_starts_at: progress.history_starts_at,
                    ..progress.start(*newer, now).complete()
                })
            }
            (Some(newer), _) => Some(progress.start(*newer, now)),
            (None, Stage::Running) => None,
            (None, _) if !requests.retries(progress) => None,
            (None, Stage::Complete) => {
                Some(Progress { retrying: true, ..progress.start(progress.update, now).complete() })
            }
            (None, _) => Some(progress.start(progress.update, now)),
        }
    }

    fn is_abort_due(&self) -> bool {
        let progress = self.progress;
        let has_effect =
            progress.stage == Stage::Running || (progress.stage == Stage::Failed && progress.stable.is_some());
        has_effect && self.input.requests.aborts(progress)
    }

    /// What follows from the members' answers. An obstacle holds a rollout, and never keeps it from failing.
    fn go_on(&self, survey: &Survey<'_>, has_obstacle: bool) -> Option<Progress> {
        let Self { progress, input: Input { policy, requests, .. } } = *self;
        let accepted = requests.accepted_failures(progress);
        if self.is_abort_due() {
            return Some(self.fail(survey, OnFailure::RollBack));
        }
        // Members that were written go on failing during a pause, and `resume` accepts those that the status shows.
        if progress.stage == Stage::Failed && self.failed(survey) > progress.failed {
            return Some(self.fail(survey, OnFailure::Pause));
        }
        if progress.stage == Stage::Failed && accepted >= Some(progress.failed) {
            return Some(Progress { stage: Stage::Running, failed: 0, failures: Vec::new(), ..progress.clone() });
        }
        if progress.stage != Stage::Running {
            return None;
        }
        if progress.step > policy.last_step() {
            return Some(Progress { step: policy.last_step(), awaiting_approval: false, ..progress.clone() });
        }

        let (failed, outcome) = (self.failed(survey), self.step_outcome(survey));
        let allowed = policy.max_failed.at_most(survey.0.iter().filter(|it| it.is_counted()).count());
        if (failed > allowed || outcome == StepOutcome::AllFailed) && failed > accepted.unwrap_or_default() {
            return Some(self.fail(survey, policy.on_failure));
        }
        let is_last = progress.step == policy.last_step();
        if requests.pauses(progress) || (has_obstacle && is_last) {
            return None;
        }
        if requests.promotes_fully(progress) && !is_last {
            return Some(Progress { step: policy.last_step(), ..self.next_step(self.pass(survey, true)) });
        }
        if requests.promotes_step(progress) {
            return Some(self.next_step(self.pass(survey, true)));
        }
        let awaits_approval = policy.step(progress.step).approve;
        let passed = match outcome {
            _ if has_obstacle || (progress.awaiting_approval && awaits_approval) => return None,
            _ if progress.awaiting_approval => progress.clone(),
            StepOutcome::Passed => self.pass(survey, true),
            // Only `resume` gets a step this far in which all have failed.
            StepOutcome::Empty | StepOutcome::AllFailed => self.pass(survey, false),
            StepOutcome::NobodyAvailable if is_last && progress.any_step_passed => progress.clone(),
            _ => return None,
        };
        Some(if awaits_approval { Progress { awaiting_approval: true, ..passed } } else { self.next_step(passed) })
    }

    fn failed(&self, survey: &Survey<'_>) -> usize {
        survey.failures().count() + self.progress.fell_silent
    }

    fn step_outcome(&self, survey: &Survey<'_>) -> StepOutcome {
        let outcome = |it: &Surveyed<'_>| match it.state {
            State::Away | State::Written(Verdict::Good | Verdict::Uncounted) if it.only_returns => StepOutcome::Empty,
            State::Unchanged => StepOutcome::Empty,
            State::Away | State::Written(Verdict::Uncounted) => StepOutcome::NobodyAvailable,
            State::Written(Verdict::Failed(_)) => StepOutcome::AllFailed,
            State::Written(Verdict::Good) => StepOutcome::Passed,
            State::Waiting | State::Written(_) => StepOutcome::Open,
        };
        survey.in_step(self.progress.step).map(outcome).max().unwrap_or(StepOutcome::Empty)
    }

    /// Silence is judged only in a member's own step, so those that failed by it are counted here, once.
    fn pass(&self, survey: &Survey<'_>, is_evidence: bool) -> Progress {
        let silent = survey.failures().filter(|(_, problem)| problem.reason == Reason::FellSilent).count();
        let Progress { any_step_passed, fell_silent, .. } = *self.progress;
        Progress {
            any_step_passed: any_step_passed || is_evidence,
            fell_silent: fell_silent + silent,
            ..self.progress.clone()
        }
    }

    fn next_step(&self, passed: Progress) -> Progress {
        if passed.step == self.input.policy.last_step() {
            return passed.complete();
        }
        Progress { step: passed.step + 1, awaiting_approval: false, ..passed }
    }

    fn fail(&self, survey: &Survey<'_>, on_failure: OnFailure) -> Progress {
        let progress = self.progress;
        let ended = Progress { failed: self.failed(survey), failures: failed_members(survey), ..progress.clone() };
        if on_failure == OnFailure::RollBack && progress.stable.is_some() {
            Progress { stage: Stage::RolledBack, rolled_back_through: progress.attempt, ..ended }
        } else {
            Progress { stage: Stage::Failed, ..ended }
        }
    }

    /// Why no member may be given a turn.
    fn obstacle(&self) -> Option<Problem> {
        let Self { progress, input } = *self;
        if input.is_suspended {
            return Some(Problem::new(
                Reason::Suspended,
                "spec.suspend holds new revisions, the rollout and its rollback",
            ));
        }
        let invalid = input.newest.as_ref().err().or(input.policy.fault.as_ref()).cloned();
        if invalid.is_some() || progress.stage != Stage::Running {
            return invalid;
        }
        let misfits = input.members.iter().filter_map(|Member { id, values, .. }| {
            Some((*id, values.unsuitable_kind.as_ref().or(values.update.as_ref().err())?))
        });
        let misfit = misfits.filter(|(_, problem)| problem.is_stalled()).min_by_key(|(id, _)| *id);
        let paused = || Problem::new(Reason::Paused, "no more members are written until `splitkey rollout resume`");
        let empty_selector = || input.policy.empty_selector(progress.step, &input.members.iter().map(|it| it.labels));
        misfit
            .map(|(id, problem)| Policy::misfit(id, problem))
            .or_else(|| self.missing_secret())
            .or_else(empty_selector)
            .or_else(|| input.requests.pauses(progress).then(paused))
    }

    fn missing_secret(&self) -> Option<Problem> {
        let [of_stable, of_update] = &self.input.missing_secrets;
        let no_way_back = |missing: &Problem| {
            Problem::new(
                Reason::RollbackUnavailable,
                format!("the stable revision could not be written back, as {missing}"),
            )
        };
        of_stable.as_ref().map(no_way_back).or_else(|| of_update.clone())
    }
}

/// What the members of a step add up to. The greatest that any of them gives counts.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum StepOutcome {
    Empty,
    NobodyAvailable,
    AllFailed,
    Passed,
    Open,
}
