//! `splitkey diff`.

mod admission;
mod buckets;
mod change;
mod forecast;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use kube::api::ListParams;
use serde_json::{Value, json};

use self::admission::Admission;
use self::buckets::{Address, Contents, Reader};
use self::change::{Action, Change, fields};
use self::forecast::{Live, Outlook, row_of};
use super::catalog::Catalog;
use super::cluster::{Cluster, ClusterArgs};
use super::fleet::{self, Member};
use super::manifests::{self, Manifest, Sort};
use super::nats::Route;
use super::output::Output;
use super::people::Exit;
use super::sources::{Data, Ingredients, read_config_maps};
use crate::api::ObjectName;
use crate::api::v1alpha1::Space;
use crate::lifecycle::Author;
use crate::record::RecordObject;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "filename", env = "SPLITKEY_FILENAME", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The files will be applied on the server's side, which keeps the nulls in a value
    #[arg(long, env = "SPLITKEY_SERVER_SIDE")]
    server_side: bool,
    /// Judge by Records' statuses, and do not read NATS. Keys that others wrote then go unseen
    #[arg(long, env = "SPLITKEY_SKIP_BUCKET", conflicts_with = "servers")]
    skip_bucket: bool,
    /// The operator's --cluster-name [default: the one that live Records' keys bear]
    #[arg(long, env = "SPLITKEY_CLUSTER_NAME", value_name = "NAME")]
    cluster_name: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    route: Route,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let manifests = manifests::read(&args.files)?;
    ensure!(!manifests.is_empty(), "the files hold no Record, Space, RecordKind or ConfigMap: check -f");
    let cluster = if args.route.is_direct() { None } else { Some(args.cluster.connect().await?) };
    let current = cluster.as_ref().map(|cluster| &cluster.namespace).or(args.cluster.namespace.as_ref());
    let namespace = current.map_or("default", String::as_str);

    let mut applied = Applied::onto(cluster.as_ref()).await?;
    applied.take(manifests, namespace, args.server_side).await?;
    let changes = applied.changes(&args).await?;
    args.output.show(&changes, || change::for_people(&changes, namespace))?;
    Ok(changes.iter().map(|change| change.action.exit()).max().unwrap_or(Exit::Yes))
}

/// The files' objects, laid over the cluster's.
struct Applied<'a> {
    cluster: Option<&'a Cluster>,
    catalog: Catalog,
    spaces: BTreeMap<ObjectName, Space>,
    config_maps: BTreeMap<ObjectName, Data>,
    records: Vec<RecordObject>,
    /// To everything but Records.
    changes: Vec<Change>,
}

impl<'a> Applied<'a> {
    async fn onto(cluster: Option<&'a Cluster>) -> Result<Self> {
        let catalog = if let Some(cluster) = cluster { Catalog::of(cluster).await? } else { Catalog::core() };
        let (spaces, config_maps) = (BTreeMap::new(), BTreeMap::new());
        Ok(Self { cluster, catalog, spaces, config_maps, records: Vec::new(), changes: Vec::new() })
    }

    async fn take(&mut self, mut manifests: Vec<Manifest>, namespace: &str, server_side: bool) -> Result<()> {
        // Kinds come first, as a typed resource cannot be read without its own.
        manifests.sort_by_key(|manifest| manifest.sort);
        let (mut admission, mut origins) = (Admission::new(server_side), HashMap::new());
        for mut manifest in manifests {
            let metadata = &mut manifest.object["metadata"];
            let own = metadata["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(namespace);
            let name = ObjectName::new(if manifest.sort == Sort::RecordKind { "" } else { own }, &manifest.name);
            *metadata = json!({"name": name.name, "namespace": name.namespace, "annotations": metadata["annotations"]});
            if let Some(first) = origins.insert((manifest.kind.clone(), name.clone()), manifest.origin.clone()) {
                bail!("{}: the {} {name} is also in {first}: keep one", manifest.origin, manifest.kind);
            }
            admission.admit(&mut manifest, &self.catalog)?;
            self.take_one(&manifest, name).await?;
        }
        Ok(())
    }

    async fn take_one(&mut self, manifest: &Manifest, name: ObjectName) -> Result<()> {
        let Manifest { origin, kind, object, .. } = manifest;
        let unreadable = || format!("{origin}: correct the {kind} {}", manifest.name);
        let (before, after) = match manifest.sort {
            Sort::Record | Sort::Typed => {
                let decoded = serde_json::from_str(&object.to_string()).with_context(unreadable)?;
                self.records.push(Member::decode(decoded, kind)?.object);
                return Ok(());
            }
            Sort::RecordKind => {
                let spec = |catalog: &Catalog| catalog.declared(&name.name).map(|declared| json!(declared.spec));
                let before = spec(&self.catalog);
                self.catalog.declare(manifest)?;
                (before, spec(&self.catalog).unwrap_or_default())
            }
            Sort::Space => {
                let spec = serde_json::from_value(object["spec"].clone()).with_context(unreadable)?;
                let mut space = Space::new(&name.name, spec);
                let live = self.live_space(&name).await?;
                space.metadata.namespace = Some(name.namespace.clone());
                space.metadata.uid = live.as_ref().and_then(|live| live.metadata.uid.clone());
                let after = json!(space.spec);
                self.spaces.insert(name.clone(), space);
                (live.map(|live| json!(live.spec)), after)
            }
            Sort::ConfigMap => {
                let data: Option<Data> = serde_json::from_value(object["data"].clone()).with_context(unreadable)?;
                let live = self.live_config_maps([name.clone()].into()).await?.pop();
                (
                    live.map(|(_, data)| json!(data)),
                    json!(self.config_maps.entry(name.clone()).or_insert(data.unwrap_or_default())),
                )
            }
        };
        // With no cluster there is nothing to compare these with.
        self.changes.extend(self.cluster.map(|_| object_change(kind, name, before.as_ref(), &after)));
        Ok(())
    }

    async fn live_space(&self, name: &ObjectName) -> Result<Option<Space>> {
        let Some(cluster) = self.cluster else { return Ok(None) };
        Ok(cluster.get(name).await?)
    }

    async fn live_config_maps(&self, names: BTreeSet<ObjectName>) -> Result<Vec<(ObjectName, Data)>> {
        let Some(cluster) = self.cluster else { return Ok(Vec::new()) };
        Ok(read_config_maps(cluster, names).await?)
    }

    async fn live_records(&self) -> Result<Live> {
        let Some(cluster) = self.cluster else { return Ok(Live::default()) };
        let of_records = self.records.iter().map(|object| object.id.namespace().to_owned());
        let namespaces = of_records.chain(self.config_maps.keys().map(|name| name.namespace.clone())).collect();
        let mut live = Live { namespaces, members: BTreeMap::new() };
        for namespace in &live.namespaces {
            let members = fleet::list(cluster, Some(namespace), &ListParams::default()).await?;
            live.members.extend(members.into_iter().map(|member| (member.object.id.clone(), member)));
        }
        Ok(live)
    }

    async fn changes(mut self, args: &Args) -> Result<Vec<Change>> {
        let live = self.live_records().await?;
        self.records.iter_mut().for_each(|object| keep_annotations(object, &live));
        let in_files: BTreeSet<_> = self.records.iter().map(|object| &object.id).collect();
        // An edit of a ConfigMap changes Records that are in no file.
        let readers = live.members.values().map(|member| &member.object).filter(|object| {
            let reads_one = object.config_maps().any(|name| self.config_maps.contains_key(&name));
            reads_one && !in_files.contains(&object.id) && !object.is_terminating()
        });
        let objects: Vec<_> = self.records.iter().chain(readers).collect();
        let as_now = objects.iter().filter_map(|object| live.members.get(&object.id)).map(|member| &member.object);
        let sources = objects.iter().copied().chain(as_now).flat_map(RecordObject::config_maps).collect();
        let config_maps = self.live_config_maps(sources).await?;
        let before = Ingredients::new(config_maps.clone(), live.members.values());
        let after = Ingredients::new(config_maps.into_iter().chain(self.config_maps.clone()), live.members.values());

        let addresses: BTreeSet<Address> = objects.iter().map(|o| (o.space(), o.spec.provider_mode)).collect();
        let mut buckets = BTreeMap::new();
        for address in addresses {
            if !self.spaces.contains_key(&address.0)
                && let Some(space) = self.live_space(&address.0).await?
            {
                self.spaces.insert(address.0.clone(), space);
            }
            let contents = Reader { args, cluster: self.cluster, spaces: &self.spaces }.read(&address).await?;
            buckets.insert(address, contents);
        }

        let given = args.cluster_name.as_deref().filter(|name| !name.is_empty()).map(Arc::from);
        let mut outlook = Outlook {
            catalog: &self.catalog,
            spaces: &self.spaces,
            buckets: &buckets,
            live: self.cluster.map(|_| &live),
            before: &before,
            after: &after,
            cluster_name: given.or_else(|| cluster_name(&buckets, &live)),
            claims: HashMap::new(),
        };
        live.members.values().for_each(|member| outlook.claim(&member.object, &row_of(member)));
        self.changes.extend(objects.into_iter().map(|object| outlook.forecast(object)));
        Ok(self.changes)
    }
}

/// Those that a person added by hand, such as a consent, outlast an apply.
fn keep_annotations(object: &mut RecordObject, live: &Live) {
    for (name, value) in live.members.get(&object.id).into_iter().flat_map(|member| &member.object.annotations) {
        object.annotations.entry(name.clone()).or_insert_with(|| value.clone());
    }
}

fn object_change(kind: &str, name: ObjectName, before: Option<&Value>, after: &Value) -> Change {
    let fields = before.map(|before| fields(Some(before), Some(after)));
    let action = match &fields {
        None => Action::Create,
        Some(fields) if fields.is_empty() => Action::Unchanged,
        Some(_) => Action::Update,
    };
    let ObjectName { namespace, name } = name;
    Change { action, kind: kind.to_owned(), namespace, name, key: None, note: None, fields: fields.unwrap_or_default() }
}

/// The name under which a live Record's key was written.
fn cluster_name(buckets: &BTreeMap<Address, Contents>, live: &Live) -> Option<Arc<str>> {
    let listings = buckets
        .values()
        .filter_map(|contents| if let Contents::Read(listing) = contents { Some(listing) } else { None });
    let mut authors = listings.flat_map(|listing| listing.signed.values().flatten()).map(|(_, mark)| &mark.author);
    let is_live = |author: &&Author| live.members.get(&author.record).is_some_and(|m| m.object.uid == author.uid);
    authors.find(is_live).map(|author| author.cluster.clone())
}
