//! A member's claim to the lease.

use std::time::Duration;

use crate::replication::protocol::{Heartbeat, Lease, MemberName, Role, TermId};

/// This member's latest attempt to take the lease. It is master only once it has read that lease back from the feed,
/// and so has read every earlier commit.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Claim {
    #[default]
    None,
    Made(TermId),
    /// A write in this term has an unknown outcome, so the member must start a new term.
    Uncertain(TermId),
    Resigned(TermId),
}

#[derive(Default)]
pub(crate) struct Election {
    pub(crate) claim: Claim,
    /// When the lease was last seen to change, or its holder to be alive.
    pub(crate) renewed: Duration,
    /// Whether the lease's key holds a message from outside `members`.
    pub(crate) held_by_outsider: bool,
    /// When a heartbeat last came from outside `members`. One in a snapshot may be of any age, and does not count.
    pub(crate) outsider_seen_at: Option<Duration>,
}

impl Election {
    pub(crate) fn on_heartbeat(&mut self, lease: Option<&Lease>, sender: &MemberName, beat: &Heartbeat, now: Duration) {
        if lease.is_some_and(|lease| lease.holder == *sender && beat.role == Role::Master(lease.at.term)) {
            self.renewed = now;
        }
    }

    pub(crate) fn mark_uncertain(&mut self) {
        if let Claim::Made(term) = self.claim {
            self.claim = Claim::Uncertain(term);
        }
    }

    pub(crate) fn resign(&mut self) {
        if let Claim::Made(term) | Claim::Uncertain(term) = self.claim {
            self.claim = Claim::Resigned(term);
        }
    }
}
