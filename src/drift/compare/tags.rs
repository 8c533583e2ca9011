//! Tags, which AWS writes as a map in some types and as a list in others.

use serde_json::{Value, json};

use crate::drift::path::{Path, Step};
use crate::drift::value::Object;

pub(super) fn is_tags(name: &str) -> bool {
    name.ends_with("Tags") || name == "tags" || name == "TagList"
}

pub(super) fn holds_tags(path: &Path) -> bool {
    matches!(path.steps().last(), Some(Step::Key(name)) if is_tags(name))
}

pub(super) fn tag_list(tags: &Object) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}
