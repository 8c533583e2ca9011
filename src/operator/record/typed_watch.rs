//! Starts and stops the watch of each typed resource, as its CRD comes, changes and goes.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::ApiResource;
use kube::runtime::watcher;
use tokio::sync::watch as signal;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::watch::{ids_of, watch_records};
use crate::api::{Decoded, ObjectName};
use crate::operator::shared::Operator;
use crate::operator::typed_crd::{self, RecordResource, Typed};
use crate::record::crd;
use crate::runtime::watch::{Change, changes};
use crate::runtime::{Health, Unready, propagate_panic};

/// A watch that was open when its CRD changed goes on pruning by the old schema. So it is closed at once, and a new one
/// starts when the API server has had this long to switch.
const SCHEMA_SETTLES: Duration = Duration::from_secs(2);
/// The operator starts without a typed resource whose first list makes no progress for this long.
const LIST_PATIENCE: Duration = Duration::from_secs(15);

/// One typed resource, as of one generation of its CRD.
struct Known {
    api_resource: ApiResource,
    kind: String,
    generation: Option<i64>,
    state: State,
}

enum State {
    Watched(AbortHandle),
    /// Someone edited the CRD, at this resource version. Its objects read wrongly until that is put back.
    Edited(u64),
}

struct Watches {
    operator: Arc<Operator>,
    listing: Health,
    known: HashMap<ObjectName, Known>,
    tasks: JoinSet<()>,
}

pub(super) async fn watch_crds(operator: Arc<Operator>, listing: Health, unlisted: Unready) {
    let mut unlisted = Some(unlisted);
    let api = Api::all_with(operator.context.client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()));
    let mut changes = pin!(changes::<Decoded>(vec![api], &watcher::Config::default().labels(crd::SELECTOR)));
    let mut watches = Watches { operator: operator.clone(), listing, known: HashMap::new(), tasks: JoinSet::new() };
    loop {
        let change = tokio::select! {
            Some(change) = changes.next() => change,
            // A watch contains the panics that concern one object. Any other must not end it unnoticed.
            Some(ended) = watches.tasks.join_next() => { propagate_panic(ended); continue }
        };
        match change {
            Change::Listed(crd) | Change::Applied(crd) => {
                watches.update(ObjectName::of(&crd.metadata), Some(&crd)).await;
            }
            Change::Removed(name) => watches.update(name, None).await,
            Change::Synced => drop(unlisted.take()),
        }
        operator.kinds.all().iter().for_each(|kind| operator.queues.kinds.push(ObjectName::of(&kind.metadata)));
    }
}

impl Watches {
    async fn update(&mut self, name: ObjectName, crd: Option<&Decoded>) {
        let found = crd.and_then(|crd| Some((crd, typed_crd::established(crd)?, typed_crd::written_digest(crd)?)));
        let Some((crd, (api_resource, kind), digest)) = found else { return self.forget(&name).await };
        let (generation, unedited) = (crd.metadata.generation, typed_crd::is_unedited(crd));
        let version =
            crd.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default();
        self.operator.update(|index| index.typed_crd_changed(&kind));
        match self.known.get(&name) {
            Some(known) if (&known.api_resource, &known.kind) != (&api_resource, &kind) => self.forget(&name).await,
            Some(known) if known.generation == generation && matches!(known.state, State::Watched(_)) == unedited => {
                return;
            }
            _ => {}
        }

        self.operator.update(|index| index.pause_resource(&api_resource.kind, true));
        let earlier = self.stop(&name).await;
        let edited_at = earlier.as_ref().and_then(|it| if let State::Edited(at) = it.state { Some(at) } else { None });
        let state = if unedited {
            let typed =
                Typed { kind: kind.clone(), crd: digest, edited: edited_at.map(|edited_at| edited_at..version) };
            let resource = RecordResource::new(api_resource.clone(), Some(typed));
            // Start-up waits for a resource's first list only, and not for one that follows a change.
            let unlisted = earlier.is_none().then(|| self.listing.wait_for(name.name.as_str()));
            State::Watched(self.tasks.spawn(watch_typed(self.operator.clone(), resource, unlisted)))
        } else {
            warn!(crd = name.name, "the CRD was edited by hand, and its objects wait until that is put back");
            State::Edited(edited_at.unwrap_or(version))
        };
        self.known.insert(name, Known { api_resource, kind, generation, state });
    }

    /// Ends a resource's watch, and returns once it can deliver no more objects.
    async fn stop(&mut self, name: &ObjectName) -> Option<Known> {
        let known = self.known.remove(name)?;
        self.operator.resources.remove(&known.api_resource.kind);
        if let State::Watched(task) = &known.state {
            task.abort();
            while !task.is_finished() {
                self.tasks.join_next().await.into_iter().for_each(propagate_panic);
            }
        }
        Some(known)
    }

    /// Forgets a resource that is gone, and whatever objects of it are left.
    async fn forget(&mut self, name: &ObjectName) {
        let Some(known) = self.stop(name).await else { return };
        let (operator, resource) = (&self.operator, &known.api_resource.kind);
        for id in ids_of(operator, resource) {
            operator.update(|index| index.remove_record(&id));
        }
        operator.update(|index| index.pause_resource(resource, false));
    }
}

async fn watch_typed(operator: Arc<Operator>, resource: RecordResource, unlisted: Option<Unready>) {
    if unlisted.is_none() {
        sleep(SCHEMA_SETTLES).await;
    }
    let (kind, (progress, mut listed)) = (resource.api_resource.kind.clone(), signal::channel(false));
    let watching = watch_records(&operator, Arc::new(resource), |is_end| {
        if is_end {
            operator.update(|index| index.pause_resource(&kind, false));
        }
        progress.send_modify(|listed| *listed |= is_end);
    });
    let holding_up_start = async {
        while matches!(timeout(LIST_PATIENCE, listed.changed()).await, Ok(Ok(()))) && !*listed.borrow() {}
        drop(unlisted);
    };
    tokio::join!(watching, holding_up_start);
}
