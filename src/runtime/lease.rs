//! Leader election by a Lease.
//!
//! Clocks of different hosts are never compared. A standby takes over once it has seen the Lease unchanged for
//! [`LEASE_DURATION`]. A leader stops acting [`RENEW_DEADLINE`] after it began its last successful renewal, which is
//! always earlier.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::status::bounded;

const LEASE_DURATION_SECONDS: i32 = 12;
const LEASE_DURATION: Duration = Duration::from_secs(LEASE_DURATION_SECONDS as u64);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(500);
const RELEASE_WITHIN: Duration = Duration::from_secs(2);

/// Whether this process is still the leader. After a pause its tasks resume in any order, so a write must check this
/// first and cannot rely on being cancelled.
#[derive(Clone, Default)]
pub(crate) struct Leadership(Arc<Mutex<Option<Instant>>>);

impl Leadership {
    pub(crate) fn is_held(&self) -> bool {
        self.0.lock().is_none_or(|expires| Instant::now() < expires)
    }

    pub(super) fn expire_at(&self, instant: Instant) {
        *self.0.lock() = Some(instant);
    }
}

pub(super) struct LeaderElector {
    api: Api<Lease>,
    name: String,
    identity: String,
    leadership: Leadership,
    /// The `resourceVersion` of its last write of the Lease.
    written: AtomicU64,
}

impl LeaderElector {
    pub(super) fn new(client: Client, name: String, leadership: Leadership) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "splitkey".to_owned());
        let identity = format!("{host}_{:016x}", rand::random::<u64>());
        Self { api: Api::default_namespaced(client), name, identity, leadership, written: AtomicU64::new(0) }
    }

    /// Returns once this process leads.
    pub(super) async fn acquire(&self) {
        info!(lease = self.name, identity = self.identity, "standing by for the lease");
        let mut unchanged_since = None;
        loop {
            match bounded(self.try_acquire(&mut unchanged_since)).await {
                Ok(true) => return info!(lease = self.name, "leading"),
                Ok(false) => sleep(POLL_EVERY).await,
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                Err(error) => {
                    warn!(lease = self.name, %error, "cannot contend for the lease");
                    sleep(RENEW_EVERY).await;
                }
            }
        }
    }

    async fn try_acquire(&self, unchanged_since: &mut Option<(Option<String>, Instant)>) -> kube::Result<bool> {
        let lease = self.api.get_opt(&self.name).await?;
        let version = lease.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        let held = lease.as_ref().and_then(holder).is_some_and(|holder| holder != self.identity);
        // The holder of a deleted Lease may still be acting, so wait a full lease duration, as for one that is not
        // renewed.
        let vanished = lease.is_none() && unchanged_since.is_some();
        let since = unchanged_since.take().filter(|(seen, _)| *seen == version).map_or_else(Instant::now, |(_, at)| at);
        if (held || vanished) && since.elapsed() < LEASE_DURATION {
            *unchanged_since = Some((version, since));
            return Ok(false);
        }
        self.write_holder(lease).await.map(|()| true)
    }

    /// Renews the Lease, and returns once it is lost.
    pub(super) async fn keep_renewing(&self) {
        let mut pause = RENEW_EVERY;
        loop {
            sleep(pause).await;
            if !self.leadership.is_held() {
                return;
            }
            pause = POLL_EVERY;
            match timeout(RENEW_DEADLINE / 2, self.renew()).await {
                Ok(Ok(true)) => pause = RENEW_EVERY,
                Ok(Ok(false)) => return,
                Ok(Err(error)) => warn!(lease = self.name, %error, "cannot renew the lease"),
                Err(_elapsed) => warn!(lease = self.name, "renewing the lease timed out"),
            }
        }
    }

    async fn renew(&self) -> kube::Result<bool> {
        let lease = self.api.get_opt(&self.name).await?;
        if lease.as_ref().is_some_and(|lease| holder(lease) != Some(&self.identity)) {
            return Ok(false);
        }
        let (before, read) = (self.written.load(Ordering::Relaxed), lease.as_ref().and_then(version));
        self.write_holder(lease).await?;
        // After a restore a watch waits for a revision that is in the future again, and reports nothing before that.
        let is_restored = read.unwrap_or_else(|| self.written.load(Ordering::Relaxed)) < before;
        if is_restored {
            warn!(lease = self.name, "the lease has gone back, so etcd was restored and every cache is out of date");
        }
        Ok(!is_restored)
    }

    /// Writes this process as the holder, on condition that the Lease is still as it was read.
    async fn write_holder(&self, read: Option<Lease>) -> kube::Result<()> {
        let began = Instant::now();
        let now = MicroTime(Timestamp::now());
        let exists = read.is_some();
        let mut lease = read.unwrap_or_else(|| Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            spec: None,
        });
        let spec = lease.spec.get_or_insert_with(LeaseSpec::default);
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(LEASE_DURATION_SECONDS);
        let written = if exists {
            self.api.replace(&self.name, &PostParams::default(), &lease).await?
        } else {
            self.api.create(&PostParams::default(), &lease).await?
        };
        self.written.store(version(&written).unwrap_or_default(), Ordering::Relaxed);
        self.leadership.expire_at(began + RENEW_DEADLINE);
        Ok(())
    }

    /// Clears the holder if it is this process, so that a standby need not wait for the Lease to expire.
    pub(super) async fn release(&self) {
        let release = || async {
            let mut lease = self.api.get(&self.name).await?;
            if lease.spec.as_mut().and_then(|spec| spec.holder_identity.take()).as_ref() == Some(&self.identity) {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        // A renewal that was cut short may still land between the read and the write.
        let released = release.retry(ConstantBuilder::new().with_delay(Duration::from_millis(50)));
        if !matches!(timeout(RELEASE_WITHIN, released).await, Ok(Ok(()))) {
            warn!(lease = self.name, "the lease was not released, and will expire");
        }
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

fn version(lease: &Lease) -> Option<u64> {
    lease.metadata.resource_version.as_ref()?.parse().ok()
}
