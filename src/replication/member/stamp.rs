//! A labelled object in this cluster, and the annotation that relates it to the group's history.
//!
//! The stamp is written in the same request as the content, so comparing the two shows an edit whenever it was made,
//! and the version that it was made on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ledger::PathId;
use super::merge::{self, FieldHashes, Merged};
use crate::replication::protocol::{Content, Fingerprint, HelmRelease, Identity, Path, Provenance, Version};

/// What a member last knew of a copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all_fields = "camelCase")]
pub(crate) enum Stamp {
    /// The copy held this version, and had this fingerprint.
    Synced {
        #[serde(flatten)]
        provenance: Provenance,
        fingerprint: Fingerprint,
        #[serde(default)]
        fields: Option<FieldHashes>,
    },
    /// The copy held an edit of `base`, which the member proposed when it had got to `as_of`.
    Proposed {
        base: Version,
        as_of: Version,
        #[serde(default)]
        fields: Option<FieldHashes>,
    },
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// A stamp that was copied along to another name or group means nothing there.
    object: PathId,
    #[serde(flatten)]
    stamp: Stamp,
}

impl Stamp {
    const FORMAT: u32 = 1;

    /// The version that any edit of the copy was made on.
    pub(super) fn base(&self) -> Version {
        match self {
            Self::Synced { provenance, .. } => provenance.version,
            Self::Proposed { base, .. } => *base,
        }
    }

    /// The fields of [`base`](Self::base). Release 0.1 does not record them.
    pub(super) fn fields(&self) -> Option<&FieldHashes> {
        let (Self::Synced { fields, .. } | Self::Proposed { fields, .. }) = self;
        fields.as_ref()
    }

    /// A version at which the object was known not to be deleted.
    pub(super) fn as_of(&self) -> Version {
        match self {
            Self::Synced { provenance, .. } => provenance.version,
            Self::Proposed { as_of, .. } => *as_of,
        }
    }
}

/// Reads and writes the stamps of one member.
#[derive(Clone)]
pub(crate) struct Stamper {
    pub(crate) group: String,
    pub(crate) identity: Identity,
}

impl Stamper {
    pub(crate) fn fingerprint(&self, path: &Path, content: &Content) -> Fingerprint {
        self.identity.fingerprint(&self.name(path), &content.canonical())
    }

    /// The stamp of a copy that holds `content` as this version.
    pub(crate) fn synced(&self, path: &Path, provenance: &Provenance, content: &Content) -> Stamp {
        let (fingerprint, fields) = (self.fingerprint(path, content), Some(self.fields(path, content)));
        Stamp::Synced { provenance: provenance.clone(), fingerprint, fields }
    }

    pub(super) fn fields(&self, path: &Path, content: &Content) -> FieldHashes {
        FieldHashes::of(content, &self.field_hasher(path))
    }

    pub(super) fn merge(&self, path: &Path, base: &FieldHashes, ours: &Content, theirs: &Content) -> Merged {
        merge::merge(base, ours, theirs, &self.field_hasher(path))
    }

    pub(super) fn unedited_metadata(&self, path: &Path, base: &FieldHashes, content: &Content) -> Content {
        base.unchanged_metadata(content, &self.field_hasher(path))
    }

    fn field_hasher(&self, path: &Path) -> impl Fn(&[u8]) -> Fingerprint {
        let name = self.name(path);
        move |field| self.identity.fingerprint(&name, field)
    }

    pub(crate) fn encode(&self, path: &Path, stamp: Stamp) -> String {
        let stored = Stored { format: Stamp::FORMAT, object: PathId::of(&self.name(path)), stamp };
        serde_json::to_string(&stored).unwrap_or_default()
    }

    pub(crate) fn decode(&self, path: &Path, annotation: &str) -> Option<Stamp> {
        let stored: Stored = serde_json::from_str(annotation).ok()?;
        (stored.format == Stamp::FORMAT && stored.object == PathId::of(&self.name(path))).then_some(stored.stamp)
    }

    fn name(&self, path: &Path) -> String {
        format!("{}/{path}", self.group)
    }
}

/// Whether the user wants a copy kept or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Keep,
    /// It bears `splitkey.dev/delete-everywhere`.
    DeleteEverywhere,
    /// It bore that annotation before it had the group's label, when the annotation meant nothing.
    StaleDeletion,
    /// It has been deleted here, and waits for its finalizers.
    Terminating,
}

/// An object in this cluster that carries the group's label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LocalCopy {
    pub(crate) uid: String,
    /// The precondition of every write to it.
    pub(crate) resource_version: String,
    pub(crate) content: Arc<Content>,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) stamp: Option<Stamp>,
    pub(crate) refused: Option<String>,
    pub(crate) helm: Option<HelmRelease>,
    pub(crate) intent: Intent,
}

impl LocalCopy {
    /// The version that it holds, unless it has been edited since.
    pub(super) fn unedited(&self) -> Option<&Provenance> {
        match &self.stamp {
            Some(Stamp::Synced { provenance, fingerprint, .. }) if *fingerprint == self.fingerprint => Some(provenance),
            _ => None,
        }
    }
}

/// The result of a write to a copy that admission changes every time, so that its stamp can never have the right
/// fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mutation {
    /// The version that the member wrote.
    pub(crate) version: Version,
    /// Of what was stored.
    pub(crate) fingerprint: Fingerprint,
}

impl Mutation {
    /// Makes `copy` count as unedited, if it is as that write left it.
    pub(super) fn treat_as_unedited(&self, copy: &mut LocalCopy) {
        if let Some(Stamp::Synced { provenance, fingerprint, .. }) = &mut copy.stamp
            && (provenance.version, copy.fingerprint) == (self.version, self.fingerprint)
        {
            *fingerprint = self.fingerprint;
        }
    }
}
