//! The DriftWatch controller: observes each at its interval, and reports in status, Events, metrics and NATS.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::PartialObjectMetaExt;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::metrics::DriftMetrics;
use super::outcome::{self, Outcome};
use super::schedule::Schedule;
use super::shared::{Observer, RETRY, Trigger};
use super::{observe, publish};
use crate::api::v1alpha1::{DriftWatch, DriftWatchSpec, DriftWatchStatus};
use crate::api::{Decoded, EventReason, Fields, ObjectName, Problem, Reason, annotation};
use crate::drift::assess::Report;
use crate::duration;
use crate::runtime::{Context, Next, contain_panic, status};

/// How long a deletion waits for NATS before it leaves the record behind.
const UNPUBLISH_TIMEOUT: Duration = Duration::from_mins(1);

pub(super) fn resource() -> ApiResource {
    ApiResource::erase::<DriftWatch>(&())
}

pub(super) struct Controller {
    observer: Arc<Observer>,
    context: Context,
    metrics: DriftMetrics,
    runs: Mutex<HashMap<ObjectName, Run>>,
}

/// The last observation. It is kept so that a change of status, or a retry of a write, costs no call to AWS.
struct Run {
    trigger: Trigger,
    /// `None` while the status holds that of an earlier process.
    outcome: Option<Arc<Outcome>>,
    next: Instant,
    retries: ExponentialBackoff,
}

impl Controller {
    pub(super) fn new(observer: Arc<Observer>, metrics: DriftMetrics) -> Self {
        Self { context: observer.context.clone(), observer, metrics, runs: Mutex::default() }
    }

    pub(super) async fn reconcile(&self, name: &ObjectName) -> Result<Next, Problem> {
        let Some(object) = self.observer.watches.get(name) else {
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
                let problem = Problem::new(Reason::InvalidSpec, format!("the spec cannot be read: {error}"));
                let outcome = Outcome::new(Err(problem), &previous.result);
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
        let (outcome, next) = self.current_outcome(name, watch, previous).await;
        let Some(outcome) = outcome else { return Ok(Next::After(next.saturating_duration_since(Instant::now()))) };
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
    async fn current_outcome(
        &self,
        name: &ObjectName,
        watch: &DriftWatch,
        previous: &DriftWatchStatus,
    ) -> (Option<Arc<Outcome>>, Instant) {
        let (trigger, interval) =
            (Trigger::of(&watch.metadata), duration::parse(&watch.spec.interval).unwrap_or(Duration::from_mins(10)));
        let schedule = || Schedule {
            watch: name,
            interval,
            watches: self.observer.watches.all().len(),
            now: UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        let fresh = ExponentialBuilder::new().with_min_delay(RETRY).with_max_delay(interval).without_max_times();
        let known = self.runs.lock().remove(name);
        let resumed = || {
            (!has_open_request(watch, previous) && previous.observation.is_ready_at(watch.metadata.generation)).then(
                || {
                    let report = Report { is_strict: watch.spec.strict, ..Report::restored(&previous.result) };
                    self.metrics.set(name, interval, &Outcome { report, failure: None });
                    Run {
                        trigger: Trigger::of(&watch.metadata),
                        outcome: None,
                        next: Instant::now() + schedule().after_restart(),
                        retries: fresh.build(),
                    }
                },
            )
        };
        let run = match known.or_else(resumed).filter(|run| run.trigger == trigger) {
            Some(run) if Instant::now() < run.next => run,
            last => {
                let timer = self.metrics.duration.start_timer();
                let observed = contain_panic(Box::pin(observe::observe(&self.observer, watch))).await.flatten();
                timer.observe_duration();
                let outcome = Outcome::new(observed, &previous.result);
                self.metrics.set(name, interval, &outcome);
                if outcome.failure.is_none() {
                    self.metrics.note_observation(name);
                }

                let failing = last.filter(|run| run.outcome.as_ref().is_some_and(|outcome| outcome.failure.is_some()));
                let mut retries = failing.map_or_else(|| fresh.build(), |run| run.retries);
                let delay = outcome.failure.as_ref().and_then(|problem| {
                    self.context.metrics.count_error(problem);
                    retries.next()
                });
                let next =
                    Instant::now() + delay.map_or_else(|| schedule().after_observation(), |delay| delay.min(interval));
                Run { trigger, outcome: Some(Arc::new(outcome)), next, retries }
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
        let is_news = old != new && *old != DriftWatchStatus { result: new.result.as_released(), ..new.clone() };
        let written = is_news && status::write(&self.api(watch), &resource(), watch, new).await?.is_some();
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

pub(super) fn reference(watch: &ObjectMeta) -> ObjectReference {
    watch.clone().into_response_partial::<DriftWatch>().object_ref(&())
}

/// Whether an annotation asks for something that the status does not yet show.
fn has_open_request(watch: &DriftWatch, status: &DriftWatchStatus) -> bool {
    let (request, result) = (|name| watch.annotations().get(name), &status.result);
    let names = |name, id: &String| request(name).is_some_and(|text| text.contains(id));
    let mut acceptable = result.result_id.iter().chain(result.findings.iter().map(|finding| &finding.id));
    status.observation.last_handled_reconcile_at.as_ref() != request(annotation::RECONCILE_AT)
        || acceptable.any(|id| names(annotation::ACCEPT, id))
        || result.accepted.iter().any(|accepted| names(annotation::UNACCEPT, &accepted.id))
}
