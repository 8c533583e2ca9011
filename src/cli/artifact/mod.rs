//! `splitkey artifact`.

mod error;
mod push;
mod uses;

use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use self::error::explain;
use self::uses::Uses;
use super::nats::BucketArgs;
use super::output::{Output, counted, examples, or_none, table, tell};
use crate::api::v1alpha1::ProviderMode;
use crate::store::{Artifacts, StoredArtifact};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Put a file in the Space's object store, and print the digest that a value names it by
    Push(push::Args),
    /// List the artifacts, and the specs, Records and Fleet revisions that name each
    List {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        bucket: BucketArgs,
    },
    /// Remove the artifacts that nothing names
    Prune {
        /// Spare those that were pushed more recently, since their specs may be on the way
        #[arg(long, env = "SPLITKEY_OLDER_THAN", value_name = "DURATION", default_value = "24h")]
        #[arg(value_parser = crate::duration::parse)]
        older_than: Duration,
        /// Only show what would be removed
        #[arg(long, env = "SPLITKEY_DRY_RUN")]
        dry_run: bool,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        bucket: BucketArgs,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    digest: String,
    /// `None`, as the size is, if its push has not ended.
    file: Option<String>,
    bytes: Option<u64>,
    pushed_at: Option<Timestamp>,
    used_by: Vec<String>,
}

pub(super) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Push(args) => push::run(args).await,
        Command::List { output, bucket } => {
            let (_, all, uses) = survey(&bucket).await?;
            if all.is_empty() {
                tell("there are no artifacts: `splitkey artifact push FILE` adds one");
            }
            show(&output, &all, &uses)
        }
        Command::Prune { older_than, dry_run, output, bucket } => {
            ensure!(!bucket.route.is_direct(), "only the cluster knows what a rollback needs: use --via for --server");
            let (store, mut all, uses) = survey(&bucket).await?;
            all.retain(|it| uses.of(it.id).is_empty() && it.pushed_at.elapsed().unwrap_or_default() >= older_than);
            for artifact in all.iter().filter(|_| !dry_run) {
                store.remove(artifact).await.map_err(|error| explain(&error))?;
            }
            tell(format_args!(
                "{} {}",
                if dry_run { "would remove" } else { "removed" },
                counted(all.len(), "artifact")
            ));
            show(&output, &all, &uses)
        }
    }
}

/// The artifacts are listed last, so that one that is pushed again meanwhile counts as recent.
async fn survey(args: &BucketArgs) -> Result<(Artifacts, Vec<StoredArtifact>, Uses)> {
    let (cluster, mut uses) = (args.cluster().await?, Uses::default());
    let space = args.space(cluster.as_ref()).await?;
    let access = args.open(cluster.as_ref(), &space, ProviderMode::Live).await?;
    if let Some(cluster) = &cluster {
        uses.add_cluster(cluster, &space).await?;
    }
    uses.add_bucket(&access).await?;
    let store = Artifacts::of(&access.bucket);
    let all = store.list().await.map_err(|error| explain(&error))?;
    Ok((store, all, uses))
}

fn show(output: &Output, artifacts: &[StoredArtifact], uses: &Uses) -> Result<()> {
    let row = |artifact: &StoredArtifact| {
        let (file, bytes) = artifact.file.clone().unzip();
        let pushed_at = Timestamp::try_from(artifact.pushed_at).and_then(|at| Timestamp::from_second(at.as_second()));
        Row { digest: artifact.id.to_string(), file, bytes, pushed_at: pushed_at.ok(), used_by: uses.of(artifact.id) }
    };
    let cells = |row: &Row| {
        let file = row.file.clone().unwrap_or_else(|| "(unfinished)".to_owned());
        [row.digest.clone(), file, or_none(row.bytes.map(HumanBytes)), or_none(row.pushed_at), examples(&row.used_by)]
    };
    let rows: Vec<_> = artifacts.iter().map(row).collect();
    output.show(&rows, || table("DIGEST FILE SIZE PUSHED USED-BY", rows.iter().map(cells)))
}
