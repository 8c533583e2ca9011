//! Dependencies between Records.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use super::{Slot, Topic, World};
use crate::api::v1alpha1::RemovalPolicy;
use crate::api::{Problem, Reason};
use crate::lifecycle::RecordId;

/// The most Records that one may depend on, however indirectly. They are walked whenever it is planned.
const MAX_UPSTREAM: usize = 1000;
const MAX_DOWNSTREAM: usize = 32;
const NAMED_BLOCKERS: usize = 5;

fn short_name(id: &RecordId) -> String {
    format!("{}/{}", id.resource(), id.name())
}

impl World {
    fn dependants(&self, slot: &Slot) -> impl Iterator<Item = &Slot> + use<'_> {
        self.subscribers(Topic::Record(&slot.object.id)).filter(|dependant| dependant.is_live())
    }

    pub(in crate::operator) fn downstream(&self, slot: &Slot) -> Vec<String> {
        self.dependants(slot).take(MAX_DOWNSTREAM).map(|dependant| short_name(&dependant.object.id)).collect()
    }

    /// Everything that a Record depends on, however indirectly, each with the Record through which it was reached.
    /// `None` if that is too much.
    fn upstream(&self, slot: &Slot) -> Option<BTreeMap<RecordId, RecordId>> {
        let mut reached = BTreeMap::new();
        let mut frontier = VecDeque::from([slot]);
        while let Some(from) = frontier.pop_front() {
            for id in from.object.dependencies() {
                if let Entry::Vacant(unreached) = reached.entry(id) {
                    frontier.extend(self.records.get(unreached.key()));
                    unreached.insert(from.object.id.clone());
                }
            }
            if reached.len() > MAX_UPSTREAM {
                return None;
            }
        }
        Some(reached)
    }

    /// What no wait will mend: a cycle, too long a chain, or a dependency that another shard serves.
    pub(in crate::operator) fn check_dependencies(&self, slot: &Slot) -> Result<(), Problem> {
        let me = &slot.object.id;
        for id in slot.object.dependencies() {
            // One whose Space is still to come has no shard yet.
            let placed = self.records.get(&id).filter(|other| self.space(&other.object.space()).is_some());
            if placed.is_some_and(|other| self.shard_of(other) != self.shard_of(slot)) {
                let message = format!("{} is served by another shard: put both Spaces in one", short_name(&id));
                return Err(Problem::new(Reason::CrossShard, message));
            }
        }
        let upstream = self.upstream(slot).ok_or_else(|| {
            let message = format!("it depends on more than {MAX_UPSTREAM} Records, directly or not: shorten the chain");
            Problem::new(Reason::ChainTooLong, message)
        })?;
        let Some(last) = upstream.get(me) else { return Ok(()) };
        let back = std::iter::successors(Some(last), |id| upstream.get(*id).filter(|_| *id != me));
        let mut cycle: Vec<String> = [me].into_iter().chain(back).map(short_name).collect();
        cycle.reverse();
        Err(Problem::new(Reason::DependencyCycle, format!("remove one link of the cycle {}", cycle.join(" -> "))))
    }

    /// The first dependency that holds up a write.
    pub(in crate::operator) fn unready_dependency(&self, slot: &Slot) -> Option<Problem> {
        slot.object.dependencies().find_map(|id| {
            let state = match self.records.get(&id) {
                Some(upstream) if upstream.is_ready() && !self.has_lost_its_bucket(upstream) => return None,
                Some(upstream) if upstream.object.is_terminating() => "is being deleted",
                Some(_) => "is not Ready",
                None => "does not exist",
            };
            Some(Problem::new(Reason::DependencyNotReady, format!("it depends on {}, which {state}", short_name(&id))))
        })
    }

    /// Whether a Record's Ready is from a bucket that has been replaced since, and it has yet to notice.
    fn has_lost_its_bucket(&self, slot: &Slot) -> bool {
        let view = self.view(&slot.object.space(), slot.object.spec.provider_mode);
        view.is_some_and(|view| slot.latest.current.bucket.as_deref() != Some(&*view.id().0))
    }

    /// The dependants that must be removed before this Record. Members of its own cycle never are, and past the limit
    /// on chains, where no cycle can be told, none is.
    pub(in crate::operator) fn remaining_dependants(&self, slot: &Slot) -> Option<Problem> {
        let upstream = self.upstream(slot)?;
        let blocks = |dependant: &&Slot| {
            dependant.claims().next().is_some()
                && dependant.object.spec.removal_policy == RemovalPolicy::Delete
                && !upstream.contains_key(&dependant.object.id)
        };
        let blockers = self.dependants(slot).filter(blocks).take(NAMED_BLOCKERS);
        let names: Vec<String> = blockers.map(|dependant| short_name(&dependant.object.id)).collect();
        let message = format!("it is removed after what depends on it: delete or edit {}", names.join(", "));
        (!names.is_empty()).then(|| Problem::new(Reason::DependantsRemain, message))
    }
}
