//! The Space, RecordKind, Record and Fleet controllers.
//!
//! Watches of the API server, and one feed for each bucket, keep the [index](crate::index) current, and it says which
//! objects each change concerns. Delivering a Record to NATS reads only the index, so it costs the API server nothing.
//! Finalizers and statuses, which do, go through queues of their own and never hold up a delivery.

mod budget;
mod connections;
mod enrollment;
mod fleet;
mod kind;
mod metrics;
mod pages;
mod queues;
mod record;
mod secrets;
mod shared;
mod source_cache;
mod space;
mod typed_crd;

use std::sync::Arc;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::core::PartialObjectMeta;
use tokio::task::JoinSet;
use tracing::info;

use self::shared::Operator;
pub(crate) use self::shared::Options;
use crate::runtime::{Context, Health, Unready, status};

/// Runs the controllers for ever.
pub(crate) async fn run(options: Options, context: Context, starting: Unready) -> anyhow::Result<()> {
    let cluster = cluster_name(&options, &context).await?;
    info!(cluster, shard = options.shard, "serving");
    let operator = Arc::new(Operator::new(options, context, cluster.into())?);
    let for_scrapes = Arc::downgrade(&operator);
    let (gauges, fleet_gauges) =
        (metrics::Gauges::new(&operator.context.metrics)?, fleet::Gauges::new(&operator.context.metrics)?);
    operator.context.metrics.on_scrape(move || {
        if let Some(operator) = for_scrapes.upgrade() {
            operator.read(|index| gauges.refresh(index));
            fleet_gauges.refresh(&operator);
        }
    });

    // Ownership is decided among all Records, so nothing is decided before all are known.
    let listing = Health::default();
    let mut tasks = JoinSet::new();
    enrollment::watch(&operator, &mut tasks);
    record::watch(&operator, &listing, &mut tasks);
    space::watch(&operator, &listing, &mut tasks);
    kind::watch(&operator, &listing, &mut tasks);
    fleet::watch(&operator, &mut tasks);
    let serving = async {
        listing.settled().await;
        let mut controllers = JoinSet::new();
        record::serve(&operator, &mut controllers);
        space::serve(&operator, &mut controllers);
        kind::serve(&operator, &mut controllers);
        fleet::serve(&operator, &mut controllers);
        enrollment::serve(&operator, &mut controllers);
        starting.now_for("a first answer from each Space's NATS");
        space::first_attempts(&operator).await;
        drop(starting);
        info!("ready");
        controllers.join_next().await
    };
    // None of these tasks ever ends, unless by a panic that concerns no one object.
    let ended = tokio::select! {
        ended = tasks.join_next() => ended,
        ended = serving => ended,
    };
    ended.transpose().map(drop).context("a controller failed")
}

async fn cluster_name(options: &Options, context: &Context) -> anyhow::Result<String> {
    if let Some(name) = &options.cluster_name {
        return Ok(name.clone());
    }
    let namespaces = Api::<PartialObjectMeta<Namespace>>::all(context.client.clone());
    let remedy = "cannot read the UID of kube-system, which is the default cluster name: set --cluster-name";
    status::read(&namespaces, "kube-system").await.context(remedy)?.and_then(|found| found.metadata.uid).context(remedy)
}
