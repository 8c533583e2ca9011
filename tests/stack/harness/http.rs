//! Plain HTTP requests to servers on loopback.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use axum::http::{Method, Request};
use kube::client::Body;

/// The body of a successful GET. Any other status is an error that shows the status and the body.
pub(crate) async fn http_get(addr: SocketAddr, path: &str) -> Result<String> {
    send(Method::GET, addr, path, String::new()).await
}

/// The same for a POST.
pub(crate) async fn http_post(addr: SocketAddr, path: &str, body: String) -> Result<String> {
    send(Method::POST, addr, path, body).await
}

async fn send(method: Method, addr: SocketAddr, path: &str, body: String) -> Result<String> {
    let mut config = kube::Config::new(format!("http://{addr}").parse()?);
    config.default_retry = false;
    // No TLS is spoken, so spare the client from loading the system's roots.
    config.root_cert = Some(Vec::new());
    let request = Request::builder().method(&method).uri(path).body(Body::from(body.into_bytes()))?;
    let response = client(config).send(request).await?;
    let status = response.status();
    let body = String::from_utf8(response.into_body().collect_bytes().await?.into())?;
    ensure!(status.is_success(), "{method} {path}: {status}: {body}");
    Ok(body)
}

pub(super) fn client(config: kube::Config) -> kube::Client {
    install_tls_provider();
    kube::Client::try_from(config).expect("a valid client configuration")
}

pub(super) fn install_tls_provider() {
    // Fails only if one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
