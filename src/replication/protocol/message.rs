//! The messages of format 1.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::keys::{Fingerprint, KeyId, SealingPublicKey};
use super::names::{BlobId, Key, MemberName, Path};
use super::payload::Payload;
use super::version::{TermId, Version};

/// What a message says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Body {
    Lease(Lease),
    Heartbeat(Heartbeat),
    Entry(Entry),
    Proposal(Proposal),
    Verdict(Verdict),
    Chunk(Chunk),
}

impl Body {
    /// The one key under which this message counts.
    pub(crate) fn key(&self, sender: &MemberName) -> Key {
        match self {
            Self::Lease(_) => Key::Lease,
            Self::Heartbeat(_) => Key::Heartbeat(sender.clone()),
            Self::Entry(entry) => Key::Entry(entry.path.clone()),
            Self::Proposal(proposal) => Key::Proposal(sender.clone(), proposal.path.clone()),
            Self::Verdict(verdict) => Key::Proposal(verdict.proposer.clone(), verdict.path.clone()),
            Self::Chunk(chunk) => Key::Chunk(chunk.path.clone(), chunk.blob, chunk.index),
        }
    }
}

/// The period in which one master holds the lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Term {
    pub(crate) epoch: u64,
    pub(crate) id: TermId,
    pub(crate) holder: MemberName,
}

/// Names the master. It is renewed by the holder's heartbeats, so that renewal does not move the fence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) holder: MemberName,
    /// The term, and the last revision issued before this was written. Every later commit is above it.
    pub(crate) at: Version,
    /// Tombstones committed at or below this have expired.
    pub(crate) floor: Version,
    /// The first of this unbroken series of terms. Rebuilding the bucket starts a new series.
    pub(crate) lineage: Version,
    /// The latest terms before this one, newest first.
    pub(crate) earlier: Vec<Term>,
    /// Whether the group took the bucket from another that had fallen silent. It gives way if that one returns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) taken_over: bool,
}

impl Lease {
    /// This term and those before it, newest first.
    pub(crate) fn terms(&self) -> impl Iterator<Item = Term> {
        let current = Term { epoch: self.at.epoch, id: self.at.term, holder: self.holder.clone() };
        std::iter::once(current).chain(self.earlier.iter().cloned())
    }

    /// Whether the two leases show a fork: they are of one lineage, and the later one's history leaves the other out.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        let (older, newer) = if self.at.epoch <= other.at.epoch { (self, other) } else { (other, self) };
        let in_its_place = newer.terms().find(|term| term.epoch <= older.at.epoch);
        self.lineage == other.lineage && in_its_place.is_some_and(|term| term.id != older.at.term)
    }
}

/// A member's part in the election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Role {
    Standby,
    Master(TermId),
    /// It has given up this term, and the others need not wait for the lease to run out.
    Resigned(TermId),
    /// It has met a fork.
    Halted,
}

/// A member's sign of life, and how far it has got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    /// Rises with each start of the member, and `uptime_ms` with each heartbeat, so that none can be replayed.
    pub(crate) session: u64,
    pub(crate) uptime_ms: u64,
    pub(crate) role: Role,
    pub(crate) sealing: SealingPublicKey,
    /// The identities in its `members`.
    pub(crate) trusts: BTreeSet<KeyId>,
    /// The digest of its `members`.
    #[serde(with = "hex")]
    pub(crate) roster: [u8; 16],
    /// The furthest it has ever got, and the highest floor it has seen. Both outlive the bucket.
    pub(crate) reached: Version,
    pub(crate) floor: Version,
    /// The last commit that it found in this bucket, and the digest of the live entries at that point.
    pub(crate) head: Version,
    #[serde(with = "hex")]
    pub(crate) digest: [u8; 16],
    /// Its cluster holds everything up to this revision, bar the objects that it reports as `problems`.
    pub(crate) applied: u64,
    pub(crate) problems: u32,
    /// Whether it acts on `copy-to`. A member of release 0.1 leaves this out.
    #[serde(default)]
    pub(crate) copies_to_namespaces: bool,
}

/// Where a version of an object came from. It stays the same when an entry is sealed anew or restored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub(crate) version: Version,
    /// The version that was edited.
    pub(crate) base: Version,
    pub(crate) origin: MemberName,
    /// Unix seconds by the master's clock. It ages tombstones and decides nothing else.
    pub(crate) at: u64,
}

/// What the group holds for a live object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) payload: Payload,
    /// The member that alone may change it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<MemberName>,
}

/// The master's commit for one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) path: Path,
    pub(crate) commit: Version,
    pub(crate) provenance: Provenance,
    /// `None` makes the entry a tombstone.
    pub(crate) live: Option<Listing>,
}

/// What a proposal asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Change {
    /// A new version, made on top of `base`.
    Edit { base: Version },
    /// A version that the group once committed and the bucket has lost.
    Restore(Provenance),
}

/// A member's request to one master for a commit. Its member makes it afresh to each new master until one decides it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub(crate) path: Path,
    /// How far its sender had got, and so in which term it was made.
    pub(crate) at: Version,
    pub(crate) change: Change,
    /// `None` asks for a tombstone.
    pub(crate) payload: Option<Payload>,
    /// The copy that it was made from. A verdict repeats it.
    pub(crate) about: Option<Fingerprint>,
}

/// Why a change is not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reason {
    /// Another change to the same version came first.
    Conflict,
    /// Its member is read-only.
    ReadOnly,
    /// Its member is not the object's source.
    NotSource,
    /// The object is of a sort that never replicates.
    Forbidden,
    /// The group has as many objects as it may, or the object is larger than any that Kubernetes stores.
    OverLimit,
    /// The master cannot use the proposal as it stands, and its member should make it afresh.
    Outdated,
}

impl Reason {
    /// Those that a user can be shown.
    pub(crate) const ALL: [Self; 5] =
        [Self::Conflict, Self::ReadOnly, Self::NotSource, Self::Forbidden, Self::OverLimit];

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Conflict => "Conflict",
            Self::ReadOnly => "ReadOnly",
            Self::NotSource => "NotSource",
            Self::Forbidden => "Forbidden",
            Self::OverLimit => "OverLimit",
            Self::Outdated => "Outdated",
        }
    }
}

/// The master's refusal, written over the proposal. A conflict needs none: the entry that won says it all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) path: Path,
    pub(crate) proposer: MemberName,
    pub(crate) at: Version,
    pub(crate) about: Option<Fingerprint>,
    pub(crate) reason: Reason,
}

/// Part of a large payload. The bytes are attached to the message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chunk {
    pub(crate) path: Path,
    pub(crate) blob: BlobId,
    pub(crate) index: u16,
}
