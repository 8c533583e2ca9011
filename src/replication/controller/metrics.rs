//! The replicator's series. Every label is a group's name, a listed member's, or one of a fixed few words.

use std::collections::HashMap;

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounterVec, IntGaugeVec};

use super::state::GroupState;
use super::status::{number, readiness};
use crate::api::ObjectName;
use crate::replication::member::Summary;
use crate::replication::protocol::Reason;
use crate::replication::protocol::wire::Dropped;
use crate::runtime::Metrics;

type GaugeValue = fn(&Summary) -> i64;

const SUMMARY_GAUGES: [(&str, &str, GaugeValue); 7] = [
    ("epoch", "How many times the lease has been taken.", |summary| number(summary.epoch)),
    ("revision", "The last revision that a master issued.", |summary| number(summary.revision)),
    ("entries", "ConfigMaps in the group.", |summary| number(summary.config_maps)),
    ("secrets", "Secrets in the group.", |summary| number(summary.secrets)),
    ("tombstones", "Deletions that the group remembers.", |summary| number(summary.tombstones)),
    ("pending_proposals", "Changes made here that are undecided.", |summary| number(summary.pending_proposals)),
    ("last_applied_timestamp_seconds", "When a change was last applied here; 0 if never.", |summary| {
        summary.last_applied.as_ref().map_or(0, |last| number(last.at))
    }),
];

/// The gauges are rebuilt at each scrape, so the series of a deleted group or member disappear.
pub(super) struct Gauges {
    ready: IntGaugeVec,
    master: IntGaugeVec,
    problems: IntGaugeVec,
    lag: IntGaugeVec,
    online: IntGaugeVec,
    from_summary: Vec<(IntGaugeVec, GaugeValue)>,
}

impl Gauges {
    pub(super) fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let gauge = |name: &str, help, more: &[&str]| {
            metrics.gauge(&format!("splitkey_replication_{name}"), help, &[&["namespace", "group"], more].concat())
        };
        let from_summary = SUMMARY_GAUGES.into_iter().map(|(name, help, value)| Ok((gauge(name, help, &[])?, value)));
        Ok(Self {
            ready: gauge("ready", "1 while the group is Ready. A suspended group has no series.", &[])?,
            master: gauge("master", "1 while this member holds the lease.", &[])?,
            problems: gauge("problems", "Objects here that do not hold what the group has.", &[])?,
            lag: gauge("member_lag_revisions", "How many revisions a member is behind.", &["member"])?,
            online: gauge("member_online", "1 while a member's heartbeats arrive.", &["member"])?,
            from_summary: from_summary.collect::<prometheus::Result<_>>()?,
        })
    }

    pub(super) fn refresh(&self, group_states: &HashMap<ObjectName, GroupState>) {
        let from_summary = self.from_summary.iter().map(|(gauge, _)| gauge);
        from_summary
            .chain([&self.ready, &self.master, &self.problems, &self.lag, &self.online])
            .for_each(IntGaugeVec::reset);
        for (ObjectName { namespace, name }, group_state) in group_states.iter().filter(|(_, it)| !it.is_suspended()) {
            let group = [namespace.as_str(), name];
            self.ready.with_label_values(&group).set(readiness(group_state, None).is_ok().into());
            let Some(summary) = group_state.report().filter(|it| it.has_read_bucket).map(|it| &it.summary) else {
                continue;
            };
            let leads = summary
                .master
                .as_ref()
                .zip(group_state.spec.as_ref())
                .is_some_and(|(master, spec)| master.as_str() == spec.member);
            self.master.with_label_values(&group).set(leads.into());
            self.problems
                .with_label_values(&group)
                .set(number(summary.problems.len() + group_state.copy_problems.len()));
            for (gauge, value) in &self.from_summary {
                gauge.with_label_values(&group).set(value(summary));
            }
            for peer in &summary.members {
                let member = [namespace.as_str(), name, peer.name.as_str()];
                self.lag.with_label_values(&member).set(number(peer.lag));
                self.online.with_label_values(&member).set(peer.online.into());
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Counters {
    pub(super) applied: IntCounterVec,
    pub(super) refusals: IntCounterVec,
    pub(super) dropped: IntCounterVec,
    pub(super) snapshots: IntCounterVec,
}

impl Counters {
    pub(super) fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let counter = |name: &str, help, more: &[&str]| {
            metrics.counter(&format!("splitkey_replication_{name}"), help, &[&["namespace", "group"], more].concat())
        };
        Ok(Self {
            applied: counter("applied_total", "Changes applied here, by the member that made them.", &["origin"])?,
            refusals: counter("refusals_total", "Changes made here that the group did not take.", &["reason"])?,
            dropped: counter("dropped_messages_total", "Messages in the bucket that were not believed.", &["reason"])?,
            snapshots: counter("snapshots_total", "Times that the bucket was read from the start.", &[])?,
        })
    }

    /// A series that starts at its first event has no increase for an alert to see.
    pub(super) fn start<'a>(&self, group: &ObjectName, members: impl Iterator<Item = &'a str>) {
        let labels = |last| [group.namespace.as_str(), &group.name, last];
        for member in members {
            self.applied.with_label_values(&labels(member));
        }
        for reason in Dropped::ALL {
            self.dropped.with_label_values(&labels(reason.label()));
        }
        for reason in Reason::ALL {
            self.refusals.with_label_values(&labels(reason.label()));
        }
    }

    pub(super) fn remove(&self, group: &ObjectName) {
        for counter in [&self.applied, &self.refusals, &self.dropped, &self.snapshots] {
            for series in counter.collect().iter().flat_map(MetricFamily::get_metric) {
                let labels: HashMap<_, _> = series.get_label().iter().map(|pair| (pair.name(), pair.value())).collect();
                if labels.get("namespace") == Some(&&*group.namespace) && labels.get("group") == Some(&&*group.name) {
                    drop(counter.remove(&labels));
                }
            }
        }
    }
}
