//! Tells the driver which objects are to be copied into other namespaces.
//!
//! Those copies follow the group's version and not this namespace's copy, so an edit that the group refuses never
//! reaches them, and deleting this namespace does not delete them.

use super::versions::Opened;
use crate::replication::member::plan::Step;
use crate::replication::member::{Action, Member, Problem, Share};
use crate::replication::protocol::{Path, policy};

impl Member {
    pub(super) fn share(&mut self, path: &Path, opened: &Opened, step: &Step) {
        let is_deleted = match self.current_entry(path) {
            Some(entry) => entry.live.is_none(),
            // A name that the ledger knows as live is only missing from the bucket.
            None => {
                *step == Step::UpToDate && (self.current(path).is_some() || self.ledger.known_versions(path).is_none())
            }
        };
        let is_barred = |content| {
            matches!(step, Step::Report(Problem::Barred(_)))
                || policy::is_forbidden(path, Some(content), &self.config.protected)
        };
        let (share, state) = match opened {
            Ok((content, _)) if is_barred(content) => (Share::Unknown(path.clone()), Some(None)),
            Ok((content, fingerprint)) if content.copy_to().is_some() => {
                (Share::Content(path.clone(), content.clone()), Some(Some(*fingerprint)))
            }
            Err(_) if !is_deleted => (Share::Unknown(path.clone()), Some(None)),
            Ok(_) | Err(_) => (Share::Nothing(path.clone()), None),
        };
        let before = match state {
            Some(state) => self.copies.shared.insert(path.clone(), state),
            None => self.copies.shared.remove(path),
        };
        if before != state {
            self.outbox.push(Action::Share(share));
        }
    }

    /// Says so once every object has been looked at. Only then are copies of other objects known to be left over.
    pub(super) fn finish_listing_shares(&mut self) {
        if !self.copies.shares_are_listed && self.copies.are_idle() {
            self.copies.shares_are_listed = true;
            self.outbox.push(Action::Share(Share::Listed));
        }
    }

    /// Whether any object is copied into other namespaces.
    pub(in crate::replication::member) fn has_shares(&self) -> bool {
        self.copies.shared.values().any(Option::is_some)
    }
}
