//! `maxDeletions`: lets a number of deletions through in a period, and then holds all until a person has looked.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::decision::Now;
use crate::api::v1alpha1::{MaxDeletions, Space};
use crate::api::{ObjectName, Problem, Reason, annotation};
use crate::duration;
use crate::lifecycle::RecordId;
use crate::record::RecordObject;

#[derive(Default)]
pub(crate) struct DeletionLimiter {
    /// The deletions let through in the period, oldest first. One that takes several steps counts once.
    recent: VecDeque<(Instant, RecordId)>,
    admitted: HashSet<RecordId>,
    /// The latest deletion that was held when a person let the hold through, by the API server's clock.
    allowed_through: Option<Time>,
    /// Time does not lift a hold: a prune would otherwise trickle through over a weekend.
    held_since: Option<String>,
}

impl DeletionLimiter {
    /// As the last operator left it in the Space's status.
    pub(super) fn resumed(space: &Space) -> Self {
        let status = space.status.clone().unwrap_or_default();
        Self { held_since: status.deletions_held_since, ..Self::allowing(status.deletions_allowed_through) }
    }

    /// With a new budget, which the Records that were deleted up to this time do not draw on.
    pub(super) fn allowing(allowed_through: Option<Time>) -> Self {
        Self { allowed_through, ..Self::default() }
    }

    pub(crate) fn held_since(&self) -> Option<&String> {
        self.held_since.as_ref()
    }

    pub(crate) fn allowed_through(&self) -> Option<&Time> {
        self.allowed_through.as_ref()
    }

    pub(super) fn has_allowed(&self, object: &RecordObject) -> bool {
        object.deleted_at <= self.allowed_through
    }

    pub(super) fn has_admitted(&self, id: &RecordId) -> bool {
        self.admitted.contains(id)
    }

    /// Ends a hold and keeps the count. A prune that is undone while it still runs would otherwise get a new budget at
    /// each pause.
    pub(super) fn end_hold(&mut self) {
        self.held_since = None;
    }

    /// Whether a person has let this very hold through.
    pub(super) fn is_lifted_by(&self, space: &Space) -> bool {
        self.held_since.is_some() && self.held_since.as_ref() == space.annotations().get(annotation::ALLOW_DELETIONS)
    }

    /// Why deletions wait, if they do.
    pub(crate) fn problem(&self, space: &ObjectName) -> Option<Problem> {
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
    pub(super) fn admit(&mut self, id: &RecordId, limits: &MaxDeletions, records: usize, now: Now) -> bool {
        let period = duration::parse(&limits.period).unwrap_or(Duration::MAX);
        while let Some((_, expired)) = self.recent.pop_front_if(|(at, _)| now.instant.duration_since(*at) >= period) {
            self.admitted.remove(&expired);
        }
        if self.admitted.contains(id) {
            return true;
        }
        let whole = |limit: Option<i32>| limit.and_then(|limit| usize::try_from(limit).ok());
        let share = whole(limits.percent).map(|percent| ((records + self.recent.len()) * percent).div_ceil(100));
        let budget = whole(limits.count).into_iter().chain(share).min().unwrap_or(usize::MAX);
        if self.held_since.is_some() || self.recent.len() >= budget {
            self.held_since.get_or_insert_with(|| format!("{:.3}", now.timestamp));
            return false;
        }
        self.recent.push_back((now.instant, id.clone()));
        self.admitted.insert(id.clone());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Deletes Records of a Space of 100, one at each of these minutes.
    fn admitted(count: Option<i32>, percent: Option<i32>, minutes: &[u64]) -> usize {
        let (mut limiter, start) = (DeletionLimiter::default(), Now::from_clocks());
        let limits = MaxDeletions { count, percent, period: "10m".into() };
        let mut gone = 0;
        for (n, minute) in minutes.iter().enumerate() {
            let id = RecordId::new("Record", "shop", &n.to_string());
            let now = Now { instant: start.instant + Duration::from_mins(*minute), ..start };
            let twice = [(); 2].map(|()| limiter.admit(&id, &limits, 100 - gone, now));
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
