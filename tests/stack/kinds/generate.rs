//! Seeded schemas, values that nearly fit them, and patterns.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

const NAMES: [&str; 4] = ["a", "b", "c_d", "e-f"];

pub(super) struct Generator {
    rng: StdRng,
    /// Whether schemas have the keywords of JSON Schema, or only those of a CRD.
    json_schema: bool,
}

impl Generator {
    /// Set `SPLITKEY_FUZZ_SEED` to try other cases.
    pub(super) fn new(json_schema: bool) -> Self {
        let seed = std::env::var("SPLITKEY_FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap());
        Self { rng: StdRng::seed_from_u64(seed), json_schema }
    }

    fn pick(&mut self, choices: &Value) -> Value {
        choices.as_array().unwrap().choose(&mut self.rng).unwrap().clone()
    }

    /// Adds the keywords of up to two of the choices.
    fn add_some(&mut self, schema: &mut Value, choices: &Value) {
        for _ in 0..self.rng.random_range(0..3) {
            schema.as_object_mut().unwrap().extend(self.pick(choices).as_object().unwrap().clone());
        }
    }

    /// The targets of the references in generated schemas.
    pub(super) fn definitions() -> Value {
        json!({
            "small": {"type": "integer", "maximum": 3},
            "a/b": {"$anchor": "word", "type": "string", "minLength": 2},
            "tree": {"type": "object", "properties": {"a": {"$ref": "#/$defs/tree"}, "b": {"$ref": "#/$defs/small"}}},
        })
    }

    pub(super) fn schema(&mut self, depth: usize) -> Value {
        let mut schema = match self.rng.random_range(0..if depth == 0 { 3 } else { 8 }) {
            0..3 => self.scalar(),
            3 => self.list(depth - 1),
            4 => {
                let mut map = json!({"type": "object", "additionalProperties": self.schema(depth - 1)});
                self.add_some(&mut map, &json!([{"minProperties": 1}, {"maxProperties": 2}, {"required": ["a"]}]));
                map
            }
            _ => self.object(depth - 1),
        };
        if self.json_schema {
            return self.beyond_kubernetes(schema, depth);
        }
        if schema.get("enum").is_none() && self.rng.random_ratio(1, 8) {
            schema["nullable"] = true.into();
        }
        schema
    }

    fn scalar(&mut self) -> Value {
        let mut schema = self.pick(&json!([{"type": "integer"}, {"type": "number"}, {"type": "string"}, {"type": "string"}, {"type": "boolean"}]));
        let keywords = match schema["type"].as_str().unwrap() {
            "string" => json!([
                {"minLength": 2}, {"maxLength": 2}, {"pattern": "^a"}, {"enum": ["a", "ab"]}, {"not": {"enum": ["ab"]}},
                {"anyOf": [{"maxLength": 1}, {"pattern": "b"}]}, {"allOf": [{"minLength": 1}, {"pattern": "^[^é]*$"}]},
            ]),
            "boolean" if self.json_schema => json!([{"const": true}]),
            "boolean" => {
                return self.pick(&json!([schema, {"x-kubernetes-int-or-string": true, "maximum": 3, "maxLength": 2}]));
            }
            _ if self.json_schema => json!([
                {"minimum": 0.5}, {"exclusiveMaximum": 2.5}, {"exclusiveMinimum": -0.5}, {"exclusiveMinimum": 0}, {"maximum": 1e19},
                {"multipleOf": 0.5}, {"multipleOf": 2}, {"const": 2}, {"not": {"enum": [1]}}, {"not": {"minimum": 1.5}},
            ]),
            _ => json!([
                {"minimum": 1}, {"maximum": 3}, {"minimum": 0, "exclusiveMinimum": true}, {"maximum": 2, "exclusiveMaximum": true},
                {"multipleOf": 2}, {"oneOf": [{"minimum": 2}, {"maximum": 3}]}, {"format": "int32"},
            ]),
        };
        self.add_some(&mut schema, &keywords);
        schema
    }

    fn list(&mut self, depth: usize) -> Value {
        let mut schema = json!({"type": "array", "items": self.schema(depth)});
        let keyed = json!({"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}, "b": {"type": "string"}}});
        let keywords = if self.json_schema {
            json!([
                {"uniqueItems": true}, {"prefixItems": [self.schema(0), true]}, {"contains": self.schema(0)}, {"items": false},
                {"contains": {"type": "integer"}, "minContains": 0, "maxContains": 1}, {"minItems": 1},
            ])
        } else if self.rng.random() {
            return self.pick(&json!([
                {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
                {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"], "items": keyed},
            ]));
        } else {
            json!([{"minItems": 1}, {"maxItems": 2}])
        };
        self.add_some(&mut schema, &keywords);
        schema
    }

    fn object(&mut self, depth: usize) -> Value {
        let mut properties: Map<_, _> =
            NAMES[..3].iter().map(|name| ((*name).to_owned(), self.schema(depth))).collect();
        if self.rng.random_ratio(1, 3) {
            properties.insert("b".to_owned(), json!({"type": "integer", "default": 2}));
        }
        let mut schema = json!({"type": "object", "properties": properties});
        let (a, b) = (json!({"required": ["a"]}), json!({"required": ["b"]}));
        let keywords = json!([
            a, b, {"required": ["a", "c_d"]}, {"minProperties": 2}, {"oneOf": [a, b]}, {"anyOf": [a, b]}, {"not": {"required": ["c_d"]}},
            {"x-kubernetes-preserve-unknown-fields": true}, {"anyOf": [{"properties": {"b": {"maximum": 1, "maxLength": 1}}}, a]},
        ]);
        self.add_some(&mut schema, &keywords);
        if self.json_schema {
            let keywords = json!([
                {"additionalProperties": false}, {"additionalProperties": true}, {"additionalProperties": self.schema(0)},
                {"patternProperties": {"^e": self.schema(0)}}, {"propertyNames": {"maxLength": 1}}, {"unevaluatedProperties": false},
                {"dependentRequired": {"a": ["b"]}}, {"dependentSchemas": {"a": {"properties": {"b": self.schema(0)}}}},
                {"if": {"properties": {"a": self.schema(0)}}, "then": b, "else": {"maxProperties": 2}},
                {"allOf": [{"properties": {"e-f": self.schema(0)}}]},
            ]);
            self.add_some(&mut schema, &keywords);
        }
        schema
    }

    fn beyond_kubernetes(&mut self, mut schema: Value, depth: usize) -> Value {
        match self.rng.random_range(0..16) {
            0 => self.pick(&json!([{"$ref": "#/$defs/small"}, {"$ref": "#/$defs/a~1b"}, {"$ref": "#word"}, {"$ref": "#/$defs/tree"}, true, false, {}])),
            1 => json!({"anyOf": [schema, {"type": "null"}]}),
            2 => json!({"oneOf": [schema, self.schema(depth.saturating_sub(1))]}),
            3 => json!({"allOf": [schema, {"not": self.schema(0)}]}),
            4 => {
                schema["type"] = json!([schema["type"], "null"]);
                schema
            }
            5 => {
                schema.as_object_mut().unwrap().remove("type");
                schema
            }
            _ => schema,
        }
    }

    pub(super) fn value(&mut self, schema: &Value) -> Value {
        let anything = json!([null, true, 1, 2.5, "a", [], {}, {"a": 1}, {"a": {"b": 9}}, [1, 1]]);
        if self.rng.random_ratio(1, 14) {
            return self.pick(&anything);
        }
        let type_ = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default();
        if type_ == "object" || schema.get("properties").is_some() {
            let mut members = Map::new();
            for name in NAMES {
                let known = schema["properties"].get(name).or(schema.get("additionalProperties"));
                if self.rng.random_ratio(if known.is_some() { 7 } else { 1 }, 10) {
                    members.insert(name.to_owned(), self.value(known.unwrap_or(&Value::Null)));
                }
            }
            return members.into();
        }
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().find_map(|keyword| schema.get(keyword));
        match (type_, branches) {
            ("array", _) => (0..self.rng.random_range(0..4)).map(|_| self.value(&schema["items"])).collect(),
            ("string", _) => self.pick(&json!(["", "a", "ab", "ab", "abc", "éé", "a😀"])),
            ("integer", _) => self.pick(&json!([-2, 0, 1, 2, 2, 3, 4, 8.0])),
            ("number", _) => self.pick(&json!([-0.5, 0, 1, 1.5, 2, 2, 2.5, 4])),
            ("boolean", _) => self.rng.random::<bool>().into(),
            (_, Some(branches)) => {
                let branch = self.pick(branches);
                self.value(&branch)
            }
            _ => self.pick(&anything),
        }
    }

    /// The text with a character or two put in, taken out or repeated.
    pub(super) fn mutated(&mut self, text: &str) -> String {
        let alphabet: Vec<char> = "0019afAFgxXTZé-.:/@ %+=#[]\"()<>\n_".chars().collect();
        let mut chars: Vec<char> = text.chars().collect();
        for _ in 0..self.rng.random_range(1..3) {
            let (at, other) = (self.rng.random_range(0..=chars.len()), *alphabet.choose(&mut self.rng).unwrap());
            match (self.rng.random_range(0..4), chars.get(at).copied()) {
                (0, Some(_)) => _ = chars.remove(at),
                (1, Some(_)) => chars[at] = other,
                (2, Some(same)) => chars.insert(at, same),
                _ => chars.insert(at, other),
            }
        }
        chars.into_iter().collect()
    }

    /// A few pieces of regular expression, which need not make a valid one.
    pub(super) fn pattern(&mut self) -> String {
        let pieces = r"a A é 1 - . ^ $ | * + ? *? {2} {1,} {,2} {02} { } ] ( ) (a|b) (?i) (?s) (?m) (?i:a) (?-i) (?P<n>a) \w \W \d \s \S \b \B
            \A \z \pL \p{Lu} \P{Greek} \p{^L} \Q.*\E \Qa \x41 \x{e9} \101 \0 \1 \_ \< \n \Z [\w-.] [^\s] []a] [a-] [a&&b] [[a]] [--/] [\d-z]
            [[:upper:]] [[:^alpha:]] [b-a] [\b] [^\W1] [ (?=a)";
        let pieces: Vec<_> = pieces.split_whitespace().collect();
        (0..self.rng.random_range(1..5)).map(|_| *pieces.choose(&mut self.rng).unwrap()).collect()
    }
}
