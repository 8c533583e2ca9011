//! One member of a group, as a state machine with no I/O and no clock of its own.
//!
//! The driver tells it what the bucket and the cluster hold and how its writes went, then calls [`Member::step`] and
//! carries out the [`Action`]s. Every change, the master's own included, travels the same way:
//!
//! ```text
//! edited copy -> proposal -> the master's entry, fenced by the lease -> every member's copy
//! ```
//!
//! Clocks decide only when a member tries something. Safety rests on the fence (each commit is conditional on the
//! lease's stream sequence), on signed counters, and on each copy's `resourceVersion`.

mod action;
mod config;
mod copies;
mod election;
mod feed;
mod ledger;
mod master;
mod merge;
mod outbox;
mod peers;
mod plan;
mod problem;
mod stamp;
mod state;
mod summary;
mod view;

pub(crate) use action::{Action, Edit, Guard, Notice, Outcome, Publish, Share, Write};
pub(crate) use config::{Config, Now};
pub(crate) use feed::Stored;
pub(crate) use ledger::Ledger;
pub(crate) use problem::{KEEP_CONFLICTS_FOR, Problem, Refusal};
pub(crate) use stamp::{Intent, LocalCopy, Mutation, Stamp, Stamper};
pub(crate) use state::Member;
pub(crate) use summary::{Health, PeerSummary, Summary};

impl Member {
    /// Sets the time for the calls that follow.
    pub(crate) fn set_time(&mut self, now: Now) {
        self.now = now;
    }

    /// Does whatever is due. Call it after any input, and several times a second.
    pub(crate) fn step(&mut self) -> Vec<Action> {
        self.check_feed();
        if self.feed.is_live() {
            self.finish_writes();
            self.run_election();
            self.send_heartbeat();
            self.run_master_duties();
            self.reconcile_copies();
        }
        self.outbox.take()
    }

    /// The ledger, if it has changed since this last returned it.
    pub(crate) fn unsaved_ledger(&mut self) -> Option<&Ledger> {
        std::mem::take(&mut self.ledger_changed).then_some(&self.ledger)
    }
}
