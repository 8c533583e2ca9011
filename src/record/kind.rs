//! Reads a RecordKind: its own spec, and the one that is in force.

use super::definition::Definition;
use crate::api::v1alpha1::{RecordKindSpec, RecordKindStatus};
use crate::api::{Decoded, Fields, Problem, Reason};

/// The definition that Records are served by: the last one accepted, or a new kind's own.
pub(crate) fn in_force(object: &Decoded) -> Result<Definition, Problem> {
    let name = object.metadata.name.as_deref().unwrap_or_default();
    match status_of(object).accepted {
        Some(accepted) => Definition::accepted(name, &accepted),
        None => Definition::new(name, &spec_of(object)?),
    }
}

pub(crate) fn spec_in_force(object: &Decoded) -> Result<RecordKindSpec, Problem> {
    status_of(object).accepted.map_or_else(|| spec_of(object), Ok)
}

pub(crate) fn spec_of(object: &Decoded) -> Result<RecordKindSpec, Problem> {
    let spec = object.spec().and_then(Fields::parse);
    spec.map_err(|error| Problem::new(Reason::InvalidSchema, format!("its spec cannot be read: {error}")))
}

pub(crate) fn status_of(object: &Decoded) -> RecordKindStatus {
    object.status().and_then(Fields::parse).unwrap_or_default()
}
