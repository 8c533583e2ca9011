//! The outcome of one run. Everything in it is masked and fit to show.

use std::collections::BTreeSet;

use crate::api::v1alpha1::{AcceptedFinding, DriftCounts, DriftResult, Finding, NotObserved, Unverified};
use crate::drift::baseline::HashKey;
use crate::drift::entity::STACK;
use crate::drift::severity::explained;

/// The entries of each list that a status holds. With values of 1 KiB this keeps it far below etcd's limit.
const MAX_LISTED: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Report {
    /// A digest of all the findings together.
    pub(crate) id: String,
    /// Drift first, by severity, then what awaits review.
    pub(crate) findings: Vec<Finding>,
    pub(crate) unverified: Vec<Unverified>,
    /// Failed reads first.
    pub(crate) not_observed: Vec<NotObserved>,
    pub(crate) observed: usize,
    pub(crate) absent: usize,
    pub(crate) warnings: Vec<String>,
    pub(crate) accepted: Vec<AcceptedFinding>,
    /// Whatever is not compared makes the verdict unknown.
    pub(crate) is_strict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Clean,
    Drifted,
    /// No drift was found, but a read failed, nothing at all could be compared, or under `strict` not everything.
    Unknown,
}

impl Report {
    pub(super) fn finalize(&mut self, key: &HashKey) {
        self.sort_findings();
        self.not_observed
            .sort_by_cached_key(|unobserved| (!unobserved.reason.is_failure(), unobserved.resource.clone()));
        self.unverified.sort_by_cached_key(|value| (value.resource.clone(), value.path.clone()));
        self.id = key.digest(&self.finding_ids()).to_string();
    }

    fn sort_findings(&mut self) {
        self.findings.sort_by_cached_key(|it| (!it.drift, it.severity, it.resource.clone(), it.path.clone()));
    }

    /// As much of a report as a status holds.
    pub(crate) fn restored(result: &DriftResult) -> Self {
        let DriftResult { result_id, counts, findings, not_observed, unverified, warnings, accepted, .. } =
            result.clone();
        let counts = counts.unwrap_or_default();
        let [observed, absent] = [counts.observed, counts.absent].map(|count| count.try_into().unwrap_or_default());
        let (id, findings) = (result_id.unwrap_or_default(), findings.into_iter().map(explained).collect());
        Self { id, findings, unverified, not_observed, observed, absent, warnings, accepted, is_strict: false }
    }

    /// What is still known after an observation that failed as a whole.
    pub(crate) fn stale(previous: &DriftResult) -> Self {
        let Self { id, mut findings, accepted, .. } = Self::restored(previous);
        for finding in &mut findings {
            finding.stale = true;
        }
        Self { id, findings, accepted, ..Self::default() }
    }

    /// Keeps each earlier finding that a failed read would otherwise make look resolved.
    pub(crate) fn keep_stale(&mut self, previous: &DriftResult) {
        let failures: Vec<_> = self.not_observed.iter().filter(|gap| gap.reason.is_failure()).collect();
        let hides = |gap: &&NotObserved, found: &Finding| match gap.resource.strip_suffix('*') {
            Some(children) => found.resource.starts_with(children),
            // An undeclared child's name does not say which nested stack its parent is in.
            None if gap.type_name == STACK => {
                found.resource.starts_with(&format!("{}/", gap.resource)) || found.resource.starts_with("AWS::")
            }
            None => found.resource == gap.resource,
        };
        let is_unverified = |found: &Finding| {
            self.unverified.iter().any(|it| (&it.resource, &it.path) == (&found.resource, &found.path))
        };
        let is_hidden = |found: &Finding| {
            (failures.iter().any(|gap| hides(gap, found)) || !failures.is_empty() && is_unverified(found))
                && self.findings.iter().all(|known| known.id != found.id)
        };
        let kept: Vec<_> = Self::stale(previous).findings.into_iter().filter(is_hidden).collect();
        self.findings.extend(kept);
        self.sort_findings();
    }

    pub(crate) fn finding_ids(&self) -> BTreeSet<String> {
        self.findings.iter().map(|finding| finding.id.clone()).collect()
    }

    pub(crate) fn drift(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.drift)
    }

    pub(crate) fn failed_reads(&self) -> usize {
        self.not_observed.iter().filter(|unobserved| unobserved.reason.is_failure()).count()
    }

    pub(crate) fn verdict(&self) -> Verdict {
        if self.drift().next().is_some() {
            Verdict::Drifted
        } else if self.failed_reads() > 0
            || (self.is_strict || self.observed == 0) && !self.not_observed.is_empty()
            || self.is_strict && !self.unverified.is_empty()
        {
            Verdict::Unknown
        } else {
            Verdict::Clean
        }
    }

    /// The report with each list cut to what a status holds.
    pub(crate) fn bounded(&self) -> DriftResult {
        self.listing(MAX_LISTED)
    }

    pub(crate) fn complete(&self) -> DriftResult {
        self.listing(usize::MAX)
    }

    fn listing(&self, limit: usize) -> DriftResult {
        let count = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
        let drift = self.drift().count();
        let counts = DriftCounts {
            observed: count(self.observed),
            absent: count(self.absent),
            not_observed: count(self.not_observed.len()),
            drift: count(drift),
            unreviewed: count(self.findings.len() - drift),
            unverified: count(self.unverified.len()),
            omitted_findings: count(self.findings.len().saturating_sub(limit)),
        };
        let (compared, all) = counts.coverage();
        DriftResult {
            result_id: Some(self.id.clone()),
            counts: Some(counts),
            coverage: (all > 0).then(|| format!("{compared}/{all}")),
            accepted: self.accepted.iter().take(limit).cloned().collect(),
            findings: self.findings.iter().take(limit).cloned().collect(),
            not_observed: self.not_observed.iter().take(limit).cloned().collect(),
            unverified: self.unverified.iter().take(limit).cloned().collect(),
            warnings: self.warnings.iter().take(limit).cloned().collect(),
        }
    }
}
