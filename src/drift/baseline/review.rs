//! Checks one resource's differences against its baseline, and updates the baseline.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::pins::{Baseline, Digest, HashKey, Pin, PinContext, PinState, ResourceBaseline};
use crate::api::v1alpha1::Severity;
use crate::drift::compare::{Difference, Kind};
use crate::drift::path::{Path, Step, is_within};
use crate::drift::severity::severity;

/// One resource as it was seen in this run.
pub(crate) struct Review<'a> {
    pub(crate) name: &'a str,
    pub(crate) basis: PinContext,
    pub(crate) declared: &'a Value,
    /// A digest of each property that a deployment sets.
    pub(crate) properties: BTreeMap<String, Digest>,
    /// Some read of this run failed and left a declared value unknown, so a difference that is missing may only be hidden.
    pub(crate) is_partial: bool,
    /// Each with its path as it is shown.
    pub(crate) differences: Vec<(Path, Difference)>,
    pub(crate) is_ignored: &'a dyn Fn(&Path) -> bool,
    /// The ids of findings to accept.
    pub(crate) accept: &'a BTreeSet<String>,
    /// Unix seconds.
    pub(crate) now: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Assessment {
    Drift,
    /// Unexplained, but present since the resource was first observed.
    Unreviewed,
    /// Neither confirmed nor refuted.
    Unverified,
}

#[derive(Debug)]
pub(crate) struct ReviewedDifference {
    pub(crate) id: Digest,
    pub(crate) path: String,
    pub(crate) difference: Difference,
    pub(crate) assessment: Assessment,
    pub(crate) first_seen: i64,
}

impl Baseline {
    /// Returns the differences to report. Reviewing the same observation twice gives the same answer and changes
    /// nothing.
    pub(crate) fn review(&mut self, mut review: Review<'_>) -> Vec<ReviewedDifference> {
        let properties = std::mem::take(&mut review.properties);
        let (old, deployment) = match self.resources.remove(review.name) {
            Some(old) if old.basis.identity == review.basis.identity => {
                let is_redeployed = old.basis.declaration != review.basis.declaration;
                let names = old.declared.keys().chain(properties.keys());
                let changed = names.filter(|name| is_redeployed && old.declared.get(*name) != properties.get(*name));
                let deployment = Deployment::Changed(changed.cloned().collect());
                (old, deployment)
            }
            // AWS will respell a declared value of the replacement in the same way.
            replaced => {
                let accepted = replaced.map(|old| old.accepted).unwrap_or_default();
                (ResourceBaseline { accepted, ..ResourceBaseline::default() }, Deployment::Created)
            }
        };
        let accepted = if review.is_partial { old.accepted.clone() } else { BTreeSet::new() };
        let mut differences = std::mem::take(&mut review.differences);
        // Nothing can be said of what lies below a value that is gone or unknown.
        let hides = |kind| matches!(kind, Kind::Changed | Kind::Absent | Kind::Unresolved | Kind::WriteOnly);
        let hidden_paths: Vec<_> =
            differences.iter().filter(|(_, found)| hides(found.kind)).map(|(path, _)| path.to_string()).collect();
        differences.retain(|(shown, found)| !(review.is_ignored)(shown) && !(review.is_ignored)(&found.path));

        let mut reviewer = Reviewer {
            key: &self.key,
            deployment,
            has_other_rules: old.basis.rules != review.basis.rules,
            new: ResourceBaseline {
                basis: review.basis,
                declared: properties,
                accepted,
                ..ResourceBaseline::default()
            },
            old,
            review: &review,
            reviewed: Vec::new(),
        };
        for (path, difference) in differences {
            reviewer.present(path.to_string(), difference);
        }
        for (path, pin) in std::mem::take(&mut reviewer.old.pins) {
            if hidden_paths.iter().any(|outer| is_within(&path, outer)) {
                reviewer.new.pins.insert(path, pin);
            } else {
                reviewer.vanished(path, pin);
            }
        }
        let Reviewer { new, reviewed, .. } = reviewer;
        self.resources.insert(review.name.to_owned(), new);
        reviewed
    }
}

/// What has been done to a resource by its stack since the last run.
enum Deployment {
    Created,
    /// These properties were declared anew, which may be none.
    Changed(BTreeSet<String>),
}

impl Deployment {
    /// Whether it could have caused a change of an undeclared value. A tag or a description affects nothing else, and
    /// wider access or a lost protection is never taken for a side effect.
    fn explains(&self, difference: &Difference) -> bool {
        let Self::Changed(properties) = self else { return true };
        let is_its_own = matches!(difference.path.steps().first(), Some(Step::Key(name)) if properties.contains(name));
        let has_side_effects = properties.iter().any(|name| severity(name, None, None) != Severity::Low);
        let weight = severity(&difference.path.to_string(), difference.declared.as_ref(), difference.live.as_ref());
        is_its_own || has_side_effects && weight != Severity::High
    }
}

struct Reviewer<'a> {
    key: &'a HashKey,
    review: &'a Review<'a>,
    deployment: Deployment,
    /// Other values count as noise than did, so they may come and go.
    has_other_rules: bool,
    old: ResourceBaseline<String>,
    new: ResourceBaseline<String>,
    reviewed: Vec<ReviewedDifference>,
}

impl Reviewer<'_> {
    fn present(&mut self, path: String, difference: Difference) {
        match difference.kind {
            Kind::WriteOnly => self.report(path, difference, Assessment::Unverified),
            Kind::Changed | Kind::Added | Kind::Absent => {
                let id = self.id(&path, &difference);
                if self.old.accepted.contains(&id) || self.is_accepted_now(&path, &difference) {
                    self.new.accepted.insert(id);
                } else {
                    self.report(path, difference, Assessment::Drift);
                }
            }
            Kind::Unexplained
            | Kind::Explained
            | Kind::Default
            | Kind::Unreturned
            | Kind::Reordered
            | Kind::Unresolved => {
                self.pinned(path, difference);
            }
        }
    }

    fn pinned(&mut self, path: String, difference: Difference) {
        // Two elements can share a label, and then the first stands for both.
        if self.new.pins.contains_key(&path) {
            return;
        }
        // A list that never came back in its declared order is likely a set, which may come back in any.
        let value = Some(self.key.digest(&difference.live.as_ref().filter(|_| difference.kind != Kind::Reordered)));
        let first_state = match difference.kind {
            Kind::Unreturned | Kind::Reordered | Kind::Unresolved => PinState::Unverified,
            Kind::Unexplained if !self.is_accepted_now(&path, &difference) => PinState::Unreviewed,
            _ => PinState::Settled,
        };
        let fresh = Pin { state: first_state, value };
        // A value also turns unresolved when the resource that it is taken from cannot be read.
        let is_unresolved = difference.kind == Kind::Unresolved;
        let is_deployed = || self.deployment.explains(&difference);
        let may_change = || is_deployed() || is_unresolved && self.old.basis.deployed_at != self.new.basis.deployed_at;
        let pin = match self.old.pins.remove(&path) {
            Some(old) if old.value == value && old.state.unchanged() == PinState::Settled => {
                Pin { state: PinState::Settled, value }
            }
            Some(old) if old.value == value => fresh,
            Some(old) if may_change() && !old.state.is_changed() => fresh,
            None if self.has_other_rules || is_unresolved || difference.kind == Kind::Default || is_deployed() => fresh,
            _ if self.is_accepted_now(&path, &difference) => fresh,
            Some(old) => Pin { state: old.state.changed(), ..old },
            None => Pin { state: PinState::SettledButChanged, value: None },
        };
        self.new.pins.insert(path.clone(), pin);
        match pin.state {
            PinState::Settled => {}
            PinState::Unreviewed => self.report(path, difference, Assessment::Unreviewed),
            PinState::Unverified => self.report(path, difference, Assessment::Unverified),
            PinState::SettledButChanged | PinState::UnreviewedButChanged => {
                self.report(path, difference, Assessment::Drift);
            }
        }
    }

    fn vanished(&mut self, written: String, pin: Pin) {
        let path = written.parse().unwrap_or_default();
        let difference = Difference::new(&path, Kind::Unexplained, None, None);
        let is_deployed = self.deployment.explains(&difference);
        let is_expected = pin.value.is_none()
            || pin.state == PinState::Unverified
            || (self.has_other_rules || is_deployed) && !pin.state.is_changed()
            || is_deployed && declares(self.review.declared, &path)
            || (self.review.is_ignored)(&path)
            || self.is_accepted_now(&written, &difference);
        if !is_expected {
            self.new.pins.insert(written.clone(), Pin { state: pin.state.changed(), ..pin });
            self.report(written, difference, Assessment::Drift);
        }
    }

    /// A finding's id. It includes the values, so accepting a finding never accepts a later change.
    fn id(&self, path: &str, difference: &Difference) -> Digest {
        self.key.digest(&(self.review.name, path, &difference.declared, &difference.live))
    }

    fn is_accepted_now(&self, path: &str, difference: &Difference) -> bool {
        !self.review.accept.is_empty() && self.review.accept.contains(&self.id(path, difference).to_string())
    }

    fn report(&mut self, path: String, difference: Difference, assessment: Assessment) {
        let id = self.id(&path, &difference);
        let first_seen = self.old.first_seen.get(&id).copied().unwrap_or(self.review.now);
        if assessment != Assessment::Unverified {
            self.new.first_seen.insert(id, first_seen);
        }
        self.reviewed.push(ReviewedDifference { id, path, difference, assessment, first_seen });
    }
}

/// Whether the template has the path, as far as its first list.
fn declares(declared: &Value, path: &Path) -> bool {
    let mut keys = path.steps().iter().map_while(|step| if let Step::Key(key) = step { Some(key) } else { None });
    keys.try_fold(declared, |value, key| value.get(key)).is_some()
}

impl PinState {
    fn is_changed(self) -> bool {
        self != self.unchanged()
    }

    fn changed(self) -> Self {
        match self {
            Self::Settled | Self::SettledButChanged => Self::SettledButChanged,
            Self::Unreviewed | Self::UnreviewedButChanged | Self::Unverified => Self::UnreviewedButChanged,
        }
    }

    fn unchanged(self) -> Self {
        match self {
            Self::SettledButChanged => Self::Settled,
            Self::UnreviewedButChanged => Self::Unreviewed,
            other => other,
        }
    }
}
