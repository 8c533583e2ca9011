//! Transitions for presence: pings, their absence, and the statuses that show either.

use std::sync::Arc;
use std::time::Instant;

use super::decision::Now;
use super::entry::RecordEntry;
use super::senders::Senders;
use super::session::SessionId;
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::ObjectName;
use crate::api::v1alpha1::ProviderMode;
use crate::contract::presence::Ping;
use crate::lifecycle::RecordId;
use crate::record::Presence;

impl Index {
    /// Takes pings. One that concerns no Record leaves nothing behind, so memory follows the number of Records.
    pub(crate) fn pings_received(&mut self, id: &SessionId, mode: ProviderMode, pings: &[Ping], now: Now) -> Wake {
        let mut wake = Wake::default();
        for Ping { key, every } in pings {
            let is_wanted = self.spoken_for(&id.space, key).next().is_some();
            let Some(senders) = self.senders_mut(id, mode) else { break };
            if !is_wanted {
                senders.forget(key);
            } else if senders.hear(key, *every, now) {
                self.wake_presence(&id.space, key, &mut wake);
            }
        }
        wake
    }

    /// Whether some worker of this bucket could fall silent.
    pub(crate) fn expects_pings(&self, space: &ObjectName, mode: ProviderMode) -> bool {
        self.sessions.get(space).is_some_and(|session| session.senders(mode).expects_pings())
    }

    /// Notes that every ping sent before `at` has been received.
    pub(crate) fn pings_complete(&mut self, id: &SessionId, mode: ProviderMode, at: Instant) -> Wake {
        let mut wake = Wake::default();
        for key in self.senders_mut(id, mode).map(|senders| senders.expire(at)).unwrap_or_default() {
            self.wake_presence(&id.space, &key, &mut wake);
        }
        wake
    }

    /// Notes that pings may have been missed.
    pub(crate) fn pings_interrupted(&mut self, id: &SessionId, mode: ProviderMode) -> Wake {
        self.senders_mut(id, mode).into_iter().for_each(Senders::interrupt);
        Wake::default()
    }

    /// Puts a Record's presence in its status. The reconcile that follows has that written.
    pub(crate) fn update_presence(&mut self, id: &RecordId, now: Now) -> Wake {
        let mut wake = Wake::default();
        if self.show_presence(id, now).is_some() {
            self.wake_record(id, &mut wake);
        }
        wake
    }

    /// `None` if the status shows it already.
    pub(super) fn show_presence(&mut self, id: &RecordId, now: Now) -> Option<()> {
        let presence = self.presence_news(self.record(id)?)?;
        let entry = self.records.get_mut(id)?;
        entry.latest = Arc::new(entry.latest.with_presence(presence, now.timestamp));
        Some(())
    }

    /// After a reconcile. A worker that the status shows online, and that this session has not heard, is given its time.
    pub(super) fn check_presence(&mut self, id: &RecordId, now: Now, wake: &mut Wake) {
        let Some(entry) = self.records.get(id) else { return };
        wake.extend(self.presence_news(entry).map(|_| Work::UpdatePresence(entry.target())));
        if let Some(Presence::Online { every }) = Presence::from_status(&entry.latest)
            && let Some((space, mode, key)) = entry.presence_key()
            && let Some(senders) = self.sessions.get_mut(space).map(|session| session.senders_mut(mode))
            && senders.presence(key).is_none()
        {
            senders.assume_online(key, every, now);
        }
    }

    /// The Record's presence, if its status has yet to show it.
    fn presence_news(&self, entry: &RecordEntry) -> Option<Presence> {
        let (space, mode, key) = entry.presence_key()?;
        let presence = self.sessions.get(space)?.senders(mode).presence(key)?;
        (presence.supersedes(Presence::from_status(&entry.latest)) && entry.is_live() && self.serves(entry))
            .then_some(presence)
    }

    /// The Records that a ping for this base key or prefix speaks for.
    fn spoken_for(&self, space: &ObjectName, key: &str) -> impl Iterator<Item = &RecordEntry> + use<'_> {
        self.subscribers(Topic::Key(space, key)).chain(self.subscribers(Topic::Prefix(space, key)))
    }

    fn wake_presence(&self, space: &ObjectName, key: &str, wake: &mut Wake) {
        let outdated = self.spoken_for(space, key).filter(|entry| self.presence_news(entry).is_some());
        wake.extend(outdated.map(|entry| Work::UpdatePresence(entry.target())));
    }

    fn senders_mut(&mut self, id: &SessionId, mode: ProviderMode) -> Option<&mut Senders> {
        let session = self.sessions.get_mut(&id.space).filter(|session| session.number == id.number)?;
        Some(session.senders_mut(mode))
    }
}
