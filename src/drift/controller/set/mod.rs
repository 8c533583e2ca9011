//! The DriftWatchSet controller: lists stacks, and makes, corrects and removes their DriftWatches.

mod plan;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DeleteParams, ObjectMeta, Preconditions};
use kube::core::PartialObjectMetaExt;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::observe::problem_of;
use super::shared::{Observer, RETRY, Trigger};
use crate::api::v1alpha1::{
    AwsSpec, AwsTarget, DriftWatch, DriftWatchSet, DriftWatchSetSpec, DriftWatchSetStatus, DriftWatchSpec,
};
use crate::api::{Decoded, Fields, ObjectName, Problem, Reason};
use crate::drift::survey::select;
use crate::duration;
use crate::runtime::watch::Cache;
use crate::runtime::{Next, status};

/// Holds the name of the set that a DriftWatch belongs to.
const SET_LABEL: &str = "splitkey.dev/watch-set";
/// Says whose a watch is, since the cache keeps no owner references.
const SET_UID_LABEL: &str = "splitkey.dev/watch-set-uid";
const MAX_WATCHES: usize = 2000;

pub(super) fn resource() -> ApiResource {
    ApiResource::erase::<DriftWatchSet>(&())
}

pub(super) fn reference(set: &ObjectMeta) -> ObjectReference {
    set.clone().into_response_partial::<DriftWatchSet>().object_ref(&())
}

pub(super) struct Controller {
    observer: Arc<Observer>,
    pub(super) sets: Cache<Decoded>,
    /// Kept so that a change of a watch's status costs no call to AWS.
    listings: Mutex<HashMap<ObjectName, Arc<Listing>>>,
}

struct Listing {
    trigger: Trigger,
    /// By the name of each one's watch.
    stacks: BTreeMap<String, AwsSpec>,
    /// The first, if some target could not be listed.
    problem: Option<Problem>,
    /// How long it holds.
    delay: Duration,
    at: Instant,
}

impl Controller {
    pub(super) fn new(observer: Arc<Observer>) -> Self {
        Self { observer, sets: Cache::default(), listings: Mutex::default() }
    }

    pub(super) async fn reconcile(&self, name: &ObjectName) -> Result<Next, Problem> {
        // The garbage collector removes the watches of a set that is deleted.
        let Some(set) = self.sets.get(name).filter(|set| set.metadata.deletion_timestamp.is_none()) else {
            self.listings.lock().remove(name);
            return Ok(Next::OnChange);
        };
        let watches = self.observer.watches.all().into_iter();
        let own: BTreeMap<_, _> =
            watches.filter(|it| is_own(it, &set.metadata)).map(|it| (it.name_any(), it)).collect();
        let status_of = |watch: &Decoded| watch.status().and_then(Fields::parse).unwrap_or_default();
        let mut statuses: BTreeMap<_, _> = own.iter().map(|(name, watch)| (name.clone(), status_of(watch))).collect();

        let (mut next, spec) = (Next::OnChange, set.spec().and_then(Fields::parse::<DriftWatchSetSpec>));
        let problem = match &spec {
            Err(error) => Some(Problem::new(Reason::InvalidSpec, format!("the spec cannot be read: {error}"))),
            Ok(spec) => {
                let listing = self.listing(name, &set.metadata, spec).await;
                let written = self.write_watches(&set.metadata, spec, &listing, &own).await;
                for name in listing.stacks.keys() {
                    statuses.entry(name.clone()).or_default();
                }
                let left = listing.delay.saturating_sub(listing.at.elapsed());
                next = Next::After(if written.is_ok() { left } else { left.min(RETRY) });
                listing.problem.clone().or(written.err())
            }
        };
        let previous: DriftWatchSetStatus = set.status().and_then(Fields::parse).unwrap_or_default();
        let state = (problem.as_ref(), spec.is_ok_and(|spec| spec.template.suspend));
        let status = plan::status((&set.metadata, &previous), &statuses, state, Timestamp::now());
        let api = Api::<Decoded>::namespaced_with(self.observer.context.client.clone(), &name.namespace, &resource());
        if status != previous && status::write(&api, &resource(), &set.metadata, &status).await?.is_some() {
            self.observer.context.events.transition(
                || reference(&set.metadata),
                &previous.observation,
                &status.observation,
            );
        }
        Ok(next)
    }

    /// The last listing if it is still current, or else a new one.
    async fn listing(&self, name: &ObjectName, set: &ObjectMeta, spec: &DriftWatchSetSpec) -> Arc<Listing> {
        let trigger = Trigger::of(set);
        let last = self.listings.lock().get(name).cloned().filter(|last| last.trigger == trigger);
        if let Some(current) = last.clone().filter(|last| last.at.elapsed() < last.delay) {
            return current;
        }
        let (mut stacks, mut problem) = (BTreeMap::new(), None);
        for target in spec.targets.iter().filter(|_| !spec.template.suspend) {
            match self.list(name, target, spec).await {
                Ok(listed) => stacks.extend(listed),
                Err(why) => {
                    problem.get_or_insert(Problem::new(why.reason, format!("in {}: {why}", target.region)));
                }
            }
        }
        if stacks.len() > MAX_WATCHES {
            let message = format!("{} stacks match, and a set takes {MAX_WATCHES}: split it", stacks.len());
            (stacks, problem) = (BTreeMap::new(), Some(Problem::new(Reason::TooManyResources, message)));
        }
        let interval = duration::parse(&spec.template.interval).unwrap_or(Duration::from_mins(10));
        let retry = last.filter(|last| last.problem.is_some()).map_or(RETRY, |last| last.delay.saturating_mul(2));
        let delay = if problem.is_some() { retry.min(interval) } else { interval };
        let listing = Arc::new(Listing { trigger, stacks, problem, delay, at: Instant::now() });
        self.listings.lock().insert(name.clone(), listing.clone());
        listing
    }

    async fn list(
        &self,
        set: &ObjectName,
        target: &AwsTarget,
        spec: &DriftWatchSetSpec,
    ) -> Result<Vec<(String, AwsSpec)>, Problem> {
        let session = self.observer.session(&set.namespace, &plan::aws_spec(target, None)).await?;
        let stacks = select(&session, &spec.stacks).await.map_err(|why| problem_of(&why.into()))?;
        let watched = stacks
            .into_iter()
            .map(|it| (plan::watch_name(&set.name, &target.region, &it), plan::aws_spec(target, Some(it.name))));
        Ok(watched.collect())
    }

    /// Goes on after a failure, so that one watch holds up no other, and returns the first.
    async fn write_watches(
        &self,
        set: &ObjectMeta,
        spec: &DriftWatchSetSpec,
        listing: &Listing,
        own: &BTreeMap<String, Arc<Decoded>>,
    ) -> Result<(), Problem> {
        let name = ObjectName::of(set);
        let api = Api::<DriftWatch>::namespaced(self.observer.context.client.clone(), &name.namespace);
        let spec_of = |watch: &Decoded| watch.spec().and_then(Fields::parse::<DriftWatchSpec>).ok();
        let (mut wanted, mut outcome) = (listing.stacks.clone(), Ok(()));
        for (name, watch) in own.iter().filter(|(name, _)| !listing.stacks.contains_key(*name)) {
            if listing.problem.is_some() || spec.template.suspend {
                wanted.extend(spec_of(watch).map(|spec| (name.clone(), spec.aws)));
            } else if watch.metadata.deletion_timestamp.is_none() {
                let params =
                    DeleteParams::default().preconditions(Preconditions { uid: watch.uid(), resource_version: None });
                outcome = outcome.and(unless_outdated(status::bounded(api.delete(name, &params)).await));
            }
        }
        for (watch, aws) in wanted {
            let spec = plan::watch_spec(aws, &spec.template);
            let metadata = match own.get(&watch) {
                Some(known) if spec_of(known).as_ref() == Some(&spec) => continue,
                // The cache lacks other tools' annotations, which a write must keep.
                Some(_) => match status::read(&api, &watch).await? {
                    Some(whole) => whole.metadata,
                    None => continue,
                },
                None if self
                    .observer
                    .watches
                    .get(&ObjectName::new(&name.namespace, &watch))
                    .is_some_and(|it| !is_own(&it, set)) =>
                {
                    let message = format!("the DriftWatch {watch} exists and is not this set's: delete it");
                    outcome = outcome.and(Err(Problem::new(Reason::Conflict, message)));
                    continue;
                }
                None => ObjectMeta {
                    name: Some(watch),
                    labels: Some(
                        [
                            (SET_LABEL.to_owned(), name.name.clone()),
                            (SET_UID_LABEL.to_owned(), set.uid.clone().unwrap_or_default()),
                        ]
                        .into(),
                    ),
                    owner_references: set
                        .clone()
                        .into_response_partial::<DriftWatchSet>()
                        .controller_owner_ref(&())
                        .map(|it| vec![it]),
                    ..ObjectMeta::default()
                },
            };
            outcome =
                outcome.and(unless_outdated(status::save(&api, &DriftWatch { metadata, spec, status: None }).await));
        }
        outcome
    }
}

fn is_own(watch: &Decoded, set: &ObjectMeta) -> bool {
    watch.metadata.namespace == set.namespace && watch.labels().get(SET_UID_LABEL) == set.uid.as_ref()
}

/// A write that the cache was too old for is made again when the watch reports the change.
fn unless_outdated<T>(written: kube::Result<T>) -> Result<(), Problem> {
    match written {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        written => written.map(drop).map_err(|error| status::api_problem(&error)),
    }
}
