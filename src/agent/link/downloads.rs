//! Fetches the artifacts of the present spec into the state directory, and removes all other downloads.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{future, io};

use tokio::fs;
use tokio::sync::watch;
use tokio::time::sleep;

use super::news::{Fetched, News};
use crate::agent::state::{COPIES, DOWNLOADS, SpecId};
use crate::store::{Artifacts, ErrorKind, FetchError};
use crate::text::printable;
use crate::trust::ArtifactId;

/// The pause after NATS did not answer.
const RESUME_AFTER: Duration = Duration::from_secs(1);
/// The longest pause before a failure is looked at again.
pub(super) const RETRY_AFTER: Duration = Duration::from_secs(30);

/// What the driver waits for.
#[derive(Clone, Debug)]
pub(in crate::agent) struct Wanted {
    /// `None` once the Record is deleted.
    pub(in crate::agent) spec: Option<SpecId>,
    pub(in crate::agent) artifacts: Vec<ArtifactId>,
}

pub(super) struct Downloads {
    pub(super) state_dir: PathBuf,
    pub(super) retry_after: Duration,
    /// `None` until the first spec is known, so that a restart keeps what it has.
    pub(super) wanted: watch::Receiver<Option<Wanted>>,
    pub(super) news: watch::Sender<News>,
}

impl Downloads {
    /// Dropping the future loses at most one chunk.
    pub(super) async fn run(&self, store: Artifacts) -> ! {
        let mut changes = self.wanted.clone();
        loop {
            let wanted = changes.borrow_and_update().clone();
            let serve = async {
                if let Some(wanted) = wanted {
                    self.serve(&store, wanted).await;
                }
                future::pending::<()>().await;
            };
            tokio::select! {
                biased;
                Ok(()) = changes.changed() => {}
                () = serve => {}
            }
        }
    }

    async fn serve(&self, store: &Artifacts, Wanted { spec, artifacts }: Wanted) {
        if let Err(error) = self.remove_all_but(&artifacts).await {
            tracing::warn!("cannot remove an old download: {error}");
        }
        let Some(spec) = spec.filter(|_| !artifacts.is_empty()) else { return };
        let done = Some(Fetched { spec, result: Ok(()) });
        if self.news.borrow().fetched == done {
            return;
        }
        for id in artifacts {
            self.obtain(store, spec, id).await;
        }
        self.news.send_modify(|news| news.fetched = done);
    }

    /// Reports each failure that waiting for NATS will not mend, and goes on until it has the artifact.
    async fn obtain(&self, store: &Artifacts, spec: SpecId, id: ArtifactId) {
        let path = self.state_dir.join(DOWNLOADS).join(id.to_hex());
        if self.is_here(id, &path).await {
            return;
        }
        tracing::info!("fetching {id}");
        // Fetching a damaged one again would cost all of its bytes each time, so that waits for a new push.
        let mut damaged_push = None;
        loop {
            let attempt = async {
                let (push, size) = store.last_push(id).await?;
                if Some(push) == damaged_push {
                    return Err(FetchError::Damaged);
                }
                fs::create_dir_all(self.state_dir.join(DOWNLOADS)).await?;
                ensure_room(&path, size).await?;
                let fetched = store.fetch(id, &path).await;
                damaged_push = matches!(fetched, Err(FetchError::Damaged)).then_some(push);
                fetched
            };
            match attempt.await {
                Ok(()) => return,
                Err(FetchError::Nats(error)) if error.kind() != ErrorKind::PermissionDenied => {
                    sleep(RESUME_AFTER).await;
                }
                Err(error) => {
                    let result = Err(printable(&format!("cannot fetch the artifact {id}: {error}")));
                    self.news.send_modify(|news| news.fetched = Some(Fetched { spec, result }));
                    sleep(self.retry_after).await;
                }
            }
        }
    }

    /// Whether an earlier download, or the copy of a file that is in use, holds it intact.
    async fn is_here(&self, id: ArtifactId, path: &Path) -> bool {
        let (path, copy) = (path.to_owned(), self.state_dir.join(COPIES).join(id.to_hex()));
        let look = move || {
            if !path.exists() && copy.exists() {
                std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
                std::fs::hard_link(copy, &path)?;
            }
            ArtifactId::of(std::fs::File::open(path)?)
        };
        matches!(tokio::task::spawn_blocking(look).await, Ok(Ok(found)) if found == id)
    }

    async fn remove_all_but(&self, wanted: &[ArtifactId]) -> io::Result<()> {
        let Ok(mut entries) = fs::read_dir(self.state_dir.join(DOWNLOADS)).await else { return Ok(()) };
        while let Some(entry) = entries.next_entry().await? {
            if !wanted.iter().any(|id| entry.file_name().to_string_lossy().starts_with(&id.to_hex())) {
                fs::remove_file(entry.path()).await?;
            }
        }
        Ok(())
    }
}

/// Without this, an artifact that does not fit would fill the disk at every attempt.
async fn ensure_room(path: &Path, size: u64) -> io::Result<()> {
    let fetched = fs::metadata(path.with_added_extension("part")).await.map_or(0, |part| part.len());
    let disk = rustix::fs::statvfs(path.parent().unwrap_or(path))?;
    let (needed, free) = (size.saturating_sub(fetched), disk.f_bavail.saturating_mul(disk.f_frsize));
    if needed > free {
        return Err(io::Error::other(format!("it needs {needed} bytes, and the state's disk has {free} free")));
    }
    Ok(())
}
