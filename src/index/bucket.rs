//! What one bucket holds, as its feed and the operator's own writes have told.

use std::sync::Arc;

use foldhash::HashMap;

use super::decision::{KeyWrite, Payload};
use crate::api::Problem;
use crate::api::v1alpha1::BucketStatus;
use crate::contract::{BucketName, Form, Part, RecordKey, Revision, parse_json};
use crate::lifecycle::{Body, BucketId, Digest, RecordId, SpecEntry, WriterHeaders};
use crate::record::{WorkerStatus, headers};
use crate::store::Entry;
use crate::trust::signature::{self, Content};
use crate::trust::{Signer, Stamp};

/// A bucket is known by the id in its metadata. One that has none is known by the time it was created.
pub(crate) fn bucket_id(bucket: &BucketStatus) -> BucketId {
    BucketId(format!("{}@{}", bucket.name, bucket.id.as_ref().unwrap_or(&bucket.created)).into())
}

/// A key's last entry, reduced to what decisions need. Of a spec's value that is only a digest.
#[derive(Clone, PartialEq)]
pub(crate) struct KeyEntry {
    pub(super) entry: SpecEntry,
    pub(super) size: usize,
    /// A live `.status`, unless it concerned no Record when it came.
    pub(super) status: Option<Arc<Result<WorkerStatus, Problem>>>,
    /// The part that its headers say that it is.
    part: Option<Part>,
    /// What its signature says, if that is valid and by the Space's key.
    pub(super) stamp: Option<Stamp>,
}

impl KeyEntry {
    /// Parses and hashes, so call it before the index is locked.
    pub(crate) fn of(entry: &Entry) -> Self {
        Self::new(&entry.key, entry.revision, entry.value.as_deref(), headers::decode(&entry.headers))
    }

    pub(crate) fn new(
        key: &str,
        revision: Revision,
        value: Option<&[u8]>,
        writer: Option<(WriterHeaders, Part)>,
    ) -> Self {
        let (size, parsed, (writer, part)) = (value.map_or(0, <[u8]>::len), value.map(parse_json), writer.unzip());
        let body = match &parsed {
            None => Body::Tombstone,
            Some(Ok(value)) => Body::Json(Digest::of(value)),
            Some(Err(_)) => Body::Unreadable,
        };
        let status = parsed.filter(|_| is_status(key)).map(|parsed| Arc::new(WorkerStatus::read(key, size, parsed)));
        Self { entry: SpecEntry { revision, body, writer: writer.map(Arc::new) }, size, status, part, stamp: None }
    }

    /// The entry that a write has made. A spec is not parsed again, as its digest is known.
    pub(crate) fn written(write: &KeyWrite, revision: Revision) -> Self {
        let (key, part) = write.key();
        match &write.payload {
            Payload::Spec(value, digest, _) if !is_status(&key) => {
                let entry =
                    SpecEntry { revision, body: Body::Json(*digest), writer: Some(write.writer.clone().into()) };
                Self { entry, size: value.len(), status: None, part: Some(part), stamp: None }
            }
            _ => Self::new(&key, revision, write.value().as_deref(), Some((write.writer.clone(), part))),
        }
    }

    /// Like [`Self::of`], for a Space that may sign. Anyone who may write a key can put a signature's header there.
    pub(crate) fn verified(entry: &Entry, bucket: &BucketName, signer: Option<&Signer>) -> Self {
        let content = Content { bucket, key: &entry.key, value: entry.value.as_deref() };
        let stamp =
            signer.and_then(|signer| signature::verify(&[signer.public_key()], content, entry.signature()).ok());
        Self::of(entry).stamped(stamp)
    }

    pub(crate) fn stamped(self, stamp: Option<Stamp>) -> Self {
        Self { stamp, ..self }
    }

    /// A spec that is known only from a Record's status.
    pub(crate) fn from_digest(revision: Revision, digest: Digest) -> Self {
        Self {
            entry: SpecEntry { revision, body: Body::Json(digest), writer: None },
            size: 0,
            status: None,
            part: None,
            stamp: None,
        }
    }

    pub(crate) fn revision(&self) -> Revision {
        self.entry.revision
    }

    pub(crate) fn writer(&self) -> Option<&WriterHeaders> {
        self.entry.writer.as_deref()
    }

    pub(super) fn is_live(&self) -> bool {
        self.entry.body != Body::Tombstone
    }

    /// The writer of a live spec, and its key.
    fn spec_writer(&self, key: &str) -> Option<(&WriterHeaders, RecordKey)> {
        let writer = self.writer().filter(|_| self.is_live())?;
        let key = match self.part? {
            Part::Spec => RecordKey::from_base(key.strip_suffix(".spec")?, Form::Split),
            Part::Atomic => RecordKey::from_base(key, Form::Atomic),
            Part::Status => return None,
        };
        Some((writer, key.ok()?))
    }
}

fn is_status(key: &str) -> bool {
    key.rsplit('.').next() == Some("status")
}

/// A bucket's configuration as it was last read back, against what its Space asks for.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct BucketReport {
    pub(crate) status: BucketStatus,
    pub(crate) differences: Vec<String>,
    /// A change of its settings is due, and waits while the Space is suspended.
    pub(crate) postponed: bool,
    /// It is being polled though its Space asks for a consumer, since NATS has none to spare.
    pub(crate) lacks_consumer: bool,
    /// The most bytes that one write may have, headers included.
    pub(crate) max_message: usize,
}

pub(crate) struct BucketView {
    id: BucketId,
    pub(super) report: BucketReport,
    /// Its feed is not read meanwhile, so it lacks what workers have written since that began.
    pub(super) is_resyncing: bool,
    /// While a bucket is read again, the old view and the new one share what has not changed.
    entries: HashMap<Arc<str>, Arc<KeyEntry>>,
    /// The live specs whose headers name each Record, in whichever cluster and with whichever UID.
    by_author: HashMap<RecordId, Vec<RecordKey>>,
}

impl BucketView {
    pub(crate) fn new(id: BucketId, report: BucketReport) -> Self {
        Self { id, report, is_resyncing: false, entries: HashMap::default(), by_author: HashMap::default() }
    }

    pub(crate) fn id(&self) -> &BucketId {
        &self.id
    }

    pub(crate) fn report(&self) -> &BucketReport {
        &self.report
    }

    pub(super) fn get(&self, key: &str) -> Option<&KeyEntry> {
        self.entries.get(key).map(Arc::as_ref)
    }

    pub(crate) fn revision(&self, key: &str) -> Revision {
        self.get(key).map_or(Revision::NONE, KeyEntry::revision)
    }

    pub(super) fn keys_written_by(&self, record: &RecordId) -> &[RecordKey] {
        self.by_author.get(record).map_or(&[], Vec::as_slice)
    }

    /// The live specs that have an operator's headers.
    pub(crate) fn operator_specs(&self) -> impl Iterator<Item = (&RecordKey, &WriterHeaders)> {
        self.by_author.values().flatten().filter_map(|key| Some((key, self.get(&key.spec())?.writer()?)))
    }

    /// The base keys whose spec an operator has deleted, and whose status is still there.
    pub(super) fn leftover_statuses(&self) -> impl Iterator<Item = (&str, &WriterHeaders)> {
        let deleted = self.entries.iter().filter(|(_, spec)| !spec.is_live());
        deleted.filter_map(|(key, spec)| {
            let base = key.strip_suffix(".spec")?;
            self.get(&format!("{base}.status")).filter(|status| status.is_live())?;
            Some((base, spec.writer()?))
        })
    }

    /// Takes the entry unless a later one is known.
    pub(crate) fn advance(&mut self, key: &str, entry: KeyEntry) {
        self.advance_after(None, key, entry);
    }

    /// The same, in a view that is to replace `previous`.
    pub(super) fn advance_after(&mut self, previous: Option<&Self>, key: &str, entry: KeyEntry) {
        if entry.revision() <= self.revision(key) {
            return;
        }
        if let Some(previous) = previous.filter(|_| self.entries.is_empty()) {
            // A table that grows is held twice for a while.
            self.entries.reserve(previous.entries.len());
            self.by_author.reserve(previous.by_author.len());
        }
        self.remove(key);
        let known = previous.and_then(|view| view.entries.get_key_value(key)).filter(|(_, known)| ***known == entry);
        match known {
            Some((key, entry)) => self.insert(key.clone(), entry.clone(), previous),
            None => self.insert(key.into(), entry.into(), previous),
        }
    }

    pub(super) fn replace(&mut self, key: &str, entry: Option<KeyEntry>) {
        let known = self.remove(key);
        if let Some(entry) = entry {
            self.insert(known.unwrap_or_else(|| key.into()), entry.into(), None);
        }
    }

    fn insert(&mut self, key: Arc<str>, entry: Arc<KeyEntry>, previous: Option<&Self>) {
        if let Some((writer, written)) = entry.spec_writer(&key) {
            let mut known = previous.into_iter().flat_map(|view| view.keys_written_by(&writer.author.record));
            let written = known.find(|known| **known == written).cloned().unwrap_or(written);
            self.by_author.entry(writer.author.record.clone()).or_insert_with(|| Vec::with_capacity(1)).push(written);
        }
        self.entries.insert(key, entry);
    }

    fn remove(&mut self, key: &str) -> Option<Arc<str>> {
        let (key, before) = self.entries.remove_entry(key)?;
        if let Some((writer, written)) = before.spec_writer(&key)
            && let Some(keys) = self.by_author.get_mut(&writer.author.record)
        {
            keys.retain(|key| *key != written);
            if keys.is_empty() {
                self.by_author.remove(&writer.author.record);
            }
        }
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_reading_shares_only_the_entries_that_are_the_same_in_every_way() {
        let entry = |revision, value: &str| KeyEntry::new("k", Revision::new(revision), Some(value.as_bytes()), None);
        let view = || BucketView::new(BucketId("b@1".into()), BucketReport::default());
        let mut first = view();
        first.advance("k", entry(1, "1"));
        for (revision, value, is_shared) in [(1, "1", true), (2, "1", false), (1, "2", false)] {
            let mut second = view();
            second.advance_after(Some(&first), "k", entry(revision, value));
            assert!(second.get("k") == Some(&entry(revision, value)));
            assert_eq!(Arc::ptr_eq(&first.entries["k"], &second.entries["k"]), is_shared);
        }
    }
}
