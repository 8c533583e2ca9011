//! The state of one comparison. The other files of this folder add its methods.

use std::cell::Cell;

use super::subject::Subject;
use crate::drift::rules::Rules;

/// Beyond this many trial comparisons in one resource, elements without a key are paired in order.
const MAX_TRIALS: usize = 40_000;

/// The kind of data that a value lies in. It decides how loosely keys are matched, and what a missing key means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DataKind {
    /// The resource model, whose keys AWS defines.
    Model,
    /// A map with the user's keys, one level deep: environment variables, tags.
    Map,
    /// The user's own JSON at any depth, which the service stores and returns.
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
