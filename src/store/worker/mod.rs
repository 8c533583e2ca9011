//! The other end of a record: take each spec, act on it, answer.

mod ledger;
mod memory;
mod spec;

use std::{path::PathBuf, time::Duration};

use async_nats::HeaderMap;
use futures::FutureExt;
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use self::{
    ledger::{Ledger, StatusWrite, Step},
    memory::Memory,
};
use super::{Bucket, Entry, Error, ErrorKind, Feed, FeedEvent, feed::Pace, link::retry_delay};
use crate::contract::{Form, InvalidStatus, Kind, OBSERVED_SPEC_REVISION, ParsedKey, Part, RecordKey};
pub use spec::Spec;

/// How long to wait for the write that won a compare-and-set to show in the feed, before taking a new snapshot.
const WINNER_SHOWS_WITHIN: Duration = Duration::from_secs(2);
/// How long a link that is down gets to come up, before the worker says so and turns to what it remembers.
const LINK_COMES_WITHIN: Duration = Duration::from_secs(1);
/// The server's own lower limit.
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);

/// What a [`Worker`] has to tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerEvent {
    /// A record has a spec that this worker has not been given yet. Act on it, then [answer](Worker::answer).
    Spec(Spec),
    /// A record's spec was deleted. Its status is removed when you ask for the next event. Until that has worked, a
    /// new watch tells of the deletion again.
    Deleted(RecordKey),
    /// The bucket is missing or out of reach. The worker keeps trying, so this is only for the log.
    Waiting(Error),
}

/// What became of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answered {
    /// The bucket holds it.
    Stored,
    /// It could not be written now. [`Worker::next`] writes it when it can.
    Queued,
    /// It was dropped, as the record has a newer spec or none.
    Superseded,
}

/// Serves one record, or all records of a kind.
///
/// - Each record's present spec is handed over at the start, and again when it changes. Of several changes in a row
///   only the last may be seen, so a spec should say what is to be, not what to do.
/// - Lost links and a missing or replaced bucket are waited out, and an answer that they cost is written again.
/// - Only a tombstone counts as a deletion: a bucket that comes back empty tears nothing down.
/// - An answer that the bucket already holds is not written.
///
/// It has no task of its own, and works only inside [`next`](Self::next) and [`answer`](Self::answer).
///
/// ```no_run
/// use serde_json::json;
/// use splitkey::contract::{BucketName, Kind};
/// use splitkey::store::{Bucket, ConnectOptions, Connection, Worker, WorkerEvent};
///
/// # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
/// let connection = Connection::open(&["nats://127.0.0.1:4222".into()], ConnectOptions::new(), None).await?;
/// let bucket = Bucket::new(connection, BucketName::for_space("demo"));
/// let kind = Kind::split("com.example.door", &["floor"])?;
/// let mut worker = Worker::for_record(bucket, kind, &["3"])?;
/// loop {
///     if let WorkerEvent::Spec(spec) = worker.next().await? {
///         let locked: bool = spec.parse()?;
///         worker.answer(&spec, &json!({"locked": locked})).await?;
///     }
/// }
/// # }
/// ```
#[derive(Debug)]
pub struct Worker {
    bucket: Bucket,
    kind: Kind,
    /// The one record that is served, or `None` for the whole kind.
    only: Option<RecordKey>,
    pace: Pace,
    memory: Option<Memory>,
    ledger: Ledger,
    watch: Watch,
    /// Failures since the worker last had nothing to do, and the last one that it told of.
    failures: usize,
    reported: Option<Error>,
    /// When to stop waiting for the winners of lost writes.
    winners_due: Instant,
}

#[derive(Debug)]
enum Watch {
    Closed { retry_at: Instant },
    Snapshot(Feed),
    Current(Feed),
}

impl Worker {
    /// A worker for every record of a kind.
    ///
    /// # Errors
    /// [`Invalid`](ErrorKind::Invalid) if the kind is atomic, or a core kind, whose statuses have rules of their own.
    pub fn for_kind(bucket: Bucket, kind: Kind) -> Result<Self, Error> {
        if kind.form() != Form::Split || kind.is_core() {
            let message = format!("a worker serves a split third-party kind, which {} is not", kind.name());
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(Self {
            bucket,
            kind,
            only: None,
            pace: Pace::BULK,
            memory: None,
            ledger: Ledger::default(),
            watch: Watch::Closed { retry_at: Instant::now() },
            failures: 0,
            reported: None,
            winners_due: Instant::now(),
        })
    }

    /// A worker for one record. It needs no more than a single device's grants.
    ///
    /// # Errors
    /// As for [`for_kind`](Self::for_kind), or if the qualifiers do not fit the kind.
    pub fn for_record(bucket: Bucket, kind: Kind, qualifiers: &[impl AsRef<str>]) -> Result<Self, Error> {
        Ok(Self { only: Some(kind.key(qualifiers)?), pace: Pace::SINGLE, ..Self::for_kind(bucket, kind)? })
    }

    /// Sets how often the server shows that an idle watch lives: by default every 5 s for one record and 2 s for a
    /// kind. After three missed heartbeats the worker starts a new watch.
    #[must_use]
    pub fn with_heartbeat(mut self, interval: Duration) -> Self {
        self.pace.heartbeat = interval.max(SHORTEST_HEARTBEAT);
        self
    }

    /// Keeps each record's last spec in `directory`, and hands it over after a restart if the bucket cannot supply
    /// one. A file that cannot be read or written is logged and passed over, since the worker can do without it.
    ///
    /// # Errors
    /// If the directory cannot be made or listed.
    pub fn remember_in(mut self, directory: impl Into<PathBuf>) -> std::io::Result<Self> {
        let memory = Memory::open(directory.into(), self.bucket.name().clone())?;
        for spec in memory.recall()? {
            if self.locate(&spec.key().spec()).is_some() {
                self.ledger.recall(spec);
            }
        }
        Ok(Self { memory: Some(memory), ..self })
    }

    /// Waits for the next event, and meanwhile writes what is owed. Dropping the future loses nothing.
    ///
    /// # Errors
    /// Only what time will not mend, such as [`PermissionDenied`](ErrorKind::PermissionDenied). Calling again tries
    /// again, after a pause.
    pub async fn next(&mut self) -> Result<WorkerEvent, Error> {
        loop {
            match self.advance().await {
                Ok(Some(event)) => return Ok(event),
                Ok(None) => {}
                Err(error) => {
                    self.start_over();
                    if !time_may_mend(&error) {
                        return Err(error);
                    }
                    if self.reported.replace(error.clone()).as_ref() != Some(&error) {
                        return Ok(WorkerEvent::Waiting(error));
                    }
                }
            }
        }
    }

    /// Sets the record's status to `status`, with the spec's revision as its `observedSpecRevision`. A spec may be
    /// answered any number of times, for example to show progress.
    ///
    /// # Errors
    /// [`Invalid`](ErrorKind::Invalid) if the status is not a JSON object, [`TooLarge`](ErrorKind::TooLarge), or
    /// [`PermissionDenied`](ErrorKind::PermissionDenied).
    pub async fn answer(&mut self, spec: &Spec, status: &impl Serialize) -> Result<Answered, Error> {
        if !self.ledger.answer(spec, stamped(spec, status)?) {
            return Ok(Answered::Superseded);
        }
        if matches!(self.watch, Watch::Current(_))
            && let Some(write) = self.ledger.owed_write(spec.key())
            && let Err(error) = self.write(write).await
        {
            if !time_may_mend(&error) {
                return Err(error);
            }
            self.start_over();
        }
        Ok(if self.ledger.is_answered(spec.key()) { Answered::Stored } else { Answered::Queued })
    }

    /// Does one thing: a step that the ledger asks for, or else a wait for news.
    async fn advance(&mut self) -> Result<Option<WorkerEvent>, Error> {
        // Reading ahead skips specs that have already been replaced.
        while let Watch::Current(feed) = &mut self.watch
            && let Some(event) = feed.next().now_or_never()
        {
            self.take(event?);
        }
        let step = match self.watch {
            Watch::Current(_) => self.ledger.next_step(),
            // Once the bucket has failed to answer, what is remembered is the best there is.
            Watch::Closed { .. } if self.failures > 0 => self.ledger.next_step(),
            Watch::Closed { .. } | Watch::Snapshot(_) => None,
        };
        match step {
            Some(step) => self.perform(step).await,
            None => self.wait().await.map(|()| None),
        }
    }

    /// The ledger repeats a step until it is told that the step is done, which makes this safe to cancel.
    async fn perform(&mut self, step: Step) -> Result<Option<WorkerEvent>, Error> {
        match step {
            Step::HandOver(spec) => {
                if let Some(memory) = &self.memory {
                    memory.keep(&spec).await;
                }
                self.ledger.handed_over(spec.clone());
                return Ok(Some(WorkerEvent::Spec(spec)));
            }
            Step::TellDeleted(key) => {
                self.ledger.told_deleted(&key);
                return Ok(Some(WorkerEvent::Deleted(key)));
            }
            Step::Forget(key) => {
                if let Some(memory) = &self.memory {
                    memory.forget(&key).await;
                }
                self.ledger.forget(&key);
            }
            Step::Write(write) => self.write(write).await?,
        }
        Ok(None)
    }

    async fn write(&mut self, write: StatusWrite) -> Result<(), Error> {
        let (key, headers) = (write.key.part(Part::Status)?, HeaderMap::new());
        let written = match &write.value {
            Some(value) => self.bucket.write_entry(&key, write.expected, headers, value.to_string().into()).await,
            None => self.bucket.delete_entry(&key, write.expected, headers).await,
        };
        match written {
            Ok(revision) => self.ledger.wrote(write, revision),
            Err(error) if error.kind() == ErrorKind::Conflict => {
                self.ledger.lost(write.key);
                self.winners_due = Instant::now() + WINNER_SHOWS_WITHIN;
            }
            Err(error) => {
                if error.kind() == ErrorKind::TooLarge {
                    self.ledger.withdraw_answer(&write.key);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    async fn wait(&mut self) -> Result<(), Error> {
        match &mut self.watch {
            Watch::Closed { retry_at } => {
                sleep_until(*retry_at).await;
                let patience = LINK_COMES_WITHIN.saturating_sub(retry_at.elapsed());
                self.bucket.connection().await_link(patience).await;
                let filter = self.only.as_ref().map_or_else(|| self.kind.pattern(), RecordKey::pattern);
                self.watch = Watch::Snapshot(Feed::open(&self.bucket, &filter, self.pace).await?);
            }
            Watch::Current(feed) if self.ledger.awaits_winner() => {
                match timeout_at(self.winners_due, feed.next()).await {
                    Ok(event) => self.take(event?),
                    Err(_) => self.start_over(),
                }
            }
            Watch::Current(feed) => {
                (self.failures, self.reported) = (0, None);
                let event = feed.next().await?;
                self.take(event);
            }
            Watch::Snapshot(feed) => {
                let event = feed.next().await?;
                self.take(event);
            }
        }
        Ok(())
    }

    fn take(&mut self, event: FeedEvent) {
        match event {
            FeedEvent::Entry(Entry { key, revision, value, .. }) => match self.locate(&key) {
                Some((key, Part::Status)) => self.ledger.saw_status(key, revision, value.as_deref()),
                Some((key, _)) => self.ledger.saw_spec(key, revision, value),
                None => {}
            },
            FeedEvent::CaughtUp => {
                self.watch = match std::mem::replace(&mut self.watch, Watch::Closed { retry_at: Instant::now() }) {
                    Watch::Snapshot(feed) => Watch::Current(feed),
                    other => other,
                };
            }
        }
    }

    /// The record and part that a key names, if this worker serves it.
    fn locate(&self, key: &str) -> Option<(RecordKey, Part)> {
        let parsed = ParsedKey::of(&self.kind, key)?;
        let record = parsed.record().filter(|record| self.only.as_ref().is_none_or(|only| only == record))?;
        Some((record, parsed.part))
    }

    fn start_over(&mut self) {
        self.watch = Watch::Closed { retry_at: Instant::now() + retry_delay(self.failures) };
        self.failures += 1;
        self.ledger.lose_sight();
    }
}

fn time_may_mend(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NoSuchBucket | ErrorKind::Broker)
}

fn stamped(spec: &Spec, status: &impl Serialize) -> Result<Value, Error> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Invalid, format!("cannot answer {}: {cause}", spec.key()))
    };
    let mut status = serde_json::to_value(status).map_err(|error| invalid(&error))?;
    let members = status.as_object_mut().ok_or_else(|| invalid(&InvalidStatus::NotAnObject))?;
    members.insert(OBSERVED_SPEC_REVISION.to_owned(), spec.revision().get().into());
    Ok(status)
}
