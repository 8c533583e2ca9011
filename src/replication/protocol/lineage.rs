//! What a version of an object says about the members that have edited it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::keys::Fingerprint;
use super::names::MemberName;
use super::version::Version;

/// For each member, its last edit that a version descends from. Each proposer adds its own and passes the rest on.
pub(crate) type Lineage = BTreeMap<MemberName, LastEdit>;

/// One member's edit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastEdit {
    /// With `fingerprint`, it lets a member that missed the commit recognise its own edit.
    pub(crate) base: Version,
    pub(crate) fingerprint: Fingerprint,
    /// The release that owned the object in that member's cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) helm: Option<HelmRelease>,
}

/// A Helm release, which installs over an existing object only if that bears its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HelmRelease {
    pub(crate) namespace: String,
    pub(crate) name: String,
}
