//! Which shard serves what, and the transitions by which a Record leaves this shard's memory or comes back to it.
//!
//! A Record of another shard is kept as a stub, unless it could concern a Record of this one. When its Space moves here
//! the Records are listed again, and the Space is served once no stub names it.

use super::entry::{RecordEntry, claims_of};
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::ObjectName;
use crate::api::v1alpha1::Space;
use crate::lifecycle::RecordId;
use crate::record::{CompactStatus, RecordObject};

impl Index {
    /// A session outlives its Space for as long as Records have keys to remove.
    fn known_space(&self, name: &ObjectName) -> Option<&Space> {
        self.spaces.get(name).or_else(|| Some(&self.sessions.get(name)?.space)).map(|space| &**space)
    }

    /// The Space whose shard serves a Record: the one that it holds keys in, or else the one that it names.
    fn home_of<'a>(&'a self, entry: &'a RecordEntry) -> Option<(&'a ObjectName, &'a Space)> {
        let mut names = entry.claims().map(|(space, _)| space).chain([entry.object.space()]);
        names.find_map(|name| Some((name, self.known_space(name)?)))
    }

    /// `None` is the default shard, which also serves the Records that have no Space.
    pub(super) fn shard_of<'a>(&'a self, entry: &'a RecordEntry) -> Option<&'a str> {
        self.home_of(entry)?.1.shard()
    }

    pub(crate) fn serves(&self, entry: &RecordEntry) -> bool {
        let home = self.home_of(entry).map_or(entry.object.space(), |(name, _)| name);
        self.serves_name(home)
    }

    pub(crate) fn serves_space(&self, space: &Space) -> bool {
        (self.config.serves)(space.shard()) && !self.elsewhere.has_any_in(&ObjectName::of(&space.metadata))
    }

    /// Whether this shard serves what names this Space, which need not exist.
    pub(super) fn serves_name(&self, space: &ObjectName) -> bool {
        self.is_of_this_shard(space) && !self.elsewhere.has_any_in(space)
    }

    pub(super) fn is_of_this_shard(&self, space: &ObjectName) -> bool {
        (self.config.serves)(self.known_space(space).and_then(Space::shard))
    }

    pub(crate) fn is_stub(&self, id: &RecordId) -> bool {
        self.elsewhere.get(id).is_some()
    }

    /// Whether a stub will do for a Record. One that has dependencies, keys elsewhere or keys that it is giving up has
    /// a say in what other Records may do.
    pub(super) fn needs_only_a_stub(&self, object: &RecordObject, status: &CompactStatus) -> bool {
        let space = object.space();
        let is_at_home = |status: &CompactStatus| {
            status.retained_through.is_none() && claims_of(status).all(|claim| claim.space.as_deref() == Some(space))
        };
        // A key that was just written is claimed only by the status that is still to be stored.
        let unstored = self.record(&object.id).filter(|entry| entry.object.uid == object.uid);
        !self.is_of_this_shard(space)
            && self.spaces.contains_key(space)
            && object.dependencies().is_empty()
            && !object.is_terminating()
            && is_at_home(status)
            && unstored.is_none_or(|entry| is_at_home(&entry.latest))
    }

    pub(super) fn keep_as_stub(&mut self, object: &RecordObject, version: &str) -> Wake {
        let version = version.parse().unwrap_or_default();
        if self.elsewhere.advance(object, version) {
            return Wake::default();
        }
        let mut wake = self.remove_record(&object.id);
        self.elsewhere.insert(object, version);
        self.stub_changed(&object.id, &object.spec.kind, &mut wake);
        wake
    }

    /// Whether this version of a Record may take the place of its stub. A list may be older than what the watch has told.
    pub(super) fn replaces_stub(&self, object: &RecordObject, version: &str) -> bool {
        self.elsewhere
            .get(&object.id)
            .is_some_and(|it| it.uid == object.uid && version.parse().ok() >= Some(it.version))
    }

    /// Gives up on a Record of this shard's that cannot be read, as a start would. Its stub would hold up its Space.
    pub(crate) fn forget_stub(&mut self, id: &RecordId) -> Wake {
        let is_awaited = self.elsewhere.get(id).is_some_and(|stub| self.is_of_this_shard(&stub.space));
        if is_awaited { self.remove_record(id) } else { Wake::default() }
    }

    /// The same for the objects of the resources that are not being watched. They come with their next list.
    pub(super) fn forget_paused_stubs(&mut self, wake: &mut Wake) {
        let paused = self.elsewhere.iter().map(|(id, _)| id).filter(|id| self.is_paused(id));
        for id in paused.cloned().collect::<Vec<_>>() {
            wake.extend(self.forget_stub(&id));
        }
    }

    pub(super) fn remove_stub(&mut self, id: &RecordId, wake: &mut Wake) {
        let Some(stub) = self.elsewhere.remove(id) else { return };
        self.stub_changed(id, &stub.kind, wake);
        if self.serves_name(&stub.space) {
            self.wake_space_records(&stub.space, wake);
            wake.push(Work::ReconcileSpace((*stub.space).clone()));
        }
    }

    fn stub_changed(&self, id: &RecordId, kind: &str, wake: &mut Wake) {
        self.wake_dependants_soon(id, wake);
        self.wake_keys_written_by(id, wake);
        let orphans_may_change = self.views().filter(|(.., view)| !view.keys_written_by(id).is_empty());
        wake.extend(orphans_may_change.map(|(space, ..)| Work::ReconcileSpaceSoon(space.clone())));
        if self.kinds.get(kind).is_some_and(|kind| kind.pending) {
            wake.push(Work::ReconcileKindSoon(kind.to_owned()));
        }
    }

    /// Follows a change of the shard that a Space is of.
    pub(super) fn space_moved(&mut self, space: &ObjectName, wake: &mut Wake) {
        if self.is_of_this_shard(space) {
            self.forget_paused_stubs(wake);
            return wake.extend(self.elsewhere.has_any_in(space).then_some(Work::ListRecords));
        }
        let named = self.subscribers(Topic::Space(space));
        let leaving = named.filter(|entry| self.needs_only_a_stub(&entry.object, &entry.stored));
        for (object, version) in leaving.map(|it| (it.object.clone(), it.resource_version.clone())).collect::<Vec<_>>()
        {
            wake.extend(self.keep_as_stub(&object, &version));
        }
    }
}
