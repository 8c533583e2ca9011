//! A rollout as `splitkey rollout status` shows it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::api::v1alpha1::{FailedMember, FleetStatus, MemberCounts};
use crate::api::{READY, printable};
use crate::cli::exit::Exit;
use crate::cli::fleets::{LiveFleet, Newest, describe_step};
use crate::cli::output::{sections, table};

const BAR_WIDTH: i64 = 24;

#[derive(Serialize)]
pub(super) struct View {
    name: String,
    reason: String,
    message: String,
    #[serde(flatten)]
    status: FleetStatus,
    /// Whom each step takes.
    #[serde(skip)]
    steps: Vec<String>,
    #[serde(skip)]
    exit: Exit,
}

impl View {
    pub(super) fn new(fleet: LiveFleet, newest: Newest) -> Self {
        let exit = match newest.is_reported && fleet.status.observation.holds(READY) {
            true => Exit::Yes,
            false if newest.is_stalled => Exit::NeedsAPerson,
            false => Exit::No,
        };
        let steps = (0..fleet.status.steps.len()).map(|number| describe_step(&fleet.spec, number)).collect();
        let name = fleet.name().name;
        Self { name, reason: newest.reason, message: newest.message, status: fleet.status, steps, exit }
    }

    pub(super) fn exit(&self) -> Exit {
        self.exit
    }

    fn counts(&self) -> String {
        let MemberCounts { total, updated, ready, failed, away } = self.status.members.unwrap_or_default();
        format!("{updated} of {total} updated, {ready} ready, {failed} failed, {away} away")
    }

    /// For a log, which gets a line at each change.
    pub(super) fn to_line(&self) -> String {
        printable(&format!("{}: {} ({})", self.reason, self.message, self.counts()))
    }

    pub(super) fn to_text(&self, now: Timestamp) -> String {
        let status = &self.status;
        let head = match (status.phase, status.update_revision, status.stable_revision) {
            (Some(phase), Some(update), Some(stable)) if stable != update => {
                format!("{}: {phase:?}, revision {update} over {stable}", self.name)
            }
            (Some(phase), Some(update), _) => format!("{}: {phase:?}, revision {update}", self.name),
            _ => format!("{}: no revision yet", self.name),
        };
        let step = |(number, (counts, takes)): (i64, (&MemberCounts, &String))| {
            let marker = if status.step == Some(number) { '>' } else { ' ' };
            let ready = format!("{}/{}", counts.ready, counts.total);
            [
                format!("{marker} {number}"),
                takes.clone(),
                bar(counts),
                ready,
                counts.failed.to_string(),
                counts.away.to_string(),
            ]
        };
        let steps =
            table("STEP TAKES PROGRESS READY FAILED AWAY", (0..).zip(status.steps.iter().zip(&self.steps)).map(step));
        let failure = |it: &FailedMember| [it.name.clone(), it.reason.clone(), it.message.clone()];
        let failures = table("FAILED REASON MESSAGE", status.failures.iter().map(failure));

        let span = |from: Timestamp, to: Timestamp| {
            let seconds = u64::try_from(to.as_second() - from.as_second()).unwrap_or_default();
            humantime::format_duration(Duration::from_secs(seconds))
        };
        let since = status.waiting_since.as_ref().map(|since| format!(" for {}", span(since.0, now)));
        let left = status.waiting_until.as_ref().filter(|until| until.0 > now);
        let left = left.map(|until| format!(", {} left", span(now, until.0)));
        let times: String = since.into_iter().chain(left).filter(|_| self.exit == Exit::No).collect();
        let why = printable(&format!("{}{times}: {}", self.reason, self.message));
        sections([format!("{head}\n{}\n", self.counts()), steps, failures, why + "\n"])
    }
}

/// Ready, written, failed, still to be written, and away. Each part that has a member gets at least one cell.
fn bar(counts: &MemberCounts) -> String {
    let written = (counts.updated - counts.ready - counts.failed).max(0);
    let waiting = (counts.total - counts.ready - written - counts.failed - counts.away).max(0);
    let parts = [("█", counts.ready), ("▒", written), ("×", counts.failed), ("░", waiting), ("·", counts.away)];
    let mut widths = parts.map(|(_, count)| {
        (count.saturating_mul(BAR_WIDTH) / counts.total.max(1)).clamp(0, BAR_WIDTH).max(count.min(1))
    });
    let spare = BAR_WIDTH - widths.iter().sum::<i64>();
    if let Some(widest) = widths.iter_mut().max().filter(|_| counts.total > 0) {
        *widest += spare;
    }
    parts.iter().zip(widths).map(|((cell, _), width)| cell.repeat(usize::try_from(width).unwrap_or_default())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_keeps_its_width_and_hides_no_failure() {
        let bar = |total, updated, ready, failed, away| bar(&MemberCounts { total, updated, ready, failed, away });
        assert_eq!(bar(4, 2, 1, 0, 1), "██████▒▒▒▒▒▒░░░░░░······");
        assert_eq!(bar(10_000, 9_999, 9_997, 1, 1), "█████████████████████▒×·");
        assert_eq!(bar(0, 0, 0, 0, 0), "");
    }
}
