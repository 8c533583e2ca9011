//! What members say to each other, and how it is signed and sealed. Nothing here keeps state or does I/O.
//!
//! A group lives in one KV bucket with a history of one, so reading it from the start gives a snapshot and reading on
//! gives the deltas. [`Key`] lists what it holds.

mod content;
mod encoding;
mod keys;
mod lineage;
mod message;
pub(crate) mod metadata;
mod names;
mod payload;
pub(crate) mod policy;
#[cfg(test)]
mod tests;
mod version;
pub(crate) mod wire;

pub(crate) use content::{BadOnDelete, Content, Map};
pub(crate) use encoding::to_json;
pub(crate) use keys::{Fingerprint, Identity, KeyId, PublicKey, SealingKey, SealingPublicKey};
pub(crate) use lineage::{HelmRelease, LastEdit};
pub(crate) use message::{
    Body, Change, Chunk, Entry, Heartbeat, Lease, Listing, Proposal, Provenance, Reason, Role, Verdict,
};
pub(crate) use names::{BlobId, Key, Kind, MemberName, Path};
pub(crate) use payload::{Binding, Payload, Unreadable};
pub(crate) use policy::{Peer, Roster};
pub(crate) use version::{TermId, Version};
