//! Sends presence pings for as long as a watch is healthy.
//!
//! Only reading a feed shows whether it is healthy, and the program may be busy. So a task reads it, and keeps the
//! entries for the worker.

use std::collections::BTreeMap;
use std::future;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::contract::{KeyPrefix, presence};
use crate::store::{Bucket, Connection, Entry, Error, ErrorKind, Feed, FeedEvent};

/// The server logs every denied ping, so after one this many intervals pass before the next.
const INTERVALS_AFTER_DENIAL: u32 = 10;

#[derive(Clone, Debug)]
pub(super) struct Pinger {
    connection: Connection,
    subject: String,
    every: Duration,
    denial_logged: Arc<AtomicBool>,
}

impl Pinger {
    pub(super) fn new(bucket: &Bucket, prefix: &KeyPrefix, every: Duration) -> Self {
        Self {
            connection: bucket.connection().clone(),
            subject: presence::subject(bucket.name(), prefix.as_str()),
            every: presence::nearest_interval(every),
            denial_logged: Arc::default(),
        }
    }

    /// Pings until the connection is closed.
    async fn run(&self) {
        let payload = Bytes::from(presence::ping(self.every));
        loop {
            let denial = self.connection.denial_of(&self.subject);
            if self.connection.client().publish(self.subject.clone(), payload.clone()).await.is_err() {
                return;
            }
            if let Ok(error) = timeout(self.every, denial).await {
                if !self.denial_logged.swap(true, Ordering::Relaxed) {
                    warn!(%error, "presence is not reported: print this user's grants again with `splitkey grants`");
                }
                sleep(self.every * INTERVALS_AFTER_DENIAL).await;
            }
        }
    }
}

/// A feed that has caught up, and is read by a task that pings until the feed fails or this is dropped.
#[derive(Debug)]
pub(super) struct PingingFeed {
    unread: Arc<Unread>,
    task: JoinSet<Error>,
}

/// The last entry of each key, so that a busy program costs no more memory than the keys take.
#[derive(Debug, Default)]
struct Unread {
    entries: Mutex<BTreeMap<String, Entry>>,
    added: Notify,
}

impl PingingFeed {
    pub(super) fn spawn(feed: Feed, pinger: Pinger) -> Self {
        let (unread, mut task) = (Arc::<Unread>::default(), JoinSet::new());
        let for_task = unread.clone();
        task.spawn(async move {
            let pinging = async {
                pinger.run().await;
                future::pending().await
            };
            tokio::select! {
                biased;
                error = for_task.fill_from(feed) => error,
                never = pinging => never,
            }
        });
        Self { unread, task }
    }

    /// Waits for the next entry. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Result<FeedEvent, Error> {
        loop {
            if let Some((_, entry)) = self.unread.entries().pop_first() {
                return Ok(FeedEvent::Entry(entry));
            }
            tokio::select! {
                biased;
                () = self.unread.added.notified() => {}
                ended = self.task.join_next() => return Err(match ended {
                    Some(Ok(error)) => error,
                    Some(Err(error)) => Error::new(ErrorKind::Internal, format!("the presence task failed: {error}")),
                    None => Error::new(ErrorKind::Unavailable, "the watch of the bucket has ended"),
                }),
            }
        }
    }
}

impl Unread {
    async fn fill_from(&self, mut feed: Feed) -> Error {
        loop {
            match feed.next().await {
                Ok(FeedEvent::Entry(entry)) => {
                    self.entries().insert(entry.key.clone(), entry);
                    self.added.notify_one();
                }
                Ok(FeedEvent::CaughtUp) => {}
                Err(error) => return error,
            }
        }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
