//! The Records of other shards, of which little more than the names is kept.

use std::sync::Arc;

use foldhash::HashMap;
use internment::ArcIntern;

use crate::api::ObjectName;
use crate::lifecycle::RecordId;
use crate::record::RecordObject;

#[derive(Default)]
pub(super) struct Elsewhere {
    stubs: HashMap<RecordId, Stub>,
    /// How many name each Space.
    by_space: HashMap<ObjectName, usize>,
}

pub(super) struct Stub {
    pub(super) uid: Arc<str>,
    generation: Option<i64>,
    /// The last `resourceVersion` that was seen.
    pub(super) version: u64,
    pub(super) space: ArcIntern<ObjectName>,
    pub(super) kind: ArcIntern<String>,
}

impl Elsewhere {
    pub(super) fn get(&self, id: &RecordId) -> Option<&Stub> {
        self.stubs.get(id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&RecordId, &Stub)> {
        self.stubs.iter()
    }

    pub(super) fn has_any_in(&self, space: &ObjectName) -> bool {
        self.by_space.contains_key(space)
    }

    /// Notes a new version of a Record, and returns whether its stub is otherwise as it should be.
    pub(super) fn advance(&mut self, object: &RecordObject, version: u64) -> bool {
        let is_same = |stub: &&mut Stub| stub.uid == object.uid && stub.generation == object.generation;
        self.stubs.get_mut(&object.id).filter(is_same).map(|stub| stub.version = version).is_some()
    }

    /// The Record must not be here yet.
    pub(super) fn insert(&mut self, object: &RecordObject, version: u64) {
        *self.by_space.entry(object.space().clone()).or_default() += 1;
        let (space, kind) = (object.space().clone().into(), object.spec.kind.clone().into());
        self.stubs.insert(
            object.id.clone(),
            Stub { uid: object.uid.clone(), generation: object.generation, version, space, kind },
        );
    }

    pub(super) fn remove(&mut self, id: &RecordId) -> Option<Stub> {
        let stub = self.stubs.remove(id)?;
        let count = self.by_space.get_mut(&*stub.space)?;
        *count -= 1;
        if *count == 0 {
            self.by_space.remove(&*stub.space);
        }
        Some(stub)
    }
}
