//! What applying would do to one object, and how that is shown.

use std::collections::BTreeMap;

use serde::Serialize;

use super::rollout::Rollout;
use crate::api::ObjectName;
use crate::cli::exit::Exit;
use crate::cli::fields::{Field, summary};
use crate::cli::output::{or_none, sections, table};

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
    /// For a Fleet, the members that would change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rollout: Option<Rollout>,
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

impl Change {
    /// To an object that has no key.
    pub(super) fn of_object(
        kind: &str,
        ObjectName { namespace, name }: ObjectName,
        action: Action,
        fields: Vec<Field>,
    ) -> Self {
        Self { action, kind: kind.to_owned(), namespace, name, key: None, note: None, fields, rollout: None }
    }

    fn cells(&self, namespace: &str) -> [String; 4] {
        let elsewhere = !self.namespace.is_empty() && self.namespace != namespace;
        let prefix = if elsewhere { format!("{}:", self.namespace) } else { String::new() };
        let details = self.note.iter().cloned().chain((!self.fields.is_empty()).then(|| summary(&self.fields)));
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
    let rollouts = changes.iter().filter_map(|change| Some(change.rollout.as_ref()?.to_text(&change.name)));
    sections([table("ACTION OBJECT KEY CHANGE", rows)].into_iter().chain(rollouts).chain([counts.join(", ") + "\n"]))
}
