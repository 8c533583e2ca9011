//! What the planner returns.

use super::{InstanceId, KeyLocation, PersistedState, RecordId};
use crate::api::Problem;
use crate::contract::Revision;

#[derive(Debug)]
pub(crate) struct Plan {
    /// The state to keep, whether or not the step then succeeds.
    pub(crate) state: PersistedState,
    pub(crate) step: Step,
    /// Whether the bucket holds the desired value at the current instance's key.
    pub(crate) synced: Result<(), Problem>,
    pub(crate) notices: Vec<Notice>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    /// Nothing can be done until something changes.
    Idle,
    /// The same, with a key that is due for removal and cannot be removed.
    Blocked(Problem),
    /// Write the state to the API server.
    PersistStatus,
    /// Read the location from the stream's leader, and then the object and its sources from the API server.
    Verify(KeyLocation),
    Write {
        location: KeyLocation,
        instance: InstanceId,
        expected: Revision,
        cause: Cause,
    },
    /// Confirm a spec on behalf of a kind that has no worker.
    Answer {
        location: KeyLocation,
        instance: InstanceId,
        expected: Revision,
        spec: Revision,
    },
    Delete {
        location: KeyLocation,
        instance: InstanceId,
        expected: Revision,
        half: Half,
    },
    /// Remove the finalizer.
    Finish,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Cause {
    Create,
    Update,
    /// Over an entry that has this object's headers but is not the one remembered.
    Repair,
    Adopt,
    Revert,
    Overwrite,
}

impl Cause {
    /// Whether someone else may answer this write with one of their own, again and again.
    pub(crate) fn may_be_a_fight(self) -> bool {
        matches!(self, Self::Revert | Self::Repair)
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Half {
    Spec,
    Status,
}

/// A change of ownership that involved no write, and that a person may want to know of.
#[derive(Debug, Eq, PartialEq)]
pub(crate) enum Notice {
    Adopted(KeyLocation),
    Reclaimed(KeyLocation),
    Retained(KeyLocation),
    /// It was due for removal, and stays for the Record that adopts it.
    HandedOver(KeyLocation, RecordId),
    /// It was due for removal, but someone else has written it.
    LeftBehind(KeyLocation),
}
