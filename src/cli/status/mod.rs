//! `splitkey status`.

mod counts;
mod fleets;
mod health;
mod sidecars;

use anyhow::Result;
use kube::api::ListParams;
use serde::Serialize;

use self::counts::{Group, Grouping, SpaceRow};
use self::fleets::FleetRow;
use self::health::Health;
use self::sidecars::{GroupRow, WatchRow};
use super::cluster::{optional, resource_of};
use super::output::{Output, sections, tell};
use super::records::Selection;
use crate::api::v1alpha1::{DriftWatch, Fleet, ReplicationGroup, Space};
use crate::api::{Decoded, ONLINE, ObjectName};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Show only what is not ready, and without --by each such Record
    #[arg(long, env = "SPLITKEY_NOT_READY")]
    not_ready: bool,
    /// Show only Records whose worker has stopped pinging, and without --by each such Record
    #[arg(long, env = "SPLITKEY_OFFLINE")]
    offline: bool,
    /// Group Records by the value of this label, and by reason; may be repeated
    #[arg(long, env = "SPLITKEY_BY", value_name = "LABEL", value_delimiter = ',')]
    by: Vec<String>,
    /// Group Records by this field of their worker's status, such as /report/version; may be repeated
    #[arg(long, env = "SPLITKEY_BY_FIELD", value_name = "POINTER", value_parser = pointer)]
    by_field: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
}

fn pointer(text: &str) -> Result<String, &'static str> {
    let is_pointer = text.starts_with('/') && json_patch::jsonptr::Pointer::parse(text).is_ok();
    is_pointer.then(|| text.to_owned()).ok_or("use a JSON pointer, such as /report/version")
}

impl Args {
    fn grouping(&self) -> Grouping<'_> {
        Grouping {
            labels: &self.by,
            fields: &self.by_field,
            only_not_ready: self.not_ready,
            only_offline: self.offline,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    spaces: Vec<SpaceRow>,
    groups: Vec<Group<'a>>,
    fleets: Vec<FleetRow>,
    replication_groups: Vec<GroupRow>,
    drift_watches: Vec<WatchRow>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let selection = &args.selection;
    let cluster = selection.cluster.connect().await?;
    let beside = async |resource| {
        let listed = cluster.list(&resource, selection.namespace(&cluster), &ListParams::default()).await;
        anyhow::Ok(optional(listed)?.unwrap_or_default())
    };
    // A question about some Records is not about Fleets or the sidecars.
    let is_narrowed = selection.is_narrowed() || args.offline || !args.grouping().is_by_space();
    let unless_narrowed = async |resource| if is_narrowed { Ok(Vec::new()) } else { beside(resource).await };
    let (mut members, spaces, fleets, mut groups, watches) = tokio::try_join!(
        selection.list(&cluster),
        beside(resource_of::<Space>()),
        unless_narrowed(resource_of::<Fleet>()),
        beside(resource_of::<ReplicationGroup>()),
        unless_narrowed(resource_of::<DriftWatch>()),
    )?;
    members.sort_by(|one, other| one.object.id.cmp(&other.object.id));
    let replicating: Vec<_> = groups.iter().filter_map(sidecars::space_of).collect();
    groups.retain(|_| !is_narrowed);

    let name = |name: &ObjectName| selection.name(&cluster, name);
    let health = |object: &Decoded| Health::of(name(&ObjectName::of(&object.metadata)), object);
    let mut report = Report {
        spaces: counts::spaces(&spaces, &members, &replicating, selection, name),
        groups: counts::groups(&members, args.grouping(), selection, name),
        fleets: fleets.iter().map(|object| FleetRow::new(health(object), object)).collect(),
        replication_groups: groups.iter().map(|object| GroupRow::new(health(object), object)).collect(),
        drift_watches: watches.iter().map(|object| WatchRow::new(health(object), object)).collect(),
    };
    if args.offline {
        report.spaces.retain(SpaceRow::has_offline);
    } else if args.not_ready {
        report.spaces.retain(SpaceRow::needs_attention);
        report.fleets.retain(FleetRow::needs_attention);
        report.replication_groups.retain(GroupRow::needs_attention);
        report.drift_watches.retain(WatchRow::needs_attention);
    }
    let text = report.to_text(args.grouping());
    if text.is_empty() {
        tell(match members.as_slice() {
            [] if replicating.is_empty() => "nothing found: try -n or -A",
            _ if !args.offline => "everything is ready",
            members if members.iter().any(|member| member.status.observation.condition(ONLINE).is_some()) => {
                "no Record is offline"
            }
            _ => "no Record is offline, but no worker has reported its presence",
        });
    }
    args.output.show(&report, || text)
}

impl Report<'_> {
    fn to_text(&self, grouping: Grouping<'_>) -> String {
        sections([
            counts::space_table(&self.spaces),
            self.spaces.iter().filter_map(SpaceRow::complaint).collect(),
            counts::group_table(&self.groups, grouping),
            fleets::to_text(&self.fleets),
            sidecars::groups_text(&self.replication_groups),
            sidecars::watches_text(&self.drift_watches),
        ])
    }
}
