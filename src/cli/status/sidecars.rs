//! What the replicator and the observer report.

use serde::Serialize;

use super::health::Health;
use crate::api::v1alpha1::{
    DRIFTED, DriftCounts, DriftWatchStatus, GroupMemberStatus, ReplicationGroupSpec, ReplicationGroupStatus,
};
use crate::api::{Decoded, Fields, ObjectName};
use crate::cli::output::{or_none, sections, table};

#[derive(Serialize)]
pub(super) struct GroupRow {
    #[serde(flatten)]
    health: Health,
    master: Option<String>,
    revision: i64,
    members: Vec<GroupMemberStatus>,
}

impl GroupRow {
    pub(super) fn new(health: Health, object: &Decoded) -> Self {
        let status: ReplicationGroupStatus = object.status().and_then(Fields::parse).unwrap_or_default();
        Self { health, master: status.master, revision: status.revision, members: status.members }
    }

    pub(super) fn needs_attention(&self) -> bool {
        !self.health.ready || self.members.iter().any(|member| !member.online || member.lag > 0 || member.problems > 0)
    }

    /// A line for each member.
    fn lines(&self) -> Vec<Vec<String>> {
        let Health { name, reason, .. } = &self.health;
        let group = [name.clone(), reason.clone(), or_none(self.master.as_ref()), self.revision.to_string()];
        let member =
            |m: &GroupMemberStatus| [m.name.clone(), m.online.to_string(), m.lag.to_string(), m.problems.to_string()];
        let members = self.members.iter().map(member).chain(self.members.is_empty().then(Default::default));
        members.map(|member| group.iter().cloned().chain(member).collect()).collect()
    }
}

/// The Space that a ReplicationGroup uses.
pub(super) fn space_of(group: &Decoded) -> Option<ObjectName> {
    let spec: ReplicationGroupSpec = group.spec().and_then(Fields::parse).ok()?;
    Some(ObjectName::new(group.metadata.namespace.as_deref()?, &spec.space_ref.name))
}

pub(super) fn groups_text(rows: &[GroupRow]) -> String {
    sections([
        table(
            "REPLICATION-GROUP STATE MASTER REVISION MEMBER ONLINE LAG PROBLEMS",
            rows.iter().flat_map(GroupRow::lines),
        ),
        rows.iter().filter_map(|row| row.health.complaint("ReplicationGroup")).collect(),
    ])
}

#[derive(Serialize)]
pub(super) struct WatchRow {
    #[serde(flatten)]
    health: Health,
    /// `True`, `False` or `Unknown`.
    drifted: String,
    counts: Option<DriftCounts>,
}

impl WatchRow {
    pub(super) fn new(health: Health, object: &Decoded) -> Self {
        let status: DriftWatchStatus = object.status().and_then(Fields::parse).unwrap_or_default();
        let drifted = status.observation.condition(DRIFTED).map_or("Unknown", |drifted| &drifted.status).to_owned();
        Self { health, drifted, counts: status.result.counts }
    }

    pub(super) fn needs_attention(&self) -> bool {
        !self.health.ready || self.drifted != "False"
    }

    fn cells(&self) -> Vec<String> {
        let counts =
            self.counts.as_ref().map(|c| [c.drift, c.unreviewed, c.observed, c.not_observed].map(|n| n.to_string()));
        let about = [&self.health.name, &self.health.reason, &self.drifted];
        about.into_iter().cloned().chain(counts.unwrap_or_default()).collect()
    }
}

pub(super) fn watches_text(rows: &[WatchRow]) -> String {
    sections([
        table("DRIFT-WATCH STATE DRIFTED FINDINGS UNREVIEWED OBSERVED NOT-OBSERVED", rows.iter().map(WatchRow::cells)),
        rows.iter().filter_map(|row| row.health.complaint("DriftWatch")).collect(),
    ])
}
