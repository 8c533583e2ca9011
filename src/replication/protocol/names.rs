//! Names of members, objects and keys. Each is validated once, so it is safe in a subject, a log and a label.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::encoding::serde_as_text;

/// A name that does not follow its grammar.
#[derive(Debug, thiserror::Error)]
#[error("not a valid {0}")]
pub(crate) struct InvalidName(pub(super) &'static str);

fn is_dns_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// A member of the group: a DNS label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberName(String);

impl MemberName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for MemberName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        (text.len() <= 63 && is_dns_label(text)).then(|| Self(text.to_owned())).ok_or(InvalidName("member name"))
    }
}

impl fmt::Display for MemberName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(MemberName);

/// The kinds of object that replicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    ConfigMap,
    Secret,
}

impl Kind {
    pub(crate) const ALL: [Self; 2] = [Self::ConfigMap, Self::Secret];

    fn token(self) -> &'static str {
        match self {
            Self::ConfigMap => "configmap",
            Self::Secret => "secret",
        }
    }
}

/// One replicated object, written as `kubectl` names it: `secret/tls`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Path {
    kind: Kind,
    name: String,
}

impl Path {
    pub(crate) fn new(kind: Kind, name: &str) -> Result<Self, InvalidName> {
        let valid = name.len() <= 253 && name.split('.').all(is_dns_label);
        valid.then(|| Self { kind, name: name.to_owned() }).ok_or(InvalidName("object name"))
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    fn parse(text: &str, separator: char) -> Result<Self, InvalidName> {
        let (token, name) = text.split_once(separator).ok_or(InvalidName("path"))?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.token() == token).ok_or(InvalidName("kind"))?;
        Self::new(kind, name)
    }
}

impl FromStr for Path {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        Self::parse(text, '/')
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.token(), self.name)
    }
}

serde_as_text!(Path);

/// Names the chunks of one payload. It is random, so that no two payloads ever share a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct BlobId(#[serde(with = "hex")] pub(super) [u8; 16]);

/// A key of the group's bucket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    /// `lease`: who the master is. Taken by compare-and-set, and the fence for every commit.
    Lease,
    /// `member.<member>`: a member's heartbeat.
    Heartbeat(MemberName),
    /// `entry.<kind>.<name>`: the master's latest commit for an object, live or deleted.
    Entry(Path),
    /// `proposal.<member>.<kind>.<name>`: a member's proposal, or the master's refusal of it.
    Proposal(MemberName, Path),
    /// `chunk.<blob>.<index>.<kind>.<name>`: part of a payload that is too large for one message.
    Chunk(Path, BlobId, u16),
}

impl Key {
    /// The object that the key is about.
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Lease | Self::Heartbeat(_) => None,
            Self::Entry(path) | Self::Proposal(_, path) | Self::Chunk(path, ..) => Some(path),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let path = |text| Path::parse(text, '.').ok();
        Some(match text.split_once('.') {
            None if text == "lease" => Self::Lease,
            Some(("member", member)) => Self::Heartbeat(member.parse().ok()?),
            Some(("entry", rest)) => Self::Entry(path(rest)?),
            Some(("proposal", rest)) => {
                let (member, rest) = rest.split_once('.')?;
                Self::Proposal(member.parse().ok()?, path(rest)?)
            }
            Some(("chunk", rest)) => {
                let (blob, rest) = rest.split_once('.')?;
                let (index, rest) = rest.split_once('.')?;
                Self::Chunk(path(rest)?, BlobId(hex::FromHex::from_hex(blob).ok()?), index.parse().ok()?)
            }
            _ => return None,
        })
    }
}

impl FromStr for Key {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        // A second spelling, such as a leading zero, would be another subject that passes for this key.
        Self::parse(text).filter(|key| key.to_string() == text).ok_or(InvalidName("key"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lease => f.write_str("lease"),
            Self::Heartbeat(member) => write!(f, "member.{member}"),
            Self::Entry(_) => f.write_str("entry"),
            Self::Proposal(member, _) => write!(f, "proposal.{member}"),
            Self::Chunk(_, blob, index) => write!(f, "chunk.{}.{index}", hex::encode(blob.0)),
        }?;
        self.path().map_or(Ok(()), |path| write!(f, ".{}.{}", path.kind.token(), path.name))
    }
}
