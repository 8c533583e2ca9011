//! What the API server would store for a manifest, worked out from the CRD's schema and with no request.
//!
//! A dry run would need the right to write, a request for each object, and the CRD of a kind that is still to come.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::api::v1alpha1::{Record, RecordKind, Space};
use crate::api::{self};
use crate::cli::catalog::Catalog;
use crate::cli::manifests::{Manifest, Sort, is_object_name};
use crate::json::store_as_kubernetes_will;
use crate::record::crd;
use crate::schema::Schema;

pub(super) struct Admission {
    keeps_nulls: bool,
    /// The schema of `spec`, by Kubernetes kind.
    schemas: HashMap<String, (Value, Schema)>,
}

impl Admission {
    pub(super) fn new(server_side: bool) -> Self {
        Self { keeps_nulls: server_side, schemas: HashMap::new() }
    }

    /// Fills in the defaults, and refuses what the schema does.
    pub(super) fn admit(&mut self, manifest: &mut Manifest, catalog: &Catalog) -> Result<()> {
        let place = format!("{}: the {} {}", manifest.origin, manifest.kind, manifest.name);
        self.try_admit(manifest, catalog).with_context(|| format!("{place} would be refused"))
    }

    fn try_admit(&mut self, manifest: &mut Manifest, catalog: &Catalog) -> Result<()> {
        ensure!(
            is_object_name(&manifest.name),
            "name it with up to 253 lower-case letters, digits, inner dashes and dots"
        );
        if !self.keeps_nulls {
            drop_nulls(&mut manifest.object);
        }
        if !self.schemas.contains_key(&manifest.kind) {
            let Some(crd) = crd_of(manifest, catalog)? else { return Ok(()) };
            let schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
            self.schemas.insert(manifest.kind.clone(), (schema.clone(), Schema::compile("spec", schema)?));
        }
        let ((schema, checker), spec) = (&self.schemas[&manifest.kind], &mut manifest.object["spec"]);
        store_as_kubernetes_will(spec);
        complete(schema, spec, "spec")?;
        checker.check(spec).map_err(|why| anyhow!("correct its spec, where {why}"))
    }
}

fn crd_of(manifest: &Manifest, catalog: &Catalog) -> Result<Option<Value>> {
    let own = match manifest.sort {
        Sort::ConfigMap => return Ok(None),
        Sort::RecordKind => RecordKind::crd(),
        Sort::Space => Space::crd(),
        Sort::Record => Record::crd(),
        Sort::Typed => {
            let typed = catalog.typed(&manifest.kind).and_then(|kind| Some((kind, kind.spec.resource.as_ref()?)));
            let (kind, names) = typed.context("no RecordKind has it as its resource: add that to the files")?;
            return Ok(Some(crd::build(kind.definition.kind.name(), &kind.spec, names)));
        }
    };
    Ok(Some(json!(api::schema::finish(own))))
}

/// To `kubectl apply` a null means that the field is not set. One that is an item of a list stays.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn complete(schema: &Value, value: &mut Value, path: &str) -> Result<()> {
    let members = match value {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| complete(&schema["items"], item, path)),
        Value::Object(members) => members,
        _ => return Ok(()),
    };
    let of = |name: &str| schema["properties"].get(name).or(schema.get("additionalProperties"));
    members.retain(|name, member| !member.is_null() || of(name).is_none_or(|known| known["nullable"] == true));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default") {
            members.entry(name).or_insert_with(|| default.clone());
        }
    }
    let closed = schema.get("properties").is_some() && schema["x-kubernetes-preserve-unknown-fields"] != true;
    for (name, member) in members {
        match of(name) {
            Some(known) => complete(known, member, &format!("{path}.{name}"))?,
            None if closed => bail!("{path}.{name} is not a field: correct or remove it"),
            None => {}
        }
    }
    Ok(())
}
