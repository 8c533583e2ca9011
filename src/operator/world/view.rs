//! What one bucket holds, as its feed and the operator's own writes have told.

use std::collections::HashMap;
use std::sync::Arc;

use crate::contract::{Form, Part, RecordKey, Revision, parse_json};
use crate::lifecycle::{Body, BucketId, Digest, RecordId, SpecEntry, WriterHeaders};
use crate::operator::space::Handle;
use crate::record::{MAX_STATUS_BYTES, headers};
use crate::store::Entry;

/// An entry, reduced to what decisions need. Of a spec that is only its digest.
#[derive(Clone)]
pub(in crate::operator) struct Seen {
    pub(in crate::operator) entry: SpecEntry,
    pub(in crate::operator) size: usize,
    /// The bytes of a `.status` that is small enough to mirror, unless it concerned no Record when it came.
    pub(in crate::operator) text: Option<Arc<[u8]>>,
    /// What its mark says that it is.
    pub(in crate::operator) part: Option<Part>,
}

impl Seen {
    /// Parses and hashes, so it is called outside the world's lock.
    pub(in crate::operator) fn of(entry: &Entry) -> Self {
        let (mark, part) = headers::decode(&entry.headers).unzip();
        Self::new(&entry.key, entry.revision, entry.value.as_deref(), mark, part)
    }

    pub(in crate::operator) fn new(
        key: &str,
        revision: Revision,
        value: Option<&[u8]>,
        mark: Option<WriterHeaders>,
        part: Option<Part>,
    ) -> Self {
        let parsed = |bytes| parse_json(bytes).map_or(Body::Unreadable, |v| Body::Json(Digest::of(&v)));
        let is_status = key.rsplit('.').next() == Some("status");
        Self {
            entry: SpecEntry { revision, body: value.map_or(Body::Tombstone, parsed), writer: mark.map(Arc::new) },
            size: value.map_or(0, <[u8]>::len),
            text: value.filter(|bytes| is_status && bytes.len() <= MAX_STATUS_BYTES).map(Arc::from),
            part,
        }
    }

    /// Whether this `.status` has to be read again before it can be mirrored.
    pub(super) fn lacks_text(&self) -> bool {
        self.text.is_none() && self.entry.body != Body::Tombstone && self.size <= MAX_STATUS_BYTES
    }

    /// The author of a live spec, and its key.
    fn signed(&self, key: &str) -> Option<(&WriterHeaders, RecordKey)> {
        let mark = self.entry.writer.as_deref().filter(|_| self.entry.body != Body::Tombstone)?;
        let key = match self.part? {
            Part::Spec => RecordKey::from_base(key.strip_suffix(".spec")?, Form::Split),
            Part::Atomic => RecordKey::from_base(key, Form::Atomic),
            Part::Status => return None,
        };
        Some((mark, key.ok()?))
    }
}

pub(in crate::operator) struct View {
    pub(in crate::operator) handle: Arc<Handle>,
    entries: HashMap<Box<str>, Seen>,
    /// The live specs that bear each Record's name, in whichever cluster and with whichever UID.
    by_author: HashMap<RecordId, Vec<RecordKey>>,
}

impl View {
    pub(in crate::operator) fn new(handle: Arc<Handle>) -> Self {
        Self { handle, entries: HashMap::new(), by_author: HashMap::new() }
    }

    pub(in crate::operator) fn id(&self) -> &BucketId {
        &self.handle.id
    }

    pub(in crate::operator) fn get(&self, key: &str) -> Option<&Seen> {
        self.entries.get(key)
    }

    pub(in crate::operator) fn revision(&self, key: &str) -> Revision {
        self.get(key).map_or(Revision::NONE, |seen| seen.entry.revision)
    }

    pub(super) fn keys_signed(&self, record: &RecordId) -> &[RecordKey] {
        self.by_author.get(record).map_or(&[], Vec::as_slice)
    }

    pub(super) fn signed(&self) -> impl Iterator<Item = (&RecordKey, &WriterHeaders)> {
        self.by_author.values().flatten().filter_map(|key| Some((key, self.get(&key.spec())?.entry.writer.as_deref()?)))
    }

    /// Takes the entry unless a later one is known, and says whether it did.
    pub(in crate::operator) fn advance(&mut self, key: &str, seen: Seen) -> bool {
        let later = seen.entry.revision > self.revision(key);
        if later {
            self.replace(key, Some(seen));
        }
        later
    }

    pub(in crate::operator) fn replace(&mut self, key: &str, seen: Option<Seen>) {
        if let Some(before) = self.entries.remove(key)
            && let Some((mark, signed)) = before.signed(key)
            && let Some(keys) = self.by_author.get_mut(&mark.author.record)
        {
            keys.retain(|key| *key != signed);
            if keys.is_empty() {
                self.by_author.remove(&mark.author.record);
            }
        }
        let Some(seen) = seen else { return };
        if let Some((mark, signed)) = seen.signed(key) {
            self.by_author.entry(mark.author.record.clone()).or_insert_with(|| Vec::with_capacity(1)).push(signed);
        }
        self.entries.insert(key.into(), seen);
    }
}
