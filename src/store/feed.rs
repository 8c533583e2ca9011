//! One ordered push consumer. A pull consumer would need the right to pull from every consumer of the stream, since
//! permissions cannot tell who owns a consumer.

use std::fmt;
use std::time::Duration;

use async_nats::{Message, StatusCode};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::inbox::Inbox;
use super::{Connection, Entry, Error, ErrorKind, Link, link};
use crate::contract::{BucketName, Revision};

const MISSED_HEARTBEATS: u32 = 3;

/// A consumer's timing and flow control. `rate_limit_bps` is never set: an entry near `max_payload` would stall it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub(super) heartbeat: Duration,
    pub(super) flow_control: bool,
    /// How long the server keeps the consumer once nobody listens. This removes dropped feeds with no permission.
    pub(super) inactive_threshold: Duration,
}

impl Pace {
    pub(super) const BULK: Self =
        Self { heartbeat: Duration::from_secs(2), flow_control: true, inactive_threshold: Duration::from_secs(5) };
    /// For one record. Heartbeats are rarer, since there may be thousands of these on slow links.
    pub(super) const SINGLE: Self = Self { heartbeat: Duration::from_secs(5), flow_control: false, ..Self::BULK };
    /// A device's lasting watch. Its consumer outlives any outage of a leaf node's link that is too short for the
    /// device to notice, so that delivery goes on as soon as the link heals.
    pub(super) const DEVICE: Self =
        Self { inactive_threshold: Self::SINGLE.heartbeat.saturating_mul(MISSED_HEARTBEATS), ..Self::SINGLE };
}

/// What a [`Feed`] yields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FeedEvent {
    /// A key's last entry, or a change. Revisions only rise.
    Entry(Entry),
    /// Every key that exists has been seen. This comes exactly once, even if there is none.
    CaughtUp,
}

/// A snapshot of some keys and then their changes, with nothing missed in between.
///
/// A feed never resumes. After any doubt it fails for good, and a new one starts with a new snapshot, since the bucket
/// may be a different one by then.
pub struct Feed {
    connection: Connection,
    bucket: BucketName,
    messages: Box<Inbox>,
    link: watch::Receiver<Link>,
    losses: u64,
    silence_limit: Duration,
    last_heard: Instant,
    progress: Progress,
    /// The reply subject of a flow control request that has not been answered yet.
    flow_control_reply: Option<String>,
    reply_denial: BoxFuture<'static, Error>,
    failure: Option<Error>,
}

impl Feed {
    pub(super) async fn open(
        connection: &Connection,
        bucket: &BucketName,
        filter: &str,
        pace: Pace,
    ) -> Result<Self, Error> {
        let link = connection.link_changes();
        let losses = link.borrow().losses;
        connection.check_link()?;
        connection.check_version()?;
        let inbox = connection.client().new_inbox();
        let messages = connection.client().subscribe(inbox.clone()).await.map_err(broken)?;
        let snapshot_size = create_consumer(connection, bucket, filter, pace, &inbox).await?;
        Ok(Self {
            connection: connection.clone(),
            bucket: bucket.clone(),
            messages: Box::new(Inbox::new(messages)),
            link,
            losses,
            silence_limit: pace.heartbeat.saturating_mul(MISSED_HEARTBEATS),
            last_heard: Instant::now(),
            progress: Progress::new(snapshot_size),
            flow_control_reply: None,
            reply_denial: std::future::pending().boxed(),
            failure: None,
        })
    }

    /// Waits for the next event. Dropping the future loses nothing.
    ///
    /// # Errors
    /// [`Unavailable`](ErrorKind::Unavailable) after a lost link, a gap or three missed heartbeats, which is also how
    /// a deleted bucket shows. Every later call fails in the same way.
    pub async fn next(&mut self) -> Result<FeedEvent, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.advance().await.inspect_err(|error| self.failure = Some(error.clone()))
    }

    async fn advance(&mut self) -> Result<FeedEvent, Error> {
        loop {
            if self.progress.take_caught_up() {
                return Ok(FeedEvent::CaughtUp);
            }
            self.send_flow_control_reply().await?;
            let message = self.receive().await?;
            match message.reply.as_deref().and_then(Delivery::parse) {
                Some(delivery) => {
                    self.progress.deliver(delivery)?;
                    let Message { subject, headers, payload, .. } = message;
                    let headers = headers.unwrap_or_default();
                    return Entry::from_message(&self.bucket, &subject, delivery.revision, headers, payload)
                        .map(FeedEvent::Entry);
                }
                None => self.control(&message)?,
            }
        }
    }

    async fn receive(&mut self) -> Result<Message, Error> {
        let message = tokio::select! {
            biased;
            error = link::lost(&mut self.link, self.losses) => return Err(error),
            error = &mut self.reply_denial => return Err(error),
            message = self.messages.next() => message.ok_or_else(|| broken("the connection was closed"))?,
            () = tokio::time::sleep(self.silence_limit.saturating_sub(self.last_heard.elapsed())) => {
                return Err(broken(format!("nothing was heard for {:?}", self.silence_limit)));
            }
        };
        self.last_heard = Instant::now();
        Ok(message)
    }

    fn control(&mut self, message: &Message) -> Result<(), Error> {
        if message.status != Some(StatusCode::IDLE_HEARTBEAT) {
            return Err(broken(message.description.as_deref().unwrap_or("a stray message arrived")));
        }
        let header = |name: &str| message.headers.as_ref()?.get(name).map(async_nats::HeaderValue::as_str);
        if let Some(reply) = message.reply.as_deref().or_else(|| header("Nats-Consumer-Stalled")) {
            self.flow_control_reply = Some(reply.to_owned());
        } else if let Some(sent) = header("Nats-Last-Consumer").and_then(|count| count.parse().ok()) {
            self.progress.idle(sent)?;
        }
        Ok(())
    }

    /// Only once the backlog is read. The server asks with half its window unread, so an earlier reply would double that.
    async fn send_flow_control_reply(&mut self) -> Result<(), Error> {
        if let Some(subject) = self.flow_control_reply.as_ref().filter(|_| self.messages.is_read()).cloned() {
            let connection = &self.connection;
            self.reply_denial = connection.denial_of(&subject).boxed();
            connection.client().publish(subject, Bytes::new()).await.map_err(broken)?;
            self.flow_control_reply = None;
        }
        Ok(())
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("bucket", &self.bucket).field("progress", &self.progress).finish_non_exhaustive()
    }
}

/// Returns how many entries the snapshot has.
async fn create_consumer(
    connection: &Connection,
    bucket: &BucketName,
    filter: &str,
    pace: Pace,
    inbox: &str,
) -> Result<u64, Error> {
    #[derive(Deserialize)]
    struct Created {
        num_pending: u64,
        delivered: Delivered,
    }
    #[derive(Deserialize)]
    struct Delivered {
        consumer_seq: u64,
    }

    let nanos = |duration: Duration| i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX);
    let (stream, filter) = (bucket.stream(), bucket.subject(filter));
    let name = format!("splitkey-{:016x}", rand::random::<u64>());
    let config = json!({
        "name": name,
        "filter_subject": filter,
        "deliver_subject": inbox,
        "deliver_policy": "last_per_subject",
        "ack_policy": "none",
        "max_deliver": 1,
        "flow_control": pace.flow_control,
        "idle_heartbeat": nanos(pace.heartbeat),
        "inactive_threshold": nanos(pace.inactive_threshold),
        "num_replicas": 1,
        "mem_storage": true,
    });
    let operation = format!("CONSUMER.CREATE.{stream}.{name}.{filter}");
    match connection.api::<Created>(&operation, &json!({"stream_name": stream, "config": config})).await {
        Ok(created) => Ok(created.num_pending.saturating_add(created.delivered.consumer_seq)),
        // The consumer's name is new at each attempt, so it is left out to let callers recognise a repeated error.
        Err(error) => Err(error.reworded(|message| message.replace(&name, "*"))),
    }
}

fn broken(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the watch of the bucket broke: {cause}"))
}

/// What a delivered message's reply subject says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Delivery {
    revision: Revision,
    /// Its place among this consumer's messages, from 1.
    number: u64,
    pending: u64,
}

impl Delivery {
    /// Reads `$JS.ACK.[<domain>.<account>.]<stream>.<consumer>.<tries>.<revision>.<number>.<time>.<pending>[...]`.
    fn parse(reply: &str) -> Option<Self> {
        let tokens: Vec<_> = reply.strip_prefix("$JS.ACK.")?.split('.').collect();
        let ([_, _, _, revision, number, _, pending] | [_, _, _, _, _, revision, number, _, pending, ..]) = tokens[..]
        else {
            return None;
        };
        let revision = Revision::new(revision.parse().ok()?);
        Some(Self { revision, number: number.parse().ok()?, pending: pending.parse().ok()? })
    }
}

/// Notices gaps, and the end of the snapshot.
#[derive(Debug)]
struct Progress {
    received: u64,
    phase: Phase,
}

#[derive(Debug, PartialEq, Eq)]
enum Phase {
    Snapshot { size: u64, had_heartbeat: bool },
    SnapshotEnded,
    Changes,
}

impl Progress {
    fn new(size: u64) -> Self {
        Self {
            received: 0,
            phase: if size == 0 { Phase::SnapshotEnded } else { Phase::Snapshot { size, had_heartbeat: false } },
        }
    }

    fn deliver(&mut self, delivery: Delivery) -> Result<(), Error> {
        self.received += 1;
        self.expect_sent(delivery.number)?;
        // Counting alone would end too soon: a key that is overwritten before its turn moves to the back of the queue.
        if let Phase::Snapshot { size, .. } = self.phase {
            let ended = delivery.pending == 0 && self.received >= size;
            self.phase = if ended { Phase::SnapshotEnded } else { Phase::Snapshot { size, had_heartbeat: false } };
        }
        Ok(())
    }

    /// Takes a heartbeat. If counted entries were removed before delivery, only heartbeats show that the snapshot is
    /// over. It takes two in a row, since the first may have been sent before delivery began.
    fn idle(&mut self, sent: u64) -> Result<(), Error> {
        self.expect_sent(sent)?;
        if let Phase::Snapshot { size, had_heartbeat } = self.phase {
            self.phase =
                if had_heartbeat { Phase::SnapshotEnded } else { Phase::Snapshot { size, had_heartbeat: true } };
        }
        Ok(())
    }

    fn expect_sent(&self, sent: u64) -> Result<(), Error> {
        if sent == self.received { Ok(()) } else { Err(broken("entries were lost on the way")) }
    }

    fn take_caught_up(&mut self) -> bool {
        let ended = self.phase == Phase::SnapshotEnded;
        if ended {
            self.phase = Phase::Changes;
        }
        ended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivery(number: u64, pending: u64) -> Delivery {
        Delivery { revision: Revision::new(40 + number), number, pending }
    }

    #[test]
    fn both_forms_of_reply_subject_are_read() {
        for reply in ["$JS.ACK.s.c.1.42.2.99.7", "$JS.ACK._.a.s.c.1.42.2.99.7", "$JS.ACK.hub.a.s.c.1.42.2.99.7.x"] {
            assert_eq!(Delivery::parse(reply), Some(delivery(2, 7)), "{reply}");
        }
        assert_eq!(Delivery::parse("$JS.FC.s.c.x"), None);
    }

    #[test]
    fn the_snapshot_outlasts_its_count_while_entries_are_pending() {
        let mut progress = Progress::new(2);
        let ends = [(1, 2), (2, 1), (3, 0), (4, 0)].map(|(number, pending)| {
            progress.deliver(delivery(number, pending)).unwrap();
            progress.take_caught_up()
        });
        assert_eq!(ends, [false, false, true, false]);
    }

    #[test]
    fn two_heartbeats_end_a_snapshot_whose_entries_vanished() {
        let mut progress = Progress::new(5);
        let ends = [0; 3].map(|sent| progress.idle(sent).map(|()| progress.take_caught_up()).unwrap());
        assert_eq!(ends, [false, true, false]);
    }

    #[test]
    fn a_gap_shows_in_the_next_entry_or_heartbeat() {
        assert!(Progress::new(2).deliver(delivery(2, 0)).is_err());
        assert!(Progress::new(0).idle(1).is_err());
    }
}
