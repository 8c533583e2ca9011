//! How long the gate rests between two runs, so that a large Fleet cannot take up a whole core.

use std::time::{Duration, Instant};

use crate::index::Rest;

/// The gate rests this many times as long as it has worked.
const IN_A_ROLLOUT: u32 = 4;
const OTHERWISE: u32 = 20;
const MIN_REST: Duration = Duration::from_millis(10);
const MAX_REST: Duration = Duration::from_secs(20);
/// A failure is acted on within this, even if the last run had to wait for the API server.
const MAX_REST_IN_A_ROLLOUT: Duration = Duration::from_secs(5);

/// The gate's last run.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub(super) worked: Duration,
    /// Whether a rollout or a rollback is under way.
    pub(super) is_busy: bool,
}

impl Pace {
    pub(super) fn rest(self) -> Duration {
        if self.is_busy { self.times(IN_A_ROLLOUT).min(MAX_REST_IN_A_ROLLOUT) } else { self.times(OTHERWISE) }
    }

    pub(super) fn rest_from(self, now: Instant) -> Rest {
        Rest { for_answers: now + self.rest(), for_statuses: now + self.times(OTHERWISE) }
    }

    fn times(self, factor: u32) -> Duration {
        (self.worked * factor).clamp(MIN_REST, MAX_REST)
    }
}
