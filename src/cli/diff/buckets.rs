//! What the buckets hold now, read once each.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::Args;
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::cli::cluster::Cluster;
use crate::cli::nats::{Access, explain};
use crate::cli::output::warn;
use crate::cli::tail::{Extent, Snapshot, Tail};
use crate::contract::{BucketName, Form, Part, RecordKey};
use crate::lifecycle::{BucketId, RecordId, WriterHeaders};
use crate::operator::bucket_identity;
use crate::record::headers;

pub(super) type Address = (ObjectName, ProviderMode);

pub(super) enum Contents {
    Read(Listing),
    /// Records' statuses stand in for it.
    Skipped,
    Unusable(Problem),
}

pub(super) struct Listing {
    pub(super) id: BucketId,
    pub(super) entries: Snapshot,
    /// The live specs that bear each Record's name, oldest first.
    pub(super) signed: HashMap<RecordId, Vec<(RecordKey, WriterHeaders)>>,
}

impl Listing {
    fn new(id: BucketId, entries: Snapshot) -> Self {
        let mut live: Vec<_> = entries.values().filter(|entry| entry.value.is_some()).collect();
        live.sort_by_key(|entry| entry.revision);
        let mut signed = HashMap::<_, Vec<_>>::new();
        for (key, mark) in live.into_iter().filter_map(|entry| {
            let (mark, part) = headers::decode(&entry.headers)?;
            let form = if part == Part::Atomic { Form::Atomic } else { Form::Split };
            let key = RecordKey::from_base(entry.key.strip_suffix(part.suffix())?, form).ok()?;
            (part != Part::Status).then_some((key, mark))
        }) {
            signed.entry(mark.author.record.clone()).or_default().push((key, mark));
        }
        Self { id, entries, signed }
    }
}

/// Where the buckets are found.
pub(super) struct Reader<'a> {
    pub(super) args: &'a Args,
    pub(super) cluster: Option<&'a Cluster>,
    /// As they would be once applied. One with no UID is still to be created.
    pub(super) spaces: &'a BTreeMap<ObjectName, Space>,
}

impl Reader<'_> {
    pub(super) async fn read(&self, (name, mode): &Address) -> Result<Contents> {
        let space = self.spaces.get(name);
        let bucket = match (space, mode) {
            (Some(space), _) => space.bucket_name(*mode)?,
            (None, _) if self.cluster.is_some() => {
                let message = format!("the Space {name} does not exist: create it");
                return Ok(Contents::Unusable(Problem::new(Reason::SpaceNotFound, message)));
            }
            (None, ProviderMode::Live) => BucketName::for_space(&name.name),
            (None, ProviderMode::Local) => BucketName::for_space(&format!("dev-{}", name.name)),
        };
        let access = match self.cluster.zip(space) {
            _ if self.args.skip_bucket => return Ok(Contents::Skipped),
            None => self.args.route.direct(bucket).await?,
            Some((cluster, space)) => match self.args.route.through(cluster, space.clone(), bucket).await {
                // Its Secret, or its server, may come with the same apply.
                Err(error) if space.metadata.uid.is_none() => {
                    warn(format_args!("taking the new Space's bucket to be empty: {error}"));
                    return Ok(Contents::Skipped);
                }
                access => access.map_err(|error| anyhow::anyhow!("{error}; or do without NATS by --skip-bucket"))?,
            },
        };
        let creates = space.is_none_or(|space| space.spec.bucket.create);
        contents(&access, creates).await.map_err(|error| explain(&error))
    }
}

async fn contents(access: &Access, creates: bool) -> Result<Contents, crate::store::Error> {
    let name = access.bucket.name().as_str();
    Ok(match access.bucket.info().await? {
        Some(info) => Contents::Read(Listing::new(
            bucket_identity(name, &info.created),
            Tail::open(access, &Extent::Bucket).await?.1,
        )),
        None if creates => Contents::Read(Listing::new(bucket_identity(name, ""), Snapshot::new())),
        None => Contents::Unusable(Problem::new(
            Reason::SpaceNotReady,
            format!("the bucket {name} does not exist: create it, or set the Space's bucket.create"),
        )),
    })
}
