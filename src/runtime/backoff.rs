//! How long to wait before a retry.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::api::Problem;

/// Jittered delays between retries, from 100 ms up to between 4 and 8 s, without end.
pub(crate) fn retry_delays() -> ExponentialBackoff {
    delays_up_to(Duration::from_secs(4))
}

/// Jitter makes each delay up to twice as long, `longest` too.
fn delays_up_to(longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(longest)
        .with_jitter()
        .without_max_times()
        .build()
}

/// The delays between the retries of one failing job. Start a new one after a success.
///
/// A problem that time may mend is retried within 8 s. One that needs a person is retried less and less often, down to
/// once in five minutes.
pub(crate) struct Backoff {
    waiting: ExponentialBackoff,
    stalled: ExponentialBackoff,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { waiting: retry_delays(), stalled: delays_up_to(Duration::from_secs(150)) }
    }
}

impl Backoff {
    /// How long to wait after this failure.
    pub(crate) fn delay_after(&mut self, problem: &Problem) -> Duration {
        let delays = if problem.is_stalled() { &mut self.stalled } else { &mut self.waiting };
        delays.next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Reason;

    #[test]
    fn only_a_stalled_problem_backs_off_to_minutes() {
        let mut backoff = Backoff::default();
        let mut seconds_after = |reason, failures| {
            let delays = (0..failures).map(|_| backoff.delay_after(&Problem::new(reason, "")));
            delays.collect::<Vec<_>>().pop().unwrap().as_secs()
        };
        assert!((4..=8).contains(&seconds_after(Reason::NatsUnavailable, 50)));
        assert_eq!(seconds_after(Reason::PermissionDenied, 1), 0, "an outage before it does not count");
        assert!((150..=300).contains(&seconds_after(Reason::PermissionDenied, 50)));
        assert!((4..=8).contains(&seconds_after(Reason::NatsUnavailable, 1)));
    }
}
