//! When each DriftWatch is observed, so that many of them do not all call AWS at once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use crate::api::ObjectName;

/// So few watches make no burst, and each simply waits its interval.
const FEW: usize = 10;

pub(super) struct Schedule<'a> {
    pub(super) watch: &'a ObjectName,
    pub(super) interval: Duration,
    /// How many watches this observer has.
    pub(super) watches: usize,
    /// Since 1970, so that a watch keeps its place in the interval across restarts.
    pub(super) now: Duration,
}

impl Schedule<'_> {
    /// The wait of a watch whose status is up to date when the observer starts.
    pub(super) fn after_restart(&self) -> Duration {
        if self.watches <= FEW { Duration::ZERO } else { self.until_its_place(Duration::ZERO) }
    }

    pub(super) fn after_observation(&self) -> Duration {
        if self.watches <= FEW { self.interval } else { self.until_its_place(self.interval / 2) }
    }

    fn until_its_place(&self, at_least: Duration) -> Duration {
        let period = self.interval.as_millis().max(1);
        let place = u128::from(BuildHasherDefault::<DefaultHasher>::new().hash_one(self.watch)) % period;
        let wait = (place + period - (self.now + at_least).as_millis() % period) % period;
        at_least + Duration::from_millis(wait.try_into().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_watches_are_spread_over_the_interval_and_keep_their_places() {
        let (interval, start) = (Duration::from_mins(10), Duration::from_hours(500_000));
        let mut in_each_minute = [0; 10];
        for watch in (0..200).map(|n| ObjectName::new("shop", &format!("stack-{n}"))) {
            let at = |now| Schedule { watch: &watch, interval, watches: 200, now };
            let first = at(start).after_restart();
            in_each_minute[usize::try_from(first.as_secs() / 60).unwrap()] += 1;
            let took = Duration::from_secs(7);
            assert_eq!(at(start + first + took).after_observation() + took, interval);
            assert_eq!(Schedule { watches: 2, ..at(start) }.after_restart(), Duration::ZERO);
        }
        assert!(in_each_minute.iter().all(|count| (8..=35).contains(count)), "{in_each_minute:?}");
    }
}
