//! Signed specs, enrolment, sealed secrets and artifacts, with the real operator, agent and command line.

mod artifacts;
mod enrollment;
mod logins;
mod secrets;
mod signing;

use std::path::Path;

use anyhow::ensure;
use serde_json::{Value, json};
use splitkey::api::v1alpha1::Enrollment;
use splitkey::store::Bucket;
use splitkey::trust::{DeviceIdentity, TrustedKey};

use crate::agent::device::{Device, agent};
use crate::cli::splitkey;
use crate::fixture::{SPACE, Site, merged};
use crate::fleets::gateable;
use crate::harness::{Cmd, Nats, eventually, eventually_eq};

/// No file of NATS, log or object may hold it.
const PSK: &str = "correct-horse-battery";

pub(crate) fn signing() -> Value {
    json!({"signing": {"secretRef": {"name": "signing"}}})
}

/// A Record's or a Fleet's `secrets`, with one at `/v`.
pub(crate) fn secret_from(name: &str) -> Value {
    json!({"secrets": [{"path": "/v", "secretKeyRef": {"name": name, "key": "psk"}}]})
}

impl Site {
    /// With a Space that signs, and these further changes to it.
    pub(crate) async fn signing_with(changes: Value) -> (Self, TrustedKey) {
        let site = Self::empty(Nats::start().await).await;
        site.edit_kind(gateable(), "Accepted").await;
        let key = site.sign(changes).await;
        (site, key)
    }

    /// Gives the Space a new signing key.
    async fn sign(&self, changes: Value) -> TrustedKey {
        let made = Cmd::splitkey().args(["keygen", "--signing"]).output().await;
        let key = made.stderr.trim().strip_prefix("publicKey: ").unwrap();
        self.ns.apply(&made.stdout).await;
        self.apply_space(merged(signing(), &changes)).await;
        eventually_eq("the Space shows its key", Some(key.to_owned()), async || {
            Ok(self.space_is("Connected").await.signing_key)
        })
        .await;
        key.parse().unwrap()
    }

    pub(crate) async fn put_secret(&self, name: &str, psk: &str) {
        let metadata = json!({"name": name, "labels": {"splitkey.dev/deliverable": "true"}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"psk": psk}});
        self.ns.apply(&secret.to_string()).await;
    }

    /// Declares an approved Enrollment of the device's name, as Git would.
    async fn declare(&self, name: &str, device: &str, public_key: &str) {
        let spec =
            json!({"spaceRef": {"name": SPACE}, "key": self.key(device), "publicKey": public_key, "approved": true});
        self.ns.apply(&Self::manifest("Enrollment", name, &spec).to_string()).await;
    }

    pub(crate) async fn enrol(&self, device: &str) -> DeviceIdentity {
        let identity = DeviceIdentity::generate().unwrap();
        self.declare(device, device, &identity.public_key().to_string()).await;
        identity
    }

    pub(crate) async fn enrollment_is(&self, name: &str, reason: &str) {
        eventually(&format!("the Enrollment {name} is {reason}"), async || {
            let status = self.ns.api::<Enrollment>().get(name).await?.status.unwrap_or_default();
            ensure!(status.observation.condition("Ready").is_some_and(|it| it.reason == reason), "{}", json!(status));
            Ok(())
        })
        .await;
    }

    /// The device's spec with its secrets opened, or `None` if it has none that this identity can open.
    pub(crate) async fn opened(&self, device: &str, identity: &DeviceIdentity) -> Option<Value> {
        let (mut spec, key) = (self.spec(device).await?, self.record_key(device));
        identity.open_secrets(self.bucket().await.name(), &key, &mut spec).ok().map(|_| spec)
    }

    pub(crate) async fn delivers(&self, device: &str, identity: &DeviceIdentity, psk: &str) {
        let secret = async || Ok(self.opened(device, identity).await.map(|mut spec| spec["v"].take()));
        eventually_eq(&format!("{device} has its secret"), Some(json!(psk)), secret).await;
    }

    /// Another namespace, with no Space of its own.
    async fn guest(&self) -> Self {
        Self { ns: self.ns.cluster().namespace().await, nats: self.nats.clone(), kind: self.kind.clone(), shard: None }
    }

    fn record_key(&self, device: &str) -> splitkey::contract::RecordKey {
        splitkey::contract::Kind::split(&self.kind, &["device"]).unwrap().key(&[device]).unwrap()
    }

    /// An agent's folder for the key `lobby`.
    fn device(&self, bucket: Bucket, url: &str, key: &TrustedKey, changes: &Value) -> Device {
        let device = Device::of(bucket);
        device.configure(url, &merged(json!({"key": self.key("lobby"), "trust": [key.to_string()]}), changes));
        device
    }

    async fn run(&self, line: &str) -> String {
        splitkey(self, line).run().await
    }
}

impl Device {
    /// Its public key and its fingerprint.
    async fn identity(&self) -> (String, String) {
        let shown = self.running(agent().arg("identity")).output().await;
        (shown.stdout.trim().to_owned(), shown.stderr.trim().strip_prefix("fingerprint: ").unwrap().to_owned())
    }

    async fn comes_to_hold(&self, text: &str) {
        eventually_eq("the file holds the value", text, async || Ok(self.read("etc/a"))).await;
    }
}

/// The files under a folder that hold a text.
async fn files_with(text: &str, folder: &Path) -> Vec<String> {
    let found = Cmd::new("grep").args(["-rlF", "--", text, "."]).current_dir(folder).output().await;
    let mut names: Vec<_> = found.stdout.lines().map(str::to_owned).collect();
    names.sort();
    names
}
