//! What a JSON value must keep to, so that both NATS clients and the API server can carry it.

use serde_json::{Number, Value};

/// The deepest nesting of a value or a status. Well within what common JSON parsers accept.
pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The API server keeps a number as a signed 64-bit integer if it is one, and as a double if not. A mirror that came
/// back different from how it was sent would be sent again at every restart.
pub(crate) fn store_as_kubernetes_will(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            let float = number.as_f64().unwrap_or_default() + 0.0;
            let stored = float.to_string().parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(float));
            *value = stored.map_or(Value::Null, Value::Number);
        }
        Value::Array(items) => items.iter_mut().for_each(store_as_kubernetes_will),
        Value::Object(members) => members.values_mut().for_each(store_as_kubernetes_will),
        _ => {}
    }
}
