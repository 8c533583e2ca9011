//! An assessment with what a person has asked for: to accept findings, or to undo that.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::assessor::assess;
use super::filter::Filter;
use super::report::Report;
use crate::api::v1alpha1::FindingClass;
use crate::drift::baseline::{Baseline, Note};
use crate::drift::entity::Survey;

#[derive(Default)]
pub(crate) struct Requests {
    pub(crate) accept: Option<(Chosen, Note)>,
    /// The ids of accepted findings.
    pub(crate) unaccept: BTreeSet<String>,
}

pub(crate) enum Chosen {
    All,
    /// The ids of findings, or that of a whole result.
    Ids(BTreeSet<String>),
}

pub(crate) struct Assessed {
    pub(crate) report: Report,
    pub(crate) accepted: usize,
    /// Those that expired count too.
    pub(crate) unaccepted: usize,
}

pub(crate) fn assess_with(
    survey: &Survey,
    filter: &Filter,
    baseline: &mut Baseline,
    requests: Requests,
    now: Timestamp,
) -> Assessed {
    let unaccepted = baseline.withdraw(|id| requests.unaccept.contains(id), now);
    let (mut report, mut accepted) = (assess(survey, filter, baseline, &BTreeSet::new(), now), 0);
    if let Some((chosen, note)) = requests.accept.filter(|(_, note)| note.until.is_none_or(|until| until > now)) {
        let is_chosen = |id: &String| match &chosen {
            Chosen::All => true,
            Chosen::Ids(ids) => ids.contains(id) || ids.contains(&report.id),
        };
        let (findings, before): (Vec<_>, _) =
            (report.findings.iter().filter(|it| is_chosen(&it.id)).collect(), baseline.clone());
        let next = assess(survey, filter, baseline, &findings.iter().map(|it| it.id.clone()).collect(), now);
        baseline.record_acceptance(&before, &findings, note, now);
        (accepted, report) = (findings.len(), next);
    }
    report.accepted = baseline.standing_acceptances();
    Assessed { report, accepted, unaccepted }
}

/// Whether something seems to have been added, which another stack may then turn out to declare.
pub(crate) fn has_additions(survey: &Survey, filter: &Filter, baseline: &Baseline) -> bool {
    let report = assess(survey, filter, &mut baseline.clone(), &BTreeSet::new(), Timestamp::UNIX_EPOCH);
    report
        .findings
        .iter()
        .any(|it| it.class == FindingClass::Undeclared && (it.path.is_empty() || it.path.contains('[') || it.drift))
}
