//! Which Records to wake for which change.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use super::{Slot, World};
use crate::api::{ObjectName, READY, Reason};
use crate::lifecycle::{KeyLocation, RecordId};

/// Something that Records wait for.
#[derive(Clone, Copy, Hash)]
pub(in crate::operator) enum Topic<'a> {
    Space(&'a ObjectName),
    Kind(&'a str),
    /// A base key, in either of a Space's buckets.
    Key(&'a ObjectName, &'a str),
    /// Its subscribers are the Records that depend on this one.
    Record(&'a RecordId),
    /// Its subscribers are the Records that are bound to this one's status.
    Answer(&'a RecordId),
    ConfigMap(&'a ObjectName),
    /// Any Record's dependencies. Its subscribers have too many, perhaps through that one.
    Dependencies,
}

/// A topic's keyed hash, which takes a tenth of the memory of its names.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct TopicId(u64);

impl World {
    pub(super) fn topic_id(&self, topic: Topic<'_>) -> TopicId {
        TopicId(self.hasher.hash_one(topic))
    }

    pub(in crate::operator) fn subscribers(&self, topic: Topic<'_>) -> impl Iterator<Item = &Slot> + use<'_> {
        self.subscribers.get(&self.topic_id(topic)).into_iter().flatten().filter_map(|id| self.records.get(id))
    }

    pub(in crate::operator) fn wake(&self, topic: Topic<'_>) {
        self.subscribers(topic).for_each(|slot| self.wake_slot(slot));
    }

    /// Wakes the Records that this whole key concerns, less the one that is dealing with it.
    pub(in crate::operator) fn wake_key(&self, space: &ObjectName, key: &str, except: Option<&RecordId>) {
        let base = key.strip_suffix(".spec").or_else(|| key.strip_suffix(".status"));
        let concerned = base.into_iter().chain([key]).flat_map(|key| self.subscribers(Topic::Key(space, key)));
        concerned.filter(|slot| Some(&slot.object.id) != except).for_each(|slot| self.wake_slot(slot));
    }

    pub(in crate::operator) fn wake_record(&self, id: &RecordId) {
        self.records.get(id).into_iter().for_each(|slot| self.wake_slot(slot));
    }

    pub(in crate::operator) fn wake_slot(&self, slot: &Slot) {
        self.queues.deliveries.push_in(slot.object.lane(), slot.object.id.clone());
    }

    /// Subscribes a Record to what its spec names, to what its status names, and to these further places.
    pub(in crate::operator) fn subscribe<'a>(
        &mut self,
        id: &RecordId,
        locations: impl Iterator<Item = &'a KeyLocation>,
    ) {
        let Some(slot) = self.records.get(id) else { return };
        let object = &slot.object;
        let mut topics =
            vec![self.topic_id(Topic::Space(&object.space())), self.topic_id(Topic::Kind(&object.spec.kind))];
        topics.extend(object.dependencies().map(|upstream| self.topic_id(Topic::Record(&upstream))));
        let bound = object.spec.bindings.iter().filter_map(|binding| binding.record_ref.as_ref());
        topics.extend(bound.map(|source| self.topic_id(Topic::Answer(&object.resolve(&source.record)))));
        topics.extend(object.config_maps().map(|name| self.topic_id(Topic::ConfigMap(&name))));
        if slot.latest.observation.has_reason(READY, Reason::ChainTooLong) {
            topics.push(self.topic_id(Topic::Dependencies));
        }
        let mut watch = |space: &ObjectName, key: &str| {
            topics.extend([self.topic_id(Topic::Space(space)), self.topic_id(Topic::Key(space, key))]);
        };
        slot.claims().for_each(|(space, key)| watch(&space, key));
        let unclaimed = Some(&slot.latest.current).filter(|shown| shown.instance_id.is_none());
        unclaimed.iter().filter_map(|shown| shown.key.as_deref()).for_each(|key| watch(&object.space(), key));
        locations.for_each(|location| watch(&location.space, location.key.base()));
        topics.sort_unstable();
        topics.dedup();
        if *slot.topics != *topics {
            self.replace_topics(id, topics.into());
        }
    }

    pub(super) fn replace_topics(&mut self, id: &RecordId, topics: Box<[TopicId]>) {
        let Some(slot) = self.records.get_mut(id) else { return };
        for dropped in slot.topics.iter().filter(|topic| !topics.contains(topic)) {
            if let Entry::Occupied(mut subscribers) = self.subscribers.entry(*dropped) {
                subscribers.get_mut().remove(id);
                if subscribers.get().is_empty() {
                    subscribers.remove();
                }
            }
        }
        for topic in &topics {
            self.subscribers.entry(*topic).or_default().insert(id.clone());
        }
        slot.topics = topics;
    }
}
