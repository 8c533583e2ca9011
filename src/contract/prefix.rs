use std::fmt;

use super::{Form, KeyError, Kind, RecordKey};

/// The records of a kind that share their first qualifiers, such as all the thermostats of one site.
///
/// ```
/// # use splitkey::contract::{KeyPrefix, Kind};
/// let kind = Kind::split("com.example.thermostat", &["site", "device"])?;
/// let berlin = KeyPrefix::new(&kind, &["berlin"])?;
/// assert_eq!(berlin.as_str(), "com_example_thermostat.berlin");
/// assert!(berlin.contains(&kind.key(&["berlin", "lobby"])?));
/// assert!(!berlin.contains(&kind.key(&["berlin-east", "lobby"])?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPrefix {
    text: String,
    form: Form,
    /// How many of the kind's qualifiers follow the prefix.
    open_qualifiers: usize,
}

impl KeyPrefix {
    /// The prefix with these first qualifiers. With none it covers the whole kind, and with all of them one record.
    ///
    /// # Errors
    /// If there are more values than the kind has qualifiers, or one does not fit its grammar.
    pub fn new(kind: &Kind, values: &[impl AsRef<str>]) -> Result<Self, KeyError> {
        let open_qualifiers = kind.qualifiers().len().checked_sub(values.len());
        let open_qualifiers = open_qualifiers.ok_or_else(|| kind.wrong_arity(values.len()))?;
        Ok(Self { text: kind.join(values)?.to_string(), form: kind.form(), open_qualifiers })
    }

    /// The prefix that covers every record of a kind.
    pub(crate) fn of_kind(kind: &Kind) -> Self {
        Self { text: kind.token().to_owned(), form: kind.form(), open_qualifiers: kind.qualifiers().len() }
    }

    /// The prefix that covers one record.
    pub(crate) fn of_key(key: &RecordKey) -> Self {
        Self { text: key.to_string(), form: key.form(), open_qualifiers: 0 }
    }

    /// Reads a prefix as it stands in the kind's keys, or returns `None` if no key of the kind can start with it.
    pub(crate) fn parse(kind: &Kind, text: &str) -> Option<Self> {
        let tokens = kind.qualifiers().iter().zip(text.split('.').skip(1));
        let values = tokens.map(|(qualifier, token)| qualifier.grammar.decode(token)).collect::<Option<Vec<_>>>()?;
        Self::new(kind, &values).ok().filter(|prefix| prefix.text == text)
    }

    /// The kind's token and the first qualifiers, joined by dots.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the record is under this prefix.
    pub fn contains(&self, key: &RecordKey) -> bool {
        let rest = key.base().strip_prefix(&self.text).filter(|rest| rest.is_empty() || rest.starts_with('.'));
        key.form() == self.form && rest.is_some_and(|rest| rest.matches('.').count() == self.open_qualifiers)
    }

    /// Whether the prefix is a whole base key, and so covers one record.
    pub(crate) fn is_whole_key(&self) -> bool {
        self.open_qualifiers == 0
    }

    /// The pattern that matches the base of every key under the prefix.
    pub(crate) fn base_pattern(&self) -> String {
        format!("{}{}", self.text, ".*".repeat(self.open_qualifiers))
    }

    /// The narrowest pattern that matches every part of every record under the prefix.
    pub(crate) fn pattern(&self) -> String {
        match self.form {
            Form::Split => format!("{}.*", self.base_pattern()),
            Form::Atomic => self.base_pattern(),
        }
    }
}

impl fmt::Display for KeyPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
