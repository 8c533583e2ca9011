//! One row for each Fleet.

use serde::Serialize;

use super::health::Health;
use crate::api::v1alpha1::{FleetPhase, FleetStatus, MemberCounts};
use crate::api::{Decoded, Fields};
use crate::cli::output::{or_none, sections, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FleetRow {
    #[serde(flatten)]
    health: Health,
    phase: Option<FleetPhase>,
    stable_revision: Option<i64>,
    update_revision: Option<i64>,
    members: MemberCounts,
}

impl FleetRow {
    pub(super) fn new(health: Health, object: &Decoded) -> Self {
        let FleetStatus { phase, stable_revision, update_revision, members, .. } =
            object.status().and_then(Fields::parse).unwrap_or_default();
        Self { health, phase, stable_revision, update_revision, members: members.unwrap_or_default() }
    }

    pub(super) fn needs_attention(&self) -> bool {
        !self.health.ready
    }
}

pub(super) fn to_text(rows: &[FleetRow]) -> String {
    let cells = |row: &FleetRow| {
        let MemberCounts { total, updated, ready, failed, away } = row.members;
        let phase = or_none(row.phase.map(|phase| format!("{phase:?}")));
        let about = [row.health.name.clone(), phase, or_none(row.stable_revision), or_none(row.update_revision)];
        about.into_iter().chain([total, updated, ready, failed, away].map(|count| count.to_string()))
    };
    let complaints = rows.iter().filter_map(|row| row.health.complaint("Fleet")).collect();
    sections([table("FLEET PHASE STABLE UPDATE MEMBERS UPDATED READY FAILED AWAY", rows.iter().map(cells)), complaints])
}
