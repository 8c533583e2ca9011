//! Which lease to follow, and when to take it.

use std::time::Duration;

use bytes::Bytes;
use rand::RngExt;

use super::config::LEASE_DURATION;
use super::state::election::Claim;
use super::state::feed::Feed;
use super::{Guard, Member, Notice, Publish};
use crate::replication::protocol::wire::Dropped;
use crate::replication::protocol::{Body, Key, Lease, Role, TermId, Version};

/// How many earlier terms a lease lists. A fork that is older than these merges as a rebuild does.
const REMEMBERED_TERMS: usize = 32;
/// How long a group that was heard using the bucket must be silent before a newcomer takes it.
const ABANDONED_AFTER: Duration = Duration::from_mins(10);

impl Member {
    /// The last heartbeat of a member that is stopping, if it has a lease to hand on.
    pub(crate) fn final_heartbeat(&mut self) -> Option<Publish> {
        let held_the_lease = self.is_master();
        self.election.resign();
        self.now.uptime += Duration::from_millis(1);
        held_the_lease.then(|| self.heartbeat())
    }

    /// The bucket's lease, if it is one that this member accepts. Without one it changes nothing, anywhere.
    pub(super) fn followed_lease(&self) -> Option<&Lease> {
        let accepted = self.feed.is_live() && self.ledger.fork.is_none() && self.view.lease == self.ledger.lease;
        self.view.lease.as_ref().filter(|_| accepted)
    }

    pub(super) fn is_master(&self) -> bool {
        self.followed_lease().is_some_and(|lease| self.election.claim == Claim::Made(lease.at.term))
    }

    pub(super) fn master_is_alive(&self) -> bool {
        self.is_master() || (self.followed_lease().is_some() && !self.lease_is_free())
    }

    pub(super) fn role(&self) -> Role {
        match self.election.claim {
            _ if self.ledger.fork.is_some() => Role::Halted,
            Claim::Resigned(term) => Role::Resigned(term),
            Claim::Made(term) if self.is_master() => Role::Master(term),
            _ => Role::Standby,
        }
    }

    pub(super) fn lease_changed(&mut self) {
        self.election.renewed = self.now.uptime;
        let Some(lease) = self.view.lease.clone().filter(|_| self.ledger.fork.is_none()) else { return };
        let known = self.ledger.lease.as_ref();
        if known.is_some_and(|known| known.contradicts(&lease) || self.reissues_revisions(known, &lease)) {
            self.ledger.fork = Some(lease.at.epoch);
            self.ledger_changed = true;
        } else if is_beyond(self.ledger.reached, &lease) {
            self.notify(Notice::Dropped { reason: Dropped::RolledBack });
        } else {
            if known.is_none_or(|known| known.at.term != lease.at.term) {
                self.notify(Notice::NewMaster { master: lease.holder.clone(), epoch: lease.at.epoch });
            }
            self.ledger.floor = self.ledger.floor.max(lease.floor);
            self.ledger.lease = Some(lease);
            self.remember_all();
            self.master.reset();
            self.copies.reset();
        }
    }

    /// Whether a later master of the same lineage has reused a revision that this member received from an earlier one.
    fn reissues_revisions(&self, known: &Lease, lease: &Lease) -> bool {
        let reached = self.ledger.reached;
        let reissued = |commit: Version| commit.epoch > reached.epoch && commit.revision <= reached.revision;
        known.lineage == lease.lineage && self.view.entries().any(|entry| reissued(entry.commit))
    }

    pub(super) fn run_election(&mut self) {
        let roster = &self.config.roster;
        // A member that another does not list stays out of elections, or the two would take the lease from each other
        // for ever.
        let unlisted = self.peers_not_listing_us().any(|member| !roster.is_read_only(member));
        let barred = roster.is_read_only(&self.config.me) || self.ledger.fork.is_some();
        if unlisted || barred || self.peers.has_duplicate(self.now.uptime) {
            return self.election.resign();
        }
        let uncertain =
            self.followed_lease().is_some_and(|lease| self.election.claim == Claim::Uncertain(lease.at.term));
        let due = if self.is_master() { self.peer_has_later_term() } else { uncertain || self.lease_is_free() };
        if due && self.feed.is_live() && !self.outbox.is_busy(&Key::Lease) {
            self.claim();
        }
    }

    /// Whether the lease may be taken. Time is measured by this member's own heartbeats as they come back, so a member
    /// that was cut off or paused does not depose a live master.
    fn lease_is_free(&self) -> bool {
        let Feed::Live { echoed } = self.feed else { return false };
        let resigned = |lease: &Lease| {
            self.peers.latest(&lease.holder).is_some_and(|beat| beat.role == Role::Resigned(lease.at.term))
        };
        // With no lease to follow, wait for every member's heartbeat, to learn how far each had got.
        let all_heard = self.peers.online(self.now.uptime).count() + 1 >= self.config.roster.0.len();
        let expired = echoed >= self.election.renewed + LEASE_DURATION;
        if self.election.held_by_outsider {
            return expired && !self.keeps_out();
        }
        expired || self.followed_lease().map_or(all_heard, resigned)
    }

    /// Whether a group that had the bucket first holds the lease, and may be running.
    /// This member then writes nothing, not even a heartbeat, which could overwrite one of that group's.
    pub(super) fn keeps_out(&self) -> bool {
        let election = &self.election;
        let until = election.outsider_seen_at.map_or(election.renewed + LEASE_DURATION, |seen| seen + ABANDONED_AFTER);
        election.held_by_outsider && self.came_second() && self.now.uptime < until
    }

    pub(super) fn came_second(&self) -> bool {
        self.ledger.lease.as_ref().is_none_or(|last| last.taken_over)
    }

    /// Whether a master that is not in `members` has been heard using the bucket.
    pub(super) fn bucket_is_in_use(&self) -> bool {
        let is_recent = |seen| self.keeps_out() || self.now.uptime < seen + LEASE_DURATION;
        self.election.held_by_outsider && self.election.outsider_seen_at.is_some_and(is_recent)
    }

    /// Whether another member has followed a later term than the lease's, which the bucket has lost.
    fn peer_has_later_term(&self) -> bool {
        self.followed_lease()
            .is_some_and(|lease| self.progress_of_others().any(|(reached, _)| is_beyond(reached, lease)))
    }

    fn claim(&mut self) {
        let known =
            || self.progress_of_others().map(|(reached, _)| reached).chain([self.ledger.reached, self.view.head]);
        let at = Version {
            epoch: known().map(|reached| reached.epoch).max().unwrap_or_default() + 1,
            revision: known().map(|reached| reached.revision).fold(self.view.revision, u64::max),
            term: TermId(self.rng.random()),
        };
        let previous = self.followed_lease().filter(|_| !self.peer_has_later_term());
        let lease = Lease {
            holder: self.config.me.clone(),
            at,
            floor: self.highest_floor(),
            lineage: previous.map_or(at, |previous| previous.lineage),
            earlier: previous.into_iter().flat_map(Lease::terms).take(REMEMBERED_TERMS).collect(),
            taken_over: self.ledger.lease.as_ref().map_or(self.election.held_by_outsider, |last| last.taken_over),
        };
        self.election.claim = Claim::Made(at.term);
        self.write_lease(lease);
    }

    pub(super) fn highest_floor(&self) -> Version {
        self.progress_of_others().map(|(_, floor)| floor).fold(self.ledger.floor, Version::max)
    }

    pub(super) fn write_lease(&mut self, lease: Lease) {
        let value = self.config.sign(Body::Lease(lease), Bytes::new());
        self.outbox.publish(Key::Lease, Some(value), Guard::Lease(self.view.lease_sequence));
    }
}

/// Whether following `lease` would roll back a member that has got to `reached`.
fn is_beyond(reached: Version, lease: &Lease) -> bool {
    reached.epoch > lease.at.epoch || (reached.epoch == lease.at.epoch && reached.term != lease.at.term)
}
