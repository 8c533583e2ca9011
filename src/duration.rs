//! Reads durations such as `90s` or `1h 30m` from flags, fields and annotations.

use std::time::Duration;

use humantime::DurationError;

/// A longer duration is read as this one, so that adding any result to the current time cannot overflow.
const LONGEST: Duration = Duration::from_hours(1000 * 365 * 24);

/// Accepts what `humantime` does, and never panics.
#[allow(clippy::disallowed_methods, reason = "this is the safe wrapper")]
pub(crate) fn parse(text: &str) -> Result<Duration, DurationError> {
    // humantime panics when terms add up to exactly 2^64 seconds. One term cannot, so the sum is checked here first.
    let mut terms = terms(text).filter_map(|term| humantime::parse_duration(term).ok());
    terms.try_fold(Duration::ZERO, Duration::checked_add).ok_or(DurationError::NumberOverflow)?;
    humantime::parse_duration(text).map(|duration| duration.min(LONGEST))
}

/// Splits after each unit: `1h 30m` gives `1h` and ` 30m`.
fn terms(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let unit = rest.find(char::is_alphabetic)?;
        let end = rest[unit..].find(|c: char| !c.is_alphabetic()).map_or(rest.len(), |length| unit + length);
        let term;
        (term, rest) = rest.split_at(end);
        Some(term)
    })
}

#[cfg(test)]
mod tests {
    use std::time::{Instant, SystemTime};

    use rand::seq::IndexedRandom;

    use super::*;
    use crate::fuzz;

    #[test]
    fn a_sum_that_overflows_by_its_last_nanosecond_is_an_error() {
        for text in [
            "18446744073709551615s 1000ms",
            "1000ms18446744073709551614s500ms500000µs",
            "18446744073709551615.5s 0.5s",
            "18446744073709551615s 1000ms and then nonsense",
        ] {
            assert_eq!(parse(text), Err(DurationError::NumberOverflow), "{text}");
        }
    }

    #[test]
    fn the_longest_duration_can_be_added_to_any_clock() {
        let longest = parse("18446744073709551615s").unwrap();
        assert!(Instant::now().checked_add(longest).is_some() && SystemTime::now().checked_add(longest).is_some());
    }

    #[test]
    #[allow(clippy::disallowed_methods, reason = "it is the reference")]
    fn fuzzed_durations_are_read_as_humantime_reads_them() {
        let valid = ["0", "10m", "1h 30m", "1.5days", "2 weeks3µs", "18446744073709551615s 999ms", "500ms 0.5s"];
        let words = ["s", "ms", "y", " 1ms", "1000ms", "1000000000ns", "18446744073709551615s", ".5"];
        fuzz::cases(5000, |rng| {
            let text = fuzz::mutated_text(valid.choose(rng).unwrap(), &words, rng);
            let reference = std::panic::catch_unwind(|| humantime::parse_duration(&text).ok()).unwrap_or(None);
            assert_eq!(parse(&text).ok(), reference.map(|duration| duration.min(LONGEST)), "{text:?}");
            reference.is_some()
        });
    }
}
