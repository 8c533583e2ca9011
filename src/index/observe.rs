//! Gathers what the planner needs to know of the buckets for one Record.

use std::collections::btree_map::Entry;

use super::bucket::BucketView;
use super::decision::ReconcileState;
use super::entry::{RecordEntry, claims_of};
use super::session::{BucketState, SpaceSession};
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{ObjectName, Problem, Reason};
use crate::contract::Revision;
use crate::lifecycle::{
    Author, Deletable, KeyLocation, KeyPair, Observed, OtherClaim, RecordId, StatusEntry, WriterState,
};
use crate::record::checks::space_not_found;
use crate::record::stored::revision;
use crate::record::{CompactClaim, Definition, Prepared, RecordObject, is_guest};

/// A Space's bucket, or why it cannot be had.
type Opened<'a> = Result<(&'a SpaceSession, &'a BucketView), Problem>;

impl Index {
    /// Looks at these keys, and at those whose headers name the Record. `None` while one of their buckets is opening.
    pub(super) fn observe(
        &self,
        prepared: &Prepared,
        attempt: &ReconcileState,
        locations: &[KeyLocation],
        wake: &mut Wake,
    ) -> Option<Observed> {
        let written = self.views().flat_map(|(space, mode, view)| {
            let keys = view.keys_written_by(&prepared.object.id).iter();
            keys.map(move |key| KeyLocation { space: space.clone(), mode, key: key.clone() })
        });
        let mut observed = Observed::default();
        for location in locations.iter().cloned().chain(written) {
            if let Entry::Vacant(unseen) = observed.0.entry(location) {
                let location = unseen.key();
                let opened = self.open(&location.space, location.mode, wake)?;
                let pair = opened.map(|(session, view)| self.pair(prepared, attempt, location, session, view));
                unseen.insert(pair);
            }
        }
        Some(observed)
    }

    /// `None` while it is not known yet whether the bucket can be had.
    pub(super) fn open(&self, name: &ObjectName, mode: ProviderMode, wake: &mut Wake) -> Option<Opened<'_>> {
        let Some(session) = self.sessions.get(name) else {
            return match self.spaces.get(name) {
                Some(_) if !self.is_of_this_shard(name) => Some(Err(Problem::new(
                    Reason::CrossShard,
                    format!("the Space {name} is served by another shard: move both Spaces to one shard first"),
                ))),
                Some(space) if !space.is_finalized() => None,
                _ => Some(Err(space_not_found(name))),
            };
        };
        match session.bucket(mode) {
            BucketState::Opening => {
                wake.extend((mode == ProviderMode::Local).then(|| Work::OpenRehearsal(name.clone())));
                None
            }
            BucketState::Down { problem, .. } => {
                Some(Err(Problem::new(Reason::SpaceNotReady, format!("the Space {name} is not ready: {problem}"))))
            }
            // The Space's status must name its bucket first: a Space that names none is known to hold no key.
            BucketState::Open(view) => session.space.status.as_ref()?.bucket.as_ref().map(|_| Ok((session, view))),
        }
    }

    /// Whether the status at this key came before any Record cared, and must be read again now that one does.
    pub(super) fn is_status_unread(&self, location: &KeyLocation) -> bool {
        let status = || self.view(&location.space, location.mode)?.get(&location.key.status()?);
        status().is_some_and(|status| status.is_live() && status.status.is_none())
    }

    /// The Record that takes over this key of a deleted one: one of its namespace that asks for it with `adopt: true`.
    pub(super) fn successor(&self, deleted: &RecordObject, location: &KeyLocation) -> Option<RecordId> {
        let adopts = |other: &RecordObject| {
            let wanted = || self.definition(other).ok()?.key(&other.qualifiers()).ok();
            other.spec.adopt
                && !other.is_terminating()
                && !is_guest(other)
                && other.id.namespace() == deleted.id.namespace()
                && other.spec.provider_mode == location.mode
                && wanted().is_some_and(|wanted| wanted.instance_token.is_none() && wanted.key == location.key)
        };
        let candidates = self.subscribers(Topic::Rename(&location.space, deleted.key_parts()));
        candidates.map(|entry| &entry.object).find(|other| adopts(other)).map(|other| other.id.clone())
    }

    fn pair(
        &self,
        prepared: &Prepared,
        attempt: &ReconcileState,
        location: &KeyLocation,
        session: &SpaceSession,
        view: &BucketView,
    ) -> KeyPair {
        let me = &prepared.object;
        let spec = view.get(&location.key.spec()).map(|spec| spec.entry.clone());
        let status = location.key.status().and_then(|key| {
            let entry = view.get(&key)?;
            let answer = entry.is_live().then(|| match entry.status.as_deref() {
                Some(status) => status.clone()?.judge(&key, prepared.definition.as_deref().ok()),
                None => Err(Problem::new(Reason::Progressing, format!("{key} has not been read yet"))),
            });
            Some(StatusEntry { revision: entry.revision(), answer })
        });
        let writer = spec.as_ref().and_then(|spec| spec.writer.as_deref());
        let spec_revision = spec.as_ref().map_or(Revision::NONE, |spec| spec.revision);
        let signed_by = view.get(&location.key.spec()).and_then(|spec| spec.stamp).map(|stamp| stamp.signer);
        let suspended = || Problem::new(Reason::Suspended, format!("the Space {} is suspended", location.space));
        KeyPair {
            bucket: view.id().clone(),
            lacks_signature: session.signer.as_ref().is_some_and(|signer| signed_by != Some(signer.id())),
            writer_state: writer.map_or(WriterState::Foreign, |writer| self.writer_state(&writer.author, session)),
            other_claims: self.other_claims(me, location, view),
            successor: me.is_terminating().then(|| self.successor(me, location)).flatten(),
            verified: attempt.verified.get(location) == Some(&spec_revision),
            suspension: session.space.spec.suspend.then(suspended),
            deletable: if !Definition::allows_deleting(&location.key) {
                Deletable::Neither
            } else if attempt.leaves_status {
                Deletable::SpecOnly
            } else {
                Deletable::Both
            },
            spec,
            status,
        }
    }

    fn writer_state(&self, author: &Author, session: &SpaceSession) -> WriterState {
        if author.cluster != self.config.cluster {
            let inherited = session.space.spec.take_over_from.iter().any(|cluster| **cluster == *author.cluster);
            return if inherited { WriterState::Gone } else { WriterState::Foreign };
        }
        let still_holds = |entry: &RecordEntry| {
            entry.object.uid == author.uid && entry.is_live() && entry.latest.retained_through < Some(author.generation)
        };
        // An object that cannot be seen must be assumed to exist.
        let is_elsewhere =
            || self.uid_of(&author.record).map_or(!self.can_see(&author.record), |uid| *uid == author.uid);
        let live = self.record(&author.record).map_or_else(is_elsewhere, still_holds);
        if live { WriterState::Live } else { WriterState::Gone }
    }

    fn other_claims(&self, me: &RecordObject, location: &KeyLocation, view: &BucketView) -> Vec<OtherClaim> {
        let is_here = |claim: &&CompactClaim| {
            claim.location() == Some((&location.space, location.key.base()))
                && claim.provider_mode.unwrap_or_default() == location.mode
        };
        let other_claim = |entry: &RecordEntry| {
            let claim = claims_of(&entry.latest).find(is_here)?;
            let here = claim.spec_revision.filter(|_| claim.bucket() == Some(&*view.id().0));
            let (record, uid) = (entry.object.id.clone(), entry.object.uid.clone());
            Some(OtherClaim { record, uid, revision: here.and_then(revision) })
        };
        let others = self.subscribers(Topic::Key(&location.space, location.key.base()));
        others.filter(|entry| entry.object.id != me.id && entry.is_live()).filter_map(other_claim).collect()
    }
}
