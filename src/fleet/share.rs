//! A number of Records, or a share of them.

use std::str::FromStr;

/// 100%, in thousandths of a percent. Integers keep 7% of 100 from rounding up to 8.
const WHOLE: usize = 100_000;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Share {
    Count(usize),
    Thousandths(usize),
}

impl Share {
    pub(super) fn percent(percent: usize) -> Self {
        Self::Thousandths(percent * WHOLE / 100)
    }

    pub(crate) fn at_least(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Thousandths(share) => (total * share).div_ceil(WHOLE),
        }
    }

    pub(crate) fn at_most(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Thousandths(share) => total * share / WHOLE,
        }
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = |text: &str| {
            let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
            let share = format!("{whole}{decimals:0<3}").parse().ok()?;
            (!whole.is_empty() && decimals.len() <= 3 && share <= WHOLE).then_some(Self::Thousandths(share))
        };
        text.strip_suffix('%')
            .map_or_else(|| text.parse().ok().map(Self::Count), percent)
            .ok_or("use a count such as 40, or a share from 0% to 100% such as 99.5%")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minimum_rounds_up_and_a_maximum_down_and_neither_by_a_floats_error() {
        let cases = [
            ("98%", 5000, 4900, 4900),
            ("98%", 10, 10, 9),
            ("7%", 100, 7, 7),
            ("99.5%", 300, 299, 298),
            ("3", 9, 3, 3),
        ];
        for (text, total, least, most) in cases {
            let share: Share = text.parse().unwrap();
            assert_eq!((share.at_least(total), share.at_most(total)), (least, most), "{text} of {total}");
        }
    }

    #[test]
    fn what_is_neither_a_count_nor_a_share_is_refused() {
        for text in ["", "%", "101%", "-1", "-1%", "0.98", "1.2345%", "1.2.3%", "all"] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
