//! The kinds that a command knows: the contract's own, and the RecordKinds of a cluster or of files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube::api::ListParams;

use super::cluster::{Cluster, ClusterArgs, Unread, resource_of};
use super::manifests::{self, Manifest, Sort};
use super::output::warn;
use crate::api::Problem;
use crate::api::v1alpha1::{RecordKind, RecordKindSpec, RecordSpec};
use crate::contract::{Form, Kind, ParsedKey, Part, Qualifier, RecordKey, Registry};
use crate::record::kind::spec_in_force;
use crate::record::{Definition, RecordObject};

#[derive(clap::Args)]
pub(super) struct KindFiles {
    /// Take RecordKinds from this file or folder (- for standard input), and not from the cluster; may be repeated
    #[arg(long = "kinds", env = "SPLITKEY_KINDS", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl KindFiles {
    /// `None` if no file was named.
    pub(super) fn read(&self) -> Result<Option<Catalog>> {
        if self.files.is_empty() {
            return Ok(None);
        }
        let mut catalog = Catalog::core();
        for manifest in manifests::read(&self.files)?.iter().filter(|manifest| manifest.sort == Sort::RecordKind) {
            catalog.declare(manifest)?;
        }
        Ok(Some(catalog))
    }

    /// For commands that also work with no cluster. The cluster comes back if the kinds are its own.
    pub(super) async fn or_cluster(&self, cluster: &ClusterArgs) -> Result<(Catalog, Option<Cluster>)> {
        if let Some(catalog) = self.read()? {
            return Ok((catalog, None));
        }
        let from_cluster = async {
            let cluster = cluster.connect().await?;
            anyhow::Ok((Catalog::of(&cluster).await?, Some(cluster)))
        };
        Ok(from_cluster.await.unwrap_or_else(|error| {
            warn(format_args!("only core kinds are known, unless --kinds names a file of RecordKinds: {error}"));
            (Catalog::core(), None)
        }))
    }
}

#[derive(Clone)]
pub(super) struct Declared {
    pub(super) spec: RecordKindSpec,
    pub(super) definition: Arc<Definition>,
    /// Its RecordKind is being deleted.
    pub(super) terminating: bool,
}

pub(super) struct Catalog {
    core: Registry,
    /// By name.
    declared: BTreeMap<String, Declared>,
}

/// A key of a bucket, taken apart.
pub(super) struct Located {
    pub(super) kind: Kind,
    pub(super) key: RecordKey,
    pub(super) part: Part,
}

impl Catalog {
    pub(super) fn core() -> Self {
        Self { core: Registry::core(), declared: BTreeMap::new() }
    }

    /// With the definitions in force. A RecordKind that has none serves no Record, and is left out.
    pub(super) async fn of(cluster: &Cluster) -> Result<Self, Unread> {
        let mut catalog = Self::core();
        for object in cluster.list(&resource_of::<RecordKind>(), None, &ListParams::default()).await? {
            let terminating = object.metadata.deletion_timestamp.is_some();
            let (name, Ok(spec)) = (object.name_any(), spec_in_force(&object)) else { continue };
            if let Ok(definition) = Definition::accepted(&name, &spec).map(Arc::new) {
                catalog.declared.insert(name, Declared { spec, definition, terminating });
            }
        }
        Ok(catalog)
    }

    /// The same for a user who may have no rights outside a namespace, and a command that can do without.
    pub(super) async fn if_allowed(cluster: &Cluster) -> Result<Self, Unread> {
        Self::of(cluster).await.or_else(|why| if let Unread::Forbidden(_) = why { Ok(Self::core()) } else { Err(why) })
    }

    /// Adds a RecordKind from a file, in place of any of that name.
    pub(super) fn declare(&mut self, manifest: &Manifest) -> Result<()> {
        let spec = serde_json::from_value(manifest.object["spec"].clone()).map_err(anyhow::Error::new);
        let terminating = self.declared(&manifest.name).is_some_and(|live| live.terminating);
        let declared = spec.and_then(|spec| Ok(self.insert(&manifest.name, spec, terminating)?));
        declared.with_context(|| format!("{}: correct the RecordKind {}", manifest.origin, manifest.name))
    }

    fn insert(&mut self, name: &str, spec: RecordKindSpec, terminating: bool) -> Result<(), Problem> {
        let definition = Arc::new(Definition::new(name, &spec)?);
        self.declared.insert(name.to_owned(), Declared { spec, definition, terminating });
        Ok(())
    }

    /// The declared kinds, and then the core ones.
    pub(super) fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.declared.values().map(|declared| &declared.definition.kind).chain(self.core.kinds())
    }

    pub(super) fn declared(&self, name: &str) -> Option<&Declared> {
        self.declared.get(name)
    }

    pub(super) fn all_declared(&self) -> impl Iterator<Item = (&String, &Declared)> {
        self.declared.iter()
    }

    /// Puts back a definition that [`declare`](Self::declare) has replaced.
    pub(super) fn restore(&mut self, name: &str, declared: Declared) {
        self.declared.insert(name.to_owned(), declared);
    }

    /// The RecordKind that a typed resource stands for.
    pub(super) fn typed(&self, resource: &str) -> Option<&Declared> {
        self.declared.values().find(|declared| declared.spec.resource.as_ref().is_some_and(|r| r.kind == resource))
    }

    /// Fills in the `spec.kind` of a typed object, which names none itself.
    pub(super) fn with_kind(&self, mut object: RecordObject) -> RecordObject {
        if let Some(declared) = self.typed(object.id.resource()) {
            object.spec =
                RecordSpec { kind: declared.definition.kind.name().to_owned(), ..(*object.spec).clone() }.into();
        }
        object
    }

    pub(super) fn definition_of(&self, object: &RecordObject) -> Option<Arc<Definition>> {
        let declared = match object.id.resource() {
            RecordObject::GENERIC => self.declared(&object.spec.kind),
            typed => self.typed(typed),
        };
        let core = || Definition::core(&object.spec.kind, &object.qualifiers()).map(Arc::new);
        declared.map(|declared| declared.definition.clone()).or_else(core)
    }

    /// The grammars of a key's first token.
    pub(super) fn grammars(&self, key: &str) -> &[Kind] {
        let token = key.split('.').next().unwrap_or_default();
        let declared = self.declared(&token.replace('_', ".")).map(|declared| &declared.definition.kind);
        declared.map_or_else(|| self.core.grammars(token), std::slice::from_ref)
    }

    /// The kinds that `--kind` means, by name or by token. A core name can have two.
    pub(super) fn named(&self, name: &str) -> Result<&[Kind]> {
        Some(self.grammars(&name.replace('.', "_"))).filter(|kinds| !kinds.is_empty()).with_context(|| {
            format!("the kind {name} is not known: `splitkey kinds` lists those that are, and --kinds FILE adds more")
        })
    }

    /// Takes a whole key apart. A bucket says nothing of its kinds, so an unknown one is taken to be what it looks like.
    pub(super) fn locate(&self, key: &str) -> Option<Located> {
        let guess;
        let mut grammars = self.grammars(key);
        if grammars.is_empty() {
            guess = [guess_kind(key)?];
            grammars = &guess;
        }
        let parsed = grammars.iter().find_map(|kind| ParsedKey::of(kind, key))?;
        Some(Located { kind: parsed.kind.clone(), key: parsed.record()?, part: parsed.part })
    }
}

/// Every grammar's tokens fit ID, so that one serves for reading.
fn guess_kind(key: &str) -> Option<Kind> {
    let split = key.strip_suffix(".spec").or_else(|| key.strip_suffix(".status"));
    let mut tokens = split.unwrap_or(key).split('.');
    let name = tokens.next()?.replace('_', ".");
    let qualifiers = tokens.enumerate().map(|(position, _)| Qualifier::id(position.to_string()));
    Kind::third_party(&name, if split.is_some() { Form::Split } else { Form::Atomic }, qualifiers).ok()
}
