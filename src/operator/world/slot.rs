//! One Record in the world: the object, the status in the API server, and the status on its way there.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use kube::api::ObjectMeta;
use tokio::time::Instant;

use super::topic::TopicId;
use super::{Topic, World};
use crate::api::v1alpha1::{Claim, Observation, RecordStatus};
use crate::api::{ObjectName, READY, SYNCED};
use crate::lifecycle::{KeyLocation, RecordId};
use crate::operator::record::make_way_for_edits;
use crate::record::RecordObject;

/// Counts in the statuses of Spaces and kinds follow their Records after this long, which folds a burst into one.
const TALLY_DELAY: Duration = Duration::from_secs(1);

/// The status that every new object has, shared by a whole backlog of them.
static UNOBSERVED: LazyLock<Arc<RecordStatus>> = LazyLock::new(|| {
    let observation = Observation { observed_generation: Some(-1), ..Observation::default() };
    Arc::new(RecordStatus { observation, ..RecordStatus::default() })
});

pub(in crate::operator) struct Slot {
    pub(in crate::operator) object: Arc<RecordObject>,
    pub(in crate::operator) resource_version: String,
    /// What the API server holds at that version.
    pub(in crate::operator) stored: Arc<RecordStatus>,
    /// What it should hold. This is the row that the planner works from.
    pub(in crate::operator) latest: Arc<RecordStatus>,
    /// What the last status write carried, whose echo may come before its answer or in place of it.
    pub(in crate::operator) sent: Option<Arc<RecordStatus>>,
    /// Its keys are dealt with, and only the finalizer is left to remove.
    pub(in crate::operator) finished: bool,
    /// A ConfigMap that it reads may have changed since it was last planned, so its Ready may be for an old value.
    pub(in crate::operator) unplanned: bool,
    pub(in crate::operator) times: Times,
    pub(super) topics: Box<[TopicId]>,
}

#[derive(Default)]
pub(in crate::operator) struct Times {
    /// When a change was seen that may need a write.
    pub(in crate::operator) changed: Option<Instant>,
    /// When the spec was written that is still unconfirmed.
    pub(in crate::operator) written: Option<Instant>,
    /// When the spec was last written over what someone else had put there.
    pub(in crate::operator) contested: Option<Instant>,
    /// When the status was last written for a new spec that no edit caused.
    pub(in crate::operator) followed: Option<Instant>,
    /// When the status was last written for no new spec.
    pub(in crate::operator) repeated: Option<Instant>,
}

/// Where news of an object comes from.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(in crate::operator) enum Source {
    /// It is believed even if it is older, as after a restore of etcd.
    List,
    Watch,
    /// The answer to a request. It may arrive after the watch has reported the object gone.
    Answer,
}

/// Whose status the API server has just reported.
#[derive(Clone, Copy, Eq, PartialEq)]
enum StatusNews {
    /// The one that was last sent.
    Echo,
    Unchanged,
    /// Another operator's, or a person's.
    Foreign,
}

impl Slot {
    fn note_stored(&mut self, status: RecordStatus) -> StatusNews {
        if let Some(sent) = self.sent.take_if(|sent| **sent == status) {
            self.stored = sent;
            StatusNews::Echo
        } else if *self.stored == status {
            StatusNews::Unchanged
        } else {
            self.stored = Arc::new(status);
            StatusNews::Foreign
        }
    }

    /// Whether it still has a say over its keys. Past its finalizer it has none, though others may keep it listed.
    pub(in crate::operator) fn is_live(&self) -> bool {
        !self.object.is_terminating() || (self.object.has_finalizer() && !self.finished)
    }

    /// Whether the finalizer is to be present, if that is not how it stands. An observer needs none.
    pub(in crate::operator) fn finalizer_due(&self) -> Option<bool> {
        match (self.object.has_finalizer(), self.object.is_terminating()) {
            (false, false) if !self.object.spec.observe_only => Some(true),
            (true, true) if self.finished => Some(false),
            _ => None,
        }
    }

    pub(in crate::operator) fn is_ready(&self) -> bool {
        !self.object.is_terminating() && !self.unplanned && self.latest.observation.is_ready_at(self.object.generation)
    }

    /// Whether nothing waits on a status write: neither a later status nor a step of a replacement.
    fn is_settled(&self) -> bool {
        self.latest == self.stored && self.latest.old.is_empty() && self.latest.observation.holds(SYNCED)
    }

    /// The metadata that a write is pinned to.
    pub(in crate::operator) fn metadata(&self) -> ObjectMeta {
        ObjectMeta { resource_version: Some(self.resource_version.clone()), ..self.object.metadata() }
    }

    pub(super) fn claimed(&self) -> impl Iterator<Item = &Claim> {
        claimed(&self.latest)
    }

    /// The Space and base key of each claim.
    pub(in crate::operator) fn claims(&self) -> impl Iterator<Item = (ObjectName, &str)> {
        self.claimed().filter_map(|claim| Some((ObjectName::parse(claim.space.as_ref()?), claim.key.as_deref()?)))
    }

    /// Whether its status claims or shows this key.
    pub(super) fn names_key(&self, key: &str) -> bool {
        [&self.latest.current].into_iter().chain(&self.latest.old).any(|claim| claim.key.as_deref() == Some(key))
    }

    /// The Spaces that it has claims in, and then the one that it names.
    pub(in crate::operator) fn spaces(&self) -> impl Iterator<Item = ObjectName> {
        self.claims().map(|(space, _)| space).chain([self.object.space()])
    }

    /// Resource versions are etcd's revisions, in decimal.
    pub(in crate::operator) fn is_older_than(&self, version: &str) -> bool {
        (self.resource_version.len(), self.resource_version.as_str()) < (version.len(), version)
    }
}

/// All that a plain dependant needs to know of a status. A chatty worker changes none of it.
fn standing(status: &RecordStatus) -> impl PartialEq {
    let ready = status.observation.condition(READY).map(|ready| &ready.reason);
    (status.observation.observed_generation, ready, &status.current.bucket)
}

fn claimed(status: &RecordStatus) -> impl Iterator<Item = &Claim> {
    [&status.current].into_iter().chain(&status.old).filter(|claim| claim.instance_id.is_some())
}

impl World {
    pub(in crate::operator) fn slot(&self, id: &RecordId) -> Option<&Slot> {
        self.records.get(id)
    }

    pub(in crate::operator) fn slot_mut(&mut self, id: &RecordId) -> Option<&mut Slot> {
        self.records.get_mut(id)
    }

    pub(in crate::operator) fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.records.values()
    }

    pub(in crate::operator) fn apply_record(
        &mut self,
        object: RecordObject,
        resource_version: String,
        status: RecordStatus,
        source: Source,
    ) {
        let id = object.id.clone();
        let known = self.records.get(&id);
        let same = known.is_some_and(|slot| slot.object.uid == object.uid);
        let outdated = known.is_some_and(|slot| !slot.is_older_than(&resource_version));
        if (outdated && source != Source::List) || (!same && source == Source::Answer) {
            return;
        }
        let Some(slot) = self.records.get_mut(&id).filter(|_| same) else {
            self.remove_record(&id);
            return self.insert_record(object, resource_version, status, source);
        };

        slot.resource_version = resource_version;
        let news = slot.note_stored(status);
        if slot.object.generation != object.generation {
            slot.times.changed = Some(Instant::now());
            make_way_for_edits(&self.queues);
        }
        let before = (*slot.object != object).then(|| std::mem::replace(&mut slot.object, Arc::new(object)));
        if news == StatusNews::Foreign {
            // Taken as after a crash: what it lacks is found again in the bucket.
            let stored = slot.stored.clone();
            self.set_latest(&id, stored, [].iter());
        }
        match before {
            Some(before) => self.announce_edit(&before),
            None if news == StatusNews::Echo => self.wake_if_unsettled(&id),
            None => self.wake_record(&id),
        }
    }

    fn announce_edit(&mut self, before: &RecordObject) {
        self.subscribe(&before.id, [].iter());
        self.tell_neighbours(before);
        let Some(slot) = self.records.get(&before.id) else { return };
        self.wake_slot(slot);
        if !slot.object.dependencies().eq(before.dependencies()) {
            self.wake(Topic::Dependencies);
        }
        // A Space's counts take a look at all its keys, which an ordinary edit should not have to wait behind.
        if slot.object.is_terminating() || slot.object.space() != before.space() {
            self.tally_space(before.space());
            self.tell_all(slot);
        } else {
            self.tell_neighbours(&slot.object);
        }
    }

    fn insert_record(&mut self, object: RecordObject, resource_version: String, status: RecordStatus, source: Source) {
        let id = object.id.clone();
        let status = if status == **UNOBSERVED { UNOBSERVED.clone() } else { Arc::new(status) };
        let unplanned = object.config_maps().next().is_some();
        let slot = Slot {
            unplanned,
            object: Arc::new(object),
            resource_version,
            latest: status.clone(),
            stored: status,
            sent: None,
            finished: false,
            times: Times { changed: (source == Source::Watch).then(Instant::now), ..Times::default() },
            topics: Box::default(),
        };
        self.wake_slot(&slot);
        self.tell_all(&slot);
        self.records.insert(id.clone(), slot);
        self.subscribe(&id, [].iter());
    }

    pub(in crate::operator) fn remove_record(&mut self, id: &RecordId) {
        self.replace_topics(id, Box::default());
        if let Some(slot) = self.records.remove(id) {
            self.tell_all(&slot);
            if slot.object.dependencies().next().is_some() {
                self.wake(Topic::Dependencies);
            }
        }
    }

    /// Notes the status that a Record should have and the places that it looked at, and wakes whom that concerns.
    pub(in crate::operator) fn set_latest<'a>(
        &mut self,
        id: &RecordId,
        status: Arc<RecordStatus>,
        locations: impl Iterator<Item = &'a KeyLocation>,
    ) {
        let Some(slot) = self.records.get_mut(id) else { return };
        let status =
            [&slot.stored, &slot.latest].into_iter().find(|known| **known == status).cloned().unwrap_or(status);
        let before = std::mem::replace(&mut slot.latest, status.clone());
        self.subscribe(id, locations);
        if Arc::ptr_eq(&before, &status) {
            return;
        }
        if standing(&before) != standing(&status) {
            self.wake(Topic::Record(id));
        } else if before.value != status.value {
            self.wake(Topic::Answer(id));
        }
        if let Some(slot) = self.records.get(id).filter(|_| before.current.key != status.current.key) {
            // It may have come to want an orphan.
            self.tally_space(slot.object.space());
        }
        let kept = |claim: &Claim| claimed(&status).any(|kept| (&kept.space, &kept.key) == (&claim.space, &claim.key));
        for dropped in claimed(&before).filter(|claim| !kept(claim)) {
            if let Some((space, key)) = dropped.space.as_deref().zip(dropped.key.as_deref()) {
                self.tell_of_key(&ObjectName::parse(space), key);
            }
            // What it depends on may be waiting to be removed after it.
            self.records
                .get(id)
                .into_iter()
                .flat_map(|slot| slot.object.dependencies())
                .for_each(|id| self.wake_record(&id));
        }
    }

    /// Notes that a Record's status now follows from its present sources.
    pub(in crate::operator) fn planned(&mut self, id: &RecordId) {
        if self.records.get_mut(id).is_some_and(|slot| std::mem::take(&mut slot.unplanned)) {
            self.wake(Topic::Record(id));
        }
    }

    pub(in crate::operator) fn wake_if_unsettled(&self, id: &RecordId) {
        self.records.get(id).filter(|slot| !slot.is_settled()).into_iter().for_each(|slot| self.wake_slot(slot));
    }

    pub(in crate::operator) fn finish(&mut self, id: &RecordId) {
        if let Some(slot) = self.records.get_mut(id) {
            slot.finished = true;
            self.queues.finalizers.push_in(slot.object.lane(), id.clone());
        }
    }

    fn tell_all(&self, slot: &Slot) {
        self.tally_space(slot.object.space());
        self.tell_neighbours(&slot.object);
        for (space, key) in slot.claims() {
            self.tell_of_key(&space, key);
        }
    }

    fn tell_neighbours(&self, object: &RecordObject) {
        self.wake(Topic::Record(&object.id));
        object.dependencies().for_each(|upstream| self.wake_record(&upstream));
        if self.kind(&object.spec.kind).is_some_and(|kind| kind.pending) {
            self.queues.kinds.push_after((), ObjectName::new("", &object.spec.kind), TALLY_DELAY);
        }
    }

    fn tell_of_key(&self, space: &ObjectName, key: &str) {
        self.wake(Topic::Key(space, key));
        self.tally_space(space.clone());
    }

    pub(in crate::operator) fn tally_space(&self, space: ObjectName) {
        self.queues.spaces.push_after((), space, TALLY_DELAY);
    }
}
