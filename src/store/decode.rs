//! Reads entries as the two halves of a record.

use super::{Entry, Error, ErrorKind};
use crate::contract::{RecordKey, Stored, StoredStatus};

pub(super) fn as_json(entry: &Entry) -> Result<Option<Stored>, Error> {
    let Entry { key, revision, value: Some(bytes), .. } = entry else { return Ok(None) };
    let value = crate::contract::parse_json(bytes)
        .map_err(|error| Error::new(ErrorKind::Internal, format!("{key} does not hold JSON: {error}")))?;
    Ok(Some(Stored { value, revision: *revision }))
}

pub(super) fn as_status(name: &str, stored: Stored) -> Result<StoredStatus, Error> {
    stored.try_into().map_err(|error| Error::new(ErrorKind::Internal, format!("{name}: {error}")))
}

pub(super) fn torn(key: &RecordKey) -> Error {
    Error::new(ErrorKind::FailedPrecondition, format!("{key} has a status but no spec"))
}
