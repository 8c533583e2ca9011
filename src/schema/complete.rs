//! What the API server does to a value before it validates it: unknown fields, nulls and defaults.

use serde_json::{Map, Value};

use super::misfit::{Budget, Misfit, Path};
use super::node::Types;
use super::number::as_int64;
use super::view::View;
use crate::json::MAX_DEPTH;

/// The steps charged for each byte of a default, which lets defaults add about a megabyte.
const STEPS_PER_DEFAULT_BYTE: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Completion {
    /// Whether a field that the schema does not list is refused.
    pub(super) strict: bool,
    /// Whether fields that are not required take their defaults too.
    pub(super) all_defaults: bool,
}

impl Completion {
    pub(super) const DEFAULTED: Self = Self { strict: false, all_defaults: true };
}

pub(super) fn complete(view: &View<'_>, value: &mut Value, how: Completion, budget: &Budget) -> Result<(), Misfit> {
    Completer { how, budget }.value(view, value, &Path::Root)
}

struct Completer<'a> {
    how: Completion,
    budget: &'a Budget,
}

impl Completer<'_> {
    fn value(&self, view: &View<'_>, value: &mut Value, path: &Path<'_>) -> Result<(), Misfit> {
        self.budget.spend(view.cost())?;
        if view.roots.is_empty() {
            return Ok(());
        }
        if path.depth() > MAX_DEPTH {
            return Err(path.misfit(format_args!("is nested more than {MAX_DEPTH} levels deep")));
        }
        match value {
            Value::Object(members) => return self.members(view, members, path),
            Value::Null => {}
            _ if self.how.strict && view.structural_types() == Types::OBJECT => {
                return Err(path.misfit(r#"is not of type "object""#));
            }
            Value::Array(items) => return self.items(view, items, path),
            // A worker that expects an integer may not read `1.0`.
            Value::Number(number) if !view.types().contains(Types::NUMBER) => {
                if let Some(integer) = as_int64(number) {
                    *number = integer.into();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn items(&self, view: &View<'_>, items: &mut [Value], path: &Path<'_>) -> Result<(), Misfit> {
        let (mut schema, prefix) = (view.item(0), view.prefix_length());
        for (index, item) in items.iter_mut().enumerate() {
            if (1..=prefix).contains(&index) {
                self.budget.spend(view.cost())?;
                schema = view.item(index);
            }
            if let Some(default) = schema.default().filter(|_| item.is_null() && !schema.keeps_null()) {
                *item = self.copy(default)?;
            }
            self.value(&schema, item, &Path::Item(path, index))?;
        }
        Ok(())
    }

    fn members(&self, view: &View<'_>, members: &mut Map<String, Value>, path: &Path<'_>) -> Result<(), Misfit> {
        let names = view.names();
        self.budget.spend((names.len() + members.len()).saturating_mul(view.cost()))?;
        if self.how.strict && !view.is_open() {
            let is_listed = |name: &str| {
                names.contains(name)
                    || view.all().any(|node| node.listing(name).next().is_some())
                    || (view.is_embedded_resource() && ["apiVersion", "kind", "metadata"].contains(&name))
            };
            if let Some(unknown) = members.keys().find(|name| !is_listed(name)) {
                return Err(
                    Path::Member(path, unknown).misfit("is not a field that the schema lists: correct or remove it")
                );
            }
        }
        let nulls = members.iter().filter(|(_, member)| member.is_null()).map(|(name, _)| name.clone());
        let missing = names.iter().filter(|name| !members.contains_key(**name)).map(|name| (*name).to_owned());
        for name in nulls.chain(missing).collect::<Vec<_>>() {
            let schema = view.member(&name);
            if members.contains_key(&name) && (schema.keeps_null() || schema.is_forbidden()) {
                continue;
            }
            match schema.default().filter(|_| self.how.all_defaults || view.requires(&name)) {
                Some(default) => members.insert(name, self.copy(default)?),
                None => members.remove(&name),
            };
        }
        members
            .iter_mut()
            .try_for_each(|(name, member)| self.value(&view.member(name), member, &Path::Member(path, name)))
    }

    fn copy(&self, default: &Value) -> Result<Value, Misfit> {
        self.budget.spend(default.to_string().len() * STEPS_PER_DEFAULT_BYTE)?;
        Ok(default.clone())
    }
}
