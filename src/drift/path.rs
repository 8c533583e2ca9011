//! Places in a resource's properties, and the patterns that select them.
//!
//! Both are written `Tags[env].Value`: a dot leads to a key, brackets to a list element. Keys are the user's and may
//! hold dots, so a path is a list of steps and never a string that gets split.

use std::fmt::{self, Write};
use std::str::FromStr;

/// The longest pattern, in bytes.
const MAX_PATTERN_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Key(String),
    /// A list element, by what identifies it where anything does, so that an insertion shifts nothing.
    Item(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path(Vec<Step>);

impl Path {
    pub(crate) fn key(&self, name: &str) -> Self {
        self.then(Step::Key(name.to_owned()))
    }

    pub(crate) fn item(&self, label: &str) -> Self {
        self.then(Step::Item(label.to_owned()))
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The innermost key: the name of the property, or of the list that holds the element.
    pub(crate) fn name(&self) -> &str {
        let name = self.0.iter().rev().find_map(|step| match step {
            Step::Key(name) => Some(name.as_str()),
            Step::Item(_) => None,
        });
        name.unwrap_or_default()
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl FromStr for Path {
    type Err = PatternError;

    fn from_str(written: &str) -> Result<Self, PatternError> {
        let step = |selector| match selector {
            Selector::Key(glob) => Step::Key(glob.0.join("*")),
            Selector::Item(glob) => Step::Item(glob.0.join("*")),
            Selector::AnyStep | Selector::AnyDepth => Step::Key("**".to_owned()),
        };
        // An element may be labelled by its whole content, so a path can be longer than a pattern may be.
        Ok(read_selectors(written)?.into_iter().map(step).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(name) if position == 0 => escape(out, name, ".[]*\\")?,
                Step::Key(name) => out.write_char('.').and_then(|()| escape(out, name, ".[]*\\"))?,
                Step::Item(label) => {
                    out.write_char('[')?;
                    escape(out, label, "]*\\")?;
                    out.write_char(']')?;
                }
            }
        }
        Ok(())
    }
}

fn escape(out: &mut fmt::Formatter<'_>, text: &str, special: &str) -> fmt::Result {
    text.chars().try_for_each(|letter| {
        if special.contains(letter) {
            out.write_char('\\')?;
        }
        out.write_char(letter)
    })
}

/// Whether the written path `inner` is `outer` or lies below it.
pub(crate) fn is_within(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| outer.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Text in which `*` stands for any run of characters. Held as the literal pieces between the stars.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob(Vec<String>);

impl Glob {
    pub(crate) fn new(text: &str) -> Self {
        Self(text.split('*').map(str::to_owned).collect())
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        match self.0.as_slice() {
            [] => false,
            [literal] => literal == text,
            [first, middle @ .., last] => {
                let inner = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
                let after = |rest: &'_ str, piece: &str| rest.find(piece).map(|at| at + piece.len());
                inner
                    .and_then(|inner| middle.iter().try_fold(inner, |rest, piece| rest.get(after(rest, piece)?..)))
                    .is_some()
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Selector {
    Key(Glob),
    Item(Glob),
    /// A schema's `*`, which stands for a list's elements and a map's entries alike.
    AnyStep,
    /// `**`: any number of steps, or none.
    AnyDepth,
}

impl Selector {
    fn admits(&self, step: &Step) -> bool {
        match (self, step) {
            (Self::Key(glob), Step::Key(text)) | (Self::Item(glob), Step::Item(text)) => glob.matches(text),
            (Self::AnyStep | Self::AnyDepth, _) => true,
            _ => false,
        }
    }
}

/// A path with wildcards: `*` within a key or a label, `**` for any number of steps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pattern(Vec<Selector>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("it is longer than {MAX_PATTERN_BYTES} bytes")]
    TooLong,
    #[error("it has an empty key; write keys between single dots, as in Tags[env].Value")]
    EmptyKey,
    #[error("it has a [ that is never closed")]
    Unclosed,
    #[error("it has {0:?} where a dot or a [ should be; put a backslash before one that is part of a key")]
    Unexpected(char),
    #[error("it ends in a backslash")]
    DanglingEscape,
}

impl Pattern {
    /// From the steps of a registry schema's pointer, in which only a lone `*` is special.
    pub(crate) fn from_schema<'a>(steps: impl IntoIterator<Item = &'a str>) -> Self {
        let selector =
            |step: &str| if step == "*" { Selector::AnyStep } else { Selector::Key(Glob(vec![step.into()])) };
        Self(steps.into_iter().map(selector).collect())
    }

    /// This pattern, one literal key deeper.
    pub(crate) fn key(&self, name: &str) -> Self {
        Self(self.0.iter().cloned().chain([Selector::Key(Glob(vec![name.to_owned()]))]).collect())
    }

    pub(crate) fn matches(&self, path: &Path) -> bool {
        self.consumes(path.steps(), false)
    }

    /// Whether the pattern matches the path or something that holds it.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.consumes(path.steps(), true)
    }

    /// Backtracks only to the latest `**`, which keeps a pattern full of them quadratic at worst.
    fn consumes(&self, steps: &[Step], prefix_is_enough: bool) -> bool {
        let (mut selector, mut step, mut retry) = (0, 0, None);
        loop {
            match (self.0.get(selector), steps.get(step)) {
                (None, None) => return true,
                (None, Some(_)) if prefix_is_enough => return true,
                (Some(Selector::AnyDepth), _) => {
                    selector += 1;
                    retry = Some((selector, step + 1));
                }
                (Some(wanted), Some(found)) if wanted.admits(found) => (selector, step) = (selector + 1, step + 1),
                _ => match retry {
                    Some((after, next)) if next <= steps.len() => {
                        (selector, step, retry) = (after, next, Some((after, next + 1)));
                    }
                    _ => return false,
                },
            }
        }
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        read_selectors(text).map(Self)
    }
}

fn read_selectors(text: &str) -> Result<Vec<Selector>, PatternError> {
    let mut letters = text.chars();
    let mut selectors = Vec::new();
    loop {
        let (key, mut end) = read_glob(&mut letters, ".[]")?;
        selectors.push(match key.0.as_slice() {
            [only] if only.is_empty() => return Err(PatternError::EmptyKey),
            _ if key == Glob::new("**") => Selector::AnyDepth,
            _ => Selector::Key(key),
        });
        while end == Some('[') {
            let (label, close) = read_glob(&mut letters, "]")?;
            close.ok_or(PatternError::Unclosed)?;
            selectors.push(Selector::Item(label));
            end = letters.next();
        }
        match end {
            None => return Ok(selectors),
            Some('.') => {}
            Some(other) => return Err(PatternError::Unexpected(other)),
        }
    }
}

/// Reads up to the first unescaped character of `stops`, and says which it was.
fn read_glob(letters: &mut std::str::Chars<'_>, stops: &str) -> Result<(Glob, Option<char>), PatternError> {
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    let end = loop {
        match letters.next() {
            Some('\\') => piece.push(letters.next().ok_or(PatternError::DanglingEscape)?),
            Some('*') => pieces.push(std::mem::take(&mut piece)),
            Some(letter) if !stops.contains(letter) => piece.push(letter),
            end => break end,
        }
    };
    pieces.push(piece);
    Ok((Glob(pieces), end))
}

/// Several patterns, of which any may match.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Patterns(Vec<Pattern>);

impl Patterns {
    pub(crate) fn matches(&self, path: &Path) -> bool {
        self.0.iter().any(|pattern| pattern.matches(path))
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|pattern| pattern.covers(path))
    }
}

impl FromIterator<Pattern> for Patterns {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Self {
        Self(patterns.into_iter().collect())
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = PatternError;

    fn try_from(texts: Vec<String>) -> Result<Self, PatternError> {
        texts.iter().map(|text| text.parse()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tag_value() -> Path {
        Path::default().key("Tags").item("cost.centre").key("Value")
    }

    #[test]
    fn wildcards_select_keys_labels_and_depths() {
        for (pattern, matches, covers) in [
            ("Tags[cost.centre].Value", true, true),
            ("Tags[cost*].V*e", true, true),
            ("**.Value", true, true),
            ("**.Tags.**", true, true),
            ("Tags[*]", false, true),
            ("Tags", false, true),
            ("Tags.*.Value", false, false),
            ("Tag", false, false),
            ("Tags[*].Value.More", false, false),
        ] {
            let parsed: Pattern = pattern.parse().unwrap();
            assert_eq!((parsed.matches(&tag_value()), parsed.covers(&tag_value())), (matches, covers), "{pattern}");
        }
    }

    #[test]
    fn a_written_path_is_a_pattern_for_itself_alone() {
        let path = Path::default().key("Variables").key("a.b*").item("x]*\\");
        let pattern: Pattern = path.to_string().parse().unwrap();
        assert!(pattern.matches(&path));
        assert_eq!(path.to_string().parse(), Ok(path));
        assert!(!pattern.matches(&Path::default().key("Variables").key("a.bc").item("x]*\\")));
    }

    #[test]
    fn a_path_that_is_too_long_for_a_pattern_still_reads_back() {
        let path = Path::default().key("Statement").item(&"x".repeat(MAX_PATTERN_BYTES));
        assert_eq!(path.to_string().parse(), Ok(path));
    }

    #[test]
    fn a_malformed_pattern_says_what_is_wrong() {
        for (pattern, error) in [
            ("", PatternError::EmptyKey),
            ("A..B", PatternError::EmptyKey),
            ("Tags[env", PatternError::Unclosed),
            ("Tags[env]Value", PatternError::Unexpected('V')),
            ("A\\", PatternError::DanglingEscape),
            (&"A".repeat(2000), PatternError::TooLong),
        ] {
            assert_eq!(pattern.parse::<Pattern>(), Err(error), "{pattern}");
        }
    }

    #[test]
    fn the_two_ends_of_a_glob_do_not_overlap() {
        assert!(Glob::new("ab*ba").matches("abba"));
        assert!(!Glob::new("ab*ba").matches("aba"));
    }

    #[test]
    fn a_longer_name_is_not_within_a_shorter_one() {
        assert!(is_within("Tags[a].Value", "Tags"));
        assert!(!is_within("TagsMore", "Tags"));
    }
}
