//! The component in manifests/kustomize, run by kubectl's kustomize on every reference that the CRDs declare.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::merged;
use crate::harness::{Cmd, repo_path, scratch_dir};

/// The references to splitkey's own resources. Any other must say whether it names a ConfigMap or a Secret.
const OWN_REFERENCES: [&str; 3] = ["spaceRef", "recordRef", "fleetRef"];

/// A value with every reference under this schema set: to `config` for a ConfigMap, and to `secret` for a Secret.
fn references(field: &str, schema: &Value) -> Option<Value> {
    if let Some(items) = schema.get("items") {
        return references(field, items).map(|item| json!([item, item]));
    }
    let properties = schema["properties"].as_object()?;
    if field.ends_with("Ref") && properties.contains_key("name") && !OWN_REFERENCES.contains(&field) {
        let mut clues = [field.to_lowercase(), schema["description"].to_string().to_lowercase()].into_iter();
        let name = clues.find_map(|clue| match (clue.contains("configmap"), clue.contains("secret")) {
            (true, false) => Some("config"),
            (false, true) => Some("secret"),
            _ => None,
        });
        return Some(json!({"name": name.unwrap_or_else(|| panic!("what does {field} name?"))}));
    }
    let found: Value = properties.iter().filter_map(|(name, schema)| Some((name, references(name, schema)?))).collect();
    (found != json!({})).then_some(found)
}

fn object_of_each_kind() -> Vec<Value> {
    let mut objects = Vec::new();
    for file in fs::read_dir(repo_path("crds")).unwrap() {
        let crd: Value = serde_saphyr::from_str(&fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        let (kind, version) = (&crd["spec"]["names"]["kind"], &crd["spec"]["versions"][0]);
        let Some(spec) = references("spec", &version["schema"]["openAPIV3Schema"]["properties"]["spec"]) else {
            continue;
        };
        let object =
            json!({"apiVersion": "splitkey.dev/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
        if kind == "Record" {
            objects
                .push(merged(object.clone(), &json!({"apiVersion": "records.splitkey.dev/v1alpha1", "kind": "Lamp"})));
        }
        objects.push(object);
    }
    objects
}

#[tokio::test]
async fn generated_names_reach_every_field_that_names_a_config_map_or_a_secret() {
    let (objects, root) = (object_of_each_kind(), scratch_dir("kustomize"));
    assert!(objects.len() >= 5, "{objects:?}");
    let write = |path: &str, text: String| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    };
    for file in ["kustomization.yaml", "name-references.yaml"] {
        write(&format!("splitkey/{file}"), fs::read_to_string(repo_path("manifests/kustomize").join(file)).unwrap());
    }
    let base = json!({
        "components": ["../splitkey"],
        "resources": ["objects.json"],
        "configMapGenerator": [{"name": "config", "literals": ["value=1"]}],
        "secretGenerator": [{"name": "secret", "literals": ["token=1"]}],
    });
    write("base/objects.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    write("base/kustomization.yaml", base.to_string());
    write("overlay/kustomization.yaml", json!({"resources": ["../base"], "namespace": "shops"}).to_string());

    let output = Cmd::tool("kubectl").arg("kustomize").arg(root.join("overlay")).run().await;
    let built: Vec<Value> = serde_saphyr::from_multiple(&output).unwrap();
    let of_kind = |kind: &Value| built.iter().find(|object| object["kind"] == *kind).unwrap();
    let [config, secret] = ["ConfigMap", "Secret"].map(|kind| of_kind(&kind.into())["metadata"]["name"].to_string());
    assert!(config.starts_with("\"config-") && secret.starts_with("\"secret-"), "{output}");
    for object in &objects {
        let expected = object["spec"].to_string().replace("\"config\"", &config).replace("\"secret\"", &secret);
        let kind = &object["kind"];
        assert_eq!(of_kind(kind)["spec"].to_string(), expected, "add the {kind}'s field to name-references.yaml");
    }
}
