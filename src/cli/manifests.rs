//! Reads the files that people give to `kubectl apply`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::api::{GROUP, TYPED_GROUP, VERSION};
use crate::contract::PlainJson;
use crate::document::yaml_fault;

/// Room for a `List` of 50,000 Records as kubectl prints them.
const MAX_NODES: usize = 20_000_000;
const MAX_BYTES: usize = 256 << 20;
/// The deepest value, inside an object, inside a `List`.
const MAX_DEPTH: usize = crate::json::MAX_DEPTH + 8;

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
            parse("standard input", &mut io::stdin(), &mut manifests)?;
            continue;
        }
        for file in files_at(path).with_context(|| format!("cannot read {}", path.display()))? {
            let name = file.display().to_string();
            parse(&name, &mut File::open(&file).with_context(|| format!("cannot read {name}"))?, &mut manifests)?;
        }
    }
    Ok(manifests)
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"));
    files.sort();
    Ok(files)
}

fn parse(file: &str, reader: &mut impl Read, manifests: &mut Vec<Manifest>) -> Result<()> {
    // YAML 1.1, as kubectl reads it: `on` is true, and `010` is 8.
    let budget = serde_saphyr::budget! {
        max_nodes: MAX_NODES,
        max_events: 2 * MAX_NODES,
        max_depth: MAX_DEPTH,
        max_total_scalar_bytes: MAX_BYTES,
        max_reader_input_bytes: Some(MAX_BYTES),
    };
    let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false, budget: budget };
    for (index, document) in serde_saphyr::read_with_options(reader, options).enumerate() {
        let PlainJson(document) = document.map_err(|error| anyhow!("{file} {}", yaml_fault(&error)))?;
        collect(&format!("{file}, document {}", index + 1), document, manifests)?;
    }
    Ok(())
}

fn collect(origin: &str, mut object: Value, manifests: &mut Vec<Manifest>) -> Result<()> {
    if let Some(Value::Array(items)) = object.get_mut("items").map(Value::take) {
        let mut items = items.into_iter().enumerate();
        return items.try_for_each(|(index, item)| collect(&format!("{origin}, item {}", index + 1), item, manifests));
    }
    let (Some(api_version), Some(kind)) = (object["apiVersion"].as_str(), object["kind"].as_str()) else {
        ensure!(object.is_null(), "{origin} is not a Kubernetes object: give it apiVersion and kind");
        return Ok(());
    };
    let sort = match (api_version.split_once('/').unwrap_or(("", api_version)), kind) {
        (("", "v1"), "ConfigMap") => Sort::ConfigMap,
        ((GROUP, VERSION), "RecordKind") => Sort::RecordKind,
        ((GROUP, VERSION), "Space") => Sort::Space,
        ((GROUP, VERSION), "Record") => Sort::Record,
        ((TYPED_GROUP, VERSION), _) => Sort::Typed,
        ((GROUP, VERSION), "ReplicationGroup" | "DriftWatch") => return Ok(()),
        ((GROUP | TYPED_GROUP, _), _) => bail!("{origin}: there is no {kind} in {api_version}: correct one of the two"),
        _ => return Ok(()),
    };
    let name = object["metadata"]["name"].as_str().with_context(|| format!("{origin}: give it a metadata.name"))?;
    manifests.push(Manifest { origin: origin.to_owned(), sort, kind: kind.to_owned(), name: name.to_owned(), object });
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn objects(mut bytes: &[u8]) -> Result<Vec<Value>> {
        let mut manifests = Vec::new();
        parse("file", &mut bytes, &mut manifests)?;
        Ok(manifests.into_iter().map(|manifest| manifest.object).collect())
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
            ("a: [1", "file is not valid JSON or YAML"),
            (&deep, "file is not valid JSON or YAML"),
            ("apiVersion: v1\nkind: Pod\n---\njust text", "file, document 2 is not a Kubernetes object"),
            ("apiVersion: splitkey.dev/v1\nkind: Record", "there is no Record in splitkey.dev/v1"),
            ("apiVersion: v1\nkind: ConfigMap", "give it a metadata.name"),
        ];
        for (text, expected) in cases {
            let error = objects(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
