//! Where each member stands at one moment.

use k8s_openapi::jiff::Timestamp;
use kube::core::SelectorExt;

use super::member::{Health, Member};
use super::policy::Policy;
use super::progress::{Progress, Stage};
use super::steps::{Candidate, assign_steps, rollout_order};
use super::timers::{Terms, Time, Timers, Verdict};
use crate::api::Problem;
use crate::lifecycle::{HeldRevision, Turn};

/// Every member, in rollout order.
pub(super) struct Survey<'a>(pub(super) Vec<Surveyed<'a>>);

pub(super) struct Surveyed<'a> {
    pub(super) member: &'a Member<'a>,
    pub(super) state: State,
    /// `None` unless a rollout is under way that changes its value.
    pub(super) step: Option<usize>,
    /// When its window opens, if it waits and that is closed.
    pub(super) closed_until: Option<Timestamp>,
    /// The turn that it has been given and has yet to write.
    pub(super) permitted: Option<&'a HeldRevision>,
    pub(super) is_in_flight: bool,
    /// Its turn only takes it back to the stable value, which says nothing about the new revision.
    pub(super) only_returns: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum State {
    /// It needs no turn.
    Unchanged,
    Waiting,
    Away,
    /// It has had its turn in this attempt.
    Written(Verdict),
}

struct Surveyor<'a> {
    progress: &'a Progress,
    policy: &'a Policy,
    time: Time,
    /// For each window.
    opens_at: Vec<Timestamp>,
}

impl<'a> Survey<'a> {
    pub(super) fn take(
        progress: &Progress,
        policy: &Policy,
        members: &'a [Member<'a>],
        timers: &mut Timers,
        time: Time,
    ) -> Self {
        let opens_at = policy.windows.iter().map(|window| window.opens_at(time.timestamp)).collect();
        let surveyor = Surveyor { progress, policy, time, opens_at };
        let ordered = rollout_order(policy, members, |it| (it.labels, it.key.map(|key| key.base), it.rank));
        let mut all: Vec<_> = ordered.into_iter().map(|member| surveyor.survey(member, timers)).collect();
        if progress.is_under_way() {
            let is_candidate = |it: &Surveyed<'_>| it.state != State::Unchanged && !it.only_returns;
            let candidates: Vec<_> = all.iter().filter(|it| is_candidate(it)).map(Surveyed::candidate).collect();
            let mut steps = assign_steps(policy, progress.step, &candidates).into_iter();
            for it in all.iter_mut().filter(|it| it.state != State::Unchanged) {
                it.step = if it.only_returns { it.step.or(Some(progress.step)) } else { steps.next() };
            }
        }
        Self(all)
    }

    pub(super) fn in_step(&self, step: usize) -> impl Iterator<Item = &Surveyed<'a>> + Clone {
        self.0.iter().filter(move |it| it.step == Some(step))
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = (&Surveyed<'a>, &Problem)> {
        self.0.iter().filter_map(|it| match &it.state {
            State::Written(Verdict::Failed(problem)) => Some((it, problem)),
            _ => None,
        })
    }
}

impl Surveyed<'_> {
    /// Whether its verdict counts towards a step and towards `maxFailed`.
    pub(super) fn is_counted(&self) -> bool {
        matches!(&self.state, State::Written(verdict) if *verdict != Verdict::Uncounted)
    }

    fn candidate(&self) -> Candidate<'_> {
        Candidate {
            labels: self.member.labels,
            written_in: self.step,
            counts: self.is_counted() || self.state == State::Waiting,
        }
    }
}

impl Surveyor<'_> {
    fn survey<'a>(&self, member: &'a Member<'a>, timers: &mut Timers) -> Surveyed<'a> {
        let progress = self.progress;
        let attempt = if progress.is_under_way() { progress.attempt } else { progress.stable_attempt };
        let is_of_attempt = |revision: &&HeldRevision| revision.attempt == attempt && revision.turn.is_some();
        let is_away = member.is_away() || (progress.is_under_way() && member.values.update.is_err());
        let closed_until = self.closed_until(member);
        let permitted = member.permitted.filter(is_of_attempt).filter(|_| !is_away && closed_until.is_none());
        let turn = permitted.or(member.held.filter(is_of_attempt)).and_then(|revision| revision.turn);
        let judged = turn.filter(|_| progress.is_under_way() && !member.is_blocked);

        let is_unconfirmed = match member.health() {
            Health::Unconfirmed => true,
            Health::NotReady => member.key.is_some_and(|key| !key.was_ready),
            _ => false,
        };
        // A member that reboots for its change is offline, and still in flight.
        let is_awaited = permitted.is_some() || (is_unconfirmed && (turn.is_some() || !is_away));
        let (mut is_in_flight, mut verdict) = (false, None);
        if is_awaited || judged.is_some() {
            let timer = timers.running(member, permitted.is_some(), self.time);
            is_in_flight = is_awaited && !timer.has_run_for(self.policy.timeout, self.time);
            verdict = judged.map(|turn| counted(timer.judge(member, self.terms(turn), self.time), turn, member));
        } else {
            timers.stop(member.id);
        }
        let state = match verdict {
            Some(verdict) => State::Written(verdict),
            None if turn.is_some() && progress.is_under_way() => State::Away,
            None if !self.needs_turn(member) => State::Unchanged,
            None if is_away => State::Away,
            None => State::Waiting,
        };
        let step = turn.filter(|_| progress.is_under_way()).map(|turn| turn.step.min(progress.step));
        let only_returns = progress.stable.is_some() && !member.values.differs;
        Surveyed { member, state, step, closed_until, permitted, is_in_flight, only_returns }
    }

    fn terms(&self, turn: Turn) -> Terms {
        let is_open = turn.step >= self.progress.step && !self.progress.awaiting_approval;
        Terms { timeout: self.policy.timeout, soak: is_open.then(|| self.policy.step(self.progress.step).soak) }
    }

    /// A member that got the newest value in an earlier attempt needs a turn all the same, or that value would reach
    /// the next step without ever having passed this one.
    fn needs_turn(&self, member: &Member<'_>) -> bool {
        let progress = self.progress;
        let is_on_stable = member.held.is_none_or(|held| progress.is_stable(held));
        if progress.is_under_way() {
            let differs = match progress.stable {
                // The stable value never fitted it, so it is as good as a new member.
                Some(_) if member.key.is_none() && member.values.stable.is_none() && member.values.update.is_ok() => {
                    return false;
                }
                Some(_) => member.values.differs,
                None => member.held.is_some_and(|held| progress.is_unfinished(held)),
            };
            return differs || !((is_on_stable && progress.stable.is_some()) || member.holds_update_value());
        }
        let Some(held) = member.held.filter(|_| progress.stage != Stage::NoHistory) else { return false };
        let is_retried = progress.retries(held) && matches!(member.health(), Health::Failed(_));
        let is_behind = !is_on_stable && !member.holds_stable_value() && !progress.is_rolled_back(held);
        (is_behind || is_retried) && member.values.stable.is_some()
    }

    /// A member may be written while any window that selects it is open.
    fn closed_until(&self, member: &Member<'_>) -> Option<Timestamp> {
        let windows = self.policy.windows.iter().zip(&self.opens_at);
        let own = windows.filter(|(window, _)| window.selector.matches(member.labels));
        own.map(|(_, opens_at)| *opens_at).min().filter(|opens_at| *opens_at > self.time.timestamp)
    }
}

fn counted(verdict: Verdict, turn: Turn, member: &Member<'_>) -> Verdict {
    let has_recovered = *member.health() == Health::Ready;
    if turn.was_failing && !has_recovered && matches!(verdict, Verdict::Failed(_)) {
        Verdict::Uncounted
    } else {
        verdict
    }
}
