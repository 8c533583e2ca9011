//! Makes a value once for all the members of a Fleet that get the same one.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::definition::Definition;
use super::object::RecordObject;
use super::prepared::Prepared;
use super::sources::ValueSources;
use super::value_inputs::ValueInputs;
use crate::api::Problem;
use crate::lifecycle::{Desired, Digest};

/// The cache starts afresh when it would hold more.
const MAX_BYTES: usize = 2 << 20;
/// About what an entry takes beside its value.
const ENTRY_BYTES: usize = 1 << 10;

/// The Fleet's revision, and the member's part.
type Key = (Digest, ValueInputs);

#[derive(Default)]
pub(crate) struct ValueCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The first member that each value was made for.
    by_inputs: HashMap<Key, Arc<Prepared>>,
    bytes: usize,
}

impl ValueCache {
    /// Gives the same as [`Prepared::new`].
    pub(crate) fn prepare(
        &self,
        object: Arc<RecordObject>,
        definition: Result<Arc<Definition>, Problem>,
        sources: &ValueSources,
    ) -> Prepared {
        let Some(key) = key_of(&object, sources) else { return Prepared::new(object, definition, sources) };
        let known = self.0.lock().by_inputs.get(&key).cloned();
        if let Some(prepared) = known.and_then(|first| like(&first, &object, definition.as_ref().ok()?, sources)) {
            return prepared;
        }
        let prepared = Prepared::new(object, definition, sources);
        if prepared.desired.is_ok() {
            self.0.lock().insert(key, prepared.clone());
        }
        prepared
    }
}

impl Entries {
    fn insert(&mut self, key: Key, prepared: Prepared) {
        // The member's own value is held by the key and by the object.
        let bytes = ENTRY_BYTES + prepared.body.len() + 2 * prepared.object.value.as_deref().map_or(0, str::len);
        if self.bytes + bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.by_inputs.insert(key, Arc::new(prepared));
    }
}

/// `None` for a Record whose value is its own alone.
fn key_of(object: &RecordObject, sources: &ValueSources) -> Option<Key> {
    let content = sources.fleets.get(object.fleet()?)?.as_ref().ok()?;
    let is_plain = object.spec.bindings.is_empty() && object.spec.secrets.is_empty() && content.secrets().is_empty();
    (is_plain && !object.is_terminating() && !object.spec.observe_only)
        .then(|| (content.digest(), ValueInputs::of(object, [content])))
}

/// The value of `first`, for another member. `None` if the kind has been edited since, or the member has no valid key.
fn like(
    first: &Prepared,
    object: &Arc<RecordObject>,
    kind: &Arc<Definition>,
    sources: &ValueSources,
) -> Option<Prepared> {
    first.definition.as_ref().ok().filter(|known| Arc::ptr_eq(known, kind))?;
    let (key, space) = (kind.key(&object.qualifiers()).ok()?, object.space().clone());
    let desired = Desired { space, mode: object.spec.provider_mode, key, ..first.desired.clone().ok()? };
    let membership = sources.membership.clone();
    Some(Prepared { object: object.clone(), desired: Ok(desired), membership, ..first.clone() })
}
