//! A fingerprint by which two JSON values compare as parsed, whoever wrote them and however.

use std::fmt;
use std::str::FromStr;

use serde_json::{Number, Value};
use sha2::{Digest as _, Sha256};

use crate::trust::sealed;

/// The first 128 bits of a SHA-256.
///
/// Member order and the spelling of a number (`1`, `1.0`, `1e0`) do not matter. Unlike under RFC 8785, integers
/// above 2^53 stay distinct. A sealed secret counts without its ciphertext, which differs each time.
/// Statuses store digests, so the encoding below never changes.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Digest([u8; 16]);

impl Digest {
    pub(crate) fn of(value: &Value) -> Self {
        let mut hasher = Sha256::new();
        absorb(&mut hasher, value);
        let mut digest = [0; 16];
        digest.copy_from_slice(&hasher.finalize()[..16]);
        Self(digest)
    }
}

fn absorb(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::Null => hasher.update(b"n"),
        Value::Bool(true) => hasher.update(b"t"),
        Value::Bool(false) => hasher.update(b"f"),
        Value::Number(number) => absorb_text(hasher, b'#', &spelling(number)),
        Value::String(text) => absorb_text(hasher, b'"', sealed::marker(text).unwrap_or(text)),
        Value::Array(items) => {
            hasher.update(b"[");
            for item in items {
                absorb(hasher, item);
            }
            hasher.update(b"]");
        }
        Value::Object(members) => {
            // Any crate in a build can switch serde_json's maps to insertion order.
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| *name);
            hasher.update(b"{");
            for (name, member) in members {
                absorb_text(hasher, b':', name);
                absorb(hasher, member);
            }
            hasher.update(b"}");
        }
    }
}

fn absorb_text(hasher: &mut Sha256, tag: u8, text: &str) {
    hasher.update([tag]);
    hasher.update((text.len() as u64).to_be_bytes());
    hasher.update(text);
}

/// Rust prints a whole float with no fraction or exponent, just as it prints an integer.
fn spelling(number: &Number) -> String {
    match number.as_f64() {
        Some(float) if number.is_f64() => (float + 0.0).to_string(),
        _ => number.to_string(),
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(json: &str) -> Digest {
        Digest::of(&serde_json::from_str(json).unwrap())
    }

    #[test]
    fn spelling_and_member_order_do_not_matter() {
        assert_eq!(of(r#"{"a": 1.0, "b": [-0.0, 1e3, "\u003c"]}"#), of(r#"{"b":[0,1000,"<"],"a":1}"#));
    }

    #[test]
    fn different_values_differ() {
        let pairs = [
            ("9007199254740993", "9007199254740992"),
            (r#"{"a":null}"#, "{}"),
            ("1", r#""1""#),
            ("[[],1]", "[[1]]"),
            (r#"["a","b"]"#, r#"["ab"]"#),
        ];
        for (left, right) in pairs {
            assert_ne!(of(left), of(right), "{left} and {right}");
        }
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let digest = of(r#"{"target":21}"#);
        assert_eq!(digest.to_string(), "5b790216de52a83c016af6a4b29d3d0a");
        assert_eq!(digest.to_string().parse(), Ok(digest));
    }
}
