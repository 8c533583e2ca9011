//! Keeps one member running for each ReplicationGroup, and its status true.
//!
//! A running member is never reconfigured. When its spec, its Space or a Secret changes, it is stopped and another
//! starts from the ledger, which is the path that every crash takes too.

mod herald;
mod metrics;
mod restarts;
mod setup;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::herald::Herald;
use self::metrics::{Counters, Gauges};
use self::restarts::Restarts;
use self::setup::Surroundings;
use super::driver::{self, Ending, Launch, Report, State};
use super::protocol::{Identity, PublicKey};
use crate::api::v1alpha1::{ReplicationGroup, Space};
use crate::api::{ObjectName, Problem, Reason, annotation};
use crate::runtime::watch::{Cache, changes};
use crate::runtime::{self, Context, Health, Next, Queue, Unready};

/// How often a group's Secrets are read again. Watching them would mean watching every Secret in the cluster.
const RECHECK: Duration = Duration::from_secs(10);
const CONCURRENCY: usize = 16;

/// What is known of one group.
#[derive(Clone)]
struct Standing {
    /// The ReplicationGroup that was acted on.
    group: Arc<ReplicationGroup>,
    /// The member's public key, and the last rotation that was asked for.
    keys: Option<(PublicKey, Option<String>)>,
    bucket: Option<String>,
    /// Why no member runs, or the latest report of the one that does.
    progress: Result<Option<Arc<Report>>, Problem>,
}

impl Standing {
    fn report(&self) -> Option<&Report> {
        self.progress.as_ref().ok()?.as_deref()
    }
}

struct Running {
    group: Arc<ReplicationGroup>,
    given_identity: Option<PublicKey>,
    surroundings: Surroundings,
    stop: CancellationToken,
    task: AbortOnDropHandle<Restarts>,
}

struct Controller {
    context: Context,
    groups: Cache<ReplicationGroup>,
    spaces: Cache<Space>,
    members: Arc<Queue<ObjectName>>,
    statuses: Arc<Queue<ObjectName>>,
    standings: Arc<Mutex<HashMap<ObjectName, Standing>>>,
    counters: Counters,
}

/// Kept apart from the [`Controller`], which the members hold, so that dropping the role's future stops them.
type Roll = Mutex<HashMap<ObjectName, Running>>;

/// The replicator's work.
pub(crate) async fn run(context: Context, starting: Unready) -> anyhow::Result<()> {
    let controller = Arc::new(Controller {
        groups: Cache::default(),
        spaces: Cache::default(),
        members: Queue::new("groups", &context.metrics),
        statuses: Queue::new("group_statuses", &context.metrics),
        standings: Arc::default(),
        counters: Counters::new(&context.metrics)?,
        context,
    });
    let (gauges, standings) = (Gauges::new(&controller.context.metrics)?, controller.standings.clone());
    controller.context.metrics.on_scrape(move || gauges.refresh(&standings.lock()));

    let (scope, everything, listing) = (&controller.context.scope, watcher::Config::default(), Health::default());
    let groups = controller.groups.follow(changes(scope.apis(), &everything), listing.wait_for("groups"), |name| {
        controller.group_changed(name);
    });
    let spaces = controller.spaces.follow(changes(scope.apis(), &everything), listing.wait_for("spaces"), |name| {
        controller.revisit_namespace(&name.namespace);
    });
    let roll = Arc::new(Roll::default());
    let work = async {
        // No member starts before it is known which Secrets hold credentials.
        listing.settled().await;
        drop(starting);
        tokio::join!(
            controller
                .members
                .clone()
                .run(CONCURRENCY, CONCURRENCY, |name| controller.clone().tend(roll.clone(), name)),
            controller.statuses.clone().run(CONCURRENCY, CONCURRENCY, |name| controller.clone().write_status(name)),
        )
    };
    tokio::join!(groups, spaces, work);
    Ok(())
}

impl Controller {
    fn group_changed(&self, name: ObjectName) {
        let acted_on = self.standings.lock().get(&name).map(|standing| standing.group.clone());
        if !acted_on.zip(self.groups.get(&name)).is_some_and(|(old, new)| asks_the_same(&old, &new)) {
            self.revisit_namespace(&name.namespace);
            self.members.push(name.clone());
        }
        self.statuses.push(name);
    }

    /// Any Space or group can name a Secret that its neighbours must not replicate.
    fn revisit_namespace(&self, namespace: &str) {
        for group in within(&self.groups, namespace) {
            self.members.push(ObjectName::of(group.meta()));
        }
    }

    async fn tend(self: Arc<Self>, roll: Arc<Roll>, name: ObjectName) -> Result<Next, Problem> {
        let running = roll.lock().remove(&name);
        let Some(group) = self.groups.get(&name).filter(|group| group.metadata.deletion_timestamp.is_none()) else {
            stop(running).await;
            self.standings.lock().remove(&name);
            self.counters.remove(&name);
            return Ok(Next::OnChange);
        };
        let (identity, surroundings) = self.read(&name, &group).await;
        let running = match running {
            Some(running) if running.still_fits(&group, &identity, &surroundings) => Ok(running),
            outdated => {
                let restarts = stop(outdated).await;
                self.start(&name, group, identity, surroundings, restarts).await
            }
        };
        match running {
            Ok(running) => drop(roll.lock().insert(name, running)),
            Err(problem) => {
                self.statuses.push(name);
                if problem.reason == Reason::KubernetesError {
                    return Err(problem);
                }
            }
        }
        Ok(Next::After(RECHECK))
    }

    async fn read(
        &self,
        name: &ObjectName,
        group: &ReplicationGroup,
    ) -> (Result<Option<Identity>, Problem>, Result<Surroundings, Problem>) {
        let client = &self.context.client;
        let identity = match &group.spec.identity_secret_ref {
            Some(secret) => {
                driver::read_identity(&Api::namespaced(client.clone(), &name.namespace), &secret.name).await.map(Some)
            }
            None => Ok(None),
        };
        let (spaces, groups) = (within(&self.spaces, &name.namespace), within(&self.groups, &name.namespace));
        (identity, Surroundings::read(client, group, &spaces, &groups).await)
    }

    /// The keys come first, so that the public one is shown whatever else is missing.
    async fn start(
        self: &Arc<Self>,
        name: &ObjectName,
        group: Arc<ReplicationGroup>,
        identity: Result<Option<Identity>, Problem>,
        surroundings: Result<Surroundings, Problem>,
        mut restarts: Restarts,
    ) -> Result<Running, Problem> {
        let (client, annotations) = (self.context.client.clone(), group.annotations());
        let given_identity = identity.as_ref().ok().and_then(|given| given.as_ref().map(Identity::public_key));
        let prepared = async {
            let rotate_at = annotations.get(annotation::ROTATE_KEYS_AT).map(String::as_str);
            State::open(Api::namespaced(client.clone(), &name.namespace), &name.name, identity?, rotate_at).await
        };
        let state = prepared.await;
        let config = state.as_ref().map_err(Clone::clone).and_then(|state| match &surroundings {
            _ if group.spec.suspend => Err(Problem::new(Reason::Suspended, "spec.suspend is set")),
            Ok(surroundings) => surroundings.config(&group, state),
            Err(problem) => Err(problem.clone()),
        });
        let standing = Standing {
            group: group.clone(),
            keys: state.as_ref().ok().map(|state| (state.identity.public_key(), state.last_rotation.clone())),
            bucket: surroundings.as_ref().ok().map(|surroundings| surroundings.location.bucket.to_string()),
            progress: config.as_ref().map(|_| None).map_err(Clone::clone),
        };
        self.standings.lock().insert(name.clone(), standing);
        let (config, State { mut ledger, store, .. }, surroundings) = (config?, state?, surroundings?);
        if let Some(epoch) = annotations.get(annotation::ACCEPT_FORK).and_then(|epoch| epoch.trim().parse().ok()) {
            ledger.accept_fork(epoch);
        }
        self.counters.start(name, group.spec.members.iter().map(|member| member.name.as_str()));
        let location = surroundings.location.clone();
        let launch = Launch { client, namespace: name.namespace.clone(), location, config, ledger, store };
        let herald = Herald { controller: self.clone(), name: name.clone(), group: group.clone() };
        let stop = CancellationToken::new();
        let (controller, name, stopped) = (self.clone(), name.clone(), stop.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let started = Instant::now();
            if Box::pin(driver::run(launch, herald, stopped.clone())).await == Ending::Overtaken {
                controller.show(&name, Err(status::overtaken()));
                stopped.run_until_cancelled(tokio::time::sleep(restarts.pause(started.elapsed()))).await;
            }
            stopped.cancel();
            controller.members.push(name);
            restarts
        }));
        Ok(Running { group, given_identity, surroundings, stop, task })
    }

    fn show(&self, name: &ObjectName, progress: Result<Report, Problem>) {
        if let Some(standing) = self.standings.lock().get_mut(name) {
            standing.progress = progress.map(|report| Some(Arc::new(report)));
        }
        self.statuses.push(name.clone());
    }

    async fn write_status(self: Arc<Self>, name: ObjectName) -> Result<Next, Problem> {
        let standing = self.standings.lock().get(&name).cloned();
        let Some((standing, group)) = standing.zip(self.groups.get(&name)) else { return Ok(Next::OnChange) };
        let previous = group.status.clone().unwrap_or_default();
        let next = status::next(&previous, &standing, Timestamp::now());
        if next != previous && group.uid() == standing.group.uid() {
            let api = Api::<ReplicationGroup>::namespaced(self.context.client.clone(), &name.namespace);
            if runtime::status::write(&api, &(), &group.metadata, &next).await?.is_some() {
                self.context.events.transition(|| group.object_ref(&()), &previous.observation, &next.observation);
            }
        }
        Ok(Next::OnChange)
    }
}

impl Running {
    /// An API server that does not answer is no reason to stop: the member may be the master that others rely on.
    fn still_fits(
        &self,
        group: &ReplicationGroup,
        identity: &Result<Option<Identity>, Problem>,
        surroundings: &Result<Surroundings, Problem>,
    ) -> bool {
        let unanswered = |problem: &Problem| problem.reason == Reason::KubernetesError;
        let is_ours = |given: &Option<Identity>| given.as_ref().map(Identity::public_key) == self.given_identity;
        !self.stop.is_cancelled()
            && !self.task.is_finished()
            && asks_the_same(&self.group, group)
            && identity.as_ref().map_or_else(unanswered, is_ours)
            && surroundings.as_ref().map_or_else(unanswered, |found| *found == self.surroundings)
    }
}

async fn stop(running: Option<Running>) -> Restarts {
    let Some(Running { stop, task, .. }) = running else { return Restarts::default() };
    stop.cancel();
    task.await.unwrap_or_default()
}

fn asks_the_same(old: &ReplicationGroup, new: &ReplicationGroup) -> bool {
    let requests = [annotation::RECONCILE_AT, annotation::ROTATE_KEYS_AT, annotation::ACCEPT_FORK];
    (&old.metadata.uid, old.metadata.generation) == (&new.metadata.uid, new.metadata.generation)
        && requests.iter().all(|name| old.annotations().get(*name) == new.annotations().get(*name))
}

fn within<K: Resource>(cache: &Cache<K>, namespace: &str) -> Vec<Arc<K>> {
    cache.all().into_iter().filter(|object| object.meta().namespace.as_deref() == Some(namespace)).collect()
}
