//! The agents, and what stands for their service manager and for the harm that a version does.

use std::fs;
use std::time::Duration;

use futures::FutureExt;
use serde_json::json;
use tokio::time::sleep;

use super::history::{self, CANARIES, DeviceId, Event, History, Nature, Version, token_of};
use super::{Sabotage, sabotage};
use crate::agent::device::{Device, agent, sh};
use crate::chaos::log::StageEvent;
use crate::chaos::stage::{SPACE, Stage};
use crate::fixture::{Site, merged};
use crate::harness::{Process, Proxy};

pub(super) const COUNT: usize = 8;
pub(super) const KIND: &str = "com.example.kiosk";
pub(super) const FLEET: &str = "kiosks";
pub(super) const FILES: [&str; 3] = ["etc/version", "etc/psk", "etc/token"];

/// It takes long enough for a kill to meet it, and prints the secrets when it fails.
const APPLY: &str =
    "touch applying; sleep 0.3; rm -f applying; cat etc/psk etc/token; ! grep -q 'Failing$' etc/version";
/// A silencing version passes only once the pings have stopped, so that none can be heard after its soak.
const CHECK: &str = r"case $(cat etc/version) in
    *Failing) false;; *FailingLate) test -e canary;; *Silencing) test -e silenced;; esac";
const PING: &[u8; 14] = b"splitkey.alive";
const LOST_PING: &[u8; 14] = b"splitkey.muted";

pub(super) struct Devices {
    pub(super) all: Vec<(Device, Process)>,
}

pub(super) fn name_of(device: DeviceId) -> String {
    format!("kiosk-{device}")
}

pub(super) fn id_in(name_or_key: &str) -> Option<DeviceId> {
    name_or_key.rsplit_once("kiosk-")?.1.parse().ok()
}

pub(super) fn secret_manifest(name: &str, text: &str) -> String {
    let metadata = json!({"name": name, "labels": {"splitkey.dev/deliverable": "true"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"text": text}}).to_string()
}

impl Devices {
    /// Starts the agents, each with an Enrollment, a Record and a Secret of its own.
    pub(super) async fn enrol(stage: &Stage, signing_key: &str) -> Self {
        let mut all = Vec::new();
        for (id, links) in stage.worker_links.iter().enumerate() {
            let (device, name) = (Device::of(stage.bucket.clone()), name_of(id));
            let key = format!("{}.{name}", KIND.replace('.', "_"));
            let file = |path: &str| json!({"path": path, "from": path.trim_start_matches("etc"), "format": "text"});
            let config = json!({
                "nats": {"servers": links.iter().map(Proxy::nats_url).collect::<Vec<_>>()},
                "space": SPACE, "key": key, "stateDir": "state", "presence": "2s", "trust": [signing_key],
                "files": FILES.map(file),
                "apply": {"run": sh(APPLY)},
                "check": {"run": sh(CHECK), "within": "4s", "timeout": "60s"},
            });
            device.write("agent.yaml", &config.to_string());
            if id < CANARIES {
                device.write("canary", "");
            }
            let public_key = device.running(agent().arg("identity")).run().await;
            let enrollment =
                json!({"spaceRef": {"name": SPACE}, "key": key, "publicKey": public_key.trim(), "approved": true});
            let record = json!({
                "spaceRef": {"name": SPACE}, "fleetRef": {"name": FLEET}, "kind": KIND, "qualifiers": {"device": name},
                "secrets": [{"path": "/token", "secretKeyRef": {"name": name, "key": "text"}}],
            });
            let labels = json!({"metadata": {"labels": {"ring": if id < CANARIES { "canary" } else { "rest" }}}});
            stage.cluster.apply(&secret_manifest(&name, &token_of(id))).await;
            stage.cluster.apply(&Site::manifest("Enrollment", &name, &enrollment).to_string()).await;
            stage.cluster.apply(&merged(Site::manifest("Record", &name, &record), &labels).to_string()).await;
            let process = device.start();
            all.push((device, process));
        }
        Self { all }
    }

    pub(super) fn sabotage(&self, stage: &Stage) {
        match sabotage() {
            Some(Sabotage::Answers) => {
                let links = stage.worker_links.iter().flatten();
                links.for_each(|link| link.rewrite(br#""state":"failed""#, br#""state":"ready" "#));
            }
            Some(Sabotage::Pings) => set_silent(&stage.worker_links[self.all.len() - 1], true),
            _ => {}
        }
    }

    /// Someone goes to each silenced device and gets it back online, on the files that it has.
    pub(super) fn visit(&self) {
        self.all.iter().for_each(|(device, _)| device.write("visited", &device.read(FILES[0])));
    }

    /// Follows each device's files, silences it while they call for that, and carries out the faults that strike agents.
    pub(super) async fn tend(&self, stage: &Stage, history: &History) -> ! {
        let (mut held, mut kills_one) = (vec![None; self.all.len()], false);
        loop {
            tokio::select! {
                () = sleep(Duration::from_millis(100)) => {}
                () = stage.restart_workers.notified() => self.all.iter().for_each(|(_, agent)| agent.respawn()),
            }
            kills_one |= stage.kill_an_agent.notified().now_or_never().is_some();
            for (id, (device, agent)) in self.all.iter().enumerate() {
                if let Some(status) = agent.exit_status() {
                    history.push(StageEvent::Crashed(format!("agent {id} ended with {status}")));
                    agent.respawn();
                }
                if kills_one && device.path("applying").exists() {
                    agent.respawn();
                    kills_one = false;
                }
                let Some(version) = Version::parse(&device.read(FILES[0])) else { continue };
                if held[id].replace(version) != Some(version) {
                    history.push(Event::Holds(id, version));
                }
                let is_silenced = version.nature == Nature::Silencing && device.read("visited") != version.to_string();
                if is_silenced != device.path("silenced").exists() {
                    set_silent(&stage.worker_links[id], is_silenced);
                    history.push(Event::Silenced(id, is_silenced, history::now()));
                    if is_silenced {
                        device.write("silenced", "");
                    } else {
                        fs::remove_file(device.path("silenced")).unwrap();
                    }
                }
            }
        }
    }
}

fn set_silent(links: &[Proxy], is_silent: bool) {
    for link in links {
        link.rewrite(PING, if is_silent { LOST_PING } else { PING });
    }
}
