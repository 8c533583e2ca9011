//! Transitions for sessions, their buckets and the keys in them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bucket::{BucketReport, BucketView, KeyEntry};
use super::decision::{KeyWrite, Payload};
use super::limiter::DeletionLimiter;
use super::senders::Senders;
use super::session::{BucketState, SessionId, SpaceSession};
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::ObjectName;
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::contract::Revision;
use crate::lifecycle::{Author, BucketId, KeyLocation, RecordId};

impl Index {
    /// Starts a session in place of any other. A hold on deletions outlasts that.
    pub(crate) fn start_session(&mut self, name: &ObjectName, space: &Arc<Space>) -> SessionId {
        let uid = space.metadata.uid.clone();
        let earlier = self.sessions.remove(name).filter(|earlier| earlier.uid == uid);
        self.sessions_started += 1;
        let session = SpaceSession {
            number: self.sessions_started,
            space: self.spaces.get(name).unwrap_or(space).clone(),
            uid,
            live: BucketState::Opening,
            rehearsal: BucketState::Opening,
            live_senders: Senders::default(),
            rehearsal_senders: Senders::default(),
            signer: None,
            limiter: earlier.map_or_else(|| DeletionLimiter::resumed(space), |earlier| earlier.limiter),
        };
        self.sessions.insert(name.clone(), session);
        SessionId { space: name.clone(), number: self.sessions_started }
    }

    pub(crate) fn end_session(&mut self, space: &ObjectName) -> Wake {
        let mut wake = Wake::default();
        if self.sessions.remove(space).is_some() {
            self.space_moved(space, &mut wake);
            self.wake_space_records(space, &mut wake);
            self.retry_sessions_held_by(space, &mut wake);
        }
        wake
    }

    pub(crate) fn set_bucket_state(&mut self, id: &SessionId, mode: ProviderMode, mut next: BucketState) -> Wake {
        let mut wake = Wake::default();
        let Some(session) = self.sessions.get_mut(&id.space).filter(|session| session.number == id.number) else {
            return wake;
        };
        let state = session.bucket_mut(mode);
        match (&*state, &mut next) {
            (BucketState::Down { .. }, BucketState::Opening) => return wake,
            (BucketState::Down { problem: before, .. }, BucketState::Down { problem, .. }) if before == problem => {
                return wake;
            }
            (BucketState::Down { since: began, .. }, BucketState::Down { since, .. }) => *since = *began,
            _ => {}
        }
        *state = next;
        wake.push(Work::ReconcileSpace(id.space.clone()));
        self.wake_space_records(&id.space, &mut wake);
        // A Record that has since moved to another Space may have left a key here.
        let specs = self.view(&id.space, mode).into_iter().flat_map(BucketView::operator_specs);
        let writers = specs.filter_map(|(_, writer)| self.record(&writer.author.record));
        let moved = writers.filter(|entry| *entry.object.space() != id.space);
        wake.extend(moved.map(|entry| Work::Reconcile(entry.target())));
        wake
    }

    /// Takes a bucket's configuration as it was just read back, which happens every few seconds.
    pub(crate) fn bucket_inspected(
        &mut self,
        space: &ObjectName,
        mode: ProviderMode,
        bucket: &BucketId,
        report: BucketReport,
    ) -> Wake {
        let mut wake = Wake::default();
        let Some(view) = self.view_mut(space, mode, bucket) else { return wake };
        let before = std::mem::replace(&mut view.report, report);
        if before != view.report {
            wake.push(Work::ReconcileSpace(space.clone()));
        }
        if before.max_message != view.report.max_message {
            self.wake_topic(Topic::Space(space), &mut wake);
        }
        // Nothing announces that a full store has room again, so one Record tries. If it succeeds, it wakes the next.
        wake.extend(self.subscribers(Topic::FullStore(space)).next().map(|entry| Work::Reconcile(entry.target())));
        wake
    }

    /// Notes that a bucket is being read again. That ends with [`Self::set_bucket_state`].
    pub(crate) fn begin_resync(&mut self, space: &ObjectName, mode: ProviderMode, bucket: &BucketId) -> Wake {
        self.view_mut(space, mode, bucket).into_iter().for_each(|view| view.is_resyncing = true);
        Wake::default()
    }

    pub(crate) fn is_resyncing(&self, space: &ObjectName) -> bool {
        self.view(space, ProviderMode::Live).is_some_and(|view| view.is_resyncing)
    }

    /// Adds an entry of a snapshot to the view that is being made from it.
    pub(crate) fn add_to_view(
        &self,
        view: &mut BucketView,
        (space, mode): (&ObjectName, ProviderMode),
        key: &str,
        entry: KeyEntry,
    ) {
        view.advance_after(self.view(space, mode), key, self.trimmed(space, key, entry));
    }

    /// Drops a status that concerns no Record, as a shared bucket may hold any number of those.
    fn trimmed(&self, space: &ObjectName, key: &str, mut entry: KeyEntry) -> KeyEntry {
        let is_wanted = |base| self.subscribers(Topic::Key(space, base)).next().is_some();
        entry.status.take_if(|_| !key.strip_suffix(".status").is_some_and(is_wanted));
        if let Some(writer) = entry.entry.writer.as_mut().and_then(Arc::get_mut) {
            self.share_names(&mut writer.author);
        }
        entry
    }

    /// Replaces the names that were read from headers with the index's own copies, to save their memory.
    fn share_names(&self, author: &mut Author) {
        let uid = self.uid_of(&author.record);
        for (read, held) in [(&mut author.cluster, Some(&self.config.cluster)), (&mut author.uid, uid)] {
            if let Some(held) = held.filter(|held| **held == *read) {
                *read = held.clone();
            }
        }
    }

    /// Takes an entry from a bucket's feed.
    pub(crate) fn key_changed(
        &mut self,
        space: &ObjectName,
        mode: ProviderMode,
        bucket: &BucketId,
        key: &str,
        entry: KeyEntry,
    ) -> Wake {
        let entry = self.trimmed(space, key, entry);
        let mut wake = Wake::default();
        if self.view_mut(space, mode, bucket).is_some_and(|view| entry.revision() > view.revision(key)) {
            self.replace_key(space, mode, key, Some(entry), None, &mut wake);
        }
        wake
    }

    /// Takes what the stream's leader said of a key. `asked_at` is the revision that the view had before it was asked.
    pub(crate) fn key_read(
        &mut self,
        reader: &RecordId,
        (location, bucket): (&KeyLocation, &BucketId),
        key: &str,
        asked_at: Option<Revision>,
        entry: Option<KeyEntry>,
    ) -> Wake {
        let mut wake = Wake::default();
        let Some(known) = self.view_mut(&location.space, location.mode, bucket).map(|view| view.revision(key)) else {
            return wake;
        };
        // The leader is believed even if it knows less, unless the feed has moved on since it was asked.
        if Some(known) == asked_at || entry.as_ref().is_some_and(|entry| entry.revision() > known) {
            self.replace_key(&location.space, location.mode, key, entry, Some(reader), &mut wake);
        }
        wake
    }

    /// Takes a write that NATS has acknowledged. For a spec, also returns how long after its cause that was.
    pub(crate) fn key_written(
        &mut self,
        write: &KeyWrite,
        bucket: &BucketId,
        entry: KeyEntry,
        now: Instant,
    ) -> (Option<Duration>, Wake) {
        let (KeyLocation { space, mode, .. }, id) = (&write.location, &write.writer.author.record);
        let (mut wake, (key, _)) = (Wake::default(), write.key());
        // The feed's copy will be no news, so this is when other Records hear of it.
        if self.view_mut(space, *mode, bucket).is_some_and(|view| entry.revision() > view.revision(&key)) {
            self.replace_key(space, *mode, &key, Some(entry), Some(id), &mut wake);
        }
        let hold = self.record(id).and_then(|record| self.status_hold(record));
        let (Payload::Spec(.., cause), Some(record)) = (&write.payload, self.records.get_mut(id)) else {
            return (None, wake);
        };
        (record.times.written, record.times.status_due) = (Some(now), hold.map(|hold| now + hold));
        record.times.reverted = cause.may_be_a_fight().then_some(now);
        (record.times.changed.take().map(|changed| now.duration_since(changed)), wake)
    }

    /// The view of this very bucket, if it is still the one in use.
    fn view_mut(&mut self, space: &ObjectName, mode: ProviderMode, bucket: &BucketId) -> Option<&mut BucketView> {
        match self.sessions.get_mut(space)?.bucket_mut(mode) {
            BucketState::Open(view) if view.id() == bucket => Some(view),
            _ => None,
        }
    }

    /// Replaces a key's entry, and wakes the Records that this concerns, less the one that is dealing with it.
    fn replace_key(
        &mut self,
        space: &ObjectName,
        mode: ProviderMode,
        key: &str,
        entry: Option<KeyEntry>,
        except: Option<&RecordId>,
        wake: &mut Wake,
    ) {
        let Some(BucketState::Open(view)) = self.sessions.get_mut(space).map(|session| session.bucket_mut(mode)) else {
            return;
        };
        let (before, after) = (view.get(key).map(|it| it.entry.clone()), entry.as_ref().map(|it| it.entry.clone()));
        view.replace(key, entry);
        if before == after {
            return;
        }
        let base = key.strip_suffix(".spec").or_else(|| key.strip_suffix(".status"));
        let spec_is_deleted = base.and_then(|base| view.get(&format!("{base}.spec"))).is_some_and(|it| !it.is_live());
        let authors = [&before, &after].into_iter().flatten().filter_map(|it| Some(&it.writer.as_ref()?.author));
        if spec_is_deleted || authors.clone().any(|author| self.is_gone(author)) {
            // An orphan may have come or gone.
            wake.push(Work::ReconcileSpaceSoon(space.clone()));
        }
        if let Some(base) = base.filter(|_| authors.clone().any(|author| author.record.namespace() != space.namespace))
        {
            self.wake_enrollments_of_key(space, base, wake);
        }
        for author in authors.filter(|author| Some(&author.record) != except) {
            self.wake_record(&author.record, wake);
        }
        // An atomic key is its own base, even if it ends in `.spec`.
        for base in base.into_iter().chain([key]) {
            self.wake_key(space, base, except, wake);
        }
    }
}
