//! A member of a Fleet as the gate sees it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::api::Problem;
use crate::contract::Revision;
use crate::lifecycle::{Digest, HeldRevision, RecordId};

pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) struct Member<'a> {
    pub(crate) id: &'a RecordId,
    pub(crate) labels: &'a Labels,
    /// A hash of its name, which gives its place in a rollout.
    pub(crate) rank: Digest,
    /// `None` until its spec is written.
    pub(crate) key: Option<Key<'a>>,
    pub(crate) held: Option<&'a HeldRevision>,
    /// The revision that it has been told to write, and has not written yet.
    pub(crate) permitted: Option<&'a HeldRevision>,
    pub(crate) values: &'a Values,
    /// It is suspended or in conflict, so that not even a rollback writes it.
    pub(crate) is_blocked: bool,
    pub(crate) waits_for_dependency: bool,
    /// `None` if its worker does not report presence.
    pub(crate) contact: Option<Contact>,
}

/// What the bucket holds for a member.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) base: &'a str,
    pub(crate) revision: Revision,
    pub(crate) value: Digest,
    pub(crate) health: &'a Health,
    /// Its worker has been Ready on this very spec revision, whatever it says now.
    pub(crate) was_ready: bool,
}

/// What a worker says of the spec revision that its key holds.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Health {
    /// It has answered no spec at all.
    NeverAnswered,
    Unconfirmed,
    NotReady,
    Ready,
    Failed(String),
}

/// The digests of a member's final value.
#[derive(Clone, Debug)]
pub(crate) struct Values {
    pub(crate) update: Result<Digest, Problem>,
    /// `None` if there is no stable revision, or the value of it does not fit.
    pub(crate) stable: Option<Digest>,
    /// Whether the update revision changes its value, even if that cannot be made at present.
    pub(crate) differs: bool,
    /// Why its kind would let a failure pass for a success.
    pub(crate) unsuitable_kind: Option<Problem>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Contact {
    pub(crate) is_offline: bool,
    /// The last ping that this process has received.
    pub(crate) last_ping: Option<Instant>,
    /// For a worker that is offline, how long its status says that it pinged on after confirming its spec.
    pub(crate) pinged_for: Option<Duration>,
}

impl Member<'_> {
    pub(super) fn health(&self) -> &Health {
        self.key.map_or(&Health::NeverAnswered, |key| key.health)
    }

    pub(super) fn key_revision(&self) -> Revision {
        self.key.map_or(Revision::NONE, |key| key.revision)
    }

    pub(super) fn holds_update_value(&self) -> bool {
        self.key.is_some_and(|key| self.values.update.as_ref() == Ok(&key.value))
    }

    pub(super) fn holds_stable_value(&self) -> bool {
        self.key.is_some_and(|key| self.values.stable == Some(key.value))
    }

    /// Whether it would be passed over if its turn came now.
    pub(super) fn is_away(&self) -> bool {
        self.is_blocked
            || self.waits_for_dependency
            || self.contact.is_some_and(|contact| contact.is_offline)
            || *self.health() == Health::NeverAnswered
    }
}
