//! What needs no API server to judge. `tests/stack/kinds/differential.rs` compares the rest with a real one.

use serde_json::{Map, json};

use super::*;
use crate::fuzz;

const DRAFT: &str = "https://json-schema.org/draft/2020-12/schema";

fn object(properties: &Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn with_rule(rule: &str) -> Value {
    json!({"x-kubernetes-validations": [{"rule": rule}]})
}

fn compiled(schema: Value) -> Schema {
    Schema::compile("schema.spec", schema).unwrap()
}

fn refusal(schema: Value) -> String {
    let problem = Schema::compile("schema.spec", schema).err().expect("the schema is refused");
    assert_eq!(problem.reason, Reason::InvalidSchema);
    problem.message
}

fn typed_spec(schema: &Schema) -> Value {
    let mut spec = json!({"properties": {"value": {"description": "Any."}}, "x-kubernetes-validations": []});
    schema.install(&mut spec, &["valueFrom"]);
    spec
}

/// Each definition uses the next one twice.
fn doubling(levels: usize, twice: impl Fn(&Value) -> Value) -> Value {
    let level = |n| (format!("d{n}"), twice(&json!({"$ref": format!("#/$defs/d{}", n + 1)})));
    let definitions: Map<_, _> = (0..levels).map(level).chain([(format!("d{levels}"), json!({}))]).collect();
    json!({"$defs": definitions, "$ref": "#/$defs/d0"})
}

#[test]
fn a_schema_may_nest_as_deep_as_a_value_and_no_deeper() {
    let nested = |levels| (1..levels).fold(json!({}), |inner, _| json!({"items": inner}));
    typed_spec(&compiled(nested(MAX_DEPTH)));
    assert!(refusal(nested(MAX_DEPTH + 1)).contains("more than 64 levels"));
}

#[test]
fn a_misfit_is_named_by_its_path_and_rule_and_never_by_its_value() {
    let leaks = json!({"x-kubernetes-validations": [{"rule": "false", "messageExpression": "self"}]});
    for (schema, why) in [
        (json!({"type": "number"}), r#"/a~1b is not of type "number""#),
        (json!({"const": "heat"}), r#"/a~1b is not what const allows: "heat""#),
        (json!({"maxLength": 2}), "/a~1b has too many characters (maxLength is 2)"),
        (json!({"format": "ipv4"}), "/a~1b is not of the format ipv4"),
        (with_rule("int(self) > 0"), "/a~1b fails the rule int(self) > 0: int cannot be applied to what it is given"),
        (leaks, "/a~1b fails the rule false"),
    ] {
        assert_eq!(compiled(object(&json!({"a/b": schema}))).check(&json!({"a/b": "hunter2"})), Err(why.into()));
    }
}

#[test]
fn what_cannot_be_enforced_is_refused_by_name() {
    for (schema, cause) in [
        (json!({"type": "thing"}), "/properties/a/type"),
        (json!({"maximun": 3}), "/properties/a/maximun"),
        (json!({"$dynamicRef": "#a"}), "/properties/a/$dynamicRef"),
        (json!({"$ref": "https://example.com/a.json"}), "another document"),
        (json!({"$ref": "#/$defs/absent"}), "leads to nothing"),
        (json!({"allOf": [{"$ref": "#/properties/a"}]}), "in a circle"),
        (json!({"pattern": "^(?!a)"}), "lookahead"),
        (json!({"type": "integer", "default": "a"}), "/properties/a/default"),
        (json!({"default": {}, "properties": {"a": {"$ref": "#/properties/a"}}}), "nested more than"),
        (with_rule("self +"), "not valid CEL"),
        (with_rule("self.getHours('Europe/Berlin') > 1"), "getHours"),
        (with_rule("Thing{a: 1} == self"), "message"),
        (with_rule(&vec!["1"; 4_000].join("+")), "nested more than"),
    ] {
        let why = refusal(object(&json!({"a": schema})));
        assert!(why.contains(cause), "{why}");
    }
}

#[test]
fn a_schema_that_was_accepted_is_served_without_what_cannot_be_enforced() {
    let schema = Schema::compile_accepted("schema.spec", &json!({"maximum": 3, "units": "celsius"})).unwrap();
    assert_eq!([3, 4].map(|value| schema.check(&value.into()).is_ok()), [true, false]);
}

#[test]
fn json_schema_keeps_its_meaning_where_the_api_server_would_be_wrong() {
    for (mut schema, fits, misfit) in [
        (json!({"multipleOf": 0.01}), json!(19.99), json!(19.995)),
        (json!({"type": "number", "enum": [1]}), json!(1.0), json!(1.5)),
        (json!({"format": "hostname"}), json!("my-host"), json!("my host")),
        (json!({"format": "duration"}), json!("P1Y"), json!("5m")),
        (json!({"format": "time"}), json!("08:30:00Z"), json!("noon")),
        (json!({"pattern": r"^\u00e9.{0,1200}$"}), json!("é!"), json!("e!")),
        (json!({"items": [{"type": "string"}], "additionalItems": false}), json!(["a"]), json!(["a", 1])),
        (json!({"prefixItems": [true], "unevaluatedItems": false}), json!([1]), json!([1, 2])),
        (json!({"dependencies": {"a": ["b"]}}), json!({"b": 1}), json!({"a": 1})),
        (
            json!({"$id": "https://example.com/a", "$ref": "b", "$defs": {"b": {"$id": "https://example.com/b", "maximum": 1}}}),
            json!(1),
            json!(2),
        ),
    ] {
        schema["$schema"] = DRAFT.into();
        let validator = compiled(schema.clone());
        assert_eq!((validator.check(&fits), validator.check(&misfit).is_ok()), (Ok(()), false), "{schema}");
    }
}

#[test]
fn a_generic_record_takes_only_the_defaults_that_it_cannot_do_without() {
    let mut schema = object(&json!({"a": {"default": 1}, "b": {"default": 2}, "n": {"type": "integer"}}));
    (schema["required"], schema["x-kubernetes-validations"]) = (json!(["a"]), json!([{"rule": "self.b == 2"}]));
    let (schema, mut generic, mut typed) = (compiled(schema), json!({"n": 3.0, "other": 4}), json!({"n": null}));
    assert_eq!((schema.admit_generic(&mut generic), schema.store(&mut typed)), (Ok(()), Ok(())));
    assert_eq!((generic, typed), (json!({"a": 1, "n": 3, "other": 4}), json!({"a": 1, "b": 2})));
}

#[test]
fn references_that_multiply_are_cut_short() {
    let tree = compiled(doubling(40, |next| object(&json!({"a": next, "b": next}))));
    assert!(typed_spec(&tree).to_string().len() < 1 << 20);
    assert_eq!(tree.store(&mut json!({"a": {"b": {}}})), Ok(()));
    assert!(tree.store(&mut json!({"b": {"b": {"c": 1}}})).unwrap_err().starts_with("/b/b/c is not a field"));
    assert!(refusal(doubling(25, |next| json!({"allOf": [next, next]}))).contains("too much work"));
}

#[test]
fn a_value_that_recurs_too_deep_or_a_rule_that_builds_too_much_is_refused() {
    let wrapped = (0..20).fold(json!({"$ref": "#"}), |inner, _| json!({"anyOf": [inner]}));
    let deep = (1..MAX_DEPTH).fold(json!([]), |inner, _| json!([inner]));
    assert!(compiled(json!({"items": wrapped})).check(&deep).unwrap_err().contains("too much work"));
    for rule in ["lists.range(9000000000).size() > 0", "self.replace('', self).size() > 0"] {
        assert!(compiled(with_rule(rule)).check(&"a".repeat(100_000).into()).unwrap_err().contains("too much work"));
    }
}

#[test]
fn a_crd_is_as_it_was_where_no_patch_reaches() {
    let list = json!({"type": "array", "description": "Days.", "maxItems": 7, "items": {"type": "string", "enum": ["mon"], "default": "mon"}});
    let expected = json!({"properties": {"value": list}, "x-kubernetes-validations": []});
    assert_eq!(typed_spec(&compiled(list)), expected);
}

#[test]
fn edits_that_would_change_stored_objects_are_breaking() {
    let edit = |old: Value, new: Value| breaking_edit(&object(&old), &object(&new), "");
    let list = |properties: Value| json!({"rooms": {"type": "array", "items": object(&properties)}});
    assert_eq!(edit(json!({"a": {}}), json!({"a": {"maximum": 3}, "b": object(&json!({"c": {}}))})), None);
    assert_eq!(edit(list(json!({"a": {}})), list(json!({}))).unwrap(), "the property /rooms/*/a is removed");
    assert_eq!(edit(json!({"a": {"default": 1}}), json!({"a": {"default": 2}})).unwrap(), "the default of /a changes");
    assert!(edit(json!({}), json!({"a": {"default": 2}})).unwrap().starts_with("/a is added with a default"));
    assert!(
        edit(json!({"a": {"type": "object"}}), json!({"a": object(&json!({}))})).unwrap().contains("no longer keep")
    );
    assert!(breaking_edit(&Value::Null, &object(&json!({})), "").unwrap().contains("no longer keep"));
}

#[test]
fn edits_are_judged_through_references() {
    let tree = |leaf: Value| json!({"$ref": "#/$defs/t", "$defs": {"t": object(&json!({"next": {"$ref": "#/$defs/t"}, "leaf": leaf}))}});
    let in_place = object(&json!({"next": {"$ref": "#"}, "leaf": {"default": 1}}));
    assert_eq!(breaking_edit(&in_place, &tree(json!({"default": 1.0})), ""), None);
    assert_eq!(breaking_edit(&in_place, &tree(json!({})), "").unwrap(), "the default of /leaf changes");
}

#[test]
fn fuzzed_patterns_and_rules_are_refused_or_evaluated() {
    fuzz::cases(150, |rng| {
        let pattern = fuzz::mutated_text(r"^(?i)\Q.\E[\w-.]{1,3}\pL\x41$", &["(", ")", r"\p{", r"\x{", "[:"], rng);
        let rule = fuzz::mutated_text("self.split('').all(c, c.charAt(0) != self.substring(1))", &["?", "(", ")"], rng);
        let usable =
            [json!({"pattern": pattern}), with_rule(&rule)].map(|schema| Schema::compile("schema.spec", schema));
        for schema in usable.iter().flatten() {
            drop((schema.check(&"é.a".into()), typed_spec(schema)));
        }
        usable.iter().any(Result::is_ok)
    });
}
