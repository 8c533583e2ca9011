//! Dates, times and durations, as the API server reads them.

use k8s_openapi::jiff::civil::Date;

use crate::schema::fixed_regex::{compiled, is_match};

const SECOND: i64 = 1_000_000_000;

/// Each unit's nanoseconds, its short names, and the word that its long names start with.
const UNITS: [(i64, &[&str], &str); 8] = [
    (1, &["ns"], "nano"),
    (1_000, &["us", "µs"], "micro"),
    (1_000_000, &["ms"], "milli"),
    (SECOND, &["s"], "sec"),
    (60 * SECOND, &["m"], "min"),
    (3_600 * SECOND, &["h", "hr"], "hour"),
    (86_400 * SECOND, &["d"], "day"),
    (604_800 * SECOND, &["w", "wk"], "week"),
];

pub(super) fn is_date(text: &str) -> bool {
    is_match!(text, "^[0-9]{4}-[0-9]{2}-[0-9]{2}$") && text.parse::<Date>().is_ok()
}

/// Any character may start the fraction, and what follows a second `T` is not looked at.
pub(super) fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['T', 't']);
    let is_time = |time| is_match!(time, "^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$");
    parts.next().is_some_and(is_date) && parts.next().is_some_and(is_time)
}

/// The nanoseconds of `format: duration`: Go's form, or any text with a count and a unit in it, such as `3 days`.
pub(in crate::schema) fn duration(text: &str) -> Option<i64> {
    go_duration(text).or_else(|| {
        let mut total = None;
        for found in compiled!(r"([0-9]+)[\t\n\f\r ]*([A-Za-zµ]+)").captures_iter(text) {
            let (count, name) = (found[1].parse::<i64>().ok()?, found[2].to_ascii_lowercase());
            let unit = UNITS.iter().find(|(_, short, long)| short.contains(&name.as_str()) || name.starts_with(long));
            if let Some((nanos, ..)) = unit {
                total = Some(count.wrapping_mul(*nanos).wrapping_add(total.unwrap_or_default()));
            }
        }
        total
    })
}

/// The nanoseconds of a duration such as `-1h30.5m`.
pub(in crate::schema) fn go_duration(text: &str) -> Option<i64> {
    if !is_match!(text, r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|[uµμ]s|ms|s|m|h))+)$") {
        return None;
    }
    let mut total = 0_i128;
    for found in compiled!(r"([0-9]*)\.?([0-9]{0,18})[0-9]*(ns|[uµμ]s|ms|s|m|h)").captures_iter(text) {
        let name = found[3].replace('μ', "u");
        let nanos = i128::from(UNITS.iter().find(|(_, short, _)| short.contains(&name.as_str()))?.0);
        let whole: u64 = format!("0{}", &found[1]).parse().ok()?;
        let fraction: u64 = format!("{:0<18}", &found[2]).parse().ok()?;
        total = total.checked_add(i128::from(whole) * nanos + i128::from(fraction) * nanos / 10_i128.pow(18))?;
    }
    (if text.starts_with('-') { -total } else { total }).try_into().ok()
}
