//! Arithmetic and equality on JSON, in which `1` and `1.0` are the same number.

use std::cmp::Ordering;
use std::fmt::Write;

use serde_json::{Number, Value};

/// The number, if it is whole and an `i128` holds it.
pub(super) fn whole(number: &Number) -> Option<i128> {
    number.as_i128().or_else(|| {
        let float = number.as_f64().filter(|float| float.fract() == 0.0)?;
        format!("{float:.0}").parse().ok()
    })
}

pub(super) fn as_int64(number: &Number) -> Option<i64> {
    whole(number)?.try_into().ok()
}

pub(super) fn float(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

pub(super) fn compare(a: &Number, b: &Number) -> Ordering {
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => float(a).total_cmp(&float(b)),
    }
}

/// Allows for the rounding of decimal fractions, so that 19.99 is a multiple of 0.01.
pub(super) fn is_multiple(number: &Number, factor: &Number) -> bool {
    if let (Some(number), Some(factor)) = (whole(number), whole(factor)) {
        return number.checked_rem(factor) == Some(0);
    }
    let quotient = float(number) / float(factor);
    (quotient - quotient.round()).abs() <= quotient.abs() * 4.0 * f64::EPSILON
}

/// A text that two values share exactly if they are equal.
pub(super) fn identity(value: &Value) -> String {
    let mut text = String::new();
    write_identity(value, &mut text);
    text
}

fn write_identity(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => {
            text.push('[');
            for item in items {
                write_identity(item, text);
            }
            text.push(']');
        }
        Value::Object(members) => {
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_by_key(|(name, _)| *name);
            text.push('{');
            for (name, member) in sorted {
                _ = write!(text, "{name:?}");
                write_identity(member, text);
            }
            text.push('}');
        }
        scalar => match scalar.as_number().and_then(whole) {
            Some(integer) => _ = write!(text, "{integer},"),
            None => _ = write!(text, "{scalar},"),
        },
    }
}
