//! The outcome of one run. Everything in it is masked and fit to show.

use std::collections::BTreeSet;

use crate::api::v1alpha1::{DriftCounts, DriftResult, Finding, NotObserved, Unverified};
use crate::drift::baseline::HashKey;

/// The entries of each list that a status holds. With values of 1 KiB this keeps it far below etcd's limit.
const MAX_LISTED: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Report {
    /// A digest of all the findings together.
    pub(crate) id: String,
    /// Drift first, then what awaits review.
    pub(crate) findings: Vec<Finding>,
    pub(crate) unverified: Vec<Unverified>,
    /// Failed reads first.
    pub(crate) not_observed: Vec<NotObserved>,
    pub(crate) observed: usize,
    pub(crate) absent: usize,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Clean,
    Drifted,
    /// No drift was found, but a read failed or nothing at all could be compared.
    Unknown,
}

impl Report {
    pub(super) fn finalize(&mut self, key: &HashKey) {
        self.findings.sort_by_cached_key(|found| (!found.drift, found.resource.clone(), found.path.clone()));
        self.not_observed
            .sort_by_cached_key(|unobserved| (!unobserved.reason.is_failure(), unobserved.resource.clone()));
        self.unverified.sort_by_cached_key(|value| (value.resource.clone(), value.path.clone()));
        self.id = key.digest(&self.finding_ids()).to_string();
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
        } else if self.failed_reads() > 0 || self.observed == 0 && !self.not_observed.is_empty() {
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
        DriftResult {
            result_id: Some(self.id.clone()),
            counts: Some(DriftCounts {
                observed: count(self.observed),
                absent: count(self.absent),
                not_observed: count(self.not_observed.len()),
                drift: count(drift),
                unreviewed: count(self.findings.len() - drift),
                unverified: count(self.unverified.len()),
                omitted_findings: count(self.findings.len().saturating_sub(limit)),
            }),
            findings: self.findings.iter().take(limit).cloned().collect(),
            not_observed: self.not_observed.iter().take(limit).cloned().collect(),
            unverified: self.unverified.iter().take(limit).cloned().collect(),
            warnings: self.warnings.iter().take(limit).cloned().collect(),
        }
    }
}
