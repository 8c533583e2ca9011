//! A bucket's entries in order, from a consumer or by polling.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::bucket::Bucket;
use super::entry::Entry;
use super::error::{Error, ErrorKind};
use super::feed::{Feed, FeedEvent};
use crate::contract::Revision;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum Tail {
    Consumer(Box<Feed>),
    Poll(Poller),
}

pub(crate) struct Poller {
    bucket: Bucket,
    /// How often the connection had been lost when the snapshot began.
    losses: u64,
    read_to: Revision,
    unread: VecDeque<Entry>,
    /// `None` until the snapshot is whole.
    next_poll: Option<Instant>,
    caught_up: bool,
}

impl Tail {
    /// Reads the whole bucket from the stream's leader, one request for each entry, and then asks again once a second.
    pub(crate) fn poll(bucket: &Bucket) -> Self {
        Self::Poll(Poller {
            bucket: bucket.clone(),
            losses: losses(bucket),
            read_to: Revision::NONE,
            unread: VecDeque::new(),
            next_poll: None,
            caught_up: false,
        })
    }

    pub(crate) fn is_polling(&self) -> bool {
        matches!(self, Self::Poll(_))
    }

    /// Waits for the next event. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Result<FeedEvent, Error> {
        match self {
            Self::Consumer(feed) => feed.next().await,
            Self::Poll(poller) => poller.next().await,
        }
    }
}

impl From<Feed> for Tail {
    fn from(feed: Feed) -> Self {
        Self::Consumer(Box::new(feed))
    }
}

impl Poller {
    async fn next(&mut self) -> Result<FeedEvent, Error> {
        loop {
            if let Some(entry) = self.unread.pop_front() {
                self.read_to = entry.revision;
                return Ok(FeedEvent::Entry(entry));
            }
            if let Some(due) = self.next_poll {
                if !std::mem::replace(&mut self.caught_up, true) {
                    return Ok(FeedEvent::CaughtUp);
                }
                tokio::time::sleep_until(due).await;
            }
            let batch = self.bucket.poll(self.read_to).await?;
            // A server that was back between two polls may hold less than it did, under revisions that were read.
            if losses(&self.bucket) != self.losses {
                return Err(Error::new(ErrorKind::Unavailable, "the connection to NATS was lost"));
            }
            // A poll stops short only at the end of the stream, and a busy worker may never leave one empty.
            if !Bucket::fills_a_poll(&batch) {
                self.next_poll = Some(Instant::now() + POLL_INTERVAL);
            }
            self.unread = batch.into();
        }
    }
}

fn losses(bucket: &Bucket) -> u64 {
    bucket.connection().link_changes().borrow().losses
}
