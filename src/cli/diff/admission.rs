//! What the API server would store for a manifest, worked out from the CRD's schema and with no request.
//!
//! It stands in for a dry run, which needs a cluster, the right to write, and the namespace and CRD to exist already.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::apply::drop_nulls;
use super::metadata;
use crate::api::v1alpha1::{Fleet, Record, RecordKind, Space};
use crate::api::{self};
use crate::cli::catalog::Catalog;
use crate::cli::manifests::{Manifest, Sort};
use crate::json::store_as_kubernetes_will;
use crate::record::crd;
use crate::schema::Schema;

pub(super) struct Admission {
    keeps_nulls: bool,
    /// The schema of `spec`, by Kubernetes kind.
    schemas: HashMap<String, Schema>,
}

impl Admission {
    pub(super) fn new(server_side: bool) -> Self {
        Self { keeps_nulls: server_side, schemas: HashMap::new() }
    }

    /// Fills in the defaults, and refuses what the schema does.
    pub(super) fn admit(&mut self, manifest: &mut Manifest, catalog: &Catalog) -> Result<()> {
        if !self.keeps_nulls {
            drop_nulls(&mut manifest.object);
        }
        metadata::check(manifest, self.keeps_nulls)?;
        if !self.schemas.contains_key(&manifest.kind) {
            let Some(crd) = crd_of(manifest, catalog)? else { return Ok(()) };
            let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
            self.schemas.insert(manifest.kind.clone(), Schema::of_crd("spec", schema)?);
        }
        let (schema, spec) = (&self.schemas[&manifest.kind], &mut manifest.object["spec"]);
        store_as_kubernetes_will(spec);
        schema.store(spec).map_err(|why| anyhow!("correct its spec, where {why}"))
    }
}

fn crd_of(manifest: &Manifest, catalog: &Catalog) -> Result<Option<Value>> {
    let own = match manifest.sort {
        Sort::ConfigMap => return Ok(None),
        Sort::RecordKind => RecordKind::crd(),
        Sort::Space => Space::crd(),
        Sort::Fleet => Fleet::crd(),
        Sort::Record => Record::crd(),
        Sort::Typed => {
            let typed = catalog.typed(&manifest.kind).and_then(|kind| Some((kind, kind.spec.resource.as_ref()?)));
            let (kind, names) = typed.context("no RecordKind has it as its resource: add that to the files")?;
            return Ok(Some(crd::build(kind.definition.kind.name(), &kind.spec, names)));
        }
    };
    Ok(Some(json!(api::schema::finish(own))))
}
