//! One limit on the calls to each account and region, which all runs of a process share.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// After a quiet time, this much of the rate may be spent at once.
const BURST: Duration = Duration::from_secs(1);

pub(super) struct RateLimit {
    /// Zero for no limit.
    spacing: Duration,
    /// When each account and region has paid for the calls so far.
    paid_at: Mutex<HashMap<[String; 2], Instant>>,
}

impl RateLimit {
    pub(super) fn new(calls_a_second: Option<NonZeroU32>) -> Self {
        let spacing = calls_a_second.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.get());
        Self { spacing, paid_at: Mutex::default() }
    }

    /// Counts one call, and returns how long it must wait.
    pub(super) fn reserve(&self, account: &str, region: &str, now: Instant) -> Duration {
        let mut paid_at = self.paid_at.lock();
        paid_at.retain(|_, at| *at > now);
        let at = paid_at.entry([account, region].map(str::to_owned)).or_insert(now);
        *at += self.spacing;
        at.duration_since(now).saturating_sub(BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_calls_are_spaced_in_their_own_account_and_region_only() {
        let (limit, now) = (RateLimit::new(NonZeroU32::new(2)), Instant::now());
        let waits = [0; 5].map(|_| limit.reserve("1", "a", now).as_millis());
        assert_eq!(waits, [0, 0, 500, 1000, 1500]);
        assert_eq!([limit.reserve("2", "a", now), limit.reserve("1", "b", now)], [Duration::ZERO; 2]);
        assert_eq!(limit.reserve("1", "a", now + Duration::from_secs(2)), Duration::ZERO);
    }
}
