//! The gauges for Fleets, which are read off their statuses at each scrape.

use k8s_openapi::jiff::Timestamp;
use prometheus::{IntGaugeVec, Result};

use super::stored::status_of;
use crate::api::v1alpha1::MemberCounts;
use crate::api::{ObjectName, READY, STALLED};
use crate::operator::shared::Operator;
use crate::runtime::Metrics;

pub(in crate::operator) struct Gauges {
    phase: IntGaugeVec,
    members: IntGaugeVec,
    waiting: IntGaugeVec,
}

impl Gauges {
    pub(in crate::operator) fn new(metrics: &Metrics) -> Result<Self> {
        Ok(Self {
            phase: metrics.gauge("splitkey_fleet_phase", "1 for the phase that a Fleet is in.", &["fleet", "phase"])?,
            members: metrics.gauge("splitkey_fleet_members", "A Fleet's members, counted.", &["fleet", "state"])?,
            waiting: metrics.gauge(
                "splitkey_fleet_waiting_seconds",
                "How long a Fleet that is not Ready has had its reason.",
                &["fleet", "reason", "stalled"],
            )?,
        })
    }

    pub(in crate::operator) fn refresh(&self, operator: &Operator) {
        [&self.phase, &self.members, &self.waiting].into_iter().for_each(IntGaugeVec::reset);
        for fleet in operator.fleets.all() {
            let name = ObjectName::of(&fleet.metadata);
            if !operator.read(|index| index.serves_fleet(&name)) {
                continue;
            }
            let (name, status) = (name.to_string(), status_of(&fleet));
            if let Some(phase) = status.phase {
                self.phase.with_label_values(&[&name, &format!("{phase:?}")]).set(1);
            }
            let MemberCounts { total, updated, ready, failed, away } = status.members.unwrap_or_default();
            for (state, count) in
                [("total", total), ("updated", updated), ("ready", ready), ("failed", failed), ("away", away)]
            {
                self.members.with_label_values(&[&name, state]).set(count);
            }
            if let Some((ready, since)) = status.observation.condition(READY).zip(status.waiting_since.as_ref()) {
                let labels = [&name, &ready.reason, &status.observation.holds(STALLED).to_string()];
                self.waiting.with_label_values(&labels).set(Timestamp::now().as_second() - since.0.as_second());
            }
        }
    }
}
