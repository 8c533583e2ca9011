//! Transitions for Fleets: what their watch reports, and what their controller records and permits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::bucket::BucketView;
use super::entry::RecordEntry;
use super::fleet_entry::{FleetEntry, FleetHistory, FleetRefs};
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{ObjectName, Problem, Reason};
use crate::fleet::Permit;
use crate::lifecycle::RecordId;
use crate::record::RecordObject;

impl Index {
    /// `None` removes it.
    pub(crate) fn set_fleet(&mut self, name: &ObjectName, refs: Option<FleetRefs>) -> Wake {
        let mut wake = Wake::default();
        let before = self.fleets.remove(name);
        let was = before.as_ref().map(|fleet| fleet.refs.clone());
        if was.as_ref().map(|it| (&it.uid, &it.space)) != refs.as_ref().map(|it| (&it.uid, &it.space)) {
            self.wake_topic(Topic::Fleet(name), &mut wake);
        }
        let entry = |refs: FleetRefs| match before.filter(|fleet| fleet.refs.uid == refs.uid) {
            Some(fleet) => FleetEntry { refs, ..fleet },
            None => FleetEntry { refs, history: None, permits: HashMap::new(), pace: Duration::ZERO },
        };
        self.fleets.extend(refs.map(|refs| (name.clone(), entry(refs))));
        let unread = was.into_iter().flat_map(|refs| refs.config_maps).filter(|it| !self.is_config_map_read(it));
        wake.extend(unread.map(Work::ForgetConfigMap));
        wake.push(Work::ReconcileFleet(name.clone(), Duration::ZERO));
        wake
    }

    /// From now on a Fleet that is not known does not exist.
    pub(crate) fn fleets_listed(&mut self) -> Wake {
        self.are_fleets_listed = true;
        let (mut wake, members) =
            (Wake::default(), self.records().filter(|entry| entry.object.spec.fleet_ref.is_some()));
        wake.extend(members.map(|entry| Work::Reconcile(entry.target())));
        wake
    }

    /// Takes a Fleet's progress and revisions once the API server holds them. All permits end with the old progress.
    pub(crate) fn set_fleet_history(&mut self, name: &ObjectName, uid: Option<&str>, history: &FleetHistory) -> Wake {
        let mut wake = Wake::default();
        let is_news = |fleet: &FleetEntry| fleet.refs.uid.as_deref() == uid && fleet.history.as_ref() != Some(history);
        if !self.fleets.get(name).is_some_and(is_news) {
            return wake;
        }
        let membership =
            |index: &Self, entry: &RecordEntry| index.membership(entry).map(|(it, content)| (it, content.err()));
        let before: Vec<_> = self.subscribers(Topic::Fleet(name)).map(|entry| membership(self, entry)).collect();
        if let Some(fleet) = self.fleets.get_mut(name) {
            if fleet.history.as_ref().is_none_or(|known| known.progress != history.progress) {
                fleet.permits.clear();
            }
            fleet.history = Some(history.clone());
        }
        let members = self.subscribers(Topic::Fleet(name)).zip(before);
        let changed = members.filter(|(entry, before)| membership(self, entry) != *before);
        wake.extend(changed.map(|(entry, _)| Work::Reconcile(entry.target())));
        wake
    }

    /// Replaces a Fleet's permits. Members are woken in this order.
    pub(crate) fn permit(
        &mut self,
        name: &ObjectName,
        permits: Vec<(Arc<RecordObject>, Permit)>,
        pace: Duration,
    ) -> Wake {
        let mut wake = Wake::default();
        let Some(mut before) = self.fleets.get_mut(name).map(|fleet| std::mem::take(&mut fleet.permits)) else {
            return wake;
        };
        for (object, permit) in &permits {
            if !before.remove(&object.id).is_some_and(|(seen, known)| Arc::ptr_eq(&seen, object) && known == *permit) {
                self.wake_record(&object.id, &mut wake);
            }
        }
        // A member that could not use its permit shows why, until it is told that the permit has ended.
        let withdrawn = before.keys().filter_map(|id| self.records.get(id)).filter(|entry| !entry.is_synced());
        wake.extend(withdrawn.map(|entry| Work::Reconcile(entry.target())));
        if let Some(fleet) = self.fleets.get_mut(name) {
            fleet.permits = permits.into_iter().map(|permitted| (permitted.0.id.clone(), permitted)).collect();
            fleet.pace = pace;
        }
        wake
    }

    /// Whether this shard serves the Fleet: that of its Space, or else the default one.
    pub(crate) fn serves_fleet(&self, name: &ObjectName) -> bool {
        let space = |fleet: &FleetEntry| self.spaces.get(&fleet.refs.space);
        self.fleets.get(name).is_some_and(|fleet| (self.config.serves)(space(fleet).and_then(|space| space.shard())))
    }

    /// The most bytes that a Fleet's bucket takes in one message. `None` while it is not known whether it can be had.
    pub(crate) fn fleet_bucket(&self, name: &ObjectName) -> Result<Option<usize>, Problem> {
        let Some(space) = self.fleet_refs(name).map(|refs| &refs.space) else { return Ok(None) };
        if !self.are_enrollments_listed() && self.signs(space) {
            // Every member with a secret would count as away.
            return Ok(None);
        }
        let opened = self.open(space, ProviderMode::Live, &mut Wake::default()).transpose()?;
        if let Some(resource) = opened.as_ref().and_then(|(_, view)| self.unlisted_resource(name, view)) {
            let message = format!("its members may include {resource} objects, which cannot be listed yet");
            return Err(Problem::new(Reason::AwaitingMembers, message));
        }
        Ok(opened.map(|(_, view)| view.report.max_message))
    }

    /// A typed resource of which the bucket shows objects that the index lacks. Without them a step would look empty.
    fn unlisted_resource<'a>(&self, fleet: &ObjectName, view: &'a BucketView) -> Option<&'a str> {
        self.paused_resources.first()?;
        let mut writers = view.operator_specs().map(|(_, writer)| &writer.author.record);
        let unlisted = writers
            .find(|id| self.is_paused(id) && id.namespace() == fleet.namespace && !self.records.contains_key(id));
        unlisted.map(RecordId::resource)
    }

    pub(crate) fn fleet_refs(&self, name: &ObjectName) -> Option<&FleetRefs> {
        self.fleets.get(name).map(|fleet| &fleet.refs)
    }
}
