//! Which of a Record's specs a worker's status answers.

use super::{Answer, KeyPair, LastWrite};
use crate::api::Problem;

#[derive(Debug, PartialEq)]
pub(crate) enum Confirmation<'a> {
    /// There is no status, or only one that an earlier holder of the key left.
    Nothing,
    /// A status for an earlier spec of this Record.
    Stale(&'a Answer),
    Current(&'a Answer),
    /// A status that names a revision that this Record did not write, or that it had not yet written.
    Ahead(&'a Answer),
    Invalid(&'a Problem),
}

impl<'a> Confirmation<'a> {
    pub(crate) fn at(pair: &'a KeyPair, last_write: &LastWrite) -> Self {
        let ours = pair
            .status
            .as_ref()
            .filter(|status| pair.bucket == last_write.bucket && status.revision > last_write.since);
        let Some(status) = ours else { return Self::Nothing };
        match &status.answer {
            None => Self::Nothing,
            Some(Err(problem)) => Self::Invalid(problem),
            Some(Ok(answer)) if answer.observed < last_write.since => Self::Nothing,
            Some(Ok(answer)) if answer.observed < last_write.revision => Self::Stale(answer),
            // Written before the spec, it names that revision by a guess or from a bucket that was lost.
            Some(Ok(answer)) if answer.observed == last_write.revision && status.revision > last_write.revision => {
                Self::Current(answer)
            }
            Some(Ok(answer)) => Self::Ahead(answer),
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self, Self::Current(answer) if answer.verdict.is_ok())
    }
}
