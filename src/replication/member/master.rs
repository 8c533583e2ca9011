//! The master's duties: deciding proposals, sealing Secrets to the current members, and keeping the bucket bounded.

use std::cmp::Reverse;
use std::time::Duration;

use bytes::Bytes;

use super::config::FEED_TIMEOUT;
use super::state::master::{EntryType, Sent};
use super::view::ProposalKey;
use super::{Guard, LocalCopy, Member};
use crate::replication::protocol::{
    Body, Change, Entry, Key, Kind, Lease, Listing, MemberName, Path, Proposal, Provenance, Reason, Verdict, Version,
    policy,
};

/// How often the master looks for what has expired.
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// The least age at which a tombstone expires. It is above the feed's timeout, so a member with a live feed cannot have
/// missed one.
const MIN_TOMBSTONE_AGE: Duration = FEED_TIMEOUT.saturating_mul(2);
/// How long a chunk may wait for the proposal that it belongs to.
const CHUNK_GRACE: Duration = Duration::from_mins(2);

/// How long the master leaves a decided proposal for its member to remove.
const PROPOSAL_GRACE: Duration = Duration::from_mins(1);

impl Member {
    pub(super) fn run_master_duties(&mut self) {
        let Some(lease) = self.followed_lease().filter(|_| self.is_master()).cloned() else {
            self.master.unconfirmed.clear();
            return self.master.due.clear();
        };
        if self.outbox.is_busy(&Key::Lease) {
            return;
        }
        let recipients = self.recipients();
        if self.master.recipients != recipients {
            self.master.recipients = recipients;
            self.master.due.extend(self.view.objects().map(|(path, _)| path.clone()));
        }
        if self.now.uptime >= self.master.next_sweep {
            self.sweep(&lease);
        }
        if self.master.floor > lease.floor {
            // Rewriting the lease changes its sequence and would fail the commits in flight, so wait for those first.
            if self.outbox.fenced().next().is_none() {
                let at = Version { revision: self.last_revision(), ..lease.at };
                self.write_lease(Lease { at, floor: self.master.floor, ..lease });
            }
            return;
        }
        while self.outbox.has_room()
            && self.is_master()
            && let Some(path) = self.master.due.pop_first()
        {
            self.reconcile_entry(&path, &lease);
        }
    }

    fn reconcile_entry(&mut self, path: &Path, lease: &Lease) {
        if self.outbox.is_busy(&Key::Entry(path.clone())) {
            return;
        }
        let seen = self.ledger.known_versions(path).unwrap_or_default().seen;
        if self.master.unconfirmed.remove(path).is_some_and(|sent| seen < sent.version) {
            // NATS took the commit and did not show it. Others may have it, so this term's proposals cannot be judged.
            return self.election.mark_uncertain();
        }
        let commit = Version { revision: self.last_revision() + 1, ..lease.at };
        if let Some((proposer, proposal, attachment)) = self.next_proposal(path, lease) {
            match self.decide(&proposer, &proposal, &attachment, commit) {
                Ok(entry) => self.commit(entry, attachment),
                Err(reason) => {
                    let verdict =
                        Verdict { path: proposal.path, proposer, at: lease.at, about: proposal.about, reason };
                    self.write_fenced(Body::Verdict(verdict), Bytes::new());
                }
            }
            return;
        }
        let object = self.view.object(path);
        match &object.entry {
            Some(entry @ Entry { live: None, .. }) if entry.commit <= lease.floor => {
                self.remove_fenced(Key::Entry(path.clone()));
            }
            Some(entry @ Entry { live: Some(listing), provenance, .. })
                if path.kind() == Kind::Secret && !listing.payload.is_sealed_to_exactly(&self.master.recipients) =>
            {
                let (binding, keys) = (self.config.binding(path, provenance.version), &self.config.sealing);
                // If this member cannot open it, one that has a copy will restore it.
                if let Ok(payload) =
                    listing.payload.reseal(binding, keys, provenance.version, &self.master.recipients, &mut self.rng)
                {
                    let live = Some(Listing { payload, source: listing.source.clone() });
                    self.commit(Entry { commit, live, ..entry.clone() }, object.attachment.clone());
                }
            }
            _ => {}
        }
    }

    /// The proposal to decide next. Restores come before edits, and otherwise the first to reach the bucket wins.
    fn next_proposal(&self, path: &Path, lease: &Lease) -> Option<(MemberName, Proposal, Bytes)> {
        let (object, own_key) = (self.view.object(path), self.config.sealing[0].public_key());
        let waiting = object.proposals.iter().filter_map(|(proposer, stored)| {
            let ProposalKey::Proposed { proposal, attachment, sequence, .. } = stored else { return None };
            let rank = match &proposal.change {
                Change::Restore(lost) => (Some(lost.version), Reverse(sequence)),
                Change::Edit { .. } => (None, Reverse(sequence)),
            };
            // A deletion waits for room, which the next sweep makes.
            let no_room = proposal.payload.is_none() && self.is_full(EntryType::Tombstone);
            let answered = self.outbox.is_busy(&Key::Proposal(proposer.clone(), path.clone()));
            let ready = object.is_open(proposal, lease, &own_key) && !no_room && !answered;
            ready.then_some((rank, proposer, proposal, attachment))
        });
        let (_, proposer, proposal, attachment) = waiting.max_by_key(|(rank, ..)| *rank)?;
        Some((proposer.clone(), proposal.clone(), attachment.clone()))
    }

    /// Checks an open proposal against this member's own policy, and gives the entry that carries it out.
    fn decide(
        &mut self,
        proposer: &MemberName,
        proposal: &Proposal,
        attachment: &Bytes,
        commit: Version,
    ) -> Result<Entry, Reason> {
        let (config, path, object) = (&self.config, &proposal.path, self.view.object(&proposal.path));
        let binding = config.binding(path, proposal.at);
        let open = |payload| {
            object.bytes(payload, attachment).and_then(|bytes| payload.open(&bytes, binding, &config.sealing))
        };
        let content = proposal.payload.as_ref().map(open).transpose().map_err(|_| Reason::Outdated)?;
        let source = content.as_ref().and_then(|content| content.source());
        let listing = object.entry.as_ref().and_then(|entry| entry.live.as_ref());
        let pinned_to = listing.and_then(|listing| listing.source.as_ref());
        let is_anothers = pinned_to.is_some_and(|source| source != proposer && config.roster.get(source).is_some());
        let provenance = match &proposal.change {
            Change::Edit { base } if self.is_about_to_restore(path, *base) => return Err(Reason::Outdated),
            Change::Edit { base } => {
                config.roster.may_change(proposer, pinned_to, source)?;
                let at = self.now.since_unix_epoch.as_secs();
                Provenance { version: commit, base: *base, origin: proposer.clone(), at }
            }
            Change::Restore(_) if config.roster.is_read_only(proposer) => return Err(Reason::ReadOnly),
            Change::Restore(lost) if lost.version >= commit => return Err(Reason::Outdated),
            Change::Restore(lost) if lost.version > object.version() && is_anothers => return Err(Reason::NotSource),
            Change::Restore(lost) => lost.clone(),
        };
        if policy::is_forbidden(path, content.as_ref(), &config.protected) {
            return Err(Reason::Forbidden);
        }
        if self.may_be_replayed(proposal) {
            return Err(Reason::Outdated);
        }
        let outgrows = object.growth(proposal.payload.as_ref(), attachment) > self.room();
        if outgrows || (content.is_some() && listing.is_none() && self.is_full(EntryType::Live)) {
            return Err(Reason::OverLimit);
        }
        let live = proposal.payload.as_ref().map(|payload| {
            let sealed =
                payload.reseal(binding, &config.sealing, provenance.version, &self.master.recipients, &mut self.rng);
            sealed.map(|payload| Listing { payload, source: source.and_then(|name| name.parse().ok()) })
        });
        Ok(Entry { path: path.clone(), commit, live: live.transpose().map_err(|_| Reason::Outdated)?, provenance })
    }

    /// The bytes of capacity that will be left once the commits in flight are stored.
    fn room(&self) -> usize {
        let coming: usize = self.master.unconfirmed.values().map(|sent| sent.growth).sum();
        self.config.capacity.bytes.saturating_sub(self.view.totals.bytes + coming)
    }

    /// Whether the group has reached its limit for this type of entry, counting the commits in flight.
    fn is_full(&self, entry_type: EntryType) -> bool {
        let (totals, capacity) = (&self.view.totals, self.config.capacity);
        let (counted, limit) = match entry_type {
            EntryType::Live => (totals.config_maps + totals.secrets, capacity.objects),
            EntryType::Tombstone => (totals.tombstones, capacity.tombstones),
        };
        counted + self.master.unconfirmed.values().filter(|sent| sent.adds == Some(entry_type)).count() >= limit
    }

    /// Whether this member holds a version after `base` that the bucket has lost, and that it has yet to put back.
    fn is_about_to_restore(&self, path: &Path, base: Version) -> bool {
        let copy = self.copies.objects.get(path).and_then(LocalCopy::unedited);
        let held = self.ledger.tombstones().get(path).or(copy).map(|held| held.version).unwrap_or_default();
        let seen = self.ledger.known_versions(path).unwrap_or_default().seen;
        held == seen && base.max(self.view.object(path).version()) < held
    }

    /// Whether a proposal may be a replay of one whose outcome the bucket no longer shows.
    fn may_be_replayed(&self, proposal: &Proposal) -> bool {
        let object = self.view.object(&proposal.path);
        let seen = self.ledger.known_versions(&proposal.path).unwrap_or_default().seen;
        let before_a_lost_entry = object.version() < seen && proposal.at < seen;
        let before_a_tombstone_expired = object.entry.is_none() && proposal.at < self.ledger.floor;
        before_a_lost_entry || before_a_tombstone_expired
    }

    fn sweep(&mut self, lease: &Lease) {
        self.master.next_sweep = self.now.uptime + SWEEP_INTERVAL;
        self.master.floor = self.highest_floor().max(self.last_expired_tombstone().unwrap_or_default());
        let own_key = self.config.sealing[0].public_key();
        let mut useless: Vec<Key> = self.view.invalid_keys.iter().cloned().collect();
        for (path, object) in self.view.objects() {
            if !object.proposals.is_empty() {
                self.master.requeue(path);
            }
            let abandoned = object.proposals.iter().filter(|(_, stored)| match stored {
                ProposalKey::Proposed { proposal, .. } if object.is_open(proposal, lease, &own_key) => false,
                ProposalKey::Proposed { since, .. } | ProposalKey::Refused { since, .. } => {
                    *since + PROPOSAL_GRACE < self.now.uptime
                }
            });
            useless.extend(abandoned.map(|(proposer, _)| Key::Proposal(proposer.clone(), path.clone())));
            let old = object.chunks.iter().filter(|(_, (_, arrived))| *arrived + CHUNK_GRACE < self.now.uptime);
            let orphans = old.filter(|((blob, _), _)| !object.refers_to(*blob));
            useless.extend(orphans.map(|((blob, index), _)| Key::Chunk(path.clone(), *blob, *index)));
        }
        for key in useless {
            if self.outbox.has_room() && !self.outbox.is_busy(&key) {
                self.remove_fenced(key);
            }
        }
    }

    /// The commit of the newest tombstone that may expire. They expire in commit order: by age, or the older half when
    /// the limit is reached.
    fn last_expired_tombstone(&self) -> Option<Version> {
        let tombstones = self.view.entries().filter(|entry| entry.live.is_none());
        let mut ages: Vec<_> = tombstones
            .map(|entry| {
                (entry.commit, self.now.since_unix_epoch.saturating_sub(Duration::from_secs(entry.provenance.at)))
            })
            .collect();
        ages.sort_unstable();
        let surplus = if ages.len() >= self.config.capacity.tombstones { ages.len() / 2 } else { 0 };
        let expired = ages.into_iter().enumerate().take_while(|(rank, (_, age))| {
            *age >= MIN_TOMBSTONE_AGE && (*rank < surplus || *age >= self.config.tombstone_retention)
        });
        expired.map(|(_, (commit, _))| commit).last()
    }

    fn last_revision(&self) -> u64 {
        self.master.issued.max(self.view.revision).max(self.ledger.reached.revision)
    }

    fn commit(&mut self, entry: Entry, attachment: Bytes) {
        let object = self.view.object(&entry.path);
        let (entry_type, was) = (EntryType::of(&entry), object.entry.as_ref().map(EntryType::of));
        let growth = object.growth(entry.live.as_ref().map(|live| &live.payload), &attachment);
        let sent =
            Sent { version: entry.provenance.version, adds: (was != Some(entry_type)).then_some(entry_type), growth };
        self.master.unconfirmed.insert(entry.path.clone(), sent);
        self.master.issued = entry.commit.revision;
        self.write_fenced(Body::Entry(entry), attachment);
    }

    fn write_fenced(&mut self, body: Body, attachment: Bytes) {
        let key = body.key(&self.config.me);
        self.outbox.publish(key, Some(self.config.sign(body, attachment)), Guard::Lease(self.view.lease_sequence));
    }

    fn remove_fenced(&mut self, key: Key) {
        self.outbox.publish(key, None, Guard::Lease(self.view.lease_sequence));
    }
}
