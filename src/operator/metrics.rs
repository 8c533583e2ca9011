//! The operator's series. Labels are Spaces, known kinds and fixed words, never Records.

use k8s_openapi::jiff::Timestamp;
use prometheus::{Histogram, IntCounterVec, IntGaugeVec, Result};

use crate::api::ObjectName;
use crate::api::v1alpha1::ProviderMode;
use crate::index::Index;
use crate::record::{Presence, Summary};
use crate::runtime::Metrics;

pub(super) struct OperatorMetrics {
    pub(super) apply_to_key: Histogram,
    pub(super) key_to_confirmation: Histogram,
    pub(super) bucket_writes: IntCounterVec,
    pub(super) api_writes: IntCounterVec,
    pub(super) cas_conflicts: IntCounterVec,
    pub(super) conflicts: IntCounterVec,
    pub(super) resyncs: IntCounterVec,
    pub(super) rollouts: IntCounterVec,
    pub(super) enrollment_requests: IntCounterVec,
}

impl OperatorMetrics {
    pub(super) fn new(metrics: &Metrics) -> Result<Self> {
        let counter = |name, help, label, values: &[&str]| {
            let counter = metrics.counter(name, help, &[label])?;
            for value in values {
                counter.with_label_values(&[value]);
            }
            Result::Ok(counter)
        };
        let operations = ["spec", "status", "delete"];
        Ok(Self {
            apply_to_key: metrics
                .latency("splitkey_apply_to_key_seconds", "From seeing a change to NATS acknowledging its spec.")?,
            key_to_confirmation: metrics
                .latency("splitkey_key_to_confirmation_seconds", "From writing a spec to its Record being Ready.")?,
            bucket_writes: counter("splitkey_bucket_writes_total", "Writes to buckets.", "operation", &operations)?,
            cas_conflicts: counter(
                "splitkey_cas_conflicts_total",
                "Writes that lost a race.",
                "operation",
                &operations,
            )?,
            api_writes: counter("splitkey_api_writes_total", "Writes to Records.", "part", &["finalizer", "status"])?,
            conflicts: counter(
                "splitkey_conflicts_total",
                "Keys found written or held by someone else.",
                "outcome",
                &["halted", "reverted", "overwritten"],
            )?,
            enrollment_requests: counter(
                "splitkey_enrollment_requests_total",
                "Devices' requests to enrol or to renew a login.",
                "outcome",
                &["approved", "pending", "refused", "dropped", "invalid"],
            )?,
            resyncs: counter(
                "splitkey_resyncs_total",
                "Times that a whole bucket was read.",
                "cause",
                &["start", "interrupted", "periodic"],
            )?,
            rollouts: counter(
                "splitkey_rollouts_total",
                "Rollouts that have ended.",
                "outcome",
                &["completed", "rolled_back", "failed"],
            )?,
        })
    }
}

/// The gauges that are read off the index at each scrape.
pub(super) struct Gauges {
    records: IntGaugeVec,
    online: IntGaugeVec,
    offline: IntGaugeVec,
    oldest_unconfirmed: IntGaugeVec,
    connected: IntGaugeVec,
    orphaned: IntGaugeVec,
    deletions_held: IntGaugeVec,
}

impl Gauges {
    pub(super) fn new(metrics: &Metrics) -> Result<Self> {
        let by_space = |name, help| metrics.gauge(name, help, &["space"]);
        Ok(Self {
            records: metrics.gauge("splitkey_records", "Records, by condition.", &["space", "kind", "condition"])?,
            online: metrics.gauge("splitkey_records_online", "Records whose worker pings.", &["space", "kind"])?,
            offline: metrics.gauge(
                "splitkey_records_offline",
                "Records whose worker has stopped pinging.",
                &["space", "kind"],
            )?,
            oldest_unconfirmed: by_space(
                "splitkey_oldest_unconfirmed_spec_age_seconds",
                "How long the Space's oldest spec has waited for its worker.",
            )?,
            connected: by_space("splitkey_space_connected", "1 while the Space's bucket is being followed.")?,
            orphaned: by_space("splitkey_orphaned_keys", "Keys left by Records that no longer exist.")?,
            deletions_held: by_space("splitkey_deletions_held", "1 while maxDeletions holds the Space's deletions.")?,
        })
    }

    pub(super) fn refresh(&self, index: &Index) {
        let Self { records, online, offline, oldest_unconfirmed, connected, orphaned, deletions_held } = self;
        for gauge in [records, online, offline, oldest_unconfirmed, connected, orphaned, deletions_held] {
            gauge.reset();
        }
        let now = Timestamp::now();
        for space in index.spaces().filter(|space| index.serves_space(space)) {
            let name = ObjectName::of(&space.metadata);
            let label = [name.to_string()];
            let status = space.status.as_ref();
            self.connected.with_label_values(&label).set(index.view(&name, ProviderMode::Live).is_some().into());
            self.orphaned
                .with_label_values(&label)
                .set(status.and_then(|s| s.orphaned_keys.as_ref()).map_or(0, |o| o.count));
            self.deletions_held
                .with_label_values(&label)
                .set(status.is_some_and(|s| s.deletions_held_since.is_some()).into());
            self.oldest_unconfirmed.with_label_values(&label).set(0);
        }
        for entry in index.records().filter(|entry| index.serves(entry)) {
            let spec = &entry.object().spec;
            let space = entry.object().space();
            let space = index.space(space).map_or_else(|| "unknown".to_owned(), |_| space.to_string());
            let kind = if index.knows_kind(&spec.kind) { spec.kind.as_str() } else { "unknown" };
            let summary = Summary::of(entry.status().observation(), entry.status().stale_projection);
            self.records.with_label_values(&[&space, kind, summary.label()]).inc();
            let is_offline = Presence::from_status(entry.status()).map(Presence::is_offline);
            online.with_label_values(&[&space, kind]).add((is_offline == Some(false)).into());
            offline.with_label_values(&[&space, kind]).add((is_offline == Some(true)).into());
            if let Some(written) = summary.unconfirmed_since(entry.status()) {
                let oldest = self.oldest_unconfirmed.with_label_values(&[&space]);
                oldest.set(oldest.get().max(now.as_second() - written.as_second()));
            }
        }
    }
}
