//! Turns a run's survey and the baseline into a report.

mod report;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::report::{Report, Verdict};
use super::baseline::{Assessment, Baseline, Digest, PinContext, Review, ReviewedDifference};
use super::compare::{Difference, Kind, Siblings, Subject, compare};
use super::entity::{Entity, LiveState, Survey, Unobserved};
use super::mask::Mask;
use super::path::{Glob, Path, Pattern, PatternError};
use super::siblings::{Relations, relate};
use super::value::elements;
use crate::api::v1alpha1::{
    Finding, FindingClass, IgnoreRule, NotObserved, NotObservedReason, Unverified, UnverifiedReason,
};

/// What the user wants left out.
#[derive(Default)]
pub(crate) struct Filter {
    ignore: Vec<Ignore>,
    /// Only resources that bear a tag with such a key are compared.
    ownership_tag: Option<Glob>,
}

struct Ignore {
    resource: Glob,
    type_name: Glob,
    path: Pattern,
    written_path: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the ignore path {path:?} is malformed: {problem}")]
pub(crate) struct IgnoreError {
    path: String,
    problem: PatternError,
}

impl Filter {
    pub(crate) fn new(ignore: &[IgnoreRule], ownership_tag: Option<&str>) -> Result<Self, IgnoreError> {
        let compile = |rule: &IgnoreRule| {
            let path = rule.path.clone().unwrap_or_else(|| "**".to_owned());
            Ok(Ignore {
                resource: Glob::new(rule.resource.as_deref().unwrap_or("*")),
                type_name: Glob::new(rule.type_name.as_deref().unwrap_or("*")),
                path: path.parse().map_err(|problem| IgnoreError { path: path.clone(), problem })?,
                written_path: path,
            })
        };
        let ignore = ignore.iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { ignore, ownership_tag: ownership_tag.map(Glob::new) })
    }

    fn rules_for(&self, entity: &Entity) -> Vec<&Ignore> {
        let applies = |rule: &&Ignore| rule.resource.matches(&entity.name) && rule.type_name.matches(&entity.type_name);
        self.ignore.iter().filter(applies).collect()
    }

    /// Whether the resource lacks the ownership tag. A declared tag counts even if it is gone, or removing it would
    /// hide all drift.
    fn lacks_ownership_tag(&self, entity: &Entity, live: &Value) -> bool {
        let tags = [live, &entity.declared]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .filter(|(name, _)| name.ends_with("Tags"));
        let keys = tags.flat_map(|(_, tags)| match tags {
            Value::Object(map) => map.keys().map(String::as_str).collect::<Vec<_>>(),
            list => elements(list).iter().filter_map(|tag| tag["Key"].as_str()).collect(),
        });
        let mut keys = keys.chain(entity.stack_context.stack_tags.keys().map(String::as_str));
        self.ownership_tag.as_ref().is_some_and(|wanted| !keys.any(|key| wanted.matches(key)))
    }
}

/// Compares every entity, and brings the baseline up to date. `accept` holds ids of findings.
pub(crate) fn assess(
    survey: &Survey,
    filter: &Filter,
    baseline: &mut Baseline,
    accept: &BTreeSet<String>,
    now: Timestamp,
) -> Report {
    let mut assessor = Assessor::new(filter, baseline, accept, now);
    for (entity, relations) in survey.entities.iter().zip(relate(&survey.entities)) {
        assessor.entity(entity, &relations);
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
    report: Report,
}

impl<'a> Assessor<'a> {
    pub(crate) fn new(
        filter: &'a Filter,
        baseline: &'a mut Baseline,
        accept: &'a BTreeSet<String>,
        now: Timestamp,
    ) -> Self {
        let fingerprint = baseline.key.digest(&(env!("CARGO_PKG_VERSION"), *super::rules::FINGERPRINT));
        Self { filter, baseline, accept, now, fingerprint, report: Report::default() }
    }

    pub(crate) fn finish(mut self) -> Report {
        self.report.finalize(&self.baseline.key);
        self.report
    }

    fn entity(&mut self, entity: &Entity, relations: &Relations) {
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
            LiveState::Observed(live) if self.filter.lacks_ownership_tag(entity, live) => {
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
        let reviewed = self.baseline.review(Review {
            name: &entity.name,
            basis: PinContext {
                identity: key.digest(&(&entity.stack_context.region, &entity.type_name, &entity.physical_id)),
                declaration: key.digest(&(&entity.declaration, &siblings.inherited_declarations)),
                rules: key.digest(&(self.fingerprint, &entity.schema.fingerprint, ignored, neighbours)),
                deployed_at: entity.stack_context.deployed_at,
            },
            declared: &entity.declared,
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
        self.report.findings.push(Finding {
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
        });
    }
}
