//! Transitions for Fleets: what their watch reports, and what their controller records and permits.

use std::sync::Arc;

use foldhash::HashMap;

use super::bucket::BucketView;
use super::fleet_entry::{FleetEntry, FleetHistory, FleetRefs, Rest};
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
        // If nothing but its status has changed, that is most likely the controller's own write.
        let not_before = before.as_ref().filter(|_| was == refs).and_then(|fleet| Some(fleet.rest?.for_answers));
        let entry = |refs: FleetRefs| match before.filter(|fleet| fleet.refs.uid == refs.uid) {
            Some(fleet) => FleetEntry { refs, ..fleet },
            None => FleetEntry { refs, history: None, permits: HashMap::default(), rest: None },
        };
        self.fleets.extend(refs.map(|refs| (name.clone(), entry(refs))));
        let unread = was.into_iter().flat_map(|refs| refs.config_maps).filter(|it| !self.is_config_map_read(it));
        wake.extend(unread.map(Work::ForgetConfigMap));
        wake.push(Work::ReconcileFleet(name.clone(), not_before));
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
        let is_news = |it: &&FleetEntry| it.refs.uid.as_deref() == uid && it.history.as_ref() != Some(history);
        let Some(fleet) = self.fleets.get(name).filter(is_news) else { return wake };
        wake.extend(self.moved_by(name, fleet, history).map(|entry| Work::Reconcile(entry.target())));
        if let Some(fleet) = self.fleets.get_mut(name) {
            if fleet.history.as_ref().is_none_or(|known| known.progress != history.progress) {
                fleet.permits = HashMap::default();
            }
            fleet.history = Some(history.clone());
        }
        wake
    }

    /// Gathers the changes of a Fleet's members for a while, before they wake it.
    pub(crate) fn rest_fleet(&mut self, name: &ObjectName, rest: Rest) -> Wake {
        self.fleets.get_mut(name).into_iter().for_each(|fleet| fleet.rest = Some(rest));
        Wake::default()
    }

    /// Replaces a Fleet's permits. Members are woken in this order.
    pub(crate) fn permit(&mut self, name: &ObjectName, permits: Vec<(Arc<RecordObject>, Permit)>) -> Wake {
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
        let withdrawn = before.keys().filter_map(|id| self.record(id)).filter(|entry| !entry.is_synced());
        wake.extend(withdrawn.map(|entry| Work::Reconcile(entry.target())));
        if let Some(fleet) = self.fleets.get_mut(name) {
            fleet.permits = permits.into_iter().map(|permitted| (permitted.0.id.clone(), permitted)).collect();
        }
        wake
    }

    /// Whether this shard serves the Fleet: that of its Space, or else the default one.
    pub(crate) fn serves_fleet(&self, name: &ObjectName) -> bool {
        self.fleets.get(name).is_some_and(|fleet| self.serves_name(&fleet.refs.space))
    }

    /// The most bytes that a Fleet's bucket takes in one message. `None` while it is not known whether it can be had,
    /// and while it is being read again: a soak must not end beside a failure that has yet to be read.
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
        Ok(opened.filter(|(_, view)| !view.is_resyncing).map(|(_, view)| view.report.max_message))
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
