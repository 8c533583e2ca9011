//! The Space, RecordKind and Record controllers.
//!
//! Watches of the API server and one feed per bucket keep a [`World`] current, and wake the Records that a change
//! concerns. Delivering a Record to NATS reads only that world, so it costs the API server nothing. Finalizers and
//! statuses, which do, go through queues of their own and never hold up a delivery.

mod kind;
mod metrics;
mod record;
mod space;
mod world;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tracing::info;

use self::metrics::OperatorMetrics;
use self::record::ConfigMaps;
pub(crate) use self::space::bucket_identity;
use self::world::World;
use crate::api::v1alpha1::Space;
use crate::api::{Decoded, ObjectName};
use crate::lifecycle::{RecordId, SpecEntry};
use crate::record::Lane;
use crate::runtime::watch::Cache;
use crate::runtime::{Context, Health, Queue, Unready, status};
use crate::store::Entry;

pub(crate) struct Options {
    pub(crate) cluster_name: Option<String>,
    pub(crate) shard: Option<String>,
    pub(crate) typed_resources: bool,
    pub(crate) resync_interval: Duration,
}

type RecordQueue = Queue<RecordId, Lane>;

struct Queues {
    deliveries: Arc<RecordQueue>,
    finalizers: Arc<RecordQueue>,
    statuses: Arc<RecordQueue>,
    spaces: Arc<Queue<ObjectName>>,
    kinds: Arc<Queue<ObjectName>>,
}

struct Operator {
    context: Context,
    options: Options,
    cluster: Arc<str>,
    world: Mutex<World>,
    queues: Arc<Queues>,
    kinds: Cache<Decoded>,
    namespaces: Cache<PartialObjectMeta<Namespace>>,
    config_maps: ConfigMaps,
    metrics: OperatorMetrics,
}

impl Operator {
    fn is_default_shard(&self) -> bool {
        self.options.shard.is_none()
    }

    fn serves(&self, space: &Space) -> bool {
        space.shard() == self.options.shard.as_deref()
    }
}

/// Runs the three controllers for ever.
pub(crate) async fn run(options: Options, context: Context, starting: Unready) -> anyhow::Result<()> {
    let cluster: Arc<str> = cluster_name(&options, &context).await?.into();
    info!(cluster = &*cluster, shard = options.shard, "serving");
    let queues = Arc::new(Queues {
        deliveries: Queue::new("deliveries", &context.metrics),
        finalizers: Queue::new("finalizers", &context.metrics),
        statuses: Queue::new("statuses", &context.metrics),
        spaces: Queue::new("spaces", &context.metrics),
        kinds: Queue::new("kinds", &context.metrics),
    });
    let operator = Arc::new(Operator {
        world: Mutex::new(World::new(queues.clone(), options.shard.clone())),
        kinds: Cache::default(),
        namespaces: Cache::default(),
        config_maps: ConfigMaps::new(context.client.clone()),
        metrics: OperatorMetrics::new(&context.metrics)?,
        context,
        options,
        cluster,
        queues,
    });
    metrics::derive_gauges(&operator)?;

    // Ownership is decided among all Records, so nothing is decided before all are known.
    let listing = Health::default();
    let mut tasks = JoinSet::new();
    record::watch(&operator, &listing, &mut tasks);
    space::watch(&operator, &listing, &mut tasks);
    kind::watch(&operator, &listing, &mut tasks);
    listing.settled().await;

    record::serve(&operator, &mut tasks);
    space::serve(&operator, &mut tasks);
    kind::serve(&operator, &mut tasks);
    starting.now_for("a first answer from each Space's NATS");
    let ready = async {
        space::first_attempts(&operator).await;
        drop(starting);
        info!("ready");
        std::future::pending().await
    };
    tokio::select! {
        ended = tasks.join_next() => ended.transpose().map(drop).context("a controller failed"),
        never = ready => never,
    }
}

/// An entry as the planner sees it.
pub(crate) fn spec_entry(entry: &Entry) -> SpecEntry {
    world::Seen::of(entry).entry
}

async fn cluster_name(options: &Options, context: &Context) -> anyhow::Result<String> {
    if let Some(name) = &options.cluster_name {
        return Ok(name.clone());
    }
    let namespaces = Api::<PartialObjectMeta<Namespace>>::all(context.client.clone());
    let remedy = "cannot read the UID of kube-system, which is the default cluster name: set --cluster-name";
    status::read(&namespaces, "kube-system").await.context(remedy)?.and_then(|found| found.metadata.uid).context(remedy)
}
