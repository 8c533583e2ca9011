use std::time::Duration;

use super::decode::{as_json, as_status, torn};
use super::{Bucket, Error, ErrorKind, Feed, FeedEvent};
use crate::contract::{Merged, Part, RecordKey, WatchAction, WatchInput, WatchState};

/// One split record as it is, and then after each change. [`Records::watch`](super::Records::watch) opens one.
#[derive(Debug)]
pub struct RecordWatch {
    bucket: Bucket,
    key: RecordKey,
    reconnect_timeout: Duration,
    resync_budget: u32,
    /// `None` between two consumers.
    feed: Option<Feed>,
    state: WatchState,
    ending: Option<Result<(), Error>>,
}

impl RecordWatch {
    pub(super) async fn open(
        bucket: Bucket,
        key: RecordKey,
        reconnect_timeout: Duration,
        budget: u32,
    ) -> Result<Self, Error> {
        let feed = Some(bucket.record_feed(&key).await?);
        Ok(Self {
            bucket,
            key,
            reconnect_timeout,
            resync_budget: budget,
            feed,
            state: WatchState::default(),
            ending: None,
        })
    }

    /// The next view of the record, or `None` once its spec is deleted. While the record does not exist, this waits.
    /// After a break the watch starts over, so a view may come twice. Dropping the future loses nothing.
    ///
    /// # Errors
    /// [`FailedPrecondition`](ErrorKind::FailedPrecondition) for a status with no spec,
    /// [`Internal`](ErrorKind::Internal) for a half that cannot be read, and [`Unavailable`](ErrorKind::Unavailable)
    /// when starting over does not help. Every later call ends in the same way.
    pub async fn next(&mut self) -> Result<Option<Merged>, Error> {
        if let Some(ending) = &self.ending {
            return ending.clone().map(|()| None);
        }
        let next = self.advance().await;
        if !matches!(next, Ok(Some(_))) {
            (self.feed, self.ending) = (None, Some(next.clone().map(drop)));
        }
        next
    }

    async fn advance(&mut self) -> Result<Option<Merged>, Error> {
        loop {
            let event = match self.feed().await?.next().await {
                Ok(event) => event,
                Err(error) => {
                    self.resync(&error.to_string())?;
                    continue;
                }
            };
            match self.input_for(event)?.map_or(WatchAction::Wait, |input| self.state.apply(input)) {
                WatchAction::Wait => {}
                WatchAction::Emit(record) => return Ok(Some(record)),
                WatchAction::End => return Ok(None),
                WatchAction::Torn => return Err(torn(&self.key)),
                WatchAction::Resync => self.resync("its status answers a later spec than the bucket holds")?,
            }
        }
    }

    async fn feed(&mut self) -> Result<&mut Feed, Error> {
        let feed = if let Some(feed) = self.feed.take() {
            feed
        } else {
            // If the link stays down, opening the feed says so.
            self.bucket.connection().await_link(self.reconnect_timeout).await;
            self.bucket.record_feed(&self.key).await?
        };
        Ok(self.feed.insert(feed))
    }

    fn input_for(&self, event: FeedEvent) -> Result<Option<WatchInput>, Error> {
        let FeedEvent::Entry(entry) = event else { return Ok(Some(WatchInput::EndOfSnapshot)) };
        Ok(match self.key.part_of(&entry.key) {
            Some(Part::Spec) => Some(WatchInput::Spec(as_json(&entry)?)),
            Some(Part::Status) => {
                Some(WatchInput::Status(as_json(&entry)?.map(|stored| as_status(&entry.key, stored)).transpose()?))
            }
            Some(Part::Atomic) | None => None,
        })
    }

    fn resync(&mut self, cause: &str) -> Result<(), Error> {
        self.feed = None;
        if self.state.resync(self.resync_budget) {
            return Ok(());
        }
        let message = format!("gave up watching {} after {} resyncs: {cause}", self.key, self.resync_budget);
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}
