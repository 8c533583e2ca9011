//! All that a schema says about one place in a value, gathered through `$ref`, `allOf` and the branches.
//!
//! Defaults, unlisted fields, the types that rules see and the typed CRD all follow from this one reading.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::node::{Dialect, Graph, Id, Node, Types};

#[derive(Clone)]
pub(super) struct View<'a> {
    pub(super) graph: &'a Graph,
    /// The nodes that the parent gives for this place.
    pub(super) roots: Vec<Id>,
    /// The nodes that bind every value here but null.
    certain: Vec<Id>,
    /// The nodes that bind only some.
    possible: Vec<Id>,
    /// Whether this is an item of a list that preserves unknown fields.
    inherits_unknown: bool,
}

impl<'a> View<'a> {
    pub(super) fn of(graph: &'a Graph, id: Id) -> Self {
        Self::new(graph, vec![id], Vec::new())
    }

    fn new(graph: &'a Graph, roots: Vec<Id>, branches: Vec<Id>) -> Self {
        let mut seen = HashSet::new();
        let mut reach = |mut ids: Vec<Id>, next: &dyn Fn(&Node) -> Vec<Id>| {
            ids.retain(|id| seen.insert(*id));
            let mut visited = 0;
            while let Some(id) = ids.get(visited) {
                let found = next(&graph[*id]);
                ids.extend(found.into_iter().filter(|id| seen.insert(*id)));
                visited += 1;
            }
            ids
        };
        let certain = reach(roots.clone(), &|node| {
            let sole = [&node.any_of, &node.one_of].into_iter().filter_map(|branches| sole_branch(graph, branches));
            node.all_of.iter().copied().chain(sole).collect()
        });
        let branches = certain.iter().flat_map(|id| graph[*id].branches()).chain(branches).collect();
        let possible = reach(branches, &|node| node.all_of.iter().copied().chain(node.branches()).collect());
        Self { graph, roots, certain, possible, inherits_unknown: false }
    }

    fn below<I: IntoIterator<Item = Id>>(&self, schemas: impl Fn(&'a Node) -> I) -> Self {
        let possible = self.possible.iter().flat_map(|id| schemas(&self.graph[*id])).collect();
        Self::new(self.graph, self.certain().flat_map(&schemas).collect(), possible)
    }

    pub(super) fn member(&self, name: &str) -> Self {
        self.below(|node| node.member_schemas(name))
    }

    /// Any member that nothing lists.
    pub(super) fn other_member(&self) -> Self {
        self.below(|node| node.additional_properties)
    }

    /// Any member that this one of `patternProperties` lists.
    pub(super) fn matching(&self, source: &str) -> Self {
        self.below(|node| {
            node.pattern_properties.iter().filter(|(pattern, _)| pattern.source == source).map(|(_, id)| *id)
        })
    }

    pub(super) fn item(&self, index: usize) -> Self {
        Self { inherits_unknown: self.preserves_unknown(), ..self.below(|node| node.item_schema(index)) }
    }

    pub(super) fn certain_ids(&self) -> &[Id] {
        &self.certain
    }

    pub(super) fn certain(&self) -> impl Iterator<Item = &'a Node> + '_ {
        self.certain.iter().map(|id| &self.graph[*id])
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &'a Node> + '_ {
        self.certain.iter().chain(&self.possible).map(|id| &self.graph[*id])
    }

    /// About how many steps it takes to make this view, or to ask it something.
    pub(super) fn cost(&self) -> usize {
        1 + self.all().map(|node| 1 + node.pattern_properties.len()).sum::<usize>()
    }

    /// The types of the values other than null.
    pub(super) fn types(&self) -> Types {
        self.certain().fold(Types::NOT_NULL, |types, node| types & node.implied.types)
    }

    /// The same, where `properties` with no `type` means an object, as it does for a typed resource with no `$schema`.
    pub(super) fn structural_types(&self) -> Types {
        let has_members = |node: &Node| node.properties.is_some() || node.additional_properties.is_some();
        let implied = self.graph.dialect == Dialect::Kubernetes && self.certain().any(has_members);
        if implied && self.types() == Types::NOT_NULL { Types::OBJECT } else { self.types() }
    }

    /// Whether a null here is a value. If not, it stands for a field that is not set.
    pub(super) fn keeps_null(&self) -> bool {
        let mut roots = self.roots.iter().map(|id| &self.graph[*id]);
        roots.all(|node| node.nullable || (node.accepts_null && self.graph.dialect != Dialect::Crd))
    }

    /// Whether no value at all may stand here.
    pub(super) fn is_forbidden(&self) -> bool {
        self.roots.iter().any(|id| self.graph[*id].types == Types::NONE)
    }

    pub(super) fn default(&self) -> Option<&'a Value> {
        self.certain().find_map(|node| node.default.as_ref())
    }

    pub(super) fn format(&self) -> Option<&'a str> {
        self.certain().find_map(|node| Some(node.format.as_ref()?.name.as_str()))
    }

    /// The names that the schema gives to members, in any branch.
    pub(super) fn names(&self) -> BTreeSet<&'a str> {
        let names = self.all().flat_map(|node| {
            let dependent = node.dependent_required.iter().flat_map(|(name, needs)| needs.iter().chain([name]));
            let required = node.required.iter().chain(dependent).filter(|_| self.graph.dialect != Dialect::Crd);
            node.properties.iter().flat_map(|properties| properties.keys()).chain(required)
        });
        names.map(String::as_str).collect()
    }

    pub(super) fn has_properties(&self) -> bool {
        self.all().any(|node| node.properties.is_some())
    }

    pub(super) fn requires(&self, name: &str) -> bool {
        self.certain().any(|node| node.required.iter().any(|required| required == name))
    }

    pub(super) fn preserves_unknown(&self) -> bool {
        self.inherits_unknown || self.certain().any(|node| node.preserves_unknown)
    }

    pub(super) fn is_embedded_resource(&self) -> bool {
        self.certain().any(|node| node.embedded_resource)
    }

    /// Whether a typed object may have members here that no name and no pattern lists.
    pub(super) fn is_open(&self) -> bool {
        let forbids = |id: Id| self.graph[id].types == Types::NONE;
        if self.certain().filter_map(|node| node.additional_properties).any(forbids) {
            return false;
        }
        let mut others =
            self.all().flat_map(|node| [node.additional_properties, node.unevaluated_properties]).flatten();
        let lists_fields = self.certain().any(|node| node.implied.lists_fields || self.graph.dialect == Dialect::Crd);
        !lists_fields || self.preserves_unknown() || others.any(|id| !forbids(id))
    }

    /// How many items have schemas of their own.
    pub(super) fn prefix_length(&self) -> usize {
        self.all().map(|node| node.prefix_items.len()).max().unwrap_or_default()
    }
}

/// The one branch that takes more than null, as in `anyOf: [{$ref: ...}, {type: "null"}]`.
pub(super) fn sole_branch(graph: &Graph, branches: &[Id]) -> Option<Id> {
    let mut others = branches.iter().filter(|id| !Types::NULL.contains(graph[**id].implied.types));
    others.next().copied().filter(|_| others.next().is_none())
}
