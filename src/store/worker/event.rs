//! What a worker returns to the program.

use super::spec::Spec;
use crate::contract::RecordKey;
use crate::store::Error;

/// What a [`Worker`](super::Worker) reports to the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerEvent {
    /// A record has a spec that this worker has not been given yet. Act on it, then [answer](super::Worker::answer).
    Spec(Spec),
    /// A record's spec was deleted. Its status is removed when you ask for the next event. Until that has worked, a
    /// new watch tells of the deletion again.
    Deleted(RecordKey),
    /// The bucket is missing or out of reach, or a spec was [refused](super::Worker::trusting). The worker goes on, so
    /// this is only for the log.
    Waiting(Error),
}

/// What became of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answered {
    /// The bucket holds it.
    Stored,
    /// It could not be written now. [`next`](super::Worker::next) writes it when it can.
    Queued,
    /// It was dropped, as the record has a newer spec or none.
    Superseded,
}
