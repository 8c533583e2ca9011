use std::collections::BTreeMap;

use super::{Kind, KindError, Part, RecordKey, core_kinds};

/// The kinds that a process knows. A bucket stores nothing about them, so each client registers its own.
///
/// ```
/// use splitkey::contract::{Kind, Part, Registry};
///
/// let mut registry = Registry::core();
/// assert!(registry.parse("com_example_door.3.status").is_none());
///
/// registry.register(Kind::split("com.example.door", &["floor"])?)?;
/// let parsed = registry.parse("com_example_door.3.status").unwrap();
/// assert_eq!((parsed.kind.name(), parsed.qualifiers, parsed.part), ("com.example.door", vec!["3"], Part::Status));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Registry {
    by_token: BTreeMap<String, Vec<Kind>>,
}

/// A key that has the shape of a known kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParsedKey<'a> {
    /// The first kind that matched.
    pub kind: &'a Kind,
    /// The qualifiers as they stand in the key, unchecked.
    pub qualifiers: Vec<&'a str>,
    /// Which of the record's keys this is.
    pub part: Part,
}

impl Registry {
    /// A registry of the contract's own kinds.
    pub fn core() -> Self {
        let mut by_token = BTreeMap::<_, Vec<_>>::new();
        for kind in core_kinds::all() {
            by_token.entry(kind.token().to_owned()).or_default().push(kind);
        }
        Self { by_token }
    }

    /// Adds a kind. One token may have several grammars, which differ in form or in their number of qualifiers.
    ///
    /// # Errors
    /// If the token already has such a grammar.
    pub fn register(&mut self, kind: Kind) -> Result<(), KindError> {
        let shape = |kind: &Kind| (kind.form(), kind.qualifiers().len());
        let grammars = self.by_token.entry(kind.token().to_owned()).or_default();
        if grammars.iter().any(|known| shape(known) == shape(&kind)) {
            return Err(KindError::Registered(kind.name().to_owned()));
        }
        grammars.push(kind);
        Ok(())
    }

    /// Every kind, ordered by token.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.by_token.values().flatten()
    }

    /// The kinds with this token, in the order of their registration.
    pub fn grammars(&self, token: &str) -> &[Kind] {
        self.by_token.get(token).map_or(&[], Vec::as_slice)
    }

    /// Takes a key apart by its shape alone. A key that gives `None` must not be acted on.
    pub fn parse<'a>(&'a self, key: &'a str) -> Option<ParsedKey<'a>> {
        self.grammars(key.split('.').next()?).iter().find_map(|kind| ParsedKey::of(kind, key))
    }

    /// Whether a caller may be granted reads of some grammar of this token.
    pub fn caller_readable(&self, token: &str) -> bool {
        self.grammars(token).iter().any(|kind| !kind.is_authority())
    }
}

impl<'a> ParsedKey<'a> {
    /// Takes a key apart by the shape of one kind.
    pub fn of(kind: &'a Kind, key: &'a str) -> Option<Self> {
        kind.shape_of(key).map(|(qualifiers, part)| Self { kind, qualifiers, part })
    }

    /// The qualifiers as [`Kind::key`] takes them, or `None` if one does not fit its grammar.
    pub fn values(&self) -> Option<Vec<String>> {
        let grammars = self.kind.qualifiers().iter().map(|qualifier| qualifier.grammar);
        grammars.zip(&self.qualifiers).map(|(grammar, token)| grammar.decode(token)).collect()
    }

    /// The record that the key belongs to, or `None` if a qualifier does not fit its grammar.
    pub fn record(&self) -> Option<RecordKey> {
        self.kind.key(&self.values()?).ok()
    }
}
