//! What tells the values of a Fleet's members apart. Most members are alike in it, and can share one value.

use std::sync::Arc;

use super::object::RecordObject;
use crate::fleet::Content;

/// All that the value of a member without bindings or secrets takes from the member itself.
#[derive(Eq, Hash, PartialEq)]
pub(super) struct ValueInputs {
    resource: String,
    kind: String,
    own_value: Option<Box<str>>,
    layers_that_apply: Vec<bool>,
}

impl ValueInputs {
    pub(super) fn of<'a>(member: &RecordObject, revisions: impl IntoIterator<Item = &'a Arc<Content>>) -> Self {
        let layers = revisions.into_iter().flat_map(|content| content.layers());
        Self {
            resource: member.id.resource().to_owned(),
            kind: member.spec.kind.clone(),
            own_value: member.value.clone(),
            layers_that_apply: layers.map(|layer| layer.applies_to(&member.labels)).collect(),
        }
    }
}
