//! Limits on the bytes that are in flight at one time, so that memory does not grow with a backlog of large values.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub(super) struct Budgets {
    /// For the values of the Records that are being reconciled.
    pub(super) values: Budget,
    /// For the buckets that are being read whole. NATS sends each up to 32 MiB ahead of its reader.
    pub(super) snapshots: Budget,
}

impl Default for Budgets {
    fn default() -> Self {
        Self { values: Budget::new(16 * MIB, 2 * MIB, 16 * KIB), snapshots: Budget::new(64 * MIB, 32 * MIB, MIB) }
    }
}

pub(super) struct Budget {
    bytes: Arc<Semaphore>,
    largest_share: usize,
    free_up_to: usize,
}

/// A share of a budget, which is given back when this is dropped.
#[must_use]
pub(super) struct Reserved {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Budget {
    fn new(total: usize, largest_share: usize, free_up_to: usize) -> Self {
        Self { bytes: Arc::new(Semaphore::new(total)), largest_share, free_up_to }
    }

    /// One Space's part of [`Budgets::values`]. A Space whose server hangs holds no more than this.
    pub(super) fn for_one_space() -> Self {
        Self::new(4 * MIB, 2 * MIB, 16 * KIB)
    }

    /// Waits its turn for this many bytes. Small amounts are not counted, and so never wait behind large ones.
    pub(super) async fn reserve(&self, bytes: usize) -> Reserved {
        let share = u32::try_from(bytes.min(self.largest_share)).ok().filter(|_| bytes > self.free_up_to);
        let Some(share) = share else { return Reserved { _permit: None } };
        // The only error is a closed semaphore, and this one is never closed.
        Reserved { _permit: self.bytes.clone().acquire_many_owned(share).await.ok() }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_spent_budget_holds_up_large_amounts_only() {
        let budget = Budget::new(100, 50, 10);
        let (first, _second) = (budget.reserve(50).await, budget.reserve(5000).await);
        assert!(budget.reserve(11).now_or_never().is_none());
        assert!(budget.reserve(10).now_or_never().is_some());
        drop(first);
        assert!(budget.reserve(50).now_or_never().is_some());
    }
}
