//! A Record's condition in one word, for metrics and the command line.

use k8s_openapi::jiff::Timestamp;

use super::status::CompactStatus;
use crate::api::v1alpha1::Observation;
use crate::api::{READY, Reason, STALLED, SYNCED};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Summary {
    Ready,
    /// The worker's status describes an earlier spec.
    Stale,
    /// The spec is in the bucket, and the worker has not confirmed it.
    Unconfirmed,
    /// The spec is not in the bucket yet.
    Pending,
    Conflict,
    Stalled,
}

impl Summary {
    pub(crate) fn of(observation: &Observation, stale_projection: Option<bool>) -> Self {
        if observation.holds(READY) {
            Self::Ready
        } else if observation.has_reason(READY, Reason::Conflict) {
            Self::Conflict
        } else if observation.holds(STALLED) {
            Self::Stalled
        } else if !observation.holds(SYNCED) {
            Self::Pending
        } else if stale_projection == Some(true) {
            Self::Stale
        } else {
            Self::Unconfirmed
        }
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Stale => "stale",
            Self::Unconfirmed => "unconfirmed",
            Self::Pending => "pending",
            Self::Conflict => "conflict",
            Self::Stalled => "stalled",
        }
    }

    /// When the spec was written, if it is in the bucket and its Record is not Ready.
    pub(crate) fn unconfirmed_since(self, status: &CompactStatus) -> Option<Timestamp> {
        let written = status.spec_written_at?.expand();
        (self != Self::Ready && status.observation().holds(SYNCED)).then_some(written.0)
    }
}
