//! `splitkey artifact push`.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::error::explain;
use crate::api::v1alpha1::{ByteSize, ProviderMode};
use crate::cli::nats::BucketArgs;
use crate::cli::output::print;
use crate::store::{self, Artifacts, ErrorKind, Upload};
use crate::text::printable;
use crate::trust::ArtifactId;

/// How long a push may make no progress.
const PATIENCE: Duration = Duration::from_mins(2);
const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The file. A push that was cut off goes on from where it stopped
    file: PathBuf,
    /// Send all of it again, in place of a damaged copy
    #[arg(long, env = "SPLITKEY_FORCE")]
    force: bool,
    /// The size limit of the object store, such as 20Gi, if this push creates it [default: none]
    #[arg(long, env = "SPLITKEY_MAX_BYTES", value_name = "SIZE", value_parser = byte_size)]
    max_bytes: Option<u64>,
    #[command(flatten)]
    bucket: BucketArgs,
}

fn byte_size(text: &str) -> serde_json::Result<u64> {
    serde_json::from_value(text.into()).map(ByteSize::get)
}

pub(super) async fn run(args: Args) -> Result<()> {
    let cannot_read = || format!("cannot read {}", args.file.display());
    let before = std::fs::metadata(&args.file).with_context(cannot_read)?;
    ensure!(before.is_file(), "{} is not a regular file: it is read twice, for its digest first", args.file.display());
    let file = File::open(&args.file).with_context(cannot_read)?;
    let cluster = args.bucket.cluster().await?;
    let space = args.bucket.space(cluster.as_ref()).await?;
    let store = Artifacts::of(&args.bucket.open(cluster.as_ref(), &space, ProviderMode::Live).await?.bucket);
    store.create(args.max_bytes).await.map_err(|error| explain(&error))?;

    // It is drawn on standard error, and only if that is a terminal.
    let style = ProgressStyle::with_template("{msg:8} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")?;
    let bar = ProgressBar::new(before.len()).with_style(style).with_message("hashing");
    let id = ArtifactId::of(bar.wrap_read(&file)).with_context(cannot_read)?;
    if args.force {
        store.upload(id).await?.discard().await?;
    }
    bar.reset();
    bar.set_message("pushing");
    let upload = send(&store, id, &file, &bar).await?;
    bar.finish_and_clear();
    let after = file.metadata()?;
    if (before.len(), before.modified()?) != (after.len(), after.modified()?) {
        upload.discard().await?;
        bail!("{} changed while it was pushed: push it again", args.file.display());
    }
    upload.finish(&file_name(&args.file), before.len()).await.map_err(|error| explain(&error))?;
    print(&format!("{id}\n"))
}

fn file_name(path: &Path) -> String {
    printable(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// Sends the chunks that NATS lacks. After a cut, or a chunk from another push of the same file, it looks again.
async fn send<'a>(store: &'a Artifacts, id: ArtifactId, mut file: &File, bar: &ProgressBar) -> Result<Upload<'a>> {
    let mut progressed_at = Instant::now();
    loop {
        let attempt = async {
            let mut upload = store.upload(id).await?;
            file.seek(SeekFrom::Start(upload.offset()))?;
            loop {
                bar.set_position(upload.offset());
                let mut chunk = Vec::new();
                if file.take(upload.chunk_bytes).read_to_end(&mut chunk)? == 0 {
                    return Ok::<_, anyhow::Error>(upload);
                }
                upload.append(chunk.into()).await?;
                progressed_at = Instant::now();
            }
        };
        let error = match attempt.await {
            Ok(upload) => return Ok(upload),
            Err(error) => error.downcast::<store::Error>()?,
        };
        match error.kind() {
            ErrorKind::Conflict => progressed_at = Instant::now(),
            ErrorKind::Unavailable if progressed_at.elapsed() < PATIENCE => {}
            ErrorKind::Unavailable => return Err(anyhow!("{error}: push again to go on from here")),
            _ => return Err(explain(&error)),
        }
        sleep(PAUSE).await;
    }
}
