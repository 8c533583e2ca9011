//! What an unquoted scalar means under YAML 1.2's core schema, which includes JSON's literals.

use serde_json::{Number, Value};

use super::tree::excerpt;

/// The most digits that a program needs to print a double.
const DOUBLE_DIGITS: usize = 17;

/// The value, or why JSON cannot carry it exactly.
pub(super) fn resolve(text: &str) -> Result<Value, String> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "true" | "True" | "TRUE" => Ok(true.into()),
        "false" | "False" | "FALSE" => Ok(false.into()),
        _ if is_not_finite(text) => Err(format!("JSON has no number {text}: quote it, or give a finite number")),
        _ => integer(text).or_else(|| is_decimal(text).then(|| decimal(text))).unwrap_or_else(|| Ok(text.into())),
    }
}

pub(super) fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN") || matches!(unsigned(text), ".inf" | ".Inf" | ".INF")
}

pub(super) fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

pub(super) fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_digit(radix))
}

/// Whether it has the form of `12`, `-1.5`, `.5`, `5.` or `1e3`.
pub(super) fn is_decimal(text: &str) -> bool {
    // Rust's grammar is the same, but for the words `inf` and `nan`.
    unsigned(text).starts_with(|c: char| c.is_ascii_digit() || c == '.') && text.parse::<f64>().is_ok()
}

/// `None` if it does not have the form of an integer.
fn integer(text: &str) -> Option<Result<Value, String>> {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        _ => (unsigned(text), 10),
    };
    is_digits(digits, radix).then(|| {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let number = i128::from_str_radix(digits, radix).ok().and_then(|size| Number::from_i128(sign * size));
        number.map(Value::Number).ok_or_else(|| format!("the integer {} does not fit 64 bits: quote it", excerpt(text)))
    })
}

/// A decimal is exact if the nearest double prints as the same digits, in its shortest form or at the length written.
/// The second is how C prints one: 0.1 as `0.10000000000000001`.
pub(super) fn decimal(text: &str) -> Result<Value, String> {
    let Some(double) = text.parse::<f64>().ok().filter(|double| double.is_finite()) else {
        return Err(format!("the number {} is too large for a double: quote it", excerpt(text)));
    };
    let written = significant_digits(text);
    let at_length_written = || format!("{double:.*e}", written.len().clamp(1, DOUBLE_DIGITS) - 1);
    if written == significant_digits(&format!("{double:e}")) || written == significant_digits(&at_length_written()) {
        Ok(double.into())
    } else {
        Err(format!("the number {} would be rounded to {double:?}: write that, or quote it", excerpt(text)))
    }
}

fn significant_digits(decimal: &str) -> String {
    let mantissa = decimal.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
}
