//! What the client reports out of band: the state of its link, and the subjects that the broker denies.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_nats::{ClientError, ConnectErrorKind, Event, ServerError};
use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::{oneshot, watch};

use super::{Error, ErrorKind};

/// The most requests in flight on one connection. The client queues 128 events and drops the rest, so with more a
/// denial could be lost.
pub(super) const MAX_IN_FLIGHT: usize = 100;

/// The most denied subscriptions that are remembered. Each attempt at a feed has a subject of its own.
const MAX_DENIALS: usize = 16;

/// The state of a connection's link to its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// Whether the link is up.
    pub connected: bool,
    /// How often it has been lost.
    pub losses: u64,
}

/// A subscription that the broker denied. It stays dead until the client connects again.
#[derive(Clone, Debug)]
pub(super) struct DeniedSubscription {
    pub(super) subject: String,
    pub(super) at: Instant,
}

/// Refusals by the server that make every request on the present link fail.
#[derive(Clone, Debug, Default)]
pub(super) struct Obstacles {
    pub(super) login_refused: bool,
    /// The latest denial of each subject.
    subscriptions: Vec<DeniedSubscription>,
}

#[derive(Debug)]
pub(super) struct Monitor {
    pub(super) link: watch::Sender<Link>,
    pub(super) obstacles: watch::Sender<Obstacles>,
    /// How often messages may have been missed, because the link was lost or a subscription was full.
    pub(super) gaps: AtomicU64,
    publishes: Mutex<Vec<Publish>>,
}

/// A publish that the broker may yet deny. It has two subjects: with and without the JetStream domain's prefix.
#[derive(Debug)]
struct Publish {
    subjects: [String; 2],
    denied: oneshot::Sender<String>,
}

impl Monitor {
    pub(super) fn new() -> Self {
        Self {
            link: watch::Sender::new(Link { connected: false, losses: 0 }),
            obstacles: watch::Sender::default(),
            gaps: AtomicU64::new(0),
            publishes: Mutex::default(),
        }
    }

    pub(super) fn observe(&self, event: &Event) {
        match event {
            Event::Connected => {
                self.obstacles.send_replace(Obstacles::default());
                self.link.send_modify(|link| link.connected = true);
            }
            Event::SlowConsumer(_) => drop(self.gaps.fetch_add(1, Ordering::Relaxed)),
            Event::Disconnected | Event::Closed => {
                self.gaps.fetch_add(1, Ordering::Relaxed);
                self.link.send_modify(|link| *link = Link { connected: false, losses: link.losses + 1 });
            }
            Event::ClientError(ClientError::Other(cause)) => {
                let refused = *cause == ConnectErrorKind::AuthorizationViolation.to_string();
                self.obstacles.send_modify(|obstacles| obstacles.login_refused = refused);
            }
            Event::ServerError(ServerError::Other(text)) => self.observe_violation(text),
            _ => {}
        }
    }

    /// Receives the subject, as the broker names it, if it denies the publish that is about to be made.
    pub(super) fn expect_publish(&self, subjects: [String; 2]) -> oneshot::Receiver<String> {
        let (denied, denial) = oneshot::channel();
        self.publishes().push(Publish { subjects, denied });
        denial
    }

    /// The publishes that someone still waits on, oldest first.
    fn publishes(&self) -> MutexGuard<'_, Vec<Publish>> {
        let mut publishes = self.publishes.lock().unwrap_or_else(PoisonError::into_inner);
        publishes.retain(|publish| !publish.denied.is_closed());
        publishes
    }

    fn observe_violation(&self, text: &str) {
        let denied = |action| text.split_once(action)?.1.split('"').nth(1).map(str::to_owned);
        if let Some(subject) = denied("Violation for Publish to") {
            // Each denial ends one request, so that there are never more denials under way than requests.
            let mut publishes = self.publishes();
            if let Some(oldest) = publishes.iter().position(|publish| publish.subjects.contains(&subject)) {
                publishes.remove(oldest).denied.send(subject).ok();
            }
        } else if let Some(subject) = denied("Violation for Subscription to") {
            self.obstacles.send_modify(|Obstacles { subscriptions, .. }| {
                subscriptions.retain(|denied| denied.subject != subject);
                if subscriptions.len() == MAX_DENIALS {
                    subscriptions.remove(0);
                }
                subscriptions.push(DeniedSubscription { subject, at: Instant::now() });
            });
        }
    }

    /// Resolves with the latest such denial on the present link, once there is one.
    pub(super) async fn subscription_denial(
        &self,
        matches: impl Fn(&DeniedSubscription) -> bool,
    ) -> DeniedSubscription {
        let mut obstacles = self.obstacles.subscribe();
        loop {
            let found = obstacles.borrow_and_update().subscriptions.iter().rev().find(|it| matches(it)).cloned();
            if let Some(denied) = found {
                return denied;
            }
            // The sender lives in `self`, so this cannot fail.
            obstacles.changed().await.ok();
        }
    }

    /// The pause before an attempt to connect. Only the very first is made at once.
    pub(super) fn delay_before(&self, attempt: usize) -> Duration {
        if attempt <= 1 && self.link.borrow().losses == 0 {
            Duration::ZERO
        } else {
            retry_delay(attempt.saturating_sub(1))
        }
    }
}

/// The pause after so many failures in a row, up to 4 s. It is jittered, so that a fleet does not return in step.
pub(super) fn retry_delay(failures: usize) -> Duration {
    const DOUBLINGS: usize = 4;
    let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(125)).without_max_times().with_jitter();
    delays.build().nth(failures.min(DOUBLINGS)).unwrap_or_default()
}

/// Resolves once the link has been lost more often than `losses`.
pub(super) async fn lost(link: &mut watch::Receiver<Link>, losses: u64) -> Error {
    link.wait_for(|link| link.losses > losses).await.ok();
    Error::new(ErrorKind::Unavailable, "the connection to NATS was lost")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn retries_are_spread_out_and_capped() {
        let delays: HashSet<_> = (0..100).map(|_| retry_delay(usize::MAX)).collect();
        assert!(delays.len() > 50, "{delays:?}");
        assert!(delays.iter().all(|delay| (2.0..=4.0).contains(&delay.as_secs_f64())), "{delays:?}");
    }
}
