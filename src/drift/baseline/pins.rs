//! The baseline in memory: for each resource, a pin of what each undeclared path held.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HashKey(#[serde(with = "hex")] [u8; 32]);

impl HashKey {
    #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
    pub(crate) fn digest(&self, value: &impl Serialize) -> Digest {
        let mut mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("a valid key");
        mac.update(&serde_json::to_vec(value).unwrap_or_default());
        Digest(mac.finalize().into_bytes().first_chunk().copied().unwrap_or_default())
    }
}

/// A keyed hash. Eight bytes are enough, since forging a match needs the key, and a baseline holds many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Digest(#[serde(with = "hex")] [u8; 8]);

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

impl std::str::FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Baseline {
    pub(crate) key: HashKey,
    /// The region and stack that it describes.
    pub(crate) scope: String,
    /// The last request to accept findings that was carried out. It is kept with its effects so that it acts once.
    pub(crate) last_acceptance: Option<Digest>,
    /// The same, of a request to undo that.
    pub(crate) last_withdrawal: Option<Digest>,
    pub(super) resources: BTreeMap<String, ResourceBaseline<String>>,
    /// Oldest first.
    pub(super) acceptances: Vec<Acceptance>,
}

impl Baseline {
    pub(crate) fn new(scope: &str) -> Self {
        Self {
            key: HashKey(rand::random()),
            scope: scope.to_owned(),
            last_acceptance: None,
            last_withdrawal: None,
            resources: BTreeMap::new(),
            acceptances: Vec::new(),
        }
    }

    /// Forgets every resource for which `keep` is false.
    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.resources.retain(|name, _| keep(name));
    }
}

/// The circumstances in which pins were taken. When they change, some changes to pinned values are to be expected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PinContext {
    /// Type and physical id. A replacement starts afresh.
    pub(crate) identity: Digest,
    /// The declared properties. A deployment may change undeclared values too.
    pub(crate) declaration: Digest,
    /// Whatever decides which values count as noise. A change moves values in and out, and alters none.
    pub(crate) rules: Digest,
    /// When the stack was last deployed. Any deployment may change what an unresolved value stands for.
    #[serde(default)]
    pub(crate) deployed_at: i64,
}

/// What is remembered of one resource. `P` is a written path, or in storage its place in a table of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResourceBaseline<P: Ord> {
    pub(super) basis: PinContext,
    /// Each declared property, which tells what a deployment has changed. Release 0.1 kept none.
    #[serde(default = "BTreeMap::new", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) declared: BTreeMap<P, Digest>,
    pub(super) pins: BTreeMap<P, Pin>,
    /// The ids of accepted findings that have no pin: changed, added and absent things.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) accepted: BTreeSet<Digest>,
    /// Unix seconds, by the id of each open finding.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) first_seen: BTreeMap<Digest, i64>,
}

/// What one path held. Stored as a pair, for size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(PinState, Option<Digest>)", into = "(PinState, Option<Digest>)")]
pub(super) struct Pin {
    pub(super) state: PinState,
    /// None if it held nothing.
    pub(super) value: Option<Digest>,
}

impl From<(PinState, Option<Digest>)> for Pin {
    fn from((state, value): (PinState, Option<Digest>)) -> Self {
        Self { state, value }
    }
}

impl From<Pin> for (PinState, Option<Digest>) {
    fn from(pin: Pin) -> Self {
        (pin.state, pin.value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum PinState {
    /// Explained by a rule, or accepted.
    #[serde(rename = "s")]
    Settled,
    #[serde(rename = "u")]
    Unreviewed,
    /// A declared value that could not be confirmed. When this pin goes away, that is not drift.
    #[serde(rename = "d")]
    Unverified,
    /// Settled, and since seen to differ. A deployment does not excuse that.
    #[serde(rename = "S")]
    SettledButChanged,
    #[serde(rename = "U")]
    UnreviewedButChanged,
}

/// What a person says of an acceptance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Note {
    pub(crate) by: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) until: Option<Timestamp>,
}

/// One request that was carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Acceptance {
    pub(super) at: Timestamp,
    pub(super) note: Note,
    pub(super) findings: Vec<Accepted>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Accepted {
    pub(super) id: Digest,
    pub(super) resource: String,
    pub(super) path: String,
    /// The path's pin without the acceptance, and with it. They are equal for a finding that has no pin.
    pub(super) pins: [Option<Pin>; 2],
}
