//! Notices that a typed object's spec has changed though nobody edited it.
//!
//! The API server prunes and defaults an object by its CRD at every read, and stores the result at any write. So a CRD
//! that is edited by hand changes the spec of its objects, and leaves their `metadata.generation` alone.

use std::fmt;

use crate::api::{Problem, Reason};
use crate::lifecycle::Digest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fingerprint {
    /// Of the CRD's spec, as splitkey wrote it.
    crd: Digest,
    /// Of the object's spec, as it was just read.
    spec: Digest,
    /// Of the spec that this generation was first seen with. `None` if it was written under a hand-edited CRD.
    trusted: Option<Digest>,
}

/// What an earlier reading of the same generation established.
#[derive(Clone, Copy)]
pub(crate) struct Earlier {
    crd: Digest,
    trusted: Option<Digest>,
    was_altered: bool,
}

impl Earlier {
    /// Reads `status.specFingerprint`.
    pub(crate) fn parse(stored: &str, was_altered: bool) -> Option<Self> {
        let (crd, trusted) = stored.split_once('/')?;
        Some(Self { crd: crd.parse().ok()?, trusted: trusted.parse().ok(), was_altered })
    }
}

impl From<Fingerprint> for Earlier {
    fn from(earlier: Fingerprint) -> Self {
        Self { crd: earlier.crd, trusted: earlier.trusted, was_altered: earlier.check().is_err() }
    }
}

impl Fingerprint {
    pub(crate) fn new(crd: Digest, spec: Digest, trusted: bool) -> Self {
        Self { crd, spec, trusted: trusted.then_some(spec) }
    }

    /// Takes over the trusted spec. A CRD that splitkey itself has changed since, by a forced schema edit or an upgrade,
    /// may change a spec, but excuses no alteration that was found before.
    pub(crate) fn follow(&mut self, earlier: Earlier) {
        let excused = earlier.crd != self.crd && !earlier.was_altered;
        self.trusted = if excused { Some(self.spec) } else { earlier.trusted };
    }

    pub(crate) fn set_trusted(&mut self, trusted: bool) {
        self.trusted = trusted.then_some(self.spec);
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        if self.trusted == Some(self.spec) {
            return Ok(());
        }
        Err(Problem::new(
            Reason::SpecAltered,
            "its CRD was edited by hand, which may have pruned its spec, so the key stays as it is: apply its manifest \
             again, or if that changes nothing, set suspend and unset it",
        ))
    }
}

/// The form of `status.specFingerprint`.
impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.crd, self.trusted.map_or_else(|| "untrusted".to_owned(), |spec| spec.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether the last of these readings of one generation, each a CRD and a spec, is trusted.
    fn is_trusted(readings: &[(u8, u8)]) -> bool {
        let read = |(crd, spec): &(u8, u8)| Fingerprint::new(Digest::of(&json!(crd)), Digest::of(&json!(spec)), true);
        let last = readings.iter().map(read).reduce(|earlier, mut next| {
            next.follow(Earlier::parse(&earlier.to_string(), earlier.check().is_err()).unwrap());
            next
        });
        last.unwrap().check().is_ok()
    }

    #[test]
    fn only_splitkeys_own_change_of_the_crd_may_change_a_spec() {
        assert!(is_trusted(&[(1, 1), (1, 1)]));
        assert!(is_trusted(&[(1, 1), (2, 2)]));
        assert!(!is_trusted(&[(1, 1), (1, 2)]));
        assert!(!is_trusted(&[(1, 1), (1, 2), (2, 2)]));
        assert!(is_trusted(&[(1, 1), (1, 2), (1, 1)]), "a field that was hidden, and never lost, is back");
    }
}
