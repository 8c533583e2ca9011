//! A [`Time`] in the compact form that the operator keeps.

use std::num::NonZeroU32;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

/// Whole seconds, as the API server keeps them. They count from 1, so that an `Option` takes no further room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CompactTime(NonZeroU32);

impl CompactTime {
    /// `None` before 1970 and after 2106.
    pub(super) fn new(Time(time): Time) -> Option<Self> {
        u32::try_from(time.as_second() + 1).ok().and_then(NonZeroU32::new).map(Self)
    }

    pub(crate) fn expand(self) -> Time {
        Time(Timestamp::from_second(i64::from(self.0.get()) - 1).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_comes_back_the_same_or_not_at_all() {
        let kept = [("1970-01-01T00:00:00Z", true), ("2106-01-01T00:00:00Z", true)];
        let dropped = [("1969-12-31T23:59:59Z", false), ("2107-01-01T00:00:00Z", false)];
        for (text, is_kept) in kept.into_iter().chain(dropped) {
            let time = Time(text.parse().unwrap());
            assert_eq!(CompactTime::new(time.clone()).map(CompactTime::expand), is_kept.then_some(time));
        }
    }
}
