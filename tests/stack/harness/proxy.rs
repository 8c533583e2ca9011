//! A TCP proxy that misbehaves on request.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Port;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    ToServer,
    ToClient,
}

/// What happens to the bytes that travel in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Flow {
    #[default]
    Pass,
    Delay(Duration),
    /// They wait, and arrive in order once the flow changes.
    Hold,
    /// They are lost, which may leave half a message behind: [`Proxy::cut`] before healing.
    Drop,
}

#[derive(Clone, Copy, Debug, Default)]
struct Rules {
    is_cut: bool,
    /// Lets a connection notice a cut that was healed before it had a turn to run.
    cuts: u64,
    flows: [Flow; 2],
    /// Connections are numbered from 1. Those up to this one are stranded.
    stranded: u64,
    accepted: u64,
    stranded_to_server: Flow,
}

impl Rules {
    fn flow(&self, connection: u64, direction: Direction) -> Flow {
        match direction {
            _ if connection > self.stranded => self.flows[direction as usize],
            Direction::ToServer => self.stranded_to_server,
            Direction::ToClient => Flow::Drop,
        }
    }
}

#[derive(Debug, Default)]
struct Shared {
    rules: watch::Sender<Rules>,
    recordings: Mutex<Option<[Vec<u8>; 2]>>,
    rewrites: Mutex<HashMap<&'static [u8], &'static [u8]>>,
}

/// Forwards a port of its own to a server. It runs on the caller's runtime, until dropped.
#[derive(Debug)]
pub(crate) struct Proxy {
    _task: JoinSet<()>,
    shared: Arc<Shared>,
    port: Port,
}

impl Proxy {
    pub(crate) fn start(server: SocketAddr) -> Self {
        let (port, shared) = (Port::reserve(), Arc::<Shared>::default());
        let listener = listen(port.addr()).expect("a reserved port");
        let mut task = JoinSet::new();
        task.spawn(accept(listener, server, shared.clone()));
        Self { _task: task, shared, port }
    }

    pub(crate) fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// `nats://127.0.0.1:PORT`
    pub(crate) fn nats_url(&self) -> String {
        format!("nats://{}", self.addr())
    }

    /// Closes every connection, and each new one at once, until healed.
    pub(crate) fn cut(&self) {
        self.shared.rules.send_modify(|rules| *rules = Rules { is_cut: true, cuts: rules.cuts + 1, ..*rules });
    }

    /// Lets everything pass again.
    pub(crate) fn heal(&self) {
        self.shared.rules.send_modify(|rules| *rules = Rules { is_cut: false, flows: Default::default(), ..*rules });
    }

    pub(crate) fn set(&self, direction: Direction, flow: Flow) {
        self.shared.rules.send_modify(|rules| rules.flows[direction as usize] = flow);
    }

    /// Sets both directions. With [`Flow::Hold`] this is a partition that neither side is told of.
    pub(crate) fn set_both(&self, flow: Flow) {
        self.shared.rules.send_modify(|rules| rules.flows = [flow; 2]);
    }

    /// Holds what the clients that are connected now send, and drops what they are sent. New connections work as usual.
    pub(crate) fn strand(&self) {
        self.shared
            .rules
            .send_modify(|rules| (rules.stranded, rules.stranded_to_server) = (rules.accepted, Flow::Hold));
    }

    /// Delivers what stranded clients sent, even if they have died since.
    pub(crate) fn deliver_stranded(&self) {
        self.shared.rules.send_modify(|rules| rules.stranded_to_server = Flow::Pass);
    }

    /// From now on replaces some bytes wherever they arrive in one piece. Replacing them by themselves ends that.
    pub(crate) fn rewrite<const N: usize>(&self, from: &'static [u8; N], to: &'static [u8; N]) {
        self.shared.rewrites.lock().insert(from, to);
    }

    /// Starts a new recording of all that the proxy receives, whether or not it passes it on.
    pub(crate) fn record(&self) {
        *self.shared.recordings.lock() = Some(Default::default());
    }

    pub(crate) fn recorded(&self, direction: Direction) -> Vec<u8> {
        self.shared.recordings.lock().as_ref().expect("`record` was called")[direction as usize].clone()
    }
}

/// With as long a queue as the kernel allows, like nats-server's. The default of 128 drops most of a fleet that connects
/// at once, and TCP then waits for seconds before it tries again.
fn listen(addr: SocketAddr) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(addr)?;
    socket.listen(u16::MAX.into())
}

async fn accept(listener: TcpListener, server: SocketAddr, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (shared, mut rules) = (shared.clone(), shared.rules.subscribe());
        shared.rules.send_if_modified(|rules| {
            rules.accepted += 1;
            false
        });
        let Rules { cuts: cuts_so_far, accepted: number, .. } = *rules.borrow();
        connections.spawn(async move {
            tokio::select! {
                biased;
                _ = rules.wait_for(|rules| rules.is_cut || rules.cuts > cuts_so_far) => {}
                _ = relay(number, client, server, &shared) => {}
            }
        });
    }
}

async fn relay(number: u64, mut client: TcpStream, server: SocketAddr, shared: &Shared) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::try_join!(
        forward(number, from_client, to_server, Direction::ToServer, shared),
        forward(number, from_server, to_client, Direction::ToClient, shared),
    )?;
    Ok(())
}

/// Reads ahead of writing, so that a delay adds latency without limiting throughput.
async fn forward(
    connection: u64,
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    direction: Direction,
    shared: &Shared,
) -> io::Result<()> {
    let side = direction as usize;
    let (queue, mut queued) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            if let Some(recordings) = shared.recordings.lock().as_mut() {
                recordings[side].extend(&buffer[..length]);
            }
            for (&from, &to) in shared.rewrites.lock().iter().filter(|(from, to)| from != to) {
                while let Some(at) = buffer[..length].windows(from.len()).position(|window| window == from) {
                    buffer[at..at + to.len()].copy_from_slice(to);
                }
            }
            let _ = queue.send((Instant::now(), buffer[..length].to_vec()));
        }
        Ok(())
    };
    let write = async {
        let (mut rules, flow_by) = (shared.rules.subscribe(), |rules: &Rules| rules.flow(connection, direction));
        while let Some((received, bytes)) = queued.recv().await {
            let flow = flow_by(&*rules.wait_for(|rules| flow_by(rules) != Flow::Hold).await.map_err(io::Error::other)?);
            if let Flow::Delay(delay) = flow {
                sleep_until(received + delay).await;
            }
            if flow != Flow::Drop {
                to.write_all(&bytes).await?;
            }
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
