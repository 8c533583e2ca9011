//! Sees that each role has a leader, by watching its Lease be renewed. No clock is trusted for that.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use tokio::time::{Instant, sleep};

use super::clock::{ClusterClock, Lead};
use super::finding::{Check, Finding};
use super::workloads::Workload;
use crate::cli::cluster::{Cluster, Unread, request};

/// A leader that has not renewed for this long has stopped acting.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

pub(super) async fn check(cluster: &Cluster, workloads: &[Workload], clock: ClusterClock) -> Vec<Finding> {
    let one = async |workload: &Workload| {
        let (check, name) = (Check::new("lease", workload), &workload.deployment);
        let remedy =
            format!("see `kubectl -n {} describe deployment {}`, and its Pods' logs", name.namespace, name.name);
        match await_renewal(cluster, workload).await {
            Ok(Some((holder, lead))) => {
                vec![check.ok(format_args!("held by {holder}")), clock.judge(&workload.to_string(), lead)]
            }
            Ok(None) => vec![check.failed(format_args!("nobody renewed {} in {PATIENCE:?}", workload.lease()), remedy)],
            Err(why) => vec![check.unread(why)],
        }
    };
    join_all(workloads.iter().filter(|workload| workload.elects_leader).map(one)).await.into_iter().flatten().collect()
}

/// Who renews it, and how that one's clock stands.
async fn await_renewal(cluster: &Cluster, workload: &Workload) -> Result<Option<(String, Lead)>, Unread> {
    let (api, name) =
        (Api::<Lease>::namespaced(cluster.client.clone(), &workload.deployment.namespace), workload.lease());
    let read = async || {
        let spec = request("leases", api.get_opt(&name)).await?.and_then(|lease| lease.spec);
        let LeaseSpec { holder_identity, renew_time, .. } = spec.unwrap_or_default();
        Ok::<_, Unread>(holder_identity.zip(renew_time))
    };
    // The time in a renewal is taken before its request is sent, which may take some seconds.
    let (first, deadline, earliest) = (read().await?, Instant::now() + PATIENCE, Timestamp::now() - PATIENCE / 2);
    while Instant::now() < deadline {
        sleep(POLL).await;
        if let Some((holder, time)) = read().await?.filter(|latest| Some(latest) != first.as_ref()) {
            return Ok(Some((holder, Lead::of(time.0, earliest..=Timestamp::now()))));
        }
    }
    Ok(None)
}
