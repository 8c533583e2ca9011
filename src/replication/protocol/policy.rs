//! Who may change what. The sender, the master and the receiver each check these rules, with their own configuration.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::content::Content;
use super::keys::{KeyId, PublicKey};
use super::message::Reason;
use super::names::{Kind, MemberName, Path};

/// How much a group may hold.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    /// Past it a new object is refused.
    pub(crate) objects: usize,
    /// Past it an object that is new or has grown is refused.
    pub(crate) bytes: usize,
    /// Past it the oldest expire early.
    pub(crate) tombstones: usize,
    /// How many proposals may be undecided, and their size. Each member has an equal share, and past it changes wait in
    /// its cluster.
    pub(crate) proposals: usize,
    pub(crate) proposal_bytes: usize,
}

/// These limits keep a member's ledger within one Secret, and its memory within the chart's limit.
pub(crate) const CAPACITY: Capacity =
    Capacity { objects: 10_000, bytes: 100 << 20, tombstones: 1_000, proposals: 1_024, proposal_bytes: 32 << 20 };

/// The start of the name of the Secret in which a member keeps its keys and its ledger.
pub(crate) const STATE_SECRET_PREFIX: &str = "splitkey-group-";
/// The type of that Secret.
pub(crate) const STATE_SECRET_TYPE: &str = "splitkey.dev/member-state";
/// The type of the Secret that `splitkey keygen` prints.
pub(crate) const IDENTITY_SECRET_TYPE: &str = "splitkey.dev/identity";

const FORBIDDEN_TYPES: &[&str] = &[
    "bootstrap.kubernetes.io/token",
    "helm.sh/release.v1",
    "kubernetes.io/service-account-token",
    IDENTITY_SECRET_TYPE,
    STATE_SECRET_TYPE,
];

/// One item of `members`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Peer {
    pub(crate) key: PublicKey,
    pub(crate) read_only: bool,
}

/// The members that this one trusts, itself included. Nothing that arrives over NATS adds to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Roster(pub(crate) BTreeMap<MemberName, Peer>);

impl Roster {
    pub(crate) fn get(&self, member: &MemberName) -> Option<&Peer> {
        self.0.get(member)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &MemberName> {
        self.0.keys()
    }

    pub(crate) fn key_ids(&self) -> BTreeSet<KeyId> {
        self.0.values().map(|peer| peer.key.id()).collect()
    }

    /// Equal for two rosters that agree on every name, key and `readOnly`.
    pub(crate) fn digest(&self) -> [u8; 16] {
        let peers: Vec<_> = self.0.iter().map(|(name, peer)| (name, peer.key.id(), peer.read_only)).collect();
        let hash = Sha256::digest(super::encoding::to_json(&peers));
        std::array::from_fn(|index| hash[index])
    }

    pub(crate) fn is_read_only(&self, member: &MemberName) -> bool {
        self.get(member).is_some_and(|peer| peer.read_only)
    }

    /// Whether `member` may replace an object whose source is `current` with one whose source is `wanted`.
    ///
    /// A source may hand over to another member, and one that has left the group no longer binds anybody. Nobody else
    /// may name a source other than themselves, so a misspelt one is refused and does not leave the object open to all.
    pub(crate) fn may_change(
        &self,
        member: &MemberName,
        current: Option<&MemberName>,
        wanted: Option<&str>,
    ) -> Result<(), Reason> {
        let names = |member: &MemberName| wanted == Some(member.as_str());
        let allowed = match current {
            _ if self.is_read_only(member) => return Err(Reason::ReadOnly),
            Some(source) if source == member => wanted.is_none() || self.names().any(names),
            Some(source) if self.get(source).is_some() => false,
            departed => wanted.is_none() || names(member) || departed.is_some_and(names),
        };
        allowed.then_some(()).ok_or(Reason::NotSource)
    }
}

/// Whether an object must stay in its cluster whatever its labels say. `protected` names the Secrets that hold this
/// member's identity and NATS credentials.
pub(crate) fn is_forbidden(path: &Path, content: Option<&Content>, protected: &BTreeSet<String>) -> bool {
    let name = path.name();
    let secret_type = content.and_then(|content| content.secret_type.as_deref());
    name.starts_with("sh.helm.release.v1.")
        || match path.kind() {
            Kind::ConfigMap => name == "kube-root-ca.crt",
            Kind::Secret => {
                name.starts_with(STATE_SECRET_PREFIX)
                    || protected.contains(name)
                    || secret_type.is_some_and(|found| FORBIDDEN_TYPES.contains(&found))
            }
        }
}
