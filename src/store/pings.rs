//! Receives the presence pings of a bucket's workers.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_nats::Subscriber;
use futures::StreamExt;
use futures::stream::ReadyChunks;

use super::connection::permission_denied;
use super::{Bucket, Error, ErrorKind};
use crate::contract::presence::{self, Ping};

/// The most messages that are read at one go.
const BATCH: usize = 256;
/// A link that takes longer over a request may be holding pings back too.
const ROUND_TRIP: Duration = Duration::from_secs(3);

/// A subscription to every ping for a bucket. The client renews it after a reconnect.
pub(crate) struct Pings {
    bucket: Bucket,
    messages: ReadyChunks<Subscriber>,
    subscribed: Instant,
}

impl Pings {
    pub(crate) async fn subscribe(bucket: Bucket) -> Result<Self, Error> {
        let (filter, subscribed) = (presence::filter(bucket.name()), Instant::now());
        let messages = bucket.connection().client().subscribe(filter).await;
        let messages = messages.map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))?;
        Ok(Self { bucket, messages: messages.ready_chunks(BATCH), subscribed })
    }

    /// Waits for messages, and returns the pings among them. Dropping the future loses nothing.
    ///
    /// After an error no more will come: the broker has denied the subscription, or the connection is closed.
    pub(crate) async fn next(&mut self) -> Result<Vec<Ping>, Error> {
        let (name, filter) = (self.bucket.name(), presence::filter(self.bucket.name()));
        let monitor = self.bucket.connection().monitor();
        let messages = tokio::select! {
            biased;
            _ = monitor.subscription_denial(|denied| denied.subject == filter && denied.at >= self.subscribed) => {
                return Err(permission_denied("subscribe", &filter));
            }
            messages = self.messages.next() => messages,
        };
        let messages =
            messages.ok_or_else(|| Error::new(ErrorKind::Unavailable, "the connection to NATS is closed"))?;
        Ok(messages.iter().filter_map(|message| Ping::parse(name, &message.subject, &message.payload)).collect())
    }

    pub(crate) fn check(&self) -> PingCheck {
        PingCheck { gaps: gaps(&self.bucket), bucket: self.bucket.clone() }
    }
}

/// Tells a worker that is silent from one that cannot be heard.
pub(crate) struct PingCheck {
    bucket: Bucket,
    gaps: u64,
}

impl PingCheck {
    /// Whether every ping that was sent between the last call and this one has arrived.
    ///
    /// It asks the bucket's own server, since a leaf node that is cut off from it would still answer for itself. That
    /// answer queues behind the pings that came before it.
    pub(crate) async fn none_missed(&mut self) -> bool {
        let answered = matches!(tokio::time::timeout(ROUND_TRIP, self.bucket.info()).await, Ok(Ok(_)));
        let before = std::mem::replace(&mut self.gaps, gaps(&self.bucket));
        answered && before == self.gaps
    }
}

fn gaps(bucket: &Bucket) -> u64 {
    bucket.connection().monitor().gaps.load(Ordering::Relaxed)
}
