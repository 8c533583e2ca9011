//! Whether an edit of a RecordKind may be accepted while it has Records.

use std::sync::Arc;

use serde_json::Value;

use super::admission::admit;
use super::definition::Definition;
use super::object::RecordObject;
use super::sources::ValueSources;
use super::value::compose;
use crate::api::v1alpha1::RecordKindSpec;
use crate::api::{Problem, Reason, annotation};
use crate::schema::breaking_edit;

pub(crate) struct KindEdit<'a> {
    pub(crate) name: &'a str,
    /// The spec that is in force.
    pub(crate) old: Option<&'a RecordKindSpec>,
    pub(crate) new: &'a RecordKindSpec,
    /// The `metadata.generation` of the new spec.
    pub(crate) generation: i64,
    /// The value of `splitkey.dev/force-schema`.
    pub(crate) forced: Option<&'a str>,
    pub(crate) records: &'a [Arc<RecordObject>],
}

fn value_schema(spec: &RecordKindSpec) -> Option<&Value> {
    spec.schema.as_ref()?.spec.as_ref()
}

impl KindEdit<'_> {
    /// Whether [`check`](Self::check) looks at the Records' values, and so needs their sources.
    pub(crate) fn checks_values(&self) -> bool {
        self.old.is_some_and(|old| value_schema(old) != value_schema(self.new))
            && self.forced != Some(&self.generation.to_string())
    }

    pub(crate) fn check(&self, sources: &ValueSources) -> Result<(), Problem> {
        let (new, count) = (self.new, self.records.len());
        let definition = Definition::new(self.name, new)?;
        let Some(old) = self.old.filter(|old| *old != new && count > 0) else { return Ok(()) };
        if (&old.qualifiers, old.split) != (&new.qualifiers, new.split) {
            let message = format!(
                "qualifiers and split cannot change while Records exist ({count} do): undo the edit, or use a new kind"
            );
            return Err(Problem::new(Reason::GrammarInUse, message));
        }
        let typed = self.records.iter().filter(|record| record.id.resource() != RecordObject::GENERIC).count();
        if old.resource != new.resource && typed > 0 {
            let message =
                format!("resource cannot change while objects of it exist ({typed} do): undo the edit, or delete them");
            return Err(Problem::new(Reason::ResourceInUse, message));
        }
        let Some(harm) = self.checks_values().then(|| self.harm(old, &definition, sources)).flatten() else {
            return Ok(());
        };
        let remedy = format!("undo the edit, or annotate with {}={}", annotation::FORCE_SCHEMA, self.generation);
        Err(Problem::new(Reason::BreakingSchema, format!("{harm}. The last good schema stays in force: {remedy}")))
    }

    /// What the new schema would do to existing Records.
    fn harm(&self, old: &RecordKindSpec, new: &Definition, sources: &ValueSources) -> Option<String> {
        let old_definition = Definition::accepted(self.name, old).ok();
        for record in self.records.iter().filter(|record| !record.spec.observe_only) {
            let Ok(value) = compose(record, sources).map(|composed| composed.value) else { continue };
            let fits = |kind| admit(kind, record, &mut value.clone(), sources, &sources.secrets)?.verdict;
            if let (Ok(()), Err(misfit)) = (fits(old_definition.as_ref()), fits(Some(new))) {
                return Some(format!("for {} {misfit}", record.id));
            }
        }
        // Generic Records are neither pruned nor defaulted, so a first schema changes nothing that they store.
        let before = value_schema(old).or(old.resource.as_ref().map(|_| &Value::Null))?;
        breaking_edit(before, value_schema(self.new)?, "")
    }
}
