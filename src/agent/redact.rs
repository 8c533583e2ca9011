//! Keeps secrets out of what commands print, since that goes to the log, the state and the status.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::render::escaped_forms;

const MASK: &str = "***";
/// A rollback's commands see the secrets of an earlier spec, so those are remembered too.
const MAX_EARLIER: usize = 128;
/// A shorter piece of a secret would mask too much else.
const MIN_PIECE: usize = 4;

/// The secrets that this device has been sent, newest first. Not `Debug`, so that no log can show them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownSecrets(Vec<String>);

impl KnownSecrets {
    /// Returns whether that has changed anything.
    pub(super) fn add(&mut self, mut present: Vec<String>) -> bool {
        let earlier: Vec<_> = self.0.iter().filter(|it| !present.contains(it)).take(MAX_EARLIER).cloned().collect();
        present.extend(earlier);
        let has_changed = present != self.0;
        self.0 = present;
        has_changed
    }

    /// Masks each secret, as it is and as the agent's formats write it, and each piece of one between escapes.
    pub(super) fn mask(&self, text: &str) -> String {
        let is_escaped = |c: char| !c.is_ascii_graphic() || ['"', '\'', '\\', '$', '`'].contains(&c);
        let pieces = self.0.iter().flat_map(|it| it.split(is_escaped)).filter(|piece| piece.len() >= MIN_PIECE);
        let escaped: Vec<_> = self.0.iter().flat_map(|it| escaped_forms(it.trim())).collect();
        let wholes = self.0.iter().chain(&escaped).map(|it| it.trim()).filter(|it| !it.is_empty());
        let mut needles: Vec<_> = wholes.chain(pieces).collect();
        // One secret may be a part of another.
        needles.sort_by_key(|needle| std::cmp::Reverse(needle.len()));
        needles.into_iter().fold(text.to_owned(), |text, needle| text.replace(needle, MASK))
    }

    pub(super) fn mask_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(&text).into(),
            Value::Number(number) if self.0.iter().any(|it| it.trim() == number.to_string()) => MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(name, it)| (self.mask(&name), self.mask_json(it))).collect()
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::agent::render::Format;

    #[test]
    fn a_secret_is_masked_in_every_format_that_the_agent_writes() {
        let secret = "first\"second$third\nfourth\u{85}fifth\n";
        let known = KnownSecrets(vec![secret.to_owned()]);
        for format in [Format::Json, Format::Yaml, Format::Env] {
            let masked = known.mask(&format.render(&json!({"NAME": secret})).unwrap());
            let is_shown = |piece: &&str| masked.contains(piece);
            assert!(masked.contains("NAME") && !["first", "second", "third", "fourth", "fifth"].iter().any(is_shown));
        }
    }

    #[test]
    fn so_is_one_whose_pieces_are_all_short() {
        for secret in ["Tr0$4x!", "Tr0\"4x!", "Tr0\u{85}4x!", "Tr0\\4x!"] {
            let known = KnownSecrets(vec![secret.to_owned()]);
            for (format, value) in [Format::Json, Format::Yaml, Format::Env]
                .into_iter()
                .flat_map(|format| [(format, json!({"A": secret})), (format, json!({"A": {"b": secret}}))])
            {
                let masked = known.mask(&format.render(&value).unwrap());
                assert!(!masked.contains("Tr0") && !masked.contains("4x!"), "{masked}");
            }
        }
    }

    #[test]
    fn a_report_is_masked_in_its_names_texts_and_numbers_even_after_the_secret_has_changed() {
        let mut known = KnownSecrets::default();
        assert!(
            known.add(vec!["1234".into()]) && known.add(vec!["12345é".into()]) && !known.add(vec!["12345é".into()])
        );
        let masked = known.mask_json(json!({"1234": [1234, 7, "pin 12345é"]}));
        assert_eq!(masked, json!({"***": ["***", 7, "pin ***"]}));
    }
}
