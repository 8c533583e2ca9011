//! A RecordKind, or a core kind of the contract, made ready to build keys and check values.

mod testing;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::object::RecordObject;
use crate::api::v1alpha1::{self, KeyReuse, QualifierGrammar, RecordKindSpec, StatusTest, Writers};
use crate::api::{Problem, Reason};
use crate::contract::{
    Form, Grammar, Kind, Mediation, OBSERVED_SPEC_REVISION, Part, Qualifier, RecordKey, Registry, WriteRule,
};
use crate::lifecycle::{Desired, Digest, InstanceId, KeyTemplate, ReplaceOnDigests, Rewrite, StatusWriter};
use crate::schema::Schema;

const SPEC_SCHEMA: &str = "schema.spec";

static CORE: LazyLock<Registry> = LazyLock::new(Registry::core);

pub(crate) struct Definition {
    pub(crate) kind: Kind,
    pub(crate) rewrite: Rewrite,
    pub(crate) status_writer: StatusWriter,
    pub(crate) ready_when: Option<StatusTest>,
    pub(crate) failed_when: Option<StatusTest>,
    /// The position of the qualifier that the instance id fills.
    instance_qualifier: Option<usize>,
    replace_on: Vec<String>,
    spec_schema: Option<Schema>,
    status_schema: Option<Schema>,
}

impl Definition {
    /// Refuses a schema with any keyword or rule that would not be enforced.
    pub(crate) fn new(name: &str, spec: &RecordKindSpec) -> Result<Self, Problem> {
        Self::with_schemas(name, spec, |field, schema| {
            let schema = Schema::compile(field, schema)?;
            match schema.transition_rule().filter(|_| field != SPEC_SCHEMA || spec.resource.is_none()) {
                None => Ok(schema),
                Some(rule) => Err(Problem::new(
                    Reason::InvalidSchema,
                    format!(
                        "{field} has the rule {rule}, whose oldSelf exists only for the value of a typed resource: remove it"
                    ),
                )),
            }
        })
    }

    /// For the spec in `status.accepted`, which an earlier version may have accepted with keywords that it ignored.
    pub(crate) fn accepted(name: &str, spec: &RecordKindSpec) -> Result<Self, Problem> {
        Self::with_schemas(name, spec, |field, schema| Schema::compile_accepted(field, &schema))
    }

    fn with_schemas(
        name: &str,
        spec: &RecordKindSpec,
        compile: impl Fn(&str, Value) -> Result<Schema, Problem>,
    ) -> Result<Self, Problem> {
        let qualifiers =
            spec.qualifiers.iter().map(|qualifier| Qualifier::new(&qualifier.name, qualifier.grammar.into()));
        let kind = Kind::third_party(name, if spec.split { Form::Split } else { Form::Atomic }, qualifiers)
            .map_err(|error| Problem::new(Reason::InvalidSpec, error.to_string()))?
            .with_writers(&spec.writers.spec, spec.writers.status.as_ref().unwrap_or(&spec.writers.spec))
            .with_mediation(if spec.mediation == Some(v1alpha1::Mediation::Mediated) {
                Mediation::Mediated
            } else {
                Mediation::Direct
            })
            .with_write_rule(if spec.key_reuse == KeyReuse::Never {
                WriteRule::Deletable
            } else {
                WriteRule::Revivable
            });
        let schemas = spec.schema.clone().unwrap_or_default();
        let status_schema = schemas.status.map(|schema| compile("schema.status", schema)).transpose()?;
        let mut definition = Self {
            ready_when: spec.ready_when.clone(),
            failed_when: spec.failed_when.clone(),
            instance_qualifier: spec.qualifiers.iter().position(|qualifier| qualifier.from_instance_id),
            replace_on: spec.replace_on.clone(),
            spec_schema: schemas.spec.map(|schema| compile(SPEC_SCHEMA, schema)).transpose()?,
            // The contract checks that field, and it is taken out of a status before the schema sees that.
            status_schema: status_schema.map(|schema| schema.without_requiring(OBSERVED_SPEC_REVISION)),
            ..Self::plain(kind)
        };
        if spec.split && spec.writers.status.as_deref() == Some(Writers::OPERATOR) {
            // The operator's own answer holds nothing for a schema to check.
            (definition.status_writer, definition.status_schema) = (StatusWriter::Operator, None);
        }
        Ok(definition)
    }

    fn plain(kind: Kind) -> Self {
        let rule = kind.write_rule(Part::Spec);
        Self {
            rewrite: match (rule.allows_update(), rule.allows_revival()) {
                (false, _) => Rewrite::Never,
                (true, false) => Rewrite::UntilDeleted,
                (true, true) => Rewrite::Always,
            },
            status_writer: if kind.form() == Form::Split { StatusWriter::Worker } else { StatusWriter::Nobody },
            ready_when: None,
            failed_when: None,
            instance_qualifier: None,
            replace_on: Vec::new(),
            spec_schema: None,
            status_schema: None,
            kind,
        }
    }

    pub(crate) fn is_core(name: &str) -> bool {
        !CORE.grammars(name).is_empty()
    }

    /// The core kind of this name. Where it has two grammars, the number of qualifiers picks one.
    pub(crate) fn core(name: &str, qualifiers: &BTreeMap<String, String>) -> Option<Self> {
        let grammars = CORE.grammars(name);
        let fitting = grammars.iter().find(|kind| kind.qualifiers().len() == qualifiers.len());
        fitting.or(grammars.first()).cloned().map(Self::plain)
    }

    /// Whether the contract lets a key be deleted. It lets every third-party key be.
    pub(crate) fn allows_deleting(key: &RecordKey) -> bool {
        CORE.parse(&key.spec()).is_none_or(|parsed| parsed.kind.write_rule(parsed.part).allows_delete())
    }

    /// Whether a Record may observe, or write, keys of this kind in a Space that allows these core kinds.
    pub(crate) fn check_access(&self, observe_only: bool, allowed: &[String]) -> Result<(), Problem> {
        let name = self.kind.name();
        let refusal = match self.kind.is_core() {
            true if self.kind.is_authority() => "is an authority kind, which no Record may read or write",
            true if observe_only => return Ok(()),
            true if name == "svc" => "is written only by registration: set observeOnly: true to read it",
            true if !allowed.iter().any(|kind| kind == name) => {
                "is a core kind: list it in the Space's allowCoreKinds to write it, or set observeOnly: true"
            }
            _ => return Ok(()),
        };
        Err(Problem::new(Reason::NotAllowed, format!("{name} {refusal}")))
    }

    /// The key for a Record that writes it.
    pub(crate) fn key(&self, qualifiers: &BTreeMap<String, String>) -> Result<KeyTemplate, Problem> {
        let Some((position, filled)) = self.instance_qualifier.and_then(|n| Some((n, self.kind.qualifiers().get(n)?)))
        else {
            return Ok(KeyTemplate { key: self.exact_key(qualifiers)?, instance_token: None });
        };
        let mut qualifiers = qualifiers.clone();
        if qualifiers.insert(filled.name.clone(), InstanceId([0; 16]).to_string()).is_some() {
            let message = format!("the qualifier {} is filled with the instance id: leave it out", filled.name);
            return Err(Problem::new(Reason::InvalidQualifiers, message));
        }
        Ok(KeyTemplate { key: self.exact_key(&qualifiers)?, instance_token: Some(position + 1) })
    }

    /// The key with every qualifier given.
    pub(crate) fn exact_key(&self, qualifiers: &BTreeMap<String, String>) -> Result<RecordKey, Problem> {
        let names = || self.kind.qualifiers().iter().map(|qualifier| qualifier.name.as_str());
        let misfit = |what: String| {
            let expected = names().collect::<Vec<_>>().join(", ");
            Problem::new(Reason::InvalidQualifiers, format!("{what}: {} takes [{expected}]", self.kind.name()))
        };
        if let Some(unknown) = qualifiers.keys().find(|given| names().all(|name| name != *given)) {
            return Err(misfit(format!("the qualifier {unknown} is unknown")));
        }
        let value = |name| qualifiers.get(name).ok_or_else(|| misfit(format!("the qualifier {name} is missing")));
        let values = names().map(value).collect::<Result<Vec<_>, _>>()?;
        self.kind.key(&values).map_err(|error| Problem::new(Reason::InvalidQualifiers, error.to_string()))
    }

    /// The shape of this kind's keys, for people.
    pub(crate) fn pattern(&self) -> String {
        let qualifiers = self.kind.qualifiers().iter().map(|qualifier| format!("<{}>", qualifier.name));
        [self.kind.token().to_owned()].into_iter().chain(qualifiers).collect::<Vec<_>>().join(".")
    }

    pub(crate) fn desired(&self, object: &RecordObject, key: KeyTemplate, value: &Value) -> Desired {
        Desired {
            space: object.space().clone(),
            mode: object.spec.provider_mode,
            key,
            digest: Digest::of(value),
            replace_on: self.replace_on_digests(value),
            rewrite: self.rewrite,
            status_writer: self.status_writer,
            waits_for: None,
        }
    }

    pub(crate) fn replace_on_digests(&self, value: &Value) -> ReplaceOnDigests {
        let digest = |path: &String| (path.clone(), Digest::of(value.pointer(path).unwrap_or(&Value::Null)));
        ReplaceOnDigests(self.replace_on.iter().map(digest).collect())
    }

    /// Judges a Record's final value, after every merge and binding, and gives it the defaults that are due.
    pub(crate) fn admit(&self, object: &RecordObject, value: &mut Value) -> Result<(), Problem> {
        let Some(schema) = &self.spec_schema else { return Ok(()) };
        let verdict = if object.id.resource() == RecordObject::GENERIC {
            schema.admit_generic(value)
        } else {
            start_from_default(schema, object, value);
            schema.store(value)
        };
        verdict.map_err(|why| {
            Problem::new(
                Reason::InvalidValue,
                format!("the value does not fit the schema of {}: {why}", self.kind.name()),
            )
        })
    }

    /// Whether a rollout can tell a failure from a success on a key of this kind.
    pub(crate) fn check_gateable(&self) -> Result<(), Problem> {
        let why = match (&self.ready_when, self.replace_on.as_slice()) {
            (Some(_), []) => return Ok(()),
            (None, _) => "has no readyWhen, so any answer would count as success: add one",
            (_, _) => "has replaceOn, so a change may move to a new key and leave the rollout: remove that",
        };
        Err(Problem::new(Reason::UnsuitableKind, format!("the kind {} {why}", self.kind.name())))
    }

    /// Gives a value the defaults that [`Self::admit`] would, without judging it.
    pub(super) fn add_defaults(&self, object: &RecordObject, value: &mut Value) {
        let (Some(schema), is_typed) = (&self.spec_schema, object.id.resource() != RecordObject::GENERIC) else {
            return;
        };
        if is_typed {
            start_from_default(schema, object, value);
        }
        schema.add_defaults(value, is_typed);
    }

    pub(crate) fn check_status(&self, value: &Value) -> Result<(), String> {
        self.status_schema.as_ref().map_or(Ok(()), |schema| schema.check(value))
    }
}

/// With no `value` and no document, all that a typed object's value holds comes from bindings and secrets.
fn start_from_default(schema: &Schema, object: &RecordObject, value: &mut Value) {
    if let Some(default) = schema.default().filter(|_| object.value.is_none() && !object.has_base_document()) {
        let bound = std::mem::replace(value, default.clone());
        if !object.spec.bindings.is_empty() || !object.spec.secrets.is_empty() {
            json_patch::merge(value, &bound);
        }
    }
}

impl From<QualifierGrammar> for Grammar {
    fn from(grammar: QualifierGrammar) -> Self {
        match grammar {
            QualifierGrammar::Id => Self::Id,
            QualifierGrammar::Ep => Self::Ep,
            QualifierGrammar::Own => Self::Own,
            QualifierGrammar::Uid => Self::Uid,
            QualifierGrammar::Pool => Self::Pool,
            QualifierGrammar::Hex => Self::Hex,
        }
    }
}
