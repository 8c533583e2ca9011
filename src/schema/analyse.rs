//! What can be known of a schema only once all of it has been read.

use serde_json::Value;

use super::complete::{Completion, complete};
use super::misfit::Budget;
use super::node::{Dialect, Graph, Id, Implied, Types};
use super::parse::{Parsed, fault};
use super::validate::validate;
use super::view::View;

/// How many subschemas may lie within each other for one and the same value.
const MAX_CHAIN: usize = 64;

/// Fills in what each node implies, and takes out the defaults that do not fit. An error leaves the graph unusable.
pub(super) fn analyse(parsed: &mut Parsed) -> Result<(), String> {
    let Parsed { graph, pointers, fault: first_fault } = parsed;
    let mut done = vec![None; graph.nodes.len()];
    for id in 0..graph.nodes.len() {
        imply(graph, id, 0, &mut done).map_err(|id| {
            let why = format!("its references lead round in a circle, or through more than {MAX_CHAIN} schemas");
            fault(&pointers[id], &format!("{why}, with no property or item between one $ref and the next"))
        })?;
    }
    let budget = Budget::new();
    for id in 0..graph.nodes.len() {
        graph.nodes[id].accepts_null = validate(graph, id, &Value::Null, &budget).is_ok();
    }
    // Inner defaults first, since outer ones are completed with them.
    for id in (0..graph.nodes.len()).rev() {
        let Some(mut default) = graph[id].default.clone() else { continue };
        let completed = complete(&View::of(graph, id), &mut default, Completion::DEFAULTED, &budget);
        if let Err(misfit) = completed.and_then(|()| validate(graph, id, &default, &budget)) {
            graph.nodes[id].default = None;
            // To JSON Schema a default is a note, and need not fit.
            if graph.dialect != Dialect::JsonSchema {
                first_fault.get_or_insert_with(|| fault(&format!("{}/default", pointers[id]), &misfit.to_string()));
            }
        }
    }
    budget.spend(0).map_err(|_| "takes too much work to check: have each $ref and default expand to less".to_owned())
}

/// Returns the length of the longest chain of subschemas from this node, or a node in a chain that is too long.
fn imply(graph: &mut Graph, id: Id, depth: usize, done: &mut [Option<usize>]) -> Result<usize, Id> {
    if depth + done[id].unwrap_or_default() > MAX_CHAIN {
        return Err(id);
    }
    if let Some(length) = done[id] {
        return Ok(length);
    }
    let node = &graph[id];
    let below: Vec<_> = node.all_of.iter().copied().chain(node.branches()).chain(node.not).collect();
    let mut length = 0;
    for next in below {
        length = length.max(1 + imply(graph, next, depth + 1, done)?);
    }
    graph.nodes[id].implied = implied(graph, id);
    done[id] = Some(length);
    Ok(length)
}

fn implied(graph: &Graph, id: Id) -> Implied {
    let node = &graph[id];
    let mut types = node.types;
    // In JSON Schema, `properties: {}` is a common way to allow any object.
    let mut lists_fields =
        node.properties.as_ref().is_some_and(|listed| !listed.is_empty() || graph.dialect != Dialect::JsonSchema);
    for choices in &node.choices {
        types = types & choices.values.iter().fold(Types::NONE, |types, value| types | Types::of(value, graph.dialect));
    }
    for part in node.all_of.iter().map(|id| graph[*id].implied) {
        types = types & part.types;
        lists_fields |= part.lists_fields;
    }
    for branches in [&node.any_of, &node.one_of].into_iter().filter(|branches| !branches.is_empty()) {
        let branches = || branches.iter().map(|id| graph[*id].implied);
        types = types & branches().fold(Types::NONE, |types, branch| types | branch.types);
        lists_fields |= branches().all(|branch| branch.lists_fields || !branch.types.contains(Types::OBJECT));
    }
    Implied { types, lists_fields }
}
