//! Proxies between splitkey and the API server, compared with kubectl.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::*;
use crate::harness::{Cluster, Nats, Port, User};

/// It reaches servers on loopback, but by kubectl's rules it is not a loopback address.
const REMOTE: &str = "0.0.0.0";

/// An HTTP CONNECT and SOCKS5 proxy that leads to one server, whatever it is asked for.
struct Tunnel {
    port: Port,
    requests: Arc<Mutex<Vec<String>>>,
    _task: JoinSet<()>,
}

impl Tunnel {
    async fn to(server: SocketAddr) -> Self {
        let (port, requests, mut task) = (Port::reserve(), Arc::<Mutex<Vec<String>>>::default(), JoinSet::new());
        let (listener, log) = (TcpListener::bind(port.addr()).await.unwrap(), requests.clone());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(BufReader::new(client), server, log.clone()));
            }
        });
        Self { port, requests, _task: task }
    }

    /// The requests since the last call.
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock())
    }
}

async fn relay(
    mut client: BufReader<TcpStream>,
    server: SocketAddr,
    log: Arc<Mutex<Vec<String>>>,
) -> anyhow::Result<()> {
    let mut request = String::new();
    let answer: &[u8] = if client.fill_buf().await?.starts_with(&[5]) {
        let methods = client.read_u16().await? & 0xff;
        client.read_exact(&mut vec![0; methods.into()]).await?;
        client.write_all(&[5, 0]).await?;
        // A request for an IPv4 address.
        client.read_exact(&mut [0; 10]).await?;
        &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    } else {
        while !request.ends_with("\r\n\r\n") && client.read_line(&mut request).await? > 0 {}
        b"HTTP/1.1 200 OK\r\n\r\n"
    };
    log.lock().push(request);
    client.write_all(answer).await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await?;
    Ok(())
}

fn kubeconfig_of(user: &User) -> (Value, SocketAddr) {
    let kubeconfig: Value = serde_json::from_slice(&fs::read(user.kubeconfig()).unwrap()).unwrap();
    let server = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
    (kubeconfig, server.parse().unwrap())
}

/// The user's kubeconfig, with another name for the server and perhaps a proxy.
fn rerouted(user: &User, host: &str, proxy_url: Option<&str>) -> PathBuf {
    let (mut kubeconfig, server) = kubeconfig_of(user);
    let changes = json!({
        "server": format!("https://{host}:{}", server.port()), "tls-server-name": "127.0.0.1", "proxy-url": proxy_url,
    });
    json_patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &changes);
    saved(kubeconfig.to_string())
}

#[tokio::test]
async fn the_command_line_takes_a_proxy_exactly_when_kubectl_does() {
    let user = Cluster::shared().await.namespace().await.user();
    let server = kubeconfig_of(&user).1;
    let tunnel = Tunnel::to(server).await;
    let bare = &*tunnel.port.addr().to_string();
    let (http, socks) = (&*format!("http://{bare}"), &*format!("socks5://{bare}"));
    let (with_login, with_port) = (&*format!("http://ada:p%40ss@{bare}"), &*format!("{REMOTE}:{}", server.port()));
    for (host, proxy_url, variables, is_proxied) in [
        (REMOTE, None, &[("HTTPS_PROXY", http)][..], true),
        (REMOTE, None, &[("https_proxy", bare)], true),
        (REMOTE, None, &[("HTTPS_PROXY", socks)], true),
        (REMOTE, None, &[("HTTPS_PROXY", with_login)], true),
        (REMOTE, None, &[("HTTP_PROXY", http)], false),
        (REMOTE, None, &[("HTTPS_PROXY", http), ("NO_PROXY", ",example.com,,0.0.0.0:1,")], true),
        (REMOTE, None, &[("HTTPS_PROXY", http), ("NO_PROXY", with_port)], false),
        (REMOTE, None, &[("HTTPS_PROXY", http), ("no_proxy", "example.com, 0.0.0.0/8")], false),
        (REMOTE, None, &[("HTTPS_PROXY", http), ("NO_PROXY", "example.com,*")], false),
        ("127.0.0.1", None, &[("HTTPS_PROXY", http)], false),
        ("localhost", None, &[("HTTPS_PROXY", http)], false),
        ("127.0.0.1", Some(http), &[("NO_PROXY", "*")], true),
        ("127.0.0.1", Some(socks), &[], true),
    ] {
        let kubeconfig = rerouted(&user, host, proxy_url);
        for cmd in [Cmd::tool("kubectl").args(["get", "--raw=/version"]), Cmd::splitkey().arg("status")] {
            let cleared = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"].map(|name| (name, ""));
            let cmd = user.running(cmd).env("KUBECONFIG", &kubeconfig);
            let cmd = cleared.iter().chain(variables).fold(cmd, |cmd, (name, value)| cmd.env(name, value));
            cmd.clone().run().await;
            let requests = tunnel.take();
            assert_eq!(!requests.is_empty(), is_proxied, "{cmd:?}");
            let has_login = requests.iter().any(|request| request.contains(&pki::base64(b"ada:p@ss")));
            assert_eq!(has_login, variables.contains(&("HTTPS_PROXY", with_login)), "{cmd:?}");
        }
    }
}

#[tokio::test]
async fn the_operator_and_a_command_work_through_a_proxy() {
    let site = Site::empty(Nats::start().await).await.in_own_shard();
    let user = site.ns.user();
    let tunnel = Tunnel::to(kubeconfig_of(&user).1).await;
    // Nothing listens here, so only the proxy leads to the API server.
    let closed = Port::reserve();
    let user = user.via(closed.addr());
    let proxy = format!("http://{}", tunnel.port.addr());
    fs::copy(rerouted(&user, "127.0.0.1", Some(&proxy)), user.kubeconfig()).unwrap();

    let _operator = site.operator_as(&user).start().await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    user.running(Cmd::splitkey()).args(["wait", "lobby"]).run().await;
}
