//! Each written member's timeout and soak, and the verdict that follows from them.
//!
//! Timers live only in memory. A restart begins them again, which lengthens a wait and never shortens it.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use humantime::format_duration;
use k8s_openapi::jiff::Timestamp;

use super::member::{Health, Member};
use crate::api::{Problem, Reason};
use crate::contract::Revision;
use crate::lifecycle::RecordId;

#[derive(Clone, Copy)]
pub(crate) struct Time {
    /// The Fleet's own clock, which stands still while the operator cannot see NATS.
    pub(crate) clock: Duration,
    /// The same moment on the clock by which pings are noted.
    pub(crate) instant: Instant,
    /// And in the calendar, for windows.
    pub(crate) timestamp: Timestamp,
}

#[derive(Default)]
pub(crate) struct Timers(HashMap<RecordId, Timer>);

/// About one spec revision of one member.
#[derive(Clone, Copy)]
pub(super) struct Timer {
    /// The key's revision, and whether a write over it is due.
    spec: (Revision, bool),
    started: Duration,
    first_ready: Option<Duration>,
    /// Since when it has been Ready without a break.
    ready_since: Option<Duration>,
    soaked_at: Option<Instant>,
    /// It has been heard after its soak, so later silence counts for nothing.
    is_proven: bool,
}

/// What a written member has shown so far. Each wait ends at the latest at this time on the Fleet's clock.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Verdict {
    Confirming(Duration),
    Soaking(Duration),
    AwaitingPing(Duration),
    Good,
    /// It was failing before its turn, and has not recovered.
    Uncounted,
    Failed(Problem),
}

/// What a member has to show.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) timeout: Duration,
    /// `None` once its step has passed.
    pub(super) soak: Option<Duration>,
}

impl Timers {
    /// A member's timer, which starts now if it has none for its present spec.
    pub(super) fn running(&mut self, member: &Member<'_>, is_granted: bool, time: Time) -> &mut Timer {
        let spec = (member.key_revision(), is_granted);
        let fresh = Timer {
            spec,
            started: time.clock,
            first_ready: None,
            ready_since: None,
            soaked_at: None,
            is_proven: false,
        };
        let timer = self.0.entry(member.id.clone()).or_insert(fresh);
        if timer.spec != spec {
            *timer = fresh;
        }
        timer
    }

    pub(super) fn stop(&mut self, member: &RecordId) {
        self.0.remove(member);
    }

    pub(crate) fn retain(&mut self, is_member: impl Fn(&RecordId) -> bool) {
        self.0.retain(|id, _| is_member(id));
    }
}

impl Timer {
    pub(super) fn has_run_for(&self, duration: Duration, time: Time) -> bool {
        time.clock >= self.started + duration
    }

    pub(super) fn judge(&mut self, member: &Member<'_>, terms: Terms, time: Time) -> Verdict {
        let (_, is_granted) = self.spec;
        if is_granted {
            return confirming(self.started, terms, time, "its key could not be written");
        }
        if *member.health() != Health::Ready {
            (self.ready_since, self.soaked_at, self.is_proven) = (None, None, false);
        }
        let was_ready = self.first_ready.is_some() || member.key.is_some_and(|key| key.was_ready);
        match (member.health(), terms.soak) {
            (Health::Failed(why), _) => Verdict::Failed(Problem::new(Reason::WorkerFailed, why)),
            (Health::Ready, Some(soak)) => self.soak(member, soak, terms, time),
            (Health::Ready, None) => Verdict::Good,
            (_, None) if was_ready => Verdict::Good,
            (_, Some(soak)) if was_ready => {
                let from = self.first_ready.unwrap_or(self.started) + soak;
                confirming(from, terms, time, "it stopped being Ready in its soak, and did not recover")
            }
            _ => confirming(self.started, terms, time, "it did not confirm as Ready"),
        }
    }

    fn soak(&mut self, member: &Member<'_>, soak: Duration, terms: Terms, time: Time) -> Verdict {
        if self.first_ready.is_none() {
            // It may have passed its soak under an earlier leader, and closed for the night since.
            let pinged_for = member.contact.and_then(|contact| contact.pinged_for);
            (self.first_ready, self.is_proven) = (Some(time.clock), pinged_for.is_some_and(|it| it > soak));
        }
        let ends = *self.ready_since.get_or_insert(time.clock) + soak;
        if time.clock < ends {
            return Verdict::Soaking(ends);
        }
        let soaked_at = *self.soaked_at.get_or_insert(time.instant);
        self.is_proven |= member.contact.is_none_or(|contact| contact.last_ping > Some(soaked_at));
        if self.is_proven {
            return Verdict::Good;
        }
        // Only presence knows whether the operator could have heard a ping.
        if time.clock < ends + terms.timeout || member.contact.is_some_and(|contact| !contact.is_offline) {
            return Verdict::AwaitingPing(ends + terms.timeout);
        }
        Verdict::Failed(Problem::new(Reason::FellSilent, "it confirmed, and was not heard after its soak"))
    }
}

/// Waits for one timeout after `from`, and then fails.
fn confirming(from: Duration, terms: Terms, time: Time, missed: &str) -> Verdict {
    if time.clock < from + terms.timeout {
        return Verdict::Confirming(from + terms.timeout);
    }
    Verdict::Failed(Problem::new(
        Reason::ConfirmationOverdue,
        format!("{missed} within {}", format_duration(terms.timeout)),
    ))
}
