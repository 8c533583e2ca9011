//! A schema once it has been read: its nodes, which references make a graph.

use std::collections::{BTreeMap, HashSet};
use std::ops::{BitAnd, BitOr, Index};
use std::sync::Arc;

use serde_json::{Map, Number, Value};

use super::cel::Rule;
use super::format::Format;
use super::number::{as_int64, float};
use super::pattern::Pattern;

pub(super) const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub(super) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub(super) const VALIDATIONS: &str = "x-kubernetes-validations";

/// Whose meaning holds where Kubernetes and JSON Schema differ.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// A kind's schema with no `$schema`.
    Kubernetes,
    /// A kind's schema with a `$schema`.
    JsonSchema,
    /// A part of a CRD. Only what it lists is kept, and a null meets no keyword but `type` and `enum`.
    Crd,
}

pub(super) type Id = usize;

pub(super) struct Graph {
    pub(super) dialect: Dialect,
    pub(super) nodes: Vec<Node>,
}

impl Graph {
    pub(super) const ROOT: Id = 0;
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a keyword of its own")]
pub(super) struct Node {
    /// The schema `false` has none.
    pub(super) types: Types,
    pub(super) nullable: bool,
    /// Whether null passes every keyword. It is worked out once the graph is whole.
    pub(super) accepts_null: bool,
    /// What follows from this node and its subschemas together. It is worked out with `accepts_null`.
    pub(super) implied: Implied,
    /// `enum` and `const`.
    pub(super) choices: Vec<Choices>,
    pub(super) default: Option<Value>,

    pub(super) bounds: Vec<Bound>,
    pub(super) multiple_of: Option<Number>,

    pub(super) length: Count,
    pub(super) pattern: Option<Arc<Pattern>>,
    pub(super) format: Option<Format>,

    pub(super) item_count: Count,
    pub(super) prefix_items: Vec<Id>,
    /// For the items after the prefix.
    pub(super) items: Option<Id>,
    pub(super) unevaluated_items: Option<Id>,
    pub(super) contains: Option<Id>,
    pub(super) contains_count: Count,
    pub(super) unique_items: bool,
    pub(super) list_type: ListType,

    pub(super) property_count: Count,
    pub(super) required: Vec<String>,
    pub(super) properties: Option<BTreeMap<String, Id>>,
    pub(super) pattern_properties: Vec<(Arc<Pattern>, Id)>,
    pub(super) additional_properties: Option<Id>,
    pub(super) unevaluated_properties: Option<Id>,
    pub(super) property_names: Option<Id>,
    pub(super) dependent_required: Vec<(String, Vec<String>)>,
    pub(super) dependent_schemas: Vec<(String, Id)>,
    pub(super) preserves_unknown: bool,
    pub(super) embedded_resource: bool,

    /// `allOf`, and the target of `$ref`.
    pub(super) all_of: Vec<Id>,
    pub(super) any_of: Vec<Id>,
    pub(super) one_of: Vec<Id>,
    pub(super) not: Option<Id>,
    pub(super) condition: Option<Id>,
    pub(super) then: Option<Id>,
    pub(super) otherwise: Option<Id>,

    pub(super) rules: Vec<Rule>,
    /// The keywords that a CRD takes as they are, such as `description`.
    pub(super) verbatim: Map<String, Value>,
}

impl Node {
    /// The subschemas for the same value that bind it only in some cases.
    pub(super) fn branches(&self) -> impl Iterator<Item = Id> {
        let dependent = self.dependent_schemas.iter().map(|(_, id)| id);
        let conditional = self.condition.iter().chain(&self.then).chain(&self.otherwise);
        self.any_of.iter().chain(&self.one_of).chain(conditional).chain(dependent).copied()
    }

    /// The schemas that name this member, by `properties` or `patternProperties`.
    pub(super) fn listing(&self, name: &str) -> impl Iterator<Item = Id> {
        let matching = self.pattern_properties.iter().filter(move |(pattern, _)| pattern.is_match(name));
        let named = self.properties.as_ref().and_then(|properties| properties.get(name));
        named.into_iter().chain(matching.map(|(_, id)| id)).copied()
    }

    pub(super) fn member_schemas(&self, name: &str) -> Vec<Id> {
        let listed: Vec<_> = self.listing(name).collect();
        if listed.is_empty() { self.additional_properties.into_iter().collect() } else { listed }
    }

    pub(super) fn item_schema(&self, index: usize) -> Option<Id> {
        self.prefix_items.get(index).copied().or(self.items)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Implied {
    /// The types that a value can have.
    pub(super) types: Types,
    /// Whether an object meets a `properties`, whichever branches it takes.
    pub(super) lists_fields: bool,
}

pub(super) struct Choices {
    pub(super) keyword: &'static str,
    pub(super) values: Vec<Value>,
    pub(super) identities: HashSet<String>,
}

pub(super) struct Bound {
    pub(super) limit: Number,
    pub(super) is_upper: bool,
    pub(super) exclusive: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Count {
    pub(super) min: Option<usize>,
    pub(super) max: Option<usize>,
}

#[derive(Default)]
pub(super) enum ListType {
    #[default]
    Atomic,
    Set,
    /// With the names of its keys.
    Map(Vec<String>),
}

/// A set of JSON types.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Types(u8);

impl Types {
    pub(super) const NONE: Self = Self(0);
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    /// The integers and the rest.
    pub(super) const NUMBER: Self = Self(4 | 8);
    pub(super) const STRING: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const NOT_NULL: Self = Self(126);
    pub(super) const ANY: Self = Self(127);

    const NAMES: [(&str, Self); 7] = [
        ("boolean", Self::BOOLEAN),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("string", Self::STRING),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("null", Self::NULL),
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, types)| *types)
    }

    /// The API server's integers have 64 bits, and JSON Schema's have no limit.
    pub(super) fn of(value: &Value, dialect: Dialect) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if as_int64(number).is_some() => Self::INTEGER,
            Value::Number(number) if dialect == Dialect::JsonSchema && float(number).fract() == 0.0 => Self::INTEGER,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self & other == other
    }

    pub(super) fn names(self) -> Vec<&'static str> {
        let implied = |types| types == Self::INTEGER && self.contains(Self::NUMBER);
        Self::NAMES
            .iter()
            .filter(|(_, types)| self.contains(*types) && !implied(*types))
            .map(|(name, _)| *name)
            .collect()
    }
}

impl Default for Types {
    fn default() -> Self {
        Self::ANY
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
