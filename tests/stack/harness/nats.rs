//! Real NATS servers with JetStream.

use std::fs;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use async_nats::jetstream;
use serde_json::Value;

use super::{Cmd, Port, Process, Proxy, eventually_eq, http, http_get, scratch_dir, unique};

/// How a server differs from a plain one.
#[derive(Clone, Debug, Default)]
pub(crate) struct NatsOptions {
    /// Added to the configuration file, which already sets `server_name`, `listen`, `http` and `jetstream`.
    pub(crate) config: String,
    /// The JetStream domain.
    pub(crate) domain: Option<String>,
    /// Runs 2.10, which is too old for splitkey.
    pub(crate) old: bool,
}

/// One server. Logs and signals (`kill`, `pause`, `resume`) are those of the [`Process`] that it dereferences to.
#[derive(Debug)]
pub(crate) struct Nats {
    process: Process,
    dir: PathBuf,
    port: Port,
    monitor_port: Port,
}

impl Nats {
    /// A server that admits everyone.
    pub(crate) async fn start() -> Self {
        Self::start_with(NatsOptions::default()).await
    }

    /// A server with more configuration, such as accounts or TLS.
    pub(crate) async fn with_config(config: &str) -> Self {
        Self::start_with(NatsOptions { config: config.to_owned(), ..NatsOptions::default() }).await
    }

    pub(crate) async fn old() -> Self {
        Self::start_with(NatsOptions { old: true, ..NatsOptions::default() }).await
    }

    pub(crate) async fn start_with(options: NatsOptions) -> Self {
        let nats = Self::spawn(&options);
        nats.wait_until_ready().await;
        nats
    }

    fn spawn(options: &NatsOptions) -> Self {
        http::install_tls_provider();
        let (dir, port, monitor_port) = (scratch_dir("nats"), Port::reserve(), Port::reserve());
        let domain = options.domain.as_ref().map(|domain| format!(", domain: {domain:?}")).unwrap_or_default();
        let (name, listen, monitor) = (unique("nats"), port.addr(), monitor_port.addr());
        let config = format!(
            "server_name: {name}\nlisten: \"{listen}\"\nhttp: \"{monitor}\"\n\
             jetstream {{ store_dir: store{domain} }}\ninclude extra.conf\n"
        );
        fs::write(dir.join("nats.conf"), config).unwrap();
        fs::write(dir.join("extra.conf"), format!("{}\n", options.config)).unwrap();
        let program = if options.old { "nats-server-old" } else { "nats-server" };
        let process = Cmd::tool(program).args(["--config", "nats.conf"]).current_dir(&dir).spawn();
        Self { process, dir, port, monitor_port }
    }

    pub(crate) async fn wait_until_ready(&self) {
        self.until("NATS is ready", async || self.monitor("/healthz").await).await;
    }

    pub(crate) fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// `nats://127.0.0.1:PORT`
    pub(crate) fn url(&self) -> String {
        format!("nats://{}", self.addr())
    }

    pub(crate) fn store_dir(&self) -> PathBuf {
        self.dir.join("store")
    }

    /// A new connection without credentials.
    pub(crate) async fn client(&self) -> async_nats::Client {
        super::eventually("NATS accepts a client", async || Ok(async_nats::connect(self.url()).await?)).await
    }

    pub(crate) async fn jetstream(&self) -> jetstream::Context {
        jetstream::new(self.client().await)
    }

    pub(crate) fn monitor_addr(&self) -> SocketAddr {
        self.monitor_port.addr()
    }

    /// A page of the monitoring port, such as `/connz` or `/jsz?consumers=true`.
    pub(crate) async fn monitor(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&http_get(self.monitor_addr(), path).await?)?)
    }

    /// Shuts down cleanly. The port stays reserved.
    pub(crate) async fn stop(&self) {
        self.resume();
        self.terminate().await;
    }

    /// Stops, if it still runs, and starts again on the same port and store.
    pub(crate) async fn restart(&self) {
        self.stop().await;
        self.respawn();
        self.wait_until_ready().await;
    }

    /// A copy of the store as it is now.
    pub(crate) async fn backup(&self) -> PathBuf {
        let copy = scratch_dir("backup").join("store");
        self.stop().await;
        Cmd::new("cp").arg("-R").arg(self.store_dir()).arg(&copy).run().await;
        self.restart().await;
        copy
    }

    /// Comes back on the same port, having lost all that came after the backup.
    pub(crate) async fn restore(&self, backup: &Path) {
        self.stop().await;
        fs::remove_dir_all(self.store_dir()).unwrap();
        Cmd::new("cp").arg("-R").arg(backup).arg(self.store_dir()).run().await;
        self.restart().await;
    }

    /// Comes back on the same port, having lost everything.
    pub(crate) async fn restart_empty(&self) {
        self.kill();
        fs::remove_dir_all(self.store_dir()).unwrap();
        self.restart().await;
    }

    /// Replaces [`NatsOptions::config`] in the running server.
    pub(crate) async fn reload(&self, config: &str) {
        let reloads = || self.logs().matches("Reloaded server configuration").count();
        let before = reloads();
        fs::write(self.dir.join("extra.conf"), format!("{config}\n")).unwrap();
        self.signal("HUP");
        eventually_eq("NATS has reloaded", before + 1, async || Ok(reloads())).await;
    }
}

impl Deref for Nats {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// Three servers in one JetStream cluster.
#[derive(Debug)]
pub(crate) struct NatsCluster {
    pub(crate) nodes: [Nats; 3],
    /// From one node to another, if the routes pass through proxies.
    routes: Vec<([usize; 2], Proxy)>,
    _ports: Vec<Port>,
}

impl NatsCluster {
    pub(crate) async fn start() -> Self {
        Self::with_config("").await
    }

    /// The nodes do not advertise each other, so that a client given a [`Proxy`] cannot go around it.
    pub(crate) async fn with_config(config: &str) -> Self {
        let ports = [(); 3].map(|()| Port::reserve());
        let routes = ports.each_ref().map(|port| format!("nats://{}", port.addr()));
        let nodes = ports.each_ref().map(|port| {
            let listen = port.addr();
            let config = format!(
                "cluster {{ name: test, listen: \"{listen}\", routes: {routes:?}, no_advertise: true }}\n{config}"
            );
            Nats::spawn(&NatsOptions { config, ..NatsOptions::default() })
        });
        let cluster = Self { nodes, routes: Vec::new(), _ports: ports.into() };
        cluster.wait_until_ready().await;
        cluster
    }

    /// With a [`Proxy`] in each route. The nodes advertise a closed port, so that none finds a way around those.
    pub(crate) async fn with_proxied_routes() -> Self {
        let (ports, mut routes) = ([(); 4].map(|()| Port::reserve()), Vec::new());
        for [from, to] in [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]] {
            routes.push(([from, to], Proxy::start(ports[to].addr())));
        }
        let nodes = [0, 1, 2].map(|node| {
            let own = routes.iter().filter(|([from, _], _)| *from == node);
            let urls: Vec<_> = own.map(|(_, proxy)| proxy.nats_url()).collect();
            let addresses = format!(r#"listen: "{}", advertise: "{}""#, ports[node].addr(), ports[3].addr());
            let config = format!("cluster {{ name: test, {addresses}, routes: {urls:?}, no_advertise: true }}");
            Nats::spawn(&NatsOptions { config, ..NatsOptions::default() })
        });
        let cluster = Self { nodes, routes, _ports: ports.into() };
        cluster.wait_until_ready().await;
        cluster
    }

    /// The proxies between one node and the other two.
    pub(crate) fn routes_of(&self, node: usize) -> impl Iterator<Item = &Proxy> {
        self.routes.iter().filter(move |(ends, _)| ends.contains(&node)).map(|(_, proxy)| proxy)
    }

    /// Waits until the leader has all three nodes to place streams on.
    pub(crate) async fn wait_until_ready(&self) {
        for node in &self.nodes {
            node.wait_until_ready().await;
        }
        super::eventually("the leader has two current followers", async || {
            let mut current = 0;
            for node in &self.nodes {
                let report = node.monitor("/jsz").await?;
                let followers = report["meta_cluster"]["replicas"].as_array().into_iter().flatten();
                current =
                    current.max(followers.filter(|peer| peer["current"] == true && peer["offline"] != true).count());
            }
            ensure!(current == 2, "{current} are current");
            Ok(())
        })
        .await;
    }

    pub(crate) fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(Nats::url).collect()
    }
}

/// A hub with the JetStream domain `hub`, and a leaf node with the domain `leaf` that reaches it through `link`.
#[derive(Debug)]
pub(crate) struct HubAndLeaf {
    pub(crate) hub: Nats,
    pub(crate) leaf: Nats,
    pub(crate) link: Proxy,
    _leaf_port: Port,
}

impl HubAndLeaf {
    pub(crate) async fn start() -> Self {
        Self::with_config("", "", None).await
    }

    /// `login` is the `user:password` with which the leaf node connects to the hub.
    pub(crate) async fn with_config(hub_config: &str, leaf_config: &str, login: Option<&str>) -> Self {
        let in_domain = |domain: &str, config| NatsOptions { config, domain: Some(domain.to_owned()), old: false };
        let port = Port::reserve();
        let listen = format!("leafnodes {{ listen: \"{}\", no_advertise: true }}", port.addr());
        let hub = Nats::start_with(in_domain("hub", format!("{listen}\n{hub_config}"))).await;
        let link = Proxy::start(port.addr());
        let login = login.map(|login| format!("{login}@")).unwrap_or_default();
        let remote = format!("leafnodes {{ remotes: [{{ url: \"nats://{login}{}\" }}] }}", link.addr());
        let leaf = Nats::start_with(in_domain("leaf", format!("{remote}\n{leaf_config}"))).await;
        let pair = Self { hub, leaf, link, _leaf_port: port };
        pair.wait_until_linked().await;
        pair
    }

    pub(crate) async fn wait_until_linked(&self) {
        for server in [&self.hub, &self.leaf] {
            eventually_eq("the leaf node is linked", 1, async || {
                Ok(server.monitor("/leafz").await?["leafnodes"].take())
            })
            .await;
        }
    }
}
