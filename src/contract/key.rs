use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Grammar;
use super::grammar::is_id_char;

/// The longest base key. With its bucket and an inbox it must fit the 4,096 bytes that a server allows a protocol
/// line, as a longer line costs the whole connection.
const MAX_LENGTH: usize = 2048;

/// How many keys a record takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// Two, `<base>.spec` and `<base>.status`, each with its own writer and revision.
    Split,
    /// One, `<base>`.
    Atomic,
}

impl Form {
    /// The parts of a record of this form, in the order in which they are created.
    pub fn parts(self) -> &'static [Part] {
        match self {
            Self::Split => &[Part::Spec, Part::Status],
            Self::Atomic => &[Part::Atomic],
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Split => "split",
            Self::Atomic => "atomic",
        })
    }
}

/// One key of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The desired state of a split record.
    Spec,
    /// The answer to it.
    Status,
    /// The only key of an atomic record.
    Atomic,
}

impl Part {
    /// What follows the base in this part's key.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Spec => ".spec",
            Self::Status => ".status",
            Self::Atomic => "",
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spec => "spec",
            Self::Status => "status",
            Self::Atomic => "atomic",
        })
    }
}

/// Why no key could be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// A qualifier does not fit its grammar.
    #[error("qualifier {name} is {value:?}, but takes {}", grammar.description())]
    Token {
        /// The qualifier's name.
        name: String,
        /// What was given.
        value: String,
        /// What it should have fitted.
        grammar: Grammar,
    },
    /// There are too many or too few qualifiers.
    #[error("{kind} takes the qualifiers [{}], but got {given}", expected.join(", "))]
    Arity {
        /// The kind's name.
        kind: String,
        /// The names of its qualifiers.
        expected: Vec<String>,
        /// How many were given.
        given: usize,
    },
    /// The part belongs to the other form.
    #[error("{key} is {form}, so it has no {part} key")]
    Form {
        /// The base key.
        key: String,
        /// Its form.
        form: Form,
        /// The part that was asked for.
        part: Part,
    },
    /// The text is no key of any kind.
    #[error("{0:?} is not a key: use ASCII letters, digits, '-' and '_' between dots, {MAX_LENGTH} bytes at most")]
    Malformed(String),
}

/// The name of one record: its kind's token and its qualifiers, joined by dots. It holds no wildcard.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKey {
    base: Arc<str>,
    form: Form,
}

impl RecordKey {
    /// Takes back a key that was kept as text, without asking whether any kind has it. To build one, use
    /// [`Kind::key`](super::Kind::key).
    ///
    /// # Errors
    /// If `base` is too long, or has an empty token or a character that no grammar allows.
    pub fn from_base(base: &str, form: Form) -> Result<Self, KeyError> {
        if base.len() <= MAX_LENGTH && base.split('.').all(|token| !token.is_empty() && token.chars().all(is_id_char)) {
            Ok(Self { base: base.into(), form })
        } else {
            Err(KeyError::Malformed(base.to_owned()))
        }
    }

    /// The key without `.spec` or `.status`.
    pub fn base(&self) -> &str {
        &self.base
    }

    /// Whether the record is split or atomic.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The key that holds the desired state: `<base>.spec`, or the base itself if the record is atomic.
    pub fn spec(&self) -> String {
        match self.form {
            Form::Split => self.with_suffix(Part::Spec),
            Form::Atomic => self.with_suffix(Part::Atomic),
        }
    }

    /// The key that holds the answer, which only a split record has.
    pub fn status(&self) -> Option<String> {
        self.part(Part::Status).ok()
    }

    /// The key of one part.
    ///
    /// # Errors
    /// If the part belongs to the other form.
    pub fn part(&self, part: Part) -> Result<String, KeyError> {
        if self.form.parts().contains(&part) {
            Ok(self.with_suffix(part))
        } else {
            Err(KeyError::Form { key: self.to_string(), form: self.form, part })
        }
    }

    /// Which part of this record `key` is, if any.
    pub fn part_of(&self, key: &str) -> Option<Part> {
        let suffix = key.strip_prefix(self.base())?;
        self.form.parts().iter().copied().find(|part| part.suffix() == suffix)
    }

    /// The narrowest pattern that matches every part.
    pub fn pattern(&self) -> String {
        match self.form {
            Form::Split => format!("{self}.*"),
            Form::Atomic => self.to_string(),
        }
    }

    fn with_suffix(&self, part: Part) -> String {
        [self.base(), part.suffix()].concat()
    }
}

impl fmt::Display for RecordKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.base)
    }
}
