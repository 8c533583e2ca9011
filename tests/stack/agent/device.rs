//! A device's folder and configuration, and the bucket as the operator would use it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use async_nats::HeaderMap;
use serde_json::{Value, json};
use splitkey::contract::{BucketName, Revision};
use splitkey::store::{Bucket, BucketSettings, ConnectOptions, Connection};

use crate::fixture::merged;
use crate::harness::{Cmd, DEADLINE, Nats, Process, eventually, eventually_eq, scratch_dir};

pub(crate) const KEY: &str = "com_example_kiosk.berlin.lobby";

pub(crate) fn agent() -> Cmd {
    Cmd::new(env!("CARGO_BIN_EXE_splitkey-agent"))
}

pub(crate) fn sh(script: &str) -> Value {
    json!(["sh", "-c", script])
}

/// Unless a test changes it, the agent writes the spec's `v` to `etc/a` and `etc/b`. `apply` adds both to `journal` as
/// one line, and fails for `bad-apply`. `check` fails for `bad-check`, or if the file `sick` exists.
pub(crate) struct Device {
    dir: PathBuf,
    pub(crate) bucket: Bucket,
}

pub(crate) const RECORD_APPLY: &str = r#"echo "$(cat etc/a)+$(cat etc/b)" >> journal"#;

impl Device {
    pub(crate) async fn with(changes: Value) -> (Nats, Self) {
        let nats = Nats::start().await;
        let device = Self::on(&nats).await;
        device.configure(&nats.url(), &changes);
        (nats, device)
    }

    /// With a bucket, and no configuration yet.
    pub(crate) async fn on(nats: &Nats) -> Self {
        let options = ConnectOptions::new().connection_timeout(DEADLINE).request_timeout(Some(DEADLINE));
        let connection = Connection::open(&[nats.url()], options, None).await.unwrap();
        let device = Self::of(Bucket::new(connection, BucketName::for_space("demo")));
        device.bucket.create(&BucketSettings::default()).await.unwrap();
        device
    }

    /// The same folder, with a new bucket.
    pub(crate) async fn with_bucket_on(self, nats: &Nats) -> Self {
        Self { dir: self.dir, ..Self::on(nats).await }
    }

    pub(crate) fn of(bucket: Bucket) -> Self {
        Self { dir: scratch_dir("device").canonicalize().unwrap(), bucket }
    }

    pub(crate) fn configure(&self, url: &str, changes: &Value) {
        let config = json!({
            "nats": {"servers": [url]},
            "space": "demo",
            "key": KEY,
            "stateDir": "state",
            "files": [{"path": "etc/a", "from": "/v", "format": "text"}, {"path": "etc/b", "from": "/v", "format": "text"}],
            "apply": {"run": sh(&format!("{RECORD_APPLY}; ! grep bad-apply etc/a"))},
            "check": {"run": sh("! grep bad-check etc/a && ! test -e sick"), "every": "500ms", "timeout": "2m"},
            "teardown": {"run": sh("echo teardown >> journal")},
        });
        self.write("agent.yaml", &merged(config, changes).to_string());
    }

    /// `program` with the agent's arguments, in the device's folder.
    pub(crate) fn running(&self, program: Cmd) -> Cmd {
        program.args(["--config", "agent.yaml"]).current_dir(&self.dir)
    }

    /// Its folder `disk` is a tmpfs of 256 KiB in the agent's own mount namespace, which a test reaches through /proc.
    pub(crate) fn start_on_small_disk(&self) -> Process {
        let mount = r#"mkdir disk && mount -t tmpfs -o size=256k disk disk && exec "$0" "$@""#;
        let unshare = Cmd::new("unshare").args(["--map-root-user", "--mount", "sh", "-c", mount]);
        self.running(unshare.arg(env!("CARGO_BIN_EXE_splitkey-agent"))).spawn()
    }

    pub(crate) fn start(&self) -> Process {
        self.running(agent()).spawn()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Empty if the file is missing.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn files(&self) -> [String; 2] {
        ["etc/a", "etc/b"].map(|name| self.read(name))
    }

    pub(crate) fn journal(&self) -> Vec<String> {
        self.read("journal").lines().map(str::to_owned).collect()
    }

    pub(crate) async fn journal_is(&self, expected: &[&str]) {
        eventually_eq("the journal is as expected", expected, async || Ok(self.journal())).await;
    }

    pub(crate) async fn revision(&self, half: &str) -> Revision {
        let read = async || Ok(self.bucket.read_entry(&format!("{KEY}.{half}")).await?);
        eventually("the bucket answers", read).await.map_or(Revision::NONE, |entry| entry.revision)
    }

    pub(crate) async fn publish(&self, spec: Value) {
        let (key, expected) = (format!("{KEY}.spec"), self.revision("spec").await);
        self.bucket.write_entry(&key, expected, HeaderMap::new(), spec.to_string().into()).await.unwrap();
    }

    pub(crate) async fn delete(&self, half: &str) {
        self.bucket.delete_entry(&format!("{KEY}.{half}"), self.revision(half).await, HeaderMap::new()).await.unwrap();
    }

    pub(crate) async fn status(&self) -> anyhow::Result<Option<Value>> {
        let entry = self.bucket.read_entry(&format!("{KEY}.status")).await?;
        Ok(entry.and_then(|entry| entry.value).map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    /// The answer to the present spec, without its revision, if it has this `state`.
    pub(crate) async fn answer_now(&self, state: &str) -> anyhow::Result<Value> {
        let mut status = self.status().await?.context("there is no status")?;
        let observed = status.as_object_mut().unwrap().remove("observedSpecRevision");
        ensure!(observed == Some(json!(self.revision("spec").await)) && status["state"] == state, "{status}");
        Ok(status)
    }

    pub(crate) async fn answers(&self, state: &str) -> Value {
        eventually(&format!("the agent answers {state}"), async || self.answer_now(state).await).await
    }

    /// Publishes `v`, and waits until the agent has stored it as good.
    pub(crate) async fn deliver(&self, v: &str) {
        self.publish(json!({"v": v})).await;
        self.answers("ready").await;
        self.is_at_rest().await;
    }

    pub(crate) async fn is_at_rest(&self) {
        eventually_eq("no change is under way", Value::Null, async || {
            Ok(serde_json::from_str::<Value>(&self.read("state/state.json"))?["state"]["change"].take())
        })
        .await;
    }

    /// Waits for a rollback, and returns its error.
    pub(crate) async fn rolls_back(&self) -> String {
        let answer = self.answers("failed").await;
        assert_eq!(answer["rolledBack"], true, "{answer}");
        answer["error"].as_str().unwrap().to_owned()
    }
}
