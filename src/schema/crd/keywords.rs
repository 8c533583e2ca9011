//! Writes the keywords that check a value in the forms that the API server stores unchanged and judges rightly.

use serde_json::{Map, Number, Value, json};

use crate::schema::node::{Bound, Count, Graph, Id, ListType, Node, Types};
use crate::schema::number::{float, whole};
use crate::schema::view::{View, sole_branch};

/// The API server holds a bound as a double, which is exact up to here.
const MAX_EXACT: f64 = 9_007_199_254_740_992.0;
/// How deep `anyOf` and the like are followed.
const MAX_NESTING: usize = 8;

pub(super) type Keywords = Map<String, Value>;

pub(super) fn of(object: Value) -> Keywords {
    if let Value::Object(keywords) = object { keywords } else { Keywords::new() }
}

/// Adds keywords, under `allOf` if one of them is there already.
pub(super) fn merge(target: &mut Keywords, mut more: Keywords) {
    let mut parts: Vec<Value> =
        more.remove("allOf").and_then(|parts| serde_json::from_value(parts).ok()).unwrap_or_default();
    if more.keys().any(|keyword| target.contains_key(keyword)) {
        parts.push(Value::from(more));
    } else {
        target.extend(more);
    }
    if !parts.is_empty()
        && let Value::Array(all) = target.entry("allOf").or_insert(json!([]))
    {
        all.extend(parts);
    }
}

/// The API server refuses a property of this name within `anyOf` and the like.
pub(super) fn may_nest(name: &str) -> bool {
    name != "metadata"
}

/// The keywords that describe a place. A field of a patch has its choices and its default added to its description,
/// which is where `kubectl explain` can still show them.
pub(super) fn notes(view: &View<'_>, in_patch: bool) -> Keywords {
    let mut notes = Keywords::new();
    for (keyword, value) in view.certain().flat_map(|node| &node.verbatim) {
        notes.entry(keyword).or_insert_with(|| value.clone());
    }
    if let Some(docs) = notes.get_mut("externalDocs") {
        let is_stored = |(name, text): &(String, Value)| {
            ["description", "url"].contains(&name.as_str()) && text.as_str().is_some_and(|text| !text.is_empty())
        };
        *docs = of(docs.take()).into_iter().filter(is_stored).collect();
    }
    if in_patch {
        let choices = view.certain().flat_map(|node| &node.choices).next();
        let sentences = [
            notes.get("description").and_then(Value::as_str).map(str::to_owned),
            choices.map(|choices| format!("One of {}.", json!(choices.values))),
            view.default().map(|default| format!("Defaults to {default}.")),
        ];
        notes.insert("description".to_owned(), sentences.into_iter().flatten().collect::<Vec<_>>().join("\n").into());
    }
    notes.retain(|keyword, value| !value.is_null() && (value != "" || keyword == "example"));
    notes
}

/// Keywords, and whether they say all that their source does. If not, they allow more.
struct Translation {
    keywords: Keywords,
    is_exact: bool,
}

impl Translation {
    fn new() -> Self {
        Self { keywords: Keywords::new(), is_exact: true }
    }

    /// `None` is for something that has no form in a CRD.
    fn add(&mut self, keywords: Option<Value>) {
        match keywords {
            Some(keywords) => merge(&mut self.keywords, of(keywords)),
            None => self.is_exact = false,
        }
    }

    fn count(&mut self, count: Count, things: &str) {
        for (end, limit) in [("min", count.min), ("max", count.max)] {
            self.keywords.extend(limit.map(|limit| (format!("{end}{things}"), limit.into())));
        }
    }
}

/// Where in the CRD keywords are to stand.
#[derive(Clone, Copy)]
struct Target<'a, 'v> {
    view: &'v View<'a>,
    /// The structural schema of the place.
    structure: &'v Value,
    /// Whether a null here stands for a field that is not set, and defaults are still to be applied.
    is_patch: bool,
    nesting: usize,
}

pub(super) struct Translator<'a> {
    graph: &'a Graph,
    bytes_left: usize,
    has_rules: bool,
    has_defaults: bool,
}

impl<'a> Translator<'a> {
    pub(super) fn new(graph: &'a Graph, bytes_left: usize) -> Self {
        let any = |test: fn(&Node) -> bool| graph.nodes.iter().any(test);
        Self {
            graph,
            bytes_left,
            has_rules: any(|node| !node.rules.is_empty()),
            has_defaults: any(|node| node.default.is_some()),
        }
    }

    /// Whether the CRD has room for this much more. Once it has not, it never has.
    pub(super) fn reserve(&mut self, bytes: usize) -> bool {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        self.bytes_left > 0
    }

    /// A node's own keywords: those that hold for a part of an object too, and those that need the whole of it.
    pub(super) fn node(
        &mut self,
        node: &Node,
        view: &View<'a>,
        structure: &Value,
        is_patch: bool,
    ) -> (Keywords, Keywords) {
        let mut always = self.simple(node, view).keywords;
        let mut whole = self.whole(node, Target { view, structure, is_patch, nesting: 0 }).keywords;
        // The API server estimates the cost of a rule from it.
        if self.has_rules {
            always.extend(whole.remove_entry("maxProperties"));
        }
        if self.reserve(json!([always, whole]).to_string().len()) { (always, whole) } else { Default::default() }
    }

    fn simple(&self, node: &Node, view: &View<'a>) -> Translation {
        let mut out = Translation::new();
        for bound in &node.bounds {
            out.add(translate_bound(bound));
            out.is_exact &= whole(&bound.limit).is_some();
        }
        // With a fraction as the factor, the API server refuses 21 as a multiple of 0.5, and 19.99 as one of 0.01.
        if let Some(factor) = &node.multiple_of {
            out.add(
                (whole(factor).is_some() && float(factor) < MAX_EXACT).then(|| json!({"multipleOf": stored(factor)})),
            );
        }
        out.count(node.length, "Length");
        out.count(node.item_count, "Items");
        if let Some(pattern) = node.pattern.as_ref().filter(|pattern| !pattern.source.is_empty()) {
            out.add(pattern.as_go().map(|_| json!({"pattern": pattern.source})));
        }
        if let Some(format) = node.format.as_ref().filter(|format| !format.name.is_empty()) {
            // With no type, a format makes the API server refuse all but strings.
            let fits_type = view.types().names().len() == 1 || view.types() == Types::INTEGER | Types::STRING;
            let is_needed = self.has_rules && format.name == "date-time";
            let is_safe = (format.is_safe_in_crd() || is_needed) && (fits_type || !format.is_known_to_kubernetes());
            out.add(is_safe.then(|| json!({"format": format.name})));
            out.is_exact &= !format.is_standard() && view.types() == Types::STRING;
        }
        out
    }

    fn whole(&mut self, node: &Node, at: Target<'a, '_>) -> Translation {
        let mut out = Translation::new();
        let (view, types) = (at.view, at.view.structural_types());
        let lacks_defaults = at.is_patch && self.has_defaults && types.contains(Types::OBJECT);
        for choices in &node.choices {
            let values: Vec<_> = choices.values.iter().filter(|value| !value.is_null()).collect();
            // The API server finds null in no enum, but it does not look into `allOf` for a null.
            let keywords = if values.is_empty() {
                json!({"not": {}})
            } else if at.structure["nullable"] == true || view.keeps_null() {
                json!({"allOf": [{"enum": values}]})
            } else {
                json!({"enum": values})
            };
            out.add((!lacks_defaults).then_some(keywords));
            // It also converts a value to the type of each choice, and so finds 1.5 in [1].
            out.is_exact &= [Types::BOOLEAN, Types::INTEGER, Types::STRING].contains(&types);
        }
        let is_defaulted = |name: &str| at.is_patch && view.member(name).default().is_some();
        if node.property_count != Count::default() {
            let min = node.property_count.min.filter(|_| !view.names().into_iter().any(is_defaulted));
            out.count(Count { min, ..node.property_count }, "Properties");
            out.is_exact &= !at.is_patch;
        }
        let required: Vec<_> = node.required.iter().filter(|name| !is_defaulted(name)).collect();
        out.is_exact &= required.len() == node.required.len();
        if !required.is_empty() {
            out.add(Some(json!({"required": required})));
        }
        let unset_by_null = required.into_iter().filter(|name| at.is_patch && !view.member(name).keeps_null());
        let (named, others): (Vec<_>, Vec<_>) =
            unset_by_null.partition(|name| may_nest(name) && at.structure["properties"].get(name).is_some());
        out.is_exact &= others.is_empty();
        if !named.is_empty() {
            // Only a null passes `not: {}`, for the same reason.
            let is_null = |name: &String| json!({"required": [name], "properties": {name: {"not": {}}}});
            out.add(Some(json!({"not": {"anyOf": named.into_iter().map(is_null).collect::<Value>()}})));
        }
        for (keyword, branches) in [("anyOf", &node.any_of), ("oneOf", &node.one_of)] {
            // A sole branch is among the view's own nodes.
            if !branches.is_empty() && (at.nesting > 0 || sole_branch(self.graph, branches).is_none()) {
                let branches: Option<Vec<_>> = branches.iter().map(|id| self.exact(*id, at)).collect();
                out.add(branches.map(|branches| json!({keyword: branches})));
            }
        }
        if let Some(id) = node.not {
            out.add(self.exact(id, at).map(|schema| json!({"not": schema})));
        }
        out
    }

    /// A subschema for `anyOf`, `oneOf` or `not`, where one that allowed more would make the whole allow less.
    fn exact(&mut self, id: Id, at: Target<'a, '_>) -> Option<Value> {
        let (node, types) = (&self.graph[id], at.view.structural_types());
        let at = Target { nesting: at.nesting + 1, ..at };
        if node.types & types == Types::NONE {
            return Some(json!({"not": {}}));
        }
        if !node.types.contains(types)
            || !can_nest(node)
            || at.nesting > MAX_NESTING
            || !self.reserve(16 + at.view.cost())
        {
            return None;
        }
        let (mut out, whole) = (self.simple(node, at.view), self.whole(node, at));
        merge(&mut out.keywords, whole.keywords);
        if !(out.is_exact && whole.is_exact && self.reserve(json!(out.keywords).to_string().len())) {
            return None;
        }
        for part in &node.all_of {
            out.add(Some(json!({"allOf": [self.exact(*part, at)?]})));
        }
        let mut properties = Map::new();
        for (name, id) in node.properties.iter().flatten() {
            let (view, structure) = (at.view.member(name), at.structure["properties"].get(name)?);
            if !may_nest(name) || (at.is_patch && view.default().is_some()) {
                return None;
            }
            properties.insert(name.clone(), self.exact_below(*id, Target { view: &view, structure, ..at })?);
        }
        if !properties.is_empty() {
            out.add(Some(json!({"properties": properties})));
        }
        if let Some(id) = node.items {
            let (view, structure) =
                (at.view.item(0), at.structure.get("items").filter(|_| at.view.prefix_length() == 0)?);
            out.add(Some(
                json!({"items": self.exact_below(id, Target { view: &view, structure, is_patch: false, ..at })?}),
            ));
        }
        Some(out.keywords.into())
    }

    /// The API server lets a null pass any subschema.
    fn exact_below(&mut self, id: Id, at: Target<'a, '_>) -> Option<Value> {
        if at.view.keeps_null() && !self.graph[id].accepts_null { None } else { self.exact(id, at) }
    }
}

/// Whether all of a node's keywords are ones that a CRD allows within `anyOf` and the like.
fn can_nest(node: &Node) -> bool {
    let others = [
        node.additional_properties,
        node.unevaluated_properties,
        node.property_names,
        node.unevaluated_items,
        node.contains,
        node.condition,
    ];
    others.iter().all(Option::is_none)
        && !(node.unique_items || node.embedded_resource)
        && matches!(node.list_type, ListType::Atomic)
        && node.rules.is_empty()
        && node.prefix_items.is_empty()
        && node.pattern_properties.is_empty()
        && node.dependent_required.is_empty()
        && node.dependent_schemas.is_empty()
}

/// The API server writes `2.0` as `2`.
fn stored(number: &Number) -> Number {
    whole(number).and_then(Number::from_i128).unwrap_or_else(|| number.clone())
}

fn translate_bound(bound: &Bound) -> Option<Value> {
    let limit = float(&bound.limit);
    let (keyword, flag) =
        if bound.is_upper { ("maximum", "exclusiveMaximum") } else { ("minimum", "exclusiveMinimum") };
    let mut keywords = json!({keyword: stored(&bound.limit)});
    // For an integer, the API server cuts the bound's fraction off, and so holds that 2 is not less than 2.5.
    if bound.exclusive && (limit.fract() == 0.0 || bound.is_upper == (limit < 0.0)) {
        keywords[flag] = true.into();
    }
    (limit.abs() < MAX_EXACT).then_some(keywords)
}
