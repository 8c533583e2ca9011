//! The Fleet controller.

mod authorship;
mod clock;
mod controller;
mod gauges;
mod pace;
mod revisions;
mod stored;

use std::sync::Arc;

use kube::runtime::watcher;
use tokio::task::JoinSet;

use self::controller::Controller;
pub(super) use self::gauges::Gauges;
use self::revisions::Revisions;
use self::stored::{reference, resource, status_of};
use super::shared::Operator;
use crate::api::v1alpha1::{FleetSpec, SpaceRef};
use crate::api::{Decoded, EventReason, Fields, ObjectName, Problem};
use crate::fleet::Progress;
use crate::index::{FleetHistory, FleetRefs, Index};
use crate::runtime::Health;
use crate::runtime::watch::changes;

const CONCURRENCY: usize = 8;

/// Only members wait for the first list, so an operator that lacks the CRD or the rights still serves all other Records.
pub(super) fn watch(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let operator = operator.clone();
    tasks.spawn(async move {
        let (listing, apis) = (Health::default(), operator.context.scope.dynamic_apis::<Decoded>(&resource()));
        let changes = changes(apis, &watcher::Config::default());
        let following = operator.fleets.follow(changes, listing.wait_for("Fleets"), |name| {
            let refs = operator.fleets.get(&name).and_then(|fleet| refs_of(&name, &fleet));
            operator.update(|index| index.set_fleet(&name, refs));
        });
        let listed = async {
            listing.settled().await;
            operator.update(Index::fleets_listed);
        };
        tokio::join!(following, listed);
    });
}

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let (controller, operator) = (Arc::new(Controller::new(operator.clone())), operator.clone());
    let queue = operator.queues.fleets.clone();
    let on_panic = move |name: &ObjectName, problem: &Problem| {
        if let Some(fleet) = operator.fleets.get(name) {
            operator.context.events.publish(reference(&fleet), EventReason::InternalError, &problem.message);
        }
    };
    tasks.spawn(queue.run(CONCURRENCY, CONCURRENCY, move |name| controller.clone().reconcile(name), on_panic));
}

/// What the API server holds of a Fleet's rollouts, whichever shard serves it.
pub(super) async fn read_history(operator: &Operator, name: &ObjectName) -> Result<FleetHistory, Problem> {
    let Some(fleet) = stored::read(operator, name).await? else { return Ok(FleetHistory::default()) };
    let revisions = Revisions { operator, fleet: &fleet.metadata }.list().await?;
    Ok(FleetHistory { progress: Progress::read(&status_of(&fleet)), revisions })
}

/// `None` for a Fleet that is being deleted, whose revisions may go before it does.
fn refs_of(name: &ObjectName, fleet: &Decoded) -> Option<FleetRefs> {
    // Read alone, since the rest of the spec may not be readable.
    let space: SpaceRef = Fields::of(fleet.spec().ok()?.take_text("spaceRef")?).and_then(Fields::parse).ok()?;
    let spec = fleet.spec().and_then(Fields::parse::<FleetSpec>).ok();
    let config_maps = spec.iter().flat_map(FleetSpec::config_map_keys);
    fleet.metadata.deletion_timestamp.is_none().then(|| FleetRefs {
        name: name.name.as_str().into(),
        uid: fleet.metadata.uid.clone(),
        space: space.resolve(&name.namespace),
        config_maps: config_maps.map(|key| ObjectName::new(&name.namespace, &key.name)).collect(),
        generation: fleet.metadata.generation,
        annotations: fleet.metadata.annotations.clone(),
    })
}
