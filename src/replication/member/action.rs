//! What a member asks its driver to do, and how the driver answers.

use std::sync::Arc;

use bytes::Bytes;

use super::problem::{Problem, Refusal};
use super::stamp::{LocalCopy, Mutation, Stamp};
use crate::replication::protocol::wire::Dropped;
use crate::replication::protocol::{Content, HelmRelease, Key, MemberName, Path, Provenance};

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
    Share(Share),
}

/// What the group has for the other namespaces of this cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Share {
    /// The group's version of an object that bears `copy-to`.
    Content(Path, Arc<Content>),
    /// The group's version cannot be read, so any copies stay as they are.
    Unknown(Path),
    /// It is deleted, or no longer bears `copy-to`.
    Nothing(Path),
    /// Every object that is shared, or may be, has been named.
    Listed,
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
    /// `delete-everywhere` was older than the label, and has been removed.
    DeletionIgnored {
        path: Path,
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
        /// The release to give it to, if it has to be created.
        helm: Option<HelmRelease>,
    },
    /// Set or clear the refusal, and set the stamp if one is given.
    Annotate {
        stamp: Option<Stamp>,
        refused: Option<String>,
    },
    Delete,
    /// Remove `delete-everywhere`.
    CancelDeletion {
        refused: Option<String>,
    },
    /// Change nothing, and answer [`Outcome::Deleted`] if it has gone by itself, and not with its namespace or its group.
    ConfirmDeletion,
}

/// A change to be made only if the object is still as it was seen.
#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) path: Path,
    pub(crate) over: Option<LocalCopy>,
    pub(crate) edit: Edit,
    /// First keep the content of `over` in an object of this name.
    pub(crate) keep_in: Option<Path>,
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
    /// Somebody has deleted it or removed its label.
    Deleted,
    Failed(String),
}
