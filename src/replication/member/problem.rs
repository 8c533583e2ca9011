//! Why an object in this cluster is not, or not yet, what the group has.

use std::fmt;
use std::time::Duration;

use crate::replication::protocol::{BadOnDelete, Fingerprint, Path, Provenance, Reason, Unreadable};

/// How long the losing side of a conflict is kept.
pub(crate) const KEEP_CONFLICTS_FOR: Duration = Duration::from_hours(7 * 24);

/// Why a change made in this cluster is not the group's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub(crate) reason: Reason,
    /// The version that took its place.
    pub(crate) winner: Option<Provenance>,
    /// The object in which to keep what the change had made.
    pub(crate) kept_in: Option<Path>,
}

impl Refusal {
    /// For a change that stays as the user left it.
    pub(super) fn new(reason: Reason) -> Self {
        Self { reason, winner: None, kept_in: None }
    }

    /// For a change that `winner` replaces.
    pub(super) fn in_favour_of(reason: Reason, winner: &Provenance) -> Self {
        Self { reason, winner: Some(winner.clone()), kept_in: None }
    }

    /// The same, with the losing content kept under a name that a second attempt arrives at too.
    pub(super) fn keeping(self, path: &Path, losing: Fingerprint) -> Self {
        let revision = self.winner.as_ref().map_or(0, |winner| winner.version.revision);
        let start = format!("{:.200}", path.name());
        let name =
            format!("{}-conflict-{revision}-{}", start.trim_end_matches(['.', '-']), hex::encode(losing.prefix::<3>()));
        Self { kept_in: Path::new(path.kind(), &name).ok(), ..self }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.reason {
            Reason::Conflict => "another member changed the object at the same time",
            Reason::ReadOnly => "this member is read-only; make the change on another",
            Reason::NotSource => "only the member that splitkey.dev/source names may change the object",
            Reason::Forbidden => "tokens, Helm releases, member keys and NATS credentials never replicate",
            Reason::OverLimit => "the group is full, or the object too large",
            Reason::Outdated => "the master could not use the proposal",
        };
        write!(f, "{}: {cause}", self.reason.label())?;
        if let Some(kept_in) = &self.kept_in {
            write!(f, "; {kept_in} keeps this cluster's version for {} days", KEEP_CONFLICTS_FOR.as_secs() / 86_400)?;
        }
        self.winner.as_ref().map_or(Ok(()), |Provenance { version, origin, .. }| {
            write!(f, "; the change made here gave way to revision {} from {origin}", version.revision)
        })
    }
}

/// Why a name in this cluster does not hold what the group has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    /// An object without the label has the name.
    NotOwned,
    /// The group no longer lists the object, and may have deleted it while this member was away.
    HeldAside,
    /// The bucket has lost the latest version, and this member cannot put it back.
    Lost,
    Unreadable(Unreadable),
    /// This member's policy bars the group's version.
    Barred(Reason),
    /// The object is as the user left it, and not replicated.
    Refused(Refusal),
    /// The object replicates, but this annotation on it does nothing.
    Ignored(BadOnDelete),
    /// The API server would not take a write.
    WriteFailed(String),
}
