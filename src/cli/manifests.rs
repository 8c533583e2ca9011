//! Reads the files that people give to `kubectl apply`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::output::warn;
use crate::api::{GROUP, TYPED_GROUP, VERSION};
use crate::document::kubectl::{self, MAX_FILE_BYTES};

/// The most warnings that one file gets.
const WARNINGS_SHOWN: usize = 20;

/// One object that concerns splitkey.
pub(super) struct Manifest {
    /// Where it stands, for messages.
    pub(super) origin: String,
    pub(super) sort: Sort,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) object: Value,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Sort {
    RecordKind,
    Space,
    ConfigMap,
    Fleet,
    Record,
    Typed,
}

/// Whether Kubernetes takes this as the name of an object.
pub(super) fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let characters = label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        characters && !label.is_empty() && label.trim_matches('-') == label
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Reads YAML or JSON files, the ones in folders, and standard input for `-`. Objects of other kinds are passed over.
pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            manifests.extend(parse("standard input", io::stdin())?);
            continue;
        }
        for file in files_at(path).with_context(|| format!("cannot read {}", path.display()))? {
            let name = file.display().to_string();
            manifests.extend(parse(&name, File::open(&file).with_context(|| format!("cannot read {name}"))?)?);
        }
    }
    Ok(manifests)
}

/// Like kubectl, it does not look into the folders in a folder.
fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let has_extension =
        |file: &Path| [".yaml", ".yml", ".json"].iter().any(|end| file.to_string_lossy().ends_with(end));
    files.retain(|file| has_extension(file) && !file.is_dir());
    files.sort();
    Ok(files)
}

fn parse(file: &str, reader: impl Read) -> Result<Vec<Manifest>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {file}"))?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "{file} is larger than {} MiB: split it", MAX_FILE_BYTES >> 20);
    // As in kubectl: UTF-16 if a byte order mark says so, and U+FFFD for bytes that are no character.
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        warn(format_args!("{file} is not all {}, and kubectl puts U+FFFD for the rest: save it so", encoding.name()));
    }
    let (mut manifests, mut warnings) = (Vec::new(), Vec::new());
    for (index, document) in kubectl::read(&text).with_context(|| file.to_owned())?.into_iter().enumerate() {
        if document.value.is_null() {
            continue;
        }
        let mut found = Vec::new();
        collect(&format!("{file}, document {}", index + 1), "", document.value, &mut found)?;
        let pointers: HashSet<&str> = found.iter().map(|(pointer, _)| pointer.as_str()).collect();
        let is_ours =
            |at: &str| pointers.contains(at) || at.match_indices('/').any(|(end, _)| pointers.contains(&at[..end]));
        warnings.extend(document.warnings.into_iter().filter(|warning| is_ours(&warning.pointer)));
        manifests.extend(found.into_iter().map(|(_, manifest)| manifest));
    }
    for warning in warnings.iter().take(WARNINGS_SHOWN) {
        warn(format_args!("{file}: {}", warning.fault));
    }
    if warnings.len() > WARNINGS_SHOWN {
        warn(format_args!("{file}: {} more warnings are left out", warnings.len() - WARNINGS_SHOWN));
    }
    Ok(manifests)
}

/// Adds the object, or the items of a list, each with its JSON pointer in the document.
fn collect(origin: &str, pointer: &str, mut object: Value, found: &mut Vec<(String, Manifest)>) -> Result<()> {
    let items = object.get_mut("items").map(Value::take);
    let text = |name: &str| object[name].as_str().filter(|text| !text.is_empty());
    let (Some(api_version), Some(kind)) = (text("apiVersion"), text("kind")) else {
        bail!("{origin} is not a Kubernetes object: give it apiVersion and kind");
    };
    match items {
        None => {}
        Some(Value::Null) if pointer.is_empty() => return Ok(()),
        Some(Value::Array(_)) if !pointer.is_empty() => {
            bail!("{origin}: kubectl takes no list within a list: flatten it")
        }
        Some(Value::Array(items)) => {
            return items.into_iter().enumerate().try_for_each(|(index, mut item)| {
                // The API server's own lists, such as a ConfigMapList, state the type once for all items.
                if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                    item["apiVersion"] = api_version.into();
                    item["kind"] = kind.strip_suffix("List").unwrap_or(kind).into();
                }
                collect(&format!("{origin}, item {}", index + 1), &format!("{pointer}/items/{index}"), item, found)
            });
        }
        Some(_) => bail!("{origin}: kubectl takes it for a list, as it has items: make items a list, or remove it"),
    }
    check_metadata_types(&object["metadata"]).with_context(|| format!("{origin}: kubectl refuses the {kind}"))?;
    let sort = match (api_version.split_once('/').unwrap_or(("", api_version)), kind) {
        (("", "v1"), "ConfigMap") => Sort::ConfigMap,
        ((GROUP, VERSION), "RecordKind") => Sort::RecordKind,
        ((GROUP, VERSION), "Space") => Sort::Space,
        ((GROUP, VERSION), "Fleet") => Sort::Fleet,
        ((GROUP, VERSION), "Record") => Sort::Record,
        ((TYPED_GROUP, VERSION), _) => Sort::Typed,
        ((GROUP, VERSION), "ReplicationGroup" | "DriftWatch" | "DriftWatchSet") => return Ok(()),
        ((GROUP | TYPED_GROUP, _), _) => bail!("{origin}: there is no {kind} in {api_version}: correct one of the two"),
        _ => return Ok(()),
    };
    let name = object["metadata"]["name"].as_str().with_context(|| format!("{origin}: give it a metadata.name"))?;
    let manifest = Manifest { origin: origin.to_owned(), sort, kind: kind.to_owned(), name: name.to_owned(), object };
    found.push((pointer.to_owned(), manifest));
    Ok(())
}

/// kubectl checks these in objects of every kind, before it sends any request.
fn check_metadata_types(metadata: &Value) -> Result<()> {
    ensure!(metadata.is_object() || metadata.is_null(), "metadata is not a map");
    for field in ["name", "generateName", "namespace"] {
        let value = &metadata[field];
        ensure!(value.is_string() || value.is_null(), "metadata.{field} is not text: quote it");
    }
    ["labels", "annotations"].iter().try_for_each(|field| check_texts(&format!("metadata.{field}"), &metadata[field]))
}

/// Checks a field that Kubernetes declares as a map of strings.
pub(super) fn check_texts(path: &str, map: &Value) -> Result<()> {
    ensure!(map.is_object() || map.is_null(), "{path} is not a map");
    for (name, value) in map.as_object().into_iter().flatten() {
        ensure!(value.is_string() || value.is_null(), "{path}.{name} is not text: quote it");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn input_past_the_limit_is_refused_by_name_and_is_not_read_to_its_end() {
        let refusal = parse("endless.yaml", io::repeat(b' ')).err().unwrap();
        assert_eq!(refusal.to_string(), "endless.yaml is larger than 256 MiB: split it");
    }

    fn objects(bytes: &[u8]) -> Result<Vec<Value>> {
        Ok(parse("file", bytes)?.into_iter().map(|manifest| manifest.object).collect())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let expected =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": "é\n"}});
        let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: |\n    é\n";
        let saved = [
            yaml.into(),
            format!("\u{feff}# a comment\n---\n{yaml}---\n\n---\n").replace('\n', "\r\n").into_bytes(),
            format!("apiVersion: apps/v1\nkind: Deployment\n---\n{yaml}").into_bytes(),
            format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("{expected:#}").replace("  ", "\t").into_bytes(),
            json!({"apiVersion": "v1", "kind": "List", "items": [expected]}).to_string().into_bytes(),
        ];
        for bytes in saved {
            assert_eq!(
                objects(&bytes).unwrap(),
                std::slice::from_ref(&expected),
                "{}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }

    #[test]
    fn what_kubectl_would_refuse_is_refused_with_its_place() {
        let deep = "[".repeat(100_000);
        let cases = [
            ("a: 1\n---\na: b: c", "file: line 3: this is not valid JSON or YAML"),
            (&deep, "levels deep"),
            ("apiVersion: v1\nkind: Pod\nmetadata: {labels: {ring: 1}}", "metadata.labels.ring is not text"),
            ("apiVersion: v1\nkind: Pod\n---\njust text", "file, document 2 is not a Kubernetes object"),
            ("apiVersion: splitkey.dev/v1\nkind: Record", "there is no Record in splitkey.dev/v1"),
            ("apiVersion: v1\nkind: ConfigMap", "give it a metadata.name"),
        ];
        for (text, expected) in cases {
            let error = format!("{:#}", objects(text.as_bytes()).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
