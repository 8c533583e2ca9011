//! Compares what one resource declares with what it holds.
//!
//! The walk follows the declared tree. A declared value is only ever excused by an equivalent spelling; the rules
//! that explain noise apply to what nobody declared. Nothing is masked here, so a changed secret is still a change.

mod guesses;
mod lists;
mod policy;
mod rule;
mod spelling;
#[cfg(test)]
mod tests;
mod undeclared;

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use self::spelling::Likeness;
use super::path::{Glob, Path};
use super::rules::Rules;
use super::schema::Schema;
use super::value::{Object, embedded_json, holds_unresolved, is_unresolved, is_unset, leaves};

/// One resource, with both of its trees.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) logical_id: &'a str,
    pub(crate) physical_id: &'a str,
    pub(crate) declared: &'a Value,
    pub(crate) live: &'a Value,
    pub(crate) schema: &'a Schema,
    pub(crate) setting: &'a Setting,
    pub(crate) siblings: &'a Siblings,
}

/// What holds for every resource of a stack.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setting {
    pub(crate) region: String,
    pub(crate) account: String,
    pub(crate) stack_name: String,
    /// When the stack was last deployed, in Unix seconds.
    pub(crate) deployed_at: i64,
    /// CloudFormation copies these to the resources.
    pub(crate) stack_tags: BTreeMap<String, String>,
    /// The key id behind each KMS alias.
    pub(crate) kms_aliases: BTreeMap<String, String>,
    /// The key of the tag that says who manages a resource.
    pub(crate) ownership_tag: Option<Glob>,
}

/// What the other resources of the stack do to this one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Siblings {
    /// Properties that a sibling sets as a whole.
    pub(crate) properties: Vec<String>,
    /// Elements that siblings add, by the name of the list. Each excuses one live element.
    pub(crate) elements: Vec<(String, Value)>,
    /// Live models whose settings this resource inherits, as a database instance does its cluster's.
    pub(crate) inherits: Vec<Value>,
    /// What those declare. A deployment that changes them changes this resource too.
    pub(crate) inherited_declarations: Vec<Value>,
    /// Properties that auto scaling may move, each within its bounds.
    pub(crate) scaled: Vec<(String, std::ops::RangeInclusive<f64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A declared value differs, or is gone.
    Changed,
    /// A rule, policy or list element that nothing declares.
    Added,
    /// An undeclared value that no rule explains.
    Unexplained,
    /// An undeclared value that AWS seems to have chosen.
    Explained,
    /// An undeclared setting at its known default, which means the same as no value.
    Default,
    /// A declared scalar that the read lacks. Many are never returned, so only a baseline can tell if it was removed.
    Unreturned,
    /// The declared elements in another order, in a list where order may or may not matter.
    Reordered,
    /// Declared, and known never to be returned.
    WriteOnly,
    /// The declared value is unknown.
    Unresolved,
    /// The whole resource is gone.
    Absent,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    pub(crate) path: Path,
    pub(crate) kind: Kind,
    pub(crate) declared: Option<Value>,
    pub(crate) live: Option<Value>,
    /// The live side may hold what an unresolved value stands for, and that is often a secret.
    pub(crate) beside_unresolved: bool,
}

impl Difference {
    pub(crate) fn new(path: &Path, kind: Kind, declared: Option<&Value>, live: Option<&Value>) -> Self {
        let beside_unresolved = declared.is_some_and(holds_unresolved);
        Self { path: path.clone(), kind, declared: declared.cloned(), live: live.cloned(), beside_unresolved }
    }
}

pub(crate) fn compare(subject: Subject<'_>) -> Vec<Difference> {
    let comparer = Comparer { subject, rules: Rules::of(subject.type_name), trials_left: lists::MAX_TRIALS.into() };
    let mut differences = comparer.pair(&Path::default(), Terrain::Model, subject.declared, subject.live);
    // What an unresolved value stands for may come back in a second place too.
    let behind_unresolved = differences.iter().filter(|found| found.kind == Kind::Unresolved);
    let hidden: HashSet<_> =
        behind_unresolved.flat_map(|found| &found.live).flat_map(leaves).filter(|it| it.is_string()).cloned().collect();
    for found in &mut differences {
        found.beside_unresolved |= found.live.iter().flat_map(leaves).any(|leaf| hidden.contains(leaf));
    }
    differences
}

/// Whose keys these are, which decides how much their names and their absence may be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Terrain {
    /// AWS's: the resource model.
    Model,
    /// The user's, one level deep: environment variables, tags.
    Map,
    /// The user's, all the way down: JSON that the service stores and gives back.
    Document,
    /// An IAM policy, in which every list is a set and every addition changes who may do what.
    Policy,
}

struct Comparer<'a> {
    subject: Subject<'a>,
    rules: Rules,
    trials_left: Cell<usize>,
}

impl Comparer<'_> {
    /// `terrain` is that of the object or list in which the two values lie.
    fn pair(&self, path: &Path, terrain: Terrain, declared: &Value, live: &Value) -> Vec<Difference> {
        let found = |kind| vec![Difference::new(path, kind, Some(declared), Some(live))];
        if is_unresolved(declared) {
            return found(Kind::Unresolved);
        }
        if declared == live {
            return Vec::new();
        }
        if live.is_null() {
            return self.missing(path, terrain, declared);
        }
        if let Some((terrain, declared, live)) = as_documents(terrain, declared, live) {
            return self.pair(path, terrain, &declared, &live);
        }
        match (declared, live) {
            (Value::Null, _) => self.undeclared(path, terrain, live),
            (Value::Object(_), Value::Object(fields)) if fields.is_empty() && !path.steps().is_empty() => {
                self.missing(path, terrain, declared)
            }
            (Value::Object(wanted), Value::Object(held))
                if terrain == Terrain::Model && is_another_choice(wanted, held) =>
            {
                found(Kind::Changed)
            }
            (Value::Object(declared), Value::Object(live)) => self.objects(path, terrain, declared, live),
            (Value::Object(tags), Value::Array(_)) if undeclared::holds_tags(path) => {
                self.lists(path, terrain, &undeclared::tag_list(tags), live)
            }
            (Value::Array(_), Value::Object(tags)) if undeclared::holds_tags(path) => {
                self.lists(path, terrain, declared, &undeclared::tag_list(tags))
            }
            (Value::Array(_), _) | (_, Value::Array(_)) => self.lists(path, terrain, declared, live),
            _ => match self.likeness(path, terrain, declared, live) {
                Likeness::Same => Vec::new(),
                Likeness::Unknowable => found(Kind::Unresolved),
                Likeness::Withheld => found(Kind::Unreturned),
                Likeness::Different => found(Kind::Changed),
            },
        }
    }

    fn objects(&self, path: &Path, outer: Terrain, declared: &Object, live: &Object) -> Vec<Difference> {
        let terrain = self.terrain_within(path, outer);
        let mut unclaimed: BTreeMap<_, _> = live.iter().filter(|(key, _)| !declared.contains_key(*key)).collect();
        let mut differences = Vec::new();
        for (key, value) in declared {
            let counterpart = live.get(key).or_else(|| {
                let respelt = |other: &&String| {
                    self.rules.renamed(key) == Some(other)
                        || terrain == Terrain::Model && other.eq_ignore_ascii_case(key)
                };
                let other = unclaimed.keys().copied().find(respelt)?;
                unclaimed.remove(other)
            });
            differences.extend(self.pair(&path.key(key), terrain, value, counterpart.unwrap_or(&Value::Null)));
        }
        for (key, value) in unclaimed {
            differences.extend(self.undeclared(&path.key(key), terrain, value));
        }
        differences
    }

    fn terrain_within(&self, object: &Path, outer: Terrain) -> Terrain {
        let is_map = || {
            self.subject.schema.free_form.matches(object)
                || self.rules.matches(|rules| &rules.free_form, object)
                || undeclared::holds_tags(object)
        };
        match outer {
            Terrain::Document | Terrain::Policy => outer,
            Terrain::Model | Terrain::Map if is_map() => Terrain::Map,
            Terrain::Model | Terrain::Map => Terrain::Model,
        }
    }

    /// Switching a feature off often takes its whole block out of the read, so a missing collection is drift.
    fn missing(&self, path: &Path, terrain: Terrain, declared: &Value) -> Vec<Difference> {
        let is_scalar = !declared.is_array() && !declared.is_object();
        if self.says_nothing(path, terrain, declared) {
            return Vec::new();
        }
        let may_be_withheld = self.rules.covers(|rules| &rules.unreturned, path)
            || terrain == Terrain::Model && is_scalar && !self.rules.matches(|rules| &rules.returned, path);
        let kind = if self.is_never_returned(path, declared) {
            Kind::WriteOnly
        } else if may_be_withheld {
            Kind::Unreturned
        } else {
            Kind::Changed
        };
        vec![Difference::new(path, kind, Some(declared), None)]
    }

    /// In the model, `false` is as good as nothing. In the user's own data it is a value.
    fn says_nothing(&self, path: &Path, terrain: Terrain, declared: &Value) -> bool {
        match declared {
            Value::Null => true,
            Value::Object(fields) => {
                let terrain = self.terrain_within(path, terrain);
                fields.iter().all(|(key, value)| self.says_nothing(&path.key(key), terrain, value))
            }
            Value::Array(items) => items.iter().all(|item| self.says_nothing(&path.item(""), terrain, item)),
            scalar => terrain == Terrain::Model && is_unset(scalar),
        }
    }

    fn is_never_returned(&self, path: &Path, declared: &Value) -> bool {
        let fields = declared.as_object().into_iter().flatten().map(|(key, value)| (path.key(key), value));
        let items = declared.as_array().into_iter().flatten().map(|item| (path.item(""), item));
        let mut parts = fields.chain(items).filter(|(_, value)| !is_unset(value)).peekable();
        self.subject.schema.write_only.covers(path)
            || parts.peek().is_some() && parts.all(|(path, value)| self.is_never_returned(&path, value))
    }
}

/// Some settings are a choice between empty objects: a firewall's `{Block: {}}` and `{Allow: {}}`.
fn is_another_choice(declared: &Object, live: &Object) -> bool {
    let is_dropped = |(key, value): (&String, &Value)| {
        value.as_object().is_some_and(Object::is_empty) && !live.keys().any(|other| other.eq_ignore_ascii_case(key))
    };
    declared.len() == 1 && live.len() == 1 && declared.iter().all(is_dropped) && live.values().all(Value::is_object)
}

/// The two values as data, where one is JSON in a string or both are policies.
fn as_documents(terrain: Terrain, declared: &Value, live: &Value) -> Option<(Terrain, Value, Value)> {
    if matches!(terrain, Terrain::Map | Terrain::Policy) {
        return None;
    }
    let parsed = (embedded_json(declared), embedded_json(live));
    let (left, right) = (parsed.0.as_ref().unwrap_or(declared), parsed.1.as_ref().unwrap_or(live));
    if policy::is_policy(left) && policy::is_policy(right) {
        return Some((Terrain::Policy, policy::canonical(left), policy::canonical(right)));
    }
    let is_data = |value: &Value| value.is_object() || value.is_array();
    let was_text = parsed.0.is_some() || parsed.1.is_some();
    (terrain == Terrain::Model && was_text && is_data(left) && is_data(right))
        .then(|| (Terrain::Document, left.clone(), right.clone()))
}
