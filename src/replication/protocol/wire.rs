//! The signed envelope around every message.
//!
//! ```text
//! "splitkey" | format (1 byte) | header length (4 bytes, big-endian) | header (JSON) | attachment | signature (64)
//! ```
//!
//! The Ed25519 signature covers every byte before it, so nothing needs a canonical form.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::encoding::to_json;
use super::keys::Identity;
use super::message::Body;
use super::names::{Key, MemberName};
use super::payload::CHUNK_BYTES;
use super::policy::Roster;

const PREAMBLE: &[u8] = b"splitkey\x01";
/// Four times the header of a Secret sealed to the largest group.
const MAX_HEADER_BYTES: usize = 64 * 1024;

/// Why a message was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dropped {
    /// It is no message of this format.
    Malformed,
    /// Its sender is not in `members`.
    UnknownSender,
    /// Its signature is not its sender's.
    Forged,
    /// It was signed for another group.
    ForeignGroup,
    /// It was signed for another key.
    Misfiled,
    /// It is older than what came before it in the bucket, as a deposed master's commit is.
    Replayed,
    /// It is older than what this member remembers.
    RolledBack,
    /// Only the master may say it, and its sender was not the master.
    NotMaster,
    /// It would let a read-only member change something.
    ReadOnly,
}

impl Dropped {
    pub(crate) const ALL: [Self; 9] = [
        Self::Malformed,
        Self::UnknownSender,
        Self::Forged,
        Self::ForeignGroup,
        Self::Misfiled,
        Self::Replayed,
        Self::RolledBack,
        Self::NotMaster,
        Self::ReadOnly,
    ];

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::UnknownSender => "unknown_sender",
            Self::Forged => "forged",
            Self::ForeignGroup => "foreign_group",
            Self::Misfiled => "misfiled",
            Self::Replayed => "replayed",
            Self::RolledBack => "rolled_back",
            Self::NotMaster => "not_master",
            Self::ReadOnly => "read_only",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// The group's bucket, whose name holds the Space's and the group's.
    scope: String,
    sender: MemberName,
    body: Body,
}

/// A message whose signature has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub(crate) sender: MemberName,
    pub(crate) body: Body,
    pub(crate) attachment: Bytes,
}

impl Message {
    pub(crate) fn sign(self, scope: &str, identity: &Identity) -> Bytes {
        let header = to_json(&Header { scope: scope.to_owned(), sender: self.sender, body: self.body });
        let length = u32::try_from(header.len()).unwrap_or(u32::MAX).to_be_bytes();
        envelope(&[&length[..], &header, &self.attachment].concat(), identity)
    }

    /// Reads what was found under `key`.
    pub(crate) fn verify(bytes: &Bytes, key: &Key, scope: &str, roster: &Roster) -> Result<Self, Dropped> {
        let (signed, signature) = bytes.split_last_chunk().ok_or(Dropped::Malformed)?;
        let (Header { scope: signed_for, sender, body }, attachment) = parse(signed).ok_or(Dropped::Malformed)?;
        if signed_for != scope {
            return Err(Dropped::ForeignGroup);
        }
        if !roster.get(&sender).ok_or(Dropped::UnknownSender)?.key.signed(signed, signature) {
            return Err(Dropped::Forged);
        }
        if body.key(&sender) != *key {
            return Err(Dropped::Misfiled);
        }
        Ok(Self { sender, body, attachment: bytes.slice_ref(attachment) })
    }
}

pub(super) fn envelope(contents: &[u8], identity: &Identity) -> Bytes {
    let mut bytes = [PREAMBLE, contents].concat();
    bytes.extend(identity.sign(&bytes));
    bytes.into()
}

fn parse(signed: &[u8]) -> Option<(Header, &[u8])> {
    let (length, rest) = signed.strip_prefix(PREAMBLE)?.split_first_chunk()?;
    let (header, attachment) = rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
    if header.len() > MAX_HEADER_BYTES || attachment.len() > CHUNK_BYTES {
        return None;
    }
    Some((serde_json::from_slice(header).ok()?, attachment))
}
