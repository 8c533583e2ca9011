//! Decides the next step for one object, from this cluster's copy, the ledger and the group's entry.

use std::collections::BTreeSet;
use std::fmt;

use super::ledger::KnownVersions;
use super::stamp::{Intent, LocalCopy, Stamp};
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

/// Why a change made in this cluster is not the group's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub(crate) reason: Reason,
    /// The version that took its place.
    pub(crate) winner: Option<Provenance>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.reason {
            Reason::Conflict => "another member changed the object at the same time",
            Reason::ReadOnly => "this member is read-only; make the change on another",
            Reason::NotSource => "only the member that splitkey.dev/source names may change the object",
            Reason::Forbidden => "tokens, Helm releases, member keys and NATS credentials never replicate",
            Reason::OverLimit => "the group is full, or the object too large",
            Reason::Outdated => "the master could not use the proposal",
        };
        write!(f, "{}: {cause}", self.reason.label())?;
        self.winner.as_ref().map_or(Ok(()), |Provenance { version, origin, .. }| {
            write!(f, "; the change made here gave way to revision {} from {origin}", version.revision)
        })
    }
}

/// Why a name in this cluster does not hold what the group has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    /// An object without the label has the name.
    NotOwned,
    /// The group no longer lists the object, and may have deleted it while this member was away.
    HeldAside,
    /// The bucket has lost the latest version, and this member cannot put it back.
    Lost,
    Unreadable(Unreadable),
    /// This member's policy bars the group's version.
    Barred(Reason),
    /// The object is as the user left it, and not replicated.
    Refused(Refusal),
    /// The API server would not take a write.
    WriteFailed(String),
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
    /// The furthest that the member has got, and the position below which tombstones have expired.
    pub(super) reached: Version,
    pub(super) floor: Version,
    pub(super) path: &'a Path,
    pub(super) copy: Option<&'a LocalCopy>,
    pub(super) known_versions: Option<KnownVersions>,
    pub(super) listed: InGroup<'a>,
    /// The master's refusal of the copy's current content, if it still applies.
    pub(super) verdict: Option<Reason>,
}

impl PlanInput<'_> {
    pub(super) fn plan(&self) -> Step {
        match (self.copy, self.listed) {
            (Some(copy), _) if copy.intent == Intent::Terminating => Step::Wait,
            (Some(copy), _) if self.is_forbidden(Some(&copy.content)) => refuse(Reason::Forbidden),
            (Some(copy), InGroup::Live(live)) => self.compare(copy, live),
            (Some(copy), InGroup::Deleted(tombstone)) => self.plan_deleted(copy, tombstone),
            (Some(copy), InGroup::Nothing { outdated }) => self.plan_unlisted(copy, outdated),
            (None, InGroup::Live(live)) => self.apply(live, None),
            (None, InGroup::Nothing { outdated }) if outdated != Version::default() => Step::Report(Problem::Lost),
            (None, InGroup::Deleted(_) | InGroup::Nothing { .. }) => Step::UpToDate,
        }
    }

    /// Plans for an object that both this cluster and the group have.
    fn compare(&self, copy: &LocalCopy, live: Live<'_>) -> Step {
        let theirs = live.provenance;
        let same_content = live.content.is_ok_and(|(_, fingerprint)| fingerprint == copy.fingerprint);
        if copy.intent == Intent::Keep {
            match self.unedited(copy) {
                Some(ours) if ours.version >= theirs.version => return Step::UpToDate,
                _ if same_content => return Step::Stamp,
                Some(ours) => return self.update(copy, ours, live),
                None => {}
            }
        }
        // If this member wrote the group's version, the copy continues from it whatever its stamp says. The exception
        // is a copy with an older `Synced` stamp: copies are stamped before they are proposed, so that one is from a
        // backup.
        let from_a_backup = matches!(self.stamp(copy), Some(Stamp::Synced { .. }));
        let follows_on = (theirs.origin == *self.me && !from_a_backup) || live.source == Some(self.me);
        let base = if follows_on { theirs.version } else { self.base(copy) };
        match self.refusal_reason(copy, live.source).or((base < theirs.version).then_some(Reason::Conflict)) {
            None => self.propose(copy, base),
            Some(reason @ (Reason::Forbidden | Reason::OverLimit)) => refuse(reason),
            // Putting the group's version back would discard the source's own edit over a misspelt name.
            Some(Reason::NotSource) if live.source == Some(self.me) => refuse(Reason::NotSource),
            Some(reason) => self.apply(live, Some(Refusal { reason, winner: Some(theirs.clone()) })),
        }
    }

    /// Plans for an unedited copy of which the group has a newer version.
    fn update(&self, copy: &LocalCopy, ours: &Provenance, live: Live<'_>) -> Step {
        let theirs = live.provenance;
        let source = self.roster.names().find(|member| copy.content.source() == Some(member.as_str()));
        if theirs.base == ours.version && source.is_some_and(|source| *source != theirs.origin) {
            return Step::Report(Problem::Barred(Reason::NotSource));
        }
        self.apply(live, self.lost_edit(ours, theirs))
    }

    /// Plans for a copy of an object that the group has deleted.
    fn plan_deleted(&self, copy: &LocalCopy, tombstone: &Provenance) -> Step {
        let created_since = match self.stamp(copy) {
            None => true,
            Some(Stamp::Proposed { base, as_of }) if *base == Version::default() => *as_of >= tombstone.version,
            Some(_) => self.base(copy) >= tombstone.version,
        };
        match (copy.intent, self.unedited(copy)) {
            (Intent::DeleteEverywhere, _) => Step::Remove(None),
            // The deletion was carried out here, and a backup has brought the old copy back.
            (_, Some(_)) if created_since => Step::Report(Problem::HeldAside),
            _ if created_since => self.propose_or_refuse(copy, self.base(copy).max(tombstone.version)),
            (_, Some(ours)) => Step::Remove(self.lost_edit(ours, tombstone)),
            (_, None) => Step::Remove(Some(Refusal { reason: Reason::Conflict, winner: Some(tombstone.clone()) })),
        }
    }

    /// Plans for a copy that has no entry in the bucket. A missing entry never causes a deletion.
    fn plan_unlisted(&self, copy: &LocalCopy, outdated: Version) -> Step {
        let held = self.known_versions.is_none() && self.stamp(copy).is_some_and(|stamp| stamp.as_of() < self.floor);
        let seen = self.known_versions.unwrap_or_default().seen;
        match (copy.intent, self.unedited(copy)) {
            (Intent::DeleteEverywhere, _) if held => Step::Remove(None),
            _ if held => Step::Report(Problem::HeldAside),
            (Intent::Keep, Some(ours)) if ours.version >= seen && !self.roster.is_read_only(self.me) => Step::Restore,
            (Intent::Keep, Some(_)) => Step::Report(Problem::Lost),
            _ => self.propose_or_refuse(copy, self.base(copy).max(outdated)),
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

    fn propose_or_refuse(&self, copy: &LocalCopy, base: Version) -> Step {
        self.refusal_reason(copy, None).map_or_else(|| self.propose(copy, base), refuse)
    }

    fn propose(&self, copy: &LocalCopy, base: Version) -> Step {
        match (copy.intent, self.stamp(copy)) {
            (Intent::DeleteEverywhere, _) => Step::Propose { base },
            (_, Some(Stamp::Proposed { base: marked, .. })) if *marked == base => Step::Propose { base },
            _ => Step::StampAsEdited { base },
        }
    }

    /// What this member's policy, or the master's, has against the change that was made to `copy`.
    fn refusal_reason(&self, copy: &LocalCopy, source: Option<&MemberName>) -> Option<Reason> {
        let wanted = copy.content.source().filter(|_| copy.intent == Intent::Keep || source.is_none());
        self.roster.may_change(self.me, source, wanted).err().or(self.verdict)
    }

    /// The conflict to report if an edit made here was committed, but a later version was not based on it. That can
    /// happen across a rebuild of the bucket.
    fn lost_edit(&self, ours: &Provenance, theirs: &Provenance) -> Option<Refusal> {
        (ours.origin == *self.me && theirs.base < ours.version)
            .then(|| Refusal { reason: Reason::Conflict, winner: Some(theirs.clone()) })
    }

    fn base(&self, copy: &LocalCopy) -> Version {
        self.stamp(copy).map(Stamp::base).unwrap_or_default().max(self.known_versions.unwrap_or_default().settled)
    }

    /// A stamp from beyond this history is left over from an earlier group of the same name, or made up.
    fn stamp<'c>(&self, copy: &'c LocalCopy) -> Option<&'c Stamp> {
        copy.stamp.as_ref().filter(|stamp| stamp.base().max(stamp.as_of()) <= self.reached)
    }

    fn unedited<'c>(&self, copy: &'c LocalCopy) -> Option<&'c Provenance> {
        self.stamp(copy).and(copy.unedited())
    }

    fn is_forbidden(&self, content: Option<&Content>) -> bool {
        policy::is_forbidden(self.path, content, self.protected)
    }
}

fn refuse(reason: Reason) -> Step {
    Step::Report(Problem::Refused(Refusal { reason, winner: None }))
}
