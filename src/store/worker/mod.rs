//! The worker API: it hands each spec to the program, and stores the program's answer as the status.

mod cache;
mod event;
mod lookup;
mod presence;
mod spec;
mod state;
mod status;
mod verifier;
mod watch;

use std::path::PathBuf;
use std::time::Duration;

use async_nats::HeaderMap;
pub use event::{Answered, WorkerEvent};
use futures::FutureExt;
use serde::Serialize;
use serde_json::Value;
pub use spec::Spec;
use tokio::time::{Instant, timeout_at};

use self::cache::SpecCache;
use self::presence::Pinger;
use self::state::{RevisionWentBack, StatusSource, StatusStep, Step, WorkerState};
use self::status::{Content, KnownStatus};
use self::verifier::Verifier;
use self::watch::{Changes, Retry, Watch};
use super::error::TOO_MANY_CONSUMERS;
use super::feed::Pace;
use super::link::retry_delay;
use super::{Bucket, Entry, Error, ErrorKind, FeedEvent};
use crate::contract::{
    Form, InvalidStatus, KeyPrefix, Kind, OBSERVED_SPEC_REVISION, ParsedKey, Part, RecordKey, Revision,
};
use crate::trust::TrustedKey;

/// How long to wait for the write that won a compare-and-set to show in the feed, before taking a new snapshot.
const CONFLICT_TIMEOUT: Duration = Duration::from_secs(2);
/// The shortest heartbeat interval that the server accepts.
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);

/// Serves one record, the records under a key prefix, or all records of a kind.
///
/// - Each record's present spec is handed over at the start, and again when it changes. Of several changes in a row
///   only the last may be seen, so a spec should describe a state, not an action.
/// - It waits while the link is down or the bucket is missing, and writes an answer again if it was lost meanwhile.
/// - Only a tombstone counts as a deletion: a bucket that comes back empty tears nothing down.
/// - An answer that the bucket already holds is not written.
///
/// It works only inside [`next`](Self::next) and [`answer`](Self::answer), except for
/// [presence](Self::with_presence).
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
    /// The records that are served.
    prefix: KeyPrefix,
    pace: Pace,
    pinger: Option<Pinger>,
    cache: Option<SpecCache>,
    verifier: Verifier,
    /// The latest refusal of a spec, until the program has been told.
    refusal: Option<Error>,
    hands_over_older_specs: bool,
    /// The revision of the last spec that was seen, if that is only to be answered.
    older_spec: Option<Revision>,
    state: WorkerState,
    watch: Watch,
    /// Failures since the worker was last idle, which set the pause before the next watch.
    failures: usize,
    /// The last error that was reported as `Waiting`, so that it is not repeated.
    reported: Option<Error>,
    /// When to restart the watch, if it has not yet shown the write that won a compare-and-set.
    conflict_deadline: Instant,
}

impl Worker {
    /// A worker for every record of a kind.
    ///
    /// # Errors
    /// [`Invalid`](ErrorKind::Invalid) if the kind is atomic, or a core kind, whose statuses have rules of their own.
    pub fn for_kind(bucket: Bucket, kind: Kind) -> Result<Self, Error> {
        Self::new(bucket, KeyPrefix::of_kind(&kind), kind)
    }

    /// A worker for the records whose first qualifiers are these, such as a gateway for the devices of one shop.
    ///
    /// # Errors
    /// As for [`for_kind`](Self::for_kind), or if the qualifiers do not fit the kind.
    pub fn for_prefix(bucket: Bucket, kind: Kind, qualifiers: &[impl AsRef<str>]) -> Result<Self, Error> {
        Self::new(bucket, KeyPrefix::new(&kind, qualifiers)?, kind)
    }

    /// A worker for one record. It needs no more than a single device's grants.
    ///
    /// # Errors
    /// As for [`for_kind`](Self::for_kind), or if the qualifiers do not fit the kind.
    pub fn for_record(bucket: Bucket, kind: Kind, qualifiers: &[impl AsRef<str>]) -> Result<Self, Error> {
        Self::new(bucket, KeyPrefix::of_key(&kind.key(qualifiers)?), kind)
    }

    fn new(bucket: Bucket, prefix: KeyPrefix, kind: Kind) -> Result<Self, Error> {
        if kind.form() != Form::Split || kind.is_core() {
            let message = format!("a worker serves a split third-party kind, which {} is not", kind.name());
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        // A wildcard in each device's filter makes the server's work grow faster than the fleet.
        let (source, pace) = if prefix.is_whole_key() {
            (StatusSource::Lookup, Pace::DEVICE)
        } else {
            (StatusSource::Watch, Pace::BULK)
        };
        Ok(Self {
            watch: Watch::Closed(Retry::after(Duration::ZERO, bucket.connection())),
            bucket,
            kind,
            prefix,
            pace,
            pinger: None,
            cache: None,
            verifier: Verifier::default(),
            refusal: None,
            hands_over_older_specs: false,
            older_spec: None,
            state: WorkerState::new(source),
            failures: 0,
            reported: None,
            conflict_deadline: Instant::now(),
        })
    }

    /// Sets how often the server shows that an idle watch lives: by default every 5 s for one record and 2 s for
    /// several. After three missed heartbeats the worker starts a new watch.
    #[must_use]
    pub fn with_heartbeat(mut self, interval: Duration) -> Self {
        self.pace.heartbeat = interval.max(SHORTEST_HEARTBEAT);
        self
    }

    /// Reports presence at this interval, which gives the Records their `Online` condition. It is rounded down to whole
    /// seconds, and kept between a second and an hour. A worker for a prefix or a kind speaks for all its records.
    ///
    /// A task sends the first ping as soon as a watch has caught up, and goes on while your program is busy between two
    /// calls of [`next`](Self::next). It stops when the watch breaks, until `next` has opened a new one. If the user
    /// may not publish pings, that is logged once through `tracing`, and all else works as before.
    #[must_use]
    pub fn with_presence(mut self, every: Duration) -> Self {
        self.pinger = Some(Pinger::new(&self.bucket, &self.prefix, every));
        self
    }

    /// Refuses each spec and tombstone that none of these keys has signed for this very bucket, key and value, or that
    /// is older than one accepted before. A refusal changes nothing, and is reported as [`WorkerEvent::Waiting`].
    ///
    /// Only with [`remember_in`](Self::remember_in) is an older spec still refused after a restart.
    #[must_use]
    pub fn trusting(mut self, keys: impl IntoIterator<Item = TrustedKey>) -> Self {
        self.verifier.trusted = Some(keys.into_iter().collect());
        self
    }

    /// Keeps each record's last spec in `directory`, and hands it over after a restart if the bucket cannot supply
    /// one. A file that cannot be read or written is logged and skipped, since the worker can do without it.
    ///
    /// # Errors
    /// If the directory cannot be made or listed.
    pub fn remember_in(mut self, directory: impl Into<PathBuf>) -> std::io::Result<Self> {
        let directory = self.verifier.directory.insert(directory.into()).clone();
        let cache = SpecCache::open(directory, self.bucket.name().clone())?;
        for spec in cache.load()? {
            if self.locate(&spec.key().spec()).is_some() {
                self.state.add_cached(spec);
            }
        }
        Ok(Self { cache: Some(cache), ..self })
    }

    /// Waits for the next event, and meanwhile writes queued answers. Dropping the future loses nothing.
    ///
    /// # Errors
    /// Only errors that need a person, such as [`PermissionDenied`](ErrorKind::PermissionDenied). Calling again tries
    /// again, after a pause.
    pub async fn next(&mut self) -> Result<WorkerEvent, Error> {
        loop {
            if let Some(event) = self.step().await? {
                return Ok(event);
            }
        }
    }

    /// One round of [`next`](Self::next), which may end without an event, for example when it has stored an answer.
    pub(crate) async fn step(&mut self) -> Result<Option<WorkerEvent>, Error> {
        self.advance().await.or_else(|error| {
            self.restart_watch();
            if !is_transient(&error) {
                return Err(error);
            }
            let is_new = self.reported.replace(error.clone()).as_ref() != Some(&error);
            Ok(is_new.then_some(WorkerEvent::Waiting(error)))
        })
    }

    /// Sets the record's status to `status`, with the spec's revision as its `observedSpecRevision`. A spec may be
    /// answered any number of times, for example to show progress.
    ///
    /// # Errors
    /// [`Invalid`](ErrorKind::Invalid) if the status is not a JSON object, [`TooLarge`](ErrorKind::TooLarge), or
    /// [`PermissionDenied`](ErrorKind::PermissionDenied).
    pub async fn answer(&mut self, spec: &Spec, status: &impl Serialize) -> Result<Answered, Error> {
        if !self.state.answer(spec, with_observed_revision(spec, status)?) {
            return Ok(Answered::Superseded);
        }
        if matches!(self.watch, Watch::Current(_))
            && let Err(error) = self.store_answer(spec.key()).await
        {
            if !is_transient(&error) {
                return Err(error);
            }
            self.restart_watch();
        }
        Ok(if self.state.is_answered(spec.key()) { Answered::Stored } else { Answered::Queued })
    }

    /// Does one thing: the next step that the state calls for, or else a wait for the watch.
    async fn advance(&mut self) -> Result<Option<WorkerEvent>, Error> {
        // Reading ahead skips specs that have already been replaced.
        while let Watch::Current(feed) = &mut self.watch
            && let Some(event) = feed.next().now_or_never()
        {
            self.apply_event(event?);
        }
        if let Some(refusal) = self.refusal.take() {
            return Ok(Some(WorkerEvent::Waiting(refusal)));
        }
        let step = match self.watch {
            Watch::Current(_) => self.state.next_step(),
            // Cached specs are handed over only after an attempt to watch has failed.
            Watch::Closed(_) if self.failures > 0 => self.state.next_step(),
            Watch::Closed(_) | Watch::Snapshot(_) => None,
        };
        match step {
            Some(step) => self.perform(step).await,
            None => self.wait().await.map(|()| None),
        }
    }

    /// The state repeats a step until it is told that the step is done, which makes this safe to cancel.
    async fn perform(&mut self, step: Step) -> Result<Option<WorkerEvent>, Error> {
        match step {
            Step::HandOver(spec) => {
                self.verifier.save(self.bucket.name(), &spec.key().spec()).await;
                if let Some(cache) = &self.cache {
                    cache.save(&spec).await;
                }
                self.state.handed_over(spec.clone());
                return Ok(Some(WorkerEvent::Spec(spec)));
            }
            Step::ReportDeletion(key) => {
                self.verifier.save(self.bucket.name(), &key.spec()).await;
                self.state.deletion_reported(&key);
                return Ok(Some(WorkerEvent::Deleted(key)));
            }
            Step::Forget(key) => {
                if let Some(cache) = &self.cache {
                    cache.remove(&key).await;
                }
                self.state.forget(&key);
            }
            Step::Status(key, step) => self.perform_on_status(&key, step).await?,
        }
        Ok(None)
    }

    /// Tries to store a record's answer now. If another writer has answered in between, the rest is left to `next`.
    async fn store_answer(&mut self, key: &RecordKey) -> Result<(), Error> {
        let mut has_written = false;
        while let Some(step) = self.state.status_step(key) {
            let writes = matches!(step, StatusStep::Write { .. });
            if has_written && !writes {
                break;
            }
            has_written |= writes;
            self.perform_on_status(key, step).await?;
        }
        Ok(())
    }

    async fn perform_on_status(&mut self, record: &RecordKey, step: StatusStep) -> Result<(), Error> {
        let key = record.part(Part::Status)?;
        match step {
            StatusStep::Probe => Ok(self.state.probed(record, lookup::probe_revision(&self.bucket, &key).await)?),
            StatusStep::Read => match lookup::read_entry(&self.bucket, &key).await {
                Ok(entry) => {
                    let known =
                        |entry: Entry| KnownStatus::current(entry.revision, Content::parse(entry.value.as_deref()));
                    Ok(self.state.status_was_read(record, entry.map(known).unwrap_or_default())?)
                }
                // An account may allow each device just the one consumer. A needless write is better than no answer.
                Err(error) if error.broker_code() == Some(TOO_MANY_CONSUMERS) && self.state.skip_read(record) => Ok(()),
                Err(error) => Err(error),
            },
            StatusStep::Write { expected, value } => self.write(record, expected, value).await,
        }
    }

    async fn write(&mut self, record: &RecordKey, expected: Revision, value: Option<Value>) -> Result<(), Error> {
        let (key, headers) = (record.part(Part::Status)?, HeaderMap::new());
        let written = match &value {
            Some(value) => self.bucket.write_entry(&key, expected, headers, value.to_string().into()).await,
            None => self.bucket.delete_entry(&key, expected, headers).await,
        };
        match written {
            Ok(revision) => self.state.wrote(record, revision, value),
            Err(error) if error.kind() == ErrorKind::Conflict => {
                self.state
                    .write_conflicted(record, lookup::revision_in(&error).filter(|&revision| revision != expected))?;
                self.conflict_deadline = Instant::now() + CONFLICT_TIMEOUT;
            }
            Err(error) => {
                if error.kind() == ErrorKind::TooLarge {
                    self.state.withdraw_answer(record);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    async fn wait(&mut self) -> Result<(), Error> {
        match &mut self.watch {
            Watch::Closed(retry) => {
                retry.wait(self.bucket.connection()).await;
                let filter = match self.state.source() {
                    StatusSource::Watch => self.prefix.pattern(),
                    StatusSource::Lookup => format!("{}{}", self.prefix, Part::Spec.suffix()),
                };
                self.watch = Watch::Snapshot(self.bucket.paced_feed(&filter, self.pace).await?);
            }
            Watch::Current(feed) if self.state.has_conflicts() => {
                match timeout_at(self.conflict_deadline, feed.next()).await {
                    Ok(event) => self.apply_event(event?),
                    Err(_) => self.restart_watch(),
                }
            }
            Watch::Current(feed) => {
                (self.failures, self.reported) = (0, None);
                let event = feed.next().await?;
                self.apply_event(event);
            }
            Watch::Snapshot(feed) => {
                let event = feed.next().await?;
                self.apply_event(event);
            }
        }
        Ok(())
    }

    fn apply_spec(&mut self, key: RecordKey, entry: Entry) {
        let refusal = self.verifier.check(self.bucket.name(), &entry).err();
        let is_older = refusal.as_ref().is_some_and(|it| it.is_only_older && entry.value.is_some());
        if refusal.is_none() || (is_older && self.hands_over_older_specs) {
            if is_older {
                // It is handed over under each new watch, since another restore may have undone the answer.
                self.state.forget(&key);
            }
            self.older_spec = is_older.then_some(entry.revision);
            self.state.saw_spec(key, entry.revision, entry.value);
        }
        self.refusal = refusal.map(|refusal| refusal.error).or(self.refusal.take());
    }

    fn apply_event(&mut self, event: FeedEvent) {
        match event {
            FeedEvent::Entry(entry) => match self.locate(&entry.key) {
                Some((key, Part::Status)) => self.state.saw_status(key, entry.revision, entry.value.as_deref()),
                Some((key, _)) => self.apply_spec(key, entry),
                None => {}
            },
            FeedEvent::CaughtUp => {
                let closed = Watch::Closed(Retry::after(Duration::ZERO, self.bucket.connection()));
                self.watch = match std::mem::replace(&mut self.watch, closed) {
                    Watch::Snapshot(feed) => Watch::Current(Changes::new(feed, self.pinger.clone())),
                    other => other,
                };
            }
        }
    }

    /// The record and part that a key names, if this worker serves it.
    fn locate(&self, key: &str) -> Option<(RecordKey, Part)> {
        let parsed = ParsedKey::of(&self.kind, key)?;
        let record = parsed.record().filter(|record| self.prefix.contains(record))?;
        Some((record, parsed.part))
    }

    fn restart_watch(&mut self) {
        self.watch = Watch::Closed(Retry::after(retry_delay(self.failures), self.bucket.connection()));
        self.failures += 1;
        self.state.watch_closed();
    }
}

impl From<RevisionWentBack> for Error {
    fn from(_: RevisionWentBack) -> Self {
        Self::new(
            ErrorKind::Unavailable,
            "the status is at an earlier revision than before: the bucket may be a new one",
        )
    }
}

/// For the agent, which keeps its own state and rolls a change back if its answer is not stored.
#[cfg(feature = "agent")]
impl Worker {
    /// Reports a tombstone even if the record has no status and this worker never held its spec.
    pub(crate) fn reporting_every_deletion(mut self) -> Self {
        self.state.reports_every_deletion = true;
        self
    }

    /// Keeps the counters of signed specs in `directory`, and not the specs.
    pub(crate) fn counting_in(mut self, directory: PathBuf) -> Self {
        self.verifier.directory = Some(directory);
        self
    }

    /// For a worker of one record. It is also handed a signed spec that is older than one that it has accepted, so
    /// that it can answer with a refusal. It must ask [`is_older`](Self::is_older) before it acts on any spec.
    pub(crate) fn answering_older_specs(self) -> Self {
        Self { hands_over_older_specs: true, ..self }
    }

    pub(crate) fn is_older(&self, spec: &Spec) -> bool {
        self.older_spec == Some(spec.revision)
    }

    /// Whether the bucket holds the record's last answer.
    pub(crate) fn is_answered(&self, key: &RecordKey) -> bool {
        self.state.is_answered(key)
    }

    /// Drops the record's last answer, so that it is not written later.
    pub(crate) fn withdraw_answer(&mut self, key: &RecordKey) {
        self.state.withdraw_answer(key);
    }
}

fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NoSuchBucket | ErrorKind::Broker)
}

fn with_observed_revision(spec: &Spec, status: &impl Serialize) -> Result<Value, Error> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Invalid, format!("cannot answer {}: {cause}", spec.key()))
    };
    let mut status = serde_json::to_value(status).map_err(|error| invalid(&error))?;
    let members = status.as_object_mut().ok_or_else(|| invalid(&InvalidStatus::NotAnObject))?;
    members.insert(OBSERVED_SPEC_REVISION.to_owned(), spec.revision().get().into());
    Ok(status)
}
