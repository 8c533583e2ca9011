//! The observer: observes each DriftWatch at its interval, and makes the watches of each DriftWatchSet.

mod baseline_secret;
mod identity;
mod metrics;
mod observe;
mod outcome;
mod publish;
mod schedule;
mod set;
mod shared;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use kube::runtime::watcher;

pub(crate) use self::identity::{Grants, RoleGrant};
use self::metrics::DriftMetrics;
use self::shared::Observer;
use super::aws::{Aws, Limits};
use super::survey::Neighbours;
use crate::api::{Decoded, ObjectName, Problem};
use crate::runtime::watch::{Cache, changes};
use crate::runtime::{Context, Health, Queue, Unready};

const RUNS_AT_ONCE: usize = 8;
/// So that one namespace's slow stacks leave room for the others.
const RUNS_AT_ONCE_IN_A_NAMESPACE: usize = 2;
/// How long the changes of watches are gathered before their sets are looked at.
const SET_DELAY: Duration = Duration::from_secs(1);

/// Readiness does not wait for DriftWatchSets, so the observer also runs where their CRD or the right is missing.
pub(crate) async fn run(context: Context, starting: Unready, grants: Grants, limits: Limits) -> anyhow::Result<()> {
    let metrics = DriftMetrics::new(&context.metrics)?;
    let [watch_queue, set_queue] =
        ["driftwatches", "driftwatchsets"].map(|name| Queue::<ObjectName, String>::new(name, &context.metrics));
    let [watch_changes, set_changes] = [watch::resource(), set::resource()]
        .map(|it| changes(context.scope.dynamic_apis::<Decoded>(&it), &watcher::Config::default()));
    let aws = Aws::new(limits, Some(metrics.calls.clone()));
    let observer =
        Arc::new(Observer { context, aws, grants, neighbours: Neighbours::default(), watches: Cache::default() });
    let (watches, sets) =
        (Arc::new(watch::Controller::new(observer.clone(), metrics)), Arc::new(set::Controller::new(observer.clone())));

    let listing = Health::default();
    let follow_watches = observer.watches.follow(watch_changes, listing.wait_for("DriftWatches"), |name| {
        for set in
            sets.sets.all().iter().map(|set| ObjectName::of(&set.metadata)).filter(|it| it.namespace == name.namespace)
        {
            set_queue.push_after(name.namespace.clone(), set, SET_DELAY);
        }
        watch_queue.push_in(name.namespace.clone(), name);
    });
    let optional = Health::default().wait_for("DriftWatchSets");
    let follow_sets = sets.sets.follow(set_changes, optional, |name| set_queue.push_in(name.namespace.clone(), name));

    let reconcile_watch = |name| {
        let watches = watches.clone();
        async move { Box::pin(watches.reconcile(&name)).await }
    };
    let reconcile_set = |name| {
        let sets = sets.clone();
        async move { Box::pin(sets.reconcile(&name)).await }
    };
    // A panic in an observation shows in the status. Any other may be in the code that writes the status.
    let publish_panic = |name: &ObjectName, panic: &Problem| {
        if let Some(object) = observer.watches.get(name) {
            observer.context.events.publish_problem(watch::reference(&object.metadata), panic);
        }
    };
    let publish_set_panic = |name: &ObjectName, panic: &Problem| {
        if let Some(object) = sets.sets.get(name) {
            observer.context.events.publish_problem(set::reference(&object.metadata), panic);
        }
    };
    // Each controller looks at all watches, so both wait for the whole list.
    let work = async {
        listing.settled().await;
        drop(starting);
        tokio::join!(
            watch_queue.clone().run(RUNS_AT_ONCE, RUNS_AT_ONCE_IN_A_NAMESPACE, reconcile_watch, publish_panic),
            set_queue.clone().run(RUNS_AT_ONCE, RUNS_AT_ONCE_IN_A_NAMESPACE, reconcile_set, publish_set_panic),
        )
    };
    tokio::join!(follow_watches, follow_sets, work);
    Ok(())
}
