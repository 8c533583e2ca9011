//! Reads JSON from outside into a [`Value`].
//!
//! `Value`'s own deserializer takes one member name as an order to parse that member's text as JSON, with a fresh
//! limit on nesting. A writer could use it to overflow the reader's stack, so here that name is an error.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

pub(crate) const RESERVED_NAME: &str = "$serde_json::private::RawValue";

pub(crate) fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).map(|PlainJson(value)| value)
}

/// A value in which every member is data.
pub(crate) struct PlainJson(pub(crate) Value);

impl<'de> Deserialize<'de> for PlainJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Number::from_f64(value).map(Value::Number).ok_or_else(|| E::custom("JSON has only finite numbers"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(PlainJson(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((name, PlainJson(member))) = source.next_entry::<String, _>()? {
            if name == RESERVED_NAME {
                return Err(Error::custom(format!("the member name {RESERVED_NAME} is reserved")));
            }
            members.insert(name, member);
        }
        Ok(members.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_the_usual_parser_does() {
        let text = r#"{"a": [null, true, -1, 18446744073709551615, 0.1, "é"], "b": {}}"#;
        assert_eq!(parse_json(text.as_bytes()).unwrap(), serde_json::from_str::<Value>(text).unwrap());
    }

    #[test]
    fn text_is_never_parsed_a_second_time() {
        let text = r#"{"\u0024serde_json::private::RawValue": "[1]"}"#;
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), serde_json::json!([1]), "the usual parser does");
        assert!(parse_json(text.as_bytes()).unwrap_err().to_string().contains("reserved"));
    }
}
