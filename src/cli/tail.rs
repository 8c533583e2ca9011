//! Follows part of a bucket, by a consumer or by polling.

use std::collections::BTreeMap;
use std::time::Duration;

use super::nats::Access;
use crate::contract::{Kind, ParsedKey, RecordKey, Revision};
use crate::store::{Entry, Error, Feed, FeedEvent};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The last entry of each key, tombstones too.
pub(super) type Snapshot = BTreeMap<String, Entry>;

/// Each has the filter that `splitkey grants reader` allows for it.
pub(super) enum Extent {
    Bucket,
    Kind(Kind),
    Record(RecordKey),
}

impl Extent {
    fn holds(&self, entry: &Entry) -> bool {
        match self {
            Self::Bucket => true,
            Self::Kind(kind) => ParsedKey::of(kind, &entry.key).is_some(),
            Self::Record(key) => key.part_of(&entry.key).is_some(),
        }
    }
}

pub(super) struct Tail<'a> {
    access: &'a Access,
    extent: &'a Extent,
    position: Position,
}

enum Position {
    Feed(Box<Feed>),
    PolledThrough(Revision),
}

impl<'a> Tail<'a> {
    pub(super) async fn open(access: &'a Access, extent: &'a Extent) -> Result<(Self, Snapshot), Error> {
        let bucket = &access.bucket;
        let position = match extent {
            _ if access.polls => Position::PolledThrough(Revision::NONE),
            Extent::Bucket => Position::Feed(bucket.feed(">").await?.into()),
            Extent::Kind(kind) => Position::Feed(bucket.feed(&kind.pattern()).await?.into()),
            Extent::Record(key) => Position::Feed(bucket.record_feed(key).await?.into()),
        };
        let (mut tail, mut snapshot) = (Self { access, extent, position }, Snapshot::new());
        while let Some(entries) = tail.read().await? {
            snapshot.extend(entries.into_iter().map(|entry| (entry.key.clone(), entry)));
        }
        Ok((tail, snapshot))
    }

    /// Waits for later entries.
    pub(super) async fn next(&mut self) -> Result<Vec<Entry>, Error> {
        loop {
            match self.read().await? {
                Some(entries) => return Ok(entries),
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// `None` on catching up.
    async fn read(&mut self) -> Result<Option<Vec<Entry>>, Error> {
        let mut entries = match &mut self.position {
            Position::Feed(feed) => {
                let FeedEvent::Entry(entry) = feed.next().await? else { return Ok(None) };
                vec![entry]
            }
            Position::PolledThrough(revision) => {
                let entries = self.access.bucket.poll(*revision).await?;
                let Some(last) = entries.last() else { return Ok(None) };
                *revision = last.revision;
                entries
            }
        };
        entries.retain(|entry| self.extent.holds(entry));
        Ok(Some(entries))
    }
}
