//! Copies the objects that bear `splitkey.dev/copy-to` into the namespaces that it selects and that accept them.
//!
//! One controller serves all groups, with one watch for each kind of copy and one for the namespaces.

mod selector;
mod state;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DynamicObject, ListParams};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::state::{Copied, CopyId, Existing, Place, State, Step, labelled_group};
use super::member::Share;
use super::object::{self, describe, is_namespace_terminating};
use super::protocol::metadata::{COPIED_FROM, COPY_TO};
use super::protocol::{Kind, Path};
use crate::api::v1alpha1::ObjectProblem;
use crate::api::{EventReason, ObjectName, Problem, Reason, printable};
use crate::runtime::status::bounded;
use crate::runtime::watch::{Change, changes};
use crate::runtime::{Context, Health, Next, Queue, Unready, retry_delays};

/// How many copies are written at once.
const CONCURRENCY: usize = 32;
/// How many copies a list reads at once. Each may have a mebibyte.
const PAGE_SIZE: u32 = 64;
/// How often to look whether another object still has a copy's name. No watch shows it.
const NOT_OWNED_RETRY: Duration = Duration::from_secs(10);
/// How soon to try again a copy that changed under a write, in case the watch does not show it.
const STALE_RETRY: Duration = Duration::from_secs(1);

/// Why a place does not hold its copy.
#[derive(Clone, PartialEq, Eq)]
enum Obstacle {
    NotOwned,
    NotServed,
    Refused(String),
}

pub(super) struct NamespaceCopies {
    context: Context,
    queue: Arc<Queue<CopyId>>,
    state: Mutex<State>,
    obstacles: Mutex<BTreeMap<CopyId, Obstacle>>,
    /// Cancelled once there is a reason to watch namespaces. Until then the replicator needs no right to.
    needs_namespaces: CancellationToken,
    namespaces_error: Mutex<Option<String>>,
    /// The groups whose [`problems`](Self::problems) may have changed.
    statuses: Arc<Queue<ObjectName>>,
}

impl NamespaceCopies {
    pub(super) fn new(context: Context, statuses: Arc<Queue<ObjectName>>) -> Arc<Self> {
        Arc::new(Self {
            queue: Queue::new("copies", &context.metrics),
            state: Mutex::default(),
            obstacles: Mutex::default(),
            needs_namespaces: CancellationToken::new(),
            namespaces_error: Mutex::default(),
            context,
            statuses,
        })
    }

    pub(super) async fn run(self: Arc<Self>) {
        let listing = Health::default();
        let watches = Kind::ALL.map(|kind| self.watch_copies(kind, listing.wait_for("copies")));
        let work = async {
            listing.settled().await;
            let on_panic = |id: &CopyId, panic: &Problem| self.report(id, Some(Obstacle::Refused(panic.to_string())));
            self.queue.clone().run(CONCURRENCY, CONCURRENCY, |id| self.clone().reconcile(id), on_panic).await;
        };
        tokio::join!(futures::future::join_all(watches), self.watch_namespaces(), work);
    }

    pub(super) fn share(&self, group: &ObjectName, share: Share) {
        self.update(|state| state.share(group, share));
        self.statuses.push(group.clone());
    }

    /// The group's member has stopped. Its copies stay as they are.
    pub(super) fn forget(&self, group: &ObjectName) {
        self.state.lock().forget(group);
        self.obstacles.lock().retain(|id, _| id.group != *group);
    }

    /// The copies of a group that cannot be made.
    pub(super) fn problems(&self, group: &ObjectName) -> Vec<ObjectProblem> {
        let problem = |object: String, reason: EventReason, message: String| ObjectProblem {
            object,
            reason: reason.to_string(),
            message: printable(&message),
        };
        let mut problems = Vec::new();
        for (path, invalid) in self.state.lock().selectors(group) {
            let no_right = self.namespaces_error.lock().clone().map(|cause| {
                (EventReason::WriteFailed, format!("{cause}: {COPY_TO} needs the right to list and watch namespaces"))
            });
            let invalid = invalid.map(|cause| (EventReason::Ignored, format!("{COPY_TO}: {cause}")));
            problems.extend(invalid.or(no_right).map(|(reason, message)| problem(path.to_string(), reason, message)));
        }
        for (id, obstacle) in self.obstacles.lock().iter().filter(|(id, _)| id.group == *group) {
            let (reason, message) = explain(obstacle);
            problems.push(problem(id.place.to_string(), reason, message));
        }
        problems
    }

    fn update(&self, change: impl FnOnce(&mut State) -> BTreeSet<CopyId>) {
        let mut state = self.state.lock();
        for id in change(&mut state) {
            self.queue.push(id);
        }
        if !self.needs_namespaces.is_cancelled() && state.needs_namespaces() {
            self.needs_namespaces.cancel();
        }
    }

    async fn watch_copies(&self, kind: Kind, until_synced: Unready) {
        let apis = self.context.scope.dynamic_apis::<DynamicObject>(&object::resource(kind));
        let mut changes = pin!(changes(apis, &watcher::Config::default().labels(COPIED_FROM).page_size(PAGE_SIZE)));
        let mut until_synced = Some(until_synced);
        while let Some(change) = changes.next().await {
            let (name, found) = match change {
                Change::Listed(found) | Change::Applied(found) => (ObjectName::of(&found.metadata), Some(found)),
                Change::Removed(name) => (name, None),
                Change::Synced => {
                    until_synced.take();
                    continue;
                }
            };
            if let Ok(path) = Path::new(kind, &name.name) {
                let place = Place { path, namespace: name.namespace };
                let copy = found.and_then(|found| self.existing(&place, found));
                self.update(|state| state.set_copy(&place, copy));
            }
        }
    }

    /// `None` for an object that has a copy's labels and is none, such as a user's clone of one.
    fn existing(&self, place: &Place, found: DynamicObject) -> Option<Existing> {
        let (metadata, content) = object::split(found);
        let id = CopyId { group: labelled_group(&metadata)?, place: place.clone() };
        let known_uid = self.state.lock().known_uid(&id);
        id.owns(&metadata, known_uid.as_deref()).then(|| Existing {
            digest: id.has_marks(&metadata).then(|| Copied::of(content).digest),
            is_terminating: metadata.deletion_timestamp.is_some(),
            group: id.group.clone(),
            uid: metadata.uid.clone(),
        })
    }

    async fn watch_namespaces(&self) {
        self.needs_namespaces.cancelled().await;
        let api = Api::<Namespace>::all(self.context.client.clone());
        for delay in retry_delays() {
            let listed = bounded(api.list_metadata(&ListParams::default().limit(1))).await;
            *self.namespaces_error.lock() = listed.as_ref().err().map(describe);
            self.state.lock().groups().for_each(|group| self.statuses.push(group.clone()));
            if listed.is_ok() {
                break;
            }
            tokio::time::sleep(delay).await;
        }
        let mut changes = pin!(changes(vec![api], &watcher::Config::default()));
        while let Some(change) = changes.next().await {
            let (name, labels) = match change {
                Change::Listed(namespace) | Change::Applied(namespace) => {
                    let stays = namespace.metadata.deletion_timestamp.is_none();
                    (namespace.name_any(), stays.then(|| namespace.labels().clone()))
                }
                Change::Removed(name) => (name.name, None),
                Change::Synced => continue,
            };
            self.update(|state| state.set_namespace(&name, labels));
        }
    }

    async fn reconcile(self: Arc<Self>, id: CopyId) -> Result<Next, Problem> {
        let step = self.state.lock().plan(&id);
        let obstacle = match self.execute(&id, step).await {
            Ok(obstacle) => obstacle,
            Err(error) if is_namespace_terminating(&error) => None,
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => return Ok(Next::After(STALE_RETRY)),
            Err(error) => Some(Obstacle::Refused(describe(&error))),
        };
        self.report(&id, obstacle.clone());
        match obstacle {
            None | Some(Obstacle::NotServed) => Ok(Next::OnChange),
            Some(Obstacle::NotOwned) => Ok(Next::After(NOT_OWNED_RETRY)),
            Some(Obstacle::Refused(cause)) => Err(Problem::new(Reason::KubernetesError, cause)),
        }
    }

    async fn execute(&self, id: &CopyId, step: Step) -> kube::Result<Option<Obstacle>> {
        let known_uid = self.state.lock().known_uid(id);
        let (wanted, look_first) = match step {
            Step::Leave => return Ok(None),
            _ if !self.context.scope.includes(&id.place.namespace) => return Ok(Some(Obstacle::NotServed)),
            Step::Delete => return write::delete(&self.context.client, id, known_uid.as_deref()).await.map(|()| None),
            Step::Create(wanted) => (wanted, self.obstacles.lock().get(id) == Some(&Obstacle::NotOwned)),
            Step::Update(wanted) => (wanted, true),
        };
        let Some(stored) = write::put(&self.context.client, id, known_uid.as_deref(), &wanted, look_first).await?
        else {
            return Ok(Some(Obstacle::NotOwned));
        };
        self.state.lock().written(&id.place, wanted.digest, stored);
        Ok(None)
    }

    fn report(&self, id: &CopyId, obstacle: Option<Obstacle>) {
        let mut obstacles = self.obstacles.lock();
        if obstacles.get(id) != obstacle.as_ref() {
            obstacles.remove(id);
            obstacles.extend(obstacle.map(|obstacle| (id.clone(), obstacle)));
            self.statuses.push(id.group.clone());
        }
    }
}

fn explain(obstacle: &Obstacle) -> (EventReason, String) {
    match obstacle {
        Obstacle::NotOwned => {
            (EventReason::NotOwned, "another object has this name and is left alone: delete it to get the copy".into())
        }
        Obstacle::NotServed => {
            (EventReason::WriteFailed, "the replicator does not serve that namespace: add it to --namespaces".into())
        }
        Obstacle::Refused(cause) => {
            (EventReason::WriteFailed, format!("{cause}: check that namespace's quotas and admission policies"))
        }
    }
}
