//! A member of the model, with its key and its worker.

use std::time::Duration;

use serde_json::json;

use crate::contract::Revision;
use crate::fleet::Health;
use crate::fleet::member::Labels;
use crate::lifecycle::{Digest, HeldRevision, RecordId};

/// How long a device takes to fail on a value that fails late. It is within the soak.
const LATE: Duration = Duration::from_secs(20);

/// What a Fleet delivers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Spec {
    pub(super) base: u8,
    pub(super) for_canaries: u8,
    pub(super) flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flaw {
    Fails,
    FailsLate,
    /// The device confirms it, and pings no more.
    Silences,
}

impl Spec {
    pub(super) fn digest(self) -> Digest {
        Digest::of(&json!(format!("{self:?}")))
    }

    pub(super) fn value_for(self, device: &Device) -> Self {
        Self { for_canaries: if device.labels.contains_key("ring") { self.for_canaries } else { 0 }, ..self }
    }
}

pub(super) struct Entry {
    pub(super) revision: Revision,
    pub(super) value: Spec,
    pub(super) header: HeldRevision,
    pub(super) written_at: Duration,
}

pub(super) struct Answer {
    pub(super) to: Revision,
    pub(super) health: Health,
    /// Since when it has said this.
    pub(super) since: Duration,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a fault of its own")]
pub(super) struct Device {
    pub(super) id: RecordId,
    pub(super) labels: Labels,
    pub(super) entry: Option<Entry>,
    pub(super) answer: Option<Answer>,
    /// What the Record's status says in the operator's memory, and in the API server.
    pub(super) status: Option<(Revision, HeldRevision)>,
    pub(super) stored_status: Option<(Revision, HeldRevision)>,
    pub(super) has_presence: bool,
    pub(super) last_ping: Duration,
    pub(super) is_switched_off: bool,
    pub(super) is_suspended: bool,
    /// It fails on any value.
    pub(super) is_broken: bool,
}

impl Device {
    pub(super) fn new(number: usize, has_presence: bool, now: Duration) -> Self {
        let canary = (number % 4 == 1).then(|| ("ring".to_owned(), "canary".to_owned()));
        Self {
            id: RecordId::new("Record", "", &format!("device-{number}")),
            labels: canary.into_iter().chain([("shop".to_owned(), (number % 3).to_string())]).collect(),
            entry: None,
            answer: None,
            status: None,
            stored_status: None,
            has_presence,
            last_ping: now,
            is_switched_off: false,
            is_suspended: false,
            is_broken: false,
        }
    }

    pub(super) fn value(&self) -> Option<Spec> {
        self.entry.as_ref().map(|entry| entry.value)
    }

    pub(super) fn revision(&self) -> Revision {
        self.entry.as_ref().map_or(Revision::NONE, |entry| entry.revision)
    }

    pub(super) fn held(&self) -> Option<&HeldRevision> {
        let described = self.status.as_ref().filter(|(revision, _)| *revision == self.revision());
        described.map(|(_, held)| held).or(self.entry.as_ref().map(|entry| &entry.header))
    }

    pub(super) fn store_status(&mut self) {
        self.stored_status.clone_from(&self.status);
    }

    pub(super) fn current_answer(&self) -> Option<&Answer> {
        self.answer.as_ref().filter(|answer| answer.to == self.revision())
    }

    pub(super) fn act(&mut self, now: Duration) {
        let Some(entry) = self.entry.as_ref().filter(|_| !self.is_switched_off) else { return };
        let fails = match entry.value.flaw {
            Some(Flaw::Fails) => true,
            Some(Flaw::FailsLate) => now >= entry.written_at + LATE,
            _ => false,
        };
        let health = if fails || self.is_broken { Health::Failed("it fails".to_owned()) } else { Health::Ready };
        if self.current_answer().is_none_or(|answer| answer.health != health) {
            self.answer = Some(Answer { to: entry.revision, health, since: now });
        }
        if entry.value.flaw != Some(Flaw::Silences) {
            self.last_ping = now;
        }
    }
}
