//! What the bucket holds, once everything that does not belong there has been dropped.
//!
//! The view mirrors the bucket: a dropped message has still overwritten its key, so the key counts as empty, and the
//! members repair it as they would any other loss.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::replication::protocol::wire::{Dropped, Message};
use crate::replication::protocol::{
    BlobId, Body, Change, Entry, Key, Kind, Lease, MemberName, Path, Payload, Proposal, Roster, SealingPublicKey,
    Unreadable, Verdict, Version,
};

/// What is under a member's proposal key.
#[derive(Debug)]
pub(super) enum ProposalKey {
    Proposed { proposal: Proposal, attachment: Bytes, sequence: u64, since: Duration },
    Refused { verdict: Verdict, since: Duration },
}

/// Everything that the bucket holds about one object.
#[derive(Debug, Default)]
pub(super) struct ObjectKeys {
    pub(super) entry: Option<Entry>,
    pub(super) attachment: Bytes,
    pub(super) proposals: BTreeMap<MemberName, ProposalKey>,
    /// Each chunk, and when it arrived.
    pub(super) chunks: BTreeMap<(BlobId, u16), (Bytes, Duration)>,
}

impl ObjectKeys {
    /// The version of the entry, or the one before every other.
    pub(super) fn version(&self) -> Version {
        self.entry.as_ref().map(|entry| entry.provenance.version).unwrap_or_default()
    }

    /// The size of the entry's content.
    fn size(&self) -> usize {
        self.entry.as_ref().and_then(|entry| entry.live.as_ref()).map_or(0, |live| live.payload.size(&self.attachment))
    }

    /// By how much the group would grow if this took the entry's place.
    pub(super) fn growth(&self, payload: Option<&Payload>, attachment: &Bytes) -> usize {
        payload.map_or(0, |payload| payload.size(attachment).saturating_sub(self.size()))
    }

    /// The bytes of a payload that came with `attachment`.
    pub(super) fn bytes(&self, payload: &Payload, attachment: &Bytes) -> Result<Bytes, Unreadable> {
        let Some(chunks) = self.chunks_of(payload) else { return Ok(attachment.clone()) };
        Ok(chunks.collect::<Option<Vec<_>>>().ok_or(Unreadable::Incomplete)?.concat().into())
    }

    /// Whether the entry is live but a master with this sealing key cannot read it.
    pub(super) fn is_damaged_for(&self, master: &SealingPublicKey) -> bool {
        let Some(Entry { path, live: Some(listing), .. }) = &self.entry else { return false };
        let incomplete = self.chunks_of(&listing.payload).is_some_and(|mut chunks| chunks.any(|chunk| chunk.is_none()));
        incomplete || (path.kind() == Kind::Secret && !listing.payload.is_sealed_to(master))
    }

    /// Whether the holder of `lease` still has to decide a proposal. One that the entry has superseded is closed. So is
    /// one made to an earlier master, since NATS could be replaying it.
    pub(super) fn is_open(&self, proposal: &Proposal, lease: &Lease, master: &SealingPublicKey) -> bool {
        let undecided = match &proposal.change {
            Change::Edit { base } => *base >= self.version(),
            Change::Restore(lost) if lost.version == self.version() => self.is_damaged_for(master),
            Change::Restore(lost) => lost.version > self.version(),
        };
        undecided && (proposal.at.epoch, proposal.at.term) == (lease.at.epoch, lease.at.term)
    }

    /// Whether the entry or a proposal needs this blob.
    pub(super) fn refers_to(&self, blob: BlobId) -> bool {
        let committed = self.entry.iter().filter_map(|entry| Some(&entry.live.as_ref()?.payload));
        let proposed = self.proposals.values().filter_map(|stored| match stored {
            ProposalKey::Proposed { proposal, .. } => proposal.payload.as_ref(),
            ProposalKey::Refused { .. } => None,
        });
        committed.chain(proposed).any(|payload| payload.blob().is_some_and(|(id, _)| id == blob))
    }

    fn chunks_of(&self, payload: &Payload) -> Option<impl Iterator<Item = Option<&[u8]>>> {
        let (blob, count) = payload.blob()?;
        Some((0..count).map(move |index| self.chunks.get(&(blob, index)).map(|(bytes, _)| bytes.as_ref())))
    }

    fn is_empty(&self) -> bool {
        self.entry.is_none() && self.proposals.is_empty() && self.chunks.is_empty()
    }
}

/// Counts and a digest of the entries, kept up to date as they come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) config_maps: usize,
    pub(super) secrets: usize,
    pub(super) tombstones: usize,
    pub(super) bytes: usize,
    /// Of the live entries' paths and commits, in any order.
    pub(super) digest: [u8; 16],
}

impl Totals {
    fn count(&mut self, entry: &Entry, change: isize) {
        let counter = match (&entry.live, entry.path.kind()) {
            (None, _) => &mut self.tombstones,
            (Some(_), Kind::ConfigMap) => &mut self.config_maps,
            (Some(_), Kind::Secret) => &mut self.secrets,
        };
        *counter = counter.saturating_add_signed(change);
        if entry.live.is_some() {
            let hash = Sha256::digest(format!("{} {}", entry.path, entry.commit));
            self.digest.iter_mut().zip(hash).for_each(|(byte, other)| *byte ^= other);
        }
    }
}

/// The bucket as of the last message read.
#[derive(Debug, Default)]
pub(super) struct View {
    pub(super) lease: Option<Lease>,
    /// The stream sequence of whatever is under the lease's key: the fence, and the pin for taking it.
    pub(super) lease_sequence: u64,
    /// The stream sequence of the last message.
    pub(super) sequence: u64,
    /// The last commit or lease. Each commit must be above it.
    pub(super) head: Version,
    pub(super) revision: u64,
    pub(super) totals: Totals,
    /// Keys of objects whose last message was dropped.
    pub(super) invalid_keys: BTreeSet<Key>,
    objects: BTreeMap<Path, ObjectKeys>,
}

impl View {
    pub(super) fn object(&self, path: &Path) -> &ObjectKeys {
        static EMPTY: ObjectKeys =
            ObjectKeys { entry: None, attachment: Bytes::new(), proposals: BTreeMap::new(), chunks: BTreeMap::new() };
        self.objects.get(path).unwrap_or(&EMPTY)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = (&Path, &ObjectKeys)> {
        self.objects.iter()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.objects.values().filter_map(|object| object.entry.as_ref())
    }

    /// Notes that the message at `sequence` has replaced whatever was under `key`.
    pub(super) fn clear_key(&mut self, key: &Key, sequence: u64) {
        self.invalid_keys.remove(key);
        if *key == Key::Lease {
            (self.lease, self.lease_sequence) = (None, sequence);
        }
        let Some((path, object)) = key.path().and_then(|path| Some((path, self.objects.get_mut(path)?))) else {
            return;
        };
        match key {
            Key::Entry(_) => {
                self.totals.bytes -= object.size();
                object.entry.take().into_iter().for_each(|entry| self.totals.count(&entry, -1));
            }
            Key::Proposal(member, _) => drop(object.proposals.remove(member)),
            Key::Chunk(_, blob, index) => drop(object.chunks.remove(&(*blob, *index))),
            Key::Lease | Key::Heartbeat(_) => {}
        }
        if object.is_empty() {
            self.objects.remove(path);
        }
    }

    /// Adds a message under its cleared key, if its sender had the right to send it and it is in order.
    ///
    /// `authority` is the lease to judge a commit by. In a snapshot that is the lease at its end, which lists the terms
    /// before it; and when a snapshot has no lease, any member that could have been master is believed.
    pub(super) fn insert(
        &mut self,
        message: Message,
        authority: Option<&Lease>,
        roster: &Roster,
        now: Duration,
    ) -> Result<(), Dropped> {
        let Message { sender, body, attachment } = message;
        if matches!(body, Body::Lease(_) | Body::Entry(_) | Body::Verdict(_) | Body::Chunk(_))
            && roster.is_read_only(&sender)
        {
            return Err(Dropped::ReadOnly);
        }
        match body {
            Body::Lease(lease) if lease.holder != sender => return Err(Dropped::NotMaster),
            Body::Lease(lease) if lease.at.epoch < self.head.epoch => return Err(Dropped::Replayed),
            Body::Lease(lease) => {
                self.advance(lease.at);
                self.lease = Some(lease);
            }
            Body::Entry(entry) => {
                self.check(&entry, &sender, authority, roster)?;
                self.advance(entry.commit);
                self.totals.count(&entry, 1);
                let object = self.objects.entry(entry.path.clone()).or_default();
                (object.entry, object.attachment) = (Some(entry), attachment);
                self.totals.bytes += object.size();
            }
            Body::Proposal(proposal) => {
                let proposals = &mut self.objects.entry(proposal.path.clone()).or_default().proposals;
                proposals.insert(
                    sender,
                    ProposalKey::Proposed { proposal, attachment, sequence: self.sequence, since: now },
                );
            }
            Body::Verdict(verdict) if !was_master(&sender, verdict.at, authority) => return Err(Dropped::NotMaster),
            Body::Verdict(verdict) => {
                let proposals = &mut self.objects.entry(verdict.path.clone()).or_default().proposals;
                proposals.insert(verdict.proposer.clone(), ProposalKey::Refused { verdict, since: now });
            }
            Body::Chunk(chunk) => {
                self.objects.entry(chunk.path).or_default().chunks.insert((chunk.blob, chunk.index), (attachment, now));
            }
            Body::Heartbeat(_) => {}
        }
        Ok(())
    }

    fn check(&self, entry: &Entry, sender: &MemberName, lease: Option<&Lease>, roster: &Roster) -> Result<(), Dropped> {
        let Entry { commit, provenance, .. } = entry;
        if provenance.version > *commit {
            Err(Dropped::Malformed)
        } else if *commit <= self.head {
            Err(Dropped::Replayed)
        } else if !was_master(sender, *commit, lease) {
            Err(Dropped::NotMaster)
        } else if provenance.version == *commit && roster.is_read_only(&provenance.origin) {
            // Only a new version is refused. What a member wrote before it became read-only may be restored by a
            // writer, under a later commit.
            Err(Dropped::ReadOnly)
        } else {
            Ok(())
        }
    }

    fn advance(&mut self, to: Version) {
        self.head = self.head.max(to);
        self.revision = self.revision.max(to.revision);
    }
}

/// Whether `sender` was the master at `position`, as far as `lease` remembers.
fn was_master(sender: &MemberName, position: Version, lease: Option<&Lease>) -> bool {
    let term = lease.and_then(|lease| lease.terms().find(|term| term.epoch <= position.epoch));
    term.is_none_or(|term| (term.epoch, term.id, &term.holder) == (position.epoch, position.term, sender))
}
