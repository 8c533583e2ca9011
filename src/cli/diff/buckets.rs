//! What the buckets hold now, read once each.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::api::v1alpha1::{BucketStatus, ProviderMode, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::cli::cluster::Cluster;
use crate::cli::extent::{Extent, Snapshot, Tail};
use crate::cli::nats::{Access, Route, explain};
use crate::cli::output::warn;
use crate::contract::BucketName;
use crate::index::BucketReport;

pub(super) type Address = (ObjectName, ProviderMode);

pub(super) enum Contents {
    Read(BucketReport, Snapshot),
    /// Records' statuses stand in for it.
    Skipped,
    Unusable(Problem),
}

/// Where the buckets are found.
pub(super) struct Reader<'a> {
    pub(super) route: &'a Route,
    pub(super) skip_bucket: bool,
    pub(super) cluster: Option<&'a Cluster>,
    /// As they would be once applied. One with no UID is still to be created.
    pub(super) spaces: &'a BTreeMap<ObjectName, Space>,
}

impl Reader<'_> {
    pub(super) async fn read(&self, (name, mode): &Address) -> Result<Contents> {
        let space = self.spaces.get(name);
        let bucket = match (space, mode) {
            (Some(space), _) => space.bucket_name(*mode)?,
            (None, _) if self.cluster.is_some() => return Ok(Contents::Skipped),
            (None, ProviderMode::Live) => BucketName::for_space(&name.name),
            (None, ProviderMode::Local) => BucketName::for_space(&format!("dev-{}", name.name)),
        };
        let access = match self.cluster.zip(space) {
            _ if self.skip_bucket => return Ok(Contents::Skipped),
            None => self.route.direct(bucket).await?,
            Some((cluster, space)) => match self.route.through(cluster, space.clone(), bucket).await {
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
    let bucket = &access.bucket;
    let mut report = BucketReport {
        status: BucketStatus { name: bucket.name().to_string(), ..BucketStatus::default() },
        max_message: bucket.connection().max_payload(),
        ..BucketReport::default()
    };
    Ok(match bucket.info().await? {
        Some(info) => {
            (report.status.id, report.max_message) = (info.id().map(str::to_owned), bucket.max_message(&info));
            report.status.created = info.created;
            Contents::Read(report, Tail::open(access, &Extent::Bucket).await?.1)
        }
        None if creates => Contents::Read(report, Snapshot::new()),
        None => Contents::Unusable(Problem::new(
            Reason::BucketNotFound,
            format!("the bucket {} does not exist: create it, or set the Space's bucket.create", bucket.name()),
        )),
    })
}
