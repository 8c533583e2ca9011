//! `splitkey rollout history`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::verb::FleetArgs;
use crate::api::v1alpha1::SecretBinding;
use crate::cli::fields::{Field, fields, summary};
use crate::cli::fleets::LiveFleet;
use crate::cli::output::{Output, or_none, sections, table};
use crate::fleet::revision::{CHANGE_CAUSE, CHANGED_BY, Revision};
use crate::text::one_line;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Show this revision whole, with every field that it changed
    #[arg(long, env = "SPLITKEY_REVISION", value_name = "N")]
    revision: Option<i64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    fleet: FleetArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    revision: i64,
    digest: String,
    /// `Stable`, or for the newest revision the Fleet's phase.
    state: Option<String>,
    created_at: Option<String>,
    changed_by: Option<String>,
    change_cause: Option<String>,
    /// Against the revision before it, if that is kept.
    changes: Option<Vec<Field>>,
    layers: Map<String, Value>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let cluster = args.fleet.cluster.connect().await?;
    let fleet = LiveFleet::find(&cluster, &args.fleet.name).await?;
    let mut rows = Vec::new();
    for (revision, metadata) in fleet.revisions(&cluster).await? {
        rows.push(Row::new(&fleet, &revision, &metadata, rows.last()));
    }
    let Some(number) = args.revision else { return args.output.show(&rows, || to_table(&rows)) };
    let missing = || format!("revision {number} is not kept: without --revision this lists those that are");
    let row = rows.iter().find(|row| row.revision == number).with_context(missing)?;
    args.output.show(row, || {
        let changes = row.changes.iter().flatten().map(|field| one_line(&field.line()) + "\n").collect();
        let layers = row.layers.iter().map(|(name, value)| format!("{name}: {value:#}\n")).collect::<Vec<_>>().concat();
        sections([table("REVISION STATE CREATED BY CAUSE", [row.cells()]), changes, layers])
    })
}

impl Row {
    fn new(fleet: &LiveFleet, revision: &Revision, metadata: &ObjectMeta, before: Option<&Self>) -> Self {
        let (number, status) = (Some(revision.number), &fleet.status);
        let mut layers = Map::new();
        for layer in revision.content.layers() {
            layers.insert(layer.name.clone(), layer.value.parse().unwrap_or_default());
            let of_override = layer.name.rsplit_once('.').zip(layer.selector());
            layers.extend(of_override.map(|((name, _), selector)| (format!("{name}.selector"), json!(selector))));
        }
        let source = |secret: &SecretBinding| (format!("secrets[{}]", secret.path), json!(secret.secret_key_ref));
        layers.extend(revision.content.secrets().iter().map(source));
        let changes = before.filter(|before| before.revision + 1 == revision.number).map(|before| {
            let names: BTreeSet<_> = before.layers.keys().chain(layers.keys()).collect();
            let of_layer = |name: &String| {
                fields(before.layers.get(name), layers.get(name))
                    .into_iter()
                    .map(|it| it.within(name))
                    .collect::<Vec<_>>()
            };
            names.into_iter().flat_map(of_layer).collect()
        });
        let annotation = |name| metadata.annotations.as_ref()?.get(name).cloned();
        let newest = status.phase.filter(|_| number == status.update_revision).map(|phase| format!("{phase:?}"));
        Self {
            revision: revision.number,
            digest: revision.content.digest().to_string(),
            state: (number == status.stable_revision).then(|| "Stable".to_owned()).or(newest),
            created_at: metadata.creation_timestamp.as_ref().map(|time| time.0.to_string()),
            changed_by: annotation(CHANGED_BY),
            change_cause: annotation(CHANGE_CAUSE),
            changes,
            layers,
        }
    }

    fn cells(&self) -> Vec<String> {
        let rest = [&self.state, &self.created_at, &self.changed_by, &self.change_cause].map(|it| or_none(it.as_ref()));
        [self.revision.to_string()].into_iter().chain(rest).collect()
    }
}

fn to_table(rows: &[Row]) -> String {
    let cells = |row: &Row| row.cells().into_iter().chain([or_none(row.changes.as_deref().map(summary))]);
    table("REVISION STATE CREATED BY CAUSE CHANGE", rows.iter().map(cells))
}
