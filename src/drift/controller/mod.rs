//! The observer: observes each DriftWatch at its interval, and reports in status, Events, metrics and NATS.

mod baseline_secret;
mod identity;
mod metrics;
mod observe;
mod outcome;
mod publish;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::PartialObjectMetaExt;
use kube::runtime::watcher;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

pub(crate) use self::identity::{Grants, RoleGrant};
use self::metrics::DriftMetrics;
use self::outcome::Outcome;
use super::aws::Aws;
use crate::api::v1alpha1::{DriftWatch, DriftWatchSpec, DriftWatchStatus};
use crate::api::{Decoded, EventReason, Fields, ObjectName, Problem, Reason, annotation};
use crate::duration;
use crate::runtime::watch::{Cache, changes};
use crate::runtime::{Context, Next, Queue, Unready, contain_panic, status};

const RUNS_AT_ONCE: usize = 8;
/// So that one namespace's slow stacks leave room for the others.
const RUNS_AT_ONCE_IN_A_NAMESPACE: usize = 2;
/// The first delay after a failed observation or publication.
const RETRY: Duration = Duration::from_secs(5);
/// How long a deletion waits for NATS before it leaves the record behind.
const UNPUBLISH_TIMEOUT: Duration = Duration::from_mins(1);

pub(crate) async fn run(context: Context, starting: Unready, grants: Grants, concurrency: usize) -> anyhow::Result<()> {
    let metrics = DriftMetrics::new(&context.metrics)?;
    let queue = Queue::<ObjectName, String>::new("driftwatches", &context.metrics);
    let watches = changes(context.scope.decoded_apis(&resource()), &watcher::Config::default());
    let aws = Aws::new(concurrency, Some(metrics.calls.clone()));
    let observer =
        Arc::new(Observer { context, aws, grants, metrics, cache: Cache::default(), runs: Mutex::default() });
    let reconcile = |name| {
        let observer = observer.clone();
        async move { Box::pin(observer.reconcile(&name)).await }
    };
    // A panic in an observation shows in the status. Any other may be in the code that writes the status.
    let publish_panic = |name: &ObjectName, panic: &Problem| {
        if let Some(watch) = observer.cache.get(name) {
            observer.context.events.publish_problem(reference(&watch.metadata), panic);
        }
    };
    let work = queue.clone().run(RUNS_AT_ONCE, RUNS_AT_ONCE_IN_A_NAMESPACE, reconcile, publish_panic);
    tokio::join!(observer.cache.follow(watches, starting, |name| queue.push_in(name.namespace.clone(), name)), work);
    Ok(())
}

fn resource() -> ApiResource {
    ApiResource::erase::<DriftWatch>(&())
}

struct Observer {
    context: Context,
    aws: Aws,
    grants: Grants,
    metrics: DriftMetrics,
    cache: Cache<Decoded>,
    runs: Mutex<HashMap<ObjectName, Run>>,
}

/// The last observation. It is kept so that a change of status, or a retry of a write, costs no call to AWS.
struct Run {
    trigger: Trigger,
    outcome: Arc<Outcome>,
    next: Instant,
    retries: ExponentialBackoff,
}

/// The parts of a DriftWatch whose change triggers an observation at once.
#[derive(PartialEq, Eq)]
struct Trigger {
    uid: Option<String>,
    generation: Option<i64>,
    requests: [Option<String>; 2],
}

impl Trigger {
    fn of(watch: &DriftWatch) -> Self {
        let requests =
            [annotation::RECONCILE_AT, annotation::ACCEPT].map(|name| watch.annotations().get(name).cloned());
        Self { uid: watch.uid(), generation: watch.metadata.generation, requests }
    }
}

impl Observer {
    async fn reconcile(&self, name: &ObjectName) -> Result<Next, Problem> {
        let Some(object) = self.cache.get(name) else {
            self.forget(name);
            return Ok(Next::OnChange);
        };
        let previous: DriftWatchStatus = object.status().and_then(Fields::parse).unwrap_or_default();
        if object.metadata.deletion_timestamp.is_some() {
            self.forget(name);
            return self.finalize(&object, &previous).await;
        }
        let mut watch = match object.spec().and_then(Fields::parse) {
            Ok(spec) => DriftWatch { metadata: object.metadata.clone(), spec, status: None },
            Err(error) => {
                self.forget(name);
                let outcome = Err(Problem::new(Reason::InvalidSpec, format!("the spec cannot be read: {error}")));
                let status = outcome::status(&object.metadata, &previous, &outcome, None, Timestamp::now());
                return self.write(&object.metadata, &previous, &status).await.map(|_| Next::OnChange);
            }
        };
        if watch.spec.suspend {
            self.forget(name);
            let status = outcome::suspended(&watch.metadata, &previous, Timestamp::now());
            return self.write(&watch.metadata, &previous, &status).await.map(|_| Next::OnChange);
        }
        let needs_finalizer = watch.spec.space_ref.is_some() || previous.published_in.is_some();
        if needs_finalizer != status::has_finalizer(&watch.metadata) {
            let Some(updated) =
                status::set_finalizer(&self.api(&watch.metadata), &watch.metadata, needs_finalizer).await?
            else {
                return Ok(Next::OnChange);
            };
            watch.metadata = updated.metadata;
        }
        self.report(name, &watch, &previous).await
    }

    async fn report(
        &self,
        name: &ObjectName,
        watch: &DriftWatch,
        previous: &DriftWatchStatus,
    ) -> Result<Next, Problem> {
        let (outcome, next) = self.current_outcome(name, watch).await;
        let space = watch.spec.space_ref.as_ref().map(|space| space.name.as_str());
        if let Some(former) = previous.published_in.as_deref().filter(|former| Some(*former) != space)
            && let Err(problem) = publish::unpublish(&self.context, name, former).await
        {
            self.left_behind(&watch.metadata, former, &problem);
        }
        let published = match space {
            Some(space) => Some((space, publish::publish(&self.context, watch, space, &outcome).await)),
            None => None,
        };
        let retry = published.as_ref().and_then(|(_, result)| result.as_ref().err());
        retry.inspect(|problem| self.context.metrics.count_error(problem));
        let delay = next
            .saturating_duration_since(Instant::now())
            .min(retry.map_or(Duration::MAX, |_| outcome::unpublished_for(previous, Timestamp::now()).max(RETRY)));

        let mut status = outcome::status(&watch.metadata, previous, &outcome, published.as_ref(), Timestamp::now());
        status.published_in = space.map(str::to_owned);
        if self.write(&watch.metadata, previous, &status).await? {
            outcome::announce(&self.context.events, &watch.object_ref(&()), previous, &status);
        }
        Ok(Next::After(delay))
    }

    /// The last outcome if it is still current, or else a new one, and when the next is due.
    async fn current_outcome(&self, name: &ObjectName, watch: &DriftWatch) -> (Arc<Outcome>, Instant) {
        let trigger = Trigger::of(watch);
        let last = self.runs.lock().remove(name).filter(|run| run.trigger == trigger);
        let run = match last {
            Some(run) if Instant::now() < run.next => run,
            last => {
                let interval = duration::parse(&watch.spec.interval).unwrap_or(Duration::from_mins(10));
                let timer = self.metrics.duration.start_timer();
                let outcome = contain_panic(Box::pin(observe::observe(&self.context, &self.aws, &self.grants, watch)))
                    .await
                    .flatten();
                timer.observe_duration();
                self.metrics.set(name, interval, &outcome);

                let fresh =
                    ExponentialBuilder::new().with_min_delay(RETRY).with_max_delay(interval).without_max_times();
                let failing = last.filter(|run| run.outcome.is_err());
                let mut retries = failing.map_or_else(|| fresh.build(), |run| run.retries);
                let delay = outcome.as_ref().err().and_then(|problem| {
                    self.context.metrics.count_error(problem);
                    retries.next()
                });
                let next = Instant::now() + delay.map_or(interval, |delay| delay.min(interval));
                Run { trigger, outcome: Arc::new(outcome), next, retries }
            }
        };
        let current = (run.outcome.clone(), run.next);
        self.runs.lock().insert(name.clone(), run);
        current
    }

    /// Removes the published record, and then the finalizer. The record is only a report, so a failure delays the
    /// deletion by a minute at most.
    async fn finalize(&self, object: &Decoded, previous: &DriftWatchStatus) -> Result<Next, Problem> {
        let metadata = &object.metadata;
        if !status::has_finalizer(metadata) {
            return Ok(Next::OnChange);
        }
        // Check the Space in the spec too: the record may have been published before the status said so.
        let spec = object.spec().and_then(Fields::parse::<DriftWatchSpec>).ok();
        let named = spec.and_then(|spec| spec.space_ref).map(|space| space.name);
        for space in named.iter().chain(&previous.published_in).collect::<BTreeSet<_>>() {
            let Err(problem) = publish::unpublish(&self.context, &ObjectName::of(metadata), space).await else {
                continue;
            };
            let deadline = metadata.deletion_timestamp.as_ref().and_then(|at| at.0.checked_add(UNPUBLISH_TIMEOUT).ok());
            let gone = [Reason::SpaceNotFound, Reason::SecretNotFound].contains(&problem.reason);
            if !gone && deadline.is_some_and(|deadline| Timestamp::now() < deadline) {
                // The queue's own backoff could overshoot the deadline by minutes.
                self.context.metrics.count_error(&problem);
                warn!(object = %ObjectName::of(metadata), reason = %problem.reason, "{problem}; will retry");
                return Ok(Next::After(RETRY));
            }
            self.left_behind(metadata, space, &problem);
        }
        status::set_finalizer(&self.api(metadata), metadata, false).await.map(|_| Next::OnChange)
    }

    fn left_behind(&self, watch: &ObjectMeta, space: &str, problem: &Problem) {
        let key = publish::key(&ObjectName::of(watch)).map(|key| key.to_string()).unwrap_or_default();
        let message = format!("the record {key} may remain in the Space {space}: {problem}");
        self.context.events.publish(reference(watch), EventReason::RecordLeftBehind, &message);
    }

    /// Says whether it wrote, which it does only if something changed.
    async fn write(&self, watch: &ObjectMeta, old: &DriftWatchStatus, new: &DriftWatchStatus) -> Result<bool, Problem> {
        let written = old != new && status::write(&self.api(watch), &resource(), watch, new).await?.is_some();
        if written {
            self.context.events.transition(|| reference(watch), &old.observation, &new.observation);
        }
        Ok(written)
    }

    fn api(&self, watch: &ObjectMeta) -> Api<Decoded> {
        Api::namespaced_with(self.context.client.clone(), watch.namespace.as_deref().unwrap_or_default(), &resource())
    }

    fn forget(&self, name: &ObjectName) {
        self.runs.lock().remove(name);
        self.metrics.remove(name);
    }
}

fn reference(watch: &ObjectMeta) -> ObjectReference {
    watch.clone().into_response_partial::<DriftWatch>().object_ref(&())
}
