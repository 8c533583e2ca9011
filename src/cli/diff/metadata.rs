//! What the API server checks outside an object's spec: names, labels, annotations, and a ConfigMap's data.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::apply::annotated;
use crate::cli::manifests::{Manifest, Sort, check_texts, is_object_name};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;
const METADATA_FIELDS: &str = "name generateName namespace selfLink uid resourceVersion generation creationTimestamp \
    deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields";
const NAME_RULE: &str = "up to 63 letters, digits and inner dashes, dots and underscores";

/// The name and the namespace, which must be sound before they go into a request's path.
pub(super) fn check_names(manifest: &Manifest) -> Result<()> {
    ensure!(is_object_name(&manifest.name), "name it with up to 253 lower-case letters, digits, inner dashes and dots");
    let namespace = manifest.object["metadata"]["namespace"].as_str().unwrap_or_default();
    ensure!(
        manifest.sort == Sort::RecordKind
            || is_object_name(namespace) && namespace.len() <= 63 && !namespace.contains('.'),
        "name its namespace with up to 63 lower-case letters, digits and inner dashes"
    );
    Ok(())
}

pub(super) fn check(manifest: &Manifest, server_side: bool) -> Result<()> {
    check_names(manifest)?;
    let (object, metadata) = (&manifest.object, &manifest.object["metadata"]);
    let content = if manifest.sort == Sort::ConfigMap { "data binaryData immutable" } else { "spec status" };
    check_fields("", object, &format!("apiVersion kind metadata {content}"))?;
    check_fields("metadata.", metadata, METADATA_FIELDS)?;
    for (name, value) in texts(&metadata["labels"]) {
        ensure!(is_qualified_name(name), "name the label {name} with {NAME_RULE}, after any domain and /");
        ensure!(value.is_empty() || is_name(value), "give the label {name} a value of {NAME_RULE}");
    }
    let as_sent = if server_side { object } else { &annotated(object) };
    let mut bytes = 0;
    for (name, value) in texts(&as_sent["metadata"]["annotations"]) {
        let is_valid = is_qualified_name(&name.to_lowercase());
        ensure!(is_valid, "name the annotation {name} with {NAME_RULE}, after any domain and /");
        bytes += name.len() + value.len();
    }
    let remedy = if server_side { "shorten them" } else { "kubectl copies the object into one, so use --server-side" };
    ensure!(bytes <= MAX_ANNOTATION_BYTES, "its annotations pass {} KiB: {remedy}", MAX_ANNOTATION_BYTES >> 10);
    if manifest.sort == Sort::ConfigMap { check_config_map(object) } else { Ok(()) }
}

fn check_config_map(object: &Value) -> Result<()> {
    let mut bytes = 0;
    for field in ["data", "binaryData"] {
        check_texts(field, &object[field])?;
        for (key, text) in texts(&object[field]) {
            let is_valid = (1..=253).contains(&key.len()) && key.chars().all(is_name_character);
            ensure!(
                is_valid && key != "." && !key.starts_with(".."),
                "name the key {key} with up to 253 letters, digits, dashes, dots and underscores"
            );
            bytes += if field == "data" {
                text.len()
            } else {
                ensure!(object["data"].get(key).is_none(), "the key {key} is in both data and binaryData: keep one");
                let decoded = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                decoded.ok().with_context(|| format!("binaryData.{key} is not base64: encode it"))?.len()
            };
        }
    }
    ensure!(object["immutable"].is_boolean() || object["immutable"].is_null(), "immutable is not true or false");
    ensure!(bytes <= MAX_CONFIG_MAP_BYTES, "its data pass {} MiB: split it", MAX_CONFIG_MAP_BYTES >> 20);
    Ok(())
}

fn check_fields(prefix: &str, object: &Value, known: &str) -> Result<()> {
    let mut names = object.as_object().into_iter().flat_map(|members| members.keys());
    match names.find(|name| !known.split(' ').any(|known| known == *name)) {
        Some(name) => bail!("{prefix}{name} is not a field: correct or remove it"),
        None => Ok(()),
    }
}

fn texts(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default()))
}

fn is_qualified_name(text: &str) -> bool {
    text.split_once('/').map_or_else(|| is_name(text), |(domain, name)| is_object_name(domain) && is_name(name))
}

fn is_name(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63 && text.starts_with(is_edge) && text.ends_with(is_edge) && text.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}
