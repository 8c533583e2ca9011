//! Which revision of a Fleet a key holds. Its headers and its Record's status both say so, in one format:
//!
//! ```text
//! <fleet>/<digest>/<attempt>[/<step>[/failing]]
//! ```

use std::fmt;
use std::sync::Arc;

use super::digest::Digest;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct HeldRevision {
    /// The Fleet's name, in the Record's namespace.
    pub(crate) fleet: Arc<str>,
    pub(crate) digest: Digest,
    /// The Fleet's attempt at a rollout that brought it.
    pub(crate) attempt: i64,
    /// `None` if the member got the revision at once, as one that joins does.
    pub(crate) turn: Option<Turn>,
}

/// A member's place in a rollout.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Turn {
    pub(crate) step: usize,
    /// The member was failing before, so that its failure says nothing of this revision.
    pub(crate) was_failing: bool,
}

impl HeldRevision {
    /// Parts that a later release adds at the end are ignored.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('/');
        let (fleet, digest, attempt) = (parts.next()?.into(), parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let step = parts.next().and_then(|step| step.parse().ok());
        let turn = step.map(|step| Turn { step, was_failing: parts.next() == Some("failing") });
        Some(Self { fleet, digest, attempt, turn })
    }
}

impl fmt::Display for HeldRevision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.fleet, self.digest, self.attempt)?;
        let Some(Turn { step, was_failing }) = self.turn else { return Ok(()) };
        write!(f, "/{step}{}", if was_failing { "/failing" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_reads_back_as_it_was_written() {
        for (end, turn) in [("", None), ("/2", Some((2, false))), ("/0/failing", Some((0, true)))] {
            let text = format!("kiosks/{}/1798600000000{end}", "ab".repeat(16));
            let held = HeldRevision::parse(&text).unwrap();
            assert_eq!((held.attempt, held.turn.map(|turn| (turn.step, turn.was_failing))), (1_798_600_000_000, turn));
            assert_eq!(held.to_string(), text);
        }
    }
}
