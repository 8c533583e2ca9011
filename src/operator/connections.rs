//! The open buckets of each Space, which its session provides and the Record controller writes to.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::budget::Budget;
use crate::api::ObjectName;
use crate::api::v1alpha1::ProviderMode;
use crate::lifecycle::BucketId;
use crate::store::Bucket;

/// One bucket, open for reading and writing.
pub(super) struct OpenBucket {
    pub(super) id: BucketId,
    pub(super) bucket: Bucket,
    /// The same bucket, under the login for `.status` keys.
    pub(super) status_bucket: Bucket,
}

/// What one session shares with the rest of the operator.
pub(super) struct SpaceConnection {
    pub(super) buckets: Mutex<HashMap<ProviderMode, Arc<OpenBucket>>>,
    pub(super) budget: Budget,
    /// Tells the session that a Record needs the rehearsal bucket.
    pub(super) rehearsal_wanted: Notify,
    /// Cuts short the session's wait before its next attempt.
    pub(super) retry: Notify,
}

#[derive(Default)]
pub(super) struct Connections(Mutex<HashMap<ObjectName, Arc<SpaceConnection>>>);

impl Connections {
    /// Makes a new session's entry, in place of any other.
    pub(super) fn insert(&self, space: &ObjectName) -> Arc<SpaceConnection> {
        let connection = Arc::new(SpaceConnection {
            buckets: Mutex::default(),
            budget: Budget::for_one_space(),
            rehearsal_wanted: Notify::new(),
            retry: Notify::new(),
        });
        self.0.lock().insert(space.clone(), connection.clone());
        connection
    }

    pub(super) fn remove(&self, space: &ObjectName) {
        self.0.lock().remove(space);
    }

    pub(super) fn get(&self, space: &ObjectName) -> Option<Arc<SpaceConnection>> {
        self.0.lock().get(space).cloned()
    }

    pub(super) fn bucket(&self, space: &ObjectName, mode: ProviderMode) -> Option<Arc<OpenBucket>> {
        self.get(space)?.buckets.lock().get(&mode).cloned()
    }

    pub(super) fn open_rehearsal(&self, space: &ObjectName) {
        self.get(space).inspect(|connection| connection.rehearsal_wanted.notify_one());
    }

    pub(super) fn retry(&self, space: &ObjectName) {
        self.get(space).inspect(|connection| connection.retry.notify_one());
    }
}
