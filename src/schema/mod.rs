//! The schemas of a RecordKind: one validator for every value, the typed CRD's share of it, and the judging of edits.
//!
//! `parse` reads a schema into a graph of nodes, and `view` gathers the nodes for one place in a value. A value is
//! completed as the API server would complete it (`complete`), and then checked (`validate`).

mod analyse;
mod cel;
mod complete;
mod crd;
mod edit;
mod fixed_regex;
mod format;
mod misfit;
mod node;
mod number;
mod parse;
mod pattern;
mod reference;
mod rule_input;
#[cfg(test)]
mod tests;
mod validate;
mod view;

use serde_json::Value;

use self::complete::{Completion, complete};
use self::misfit::{Budget, Misfit, Path, excerpt};
use self::node::{Dialect, Graph};
use self::validate::validate;
use self::view::View;
use crate::api::{Problem, Reason};
use crate::json::{MAX_DEPTH, depth};

/// Every value and status of the kind is checked against it, and a typed CRD that holds it must fit in etcd.
const MAX_SCHEMA_BYTES: usize = 256 << 10;

pub(crate) struct Schema(Graph);

impl Schema {
    /// Refuses a schema with any keyword or rule that cannot be enforced.
    #[expect(clippy::needless_pass_by_value, reason = "callers have no more use for the schema")]
    pub(crate) fn compile(field: &str, schema: Value) -> Result<Self, Problem> {
        match Self::read(&schema) {
            Ok((schema, None)) => Ok(schema),
            Ok((_, Some(why))) | Err(why) => Err(invalid(field, &why)),
        }
    }

    /// Leaves out what cannot be enforced, so that a schema which an earlier version accepted goes on being served.
    pub(crate) fn compile_accepted(field: &str, schema: &Value) -> Result<Self, Problem> {
        Self::read(schema).map(|(schema, _)| schema).map_err(|why| invalid(field, &why))
    }

    /// The schema of a field of a CRD, such as its `spec`, for [`Self::store`].
    pub(crate) fn of_crd(field: &str, schema: &Value) -> Result<Self, Problem> {
        Self::build(schema, Dialect::Crd).map(|(schema, _)| schema).map_err(|why| invalid(field, &why))
    }

    fn read(schema: &Value) -> Result<(Self, Option<String>), String> {
        if depth(schema) > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} levels deep"));
        }
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(format!("is larger than {} KiB", MAX_SCHEMA_BYTES >> 10));
        }
        Self::build(schema, if schema.get("$schema").is_some() { Dialect::JsonSchema } else { Dialect::Kubernetes })
    }

    fn build(schema: &Value, dialect: Dialect) -> Result<(Self, Option<String>), String> {
        let mut parsed = parse::parse(schema, dialect);
        analyse::analyse(&mut parsed)?;
        Ok((Self(parsed.graph), parsed.fault))
    }

    fn root(&self) -> View<'_> {
        View::of(&self.0, Graph::ROOT)
    }

    /// The same schema for values from which this top-level field has been taken.
    pub(crate) fn without_requiring(mut self, name: &str) -> Self {
        for id in self.root().certain_ids().to_vec() {
            self.0.nodes[id].required.retain(|required| required != name);
        }
        self
    }

    /// The default of the whole value.
    pub(crate) fn default(&self) -> Option<&Value> {
        self.root().default()
    }

    /// A rule that compares a value with the one before it, which only the API server has.
    pub(crate) fn transition_rule(&self) -> Option<String> {
        let mut rules = self.0.nodes.iter().flat_map(|node| &node.rules);
        rules.find(|rule| rule.is_transition()).map(|rule| excerpt(&rule.spec.rule))
    }

    /// The first misfit, by its path and its rule. Fields that the schema does not list are allowed.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        self.admit_generic(&mut value.clone())
    }

    /// Makes a value what the API server would store: with its defaults, and without the nulls that stand for a field
    /// that is not set. Or says why the API server would refuse it, under strict field validation.
    pub(crate) fn store(&self, value: &mut Value) -> Result<(), String> {
        *value = self.judge(value, true).map_err(|misfit| misfit.to_string())?;
        Ok(())
    }

    /// Gives the verdict of [`Self::store`], but keeps unlisted fields, and adds only the defaults of required ones.
    pub(crate) fn admit_generic(&self, value: &mut Value) -> Result<(), String> {
        let how = Completion { strict: false, all_defaults: false };
        let admitted = self.judge(value, false).and_then(|_| complete(&self.root(), value, how, &Budget::new()));
        admitted.map_err(|misfit| misfit.to_string())
    }

    /// Adds the defaults of [`Self::store`], or else of [`Self::admit_generic`], to a value that cannot be judged.
    pub(crate) fn add_defaults(&self, value: &mut Value, as_stored: bool) {
        complete(&self.root(), value, Completion { strict: as_stored, all_defaults: as_stored }, &Budget::new()).ok();
    }

    fn judge(&self, value: &Value, strict: bool) -> Result<Value, Misfit> {
        let budget = Budget::new();
        let attempt = |all_defaults| {
            let mut value = value.clone();
            complete(&self.root(), &mut value, Completion { strict, all_defaults }, &budget)?;
            validate(&self.0, Graph::ROOT, &value, &budget).map(|()| value)
        };
        // To JSON Schema a default is a note, which cannot make a value wrong.
        attempt(true).or_else(|misfit| {
            if self.0.dialect == Dialect::JsonSchema { attempt(false).or(Err(misfit)) } else { Err(misfit) }
        })
    }

    /// Makes this the schema of `value` in that of a typed resource's `spec`, whose `layers` can add to the value.
    pub(crate) fn install(&self, spec: &mut Value, layers: &[&str]) {
        crd::install(&self.0, spec, layers);
    }
}

fn invalid(field: &str, why: &str) -> Problem {
    Problem::new(Reason::InvalidSchema, format!("{field} {why}"))
}

/// The first edit that would change the values of existing objects. A null stands for no schema.
pub(crate) fn breaking_edit(old: &Value, new: &Value, path: &str) -> Option<String> {
    let ((old, _), (new, _)) = (Schema::read(old).ok()?, Schema::read(new).ok()?);
    let root = path.strip_prefix('/').map_or(Path::Root, |name| Path::Member(&Path::Root, name));
    edit::first_breaking(&old.root(), &new.root(), &root)
}
