//! What a type's registry schema says about its properties.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::path::{Pattern, Patterns};
use super::registry::Handlers;
use super::value::{elements, leaves};

/// Schemas refer to themselves (a WAF statement holds statements), so unfolding one has to stop somewhere.
const MAX_PROPERTIES: usize = 5000;

/// The facts as dotted paths, in which `*` is any element. `splitkey drift compare` takes them in this form.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct SchemaFacts {
    read_only: Vec<String>,
    write_only: Vec<String>,
    create_only: Vec<String>,
    unordered_scalar_lists: Vec<String>,
    unordered_object_lists: Vec<String>,
    free_form_maps: Vec<String>,
    defaults: BTreeMap<String, Value>,
}

impl SchemaFacts {
    /// Reads the document that `DescribeType` returns.
    pub(crate) fn from_registry(schema: &Value) -> Self {
        let pointers = |name: &str| {
            let pointers = elements(&schema[name]).iter().filter_map(Value::as_str);
            pointers.map(|pointer| pointer.trim_start_matches("/properties/").replace('/', ".")).collect()
        };
        let mut facts = Self {
            read_only: pointers("readOnlyProperties"),
            write_only: pointers("writeOnlyProperties"),
            create_only: pointers("createOnlyProperties"),
            ..Self::default()
        };
        // Breadth first, so that the limit cuts off the deepest properties.
        let mut queue = std::collections::VecDeque::from([(String::new(), schema)]);
        for _ in 0..MAX_PROPERTIES {
            let Some((path, node)) = queue.pop_front() else { break };
            facts.note(&path, node);
            let below = |step: &str| if path.is_empty() { step.to_owned() } else { format!("{path}.{step}") };
            let properties = node["properties"].as_object().into_iter().flatten();
            queue.extend(properties.map(|(name, property)| (below(name), property)));
            queue.extend(node.get("items").map(|items| (below("*"), items)));
            let target = node["$ref"].as_str().and_then(|reference| schema.pointer(reference.strip_prefix('#')?));
            let variants = ["oneOf", "anyOf", "allOf"].into_iter().flat_map(|name| elements(&node[name]));
            queue.extend(target.into_iter().chain(variants).map(|same| (path.clone(), same)));
        }
        facts
    }

    fn note(&mut self, path: &str, node: &Value) {
        if path.is_empty() {
            return;
        }
        if let Some(default) = node.get("default") {
            self.defaults.entry(path.to_owned()).or_insert_with(|| default.clone());
        }
        if node["insertionOrder"] == false {
            self.unordered_object_lists.push(path.to_owned());
        }
        let open = node.get("patternProperties").is_some() || node["additionalProperties"].is_object();
        if open && node.get("properties").is_none() {
            self.free_form_maps.push(path.to_owned());
        }
    }
}

/// A type's schema. The default knows nothing, and is used when the schema could not be fetched.
#[derive(Debug, Default)]
pub(crate) struct Schema {
    pub(crate) read_only: Patterns,
    pub(crate) write_only: Patterns,
    pub(crate) create_only: Patterns,
    pub(crate) unordered: Patterns,
    pub(crate) free_form: Patterns,
    /// Object-valued defaults are taken apart, so that each is a scalar or a list.
    pub(crate) defaults: Vec<(Pattern, Value)>,
    pub(crate) handlers: Option<Handlers>,
    /// Changes when the schema does in a way that moves values into or out of a baseline.
    pub(crate) fingerprint: String,
}

impl From<SchemaFacts> for Schema {
    fn from(facts: SchemaFacts) -> Self {
        let pattern = |dotted: &String| Pattern::from_schema(dotted.split('.'));
        let mut defaults = Vec::new();
        for (path, value) in facts.defaults.iter().filter(|(_, value)| !leaves(value).is_empty()) {
            take_apart(pattern(path), value, &mut defaults);
        }
        Self {
            read_only: facts.read_only.iter().map(pattern).collect(),
            write_only: facts.write_only.iter().map(pattern).collect(),
            create_only: facts.create_only.iter().map(pattern).collect(),
            unordered: facts.unordered_scalar_lists.iter().chain(&facts.unordered_object_lists).map(pattern).collect(),
            free_form: facts.free_form_maps.iter().map(pattern).collect(),
            defaults,
            fingerprint: [facts.read_only.join(","), facts.write_only.join(",")].join(";"),
            handlers: None,
        }
    }
}

fn take_apart(pattern: Pattern, value: &Value, defaults: &mut Vec<(Pattern, Value)>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| take_apart(pattern.key(key), value, defaults)),
        whole => defaults.push((pattern, whole.clone())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn facts_are_gathered_through_references() {
        let facts = SchemaFacts::from_registry(&json!({
            "definitions": {"Rule": {"properties": {"Days": {"default": 7}, "Labels": {"patternProperties": {}}}}},
            "properties": {"Rules": {"insertionOrder": false, "items": {"$ref": "#/definitions/Rule"}}},
            "readOnlyProperties": ["/properties/Rules/*/Id"],
        }));
        let expected = json!({
            "read_only": ["Rules.*.Id"],
            "unordered_object_lists": ["Rules"],
            "free_form_maps": ["Rules.*.Labels"],
            "defaults": {"Rules.*.Days": 7},
        });
        assert_eq!(facts, serde_json::from_value(expected).unwrap());
    }

    #[test]
    fn a_schema_that_refers_to_itself_is_unfolded_only_so_far() {
        let node = json!({"$ref": "#/definitions/Node"});
        let facts = SchemaFacts::from_registry(&json!({
            "definitions": {"Node": {"properties": {"Left": node, "Right": node, "Size": {"default": 1}}}},
            "properties": {"Root": node},
        }));
        assert!(facts.defaults.contains_key("Root.Left.Right.Size") && facts.defaults.len() < MAX_PROPERTIES);
    }
}
