//! `splitkey export`.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use kube::api::ListParams;
use serde_json::{Value, json};

use super::catalog::{Catalog, KindFiles, Located};
use super::cluster::Cluster;
use super::extent::{Extent, Snapshot, Tail};
use super::manifests::is_object_name;
use super::nats::{BucketArgs, explain};
use super::output::{self, counted, print, warn};
use super::records;
use crate::api::v1alpha1::ProviderMode;
use crate::api::{GROUP, ObjectName, TYPED_GROUP, VERSION};
use crate::contract::{Kind, Part, RecordKey, parse_json};
use crate::json::{MAX_DEPTH, depth, store_as_kubernetes_will};
use crate::lifecycle::{Digest, RecordId};
use crate::record::{RecordObject, headers};
use crate::store::Entry;
use crate::trust::sealed;

/// Leaves room in an object's 253 characters for a suffix.
const MAX_STEM: usize = 240;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only the keys of this kind; may be repeated
    #[arg(long, env = "SPLITKEY_KIND", value_delimiter = ',')]
    kind: Vec<String>,
    /// Leave out the keys that a Record of the namespace holds
    #[arg(long, env = "SPLITKEY_UNCLAIMED")]
    unclaimed: bool,
    /// Make Records that only show their keys, and adopt nothing
    #[arg(long, env = "SPLITKEY_OBSERVE_ONLY")]
    observe_only: bool,
    /// The form of the output
    #[arg(short, long, env = "SPLITKEY_EXPORT_OUTPUT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    kinds: KindFiles,
    #[command(flatten)]
    bucket: BucketArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A document for each Record
    #[default]
    Yaml,
    /// One List
    Json,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let cluster = args.bucket.cluster().await?;
    let catalog = match (args.kinds.read()?, &cluster) {
        (Some(catalog), _) => catalog,
        (None, Some(cluster)) => Catalog::of(cluster).await?,
        (None, None) => Catalog::core(),
    };
    let space = args.bucket.space(cluster.as_ref()).await?;
    let access = args.bucket.open(cluster.as_ref(), &space, ProviderMode::Live).await?;
    let mut extents = Vec::from_iter(args.kind.is_empty().then_some(Extent::Bucket));
    for name in &args.kind {
        extents.extend(catalog.named(name)?.iter().cloned().map(Extent::Kind));
    }
    let mut snapshot = Snapshot::new();
    for extent in &extents {
        snapshot.extend(Tail::open(&access, extent).await.map_err(|error| explain(&error))?.1);
    }
    let held = if args.unclaimed { claimed(cluster.as_ref(), &space).await? } else { HashSet::new() };

    let exporter = Exporter { catalog: &catalog, space: &space, observe_only: args.observe_only };
    let records = exporter.records(&snapshot, &held);
    match args.output {
        Format::Yaml => records.iter().try_for_each(|record| print(&format!("---\n{}", output::yaml(record)?))),
        Format::Json => print(&output::json(&json!({"apiVersion": "v1", "kind": "List", "items": records}))?),
    }
}

async fn claimed(cluster: Option<&Cluster>, space: &ObjectName) -> Result<HashSet<String>> {
    let cluster = cluster.context("only the cluster knows which keys are claimed: drop --unclaimed or --server")?;
    let members = records::list(cluster, Some(&space.namespace), &ListParams::default()).await?;
    let claims = members.into_iter().flat_map(|member| member.status.old.into_iter().chain([member.status.current]));
    let here = Some(space.to_string());
    let held = claims.filter(|claim| claim.space == here && claim.provider_mode != Some(ProviderMode::Local));
    Ok(held.filter_map(|claim| claim.key).collect())
}

struct Exporter<'a> {
    catalog: &'a Catalog,
    space: &'a ObjectName,
    observe_only: bool,
}

/// A Record whose name may still clash with another's.
struct Draft {
    key: RecordKey,
    resource: String,
    name: String,
    spec: Value,
}

impl Exporter<'_> {
    /// Warns of each key that is left out, in one line for each cause.
    fn records(&self, snapshot: &Snapshot, held: &HashSet<String>) -> Vec<Value> {
        let (mut drafts, mut skipped) = (Vec::new(), BTreeMap::<String, Vec<&str>>::new());
        for entry in snapshot.values().filter(|entry| entry.value.is_some()) {
            let drafted = match self.catalog.locate(&entry.key) {
                Some(located) if located.part == Part::Status || held.contains(located.key.base()) => continue,
                Some(located) => self.draft(entry, located),
                None => Err("it has the shape of no record".to_owned()),
            };
            match drafted {
                Ok(draft) => drafts.push(draft),
                Err(cause) => skipped.entry(cause).or_default().push(&entry.key),
            }
        }
        for (cause, keys) in skipped {
            warn(format_args!("left out {}, such as {}: {cause}", counted(keys.len(), "key"), keys[0]));
        }
        let mut uses = HashMap::<_, usize>::new();
        for draft in &drafts {
            *uses.entry(&draft.name).or_default() += 1;
        }
        drafts.iter().map(|draft| draft.manifest(uses[&draft.name] > 1)).collect()
    }

    fn draft(&self, entry: &Entry, Located { kind, key, .. }: Located) -> Result<Draft, String> {
        let declared = self.catalog.declared(kind.name());
        if kind.is_authority() {
            return Err("no Record may read an authority kind".to_owned());
        }
        if declared.is_none() && !kind.is_core() {
            return Err(format!("there is no RecordKind {}: create it, or give it with --kinds FILE", kind.name()));
        }
        let values = kind.qualifiers_of(&key).unwrap_or_default();
        let mut qualifiers: BTreeMap<_, _> = kind.qualifiers().iter().map(|q| q.name.as_str()).zip(&values).collect();
        let author =
            headers::decode(&entry.headers).map(|(mark, _)| mark.author.record).filter(|id| self.can_be(id, &kind));
        let filled = declared.and_then(|declared| declared.spec.qualifiers.iter().find(|q| q.from_instance_id));

        // A key with an instance id in it goes back to the Record of its writer's name, and to no other.
        let observes = self.observe_only || kind.is_core() || (filled.is_some() && author.is_none());
        let mut spec = if observes {
            json!({"observeOnly": true})
        } else {
            qualifiers.retain(|name, _| filled.is_none_or(|filled| filled.name != *name));
            let mut value = storable(entry)?;
            if sealed::first_in(&mut value).is_some() {
                return Err("it holds a sealed secret, and only its Record says which Secret that is".to_owned());
            }
            json!({"adopt": true, "value": value})
        };
        (spec["spaceRef"], spec["qualifiers"]) = (json!({"name": self.space.name}), json!(qualifiers));
        let (resource, name) = match author.filter(|_| !observes) {
            Some(id) => (id.resource().to_owned(), id.name().to_owned()),
            None => (RecordObject::GENERIC.to_owned(), object_name(kind.name(), &values)),
        };
        if resource == RecordObject::GENERIC {
            spec["kind"] = kind.name().into();
        }
        Ok(Draft { key, resource, name, spec })
    }

    /// Whether the name in a mark, which anyone can write, is one that a Record of this kind can have.
    fn can_be(&self, id: &RecordId, kind: &Kind) -> bool {
        let typed = || self.catalog.typed(id.resource()).is_some_and(|typed| typed.definition.kind == *kind);
        is_object_name(id.name()) && id.name().len() <= MAX_STEM && (id.resource() == RecordObject::GENERIC || typed())
    }
}

impl Draft {
    fn manifest(&self, clashes: bool) -> Value {
        let suffix =
            if clashes { format!("-{:.8}", Digest::of(&self.key.spec().into()).to_string()) } else { String::new() };
        let group = if self.resource == RecordObject::GENERIC { GROUP } else { TYPED_GROUP };
        let metadata = json!({"name": format!("{}{suffix}", self.name)});
        json!({"apiVersion": format!("{group}/{VERSION}"), "kind": self.resource, "metadata": metadata, "spec": self.spec})
    }
}

/// The value, if a Record can hold it unchanged. Adopting any other would overwrite the key.
fn storable(entry: &Entry) -> Result<Value, String> {
    let value = parse_json(entry.value.as_deref().unwrap_or_default()).map_err(|_| "it is not JSON")?;
    let mut stored = value.clone();
    store_as_kubernetes_will(&mut stored);
    if value.is_null() || depth(&value) > MAX_DEPTH || Digest::of(&stored) != Digest::of(&value) {
        return Err("Kubernetes cannot hold its value exactly (a bare null, a huge integer, deep nesting)".to_owned());
    }
    Ok(value)
}

/// `thermostat-berlin-lobby`, from the kind's last label and the qualifiers.
pub(super) fn object_name(kind: &str, qualifiers: &[String]) -> String {
    let mut name = format!("{}-{}", kind.rsplit('.').next().unwrap_or(kind), qualifiers.join("-"));
    name.truncate(name.floor_char_boundary(MAX_STEM));
    name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned()
}
