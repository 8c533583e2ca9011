//! Readiness: the list of what a role is still waiting for.

use std::collections::BTreeMap;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct Health(watch::Sender<BTreeMap<u64, String>>);

impl Health {
    /// Keeps the role unready, for this reason, until the guard is dropped.
    pub(crate) fn wait_for(&self, what: impl Into<String>) -> Unready {
        let mut id = 0;
        self.0.send_modify(|waits| {
            id = waits.last_key_value().map_or(0, |(last, _)| last + 1);
            waits.insert(id, what.into());
        });
        Unready { health: self.clone(), id }
    }

    /// Returns once every [`Unready`] has been dropped.
    pub(crate) async fn settled(&self) {
        // The only error is a dropped sender, and `self` is one.
        drop(self.0.subscribe().wait_for(BTreeMap::is_empty).await);
    }

    pub(super) fn waiting_for(&self) -> Vec<String> {
        self.0.borrow().values().cloned().collect()
    }
}

#[must_use = "the role is ready again as soon as this is dropped"]
pub(crate) struct Unready {
    health: Health,
    id: u64,
}

impl Unready {
    /// Changes the reason that `/readyz` gives. Returns whether it differs from the last.
    pub(crate) fn now_for(&self, what: &str) -> bool {
        self.health.0.send_if_modified(|waits| waits.insert(self.id, what.to_owned()).is_none_or(|last| last != what))
    }
}

impl Drop for Unready {
    fn drop(&mut self) {
        self.health.0.send_modify(|waits| drop(waits.remove(&self.id)));
    }
}
