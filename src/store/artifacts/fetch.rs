//! Downloads an artifact to a file, from where the last attempt stopped.

use std::io::{self, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::fs;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::stream::{Artifacts, Meta};
use crate::store::Error;
use crate::trust::ArtifactId;

/// Enough for a chunk at 1 KiB/s. The connection's own pings notice a dead link much sooner.
const CHUNK_TIMEOUT: Duration = Duration::from_mins(2);
const VERSION: u32 = 1;

/// Why an artifact was not fetched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// It was never pushed, or has been pruned or lost.
    #[error("it is not in NATS: push it with `splitkey artifact push`")]
    Missing,
    /// What NATS holds does not have the artifact's digest.
    #[error("it is damaged in NATS: push it again with `splitkey artifact push --force`")]
    Damaged,
    /// NATS did not answer, or refused. The next attempt goes on from here.
    #[error(transparent)]
    Nats(#[from] Error),
    /// The file could not be written.
    #[error("it cannot be stored: {0}")]
    Disk(#[from] io::Error),
}

/// How far a download has come. It is kept beside the partial file.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    version: u32,
    nuid: String,
    /// The stream sequence of the last chunk that was written.
    sequence: u64,
    length: u64,
}

impl Artifacts {
    /// Makes `path` hold the artifact. The file appears only once it is whole and has the right digest.
    ///
    /// Until then the download is kept in `<path>.part` and `<path>.position`. Calling this again, after an error or
    /// after the future was dropped, goes on from there.
    ///
    /// # Errors
    /// See [`FetchError`].
    pub async fn fetch(&self, id: ArtifactId, path: &Path) -> Result<(), FetchError> {
        let (meta, _) = self.meta(id).await?.ok_or(FetchError::Missing)?;
        let [part, position] = ["part", "position"].map(|extension| path.with_added_extension(extension));
        let mut from = resumable(&meta, &part, &position).await;
        let result = loop {
            let is_resumed = from.is_some();
            match self.download(id, &meta, from.take(), [&part, &position]).await {
                // The fault may lie in the earlier part, which a power cut can leave with holes.
                Err(FetchError::Damaged) if is_resumed => {}
                Err(FetchError::Nats(error)) => return Err(error.into()),
                Err(error) => break Err(error),
                Ok(()) => break fs::rename(&part, path).await.map_err(Into::into),
            }
        };
        for leftover in [part, position] {
            fs::remove_file(leftover).await.ok();
        }
        result
    }

    /// A number that changes whenever the artifact is pushed, and its size.
    #[cfg(feature = "agent")]
    pub(crate) async fn last_push(&self, id: ArtifactId) -> Result<(u64, u64), FetchError> {
        self.meta(id).await?.map(|(meta, sequence)| (sequence, meta.size)).ok_or(FetchError::Missing)
    }

    async fn download(
        &self,
        id: ArtifactId,
        meta: &Meta,
        from: Option<Position>,
        [part, position]: [&PathBuf; 2],
    ) -> Result<(), FetchError> {
        let mut at = from.unwrap_or(Position { version: VERSION, nuid: meta.nuid.clone(), ..Position::default() });
        let mut options = fs::OpenOptions::new();
        options.write(true).create(true);
        let (mut file, mut record) = (options.open(part).await?, options.open(position).await?);
        file.set_len(at.length).await?;
        file.seek(SeekFrom::End(0)).await?;
        while at.length < meta.size {
            let chunk = self.next_chunk(&meta.nuid, at.sequence).await?.filter(|(_, bytes)| !bytes.is_empty());
            let (sequence, bytes) = chunk.ok_or(FetchError::Damaged)?;
            file.write_all(&bytes).await?;
            file.flush().await?;
            (at.sequence, at.length) = (sequence, at.length + bytes.len() as u64);
            // Padded and written in place, so that the file is never found empty or with an old tail.
            record.rewind().await?;
            record.write_all(format!("{:256}", json!(at).to_string()).as_bytes()).await?;
            record.flush().await?;
        }
        file.sync_all().await?;
        let part = part.clone();
        let found = tokio::task::spawn_blocking(move || ArtifactId::of(std::fs::File::open(part)?));
        if found.await.map_err(io::Error::from)?? == id { Ok(()) } else { Err(FetchError::Damaged) }
    }

    /// The first chunk after a sequence. Any replica may answer, but only the leader is believed that there is none.
    async fn next_chunk(&self, nuid: &str, after: u64) -> Result<Option<(u64, Bytes)>, Error> {
        let request = json!({"seq": after.saturating_add(1), "next_by_subj": self.chunk_subject(nuid)});
        let subject = format!("$JS.API.DIRECT.GET.OBJ_{}", self.store);
        let (connection, body) = (self.bucket.connection(), request.to_string().into());
        let answer = connection.request_within(CHUNK_TIMEOUT, &subject, HeaderMap::new(), body).await?;
        let sequence = answer.headers.as_ref().and_then(|it| it.get("Nats-Sequence")?.as_str().parse().ok());
        match sequence {
            Some(sequence) => Ok(Some((sequence, answer.payload))),
            None => Ok(self.get(&request).await?.map(|message| (message.sequence, message.payload))),
        }
    }
}

async fn resumable(meta: &Meta, part: &Path, position: &Path) -> Option<Position> {
    let at: Position = serde_json::from_slice(&fs::read(position).await.ok()?).ok()?;
    let is_kept = fs::metadata(part).await.ok()?.len() >= at.length;
    (at.version == VERSION && at.nuid == meta.nuid && is_kept).then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz;

    #[test]
    fn fuzzed_descriptions_never_name_a_subject_with_a_wildcard() {
        let valid = r#"{"name":"sha256:00","bucket":"b","nuid":"a1B2","size":3,"chunks":1,"digest":"SHA-256=AA=="}"#;
        fuzz::cases(3_000, |rng| {
            let Some(meta) = Meta::parse(&fuzz::mutated(valid, &["a.>", "*"], rng)) else { return false };
            assert!(!meta.nuid.is_empty() && !meta.nuid.contains(['.', '*', '>', ' ']), "{meta:?}");
            true
        });
    }
}
