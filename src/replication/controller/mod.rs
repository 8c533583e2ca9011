//! Runs one member for each ReplicationGroup, and keeps its status up to date.
//!
//! A running member is never reconfigured. When its spec, its Space or a Secret changes, it is stopped and a new one
//! starts from the ledger, exactly as after a crash.

mod metrics;
mod reporter;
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

use self::metrics::{Counters, Gauges};
use self::reporter::Reporter;
use self::restarts::Restarts;
use self::setup::Dependencies;
use self::state::{GroupState, GroupStates};
use super::driver::{self, DriverConfig, Exit, State};
use super::namespaces::NamespaceCopies;
use super::protocol::{Identity, PublicKey};
use crate::api::v1alpha1::{ReplicationGroup, Space};
use crate::api::{Fields, ObjectName, Problem, Reason, annotation};
use crate::runtime::watch::{Cache, isolated_changes};
use crate::runtime::{self, Context, Health, Isolated, Next, Queue, Unready, contain_panic, propagate_panic};

/// How often a group's Secrets are read again. Watching them would mean watching every Secret in the cluster.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);
const CONCURRENCY: usize = 16;

struct RunningMember {
    group: ObjectMeta,
    given_identity: Option<PublicKey>,
    dependencies: Dependencies,
    stop: CancellationToken,
    task: AbortOnDropHandle<Restarts>,
}

struct Controller {
    context: Context,
    groups: Cache<Isolated<ReplicationGroup>>,
    spaces: Cache<Isolated<Space>>,
    members: Arc<Queue<ObjectName>>,
    group_states: GroupStates,
    namespace_copies: Arc<NamespaceCopies>,
    counters: Counters,
}

/// The members that are running. Their tasks hold the [`Controller`], so this is kept outside it: dropping the role's
/// future then stops them.
type RunningMembers = Mutex<HashMap<ObjectName, RunningMember>>;

/// The replicator's work.
pub(crate) async fn run(context: Context, starting: Unready) -> anyhow::Result<()> {
    let statuses = Queue::new("group_statuses", &context.metrics);
    let controller = Arc::new(Controller {
        groups: Cache::default(),
        spaces: Cache::default(),
        members: Queue::new("groups", &context.metrics),
        namespace_copies: NamespaceCopies::new(context.clone(), statuses.clone()),
        group_states: GroupStates { by_name: Arc::default(), statuses },
        counters: Counters::new(&context.metrics)?,
        context,
    });
    let (gauges, group_states) = (Gauges::new(&controller.context.metrics)?, controller.group_states.clone());
    controller.context.metrics.on_scrape(move || gauges.refresh(&group_states.by_name.lock()));

    let Context { scope, events, .. } = &controller.context;
    let (everything, listing) = (watcher::Config::default(), Health::default());
    let groups = isolated_changes(scope.apis(), &everything, events.clone());
    let groups = controller.groups.follow(groups, listing.wait_for("groups"), |name| controller.group_changed(name));
    let spaces = isolated_changes(scope.apis(), &everything, events.clone());
    let spaces = controller.spaces.follow(spaces, listing.wait_for("spaces"), |name| {
        controller.requeue_namespace(&name.namespace);
    });
    let running_members = Arc::new(RunningMembers::default());
    let members = controller.members.clone().run(
        CONCURRENCY,
        CONCURRENCY,
        |name| controller.clone().reconcile(running_members.clone(), name),
        |name, panic| controller.set_failed(name, panic.clone()),
    );
    let statuses = controller.group_states.statuses.clone().run(
        CONCURRENCY,
        CONCURRENCY,
        |name| controller.clone().write_status(name),
        |name, panic| controller.publish_failure(name, panic),
    );
    let work = async {
        // No member starts before it is known which Secrets hold credentials.
        listing.settled().await;
        drop(starting);
        tokio::join!(members, statuses, controller.namespace_copies.clone().run())
    };
    tokio::join!(groups, spaces, work);
    Ok(())
}

impl Controller {
    fn group_changed(&self, name: ObjectName) {
        let acted_on = self.group_states.by_name.lock().get(&name).map(|group_state| group_state.metadata.clone());
        if !acted_on.zip(self.groups.get(&name)).is_some_and(|(old, new)| same_spec_and_requests(&old, new.meta())) {
            self.requeue_namespace(&name.namespace);
            self.members.push(name.clone());
        }
        self.group_states.statuses.push(name);
    }

    /// Requeues every group of a namespace, since any Space or group there can name a Secret that the others must not
    /// replicate.
    fn requeue_namespace(&self, namespace: &str) {
        for group in in_namespace(&self.groups, namespace) {
            self.members.push(ObjectName::of(group.meta()));
        }
    }

    async fn reconcile(
        self: Arc<Self>,
        running_members: Arc<RunningMembers>,
        name: ObjectName,
    ) -> Result<Next, Problem> {
        let running = running_members.lock().remove(&name);
        let Some(group) = self.groups.get(&name).filter(|group| group.meta().deletion_timestamp.is_none()) else {
            stop(running).await;
            self.group_states.by_name.lock().remove(&name);
            self.counters.remove(&name);
            return Ok(Next::OnChange);
        };
        let group = match &group.0 {
            Ok(group) => group,
            Err(unreadable) => {
                stop(running).await;
                self.set_failed(&name, Problem::new(Reason::InvalidSpec, unreadable.to_string()));
                return Ok(Next::OnChange);
            }
        };
        let (identity, dependencies) = self.read(&name, group).await;
        let running = match running {
            Some(running) if running.is_up_to_date(group, &identity, &dependencies) => Ok(running),
            outdated => {
                let restarts = stop(outdated).await;
                self.start(&name, group, identity, dependencies, restarts).await
            }
        };
        match running {
            Ok(running) => drop(running_members.lock().insert(name, running)),
            Err(problem) => {
                self.group_states.statuses.push(name);
                if problem.reason == Reason::KubernetesError {
                    return Err(problem);
                }
            }
        }
        Ok(Next::After(RECHECK_INTERVAL))
    }

    async fn read(
        &self,
        name: &ObjectName,
        group: &ReplicationGroup,
    ) -> (Result<Option<Identity>, Problem>, Result<Dependencies, Problem>) {
        let client = &self.context.client;
        let identity = match &group.spec.identity_secret_ref {
            Some(secret) => {
                driver::read_identity(&Api::namespaced(client.clone(), &name.namespace), &secret.name).await.map(Some)
            }
            None => Ok(None),
        };
        let (spaces, groups) =
            (in_namespace(&self.spaces, &name.namespace), in_namespace(&self.groups, &name.namespace));
        (identity, Dependencies::read(client, group, &spaces, &groups).await)
    }

    /// Starts a member. Its keys are read first, so that the status shows the public key even if something else is
    /// missing.
    async fn start(
        self: &Arc<Self>,
        name: &ObjectName,
        group: &ReplicationGroup,
        identity: Result<Option<Identity>, Problem>,
        dependencies: Result<Dependencies, Problem>,
        mut restarts: Restarts,
    ) -> Result<RunningMember, Problem> {
        let (client, annotations) = (self.context.client.clone(), group.annotations());
        let given_identity = identity.as_ref().ok().and_then(|given| given.as_ref().map(Identity::public_key));
        let prepared = async {
            let rotate_at = annotations.get(annotation::ROTATE_KEYS_AT).map(String::as_str);
            State::open(Api::namespaced(client.clone(), &name.namespace), &name.name, identity?, rotate_at).await
        };
        let state = prepared.await;
        let config = state.as_ref().map_err(Clone::clone).and_then(|state| match &dependencies {
            _ if group.spec.suspend => Err(Problem::new(Reason::Suspended, "spec.suspend is set")),
            Ok(dependencies) => dependencies.config(group, state),
            Err(problem) => Err(problem.clone()),
        });
        let group_state = GroupState {
            metadata: group.metadata.clone(),
            spec: Some(group.spec.clone()),
            keys: state.as_ref().ok().map(|state| (state.identity.public_key(), state.last_rotation.clone())),
            bucket: dependencies.as_ref().ok().map(|dependencies| dependencies.location.bucket.to_string()),
            copy_problems: Arc::default(),
            progress: config.as_ref().map(|_| None).map_err(Clone::clone),
        };
        self.group_states.by_name.lock().insert(name.clone(), group_state);
        let (config, State { mut ledger, store, .. }, dependencies) = (config?, state?, dependencies?);
        if let Some(epoch) = annotations.get(annotation::ACCEPT_FORK).and_then(|epoch| epoch.trim().parse().ok()) {
            ledger.accept_fork(epoch);
        }
        self.counters.start(name, group.spec.members.iter().map(|member| member.name.as_str()));
        let location = dependencies.location.clone();
        let driver_config = DriverConfig { client, namespace: name.namespace.clone(), location, config, ledger, store };
        let reporter = Reporter {
            name: name.clone(),
            group: group.clone(),
            events: self.context.events.clone(),
            counters: self.counters.clone(),
            group_states: self.group_states.clone(),
            namespace_copies: self.namespace_copies.clone(),
        };
        let stop = CancellationToken::new();
        let (controller, name, stopped) = (self.clone(), name.clone(), stop.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let started = Instant::now();
            let problem = match contain_panic(Box::pin(driver::run(driver_config, reporter, stopped.clone()))).await {
                Ok(Exit::Stopped) => None,
                Ok(Exit::SecretOverwritten) => Some(status::secret_overwritten()),
                Err(panic) => {
                    controller.context.metrics.count_error(&panic);
                    Some(panic)
                }
            };
            controller.namespace_copies.forget(&name);
            if let Some(problem) = problem {
                controller.group_states.set_progress(&name, Err(problem));
                stopped.run_until_cancelled(tokio::time::sleep(restarts.pause(started.elapsed()))).await;
            }
            stopped.cancel();
            controller.members.push(name);
            restarts
        }));
        Ok(RunningMember { group: group.metadata.clone(), given_identity, dependencies, stop, task })
    }

    fn set_failed(&self, name: &ObjectName, problem: Problem) {
        if let Some(group) = self.groups.get(name) {
            self.group_states.by_name.lock().insert(name.clone(), GroupState::failed(group.meta(), problem));
            self.group_states.statuses.push(name.clone());
        }
    }

    /// For a problem with writing the status itself.
    fn publish_failure(&self, name: &ObjectName, problem: &Problem) {
        if let Some(group) = self.groups.get(name) {
            self.context.events.publish_problem(reference(group.meta()), problem);
        }
    }

    async fn write_status(self: Arc<Self>, name: ObjectName) -> Result<Next, Problem> {
        let group_state = self.group_states.with_copy_problems(&name, self.namespace_copies.problems(&name));
        let Some((group_state, group)) = group_state.zip(self.groups.get(&name)) else { return Ok(Next::OnChange) };
        let previous = match &group.0 {
            Ok(group) => group.status.clone().unwrap_or_default(),
            Err(unreadable) => unreadable.object.status().and_then(Fields::parse).unwrap_or_default(),
        };
        let next =
            status::next(&previous, &group_state, self.group_states.same_bucket(&name).as_ref(), Timestamp::now());
        if next != previous && group.uid() == group_state.metadata.uid {
            let api = Api::<ReplicationGroup>::namespaced(self.context.client.clone(), &name.namespace);
            if runtime::status::write(&api, &(), group.meta(), &next).await?.is_some() {
                self.context.events.transition(|| reference(group.meta()), &previous.observation, &next.observation);
            }
        }
        Ok(Next::OnChange)
    }
}

impl RunningMember {
    /// Whether the member still runs with the current configuration. If the API server did not answer it is assumed to,
    /// as it may be the master that others rely on.
    fn is_up_to_date(
        &self,
        group: &ReplicationGroup,
        identity: &Result<Option<Identity>, Problem>,
        dependencies: &Result<Dependencies, Problem>,
    ) -> bool {
        let unanswered = |problem: &Problem| problem.reason == Reason::KubernetesError;
        let is_ours = |given: &Option<Identity>| given.as_ref().map(Identity::public_key) == self.given_identity;
        !self.stop.is_cancelled()
            && !self.task.is_finished()
            && same_spec_and_requests(&self.group, &group.metadata)
            && identity.as_ref().map_or_else(unanswered, is_ours)
            && dependencies.as_ref().map_or_else(unanswered, |found| *found == self.dependencies)
    }
}

async fn stop(running: Option<RunningMember>) -> Restarts {
    let Some(RunningMember { stop, task, .. }) = running else { return Restarts::default() };
    stop.cancel();
    task.await.unwrap_or_else(|error| {
        propagate_panic(Err(error));
        Restarts::default()
    })
}

fn same_spec_and_requests(old: &ObjectMeta, new: &ObjectMeta) -> bool {
    let requests = |group: &ObjectMeta| {
        [annotation::RECONCILE_AT, annotation::ROTATE_KEYS_AT, annotation::ACCEPT_FORK]
            .map(|name| group.annotations.as_ref()?.get(name).cloned())
    };
    (&old.uid, old.generation, requests(old)) == (&new.uid, new.generation, requests(new))
}

fn reference(group: &ObjectMeta) -> ObjectReference {
    group.clone().into_response_partial::<ReplicationGroup>().object_ref(&())
}

fn in_namespace<K: Resource>(cache: &Cache<K>, namespace: &str) -> Vec<Arc<K>> {
    cache.all().into_iter().filter(|object| object.meta().namespace.as_deref() == Some(namespace)).collect()
}
