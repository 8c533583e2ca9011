//! Walks the declared tree, and compares each value with its live counterpart.

use std::collections::BTreeMap;

use serde_json::Value;

use super::comparer::{Comparer, DataKind};
use super::difference::{Difference, Kind};
use super::policy;
use super::spelling::Equivalence;
use super::tags::{holds_tags, tag_list};
use crate::drift::path::Path;
use crate::drift::value::{Object, embedded_json, is_unresolved, is_unset};

impl Comparer<'_> {
    /// Compares a declared value with its live counterpart. `data_kind` is that of the object or list that holds them.
    pub(super) fn pair(&self, path: &Path, data_kind: DataKind, declared: &Value, live: &Value) -> Vec<Difference> {
        let found = |kind| vec![Difference::new(path, kind, Some(declared), Some(live))];
        if is_unresolved(declared) {
            return found(Kind::Unresolved);
        }
        if declared == live {
            return Vec::new();
        }
        if live.is_null() {
            return self.missing(path, data_kind, declared);
        }
        if let Some((data_kind, declared, live)) = as_documents(data_kind, declared, live) {
            return self.pair(path, data_kind, &declared, &live);
        }
        match (declared, live) {
            (Value::Null, _) => self.undeclared(path, data_kind, live),
            (Value::Object(_), Value::Object(fields)) if fields.is_empty() && !path.steps().is_empty() => {
                self.missing(path, data_kind, declared)
            }
            (Value::Object(wanted), Value::Object(held))
                if data_kind == DataKind::Model && is_another_choice(wanted, held) =>
            {
                found(Kind::Changed)
            }
            (Value::Object(declared), Value::Object(live)) => self.objects(path, data_kind, declared, live),
            (Value::Object(tags), Value::Array(_)) if holds_tags(path) => {
                self.lists(path, data_kind, &tag_list(tags), live)
            }
            (Value::Array(_), Value::Object(tags)) if holds_tags(path) => {
                self.lists(path, data_kind, declared, &tag_list(tags))
            }
            (Value::Array(_), _) | (_, Value::Array(_)) => self.lists(path, data_kind, declared, live),
            _ => match self.equivalence(path, data_kind, declared, live) {
                Equivalence::Same => Vec::new(),
                Equivalence::Unknowable => found(Kind::Unresolved),
                Equivalence::Withheld => found(Kind::Unreturned),
                Equivalence::Different => found(Kind::Changed),
            },
        }
    }

    fn objects(&self, path: &Path, outer: DataKind, declared: &Object, live: &Object) -> Vec<Difference> {
        let data_kind = self.data_kind_within(path, outer);
        let mut unclaimed: BTreeMap<_, _> = live.iter().filter(|(key, _)| !declared.contains_key(*key)).collect();
        let mut differences = Vec::new();
        for (key, value) in declared {
            let counterpart = live.get(key).or_else(|| {
                let respelt = |other: &&String| {
                    self.rules.renamed(key) == Some(other)
                        || data_kind == DataKind::Model && other.eq_ignore_ascii_case(key)
                };
                let other = unclaimed.keys().copied().find(respelt)?;
                unclaimed.remove(other)
            });
            differences.extend(self.pair(&path.key(key), data_kind, value, counterpart.unwrap_or(&Value::Null)));
        }
        for (key, value) in unclaimed {
            differences.extend(self.undeclared(&path.key(key), data_kind, value));
        }
        differences
    }

    pub(super) fn data_kind_within(&self, object: &Path, outer: DataKind) -> DataKind {
        let is_map = || {
            self.subject.schema.free_form.matches(object)
                || self.rules.matches(|rules| &rules.free_form, object)
                || holds_tags(object)
        };
        match outer {
            DataKind::Document | DataKind::Policy => outer,
            DataKind::Model | DataKind::Map if is_map() => DataKind::Map,
            DataKind::Model | DataKind::Map => DataKind::Model,
        }
    }

    /// Handles a declared value that the live model lacks. Disabling a feature often removes its whole block, so a
    /// missing collection is drift.
    pub(super) fn missing(&self, path: &Path, data_kind: DataKind, declared: &Value) -> Vec<Difference> {
        let is_scalar = !declared.is_array() && !declared.is_object();
        if self.is_effectively_unset(path, data_kind, declared) {
            return Vec::new();
        }
        let may_be_withheld = self.rules.covers(|rules| &rules.unreturned, path)
            || data_kind == DataKind::Model && is_scalar && !self.rules.matches(|rules| &rules.returned, path);
        let kind = if self.is_never_returned(path, declared) {
            Kind::WriteOnly
        } else if may_be_withheld {
            Kind::Unreturned
        } else {
            Kind::Changed
        };
        vec![Difference::new(path, kind, Some(declared), None)]
    }

    /// Whether declaring this is the same as declaring nothing. In the model `false` is; in the user's own data it is a
    /// value.
    fn is_effectively_unset(&self, path: &Path, data_kind: DataKind, declared: &Value) -> bool {
        match declared {
            Value::Null => true,
            Value::Object(fields) => {
                let data_kind = self.data_kind_within(path, data_kind);
                fields.iter().all(|(key, value)| self.is_effectively_unset(&path.key(key), data_kind, value))
            }
            Value::Array(items) => items.iter().all(|item| self.is_effectively_unset(&path.item(""), data_kind, item)),
            scalar => data_kind == DataKind::Model && is_unset(scalar),
        }
    }

    pub(super) fn is_never_returned(&self, path: &Path, declared: &Value) -> bool {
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
fn as_documents(data_kind: DataKind, declared: &Value, live: &Value) -> Option<(DataKind, Value, Value)> {
    if matches!(data_kind, DataKind::Map | DataKind::Policy) {
        return None;
    }
    let parsed = (embedded_json(declared), embedded_json(live));
    let (left, right) = (parsed.0.as_ref().unwrap_or(declared), parsed.1.as_ref().unwrap_or(live));
    if policy::is_policy(left) && policy::is_policy(right) {
        return Some((DataKind::Policy, policy::canonical(left), policy::canonical(right)));
    }
    let is_data = |value: &Value| value.is_object() || value.is_array();
    let was_text = parsed.0.is_some() || parsed.1.is_some();
    (data_kind == DataKind::Model && was_text && is_data(left) && is_data(right))
        .then(|| (DataKind::Document, left.clone(), right.clone()))
}
