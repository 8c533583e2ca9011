//! The Record controller, which serves typed resources too.

mod api_writes;
mod controller;
mod execute;
mod typed_watch;
mod watch;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tokio::task::JoinSet;

use super::queues::Queues;
use super::secrets;
use super::shared::Operator;
use crate::api::Problem;
use crate::lifecycle::RecordId;
use crate::runtime::Health;

/// A delivery is one round trip to NATS. A Space whose server hangs can take up only its own share.
const DELIVERIES: usize = 1024;
const DELIVERIES_PER_SPACE: usize = 64;
/// An API server spends less on each write when it has many in hand.
const API_WRITES: usize = 32;

pub(super) fn watch(operator: &Arc<Operator>, listing: &Health, tasks: &mut JoinSet<()>) {
    tasks.spawn(watch::watch_generic_records(operator.clone(), listing.wait_for("Records")));
    tasks.spawn(watch::watch_config_maps(operator.clone(), listing.wait_for("ConfigMaps")));
    if operator.options.typed_resources {
        tasks.spawn(typed_watch::watch_crds(operator.clone(), listing.clone(), listing.wait_for("typed resources")));
    }
}

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let Queues { deliveries, finalizers, statuses, presence, .. } = &operator.queues;
    let on_panic = {
        let operator = operator.clone();
        move |id: &RecordId, problem: &Problem| {
            operator.update(|index| index.reconcile_failed(id, problem, Timestamp::now()));
        }
    };
    tasks.spawn(secrets::sweep(operator.clone()));
    let reconcile = with(operator, controller::reconcile);
    tasks.spawn(deliveries.clone().run(DELIVERIES, DELIVERIES_PER_SPACE, reconcile, on_panic.clone()));
    tasks.spawn(presence.clone().run(1, 1, with(operator, api_writes::presence), on_panic.clone()));
    tasks.spawn(finalizers.clone().run(API_WRITES, API_WRITES, with(operator, api_writes::finalizer), on_panic));
    // A status that cannot be written cannot show that either. The queue logs and counts the panic.
    tasks.spawn(statuses.clone().run(API_WRITES, API_WRITES, with(operator, api_writes::status), |_, _| ()));
}

fn with<Work>(
    operator: &Arc<Operator>,
    work: fn(Arc<Operator>, RecordId) -> Work,
) -> impl Fn(RecordId) -> Work + use<Work> {
    let operator = operator.clone();
    move |id| work(operator.clone(), id)
}
