//! A cron line, as a CronJob takes it: minute, hour, day of the month, month and day of the week.

use std::ops::RangeInclusive;
use std::str::FromStr;

use k8s_openapi::jiff::civil::{Date, DateTime};

const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const SHORTHANDS: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

#[derive(Debug)]
pub(super) struct Schedule {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Debug)]
struct Field {
    /// Sorted.
    values: Vec<i8>,
    is_any: bool,
}

impl Field {
    /// `names` stand for the numbers from the start of `range` on.
    fn parse(text: &str, what: &str, range: RangeInclusive<i8>, names: &[&str]) -> Result<Self, String> {
        let number = |word: &str| {
            let by_name = range.clone().zip(names).find(|(_, name)| name.eq_ignore_ascii_case(word));
            by_name.map(|(number, _)| number).or(word.parse().ok()).filter(|number| range.contains(number))
        };
        let item = |item: &str| {
            let (span, step) = item.split_once('/').map_or((item, None), |(span, step)| (span, Some(step)));
            let (first, last) = match span.split_once('-') {
                _ if matches!(span, "*" | "?") => (*range.start(), *range.end()),
                Some((first, last)) => (number(first)?, number(last)?),
                None => (number(span)?, if step.is_some() { *range.end() } else { number(span)? }),
            };
            let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step| *step > 0)?;
            (first <= last).then(|| (first..=last).step_by(step))
        };
        let wrong = || format!("{text} is not {what} from {} to {}", range.start(), range.end());
        let items: Vec<_> = text.split(',').map(item).collect::<Option<_>>().ok_or_else(wrong)?;
        let mut values: Vec<i8> = items.into_iter().flatten().collect();
        values.sort_unstable();
        values.dedup();
        Ok(Self { values, is_any: text.split(',').any(|item| matches!(item, "*" | "?" | "*/1")) })
    }

    fn has(&self, value: i8) -> bool {
        self.values.contains(&value)
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = SHORTHANDS.iter().find(|(name, _)| *name == text.trim()).map_or(text, |(_, line)| line);
        let [minute, hour, day, month, weekday] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("it needs five fields: minute, hour, day of the month, month and day of the week".to_owned());
        };
        Ok(Self {
            minutes: Field::parse(minute, "a minute", 0..=59, &[])?,
            hours: Field::parse(hour, "an hour", 0..=23, &[])?,
            days: Field::parse(day, "a day of the month", 1..=31, &[])?,
            months: Field::parse(month, "a month", 1..=12, MONTHS)?,
            weekdays: Field::parse(weekday, "a day of the week", 0..=6, WEEKDAYS)?,
        })
    }
}

impl Schedule {
    /// As in cron, a line that restricts both the day of the month and that of the week takes either.
    pub(super) fn runs_on(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        self.months.has(date.month())
            && if self.days.is_any || self.weekdays.is_any { day && weekday } else { day || weekday }
    }

    /// Its times on a date that it runs on.
    pub(super) fn times_on(&self, date: Date) -> impl Iterator<Item = DateTime> {
        let hours = self.hours.values.iter();
        hours.flat_map(move |hour| self.minutes.values.iter().map(move |minute| date.at(*hour, *minute, 0, 0)))
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::civil::date;

    use super::*;
    use crate::fuzz;

    /// The days of February 2027, which starts on a Monday.
    fn days(line: &str) -> Vec<i8> {
        let schedule: Schedule = line.parse().unwrap();
        (1..=28).filter(|day| schedule.runs_on(date(2027, 2, *day))).collect()
    }

    #[test]
    fn days_are_read_as_a_cron_job_reads_them() {
        assert_eq!(days("0 2 * * SAT,sun"), [6, 7, 13, 14, 20, 21, 27, 28]);
        assert_eq!(days("0 2 3 * mon"), [1, 3, 8, 15, 22]);
        assert_eq!(days("0 2 10/9 jan-mar ?"), [10, 19, 28]);
        assert_eq!(days("0 2 1-9/4 */2 *"), [0; 0]);
        assert_eq!(days("@weekly"), [7, 14, 21, 28]);
    }

    #[test]
    fn a_wrong_line_is_refused_by_its_field() {
        for (line, why) in [
            ("0 24 * * *", "24 is not an hour from 0 to 23"),
            ("*/0 2 * * *", "*/0 is not a minute from 0 to 59"),
            ("0 2 * * fri-mon", "fri-mon is not a day of the week from 0 to 6"),
            ("0 0 2 * * *", "it needs five fields"),
        ] {
            assert!(line.parse::<Schedule>().unwrap_err().starts_with(why), "{line}");
        }
    }

    #[test]
    fn fuzzed_lines_are_refused_or_have_a_time_of_day() {
        fuzz::cases(2_000, |rng| {
            let line = fuzz::mutated_text("0,30 1-5/2 */3 jan-oct MON", &["@daily", "?", "127"], rng);
            line.parse().is_ok_and(|schedule: Schedule| {
                assert!(schedule.times_on(date(2027, 1, 1)).count() > 0, "{line}");
                true
            })
        });
    }
}
