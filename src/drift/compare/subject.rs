//! The input of a comparison.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::drift::path::Glob;
use crate::drift::schema::Schema;

/// One resource, with both of its trees.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) logical_id: &'a str,
    pub(crate) physical_id: &'a str,
    pub(crate) declared: &'a Value,
    pub(crate) live: &'a Value,
    pub(crate) schema: &'a Schema,
    pub(crate) stack_context: &'a StackContext,
    pub(crate) siblings: &'a Siblings,
}

/// The facts that all resources of a stack share.
#[derive(Clone, Debug, Default)]
pub(crate) struct StackContext {
    pub(crate) region: String,
    pub(crate) account: String,
    pub(crate) stack_name: String,
    /// When the stack was last deployed, in Unix seconds.
    pub(crate) deployed_at: i64,
    /// CloudFormation copies these to the resources.
    pub(crate) stack_tags: BTreeMap<String, String>,
    /// The key id behind each KMS alias.
    pub(crate) kms_aliases: BTreeMap<String, String>,
    /// The key of the tag that says who manages a resource.
    pub(crate) ownership_tag: Option<Glob>,
}

/// What the other resources of the stack do to this one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Siblings {
    /// Properties that a sibling sets as a whole.
    pub(crate) properties: Vec<String>,
    /// Those that a resource of another stack sets.
    pub(crate) properties_from_neighbours: Vec<String>,
    /// Elements that siblings add, by the name of the list. Each excuses one live element.
    pub(crate) elements: Vec<(String, Value)>,
    /// Live models whose settings this resource inherits, as a database instance does its cluster's.
    pub(crate) inherits: Vec<Value>,
    /// What those declare. A deployment that changes them changes this resource too.
    pub(crate) inherited_declarations: Vec<Value>,
    /// Properties that auto scaling may move, each within its bounds.
    pub(crate) scaled: Vec<(String, std::ops::RangeInclusive<f64>)>,
}

impl Siblings {
    pub(super) fn set(&self, property: &String) -> bool {
        self.properties.contains(property) || self.properties_from_neighbours.contains(property)
    }
}
