//! Everything that the operator knows, behind one lock: Records, Spaces, kinds and what each bucket holds.
//!
//! Nothing here does I/O. Because a Record is planned and its claim noted under the same lock, two Records never
//! both decide that a key is theirs.

mod graph;
mod links;
mod observe;
mod slot;
mod topic;
mod view;

use std::collections::{BTreeSet, HashMap};
use std::hash::RandomState;
use std::sync::Arc;

pub(super) use self::links::{Link, LinkId, Reach};
pub(super) use self::observe::{Sight, Verified};
pub(super) use self::slot::{Slot, Source};
pub(super) use self::topic::Topic;
use self::topic::TopicId;
pub(super) use self::view::{Seen, View};
use super::Queues;
use super::record::RecordResource;
use crate::api::v1alpha1::Space;
use crate::api::{ObjectName, Problem};
use crate::lifecycle::RecordId;
use crate::record::Definition;

pub(super) struct World {
    queues: Arc<Queues>,
    shard: Option<String>,
    /// Those of other shards too, whose claims and dependencies count.
    records: HashMap<RecordId, Slot>,
    subscribers: HashMap<TopicId, BTreeSet<RecordId>>,
    hasher: RandomState,
    spaces: HashMap<ObjectName, Arc<Space>>,
    links: HashMap<ObjectName, Link>,
    kinds: HashMap<String, KnownKind>,
    /// `Record` and the typed resources, by Kubernetes kind.
    resources: HashMap<String, Arc<RecordResource>>,
}

/// A RecordKind as Records are served by it.
pub(super) struct KnownKind {
    pub(super) definition: Result<Arc<Definition>, Problem>,
    pub(super) terminating: bool,
    /// Its deletion or its last edit is not through, which a change to one of its Records may bring about.
    pub(super) pending: bool,
}

impl World {
    pub(super) fn new(queues: Arc<Queues>, shard: Option<String>) -> Self {
        Self {
            queues,
            shard,
            records: HashMap::new(),
            subscribers: HashMap::new(),
            hasher: RandomState::new(),
            spaces: HashMap::new(),
            links: HashMap::new(),
            kinds: HashMap::new(),
            resources: HashMap::new(),
        }
    }

    pub(super) fn space(&self, name: &ObjectName) -> Option<&Arc<Space>> {
        self.spaces.get(name)
    }

    pub(super) fn spaces(&self) -> impl Iterator<Item = &Arc<Space>> {
        self.spaces.values()
    }

    pub(super) fn set_space(&mut self, name: &ObjectName, space: Option<Space>) {
        let before = match space {
            Some(space) => self.spaces.insert(name.clone(), Arc::new(space)),
            None => self.spaces.remove(name),
        };
        let after = self.spaces.get(name);
        if let Some((link, space)) = self.links.get_mut(name).zip(after) {
            link.space = space.clone();
        }
        // A Space's own status changes often enough that its Records should not all be woken for it.
        let as_records_see_it = |space: &Arc<Space>| {
            let meta = &space.metadata;
            let has_bucket = space.status.as_ref().is_some_and(|status| status.bucket.is_some());
            (meta.uid.clone(), meta.generation, meta.labels.clone(), meta.annotations.clone(), has_bucket)
        };
        if before.as_ref().map(as_records_see_it) != after.map(as_records_see_it) {
            self.wake(Topic::Space(name));
        }
        self.queues.spaces.push(name.clone());
    }

    pub(super) fn kind(&self, name: &str) -> Option<&KnownKind> {
        self.kinds.get(name)
    }

    pub(super) fn knows_kind(&self, name: &str) -> bool {
        self.kinds.contains_key(name) || Definition::is_core(name)
    }

    pub(super) fn set_kind(&mut self, name: &str, kind: Option<KnownKind>) {
        match kind {
            Some(kind) => self.kinds.insert(name.to_owned(), kind),
            None => self.kinds.remove(name),
        };
        self.wake(Topic::Kind(name));
    }

    pub(super) fn resource(&self, kind: &str) -> Option<Arc<RecordResource>> {
        self.resources.get(kind).cloned()
    }

    pub(super) fn add_resource(&mut self, resource: Arc<RecordResource>) {
        self.resources.insert(resource.api_resource.kind.clone(), resource);
    }

    /// Forgets a typed resource and whatever objects of it are left.
    pub(super) fn remove_resource(&mut self, kind: &str) {
        self.resources.remove(kind);
        let gone: Vec<_> = self.records.keys().filter(|id| id.resource() == kind).cloned().collect();
        for id in &gone {
            self.remove_record(id);
        }
    }

    /// The shard that serves a Record: that of the Space it holds keys in, else of the one it names, else the default.
    pub(super) fn shard_of(&self, slot: &Slot) -> Option<&str> {
        let space = |name: ObjectName| self.spaces.get(&name).or_else(|| self.links.get(&name).map(|link| &link.space));
        slot.spaces().find_map(space)?.shard()
    }

    pub(super) fn serves(&self, slot: &Slot) -> bool {
        self.shard_of(slot) == self.shard.as_deref()
    }
}
