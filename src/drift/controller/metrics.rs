//! The observer's series. Those of a watch come and go with it, so their number is bounded by that of the watches.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use prometheus::{Histogram, IntCounterVec, IntGaugeVec};

use super::outcome::{Outcome, drifted};
use crate::api::ObjectName;
use crate::api::v1alpha1::{FindingClass, NotObservedReason};
use crate::drift::assess::Report;
use crate::drift::written;
use crate::runtime::Metrics;

const CLASSES: [FindingClass; 3] = [FindingClass::DeclaredDrift, FindingClass::Undeclared, FindingClass::Absent];
const REASONS: [NotObservedReason; 5] = [
    NotObservedReason::UnsupportedKind,
    NotObservedReason::NoCredentials,
    NotObservedReason::Throttled,
    NotObservedReason::ReadFailed,
    NotObservedReason::Filtered,
];

pub(super) struct DriftMetrics {
    pub(super) calls: IntCounterVec,
    pub(super) duration: Histogram,
    drifted: IntGaugeVec,
    interval: IntGaugeVec,
    last_observation: IntGaugeVec,
    findings: IntGaugeVec,
    unreviewed: IntGaugeVec,
    resources: IntGaugeVec,
    not_observed: IntGaugeVec,
}

impl DriftMetrics {
    pub(super) fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let gauge = |name, help, label: Option<&str>| {
            metrics.gauge(name, help, &["namespace", "watch"].into_iter().chain(label).collect::<Vec<_>>())
        };
        Ok(Self {
            calls: metrics.counter(
                "splitkey_drift_aws_calls_total",
                "Calls to AWS, each counted once with the outcome of its last attempt.",
                &["operation", "outcome"],
            )?,
            duration: metrics
                .latency("splitkey_drift_observation_duration_seconds", "The time one observation takes.")?,
            drifted: gauge("splitkey_drift_drifted", "1 if drifted, 0 if not, -1 if unknown.", None)?,
            interval: gauge("splitkey_drift_interval_seconds", "The watch's interval.", None)?,
            last_observation: gauge(
                "splitkey_drift_last_observation_timestamp_seconds",
                "When an observation last ran to its end.",
                None,
            )?,
            findings: gauge("splitkey_drift_findings", "Findings that are drift.", Some("class"))?,
            unreviewed: gauge("splitkey_drift_unreviewed", "Undeclared values that await review.", None)?,
            resources: gauge("splitkey_drift_resources", "Resources, by what the last run saw.", Some("state"))?,
            not_observed: gauge("splitkey_drift_not_observed", "Resources that were not observed.", Some("reason"))?,
        })
    }

    pub(super) fn set(&self, watch: &ObjectName, interval: Duration, outcome: &Outcome) {
        let labels = [&watch.namespace, &watch.name];
        self.drifted.with_label_values(&labels).set(drifted(outcome).0.map_or(-1, i64::from));
        self.interval.with_label_values(&labels).set(interval.as_secs().try_into().unwrap_or(i64::MAX));
        if outcome.is_ok() {
            self.last_observation.with_label_values(&labels).set(Timestamp::now().as_second());
        }
        for (gauge, label, count) in self.counts(outcome.as_ref().unwrap_or(&Report::default())) {
            let labels: Vec<_> = labels.into_iter().chain(&label).collect();
            gauge.with_label_values(&labels).set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    pub(super) fn remove(&self, watch: &ObjectName) {
        let plain = [&self.drifted, &self.interval, &self.last_observation].map(|gauge| (gauge, None, 0));
        for (gauge, label, _) in self.counts(&Report::default()).into_iter().chain(plain) {
            let labels: Vec<_> = [&watch.namespace, &watch.name].into_iter().chain(&label).collect();
            // It fails only for a series that was never set.
            gauge.remove_label_values(&labels).ok();
        }
    }

    /// Every series that counts something: its gauge, its third label and its value.
    fn counts(&self, report: &Report) -> Vec<(&IntGaugeVec, Option<String>, usize)> {
        let of_class = |class| report.drift().filter(|finding| finding.class == class).count();
        let for_reason = |reason| report.not_observed.iter().filter(|unobserved| unobserved.reason == reason).count();
        let states =
            [("observed", report.observed), ("absent", report.absent), ("not-observed", report.not_observed.len())];
        let mut counts = vec![(&self.unreviewed, None, report.findings.len() - report.drift().count())];
        counts.extend(CLASSES.map(|class| (&self.findings, Some(written(class)), of_class(class))));
        counts.extend(REASONS.map(|reason| (&self.not_observed, Some(written(reason)), for_reason(reason))));
        counts.extend(states.map(|(state, count)| (&self.resources, Some(state.to_owned()), count)));
        counts
    }
}
