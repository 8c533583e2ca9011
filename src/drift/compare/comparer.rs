//! The state of one comparison. The other files of this folder add its methods.

use std::cell::Cell;

use super::subject::Subject;
use crate::drift::rules::Rules;

/// Beyond this many trial comparisons in one resource, elements without a key are paired in order.
const MAX_TRIALS: usize = 40_000;

/// Whose keys these are, which decides how much their names and their absence may be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DataKind {
    /// AWS's: the resource model.
    Model,
    /// The user's, one level deep: environment variables, tags.
    Map,
    /// The user's, all the way down: JSON that the service stores and gives back.
    Document,
    /// An IAM policy, in which every list is a set and every addition changes who may do what.
    Policy,
}

pub(super) struct Comparer<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) rules: Rules,
    pub(super) trials_left: Cell<usize>,
}

impl<'a> Comparer<'a> {
    pub(super) fn new(subject: Subject<'a>) -> Self {
        Self { subject, rules: Rules::of(subject.type_name), trials_left: MAX_TRIALS.into() }
    }
}
