//! Which layer set each field of a Record's value.

use std::collections::BTreeMap;

use json_patch::jsonptr::Token;
use serde_json::Value;

use super::object::RecordObject;
use super::sources::ValueSources;
use crate::contract::parse_json;

/// The layers of one value, and for each field the last of them that named it. A list counts as one field.
#[derive(Default)]
pub(crate) struct Origins {
    layers: Vec<String>,
    /// By JSON pointer.
    fields: BTreeMap<String, usize>,
}

impl Origins {
    /// A source that cannot be read is left out.
    pub(crate) fn of(object: &RecordObject, sources: &ValueSources) -> Self {
        let mut origins = Self::default();
        let content = sources.fleet(object).and_then(Result::ok);
        for layer in content.iter().flat_map(|it| it.layers()).filter(|layer| layer.applies_to(&object.labels)) {
            origins.add(format!("the Fleet's {}", layer.name), "", layer.value.parse().ok());
        }
        if let Some(key) = object.spec.value_from.as_ref().map(|from| &from.config_map_key_ref) {
            let document = sources.document(object, key).ok().and_then(|document| document.parse().ok());
            origins.add(format!("the ConfigMap {}", key.name), "", document);
        }
        let own = object.value.as_ref().and_then(|text| parse_json(text.as_bytes()).ok());
        origins.add("its own value".to_owned(), "", own);
        for binding in &object.spec.bindings {
            origins.add(format!("the binding to {}", binding.path), &binding.path, Some(Value::Null));
        }
        for secret in sources.secret_bindings(object) {
            origins.add(format!("the Secret {}", secret.secret_key_ref.name), &secret.path, Some(Value::Null));
        }
        origins
    }

    fn add(&mut self, layer: String, pointer: &str, patch: Option<Value>) {
        self.layers.push(layer);
        if let Some(patch) = patch {
            self.merge(pointer.to_owned(), &patch);
        }
    }

    fn merge(&mut self, pointer: String, patch: &Value) {
        match patch.as_object() {
            Some(members) if !members.is_empty() => {
                self.fields.remove(&pointer);
                for (name, member) in members {
                    self.merge(format!("{pointer}/{}", Token::new(name).encoded()), member);
                }
            }
            // An empty patch leaves an object as it is.
            Some(_) if self.within(&pointer).next().is_some() => {}
            _ => {
                let replaced: Vec<_> = self.within(&pointer).map(|(inner, _)| inner.clone()).collect();
                for inner in replaced {
                    self.fields.remove(&inner);
                }
                self.fields.insert(pointer, self.layers.len() - 1);
            }
        }
    }

    fn within(&self, path: &str) -> impl Iterator<Item = (&String, &usize)> {
        // `0` is the character after `/`.
        self.fields.range(format!("{path}/")..format!("{path}0"))
    }

    /// The layer that set this field or one around it, or else the last that set one within it.
    pub(crate) fn layer_at(&self, path: &str) -> Option<&str> {
        let around = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]).rev();
        let set = around.into_iter().find_map(|path| self.fields.get(path));
        let layer = set.or_else(|| self.within(path).map(|(_, layer)| layer).max())?;
        self.layers.get(*layer).map(String::as_str)
    }

    /// Every field that some layer set or removed.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }
}

/// The layer of the field that a validation message is about. Such a message has `: <pointer> <what is wrong>`.
pub(super) fn layer_named_in(message: &str, object: &RecordObject, sources: &ValueSources) -> Option<String> {
    let (origins, about) = (Origins::of(object, sources), &message[message.find(": /")? + 2..]);
    // A name may hold spaces, so each space may be the end of the pointer.
    let mut candidates = about.match_indices(' ').map(|(end, _)| &about[..end]);
    candidates.find_map(|path| origins.layer_at(path)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_belongs_to_the_last_layer_that_named_it() {
        let mut origins = Origins::default();
        origins.add("base".into(), "", Some(json!({"a": {"x": 1, "y": 2}, "a0": 1, "b": 1, "c": {"x": 1}, "l": [1]})));
        origins.add("patch".into(), "", Some(json!({"a": {"y": null}, "b": {"x": 1}, "c": {}, "d/e": 1})));
        let layers =
            ["/a/x", "/a/y", "/a", "/a0", "/b/x", "/b/y", "/c/x", "/l/0", "/d~1e"].map(|path| origins.layer_at(path));
        let [base, patch] = [Some("base"), Some("patch")];
        assert_eq!(layers, [base, patch, patch, base, patch, None, base, base, patch]);
    }
}
