//! Compares each entity, checks its differences against the baseline, and masks what is reported.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::filter::Filter;
use super::report::Report;
use crate::api::v1alpha1::{Finding, FindingClass, NotObserved, NotObservedReason, Unverified, UnverifiedReason};
use crate::drift::baseline::{Assessment, Baseline, Digest, PinContext, Review, ReviewedDifference};
use crate::drift::children;
use crate::drift::compare::{Difference, Kind, Siblings, Subject, compare};
use crate::drift::entity::{Entity, LiveState, Survey, Unobserved};
use crate::drift::mask::Mask;
use crate::drift::path::Path;
use crate::drift::severity::explained;
use crate::drift::siblings::{Relations, relate};

/// Compares every entity, and brings the baseline up to date. `accept` holds ids of findings.
pub(crate) fn assess(
    survey: &Survey,
    filter: &Filter,
    baseline: &mut Baseline,
    accept: &BTreeSet<String>,
    now: Timestamp,
) -> Report {
    let mut assessor = Assessor::new(filter, baseline, accept, now);
    assessor.is_partial = survey.entities.iter().filter_map(Entity::unobserved).any(|why| why.reason.is_failure());
    let is_owned = |entity: &Entity| Some(!filter.lacks_ownership_tag(entity, entity.live()?));
    let owned: HashMap<_, _> = survey.entities.iter().filter_map(|it| Some((&it.physical_id, is_owned(it)?))).collect();
    for (entity, relations) in survey.entities.iter().zip(relate(&survey.entities, &survey.neighbours)) {
        let by_parents = children::owners(entity).iter().filter_map(|id| owned.get(id).copied()).max();
        assessor.entity(entity, &relations, by_parents.or_else(|| is_owned(entity)) != Some(false));
    }
    let mut report = assessor.finish();
    report.warnings.clone_from(&survey.warnings);
    // A failed read can hide whole stacks and listings, and a missing stack may come back.
    if report.failed_reads() == 0 && report.observed > 0 {
        let seen: BTreeSet<_> = survey.entities.iter().map(|entity| entity.name.as_str()).collect();
        baseline.retain(|name| seen.contains(name));
    }
    report
}

pub(crate) struct Assessor<'a> {
    filter: &'a Filter,
    baseline: &'a mut Baseline,
    accept: &'a BTreeSet<String>,
    now: Timestamp,
    /// A digest of the comparer's rules: this release's version, and `rules.yaml`.
    fingerprint: Digest,
    is_partial: bool,
    report: Report,
}

impl<'a> Assessor<'a> {
    pub(crate) fn new(
        filter: &'a Filter,
        baseline: &'a mut Baseline,
        accept: &'a BTreeSet<String>,
        now: Timestamp,
    ) -> Self {
        let fingerprint = baseline.key.digest(&(env!("CARGO_PKG_VERSION"), *crate::drift::rules::FINGERPRINT));
        Self { filter, baseline, accept, now, fingerprint, is_partial: false, report: Report::default() }
    }

    pub(crate) fn finish(mut self) -> Report {
        self.report.finalize(&self.baseline.key);
        self.report
    }

    fn entity(&mut self, entity: &Entity, relations: &Relations, is_owned: bool) {
        if self.filter.rules_for(entity).iter().any(|rule| rule.path.matches(&Path::default())) {
            return;
        }
        let whole = |kind, live| vec![Difference::new(&Path::default(), kind, None, live)];
        match &entity.live_state {
            LiveState::NotObserved(unobserved) => self.not_observed(entity, unobserved),
            LiveState::InOthers if relations.hosts_observed => self.report.observed += 1,
            LiveState::InOthers => {
                let message = "it shows only in what it attaches to, and not all of that was observed";
                self.not_observed(entity, &Unobserved::new(NotObservedReason::UnsupportedKind, message));
            }
            LiveState::Observed(_) | LiveState::Undeclared(_) if !is_owned => {
                self.not_observed(entity, &Unobserved::new(NotObservedReason::Filtered, "it lacks the ownership tag"));
            }
            LiveState::Observed(live) => {
                self.observed(entity, &relations.complete(&entity.declared), live, &relations.siblings);
            }
            LiveState::Undeclared(live) => self.review(entity, &relations.siblings, whole(Kind::Added, Some(live))),
            LiveState::Absent => {
                self.report.absent += 1;
                self.review(entity, &relations.siblings, whole(Kind::Absent, None));
            }
        }
    }

    pub(crate) fn observed(&mut self, entity: &Entity, declared: &Value, live: &Value, siblings: &Siblings) {
        self.report.observed += 1;
        let differences = compare(Subject {
            type_name: &entity.type_name,
            logical_id: entity.name.rsplit('/').next().unwrap_or_default(),
            physical_id: &entity.physical_id,
            declared,
            live,
            schema: &entity.schema,
            stack_context: &entity.stack_context,
            siblings,
        });
        self.review(entity, siblings, differences);
    }

    fn not_observed(&mut self, entity: &Entity, unobserved: &Unobserved) {
        self.report.not_observed.push(NotObserved {
            resource: entity.name.clone(),
            type_name: entity.type_name.clone(),
            reason: unobserved.reason,
            message: unobserved.message.clone(),
        });
    }

    fn review(&mut self, entity: &Entity, siblings: &Siblings, differences: Vec<Difference>) {
        let key = self.baseline.key.clone();
        let mask = Mask::new(&entity.type_name, &entity.schema, &key);
        let ignore = self.filter.rules_for(entity);
        let ignored: Vec<_> = ignore.iter().map(|rule| &rule.written_path).collect();
        let neighbours = (&siblings.properties, siblings.scaled.len());
        let declarations: Vec<_> = [&entity.declaration].into_iter().chain(&siblings.inherited_declarations).collect();
        let property =
            |name: &String| (name.clone(), key.digest(&declarations.iter().map(|it| it.get(name)).collect::<Vec<_>>()));
        let reviewed = self.baseline.review(Review {
            name: &entity.name,
            basis: PinContext {
                identity: key.digest(&(&entity.stack_context.region, &entity.type_name, &entity.physical_id)),
                declaration: key.digest(&(&entity.declaration, &siblings.inherited_declarations)),
                rules: key.digest(&(self.fingerprint, &entity.schema.fingerprint, ignored, neighbours)),
                deployed_at: entity.stack_context.deployed_at,
            },
            declared: &entity.declared,
            properties: declarations
                .iter()
                .filter_map(|it| it.as_object())
                .flat_map(|it| it.keys())
                .map(property)
                .collect(),
            is_partial: self.is_partial && differences.iter().any(|found| found.kind == Kind::Unresolved),
            differences: differences.into_iter().map(|found| (mask.path(&found), found)).collect(),
            is_ignored: &|path| ignore.iter().any(|rule| rule.path.covers(path)),
            accept: self.accept,
            now: self.now.as_second(),
        });
        for reviewed in reviewed {
            self.record(entity, &mask, reviewed);
        }
    }

    fn record(&mut self, entity: &Entity, mask: &Mask<'_>, reviewed: ReviewedDifference) {
        let ReviewedDifference { id, path, difference, assessment, first_seen } = reviewed;
        let resource = entity.name.clone();
        if assessment == Assessment::Unverified {
            let reason = match difference.kind {
                Kind::Unresolved => UnverifiedReason::Unresolved,
                Kind::Reordered => UnverifiedReason::Reordered,
                _ => UnverifiedReason::Unreadable,
            };
            return self.report.unverified.push(Unverified { resource, path, reason });
        }
        let (declared, live) = mask.values(&difference);
        self.report.findings.push(explained(Finding {
            id: id.to_string(),
            resource,
            type_name: entity.type_name.clone(),
            class: match difference.kind {
                Kind::Absent => FindingClass::Absent,
                _ if difference.declared.is_some() => FindingClass::DeclaredDrift,
                _ => FindingClass::Undeclared,
            },
            drift: assessment == Assessment::Drift,
            path,
            declared,
            live,
            first_seen: Time(Timestamp::from_second(first_seen).unwrap_or(self.now)),
            severity: None,
            remedy: None,
            stale: false,
        }));
    }
}
