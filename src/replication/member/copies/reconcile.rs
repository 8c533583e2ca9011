//! Reconciles each copy that is due: gathers the planner's input, and executes its step.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::WINDOW;
use crate::replication::member::plan::{InGroup, Live, PlanInput, Step};
use crate::replication::member::state::copies::PlannedFor;
use crate::replication::member::view::ProposalKey;
use crate::replication::member::{Edit, Guard, Intent, Member, Notice, Problem, Refusal, Stamp};
use crate::replication::protocol::{
    Body, Change, Chunk, Content, Entry, Fingerprint, Key, Path, Payload, Proposal, Provenance, Reason, Unreadable,
};

/// How long to wait before proposing a refused change again, in case the reason has gone.
const REFUSAL_RETRY: Duration = Duration::from_secs(30);
/// How long to wait before making afresh a proposal that the master could not use.
const RETRY: Duration = Duration::from_secs(2);
/// How long the master has to repair the bucket by itself, before every member sends it the same object.
const REPAIR_DELAY: Duration = Duration::from_secs(3);

/// The state of this member's last proposal for an object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProposalState {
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

/// The content of the group's version.
type Opened = Result<(Arc<Content>, Fingerprint), Unreadable>;

impl Member {
    pub(in crate::replication::member) fn reconcile_copies(&mut self) {
        if self.followed_lease().is_none() || !self.copies.are_listed() {
            return;
        }
        let planned_for = PlannedFor::Master(self.master_key());
        if self.copies.planned_for != planned_for {
            self.copies.planned_for = planned_for;
            self.plan_everything();
        }
        while self.copies.timers.first().is_some_and(|(at, _)| *at <= self.now.uptime) {
            self.copies.due.extend(self.copies.timers.pop_first().map(|(_, path)| path));
        }
        while self.outbox.has_room()
            && self.copies.writing.len() < WINDOW
            && let Some(path) = self.copies.due.pop_first()
        {
            self.reconcile(&path);
        }
    }

    fn plan_everything(&mut self) {
        let copies = &mut self.copies;
        let known = || self.view.objects().map(|(path, _)| path).chain(copies.objects.keys());
        // A name that neither the bucket nor this cluster has is remembered only while there is room.
        if self.ledger.name_count() > self.config.capacity.objects + self.config.capacity.tombstones {
            self.ledger.forget_all_but(known());
        }
        let noted = copies.problems.keys().chain(copies.behind.keys()).chain(self.ledger.tombstones().keys());
        copies.due.extend(known().chain(noted).cloned());
    }

    fn reconcile(&mut self, path: &Path) {
        let key = Key::Proposal(self.config.me.clone(), path.clone());
        if self.copies.writing.contains_key(path) || self.outbox.is_busy(&key) {
            return;
        }
        let not_before = self.copies.delays.get(path).map(|delays| delays.not_before).unwrap_or_default();
        if self.now.uptime < not_before {
            return self.copies.requeue_at(path, not_before);
        }
        let proposal_state = self.proposal_state(path);
        match proposal_state {
            // One proposal at a time, each made on the outcome of the last.
            ProposalState::Open if self.copies.objects.contains_key(path) => return,
            ProposalState::Refused { reason: Reason::Outdated, until } => return self.copies.requeue_at(path, until),
            ProposalState::Refused { until, .. } => self.copies.requeue_at(path, until),
            _ => {}
        }
        let opened = self.open(path);
        let step = self.plan(path, &opened, proposal_state);
        self.execute(path, step, opened, proposal_state);
        if proposal_state == ProposalState::Closed && !self.outbox.is_busy(&key) {
            self.outbox.publish(key, None, Guard::None);
        }
    }

    fn proposal_state(&self, path: &Path) -> ProposalState {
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

    /// The bucket's entry, unless this member has seen a later version.
    fn current_entry(&self, path: &Path) -> Option<&Entry> {
        let seen = self.ledger.known_versions(path).unwrap_or_default().seen;
        let held = self.unedited(path).map(|ours| ours.version).unwrap_or_default();
        self.view.object(path).entry.as_ref().filter(|entry| entry.provenance.version >= seen.max(held))
    }

    /// The latest version that the group is known to have had.
    fn current(&self, path: &Path) -> Option<&Provenance> {
        self.current_entry(path).map(|entry| &entry.provenance).or_else(|| self.ledger.tombstones().get(path))
    }

    fn unedited(&self, path: &Path) -> Option<&Provenance> {
        self.copies.objects.get(path)?.unedited().filter(|ours| ours.version <= self.ledger.reached)
    }

    fn open(&self, path: &Path) -> Opened {
        let Some(Entry { provenance, live: Some(listing), .. }) = self.current_entry(path) else {
            return Err(Unreadable::Incomplete);
        };
        if let Some(copy) = self.copies.objects.get(path).filter(|_| self.unedited(path) == Some(provenance)) {
            return Ok((copy.content.clone(), copy.fingerprint));
        }
        let object = self.view.object(path);
        let bytes = object.bytes(&listing.payload, &object.attachment)?;
        let content =
            listing.payload.open(&bytes, self.config.binding(path, provenance.version), &self.config.sealing)?;
        let fingerprint = self.config.stamper.fingerprint(path, &content);
        Ok((Arc::new(content), fingerprint))
    }

    fn plan(&self, path: &Path, opened: &Opened, proposal_state: ProposalState) -> Step {
        let listed = match (self.current_entry(path), self.current(path)) {
            (Some(Entry { provenance, live: Some(listing), .. }), _) => InGroup::Live(Live {
                provenance,
                source: listing.source.as_ref(),
                content: opened
                    .as_ref()
                    .map(|(content, fingerprint)| (&**content, *fingerprint))
                    .map_err(|cause| *cause),
            }),
            (_, Some(tombstone)) => InGroup::Deleted(tombstone),
            (_, None) => InGroup::Nothing { outdated: self.view.object(path).version() },
        };
        let input = PlanInput {
            me: &self.config.me,
            roster: &self.config.roster,
            protected: &self.config.protected,
            reached: self.ledger.reached,
            floor: self.ledger.floor,
            path,
            copy: self.copies.objects.get(path),
            known_versions: self.ledger.known_versions(path),
            listed,
            verdict: if let ProposalState::Refused { reason, .. } = proposal_state { Some(reason) } else { None },
        };
        input.plan()
    }

    fn execute(&mut self, path: &Path, step: Step, opened: Opened, proposal_state: ProposalState) {
        if !matches!(step, Step::Apply(_) | Step::Remove(_) | Step::Report(Problem::Unreadable(_))) {
            self.copies.behind.remove(path);
        }
        match step {
            Step::UpToDate => self.finish_up_to_date(path, proposal_state),
            Step::Wait => {}
            Step::Apply(refusal) => self.apply(path, opened, refusal),
            Step::Remove(refusal) => self.write(path, Edit::Delete, self.notices(path, refusal, true)),
            Step::Stamp => {
                let stamp = self.synced(path, &opened);
                self.write(path, Edit::Annotate { stamp, refused: None }, Vec::new());
            }
            Step::StampAsEdited { base } => {
                self.copies.problems.remove(path);
                let stamp = Some(Stamp::Proposed { base, as_of: self.ledger.reached });
                self.write(path, Edit::Annotate { stamp, refused: None }, Vec::new());
            }
            Step::Propose { base } => self.propose(path, Change::Edit { base }),
            Step::Restore => {
                let delay = if self.is_master() { Duration::ZERO } else { REPAIR_DELAY };
                self.repair(path, self.unedited(path).cloned(), delay, proposal_state);
            }
            Step::Report(problem) => self.show_problem(path, problem),
        }
    }

    /// Handles an object that is up to date here. If the bucket has lost its entry, this member restores it.
    fn finish_up_to_date(&mut self, path: &Path, proposal_state: ProposalState) {
        self.ledger_changed |= self.ledger.settle(path);
        self.copies.problems.remove(path);
        if !self.copies.objects.contains_key(path) {
            self.copies.mutations.remove(path);
        }
        let lost = self.current_entry(path).is_none();
        let damaged = self.master_key().is_some_and(|key| self.view.object(path).is_damaged_for(&key));
        match self.current(path).cloned() {
            Some(version) if (lost || damaged) && !self.config.roster.is_read_only(&self.config.me) => {
                let delay = if lost && self.is_master() { Duration::ZERO } else { REPAIR_DELAY };
                self.repair(path, Some(version), delay, proposal_state);
            }
            _ => drop(self.copies.delays.remove(path)),
        }
    }

    fn repair(&mut self, path: &Path, version: Option<Provenance>, delay: Duration, proposal_state: ProposalState) {
        let now = self.now.uptime;
        let at = *self.copies.delays(path).repair_at.get_or_insert(now + delay);
        match (proposal_state, version) {
            (ProposalState::Refused { reason, .. }, _) => {
                self.report(path, Problem::Refused(Refusal { reason, winner: None }));
            }
            (ProposalState::Open, _) | (_, None) => {}
            _ if now < at => self.copies.requeue_at(path, at),
            (_, Some(version)) => self.propose(path, Change::Restore(version)),
        }
    }

    fn apply(&mut self, path: &Path, opened: Opened, refusal: Option<Refusal>) {
        let copy = self.copies.objects.get(path);
        let restore_at = self.copies.delays.get(path).map(|delays| delays.restore_at).unwrap_or_default();
        if copy.is_none() && self.now.uptime < restore_at {
            return self.copies.requeue_at(path, restore_at);
        }
        // The last refusal stays on show until this cluster's next edit.
        let refused = refusal.as_ref().map(Refusal::to_string).or_else(|| copy?.refused.clone());
        if let (Some(stamp), Ok((content, _))) = (self.synced(path, &opened), opened) {
            self.write(path, Edit::Put { content, stamp, refused }, self.notices(path, refusal, false));
        }
    }

    fn synced(&self, path: &Path, opened: &Opened) -> Option<Stamp> {
        Some(Stamp::Synced { provenance: self.current(path)?.clone(), fingerprint: opened.as_ref().ok()?.1 })
    }

    fn notices(&self, path: &Path, refusal: Option<Refusal>, deleted: bool) -> Vec<Notice> {
        let applied =
            self.current(path).cloned().map(|provenance| Notice::Applied { path: path.clone(), provenance, deleted });
        applied.into_iter().chain(refusal.map(|refusal| Notice::Refused { path: path.clone(), refusal })).collect()
    }

    fn show_problem(&mut self, path: &Path, problem: Problem) {
        if let (Problem::Refused(refusal), Some(copy)) = (&problem, self.copies.objects.get(path)) {
            let refused = Some(refusal.to_string());
            if copy.refused != refused {
                return self.write(path, Edit::Annotate { stamp: None, refused }, Vec::new());
            }
        }
        self.report(path, problem);
    }

    /// Sends the copy to the master, or a deletion if that is what it asks for or there is no copy.
    fn propose(&mut self, path: &Path, change: Change) {
        let Some(master) = self.master_key() else { return };
        let (at, copy) = (self.ledger.reached, self.copies.objects.get(path));
        let about = copy.map(|copy| copy.fingerprint);
        let (mut payload, mut attachment) = (None, Bytes::new());
        if let Some(copy) = copy.filter(|copy| copy.intent == Intent::Keep) {
            let binding = self.config.binding(path, at);
            // The master would refuse it too, but only after every member had taken in its chunks.
            let room = self.config.capacity.bytes.saturating_sub(self.view.totals.bytes);
            let fits = |(packed, bytes): &(Payload, Bytes)| self.view.object(path).growth(Some(packed), bytes) <= room;
            let Some((packed, bytes)) = Payload::pack(&copy.content, binding, &[master], &mut self.rng).filter(fits)
            else {
                // Retry at fixed times, so that repeated reconciles share one timer.
                let period = REFUSAL_RETRY.as_secs();
                let again = Duration::from_secs((self.now.uptime.as_secs() + 1).next_multiple_of(period));
                self.copies.requeue_at(path, again);
                return self.show_problem(path, Problem::Refused(Refusal { reason: Reason::OverLimit, winner: None }));
            };
            match packed.blob() {
                None => attachment = bytes,
                Some((blob, _)) => Payload::split(&bytes)
                    .for_each(|(index, part)| self.send(Body::Chunk(Chunk { path: path.clone(), blob, index }), part)),
            }
            payload = Some(packed);
        }
        self.send(Body::Proposal(Proposal { path: path.clone(), at, change, payload, about }), attachment);
    }

    fn send(&mut self, body: Body, attachment: Bytes) {
        self.outbox.publish(body.key(&self.config.me), Some(self.config.sign(body, attachment)), Guard::None);
    }
}
