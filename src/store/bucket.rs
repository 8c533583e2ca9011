use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::RawMessage;
use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::entry::KV_OPERATION;
use super::error::NO_MESSAGE_FOUND;
use super::feed::Pace;
use super::settings::StreamInfo;
use super::{BucketInfo, BucketSettings, Connection, Entry, Error, ErrorKind, Feed};
use crate::contract::{BucketName, RecordKey, Revision};

/// A [`Bucket::poll`] ends at this many entries, or once their values come to this size.
const POLL_ENTRIES: usize = 256;
const POLL_BYTES: usize = 4 << 20;
/// Each device's watch is a consumer, and a stream that names no limit gets the server's default of 1,000.
const MAX_WATCHES: u32 = 1_000_000;

/// A KV bucket, entry by entry. It knows nothing of kinds, and so enforces none of their write rules.
///
/// Any call can fail as [`Unavailable`](ErrorKind::Unavailable) or [`PermissionDenied`](ErrorKind::PermissionDenied).
#[derive(Clone, Debug)]
pub struct Bucket {
    connection: Connection,
    name: BucketName,
}

impl Bucket {
    /// A handle on a bucket that may or may not exist.
    pub fn new(connection: Connection, name: BucketName) -> Self {
        Self { connection, name }
    }

    /// The bucket's name.
    pub fn name(&self) -> &BucketName {
        &self.name
    }

    /// The connection that reaches it.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// The bucket's identity and settings, or `None` if it does not exist.
    ///
    /// # Errors
    /// [`ServerTooOld`](ErrorKind::ServerTooOld) if the connection has moved to such a server.
    pub async fn info(&self) -> Result<Option<BucketInfo>, Error> {
        self.connection.check_version()?;
        match self.stream_api("INFO", &Value::Null).await {
            Ok(info) => Ok(Some(BucketInfo::new(&self.name, info))),
            Err(error) if error.kind() == ErrorKind::NoSuchBucket => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The most bytes that one write may have, headers included: the server's limit, or the bucket's if that is lower.
    pub fn max_message(&self, info: &BucketInfo) -> usize {
        self.connection.max_payload().min(info.max_value_size.unwrap_or(usize::MAX))
    }

    /// Makes the bucket, hardened as the contract requires. If it exists with just these settings, nothing changes.
    ///
    /// # Errors
    /// [`BucketExists`](ErrorKind::BucketExists) if it exists with others.
    pub async fn create(&self, settings: &BucketSettings) -> Result<BucketInfo, Error> {
        self.create_limited(settings, None).await
    }

    /// Like [`create`](Self::create), for a bucket that refuses writes once it holds `max_bytes`.
    pub(crate) async fn create_limited(
        &self,
        settings: &BucketSettings,
        max_bytes: Option<u64>,
    ) -> Result<BucketInfo, Error> {
        let mut config = settings.stream_config(&self.name);
        if let Some(limit) = max_bytes {
            config["max_bytes"] = limit.into();
        }
        let mut roomy = config.clone();
        roomy["max_consumers"] = MAX_WATCHES.into();
        let created = match self.stream_api("CREATE", &roomy).await {
            // The account has a limit of its own, which a stream may not exceed.
            Err(error) if error.is_consumer_limit() => self.stream_api("CREATE", &config).await,
            created => created,
        };
        Ok(BucketInfo::new(&self.name, created?))
    }

    /// Changes the number of replicas and the history, and nothing else.
    ///
    /// # Errors
    /// [`NoSuchBucket`](ErrorKind::NoSuchBucket), or [`Broker`](ErrorKind::Broker) if the servers cannot comply.
    pub async fn reconfigure(&self, replicas: usize, history: i64) -> Result<BucketInfo, Error> {
        self.update([("num_replicas", replicas.into()), ("max_msgs_per_subject", history.into())]).await
    }

    /// Replaces these settings of the stream, by their names in the JetStream API, and keeps the others.
    pub(crate) async fn update(
        &self,
        changes: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Result<BucketInfo, Error> {
        let StreamInfo { mut config, .. } = self.stream_api("INFO", &Value::Null).await?;
        config.extend(changes.into_iter().map(|(setting, value)| (setting.to_owned(), value)));
        Ok(BucketInfo::new(&self.name, self.stream_api("UPDATE", &config.into()).await?))
    }

    /// Deletes the bucket with all that it holds, if it exists.
    ///
    /// # Errors
    /// Only those of any call.
    pub async fn destroy(&self) -> Result<(), Error> {
        match self.stream_api::<IgnoredAny>("DELETE", &Value::Null).await {
            Err(error) if error.kind() != ErrorKind::NoSuchBucket => Err(error),
            _ => Ok(()),
        }
    }

    /// A key's last entry, tombstone or not, from the stream's leader. `None` means that it was never written.
    ///
    /// # Errors
    /// [`NoSuchBucket`](ErrorKind::NoSuchBucket).
    pub async fn read_entry(&self, key: &str) -> Result<Option<Entry>, Error> {
        self.get(&json!({"last_by_subj": self.subject_of(key)?})).await
    }

    /// Writes a value if the key's last entry is still at `expected`, and returns its revision. With
    /// [`Revision::NONE`] the key must have no entry at all, not even a tombstone.
    ///
    /// # Errors
    /// [`Conflict`](ErrorKind::Conflict) if the key has moved, or [`TooLarge`](ErrorKind::TooLarge).
    pub async fn write_entry(
        &self,
        key: &str,
        expected: Revision,
        mut headers: HeaderMap,
        value: Bytes,
    ) -> Result<Revision, Error> {
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, expected.to_string());
        self.connection.publish(&self.subject_of(key)?, headers, value).await
    }

    /// Writes a tombstone if the key's last entry is still at `expected`, and returns its revision.
    ///
    /// # Errors
    /// [`Conflict`](ErrorKind::Conflict) if the key has moved, or [`Invalid`](ErrorKind::Invalid) for
    /// [`Revision::NONE`], which would close a key that was never used.
    pub async fn delete_entry(&self, key: &str, expected: Revision, mut headers: HeaderMap) -> Result<Revision, Error> {
        if expected == Revision::NONE {
            return Err(Error::new(ErrorKind::Invalid, format!("deleting {key} takes the revision that was read")));
        }
        headers.insert(KV_OPERATION, "DEL");
        self.write_entry(key, expected, headers, Bytes::new()).await
    }

    /// The last entry of every key that matches `filter`, such as `>`, and then each change.
    ///
    /// The server sends no faster than the feed is read, which takes the right to publish to its `$JS.FC` subjects.
    ///
    /// # Errors
    /// [`NoSuchBucket`](ErrorKind::NoSuchBucket).
    pub async fn feed(&self, filter: &str) -> Result<Feed, Error> {
        self.paced_feed(filter, Pace::BULK).await
    }

    /// A [`feed`](Self::feed) of one record. Two keys need no flow control, so a single device's grants are enough.
    ///
    /// # Errors
    /// [`NoSuchBucket`](ErrorKind::NoSuchBucket).
    pub async fn record_feed(&self, key: &RecordKey) -> Result<Feed, Error> {
        self.paced_feed(&key.pattern(), Pace::SINGLE).await
    }

    pub(super) async fn paced_feed(&self, filter: &str, pace: Pace) -> Result<Feed, Error> {
        Feed::open(&self.connection, &self.name, filter, pace).await
    }

    /// The next entries after the revision `from`, in order, by leader reads alone. It stops at 256 or at 4 MiB, and
    /// returns none once there are no more. Unlike a feed it cannot notice that the bucket was replaced:
    /// [`info`](Self::info) can.
    ///
    /// # Errors
    /// [`NoSuchBucket`](ErrorKind::NoSuchBucket).
    pub async fn poll(&self, mut from: Revision) -> Result<Vec<Entry>, Error> {
        let (mut entries, any_key) = (Vec::new(), self.name.subject(">"));
        while !Self::fills_a_poll(&entries)
            && let Some(entry) =
                self.get(&json!({"seq": from.get().saturating_add(1), "next_by_subj": any_key})).await?
        {
            from = entry.revision;
            entries.push(entry);
        }
        Ok(entries)
    }

    /// Whether a poll that returned these may have stopped before the end of the stream.
    pub(super) fn fills_a_poll(entries: &[Entry]) -> bool {
        let values = entries.iter().filter_map(|entry| entry.value.as_ref());
        entries.len() >= POLL_ENTRIES || values.map(Bytes::len).sum::<usize>() >= POLL_BYTES
    }

    /// The entries of one key that the bucket still keeps, oldest first, each with the Unix second of its write.
    #[cfg(feature = "kubernetes")]
    pub(crate) async fn history(&self, key: &str) -> Result<Vec<(Entry, i64)>, Error> {
        let (mut entries, mut from, subject) = (Vec::new(), 1, self.subject_of(key)?);
        while let Some((entry, second)) = self.get_timed(&json!({"seq": from, "next_by_subj": subject})).await? {
            from = entry.revision.get().saturating_add(1);
            entries.push((entry, second));
        }
        Ok(entries)
    }

    async fn get(&self, request: &Value) -> Result<Option<Entry>, Error> {
        Ok(self.get_timed(request).await?.map(|(entry, _)| entry))
    }

    async fn get_timed(&self, request: &Value) -> Result<Option<(Entry, i64)>, Error> {
        #[derive(Deserialize)]
        struct Found {
            message: RawMessage,
        }

        let raw = match self.stream_api::<Found>("MSG.GET", request).await {
            Ok(found) => found.message,
            Err(error) if error.broker_code() == Some(NO_MESSAGE_FOUND) => return Ok(None),
            Err(error) => return Err(error),
        };
        let (revision, second) = (Revision::new(raw.sequence), raw.time.unix_timestamp());
        let message = StreamMessage::try_from(raw).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("cannot read revision {revision} of {}: {error}", self.name))
        })?;
        let entry = Entry::from_message(&self.name, &message.subject, revision, message.headers, message.payload)?;
        Ok(Some((entry, second)))
    }

    async fn stream_api<T: serde::de::DeserializeOwned>(&self, verb: &str, body: &Value) -> Result<T, Error> {
        self.connection.api(&format!("STREAM.{verb}.{}", self.name.stream()), body).await
    }

    /// The subject of exactly one key. A wildcard would read, or pin a write to, some other key's entry.
    fn subject_of(&self, key: &str) -> Result<String, Error> {
        if key.split('.').any(|token| matches!(token, "" | "*" | ">")) || key.contains(char::is_whitespace) {
            return Err(Error::new(ErrorKind::Invalid, format!("{key:?} is not a key")));
        }
        Ok(self.name.subject(key))
    }
}
