//! What devices cost the NATS server as a fleet grows. There is no API server and no operator.

use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use futures::{StreamExt, stream};
use serde_json::json;
use splitkey::contract::Revision;
use splitkey::store::{Bucket, BucketSettings, Worker, WorkerEvent};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::harness::{DEADLINE, Nats, Proxy, eventually};
use crate::results::Contender::Splitkey;
use crate::results::{Measure, Results};
use crate::stack::{SPACE, Sensor, kind, open_bucket, value};
use crate::{Args, usage};

/// Each takes three file descriptors here, with the proxy's two. Larger fleets share connections.
const MAX_CONNECTIONS: usize = 5_000;
const CONNECTING_AT_ONCE: usize = 64;
const WRITING_AT_ONCE: usize = 64;
/// Long enough for the devices' pauses to reach their longest, and for the server to remove their consumers.
const OUTAGE: Duration = Duration::from_secs(20);

/// Devices that answer every spec, until the result is dropped.
pub(crate) async fn start(link: &Proxy, count: usize) -> JoinSet<()> {
    let connect = async |_| eventually("a device connects", async || open_bucket(&link.nats_url(), SPACE).await).await;
    let connections = stream::iter(0..count.min(MAX_CONNECTIONS)).map(connect).buffer_unordered(CONNECTING_AT_ONCE);
    let connections: Vec<_> = connections.collect().await;
    let worker = |(number, bucket)| Worker::for_record(bucket, kind(), &Sensor(number).qualifiers()).unwrap();
    (0..count).zip(connections.into_iter().cycle()).map(worker).map(serve).collect()
}

async fn serve(mut worker: Worker) {
    loop {
        if let WorkerEvent::Spec(spec) = worker.next().await.unwrap() {
            worker.answer(&spec, &json!({"state": "ready"})).await.unwrap();
        }
    }
}

pub(crate) async fn run(args: &Args, results: &mut Results) {
    let (mut fleet, connect_ms) = Fleet::start(args.fleet).await;
    results.add(Splitkey, Measure::DeviceConnectCpuMs, connect_ms);
    for _ in 0..args.repeats {
        results.add(Splitkey, Measure::DeviceChangeCpuMs, fleet.change_cpu_ms().await);
    }
    for _ in 0..args.repeats {
        results.add(Splitkey, Measure::DevicesAnsweredSeconds, fleet.outage().await.as_secs_f64());
    }
    drop(fleet);

    let (mut fleet, connect_ms) = Fleet::start(args.large_fleet).await;
    results.add(Splitkey, Measure::LargeDeviceConnectCpuMs, connect_ms);
    for _ in 0..args.repeats {
        results.add(Splitkey, Measure::LargeDeviceChangeCpuMs, fleet.change_cpu_ms().await);
    }
    results.add(Splitkey, Measure::LargeDevicesNatsPeakMiB, usage::peak_mib(&fleet.nats));
}

struct Fleet {
    devices: JoinSet<()>,
    link: Proxy,
    nats: Nats,
    bucket: Bucket,
    /// The revision of each device's spec.
    specs: Vec<Revision>,
    /// How often all specs have been written.
    releases: usize,
}

impl Fleet {
    /// Also returns the server's CPU time for one device to connect and give its first answer, in ms.
    async fn start(count: usize) -> (Self, f64) {
        let nats = Nats::start().await;
        let (link, bucket) = (Proxy::start(nats.addr()), open_bucket(&nats.url(), SPACE).await.unwrap());
        bucket.create(&BucketSettings::default()).await.unwrap();
        let specs = vec![Revision::NONE; count];
        let mut fleet = Self { devices: JoinSet::new(), link, nats, bucket, specs, releases: 0 };
        fleet.release().await;
        let before = fleet.cpu_ms_per_device();
        fleet.devices = start(&fleet.link, count).await;
        fleet.until_answered().await;
        let spent = fleet.cpu_ms_per_device() - before;
        (fleet, spent)
    }

    /// The server's CPU time to store and deliver one device's spec and to store its answer, when all change at once.
    async fn change_cpu_ms(&mut self) -> f64 {
        let before = self.cpu_ms_per_device();
        self.release().await;
        self.until_answered().await;
        self.cpu_ms_per_device() - before
    }

    /// Has every device miss a release, and returns the time from the link's healing until all have answered.
    async fn outage(&mut self) -> Duration {
        self.link.cut();
        self.release().await;
        sleep(OUTAGE).await;
        let healed = Instant::now();
        self.link.heal();
        self.until_answered().await;
        healed.elapsed()
    }

    async fn release(&mut self) {
        self.releases += 1;
        let (bucket, spec) = (&self.bucket, value(self.releases).to_string());
        let write = async |(number, expected)| {
            bucket
                .write_entry(&Sensor(number).key().spec(), expected, HeaderMap::new(), spec.clone().into())
                .await
                .unwrap()
        };
        let writes = stream::iter(self.specs.iter().copied().enumerate()).map(write);
        self.specs = writes.buffered(WRITING_AT_ONCE).collect().await;
    }

    /// Each release takes two writes for each device, so a status that was written twice shows too.
    async fn until_answered(&self) {
        let (expected, began) = (Revision::new((2 * self.releases * self.specs.len()) as u64), Instant::now());
        loop {
            let info = eventually("NATS answers", async || Ok(self.bucket.info().await?)).await;
            let writes = info.expect("a bucket").last_sequence;
            assert!(writes <= expected && began.elapsed() < DEADLINE, "{writes} writes, not {expected}");
            if writes == expected {
                return;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    fn cpu_ms_per_device(&self) -> f64 {
        1000.0 * usage::cpu_seconds(&self.nats) / self.specs.len() as f64
    }
}
