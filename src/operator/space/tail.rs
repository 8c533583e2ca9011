//! A bucket's entries in order, from a consumer or by polling.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::v1alpha1::WatchMode;
use crate::contract::Revision;
use crate::store::{Bucket, Entry, Error, ErrorKind, Feed, FeedEvent};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) enum Tail {
    Consumer(Box<Feed>),
    Poll(Poller),
}

pub(super) struct Poller {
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
    pub(super) async fn open(bucket: &Bucket, mode: WatchMode) -> Result<Self, Error> {
        Ok(match mode {
            WatchMode::Consumer => Self::Consumer(Box::new(bucket.feed(">").await?)),
            WatchMode::Poll => Self::Poll(Poller {
                bucket: bucket.clone(),
                losses: losses(bucket),
                read_to: Revision::NONE,
                unread: VecDeque::new(),
                next_poll: None,
                caught_up: false,
            }),
        })
    }

    pub(super) async fn next(&mut self) -> Result<FeedEvent, Error> {
        match self {
            Self::Consumer(feed) => feed.next().await,
            Self::Poll(poller) => poller.next().await,
        }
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
