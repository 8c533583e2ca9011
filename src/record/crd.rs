//! The typed CRD of a RecordKind: the Record CRD, with that kind's qualifiers and value.

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use crate::api::v1alpha1::{PrinterColumn, QualifierGrammar, Record, RecordKindSpec, TypedResource};
use crate::api::{self, TYPED_GROUP};
use crate::contract::Grammar;
use crate::lifecycle::Digest;
use crate::schema::Schema;

/// Selects the CRDs that splitkey made.
pub(crate) const SELECTOR: &str = "splitkey.dev/typed-resource=true";
/// The annotation that names a CRD's RecordKind. There is no ownerReference, whose cascade would delete every object.
pub(crate) const MADE_FOR: &str = "splitkey.dev/record-kind";
/// The annotation that says what was asked of the API server, which adds defaults of its own.
pub(crate) const DIGEST: &str = "splitkey.dev/digest";
/// The fields of a spec with which its `value` is only a part of the final value.
const LAYERS: [&str; 4] = ["valueFrom", "fleetRef", "bindings", "secrets"];

pub(crate) fn name(resource: &TypedResource) -> String {
    format!("{}.{TYPED_GROUP}", resource.plural)
}

pub(crate) fn build(kind: &str, spec: &RecordKindSpec, resource: &TypedResource) -> Value {
    let mut crd = json!(api::schema::finish(Record::crd()));
    let names = json!({
        "kind": resource.kind, "plural": resource.plural, "singular": resource.kind.to_lowercase(), "categories": ["splitkey"],
    });
    (crd["spec"]["group"], crd["spec"]["names"]) = (TYPED_GROUP.into(), names);
    let version = &mut crd["spec"]["versions"][0];
    retain(&mut version["selectableFields"], |field| field["jsonPath"] != ".spec.kind");
    if let Some(columns) = version["additionalPrinterColumns"].as_array_mut() {
        let age = columns.pop();
        // The API server drops a priority of 0, and the CRD would then not read back as it was written.
        let chosen =
            |it: &PrinterColumn| json!(PrinterColumn { priority: it.priority.filter(|n| *n > 0), ..it.clone() });
        columns.extend(spec.printer_columns.iter().map(chosen).chain(age));
    }

    let root = &mut version["schema"]["openAPIV3Schema"];
    root["description"] = format!("A {} is a Record of the kind {kind}.", resource.kind).into();
    let typed = &mut root["properties"]["spec"];
    retain(&mut typed["required"], |name| name != "kind");
    let qualifiers = qualifiers(spec);
    if let (Some(required), true) = (typed["required"].as_array_mut(), qualifiers.get("required").is_some()) {
        required.push("qualifiers".into());
    }
    let fields = &mut typed["properties"];
    fields.as_object_mut().map(|fields| fields.remove("kind"));
    fields["qualifiers"] = qualifiers;
    let schema = spec.schema.as_ref().and_then(|schemas| schemas.spec.as_ref());
    // A kind whose schema cannot be read at all has no definition, and its objects are not served.
    if let Some(Ok(schema)) = schema.map(|schema| Schema::compile_accepted("schema.spec", schema)) {
        schema.install(typed, &LAYERS);
    }

    let (label, value) = SELECTOR.split_once('=').unwrap_or_default();
    let annotations = json!({ MADE_FOR: kind, DIGEST: Digest::of(&crd["spec"]).to_string() });
    crd["metadata"] = json!({ "name": name(resource), "labels": { label: value }, "annotations": annotations });
    crd
}

fn retain(list: &mut Value, keep: impl Fn(&Value) -> bool) {
    list.as_array_mut().into_iter().for_each(|items| items.retain(&keep));
}

fn qualifiers(spec: &RecordKindSpec) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for qualifier in &spec.qualifiers {
        let description = if qualifier.from_instance_id {
            "Filled with the instance id. Give it only with observeOnly.".to_owned()
        } else {
            required.push(&qualifier.name);
            format!("Takes {}.", Grammar::from(qualifier.grammar).description())
        };
        let property = json!({ "type": "string", "maxLength": 64, "pattern": pattern(qualifier.grammar), "description": description });
        properties.insert(qualifier.name.clone(), property);
    }
    let mut schema = json!({ "type": "object", "description": "The parts of the key. A change is a replacement.", });
    // The API server drops an empty map, and the CRD would then not read back as it was written.
    if !properties.is_empty() {
        schema["properties"] = properties.into();
    }
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

fn pattern(grammar: QualifierGrammar) -> &'static str {
    match grammar {
        QualifierGrammar::Id => "^[A-Za-z0-9_-]+$",
        QualifierGrammar::Ep => api::schema::DOTTED_NAME,
        QualifierGrammar::Own => "^[A-Za-z0-9_]+$",
        QualifierGrammar::Uid => "^[a-z0-9]{26,32}$",
        QualifierGrammar::Pool => "^[a-z0-9-]{1,32}$",
        QualifierGrammar::Hex => "^[0-9a-f]{64}$",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pattern_accepts_what_its_grammar_does() {
        use QualifierGrammar::{Ep, Hex, Id, Own, Pool, Uid};
        let long = [25, 26, 32, 33, 64].map(|length| "a".repeat(length));
        let samples = ["", "a", "A", "a-b", "-a", "a_b", "a.b", "a..b", "a-.b", "a b", "é"].into_iter();
        for sample in samples.chain(long.iter().map(String::as_str)) {
            for grammar in [Id, Ep, Own, Uid, Pool, Hex] {
                let matches = regex::Regex::new(pattern(grammar)).unwrap().is_match(sample);
                assert_eq!(matches, Grammar::from(grammar).accepts(sample), "{grammar:?} on {sample:?}");
            }
        }
    }
}
