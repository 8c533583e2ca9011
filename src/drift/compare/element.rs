//! The elements of a list, and what identifies each.

use std::borrow::Cow;

use serde_json::Value;

use super::rule;
use crate::drift::path::Path;
use crate::drift::value::{elements, sorted, text};

/// One element of either list.
pub(super) struct Element<'a> {
    pub(super) position: usize,
    pub(super) value: Cow<'a, Value>,
    pub(super) key: Option<String>,
}

impl Element<'_> {
    /// Its key, or else its content: a position would change whenever a neighbour came or went.
    pub(super) fn label(&self) -> String {
        let content = || text(&self.value).map_or_else(|| sorted(&self.value).to_string(), Cow::into_owned);
        self.key.clone().unwrap_or_else(content)
    }
}

pub(super) fn identify<'a>(path: &Path, list: &'a Value, fields: &[&str]) -> Vec<Element<'a>> {
    let element = |(position, value)| {
        let value = rule::normalise(path, value);
        let key = if rule::holds_rules(path) { rule::key(&value) } else { key(&value, fields) };
        Element { position, value, key }
    };
    elements(list).iter().enumerate().map(element).collect()
}

fn key(element: &Value, fields: &[&str]) -> Option<String> {
    let parts: Vec<_> = fields.iter().filter_map(|field| element.get(field)).map(text).collect::<Option<_>>()?;
    (!parts.is_empty()).then(|| parts.join(":"))
}
