//! The simulated buckets, which share one sequence of revisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use crate::contract::Revision;
use crate::json::JsonText;
use crate::lifecycle::{Answer, Body, Digest, Half, KeyLocation, SpecEntry, StatusEntry, WriterHeaders};

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Operator(WriterHeaders),
    Stranger,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Keys {
    pub(super) spec: Option<SpecEntry>,
    pub(super) status: Option<StatusEntry>,
}

#[derive(Clone, Default)]
pub(super) struct Bucket {
    pub(super) locations: BTreeMap<KeyLocation, Keys>,
    last_revision: u64,
}

pub(super) fn digest(value: u8) -> Digest {
    static DIGESTS: std::sync::LazyLock<[Digest; 4]> =
        std::sync::LazyLock::new(|| [0, 1, 2, 3].map(|n| Digest::of(&json!(n))));
    DIGESTS[usize::from(value)]
}

impl Keys {
    pub(super) fn revision(&self, half: Half) -> Revision {
        let revision = match half {
            Half::Spec => self.spec.as_ref().map(|entry| entry.revision),
            Half::Status => self.status.as_ref().map(|entry| entry.revision),
        };
        revision.unwrap_or(Revision::NONE)
    }

    pub(super) fn live_spec(&self) -> Option<&SpecEntry> {
        self.spec.as_ref().filter(|entry| entry.body != Body::Tombstone)
    }

    pub(super) fn answer(&self) -> Option<&Answer> {
        self.status.as_ref()?.answer.as_ref()?.as_ref().ok()
    }
}

impl Bucket {
    pub(super) fn last_revision(&self) -> u64 {
        self.last_revision
    }

    pub(super) fn at(&self, location: &KeyLocation) -> Keys {
        self.locations.get(location).cloned().unwrap_or_default()
    }

    /// Writes a spec, or with `None` deletes either half.
    pub(super) fn put(&mut self, location: &KeyLocation, half: Half, value: Option<u8>, origin: Origin) {
        self.last_revision += 1;
        let (revision, keys) = (Revision::new(self.last_revision), self.locations.entry(location.clone()).or_default());
        let writer = if let Origin::Operator(writer) = origin { Some(Arc::new(writer)) } else { None };
        match half {
            Half::Spec => {
                keys.spec = Some(SpecEntry {
                    revision,
                    body: value.map_or(Body::Tombstone, |v| Body::Json(digest(v))),
                    writer,
                });
            }
            Half::Status => keys.status = Some(StatusEntry { revision, answer: None }),
        }
    }

    /// A worker answers each spec revision once. It does not answer again when its status is deleted, and it leaves
    /// the removal of its status to the operator.
    pub(super) fn answer_all(&mut self) {
        for keys in self.locations.values_mut() {
            if let Some(observed) =
                keys.live_spec().map(|spec| spec.revision).filter(|spec| *spec > keys.revision(Half::Status))
            {
                self.last_revision += 1;
                let answer = Answer { observed, value: JsonText::of(&json!(null)), verdict: Ok(()) };
                keys.status =
                    Some(StatusEntry { revision: Revision::new(self.last_revision), answer: Some(Ok(answer)) });
            }
        }
    }
}
