//! What the buckets hold, and who else lays claim to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Digest, KeyLocation, RecordId, WriterHeaders};
use crate::api::{Problem, Reason};
use crate::contract::Revision;

/// One bucket, as `<name>@<creation time>`. A bucket made again under its name is another one.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct BucketId(pub(crate) Arc<str>);

/// Every place that concerns one Record: those that it claims, the one that it wants, and those that bear its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed(pub(crate) BTreeMap<KeyLocation, Result<KeyPair, Problem>>);

impl Observed {
    pub(crate) fn at(&self, location: &KeyLocation) -> Result<&KeyPair, Problem> {
        match self.0.get(location) {
            Some(seen) => seen.as_ref().map_err(Clone::clone),
            None => Err(Problem::new(Reason::Progressing, format!("{} has not been read yet", location.key))),
        }
    }

    /// The live specs that some Record wrote.
    pub(super) fn marked(&self) -> impl Iterator<Item = (&KeyLocation, &KeyPair, &SpecEntry, &WriterHeaders)> {
        self.0.iter().filter_map(|(location, seen)| {
            let pair = seen.as_ref().ok()?;
            let entry = pair.spec.as_ref().filter(|entry| entry.body != Body::Tombstone)?;
            Some((location, pair, entry, entry.mark.as_deref()?))
        })
    }
}

/// The two keys at one place.
#[derive(Clone, Debug)]
pub(crate) struct KeyPair {
    pub(crate) bucket: BucketId,
    pub(crate) spec: Option<SpecEntry>,
    pub(crate) status: Option<StatusEntry>,
    /// What is known of the author of the spec's mark.
    pub(crate) writer_state: WriterState,
    /// The other Records whose status claims this place.
    pub(crate) other_claims: Vec<OtherClaim>,
    /// Whether this was just read from the stream's leader, and the object from the API server after that.
    pub(crate) verified: bool,
    /// Holds every write to this bucket.
    pub(crate) hold: Option<Problem>,
    /// Which halves the operator may delete.
    pub(crate) deletable: Deletable,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Deletable {
    Both,
    /// The broker denies `.status`. The worker removes that when it sees the spec go.
    SpecOnly,
    /// The contract defines no deletion for this kind.
    Neither,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SpecEntry {
    pub(crate) revision: Revision,
    pub(crate) body: Body,
    pub(crate) mark: Option<Arc<WriterHeaders>>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Body {
    Json(Digest),
    Unreadable,
    Tombstone,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StatusEntry {
    pub(crate) revision: Revision,
    /// `None` for a tombstone.
    pub(crate) answer: Option<Result<Answer, Problem>>,
}

/// A worker's status.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Answer {
    pub(crate) observed: Revision,
    pub(crate) value: Value,
    /// What the kind's `readyWhen` and `failedWhen` make of it.
    pub(crate) verdict: Result<(), Problem>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum WriterState {
    /// An object of this cluster that exists, and has not let the key go.
    Live,
    /// An object of this cluster, or of one that the Space takes over from, that is gone or has let the key go.
    Gone,
    /// Another cluster's object, or no object at all.
    Foreign,
}

#[derive(Clone, Debug)]
pub(crate) struct OtherClaim {
    pub(crate) record: RecordId,
    pub(crate) uid: Arc<str>,
    /// The revision that its status names in this bucket.
    pub(crate) revision: Option<Revision>,
}

impl KeyPair {
    /// The revision that a write of the spec is pinned to.
    pub(super) fn spec_revision(&self) -> Revision {
        self.spec.as_ref().map_or(Revision::NONE, |entry| entry.revision)
    }

    pub(super) fn body(&self) -> Option<Body> {
        self.spec.as_ref().map(|entry| entry.body)
    }

    pub(crate) fn mark(&self) -> Option<&WriterHeaders> {
        self.spec.as_ref()?.mark.as_deref()
    }
}
