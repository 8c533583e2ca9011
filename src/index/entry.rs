//! One Record in the index: the object, the status in the API server, and the status on its way there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::ObjectMeta;

use super::subscriptions::TopicId;
use super::wake::{Lane, Target, Work};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{ObjectName, SYNCED};
use crate::record::{CompactClaim, CompactStatus, RecordObject};

/// The least time between two status writes that a worker causes, and between two that a changing source does.
const REPEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct RecordEntry {
    pub(super) object: Arc<RecordObject>,
    pub(super) resource_version: String,
    /// The status that the API server holds at that version.
    pub(super) stored: Arc<CompactStatus>,
    /// The status that it should hold. The planner works from this one.
    pub(super) latest: Arc<CompactStatus>,
    /// What the last status write carried. The watch may report it before that write returns, or in place of that.
    pub(super) sent: Option<Arc<CompactStatus>>,
    /// Its keys are dealt with, and only the finalizer is left to remove.
    pub(super) finished: bool,
    /// Its last write was refused because JetStream had no room.
    pub(super) store_is_full: bool,
    pub(super) freshness: Freshness,
    pub(super) times: Times,
    pub(super) lane: Lane,
    /// Sorted.
    pub(super) topics: Box<[TopicId]>,
}

/// Whether `latest` follows from the Record's present sources and bucket. Only then may dependants rely on it.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Freshness {
    Current,
    /// The status came from the API server, or a ConfigMap has changed since it was worked out.
    Outdated,
    /// A reconcile has read the sources since.
    Updating,
}

#[derive(Default)]
pub(super) struct Times {
    /// When a change was seen that may need a write.
    pub(super) changed: Option<Instant>,
    /// When the spec was written that is still unconfirmed.
    pub(super) written: Option<Instant>,
    /// When the spec was last written over what someone else had put there.
    pub(super) reverted: Option<Instant>,
    /// Until when the status of a Fleet's member is held back.
    pub(super) status_due: Option<Instant>,
    /// When the status was last written for a new spec that no edit caused.
    source_reported: Option<Instant>,
    /// When the status was last written for no new spec.
    answer_reported: Option<Instant>,
}

/// The keys that a status claims: the current instance's, and those of old ones.
pub(super) fn claims_of(status: &CompactStatus) -> impl Iterator<Item = &CompactClaim> {
    [&status.current].into_iter().chain(&status.old).filter(|claim| claim.instance_id.is_some())
}

impl RecordEntry {
    pub(crate) fn object(&self) -> &Arc<RecordObject> {
        &self.object
    }

    /// The status as it has been worked out, which the API server's may trail.
    pub(crate) fn status(&self) -> &CompactStatus {
        &self.latest
    }

    pub(crate) fn resource_version(&self) -> &str {
        &self.resource_version
    }

    /// Resource versions are etcd's revisions, in decimal.
    pub(crate) fn is_older_than(&self, version: &str) -> bool {
        (self.resource_version.len(), self.resource_version.as_str()) < (version.len(), version)
    }

    pub(super) fn target(&self) -> Target {
        Target { lane: self.lane, id: self.object.id.clone() }
    }

    /// Whether it still has a say over its keys. Past its finalizer it has none, though others may keep it listed.
    pub(super) fn is_live(&self) -> bool {
        !self.object.is_terminating() || (self.object.has_finalizer() && !self.finished)
    }

    /// Whether the finalizer is to be present, if that is not how it stands. An observer needs none.
    pub(super) fn finalizer_due(&self) -> Option<bool> {
        match (self.object.has_finalizer(), self.object.is_terminating()) {
            (false, false) if !self.object.spec.observe_only => Some(true),
            (true, true) if self.finished => Some(false),
            _ => None,
        }
    }

    /// Whether its status says Ready for this generation. See also [`Freshness`].
    pub(super) fn shows_ready(&self) -> bool {
        !self.object.is_terminating() && self.latest.observation().is_ready_at(self.object.generation)
    }

    /// Whether its bucket holds what it asks for, so that it has nothing to write.
    pub(super) fn is_synced(&self) -> bool {
        self.latest.observation().holds(SYNCED)
    }

    /// Whether nothing waits on a status write: neither a later status nor a step of a replacement.
    pub(super) fn is_settled(&self) -> bool {
        self.latest == self.stored && self.latest.old.is_empty() && self.is_synced()
    }

    /// The metadata that a write is pinned to.
    pub(super) fn metadata(&self) -> ObjectMeta {
        ObjectMeta { resource_version: Some(self.resource_version.clone()), ..self.object.metadata() }
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = (&ObjectName, &str)> {
        claims_of(&self.latest).filter_map(CompactClaim::location)
    }

    pub(super) fn holds_keys_in(&self, space: &ObjectName) -> bool {
        self.claims().any(|(claimed, _)| claimed == space)
    }

    /// The base key whose pings concern it: the one that it holds or observes.
    pub(super) fn presence_key(&self) -> Option<(&ObjectName, ProviderMode, &str)> {
        let (current, spec) = (&self.latest.current, &self.object.spec);
        if spec.observe_only {
            return Some((self.object.space(), spec.provider_mode, current.key.as_deref()?));
        }
        let (space, key) = current.location().filter(|_| current.instance_id.is_some())?;
        Some((space, current.provider_mode.unwrap_or_default(), key))
    }

    /// Whether its status claims or shows this key.
    pub(super) fn names_key(&self, key: &str) -> bool {
        [&self.latest.current].into_iter().chain(&self.latest.old).any(|claim| claim.key.as_deref() == Some(key))
    }

    /// The work of writing its status.
    pub(super) fn status_work(&self, now: Instant) -> Work {
        match self.member_hold_left(now) {
            Some(hold) => Work::WriteStatusAfter(self.target(), hold),
            None => Work::WriteStatus(self.target()),
        }
    }

    fn member_hold_left(&self, now: Instant) -> Option<Duration> {
        self.times.status_due?.checked_duration_since(now).filter(|_| !self.has_unreported_edit())
    }

    /// A new instance counts as an edit.
    fn has_unreported_edit(&self) -> bool {
        let (latest, stored) = (&self.latest, &self.stored);
        latest.observation().observed_generation != stored.observation().observed_generation
            || latest.current.instance_id != stored.current.instance_id
    }

    /// Notes a status write, or says how long to hold it back. An edit, a new instance and the first answer to a spec
    /// are never held.
    pub(super) fn pace_status_write(&mut self, now: Instant) -> Option<Duration> {
        if let Some(wait) = self.member_hold_left(now) {
            return Some(wait);
        }
        let new_spec = self.latest.current.spec_revision != self.stored.current.spec_revision;
        let (edited, times) = (self.has_unreported_edit(), &mut self.times);
        if !edited {
            let last = if new_spec { &mut times.source_reported } else { &mut times.answer_reported };
            if let Some(wait) = last.and_then(|at| REPEAT_INTERVAL.checked_sub(now.duration_since(at))) {
                return Some(wait);
            }
            *last = Some(now);
        }
        if edited || new_spec {
            times.answer_reported = None;
        }
        None
    }
}
