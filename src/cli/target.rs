//! What `get` and `watch` are asked about: a key, a Record's key, a kind or a whole bucket.

use anyhow::{Context, Result, bail};

use super::catalog::{Catalog, KindFiles, Located};
use super::extent::Extent;
use super::nats::{Access, BucketArgs};
use super::records;
use crate::api::ObjectName;
use crate::api::v1alpha1::ProviderMode;
use crate::contract::Part;
use crate::record::Definition;
use crate::store::Records;

#[derive(clap::Args)]
pub(super) struct TargetArgs {
    /// A key, or a Record as NAME or KIND/NAME [default: every record of the bucket]
    #[arg(value_name = "KEY|RECORD")]
    target: Option<String>,
    /// List only the records of this kind
    #[arg(long, env = "SPLITKEY_KIND")]
    kind: Option<String>,
    #[command(flatten)]
    kinds: KindFiles,
    #[command(flatten)]
    bucket: BucketArgs,
}

pub(super) struct Target {
    pub(super) access: Access,
    pub(super) catalog: Catalog,
    pub(super) extent: Extent,
}

impl TargetArgs {
    pub(super) async fn resolve(&self) -> Result<Target> {
        let cluster = self.bucket.cluster().await?;
        let catalog = match (self.kinds.read()?, &cluster) {
            (Some(catalog), _) => catalog,
            (None, Some(cluster)) => Catalog::if_allowed(cluster).await?,
            (None, None) => Catalog::core(),
        };
        let (space, mode, key) = match (self.target.as_deref().filter(|text| !is_key(text)), &cluster) {
            (None, _) => (self.bucket.space(cluster.as_ref()).await?, ProviderMode::Live, self.target.clone()),
            (Some(name), None) => bail!("{name} is not a key, and --server asks no cluster for Records: give the key"),
            (Some(name), Some(cluster)) => place_of(&records::find(cluster, name).await?)?,
        };
        let access = self.bucket.open(cluster.as_ref(), &space, mode).await?;
        let extent = match (key, &self.kind) {
            (Some(key), _) => Extent::Record(locate(&access, &catalog, &key).await?.key),
            (None, Some(name)) => {
                let grammars = catalog.named(name)?.iter().min_by_key(|kind| kind.is_authority());
                grammars.cloned().map_or(Extent::Bucket, Extent::Kind)
            }
            (None, None) => Extent::Bucket,
        };
        Ok(Target { access, catalog, extent })
    }
}

/// No object's name has an underscore, and every third-party key does.
pub(super) fn is_key(text: &str) -> bool {
    text.contains('_') || text.split_once('.').is_some_and(|(token, _)| Definition::is_core(token))
}

pub(super) fn place_of(member: &records::ListedRecord) -> Result<(ObjectName, ProviderMode, Option<String>)> {
    let (object, claim) = (&member.object, &member.status.current);
    let key = claim.key.clone().with_context(|| format!("the {} has no key yet: {}", object.id, member.why().1))?;
    let space = claim.space.as_deref().map_or_else(|| object.space().clone(), ObjectName::parse);
    Ok((space, claim.provider_mode.unwrap_or(object.spec.provider_mode), Some(key)))
}

/// Takes a key with or without its `.spec` or `.status`.
async fn locate(access: &Access, catalog: &Catalog, text: &str) -> Result<Located> {
    let as_base = catalog.locate(&format!("{text}.spec"));
    match (catalog.locate(text), as_base) {
        // Only a kind that is not known fits both ways. A reader who is denied the look has a split kind's grants.
        (Some(whole), Some(split)) if whole.part == Part::Atomic => {
            let found = Records::new(access.bucket.clone(), whole.kind.clone()).read_atomic(&whole.key).await;
            Ok(if matches!(found, Ok(Some(_))) { whole } else { split })
        }
        (whole, split) => whole
            .or(split)
            .with_context(|| format!("{text} is not the key of a record: `splitkey kinds` shows each kind's keys")),
    }
}
