//! The Record controller, which serves typed resources too.

mod answer;
mod config_maps;
mod deliver;
mod execute;
mod intent;
mod object;
mod observe_only;
mod publish;
mod removal;
mod report;
mod stored;
mod summary;
pub(crate) mod value;
mod watch;

use std::sync::Arc;

use tokio::task::JoinSet;

pub(crate) use self::answer::store_as_kubernetes_will;
pub(super) use self::answer::{MAX_STATUS_BYTES, read_answer};
pub(super) use self::config_maps::ConfigMaps;
pub(super) use self::intent::desired_value;
pub(crate) use self::intent::policy;
pub(crate) use self::object::RecordObject;
pub(super) use self::removal::time_to_release;
pub(crate) use self::stored::read_row;
pub(super) use self::stored::revision;
pub(crate) use self::summary::Summary;
pub(super) use self::watch::{RecordResource, watch};
use super::Operator;

/// In all and for one Space. A delivery is one round trip to NATS, and the API server is saturated long before.
const DELIVERIES: (usize, usize) = (1024, 64);
const API_WRITES: usize = 12;

pub(super) fn serve(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    let queues = &operator.queues;
    let [one, two, three] = [(); 3].map(|()| operator.clone());
    tasks.spawn(queues.deliveries.clone().run(DELIVERIES.0, DELIVERIES.1, move |id| deliver::run(one.clone(), id)));
    tasks.spawn(queues.finalizers.clone().run(API_WRITES, API_WRITES, move |id| publish::finalizer(two.clone(), id)));
    tasks.spawn(queues.statuses.clone().run(API_WRITES, API_WRITES, move |id| publish::status(three.clone(), id)));
}
