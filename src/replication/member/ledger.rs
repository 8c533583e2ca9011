//! What a member keeps in Kubernetes, so that NATS cannot take it back in time and a lost bucket can be rebuilt.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::replication::protocol::{
    Entry, KeyId, Lease, MemberName, Path, Provenance, SealingPublicKey, Version, to_json,
};

/// A short hash of an object's name, so that the largest group's ledger fits in a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct PathId(#[serde(with = "hex")] [u8; 8]);

impl PathId {
    pub(super) fn of(name: &impl Display) -> Self {
        let hash = Sha256::digest(name.to_string());
        Self(std::array::from_fn(|index| hash[index]))
    }
}

/// What a member remembers of one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct KnownVersions {
    /// The highest version that the group was seen to hold.
    pub(super) seen: Version,
    /// The last version that this cluster had finished with. An object that turns up unstamped was made on top of it.
    pub(super) settled: Version,
    /// Whether this cluster held the original, with `on-delete: Propagate`. Only then is a missing one a deletion.
    pub(super) held_original: bool,
}

/// The sealing key that a member announced in its latest session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Announced {
    pub(super) identity: KeyId,
    pub(super) session: u64,
    pub(super) sealing: SealingPublicKey,
}

/// The last change that was applied to this cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastApplied {
    pub(crate) from: MemberName,
    /// Unix seconds.
    pub(crate) at: u64,
}

/// A stored ledger that this version cannot use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LedgerError {
    #[error("its ledger has format {0}, which a newer splitkey wrote")]
    Newer(u32),
    #[error("its ledger is damaged")]
    Damaged,
}

/// What a member persists. It holds no value, and no hash of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    pub(super) session: u64,
    /// The last lease that the member followed.
    pub(super) lease: Option<Lease>,
    /// The epoch of a lease that contradicted it.
    pub(super) fork: Option<u64>,
    /// The highest version that it has read.
    pub(super) reached: Version,
    pub(super) floor: Version,
    /// The version at which its digest last matched the group's. Up to there it has missed no entry and no deletion.
    pub(super) agreed: Version,
    pub(super) announced: BTreeMap<MemberName, Announced>,
    pub(super) last_applied: Option<LastApplied>,
    /// The ReplicationGroup and the bucket that the member last ran with. Release 0.1 records neither.
    #[serde(default)]
    group_uid: Option<String>,
    #[serde(default)]
    bucket: Option<String>,
    #[serde(skip)]
    names: BTreeMap<PathId, KnownVersions>,
    tombstones: BTreeMap<Path, Provenance>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    ledger: T,
    /// A bit for each name, in their order: [`KnownVersions::held_original`].
    #[serde(default, with = "hex")]
    originals: Vec<u8>,
}

impl Ledger {
    const FORMAT: u32 = 1;

    /// A line of JSON, then 48 bytes for each name. As text, the largest group's names would not fit in a Secret.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut originals = vec![0; self.names.len().div_ceil(8)];
        for (index, known_versions) in self.names.values().enumerate() {
            originals[index / 8] |= u8::from(known_versions.held_original) << (index % 8);
        }
        let mut bytes = to_json(&Stored { format: Self::FORMAT, ledger: self, originals });
        bytes.push(b'\n');
        for (PathId(id), known_versions) in &self.names {
            bytes.extend(id);
            known_versions.seen.pack(&mut bytes);
            known_versions.settled.pack(&mut bytes);
        }
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, LedgerError> {
        let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
        let stored: Stored<&serde_json::value::RawValue> =
            serde_json::from_slice(parts.next().unwrap_or_default()).map_err(|_| LedgerError::Damaged)?;
        if stored.format != Self::FORMAT {
            return Err(LedgerError::Newer(stored.format));
        }
        let mut names = parts.next().and_then(unpack_names).ok_or(LedgerError::Damaged)?;
        let bits = stored.originals.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
        names.values_mut().zip(bits).for_each(|(known_versions, bit)| known_versions.held_original = bit);
        Ok(Self { names, ..serde_json::from_str(stored.ledger.get()).map_err(|_| LedgerError::Damaged)? })
    }

    /// Lets the member follow the bucket again after the fork at `epoch`. The two histories then merge as they do after
    /// a rebuild.
    pub(crate) fn accept_fork(&mut self, epoch: u64) {
        if self.fork == Some(epoch) {
            (self.fork, self.lease) = (None, None);
        }
    }

    /// Forgets what held only under another ReplicationGroup or in another bucket. A group that was applied again, or
    /// restored from a backup, cannot know why an original is missing.
    pub(super) fn start_with(&mut self, group_uid: &str, bucket: &str) {
        if self.group_uid.replace(group_uid.to_owned()).as_deref() != Some(group_uid) {
            self.names.values_mut().for_each(|known_versions| known_versions.held_original = false);
        }
        if self.bucket.replace(bucket.to_owned()).is_some_and(|before| before != bucket) {
            self.lease = None;
        }
    }

    /// Returns whether anything changed.
    pub(super) fn set_held_original(&mut self, path: &Path, held: bool) -> bool {
        let known_versions = self.names.get_mut(&PathId::of(path));
        known_versions.is_some_and(|known_versions| std::mem::replace(&mut known_versions.held_original, held) != held)
    }

    pub(super) fn known_versions(&self, path: &Path) -> Option<KnownVersions> {
        self.names.get(&PathId::of(path)).copied()
    }

    pub(super) fn tombstones(&self) -> &BTreeMap<Path, Provenance> {
        &self.tombstones
    }

    /// Notes an entry, unless a later version is known. Returns whether anything changed.
    pub(super) fn see(&mut self, entry: &Entry) -> bool {
        let known_versions = self.names.entry(PathId::of(&entry.path)).or_default();
        if entry.provenance.version <= known_versions.seen {
            return false;
        }
        known_versions.seen = entry.provenance.version;
        known_versions.held_original &= entry.live.is_some();
        match entry.live {
            Some(_) => self.tombstones.remove(&entry.path),
            None => self.tombstones.insert(entry.path.clone(), entry.provenance.clone()),
        };
        true
    }

    /// Notes that this cluster has finished with the version last seen. Returns whether anything changed.
    pub(super) fn settle(&mut self, path: &Path) -> bool {
        let known_versions = self.names.get_mut(&PathId::of(path));
        known_versions.is_some_and(|known_versions| {
            std::mem::replace(&mut known_versions.settled, known_versions.seen) != known_versions.seen
        })
    }

    pub(super) fn forget(&mut self, path: &Path) {
        self.names.remove(&PathId::of(path));
        self.tombstones.remove(path);
    }

    /// Forgets every live name but these.
    pub(super) fn forget_all_but<'a>(&mut self, keep: impl Iterator<Item = &'a Path>) {
        let ids = keep.map(PathId::of).chain(self.tombstones.keys().map(PathId::of));
        self.names = ids.filter_map(|id| Some((id, *self.names.get(&id)?))).collect();
    }

    pub(super) fn name_count(&self) -> usize {
        self.names.len()
    }
}

fn unpack_names(mut bytes: &[u8]) -> Option<BTreeMap<PathId, KnownVersions>> {
    let mut names = BTreeMap::new();
    while let Some((id, rest)) = bytes.split_first_chunk() {
        bytes = rest;
        let (seen, settled) = (Version::unpack(&mut bytes)?, Version::unpack(&mut bytes)?);
        names.insert(PathId(*id), KnownVersions { seen, settled, held_original: false });
    }
    bytes.is_empty().then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz;
    use crate::replication::protocol::policy::CAPACITY;

    #[test]
    fn the_largest_groups_ledger_fits_in_a_secret_with_every_name_behind() {
        let version: Version = "9007199254740991.9007199254740991.ffffffff".parse().unwrap();
        let settled = Version { revision: version.revision - 1, ..version };
        let provenance = Provenance { version, base: version, origin: "m".repeat(63).parse().unwrap(), at: 1 << 32 };
        let path = |index: usize| format!("configmap/{index:x>253}").parse::<Path>().unwrap();
        let names = (0..CAPACITY.objects + CAPACITY.tombstones).map(|index| PathId::of(&index));
        let ledger = Ledger {
            names: names
                .map(|id| (id, KnownVersions { seen: version, settled, held_original: id.0[0] % 2 == 0 }))
                .collect(),
            tombstones: (0..CAPACITY.tombstones).map(|index| (path(index), provenance.clone())).collect(),
            ..Ledger::default()
        };
        let stored = ledger.encode();
        // The rest is for the members' keys and the lease.
        assert!(stored.len() < (1 << 20) - 32 * 1024, "{}", stored.len());
        assert!(Ledger::decode(&stored).is_ok_and(|read| read == ledger));
        assert!(matches!(Ledger::decode(&stored[..stored.len() - 1]), Err(LedgerError::Damaged)));
    }

    #[test]
    fn fuzzed_ledgers_are_refused_or_can_be_stored_again() {
        let version: Version = "3.17.0000beef".parse().unwrap();
        let provenance = Provenance { version, base: Version::default(), origin: "eu".parse().unwrap(), at: 1 };
        let known_versions = KnownVersions { seen: version, settled: Version::default(), held_original: true };
        let valid = Ledger {
            names: (0..4).map(|index| (PathId::of(&index), known_versions)).collect(),
            tombstones: [("secret/db".parse().unwrap(), provenance)].into(),
            ..Ledger::default()
        };
        fuzz::cases(2_000, |rng| {
            let Ok(read) = Ledger::decode(&fuzz::mutated(valid.encode(), &[], rng)) else { return false };
            assert!(Ledger::decode(&read.encode()).is_ok_and(|again| again == read));
            true
        });
    }

    #[test]
    fn a_ledger_of_a_later_format_is_refused_and_not_taken_for_an_empty_one() {
        assert!(matches!(Ledger::decode(br#"{"format": 2, "ledger": []}"#), Err(LedgerError::Newer(2))));
        assert!(matches!(Ledger::decode(br#"{"format": 1, "ledger": {}}"#), Err(LedgerError::Damaged)));
    }
}
