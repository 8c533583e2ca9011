//! The time from sending an edit to a worker's watch showing it.

use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use splitkey::store::{Entry, Feed, FeedEvent};
use tokio::time::{sleep, timeout};

use crate::Args;
use crate::harness::DEADLINE;
use crate::results::{Contender, Measure, Results, percentile};
use crate::stack::{RACKS, Sensor, Stack, kind, records};

/// Lets an edit's status be written before the next edit.
const REST: Duration = Duration::from_millis(12);

/// Edits the Records of the first rack in turn. It watches no others, so as to add little load.
pub(crate) struct Editor<'a> {
    stack: &'a Stack,
    feed: Feed,
    records: usize,
    edits: usize,
}

impl<'a> Editor<'a> {
    pub(crate) async fn new(stack: &'a Stack, records: usize) -> Self {
        let mut feed = stack.bucket.feed(&format!("{}.r0.*.spec", kind().token())).await.unwrap();
        while !matches!(feed.next().await.unwrap(), FeedEvent::CaughtUp) {}
        Self { stack, feed, records, edits: 0 }
    }

    /// In milliseconds.
    pub(crate) async fn edit(&mut self) -> f64 {
        let sensor = Sensor(self.edits % self.records.div_ceil(RACKS) * RACKS);
        self.edits += 1;
        let stamp = rand::random::<u32>();
        let patch = Patch::Merge(json!({"spec": {"value": {"edit": stamp}}}));
        let request = records().patch(&sensor.name(), &PatchParams::default(), &patch).unwrap();

        let began = Instant::now();
        let shown = async {
            loop {
                if let FeedEvent::Entry(Entry { value: Some(value), .. }) = self.feed.next().await.unwrap()
                    && serde_json::from_slice::<Value>(&value).unwrap()["edit"] == stamp
                {
                    return began.elapsed();
                }
            }
        };
        let (answer, shown) = tokio::join!(self.stack.client.request::<IgnoredAny>(request), timeout(DEADLINE, shown));
        answer.unwrap();
        shown.expect("the edit reaches its key").as_secs_f64() * 1000.0
    }

    pub(crate) async fn series(&mut self, count: usize) -> Vec<f64> {
        let mut latencies = Vec::new();
        for _ in 0..count {
            latencies.push(self.edit().await);
            sleep(REST).await;
        }
        latencies
    }
}

pub(crate) async fn at_rest(stack: &Stack, contender: Contender, args: &Args, results: &mut Results) {
    let records = if contender == Contender::Kopf { args.kopf_records } else { args.records };
    let before = stack.record_writes().await;
    let latencies = Editor::new(stack, records).await.series(args.edits).await;
    let edits = args.edits as f64;
    results.add(contender, Measure::EditMedianMs, percentile(&latencies, 50));
    results.add(contender, Measure::EditP99Ms, percentile(&latencies, 99));
    results.add(contender, Measure::WritesPerEdit, (stack.settled_record_writes().await - before - edits) / edits);
}
