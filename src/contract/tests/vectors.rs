//! The cases that show that Cotal's clients and this crate build and read the same keys.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::contract::{
    BucketName, Form, Grammar, KeyError, Kind, KindError, Qualifier, Registry, canonical_json, digest,
    observed_spec_revision,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Vectors {
    third_party_kinds: Vec<ThirdPartyKind>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct ThirdPartyKind {
    name: String,
    form: Form,
    qualifiers: Vec<Grammar>,
}

#[derive(Deserialize)]
struct Case {
    id: String,
    #[serde(flatten)]
    operation: Operation,
    expect: Value,
}

#[derive(Deserialize)]
#[serde(tag = "op", content = "input", rename_all = "camelCase")]
enum Operation {
    Bucket { space: String },
    Build { kind: String, form: Form, qualifiers: Vec<String> },
    Parse { key: String },
    KindName { name: String },
    CallerReadable { kind: String },
    StatusValue { json: String },
    Canonical { json: String },
}

#[test]
fn every_vector_of_the_contract_holds() {
    let vectors: Vectors = serde_json::from_str(include_str!("../../../tests/data/record-keys.json")).unwrap();
    let mut registry = Registry::core();
    for ThirdPartyKind { name, form, qualifiers } in vectors.third_party_kinds {
        let qualifiers = qualifiers.into_iter().enumerate().map(|(n, grammar)| Qualifier::new(n.to_string(), grammar));
        registry.register(Kind::third_party(&name, form, qualifiers).unwrap()).unwrap();
    }
    assert_eq!(vectors.cases.len(), 77);
    for Case { id, operation, expect } in vectors.cases {
        assert_eq!(run(&registry, operation), expect, "{id}");
    }
}

fn run(registry: &Registry, operation: Operation) -> Value {
    match operation {
        Operation::Bucket { space } => json!({"bucket": BucketName::for_space(&space).as_str()}),
        Operation::Build { kind, form, qualifiers } => match build(registry.grammars(&kind), form, &qualifiers) {
            Ok(keys) => keys.into(),
            Err(KeyError::Token { .. }) => json!({"error": "token"}),
            Err(KeyError::Arity { .. }) => json!({"error": "arity"}),
            Err(KeyError::Form { .. }) => json!({"error": "form"}),
            Err(error) => panic!("{error}"),
        },
        Operation::Parse { key } => json!(
            registry
                .parse(&key)
                .map(|key| json!({"kind": key.kind.token(), "qualifiers": key.qualifiers, "part": key.part}))
        ),
        Operation::KindName { name } => match Kind::split(&name, &[]) {
            Ok(kind) => json!({"token": kind.token()}),
            Err(KindError::Name(_)) => json!({"error": "token"}),
            Err(KindError::Reserved(_)) => json!({"error": "reserved"}),
            Err(error) => panic!("{error}"),
        },
        Operation::CallerReadable { kind } => json!({"readable": registry.caller_readable(&kind)}),
        Operation::StatusValue { json } => {
            json!({"valid": observed_spec_revision(&serde_json::from_str(&json).unwrap()).is_ok()})
        }
        Operation::Canonical { json } => match serde_json::from_str(&json) {
            Ok(value) => json!({"canonical": canonical_json(&value).unwrap(), "sha256": digest(&value).unwrap()}),
            Err(_) => json!({"error": "not-i-json"}),
        },
    }
}

fn build(grammars: &[Kind], form: Form, qualifiers: &[String]) -> Result<Map<String, Value>, KeyError> {
    let key = grammars.iter().find(|kind| kind.form() == form).unwrap_or(&grammars[0]).key(qualifiers)?;
    form.parts().iter().map(|&part| Ok((part.to_string(), key.part(part)?.into()))).collect()
}
