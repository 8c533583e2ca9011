//! `splitkey status`.

mod counts;
mod health;
mod sidecars;

use anyhow::Result;
use kube::api::ListParams;
use serde::Serialize;

use self::counts::{Group, Grouping, SpaceRow};
use self::health::Health;
use self::sidecars::{GroupRow, WatchRow};
use super::cluster::{optional, resource_of};
use super::output::{Output, sections, tell};
use super::records::Selection;
use crate::api::v1alpha1::{DriftWatch, ReplicationGroup, Space};
use crate::api::{Decoded, ObjectName};
use crate::record::Presence;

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
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    fn grouping(&self) -> Grouping<'_> {
        Grouping { labels: &self.by, only_not_ready: self.not_ready, only_offline: self.offline }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    spaces: Vec<SpaceRow>,
    groups: Vec<Group<'a>>,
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
    // A question about some Records is not about the sidecars.
    let sidecar = async |resource| {
        if selection.is_narrowed() || args.offline || !args.by.is_empty() {
            Ok(Vec::new())
        } else {
            beside(resource).await
        }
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
        spaces: counts::spaces(&spaces, &members, selection, name),
        groups: counts::groups(&members, args.grouping(), selection, name),
        replication_groups: groups.iter().map(|object| GroupRow::new(health(object), object)).collect(),
        drift_watches: watches.iter().map(|object| WatchRow::new(health(object), object)).collect(),
    };
    if args.offline {
        report.spaces.retain(SpaceRow::has_offline);
    } else if args.not_ready {
        report.spaces.retain(SpaceRow::needs_attention);
        report.replication_groups.retain(GroupRow::needs_attention);
        report.drift_watches.retain(WatchRow::needs_attention);
    }
    let text = report.to_text(&args.by);
    if text.is_empty() {
        tell(match members.as_slice() {
            [] => "nothing found: try -n or -A",
            _ if !args.offline => "everything is ready",
            members if members.iter().any(|member| Presence::shown_in(&member.status).is_some()) => {
                "no Record is offline"
            }
            _ => "no Record is offline, but no worker has reported its presence",
        });
    }
    args.output.show(&report, || text)
}

impl Report<'_> {
    fn to_text(&self, labels: &[String]) -> String {
        sections([
            counts::space_table(&self.spaces),
            self.spaces.iter().filter_map(SpaceRow::complaint).collect(),
            counts::group_table(&self.groups, labels),
            sidecars::groups_text(&self.replication_groups),
            sidecars::watches_text(&self.drift_watches),
        ])
    }
}
