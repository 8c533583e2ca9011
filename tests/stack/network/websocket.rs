//! `ws://` and `wss://`.

use splitkey::contract::{BucketName, Kind};
use splitkey::store::{Bucket, Connection};

use super::pki::Authority;
use super::*;
use crate::fixture::serve;
use crate::harness::{Direction, Nats, Port, Proxy};
use crate::spaces::assert_mentions;

async fn server(tls: &str) -> (Nats, Port) {
    let port = Port::reserve();
    (Nats::with_config(&format!("websocket {{\nlisten: \"{}\"\n{tls}\n}}", port.addr())).await, port)
}

/// The operator, a worker and the command line all reach NATS as `client` does.
async fn does_the_main_job(nats: Nats, client: &Client) {
    let site = Site::empty(nats).await;
    site.apply_kind(json!({})).await;
    client.apply(&site, "demo").await;
    let connection = Connection::open(std::slice::from_ref(&client.url), client.options(), None).await.unwrap();
    let kind = Kind::split(&site.kind, &["device"]).unwrap();
    let _worker = serve(Bucket::new(connection, BucketName::for_space("demo")), kind);
    site.apply("lobby", json!({})).await;
    site.until("lobby", "is Ready", |status| status.observation.holds("Ready")).await;

    assert_mentions(&site.ns.user().running(Cmd::splitkey()).args(["get", "lobby"]).run().await, &[&site.key("lobby")]);
    assert_mentions(&client.command_line_error().await, &[CONNECTED]);
}

#[tokio::test]
async fn everything_works_over_ws_with_a_path() {
    let (nats, port) = server("no_tls: true").await;
    let proxy = Proxy::start(port.addr());
    proxy.record();
    does_the_main_job(nats, &Client::of(format!("ws://{}/shop/nats", proxy.addr()))).await;
    assert!(proxy.recorded(Direction::ToServer).starts_with(b"GET /shop/nats "));
}

#[tokio::test]
async fn everything_works_over_wss() {
    let authority = Authority::named("ours");
    let (nats, port) = server(&authority.issue().tls_block("")).await;
    does_the_main_job(nats, &Client::of(format!("wss://{}", port.addr())).with("ca.crt", authority.pem())).await;
}

#[tokio::test]
async fn the_wrong_scheme_is_explained() {
    let authority = Authority::named("ours");
    let ((nats, plain), (_nats, secure)) =
        (server("no_tls: true").await, server(&authority.issue().tls_block("")).await);
    let at = |scheme, addr| Client::of(format!("{scheme}://{addr}"));
    for (client, cause) in [
        (at("wss", plain.addr()), "answered without TLS"),
        (at("ws", secure.addr()), "use wss://"),
        (at("ws", plain.addr()).with("ca.crt", authority.pem()), "use wss://"),
        (at("wss", secure.addr()), "is not signed by a trusted authority"),
        (at("ws", nats.addr()), "does not speak WebSocket"),
    ] {
        assert_mentions(&client.command_line_error().await, &[cause]);
    }
}
