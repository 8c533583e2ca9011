//! What the cluster would store for each manifest: by a dry run where that is possible, and else from the schema.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, GroupVersionKind};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::admission::Admission;
use super::dry_run::{DryRun, Verdict};
use super::metadata::check_names;
use crate::api::v1alpha1::{Fleet, Record, RecordKind, Space};
use crate::api::{TYPED_GROUP, VERSION};
use crate::cli::catalog::Catalog;
use crate::cli::cluster::{Cluster, resource_of};
use crate::cli::manifests::{Manifest, Sort};
use crate::cli::output::warn;
use crate::cli::records::CONCURRENCY;

#[derive(clap::Args)]
pub(super) struct ApplyArgs {
    /// The files will be applied on the server's side, which keeps the nulls in a value
    #[arg(long, env = "SPLITKEY_SERVER_SIDE")]
    server_side: bool,
    /// Who will apply them on the server's side, such as kustomize-controller for Flux
    #[arg(long, env = "SPLITKEY_FIELD_MANAGER", value_name = "NAME", default_value = "kubectl")]
    field_manager: String,
    /// Judge by the CRDs' schemas, take each file as the whole of its object, and send the API server no dry run
    #[arg(long, env = "SPLITKEY_SKIP_DRY_RUN")]
    skip_dry_run: bool,
}

pub(super) struct Stored {
    pub(super) manifest: Manifest,
    pub(super) by_dry_run: bool,
}

pub(super) struct Applier<'a> {
    admission: Admission,
    dry_run: Option<DryRun<'a>>,
    /// The RecordKinds' specs before the files are applied, by name.
    live_kinds: HashMap<String, Value>,
    /// The kinds and namespaces that get no dry run, so that each is tried and warned of once.
    unavailable: Mutex<HashSet<(String, String)>>,
}

impl<'a> Applier<'a> {
    pub(super) fn new(cluster: Option<&'a Cluster>, args: &'a ApplyArgs, live: &Catalog) -> Self {
        let server_side_as = args.server_side.then_some(args.field_manager.as_str());
        let spec = |name: &str| Some((name.to_owned(), json!(live.declared(name)?.spec)));
        Self {
            admission: Admission::new(args.server_side),
            dry_run: cluster.filter(|_| !args.skip_dry_run).map(|cluster| DryRun { cluster, server_side_as }),
            live_kinds: live.kinds().filter_map(|kind| spec(kind.name())).collect(),
            unavailable: Mutex::default(),
        }
    }

    /// Fails on the first manifest that would be refused.
    pub(super) async fn store(&mut self, manifests: Vec<Manifest>, catalog: &Catalog) -> Result<Vec<Stored>> {
        let asked = stream::iter(&manifests).map(|manifest| self.ask(manifest, catalog));
        let verdicts: Vec<_> = asked.buffered(CONCURRENCY).try_collect().await?;
        let mut stored = Vec::new();
        for (mut manifest, verdict) in manifests.into_iter().zip(verdicts) {
            let place = format!("{}: the {} {}", manifest.origin, manifest.kind, manifest.name);
            let admitted = self.admission.admit(&mut manifest, catalog);
            let by_dry_run = match verdict {
                Some(Verdict::Stored(object)) => {
                    if admitted.is_ok() {
                        warn_of_extra_fields(&place, &manifest, &object);
                    }
                    manifest.object = object;
                    Ok(true)
                }
                // The schema's own words come first, so that a mistake reads the same with and without a cluster.
                Some(Verdict::Refused(why)) => admitted.and_then(|()| Err(anyhow!(why))),
                Some(Verdict::Unavailable(_)) | None => admitted.map(|()| false),
            };
            stored.push(Stored {
                manifest,
                by_dry_run: by_dry_run.with_context(|| format!("{place} would be refused"))?,
            });
        }
        Ok(stored)
    }

    /// `None` if the API server is not asked.
    async fn ask(&self, manifest: &Manifest, catalog: &Catalog) -> Result<Option<Verdict>> {
        let namespace = manifest.object["metadata"]["namespace"].as_str().unwrap_or_default();
        let group = (manifest.kind.clone(), namespace.to_owned());
        let (Some(dry_run), Some(resource)) = (&self.dry_run, resource(manifest, catalog)) else { return Ok(None) };
        if check_names(manifest).is_err() || self.unavailable.lock().contains(&group) {
            return Ok(None);
        }
        let verdict = if self.has_new_schema(manifest, catalog) {
            Verdict::Unavailable("the files add or change their RecordKind")
        } else {
            dry_run.apply(manifest, &resource).await?
        };
        if let Verdict::Unavailable(why) = verdict
            && self.unavailable.lock().insert(group)
        {
            let place = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
            warn(format_args!("no dry run of {}{place}, as {why}: they are judged by their schema", resource.plural));
        }
        Ok(Some(verdict))
    }

    fn has_new_schema(&self, manifest: &Manifest, catalog: &Catalog) -> bool {
        let declared = catalog.typed(&manifest.kind).filter(|_| manifest.sort == Sort::Typed);
        declared.is_some_and(|kind| self.live_kinds.get(kind.definition.kind.name()) != Some(&json!(kind.spec)))
    }
}

/// `None` for a typed object that no RecordKind declares.
fn resource(manifest: &Manifest, catalog: &Catalog) -> Option<ApiResource> {
    Some(match manifest.sort {
        Sort::RecordKind => resource_of::<RecordKind>(),
        Sort::Space => resource_of::<Space>(),
        Sort::ConfigMap => resource_of::<ConfigMap>(),
        Sort::Fleet => resource_of::<Fleet>(),
        Sort::Record => resource_of::<Record>(),
        Sort::Typed => {
            let names = catalog.typed(&manifest.kind)?.spec.resource.as_ref()?;
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(TYPED_GROUP, VERSION, &names.kind), &names.plural)
        }
    })
}

/// An apply removes only the fields that an earlier one of its own set, which surprises whoever deletes a line.
fn warn_of_extra_fields(place: &str, manifest: &Manifest, stored: &Value) {
    let part = if manifest.sort == Sort::ConfigMap { "data" } else { "spec" };
    let mut extra = BTreeSet::new();
    extra_fields(part, &manifest.object[part], &stored[part], &mut extra);
    if !extra.is_empty() {
        let extra = Vec::from_iter(extra).join(", ");
        warn(format_args!("{place} will have fields that the file lacks, as something else set them: {extra}"));
    }
}

fn extra_fields(path: &str, own: &Value, stored: &Value, extra: &mut BTreeSet<String>) {
    for (name, member) in stored.as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match own.get(name) {
            Some(own) => extra_fields(&path, own, member, extra),
            None => drop(extra.insert(path)),
        }
    }
}
