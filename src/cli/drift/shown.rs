//! One stack's result, with its verdict.

use crate::api::v1alpha1::DriftResult;
use crate::drift::severity::explained;

/// In the order in which they decide an exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Clean,
    Unknown,
    Drifted,
}

#[derive(serde::Serialize)]
pub(super) struct Shown {
    pub(super) stack: String,
    #[serde(rename = "verdict")]
    pub(super) state: State,
    /// Why it could not be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    #[serde(flatten)]
    pub(super) result: DriftResult,
}

impl Shown {
    /// A status that an earlier release wrote has no severities yet.
    pub(super) fn new(stack: &str, state: State, error: Option<String>, mut result: DriftResult) -> Self {
        result.findings = result.findings.into_iter().map(explained).collect();
        Self { stack: stack.to_owned(), state, error, result }
    }

    /// The verdict, and how much it covers.
    pub(super) fn summary(&self) -> String {
        let verdict = match (self.state, &self.error) {
            (State::Clean, _) => "No drift".to_owned(),
            (State::Drifted, _) => "Drifted".to_owned(),
            (State::Unknown, None) => "Could not tell".to_owned(),
            (State::Unknown, Some(why)) => format!("Could not tell ({why})"),
        };
        let Some(counts) = self.result.counts else { return verdict };
        let values =
            format!("{} drifted, {} to review, {} unverified", counts.drift, counts.unreviewed, counts.unverified);
        let resources =
            format!("{} observed, {} absent, {} not observed", counts.observed, counts.absent, counts.not_observed);
        let (compared, all) = counts.coverage();
        format!("{verdict}. Values: {values}. Resources: {resources}. Coverage: {compared} of {all}.")
    }
}
