//! CEL's values: their types, equality and size, and how an operation on them can fail.

use std::collections::HashMap;
use std::sync::Arc;

use kube::core::cel::cel::objects::OptionalValue;
use kube::core::cel::cel::{Value, functions};

use crate::schema::misfit::{Budget, OverBudget, excerpt};

/// The names that stand for types in a rule.
pub(super) const TYPES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// Why an expression has no value. It names parts of the rule alone, since the value may be a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it reads {0}, which is not set")]
    NoField(String),
    #[error("it reads an item or a key that is not there")]
    NoKey,
    #[error("{0} cannot be applied to what it is given")]
    Operation(String),
    #[error("it takes too much work")]
    OverBudget,
}

impl Failure {
    pub(super) fn of(function: &str) -> Self {
        Self::Operation(excerpt(function.trim_matches(['_', '@'])))
    }
}

impl From<OverBudget> for Failure {
    fn from(OverBudget: OverBudget) -> Self {
        Self::OverBudget
    }
}

pub(super) type Outcome<T = Value> = Result<T, Failure>;

/// The lists of type `set` or `map`, whose order does not count. They are known by their address.
#[derive(Default)]
pub(in crate::schema) struct Lists(HashMap<*const Vec<Value>, Arc<Vec<Value>>>);

impl Lists {
    pub(in crate::schema) fn mark_unordered(&mut self, list: &Arc<Vec<Value>>) {
        self.0.insert(Arc::as_ptr(list), list.clone());
    }

    pub(super) fn is_unordered(&self, list: &Arc<Vec<Value>>) -> bool {
        self.0.contains_key(&Arc::as_ptr(list))
    }

    pub(super) fn equal(&self, a: &Value, b: &Value, budget: &Budget) -> Outcome<bool> {
        budget.spend(1)?;
        match (a, b) {
            (Value::List(a), Value::List(b)) if a.len() == b.len() => {
                for (position, item) in b.iter().enumerate() {
                    let candidates = if self.is_unordered(a) { &a[..] } else { &a[position..=position] };
                    if !self.contains(candidates, item, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Value::Map(a), Value::Map(b)) if a.map.len() == b.map.len() => {
                for (key, member) in a.map.iter() {
                    if !b.get(key).map_or(Ok(false), |other| self.equal(member, other, budget))? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Value::List(_) | Value::Map(_), _) => Ok(false),
            _ => weigh(a, budget).map(|_| a == b),
        }
    }

    pub(super) fn contains(&self, items: &[Value], wanted: &Value, budget: &Budget) -> Outcome<bool> {
        items
            .iter()
            .map(|item| self.equal(item, wanted, budget))
            .find(|equal| !matches!(equal, Ok(false)))
            .unwrap_or(Ok(false))
    }
}

/// Charges for reading all of a value, and returns the charge.
pub(super) fn weigh(value: &Value, budget: &Budget) -> Outcome<usize> {
    let own = match value {
        Value::String(text) => 1 + text.len() / 10,
        Value::Bytes(bytes) => 1 + bytes.len() / 10,
        _ => 1,
    };
    budget.spend(own)?;
    let below: Outcome<usize> = match value {
        Value::List(items) => items.iter().map(|item| weigh(item, budget)).sum(),
        Value::Map(map) => {
            map.map.iter().map(|(key, member)| Ok(weigh(&key.into(), budget)? + weigh(member, budget)?)).sum()
        }
        _ => as_optional(value).flatten().map_or(Ok(0), |inner| weigh(inner, budget)),
    };
    Ok(own + below?)
}

pub(super) fn optional(value: Option<Value>) -> Value {
    Value::Opaque(Arc::new(value.map_or_else(OptionalValue::none, OptionalValue::of)))
}

#[expect(clippy::option_option, reason = "a value may be no optional, an empty one or a full one")]
pub(super) fn as_optional(value: &Value) -> Option<Option<&Value>> {
    let Value::Opaque(opaque) = value else { return None };
    opaque.downcast_ref::<OptionalValue>().map(OptionalValue::value)
}

/// The `cel` crate has no values for types. It never makes a function value, so those stand in.
pub(super) fn type_named(name: &str) -> Value {
    Value::Function(Arc::new(name.to_owned()), None)
}

pub(super) fn type_of(value: &Value) -> Value {
    match value {
        Value::Float(_) => type_named("double"),
        Value::Null => type_named("null_type"),
        Value::Function(..) => type_named("type"),
        other => type_named(&other.type_of().to_string()),
    }
}

/// In two parts, since the `cel` crate reads a count as a double.
pub(in crate::schema) fn duration_of(nanos: i64) -> Option<Value> {
    let part = |text: String| functions::duration(text.into()).ok();
    let (seconds, rest) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    (part(format!("{seconds}s"))? + part(format!("{rest}ns"))?).ok()
}
