//! Reads the JSON and YAML documents that people write.

use serde_json::Value;

use crate::api::v1alpha1::ConfigMapKeyRef;
use crate::api::{Problem, Reason};
use crate::contract::PlainJson;

/// What a ConfigMap's document may come to, aliases expanded. It is kept in memory, and copied for each Record.
const MAX_DOCUMENT_TEXT: usize = 2 << 20;
const MAX_DOCUMENT_NODES: usize = 250_000;

/// Reads the JSON or YAML document in a ConfigMap key.
pub(crate) fn parse_document(key: &ConfigMapKeyRef, text: &str) -> Result<Value, Problem> {
    let invalid = |why: &str| {
        Problem::new(Reason::InvalidSource, format!("the key {} of the ConfigMap {} {why}", key.key, key.name))
    };
    // YAML 1.2, in which `no` and `on` are text.
    let budget = serde_saphyr::budget! { max_total_scalar_bytes: MAX_DOCUMENT_TEXT, max_nodes: MAX_DOCUMENT_NODES };
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    match serde_saphyr::from_str_with_options(text, options).map(|PlainJson(document)| document) {
        Ok(document @ (Value::Object(_) | Value::Array(_))) => Ok(document),
        Ok(Value::Null) => Err(invalid("is empty: put a JSON or YAML document in it")),
        // Nearly any text is a YAML scalar, so this is how most mistakes parse.
        Ok(_) => Err(invalid("holds a single value: put a JSON or YAML object or list in it")),
        Err(error) => Err(invalid(&yaml_fault(&error))),
    }
}

/// What is wrong with a document, to follow its name.
pub(crate) fn yaml_fault(error: &serde_saphyr::Error) -> String {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => yaml_fault(error),
        serde_saphyr::Error::Budget { .. } => format!("is too large or too deep, counting its aliases: {error}"),
        _ => format!("is not valid JSON or YAML: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Value, Problem> {
        parse_document(&ConfigMapKeyRef { name: "ring".into(), key: "value".into() }, text)
    }

    #[test]
    fn a_document_reads_the_same_however_it_was_saved() {
        let expected = json!({"country": "no", "id": 9_007_199_254_740_993_i64, "name": "Café 🚀", "off": null});
        let saved = [
            "country: no\nid: 9007199254740993\nname: Café 🚀\n'off': null\n",
            "\u{feff}# ring 1\r\n---\r\ncountry: no\r\nid: 9007199254740993\r\nname: Café 🚀\r\noff:\r\n\r\n",
            r#"{"country":"no","id":9007199254740993,"name":"Caf\u00e9 \ud83d\ude80","off":null}"#,
            "\u{feff}{\r\n\t\"country\": \"no\",\r\n\t\"id\": 9007199254740993,\r\n\t\"name\": \"Café 🚀\",\r\n\t\"off\": null\r\n}",
        ];
        for text in saved {
            assert_eq!(parse(text), Ok(expected.clone()), "{text:?}");
        }
    }

    #[test]
    fn what_is_not_one_whole_document_is_refused() {
        let deep = "[".repeat(100_000);
        for text in ["", "# nothing\n", "target 21", "{\"a\": 1", "a: 1\na: 2", "a: 1\n---\na: 2", "a: .nan", &deep] {
            assert_eq!(parse(text).map_err(|problem| problem.reason), Err(Reason::InvalidSource), "{text:.20?}");
        }
    }

    #[test]
    fn a_small_document_that_expands_past_the_limit_is_refused_as_too_large() {
        let tenfold = |name: &str| format!("[{}]", format!("*{name}, ").repeat(10));
        let bomb =
            format!("a: &a {}\nb: &b {}\nc: &c {}\nd: {}", "x".repeat(5000), tenfold("a"), tenfold("b"), tenfold("c"));
        for text in [bomb, format!("[{}]", "1,".repeat(MAX_DOCUMENT_NODES))] {
            let refusal = parse(&text).err().unwrap().message;
            assert!(refusal.contains("is too large"), "{refusal}");
        }
    }
}
