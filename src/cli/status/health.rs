//! The part of a row that every resource has.

use serde::Serialize;

use crate::api::v1alpha1::Observation;
use crate::api::{Decoded, Fields, READY, printable};
use crate::cli::records::NOT_SEEN;

/// What the `Ready` of any resource says.
#[derive(Serialize)]
pub(super) struct Health {
    pub(super) name: String,
    pub(super) ready: bool,
    pub(super) reason: String,
    pub(super) message: String,
}

impl Health {
    pub(super) fn of(name: String, object: &Decoded) -> Self {
        let observation: Observation = object.status().and_then(Fields::parse).unwrap_or_default();
        let generation = object.metadata.generation;
        let condition = observation.condition(READY).filter(|_| observation.observed_generation == generation);
        let (reason, message) = condition.map_or(NOT_SEEN, |ready| (&ready.reason, &ready.message));
        Self { name, ready: observation.is_ready_at(generation), reason: reason.into(), message: message.into() }
    }

    pub(super) fn complaint(&self, kind: &str) -> Option<String> {
        let Self { name, reason, message, .. } = self;
        (!self.ready).then(|| printable(&format!("{kind} {name}: {reason}: {message}")) + "\n")
    }
}
