//! One Fleet in the index.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use crate::api::ObjectName;
use crate::api::v1alpha1::SecretBinding;
use crate::fleet::revision::Revision;
use crate::fleet::{Permit, Progress};
use crate::lifecycle::{Digest, HeldRevision, RecordId};
use crate::record::RecordObject;

pub(super) struct FleetEntry {
    pub(super) refs: FleetRefs,
    /// `None` until the controller has read it. The members wait for that.
    pub(super) history: Option<FleetHistory>,
    /// Each holds only for the version of its member that the gate has seen.
    pub(super) permits: HashMap<RecordId, (Arc<RecordObject>, Permit)>,
    pub(super) rest: Option<Rest>,
}

/// Until when changes are gathered before the gate looks at them.
#[derive(Clone, Copy)]
pub(crate) struct Rest {
    /// For what may decide a rollout, such as a worker's answer.
    pub(crate) for_answers: Instant,
    /// For a status that was written, which can change only a count.
    pub(crate) for_statuses: Instant,
}

/// A Fleet's identity, the objects that it refers to, and what shows that a person has changed it.
#[derive(Clone, PartialEq)]
pub(crate) struct FleetRefs {
    pub(crate) name: Arc<str>,
    pub(crate) uid: Option<String>,
    pub(crate) space: ObjectName,
    pub(crate) config_maps: Vec<ObjectName>,
    pub(crate) generation: Option<i64>,
    pub(crate) annotations: Option<BTreeMap<String, String>>,
}

impl FleetRefs {
    /// For a Fleet that reads no ConfigMap and is not in the API server.
    pub(crate) fn new(name: &str, space: ObjectName) -> Self {
        Self { name: name.into(), uid: None, space, config_maps: Vec::new(), generation: None, annotations: None }
    }
}

/// What the API server holds of a Fleet's rollouts.
#[derive(Clone, Default)]
pub(crate) struct FleetHistory {
    /// `None` until it has a first revision.
    pub(crate) progress: Option<Progress>,
    /// Oldest first.
    pub(crate) revisions: Vec<Revision>,
}

impl FleetHistory {
    /// The newest with this digest, unless it is the stable one's.
    pub(crate) fn revision(&self, digest: Digest) -> Option<&Revision> {
        let stable = self.progress.as_ref().and_then(|progress| progress.stable);
        let alike = self.revisions.iter().filter(|revision| revision.content.digest() == digest);
        alike.max_by_key(|revision| (Some(revision.id()) == stable, revision.number))
    }

    /// Those that a member's value may still be made from: the stable one, the update while that is under way, and the
    /// one that it holds unless that is rolled back.
    pub(crate) fn open_to(&self, held: Option<&HeldRevision>) -> Vec<&Revision> {
        let Some(progress) = &self.progress else { return Vec::new() };
        let ids = progress.stable.into_iter().chain(progress.is_under_way().then_some(progress.update));
        let held = held.filter(|held| !progress.is_rolled_back(held)).map(|held| held.digest);
        let digests: BTreeSet<_> = ids.map(|id| id.digest).chain(held).collect();
        digests.into_iter().filter_map(|digest| self.revision(digest)).collect()
    }

    /// The secrets of the stable and the update revision, and those of the spec, which may be about to be one.
    pub(crate) fn secrets_in_use(&self, of_spec: &[SecretBinding]) -> Vec<SecretBinding> {
        let ids = self.progress.iter().flat_map(|progress| progress.stable.into_iter().chain([progress.update]));
        let recorded = ids.filter_map(|id| self.revision(id.digest)).flat_map(|revision| revision.content.secrets());
        recorded.chain(of_spec).cloned().collect()
    }

    pub(super) fn names_secret(&self, name: &str) -> bool {
        let mut named = self.revisions.iter().flat_map(|revision| revision.content.secrets());
        named.any(|secret| secret.secret_key_ref.name == name)
    }
}

impl PartialEq for FleetHistory {
    fn eq(&self, other: &Self) -> bool {
        self.progress == other.progress
            && self.revisions.iter().map(Revision::id).eq(other.revisions.iter().map(Revision::id))
    }
}
