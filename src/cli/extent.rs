//! The part of a bucket that a command is about.

use std::collections::BTreeMap;

use super::nats::Access;
use crate::contract::{Kind, ParsedKey, RecordKey};
use crate::store::{self, Entry, Error, FeedEvent};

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

/// A tail of the bucket, narrowed to an extent.
pub(super) struct Tail<'a> {
    extent: &'a Extent,
    tail: store::Tail,
}

impl<'a> Tail<'a> {
    pub(super) async fn open(access: &Access, extent: &'a Extent) -> Result<(Self, Snapshot), Error> {
        let bucket = &access.bucket;
        let mut tail = match extent {
            _ if access.polls => store::Tail::poll(bucket),
            Extent::Bucket => bucket.feed(">").await?.into(),
            Extent::Kind(kind) => bucket.feed(&kind.pattern()).await?.into(),
            Extent::Record(key) => bucket.record_feed(key).await?.into(),
        };
        let mut snapshot = Snapshot::new();
        while let FeedEvent::Entry(entry) = tail.next().await? {
            snapshot.extend(extent.holds(&entry).then(|| (entry.key.clone(), entry)));
        }
        Ok((Self { extent, tail }, snapshot))
    }

    /// Waits for the next entry.
    pub(super) async fn next(&mut self) -> Result<Entry, Error> {
        loop {
            if let FeedEvent::Entry(entry) = self.tail.next().await?
                && self.extent.holds(&entry)
            {
                return Ok(entry);
            }
        }
    }
}
