//! Whether an edit of a schema would change the values of objects that exist.

use std::collections::{BTreeSet, HashSet};

use super::misfit::{Budget, Path};
use super::node::{Id, Types};
use super::number::identity;
use super::view::View;
use crate::json::MAX_DEPTH;

/// The first change that would add to, or take from, what existing objects hold, with no new generation of theirs.
pub(super) fn first_breaking(old: &View<'_>, new: &View<'_>, path: &Path<'_>) -> Option<String> {
    Comparison { seen: HashSet::new(), budget: Budget::new() }.place(old, new, path).err()
}

struct Comparison {
    /// References lead to the same pair again.
    seen: HashSet<(Vec<Id>, Vec<Id>)>,
    budget: Budget,
}

impl Comparison {
    fn place(&mut self, old: &View<'_>, new: &View<'_>, path: &Path<'_>) -> Result<(), String> {
        if path.depth() > MAX_DEPTH || !self.seen.insert((old.roots.clone(), new.roots.clone())) {
            return Ok(());
        }
        let (before, after) = (old.names(), new.names());
        let steps = (1 + before.len() + after.len() + old.prefix_length() + new.prefix_length())
            .saturating_mul(old.cost() + new.cost());
        self.budget.spend(steps).map_err(|_| "the two schemas are too large to compare")?;
        let here = if path.depth() == 0 { "the value".to_owned() } else { path.to_string() };
        if old.default().map(identity) != new.default().map(identity) {
            return Err(format!("the default of {here} changes"));
        }
        if old.is_open() && !new.is_open() && old.types().contains(Types::OBJECT) {
            return Err(format!("{here} would no longer keep fields that are not listed"));
        }
        if let Some(name) = before.difference(&after).find(|name| !new.is_open() || is_property(old, name)) {
            return Err(format!("the property {} is removed", Path::Member(path, name)));
        }
        let patterns = |view: &View<'_>| -> BTreeSet<String> {
            view.all().flat_map(|node| &node.pattern_properties).map(|(pattern, _)| pattern.source.clone()).collect()
        };
        if !new.is_open() && !patterns(old).is_subset(&patterns(new)) {
            return Err(format!("a pattern in the patternProperties of {here} is removed"));
        }
        for name in after {
            let (path, member) = (Path::Member(path, name), new.member(name));
            if before.contains(name)
                || (!old.member(name).roots.is_empty()
                    && !old.member(name).is_forbidden()
                    && member.default().is_none())
            {
                self.place(&old.member(name), &member, &path)?;
            } else if member.default().is_some() {
                return Err(format!("{path} is added with a default, which existing objects would take"));
            }
        }
        let items = (0..=old.prefix_length().max(new.prefix_length())).map(|index| (old.item(index), new.item(index)));
        let matching = patterns(new).into_iter().map(|pattern| (old.matching(&pattern), new.matching(&pattern)));
        let mut below = items.chain([(old.other_member(), new.other_member())]).chain(matching);
        below.try_for_each(|(old, new)| {
            if old.roots.is_empty() || old.is_forbidden() || new.is_forbidden() {
                Ok(())
            } else {
                self.place(&old, &new, &Path::Member(path, "*"))
            }
        })
    }
}

fn is_property(view: &View<'_>, name: &str) -> bool {
    view.all().filter_map(|node| node.properties.as_ref()).any(|properties| properties.contains_key(name))
}
