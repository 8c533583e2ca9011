//! What a Record's status says of its worker's presence: `Online`, `lastSeenAt` and `presenceIntervalSeconds`.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::status::{CommonFields, CompactStatus};
use crate::api::{InfoReason, ONLINE, stored_time};
use crate::contract::presence::nearest_interval;

/// The order picks among several senders that speak for one Record: the greatest counts.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Presence {
    /// `is_estimate` if no ping was received: `last_seen` is then when the operator began to listen.
    Offline {
        last_seen: Timestamp,
        is_estimate: bool,
    },
    Online {
        every: Duration,
    },
}

impl Presence {
    /// What a status shows. `None` if its worker has never been heard.
    pub(crate) fn from_status(status: &CompactStatus) -> Option<Self> {
        status.observation().condition(ONLINE)?;
        Some(if status.observation().holds(ONLINE) {
            let seconds = status.presence_interval_seconds.and_then(|seconds| seconds.try_into().ok());
            Self::Online { every: nearest_interval(Duration::from_secs(seconds.unwrap_or(u64::MAX))) }
        } else {
            let turned_offline = || Some(status.observation.expand().condition(ONLINE)?.last_transition_time.0);
            Self::Offline {
                last_seen: status.last_seen_at.or_else(turned_offline)?,
                is_estimate: status.last_seen_is_estimate,
            }
        })
    }

    /// Whether a status that shows `shown` has to be written again. A shorter interval or a later ping is not worth that.
    pub(crate) fn supersedes(self, shown: Option<Self>) -> bool {
        match (self, shown) {
            (Self::Offline { .. }, Some(Self::Offline { .. })) => false,
            (Self::Online { every }, Some(Self::Online { every: shown })) => every > shown,
            _ => true,
        }
    }

    pub(crate) fn is_offline(self) -> bool {
        matches!(self, Self::Offline { .. })
    }
}

impl CompactStatus {
    pub(crate) fn with_presence(&self, presence: Presence, now: Timestamp) -> Self {
        let (reason, message, last_seen_at, presence_interval_seconds) = match presence {
            Presence::Online { every } => {
                (InfoReason::PingReceived, "the worker pings".to_owned(), None, every.as_secs().try_into().ok())
            }
            Presence::Offline { last_seen, .. } => {
                let last_seen = stored_time(last_seen).0;
                (InfoReason::PingsMissed, format!("no ping since {last_seen}"), Some(last_seen), None)
            }
        };
        let last_seen_is_estimate = matches!(presence, Presence::Offline { is_estimate: true, .. });
        let common =
            CommonFields { last_seen_at, last_seen_is_estimate, presence_interval_seconds, ..(**self).clone() };
        let observation = self.observation.expand().with(ONLINE, reason, &message, now);
        Self { observation: observation.into(), common: common.into(), ..self.clone() }
    }
}
