//! Judges a bucket's limits and replicas, from its stream's details.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::finding::{Check, Finding};

/// What nats-server allows a stream that names no limit.
const DEFAULT_CONSUMERS: i64 = 1000;

#[derive(Deserialize)]
pub(super) struct Stream {
    config: Config,
    state: State,
    #[serde(default)]
    cluster: Replication,
    /// The server's time when it answered.
    pub(super) ts: Timestamp,
}

/// A limit below 1 is none.
#[derive(Deserialize)]
struct Config {
    max_bytes: i64,
    max_consumers: i64,
}

#[derive(Deserialize)]
struct State {
    bytes: i64,
    consumer_count: i64,
}

#[derive(Default, Deserialize)]
struct Replication {
    #[serde(default)]
    replicas: Vec<Replica>,
}

#[derive(Deserialize)]
struct Replica {
    name: String,
    #[serde(default)]
    offline: bool,
}

fn is_nearly_used(used: i64, limit: i64) -> bool {
    limit > 0 && used >= limit - limit / 10
}

impl Stream {
    /// `records` is how many Records have a key in it. The device of each may need a consumer.
    pub(super) fn judge(&self, check: &Check, records: usize, max_payload: usize) -> Vec<Finding> {
        let Self { config: Config { max_bytes, max_consumers }, state: State { bytes, consumer_count }, .. } = *self;
        let mut findings = Vec::new();
        if is_nearly_used(bytes, max_bytes) {
            let found = format!("the bucket holds {bytes} of its {max_bytes} bytes");
            findings.push(check.warning(found, "raise the Space's bucket.maxBytes, or lower its bucket.history"));
        }
        let allowed = if max_consumers > 0 { max_consumers } else { DEFAULT_CONSUMERS };
        let remedy = "raise max_consumers of the stream and of the NATS account: each device's watch is a consumer";
        if consumer_count == allowed {
            findings.push(check.failed(format_args!("all {allowed} consumers of the bucket are in use"), remedy));
        } else if is_nearly_used(i64::try_from(records).unwrap_or(i64::MAX), allowed) && consumer_count < allowed {
            findings.push(check.warning(format_args!("{records} Records, and room for {allowed} consumers"), remedy));
        }
        for replica in self.cluster.replicas.iter().filter(|replica| replica.offline) {
            findings
                .push(check.warning(format_args!("the replica on {} is offline", replica.name), "restart that server"));
        }
        if findings.is_empty() {
            findings
                .push(check.ok(format_args!("bytes {bytes}, consumers {consumer_count}, max_payload {max_payload}")));
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cli::doctor::finding::Verdict;

    fn verdicts(records: usize, changes: &serde_json::Value) -> Vec<Verdict> {
        let (config, state) =
            (json!({"max_bytes": -1, "max_consumers": -1}), json!({"bytes": 900, "consumer_count": 5}));
        let mut stream = json!({"config": config, "state": state, "ts": "2026-01-02T03:04:05Z"});
        json_patch::merge(&mut stream, changes);
        let findings = serde_json::from_value::<Stream>(stream).unwrap().judge(&Check::new("limits", ""), records, 1);
        findings.iter().map(|finding| finding.verdict).collect()
    }

    #[test]
    fn a_limit_is_reported_once_nine_tenths_of_it_are_needed() {
        assert_eq!(verdicts(899, &json!({"config": {"max_bytes": 1001}})), [Verdict::Ok]);
        assert_eq!(verdicts(900, &json!({"config": {"max_bytes": 1000}})), [Verdict::Warning; 2]);
        assert_eq!(verdicts(1, &json!({"config": {"max_consumers": 5}})), [Verdict::Failed]);
        assert_eq!(
            verdicts(1, &json!({"cluster": {"replicas": [{"name": "b", "offline": true}]}})),
            [Verdict::Warning]
        );
    }
}
