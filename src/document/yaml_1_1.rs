//! What an unquoted scalar means to kubectl, whose library go-yaml 2 follows YAML 1.1 and Go's number syntax.

use serde_json::{Number, Value};

use super::scalar::{self, is_decimal, is_digits, unsigned};

/// `None` for infinity and NaN.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if scalar::is_not_finite(text) => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

pub(super) fn differs_from_1_2(text: &str) -> bool {
    match (resolve(text), scalar::resolve(text)) {
        (Some(Value::Number(old)), Ok(Value::Number(new))) => old.as_f64() != new.as_f64(),
        (old, new) => old != new.ok(),
    }
}

fn number(text: &str) -> Option<Number> {
    let is_digit = |c: char| c.is_ascii_digit();
    let may_be_one = match text.chars().next()? {
        // Here an underscore must stand between digits. Elsewhere it may stand anywhere.
        '.' => text
            .match_indices('_')
            .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)),
        first => is_digit(first) || matches!(first, '-' | '+'),
    };
    let text = may_be_one.then(|| text.replace('_', ""))?;
    integer(&text).or_else(|| Number::from_f64(text.parse().ok().filter(|_| is_decimal(&text))?))
}

fn integer(text: &str) -> Option<Number> {
    let (signed, digits, radix) = match unsigned(text).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (text, digits, 16),
        Some(("0o" | "0O", digits)) => (text, digits, 8),
        // go-yaml also takes a sign after this prefix.
        Some(("0b", digits)) if text.starts_with('0') => (digits, unsigned(digits), 2),
        Some(("0b" | "0B", digits)) => (text, digits, 2),
        _ => (text, unsigned(text), if unsigned(text).starts_with('0') { 8 } else { 10 }),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| is_digits(digits, radix))?;
    match signed.chars().next() {
        Some('-') => Number::from_i128(-i128::from(size)),
        Some('+') => i64::try_from(size).ok().map(Number::from),
        _ => Some(size.into()),
    }
}
