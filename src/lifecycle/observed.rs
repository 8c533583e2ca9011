//! What the buckets hold at a Record's keys, and which other Records claim those keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{BucketId, Digest, KeyLocation, RecordId, WriterHeaders};
use crate::api::{Problem, Reason};
use crate::contract::Revision;
use crate::json::JsonText;

/// Every location that concerns one Record: those that it claims, the one that it wants, and those whose
/// headers name it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed(pub(crate) BTreeMap<KeyLocation, Result<KeyPair, Problem>>);

impl Observed {
    pub(crate) fn at(&self, location: &KeyLocation) -> Result<&KeyPair, Problem> {
        match self.0.get(location) {
            Some(seen) => seen.as_ref().map_err(Clone::clone),
            None => Err(Problem::new(Reason::Progressing, format!("{} has not been read yet", location.key))),
        }
    }

    /// The live specs that have an operator's headers.
    pub(super) fn operator_specs(&self) -> impl Iterator<Item = (&KeyLocation, &KeyPair, &SpecEntry, &WriterHeaders)> {
        self.0.iter().filter_map(|(location, seen)| {
            let pair = seen.as_ref().ok()?;
            let entry = pair.spec.as_ref().filter(|entry| entry.body != Body::Tombstone)?;
            Some((location, pair, entry, entry.writer.as_deref()?))
        })
    }
}

/// The two keys at one location.
#[derive(Clone, Debug)]
pub(crate) struct KeyPair {
    pub(crate) bucket: BucketId,
    pub(crate) spec: Option<SpecEntry>,
    /// The Space signs its specs, and this one has no valid signature by its present key.
    pub(crate) lacks_signature: bool,
    pub(crate) status: Option<StatusEntry>,
    /// What is known of the object that the spec's headers name.
    pub(crate) writer_state: WriterState,
    /// The other Records whose status claims this location.
    pub(crate) other_claims: Vec<OtherClaim>,
    /// A Record of the same namespace that asks for this key with `adopt: true`, as a renamed one does.
    pub(crate) successor: Option<RecordId>,
    /// Whether this was just read from the stream's leader, and the object from the API server after that.
    pub(crate) verified: bool,
    /// Set while the Space is suspended, which holds every write to this bucket.
    pub(crate) suspension: Option<Problem>,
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
    pub(crate) writer: Option<Arc<WriterHeaders>>,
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
    pub(crate) value: JsonText,
    /// What the kind's `readyWhen` and `failedWhen` make of it.
    pub(crate) verdict: Result<(), Problem>,
}

/// What has become of the object that wrote a spec.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum WriterState {
    /// An object of this cluster that exists, and has not let the key go.
    Live,
    /// An object of this cluster, or of one that the Space takes over from, that is gone or has let the key go.
    Gone,
    /// Another cluster's object, or no object at all.
    Foreign,
}

/// Another Record's claim on a key.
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

    pub(crate) fn writer(&self) -> Option<&WriterHeaders> {
        self.spec.as_ref()?.writer.as_deref()
    }
}
