//! The Kubernetes client, set up to notice a connection that died without being closed.

use std::time::Duration;

use kube::{Client, Config};

/// The API server is asked to end each watch after this long, so a healthy connection is never silent for longer. The
/// next watch resumes where the last one ended, with no new list.
pub(super) const WATCH_SECONDS: u32 = 25;

/// A connection that is silent for this long is closed, an idle one in the pool too. At worst a dead watch is retried
/// once on a dead idle connection, so it recovers in twice this time.
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);

pub(crate) fn client(mut config: Config) -> kube::Result<Client> {
    (config.read_timeout, config.reset_reader_on_write) = (Some(SILENCE), true);
    Client::try_from(config)
}
