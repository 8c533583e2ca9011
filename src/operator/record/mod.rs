//! The Record controller, which serves typed resources too.

mod config_maps;
mod deliver;
mod execute;
mod intent;
mod observe_only;
mod publish;
mod removal;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

pub(super) use self::config_maps::ConfigMaps;
pub(super) use self::intent::desired_value;
pub(super) use self::removal::time_to_release;
pub(super) use self::watch::{RecordResource, watch};
use super::{Operator, Queues};
use crate::lifecycle::RecordId;

/// A delivery is one round trip to NATS. A Space whose server hangs can take up only its own share.
const DELIVERIES: usize = 1024;
const DELIVERIES_PER_SPACE: usize = 64;
/// An API server spends less on each write when it has many in hand, but is then slow to report an edit.
const API_WRITES: usize = 32;
const API_WRITES_BESIDE_EDITS: usize = 8;
/// Edits seldom come alone.
const EDITS_GO_ON_FOR: Duration = Duration::from_secs(5);

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let Queues { deliveries, finalizers, statuses, .. } = &*operator.queues;
    tasks.spawn(deliveries.clone().run(DELIVERIES, DELIVERIES_PER_SPACE, with(operator, deliver::run)));
    tasks.spawn(finalizers.clone().run(API_WRITES, API_WRITES, with(operator, publish::finalizer)));
    tasks.spawn(statuses.clone().run(API_WRITES, API_WRITES, with(operator, publish::status)));
}

pub(super) fn make_way_for_edits(queues: &Queues) {
    for writes in [&queues.finalizers, &queues.statuses] {
        writes.make_way(API_WRITES_BESIDE_EDITS, EDITS_GO_ON_FOR);
    }
}

fn with<Work>(
    operator: &Arc<Operator>,
    work: fn(Arc<Operator>, RecordId) -> Work,
) -> impl Fn(RecordId) -> Work + use<Work> {
    let operator = operator.clone();
    move |id| work(operator.clone(), id)
}
