//! `splitkey tree`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::output::{Output, or_none, table, tell};
use super::records::{self, ListedRecord, Selection, is_named};
use crate::api::Reason;
use crate::api::v1alpha1::Lifecycle;
use crate::lifecycle::RecordId;
use crate::record::Summary;

/// Deeper levels are drawn at this one, so that a long chain leaves room for the other columns.
const MAX_INDENT: usize = 24;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only these Records, as NAME or KIND/NAME, with all that they depend on and all that depends on them
    #[arg(value_name = "RECORD")]
    names: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    name: String,
    /// False for a Record that is depended on and does not exist.
    exists: bool,
    ready: bool,
    lifecycle: Option<Lifecycle>,
    key: Option<&'a str>,
    /// Keys of earlier generations that are still to be removed.
    old_keys: Vec<&'a str>,
    reason: &'a str,
    message: &'a str,
    depends_on: Vec<String>,
    /// Where the wait began: what it depends on, however indirectly, that is not Ready for a reason of its own.
    blocked_by: Vec<String>,
}

type Edges = BTreeMap<RecordId, BTreeSet<RecordId>>;

struct Graph<'a> {
    members: BTreeMap<&'a RecordId, &'a ListedRecord>,
    upstream: Edges,
    downstream: Edges,
}

pub(super) async fn run(Args { names, output, selection }: Args) -> Result<()> {
    let cluster = selection.cluster.connect().await?;
    // A dependency need not match the selector.
    let all = records::list(&cluster, selection.namespace(&cluster), &kube::api::ListParams::default()).await?;
    let labelled = if selection.selector.is_some() { Some(selection.list(&cluster).await?) } else { None };
    let chosen = labelled.as_ref().unwrap_or(&all).iter().filter(|member| selection.takes_space(member.object.space()));
    let mut chosen: BTreeSet<_> = chosen.map(|member| &member.object.id).collect();
    for name in &names {
        ensure!(chosen.iter().any(|id| is_named(id, name)), "there is no Record {name}: check the name and -n");
    }
    chosen.retain(|id| names.is_empty() || names.iter().any(|name| is_named(id, name)));
    if chosen.is_empty() {
        tell("no Records found");
    }

    let graph = Graph::of(&all);
    let shown = &reach(&chosen, &graph.upstream, |_| true) | &reach(&chosen, &graph.downstream, |_| true);
    let nodes: BTreeMap<_, _> = shown.iter().map(|id| (*id, graph.node(id, &selection))).collect();
    output.show(&nodes.values().collect::<Vec<_>>(), || table("NAME LIFECYCLE READY KEY BLOCKING", graph.draw(&nodes)))
}

/// These Records, and all that edges lead to through those that `passes` accepts.
fn reach<'a>(
    from: &BTreeSet<&'a RecordId>,
    edges: &'a Edges,
    passes: impl Fn(&RecordId) -> bool,
) -> BTreeSet<&'a RecordId> {
    let (mut reached, mut frontier) = (from.clone(), from.iter().copied().collect::<Vec<_>>());
    while let Some(id) = frontier.pop() {
        frontier.extend(edges.get(id).into_iter().flatten().filter(|next| passes(next) && reached.insert(next)));
    }
    reached
}

impl<'a> Graph<'a> {
    fn of(members: &'a [ListedRecord]) -> Self {
        let (mut upstream, mut downstream) = (Edges::new(), Edges::new());
        for object in members.iter().map(|member| &member.object) {
            for dependency in object.dependencies().iter().cloned() {
                upstream.entry(object.id.clone()).or_default().insert(dependency.clone());
                downstream.entry(dependency).or_default().insert(object.id.clone());
            }
        }
        Self { members: members.iter().map(|member| (&member.object.id, member)).collect(), upstream, downstream }
    }

    fn is_ready(&self, id: &RecordId) -> bool {
        self.members.get(id).is_some_and(|member| member.summary() == Summary::Ready)
    }

    fn waits_for_another(&self, id: &RecordId) -> bool {
        self.members.get(id).is_some_and(|member| member.why().0 == Reason::DependencyNotReady.as_str())
            && self.upstream.get(id).into_iter().flatten().any(|upstream| !self.is_ready(upstream))
    }

    fn node(&self, id: &RecordId, selection: &Selection) -> Node<'a> {
        let member = self.members.get(id).copied();
        let status = member.map(|member| &member.status);
        let (reason, message) = member.map_or(("NotFound", "it does not exist: create it"), ListedRecord::why);
        let mut blockers = BTreeSet::new();
        if self.waits_for_another(id) {
            blockers = reach(&BTreeSet::from([id]), &self.upstream, |upstream| !self.is_ready(upstream));
            blockers.retain(|upstream| !self.waits_for_another(upstream));
        }
        Node {
            name: selection.record_name(id),
            exists: member.is_some(),
            ready: self.is_ready(id),
            lifecycle: status.and_then(|status| status.lifecycle),
            key: status.and_then(|status| status.current.key.as_deref()),
            old_keys: status.iter().flat_map(|status| &status.old).filter_map(|old| old.key.as_deref()).collect(),
            reason,
            message,
            depends_on: self.upstream.get(id).into_iter().flatten().map(|id| selection.record_name(id)).collect(),
            blocked_by: blockers.into_iter().map(|id| selection.record_name(id)).collect(),
        }
    }

    /// Each Record under what it depends on. One with several dependencies is drawn in full under the first.
    fn draw(&self, nodes: &BTreeMap<&RecordId, Node<'_>>) -> Vec<[String; 5]> {
        let (mut rows, mut drawn) = (Vec::new(), BTreeSet::new());
        // What no root leads to is in a cycle, or below one.
        let roots = nodes.keys().filter(|id| !self.upstream.contains_key(id));
        let in_cycle =
            nodes.iter().filter(|(_, node)| node.reason == Reason::DependencyCycle.as_str()).map(|(id, _)| id);
        for root in roots.chain(in_cycle).chain(nodes.keys()) {
            let mut pending = Vec::from_iter((!drawn.contains(root)).then(|| (*root, String::new(), ("", ""))));
            while let Some((id, indent, (branch, below))) = pending.pop() {
                let first = drawn.insert(id);
                rows.extend(nodes.get(id).map(|node| node.cells(&format!("{indent}{branch}"), first)));
                let indent = if indent.chars().count() < 3 * MAX_INDENT { indent + below } else { indent };
                let children =
                    self.downstream.get(id).into_iter().flatten().filter(|id| first && nodes.contains_key(id));
                let lines = std::iter::once(("└─ ", "   ")).chain(std::iter::repeat(("├─ ", "│  ")));
                pending.extend(children.rev().zip(lines).map(|(child, lines)| (child, indent.clone(), lines)));
            }
        }
        rows
    }
}

impl Node<'_> {
    fn cells(&self, lines: &str, first: bool) -> [String; 5] {
        let mut blocking = match self.blocked_by.as_slice() {
            _ if !first => "(see above)".to_owned(),
            _ if self.ready => String::new(),
            [] => format!("{}: {}", self.reason, self.message),
            blockers => format!("waits for {}", blockers.join(", ")),
        };
        if first && !self.old_keys.is_empty() {
            let gap = if blocking.is_empty() { "" } else { "; " };
            blocking = format!("{blocking}{gap}still to remove: {}", self.old_keys.join(", "));
        }
        let lifecycle = or_none(self.lifecycle.map(|lifecycle| format!("{lifecycle:?}")));
        let ready = if self.ready { "True" } else { "False" };
        [format!("{lines}{}", self.name), lifecycle, ready.to_owned(), or_none(self.key), blocking]
    }
}
