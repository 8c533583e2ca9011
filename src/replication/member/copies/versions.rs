//! The two versions of an object that the planner compares: the group's, and the one that the copy was edited from.

use std::sync::Arc;

use crate::replication::member::merge::FieldHashes;
use crate::replication::member::{LocalCopy, Member, Stamp};
use crate::replication::protocol::{Content, Entry, Fingerprint, Path, Provenance, Unreadable};

/// The content of the group's version.
pub(super) type Opened = Result<(Arc<Content>, Fingerprint), Unreadable>;

impl Member {
    /// The bucket's entry, unless this member has seen a later version.
    pub(super) fn current_entry(&self, path: &Path) -> Option<&Entry> {
        let seen = self.ledger.known_versions(path).unwrap_or_default().seen;
        let held = self.unedited(path).map(|ours| ours.version).unwrap_or_default();
        self.view.object(path).entry.as_ref().filter(|entry| entry.provenance.version >= seen.max(held))
    }

    /// The latest version that the group is known to have had.
    pub(super) fn current(&self, path: &Path) -> Option<&Provenance> {
        self.current_entry(path).map(|entry| &entry.provenance).or_else(|| self.ledger.tombstones().get(path))
    }

    pub(super) fn unedited(&self, path: &Path) -> Option<&Provenance> {
        self.copies.objects.get(path)?.unedited().filter(|ours| ours.version <= self.ledger.reached)
    }

    pub(super) fn open(&self, path: &Path) -> Opened {
        let copy = self.copies.objects.get(path);
        let is_current = |ours: &Provenance| self.current_entry(path).is_some_and(|entry| entry.provenance == *ours);
        // An up-to-date copy saves decrypting, unless it may have something that the group's version lacks, or lack
        // something because release 0.1 wrote it.
        if let Some(copy) = copy.filter(|_| self.unedited(path).is_some_and(is_current))
            && copy.stamp.as_ref().and_then(Stamp::fields).is_some()
            && copy.helm.is_none()
            && !copy.content.has_metadata_unknown_to_0_1()
        {
            return Ok((copy.content.clone(), copy.fingerprint));
        }
        let content = match (self.decrypt(path)?, copy) {
            // Release 0.1 wrote it, and so did not remove the metadata that it cannot see.
            (content @ Content { lineage: None, .. }, Some(copy)) if self.missed_no_newer_edit(path, copy) => {
                let stamper = &self.config.stamper;
                let edited_from = self.base_fields(path).filter(|_| copy.unedited().is_none());
                let unedited = edited_from.map(|base| stamper.unedited_metadata(path, base, &copy.content));
                content.with_metadata_unknown_to_0_1(unedited.as_ref().unwrap_or(&copy.content))
            }
            (content, _) => content,
        };
        let fingerprint = self.config.stamper.fingerprint(path, &content);
        Ok((Arc::new(content), fingerprint))
    }

    /// Whether no member of a later release can have removed metadata between the copy's version and the group's.
    fn missed_no_newer_edit(&self, path: &Path, copy: &LocalCopy) -> bool {
        let held = copy.stamp.as_ref().map(Stamp::base).zip(self.current(path));
        held.is_none_or(|(held, theirs)| held >= theirs.base)
            || !self.peers.last_heartbeat.values().any(|peer| peer.beat.copies_to_namespaces)
    }

    pub(super) fn decrypt(&self, path: &Path) -> Result<Content, Unreadable> {
        let Some(Entry { provenance, live: Some(listing), .. }) = self.current_entry(path) else {
            return Err(Unreadable::Incomplete);
        };
        let object = self.view.object(path);
        let bytes = object.bytes(&listing.payload, &object.attachment)?;
        listing.payload.open(&bytes, self.config.binding(path, provenance.version), &self.config.sealing)
    }

    /// The fields of the version that the copy was edited from, by its stamp or else from memory.
    pub(super) fn base_fields(&self, path: &Path) -> Option<&FieldHashes> {
        let stamp = self.copies.objects.get(path)?.stamp.as_ref();
        let remembered =
            self.copies.bases.get(path).filter(|(version, _)| stamp.is_none_or(|stamp| stamp.base() == *version));
        stamp.and_then(Stamp::fields).filter(|fields| fields.are_known()).or(remembered.map(|(_, fields)| fields))
    }
}
