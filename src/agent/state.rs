//! What the agent keeps across a restart. These types are the stored format: changing them needs a new [`VERSION`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::contract::Revision;
use crate::trust::ArtifactId;

pub(super) const VERSION: u32 = 1;

// What the state directory holds besides `state.json`.
pub(super) const COPIES: &str = "files";
pub(super) const COUNTERS: &str = "counters";
pub(super) const DOWNLOADS: &str = "downloads";
pub(super) const IDENTITY: &str = "identity";
pub(super) const LOGIN: &str = "login.json";
pub(super) const SECRETS: &str = "secrets.sealed";
pub(super) const OWN_FILES: [&str; 6] = [COPIES, COUNTERS, DOWNLOADS, IDENTITY, LOGIN, SECRETS];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    /// Whether a spec has arrived since the last deletion, so that there is something to tear down.
    pub(super) active: bool,
    /// The files of the last change that passed its check and was confirmed.
    pub(super) good: Option<FileSet>,
    /// The good files before those. A Fleet may go back to them, so their artifacts are kept.
    #[serde(default, skip_serializing_if = "FileSet::is_empty")]
    pub(super) earlier: FileSet,
    pub(super) change: Option<Change>,
    pub(super) failure: Option<Failure>,
    /// The latest time seen at each `once` pointer. A pointer that is not listed has had no first contact.
    pub(super) once: BTreeMap<String, Option<Time>>,
    /// Whether the last comparison found local changes.
    pub(super) just_restored: bool,
    /// How many more times `teardown` may be started. Zero when none is due.
    pub(super) teardown_attempts: u8,
}

impl State {
    /// Drops the paths that are no longer configured, so that they are never written again.
    pub(super) fn retain_paths(&mut self, is_configured: impl Fn(&Path) -> bool) {
        let changing = self.change.iter_mut().flat_map(|change| [&mut change.files, &mut change.previous]);
        for files in self.good.iter_mut().chain(changing) {
            files.retain(|path, _| is_configured(path));
        }
    }
}

/// A change of files that is neither confirmed nor rolled back yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) spec: SpecId,
    pub(super) files: FileSet,
    /// What a rollback restores.
    pub(super) previous: FileSet,
    pub(super) phase: Phase,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Phase {
    /// Every file is staged, and some may be in place.
    Swapping,
    /// The files are in place and `apply` was started.
    Verifying(Waited),
    /// Some of the previous files may be back.
    RollingBack { error: String },
}

/// The time that a change has used up. It is stored, so that a device that keeps restarting still rolls back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Waited {
    pub(super) for_check: Duration,
    pub(super) for_link: Duration,
}

/// A failure that is the answer for as long as its spec stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failure {
    pub(super) spec: SpecId,
    pub(super) error: String,
    pub(super) rolled_back: bool,
}

/// Names a spec. The revision alone would not, since a replaced bucket counts from 1 again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SpecId {
    pub(super) revision: Revision,
    pub(super) digest: Digest,
}

impl SpecId {
    pub(super) fn new(revision: Revision, value: &[u8]) -> Self {
        Self { revision, digest: Digest::of(value) }
    }
}

pub(super) type FileSet = BTreeMap<PathBuf, Entry>;

/// What a path holds. Only what was there before the agent can be absent or a symlink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Entry {
    Absent,
    Symlink(PathBuf),
    File { digest: Digest, access: Access },
}

/// A file's permissions. An owner or group of `None` is whichever a new file gets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Access {
    pub(super) mode: u32,
    pub(super) owner: Option<u32>,
    pub(super) group: Option<u32>,
}

impl Access {
    pub(super) const PRIVATE: Self = Self { mode: 0o600, owner: None, group: None };
}

/// A SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Digest(#[serde(with = "hex")] [u8; 32]);

impl Digest {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(<Sha256 as sha2::Digest>::digest(bytes).into())
    }

    pub(super) fn to_hex(self) -> String {
        hex::encode(self.0)
    }
}

impl From<ArtifactId> for Digest {
    fn from(id: ArtifactId) -> Self {
        Self(id.0)
    }
}

/// An RFC 3339 time, as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Time(String);

impl Time {
    pub(super) fn parse(text: &str) -> Option<Self> {
        Some(Self(text.to_owned())).filter(|time| time.instant().is_some())
    }

    pub(super) fn is_later_than(&self, other: Option<&Self>) -> bool {
        self.instant() > other.and_then(Self::instant)
    }

    fn instant(&self) -> Option<impl Ord + use<>> {
        async_nats::datetime::parse_rfc3339(&self.0).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_compared_as_instants() {
        let later = |a, b| Time::parse(a).unwrap().is_later_than(Time::parse(b).as_ref());
        assert!(later("2026-03-01T10:00:00Z", "2026-03-01T10:30:00+01:00"));
        assert!(later("2026-03-01T10:00:00.001Z", "2026-03-01T10:00:00Z"));
        assert!(!later("2026-03-01T11:00:00+01:00", "2026-03-01T10:00:00Z"));
        assert_eq!(Time::parse("2026-03-01"), None);
    }
}
