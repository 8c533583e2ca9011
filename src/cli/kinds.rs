//! `splitkey kinds`.

use serde::Serialize;

use super::catalog::{Catalog, KindFiles};
use super::cluster::ClusterArgs;
use super::output::{Output, or_none, table};
use crate::contract::{Form, Kind, Mediation, Part};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    kinds: KindFiles,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    name: &'a str,
    token: &'a str,
    origin: &'static str,
    form: Form,
    qualifiers: Vec<Qualifier<'a>>,
    spec_writer: &'a str,
    status_writer: Option<&'a str>,
    mediated: bool,
    /// The plural of its typed resource.
    resource: Option<&'a str>,
}

#[derive(Serialize)]
struct Qualifier<'a> {
    name: &'a str,
    grammar: String,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let (catalog, _) = args.kinds.or_cluster(&args.cluster).await?;
    let rows: Vec<_> = catalog.kinds().map(|kind| Row::of(kind, &catalog)).collect();
    args.output.show(&rows, || table("NAME ORIGIN FORM RESOURCE WRITERS KEY", rows.iter().map(Row::cells)))
}

impl<'a> Row<'a> {
    fn of(kind: &'a Kind, catalog: &'a Catalog) -> Self {
        let qualifiers = kind.qualifiers().iter().map(|qualifier| Qualifier {
            name: &qualifier.name,
            grammar: format!("{:?}", qualifier.grammar).to_uppercase(),
        });
        let resource = catalog.declared(kind.name()).and_then(|declared| declared.spec.resource.as_ref());
        Self {
            name: kind.name(),
            token: kind.token(),
            origin: match (kind.is_authority(), kind.is_core()) {
                (true, _) => "authority",
                (false, true) => "core",
                (false, false) => "RecordKind",
            },
            form: kind.form(),
            qualifiers: qualifiers.collect(),
            spec_writer: kind.writer(Part::Spec),
            status_writer: (kind.form() == Form::Split).then(|| kind.writer(Part::Status)),
            mediated: kind.mediation() == Mediation::Mediated,
            resource: resource.map(|resource| resource.plural.as_str()),
        }
    }

    fn cells(&self) -> [String; 6] {
        let qualifiers = self.qualifiers.iter().map(|qualifier| format!("<{}>", qualifier.name));
        let key = [self.token.to_owned()].into_iter().chain(qualifiers).collect::<Vec<_>>().join(".");
        let writers = match self.status_writer.filter(|status| *status != self.spec_writer) {
            Some(status) => format!("{}/{status}", self.spec_writer),
            None => self.spec_writer.to_owned(),
        };
        [self.name.to_owned(), self.origin.to_owned(), self.form.to_string(), or_none(self.resource), writers, key]
    }
}
