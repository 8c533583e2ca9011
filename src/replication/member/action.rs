//! What a member asks its driver to do, and how the driver answers.

use std::sync::Arc;

use bytes::Bytes;

use super::plan::{Problem, Refusal};
use super::stamp::{LocalCopy, Mutation, Stamp};
use crate::replication::protocol::wire::Dropped;
use crate::replication::protocol::{Content, Key, MemberName, Path, Provenance};

/// What the driver is to do.
#[derive(Debug)]
pub(crate) enum Action {
    /// Publish after the earlier writes with the same sort of guard, and answer with [`Member::published`].
    Publish(Publish),
    /// Publish without waiting behind anything else. No answer is needed.
    Heartbeat(Publish),
    /// Change an object in this cluster, and answer with [`Member::written`].
    Write(Box<Write>),
    /// Drop the feed and read the bucket from the start.
    Resnapshot,
    Notify(Notice),
}

/// Something that belongs in a log, an Event or a counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    Applied {
        path: Path,
        provenance: Provenance,
        deleted: bool,
    },
    /// A change made here has been undone.
    Refused {
        path: Path,
        refusal: Refusal,
    },
    Problem {
        path: Path,
        problem: Problem,
    },
    Dropped {
        reason: Dropped,
    },
    /// The bucket has been read from the start.
    Snapshot,
    NewMaster {
        master: MemberName,
        epoch: u64,
    },
    /// An identity that Secrets were sealed to is no longer in `members`.
    MemberRemoved {
        member: MemberName,
    },
}

/// The condition on which NATS takes a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    None,
    /// The last message under the lease's key has this stream sequence.
    Lease(u64),
}

/// One write to the bucket.
#[derive(Clone, Debug)]
pub(crate) struct Publish {
    pub(crate) key: Key,
    /// `None` removes the key.
    pub(crate) value: Option<Bytes>,
    pub(crate) guard: Guard,
}

/// A change to one object.
#[derive(Debug)]
pub(crate) enum Edit {
    /// Make it hold this content, creating it if need be.
    Put {
        content: Arc<Content>,
        stamp: Stamp,
        refused: Option<String>,
    },
    /// Set or clear the refusal, and set the stamp if one is given.
    Annotate {
        stamp: Option<Stamp>,
        refused: Option<String>,
    },
    Delete,
}

/// A change to be made only if the object is still as it was seen.
#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) path: Path,
    pub(crate) over: Option<LocalCopy>,
    pub(crate) edit: Edit,
    /// An object that is not the group's had the name last time, so look before trying.
    pub(crate) name_was_taken: bool,
}

/// How a [`Write`] went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    /// It is done, but admission changed the object again when its stamp was corrected.
    Mutated(Mutation),
    /// The object has changed, and the watch will say how.
    Stale,
    /// An object without the group's label has the name.
    NotOwned,
    Failed(String),
}
