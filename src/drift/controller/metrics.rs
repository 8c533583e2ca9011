//! The observer's series. Those of a watch come and go with it, so their number is bounded by that of the watches.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use prometheus::{GaugeVec, Histogram, IntCounterVec, IntGaugeVec, Opts};

use super::outcome::Outcome;
use crate::api::ObjectName;
use crate::api::v1alpha1::{FindingClass, NotObservedReason, Severity};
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
    coverage: GaugeVec,
    by_severity: IntGaugeVec,
    stale: IntGaugeVec,
    newest: IntGaugeVec,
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
            coverage: metrics.register(GaugeVec::new(
                Opts::new("splitkey_drift_coverage_ratio", "The share of its resources that the last run compared."),
                &["namespace", "watch"],
            )?)?,
            by_severity: gauge("splitkey_drift_findings_by_severity", "Findings that are drift.", Some("severity"))?,
            stale: gauge("splitkey_drift_stale_findings", "Findings whose resource could not be read again.", None)?,
            newest: gauge(
                "splitkey_drift_newest_finding_timestamp_seconds",
                "When the newest drift was first seen.",
                None,
            )?,
        })
    }

    pub(super) fn set(&self, watch: &ObjectName, interval: Duration, outcome: &Outcome) {
        let labels = [&watch.namespace, &watch.name];
        self.drifted.with_label_values(&labels).set(outcome.drifted().0.map_or(-1, i64::from));
        self.interval.with_label_values(&labels).set(interval.as_secs().try_into().unwrap_or(i64::MAX));
        let report = &outcome.report;
        let (compared, all) =
            (report.observed + report.absent, report.observed + report.absent + report.not_observed.len());
        let [compared, all] = [compared, all].map(|count| f64::from(u32::try_from(count).unwrap_or(u32::MAX)));
        self.coverage.with_label_values(&labels).set(compared / all.max(1.0));
        self.newest
            .with_label_values(&labels)
            .set(report.drift().map(|it| it.first_seen.0.as_second()).max().unwrap_or_default());
        for (gauge, label, count) in self.counts(report) {
            let labels: Vec<_> = labels.into_iter().chain(&label).collect();
            gauge.with_label_values(&labels).set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    pub(super) fn note_observation(&self, watch: &ObjectName) {
        self.last_observation.with_label_values(&[&watch.namespace, &watch.name]).set(Timestamp::now().as_second());
    }

    pub(super) fn remove(&self, watch: &ObjectName) {
        self.coverage.remove_label_values(&[&watch.namespace, &watch.name]).ok();
        let plain = [&self.drifted, &self.interval, &self.last_observation, &self.newest].map(|gauge| (gauge, None, 0));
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
        let of_severity = |severity| report.drift().filter(|finding| finding.severity == Some(severity)).count();
        counts.extend(
            [Severity::High, Severity::Medium, Severity::Low]
                .map(|it| (&self.by_severity, Some(written(it)), of_severity(it))),
        );
        counts.push((&self.stale, None, report.findings.iter().filter(|finding| finding.stale).count()));
        counts.extend(REASONS.map(|reason| (&self.not_observed, Some(written(reason)), for_reason(reason))));
        counts.extend(states.map(|(state, count)| (&self.resources, Some(state.to_owned()), count)));
        counts
    }
}
