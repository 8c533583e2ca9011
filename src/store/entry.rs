use async_nats::HeaderMap;
use bytes::Bytes;

use super::{Error, ErrorKind};
use crate::contract::{BucketName, Revision};

/// The header that makes a message a tombstone.
pub(super) const KV_OPERATION: &str = "KV-Operation";
/// The header of a tombstone that the server wrote itself, in a bucket whose entries expire.
const MARKER_REASON: &str = "Nats-Marker-Reason";

/// One message of a bucket, as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The whole key, with its `.spec` or `.status`.
    pub key: String,
    /// Where the message stands in the bucket.
    pub revision: Revision,
    /// The value, or `None` for the tombstone of a deleted or purged key.
    pub value: Option<Bytes>,
    /// The headers that the writer sent.
    pub headers: HeaderMap,
}

impl Entry {
    pub(crate) fn signature(&self) -> Option<&str> {
        self.headers.get(crate::trust::signature::HEADER).map(async_nats::HeaderValue::as_str)
    }

    pub(super) fn from_message(
        bucket: &BucketName,
        subject: &str,
        revision: Revision,
        headers: HeaderMap,
        payload: Bytes,
    ) -> Result<Self, Error> {
        let key = bucket.key_of(subject).ok_or_else(|| {
            Error::new(ErrorKind::Internal, format!("bucket {bucket} holds the foreign subject {subject:?}"))
        })?;
        let is_tombstone = [KV_OPERATION, MARKER_REASON].into_iter().any(|name| headers.get(name).is_some());
        Ok(Self { key: key.to_owned(), revision, value: (!is_tombstone).then_some(payload), headers })
    }
}
