//! Makes a Record's value from its Fleet or `valueFrom`, its `value` and its bindings.

use serde_json::{Map, Value};

use super::object::RecordObject;
use super::sources::ValueSources;
use crate::api::v1alpha1::{Binding, BoundValue, StatusRef};
use crate::api::{Problem, Reason};
use crate::contract::{RESERVED_NAME, parse_json};
use crate::json::{MAX_DEPTH, depth};
use crate::lifecycle::Digest;

/// Without it, 64 bindings to one large source would be built and hashed only to be refused.
const MAX_BOUND_BYTES: usize = 1 << 20;

pub(crate) struct Composed {
    pub(crate) value: Value,
    pub(crate) bindings: Vec<BoundValue>,
}

pub(crate) fn compose(object: &RecordObject, sources: &ValueSources) -> Result<Composed, Problem> {
    let unreadable =
        |error| Problem::new(Reason::InvalidValue, format!("the value is too deep or cannot be read: {error}"));
    let own = object.value.as_deref().map(|text| parse_json(text.as_bytes())).transpose().map_err(unreadable)?;
    let base = match (sources.fleet(object), &object.spec.value_from) {
        (Some(fleet), _) => Some(fleet?.value_for(&object.labels)),
        (None, Some(from)) => Some(sources.document(object, &from.config_map_key_ref)?.parse()),
        (None, None) => None,
    };
    let mut value = match (base.transpose().map_err(unreadable)?, own) {
        (Some(mut base), Some(own)) => {
            json_patch::merge(&mut base, &own);
            base
        }
        (base, own) => base.or(own).unwrap_or_else(|| Map::new().into()),
    };
    let (mut bindings, mut bound_bytes) = (Vec::new(), 0);
    for binding in &object.spec.bindings {
        let bound = resolve(object, binding, sources)?;
        bound_bytes += bound.as_str().map_or_else(|| bound.to_string().len(), str::len);
        if bound_bytes > MAX_BOUND_BYTES {
            let message = format!("the bindings copy more than {MAX_BOUND_BYTES} bytes: bind less");
            return Err(Problem::new(Reason::ValueTooLarge, message));
        }
        bindings.push(BoundValue { path: binding.path.clone(), digest: Digest::of(&bound).to_string() });
        *member_at(&mut value, &binding.path).ok_or_else(|| {
            let message =
                format!("the binding to {} leads through a scalar or a reserved name: change its path", binding.path);
            Problem::new(Reason::InvalidValue, message)
        })? = bound;
    }
    if depth(&value) > MAX_DEPTH { Err(too_deep()) } else { Ok(Composed { value, bindings }) }
}

fn too_deep() -> Problem {
    Problem::new(Reason::InvalidValue, format!("the value is nested more than {MAX_DEPTH} levels deep: flatten it"))
}

fn resolve(object: &RecordObject, binding: &Binding, sources: &ValueSources) -> Result<Value, Problem> {
    match (&binding.record_ref, &binding.config_map_key_ref) {
        (Some(StatusRef { record, path }), _) => {
            let status = sources.status(object, record).and_then(|status| status.parse().ok());
            status.and_then(|mut status| status.pointer_mut(path).map(Value::take)).ok_or_else(|| {
                let message = format!("it is bound to {path} in the status of {}, which is not there yet", record.name);
                Problem::new(Reason::DependencyNotReady, message)
            })
        }
        (None, Some(key)) => sources.text(object, key).map(Value::from),
        (None, None) => {
            Err(Problem::new(Reason::InvalidValue, format!("the binding to {} names no source", binding.path)))
        }
    }
}

/// The value at a JSON pointer, with the objects on the way made as needed.
pub(super) fn member_at<'a>(root: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    json_patch::jsonptr::Pointer::parse(pointer).ok()?.tokens().try_fold(root, |parent, token| {
        if parent.is_null() {
            *parent = Map::new().into();
        }
        match parent {
            _ if token.decoded() == RESERVED_NAME => None,
            Value::Object(members) => Some(members.entry(token.decoded()).or_insert(Value::Null)),
            Value::Array(items) => items.get_mut(token.decoded().parse::<usize>().ok()?),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::ObjectName;
    use crate::api::v1alpha1::ConfigMapKeyRef;
    use crate::document::parse_document;
    use crate::fuzz;
    use crate::json::JsonText;
    use crate::lifecycle::RecordId;

    fn parse(text: &str) -> Result<Value, Problem> {
        parse_document(&ConfigMapKeyRef { name: "ring".into(), key: "value".into() }, text)
    }

    #[test]
    fn bindings_copy_no_more_than_the_limit_whatever_they_are_bound_to() {
        let status = json!({"list": ["x".repeat(60_000)]});
        let config_map: k8s_openapi::api::core::v1::ConfigMap =
            serde_json::from_value(json!({"data": {"b": status.to_string()}})).unwrap();
        let sources = ValueSources {
            config_maps: [(ObjectName::new("", "a"), std::sync::Arc::new(config_map.into()))].into(),
            statuses: [(RecordId::new("Record", "", "a"), JsonText::of(&status))].into(),
            ..ValueSources::default()
        };
        let bind = |count: usize, source: &Value| {
            let binding = |n| {
                let mut binding = source.clone();
                binding["path"] = format!("/{n}").into();
                binding
            };
            let spec = json!({"spaceRef": {"name": "demo"}, "kind": "a.b", "bindings": (0..count).map(binding).collect::<Value>()});
            let object = serde_json::from_str(&json!({"metadata": {}, "spec": spec}).to_string()).unwrap();
            let (object, _) = RecordObject::decode(object, RecordObject::GENERIC, None).unwrap();
            compose(&object, &sources).err().map(|problem| problem.reason)
        };
        for source in [
            json!({"recordRef": {"name": "a", "path": "/list"}}),
            json!({"configMapKeyRef": {"name": "a", "key": "b"}}),
        ] {
            assert_eq!([bind(17, &source), bind(18, &source)], [None, Some(Reason::ValueTooLarge)]);
        }
    }

    #[test]
    fn fuzzed_documents_and_pointers_give_a_value_that_reads_back_the_same() {
        let valid =
            "base: &a {target: 21.5, 'on': [1, no, ~]}\nhall:\n  <<: *a\n  note: |\n    é\nlist: [{a: 1}, *a]\n";
        fuzz::cases(2_000, |rng| {
            let Ok(mut value) = parse(&fuzz::mutated_text(valid, &["&a ", "*a", "!!", RESERVED_NAME], rng)) else {
                return false;
            };
            let pointer = fuzz::mutated_text("/list/1/on/x~1y", &["~", "~0", "/-", &format!("/{RESERVED_NAME}/")], rng);
            if let Some(slot) = member_at(&mut value, &pointer) {
                *slot = json!("bound");
            }
            assert_eq!(parse_json(value.to_string().as_bytes()).unwrap(), value, "{pointer}");
            true
        });
    }

    #[test]
    fn a_pointer_makes_objects_and_follows_lists_but_replaces_no_scalar_on_the_way() {
        let mut value = json!({"list": [{"a": 1}], "n": 1});
        *member_at(&mut value, "/x~1y/0").unwrap() = json!(true);
        *member_at(&mut value, "/list/0/a").unwrap() = json!(2);
        assert_eq!(value, json!({"list": [{"a": 2}], "n": 1, "x/y": {"0": true}}));
        assert!(member_at(&mut value, "/n/deeper").is_none());
        assert!(member_at(&mut value, "/list/1").is_none());
    }
}
