//! Whether an edit of a RecordKind may be accepted while it has Records.

use serde_json::Value;

use super::admission::admit;
use super::definition::Definition;
use super::object::RecordObject;
use super::sources::ValueSources;
use super::value::compose;
use crate::api::v1alpha1::RecordKindSpec;
use crate::api::{Problem, Reason, annotation};
use crate::fleet::revision::Revision;
use crate::lifecycle::RecordId;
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
    /// All Records of the kind.
    pub(crate) records: &'a [RecordId],
}

fn value_schema(spec: &RecordKindSpec) -> Option<&Value> {
    spec.schema.as_ref()?.spec.as_ref()
}

impl KindEdit<'_> {
    /// Whether [`check_values`](Self::check_values) looks at any, and so needs the Records and their sources.
    pub(crate) fn checks_values(&self) -> bool {
        self.old.is_some_and(|old| value_schema(old) != value_schema(self.new))
            && self.forced != Some(&self.generation.to_string())
    }

    /// All that can be judged without the Records' values.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let (new, count) = (self.new, self.records.len());
        Definition::new(self.name, new)?;
        let Some(old) = self.old.filter(|old| *old != new && count > 0) else { return Ok(()) };
        if (&old.qualifiers, old.split) != (&new.qualifiers, new.split) {
            let message = format!(
                "qualifiers and split cannot change while Records exist ({count} do): undo the edit, or use a new kind"
            );
            return Err(Problem::new(Reason::GrammarInUse, message));
        }
        let typed = self.records.iter().filter(|id| id.resource() != RecordObject::GENERIC).count();
        if old.resource != new.resource && typed > 0 {
            let message =
                format!("resource cannot change while objects of it exist ({typed} do): undo the edit, or delete them");
            return Err(Problem::new(Reason::ResourceInUse, message));
        }
        Ok(())
    }

    /// Refuses a schema that one of these Records' values would no longer fit. A member has a value under each of the
    /// revisions that come with it: one that no longer fitted the stable revision could not be rolled back.
    pub(crate) fn check_values<'r>(
        &self,
        records: impl IntoIterator<Item = (&'r RecordObject, Vec<&'r Revision>)>,
        sources: &mut ValueSources,
    ) -> Result<(), Problem> {
        let old = self.old.and_then(|old| Definition::accepted(self.name, old).ok());
        let (new, checks_values) = (Definition::new(self.name, self.new)?, self.checks_values());
        let new_misfit = |record: &RecordObject, sources: &ValueSources| {
            let value = compose(record, sources).ok()?.value;
            let fits = |kind| admit(kind, record, &mut value.clone(), sources, &sources.secrets)?.verdict;
            fits(Some(&new)).err().filter(|_| fits(old.as_ref()).is_ok())
        };
        for (record, revisions) in records.into_iter().filter(|(it, _)| !it.spec.observe_only && checks_values) {
            let id = &record.id;
            let harm = match record.fleet() {
                None => new_misfit(record, sources).map(|misfit| format!("for {id} {misfit}")),
                Some(fleet) => revisions.into_iter().find_map(|Revision { number, content }| {
                    sources.fleets.insert(fleet.clone(), Ok(content.clone()));
                    let misfit = new_misfit(record, sources)?;
                    Some(format!("for {id}, under revision {number} of the Fleet {}, {misfit}", fleet.name))
                }),
            };
            if let Some(harm) = harm {
                return Err(self.refusal(&harm));
            }
        }
        Ok(())
    }

    /// Refuses a schema that would change what existing Records store.
    pub(crate) fn check_schema(&self) -> Result<(), Problem> {
        let harm = self.old.filter(|_| !self.records.is_empty() && self.checks_values()).and_then(|old| {
            // Generic Records are neither pruned nor defaulted, so a first schema changes nothing that they store.
            let before = value_schema(old).or(old.resource.as_ref().map(|_| &Value::Null))?;
            breaking_edit(before, value_schema(self.new)?, "")
        });
        harm.map_or(Ok(()), |harm| Err(self.refusal(&harm)))
    }

    fn refusal(&self, harm: &str) -> Problem {
        let remedy = format!("undo the edit, or annotate with {}={}", annotation::FORCE_SCHEMA, self.generation);
        Problem::new(Reason::BreakingSchema, format!("{harm}. The last good schema stays in force: {remedy}"))
    }
}
