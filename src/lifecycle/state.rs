//! The part of a Record's status that the planner works from.
//!
//! The seven lifecycle states are not stored but follow from these types, so none can contradict it: there is no
//! `Replaced` without an old key, and no `Created` without a revision.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Digest, InstanceId};
use crate::api::ObjectName;
use crate::api::v1alpha1::ProviderMode;
use crate::contract::{RecordKey, Revision};

/// The most old instances that one Record keeps track of. A further replacement waits.
pub(super) const MAX_OLD: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PersistedState {
    pub(crate) current: Option<Instance>,
    /// Still to be removed, oldest first.
    pub(crate) old: Vec<Instance>,
    /// Keys that have this object's headers, up to this generation, were let go on purpose.
    pub(crate) retained_through: Option<i64>,
}

/// One bucket, as `<name>@<id>`, or `<name>@<creation time>` if it has no id. A bucket made again under its name is another one.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct BucketId(pub(crate) Arc<str>);

/// One key in one bucket.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct KeyLocation {
    pub(crate) space: ObjectName,
    pub(crate) mode: ProviderMode,
    pub(crate) key: RecordKey,
}

/// One life of a Record at one key. A replacement ends it and starts the next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instance {
    pub(crate) location: KeyLocation,
    pub(crate) id: InstanceId,
    pub(crate) replace_on: ReplaceOnDigests,
    pub(crate) progress: Progress,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    /// Its first write may or may not have landed.
    Claimed,
    /// The same, over someone else's value.
    Adopting,
    Created(LastWrite),
    Updated(LastWrite),
}

/// The last spec known to be this Record's. Revisions mean nothing outside their bucket.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LastWrite {
    pub(crate) bucket: BucketId,
    /// The first revision that was this Record's.
    pub(crate) since: Revision,
    pub(crate) revision: Revision,
    pub(crate) digest: Digest,
}

/// The digest of the value at each of the kind's `replaceOn` paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReplaceOnDigests(pub(crate) BTreeMap<String, Digest>);

impl ReplaceOnDigests {
    /// Only paths in both count, so that editing a kind's `replaceOn` does not replace all of its Records.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        self.0.iter().any(|(path, digest)| other.0.get(path).is_some_and(|theirs| theirs != digest))
    }
}

impl Instance {
    pub(crate) fn last_write(&self) -> Option<&LastWrite> {
        match &self.progress {
            Progress::Claimed | Progress::Adopting => None,
            Progress::Created(last_write) | Progress::Updated(last_write) => Some(last_write),
        }
    }

    /// Takes a lost write to have come just after `survivor`. NATS gives its revision out again, so only then is
    /// the next write to the key sure to count as later.
    pub(super) fn renumber_lost_write(&mut self, survivor: Revision) {
        if let Progress::Created(lost) | Progress::Updated(lost) = &mut self.progress {
            lost.revision = Revision::new(survivor.get().saturating_add(1));
        }
    }

    /// Notes that the spec in `last_write` is this instance's.
    pub(super) fn hold(&mut self, mut last_write: LastWrite) {
        let earlier = self.last_write();
        if let Some(earlier) = earlier.filter(|e| e.bucket == last_write.bucket && e.since <= last_write.revision) {
            last_write.since = earlier.since;
        }
        self.progress = match &self.progress {
            Progress::Claimed => Progress::Created(last_write),
            Progress::Created(earlier) if earlier.digest == last_write.digest => Progress::Created(last_write),
            Progress::Adopting | Progress::Created(_) | Progress::Updated(_) => Progress::Updated(last_write),
        };
    }
}

impl PersistedState {
    /// Newest first.
    pub(crate) fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.current.iter().chain(self.old.iter().rev())
    }

    pub(super) fn claims(&self, location: &KeyLocation) -> bool {
        self.instances().any(|instance| instance.location == *location)
    }

    /// The newest last write at this location. After A -> B -> A it is an old instance's.
    pub(super) fn last_write_at(&self, location: &KeyLocation) -> Option<&LastWrite> {
        self.instances().filter(|instance| instance.location == *location).find_map(Instance::last_write)
    }

    /// Makes `next` the current instance, and the one before it an old one.
    pub(super) fn advance_to(&mut self, next: Instance) {
        let previous =
            self.current.take().filter(|previous| previous.id != next.id || previous.location != next.location);
        self.current = Some(next);
        let adds_nothing = |instance: &Instance| {
            instance.last_write().is_none() && self.old.iter().any(|old| old.location == instance.location)
        };
        if let Some(previous) = previous.filter(|previous| !adds_nothing(previous)) {
            self.old.push(previous);
        }
    }

    pub(super) fn forget(&mut self, location: &KeyLocation) {
        self.current.take_if(|current| current.location == *location);
        self.old.retain(|old| old.location != *location);
    }
}
