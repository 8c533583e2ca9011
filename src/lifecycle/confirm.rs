//! Which spec a worker's status speaks of.

use super::{Answer, Pair, Tenure};
use crate::api::Problem;

#[derive(Debug, PartialEq)]
pub(crate) enum Heard<'a> {
    /// There is no status, or only one that an earlier holder of the key left.
    Nothing,
    /// A status for an earlier spec of this Record.
    Stale(&'a Answer),
    Current(&'a Answer),
    /// A status that names a revision that this Record did not write, or that it had not yet written.
    Ahead(&'a Answer),
    Invalid(&'a Problem),
}

impl<'a> Heard<'a> {
    pub(crate) fn at(pair: &'a Pair, tenure: &Tenure) -> Self {
        let ours = pair.status.as_ref().filter(|status| pair.bucket == tenure.bucket && status.revision > tenure.since);
        let Some(status) = ours else { return Self::Nothing };
        match &status.answer {
            None => Self::Nothing,
            Some(Err(problem)) => Self::Invalid(problem),
            Some(Ok(answer)) if answer.observed < tenure.since => Self::Nothing,
            Some(Ok(answer)) if answer.observed < tenure.revision => Self::Stale(answer),
            // Written before the spec, it names that revision by a guess or from a bucket that was lost.
            Some(Ok(answer)) if answer.observed == tenure.revision && status.revision > tenure.revision => {
                Self::Current(answer)
            }
            Some(Ok(answer)) => Self::Ahead(answer),
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self, Self::Current(answer) if answer.verdict.is_ok())
    }
}
