//! This member's proposals: making one, and how it stands.

use std::time::Duration;

use bytes::Bytes;

use crate::replication::member::view::ProposalKey;
use crate::replication::member::{Guard, Intent, LocalCopy, Member, Problem, Refusal};
use crate::replication::protocol::{Body, Change, Chunk, Content, LastEdit, Path, Payload, Proposal, Reason};

/// How long to wait before proposing a refused change again, in case the reason has gone.
const REFUSAL_RETRY: Duration = Duration::from_secs(30);
/// How long to wait before making afresh a proposal that the master could not use.
const RETRY: Duration = Duration::from_secs(2);

/// The state of this member's last proposal for an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProposalState {
    /// There is none.
    Absent,
    Open,
    Refused {
        reason: Reason,
        until: Duration,
    },
    /// It has been decided, and its key can be removed.
    Closed,
}

impl Member {
    pub(super) fn proposal_state(&self, path: &Path) -> ProposalState {
        let object = self.view.object(path);
        let master = self.followed_lease().zip(self.master_key());
        match object.proposals.get(&self.config.me) {
            None => ProposalState::Absent,
            Some(ProposalKey::Proposed { proposal, .. })
                if master.is_some_and(|(lease, key)| object.is_open(proposal, lease, &key)) =>
            {
                ProposalState::Open
            }
            Some(ProposalKey::Refused { verdict, since })
                if verdict.about == self.copies.objects.get(path).map(|copy| copy.fingerprint)
                    && master.is_some_and(|(lease, _)| lease.at.term == verdict.at.term) =>
            {
                let until = *since + if verdict.reason == Reason::Outdated { RETRY } else { REFUSAL_RETRY };
                if self.now.uptime < until {
                    ProposalState::Refused { reason: verdict.reason, until }
                } else {
                    ProposalState::Closed
                }
            }
            Some(_) => ProposalState::Closed,
        }
    }

    /// Counts the proposal for `path` against this member's share for as long as it is open.
    pub(super) fn count_proposal(&mut self, path: &Path, state: ProposalState) {
        match self.view.object(path).proposals.get(&self.config.me) {
            Some(ProposalKey::Proposed { proposal, attachment, .. }) if state == ProposalState::Open => {
                let size = proposal.payload.as_ref().map_or(0, |payload| payload.size(attachment));
                self.copies.proposals.insert(path.clone(), size);
            }
            _ => drop(self.copies.proposals.remove(path)),
        }
    }

    /// Whether this member is below its share of the group's undecided proposals. Every member holds all of those in
    /// memory, however long the master takes.
    pub(super) fn may_propose(&self) -> bool {
        let (capacity, members, open) = (self.config.capacity, self.config.roster.0.len(), &self.copies.proposals);
        open.len() * members < capacity.proposals && open.values().sum::<usize>() * members < capacity.proposal_bytes
    }

    /// Sends the copy to the master, or a deletion if that is what it asks for or there is no copy.
    pub(super) fn propose(&mut self, path: &Path, change: Change) {
        let Some(master) = self.master_key() else { return };
        if !self.may_propose() {
            self.copies.waiting_to_propose.insert(path.clone());
            return;
        }
        let (at, copy) = (self.ledger.reached, self.copies.objects.get(path));
        let about = copy.map(|copy| copy.fingerprint);
        let (mut payload, mut attachment) = (None, Bytes::new());
        if let Some(copy) = copy.filter(|copy| copy.intent == Intent::Keep) {
            let (binding, content) = (self.config.binding(path, at), self.content_to_propose(path, copy, &change));
            // The master would refuse it too, but only after every member had taken in its chunks.
            let room = self.config.capacity.bytes.saturating_sub(self.view.totals.bytes);
            let fits = |(packed, bytes): &(Payload, Bytes)| self.view.object(path).growth(Some(packed), bytes) <= room;
            let Some((packed, bytes)) = Payload::pack(&content, binding, &[master], &mut self.rng).filter(fits) else {
                // Retry at fixed times, so that repeated reconciles share one timer.
                let period = REFUSAL_RETRY.as_secs();
                let again = Duration::from_secs((self.now.uptime.as_secs() + 1).next_multiple_of(period));
                self.copies.requeue_at(path, again);
                return self.show_problem(path, Problem::Refused(Refusal::new(Reason::OverLimit)));
            };
            match packed.blob() {
                None => attachment = bytes,
                Some((blob, _)) => Payload::split(&bytes)
                    .for_each(|(index, part)| self.send(Body::Chunk(Chunk { path: path.clone(), blob, index }), part)),
            }
            payload = Some(packed);
        }
        self.copies.proposals.insert(path.clone(), payload.as_ref().map_or(0, |payload| payload.size(&attachment)));
        self.send(Body::Proposal(Proposal { path: path.clone(), at, change, payload, about }), attachment);
    }

    fn send(&mut self, body: Body, attachment: Bytes) {
        self.outbox.publish(body.key(&self.config.me), Some(self.config.sign(body, attachment)), Guard::None);
    }

    /// The copy's content, with the lineage of the group's version continued.
    fn content_to_propose(&self, path: &Path, copy: &LocalCopy, change: &Change) -> Content {
        let mut lineage = self.decrypt(path).ok().and_then(|content| content.lineage).unwrap_or_default();
        lineage.retain(|member, _| self.config.roster.get(member).is_some());
        let base = match change {
            Change::Edit { base } => *base,
            Change::Restore(lost) => lost.base,
        };
        let edit = LastEdit { base, fingerprint: copy.fingerprint, helm: copy.helm.clone() };
        lineage.insert(self.config.me.clone(), edit);
        Content { lineage: Some(lineage), ..Content::clone(&copy.content) }
    }
}
