//! What a Fleet's status says of its rollout.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time as ApiTime;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;

use super::member::Health;
use super::policy::Policy;
use super::progress::{Progress, Stage};
use super::survey::{State, Survey, Surveyed};
use super::timers::{Time, Verdict};
use crate::api::v1alpha1::{FailedMember, FleetPhase, FleetStatus, MemberCounts};
use crate::api::{InfoReason, Problem, READY, Reason, stored_time};

const FAILURES_LISTED: usize = 10;
const FAILURES_NAMED: usize = 3;
/// A deadline is worked out anew at each look. It is written again only if it has moved by more than this.
const DEADLINE_SLACK: SignedDuration = SignedDuration::from_secs(2);
/// Present, and false, while an override applies to no member.
const OVERRIDES_MATCH: &str = "OverridesMatch";

pub(crate) struct Report {
    pub(crate) phase: FleetPhase,
    /// Why the Fleet is not Ready.
    pub(crate) problem: Option<Problem>,
    /// Whether time alone may change something: a timer runs, or a member waits.
    pub(crate) is_waiting: bool,
    until: Option<Timestamp>,
    members: MemberCounts,
    steps: Vec<MemberCounts>,
    failures: Vec<FailedMember>,
}

pub(super) fn failed_members(survey: &Survey<'_>) -> Vec<FailedMember> {
    let failed = |(it, problem): (&Surveyed<'_>, &Problem)| FailedMember {
        name: it.member.id.short_name(),
        reason: problem.reason.to_string(),
        message: problem.message.clone(),
    };
    survey.failures().take(FAILURES_LISTED).map(failed).collect()
}

impl Report {
    pub(super) fn new(
        progress: &Progress,
        policy: &Policy,
        survey: &Survey<'_>,
        obstacle: Option<Problem>,
        time: Time,
    ) -> Self {
        let is_held = obstacle.as_ref().is_some_and(|it| [Reason::Paused, Reason::Suspended].contains(&it.reason));
        let members = survey.0.iter().map(|it| it.member);
        let unrestored = members.filter(|member| member.held.is_some_and(|held| progress.is_rolled_back(held)));
        let mut until = None;
        let (phase, problem) = match progress.stage {
            Stage::Complete => (FleetPhase::Complete, None),
            Stage::Running if progress.awaiting_approval => {
                let message = format!("step {} has passed: go on with `splitkey rollout promote`", progress.step);
                (FleetPhase::Paused, Some(Problem::new(Reason::AwaitingApproval, message)))
            }
            Stage::Running if is_held => (FleetPhase::Paused, None),
            Stage::Running => {
                let problem;
                (problem, until) = waits_for(progress.step, survey, time);
                (FleetPhase::Progressing, Some(problem))
            }
            Stage::Failed => {
                let remedy = if progress.stable.is_some() { "resume, retry or abort" } else { "resume or retry" };
                let message = ending(progress, &format!("is paused until `splitkey rollout` says {remedy}"));
                (FleetPhase::Paused, Some(Problem::new(Reason::RolloutFailed, message)))
            }
            Stage::RolledBack if unrestored.clone().any(|it| !it.is_blocked && it.values.stable.is_some()) => (
                FleetPhase::RollingBack,
                Some(Problem::new(Reason::RollingBack, ending(progress, "is being rolled back"))),
            ),
            Stage::RolledBack => {
                let outcome = match unrestored.clone().map(|member| member.id.short_name()).min() {
                    Some(one) => {
                        format!("was rolled back, but for {} that cannot be written, such as {one}", unrestored.count())
                    }
                    None => "was rolled back".to_owned(),
                };
                (FleetPhase::RolledBack, Some(Problem::new(Reason::RolledBack, ending(progress, &outcome))))
            }
            Stage::NoHistory => (FleetPhase::Paused, Some(no_history(progress, survey))),
        };

        let mut members = count(survey.0.iter(), progress);
        let has_ended = matches!(progress.stage, Stage::Failed | Stage::RolledBack);
        members.failed =
            if has_ended { signed(progress.failed) } else { members.failed + signed(progress.fell_silent) };
        let steps = (0..policy.steps.len()).filter(|_| progress.is_under_way());
        Self {
            phase,
            is_waiting: progress.is_under_way() || survey.0.iter().any(|it| it.state != State::Unchanged),
            until: until.filter(|_| obstacle.is_none()),
            problem: obstacle.or(problem),
            members,
            steps: steps.map(|step| count(survey.in_step(step), progress)).collect(),
            failures: if has_ended { progress.failures.clone() } else { failed_members(survey) },
        }
    }

    /// The status that follows `previous`. `idle_override` names an override that applies to no member.
    pub(crate) fn into_status(
        self,
        progress: &Progress,
        (fleet, previous): (&ObjectMeta, &FleetStatus),
        idle_override: Option<&str>,
        now: Timestamp,
    ) -> FleetStatus {
        let step = (!matches!(progress.stage, Stage::Complete | Stage::NoHistory)).then(|| signed(progress.step));
        let mut conditions = previous.observation.next(fleet, now);
        if let Some(name) = idle_override {
            let problem = Problem::new(Reason::EmptySelector, format!("the selector of {name} matches no member"));
            conditions = conditions.outcome(OVERRIDES_MATCH, Err(&problem));
        }
        let is_suspended = self.problem.as_ref().is_some_and(|problem| problem.reason == Reason::Suspended);
        let complete = format!("revision {} is stable", progress.update.number);
        let ready = self.problem.as_ref().map_or(Ok((InfoReason::Complete, complete.as_str())), Err);

        let is_same_wait = |problem: &Problem| {
            previous.observation.has_reason(READY, problem.reason)
                && (previous.step, previous.update_revision) == (step, Some(progress.update.number))
        };
        let since =
            |problem| previous.waiting_since.clone().filter(|_| is_same_wait(problem)).unwrap_or(stored_time(now));
        let steady = |until: Timestamp| {
            let is_close = |shown: &ApiTime| shown.0.duration_until(until).abs() <= DEADLINE_SLACK;
            previous.waiting_until.clone().filter(is_close).unwrap_or(stored_time(until))
        };
        FleetStatus {
            observation: conditions.suspended(is_suspended).ready(ready),
            phase: Some(self.phase),
            stable_revision: progress.stable.map(|stable| stable.number),
            update_revision: Some(progress.update.number),
            step,
            members: Some(self.members),
            steps: self.steps,
            failures: self.failures,
            waiting_since: self.problem.as_ref().map(since),
            waiting_until: self.until.map(steady),
            observed_source_version: None,
            outdated_statuses: None,
            rollout: Some(progress.to_status()),
        }
    }
}

fn signed(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

fn count<'a>(members: impl Iterator<Item = &'a Surveyed<'a>>, progress: &Progress) -> MemberCounts {
    let mut counts = MemberCounts::default();
    for Surveyed { member, state, permitted, .. } in members {
        let is_updated = member.holds_update_value() && permitted.is_none() && *state != State::Waiting;
        let is_failed = match state {
            State::Written(verdict) => matches!(verdict, Verdict::Failed(_)),
            _ => is_updated && progress.stage == Stage::Complete && matches!(member.health(), Health::Failed(_)),
        };
        counts.total += 1;
        counts.updated += i64::from(is_updated);
        counts.ready += i64::from(is_updated && !is_failed && *member.health() == Health::Ready);
        counts.failed += i64::from(is_failed);
        counts.away += i64::from(*state == State::Away);
    }
    counts
}

/// What a step waits for first, and until when at most.
fn waits_for(step: usize, survey: &Survey<'_>, time: Time) -> (Problem, Option<Timestamp>) {
    let members = survey.in_step(step);
    let in_calendar = |clock: Duration| time.timestamp.checked_add(clock.saturating_sub(time.clock)).ok();
    let wait = |reason, what: &str, pick: &dyn Fn(&Surveyed<'_>) -> Option<Timestamp>, latest: bool| {
        let ends = members.clone().filter_map(|it| Some((pick(it)?, it.member.id)));
        let (until, example) = if latest { ends.clone().max() } else { ends.clone().min() }?;
        let who = match ends.count() {
            1 => example.short_name(),
            count => format!("{count} members"),
        };
        Some((Problem::new(reason, format!("step {step} waits for {who} {what}")), Some(until)))
    };
    let confirming = |it: &Surveyed<'_>| match it.state {
        State::Written(Verdict::Confirming(until)) => in_calendar(until),
        State::Waiting if it.closed_until.is_none() => Some(time.timestamp),
        _ => None,
    };
    let closed = |it: &Surveyed<'_>| it.closed_until.filter(|_| it.state == State::Waiting);
    let soaking = |it: &Surveyed<'_>| {
        if let State::Written(Verdict::Soaking(until)) = it.state { in_calendar(until) } else { None }
    };
    let silent = |it: &Surveyed<'_>| {
        if let State::Written(Verdict::AwaitingPing(until)) = it.state { in_calendar(until) } else { None }
    };
    let (problem, until) = wait(Reason::AwaitingMembers, "to confirm", &confirming, true)
        .or_else(|| wait(Reason::AwaitingWindow, "to have an open window", &closed, false))
        .or_else(|| wait(Reason::Soaking, "to stay Ready through the soak", &soaking, true))
        .or_else(|| wait(Reason::AwaitingMembers, "to be heard after the soak", &silent, true))
        .unwrap_or_else(|| {
            let message = format!(
                "every member of step {step} is away or was failing before: wait for one, or go on with `splitkey rollout promote`"
            );
            (Problem::new(Reason::NoMemberAvailable, message), None)
        });
    (problem, until.filter(|until| *until > time.timestamp))
}

/// How an attempt ended, and who failed.
fn ending(progress: &Progress, outcome: &str) -> String {
    let head = format!("revision {} {outcome}", progress.update.number);
    let named = progress.failures.iter().take(FAILURES_NAMED).map(|it| format!("{} ({})", it.name, it.message));
    let mut named: Vec<_> = named.collect();
    let others = progress.failed.saturating_sub(named.len());
    named.extend((others > 0).then(|| format!("{others} more")));
    match progress.failed {
        0 => format!("{head}: it was aborted in step {}", progress.step),
        failed => format!("{head}: {failed} failed by step {}: {}", progress.step, named.join(", ")),
    }
}

fn no_history(progress: &Progress, survey: &Survey<'_>) -> Problem {
    let differing = survey.0.iter().map(|it| it.member).filter(|member| {
        member.held.is_some_and(|held| held.digest != progress.update.digest) && !member.holds_update_value()
    });
    let example = differing.clone().map(|member| member.id.short_name()).min().unwrap_or_default();
    let message = format!(
        "the Fleet has no record of the revision that {} of its members hold, such as {example}, and this spec may be \
         one that was rolled back: apply the spec that they hold, or roll this one out with `splitkey rollout promote`",
        differing.count()
    );
    Problem::new(Reason::NoHistory, message)
}
