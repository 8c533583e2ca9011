//! Reconciles each copy that is due: gathers the planner's input, and executes its step.

use std::sync::Arc;
use std::time::Duration;

use super::WINDOW;
use super::proposals::ProposalState;
use super::versions::Opened;
use crate::replication::member::plan::{InGroup, Live, PlanInput, Step};
use crate::replication::member::state::copies::PlannedFor;
use crate::replication::member::{Edit, Guard, Member, Notice, Problem, Refusal, Stamp};
use crate::replication::protocol::{Change, Content, Entry, Key, Path, Provenance, Reason, Version};

/// How long the master has to repair the bucket by itself, before every member sends it the same object.
const REPAIR_DELAY: Duration = Duration::from_secs(3);
/// How much longer than for a restore to wait before an original counts as deleted. One command may be deleting its
/// ReplicationGroup too.
const DELETION_GRACE: Duration = Duration::from_secs(3);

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
            && let Some(path) = self.next_due()
        {
            self.reconcile(&path);
        }
        self.finish_listing_shares();
    }

    fn next_due(&mut self) -> Option<Path> {
        let waiting = !self.copies.waiting_to_propose.is_empty() && self.may_propose();
        if waiting { self.copies.waiting_to_propose.pop_first() } else { self.copies.due.pop_first() }
    }

    fn plan_everything(&mut self) {
        let copies = &mut self.copies;
        let known = || self.view.objects().map(|(path, _)| path).chain(copies.objects.keys());
        // A name that neither the bucket nor this cluster has is remembered only while there is room.
        if self.ledger.name_count() > self.config.capacity.objects + self.config.capacity.tombstones {
            self.ledger.forget_all_but(known());
        }
        let noted = copies.problems.keys().chain(copies.behind.keys()).chain(self.ledger.tombstones().keys());
        let noted = noted.chain(copies.proposals.keys()).chain(copies.shared.keys());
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
        self.count_proposal(path, proposal_state);
        self.remember_original(path);
        let opened = self.open(path);
        let step = self.plan(path, &opened, proposal_state);
        self.share(path, &opened, &step);
        match proposal_state {
            // One proposal at a time, each made on the outcome of the last.
            ProposalState::Open if self.copies.objects.contains_key(path) => return,
            ProposalState::Refused { reason: Reason::Outdated, until } => return self.copies.requeue_at(path, until),
            ProposalState::Refused { until, .. } => self.copies.requeue_at(path, until),
            _ => {}
        }
        self.execute(path, step, opened, proposal_state);
        if proposal_state == ProposalState::Closed && !self.outbox.is_busy(&key) {
            self.outbox.publish(key, None, Guard::None);
        }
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
            stamper: &self.config.stamper,
            reached: self.ledger.reached,
            floor: self.ledger.floor,
            path,
            copy: self.copies.objects.get(path),
            base_fields: self.base_fields(path),
            known_versions: self.ledger.known_versions(path),
            listed,
            verdict: if let ProposalState::Refused { reason, .. } = proposal_state { Some(reason) } else { None },
        };
        input.plan()
    }

    fn execute(&mut self, path: &Path, step: Step, opened: Opened, proposal_state: ProposalState) {
        if !matches!(step, Step::Apply(_) | Step::Merge(..) | Step::Remove(_) | Step::Report(Problem::Unreadable(_))) {
            self.copies.behind.remove(path);
        }
        match step {
            Step::UpToDate => self.finish_up_to_date(path, proposal_state),
            Step::Wait => {}
            Step::Apply(refusal) => self.apply(path, opened, refusal),
            Step::Merge(content, refusal) => self.merge(path, &opened, content, refusal),
            Step::Remove(refusal) => self.write(path, Edit::Delete, self.notices(path, refusal, true)),
            Step::Stamp => self.stamp_as_synced(path, &opened),
            Step::StampAsEdited { base } => self.stamp_as_edited(path, &opened, base),
            Step::Propose { base } => self.propose(path, Change::Edit { base }),
            Step::PropagateDeletion { base } => self.propagate_deletion(path, base, proposal_state),
            Step::CancelDeletion(refusal) => self.cancel_deletion(path, refusal),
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
        match self.copies.objects.get(path).map(|copy| copy.content.propagates_deletion()) {
            Some(Err(cause)) => self.report(path, Problem::Ignored(cause)),
            Some(Ok(_)) => drop(self.copies.problems.remove(path)),
            None => {
                self.copies.forget(path);
                self.ledger_changed |= self.ledger.set_held_original(path, false);
            }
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
                self.report(path, Problem::Refused(Refusal::new(reason)));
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
            let recorded = content.lineage.as_ref().and_then(|lineage| lineage.get(&self.config.me)?.helm.clone());
            let helm = copy.map_or(recorded, |copy| copy.helm.clone());
            self.write(path, Edit::Put { content, stamp, refused, helm }, self.notices(path, refusal, false));
        }
    }

    fn merge(&mut self, path: &Path, opened: &Opened, content: Arc<Content>, refusal: Option<Refusal>) {
        let Some(base) = self.current(path).map(|theirs| theirs.version) else { return };
        let (stamp, refused) = (self.edited(path, opened, base), refusal.as_ref().map(Refusal::to_string));
        let helm = self.copies.objects.get(path).and_then(|copy| copy.helm.clone());
        self.write(path, Edit::Put { content, stamp, refused, helm }, self.notices(path, refusal, false));
    }

    fn stamp_as_synced(&mut self, path: &Path, opened: &Opened) {
        // A conflict stays on show when the rest of the edit has been merged and committed.
        let refused = self.copies.objects.get(path).and_then(|copy| copy.refused.clone());
        let refused = refused.filter(|text| text.starts_with(Reason::Conflict.label()));
        self.write(path, Edit::Annotate { stamp: self.synced(path, opened), refused }, Vec::new());
    }

    fn stamp_as_edited(&mut self, path: &Path, opened: &Opened, base: Version) {
        self.copies.problems.remove(path);
        self.write(path, Edit::Annotate { stamp: Some(self.edited(path, opened, base)), refused: None }, Vec::new());
    }

    fn propagate_deletion(&mut self, path: &Path, base: Version, proposal_state: ProposalState) {
        let at = self.copies.delays(path).restore_at + DELETION_GRACE;
        match proposal_state {
            ProposalState::Open => {}
            _ if self.now.uptime < at => self.copies.requeue_at(path, at),
            _ if self.copies.deleted.contains(path) => self.propose(path, Change::Edit { base }),
            _ => self.write(path, Edit::ConfirmDeletion, Vec::new()),
        }
    }

    fn cancel_deletion(&mut self, path: &Path, refusal: Option<Refusal>) {
        let edit = Edit::CancelDeletion { refused: refusal.as_ref().map(Refusal::to_string) };
        let notice = match refusal {
            Some(refusal) => Notice::Refused { path: path.clone(), refusal },
            None => Notice::DeletionIgnored { path: path.clone() },
        };
        self.write(path, edit, vec![notice]);
    }

    fn synced(&self, path: &Path, opened: &Opened) -> Option<Stamp> {
        Some(self.config.stamper.synced(path, self.current(path)?, &opened.as_ref().ok()?.0))
    }

    /// The stamp of an edit of `base`.
    fn edited(&self, path: &Path, opened: &Opened, base: Version) -> Stamp {
        let fields = match opened.as_ref().ok().filter(|_| self.current(path).is_some_and(|it| it.version == base)) {
            Some((content, _)) => self.config.stamper.fields(path, content),
            None => self.base_fields(path).cloned().unwrap_or_default(),
        };
        Stamp::Proposed { base, as_of: self.ledger.reached, fields: Some(fields) }
    }

    fn notices(&self, path: &Path, refusal: Option<Refusal>, deleted: bool) -> Vec<Notice> {
        let applied =
            self.current(path).cloned().map(|provenance| Notice::Applied { path: path.clone(), provenance, deleted });
        applied.into_iter().chain(refusal.map(|refusal| Notice::Refused { path: path.clone(), refusal })).collect()
    }

    pub(super) fn show_problem(&mut self, path: &Path, problem: Problem) {
        if let (Problem::Refused(refusal), Some(copy)) = (&problem, self.copies.objects.get(path)) {
            let refused = Some(refusal.to_string());
            if copy.refused != refused {
                return self.write(path, Edit::Annotate { stamp: None, refused }, Vec::new());
            }
        }
        self.report(path, problem);
    }
}
