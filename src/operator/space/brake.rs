//! `maxDeletions`: lets a number of deletions through in a period, and then holds all until a person has looked.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::Instant;

use crate::api::v1alpha1::{MaxDeletions, Space};
use crate::api::{ObjectName, Problem, Reason, annotation};
use crate::lifecycle::RecordId;
use crate::operator::world::{Slot, World};

#[derive(Default)]
pub(in crate::operator) struct Brake {
    /// The deletions let through in the period, oldest first. One that takes several steps counts once.
    recent: VecDeque<(Instant, RecordId)>,
    admitted: HashSet<RecordId>,
    /// The latest deletion that was held when a person let the hold through, by the API server's clock.
    pub(super) allowed_through: Option<Time>,
    /// Time does not lift a hold: a prune would otherwise trickle through over a weekend.
    pub(super) held_since: Option<String>,
}

impl Brake {
    /// As the last operator left it.
    pub(super) fn resumed(space: &Space) -> Self {
        let status = space.status.clone().unwrap_or_default();
        Self {
            held_since: status.deletions_held_since,
            allowed_through: status.deletions_allowed_through,
            ..Self::default()
        }
    }

    fn has_allowed(&self, slot: &Slot) -> bool {
        slot.object.deleted_at <= self.allowed_through
    }

    /// Whether a person has let this very hold through.
    fn is_lifted_by(&self, space: &Space) -> bool {
        self.held_since.is_some() && self.held_since.as_ref() == space.annotations().get(annotation::ALLOW_DELETIONS)
    }

    /// Why deletions wait, if they do.
    pub(super) fn problem(&self, space: &ObjectName) -> Option<Problem> {
        let (since, allow, release) =
            (self.held_since.as_ref()?, annotation::ALLOW_DELETIONS, annotation::RELEASE_AFTER);
        let message = format!(
            "maxDeletions holds deletions in the Space {space}. To let them through, annotate it with {allow}={since}. \
             To undo them, annotate it with {release}=0s, which keeps the keys, then remove that annotation and apply \
             the Records again"
        );
        Some(Problem::new(Reason::DeletionsHeld, message))
    }

    /// Whether this deletion may go ahead. `records` leaves out those already let through.
    fn admit(&mut self, id: &RecordId, limits: &MaxDeletions, records: usize, now: Instant) -> bool {
        let period = humantime::parse_duration(&limits.period).unwrap_or(Duration::MAX);
        while let Some((_, expired)) = self.recent.pop_front_if(|(at, _)| now.duration_since(*at) >= period) {
            self.admitted.remove(&expired);
        }
        if self.admitted.contains(id) {
            return true;
        }
        let whole = |limit: Option<i32>| limit.and_then(|limit| usize::try_from(limit).ok());
        let share = whole(limits.percent).map(|percent| ((records + self.recent.len()) * percent).div_ceil(100));
        let budget = whole(limits.count).into_iter().chain(share).min().unwrap_or(usize::MAX);
        if self.held_since.is_some() || self.recent.len() >= budget {
            self.held_since.get_or_insert_with(|| format!("{:.3}", Timestamp::now()));
            return false;
        }
        self.recent.push_back((now, id.clone()));
        self.admitted.insert(id.clone());
        true
    }
}

/// Counts a Record's deletion against its Space's limit, and says why it must wait if it must.
pub(in crate::operator) fn apply_brake(world: &mut World, name: &ObjectName, id: &RecordId) -> Option<Problem> {
    lift_if_allowed(world, name);
    let link = world.link(name)?;
    let space = link.space.clone();
    let limits = space.spec.max_deletions.as_ref()?;
    let brake = &link.brake;
    if world.slot(id).is_some_and(|slot| brake.has_allowed(slot)) {
        return None;
    }
    let was_holding = brake.held_since.is_some();
    let needs_count = limits.percent.is_some() && !was_holding && !brake.admitted.contains(id);
    let others = || world.key_holders_in(name).filter(|slot| !brake.admitted.contains(&slot.object.id));
    let records = if needs_count { others().count() } else { 0 };
    if world.link_mut(name)?.brake.admit(id, limits, records, Instant::now()) {
        return None;
    }
    if !was_holding {
        // The hold outlives this process only once it is in the Space's status.
        world.wake_space(name);
    }
    world.link(name)?.brake.problem(name)
}

/// Lets through what is held now, and no more: the brake is on again at once, even if one of those never finishes.
fn lift_if_allowed(world: &mut World, name: &ObjectName) {
    if !world.link(name).is_some_and(|link| link.brake.is_lifted_by(&link.space)) {
        return;
    }
    let allowed_through = world.departing_from(name).filter_map(|slot| slot.object.deleted_at.clone()).max();
    if let Some(link) = world.link_mut(name) {
        link.brake = Brake { allowed_through, ..Brake::default() };
    }
    world.wake_space(name);
}

/// Ends a hold that has been let through, or has nothing left to hold.
pub(super) fn release_if_due(world: &mut World, name: &ObjectName) {
    lift_if_allowed(world, name);
    let Some(link) = world.link(name).filter(|link| link.brake.held_since.is_some()) else { return };
    let is_held = |slot: &Slot| !link.brake.has_allowed(slot);
    if link.space.spec.max_deletions.is_some() && world.departing_from(name).any(is_held) {
        return;
    }
    // The count stands. A prune that is undone while it still runs would otherwise get a new budget at each pause.
    if let Some(link) = world.link_mut(name) {
        link.brake.held_since = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Deletes Records of a Space of 100, one at each of these minutes.
    fn admitted(count: Option<i32>, percent: Option<i32>, minutes: &[u64]) -> usize {
        let (mut brake, start) = (Brake::default(), Instant::now());
        let limits = MaxDeletions { count, percent, period: "10m".into() };
        let mut gone = 0;
        for (n, minute) in minutes.iter().enumerate() {
            let id = RecordId::new("Record", "shop", &n.to_string());
            let now = start + Duration::from_mins(*minute);
            let twice = [(); 2].map(|()| brake.admit(&id, &limits, 100 - gone, now));
            assert_eq!(twice[0], twice[1], "one deletion counts once");
            gone += usize::from(twice[0]);
        }
        gone
    }

    #[test]
    fn the_lower_limit_holds() {
        assert_eq!(admitted(Some(3), None, &[0; 20]), 3);
        assert_eq!(admitted(Some(9), Some(5), &[0; 20]), 5);
        assert_eq!(admitted(Some(0), None, &[0]), 0);
    }

    #[test]
    fn time_renews_the_budget_but_lifts_no_hold() {
        assert_eq!(admitted(Some(2), None, &[0, 0, 10, 10, 20]), 5);
        assert_eq!(admitted(Some(2), None, &[0, 0, 0, 60, 600]), 2);
    }
}
