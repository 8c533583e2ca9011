//! An [`Observation`] in the compact form that the operator keeps.

use std::hash::{Hash, Hasher};

use internment::ArcIntern;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::api::v1alpha1::Observation;

/// Most Records' conditions differ only in their times, so those are kept apart and the rest is interned.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CompactObservation {
    untimed: ArcIntern<Untimed>,
    /// Each condition's `lastTransitionTime`, in whole seconds as the API server keeps it.
    seconds: Box<[i64]>,
}

#[derive(Debug, Default, PartialEq)]
struct Untimed(Observation);

impl Eq for Untimed {}

impl Hash for Untimed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.observed_generation, &self.0.last_handled_reconcile_at).hash(state);
        for condition in &self.0.conditions {
            (&condition.reason, &condition.message).hash(state);
        }
    }
}

impl CompactObservation {
    /// The observation with every `lastTransitionTime` at the epoch, which costs nothing.
    pub(crate) fn untimed(&self) -> &Observation {
        &self.untimed.0
    }

    pub(crate) fn expand(&self) -> Observation {
        let mut observation = self.untimed().clone();
        for (condition, second) in observation.conditions.iter_mut().zip(&self.seconds) {
            condition.last_transition_time = Time(Timestamp::from_second(*second).unwrap_or_default());
        }
        observation
    }
}

impl From<Observation> for CompactObservation {
    fn from(mut observation: Observation) -> Self {
        let take_time = |condition: &mut Condition| std::mem::take(&mut condition.last_transition_time.0).as_second();
        let seconds = observation.conditions.iter_mut().map(take_time).collect();
        observation.conditions.shrink_to_fit();
        Self { untimed: Untimed(observation).into(), seconds }
    }
}
