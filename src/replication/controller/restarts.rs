//! Spaces out the starts of a member that keeps ending: by a panic, or because something else writes its Secret.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// How long a member must run before its pauses start over. A second replicator pauses too, so this is well above the
/// longest pause.
const STABLE_AFTER: Duration = Duration::from_mins(10);

/// The pauses between restarts. It is passed from each run of a member to the next.
pub(super) struct Restarts(ExponentialBackoff);

impl Default for Restarts {
    fn default() -> Self {
        Self(ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times().build())
    }
}

impl Restarts {
    /// How long to wait after a run that failed.
    pub(super) fn pause(&mut self, ran_for: Duration) -> Duration {
        if ran_for >= STABLE_AFTER {
            *self = Self::default();
        }
        self.0.next().unwrap_or(LONGEST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_minute_and_start_over_after_an_undisturbed_run() {
        let mut restarts = Restarts::default();
        let pauses: Vec<_> = (0..8).map(|_| restarts.pause(LONGEST_PAUSE).as_secs()).collect();
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(restarts.pause(STABLE_AFTER).as_secs(), 1);
    }
}
