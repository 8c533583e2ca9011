//! A Fleet's clock, which runs only while the operator can see the bucket.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use crate::api::v1alpha1::ProviderMode;
use crate::api::{ObjectName, Problem, Reason};
use crate::fleet::Time;
use crate::operator::shared::Operator;

/// A link that has died without a word is noticed by this, long before its connection is.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Clock {
    elapsed: Duration,
    /// When the bucket last answered, if it has not failed to since.
    seen_at: Option<Instant>,
}

impl Clock {
    /// Asks the bucket for a sign of life, and counts the time since the last one. A longer gap than `expected` means
    /// that the process stood still, and does not count.
    pub(super) async fn tick(
        &mut self,
        operator: &Operator,
        space: &ObjectName,
        expected: Duration,
    ) -> Result<(), Problem> {
        let before = self.seen_at.take();
        let open = operator.connections.bucket(space, ProviderMode::Live);
        let probe = async { open.as_ref()?.bucket.info().await.ok().flatten() };
        if !matches!(tokio::time::timeout(PROBE_TIMEOUT, probe).await, Ok(Some(_))) {
            return Err(Problem::new(
                Reason::NatsUnavailable,
                "the bucket does not answer, so the rollout stands still",
            ));
        }
        let now = *self.seen_at.insert(Instant::now());
        self.elapsed += before.map_or(Duration::ZERO, |before| (now - before).min(expected + PROBE_TIMEOUT));
        Ok(())
    }

    pub(super) fn stop(&mut self) {
        self.seen_at = None;
    }

    pub(super) fn time(&self) -> Time {
        Time { clock: self.elapsed, instant: Instant::now(), timestamp: Timestamp::now() }
    }
}
