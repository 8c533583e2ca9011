//! Makes a Record's value from `value`, `valueFrom` and its bindings.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::object::RecordObject;
use crate::api::v1alpha1::{Binding, BoundValue, ConfigMapKeyRef, StatusRef};
use crate::api::{Problem, Reason};
use crate::contract::{RESERVED_NAME, parse_json};
use crate::json::{MAX_DEPTH, depth};
use crate::lifecycle::Digest;

/// Without it, 64 bindings to one large source would be built and hashed only to be refused.
const MAX_BOUND_BYTES: usize = 1 << 20;

/// Where a value's parts come from: the operator's caches, or what the command line has read.
pub(crate) trait Sources {
    fn document(&self, key: &ConfigMapKeyRef) -> Result<Arc<Value>, Problem>;
    fn text(&self, key: &ConfigMapKeyRef) -> Result<String, Problem>;
    /// The whole `status.value` of another Record.
    fn status(&self, of: &StatusRef) -> Option<&Value>;
}

pub(crate) struct Composed {
    pub(crate) value: Value,
    pub(crate) bindings: Vec<BoundValue>,
}

pub(crate) fn compose(object: &RecordObject, sources: &impl Sources) -> Result<Composed, Problem> {
    let unreadable =
        |error| Problem::new(Reason::InvalidValue, format!("the value is too deep or cannot be read: {error}"));
    let own = object.value.as_deref().map(|text| parse_json(text.as_bytes())).transpose().map_err(unreadable)?;
    let mut value = match &object.spec.value_from {
        None => own.unwrap_or_else(|| Map::new().into()),
        Some(from) => {
            let mut document = Arc::unwrap_or_clone(sources.document(&from.config_map_key_ref)?);
            if let Some(own) = &own {
                json_patch::merge(&mut document, own);
            }
            document
        }
    };
    let (mut bindings, mut bound_bytes) = (Vec::new(), 0);
    for binding in &object.spec.bindings {
        let bound = resolve(binding, sources)?;
        bound_bytes += bound.as_str().map_or_else(|| bound.to_string().len(), str::len);
        if bound_bytes > MAX_BOUND_BYTES {
            let message = format!("the bindings copy more than {MAX_BOUND_BYTES} bytes: bind less");
            return Err(Problem::new(Reason::ValueTooLarge, message));
        }
        bindings.push(BoundValue { path: binding.path.clone(), digest: Digest::of(&bound).to_string() });
        *slot_at(&mut value, &binding.path).ok_or_else(|| {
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

fn resolve(binding: &Binding, sources: &impl Sources) -> Result<Value, Problem> {
    match (&binding.record_ref, &binding.config_map_key_ref) {
        (Some(from), _) => {
            sources.status(from).and_then(|status| status.pointer(&from.path)).cloned().ok_or_else(|| {
                let message = format!(
                    "it is bound to {} in the status of {}, which is not there yet",
                    from.path, from.record.name
                );
                Problem::new(Reason::DependencyNotReady, message)
            })
        }
        (None, Some(key)) => sources.text(key).map(Value::String),
        (None, None) => {
            Err(Problem::new(Reason::InvalidValue, format!("the binding to {} names no source", binding.path)))
        }
    }
}

/// The value at a JSON pointer, with the objects on the way made as needed.
fn slot_at<'a>(root: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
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

pub(crate) fn missing_source(key: &ConfigMapKeyRef, config_map_exists: bool) -> Problem {
    let ConfigMapKeyRef { name, key } = key;
    let what = if config_map_exists { format!("has no key {key} under data") } else { "does not exist".to_owned() };
    Problem::new(Reason::SourceNotFound, format!("the ConfigMap {name} {what}: create it"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::document::parse_document;
    use crate::fuzz;

    fn parse(text: &str) -> Result<Value, Problem> {
        parse_document(&ConfigMapKeyRef { name: "ring".into(), key: "value".into() }, text)
    }

    /// Every source holds this.
    impl Sources for Value {
        fn document(&self, _: &ConfigMapKeyRef) -> Result<Arc<Value>, Problem> {
            Ok(Arc::new(self.clone()))
        }

        fn text(&self, _: &ConfigMapKeyRef) -> Result<String, Problem> {
            Ok(self.to_string())
        }

        fn status(&self, _: &StatusRef) -> Option<&Value> {
            Some(self)
        }
    }

    #[test]
    fn bindings_copy_no_more_than_the_limit_whatever_they_are_bound_to() {
        let status = json!({"list": ["x".repeat(60_000)]});
        let bind = |count: usize, source: &Value| {
            let binding = |n| {
                let mut binding = source.clone();
                binding["path"] = format!("/{n}").into();
                binding
            };
            let spec = json!({"spaceRef": {"name": "demo"}, "kind": "a.b", "bindings": (0..count).map(binding).collect::<Value>()});
            let object = serde_json::from_str(&json!({"metadata": {}, "spec": spec}).to_string()).unwrap();
            let (object, _) = RecordObject::decode(object, RecordObject::GENERIC, None).unwrap();
            compose(&object, &status).err().map(|problem| problem.reason)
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
            if let Some(slot) = slot_at(&mut value, &pointer) {
                *slot = json!("bound");
            }
            assert_eq!(parse_json(value.to_string().as_bytes()).unwrap(), value, "{pointer}");
            true
        });
    }

    #[test]
    fn a_pointer_makes_objects_and_follows_lists_but_replaces_no_scalar_on_the_way() {
        let mut value = json!({"list": [{"a": 1}], "n": 1});
        *slot_at(&mut value, "/x~1y/0").unwrap() = json!(true);
        *slot_at(&mut value, "/list/0/a").unwrap() = json!(2);
        assert_eq!(value, json!({"list": [{"a": 2}], "n": 1, "x/y": {"0": true}}));
        assert!(slot_at(&mut value, "/n/deeper").is_none());
        assert!(slot_at(&mut value, "/list/1").is_none());
    }
}
