//! What a member holds. The files of the folder above, one for each duty, act on it.

pub(super) mod copies;
pub(super) mod election;
pub(super) mod feed;
pub(super) mod master;
pub(super) mod outbox;
pub(super) mod peers;

use rand::rngs::StdRng;

use super::action::{Action, Notice};
use super::config::{Config, Now};
use super::ledger::Ledger;
use super::view::View;
use crate::replication::protocol::{MemberName, Path};

/// One member of a group.
pub(crate) struct Member {
    pub(super) config: Config,
    pub(super) rng: StdRng,
    pub(super) now: Now,
    pub(super) ledger: Ledger,
    pub(super) ledger_changed: bool,
    pub(super) feed: feed::Feed,
    pub(super) view: View,
    pub(super) peers: peers::Peers,
    pub(super) election: election::Election,
    pub(super) master: master::MasterState,
    pub(super) copies: copies::Copies,
    pub(super) outbox: outbox::Outbox,
}

impl Member {
    pub(crate) fn new(config: Config, mut ledger: Ledger, rng: StdRng, now: Now) -> Self {
        // The clock keeps sessions rising across a rebuild of the cluster, which loses the ledger.
        ledger.session = ledger.session.saturating_add(1).max(now.since_unix_epoch.as_secs());
        ledger.start_with(&config.group_uid, &config.scope);
        let mut outbox = outbox::Outbox::default();
        let is_listed =
            |name: &MemberName, identity| config.roster.get(name).is_some_and(|peer| peer.key.id() == identity);
        for (member, _) in ledger.announced.extract_if(.., |name, known| !is_listed(name, known.identity)) {
            outbox.push(Action::Notify(Notice::MemberRemoved { member }));
        }
        Self {
            config,
            rng,
            now,
            ledger,
            ledger_changed: true,
            feed: feed::Feed::default(),
            view: View::default(),
            peers: peers::Peers::default(),
            election: election::Election::default(),
            master: master::MasterState::default(),
            copies: copies::Copies::default(),
            outbox,
        }
    }

    pub(super) fn notify(&mut self, notice: Notice) {
        self.outbox.push(Action::Notify(notice));
    }

    /// Requeues `path`, both for the master's duties and for this cluster's copy.
    pub(super) fn requeue(&mut self, path: &Path) {
        self.master.requeue(path);
        self.copies.requeue(path);
    }
}
