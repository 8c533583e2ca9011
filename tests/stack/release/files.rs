//! Reads the files that were captured from the release.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::repo_path;

pub(super) fn released(name: &str) -> PathBuf {
    repo_path("tests/data/release-0.1.0").join(name)
}

pub(super) fn released_in(folder: &str) -> Vec<PathBuf> {
    let files: Vec<_> = fs::read_dir(released(folder)).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty(), "{folder} is empty");
    files
}

/// Reads JSON or YAML.
pub(super) fn parse(path: &Path) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// The objects in a file of `resources`, which holds one or a List.
pub(super) fn resources(plural: &str) -> Vec<Value> {
    let document = parse(&released(&format!("resources/{plural}.yaml")));
    document["items"].as_array().cloned().unwrap_or_else(|| vec![document])
}

/// The elements of an array, or none if it is absent.
pub(super) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The fields of an object, or none if it is absent.
pub(super) fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// Fails if `current` lacks or alters any part of `released`. It may have more fields.
#[track_caller]
pub(super) fn assert_whole(what: &str, released: &Value, current: &Value) {
    let mut changes = json_patch::diff(released, current).0;
    changes.retain(|change| !matches!(change, json_patch::PatchOperation::Add(_)));
    assert!(changes.is_empty(), "{what} has lost something: {}", json_patch::Patch(changes));
}
