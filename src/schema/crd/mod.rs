//! The structural schema of a typed resource's `value`.
//!
//! The API server is given as much of the kind's schema as it can check without refusing or pruning a value that the
//! schema allows. The operator checks the rest, since it checks everything.
//!
//! `value` may be a merge patch over a layer such as `valueFrom`. So its fields take null and have no defaults, and
//! what binds an object as a whole, such as `required` or a rule, moves up to `spec`, which sees whether there is a layer.

mod keywords;
mod rules;

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use self::keywords::{Keywords, Translator, merge};
use self::rules::{Hoister, Step};
use super::cel::names::escape;
use super::node::{Graph, INT_OR_STRING, Id, ListType, PRESERVE_UNKNOWN, Types, VALIDATIONS};
use super::view::View;
use crate::json::MAX_DEPTH;

/// References are written out in place up to this size, which leaves a CRD well within etcd's limit.
const MAX_BYTES: usize = 768 << 10;
/// About the size of a schema that allows anything.
const OPAQUE_BYTES: usize = 64;

/// Sets the schema of `value` in that of a typed resource's `spec`. Each of `layers` is a field that can add to the value.
pub(super) fn install(graph: &Graph, spec: &mut Value, layers: &[&str]) {
    let mut builder = Builder {
        translator: Translator::new(graph, MAX_BYTES),
        hoister: Hoister::new(layers),
        ancestors: Vec::new(),
        rules_in_place: 0,
    };
    let root = Place {
        mode: Mode::Patch,
        depth: 1,
        is_member: false,
        steps: Some(vec![Step::Field("value".to_owned())]),
        rules_above: Vec::new(),
        is_read: false,
    };
    let Built { mut schema, inline } = builder.node(&View::of(graph, Graph::ROOT), &root);
    schema.entry("description").or_insert_with(|| spec["properties"]["value"]["description"].clone());
    spec["properties"]["value"] = schema.into();
    if !inline.is_empty() {
        let layered = layers.iter().map(|layer| json!({"required": [layer]}));
        spec["anyOf"] = [json!({"properties": {"value": inline}})].into_iter().chain(layered).collect();
    }
    if let Some(rules) = spec[VALIDATIONS].as_array_mut() {
        rules.extend(builder.hoister.rules.iter().map(|rule| json!(rule)));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// A merge patch reaches here.
    Patch,
    /// The same, below a map. Only rules can move up from here, as `anyOf` cannot hold `additionalProperties`.
    MapPatch,
    /// Within a list, which a patch replaces whole, but to which a binding may add.
    Item,
    /// Within a list that a rule reads. Nothing moves, as the API server estimates a rule's cost from `required`.
    Fixed,
}

#[derive(Clone)]
struct Place<'a> {
    mode: Mode,
    /// In levels of the CRD's JSON.
    depth: usize,
    /// Whether this is a member of an object, and not the whole value or an item.
    is_member: bool,
    /// The way here from `spec`, if a rule can spell it.
    steps: Option<Vec<Step>>,
    rules_above: Vec<&'a str>,
    /// Whether a rule above names this field.
    is_read: bool,
}

impl Place<'_> {
    fn is_patch(&self) -> bool {
        matches!(self.mode, Mode::Patch | Mode::MapPatch)
    }

    fn below(&self, mode: Mode, levels: usize, step: Option<Step>) -> Self {
        let steps = self.steps.clone().zip(step).map(|(steps, step)| [steps, vec![step]].concat());
        Self { mode, depth: self.depth + levels, is_member: true, steps, ..self.clone() }
    }
}

#[derive(Default)]
struct Built {
    schema: Keywords,
    /// What holds here only if the value has no layer.
    inline: Keywords,
}

struct Builder<'a> {
    translator: Translator<'a>,
    hoister: Hoister<'a>,
    ancestors: Vec<Vec<Id>>,
    rules_in_place: usize,
}

impl<'a> Builder<'a> {
    fn node(&mut self, view: &View<'a>, place: &Place<'a>) -> Built {
        let recurs = !view.roots.is_empty() && self.ancestors.contains(&view.roots);
        let size = view.names().iter().map(|name| name.len() + OPAQUE_BYTES + view.cost()).sum::<usize>() + view.cost();
        if recurs || place.depth > MAX_DEPTH || !self.translator.reserve(size) {
            return Built {
                schema: keywords::of(json!({PRESERVE_UNKNOWN: true, "nullable": true})),
                ..Built::default()
            };
        }
        let mut built = Built { schema: self.own_keywords(view, place), ..Built::default() };
        let (types, mut inner) = (view.structural_types(), place.clone());
        inner.rules_above.extend(view.certain().flat_map(|node| &node.rules).map(|rule| rule.spec.rule.as_str()));
        inner.steps = inner.steps.filter(|_| types == Types::OBJECT);
        self.ancestors.push(view.roots.clone());
        if types.contains(Types::OBJECT) {
            self.members(view, &inner, &mut built);
        }
        if types == Types::ARRAY || (types.contains(Types::ARRAY) && !view.item(0).roots.is_empty()) {
            self.items(view, &inner, &mut built);
        }
        self.ancestors.pop();
        self.constraints(view, place, &mut built);
        self.rules(view, place, &mut built);
        built
    }

    /// The type, and the keywords that check nothing.
    fn own_keywords(&mut self, view: &View<'a>, place: &Place<'a>) -> Keywords {
        let types = view.structural_types();
        let mut schema = keywords::of(match types.names()[..] {
            [name] => json!({"type": name}),
            ["integer", "string"] => json!({INT_OR_STRING: true}),
            [] => json!({PRESERVE_UNKNOWN: true, "not": {}}),
            _ => json!({PRESERVE_UNKNOWN: true}),
        });
        // With no type, the API server lets a null be unless it is a member of an object.
        let is_member = place.is_member;
        let has_type = !schema.contains_key(PRESERVE_UNKNOWN);
        if (place.is_patch() && is_member) || (view.keeps_null() && (is_member || has_type)) {
            schema.insert("nullable".to_owned(), true.into());
        }
        if view.certain().any(|node| node.preserves_unknown) && !schema.contains_key(INT_OR_STRING) {
            schema.insert(PRESERVE_UNKNOWN.to_owned(), true.into());
        }
        if view.is_embedded_resource() {
            schema.insert("x-kubernetes-embedded-resource".to_owned(), true.into());
        }
        let mut notes = keywords::notes(view, place.is_patch() && is_member);
        notes.extend(
            view.default().filter(|_| !place.is_patch()).map(|default| ("default".to_owned(), default.clone())),
        );
        if self.translator.reserve(json!(notes).to_string().len()) {
            schema.extend(notes);
        }
        schema
    }

    fn members(&mut self, view: &View<'a>, place: &Place<'a>, built: &mut Built) {
        let has_patterns = view.all().any(|node| !node.pattern_properties.is_empty());
        let lists_none = view.all().all(|node| node.properties.as_ref().is_none_or(BTreeMap::is_empty));
        let others = view.other_member();
        if lists_none && !has_patterns && !others.roots.is_empty() && !others.is_forbidden() {
            let mode = if place.is_patch() { Mode::MapPatch } else { Mode::Fixed };
            let is_bounded = view.certain().any(|node| node.property_count.max.is_some());
            let entry = self.node(&others, &place.below(mode, 1, Some(Step::Entry { is_bounded })));
            built.schema.insert("additionalProperties".to_owned(), entry.schema.into());
            return;
        }
        if view.is_open() || has_patterns {
            built.schema.insert(PRESERVE_UNKNOWN.to_owned(), true.into());
        }
        let (mut properties, mut inline) = (Map::new(), Map::new());
        for name in view.names() {
            let field = escape(name);
            let is_read = field.as_ref().is_some_and(|field| place.rules_above.iter().any(|rule| rule.contains(field)));
            let place = Place { is_read, ..place.below(place.mode, 2, field.map(Step::Field)) };
            let member = self.node(&view.member(name), &place);
            properties.insert(name.to_owned(), member.schema.into());
            if !member.inline.is_empty() && keywords::may_nest(name) {
                inline.insert(name.to_owned(), member.inline.into());
            }
        }
        for (keywords, properties) in [(&mut built.schema, properties), (&mut built.inline, inline)] {
            if !properties.is_empty() {
                keywords.insert("properties".to_owned(), properties.into());
            }
        }
    }

    fn items(&mut self, view: &View<'a>, place: &Place<'a>, built: &mut Built) {
        if view.prefix_length() > 0 {
            built.schema.insert("items".to_owned(), json!({PRESERVE_UNKNOWN: true}));
            return;
        }
        let is_read = place.is_read || view.certain().any(|node| !node.rules.is_empty());
        let mode = if is_read || matches!(place.mode, Mode::MapPatch | Mode::Fixed) { Mode::Fixed } else { Mode::Item };
        let (schema, before) = (view.item(0), self.rules_in_place);
        let item_place = |mode| Place { is_member: false, ..place.below(mode, 1, None) };
        let mut item = self.node(&schema, &item_place(mode));
        if mode == Mode::Item && self.rules_in_place > before {
            item = self.node(&schema, &item_place(Mode::Fixed));
        }
        // The API server wants the keys of a list to be required where they stand.
        if let Some(ListType::Map(keys)) =
            view.certain().map(|node| &node.list_type).find(|list| matches!(list, ListType::Map(_)))
        {
            let keys: Vec<_> = keys.iter().filter(|key| schema.requires(key)).collect();
            if !keys.is_empty() {
                item.schema.entry("required").or_insert(json!(keys));
            }
        }
        built.schema.insert("items".to_owned(), item.schema.into());
        if !item.inline.is_empty() {
            built.inline.insert("items".to_owned(), item.inline.into());
        }
    }

    fn constraints(&mut self, view: &View<'a>, place: &Place<'a>, built: &mut Built) {
        let moves = place.mode != Mode::Fixed && view.structural_types().contains(Types::OBJECT);
        let structure = Value::from(built.schema.clone());
        for node in view.certain() {
            let (always, whole) = self.translator.node(node, view, &structure, place.is_patch());
            merge(&mut built.schema, always);
            merge(if moves { &mut built.inline } else { &mut built.schema }, whole);
        }
        if let (Mode::MapPatch, Some(steps)) = (place.mode, &place.steps)
            && structure["type"] == "object"
        {
            for name in view.names().into_iter().filter(|name| view.requires(name)) {
                let member = view.member(name);
                if is_visible_to_rules(&structure["properties"][name])
                    && member.default().is_none()
                    && !member.keeps_null()
                {
                    self.hoister.require(steps, name);
                }
            }
        }
    }

    fn rules(&mut self, view: &View<'a>, place: &Place<'a>, built: &mut Built) {
        let is_object = view.structural_types().contains(Types::OBJECT);
        let steps = place.steps.as_ref().filter(|_| built.schema.contains_key("type"));
        let mut in_place = Vec::new();
        for rule in view.certain().flat_map(|node| &node.rules) {
            if !self.translator.reserve(json!(rule.spec).to_string().len() * 2) {
                continue;
            }
            // A transition rule has to see the default of a field that is not set, and only the API server can apply it.
            let moves = place.is_patch() && (is_object || (rule.is_transition() && view.default().is_some()));
            let is_hoisted = moves && steps.is_some_and(|steps| self.hoister.hoist(steps, view, &rule.spec));
            if !moves || (!is_hoisted && rule.is_transition()) {
                in_place.push(json!(rule.spec));
            }
        }
        if !in_place.is_empty() {
            self.rules_in_place += 1;
            built.schema.insert(VALIDATIONS.to_owned(), in_place.into());
        }
    }
}

fn is_visible_to_rules(schema: &Value) -> bool {
    let inner = schema.get("items").or(schema.get("additionalProperties"));
    (schema.get("type").is_some() || schema.get(INT_OR_STRING).is_some()) && inner.is_none_or(is_visible_to_rules)
}
