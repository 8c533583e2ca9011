//! Readiness and the watchdog, by systemd's notification protocol.

use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;
use std::{env, future, io};

/// What systemd tells the agent, and its commands must not inherit.
pub(super) const VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"];

/// Sends a message such as `READY=1`, if systemd listens.
pub(super) fn notify(message: &str) {
    let Ok(socket) = env::var("NOTIFY_SOCKET") else { return };
    let sent = UnixDatagram::unbound().and_then(|sender| {
        sender.set_nonblocking(true)?;
        sender.send_to_addr(message.as_bytes(), &address(&socket)?)
    });
    if let Err(error) = sent {
        tracing::warn!("cannot notify systemd at {socket}: {error}");
    }
}

fn address(socket: &str) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = socket.strip_prefix('@') {
        return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    }
    SocketAddr::from_pathname(socket)
}

pub(super) fn keep_alive() {
    notify("WATCHDOG=1");
}

/// Keeps the watchdog quiet for as long as it is polled.
pub(super) async fn feed_watchdog() -> ! {
    let number = |name| env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    let limit = number("WATCHDOG_USEC").filter(|&micros| is_ours && micros > 0).map(Duration::from_micros);
    loop {
        match limit {
            Some(limit) => {
                keep_alive();
                tokio::time::sleep(limit / 3).await;
            }
            None => future::pending().await,
        }
    }
}
