//! Gathers what the planner needs to know of the buckets for one Record.

use std::collections::btree_map::{BTreeMap, Entry};

use tokio::time::Instant;

use super::{Link, Reach, Seen, Slot, Topic, View, World};
use crate::api::v1alpha1::{Claim, ProviderMode};
use crate::api::{ObjectName, Problem, Reason};
use crate::contract::Revision;
use crate::lifecycle::{
    Body, Deletable, KeyLocation, KeyPair, Observed, OtherClaim, StatusEntry, WriterHeaders, WriterState,
};
use crate::record::stored::revision;
use crate::record::{Definition, RecordObject, read_answer};

/// The places that were just read from the stream's leader, each with the revision of its spec then.
pub(in crate::operator) type Verified = BTreeMap<KeyLocation, Revision>;

/// Who is looking.
pub(in crate::operator) struct Sight<'a> {
    pub(in crate::operator) object: &'a RecordObject,
    pub(in crate::operator) definition: Option<&'a Definition>,
    pub(in crate::operator) cluster: &'a str,
    pub(in crate::operator) verified: &'a Verified,
    /// Whether the operator can see the Records of a namespace.
    pub(in crate::operator) watches: &'a dyn Fn(&str) -> bool,
    /// Whether deleting a status was denied, or lost too many races.
    pub(in crate::operator) leaves_status: bool,
}

impl World {
    /// Looks at these places and at those that bear the Record's name. `None` while one of their buckets is opening.
    pub(in crate::operator) fn observe(
        &self,
        sight: &Sight<'_>,
        locations: impl Iterator<Item = KeyLocation>,
    ) -> Option<Observed> {
        let signed = self.views().flat_map(|(space, mode, view)| {
            view.keys_signed(&sight.object.id).iter().map(move |key| KeyLocation {
                space: space.clone(),
                mode,
                key: key.clone(),
            })
        });
        let mut observed = Observed::default();
        for location in locations.chain(signed) {
            if let Entry::Vacant(unseen) = observed.0.entry(location) {
                let location = unseen.key();
                let seen = self
                    .open(&location.space, location.mode)?
                    .map(|(link, view)| self.pair(sight, location, link, view));
                unseen.insert(seen);
            }
        }
        Some(observed)
    }

    /// A Space's bucket, or why it cannot be had. `None` while that is not known yet.
    pub(in crate::operator) fn open(
        &self,
        name: &ObjectName,
        mode: ProviderMode,
    ) -> Option<Result<(&Link, &View), Problem>> {
        let Some(link) = self.links.get(name) else {
            return match self.spaces.get(name) {
                Some(space) if space.shard() != self.shard.as_deref() => Some(Err(Problem::new(
                    Reason::CrossShard,
                    format!("the Space {name} is served by another shard: move both Spaces to one shard first"),
                ))),
                Some(space) if !space.is_finalized() => None,
                _ => Some(Err(Problem::new(
                    Reason::SpaceNotFound,
                    format!("the Space {name} does not exist: create it"),
                ))),
            };
        };
        match link.reach(mode) {
            Reach::Opening => {
                if mode == ProviderMode::Local {
                    link.rehearsal_wanted.notify_one();
                }
                None
            }
            Reach::Down { problem, .. } => {
                Some(Err(Problem::new(Reason::SpaceNotReady, format!("the Space {name} is not ready: {problem}"))))
            }
            // The Space's status must name its bucket first: a Space that names none is known to hold no key.
            Reach::Open(view) => link.space.status.as_ref()?.bucket.as_ref().map(|_| Ok((link, view))),
        }
    }

    /// Whether the status at this place came before any Record cared, and must be read again now that one does.
    pub(in crate::operator) fn lacks_status_text(&self, location: &KeyLocation) -> bool {
        let status = || self.view(&location.space, location.mode)?.get(&location.key.status()?);
        status().is_some_and(Seen::lacks_text)
    }

    pub(in crate::operator) fn down_since(&self, location: &KeyLocation) -> Option<Instant> {
        match self.links.get(&location.space)?.reach(location.mode) {
            Reach::Down { since, .. } => Some(*since),
            Reach::Opening | Reach::Open(_) => None,
        }
    }

    fn pair(&self, sight: &Sight<'_>, location: &KeyLocation, link: &Link, view: &View) -> KeyPair {
        let spec = view.get(&location.key.spec()).map(|seen| seen.entry.clone());
        let status = location.key.status().and_then(|key| {
            let seen = view.get(&key)?;
            let live = seen.entry.body != Body::Tombstone;
            let answer = live.then(|| {
                if seen.lacks_text() {
                    return Err(Problem::new(Reason::Progressing, format!("{key} has not been read yet")));
                }
                read_answer(&key, seen.size, seen.text.as_deref(), sight.definition)
            });
            Some(StatusEntry { revision: seen.entry.revision, answer })
        });
        let spec_revision = spec.as_ref().map_or(Revision::NONE, |entry| entry.revision);
        let suspended = || Problem::new(Reason::Suspended, format!("the Space {} is suspended", location.space));
        KeyPair {
            bucket: view.id().clone(),
            writer_state: spec
                .as_ref()
                .and_then(|s| s.writer.as_deref())
                .map_or(WriterState::Foreign, |m| self.writer(sight, m, link)),
            other_claims: self.other_claims(sight.object, location, view),
            verified: sight.verified.get(location) == Some(&spec_revision),
            suspension: link.space.spec.suspend.then(suspended),
            deletable: if !Definition::allows_deleting(&location.key) {
                Deletable::Neither
            } else if sight.leaves_status {
                Deletable::SpecOnly
            } else {
                Deletable::Both
            },
            spec,
            status,
        }
    }

    fn writer(&self, sight: &Sight<'_>, mark: &WriterHeaders, link: &Link) -> WriterState {
        let author = &mark.author;
        if *author.cluster != *sight.cluster {
            let inherited = link.space.spec.take_over_from.iter().any(|cluster| **cluster == *author.cluster);
            return if inherited { WriterState::Gone } else { WriterState::Foreign };
        }
        let holds_on = |slot: &Slot| {
            slot.object.uid == author.uid && slot.is_live() && slot.latest.retained_through < Some(author.generation)
        };
        // An object that cannot be seen must be assumed to exist.
        let live =
            !(sight.watches)(author.record.namespace()) || self.records.get(&author.record).is_some_and(holds_on);
        if live { WriterState::Live } else { WriterState::Gone }
    }

    fn other_claims(&self, me: &RecordObject, location: &KeyLocation, view: &View) -> Vec<OtherClaim> {
        let is_here = |claim: &&Claim| {
            claim.key.as_deref() == Some(location.key.base())
                && claim.provider_mode.unwrap_or_default() == location.mode
                && claim.space.as_deref().is_some_and(|space| ObjectName::parse(space) == location.space)
        };
        let others = self.subscribers(Topic::Key(&location.space, location.key.base()));
        let rival = |slot: &Slot| {
            let claim = slot.claimed().find(is_here)?;
            let here = claim.spec_revision.filter(|_| claim.bucket.as_deref() == Some(&*view.id().0));
            Some(OtherClaim {
                record: slot.object.id.clone(),
                uid: slot.object.uid.clone(),
                revision: here.and_then(revision),
            })
        };
        others.filter(|slot| slot.object.id != me.id && slot.is_live()).filter_map(rival).collect()
    }
}
