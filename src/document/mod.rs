//! Reads the JSON and YAML documents that people write.
//!
//! `json` and `yaml` build one `tree`, within limits. Two dialects then give it a meaning: `exact` for `valueFrom`,
//! and [`kubectl`] for the files that people apply.

mod exact;
mod json;
pub(crate) mod kubectl;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;
mod yaml_1_1;

use serde_json::Value;

use self::tree::Size;
use crate::api::v1alpha1::ConfigMapKeyRef;
use crate::api::{Problem, Reason};

/// What a ConfigMap's document may come to, aliases expanded. It is kept in memory, and copied for each Record.
const LIMIT: Size = Size { nodes: 250_000, bytes: 2 << 20, depth: crate::json::MAX_DEPTH };

/// Reads the JSON or YAML 1.2 document in a ConfigMap key.
pub(crate) fn parse_document(key: &ConfigMapKeyRef, text: &str) -> Result<Value, Problem> {
    let invalid = |why: &str| {
        Problem::new(Reason::InvalidSource, format!("the key {} of the ConfigMap {} {why}", key.key, key.name))
    };
    match exact::read(text, LIMIT) {
        Ok(document @ (Value::Object(_) | Value::Array(_))) => Ok(document),
        Ok(Value::Null) => Err(invalid("is empty: put a JSON or YAML document in it")),
        // Nearly any text is a YAML scalar, so this is how most mistakes parse.
        Ok(_) => Err(invalid("holds a single value: put a JSON or YAML object or list in it")),
        Err(fault) => Err(invalid(&format!("is refused at {fault}"))),
    }
}
