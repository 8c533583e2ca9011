use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::contract::{RecordKey, Revision, parse_json};

/// One revision of a record's desired state.
///
/// Two are equal only if their content is too, as another bucket may use the same revision for something else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub(super) key: RecordKey,
    pub(super) revision: Revision,
    pub(super) value: Bytes,
}

impl Spec {
    /// The record. [`Kind::qualifiers_of`](crate::contract::Kind::qualifiers_of) takes the key apart.
    pub fn key(&self) -> &RecordKey {
        &self.key
    }

    /// The revision that an answer confirms.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The value as it is stored.
    pub fn bytes(&self) -> &[u8] {
        &self.value
    }

    /// The value as your own type.
    ///
    /// # Errors
    /// If it does not fit. Answer with that error, so that whoever wrote the spec sees it.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        parse_json(&self.value).and_then(T::deserialize)
    }
}
