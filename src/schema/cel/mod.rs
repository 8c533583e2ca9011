//! The rules of `x-kubernetes-validations`.
//!
//! The `cel` crate parses them, and `kube-cel` supplies Kubernetes' function libraries. Their evaluator is not used: it
//! has no cost limit, counts a string's size in bytes, fails `self.?a` where `a` is absent, and escapes every `_` in a name.

mod check;
mod eval;
mod functions;
pub(super) mod names;
mod url;
mod values;

use kube::core::cel::cel::Value as Cel;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::check::Program;
pub(super) use self::values::{Lists, duration_of};
use super::misfit::{Budget, excerpt};
use super::pattern::Patterns;

/// One entry of `x-kubernetes-validations`, in the form that the API server stores.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct RuleSpec {
    pub(super) rule: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) message: String,
    /// The operator does not show it, as it may quote the value.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) message_expression: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) field_path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) optional_old_self: Option<bool>,
}

pub(super) struct Rule {
    pub(super) spec: RuleSpec,
    program: Result<Program, String>,
}

/// The `self` of a rule.
pub(super) struct Input {
    pub(super) value: Cel,
    pub(super) lists: Lists,
}

impl Rule {
    pub(super) fn new(entry: &Value, patterns: &mut Patterns) -> Result<Self, String> {
        let spec = RuleSpec::deserialize(entry).map_err(|error| excerpt(&error.to_string()))?;
        Ok(Self { program: Program::compile(&spec.rule, patterns), spec })
    }

    /// Why the rule cannot be evaluated.
    pub(super) fn fault(&self) -> Option<String> {
        let why = self.program.as_ref().err()?;
        Some(format!("the rule {} cannot be evaluated, as {why}", excerpt(&self.spec.rule)))
    }

    /// Whether it is skipped unless there is an old value.
    pub(super) fn is_transition(&self) -> bool {
        self.program.as_ref().is_ok_and(|program| program.reads_old_self) && self.spec.optional_old_self != Some(true)
    }

    /// Judges the value as the API server does for an object that is being created.
    pub(super) fn check(&self, input: &Input, budget: &Budget) -> Result<(), String> {
        let Some(program) = self.program.as_ref().ok().filter(|_| !self.is_transition()) else { return Ok(()) };
        let outcome = match eval::run(program, &input.value, &input.lists, budget) {
            Ok(true) => return Ok(()),
            Ok(false) if self.spec.message.is_empty() => String::new(),
            Ok(false) => format!(": {}", excerpt(&self.spec.message)),
            Err(failure) => format!(": {failure}"),
        };
        Err(format!("fails the rule {}{outcome}", excerpt(&self.spec.rule)))
    }
}
