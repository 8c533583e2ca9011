//! The object store's stream: its subjects, and single reads from it.

use async_nats::jetstream::message::StreamMessage;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::contract::subjects;
use crate::store::error::NO_MESSAGE_FOUND;
use crate::store::{Bucket, Error, ErrorKind};
use crate::trust::ArtifactId;

/// The files that a bucket's specs name by their digests.
#[derive(Clone, Debug)]
pub struct Artifacts {
    pub(super) bucket: Bucket,
    pub(super) store: String,
}

/// An object's description, as NATS clients store it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Meta {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) bucket: String,
    /// The last token of its chunks' subject.
    pub(super) nuid: String,
    pub(super) size: u64,
    pub(super) chunks: u64,
    pub(super) digest: String,
    pub(super) deleted: bool,
}

impl Meta {
    /// `None` unless it describes a live object whose chunks have a literal subject.
    pub(super) fn parse(payload: &[u8]) -> Option<Self> {
        let is_token = |text: &str| (1..=128).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_alphanumeric());
        serde_json::from_slice::<Self>(payload).ok().filter(|meta| !meta.deleted && is_token(&meta.nuid))
    }
}

impl Artifacts {
    /// A handle on the artifacts of a bucket, which may have none.
    pub fn of(bucket: &Bucket) -> Self {
        Self { store: subjects::artifact_store(bucket.name()), bucket: bucket.clone() }
    }

    pub(super) fn meta_subject(&self, id: ArtifactId) -> String {
        format!("$O.{}.M.{}", self.store, URL_SAFE.encode(id.to_string()))
    }

    pub(super) fn chunk_subject(&self, nuid: &str) -> String {
        format!("$O.{}.C.{nuid}", self.store)
    }

    pub(super) async fn api<T: serde::de::DeserializeOwned>(&self, verb: &str, body: &Value) -> Result<T, Error> {
        self.bucket.connection().api(&format!("STREAM.{verb}.OBJ_{}", self.store), body).await
    }

    /// One message from the stream's leader. `None` also if there is no stream.
    pub(super) async fn get(&self, request: &Value) -> Result<Option<StreamMessage>, Error> {
        #[derive(Deserialize)]
        struct Found {
            message: async_nats::jetstream::stream::RawMessage,
        }
        match self.api::<Found>("MSG.GET", request).await {
            Ok(found) => StreamMessage::try_from(found.message).map(Some).map_err(|error| {
                Error::new(ErrorKind::Internal, format!("cannot read a message of {}: {error}", self.store))
            }),
            Err(error) if error.broker_code() == Some(NO_MESSAGE_FOUND) => Ok(None),
            Err(error) if error.kind() == ErrorKind::NoSuchBucket => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn last(&self, subject: &str) -> Result<Option<StreamMessage>, Error> {
        self.get(&json!({"last_by_subj": subject})).await
    }

    /// An artifact's description, and the sequence at which that is stored, which each push changes.
    pub(super) async fn meta(&self, id: ArtifactId) -> Result<Option<(Meta, u64)>, Error> {
        let message = self.last(&self.meta_subject(id)).await?;
        Ok(message.and_then(|message| Some((Meta::parse(&message.payload)?, message.sequence))))
    }
}
