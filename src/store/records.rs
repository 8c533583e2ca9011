use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use serde::Serialize;
use tokio::time::Instant;

use super::decode::{as_json, as_status, torn};
use super::{Bucket, Entry, Error, ErrorKind, FeedEvent, RecordWatch};
use crate::contract::{Kind, Merge, Merged, Part, RecordKey, Revision, Stored, StoredStatus, observed_spec_revision};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(15);
const DEFAULT_RESYNC_BUDGET: u32 = 8;

/// A key as the stream's leader has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyState {
    /// It was never written.
    Absent,
    /// It holds a value.
    Live(Stored),
    /// It was deleted, and an update pinned to this revision revives it.
    Deleted(Revision),
}

/// The records of one kind in one bucket, written and read under the kind's rules.
///
/// Any call can fail as [`Unavailable`](ErrorKind::Unavailable) or [`PermissionDenied`](ErrorKind::PermissionDenied),
/// as [`Invalid`](ErrorKind::Invalid) for a key of another kind or a part of the other form, and as
/// [`Internal`](ErrorKind::Internal) if what it reads is not JSON, not a status, or not the policy that its key names.
///
/// ```no_run
/// use serde_json::json;
/// use splitkey::contract::{Kind, Part};
/// use splitkey::store::{Bucket, Records};
///
/// # async fn lock(bucket: Bucket) -> Result<(), Box<dyn std::error::Error>> {
/// let doors = Records::new(bucket, Kind::split("com.example.door", &["floor"])?);
/// let key = doors.kind().key(&["3"])?;
/// let revision = doors.create(&key, Part::Spec, &json!({"locked": true})).await?;
///
/// let mut watch = doors.watch(&key).await?;
/// while let Some(door) = watch.next().await? {
///     if door.status.is_some_and(|status| status.observed_spec_revision == revision) {
///         break;
///     }
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Records {
    bucket: Bucket,
    kind: Kind,
    deadline: Duration,
    resync_budget: u32,
}

impl Records {
    /// A handle on a kind's records.
    pub fn new(bucket: Bucket, kind: Kind) -> Self {
        Self { bucket, kind, deadline: DEFAULT_DEADLINE, resync_budget: DEFAULT_RESYNC_BUDGET }
    }

    /// Sets how long a read waits for two halves to agree, and a watch for a lost link: 15 s by default.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Sets how often in a row a watch starts over without seeing a change: 8 by default.
    #[must_use]
    pub fn with_resync_budget(self, resync_budget: u32) -> Self {
        Self { resync_budget, ..self }
    }

    /// The kind.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Writes a key that has never been written. Create a record's spec before its status.
    ///
    /// A `policy` is stored under its [own key](crate::contract::policy_key), so storing it again succeeds.
    ///
    /// # Errors
    /// [`Conflict`](ErrorKind::Conflict) if the key holds anything, even a tombstone.
    pub async fn create(&self, key: &RecordKey, part: Part, value: &impl Serialize) -> Result<Revision, Error> {
        let (name, value) = (self.name_of(key, part)?, self.encode(key, part, value)?);
        match self.bucket.write_entry(&name, Revision::NONE, HeaderMap::new(), value).await {
            Err(lost) if lost.kind() == ErrorKind::Conflict && self.kind.is_keyed_by_digest() => {
                match self.read_from_leader(key, part).await? {
                    KeyState::Live(first) => Ok(first.revision),
                    KeyState::Absent | KeyState::Deleted(_) => Err(lost),
                }
            }
            written => written,
        }
    }

    /// Replaces the entry at `expected`.
    ///
    /// # Errors
    /// [`Conflict`](ErrorKind::Conflict) if the key has moved, [`Invalid`](ErrorKind::Invalid) if the kind allows no
    /// update, or [`FailedPrecondition`](ErrorKind::FailedPrecondition) if a tombstone has closed the key.
    pub async fn update(
        &self,
        key: &RecordKey,
        part: Part,
        expected: Revision,
        value: &impl Serialize,
    ) -> Result<Revision, Error> {
        let (name, value, rule) =
            (self.name_of(key, part)?, self.encode(key, part, value)?, self.kind.write_rule(part));
        if !rule.allows_update() {
            return Err(Error::new(ErrorKind::Invalid, format!("{name} is written once, and never updated")));
        }
        if expected == Revision::NONE {
            return Err(Error::new(ErrorKind::Invalid, format!("updating {name} takes the revision that was read")));
        }
        // The broker accepts a write that is pinned to a tombstone, so the rule against revival is checked here.
        if !rule.allows_revival()
            && let Some(Entry { value: None, revision, .. }) = self.bucket.read_entry(&name).await?
            && revision == expected
        {
            return Err(closed(&name));
        }
        self.bucket.write_entry(&name, expected, HeaderMap::new(), value).await
    }

    /// Deletes the entry at `expected`, and returns the tombstone's revision. Delete a record's status before its spec.
    ///
    /// # Errors
    /// [`Conflict`](ErrorKind::Conflict) if the key has moved, or [`Invalid`](ErrorKind::Invalid) if the kind allows
    /// no deletion.
    pub async fn delete(&self, key: &RecordKey, part: Part, expected: Revision) -> Result<Revision, Error> {
        let name = self.name_of(key, part)?;
        if !self.kind.write_rule(part).allows_delete() {
            return Err(Error::new(ErrorKind::Invalid, format!("{name} is never deleted")));
        }
        self.bucket.delete_entry(&name, expected, HeaderMap::new()).await
    }

    /// One key, for a decision that rests on its value, its revision or its absence.
    ///
    /// # Errors
    /// [`FailedPrecondition`](ErrorKind::FailedPrecondition) for a tombstone, unless the kind is revivable.
    pub async fn read_from_leader(&self, key: &RecordKey, part: Part) -> Result<KeyState, Error> {
        let Some(entry) = self.bucket.read_entry(&self.name_of(key, part)?).await? else {
            return Ok(KeyState::Absent);
        };
        match self.decode(key, &entry)? {
            Some(stored) if part == Part::Status => {
                as_status(&entry.key, stored.clone()).map(|_| KeyState::Live(stored))
            }
            Some(stored) => Ok(KeyState::Live(stored)),
            None if self.kind.write_rule(part).allows_revival() => Ok(KeyState::Deleted(entry.revision)),
            None => Err(closed(&entry.key)),
        }
    }

    /// An atomic record, or `None` if it is deleted or was never written.
    ///
    /// # Errors
    /// Only those of any call.
    pub async fn read_atomic(&self, key: &RecordKey) -> Result<Option<Stored>, Error> {
        self.live(key, Part::Atomic).await
    }

    /// A split record, or `None` if it is deleted or was never written. If a writer is caught between the halves, this
    /// reads again until they agree.
    ///
    /// # Errors
    /// At the deadline, [`FailedPrecondition`](ErrorKind::FailedPrecondition) for a status that still has no spec, and
    /// [`DeadlineExceeded`](ErrorKind::DeadlineExceeded) for one that is still ahead of it.
    pub async fn read(&self, key: &RecordKey) -> Result<Option<Merged>, Error> {
        let started = Instant::now();
        let mut spec = self.live(key, Part::Spec).await?;
        let mut status = self.live_status(key).await?;
        let mut rereads = 0;
        loop {
            let remaining = self.deadline.saturating_sub(started.elapsed());
            let was_ahead = match Merge::of(spec.as_ref(), status.as_ref()) {
                Merge::Absent => return Ok(None),
                Merge::Whole(record) => return Ok(Some(record)),
                Merge::StatusAlone if remaining.is_zero() => return Err(torn(key)),
                Merge::StatusAhead if remaining.is_zero() => {
                    let message = format!("the status of {key} answers a later spec than the bucket holds");
                    return Err(Error::new(ErrorKind::DeadlineExceeded, message));
                }
                unsettled => unsettled == Merge::StatusAhead,
            };
            tokio::time::sleep(reread_delay(rereads).min(remaining)).await;
            rereads += 1;
            spec = self.live(key, Part::Spec).await?;
            match spec {
                None if was_ahead => return Err(torn(key)),
                None => status = self.live_status(key).await?,
                Some(_) => {}
            }
        }
    }

    /// Follows a split record.
    ///
    /// # Errors
    /// [`NoSuchBucket`](ErrorKind::NoSuchBucket).
    pub async fn watch(&self, key: &RecordKey) -> Result<RecordWatch, Error> {
        self.name_of(key, Part::Spec)?;
        RecordWatch::open(self.bucket.clone(), key.clone(), self.deadline, self.resync_budget).await
    }

    async fn live(&self, key: &RecordKey, part: Part) -> Result<Option<Stored>, Error> {
        let name = self.name_of(key, part)?;
        let entry = match self.bucket.read_entry(&name).await {
            // Leader reads cannot be granted for less than the whole bucket, so a reader of one kind has only watches.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => self.entry_in_snapshot(key, &name).await?,
            read => read?,
        };
        entry.map_or(Ok(None), |entry| self.decode(key, &entry))
    }

    async fn live_status(&self, key: &RecordKey) -> Result<Option<StoredStatus>, Error> {
        let name = key.part(Part::Status)?;
        self.live(key, Part::Status).await?.map(|stored| as_status(&name, stored)).transpose()
    }

    async fn entry_in_snapshot(&self, key: &RecordKey, name: &str) -> Result<Option<Entry>, Error> {
        let mut feed = self.bucket.record_feed(key).await?;
        while let FeedEvent::Entry(entry) = feed.next().await? {
            if entry.key == name {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    fn name_of(&self, key: &RecordKey, part: Part) -> Result<String, Error> {
        if self.kind.qualifiers_of(key).is_none() {
            return Err(Error::new(ErrorKind::Invalid, format!("{key} is not a key of {}", self.kind.name())));
        }
        Ok(key.part(part)?)
    }

    fn encode(&self, key: &RecordKey, part: Part, value: &impl Serialize) -> Result<Bytes, Error> {
        let invalid =
            |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, format!("cannot write {key}: {cause}"));
        let value = serde_json::to_value(value).map_err(|error| invalid(&error))?;
        if part == Part::Status {
            observed_spec_revision(&value).map_err(|error| invalid(&error))?;
        }
        if !self.kind.key_matches_value(key, &value) {
            return Err(invalid(&"the value has another digest than its key names"));
        }
        Ok(value.to_string().into())
    }

    fn decode(&self, key: &RecordKey, entry: &Entry) -> Result<Option<Stored>, Error> {
        match as_json(entry)? {
            Some(stored) if !self.kind.key_matches_value(key, &stored.value) => {
                Err(Error::new(ErrorKind::Internal, format!("{key} holds a value with another digest than it names")))
            }
            stored => Ok(stored),
        }
    }
}

/// The contract's pause: uniform below a ceiling that doubles from 250 ms to 15 s.
fn reread_delay(rereads: u32) -> Duration {
    let ceiling = Duration::from_millis(250).saturating_mul(2_u32.saturating_pow(rereads));
    ceiling.min(Duration::from_secs(15)).mul_f64(rand::random())
}

fn closed(name: &str) -> Error {
    Error::new(ErrorKind::FailedPrecondition, format!("{name} was deleted, which closes it for good"))
}
