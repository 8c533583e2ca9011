use super::{Form, Grammar, KeyError, Part, Qualifier, RecordKey};

/// What may happen to a key once it exists. The broker cannot tell these writes apart, so writers enforce the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteRule {
    /// Nothing: it is written once.
    CreateOnly,
    /// It may be deleted, which closes it for good, but never updated.
    CreateThenDelete,
    /// It may be updated, but never deleted.
    NeverDeleted,
    /// It may be updated, or deleted, which closes it for good.
    Deletable,
    /// It may be updated or deleted, and an update pinned to its tombstone brings it back.
    Revivable,
}

impl WriteRule {
    /// Whether a value may be replaced.
    pub fn allows_update(self) -> bool {
        matches!(self, Self::NeverDeleted | Self::Deletable | Self::Revivable)
    }

    /// Whether a value may be deleted.
    pub fn allows_delete(self) -> bool {
        matches!(self, Self::CreateThenDelete | Self::Deletable | Self::Revivable)
    }

    /// Whether a tombstone may be written over.
    pub fn allows_revival(self) -> bool {
        self == Self::Revivable
    }
}

/// Who holds the right to publish to a kind's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mediation {
    /// One trusted writer, which the records' owners ask.
    Mediated,
    /// Each record's owner, so readers must expect bad content.
    Direct,
}

/// Why a kind could not be defined or registered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KindError {
    /// The name is not in reverse-DNS form.
    #[error("{0:?} is not a kind's name, which takes {rule}", rule = Grammar::Ep.description())]
    Name(String),
    /// The name has one label.
    #[error("names of one label, like {0:?}, are kept for core kinds: use one like com.example.{0}")]
    Reserved(String),
    /// Two qualifiers share a name.
    #[error("two qualifiers are named {0:?}")]
    RepeatedQualifier(String),
    /// The registry has a kind with the same token, form and number of qualifiers.
    #[error("{0} is already registered with this form and number of qualifiers")]
    Registered(String),
}

/// A key grammar, with the rules for writing its keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    name: String,
    token: String,
    form: Form,
    qualifiers: Vec<Qualifier>,
    /// Also serves the one key of an atomic kind.
    spec: Half,
    status: Half,
    mediation: Mediation,
    authority: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Half {
    writer: String,
    rule: WriteRule,
}

impl Kind {
    /// A kind of your own. Until changed, its writers are `operator` and `worker`, it is [`Mediation::Direct`], and its
    /// keys are [`WriteRule::Revivable`].
    ///
    /// # Errors
    /// If `name` is not a reverse-DNS name of two or more labels, or two qualifiers share a name.
    pub fn third_party(
        name: &str,
        form: Form,
        qualifiers: impl IntoIterator<Item = Qualifier>,
    ) -> Result<Self, KindError> {
        if !Grammar::Ep.accepts(name) {
            return Err(KindError::Name(name.to_owned()));
        }
        if !name.contains('.') {
            return Err(KindError::Reserved(name.to_owned()));
        }
        let kind = Self::unchecked(name, form, qualifiers.into_iter().collect());
        let mut seen = std::collections::HashSet::new();
        if let Some(repeated) = kind.qualifiers.iter().find(|qualifier| !seen.insert(&qualifier.name)) {
            return Err(KindError::RepeatedQualifier(repeated.name.clone()));
        }
        Ok(kind)
    }

    /// The usual third-party kind: split, with qualifiers of the grammar [`Grammar::Id`].
    ///
    /// # Errors
    /// As for [`third_party`](Self::third_party).
    pub fn split(name: &str, qualifiers: &[&str]) -> Result<Self, KindError> {
        Self::third_party(name, Form::Split, qualifiers.iter().copied().map(Qualifier::id))
    }

    pub(super) fn unchecked(name: &str, form: Form, qualifiers: Vec<Qualifier>) -> Self {
        let half = |writer: &str| Half { writer: writer.to_owned(), rule: WriteRule::Revivable };
        Self {
            name: name.to_owned(),
            token: name.replace('.', "_"),
            form,
            qualifiers,
            spec: half("operator"),
            status: half("worker"),
            mediation: Mediation::Direct,
            authority: false,
        }
    }

    /// Names the roles that write the two halves. An atomic kind has only the first.
    #[must_use]
    pub fn with_writers(mut self, spec: impl Into<String>, status: impl Into<String>) -> Self {
        self.spec.writer = spec.into();
        self.status.writer = status.into();
        self
    }

    /// Sets who may publish to the keys.
    #[must_use]
    pub fn with_mediation(self, mediation: Mediation) -> Self {
        Self { mediation, ..self }
    }

    /// Sets the write rule of every part.
    #[must_use]
    pub fn with_write_rule(mut self, rule: WriteRule) -> Self {
        self.spec.rule = rule;
        self.with_status_write_rule(rule)
    }

    /// Sets the write rule of the status alone.
    #[must_use]
    pub fn with_status_write_rule(mut self, rule: WriteRule) -> Self {
        self.status.rule = rule;
        self
    }

    pub(super) fn into_authority(self) -> Self {
        Self { authority: true, ..self }
    }

    /// The name for people, such as `com.example.thermostat`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first token of every key, such as `com_example_thermostat`.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Whether records are split or atomic.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The qualifiers, in the order of the key.
    pub fn qualifiers(&self) -> &[Qualifier] {
        &self.qualifiers
    }

    /// The role that writes a part.
    pub fn writer(&self, part: Part) -> &str {
        &self.half(part).writer
    }

    /// What may happen to a part once it exists.
    pub fn write_rule(&self, part: Part) -> WriteRule {
        self.half(part).rule
    }

    /// Who may publish to the keys.
    pub fn mediation(&self) -> Mediation {
        self.mediation
    }

    /// Whether the contract itself defines the kind.
    pub fn is_core(&self) -> bool {
        !self.name.contains('.')
    }

    /// Whether the kind is a step in one of a space's own protocols, which outsiders neither read nor write.
    pub fn is_authority(&self) -> bool {
        self.authority
    }

    /// The key of the record with these qualifiers.
    ///
    /// ```
    /// # use splitkey::contract::Kind;
    /// let kind = Kind::split("com.example.door", &["floor"])?;
    /// assert_eq!(kind.key(&["3"])?.spec(), "com_example_door.3.spec");
    /// assert_eq!(
    ///     kind.key(&["3.5"]).unwrap_err().to_string(),
    ///     r#"qualifier floor is "3.5", but takes 1 to 64 ASCII letters, digits, '-' or '_'"#,
    /// );
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If their number is wrong, or one does not fit its grammar.
    pub fn key(&self, values: &[impl AsRef<str>]) -> Result<RecordKey, KeyError> {
        if values.len() != self.qualifiers.len() {
            return Err(self.wrong_arity(values.len()));
        }
        self.join(values)
    }

    pub(super) fn wrong_arity(&self, given: usize) -> KeyError {
        let expected = self.qualifiers.iter().map(|qualifier| qualifier.name.clone()).collect();
        KeyError::Arity { kind: self.name.clone(), expected, given }
    }

    /// Joins the kind's token and the values of its first qualifiers.
    pub(super) fn join(&self, values: &[impl AsRef<str>]) -> Result<RecordKey, KeyError> {
        let mut tokens = vec![self.token.clone()];
        for (Qualifier { name, grammar }, value) in self.qualifiers.iter().zip(values) {
            let value = value.as_ref();
            let misfit = || KeyError::Token { name: name.clone(), value: value.to_owned(), grammar: *grammar };
            tokens.push(grammar.encode(value).ok_or_else(misfit)?);
        }
        RecordKey::from_base(&tokens.join("."), self.form)
    }

    /// The qualifiers from which [`key`](Self::key) builds `key`, or `None` if it is no key of this kind.
    pub fn qualifiers_of(&self, key: &RecordKey) -> Option<Vec<String>> {
        let tokens = self.tokens_of(key.base()).filter(|_| key.form() == self.form)?;
        self.qualifiers.iter().zip(tokens).map(|(qualifier, token)| qualifier.grammar.decode(token)).collect()
    }

    /// The pattern that matches the base of every key, such as `com_example_thermostat.*.*`.
    pub fn base_pattern(&self) -> String {
        format!("{}{}", self.token, ".*".repeat(self.qualifiers.len()))
    }

    /// The narrowest pattern that matches every part of every record.
    pub fn pattern(&self) -> String {
        match self.form {
            Form::Split => format!("{}.*", self.base_pattern()),
            Form::Atomic => self.base_pattern(),
        }
    }

    /// The qualifiers' tokens and the part, if `key` has this kind's shape.
    pub(super) fn shape_of<'k>(&self, key: &'k str) -> Option<(Vec<&'k str>, Part)> {
        self.form.parts().iter().find_map(|&part| Some((self.tokens_of(key.strip_suffix(part.suffix())?)?, part)))
    }

    fn tokens_of<'k>(&self, base: &'k str) -> Option<Vec<&'k str>> {
        let mut tokens = base.split('.');
        tokens.next().filter(|&first| first == self.token)?;
        Some(tokens.collect::<Vec<_>>()).filter(|rest| rest.len() == self.qualifiers.len())
    }

    fn half(&self, part: Part) -> &Half {
        match part {
            Part::Spec | Part::Atomic => &self.spec,
            Part::Status => &self.status,
        }
    }
}
