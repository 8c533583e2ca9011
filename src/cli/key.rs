//! `splitkey key parse`.

use serde::Serialize;

use super::catalog::{Catalog, KindFiles};
use super::cluster::ClusterArgs;
use super::output::print;
use crate::contract::{ParsedKey, Part};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print a key's kind, qualifiers and part as JSON, or null if it has the shape of no known kind
    Parse {
        /// The whole key, with its .spec or .status
        key: String,
        #[command(flatten)]
        kinds: KindFiles,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
}

#[derive(Serialize)]
struct Parsed<'a> {
    kind: &'a str,
    qualifiers: Vec<&'a str>,
    part: Part,
}

pub(super) async fn run(Command::Parse { key, kinds, cluster }: Command) -> anyhow::Result<()> {
    // Only a token made from a dotted name can be a RecordKind's.
    let may_be_declared = key.split('.').next().is_some_and(|token| token.contains('_'));
    let catalog = if may_be_declared { kinds.or_cluster(&cluster).await?.0 } else { Catalog::core() };
    let parsed = catalog.grammars(&key).iter().find_map(|kind| ParsedKey::of(kind, &key));
    let parsed = parsed.map(|ParsedKey { kind, qualifiers, part }| Parsed { kind: kind.token(), qualifiers, part });
    print(&(serde_json::to_string(&parsed)? + "\n"))
}
