//! What the agent costs a device.

use std::fs;
use std::time::Duration;

use async_nats::HeaderMap;
use serde_json::json;
use splitkey::contract::Revision;
use splitkey::store::BucketSettings;
use tokio::time::sleep;

use crate::harness::{Cmd, Nats, eventually_eq, scratch_dir};
use crate::results::Contender::Splitkey;
use crate::results::{Measure, Results};
use crate::stack::{SPACE, Sensor, open_bucket, value};
use crate::{Args, usage};

const CHANGES: usize = 100;
const REST: Duration = Duration::from_mins(1);

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let (nats, dir, key) = (Nats::start().await, scratch_dir("agent").canonicalize().unwrap(), Sensor(0).key());
    let bucket = open_bucket(&nats.url(), SPACE).await.unwrap();
    bucket.create(&BucketSettings::default()).await.unwrap();
    let config = json!({
        "nats": {"servers": [nats.url()]},
        "space": SPACE,
        "key": key.to_string(),
        "stateDir": dir.join("state"),
        "presence": "30s",
        "files": [{"path": dir.join("config.json")}],
        "apply": {"run": ["true"]},
    });
    fs::write(dir.join("agent.yaml"), config.to_string()).unwrap();
    let agent = Cmd::new(&args.agent).arg("--config").arg(dir.join("agent.yaml")).spawn();

    let mut spec = Revision::NONE;
    for change in 0..CHANGES {
        spec = bucket.write_entry(&key.spec(), spec, HeaderMap::new(), value(change).to_string().into()).await.unwrap();
        let answered = async || Ok(bucket.read_entry(&key.status().unwrap()).await?.map(|entry| entry.revision > spec));
        eventually_eq("the agent answers", Some(true), answered).await;
    }
    let cpu = usage::cpu_seconds(&agent);
    sleep(REST).await;
    results.add(Splitkey, Measure::AgentCpuMsAtRest, (usage::cpu_seconds(&agent) - cpu) * 1000.0);
    results.add(Splitkey, Measure::AgentPeakMiB, usage::peak_mib(&agent));
    results.add(Splitkey, Measure::AgentFileMiB, fs::metadata(&args.agent).unwrap().len() as f64 / 1024.0 / 1024.0);
}
