//! Heartbeats: who is alive, which key to seal to, and whether everybody holds the same.

use std::time::Duration;

use bytes::Bytes;

use super::config::{HEARTBEAT_INTERVAL, LEASE_DURATION};
use super::ledger::Announced;
use super::state::feed::Feed;
use super::state::peers::LastHeartbeat;
use super::{Action, Guard, Member, Publish};
use crate::replication::protocol::wire::Dropped;
use crate::replication::protocol::{Body, Heartbeat, Key, MemberName, Role, SealingPublicKey, Version};

/// How many heartbeats in a row must disagree with the view before it is read afresh.
const MAX_MISMATCHES: u32 = 3;
/// The least time between two reads caused by a mismatch, since the fault may be the other member's.
const RESNAPSHOT_PAUSE: Duration = Duration::from_secs(30);

const MAX_READ_ONLY_LEAD: u64 = 1 << 24;

impl Member {
    pub(super) fn send_heartbeat(&mut self) {
        if self.now.uptime >= self.peers.next_beat && !self.keeps_out() {
            self.peers.next_beat = self.now.uptime + HEARTBEAT_INTERVAL;
            let heartbeat = self.heartbeat();
            self.outbox.push(Action::Heartbeat(heartbeat));
            if self.is_master() && self.peers.online(self.now.uptime).next().is_none() {
                self.record_agreement();
            }
        }
    }

    pub(super) fn heartbeat(&self) -> Publish {
        let beat = Heartbeat {
            session: self.ledger.session,
            uptime_ms: u64::try_from(self.now.uptime.as_millis()).unwrap_or(u64::MAX),
            role: self.role(),
            sealing: self.config.sealing[0].public_key(),
            trusts: self.config.roster.key_ids(),
            roster: self.config.roster.digest(),
            reached: self.ledger.reached,
            floor: self.ledger.floor,
            head: self.view.head,
            digest: self.view.totals.digest,
            applied: self.applied_revision(),
            problems: u32::try_from(self.copies.problems.len()).unwrap_or(u32::MAX),
            copies_to_namespaces: true,
        };
        let value = self.config.sign(Body::Heartbeat(beat), Bytes::new());
        Publish { key: Key::Heartbeat(self.config.me.clone()), value: Some(value), guard: Guard::None }
    }

    pub(super) fn on_heartbeat(&mut self, sender: MemberName, beat: Heartbeat) -> Result<(), Dropped> {
        if sender == self.config.me {
            self.on_own_heartbeat(&beat);
            return Ok(());
        }
        let order = |beat: &Heartbeat| (beat.session, beat.uptime_ms);
        match self.peers.latest(&sender) {
            Some(latest) if *latest == beat && !self.feed.is_live() => return Ok(()),
            Some(latest) if order(&beat) <= order(latest) => return Err(Dropped::Replayed),
            _ => self.learn_sealing_key(&sender, &beat)?,
        }
        self.election.on_heartbeat(self.view.lease.as_ref(), &sender, &beat, self.now.uptime);
        let mismatches = self.compare_digests(&sender, &beat);
        self.peers.last_heartbeat.insert(sender, LastHeartbeat { beat, at: self.now.uptime, mismatches });
        Ok(())
    }

    fn on_own_heartbeat(&mut self, beat: &Heartbeat) {
        let later = beat.session > self.ledger.session;
        match &mut self.feed {
            Feed::Live { echoed } if beat.session == self.ledger.session => {
                *echoed = Duration::from_millis(beat.uptime_ms).min(self.now.uptime).max(*echoed);
            }
            Feed::Live { .. } if later => self.peers.duplicate_until = self.now.uptime + LEASE_DURATION,
            // This heartbeat is from before the cluster was rebuilt, when its clock ran ahead. Start a session above
            // it.
            Feed::Closed if later || (beat.session == self.ledger.session && self.peers.next_beat.is_zero()) => {
                self.ledger.session = beat.session.saturating_add(1);
                self.ledger_changed = true;
            }
            _ => {}
        }
    }

    /// Records the sender's sealing key. One from an older session is refused, as it may have been rotated away.
    fn learn_sealing_key(&mut self, sender: &MemberName, beat: &Heartbeat) -> Result<(), Dropped> {
        let identity = self.config.roster.get(sender).ok_or(Dropped::UnknownSender)?.key.id();
        let announced = Announced { identity, session: beat.session, sealing: beat.sealing };
        match self.ledger.announced.get(sender) {
            Some(known) if *known == announced => {}
            Some(known) if beat.session < known.session => return Err(Dropped::RolledBack),
            _ if !beat.sealing.is_usable(&mut self.rng) => return Err(Dropped::Malformed),
            _ => {
                self.ledger.announced.insert(sender.clone(), announced);
                self.ledger_changed = true;
            }
        }
        Ok(())
    }

    /// Compares digests between the master and a standby. Returns how many heartbeats in a row have now disagreed.
    fn compare_digests(&mut self, sender: &MemberName, beat: &Heartbeat) -> u32 {
        let Some(lease) = self.followed_lease() else { return 0 };
        // Only a peer that is not behind is compared. Its heartbeat follows the commits that it counts, so if it is
        // ahead, this member has missed one.
        if (lease.holder != *sender && lease.holder != self.config.me) || beat.head < self.view.head {
            return 0;
        }
        if (beat.head, beat.digest) == (self.view.head, self.view.totals.digest) {
            self.record_agreement();
            return 0;
        }
        let mismatches = self
            .peers
            .last_heartbeat
            .get(sender)
            .map_or(0, |last_heartbeat| last_heartbeat.mismatches)
            .saturating_add(1);
        if mismatches >= MAX_MISMATCHES && self.now.uptime >= self.peers.next_resnapshot {
            self.peers.next_resnapshot = self.now.uptime + RESNAPSHOT_PAUSE;
            self.resnapshot();
        }
        mismatches
    }

    fn record_agreement(&mut self) {
        self.ledger_changed |= self.view.head > self.ledger.agreed;
        self.ledger.agreed = self.ledger.agreed.max(self.view.head);
    }

    /// How far each other member has got, and its floor, however long ago it said so. One that has halted is left out.
    ///
    /// A read-only member may be the only one to remember a later epoch, so it is believed, but not so far that it could
    /// use up the counters or expire a tombstone.
    pub(super) fn progress_of_others(&self) -> impl Iterator<Item = (Version, Version)> {
        let ours = self.ledger.reached;
        let active =
            self.peers.last_heartbeat.iter().filter(|(_, last_heartbeat)| last_heartbeat.beat.role != Role::Halted);
        active.filter_map(move |(name, LastHeartbeat { beat, .. })| {
            let lead =
                beat.reached.epoch.saturating_sub(ours.epoch).max(beat.reached.revision.saturating_sub(ours.revision));
            if self.config.roster.is_read_only(name) {
                (lead <= MAX_READ_ONLY_LEAD).then_some((beat.reached, Version::default()))
            } else {
                Some((beat.reached, beat.floor))
            }
        })
    }

    /// The keys to seal a Secret to: those of the listed members that have ever been heard, and this one's.
    pub(super) fn recipients(&self) -> Vec<SealingPublicKey> {
        let others = self.ledger.announced.iter().filter(|(name, _)| **name != self.config.me);
        others.map(|(_, known)| known.sealing).chain([self.config.sealing[0].public_key()]).collect()
    }

    /// The members that are online and do not list this one.
    pub(super) fn peers_not_listing_us(&self) -> impl Iterator<Item = &MemberName> {
        let me = self.config.stamper.identity.public_key().id();
        self.peers.online(self.now.uptime).filter(move |(_, beat)| !beat.trusts.contains(&me)).map(|(name, _)| name)
    }

    /// The sealing key of a master that would consider this member's proposals.
    pub(super) fn master_key(&self) -> Option<SealingPublicKey> {
        let holder = &self.followed_lease()?.holder;
        if *holder == self.config.me {
            return Some(self.config.sealing[0].public_key());
        }
        let me = self.config.stamper.identity.public_key().id();
        self.peers.latest(holder).filter(|beat| beat.trusts.contains(&me)).map(|beat| beat.sealing)
    }
}
