//! Why a value is refused, and how much work may go into finding out.

use std::cell::Cell;
use std::fmt::{self, Display};

/// The API server's budget for the rules of one object is as many units, of about the same size.
const STEPS: usize = 10_000_000;
const MAX_QUOTED_CHARS: usize = 200;

/// A place in a value. It is shown as a JSON pointer.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Member(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl Path<'_> {
    pub(super) fn misfit(&self, why: impl Display) -> Misfit {
        Misfit { path: self.to_string(), why: why.to_string() }
    }

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Root => 0,
            Self::Member(parent, _) | Self::Item(parent, _) => parent.depth() + 1,
        }
    }
}

impl Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Member(parent, name) => write!(out, "{parent}/{}", pointer_token(&excerpt(name))),
            Self::Item(parent, index) => write!(out, "{parent}/{index}"),
        }
    }
}

pub(super) fn pointer_token(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// The start of a user's text, on one line, for a message.
pub(super) fn excerpt(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
    if chars.next().is_some() { start + "..." } else { start }
}

/// A path and the rule that it breaks. It never holds the value, which may be a secret.
pub(super) struct Misfit {
    pub(super) path: String,
    why: String,
}

impl Display for Misfit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", if self.path.is_empty() { "it" } else { &self.path }, self.why)
    }
}

/// The steps left for one value. References and rules can make a small schema take exponential time.
pub(super) struct Budget(Cell<usize>);

pub(super) struct OverBudget;

impl Budget {
    pub(super) fn new() -> Self {
        Self(Cell::new(STEPS))
    }

    /// Once it has failed, it fails every time.
    pub(super) fn spend(&self, steps: usize) -> Result<(), OverBudget> {
        self.0.set(self.0.get().saturating_sub(steps));
        if self.0.get() == 0 { Err(OverBudget) } else { Ok(()) }
    }

    pub(super) fn exhaust(&self) -> OverBudget {
        self.0.set(0);
        OverBudget
    }
}

impl From<OverBudget> for Misfit {
    fn from(OverBudget: OverBudget) -> Self {
        Path::Root.misfit("takes too much work to check: make it smaller, or simplify the schema and its rules")
    }
}
