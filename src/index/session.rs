//! The state of one Space's session with NATS.

use std::sync::Arc;
use std::time::Instant;

use super::bucket::BucketView;
use super::limiter::DeletionLimiter;
use super::senders::Senders;
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::api::{ObjectName, Problem};
use crate::trust::Signer;

/// Tells a session from the one that replaced it, as an aborted task may still be running.
#[derive(Clone)]
pub(crate) struct SessionId {
    pub(crate) space: ObjectName,
    pub(super) number: u64,
}

pub(crate) struct SpaceSession {
    pub(super) number: u64,
    /// As last seen: a session outlives its Space for as long as Records have keys to remove.
    pub(super) space: Arc<Space>,
    /// The UID of the Space that the session was started for.
    pub(super) uid: Option<String>,
    pub(super) live: BucketState,
    pub(super) rehearsal: BucketState,
    pub(super) live_senders: Senders,
    pub(super) rehearsal_senders: Senders,
    pub(super) limiter: DeletionLimiter,
    pub(super) signer: Option<Arc<Signer>>,
}

pub(crate) enum BucketState {
    /// No attempt has ended yet. Records report nothing meanwhile, so a restart or a reconnect costs no API write.
    Opening,
    Down {
        problem: Problem,
        since: Instant,
        /// The other Space that serves the bucket, if that is the problem.
        held_by: Option<ObjectName>,
    },
    Open(BucketView),
}

impl SpaceSession {
    pub(crate) fn space(&self) -> &Arc<Space> {
        &self.space
    }

    pub(crate) fn signer(&self) -> Option<&Arc<Signer>> {
        self.signer.as_ref()
    }

    pub(crate) fn limiter(&self) -> &DeletionLimiter {
        &self.limiter
    }

    pub(crate) fn bucket(&self, mode: ProviderMode) -> &BucketState {
        match mode {
            ProviderMode::Live => &self.live,
            ProviderMode::Local => &self.rehearsal,
        }
    }

    pub(super) fn bucket_mut(&mut self, mode: ProviderMode) -> &mut BucketState {
        match mode {
            ProviderMode::Live => &mut self.live,
            ProviderMode::Local => &mut self.rehearsal,
        }
    }

    pub(super) fn senders(&self, mode: ProviderMode) -> &Senders {
        match mode {
            ProviderMode::Live => &self.live_senders,
            ProviderMode::Local => &self.rehearsal_senders,
        }
    }

    pub(super) fn senders_mut(&mut self, mode: ProviderMode) -> &mut Senders {
        match mode {
            ProviderMode::Live => &mut self.live_senders,
            ProviderMode::Local => &mut self.rehearsal_senders,
        }
    }
}

impl BucketState {
    pub(super) fn view(&self) -> Option<&BucketView> {
        if let Self::Open(view) = self { Some(view) } else { None }
    }
}
