//! Checks a value against every keyword, and stops at the first misfit.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Number, Value, json};

use super::fixed_regex::is_match;
use super::misfit::{Budget, Misfit, Path, excerpt};
use super::node::{Count, Dialect, Graph, Id, ListType, Node, Types};
use super::number::{compare, identity, is_multiple};
use super::rule_input::rule_input;
use super::view::View;

/// How many subschemas may be in progress at once. It bounds the stack.
const MAX_NESTING: usize = 256;
/// Reading this many bytes counts as one step.
const BYTES_PER_STEP: usize = 16;

/// The positions of the members or items that a schema has evaluated, for `unevaluatedProperties` and `unevaluatedItems`.
type Evaluated = BTreeSet<usize>;

pub(super) fn validate(graph: &Graph, id: Id, value: &Value, budget: &Budget) -> Result<(), Misfit> {
    let verdict = Validator { graph, budget, nesting: 0 }.check(id, value, &Path::Root);
    // Under `not` or `anyOf`, running out would otherwise pass for a verdict.
    budget.spend(0)?;
    verdict.map(drop)
}

#[derive(Clone, Copy)]
struct Validator<'a> {
    graph: &'a Graph,
    budget: &'a Budget,
    nesting: usize,
}

impl Validator<'_> {
    fn check(mut self, id: Id, value: &Value, path: &Path<'_>) -> Result<Evaluated, Misfit> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.budget.exhaust().into());
        }
        self.budget.spend(1)?;
        let node = &self.graph[id];
        self.type_and_choices(node, value, path)?;
        let mut evaluated = match value {
            Value::Null if node.nullable || self.graph.dialect == Dialect::Crd => return Ok(Evaluated::new()),
            Value::Null | Value::Bool(_) => Evaluated::new(),
            Value::Number(number) => check_number(node, number, path).map(|()| Evaluated::new())?,
            Value::String(text) => self.text(node, text, path).map(|()| Evaluated::new())?,
            Value::Array(items) => self.items(node, items, path)?,
            Value::Object(members) => self.members(node, members, path)?,
        };
        self.subschemas(node, value, path, &mut evaluated)?;
        self.unevaluated(node, value, path, &mut evaluated)?;
        self.rules(id, value, path)?;
        Ok(evaluated)
    }

    fn identity(self, value: &Value) -> Result<String, Misfit> {
        let identity = identity(value);
        self.budget.spend(1 + identity.len() / BYTES_PER_STEP)?;
        Ok(identity)
    }

    fn type_and_choices(self, node: &Node, value: &Value, path: &Path<'_>) -> Result<(), Misfit> {
        if node.types == Types::NONE {
            return Err(path.misfit("is not allowed by the schema: correct or remove it"));
        }
        if !(node.types.contains(Types::of(value, self.graph.dialect)) || (node.nullable && value.is_null())) {
            return Err(path.misfit(format_args!(r#"is not of type "{}""#, node.types.names().join(r#"" or ""#))));
        }
        for choices in &node.choices {
            if !choices.identities.contains(&self.identity(value)?) {
                let allowed: Vec<_> = choices.values.iter().take(20).map(Value::to_string).collect();
                let allowed = allowed.join(", ") + if choices.values.len() > 20 { ", ..." } else { "" };
                self.budget.spend(allowed.len() / BYTES_PER_STEP)?;
                return Err(path.misfit(format_args!("is not what {} allows: {}", choices.keyword, excerpt(&allowed))));
            }
        }
        Ok(())
    }

    fn text(self, node: &Node, text: &str, path: &Path<'_>) -> Result<(), Misfit> {
        self.budget.spend(text.len() / BYTES_PER_STEP)?;
        check_count(node.length, text.chars().count(), ("characters", "Length"), path)?;
        if let Some(pattern) = node.pattern.as_ref().filter(|pattern| !pattern.is_match(text)) {
            return Err(path.misfit(format_args!("does not match the pattern {}", excerpt(&pattern.source))));
        }
        match node.format.as_ref().filter(|format| !format.accepts(text)) {
            Some(format) => Err(path.misfit(format_args!("is not of the format {}", excerpt(&format.name)))),
            None => Ok(()),
        }
    }

    fn items(self, node: &Node, items: &[Value], path: &Path<'_>) -> Result<Evaluated, Misfit> {
        self.budget.spend(items.len())?;
        check_count(node.item_count, items.len(), ("items", "Items"), path)?;
        let (mut evaluated, mut contained) = (Evaluated::new(), 0);
        for (index, item) in items.iter().enumerate() {
            let path = Path::Item(path, index);
            if let Some(schema) = node.item_schema(index) {
                self.check(schema, item, &path)?;
                evaluated.insert(index);
            }
            if node.contains.is_some_and(|schema| self.check(schema, item, &path).is_ok()) {
                contained += 1;
                evaluated.insert(index);
            }
        }
        if node.contains.is_some() {
            let count = Count { min: node.contains_count.min.or(Some(1)), ..node.contains_count };
            check_count(count, contained, ("items that fit the schema in contains", "Contains"), path)?;
        }
        match &node.list_type {
            ListType::Map(keys) => {
                let key =
                    |item: &Value| keys.iter().map(|key| json!([item.get(key).is_some(), item.get(key)])).collect();
                self.unique(items, key, "x-kubernetes-list-map-keys", path)?;
            }
            ListType::Set => self.unique(items, Value::clone, "x-kubernetes-list-type", path)?,
            ListType::Atomic => {}
        }
        if node.unique_items {
            self.unique(items, Value::clone, "uniqueItems", path)?;
        }
        Ok(evaluated)
    }

    fn unique(
        self,
        items: &[Value],
        key: impl Fn(&Value) -> Value,
        keyword: &str,
        path: &Path<'_>,
    ) -> Result<(), Misfit> {
        let mut seen = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            if let Some(first) = seen.insert(self.identity(&key(item))?, index) {
                return Err(
                    Path::Item(path, index).misfit(format_args!("repeats item {first}, which {keyword} forbids"))
                );
            }
        }
        Ok(())
    }

    fn members(self, node: &Node, members: &Map<String, Value>, path: &Path<'_>) -> Result<Evaluated, Misfit> {
        let lookups = node.required.len() + node.dependent_required.len() + node.dependent_schemas.len();
        self.budget.spend(lookups + members.len().saturating_mul(1 + node.pattern_properties.len()))?;
        let mut evaluated = Evaluated::new();
        for (position, (name, member)) in members.iter().enumerate() {
            let path = Path::Member(path, name);
            if node.property_names.is_some_and(|schema| self.check(schema, &name.as_str().into(), &path).is_err()) {
                return Err(path.misfit("has a name that propertyNames does not allow"));
            }
            for schema in node.member_schemas(name) {
                self.check(schema, member, &path)?;
                evaluated.insert(position);
            }
        }
        let missing = |name: &&String| !members.contains_key(*name);
        if let Some(name) = node.required.iter().find(missing) {
            return Err(Path::Member(path, name).misfit("is required"));
        }
        for (given, needs) in node.dependent_required.iter().filter(|(given, _)| members.contains_key(given)) {
            if let Some(name) = needs.iter().find(missing) {
                return Err(Path::Member(path, name).misfit(format_args!("is required with {}", excerpt(given))));
            }
        }
        check_count(node.property_count, members.len(), ("fields", "Properties"), path)?;
        if node.embedded_resource {
            check_embedded_resource(members, path)?;
        }
        Ok(evaluated)
    }

    fn subschemas(self, node: &Node, value: &Value, path: &Path<'_>, evaluated: &mut Evaluated) -> Result<(), Misfit> {
        let dependent =
            node.dependent_schemas.iter().filter(|(given, _)| value.get(given).is_some()).map(|(_, id)| *id);
        let consequence = node.condition.and_then(|condition| match self.check(condition, value, path) {
            Ok(by_condition) => {
                evaluated.extend(by_condition);
                node.then
            }
            Err(_) => node.otherwise,
        });
        for schema in node.all_of.iter().copied().chain(dependent).chain(consequence) {
            evaluated.extend(self.check(schema, value, path)?);
        }
        self.branches("anyOf", &node.any_of, value, path, evaluated)?;
        if self.branches("oneOf", &node.one_of, value, path, evaluated)? > 1 {
            return Err(path.misfit("fits more than one of the schemas in oneOf"));
        }
        if node.not.is_some_and(|schema| self.check(schema, value, path).is_ok()) {
            return Err(path.misfit("fits the schema in not"));
        }
        Ok(())
    }

    /// How many of the branches the value fits. If none, the error names the misfit that lies deepest.
    fn branches(
        self,
        keyword: &str,
        branches: &[Id],
        value: &Value,
        path: &Path<'_>,
        evaluated: &mut Evaluated,
    ) -> Result<usize, Misfit> {
        let (mut fitting, mut nearest) = (0, None::<Misfit>);
        let depth = |misfit: &Misfit| misfit.path.matches('/').count();
        for branch in branches {
            self.budget.spend(1)?;
            match self.check(*branch, value, path) {
                Ok(by_branch) => {
                    fitting += 1;
                    evaluated.extend(by_branch);
                }
                Err(misfit) if nearest.as_ref().is_none_or(|nearest| depth(&misfit) > depth(nearest)) => {
                    nearest = Some(misfit);
                }
                Err(_) => {}
            }
        }
        match nearest.filter(|_| fitting == 0) {
            Some(nearest) => {
                let example = excerpt(&nearest.to_string());
                Err(path.misfit(format_args!("fits none of the schemas in {keyword}; for one of them, {example}")))
            }
            None => Ok(fitting),
        }
    }

    fn unevaluated(self, node: &Node, value: &Value, path: &Path<'_>, evaluated: &mut Evaluated) -> Result<(), Misfit> {
        if let (Some(schema), Value::Object(members)) = (node.unevaluated_properties, value) {
            for (_, (name, member)) in members.iter().enumerate().filter(|(position, _)| evaluated.insert(*position)) {
                self.check(schema, member, &Path::Member(path, name))?;
            }
        }
        if let (Some(schema), Value::Array(items)) = (node.unevaluated_items, value) {
            for (index, item) in items.iter().enumerate().filter(|(index, _)| evaluated.insert(*index)) {
                self.check(schema, item, &Path::Item(path, index))?;
            }
        }
        Ok(())
    }

    fn rules(self, id: Id, value: &Value, path: &Path<'_>) -> Result<(), Misfit> {
        let rules = &self.graph[id].rules;
        if rules.is_empty() || value.is_null() {
            return Ok(());
        }
        let input = rule_input(&View::of(self.graph, id), value, self.budget)?;
        rules.iter().try_for_each(|rule| rule.check(&input, self.budget).map_err(|why| path.misfit(why)))
    }
}

fn check_number(node: &Node, number: &Number, path: &Path<'_>) -> Result<(), Misfit> {
    for bound in &node.bounds {
        let why = match (compare(number, &bound.limit), bound.is_upper, bound.exclusive) {
            (Ordering::Greater, true, false) => "is greater than the maximum",
            (Ordering::Greater | Ordering::Equal, true, true) => "is not less than the exclusiveMaximum",
            (Ordering::Less, false, false) => "is less than the minimum",
            (Ordering::Less | Ordering::Equal, false, true) => "is not greater than the exclusiveMinimum",
            _ => continue,
        };
        return Err(path.misfit(format_args!("{why} of {}", bound.limit)));
    }
    match node.multiple_of.as_ref().filter(|factor| !is_multiple(number, factor)) {
        Some(factor) => Err(path.misfit(format_args!("is not a multiple of {factor} (multipleOf)"))),
        None => Ok(()),
    }
}

fn check_count(count: Count, found: usize, (things, keyword): (&str, &str), path: &Path<'_>) -> Result<(), Misfit> {
    match (count.min, count.max) {
        (Some(min), _) if found < min => Err(path.misfit(format_args!("has too few {things} (min{keyword} is {min})"))),
        (_, Some(max)) if found > max => {
            Err(path.misfit(format_args!("has too many {things} (max{keyword} is {max})")))
        }
        _ => Ok(()),
    }
}

fn check_embedded_resource(members: &Map<String, Value>, path: &Path<'_>) -> Result<(), Misfit> {
    let text = |name| members.get(name).and_then(Value::as_str).unwrap_or_default();
    let wrong = if text("apiVersion").is_empty() || text("apiVersion").matches('/').count() > 1 {
        "apiVersion"
    } else if !is_match!(text("kind"), "^[[:alpha:]]([-[:alnum:]]{0,61}[[:alnum:]])?$") {
        "kind"
    } else if members
        .get("metadata")
        .is_some_and(|metadata| serde_json::from_value::<Option<kube::api::ObjectMeta>>(metadata.clone()).is_err())
    {
        "metadata"
    } else {
        return Ok(());
    };
    Err(Path::Member(path, wrong).misfit("is missing or not valid for x-kubernetes-embedded-resource"))
}
