//! A summary of a member, for its status and its metrics. It does not change while the group is idle.

use std::collections::BTreeMap;

use super::ledger::LastApplied;
use super::view::ProposalKey;
use super::{Intent, Member, Problem};
use crate::replication::protocol::{MemberName, Path, Role};

/// Whether a member is doing its job, or the first reason that it is not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    /// It has halted, having met a lease of this epoch that contradicts its own history.
    Forked(u64),
    /// It is not reading the bucket.
    Disconnected,
    /// Another process is running with its identity.
    Duplicated,
    /// A master that it does not list is using the bucket.
    BucketInUse,
    /// These members do not list it.
    NotAdmitted(Vec<MemberName>),
    NoMaster,
    /// It has changes to apply, or to hear back about.
    CatchingUp,
    InSync,
}

/// A member as this one last heard it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PeerSummary {
    pub(crate) name: MemberName,
    pub(crate) online: bool,
    pub(crate) halted: bool,
    /// Whether its `members` has the same names, keys and `readOnly` as this one's.
    pub(crate) same_members: bool,
    pub(crate) applied: u64,
    pub(crate) lag: u64,
    pub(crate) problems: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(crate) health: Health,
    pub(crate) master: Option<MemberName>,
    pub(crate) epoch: u64,
    pub(crate) revision: u64,
    pub(crate) config_maps: usize,
    pub(crate) secrets: usize,
    pub(crate) tombstones: usize,
    pub(crate) pending_proposals: usize,
    pub(crate) last_applied: Option<LastApplied>,
    pub(crate) members: Vec<PeerSummary>,
    /// The members that are online and whose release ignores `copy-to`, if any object bears it.
    pub(crate) outdated: Vec<MemberName>,
    pub(crate) problems: BTreeMap<Path, Problem>,
}

impl Member {
    pub(crate) fn summary(&self) -> Summary {
        let pending_proposals = self.pending_proposals();
        let roster = self.config.roster.digest();
        let outdated =
            self.peers.online(self.now.uptime).filter(|(_, beat)| !beat.copies_to_namespaces && self.has_shares());
        Summary {
            health: self.health(pending_proposals),
            master: self.followed_lease().filter(|_| self.master_is_alive()).map(|lease| lease.holder.clone()),
            epoch: self.ledger.reached.epoch,
            revision: self.revision(),
            config_maps: self.view.totals.config_maps,
            secrets: self.view.totals.secrets,
            tombstones: self.view.totals.tombstones,
            pending_proposals,
            last_applied: self.ledger.last_applied.clone(),
            members: self.config.roster.names().map(|name| self.peer_summary(name, roster)).collect(),
            outdated: outdated.map(|(name, _)| name.clone()).collect(),
            problems: self.copies.problems.clone(),
        }
    }

    /// The revision up to which this cluster holds every change.
    pub(super) fn applied_revision(&self) -> u64 {
        self.copies.behind.values().min().map_or(self.revision(), |lacking| lacking.saturating_sub(1))
    }

    fn revision(&self) -> u64 {
        let read = self.followed_lease().map(|_| self.view.revision).unwrap_or_default();
        read.max(self.ledger.reached.revision)
    }

    fn health(&self, pending_proposals: usize) -> Health {
        let peers_not_listing_us: Vec<_> = self.peers_not_listing_us().cloned().collect();
        match self.ledger.fork {
            Some(epoch) => Health::Forked(epoch),
            None if !self.feed.is_live() => Health::Disconnected,
            None if self.peers.has_duplicate(self.now.uptime) => Health::Duplicated,
            None if self.bucket_is_in_use() => Health::BucketInUse,
            None if !peers_not_listing_us.is_empty() => Health::NotAdmitted(peers_not_listing_us),
            None if !self.master_is_alive() => Health::NoMaster,
            None if self.copies.are_idle() && self.copies.behind.is_empty() && pending_proposals == 0 => Health::InSync,
            None => Health::CatchingUp,
        }
    }

    /// The changes made here that are undecided. They are counted from the copies, so an edit counts even while NATS
    /// cannot be reached.
    fn pending_proposals(&self) -> usize {
        let unsettled = self.copies.objects.iter().filter(|(path, copy)| {
            let proposed =
                matches!(self.view.object(path).proposals.get(&self.config.me), Some(ProposalKey::Proposed { .. }));
            let changed =
                copy.intent == Intent::DeleteEverywhere || (copy.intent == Intent::Keep && copy.unedited().is_none());
            let unlisted = self.feed.is_live() && self.view.object(path).entry.is_none();
            (proposed || changed || unlisted) && !self.copies.problems.contains_key(path)
        });
        unsettled.count()
    }

    fn peer_summary(&self, name: &MemberName, roster: [u8; 16]) -> PeerSummary {
        let is_me = *name == self.config.me;
        let beat = self.peers.latest(name);
        let applied = if is_me { self.applied_revision() } else { beat.map_or(0, |beat| beat.applied) };
        PeerSummary {
            name: name.clone(),
            online: self.feed.is_live()
                && (is_me || self.peers.online(self.now.uptime).any(|(other, _)| other == name)),
            halted: (if is_me { Some(self.role()) } else { beat.map(|beat| beat.role) }) == Some(Role::Halted),
            same_members: beat.is_none_or(|beat| beat.roster == roster),
            applied,
            lag: self.revision().saturating_sub(applied),
            problems: if is_me { self.copies.problems.len() } else { beat.map_or(0, |beat| beat.problems as usize) },
        }
    }
}
