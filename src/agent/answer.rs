//! What the agent says about a spec.

use serde_json::{Map, Value, json};

use super::state::SpecId;

/// The JSON object that `check` printed.
pub(super) type Report = Map<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Answer {
    pub(super) spec: SpecId,
    pub(super) verdict: Verdict,
    pub(super) report: Option<Report>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Verdict {
    Ready,
    /// The spec's files are in place, and `check` has stopped passing.
    Unhealthy(String),
    Failed(String),
    RolledBack(String),
}

impl Answer {
    /// Whether the two differ at most in what `check` printed, which may be different each time.
    pub(super) fn says_the_same_as(&self, other: &Self) -> bool {
        let both_unhealthy = matches!((&self.verdict, &other.verdict), (Verdict::Unhealthy(_), Verdict::Unhealthy(_)));
        self.spec == other.spec && (both_unhealthy || self.verdict == other.verdict)
    }

    pub(super) fn to_status(&self) -> Value {
        let mut status = match &self.verdict {
            Verdict::Ready => json!({"state": "ready"}),
            Verdict::Unhealthy(error) | Verdict::Failed(error) => json!({"state": "failed", "error": error}),
            Verdict::RolledBack(error) => json!({"state": "failed", "error": error, "rolledBack": true}),
        };
        if let Some(report) = &self.report {
            status["report"] = report.clone().into();
        }
        status
    }
}
