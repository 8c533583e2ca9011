//! Which Records depend on which changes.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use crate::api::ObjectName;
use crate::lifecycle::RecordId;

/// Something that a Record's reconcile depends on.
#[derive(Clone, Copy, Hash)]
pub(super) enum Topic<'a> {
    Space(&'a ObjectName),
    Kind(&'a str),
    /// A base key, in either of a Space's buckets.
    Key(&'a ObjectName, &'a str),
    /// The first tokens of a base key, for which one ping may speak.
    Prefix(&'a ObjectName, &'a str),
    /// Its subscribers are the Records that depend on this one.
    Record(&'a RecordId),
    /// Its subscribers are the Records that are bound to this one's status.
    Answer(&'a RecordId),
    ConfigMap(&'a ObjectName),
    Fleet(&'a ObjectName),
    Secret(&'a ObjectName),
    /// A Space, a kind and qualifiers, whose key an Enrollment may hold.
    Enrollment(&'a ObjectName, (&'a str, &'a [(String, String)])),
    /// A Space, a kind and qualifiers. Its subscribers are the Records with these that adopt or are being deleted,
    /// which are the two sides of a rename.
    Rename(&'a ObjectName, (&'a str, &'a [(String, String)])),
    /// Its subscribers have had a write refused by this Space's full store.
    FullStore(&'a ObjectName),
}

/// A topic's keyed hash, which takes a tenth of the memory of its names.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct TopicId(u64);

#[derive(Default)]
pub(super) struct Subscriptions {
    subscribers: HashMap<TopicId, BTreeSet<RecordId>>,
    hasher: RandomState,
}

impl Subscriptions {
    pub(super) fn id(&self, topic: Topic<'_>) -> TopicId {
        TopicId(self.hasher.hash_one(topic))
    }

    /// In the order of their names.
    pub(super) fn subscribers(&self, topic: Topic<'_>) -> impl Iterator<Item = &RecordId> + use<'_> {
        self.subscribers.get(&self.id(topic)).into_iter().flatten()
    }

    pub(super) fn count(&self, topic: Topic<'_>) -> usize {
        self.subscribers.get(&self.id(topic)).map_or(0, BTreeSet::len)
    }

    /// Moves a Record from one sorted list of topics to another.
    pub(super) fn replace(&mut self, id: &RecordId, before: &[TopicId], after: &[TopicId]) {
        for dropped in before.iter().filter(|topic| after.binary_search(topic).is_err()) {
            if let Entry::Occupied(mut subscribers) = self.subscribers.entry(*dropped) {
                subscribers.get_mut().remove(id);
                if subscribers.get().is_empty() {
                    subscribers.remove();
                }
            }
        }
        for added in after.iter().filter(|topic| before.binary_search(topic).is_err()) {
            self.subscribers.entry(*added).or_default().insert(id.clone());
        }
    }
}
