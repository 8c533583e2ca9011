//! What client-side `kubectl apply` sends: a new object, or a patch that merges the file, the file as it was last
//! applied, and the live object.

use serde_json::{Map, Value, json};

use crate::contract::parse_json;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The object with a copy of itself in an annotation, by which the next apply knows what to remove.
pub(super) fn annotated(object: &Value) -> Value {
    let mut object = object.clone();
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    object["metadata"]["annotations"] = annotations.into();
    object["metadata"]["annotations"][LAST_APPLIED] = format!("{object}\n").into();
    object
}

pub(super) fn creation(object: &Value) -> Value {
    let mut object = annotated(object);
    drop_nulls(&mut object);
    object
}

/// A JSON merge patch that sets what differs from the live object, and removes what the file no longer has.
pub(super) fn patch(object: &Value, live: &Value) -> Value {
    let last_applied = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let original = last_applied.and_then(|text| parse_json(text.as_bytes()).ok()).unwrap_or_else(|| json!({}));
    three_way(Some(&original), &annotated(object), Some(live)).unwrap_or_else(|| json!({}))
}

/// `None` if this field needs no patch.
fn three_way(original: Option<&Value>, modified: &Value, live: Option<&Value>) -> Option<Value> {
    match modified {
        Value::Null => (original != Some(modified)).then_some(Value::Null),
        Value::Object(members) => {
            let [before, now] = [original, live].map(|side| side.and_then(Value::as_object));
            let removed = before.into_iter().flat_map(Map::keys).filter(|name| !members.contains_key(*name));
            let changed = members.iter().filter_map(|(name, member)| {
                let [original, live] = [before, now].map(|side| side?.get(name));
                Some((name.clone(), three_way(original, member, live)?))
            });
            let patch: Map<_, _> = removed.map(|name| (name.clone(), Value::Null)).chain(changed).collect();
            (!patch.is_empty() || members.is_empty() && now.is_none()).then(|| patch.into())
        }
        _ => (live != Some(modified)).then(|| modified.clone()),
    }
}

/// To `kubectl apply` a null means that the field is not set. One that is an item of a list stays.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
