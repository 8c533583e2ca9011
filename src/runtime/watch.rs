//! Watches one resource in all the namespaces that a role serves.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use kube::api::ApiResource;
use kube::core::DynamicResourceScope;
use kube::runtime::utils::Backoff;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tracing::warn;

use super::backoff::retry_delays;
use super::client::WATCH_SECONDS;
use super::events::Events;
use super::health::Unready;
use super::isolated::{Isolated, Unreadable};
use crate::api::{EventReason, ObjectName};

/// The namespaces that a role serves. With a list it needs no cluster-wide right over namespaced objects.
#[derive(Clone)]
pub(crate) struct Scope {
    client: Client,
    /// Empty means all.
    namespaces: Vec<String>,
}

impl Scope {
    pub(crate) fn new(client: Client, mut namespaces: Vec<String>) -> Self {
        namespaces.retain(|namespace| !namespace.is_empty());
        namespaces.sort();
        namespaces.dedup();
        Self { client, namespaces }
    }

    pub(crate) fn includes(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|served| served == namespace)
    }

    pub(crate) fn apis<K>(&self) -> Vec<Api<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        self.each(Api::all, Api::namespaced)
    }

    pub(crate) fn dynamic_apis<K>(&self, resource: &ApiResource) -> Vec<Api<K>>
    where
        K: Resource<Scope = DynamicResourceScope, DynamicType = ApiResource>,
    {
        self.each(
            |client| Api::all_with(client, resource),
            |client, namespace| Api::namespaced_with(client, namespace, resource),
        )
    }

    fn each<T>(&self, all: impl Fn(Client) -> T, one: impl Fn(Client, &str) -> T) -> Vec<T> {
        match self.namespaces.as_slice() {
            [] => vec![all(self.client.clone())],
            listed => listed.iter().map(|namespace| one(self.client.clone(), namespace)).collect(),
        }
    }
}

pub(crate) enum Change<K> {
    /// The object came from a list: at the start, or after the watch expired.
    Listed(K),
    Applied(K),
    /// The object was deleted. This includes deletions that only a new list revealed.
    Removed(ObjectName),
    /// Every object that existed at the start has been reported. Comes once.
    Synced,
}

impl<K: Resource> Change<K> {
    /// The name of the object that changed. At [`Change::Synced`] there is none, and `until_synced` is dropped.
    pub(crate) fn into_name(self, until_synced: &mut Option<Unready>) -> Option<ObjectName> {
        match self {
            Self::Listed(object) | Self::Applied(object) => Some(ObjectName::of(object.meta())),
            Self::Removed(name) => Some(name),
            Self::Synced => until_synced.take().and(None),
        }
    }
}

impl<K> Change<Isolated<K>> {
    /// The same change, unless it is to an object that cannot be read.
    pub(crate) fn readable(self) -> Result<Change<K>, Box<Unreadable>> {
        match self {
            Self::Listed(object) => object.0.map(Change::Listed),
            Self::Applied(object) => object.0.map(Change::Applied),
            Self::Removed(name) => Ok(Change::Removed(name)),
            Self::Synced => Ok(Change::Synced),
        }
    }
}

/// Every change to the objects behind `apis`. Failures are logged and retried, so the stream never ends.
///
/// An object that cannot be read is logged and left out, and is not reported as removed. That suits `Decoded` and the
/// built-in kinds, which always decode. For a typed custom resource use [`isolated_changes`].
pub(crate) fn changes<K>(apis: Vec<Api<K>>, config: &watcher::Config) -> impl Stream<Item = Change<K>> + Send + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    changes_with(apis, config, log_failure)
        .filter_map(|change| ready(change.readable().inspect_err(|unreadable| warn!("{unreadable}")).ok()))
}

/// Like [`changes`], but it includes the objects that cannot be read, and publishes an Event for each generation of one.
pub(crate) fn isolated_changes<K>(
    apis: Vec<Api<K>>,
    config: &watcher::Config,
    events: Events,
) -> impl Stream<Item = Change<Isolated<K>>> + Send + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut reported = HashMap::new();
    changes_with(apis, config, log_failure).inspect(move |change| match change {
        Change::Listed(Isolated(Err(unreadable))) | Change::Applied(Isolated(Err(unreadable))) => {
            let generation = unreadable.object.metadata.generation;
            if reported.insert(unreadable.name(), generation) != Some(generation) {
                events.publish(unreadable.reference(), EventReason::Unreadable, &unreadable.to_string());
            }
        }
        Change::Removed(name) => drop(reported.remove(name)),
        Change::Listed(_) | Change::Applied(_) | Change::Synced => {}
    })
}

fn log_failure(resource: &str, error: &watcher::Error) {
    warn!(resource, %error, "a watch failed and will be retried");
}

/// Every change, with each failure of a watch passed to `on_failure` along with the resource's URL.
pub(crate) fn changes_with<K>(
    apis: Vec<Api<K>>,
    config: &watcher::Config,
    on_failure: fn(&str, &watcher::Error),
) -> impl Stream<Item = Change<Isolated<K>>> + Send + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut unsynced = apis.len();
    let watches = apis.into_iter().map(|api| {
        let resource = api.resource_url().to_owned();
        let mut seen = SeenNames::default();
        let events =
            watcher(Isolated::api(&api), config.clone().timeout(WATCH_SECONDS)).backoff(WatchBackoff(retry_delays()));
        let changes = events.flat_map(move |event| {
            let event = event.inspect_err(|error| on_failure(&resource, error));
            stream::iter(event.map(|event| seen.changes(event)).unwrap_or_default())
        });
        changes.boxed()
    });
    stream::select_all(watches).filter(move |change| {
        let is_sync = matches!(change, Change::Synced);
        unsynced -= usize::from(is_sync);
        ready(!is_sync || unsynced == 0)
    })
}

/// The names that one watch has reported. Those that a new list lacks were deleted in between.
#[derive(Default)]
struct SeenNames {
    /// As `namespace/name`, which takes half the memory of an [`ObjectName`].
    names: HashSet<Box<str>>,
    not_listed_again: HashSet<Box<str>>,
    synced: bool,
}

impl SeenNames {
    fn changes<K: Resource>(&mut self, event: watcher::Event<K>) -> Vec<Change<K>> {
        let name_of = |object: &K| Box::from(ObjectName::of(object.meta()).to_string().as_str());
        let removed = |name: Box<str>| Change::Removed(ObjectName::parse(&name));
        match event {
            watcher::Event::Init => {
                self.not_listed_again.extend(self.names.drain());
                Vec::new()
            }
            watcher::Event::InitApply(object) => {
                let name = name_of(&object);
                self.not_listed_again.remove(&name);
                self.names.insert(name);
                vec![Change::Listed(object)]
            }
            watcher::Event::InitDone => {
                let first = !std::mem::replace(&mut self.synced, true);
                let gone = std::mem::take(&mut self.not_listed_again).into_iter().map(removed);
                gone.chain(first.then_some(Change::Synced)).collect()
            }
            watcher::Event::Apply(object) => {
                self.names.insert(name_of(&object));
                vec![Change::Applied(object)]
            }
            watcher::Event::Delete(object) => {
                let name = name_of(&object);
                self.names.remove(&name);
                vec![removed(name)]
            }
        }
    }
}

/// The delays between a watch's retries. kube's default grows to a minute, which would delay the first edit after an
/// outage by that long.
struct WatchBackoff(backon::ExponentialBackoff);

impl Iterator for WatchBackoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.0.next()
    }
}

impl Backoff for WatchBackoff {
    fn reset(&mut self) {
        self.0 = retry_delays();
    }
}

/// The latest state of each object of one resource.
pub(crate) struct Cache<K>(RwLock<HashMap<ObjectName, Arc<K>>>);

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Resource> Cache<K> {
    pub(crate) fn get(&self, name: &ObjectName) -> Option<Arc<K>> {
        self.0.read().get(name).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<K>> {
        self.0.read().values().cloned().collect()
    }

    /// Keeps the cache current for ever, and reports each name after its entry has changed.
    pub(crate) async fn follow(
        &self,
        changes: impl Stream<Item = Change<K>>,
        until_synced: Unready,
        mut notify: impl FnMut(ObjectName),
    ) {
        let mut until_synced = Some(until_synced);
        let mut changes = pin!(changes);
        while let Some(change) = changes.next().await {
            match change {
                Change::Listed(object) | Change::Applied(object) => {
                    let name = ObjectName::of(object.meta());
                    self.0.write().insert(name.clone(), Arc::new(object));
                    notify(name);
                }
                Change::Removed(name) => {
                    self.0.write().remove(&name);
                    notify(name);
                }
                Change::Synced => drop(until_synced.take()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::api::ObjectMeta;
    use watcher::Event::{Init, InitApply, InitDone};

    use super::*;

    fn listed(name: &str) -> watcher::Event<ConfigMap> {
        InitApply(ConfigMap {
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            ..ConfigMap::default()
        })
    }

    #[test]
    fn a_new_list_reveals_what_went_unseen_even_after_a_broken_one() {
        let mut seen = SeenNames::default();
        let events = [Init, listed("a"), listed("b"), InitDone, Init, listed("a"), Init, listed("a"), InitDone];
        let told: Vec<String> = events
            .into_iter()
            .flat_map(|event| seen.changes(event))
            .filter_map(|change| match change {
                Change::Removed(name) => Some(format!("removed {name}")),
                Change::Synced => Some("synced".into()),
                Change::Listed(_) | Change::Applied(_) => None,
            })
            .collect();
        assert_eq!(told, ["synced", "removed b"]);
    }
}
