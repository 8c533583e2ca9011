//! Helpers for JSON values that the whole module shares.

use std::borrow::Cow;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::contract::parse_json;

pub(crate) type Object = Map<String, Value>;

const UNRESOLVED: &str = "$unresolved";

/// Stands in the declared tree for a value that cannot be known, such as a `NoEcho` parameter's.
pub(crate) fn unresolved() -> Value {
    json!({ UNRESOLVED: true })
}

pub(crate) fn is_unresolved(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key(UNRESOLVED),
        Value::String(text) => text.contains("{{resolve:"),
        _ => false,
    }
}

pub(crate) fn holds_unresolved(value: &Value) -> bool {
    is_unresolved(value) || children(value).any(holds_unresolved)
}

/// The elements of a list, or the values of an object.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Object::values))
}

/// Every scalar in the tree.
pub(crate) fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(_) | Value::Object(_) => children(value).flat_map(leaves).collect(),
        scalar => vec![scalar],
    }
}

/// Whether this is one of the ways in which services say "not set".
pub(crate) fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(on) => !on,
        Value::Number(_) => false,
        Value::String(text) => matches!(text.as_str(), "" | "false" | "null" | "{}" | "[]"),
        Value::Array(_) | Value::Object(_) => children(value).all(is_unset),
    }
}

/// A scalar as CloudFormation passes it on: as text.
pub(crate) fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
        _ => None,
    }
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// A list's elements, with a lone value counting as a list of one.
pub(crate) fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

/// The object or list that a string spells, URL-encoded or not.
pub(crate) fn embedded_json(value: &Value) -> Option<Value> {
    let text = value.as_str()?.trim_start();
    if text.starts_with("%7B") {
        return parse_json(&Cow::from(percent_encoding::percent_decode_str(text))).ok();
    }
    text.starts_with(['{', '[']).then(|| parse_json(text.as_bytes()).ok())?
}

/// Follows a dotted name such as `Endpoint.Port` or `Addresses.0`.
pub(crate) fn lookup<'a>(value: &'a Value, dotted: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, key: &str| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?));
    value.get(dotted).or_else(|| dotted.split('.').try_fold(value, step))
}

/// The tree with every list sorted, so that two orders of one set are equal.
pub(crate) fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(sorted).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), sorted(value))).collect(),
        scalar => scalar.clone(),
    }
}

/// Roughly the bytes that the tree takes in memory, for budgets.
pub(crate) fn weight(value: &Value) -> usize {
    own_weight(value) + children(value).map(weight).sum::<usize>()
}

/// The same, without its children.
pub(crate) fn own_weight(value: &Value) -> usize {
    /// A map takes its memory in nodes of eleven entries, even for one.
    const NODE: usize = 11 * size_of::<(String, Value)>();
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Object(fields) => NODE + fields.keys().map(|key| size_of::<String>() + key.len()).sum::<usize>(),
            _ => 0,
        }
}

pub(crate) fn depth(value: &Value) -> usize {
    children(value).map(|child| depth(child) + 1).max().unwrap_or_default()
}

#[expect(clippy::expect_used, reason = "every expression is a constant, and tests use it")]
pub(super) fn regex(expression: &str) -> Regex {
    Regex::new(expression).expect("a valid expression")
}
