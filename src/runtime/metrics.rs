//! The Prometheus registry of one role, and the series that all roles have.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result, TextEncoder};
use tokio::runtime::Handle;

use crate::api::{Problem, Reason};

type Refresh = Box<dyn Fn() + Send>;

#[derive(Clone)]
pub(crate) struct Metrics {
    registry: Registry,
    refreshers: Arc<Mutex<Vec<Refresh>>>,
    errors: IntCounterVec,
    pub(super) queue_depth: IntGaugeVec,
    pub(super) leader: IntGauge,
}

impl Metrics {
    pub(crate) fn new(role: &str) -> Result<Self> {
        let registry = Registry::new();
        let errors = Opts::new("splitkey_reconcile_errors_total", "Reconciles that failed and will be retried.");
        let depth = Opts::new("splitkey_queue_depth", "Objects that are due and wait for their turn.");
        let leader = Opts::new("splitkey_leader", "1 while this process does its role's work, 0 on a standby.");
        let metrics = Self {
            errors: register(&registry, IntCounterVec::new(errors, &["reason"])?)?,
            queue_depth: register(&registry, IntGaugeVec::new(depth, &["queue"])?)?,
            leader: register(&registry, IntGauge::with_opts(leader.const_label("role", role))?)?,
            refreshers: Arc::default(),
            registry,
        };
        // A series that starts at its first error has no increase for an alert to see.
        for reason in [Reason::InternalError, Reason::KubernetesError] {
            metrics.errors.with_label_values(&[reason.as_str()]);
        }
        let build = metrics.gauge("splitkey_build_info", "Always 1.", &["role", "version"])?;
        build.with_label_values(&[role, env!("CARGO_PKG_VERSION")]).set(1);
        let tasks = metrics.register(IntGauge::new("splitkey_tasks", "Asynchronous tasks that are alive.")?)?;
        metrics.on_scrape(move || {
            let alive = Handle::try_current().map_or(0, |runtime| runtime.metrics().num_alive_tasks());
            tasks.set(i64::try_from(alive).unwrap_or(i64::MAX));
        });
        #[cfg(target_os = "linux")]
        metrics.registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(metrics)
    }

    pub(crate) fn counter(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
        self.register(IntCounterVec::new(Opts::new(name, help), labels)?)
    }

    pub(crate) fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntGaugeVec> {
        self.register(IntGaugeVec::new(Opts::new(name, help), labels)?)
    }

    /// A histogram of seconds, from a millisecond to about an hour.
    pub(crate) fn latency(&self, name: &str, help: &str) -> Result<Histogram> {
        let buckets = prometheus::exponential_buckets(0.001, 2.5, 18)?;
        self.register(Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets))?)
    }

    pub(crate) fn register<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C> {
        register(&self.registry, collector)
    }

    /// Runs before each scrape, for gauges that are cheaper to derive than to keep up to date.
    pub(crate) fn on_scrape(&self, refresh: impl Fn() + Send + 'static) {
        self.refreshers.lock().push(Box::new(refresh));
    }

    pub(crate) fn count_error(&self, problem: &Problem) {
        self.errors.with_label_values(&[problem.reason.as_str()]).inc();
    }

    pub(super) fn render(&self) -> Result<String> {
        // Held throughout, so that one scrape never sees the gauges that another has just cleared.
        let refreshers = self.refreshers.lock();
        refreshers.iter().for_each(|refresh| refresh());
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
