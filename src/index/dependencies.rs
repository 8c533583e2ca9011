//! What a Record's dependencies and dependants mean for it.

use super::entry::{Freshness, RecordEntry};
use super::graph::{Chain, MAX_UPSTREAM};
use super::state::Index;
use super::subscriptions::Topic;
use crate::api::v1alpha1::RemovalPolicy;
use crate::api::{Problem, Reason};
use crate::lifecycle::RecordId;
use crate::record::{RecordObject, ValueSources};

/// How many dependants a status lists.
const MAX_DOWNSTREAM: usize = 32;
/// How many dependants a blocked deletion names.
const NAMED_BLOCKERS: usize = 5;

fn short_name(id: &RecordId) -> String {
    format!("{}/{}", id.resource(), id.name())
}

impl Index {
    fn dependants(&self, entry: &RecordEntry) -> impl Iterator<Item = &RecordEntry> + use<'_> {
        self.subscribers(Topic::Record(&entry.object.id)).filter(|dependant| dependant.is_live())
    }

    /// The statuses that a Record's value is bound to.
    pub(crate) fn bound_statuses(&self, object: &RecordObject) -> ValueSources {
        let status = |id: RecordId| self.record(&id)?.latest.value.clone().map(|value| (id, value));
        ValueSources { statuses: object.bound_records().filter_map(status).collect(), ..ValueSources::default() }
    }

    pub(super) fn downstream(&self, entry: &RecordEntry) -> Vec<String> {
        self.dependants(entry).take(MAX_DOWNSTREAM).map(|dependant| short_name(&dependant.object.id)).collect()
    }

    /// What no wait will mend: a dependency that another shard serves, too long a chain, or a cycle.
    pub(super) fn bad_dependencies(&self, entry: &RecordEntry) -> Option<Problem> {
        let is_elsewhere = |id: &&RecordId| match self.record(id) {
            // One whose Space is still to come has no shard yet.
            Some(it) => self.shard_of(it) != self.shard_of(entry) && self.space(it.object.space()).is_some(),
            None => self.elsewhere.get(id).is_some_and(|stub| !self.is_of_this_shard(&stub.space)),
        };
        if let Some(other) = entry.object.dependencies().iter().find(is_elsewhere) {
            let message = format!("{} is served by another shard: put both Spaces in one", short_name(other));
            return Some(Problem::new(Reason::CrossShard, message));
        }
        match self.graph.chain(&entry.object.id) {
            Chain::Sound => None,
            Chain::TooLong => Some(Problem::new(
                Reason::ChainTooLong,
                format!("it depends on more than {MAX_UPSTREAM} Records, directly or not: shorten the chain"),
            )),
            Chain::Cycle(cycle) => {
                let cycle = cycle.iter().map(short_name).collect::<Vec<_>>().join(" -> ");
                Some(Problem::new(Reason::DependencyCycle, format!("remove one link of the cycle {cycle}")))
            }
        }
    }

    /// A dependency that holds up a write. One that shows Ready and has yet to be checked is named last, so that a
    /// restart does not change which is named.
    pub(super) fn unready_dependency(&self, entry: &RecordEntry) -> Option<Problem> {
        let mut dependencies = entry.object.dependencies().iter().map(|id| (id, self.record(id)));
        let unready = dependencies.clone().find_map(|(id, upstream)| match upstream {
            Some(upstream) if upstream.shows_ready() => None,
            Some(upstream) if upstream.object.is_terminating() => Some((id, "is being deleted")),
            Some(_) => Some((id, "is not Ready")),
            None if self.is_stub(id) => Some((id, "is not Ready")),
            None => Some((id, "does not exist")),
        });
        let mut unchecked =
            || dependencies.find(|(_, upstream)| upstream.is_some_and(|it| !self.is_status_current(it)));
        let (id, state) = unready.or_else(|| unchecked().map(|(id, _)| (id, "is not Ready")))?;
        Some(Problem::new(Reason::DependencyNotReady, format!("it depends on {}, which {state}", short_name(id))))
    }

    /// Whether a Record's status follows from its present sources, and from the bucket that is in use.
    fn is_status_current(&self, entry: &RecordEntry) -> bool {
        let view = self.view(entry.object.space(), entry.object.spec.provider_mode);
        entry.freshness == Freshness::Current
            && view.is_none_or(|view| entry.latest.current.bucket() == Some(&*view.id().0))
    }

    /// The dependants that must be removed before this Record. Members of its own cycle never are, and past the limit
    /// on chains, where no cycle can be told, none is.
    pub(super) fn remaining_dependants(&self, entry: &RecordEntry) -> Option<Problem> {
        let upstream = match self.graph.chain(&entry.object.id) {
            Chain::TooLong => return None,
            Chain::Sound => None,
            Chain::Cycle(_) => Some(self.graph.upstream(&entry.object.id)),
        };
        let blocks = |dependant: &&RecordEntry| {
            dependant.claims().next().is_some()
                && dependant.object.spec.removal_policy == RemovalPolicy::Delete
                && upstream.as_ref().is_none_or(|upstream| !upstream.contains(&dependant.object.id))
        };
        let blockers = self.dependants(entry).filter(blocks).take(NAMED_BLOCKERS);
        let names: Vec<String> = blockers.map(|dependant| short_name(&dependant.object.id)).collect();
        let message = format!("it is removed after what depends on it: delete or edit {}", names.join(", "));
        (!names.is_empty()).then(|| Problem::new(Reason::DependantsRemain, message))
    }
}
