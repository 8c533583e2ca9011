//! What lies between splitkey and its servers: TLS, WebSocket and proxies.

mod build;
mod pki;
mod proxy;
mod tls;
mod websocket;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use splitkey::store::ConnectOptions;

use crate::fixture::Site;
use crate::harness::{Cmd, DEADLINE, scratch_dir};

/// Only a command that has connected is told that the bucket is missing.
const CONNECTED: &str = "check --space or --bucket";

fn saved(contents: impl AsRef<[u8]>) -> PathBuf {
    let file = scratch_dir("network").join("file");
    fs::write(&file, contents).unwrap();
    file
}

/// What a client is told of a server: its URL, and the keys of a TLS Secret.
#[derive(Clone, Default)]
struct Client {
    url: String,
    files: Vec<(&'static str, Vec<u8>)>,
    handshake_first: bool,
}

impl Client {
    fn of(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    fn with(mut self, key: &'static str, contents: impl AsRef<[u8]>) -> Self {
        self.files.retain(|(other, _)| *other != key);
        self.files.push((key, contents.as_ref().to_vec()));
        self
    }

    fn file(&self, key: &str) -> Option<PathBuf> {
        self.files.iter().find(|(other, _)| *other == key).map(|(_, contents)| saved(contents))
    }

    /// What `splitkey get` says about a bucket that does not exist.
    async fn command_line_error(&self) -> String {
        let mut get = Cmd::splitkey().args(["get", "--space=absent", "--server", &self.url]);
        for (key, flag) in [("ca.crt", "--tls-ca"), ("tls.crt", "--tls-cert"), ("tls.key", "--tls-key")] {
            get = get.args(self.file(key).into_iter().flat_map(|file| [flag.into(), file]));
        }
        let outcome = get.args(self.handshake_first.then_some("--tls-first")).output().await;
        assert_eq!(outcome.code, Some(2), "{}", outcome.stderr);
        outcome.stderr
    }

    /// The options as the author of a worker would write them.
    fn options(&self) -> ConnectOptions {
        let mut options = ConnectOptions::new().connection_timeout(DEADLINE);
        if let Some(ca) = self.file("ca.crt") {
            options = options.add_root_certificates(ca);
        }
        if let Some((certificate, key)) = self.file("tls.crt").zip(self.file("tls.key")) {
            options = options.add_client_certificate(certificate, key);
        }
        if self.handshake_first { options.tls_first() } else { options }
    }

    /// Applies a Space, and a Secret of the same name.
    async fn apply(&self, site: &Site, name: &str) {
        let mut nats = json!({"servers": [self.url]});
        if !self.files.is_empty() {
            let data: Value = self.files.iter().map(|(key, contents)| (*key, pki::base64(contents))).collect();
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
            site.ns.apply(&secret.to_string()).await;
            nats["tls"] = json!({"secretRef": {"name": name}, "handshakeFirst": self.handshake_first});
        }
        site.ns.apply(&site.space_manifest(name, &json!({"nats": nats})).to_string()).await;
    }
}
