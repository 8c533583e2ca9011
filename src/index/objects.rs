//! Transitions for the objects that Records refer to: Spaces, kinds, namespaces and ConfigMaps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::entry::Freshness;
use super::session::BucketState;
use super::state::{Index, KnownKind};
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::ObjectName;
use crate::api::v1alpha1::Space;

/// All of a Space that its Records depend on. The rest of its status changes too often to wake them all for it.
fn seen_by_records(space: &Arc<Space>) -> impl PartialEq {
    let meta = &space.metadata;
    let has_bucket = space.status.as_ref().is_some_and(|status| status.bucket.is_some());
    (&meta.uid, meta.generation, &meta.labels, &meta.annotations, has_bucket, space.is_finalized())
}

impl Index {
    /// `None` removes it.
    pub(crate) fn set_space(&mut self, name: &ObjectName, space: Option<Space>) -> Wake {
        let mut wake = Wake::default();
        let before = match space {
            Some(space) => self.spaces.insert(name.clone(), Arc::new(space)),
            None => self.spaces.remove(name),
        };
        let after = self.spaces.get(name);
        if let Some((session, space)) = self.sessions.get_mut(name).zip(after) {
            session.space = space.clone();
        }
        if before.as_ref().map(seen_by_records) != after.map(seen_by_records) {
            self.space_moved(name, &mut wake);
            self.wake_space_records(name, &mut wake);
        }
        self.retry_sessions_held_by(name, &mut wake);
        wake.push(Work::ReconcileSpace(name.clone()));
        wake
    }

    /// Has the Spaces try again that found their bucket served by this one.
    pub(super) fn retry_sessions_held_by(&self, holder: &ObjectName, wake: &mut Wake) {
        let is_held =
            |state: &BucketState| matches!(state, BucketState::Down { held_by: Some(by), .. } if by == holder);
        let held = self.sessions.iter().filter(|(_, session)| is_held(&session.live) || is_held(&session.rehearsal));
        wake.extend(held.map(|(name, _)| Work::RetrySession(name.clone())));
    }

    /// `None` removes it.
    pub(crate) fn set_kind(&mut self, name: &str, kind: Option<KnownKind>) -> Wake {
        match kind {
            Some(kind) => self.kinds.insert(name.to_owned(), kind),
            None => self.kinds.remove(name),
        };
        let (mut wake, token) = (self.typed_crd_changed(name), name.replace('.', "_"));
        self.wake_enrollments(|enrollment| enrollment.spec.key.starts_with(&token), &mut wake);
        wake
    }

    /// Objects that wait for NATS to delete their keys are let go once their CRD is being deleted.
    pub(crate) fn typed_crd_changed(&self, kind: &str) -> Wake {
        let mut wake = Wake::default();
        self.wake_topic(Topic::Kind(kind), &mut wake);
        wake
    }

    /// A namespace's labels decide whether its Records may be guests of a Space. `None` removes it.
    pub(crate) fn set_namespace(&mut self, name: &str, labels: Option<BTreeMap<String, String>>) -> Wake {
        match labels {
            Some(labels) => self.namespaces.insert(name.to_owned(), labels),
            None => self.namespaces.remove(name),
        };
        let mut wake = Wake::default();
        for (host, _) in self.spaces.iter().filter(|(_, space)| space.spec.allowed_namespaces.is_some()) {
            let guests = self.subscribers(Topic::Space(host)).filter(|entry| entry.object.id.namespace() == name);
            wake.extend(guests.map(|entry| Work::Reconcile(entry.target())));
        }
        wake
    }

    /// The index holds no ConfigMap, only which Records read each.
    pub(crate) fn config_map_changed(&mut self, name: &ObjectName, now: Instant) -> Wake {
        let mut wake = Wake::default();
        self.wake_fleets(|fleet| fleet.config_maps.contains(name), &mut wake);
        for id in self.subscriptions.subscribers(Topic::ConfigMap(name)) {
            if let Some(entry) = self.records.get_mut(id) {
                (entry.freshness, entry.times.changed) = (Freshness::Outdated, Some(now));
                wake.push(Work::Reconcile(entry.target()));
            }
        }
        wake
    }
}
