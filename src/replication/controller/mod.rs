//! Keeps one member running for each ReplicationGroup, and its status true.
//!
//! A running member is never reconfigured. When its spec, its Space or a Secret changes, it is stopped and another
//! starts from the ledger, which is the path that every crash takes too.

mod herald;
mod metrics;
mod restarts;
mod setup;
mod state;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMetaExt;
use kube::runtime::watcher;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::herald::Herald;
use self::metrics::{Counters, Gauges};
use self::restarts::Restarts;
use self::setup::Surroundings;
use self::state::{Standing, Standings};
use super::driver::{self, Ending, Launch, State};
use super::protocol::{Identity, PublicKey};
use crate::api::v1alpha1::{ReplicationGroup, Space};
use crate::api::{Fields, ObjectName, Problem, Reason, annotation};
use crate::runtime::watch::{Cache, isolated_changes};
use crate::runtime::{self, Context, Health, Isolated, Next, Queue, Unready, contain_panic, propagate_panic};

/// How often a group's Secrets are read again. Watching them would mean watching every Secret in the cluster.
const RECHECK: Duration = Duration::from_secs(10);
const CONCURRENCY: usize = 16;

struct Running {
    group: ObjectMeta,
    given_identity: Option<PublicKey>,
    surroundings: Surroundings,
    stop: CancellationToken,
    task: AbortOnDropHandle<Restarts>,
}

struct Controller {
    context: Context,
    groups: Cache<Isolated<ReplicationGroup>>,
    spaces: Cache<Isolated<Space>>,
    members: Arc<Queue<ObjectName>>,
    standings: Standings,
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
        standings: Standings { by_name: Arc::default(), statuses: Queue::new("group_statuses", &context.metrics) },
        counters: Counters::new(&context.metrics)?,
        context,
    });
    let (gauges, standings) = (Gauges::new(&controller.context.metrics)?, controller.standings.clone());
    controller.context.metrics.on_scrape(move || gauges.refresh(&standings.by_name.lock()));

    let Context { scope, events, .. } = &controller.context;
    let (everything, listing) = (watcher::Config::default(), Health::default());
    let groups = isolated_changes(scope.apis(), &everything, events.clone());
    let groups = controller.groups.follow(groups, listing.wait_for("groups"), |name| controller.group_changed(name));
    let spaces = isolated_changes(scope.apis(), &everything, events.clone());
    let spaces = controller.spaces.follow(spaces, listing.wait_for("spaces"), |name| {
        controller.revisit_namespace(&name.namespace);
    });
    let roll = Arc::new(Roll::default());
    let members = controller.members.clone().run_reporting(
        CONCURRENCY,
        CONCURRENCY,
        |name| controller.clone().tend(roll.clone(), name),
        |name, panic| controller.show_failure(name, panic.clone()),
    );
    let statuses = controller.standings.statuses.clone().run_reporting(
        CONCURRENCY,
        CONCURRENCY,
        |name| controller.clone().write_status(name),
        |name, panic| controller.publish_failure(name, panic),
    );
    let work = async {
        // No member starts before it is known which Secrets hold credentials.
        listing.settled().await;
        drop(starting);
        tokio::join!(members, statuses)
    };
    tokio::join!(groups, spaces, work);
    Ok(())
}

impl Controller {
    fn group_changed(&self, name: ObjectName) {
        let acted_on = self.standings.by_name.lock().get(&name).map(|standing| standing.metadata.clone());
        if !acted_on.zip(self.groups.get(&name)).is_some_and(|(old, new)| asks_the_same(&old, new.meta())) {
            self.revisit_namespace(&name.namespace);
            self.members.push(name.clone());
        }
        self.standings.statuses.push(name);
    }

    /// Any Space or group can name a Secret that its neighbours must not replicate.
    fn revisit_namespace(&self, namespace: &str) {
        for group in within(&self.groups, namespace) {
            self.members.push(ObjectName::of(group.meta()));
        }
    }

    async fn tend(self: Arc<Self>, roll: Arc<Roll>, name: ObjectName) -> Result<Next, Problem> {
        let running = roll.lock().remove(&name);
        let Some(group) = self.groups.get(&name).filter(|group| group.meta().deletion_timestamp.is_none()) else {
            stop(running).await;
            self.standings.by_name.lock().remove(&name);
            self.counters.remove(&name);
            return Ok(Next::OnChange);
        };
        let group = match &group.0 {
            Ok(group) => group,
            Err(unreadable) => {
                stop(running).await;
                self.show_failure(&name, Problem::new(Reason::InvalidSpec, unreadable.to_string()));
                return Ok(Next::OnChange);
            }
        };
        let (identity, surroundings) = self.read(&name, group).await;
        let running = match running {
            Some(running) if running.still_fits(group, &identity, &surroundings) => Ok(running),
            outdated => {
                let restarts = stop(outdated).await;
                self.start(&name, group, identity, surroundings, restarts).await
            }
        };
        match running {
            Ok(running) => drop(roll.lock().insert(name, running)),
            Err(problem) => {
                self.standings.statuses.push(name);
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
        group: &ReplicationGroup,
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
            Ok(surroundings) => surroundings.config(group, state),
            Err(problem) => Err(problem.clone()),
        });
        let standing = Standing {
            metadata: group.metadata.clone(),
            spec: Some(group.spec.clone()),
            keys: state.as_ref().ok().map(|state| (state.identity.public_key(), state.last_rotation.clone())),
            bucket: surroundings.as_ref().ok().map(|surroundings| surroundings.location.bucket.to_string()),
            progress: config.as_ref().map(|_| None).map_err(Clone::clone),
        };
        self.standings.by_name.lock().insert(name.clone(), standing);
        let (config, State { mut ledger, store, .. }, surroundings) = (config?, state?, surroundings?);
        if let Some(epoch) = annotations.get(annotation::ACCEPT_FORK).and_then(|epoch| epoch.trim().parse().ok()) {
            ledger.accept_fork(epoch);
        }
        self.counters.start(name, group.spec.members.iter().map(|member| member.name.as_str()));
        let location = surroundings.location.clone();
        let launch = Launch { client, namespace: name.namespace.clone(), location, config, ledger, store };
        let herald = Herald {
            name: name.clone(),
            group: group.clone(),
            events: self.context.events.clone(),
            counters: self.counters.clone(),
            standings: self.standings.clone(),
        };
        let stop = CancellationToken::new();
        let (controller, name, stopped) = (self.clone(), name.clone(), stop.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let started = Instant::now();
            let problem = match contain_panic(Box::pin(driver::run(launch, herald, stopped.clone()))).await {
                Ok(Ending::Stopped) => None,
                Ok(Ending::Overtaken) => Some(status::overtaken()),
                Err(panic) => {
                    controller.context.metrics.count_error(&panic);
                    Some(panic)
                }
            };
            if let Some(problem) = problem {
                controller.standings.show(&name, Err(problem));
                stopped.run_until_cancelled(tokio::time::sleep(restarts.pause(started.elapsed()))).await;
            }
            stopped.cancel();
            controller.members.push(name);
            restarts
        }));
        Ok(Running { group: group.metadata.clone(), given_identity, surroundings, stop, task })
    }

    fn show_failure(&self, name: &ObjectName, problem: Problem) {
        if let Some(group) = self.groups.get(name) {
            self.standings.by_name.lock().insert(name.clone(), Standing::failed(group.meta(), problem));
            self.standings.statuses.push(name.clone());
        }
    }

    /// For a problem with writing the status itself.
    fn publish_failure(&self, name: &ObjectName, problem: &Problem) {
        if let Some(group) = self.groups.get(name) {
            self.context.events.publish_problem(reference(group.meta()), problem);
        }
    }

    async fn write_status(self: Arc<Self>, name: ObjectName) -> Result<Next, Problem> {
        let standing = self.standings.by_name.lock().get(&name).cloned();
        let Some((standing, group)) = standing.zip(self.groups.get(&name)) else { return Ok(Next::OnChange) };
        let previous = match &group.0 {
            Ok(group) => group.status.clone().unwrap_or_default(),
            Err(unreadable) => unreadable.object.status().and_then(Fields::parse).unwrap_or_default(),
        };
        let next = status::next(&previous, &standing, Timestamp::now());
        if next != previous && group.uid() == standing.metadata.uid {
            let api = Api::<ReplicationGroup>::namespaced(self.context.client.clone(), &name.namespace);
            if runtime::status::write(&api, &(), group.meta(), &next).await?.is_some() {
                self.context.events.transition(|| reference(group.meta()), &previous.observation, &next.observation);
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
            && asks_the_same(&self.group, &group.metadata)
            && identity.as_ref().map_or_else(unanswered, is_ours)
            && surroundings.as_ref().map_or_else(unanswered, |found| *found == self.surroundings)
    }
}

async fn stop(running: Option<Running>) -> Restarts {
    let Some(Running { stop, task, .. }) = running else { return Restarts::default() };
    stop.cancel();
    task.await.unwrap_or_else(|error| {
        propagate_panic(Err(error));
        Restarts::default()
    })
}

fn asks_the_same(old: &ObjectMeta, new: &ObjectMeta) -> bool {
    let requests = |group: &ObjectMeta| {
        [annotation::RECONCILE_AT, annotation::ROTATE_KEYS_AT, annotation::ACCEPT_FORK]
            .map(|name| group.annotations.as_ref()?.get(name).cloned())
    };
    (&old.uid, old.generation, requests(old)) == (&new.uid, new.generation, requests(new))
}

fn reference(group: &ObjectMeta) -> ObjectReference {
    group.clone().into_response_partial::<ReplicationGroup>().object_ref(&())
}

fn within<K: Resource>(cache: &Cache<K>, namespace: &str) -> Vec<Arc<K>> {
    cache.all().into_iter().filter(|object| object.meta().namespace.as_deref() == Some(namespace)).collect()
}
