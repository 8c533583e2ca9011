//! Loopback ports that nobody else will take.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use parking_lot::Mutex;
use tokio::net::TcpSocket;

/// Below the ports that the kernel gives to outgoing connections.
const CANDIDATES: Range<u16> = 12_000..32_000;

/// A free TCP port, reserved until dropped, even while its server is down.
///
/// The reservation is a UDP socket of the same number, which other test processes see too.
#[derive(Debug)]
pub(crate) struct Port(UdpSocket);

impl Port {
    pub(crate) fn reserve() -> Self {
        // A Space outlives its test and keeps calling its server, so no number is given out twice.
        static USED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
        let mut unused = (0..1000).map(|_| rand::random_range(CANDIDATES)).filter(|number| USED.lock().insert(*number));
        unused.find_map(|number| Self::try_reserve(number).ok()).expect("a free port")
    }

    fn try_reserve(number: u16) -> std::io::Result<Self> {
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let reservation = UdpSocket::bind(addr)?;
        // Never listening, so that a copy inherited by a child being forked just now cannot hold the port.
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind(addr)?;
        Ok(Self(reservation))
    }

    /// `127.0.0.1:PORT`
    pub(crate) fn addr(&self) -> SocketAddr {
        self.0.local_addr().expect("a bound socket")
    }

    pub(crate) fn number(&self) -> u16 {
        self.addr().port()
    }
}
