//! Looks a key up with no more than a single device's grants, which allow no leader read.

use async_nats::HeaderMap;
use bytes::Bytes;

use crate::contract::Revision;
use crate::store::feed::Pace;
use crate::store::{Bucket, Entry, Error, ErrorKind, FeedEvent};

/// A revision that no key reaches, and that the server can still parse.
const UNREACHABLE: Revision = Revision::new((1 << 53) - 1);

/// A key's revision, learnt from the refusal of a write that cannot succeed. It stores nothing and needs no consumer.
pub(super) async fn probe_revision(bucket: &Bucket, key: &str) -> Option<Revision> {
    revision_in(&bucket.write_entry(key, UNREACHABLE, HeaderMap::new(), Bytes::new()).await.err()?)
}

/// The key's revision, if a refused write names it. The server gives it only in words, so callers must be able to do
/// without it.
pub(super) fn revision_in(refusal: &Error) -> Option<Revision> {
    let message = (refusal.kind() == ErrorKind::Conflict).then(|| refusal.to_string())?;
    let (_, rest) = message.rsplit_once("wrong last sequence: ")?;
    rest.split(' ').next()?.parse().ok().map(Revision::new)
}

/// A key's last entry, through a short-lived consumer on exactly that key.
pub(super) async fn read_entry(bucket: &Bucket, key: &str) -> Result<Option<Entry>, Error> {
    let (mut feed, mut last) = (bucket.paced_feed(key, Pace::SINGLE).await?, None);
    while let FeedEvent::Entry(entry) = feed.next().await? {
        last = Some(entry);
    }
    Ok(last)
}
