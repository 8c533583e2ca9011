use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// What a qualifier may hold. Input that does not fit is refused, never cleaned up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Grammar {
    /// A general identifier.
    #[default]
    Id,
    /// A dotted endpoint name, whose dots become `_` in the key.
    Ep,
    /// An owner or an actor.
    Own,
    /// A random identifier that is never used twice.
    Uid,
    /// The name of a pool.
    Pool,
    /// A SHA-256 digest.
    Hex,
    /// A [`Uid`](Self::Uid), or `ep` for no target.
    Tgt,
}

impl Grammar {
    /// Whether `input` fits.
    pub fn accepts(self, input: &str) -> bool {
        let made_of = |length: RangeInclusive<usize>, allowed: fn(char) -> bool| {
            length.contains(&input.len()) && input.chars().all(allowed)
        };
        match self {
            Self::Id => made_of(1..=64, is_id_char),
            Self::Ep => input.len() <= 64 && input.split('.').all(is_label),
            Self::Own => made_of(1..=64, |c| c.is_ascii_alphanumeric() || c == '_'),
            Self::Uid => made_of(26..=32, |c| matches!(c, 'a'..='z' | '0'..='9')),
            Self::Pool => made_of(1..=32, is_label_char),
            Self::Hex => made_of(64..=64, |c| matches!(c, 'a'..='f' | '0'..='9')),
            Self::Tgt => input == "ep" || Self::Uid.accepts(input),
        }
    }

    /// What fits, in words.
    pub fn description(self) -> &'static str {
        match self {
            Self::Id => "1 to 64 ASCII letters, digits, '-' or '_'",
            Self::Ep => "up to 64 characters: labels of a-z, 0-9 and inner '-', joined by dots",
            Self::Own => "1 to 64 ASCII letters, digits or '_'",
            Self::Uid => "26 to 32 characters of a-z and 0-9",
            Self::Pool => "1 to 32 characters of a-z, 0-9 and '-'",
            Self::Hex => "64 characters of 0-9 and a-f",
            Self::Tgt => "\"ep\", or 26 to 32 characters of a-z and 0-9",
        }
    }

    /// `input` as it stands in a key, if it fits.
    pub fn encode(self, input: &str) -> Option<String> {
        // Only an endpoint can hold a dot.
        self.accepts(input).then(|| input.replace('.', "_"))
    }

    /// The input that gives a key's `token`, if there is one.
    pub fn decode(self, token: &str) -> Option<String> {
        let input = if self == Self::Ep { token.replace('_', ".") } else { token.to_owned() };
        (self.accepts(&input) && !token.contains('.')).then_some(input)
    }
}

impl fmt::Display for Grammar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// One of the values that tell a kind's records apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Qualifier {
    /// Its name for people. Keys hold only its position.
    pub name: String,
    /// What it may hold.
    pub grammar: Grammar,
}

impl Qualifier {
    /// A qualifier with the given grammar.
    pub fn new(name: impl Into<String>, grammar: Grammar) -> Self {
        Self { name: name.into(), grammar }
    }

    /// A qualifier with the usual grammar, [`Grammar::Id`].
    pub fn id(name: impl Into<String>) -> Self {
        Self::new(name, Grammar::Id)
    }
}

pub(super) fn is_id_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

fn is_label_char(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '-')
}

fn is_label(label: &str) -> bool {
    !label.is_empty() && !label.starts_with('-') && !label.ends_with('-') && label.chars().all(is_label_char)
}
