//! Turns a run's survey and the baseline into a report.

mod assessor;
mod filter;
mod report;
mod requests;
#[cfg(test)]
mod tests;

pub(crate) use self::assessor::Assessor;
#[cfg(test)]
pub(crate) use self::assessor::assess;
pub(crate) use self::filter::Filter;
pub(crate) use self::report::{Report, Verdict};
pub(crate) use self::requests::{Assessed, Chosen, Requests, assess_with, has_additions};
