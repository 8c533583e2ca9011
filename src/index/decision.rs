//! What passes between the index and whoever reconciles a Record.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::api::{EventReason, Problem};
use crate::contract::{Form, OBSERVED_SPEC_REVISION, Part, Revision};
use crate::json::JsonText;
use crate::lifecycle::{Cause, Digest, Half, KeyLocation, WriterHeaders};

/// One moment by both clocks: the monotonic one for delays, and the calendar's for what a status shows.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub(crate) instant: Instant,
    pub(crate) timestamp: Timestamp,
}

impl Now {
    pub(crate) fn from_clocks() -> Self {
        Self { instant: Instant::now(), timestamp: Timestamp::now() }
    }
}

/// What one reconcile has learned in its steps so far.
#[derive(Default)]
pub(crate) struct ReconcileState {
    /// The keys that were just read from the stream's leader, each with the revision of its spec then.
    pub(crate) verified: BTreeMap<KeyLocation, Revision>,
    /// Deleting a status was denied, or lost too many races, so that is left to the worker.
    pub(crate) leaves_status: bool,
    /// The CRD of a typed resource is being deleted, which must not take the keys with it.
    pub(crate) resource_is_deleting: bool,
    /// For an observer, the digest of the spec that was just read, and its value if a status can hold that.
    pub(crate) spec_value: Option<(Option<Digest>, Option<JsonText>)>,
    /// Why the last step failed. The next step is then reported with this problem, and not taken.
    pub(crate) failure: Option<Problem>,
}

/// What a reconcile does next.
#[derive(Debug)]
pub(crate) enum Decision {
    /// Read the key from the stream's leader, and then the object and its sources from the API server.
    Verify(KeyLocation),
    /// Read a status that came before any Record named its key.
    ReadStatus(KeyLocation),
    /// Read the spec that an observer shows. The index holds only its digest.
    ReadSpec(KeyLocation),
    Write(KeyWrite),
    /// Stop until the Record is woken, or until this time has passed.
    Stop(Option<Duration>),
}

/// A decision, and what came to light in making it.
pub(crate) struct Outcome {
    pub(crate) decision: Decision,
    /// Why the key does not hold what the Record asks for, if it does not.
    pub(crate) problem: Option<Problem>,
    pub(crate) events: Vec<(EventReason, String)>,
    /// The Record has just turned Ready, this long after its spec was written.
    pub(crate) confirmed_after: Option<Duration>,
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        Self { decision, problem: None, events: Vec::new(), confirmed_after: None }
    }
}

/// One compare-and-set.
#[derive(Debug)]
pub(crate) struct KeyWrite {
    pub(crate) location: KeyLocation,
    pub(crate) expected: Revision,
    pub(crate) writer: WriterHeaders,
    pub(crate) payload: Payload,
}

#[derive(Debug)]
pub(crate) enum Payload {
    Spec(Bytes, Digest, Cause),
    /// The operator's own confirmation of this spec revision, for a kind that has no worker.
    Confirmation(Revision),
    Tombstone(Half),
}

impl KeyWrite {
    /// The whole key, and the part that it is.
    pub(crate) fn key(&self) -> (String, Part) {
        let key = &self.location.key;
        match (&self.payload, key.status()) {
            (Payload::Confirmation(_) | Payload::Tombstone(Half::Status), Some(status)) => (status, Part::Status),
            _ if key.form() == Form::Atomic => (key.spec(), Part::Atomic),
            _ => (key.spec(), Part::Spec),
        }
    }

    /// `None` for a tombstone.
    pub(crate) fn value(&self) -> Option<Bytes> {
        match &self.payload {
            Payload::Spec(value, ..) => Some(value.clone()),
            Payload::Confirmation(spec) => Some(json!({ OBSERVED_SPEC_REVISION: spec }).to_string().into()),
            Payload::Tombstone(_) => None,
        }
    }
}
