//! `splitkey explain`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use json_patch::jsonptr::Token;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::Value;

use super::catalog::Catalog;
use super::cluster::{Cluster, ClusterArgs};
use super::fleets::LiveFleet;
use super::output::{Output, excerpt, sections, table, warn};
use super::records::{self, ListedRecord};
use super::sources::{read_config_maps, value_sources};
use crate::record::origins::Origins;
use crate::record::value::compose;
use crate::record::{ValueSources, admit, fleet_not_found};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A Record, as NAME or KIND/NAME
    #[arg(value_name = "RECORD")]
    name: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    fleet: Option<&'a str>,
    /// The revision of that Fleet that the value is made from.
    fleet_revision: Option<i64>,
    value: &'a Value,
    fields: Vec<Field<'a>>,
}

#[derive(Serialize)]
struct Field<'a> {
    path: String,
    /// `None` if the layer removed the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a Value>,
    layer: &'a str,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let cluster = args.cluster.connect().await?;
    let record = records::find(&cluster, &args.name).await?;
    let (object, (sources, fleet_revision)) = (&record.object, read_sources(&cluster, &record).await?);
    let mut value = compose(object, &sources).with_context(|| format!("{} has no value", args.name))?.value;
    let kind = Catalog::if_allowed(&cluster).await?.definition_of(object);
    if let Err(misfit) = admit(kind.as_deref(), object, &mut value, &sources, &record.secrets())?.verdict {
        warn(misfit);
    }
    let origins = Origins::of(object, &sources);
    let removed = origins.paths().filter(|path| value.pointer(path).is_none());
    let mut leaves: BTreeMap<_, _> = removed.map(|path| (path.to_owned(), None)).collect();
    add_leaves(String::new(), &value, &mut leaves);
    let field = |(path, value): (String, _)| Field {
        layer: origins.layer_at(&path).unwrap_or("the schema's default"),
        path,
        value,
    };
    let fleet = object.spec.fleet_ref.as_ref().map(|fleet| fleet.name.as_str());
    let explanation =
        Explanation { fleet, fleet_revision, value: &value, fields: leaves.into_iter().map(field).collect() };
    args.output.show(&explanation, || explanation.to_text(&args.name))
}

/// A member's value is explained under the revision that it holds, or the newest if it holds none.
async fn read_sources(cluster: &Cluster, record: &ListedRecord) -> Result<(ValueSources, Option<i64>)> {
    let object = &record.object;
    let mut bound = Vec::new();
    if object.bound_records().next().is_some() {
        bound = records::list(cluster, Some(object.id.namespace()), &ListParams::default()).await?;
    }
    let mut sources = value_sources(read_config_maps(cluster, object.config_maps().collect()).await?, &bound);
    let Some(name) = object.fleet() else { return Ok((sources, None)) };
    let fleet = LiveFleet::get(cluster, name).await?.ok_or_else(|| fleet_not_found(name))?;
    let mut revisions = fleet.revisions(cluster).await?.into_iter().map(|(revision, _)| revision);
    let (content, number) = match revisions.find(|revision| Some(revision.number) == record.status.fleet_revision) {
        Some(held) => (Ok(held.content), Some(held.number)),
        None => (fleet.newest(cluster).await?.content, None),
    };
    sources.fleets.insert(name.clone(), content);
    Ok((sources, number))
}

/// A list counts as one field, as in a merge patch.
fn add_leaves<'a>(path: String, value: &'a Value, leaves: &mut BTreeMap<String, Option<&'a Value>>) {
    match value.as_object().filter(|members| !members.is_empty()) {
        Some(members) => {
            for (name, member) in members {
                add_leaves(format!("{path}/{}", Token::new(name).encoded()), member, leaves);
            }
        }
        None if path.is_empty() && value.is_object() => {}
        None => _ = leaves.insert(path, Some(value)),
    }
}

impl Explanation<'_> {
    fn to_text(&self, name: &str) -> String {
        let head = self.fleet.map(|fleet| match self.fleet_revision {
            Some(number) => format!("{name} holds revision {number} of the Fleet {fleet}\n"),
            None => {
                format!("{name} holds no known revision of the Fleet {fleet}, so this is its value under the spec\n")
            }
        });
        let cells = |field: &Field<'_>| {
            [field.path.clone(), field.value.map_or("(removed)".to_owned(), excerpt), field.layer.to_owned()]
        };
        sections([head.unwrap_or_default(), table("FIELD VALUE LAYER", self.fields.iter().map(cells))])
    }
}
