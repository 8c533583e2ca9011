//! The fields in which two values differ.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::output::excerpt;
use crate::lifecycle::Digest;

/// The most changed fields that one cell of a table shows.
const FIELDS_SHOWN: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Field {
    /// A JSON pointer.
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Value>,
}

/// The members that differ, however deep. A list counts as one value.
pub(super) fn fields(from: Option<&Value>, to: Option<&Value>) -> Vec<Field> {
    fn walk(path: String, from: Option<&Value>, to: Option<&Value>, found: &mut Vec<Field>) {
        if let (Some(Value::Object(from)), Some(Value::Object(to))) = (from, to) {
            for name in from.keys().chain(to.keys()).collect::<BTreeSet<_>>() {
                let token = json_patch::jsonptr::Token::new(name);
                walk(format!("{path}/{}", token.encoded()), from.get(name), to.get(name), found);
            }
        } else if from.map(Digest::of) != to.map(Digest::of) {
            found.push(Field { path, from: from.cloned(), to: to.cloned() });
        }
    }
    let mut found = Vec::new();
    walk(String::new(), from, to, &mut found);
    found
}

impl Field {
    /// The same field, as one of the document `name`.
    pub(super) fn within(self, name: &str) -> Self {
        Self { path: format!("{name}{}", self.path), ..self }
    }

    pub(super) fn line(&self) -> String {
        let change = match [&self.from, &self.to].map(|side| side.as_ref().map(excerpt)) {
            [Some(from), Some(to)] => format!("{from} -> {to}"),
            [Some(from), None] => format!("{from} removed"),
            [None, to] => to.unwrap_or_default(),
        };
        if self.path.is_empty() { change } else { format!("{}: {change}", self.path) }
    }
}

/// The first of these fields, for one cell.
pub(super) fn summary(fields: &[Field]) -> String {
    let more = fields.len().checked_sub(FIELDS_SHOWN).filter(|more| *more > 0).map(|more| format!("{more} more"));
    fields.iter().take(FIELDS_SHOWN).map(Field::line).chain(more).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_members_that_differ_as_parsed_are_listed() {
        let from = json!({"same": 1.0, "a/b": {"n": 1}, "gone": null, "list": [1]});
        let to = json!({"same": 1, "a/b": {"n": 2}, "new": true, "list": [1, 2]});
        let lines: Vec<_> = fields(Some(&from), Some(&to)).iter().map(Field::line).collect();
        assert_eq!(lines, ["/a~1b/n: 1 -> 2", "/gone: null removed", "/list: [1] -> [1,2]", "/new: true"]);
    }
}
