//! Each Space's session with NATS, as the rest of the operator sees it.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Seen, Slot, Topic, View, World};
use crate::api::v1alpha1::{OrphanedKeys, ProviderMode, Space};
use crate::api::{ObjectName, Problem};
use crate::contract::RecordKey;
use crate::lifecycle::{Author, BucketId, WriterHeaders};
use crate::operator::space::{Brake, Settings};

const ORPHAN_EXAMPLES: usize = 10;

/// Tells a session from the one that replaced it, as an aborted task may still be running.
#[derive(Clone)]
pub(in crate::operator) struct LinkId {
    pub(in crate::operator) space: ObjectName,
    pub(in crate::operator) epoch: u64,
}

pub(in crate::operator) struct Link {
    pub(in crate::operator) epoch: u64,
    /// As last seen: a link outlives its Space for as long as Records have keys to remove.
    pub(in crate::operator) space: Arc<Space>,
    pub(in crate::operator) settings: Settings,
    pub(in crate::operator) live: Reach,
    pub(in crate::operator) rehearsal: Reach,
    /// The rehearsal bucket is opened only once a Record asks for it.
    pub(in crate::operator) rehearsal_wanted: Arc<Notify>,
    pub(in crate::operator) brake: Brake,
    pub(in crate::operator) _task: AbortOnDropHandle<()>,
}

pub(in crate::operator) enum Reach {
    /// No attempt has ended yet. Records say nothing meanwhile, so a restart or a reconnect costs no API write.
    Opening,
    Down {
        problem: Problem,
        since: Instant,
        held_by: Option<ObjectName>,
    },
    Open(View),
}

impl Link {
    pub(in crate::operator) fn reach(&self, mode: ProviderMode) -> &Reach {
        match mode {
            ProviderMode::Live => &self.live,
            ProviderMode::Local => &self.rehearsal,
        }
    }

    fn reach_mut(&mut self, mode: ProviderMode) -> &mut Reach {
        match mode {
            ProviderMode::Live => &mut self.live,
            ProviderMode::Local => &mut self.rehearsal,
        }
    }
}

impl Reach {
    pub(in crate::operator) fn view(&self) -> Option<&View> {
        match self {
            Self::Open(view) => Some(view),
            Self::Opening | Self::Down { .. } => None,
        }
    }
}

fn holds_keys_in(slot: &Slot, space: &ObjectName) -> bool {
    slot.claims().any(|(claimed, _)| claimed == *space)
}

impl World {
    pub(in crate::operator) fn link(&self, space: &ObjectName) -> Option<&Link> {
        self.links.get(space)
    }

    pub(in crate::operator) fn link_mut(&mut self, space: &ObjectName) -> Option<&mut Link> {
        self.links.get_mut(space)
    }

    pub(in crate::operator) fn set_link(&mut self, space: &ObjectName, link: Link) {
        self.links.insert(space.clone(), link);
    }

    pub(in crate::operator) fn remove_link(&mut self, space: &ObjectName) -> Option<Link> {
        self.links.remove(space).inspect(|_| self.wake(Topic::Space(space)))
    }

    pub(in crate::operator) fn view(&self, space: &ObjectName, mode: ProviderMode) -> Option<&View> {
        self.links.get(space)?.reach(mode).view()
    }

    /// The view of this very bucket, if it is still the one in use.
    pub(in crate::operator) fn view_mut(
        &mut self,
        space: &ObjectName,
        mode: ProviderMode,
        bucket: &BucketId,
    ) -> Option<&mut View> {
        match self.links.get_mut(space)?.reach_mut(mode) {
            Reach::Open(view) if view.id() == bucket => Some(view),
            _ => None,
        }
    }

    pub(super) fn views(&self) -> impl Iterator<Item = (&ObjectName, ProviderMode, &View)> {
        self.links.iter().flat_map(|(space, link)| {
            let modes = [ProviderMode::Live, ProviderMode::Local].into_iter();
            modes.filter_map(move |mode| Some((space, mode, link.reach(mode).view()?)))
        })
    }

    /// The Space, other than this one, that follows this bucket in this process.
    pub(in crate::operator) fn follower_of(&self, bucket: &BucketId, other_than: &ObjectName) -> Option<&ObjectName> {
        self.views().find(|(space, _, view)| *space != other_than && view.id() == bucket).map(|(space, ..)| space)
    }

    /// The live Records that claim a key in this Space.
    pub(in crate::operator) fn key_holders_in<'a>(&'a self, space: &'a ObjectName) -> impl Iterator<Item = &'a Slot> {
        self.subscribers(Topic::Space(space)).filter(|slot| slot.is_live() && holds_keys_in(slot, space))
    }

    /// A Space's live Records. One of another namespace counts only if it holds a key, so that a stranger cannot hold
    /// up the Space's deletion by naming it.
    pub(in crate::operator) fn records_of<'a>(&'a self, space: &'a ObjectName) -> impl Iterator<Item = &'a Slot> {
        let is_local = |slot: &Slot| slot.object.id.namespace() == space.namespace && slot.object.space() == *space;
        let live = self.subscribers(Topic::Space(space)).filter(|slot| slot.is_live());
        live.filter(move |slot| is_local(slot) || holds_keys_in(slot, space))
    }

    /// The deleted Records with a key in this Space that still have their finalizer, even if only that is left.
    pub(in crate::operator) fn departing_from<'a>(&'a self, space: &'a ObjectName) -> impl Iterator<Item = &'a Slot> {
        let departing = |slot: &Slot| slot.object.is_terminating() && slot.object.has_finalizer();
        self.subscribers(Topic::Space(space)).filter(move |slot| departing(slot) && holds_keys_in(slot, space))
    }

    pub(in crate::operator) fn wake_space(&self, space: &ObjectName) {
        self.queues.spaces.push(space.clone());
    }

    /// Whether some Space of this shard has still to hear from its NATS.
    pub(in crate::operator) fn is_any_opening(&self) -> bool {
        let mut served =
            self.spaces.iter().filter(|(_, space)| space.shard() == self.shard.as_deref() && !space.is_finalized());
        served.any(|(name, _)| self.links.get(name).is_none_or(|link| matches!(link.live, Reach::Opening)))
    }

    pub(in crate::operator) fn set_reach(&mut self, id: &LinkId, mode: ProviderMode, mut next: Reach) {
        let Some(link) = self.links.get_mut(&id.space).filter(|link| link.epoch == id.epoch) else { return };
        let reach = link.reach_mut(mode);
        match (&*reach, &mut next) {
            (Reach::Down { .. }, Reach::Opening) => return,
            (Reach::Down { problem: before, .. }, Reach::Down { problem, .. }) if before == problem => return,
            (Reach::Down { since: began, .. }, Reach::Down { since, .. }) => *since = *began,
            _ => {}
        }
        *reach = next;
        self.wake_space(&id.space);
        self.wake(Topic::Space(&id.space));
        // A Record that has since moved to another Space may have left a key here.
        for (_, mark) in self.view(&id.space, mode).into_iter().flat_map(View::signed) {
            self.wake_record(&mark.author.record);
        }
    }

    /// Drops the text of a status that concerns no Record. A shared bucket may hold any number of those.
    pub(in crate::operator) fn trimmed(&self, space: &ObjectName, key: &str, seen: Seen) -> Seen {
        let is_wanted = |base| self.subscribers(Topic::Key(space, base)).next().is_some();
        Seen { text: seen.text.filter(|_| key.strip_suffix(".status").is_some_and(is_wanted)), ..seen }
    }

    /// Takes an entry from a bucket's feed, and wakes the Records that it concerns.
    pub(in crate::operator) fn feed(
        &mut self,
        id: &LinkId,
        mode: ProviderMode,
        bucket: &BucketId,
        key: &str,
        seen: Seen,
    ) {
        let seen = self.trimmed(&id.space, key, seen);
        let author = seen.entry.writer.as_ref().map(|mark| mark.author.clone());
        let Some(view) = self.view_mut(&id.space, mode, bucket) else { return };
        let earlier = view.get(key).and_then(|before| before.entry.writer.clone());
        if !view.advance(key, seen) {
            return;
        }
        let is_gone =
            |author: &Author| self.records.get(&author.record).is_none_or(|slot| slot.object.uid != author.uid);
        if earlier.is_some_and(|mark| is_gone(&mark.author)) || author.as_ref().is_some_and(is_gone) {
            // An orphan may have come or gone.
            self.tally_space(id.space.clone());
        }
        self.wake_key(&id.space, key, None);
        if let Some(author) = author {
            self.wake_record(&author.record);
        }
    }

    /// Whether the Space's bucket holds a spec that this cluster wrote.
    pub(in crate::operator) fn holds_specs_of(&self, space: &ObjectName, cluster: &str) -> bool {
        let mut signed = self.view(space, ProviderMode::Live).into_iter().flat_map(View::signed);
        signed.any(|(_, mark)| *mark.author.cluster == *cluster)
    }

    /// The keys that this cluster wrote for objects that are gone, and that no Record claims or wants.
    pub(in crate::operator) fn orphans(&self, space: &ObjectName, cluster: &str) -> Option<OrphanedKeys> {
        let is_orphan = |(key, mark): &(&RecordKey, &WriterHeaders)| {
            *mark.author.cluster == *cluster
                && self.records.get(&mark.author.record).is_none_or(|slot| slot.object.uid != mark.author.uid)
                && !self.subscribers(Topic::Key(space, key.base())).any(|slot| slot.names_key(key.base()))
        };
        let signed = self.view(space, ProviderMode::Live)?.signed();
        let mut keys: Vec<&str> = signed.filter(is_orphan).map(|(key, _)| key.base()).collect();
        keys.sort_unstable();
        let examples = keys.iter().take(ORPHAN_EXAMPLES).map(|key| (*key).to_owned()).collect();
        (!keys.is_empty()).then(|| OrphanedKeys { count: i64::try_from(keys.len()).unwrap_or(i64::MAX), examples })
    }
}
