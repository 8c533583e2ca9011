//! What applying would do to one object, and how that is shown.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::cli::exit::Exit;
use crate::cli::output::{excerpt, or_none, sections, table};
use crate::lifecycle::Digest;

/// The most changed fields of one object that a table shows.
const FIELDS_SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Create,
    Adopt,
    Update,
    Replace,
    /// The object changes, and its key does not.
    Configure,
    Wait,
    Conflict,
    Stall,
    Unchanged,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Change {
    pub(super) action: Action,
    pub(super) kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) namespace: String,
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) note: Option<String>,
    /// In a Record's value; for `configure` and other objects, in the spec or data.
    pub(super) fields: Vec<Field>,
}

#[derive(Debug, PartialEq, Serialize)]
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

impl Action {
    pub(super) fn exit(self) -> Exit {
        match self {
            Self::Unchanged => Exit::Yes,
            Self::Conflict | Self::Stall => Exit::NeedsAPerson,
            _ => Exit::No,
        }
    }

    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Field {
    fn line(&self) -> String {
        let change = match [&self.from, &self.to].map(|side| side.as_ref().map(excerpt)) {
            [Some(from), Some(to)] => format!("{from} -> {to}"),
            [Some(from), None] => format!("{from} removed"),
            [None, to] => to.unwrap_or_default(),
        };
        if self.path.is_empty() { change } else { format!("{}: {change}", self.path) }
    }
}

impl Change {
    fn cells(&self, namespace: &str) -> [String; 4] {
        let elsewhere = !self.namespace.is_empty() && self.namespace != namespace;
        let prefix = if elsewhere { format!("{}:", self.namespace) } else { String::new() };
        let more =
            self.fields.len().checked_sub(FIELDS_SHOWN).filter(|more| *more > 0).map(|more| format!("{more} more"));
        let details =
            self.note.iter().cloned().chain(self.fields.iter().take(FIELDS_SHOWN).map(Field::line)).chain(more);
        let object = format!("{prefix}{}/{}", self.kind.to_lowercase(), self.name);
        [self.action.word(), object, or_none(self.key.as_ref()), details.collect::<Vec<_>>().join("; ")]
    }
}

pub(super) fn to_text(changes: &[Change], namespace: &str) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for change in changes {
        *counts.entry(change.action).or_default() += 1;
    }
    let counts: Vec<_> = counts.into_iter().map(|(action, count)| format!("{}: {count}", action.word())).collect();
    let rows = changes.iter().filter(|change| change.action != Action::Unchanged).map(|change| change.cells(namespace));
    sections([table("ACTION OBJECT KEY CHANGE", rows), counts.join(", ") + "\n"])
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
