//! Which Records depend on which changes.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};

use foldhash::HashMap;

use crate::api::ObjectName;
use crate::lifecycle::RecordId;
use crate::record::Qualifiers;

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
    Enrollment(&'a ObjectName, (&'a str, &'a Qualifiers)),
    /// A Space, a kind and qualifiers. Its subscribers are the Records with these that adopt or are being deleted,
    /// which are the two sides of a rename.
    Rename(&'a ObjectName, (&'a str, &'a Qualifiers)),
    /// Its subscribers have had a write refused by this Space's full store.
    FullStore(&'a ObjectName),
}

/// A topic's keyed hash, which takes a tenth of the memory of its names.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct TopicId(u64);

#[derive(Default)]
pub(super) struct Subscriptions {
    subscribers: HashMap<TopicId, Subscribers>,
    hasher: RandomState,
}

/// Most topics concern one Record, and a set of one would take a hundred bytes.
enum Subscribers {
    One(RecordId),
    #[expect(clippy::box_collection, reason = "it halves the size of every `One`")]
    Many(Box<BTreeSet<RecordId>>),
}

impl Subscribers {
    fn iter(&self) -> impl Iterator<Item = &RecordId> {
        let (one, many) = match self {
            Self::One(only) => (Some(only), None),
            Self::Many(all) => (None, Some(&**all)),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    fn len(&self) -> usize {
        if let Self::Many(all) = self { all.len() } else { 1 }
    }

    fn insert(&mut self, id: RecordId) {
        match self {
            Self::One(first) => *self = Self::Many(Box::new([first.clone(), id].into())),
            Self::Many(all) => drop(all.insert(id)),
        }
    }

    /// Returns whether none is left.
    fn remove(&mut self, id: &RecordId) -> bool {
        match self {
            Self::One(only) => only == id,
            Self::Many(all) => all.remove(id) && all.is_empty(),
        }
    }
}

impl Subscriptions {
    pub(super) fn id(&self, topic: Topic<'_>) -> TopicId {
        TopicId(self.hasher.hash_one(topic))
    }

    /// In the order of their names.
    pub(super) fn subscribers(&self, topic: Topic<'_>) -> impl Iterator<Item = &RecordId> + use<'_> {
        self.subscribers.get(&self.id(topic)).into_iter().flat_map(Subscribers::iter)
    }

    pub(super) fn count(&self, topic: Topic<'_>) -> usize {
        self.subscribers.get(&self.id(topic)).map_or(0, Subscribers::len)
    }

    /// Moves a Record from one sorted list of topics to another.
    pub(super) fn replace(&mut self, id: &RecordId, before: &[TopicId], after: &[TopicId]) {
        for dropped in before.iter().filter(|topic| after.binary_search(topic).is_err()) {
            if let Entry::Occupied(mut subscribers) = self.subscribers.entry(*dropped)
                && subscribers.get_mut().remove(id)
            {
                subscribers.remove();
            }
        }
        for added in after.iter().filter(|topic| before.binary_search(topic).is_err()) {
            let known = self.subscribers.entry(*added).and_modify(|known| known.insert(id.clone()));
            known.or_insert_with(|| Subscribers::One(id.clone()));
        }
    }
}
