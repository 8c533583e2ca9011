//! The states of a worker's watch.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::presence::{Pinger, PingingFeed};
use crate::store::{Connection, Error, Feed, FeedEvent, Link};

/// How long a link that is down gets to come up, before the worker says so and turns to what it remembers.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum Watch {
    Closed(Retry),
    Snapshot(Feed),
    Current(Changes),
}

/// When to open the next watch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retry {
    at: Instant,
    /// The link as it was when the last watch failed.
    link: Link,
}

/// A feed whose snapshot has been read.
#[derive(Debug)]
pub(super) enum Changes {
    Direct(Feed),
    Pinging(PingingFeed),
}

impl Retry {
    pub(super) fn after(delay: Duration, connection: &Connection) -> Self {
        Self { at: Instant::now() + delay, link: *connection.link_changes().borrow() }
    }

    /// Waits until it is time. A new link ends the wait early, as reconnecting has had a random pause of its own.
    pub(super) async fn wait(self, connection: &Connection) {
        let mut link = connection.link_changes();
        timeout_at(self.at, link.wait_for(|link| link.connected && *link != self.link)).await.ok();
        connection.await_link(CONNECT_TIMEOUT.saturating_sub(self.at.elapsed())).await;
    }
}

impl Changes {
    pub(super) fn new(feed: Feed, pinger: Option<Pinger>) -> Self {
        match pinger {
            Some(pinger) => Self::Pinging(PingingFeed::spawn(feed, pinger)),
            None => Self::Direct(feed),
        }
    }

    pub(super) async fn next(&mut self) -> Result<FeedEvent, Error> {
        match self {
            Self::Direct(feed) => feed.next().await,
            Self::Pinging(feed) => feed.next().await,
        }
    }
}
