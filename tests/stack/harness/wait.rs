//! Waiting on conditions.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::time::{Instant, sleep, timeout_at};

/// Long enough for a starved machine. Only a failing test waits it out.
pub(crate) const DEADLINE: Duration = Duration::from_mins(2);

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// Repeats `probe` until it succeeds, and panics with its last error at the [`DEADLINE`].
pub(crate) async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Result<T>) -> T {
    eventually_within(DEADLINE, what, probe).await
}

/// Repeats `probe` until it returns `expected`.
pub(crate) async fn eventually_eq<T: PartialEq<U> + Debug, U: Debug>(
    what: &str,
    expected: U,
    mut probe: impl AsyncFnMut() -> Result<T>,
) {
    eventually(what, async || {
        let seen = probe().await?;
        ensure!(seen == expected, "{seen:?}, not {expected:?}");
        Ok(())
    })
    .await;
}

/// [`eventually`] for requests to a NATS cluster that has just formed. It may leave one unanswered, and a client that
/// waits for as long as the test does would never ask again.
pub(crate) async fn eventually_answered<T>(what: &str, mut request: impl AsyncFnMut() -> Result<T>) -> T {
    eventually(what, async || tokio::time::timeout(Duration::from_secs(5), request()).await?).await
}

/// [`eventually`] with another limit.
pub(crate) async fn eventually_within<T>(limit: Duration, what: &str, mut probe: impl AsyncFnMut() -> Result<T>) -> T {
    let deadline = Instant::now() + limit;
    let mut pause = FIRST_PAUSE;
    let mut last_seen = anyhow!("no answer");
    while Instant::now() < deadline {
        match timeout_at(deadline, probe()).await {
            Ok(Ok(value)) => return value,
            Ok(Err(error)) => last_seen = error,
            Err(_) => break,
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
    panic!("waited {limit:?} in vain until {what}\nlast seen: {last_seen:#}");
}

/// Repeats `probe` for `period`, and panics when it first fails. This shows that something does not happen.
pub(crate) async fn consistently(what: &str, period: Duration, mut probe: impl AsyncFnMut() -> Result<()>) {
    let end = Instant::now() + period;
    loop {
        let is_last = Instant::now() >= end;
        if let Err(error) = probe().await {
            panic!("it stopped being true that {what}: {error:#}");
        }
        if is_last {
            return;
        }
        sleep(LONGEST_PAUSE.min(period / 4)).await;
    }
}
