//! What the agent costs a device.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use serde_json::{Value, json};
use splitkey::contract::Revision;
use splitkey::store::{Bucket, BucketSettings};
use tokio::time::sleep;

use crate::harness::{Cmd, Nats, Process, eventually_eq, scratch_dir};
use crate::results::Contender::Splitkey;
use crate::results::{Measure, Results};
use crate::stack::{SPACE, Sensor, open_bucket, value};
use crate::{Args, usage};

const CHANGES: usize = 100;
const REST: Duration = Duration::from_mins(1);

struct Device {
    nats: Nats,
    bucket: Bucket,
    dir: PathBuf,
    agent: Process,
}

impl Device {
    async fn start(args: &Args, format: &str) -> Self {
        let (nats, dir) = (Nats::start().await, scratch_dir("agent").canonicalize().unwrap());
        let bucket = open_bucket(&nats.url(), SPACE).await.unwrap();
        bucket.create(&BucketSettings::default()).await.unwrap();
        let config = json!({
            "nats": {"servers": [nats.url()]},
            "space": SPACE,
            "key": Sensor(0).key().to_string(),
            "stateDir": "state",
            "presence": "30s",
            "files": [{"path": "delivered", "format": format}],
            "apply": {"run": ["true"]},
        });
        fs::write(dir.join("agent.yaml"), config.to_string()).unwrap();
        let agent = Cmd::new(&args.agent).arg("--config").arg(dir.join("agent.yaml")).spawn();
        Self { nats, bucket, dir, agent }
    }

    /// Writes a spec over the revision `last`, and waits until the agent is ready with it.
    async fn deliver(&self, last: Revision, value: Value) -> Revision {
        let key = Sensor(0).key();
        let spec =
            self.bucket.write_entry(&key.spec(), last, HeaderMap::new(), value.to_string().into()).await.unwrap();
        eventually_eq("the agent answers", json!({"state": "ready", "observedSpecRevision": spec}), async || {
            let status = self.bucket.read_entry(&key.status().unwrap()).await?.and_then(|entry| entry.value);
            Ok(serde_json::from_slice::<Value>(&status.unwrap_or_default())?)
        })
        .await;
        spec
    }

    async fn cpu_ms_at_rest(&self) -> f64 {
        let cpu = usage::cpu_seconds(&self.agent);
        sleep(REST).await;
        (usage::cpu_seconds(&self.agent) - cpu) * 1000.0
    }
}

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let (device, mut spec) = (Device::start(args, "json").await, Revision::NONE);
    for change in 0..CHANGES {
        spec = device.deliver(spec, value(change)).await;
    }
    results.add(Splitkey, Measure::AgentCpuMsAtRest, device.cpu_ms_at_rest().await);
    results.add(Splitkey, Measure::AgentPeakMiB, usage::peak_mib(&device.agent));
    results.add(Splitkey, Measure::AgentFileMiB, fs::metadata(&args.agent).unwrap().len() as f64 / 1024.0 / 1024.0);
}

pub(crate) async fn artifact(args: &Args, results: &mut Results) {
    let device = Device::start(args, "artifact").await;
    let file = device.dir.join("model.bin");
    io::copy(&mut File::open("/dev/urandom").unwrap().take(1 << 30), &mut File::create(&file).unwrap()).unwrap();

    let began = Instant::now();
    let push = Cmd::splitkey().args(["artifact", "push", "--space", SPACE, "--server", &device.nats.url()]).arg(&file);
    let (push, mut peak) = (push.spawn(), 0.0);
    while push.exit_status().is_none() {
        peak = usage::try_peak_mib(&push).unwrap_or(peak);
        sleep(Duration::from_millis(50)).await;
    }
    results.add(Splitkey, Measure::ArtifactPushSeconds, began.elapsed().as_secs_f64());
    results.add(Splitkey, Measure::ArtifactPushMiB, peak);

    let began = Instant::now();
    device.deliver(Revision::NONE, push.logs().trim().into()).await;
    results.add(Splitkey, Measure::ArtifactFetchSeconds, began.elapsed().as_secs_f64());
    // The first comparison after a change reads the new file once.
    sleep(REST).await;
    results.add(Splitkey, Measure::ArtifactCpuMsAtRest, device.cpu_ms_at_rest().await);
    results.add(Splitkey, Measure::ArtifactAgentMiB, usage::peak_mib(&device.agent));
}
