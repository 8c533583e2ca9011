//! What the controllers share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::budget::Budgets;
use super::connections::Connections;
use super::metrics::OperatorMetrics;
use super::queues::{Queues, SOON};
use super::source_cache::SourceCache;
use super::typed_crd::Resources;
use crate::api::{Decoded, ObjectName, Problem};
use crate::index::{Config, Index, Target, Wake, Work};
use crate::record::{ConfigMapData, SecretData, ValueCache, ValueSources};
use crate::runtime::Context;
use crate::runtime::watch::Cache;

pub(crate) struct Options {
    pub(crate) cluster_name: Option<String>,
    pub(crate) shard: Option<String>,
    pub(crate) typed_resources: bool,
    pub(crate) resync_interval: Duration,
}

pub(super) struct Operator {
    pub(super) context: Context,
    pub(super) options: Options,
    pub(super) cluster: Arc<str>,
    index: Mutex<Index>,
    pub(super) queues: Queues,
    pub(super) kinds: Cache<Decoded>,
    pub(super) fleets: Cache<Decoded>,
    pub(super) resources: Resources,
    pub(super) config_maps: SourceCache<ConfigMap, ConfigMapData>,
    pub(super) secrets: SourceCache<Secret, SecretData>,
    pub(super) values: ValueCache,
    /// Changes when the Records are to be listed again.
    pub(super) relist: watch::Sender<()>,
    pub(super) connections: Connections,
    pub(super) budgets: Budgets,
    pub(super) metrics: OperatorMetrics,
}

impl Operator {
    pub(super) fn new(options: Options, context: Context, cluster: Arc<str>) -> prometheus::Result<Self> {
        let (scope, own_shard) = (context.scope.clone(), options.shard.clone());
        let serves = Box::new(move |shard: Option<&str>| shard == own_shard.as_deref());
        let watches = Box::new(move |namespace: &str| scope.includes(namespace));
        Ok(Self {
            index: Mutex::new(Index::new(Config { cluster: cluster.clone(), serves, watches })),
            queues: Queues::new(&context.metrics),
            kinds: Cache::default(),
            fleets: Cache::default(),
            resources: Resources::default(),
            config_maps: SourceCache::new(context.client.clone()),
            secrets: SourceCache::new(context.client.clone()),
            values: ValueCache::default(),
            relist: watch::Sender::default(),
            connections: Connections::default(),
            budgets: Budgets::default(),
            metrics: OperatorMetrics::new(&context.metrics)?,
            context,
            options,
            cluster,
        })
    }

    /// Asks the index a question.
    pub(super) fn read<T>(&self, query: impl FnOnce(&Index) -> T) -> T {
        query(&self.index.lock())
    }

    /// Runs a transition of the index, and queues the work that it has made due.
    pub(super) fn update(&self, transition: impl FnOnce(&mut Index) -> Wake) {
        self.update_with(|index| ((), transition(index)));
    }

    /// The same, for a transition that also has a result.
    pub(super) fn update_with<T>(&self, transition: impl FnOnce(&mut Index) -> (T, Wake)) -> T {
        let (result, wake) = transition(&mut self.index.lock());
        wake.into_iter().for_each(|work| self.dispatch(work));
        result
    }

    fn dispatch(&self, work: Work) {
        let queues = &self.queues;
        match work {
            Work::Reconcile(Target { lane, id }) => queues.deliveries.push_in(lane, id),
            Work::ReconcileSoon(Target { lane, id }) => queues.deliveries.push_after(lane, id, SOON),
            Work::WriteFinalizer(Target { lane, id }) => queues.finalizers.push_in(lane, id),
            Work::WriteStatus(target) => queues.push_status(target),
            Work::WriteStatusAfter(Target { lane, id }, delay) => queues.statuses.push_after(lane, id, delay),
            Work::UpdatePresence(Target { lane, id }) => queues.presence.push_in(lane, id),
            Work::ThrottleApiWrites => queues.throttle_api_writes(),
            Work::ReconcileSpace(name) => queues.spaces.push(name),
            Work::ReconcileSpaceSoon(name) => queues.spaces.push_after((), name, SOON),
            Work::ReconcileKindSoon(name) => queues.kinds.push_after((), ObjectName::new("", &name), SOON),
            Work::ReconcileFleet(name, not_before) => {
                let delay = not_before.map(|time| time.saturating_duration_since(Instant::now()));
                queues.fleets.push_after((), name, delay.unwrap_or_default());
            }
            Work::ListRecords => self.relist.send_replace(()),
            Work::ReconcileEnrollment(name) => queues.enrollments.push(name),
            Work::OpenRehearsal(space) => self.connections.open_rehearsal(&space),
            Work::RetrySession(space) => self.connections.retry(&space),
            Work::ForgetConfigMap(name) => self.config_maps.forget(&name),
        }
    }

    /// Adds the ConfigMaps that a Record or a Fleet reads to `sources`. Fails only if the API server does.
    pub(super) async fn read_config_maps(
        &self,
        names: impl IntoIterator<Item = ObjectName>,
        sources: &mut ValueSources,
    ) -> Result<(), Problem> {
        for name in names {
            let read = self.config_maps.get(&name).await;
            // Its reader may have been edited meanwhile, and nothing else would remove this from the cache.
            if !self.read(|index| index.is_config_map_read(&name)) {
                self.config_maps.forget(&name);
            }
            sources.config_maps.extend(read?.map(|data| (name, data)));
        }
        Ok(())
    }
}
