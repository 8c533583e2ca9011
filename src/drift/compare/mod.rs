//! Compares what one resource declares with what it holds.
//!
//! The comparison walks the declared tree. A declared value must match, apart from equivalent spellings; the rules that
//! explain noise apply only to undeclared values. Nothing is masked here, so a changed secret is still a change.

mod comparer;
mod declared;
mod difference;
mod element;
mod guesses;
mod lists;
mod policy;
mod rule;
mod spelling;
mod subject;
mod tags;
#[cfg(test)]
mod tests;
mod undeclared;

use std::collections::HashSet;

use self::comparer::{Comparer, DataKind};
pub(crate) use self::difference::{Difference, Kind};
pub(crate) use self::policy::is_same_policy;
pub(crate) use self::subject::{Siblings, StackContext, Subject};
use super::path::Path;
use super::value::leaves;

pub(crate) fn compare(subject: Subject<'_>) -> Vec<Difference> {
    let comparer = Comparer::new(subject);
    let mut differences = comparer.pair(&Path::default(), DataKind::Model, subject.declared, subject.live);
    // What an unresolved value stands for may come back in a second place too.
    let behind_unresolved = differences.iter().filter(|found| found.kind == Kind::Unresolved);
    let hidden: HashSet<_> =
        behind_unresolved.flat_map(|found| &found.live).flat_map(leaves).filter(|it| it.is_string()).cloned().collect();
    for found in &mut differences {
        found.beside_unresolved |= found.live.iter().flat_map(leaves).any(|leaf| hidden.contains(leaf));
    }
    differences
}
