//! A number of bytes, written as an integer or as a Kubernetes quantity.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS: [(&str, u64); 9] = [
    ("", 1),
    ("k", 1_000),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
    ("T", 1_000_000_000_000),
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
];
/// Every text that fits is below 2^63.
const PATTERN: &str = "^([1-9][0-9]{0,17}|[1-9][0-9]{0,5}(k|M|G|T|Ki|Mi|Gi|Ti))$";

/// A number of bytes. In a manifest it is an integer, or a whole number with a unit, such as `512Mi` or `2G`.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "Written")]
pub struct ByteSize(u64);

impl ByteSize {
    /// This many bytes.
    pub fn new(bytes: u64) -> Self {
        Self(bytes)
    }

    /// The number of bytes.
    pub fn get(self) -> u64 {
        self.0
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Bytes(u64),
    Quantity(String),
}

impl TryFrom<Written> for ByteSize {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let bytes = match written {
            Written::Bytes(bytes) => Some(bytes),
            Written::Quantity(text) => UNITS
                .iter()
                .find_map(|(unit, factor)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(*factor)),
        };
        bytes.map(Self).ok_or("a size is a whole number of bytes, with an optional unit such as Mi or G")
    }
}

impl JsonSchema for ByteSize {
    fn schema_name() -> Cow<'static, str> {
        "ByteSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true, "minimum": 1, "pattern": PATTERN })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_size_is_an_integer_or_a_quantity() {
        let written = [json!(5), json!("5"), json!("2k"), json!("3Mi"), json!("999999Ti"), json!("1.5Gi"), json!(-1)];
        let read = written.map(|written| ByteSize::deserialize(written).ok().map(ByteSize::get));
        assert_eq!(read, [Some(5), Some(5), Some(2000), Some(3 << 20), Some(999_999 << 40), None, None]);
    }
}
