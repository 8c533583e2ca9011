//! Finds the target of a `$ref` within the schema that holds it.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::misfit::pointer_token;

/// Longer ones would let a small schema take much memory.
pub(super) const MAX_POINTER_BYTES: usize = 2048;

/// The JSON pointers of the subschemas that have names.
pub(super) struct References<'a> {
    root: &'a Value,
    /// By `$id`.
    resources: HashMap<&'a str, String>,
    /// By the pointer of their resource, and their name.
    anchors: HashMap<(String, &'a str), String>,
}

impl<'a> References<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        let mut references = Self { root, resources: HashMap::new(), anchors: HashMap::new() };
        references.collect(root, "", "");
        references
    }

    fn collect(&mut self, value: &'a Value, at: &str, resource: &str) {
        if at.len() > MAX_POINTER_BYTES {
            return;
        }
        let id = resource_id(value);
        let resource = if id.is_some() { at } else { resource };
        if let Some(id) = id {
            self.resources.entry(id).or_insert_with(|| at.to_owned());
        }
        if let Some(anchor) = value["$anchor"].as_str().or_else(|| value["$id"].as_str()?.strip_prefix('#')) {
            self.anchors.insert((resource.to_owned(), anchor), at.to_owned());
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            self.collect(member, &format!("{at}/{}", pointer_token(name)), resource);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.collect(item, &format!("{at}/{index}"), resource);
        }
    }

    /// The pointer and the schema that a `$ref` in the schema at `from` leads to.
    pub(super) fn resolve(&self, reference: &str, from: &str) -> Result<(String, &'a Value), &'static str> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let enclosing = self.enclosing_resource(from);
        let resource = if document.is_empty() {
            enclosing
        } else {
            let base = self.root.pointer(enclosing).and_then(resource_id).and_then(|id| id.rsplit_once('/'));
            let sibling = base.map(|(folder, _)| format!("{folder}/{document}"));
            let found = self.resources.get(document).or_else(|| self.resources.get(sibling.as_deref()?));
            found.ok_or("it leads to another document: copy that into $defs, and refer to it there")?.as_str()
        };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let pointer = if fragment.is_empty() || fragment.starts_with('/') {
            Some(format!("{resource}{fragment}"))
        } else {
            self.anchors.get(&(resource.to_owned(), fragment.as_ref())).cloned()
        };
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer).map(|schema| (pointer, schema)));
        target.ok_or("it leads to nothing in this schema")
    }

    fn enclosing_resource<'p>(&self, mut pointer: &'p str) -> &'p str {
        while self.root.pointer(pointer).and_then(resource_id).is_none()
            && let Some((parent, _)) = pointer.rsplit_once('/')
        {
            pointer = parent;
        }
        pointer
    }
}

fn resource_id(schema: &Value) -> Option<&str> {
    schema["$id"].as_str().map(|id| id.trim_end_matches('#')).filter(|id| !id.is_empty() && !id.starts_with('#'))
}
