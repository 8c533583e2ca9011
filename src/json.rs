//! What a JSON value must keep to, so that both NATS clients and the API server can carry it.

use std::sync::Arc;

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use crate::contract::parse_json;

/// The deepest nesting of a value or a status. Well within what common JSON parsers accept.
pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Gives each number the form in which the API server returns it, so that what was sent equals what is read back.
///
/// The server keeps a number as a signed 64-bit integer if it is one, and otherwise as a double. It prints a whole
/// double in its shortest digits padded with zeros, as Rust does, and that text reads back as an integer if it fits.
pub(crate) fn store_as_kubernetes_will(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            // Adding zero turns -0 into 0.
            let double = number.as_f64().unwrap_or_default() + 0.0;
            let whole = double.to_string().parse().ok().and_then(Number::from_i128);
            *value = whole.or_else(|| Number::from_f64(double)).map_or(Value::Null, Value::Number);
        }
        Value::Array(items) => items.iter_mut().for_each(store_as_kubernetes_will),
        Value::Object(members) => members.values_mut().for_each(store_as_kubernetes_will),
        _ => {}
    }
}

/// A JSON value kept as compact text, which clones share. A parsed tree of small objects takes forty times the memory.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct JsonText(Arc<str>);

impl JsonText {
    pub(crate) fn of(value: &Value) -> Self {
        Self(value.to_string().into())
    }

    /// The text that the API server will return for this value.
    pub(crate) fn as_stored(mut value: Value) -> Self {
        store_as_kubernetes_will(&mut value);
        Self::of(&value)
    }

    /// Fails only for a value that is nested far deeper than [`MAX_DEPTH`].
    pub(crate) fn parse(&self) -> serde_json::Result<Value> {
        parse_json(self.0.as_bytes())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(S::Error::custom)?.serialize(serializer)
    }
}
