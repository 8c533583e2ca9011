//! Who wrote an entry. Its headers are evidence after a crash or a lost acknowledgement, and are not authentication.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use internment::ArcIntern;

use super::held_revision::HeldRevision;

/// A Record, generic or typed, by name. It is interned, so hashing or comparing two for equality reads no text.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct RecordId(ArcIntern<Names>);

#[derive(Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Names {
    resource: ArcIntern<String>,
    namespace: ArcIntern<String>,
    name: Box<str>,
}

impl RecordId {
    pub(crate) fn new(resource: &str, namespace: &str, name: &str) -> Self {
        let [resource, namespace] = [resource, namespace].map(ArcIntern::from_ref);
        Self(Names { resource, namespace, name: name.into() }.into())
    }

    /// Its Kubernetes kind: `Record`, or a typed one.
    pub(crate) fn resource(&self) -> &str {
        &self.0.resource
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.0.namespace
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    /// The name by which commands and messages refer to it within its namespace: `lobby` or `kiosk/lobby`.
    pub(crate) fn short_name(&self) -> String {
        match self.resource() {
            "Record" => self.name().to_owned(),
            typed => format!("{}/{}", typed.to_lowercase(), self.name()),
        }
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.resource(), self.namespace(), self.name())
    }
}

/// The id of one instance of a Record. A replacement draws a new one. Its 32 hex digits fit every grammar but HEX.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct InstanceId(pub(crate) [u8; 16]);

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for InstanceId {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

/// One object in one cluster, as of one `metadata.generation`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Author {
    pub(crate) cluster: Arc<str>,
    pub(crate) record: RecordId,
    pub(crate) uid: Arc<str>,
    /// Compares only within one UID.
    pub(crate) generation: i64,
    /// The newest `resourceVersion` among the ConfigMaps that the value was made from. An edit of one of those changes
    /// the value and not the generation.
    pub(crate) source_version: Option<u64>,
    /// For a member of a Fleet, the revision that the value was made from.
    pub(crate) fleet_revision: Option<ArcIntern<HeldRevision>>,
}

impl Author {
    /// Whether this is the same object, no later. A copy of etcd gives two clusters one UID, so the cluster counts.
    pub(super) fn is_or_precedes(&self, other: &Self) -> bool {
        self.uid == other.uid && self.cluster == other.cluster && !self.is_later_than(other)
    }

    /// Whether this is a later state of the same object: one that a cache has yet to see, or that a restore has undone.
    pub(super) fn is_later_than(&self, other: &Self) -> bool {
        let later_source = self.source_version.zip(other.source_version).is_some_and(|(this, that)| this > that);
        self.uid == other.uid
            && (self.generation > other.generation || (self.generation == other.generation && later_source))
    }
}

/// What each of the operator's writes carries in its headers.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct WriterHeaders {
    pub(crate) author: Author,
    pub(crate) instance: InstanceId,
}
