//! How the outcome of an observation shows in status and Events.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;

use crate::api::v1alpha1::{DRIFTED, DriftResult, DriftWatchStatus, Finding, FindingClass};
use crate::api::{EventReason, InfoReason, Problem, READY, Reason, printable};
use crate::drift::assess::{Report, Verdict};
use crate::drift::entity::STACK;
use crate::runtime::Events;

const PUBLISHED: &str = "Published";

pub(super) struct Outcome {
    /// After a failure, only the last findings.
    pub(super) report: Report,
    pub(super) failure: Option<Problem>,
}

impl Outcome {
    pub(super) fn new(observed: Result<Report, Problem>, previous: &DriftResult) -> Self {
        match observed {
            Ok(mut report) => {
                report.keep_stale(previous);
                Self { report, failure: None }
            }
            Err(problem) => Self { report: Report::stale(previous), failure: Some(problem) },
        }
    }

    pub(super) fn result(&self) -> DriftResult {
        let is_empty = self.failure.is_some() && self.report.findings.is_empty();
        if is_empty {
            DriftResult { accepted: self.report.bounded().accepted, ..DriftResult::default() }
        } else {
            self.report.bounded()
        }
    }

    /// A failure does not resolve drift that was found before it.
    fn verdict(&self) -> Result<(InfoReason, String), &Problem> {
        match &self.failure {
            Some(problem) if self.report.drift().next().is_none() => Err(problem),
            _ => Ok(verdict(&self.report)),
        }
    }

    /// The status, reason and message of `Drifted`.
    pub(super) fn drifted(&self) -> (Option<bool>, &'static str, String) {
        match self.verdict() {
            Ok((reason, message)) => (reason.holds(), reason.as_str(), message),
            Err(problem) => (None, problem.reason.as_str(), problem.message.clone()),
        }
    }
}

fn verdict(report: &Report) -> (InfoReason, String) {
    match (report.verdict(), report.drift().next(), report.not_observed.first()) {
        (_, Some(only), _) if only.class == FindingClass::Absent && only.type_name == STACK && report.observed == 0 => {
            (InfoReason::StackAbsent, printable(&format!("the stack {} does not exist in this region", only.resource)))
        }
        (_, Some(first), _) => (InfoReason::DriftFound, summary(first, report.drift().count())),
        (Verdict::Unknown, _, Some(unobserved)) => {
            let message = format!("{} was not observed: {}", unobserved.resource, unobserved.message);
            (InfoReason::NotObserved, printable(&message))
        }
        (Verdict::Unknown, ..) if let Some(value) = report.unverified.first() => {
            (InfoReason::NotObserved, printable(&format!("{} {} could not be checked", value.resource, value.path)))
        }
        _ => {
            let (observed, all) = (report.observed, report.observed + report.not_observed.len());
            (InfoReason::NoDrift, format!("resources compared: {observed} of {all}"))
        }
    }
}

/// A one-line summary. It names a resource and a path, and never a value.
fn summary(first: &Finding, count: usize) -> String {
    let others = if count > 1 { format!(", and {} more", count - 1) } else { String::new() };
    let place = format!("{} {}", first.resource, first.path);
    let stale = if first.stale { " (stale: it could not be read again)" } else { "" };
    printable(&format!("{}: {}{stale}{others}", crate::drift::written(first.class), place.trim_end()))
}

pub(super) fn status(
    watch: &ObjectMeta,
    previous: &DriftWatchStatus,
    outcome: &Outcome,
    published: Option<&(&str, Result<String, Problem>)>,
    now: Timestamp,
) -> DriftWatchStatus {
    let next = previous.observation.next(watch, now);
    let mut next = match outcome.verdict() {
        Ok((reason, message)) => next.set(DRIFTED, reason, &message),
        Err(problem) => next.unknown(DRIFTED, problem),
    };
    if let Some((_, key)) = published {
        next = next.outcome(PUBLISHED, key.as_ref().map(|key| (InfoReason::Published, key.as_str())));
    }
    let warning = outcome.report.warnings.first().map_or("", String::as_str);
    DriftWatchStatus {
        observation: next.ready(outcome.failure.as_ref().map_or(Ok((InfoReason::Observed, warning)), Err)),
        result: outcome.result(),
        published_in: previous.published_in.clone(),
    }
}

/// How long publishing has been failing. Waiting that long again doubles the delay with each failure.
pub(super) fn unpublished_for(status: &DriftWatchStatus, now: Timestamp) -> Duration {
    let failing = status.observation.condition(PUBLISHED).filter(|published| published.status == "False");
    failing.and_then(|it| now.duration_since(it.last_transition_time.0).try_into().ok()).unwrap_or_default()
}

/// The status of a suspended watch: the last result stays, and `Drifted` becomes unknown.
pub(super) fn suspended(watch: &ObjectMeta, previous: &DriftWatchStatus, now: Timestamp) -> DriftWatchStatus {
    let next = previous.observation.next(watch, now).suspended(true).set(
        DRIFTED,
        InfoReason::ObservationSuspended,
        "not observing",
    );
    let observation = match previous.observation.condition(READY) {
        Some(ready) if ready.status == "True" => next.ready(Ok((InfoReason::Observed, &ready.message))),
        _ => next.ready(Err(&Problem::new(Reason::Suspended, "spec.suspend is set"))),
    };
    DriftWatchStatus { observation, ..previous.clone() }
}

pub(super) fn announce(events: &Events, watch: &ObjectReference, old: &DriftWatchStatus, new: &DriftWatchStatus) {
    let is_new = |found: &&Finding| !old.result.findings.iter().any(|known| known.id == found.id && known.drift);
    let news: Vec<_> = new.result.findings.iter().filter(|found| found.drift).filter(is_new).collect();
    if let Some(first) = news.first() {
        events.publish(watch.clone(), EventReason::Drifted, &summary(first, news.len()));
    }
    let (was, Some(is)) = (old.observation.condition(DRIFTED), new.observation.condition(DRIFTED)) else { return };
    match (was.map(|was| was.status.as_str()), is.status.as_str()) {
        (Some("True"), "False") => events.publish(watch.clone(), EventReason::DriftCleared, &is.message),
        (None | Some("True" | "False"), "Unknown") => {
            events.publish(watch.clone(), EventReason::DriftUnknown, &is.message);
        }
        _ => {}
    }
}
