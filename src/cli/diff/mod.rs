//! `splitkey diff`.

mod admission;
mod applied;
mod apply;
mod buckets;
mod change;
mod dry_run;
mod fleets;
mod forecast;
mod live;
mod metadata;
mod model;
mod rollout;
mod simulation;
mod stored;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use self::applied::{Applied, BucketArgs};
use self::stored::{Applier, ApplyArgs, Stored};
use super::cluster::ClusterArgs;
use super::exit::Exit;
use super::manifests::{self, Manifest, Sort};
use super::nats::Route;
use super::output::Output;
use crate::api::ObjectName;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "filename", env = "SPLITKEY_FILENAME", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    apply: ApplyArgs,
    /// Judge by Records' statuses, and do not read NATS. Keys that others wrote then go unseen
    #[arg(long, env = "SPLITKEY_SKIP_BUCKET", conflicts_with = "servers")]
    skip_bucket: bool,
    /// The operator's --cluster-name [default: the one that live Records' keys bear]
    #[arg(long, env = "SPLITKEY_CLUSTER_NAME", value_name = "NAME")]
    cluster_name: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    route: Route,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let manifests = manifests::read(&args.files)?;
    ensure!(!manifests.is_empty(), "the files hold no Record, Fleet, Space, RecordKind or ConfigMap: check -f");
    let cluster = if args.route.is_direct() { None } else { Some(args.cluster.connect().await?) };
    let current = cluster.as_ref().map(|cluster| &cluster.namespace).or(args.cluster.namespace.as_ref());
    let namespace = current.map_or("default", String::as_str);

    let mut applied = Applied::onto(cluster.as_ref()).await?;
    let mut api_server = Applier::new(cluster.as_ref(), &args.apply, &applied.catalog);
    // Kinds come first, as a typed object cannot be read without its own.
    let (kinds, others) =
        with_namespaces(manifests, namespace)?.into_iter().partition(|it| it.sort == Sort::RecordKind);
    for batch in [kinds, others] {
        for Stored { manifest, by_dry_run } in api_server.store(batch, &applied.catalog).await? {
            applied.take(&manifest, by_dry_run).await?;
        }
    }
    let cluster_name = args.cluster_name.as_deref().filter(|name| !name.is_empty());
    let changes = applied.changes(&BucketArgs { route: &args.route, skip: args.skip_bucket, cluster_name }).await?;
    args.output.show(&changes, || change::to_text(&changes, namespace))?;
    Ok(changes.iter().map(|change| change.action.exit()).max().unwrap_or(Exit::Yes))
}

/// Gives each manifest the namespace that it will be applied in, and refuses an object that is there twice.
fn with_namespaces(mut manifests: Vec<Manifest>, current: &str) -> Result<Vec<Manifest>> {
    let mut origins = HashMap::new();
    for manifest in &mut manifests {
        let own = manifest.object["metadata"]["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(current);
        let name = ObjectName::new(if manifest.sort == Sort::RecordKind { "" } else { own }, &manifest.name);
        manifest.object["metadata"]["namespace"] = name.namespace.clone().into();
        if let Some(first) = origins.insert((manifest.kind.clone(), name.clone()), manifest.origin.clone()) {
            bail!("{}: the {} {name} is also in {first}: keep one", manifest.origin, manifest.kind);
        }
    }
    manifests.sort_by_key(|manifest| manifest.sort);
    Ok(manifests)
}
