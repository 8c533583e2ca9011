//! What a Record remembers between reconciles.
//!
//! The seven lifecycle states are not stored but follow from this shape, so none can contradict it: there is no
//! `Replaced` without an old key, and no `Created` without a revision.

use std::collections::BTreeMap;

use super::{BucketId, Digest, Goal, InstanceId};
use crate::api::ObjectName;
use crate::api::v1alpha1::{Lifecycle, ProviderMode};
use crate::contract::{RecordKey, Revision};

/// The most old generations that one Record keeps track of. A further replacement waits.
pub(super) const MAX_OLD: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PersistedState {
    pub(crate) current: Option<Instance>,
    /// Still to be removed, oldest first.
    pub(crate) old: Vec<Instance>,
    /// Keys that bear this object's mark, up to this generation, were let go on purpose.
    pub(crate) retained_through: Option<i64>,
}

/// One key in one bucket.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct KeyLocation {
    pub(crate) space: ObjectName,
    pub(crate) mode: ProviderMode,
    pub(crate) key: RecordKey,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instance {
    pub(crate) location: KeyLocation,
    pub(crate) instance: InstanceId,
    pub(crate) shape: ReplaceOnDigests,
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

    /// Notes that the spec in `last_write` is this generation's.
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
        self.instances().any(|generation| generation.location == *location)
    }

    /// The newest tenure at this place. After A -> B -> A it is an old generation's.
    pub(super) fn last_write_at(&self, location: &KeyLocation) -> Option<&LastWrite> {
        self.instances().filter(|generation| generation.location == *location).find_map(Instance::last_write)
    }

    /// Makes `next` the current generation, and the one before it an old one.
    pub(super) fn advance_to(&mut self, next: Instance) {
        let previous = self
            .current
            .take()
            .filter(|previous| previous.instance != next.instance || previous.location != next.location);
        self.current = Some(next);
        let adds_nothing =
            |g: &Instance| g.last_write().is_none() && self.old.iter().any(|old| old.location == g.location);
        if let Some(previous) = previous.filter(|previous| !adds_nothing(previous)) {
            self.old.push(previous);
        }
    }

    pub(super) fn forget(&mut self, location: &KeyLocation) {
        self.current.take_if(|current| current.location == *location);
        self.old.retain(|old| old.location != *location);
    }

    pub(crate) fn lifecycle(&self, goal: &Goal) -> Lifecycle {
        let desired = match goal {
            Goal::Gone { .. } => return Lifecycle::Deleting,
            Goal::Present(desired) => Some(desired),
            Goal::Unknown(_) => None,
        };
        let replacing = !self.old.is_empty();
        let Some(current) = &self.current else {
            return if replacing { Lifecycle::Replacing } else { Lifecycle::Creating };
        };
        let outdated = |last_write: &LastWrite| desired.is_some_and(|desired| desired.digest != last_write.digest);
        match &current.progress {
            _ if desired.is_some_and(|desired| desired.replaces(current)) => Lifecycle::Replacing,
            Progress::Claimed | Progress::Adopting if replacing => Lifecycle::Replacing,
            Progress::Created(_) | Progress::Updated(_) if replacing => Lifecycle::Replaced,
            Progress::Claimed => Lifecycle::Creating,
            Progress::Adopting => Lifecycle::Updating,
            Progress::Created(last_write) | Progress::Updated(last_write) if outdated(last_write) => {
                Lifecycle::Updating
            }
            Progress::Created(_) => Lifecycle::Created,
            Progress::Updated(_) => Lifecycle::Updated,
        }
    }
}
