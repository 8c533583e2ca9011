//! Transitions for Fleets: what their watch reports, and what their controller records and grants.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::entry::RecordEntry;
use super::fleet_entry::{FleetEntry, FleetHistory, FleetRefs};
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{ObjectName, Problem};
use crate::fleet::Grant;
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
            None => FleetEntry { refs, history: None, grants: HashMap::new(), pace: Duration::ZERO },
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

    /// Takes a Fleet's progress and revisions once the API server holds them. All grants end with the old progress.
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
                fleet.grants.clear();
            }
            fleet.history = Some(history.clone());
        }
        let members = self.subscribers(Topic::Fleet(name)).zip(before);
        let changed = members.filter(|(entry, before)| membership(self, entry) != *before);
        wake.extend(changed.map(|(entry, _)| Work::Reconcile(entry.target())));
        wake
    }

    /// Replaces a Fleet's grants. Members are woken in this order.
    pub(crate) fn grant(&mut self, name: &ObjectName, grants: Vec<(Arc<RecordObject>, Grant)>, pace: Duration) -> Wake {
        let mut wake = Wake::default();
        let Some(mut before) = self.fleets.get_mut(name).map(|fleet| std::mem::take(&mut fleet.grants)) else {
            return wake;
        };
        for (object, grant) in &grants {
            if !before.remove(&object.id).is_some_and(|(seen, known)| Arc::ptr_eq(&seen, object) && known == *grant) {
                self.wake_record(&object.id, &mut wake);
            }
        }
        // A member that could not use its grant shows why, until it is told that the grant has ended.
        let withdrawn = before.keys().filter_map(|id| self.records.get(id)).filter(|entry| !entry.is_synced());
        wake.extend(withdrawn.map(|entry| Work::Reconcile(entry.target())));
        if let Some(fleet) = self.fleets.get_mut(name) {
            fleet.grants = grants.into_iter().map(|granted| (granted.0.id.clone(), granted)).collect();
            fleet.pace = pace;
        }
        wake
    }

    /// Whether this shard serves the Fleet: that of its Space, or else the default one.
    pub(crate) fn serves_fleet(&self, name: &ObjectName) -> bool {
        let space = |fleet: &FleetEntry| self.spaces.get(&fleet.refs.space);
        self.fleets.get(name).is_some_and(|fleet| (self.config.serves)(space(fleet).and_then(|space| space.shard())))
    }

    /// The most bytes that a Space's bucket takes in one message. `None` while it is not known whether it can be had.
    pub(crate) fn fleet_bucket(&self, space: &ObjectName) -> Result<Option<usize>, Problem> {
        let opened = self.open(space, ProviderMode::Live, &mut Wake::default()).transpose()?;
        Ok(opened.map(|(_, view)| view.report.max_message))
    }

    pub(crate) fn fleet_refs(&self, name: &ObjectName) -> Option<&FleetRefs> {
        self.fleets.get(name).map(|fleet| &fleet.refs)
    }
}
