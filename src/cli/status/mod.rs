//! `splitkey status`.

mod records;
mod sidecars;

use anyhow::Result;
use kube::api::ListParams;
use serde::Serialize;

use self::records::{Group, SpaceRow};
use self::sidecars::{GroupRow, WatchRow};
use super::cluster::{optional, resource_of};
use super::fleet::{NOT_SEEN, Selection};
use super::output::{Output, sections, tell};
use crate::api::v1alpha1::{DriftWatch, Observation, ReplicationGroup, Space};
use crate::api::{Decoded, Fields, ObjectName, READY, printable};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Show only what is not ready, and without --by each such Record
    #[arg(long, env = "SPLITKEY_NOT_READY")]
    not_ready: bool,
    /// Group Records by the value of this label, and by reason; may be repeated
    #[arg(long, env = "SPLITKEY_BY", value_name = "LABEL", value_delimiter = ',')]
    by: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    spaces: Vec<SpaceRow>,
    groups: Vec<Group<'a>>,
    replication_groups: Vec<GroupRow>,
    drift_watches: Vec<WatchRow>,
}

/// What the `Ready` of any resource says.
#[derive(Serialize)]
struct Health {
    name: String,
    ready: bool,
    reason: String,
    message: String,
}

impl Health {
    fn of(name: String, object: &Decoded) -> Self {
        let observation: Observation = object.status().and_then(Fields::parse).unwrap_or_default();
        let generation = object.metadata.generation;
        let condition = observation.condition(READY).filter(|_| observation.observed_generation == generation);
        let (reason, message) = condition.map_or(NOT_SEEN, |ready| (&ready.reason, &ready.message));
        Self { name, ready: observation.is_ready_at(generation), reason: reason.into(), message: message.into() }
    }

    fn complaint(&self, kind: &str) -> Option<String> {
        let Self { name, reason, message, .. } = self;
        (!self.ready).then(|| printable(&format!("{kind} {name}: {reason}: {message}")) + "\n")
    }
}

pub(super) async fn run(args: Args) -> Result<()> {
    let selection = &args.selection;
    let cluster = selection.cluster.connect().await?;
    let beside = async |resource| {
        let listed = cluster.list(&resource, selection.namespace(&cluster), &ListParams::default()).await;
        anyhow::Ok(optional(listed)?.unwrap_or_default())
    };
    // A question about some Records is not about the sidecars.
    let sidecar = async |resource| {
        if selection.is_narrowed() || !args.by.is_empty() { Ok(Vec::new()) } else { beside(resource).await }
    };
    let (mut members, spaces, groups, watches) = tokio::try_join!(
        selection.list(&cluster),
        beside(resource_of::<Space>()),
        sidecar(resource_of::<ReplicationGroup>()),
        sidecar(resource_of::<DriftWatch>()),
    )?;
    members.sort_by(|one, other| one.object.id.cmp(&other.object.id));

    let name = |name: &ObjectName| selection.name(&cluster, name);
    let health = |object: &Decoded| Health::of(name(&ObjectName::of(&object.metadata)), object);
    let mut report = Report {
        spaces: records::spaces(&spaces, &members, selection, name),
        groups: records::groups(&members, &args, name),
        replication_groups: groups.iter().map(|object| GroupRow::new(health(object), object)).collect(),
        drift_watches: watches.iter().map(|object| WatchRow::new(health(object), object)).collect(),
    };
    if args.not_ready {
        report.spaces.retain(SpaceRow::needs_attention);
        report.replication_groups.retain(GroupRow::needs_attention);
        report.drift_watches.retain(WatchRow::needs_attention);
    }
    let text = report.for_people(&args.by);
    if text.is_empty() {
        tell(if args.not_ready && !members.is_empty() { "everything is ready" } else { "nothing found: try -n or -A" });
    }
    args.output.show(&report, || text)
}

impl Report<'_> {
    fn for_people(&self, labels: &[String]) -> String {
        sections([
            records::space_table(&self.spaces),
            self.spaces.iter().filter_map(SpaceRow::complaint).collect(),
            records::group_table(&self.groups, labels),
            sidecars::groups_for_people(&self.replication_groups),
            sidecars::watches_for_people(&self.drift_watches),
        ])
    }
}
