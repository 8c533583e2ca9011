//! Reading the bucket: a snapshot, then deltas, each message checked before it reaches the view.

use bytes::Bytes;

use super::config::FEED_TIMEOUT;
use super::state::feed::{Checked, Feed};
use super::view::View;
use super::{Action, Member, Notice, Problem};
use crate::replication::protocol::wire::{Dropped, Message};
use crate::replication::protocol::{Body, Entry, Key, Lease, Path};

/// A message as NATS delivers it.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) key: String,
    pub(crate) sequence: u64,
    /// `None` for the marker of a removed key.
    pub(crate) value: Option<Bytes>,
}

impl Member {
    /// A new feed has begun, and will deliver the last message of every key.
    pub(crate) fn feed_opened(&mut self) {
        self.feed = Feed::Snapshot(Vec::new());
    }

    /// The feed has ended. It must not be resumed, since tombstones may have come and gone in the gap.
    pub(crate) fn feed_closed(&mut self) {
        self.feed = Feed::Closed;
    }

    pub(crate) fn receive(&mut self, stored: Stored) {
        self.check_feed();
        let key: Option<Key> = stored.key.parse().ok();
        let verify = |bytes| {
            Message::verify(&bytes, key.as_ref().ok_or(Dropped::Malformed)?, &self.config.scope, &self.config.roster)
        };
        let checked = Checked { message: stored.value.map(verify).transpose(), key, sequence: stored.sequence };
        match &mut self.feed {
            Feed::Closed => {}
            Feed::Snapshot(messages) => messages.push(checked),
            Feed::Live { .. } => self.receive_delta(checked),
        }
    }

    /// The snapshot is complete.
    pub(crate) fn caught_up(&mut self) {
        let Feed::Snapshot(messages) = std::mem::take(&mut self.feed) else { return };
        let last = messages.iter().rfind(|checked| checked.key == Some(Key::Lease));
        let lease = last.and_then(|checked| match &checked.message {
            Ok(Some(Message { body: Body::Lease(lease), .. })) => Some(lease.clone()),
            _ => None,
        });
        (self.view, self.election.held_by_outsider) = (View::default(), false);
        for checked in messages {
            self.apply_to_view(checked, lease.as_ref());
        }
        self.feed = Feed::Live { echoed: self.now.uptime };
        self.notify(Notice::Snapshot);
        self.lease_changed();
    }

    /// Reads the bucket again if the feed has been silent too long, since a stalled feed or a paused process may have
    /// missed tombstones.
    pub(super) fn check_feed(&mut self) {
        // A member that sends no heartbeats has none to read back.
        if self.keeps_out()
            && let Feed::Live { echoed } = &mut self.feed
        {
            *echoed = self.election.outsider_seen_at.unwrap_or_default().max(*echoed);
        }
        if matches!(self.feed, Feed::Live { echoed } if echoed + FEED_TIMEOUT < self.now.uptime) {
            self.resnapshot();
        }
    }

    pub(super) fn resnapshot(&mut self) {
        self.feed = Feed::Closed;
        self.outbox.push(Action::Resnapshot);
    }

    fn receive_delta(&mut self, mut checked: Checked) {
        let key = checked.key.clone();
        let lease = self.view.lease.clone().filter(|_| key.as_ref().is_some_and(|key| key.path().is_some()));
        if lease.is_none() && matches!(checked.message, Ok(Some(Message { body: Body::Entry(_), .. }))) {
            checked.message = Err(Dropped::NotMaster);
        }
        self.apply_to_view(checked, lease.as_ref());
        match &key {
            Some(Key::Lease) => self.lease_changed(),
            Some(Key::Entry(path)) if self.followed_lease().is_some() => self.remember(path),
            _ => {}
        }
        if let Some(path) = key.as_ref().and_then(Key::path) {
            self.requeue(path);
        }
    }

    fn apply_to_view(&mut self, Checked { key, sequence, message }: Checked, lease: Option<&Lease>) {
        self.view.sequence = sequence;
        if let Some(key) = &key {
            self.view.clear_key(key, sequence);
        }
        let inserted = message.and_then(|message| match message {
            None => Ok(()),
            Some(Message { sender, body: Body::Heartbeat(beat), .. }) => self.on_heartbeat(sender, beat),
            Some(Message { body: Body::Entry(entry), .. }) if self.is_long_deleted(&entry, lease) => {
                Err(Dropped::RolledBack)
            }
            Some(message) => self.view.insert(message, lease, &self.config.roster, self.now.uptime),
        });
        let from_outsider = matches!(inserted, Err(Dropped::UnknownSender | Dropped::Forged));
        match key {
            Some(Key::Lease) => self.election.held_by_outsider = from_outsider,
            Some(Key::Heartbeat(_)) if from_outsider && self.feed.is_live() => {
                self.election.outsider_seen_at = Some(self.now.uptime);
            }
            _ => {}
        }
        if let Err(reason) = inserted {
            // Another group's member may have the name of one of this group's. That is a clash, and no forgery.
            let is_newcomer = self.came_second() && lease.is_none();
            let is_clash = from_outsider && (is_newcomer || matches!(key, Some(Key::Heartbeat(_))));
            let reason = if is_clash { Dropped::UnknownSender } else { reason };
            self.view.invalid_keys.extend(key.filter(|key| key.path().is_some()));
            self.notify(Notice::Dropped { reason });
        }
    }

    /// Whether this is a genuine entry for an object that was deleted so long ago that the tombstone has gone.
    fn is_long_deleted(&self, entry: &Entry, lease: Option<&Lease>) -> bool {
        let ledger = &self.ledger;
        let lineage = ledger.lease.as_ref().map(|known| known.lineage);
        // Versions from different lineages cannot be compared closely enough to tell.
        let comparable = lease.is_some_and(|lease| Some(lease.lineage) == lineage && entry.commit > lease.lineage);
        comparable
            && entry.live.is_some()
            && entry.commit <= ledger.agreed.min(ledger.floor)
            && ledger.known_versions(&entry.path).is_none()
    }

    /// Updates the whole ledger from the view, after the member has begun to follow a new lease.
    pub(super) fn remember_all(&mut self) {
        if self.may_have_missed_deletions() {
            self.ledger.forget_all_but(self.view.entries().map(|entry| &entry.path));
        }
        let listed = self.view.objects().map(|(path, _)| path);
        for path in listed.chain(self.ledger.tombstones().keys()).cloned().collect::<Vec<_>>() {
            self.remember(&path);
        }
        self.ledger.reached = self.ledger.reached.max(self.view.head);
        self.ledger_changed = true;
    }

    fn remember(&mut self, path: &Path) {
        let Some(entry) = &self.view.object(path).entry else {
            let tombstone = self.ledger.tombstones().get(path);
            if tombstone.map_or(self.may_have_missed_deletions(), |deleted| deleted.version <= self.ledger.floor) {
                self.ledger.forget(path);
                self.ledger_changed = true;
            }
            return;
        };
        self.ledger_changed |= self.ledger.see(entry) || entry.commit > self.ledger.reached;
        self.ledger.reached = self.ledger.reached.max(entry.commit);
        let known_versions = self.ledger.known_versions(path).unwrap_or_default();
        if entry.provenance.version < known_versions.seen {
            self.notify(Notice::Dropped { reason: Dropped::RolledBack });
        } else if self.copies.problems.get(path) == Some(&Problem::NotOwned) {
            // Record the version now, so that if the object is labelled later, it is proposed as an edit of this
            // version.
            self.ledger.settle(path);
        } else if known_versions.settled < known_versions.seen {
            self.copies.mark_behind(path, entry.commit.revision);
        }
    }

    /// Whether tombstones may have expired unseen. If so, any object that the bucket lacks may have been deleted.
    fn may_have_missed_deletions(&self) -> bool {
        self.ledger.agreed < self.ledger.floor
    }
}
