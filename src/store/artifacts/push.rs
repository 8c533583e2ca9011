//! Uploads an artifact, from where the last attempt stopped.
//!
//! The chunks' subject follows from the digest and the chunk size, and each chunk is pinned to the one before it. So
//! the number of messages on that subject says where to go on, even if two people push the same file at once.

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::json;

use super::stream::{Artifacts, Meta};
use crate::store::{Error, ErrorKind};
use crate::trust::ArtifactId;

/// That of NATS's own clients.
const CHUNK_BYTES: usize = 128 << 10;

/// A push that is under way.
pub(crate) struct Upload<'a> {
    artifacts: &'a Artifacts,
    id: ArtifactId,
    nuid: String,
    pub(crate) chunk_bytes: u64,
    chunks: u64,
    last_sequence: u64,
}

impl Artifacts {
    /// Makes the object store if it is missing, with as many replicas as the bucket has.
    pub(crate) async fn create(&self, max_bytes: Option<u64>) -> Result<(), Error> {
        match self.api::<IgnoredAny>("INFO", &json!({})).await {
            Err(error) if error.kind() == ErrorKind::NoSuchBucket => {}
            found => return found.map(drop),
        }
        let missing = || Error::new(ErrorKind::NoSuchBucket, format!("there is no bucket {}", self.bucket.name()));
        let (store, replicas) = (&self.store, self.bucket.info().await?.ok_or_else(missing)?.replicas);
        let config = json!({
            "name": format!("OBJ_{store}"), "subjects": [format!("$O.{store}.C.>"), format!("$O.{store}.M.>")],
            "storage": "file", "discard": "new", "allow_rollup_hdrs": true, "allow_direct": true,
            "num_replicas": replicas, "max_bytes": max_bytes.map_or(json!(-1), |limit| json!(limit)),
        });
        self.api::<IgnoredAny>("CREATE", &config).await.map(drop)
    }

    /// Finds out how much of the artifact is stored.
    pub(crate) async fn upload(&self, id: ArtifactId) -> Result<Upload<'_>, Error> {
        let chunk_bytes = CHUNK_BYTES.min(self.bucket.connection().max_payload() / 2).max(1) as u64;
        let nuid = format!("{}x{chunk_bytes}", id.to_hex());
        let subject = self.chunk_subject(&nuid);
        // In this order, a chunk that arrives between the two reads makes the next write a conflict.
        let last_sequence = self.last(&subject).await?.map_or(0, |message| message.sequence);
        let chunks = self.counts(&subject).await?.into_values().sum();
        Ok(Upload { artifacts: self, id, nuid, chunk_bytes, chunks, last_sequence })
    }
}

impl Upload<'_> {
    /// Where in the file the next chunk starts.
    pub(crate) fn offset(&self) -> u64 {
        self.chunks.saturating_mul(self.chunk_bytes)
    }

    pub(crate) async fn append(&mut self, chunk: Bytes) -> Result<(), Error> {
        let (mut headers, subject) = (HeaderMap::new(), self.artifacts.chunk_subject(&self.nuid));
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, self.last_sequence.to_string());
        self.last_sequence = self.artifacts.bucket.connection().publish(&subject, headers, chunk).await?.get();
        self.chunks += 1;
        Ok(())
    }

    /// Removes what is stored of it.
    pub(crate) async fn discard(self) -> Result<(), Error> {
        self.artifacts.purge(&self.artifacts.meta_subject(self.id)).await?;
        self.artifacts.purge(&self.artifacts.chunk_subject(&self.nuid)).await
    }

    /// Stores the description, which makes the artifact visible and counts as its latest push.
    pub(crate) async fn finish(self, file_name: &str, size: u64) -> Result<(), Error> {
        let meta = Meta {
            name: self.id.to_string(),
            description: file_name.to_owned(),
            bucket: self.artifacts.store.clone(),
            nuid: self.nuid,
            size,
            chunks: self.chunks,
            digest: format!("SHA-256={}", URL_SAFE.encode(self.id.0)),
            deleted: false,
        };
        let (mut headers, subject) = (HeaderMap::new(), self.artifacts.meta_subject(self.id));
        headers.insert("Nats-Rollup", "sub");
        self.artifacts.bucket.connection().publish(&subject, headers, json!(meta).to_string().into()).await.map(drop)
    }
}
