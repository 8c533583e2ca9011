//! The work that a change to the index makes due.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use crate::api::ObjectName;
use crate::lifecycle::RecordId;

/// A step that takes longer than this is shown in the status. Only a member's status trails its key by more.
pub(crate) const SLOW_STEP: Duration = Duration::from_secs(2);

/// Records queue by Space. This is a hash of its name, as a backlog holds several for each Record.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Lane(u64);

impl Lane {
    pub(super) fn of(space: &ObjectName) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(space))
    }
}

/// A Record, and the lane that it queues in.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) lane: Lane,
    pub(crate) id: RecordId,
}

/// One piece of work. Those that end in `Soon` may wait a second, so that a burst of causes is handled once.
#[derive(Clone, Debug)]
pub(crate) enum Work {
    Reconcile(Target),
    ReconcileSoon(Target),
    WriteFinalizer(Target),
    WriteStatus(Target),
    /// The same, after this long at the latest.
    WriteStatusAfter(Target, Duration),
    /// Show that a Record's worker has come or gone, once no other API write waits.
    UpdatePresence(Target),
    /// Someone has edited a Record, and will probably edit another.
    ThrottleApiWrites,
    ReconcileSpace(ObjectName),
    ReconcileSpaceSoon(ObjectName),
    ReconcileKindSoon(String),
    /// At once, or at this time.
    ReconcileFleet(ObjectName, Option<Instant>),
    ReconcileEnrollment(ObjectName),
    /// A Record needs the Space's rehearsal bucket, which is not opened before one does.
    OpenRehearsal(ObjectName),
    /// What kept the Space from its bucket may have gone.
    RetrySession(ObjectName),
    /// A Space has moved to this shard, which has not kept its Records.
    ListRecords,
    /// No Record or Fleet reads this ConfigMap any more.
    ForgetConfigMap(ObjectName),
}

/// Whom to wake after a transition.
#[derive(Debug, Default)]
#[must_use = "a wake-up that is dropped leaves its object out of date"]
pub(crate) struct Wake(Vec<Work>);

impl Wake {
    pub(super) fn push(&mut self, work: Work) {
        self.0.push(work);
    }
}

impl Extend<Work> for Wake {
    fn extend<T: IntoIterator<Item = Work>>(&mut self, work: T) {
        self.0.extend(work);
    }
}

impl IntoIterator for Wake {
    type Item = Work;
    type IntoIter = std::vec::IntoIter<Work>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
