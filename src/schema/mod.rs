//! The OpenAPI schemas of a RecordKind: checking values, making them fit for a CRD, and judging edits.

use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value, json};

use crate::api::{Problem, Reason};
use crate::contract::OBSERVED_SPEC_REVISION;
use crate::json::{MAX_DEPTH, depth};

/// Every value and status of the kind is checked against it, and a typed CRD that holds two must fit in etcd.
const MAX_SCHEMA_BYTES: usize = 256 << 10;
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

type Node = Map<String, Value>;

pub(crate) struct Schema(Validator);

impl Schema {
    pub(crate) fn compile(field: &str, mut schema: Value) -> Result<Self, Problem> {
        let invalid = |why: String| Problem::new(Reason::InvalidSchema, format!("{field} {why}"));
        if depth(&schema) > MAX_DEPTH {
            return Err(invalid(format!("is nested more than {MAX_DEPTH} levels deep")));
        }
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(invalid(format!("is larger than {} KiB", MAX_SCHEMA_BYTES >> 10)));
        }
        // A reference could lead round in a circle, and CRDs forbid them too.
        if mentions_reference(&schema) {
            return Err(invalid(
                "uses $ref, which a structural schema cannot: write the schema out in place".to_owned(),
            ));
        }
        for_each_node(&mut schema, &mut allow_null);
        // It is checked by the contract, and taken out of a status before its schema sees that.
        if let Some(Value::Array(required)) = schema.get_mut("required").filter(|_| field.ends_with("status")) {
            required.retain(|name| name != OBSERVED_SPEC_REVISION);
        }
        for_each_node(&mut schema, &mut |node| node.retain(|name, value| name != "required" || *value != json!([])));
        // OpenAPI 3.0 is a dialect of draft 4. Like the API server's, these patterns run in linear time.
        let options = jsonschema::draft4::options().with_pattern_options(PatternOptions::regex());
        options
            .build(&schema)
            .map(Self)
            .map_err(|error| invalid(format!("is not valid at {}: {error}", error.instance_path())))
    }

    /// The first misfit, with its path. The value itself is left out: it may be a megabyte long.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        self.0.validate(value).map_err(|error| {
            let path = error.instance_path().to_string();
            error.masked_with(if path.is_empty() { "it" } else { &path }).to_string()
        })
    }
}

fn mentions_reference(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            members.get("$ref").is_some_and(Value::is_string) || members.values().any(mentions_reference)
        }
        Value::Array(items) => items.iter().any(mentions_reference),
        _ => false,
    }
}

fn for_each_node(schema: &mut Value, visit: &mut impl FnMut(&mut Node)) {
    let Value::Object(node) = schema else { return };
    visit(node);
    for (keyword, below) in node {
        match (keyword.as_str(), below) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|each| for_each_node(each, visit));
            }
            ("items" | "additionalProperties", one) => for_each_node(one, visit),
            _ => {}
        }
    }
}

/// JSON Schema's way to say OpenAPI's `nullable`.
fn allow_null(node: &mut Node) {
    if node.get("nullable") == Some(&Value::Bool(true))
        && let Some(type_ @ Value::String(_)) = node.get_mut("type")
    {
        *type_ = json!([type_.take(), "null"]);
    }
}

/// The schema for a CRD. The API server drops fields that a schema does not list, so one that lists none keeps all.
pub(crate) fn structural(mut schema: Value) -> Value {
    for_each_node(&mut schema, &mut |node| {
        let lists_fields = node.contains_key("properties") || node.contains_key("additionalProperties");
        if lists_fields {
            node.entry("type").or_insert("object".into());
        }
        let open = node.get("type").map_or(!node.contains_key("x-kubernetes-int-or-string"), |type_| type_ == "object");
        if open && !lists_fields {
            node.insert(KEEP_UNKNOWN.to_owned(), true.into());
        }
    });
    schema
}

/// The first edit that would change what the API server holds for existing objects, with no new generation.
pub(crate) fn breaking_edit(old: &Value, new: &Value, path: &str) -> Option<String> {
    let here = if path.is_empty() { "the value" } else { path };
    if old.get("default") != new.get("default") {
        return Some(format!("the default of {here} changes"));
    }
    let properties = |schema: &Value| schema.get("properties").and_then(Value::as_object).cloned();
    let keeps_unknown =
        |schema: &Value| schema.get(KEEP_UNKNOWN) == Some(&Value::Bool(true)) || schema.get("properties").is_none();
    if keeps_unknown(old) && !keeps_unknown(new) {
        return Some(format!("{here} would no longer keep fields that are not listed"));
    }
    let (before, after) = (properties(old).unwrap_or_default(), properties(new).unwrap_or_default());
    if let Some(removed) = before.keys().find(|name| !after.contains_key(*name)) {
        return Some(format!("the property {path}/{removed} is removed"));
    }
    let members = after.iter().map(|(name, new)| (before.get(name), new, format!("{path}/{name}")));
    let elements = ["items", "additionalProperties"]
        .into_iter()
        .filter_map(|k| Some((old.get(k), new.get(k)?, format!("{path}/*"))));
    members.chain(elements).find_map(|(old, new, path)| match old {
        Some(old) => breaking_edit(old, new, &path),
        None => {
            new.get("default").map(|_| format!("{path} is added with a default, which existing objects would take"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_may_nest_as_deep_as_a_value_and_no_deeper() {
        let nested = |levels| Schema::compile("spec", (1..levels).fold(json!({}), |inner, _| json!({"items": inner})));
        assert!(nested(MAX_DEPTH).is_ok());
        assert!(nested(MAX_DEPTH + 1).err().unwrap().message.contains("more than 64 levels"));
    }

    fn object(properties: &Value) -> Value {
        json!({"type": "object", "properties": properties})
    }

    #[test]
    fn a_misfit_is_named_by_its_path() {
        let schema = object(&json!({"target": {"type": "number"}, "note": {"type": "string", "nullable": true}}));
        let schema = Schema::compile("schema.spec", schema).unwrap();
        assert_eq!(schema.check(&json!({"target": 21, "note": null})), Ok(()));
        assert_eq!(schema.check(&json!({"target": "warm"})), Err(r#"/target is not of type "number""#.into()));
    }

    #[test]
    fn a_schema_that_cannot_be_used_is_refused() {
        for schema in [json!({"type": "thing"}), json!({"allOf": [{"$ref": "#"}]}), json!({"pattern": "("})] {
            assert_eq!(
                Schema::compile("schema.spec", schema).err().map(|problem| problem.reason),
                Some(Reason::InvalidSchema)
            );
        }
    }

    #[test]
    fn only_objects_that_list_no_fields_keep_unknown_ones() {
        let made = structural(object(&json!({"free": {"type": "object"}, "n": {"type": "integer"}})));
        assert_eq!(made, object(&json!({"free": {"type": "object", KEEP_UNKNOWN: true}, "n": {"type": "integer"}})));
    }

    #[test]
    fn edits_that_would_change_stored_objects_are_breaking() {
        let edit = |old: Value, new: Value| breaking_edit(&object(&old), &object(&new), "");
        let list = |properties: Value| json!({"rooms": {"type": "array", "items": object(&properties)}});
        assert_eq!(edit(json!({"a": {}}), json!({"a": {"maximum": 3}, "b": object(&json!({"c": {}}))})), None);
        assert_eq!(edit(list(json!({"a": {}})), list(json!({}))).unwrap(), "the property /rooms/*/a is removed");
        assert_eq!(
            edit(json!({"a": {"default": 1}}), json!({"a": {"default": 2}})).unwrap(),
            "the default of /a changes"
        );
        assert!(edit(json!({}), json!({"a": {"default": 2}})).unwrap().starts_with("/a is added with a default"));
        assert!(
            edit(json!({"a": {"type": "object"}}), json!({"a": object(&json!({}))}))
                .unwrap()
                .contains("no longer keep")
        );
    }
}
