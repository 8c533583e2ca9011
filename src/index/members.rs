//! What the index knows of a Fleet's members: the revision that each holds, and the one that it is to hold.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use internment::ArcIntern;

use super::bucket::KeyEntry;
use super::entry::RecordEntry;
use super::fleet_entry::{FleetEntry, FleetHistory, FleetRefs};
use super::state::Index;
use super::subscriptions::Topic;
use crate::api::v1alpha1::ProviderMode::Live;
use crate::api::{ObjectName, Problem, Reason, SYNCED};
use crate::contract::{RecordKey, Revision};
use crate::fleet::{Contact, Content, Permit, Progress};
use crate::lifecycle::{Body, HeldRevision};
use crate::record::stored::stored_revision;
use crate::record::{KeyFacts, MemberFacts, Membership, NumberedRevision, Presence, fleet_not_found};

/// A member's status is held back this long for each member of its Fleet. That lets all keys of a step go first, and
/// lets one write show both the new spec and a prompt answer.
const STATUS_HOLD_PER_MEMBER: Duration = Duration::from_micros(500);
const STATUS_HOLD: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_mins(1);

/// A member's place in its Fleet, and the content that its value is made from.
type Place = (Membership, Result<Arc<Content>, Problem>);
type Held = Option<ArcIntern<HeldRevision>>;

/// A member's live spec.
struct Spec<'a> {
    key: RecordKey,
    entry: &'a KeyEntry,
}

impl Index {
    /// `None` if the Record is in no Fleet, or if that has yet to be read.
    pub(super) fn membership(&self, entry: &RecordEntry) -> Option<Place> {
        let (name, spec) = (entry.object.fleet()?, self.spec_of(entry));
        let held = self.held_revision(entry, spec.as_ref());
        let Some(fleet) = self.fleets.get(name) else {
            return self.are_fleets_listed.then(|| unassigned(held, fleet_not_found(name)));
        };
        if fleet.refs.space != *entry.object.space() {
            let message =
                format!("the Fleet {} is for the Space {}: correct one spaceRef", name.name, fleet.refs.space);
            return Some(unassigned(held, Problem::new(Reason::FleetMismatch, message)));
        }
        Some(place(&fleet.refs, fleet.history.as_ref()?, held, permit_of(fleet, entry, spec.as_ref())))
    }

    /// The members of a Fleet whose place in it would change with this history.
    pub(super) fn moved_by<'a>(
        &'a self,
        name: &ObjectName,
        fleet: &'a FleetEntry,
        next: &'a FleetHistory,
    ) -> impl Iterator<Item = &'a RecordEntry> + use<'a> {
        let keeps_permits = fleet.history.as_ref().is_some_and(|known| known.progress == next.progress);
        // Most members hold the same revision, so each answer is worked out once.
        let mut answers = HashMap::default();
        self.subscribers(Topic::Fleet(name)).filter(move |entry| {
            let Some(known) = &fleet.history else { return true };
            let spec = self.spec_of(entry);
            let (held, permit) = (self.held_revision(entry, spec.as_ref()), permit_of(fleet, entry, spec.as_ref()));
            *answers.entry((held.clone(), permit.map(|permit| permit.revision.clone()))).or_insert_with(|| {
                let (before, old_content) = place(&fleet.refs, known, held.clone(), permit);
                let (after, new_content) = place(&fleet.refs, next, held, permit.filter(|_| keeps_permits));
                before != after || old_content.err() != new_content.err()
            })
        })
    }

    /// The key that a member has in its Space, or else the one that it would take.
    pub(super) fn member_key(&self, entry: &RecordEntry) -> Option<RecordKey> {
        let object = &entry.object;
        let written = self.view(object.space(), Live)?.keys_written_by(&object.id);
        let claimed = entry.latest.current.key.as_deref();
        let wanted = || {
            let template = self.definition(object).ok()?.key(&object.qualifiers()).ok()?;
            template.instance_token.is_none().then_some(template.key)
        };
        let own = written.iter().find(|key| Some(key.base()) == claimed).cloned();
        own.or_else(wanted).or_else(|| written.last().cloned())
    }

    fn spec_of(&self, entry: &RecordEntry) -> Option<Spec<'_>> {
        let key = self.member_key(entry)?;
        let spec = self.view(entry.object.space(), Live)?.get(&key.spec()).filter(|spec| spec.is_live())?;
        Some(Spec { key, entry: spec })
    }

    /// How a spec's revision compares with the one in the status. `None` if that is of another key or bucket.
    fn against_status(&self, entry: &RecordEntry, spec: &Spec<'_>) -> Option<Ordering> {
        let (current, bucket) =
            (&entry.latest.current, self.view(entry.object.space(), Live).map(|view| &*view.id().0));
        let is_claimed = (current.bucket(), current.key.as_deref()) == (bucket, Some(spec.key.base()));
        is_claimed.then(|| stored_revision(spec.entry.revision()).cmp(&current.spec_revision))
    }

    /// The status says which revision a member holds, since one that leaves its value alone is not written. The key's
    /// header counts only if the status has yet to catch up with it, as after a crash or in a cluster that was rebuilt.
    fn held_revision(&self, entry: &RecordEntry, spec: Option<&Spec<'_>>) -> Held {
        let object = &entry.object;
        let is_unknown = |spec: &&Spec<'_>| self.against_status(entry, spec).is_none_or(Ordering::is_gt);
        let author = spec.filter(is_unknown).and_then(|spec| Some(&spec.entry.writer()?.author));
        let author = author.filter(|author| author.record.namespace() == object.id.namespace());
        let in_status = || entry.latest.fleet_revision_id.clone();
        let held = author.and_then(|author| author.fleet_revision.clone()).or_else(in_status)?;
        (*held.fleet == *object.spec.fleet_ref.as_ref()?.name).then_some(held)
    }

    /// The Records that name this Fleet and its Space.
    fn members<'a>(&'a self, name: &ObjectName) -> impl Iterator<Item = (&'a FleetEntry, &'a RecordEntry)> + use<'a> {
        let fleet = self.fleets.get(name);
        let named = self.subscribers(Topic::Fleet(name)).filter_map(move |entry| Some((fleet?, entry)));
        named.filter(|(fleet, entry)| !entry.object.is_terminating() && *entry.object.space() == fleet.refs.space)
    }

    /// Each member as the bucket and presence show it. The caller adds their ConfigMaps and their Secrets.
    ///
    /// `None` once the Fleet is another shard's. Its members are stubs then, and it would seem to have none.
    pub(crate) fn member_facts(&self, name: &ObjectName) -> Option<Vec<MemberFacts>> {
        self.serves_fleet(name).then_some(())?;
        let mut facts = Vec::with_capacity(self.subscriptions.count(Topic::Fleet(name)));
        facts.extend(self.members(name).map(|(fleet, entry)| self.facts_of(fleet, entry)));
        Some(facts)
    }

    fn facts_of(&self, fleet: &FleetEntry, entry: &RecordEntry) -> MemberFacts {
        let (object, status, space, spec) = (&entry.object, &entry.latest, &fleet.refs.space, self.spec_of(entry));
        let is_shown = |spec: &Spec<'_>| status.current.spec_revision == stored_revision(spec.entry.revision());
        let was_ready = spec.as_ref().is_some_and(is_shown) && status.spec_confirmed;
        let key = |spec: Spec<'_>| {
            let Body::Json(value) = spec.entry.entry.body else { return None };
            let view = self.view(space, Live)?;
            let answer = spec.key.status().and_then(|key| view.get(&key));
            let status = answer.and_then(|answer| Some((answer.revision(), answer.status.clone()?)));
            let is_behind = !is_shown(&spec) && self.against_status(entry, &spec).is_some_and(Ordering::is_lt);
            Some(KeyFacts { key: spec.key, revision: spec.entry.revision(), value, status, was_ready, is_behind })
        };
        MemberFacts {
            object: object.clone(),
            definition: self.definition(object),
            sources: (!object.spec.bindings.is_empty()).then(|| Box::new(self.bound_statuses(object))),
            secrets: None,
            held: self.held_revision(entry, spec.as_ref()),
            permitted: permit_of(fleet, entry, spec.as_ref()).map(|permit| permit.revision.clone()),
            is_blocked: object.spec.suspend
                || self.space(space).is_some_and(|space| space.spec.suspend)
                || self.is_paused(&object.id)
                || status.observation().has_reason(SYNCED, Reason::Conflict),
            waits_for_dependency: self.unready_dependency(entry).is_some(),
            contact: spec.as_ref().and_then(|spec| self.contact(entry, space, spec.key.base(), was_ready)),
            key: spec.and_then(key),
        }
    }

    fn contact(&self, entry: &RecordEntry, space: &ObjectName, base: &str, was_ready: bool) -> Option<Contact> {
        let (senders, status) = (self.sessions.get(space)?.senders(Live), &entry.latest);
        let presence = senders.presence(base).or_else(|| Presence::from_status(status))?;
        let last_ping = status.last_seen_at.filter(|_| !status.last_seen_is_estimate);
        let times = status.last_confirmed_at.zip(last_ping).filter(|_| was_ready);
        // Both are stored in whole seconds, so their difference may be a second too long.
        let pinged_for = times.and_then(|(confirmed, seen)| {
            Duration::try_from(confirmed.expand().0.duration_until(seen)).ok()?.checked_sub(Duration::from_secs(1))
        });
        Some(Contact { is_offline: presence.is_offline(), last_ping: senders.last_ping(base), pinged_for })
    }

    /// How many members' statuses in the API server show the newest revision, and not the spec that their key holds or
    /// is about to. A reader would take such a status for a confirmation.
    pub(crate) fn outdated_statuses(&self, name: &ObjectName, progress: &Progress) -> usize {
        let is_outdated = |(_, entry): &(_, &RecordEntry)| {
            let (stored, latest) = (&entry.stored, &entry.latest);
            if Arc::ptr_eq(stored, latest) || stored.fleet_revision != Some(progress.update.number) {
                return false;
            }
            stored.current.spec_revision != latest.current.spec_revision
                || latest.fleet_revision_id.as_ref().is_some_and(|held| progress.is_rolled_back(held))
        };
        self.members(name).filter(is_outdated).count()
    }

    /// How long to hold back the status of a member that its Fleet has just had written.
    pub(super) fn status_hold(&self, entry: &RecordEntry) -> Option<Duration> {
        let is_edited = entry.stored.observation().observed_generation != entry.object.generation;
        let fleet = entry.object.fleet().filter(|_| !is_edited)?;
        let members = u32::try_from(self.subscriptions.count(Topic::Fleet(fleet))).unwrap_or(u32::MAX);
        Some((STATUS_HOLD_PER_MEMBER * members).clamp(*STATUS_HOLD.start(), *STATUS_HOLD.end()))
    }
}

fn permit_of<'a>(fleet: &'a FleetEntry, entry: &RecordEntry, spec: Option<&Spec<'_>>) -> Option<&'a Permit> {
    let (object, permit) = fleet.permits.get(&entry.object.id)?;
    let revision = spec.map_or(Revision::NONE, |spec| spec.entry.revision());
    (Arc::ptr_eq(object, &entry.object) && permit.spec_revision == revision).then_some(permit)
}

fn place(fleet: &FleetRefs, history: &FleetHistory, held: Held, permit: Option<&Permit>) -> Place {
    let without_permit = || {
        let assignment = history.progress.as_ref()?.assign(&fleet.name, held.as_deref())?;
        Some((assignment.revision.into(), assignment.is_rollback))
    };
    let assigned = permit.map(|permit| (permit.revision.clone(), false)).or_else(without_permit);
    let Some((stored, (revision, is_rollback))) = assigned.and_then(|it| Some((history.revision(it.0.digest)?, it)))
    else {
        let message = format!("the Fleet {} has no revision for it yet: see `splitkey rollout status`", fleet.name);
        return unassigned(held, Problem::new(Reason::AwaitingRollout, message));
    };
    let numbered = |revision: ArcIntern<HeldRevision>| NumberedRevision {
        number: history.revision(revision.digest).map(|it| it.number),
        revision,
    };
    let membership = Membership {
        held: held.map(numbered),
        assigned: Some(numbered(revision)),
        turn_over: permit.filter(|permit| permit.revision.turn.is_some()).map(|permit| permit.spec_revision),
        is_rollback,
    };
    (membership, Ok(stored.content.clone()))
}

fn unassigned(held: Held, why: Problem) -> Place {
    let held = held.map(|revision| NumberedRevision { revision, number: None });
    (Membership { held, ..Membership::default() }, Err(why))
}
