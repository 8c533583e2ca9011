//! Decides the next step for one object, from this cluster's copy, the ledger and the group's entry.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ledger::KnownVersions;
use super::merge::FieldHashes;
use super::problem::{Problem, Refusal};
use super::stamp::{Intent, LocalCopy, Stamp, Stamper};
use crate::replication::protocol::{
    Content, Fingerprint, MemberName, Path, Provenance, Reason, Roster, Unreadable, Version, policy,
};

/// What the group has under a name.
#[derive(Clone, Copy)]
pub(super) enum InGroup<'a> {
    /// Nothing, or only this version, which is older than one that the member has seen.
    Nothing {
        outdated: Version,
    },
    Deleted(&'a Provenance),
    Live(Live<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Live<'a> {
    pub(super) provenance: &'a Provenance,
    pub(super) source: Option<&'a MemberName>,
    pub(super) content: Result<(&'a Content, Fingerprint), Unreadable>,
}

/// The next thing to do for an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// This cluster agrees with the group.
    UpToDate,
    /// Nothing can be done until the copy has gone.
    Wait,
    /// Write the group's version here, over the change that was refused if there is one.
    Apply(Option<Refusal>),
    /// Write this content here, as an edit of the group's version. The refusal is for the fields that lost.
    Merge(Arc<Content>, Option<Refusal>),
    /// The copy has the group's content: record that.
    Stamp,
    /// Delete the copy, and with it the change that was refused if there is one.
    Remove(Option<Refusal>),
    /// Record that the copy is edited. It comes before the proposal, so that undoing the edit is seen as one too.
    StampAsEdited {
        base: Version,
    },
    Propose {
        base: Version,
    },
    /// The original has gone: propose the object's deletion, unless its namespace or its group is going too.
    PropagateDeletion {
        base: Version,
    },
    /// Remove `delete-everywhere` from the copy, so that it cannot take effect later.
    CancelDeletion(Option<Refusal>),
    /// Put the copy's version back in the bucket.
    Restore,
    Report(Problem),
}

/// Everything that bears on the decision.
#[derive(Clone, Copy)]
pub(super) struct PlanInput<'a> {
    pub(super) me: &'a MemberName,
    pub(super) roster: &'a Roster,
    pub(super) protected: &'a BTreeSet<String>,
    pub(super) stamper: &'a Stamper,
    /// The furthest that the member has got, and the position below which tombstones have expired.
    pub(super) reached: Version,
    pub(super) floor: Version,
    pub(super) path: &'a Path,
    pub(super) copy: Option<&'a LocalCopy>,
    /// The fields of the version that the copy was edited from.
    pub(super) base_fields: Option<&'a FieldHashes>,
    pub(super) known_versions: Option<KnownVersions>,
    pub(super) listed: InGroup<'a>,
    /// The master's refusal of the copy's current content, if it still applies.
    pub(super) verdict: Option<Reason>,
}

/// What has happened to a copy since it last held a version of the group's.
#[derive(Clone, Copy)]
enum State<'a> {
    Unedited(&'a Provenance),
    /// It is edited, or new.
    Edited,
    /// It bears `delete-everywhere`.
    Deleting,
}

/// A copy, classified.
#[derive(Clone, Copy)]
struct Local<'a> {
    copy: &'a LocalCopy,
    state: State<'a>,
    stamp: Option<&'a Stamp>,
    /// The version that a change to it was made on.
    base: Version,
}

impl<'a> PlanInput<'a> {
    pub(super) fn plan(&self) -> Step {
        match (self.copy.map(|copy| self.classify(copy)).transpose(), self.listed) {
            (Err(step), _) => *step,
            (Ok(Some(local)), InGroup::Live(live)) => self.compare(local, live),
            (Ok(Some(local)), InGroup::Deleted(tombstone)) => self.plan_deleted(local, tombstone),
            (Ok(Some(local)), InGroup::Nothing { outdated }) => self.plan_unlisted(local, outdated),
            (Ok(None), InGroup::Live(live)) => self.plan_missing(live),
            (Ok(None), InGroup::Nothing { outdated }) if outdated != Version::default() => Step::Report(Problem::Lost),
            (Ok(None), InGroup::Deleted(_) | InGroup::Nothing { .. }) => Step::UpToDate,
        }
    }

    /// The error is the step for a copy that the group's version has no bearing on.
    fn classify(&self, copy: &'a LocalCopy) -> Result<Local<'a>, Box<Step>> {
        // A stamp from beyond this history is left over from an earlier group of the same name, or made up.
        let stamp = copy.stamp.as_ref().filter(|stamp| stamp.base().max(stamp.as_of()) <= self.reached);
        let state = match copy.intent {
            Intent::Terminating => return Err(Step::Wait.into()),
            Intent::StaleDeletion => return Err(Step::CancelDeletion(None).into()),
            Intent::DeleteEverywhere => State::Deleting,
            Intent::Keep => stamp.and(copy.unedited()).map_or(State::Edited, State::Unedited),
        };
        let base = stamp.map(Stamp::base).unwrap_or_default().max(self.known_versions.unwrap_or_default().settled);
        let local = Local { copy, state, stamp, base };
        if self.is_forbidden(Some(&copy.content)) { Err(local.refuse(Reason::Forbidden).into()) } else { Ok(local) }
    }

    /// Plans for an object that both this cluster and the group have.
    fn compare(&self, local: Local<'_>, live: Live<'_>) -> Step {
        let theirs = live.provenance;
        let same_content = live.content.is_ok_and(|(_, fingerprint)| fingerprint == local.copy.fingerprint);
        match (local.state, Self::completed(local, live)) {
            (State::Unedited(_), Some(_)) => self.apply(live, None),
            (State::Edited, Some(content)) if !same_content => Step::Merge(content.into(), None),
            (State::Unedited(ours), _) if ours.version >= theirs.version => self.amend(local, live),
            (State::Unedited(_) | State::Edited, _) if same_content => Step::Stamp,
            (State::Unedited(ours), _) => self.update(local, ours, live),
            (State::Edited | State::Deleting, _) => self.plan_change(local, live),
        }
    }

    /// For a copy that release 0.1 wrote from the group's version: its content with the metadata that was left out.
    fn completed(local: Local<'_>, live: Live<'_>) -> Option<Content> {
        local.stamp.filter(|stamp| stamp.fields().is_none() && stamp.base() == live.provenance.version)?;
        let (theirs, _) = live.content.ok().filter(|(theirs, _)| theirs.has_metadata_unknown_to_0_1())?;
        let ours = &*local.copy.content;
        Some(ours.clone().with_metadata_unknown_to_0_1(theirs)).filter(|completed| completed != ours)
    }

    /// Plans for a copy that holds the group's version. It is proposed again if that version cannot bring back all of
    /// it: the Helm release that owns it here, or metadata that a member of release 0.1 has dropped.
    fn amend(&self, local: Local<'_>, live: Live<'_>) -> Step {
        let Ok((theirs, _)) = live.content else { return Step::UpToDate };
        let recorded = theirs.lineage.as_ref().and_then(|lineage| lineage.get(self.me)?.helm.as_ref());
        let lacks_release = local.copy.helm.as_ref().is_some_and(|release| recorded != Some(release));
        let lacks_metadata = theirs.lineage.is_none() && local.copy.content.has_metadata_unknown_to_0_1();
        if (lacks_release || lacks_metadata) && self.refusal_reason(local, live.source).is_none() {
            Step::Propose { base: live.provenance.version }
        } else {
            Step::UpToDate
        }
    }

    /// Plans for an unedited copy of which the group has a newer version.
    fn update(&self, local: Local<'_>, ours: &Provenance, live: Live<'_>) -> Step {
        let theirs = live.provenance;
        let source = self.roster.names().find(|member| local.copy.content.source() == Some(member.as_str()));
        if theirs.base == ours.version && source.is_some_and(|source| *source != theirs.origin) {
            return Step::Report(Problem::Barred(Reason::NotSource));
        }
        self.apply(live, self.lost_edit(local, ours, theirs))
    }

    /// Plans for an edit or a deletion, made here, of an object that the group has.
    fn plan_change(&self, local: Local<'_>, live: Live<'_>) -> Step {
        let theirs = live.provenance;
        // If this member wrote the group's version, the copy continues from it whatever its stamp says. The exception
        // is a copy with an older `Synced` stamp: copies are stamped before they are proposed, so that one is from a
        // backup.
        let from_a_backup = matches!(local.stamp, Some(Stamp::Synced { .. }));
        let (is_own, is_source) = (theirs.origin == *self.me, live.source == Some(self.me));
        // A source's object counts even then, but one that has just been handed over is merged.
        let follows_on = if is_source { is_own || local.stamp.is_none() } else { is_own && !from_a_backup };
        let base = if follows_on { theirs.version } else { local.base };
        let is_concurrent = base < theirs.version;
        if is_concurrent && self.missed_commit(local, live) == Some(local.copy.fingerprint) {
            return self.apply(live, None);
        }
        match (self.refusal_reason(local, live.source), local.state) {
            (None, _) if !is_concurrent => local.propose(base),
            (None, State::Deleting) => self.apply(live, Some(Refusal::in_favour_of(Reason::Conflict, theirs))),
            (None, _) => self.merge(local, live),
            (Some(reason @ (Reason::Forbidden | Reason::OverLimit)), _) => local.refuse(reason),
            // Putting the group's version back would discard the source's own edit over a misspelt name.
            (Some(Reason::NotSource), _) if live.source == Some(self.me) => local.refuse(Reason::NotSource),
            (Some(reason), State::Edited) if is_concurrent => self.apply(live, Some(self.lose(local, reason, theirs))),
            (Some(reason), _) => self.apply(live, Some(Refusal::in_favour_of(reason, theirs))),
        }
    }

    /// What the copy was when an edit of it was committed, if this member missed that commit and the group's version
    /// descends from it. Merging that edit a second time would undo its reversal.
    fn missed_commit(&self, local: Local<'_>, live: Live<'_>) -> Option<Fingerprint> {
        let last = live.content.ok()?.0.lineage.as_ref()?.get(self.me)?;
        let (State::Edited, Some(Stamp::Proposed { base, .. })) = (local.state, local.stamp) else { return None };
        (last.base == *base).then_some(last.fingerprint)
    }

    fn merge(&self, local: Local<'_>, live: Live<'_>) -> Step {
        let Some((theirs, fingerprint)) = live.content.ok().filter(|(theirs, _)| !self.is_forbidden(Some(theirs)))
        else {
            return self.apply(live, None);
        };
        let unknown = FieldHashes::default();
        let merged = self.stamper.merge(self.path, self.base_fields.unwrap_or(&unknown), &local.copy.content, theirs);
        // After a missed commit the base is too old, and a field that was changed back would look unchanged.
        let may_lose = merged.has_conflict || self.missed_commit(local, live).is_some();
        let refusal = may_lose.then(|| self.lose(local, Reason::Conflict, live.provenance));
        if self.stamper.fingerprint(self.path, &merged.content) == fingerprint {
            Step::Apply(refusal)
        } else {
            Step::Merge(merged.content.into(), refusal)
        }
    }

    /// Plans for an object that the group has and this cluster lacks.
    fn plan_missing(&self, live: Live<'_>) -> Step {
        let held_original = self.known_versions.is_some_and(|known_versions| known_versions.held_original);
        let propagates = live.content.is_ok_and(|(theirs, _)| is_original(theirs, self.me));
        if held_original && propagates && !self.roster.is_read_only(self.me) && self.verdict.is_none() {
            Step::PropagateDeletion { base: live.provenance.version }
        } else {
            self.apply(live, None)
        }
    }

    /// Plans for a copy of an object that the group has deleted.
    fn plan_deleted(&self, local: Local<'_>, tombstone: &Provenance) -> Step {
        let created_since = match local.stamp {
            None => true,
            Some(Stamp::Proposed { base, as_of, .. }) if *base == Version::default() => *as_of >= tombstone.version,
            Some(_) => local.base >= tombstone.version,
        };
        let is_shared_again = tombstone.origin == *self.me && is_original(&local.copy.content, self.me);
        match local.state {
            State::Deleting => Step::Remove(None),
            // The deletion was carried out here, and a backup has brought the old copy back.
            State::Unedited(_) if created_since && !is_shared_again => Step::Report(Problem::HeldAside),
            _ if created_since || is_shared_again => self.propose_or_refuse(local, local.base.max(tombstone.version)),
            State::Unedited(ours) => Step::Remove(self.lost_edit(local, ours, tombstone)),
            State::Edited => Step::Remove(Some(self.lose(local, Reason::Conflict, tombstone))),
        }
    }

    /// Plans for a copy that has no entry in the bucket. A missing entry never causes a deletion.
    fn plan_unlisted(&self, local: Local<'_>, outdated: Version) -> Step {
        let held = self.known_versions.is_none()
            && local.stamp.is_some_and(|stamp| stamp.as_of() < self.floor)
            && !is_original(&local.copy.content, self.me);
        let seen = self.known_versions.unwrap_or_default().seen;
        match local.state {
            State::Deleting if held => Step::Remove(None),
            _ if held => Step::Report(Problem::HeldAside),
            // An original that is shared again after its tombstone has expired is a new version.
            State::Unedited(ours) if self.known_versions.is_none() && ours.version < self.floor => {
                self.propose_or_refuse(local, local.base.max(outdated))
            }
            State::Unedited(ours) if ours.version >= seen && !self.roster.is_read_only(self.me) => Step::Restore,
            State::Unedited(_) => Step::Report(Problem::Lost),
            State::Edited | State::Deleting => self.propose_or_refuse(local, local.base.max(outdated)),
        }
    }

    fn apply(&self, live: Live<'_>, refusal: Option<Refusal>) -> Step {
        match live.content {
            _ if self.is_forbidden(live.content.ok().map(|(content, _)| content)) => {
                Step::Report(Problem::Barred(Reason::Forbidden))
            }
            Ok(_) => Step::Apply(refusal),
            Err(cause) => Step::Report(Problem::Unreadable(cause)),
        }
    }

    fn propose_or_refuse(&self, local: Local<'_>, base: Version) -> Step {
        self.refusal_reason(local, None).map_or_else(|| local.propose(base), |reason| local.refuse(reason))
    }

    /// What this member's policy, or the master's, has against the change that was made to the copy.
    fn refusal_reason(&self, local: Local<'_>, source: Option<&MemberName>) -> Option<Reason> {
        let wanted =
            local.copy.content.source().filter(|_| !matches!(local.state, State::Deleting) || source.is_none());
        self.roster.may_change(self.me, source, wanted).err().or(self.verdict)
    }

    /// The conflict to report if an edit made here was committed, but a later version was not based on it. That can
    /// happen across a rebuild of the bucket.
    fn lost_edit(&self, local: Local<'_>, ours: &Provenance, theirs: &Provenance) -> Option<Refusal> {
        (ours.origin == *self.me && theirs.base < ours.version).then(|| self.lose(local, Reason::Conflict, theirs))
    }

    fn lose(&self, local: Local<'_>, reason: Reason, winner: &Provenance) -> Refusal {
        Refusal::in_favour_of(reason, winner).keeping(self.path, local.copy.fingerprint)
    }

    fn is_forbidden(&self, content: Option<&Content>) -> bool {
        policy::is_forbidden(self.path, content, self.protected)
    }
}

impl Local<'_> {
    fn propose(self, base: Version) -> Step {
        match (self.state, self.stamp) {
            (State::Deleting, _) => Step::Propose { base },
            (_, Some(Stamp::Proposed { base: marked, .. })) if *marked == base => Step::Propose { base },
            _ => Step::StampAsEdited { base },
        }
    }

    fn refuse(self, reason: Reason) -> Step {
        match self.state {
            State::Deleting => Step::CancelDeletion(Some(Refusal::new(reason))),
            State::Unedited(_) | State::Edited => Step::Report(Problem::Refused(Refusal::new(reason))),
        }
    }
}

/// Whether `content` makes the object in the cluster of `me` an original whose deletion deletes its copies.
pub(super) fn is_original(content: &Content, me: &MemberName) -> bool {
    content.propagates_deletion() == Ok(true) && content.source() == Some(me.as_str())
}
