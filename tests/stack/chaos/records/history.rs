//! What happened in a run, as seen from outside the operator.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::chaos::log::{Log, StageEvent};

pub(super) type History = Log<Event>;

/// Each apply, edit and rename sets a value that holds the next serial number. So a later generation of a Record, or
/// a later Record of the same name, always has a higher one.
pub(super) type Serial = u64;

#[derive(Clone, Debug)]
pub(super) enum Event {
    Stage(StageEvent),
    /// The bucket's entries come in the order of their revisions, which rise across a lost bucket too.
    Stored {
        key: String,
        revision: u64,
        content: Content,
    },
    /// A person is about to allow the foreign write of this revision to be overwritten.
    Consented(u64),
    /// A worker is about to answer that it has applied this spec.
    Confirmed {
        key: String,
        revision: u64,
        serial: Serial,
    },
    Shown(Shown),
    /// The end of a round: agreement and how long it took from the last fault, or else the state when the wait ran out.
    Ended {
        state: State,
        after: Duration,
    },
    /// Before the first fault, and after the end.
    Counted {
        before: Resources,
        after: Resources,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Declared(Serial),
    Foreign,
    Status,
    /// By the object of this UID, as of this generation, if the operator did it.
    Tombstone(Option<(String, i64)>),
}

/// One version of a Record in the API server.
#[derive(Clone, Debug, Default)]
pub(super) struct Shown {
    pub(super) name: String,
    pub(super) uid: String,
    pub(super) generation: i64,
    pub(super) serial: Serial,
    /// The key that its spec asks for, without `.spec`.
    pub(super) key: String,
    pub(super) terminating: bool,
    /// The keys that its status lists, current and old.
    pub(super) claims: Vec<String>,
    pub(super) bucket: Option<String>,
    pub(super) revision: Option<u64>,
    pub(super) verdict: Verdict,
}

/// What the `Ready` condition says of the Record's present generation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Verdict {
    #[default]
    Outdated,
    Ready,
    NotReady(String),
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub(super) records: Vec<Shown>,
    /// The revision and content of each live key, from the stream's leader.
    pub(super) keys: BTreeMap<String, (u64, Content)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Resources {
    /// The leading operator's.
    pub(super) tasks: u64,
    pub(super) descriptors: u64,
    /// On all three NATS servers.
    pub(super) connections: u64,
    pub(super) consumers: u64,
}

impl From<StageEvent> for Event {
    fn from(event: StageEvent) -> Self {
        Self::Stage(event)
    }
}

impl Event {
    pub(super) fn is_operator_write(&self) -> bool {
        matches!(self, Self::Stored { content: Content::Declared(_) | Content::Tombstone(Some(_)), .. })
    }
}
