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
pub(crate) struct Row {
    pub(crate) current: Option<Generation>,
    /// Still to be removed, oldest first.
    pub(crate) old: Vec<Generation>,
    /// Keys that bear this object's mark, up to this generation, were let go on purpose.
    pub(crate) retained_through: Option<i64>,
}

/// One key in one bucket.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Place {
    pub(crate) space: ObjectName,
    pub(crate) mode: ProviderMode,
    pub(crate) key: RecordKey,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Generation {
    pub(crate) place: Place,
    pub(crate) instance: InstanceId,
    pub(crate) shape: Shape,
    pub(crate) progress: Progress,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    /// Its first write may or may not have landed.
    Claimed,
    /// The same, over someone else's value.
    Adopting,
    Created(Tenure),
    Updated(Tenure),
}

/// The last spec known to be this Record's. Revisions mean nothing outside their bucket.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tenure {
    pub(crate) bucket: BucketId,
    /// The first revision that was this Record's.
    pub(crate) since: Revision,
    pub(crate) revision: Revision,
    pub(crate) digest: Digest,
}

/// The digest of the value at each of the kind's `replaceOn` paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Shape(pub(crate) BTreeMap<String, Digest>);

impl Shape {
    /// Only paths in both count, so that editing a kind's `replaceOn` does not replace all of its Records.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        self.0.iter().any(|(path, digest)| other.0.get(path).is_some_and(|theirs| theirs != digest))
    }
}

impl Generation {
    pub(crate) fn tenure(&self) -> Option<&Tenure> {
        match &self.progress {
            Progress::Claimed | Progress::Adopting => None,
            Progress::Created(tenure) | Progress::Updated(tenure) => Some(tenure),
        }
    }

    /// Notes that the spec in `tenure` is this generation's.
    pub(super) fn hold(&mut self, mut tenure: Tenure) {
        let earlier = self.tenure();
        if let Some(earlier) = earlier.filter(|e| e.bucket == tenure.bucket && e.since <= tenure.revision) {
            tenure.since = earlier.since;
        }
        self.progress = match &self.progress {
            Progress::Claimed => Progress::Created(tenure),
            Progress::Created(earlier) if earlier.digest == tenure.digest => Progress::Created(tenure),
            Progress::Adopting | Progress::Created(_) | Progress::Updated(_) => Progress::Updated(tenure),
        };
    }
}

impl Row {
    /// Newest first.
    pub(crate) fn generations(&self) -> impl Iterator<Item = &Generation> {
        self.current.iter().chain(self.old.iter().rev())
    }

    pub(super) fn claims(&self, place: &Place) -> bool {
        self.generations().any(|generation| generation.place == *place)
    }

    /// The newest tenure at this place. After A -> B -> A it is an old generation's.
    pub(super) fn tenure_at(&self, place: &Place) -> Option<&Tenure> {
        self.generations().filter(|generation| generation.place == *place).find_map(Generation::tenure)
    }

    /// Makes `next` the current generation, and the one before it an old one.
    pub(super) fn advance_to(&mut self, next: Generation) {
        let previous =
            self.current.take().filter(|previous| previous.instance != next.instance || previous.place != next.place);
        self.current = Some(next);
        let adds_nothing = |g: &Generation| g.tenure().is_none() && self.old.iter().any(|old| old.place == g.place);
        if let Some(previous) = previous.filter(|previous| !adds_nothing(previous)) {
            self.old.push(previous);
        }
    }

    pub(super) fn forget(&mut self, place: &Place) {
        self.current.take_if(|current| current.place == *place);
        self.old.retain(|old| old.place != *place);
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
        let outdated = |tenure: &Tenure| desired.is_some_and(|desired| desired.digest != tenure.digest);
        match &current.progress {
            _ if desired.is_some_and(|desired| desired.replaces(current)) => Lifecycle::Replacing,
            Progress::Claimed | Progress::Adopting if replacing => Lifecycle::Replacing,
            Progress::Created(_) | Progress::Updated(_) if replacing => Lifecycle::Replaced,
            Progress::Claimed => Lifecycle::Creating,
            Progress::Adopting => Lifecycle::Updating,
            Progress::Created(tenure) | Progress::Updated(tenure) if outdated(tenure) => Lifecycle::Updating,
            Progress::Created(_) => Lifecycle::Created,
            Progress::Updated(_) => Lifecycle::Updated,
        }
    }
}
