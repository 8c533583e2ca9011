//! The goals, and the table that sets the results beside them.

use std::io::Write;

use Goal::{AtLeast, AtMost, Open, RatioAtLeast, RatioAtMost};
use tabwriter::TabWriter;

use crate::results::Contender::{Bare, Kopf, Policy, Signing, Splitkey};
use crate::results::{Contender, Measure as M, Results};

type Series = (Contender, M);

#[derive(Clone, Copy)]
enum Goal {
    Open,
    AtLeast(f64),
    AtMost(f64),
    RatioAtLeast(f64, Series),
    RatioAtMost(f64, Series),
}

const BARE_RATE: Series = (Bare, M::StatusesPerSecond);
const BARE_KEYS: Series = (Bare, M::RolloutKeysSeconds);

#[rustfmt::skip]
const ROWS: &[(&str, Series, Goal)] = &[
    ("Backlog until every status, Records/s", (Splitkey, M::StatusesPerSecond), RatioAtLeast(0.9, BARE_RATE)),
    ("  with the policy", (Policy, M::StatusesPerSecond), RatioAtLeast(1.8, BARE_RATE)),
    ("  with the policy, until every key", (Policy, M::KeysPerSecond), RatioAtLeast(10.0, BARE_RATE)),
    ("  the same with signing", (Signing, M::KeysPerSecond), RatioAtLeast(0.8, (Policy, M::KeysPerSecond))),
    ("CPU a Record, ms", (Splitkey, M::OwnCpuMs), Open),
    ("  with the policy", (Policy, M::OwnCpuMs), Open),
    ("The API server's and etcd's CPU a Record, ms", (Splitkey, M::ClusterCpuMs), Open),
    ("  with the policy", (Policy, M::ClusterCpuMs), Open),
    ("Edit to key at rest, median ms", (Splitkey, M::EditMedianMs), RatioAtMost(1.15, (Bare, M::EditMedianMs))),
    ("  p99 ms", (Splitkey, M::EditP99Ms), RatioAtMost(1.5, (Bare, M::EditP99Ms))),
    ("Edit to key while statuses drain, p99 ms", (Policy, M::DrainingEditP99Ms), AtMost(250.0)),
    ("  median ms", (Policy, M::DrainingEditMedianMs), Open),
    ("  the first edit, ms", (Policy, M::DrainingFirstEditMs), AtMost(250.0)),
    ("API writes a create", (Splitkey, M::WritesPerCreate), AtMost(2.0)),
    ("API writes a create, with the policy", (Policy, M::WritesPerCreate), AtMost(1.0)),
    ("API writes an edit", (Splitkey, M::WritesPerEdit), AtMost(1.0)),
    ("API writes a worker's answer", (Splitkey, M::WritesPerAnswer), AtMost(1.0)),
    ("API writes at rest", (Splitkey, M::WritesAtRest), AtMost(0.0)),
    ("API writes on restart", (Splitkey, M::WritesOnRestart), AtMost(0.0)),
    ("A chatty worker's statuses/s", (Splitkey, M::ChattyStatusesPerSecond), AtLeast(990.0)),
    ("  API writes/s", (Splitkey, M::ChattyWritesPerSecond), AtMost(2.0)),
    ("  until its last status shows, ms", (Splitkey, M::ChattyLastShownMs), Open),
    ("  others' edit to key, median ms, against none", (Splitkey, M::BesideChattyEditMedianMs),
        RatioAtMost(1.15, (Splitkey, M::WithoutChattyEditMedianMs))),
    ("Peak memory when idle, MiB", (Splitkey, M::IdleMiB), AtMost(25.0)),
    ("Peak memory with the backlog, MiB", (Splitkey, M::PeakMiB), AtMost(80.0)),
    ("  with the policy", (Policy, M::PeakMiB), AtMost(80.0)),
    ("  on restart", (Splitkey, M::RestartPeakMiB), AtMost(80.0)),
    ("KiB a Record of another shard, against its own", (Splitkey, M::OtherShardKiBPerRecord),
        RatioAtMost(0.2, (Splitkey, M::KiBPerRecord))),
    ("Restart until ready, s", (Splitkey, M::RestartSeconds), AtMost(5.0)),
    ("  until an edit reaches its key, s", (Splitkey, M::RestartToEditSeconds), Open),
    ("  messages sent to NATS", (Splitkey, M::RestartNatsRequests), AtMost(100.0)),
    ("One Space unreachable, others' Records/s, against none", (Splitkey, M::OneUnreachablePerSecond),
        RatioAtLeast(0.9, (Splitkey, M::AllReachablePerSecond))),
    ("status --not-ready --by, s", (Policy, M::StatusCommandSeconds), AtMost(2.0)),
    ("Fleet reconnects, until all have answered, s", (Policy, M::ReconnectAnsweredSeconds), AtMost(8.0)),
    ("  until all are Ready, s", (Policy, M::ReconnectReadySeconds), Open),
    ("  NATS server's CPU, s", (Policy, M::ReconnectNatsCpuSeconds), Open),
    ("  NATS server's peak memory, MiB", (Policy, M::ReconnectNatsPeakMiB), Open),
    ("  the same before any worker, MiB", (Policy, M::NatsMiBWithoutWorkers), Open),
    ("Devices alone reconnect, until all have answered, s", (Splitkey, M::DevicesAnsweredSeconds), AtMost(8.0)),
    ("NATS server's CPU a device to connect, ms", (Splitkey, M::DeviceConnectCpuMs), Open),
    ("  in the large fleet", (Splitkey, M::LargeDeviceConnectCpuMs), Open),
    ("NATS server's CPU a device for a change to all, ms", (Splitkey, M::DeviceChangeCpuMs), Open),
    ("  in the large fleet, against that", (Splitkey, M::LargeDeviceChangeCpuMs),
        RatioAtMost(1.25, (Splitkey, M::DeviceChangeCpuMs))),
    ("NATS server's peak memory with the large fleet, MiB", (Splitkey, M::LargeDevicesNatsPeakMiB), Open),
    ("Peak memory with 300 statuses of 60 KB, MiB", (Policy, M::LargeStatusesMiB), AtMost(100.0)),
    ("  after 100 renames of a ConfigMap, against 20", (Policy, M::ManyRenamesMiB),
        RatioAtMost(1.15, (Policy, M::FewRenamesMiB))),
    ("  with 700 KiB for 1,000 Records in 16 Spaces", (Policy, M::LargeValueMiB), AtMost(150.0)),
    ("CPU for 15 layers of 64 dependent Records, s", (Policy, M::DependencyLayersCpuSeconds), AtMost(5.0)),
    ("With presence, API writes at rest", (Policy, M::PresenceWritesAtRest), AtMost(0.0)),
    ("  API writes on restart", (Policy, M::PresenceWritesOnRestart), AtMost(0.0)),
    ("  CPU a ping, microseconds", (Policy, M::PingCpuMicroseconds), Open),
    ("  peak memory, MiB", (Policy, M::PresencePeakMiB), Open),
    ("A Fleet's edit until every key is written, s", (Policy, M::RolloutKeysSeconds), RatioAtMost(2.0, BARE_KEYS)),
    ("  until it is known to be confirmed, s", (Policy, M::RolloutConfirmedSeconds), RatioAtMost(5.0, BARE_KEYS)),
    ("  a failure until every key is rolled back, s", (Policy, M::RollbackSeconds), RatioAtMost(2.0, BARE_KEYS)),
    ("  API writes a member", (Policy, M::RolloutWritesPerMember), AtMost(1.0)),
    ("  API writes to the Fleet", (Policy, M::RolloutFleetWrites), Open),
    ("  peak memory, MiB", (Policy, M::RolloutPeakMiB), Open),
    ("The largest Fleet with presence, peak memory, MiB", (Policy, M::LargeFleetPeakMiB), AtMost(400.0)),
    ("  its change, against the size before", (Policy, M::LargeFleetChangeRatio), AtMost(12.0)),
    ("  its rollback, against the size before", (Policy, M::LargeFleetRollbackRatio), AtMost(12.0)),
    ("The agent's file, MiB", (Splitkey, M::AgentFileMiB), AtMost(8.0)),
    ("  peak memory, MiB", (Splitkey, M::AgentPeakMiB), AtMost(10.0)),
    ("  CPU in a minute at rest, ms", (Splitkey, M::AgentCpuMsAtRest), AtMost(20.0)),
    ("An artifact of 1 GiB: push, s", (Splitkey, M::ArtifactPushSeconds), Open),
    ("  its peak memory, MiB", (Splitkey, M::ArtifactPushMiB), Open),
    ("  from the spec to the agent's answer, s", (Splitkey, M::ArtifactFetchSeconds), Open),
    ("  the agent's peak memory, MiB", (Splitkey, M::ArtifactAgentMiB), AtMost(20.0)),
    ("  its CPU in a minute at rest, ms", (Splitkey, M::ArtifactCpuMsAtRest), AtMost(20.0)),
];

/// The rows that were measured.
pub(crate) fn render(results: &Results) -> String {
    let mut table = TabWriter::new(Vec::new());
    writeln!(table, "Median\tsplitkey\tbare\tKopf\tRatio\tGoal\tMet").unwrap();
    for &(label, (contender, measure), goal) in ROWS {
        let Some(value) = results.median(contender, measure) else { continue };
        let [bare, kopf] = [Bare, Kopf].map(|peer| figure(results.median(peer, measure)));
        let ratio = |(contender, measure)| Some(value / results.median(contender, measure)?);
        let (ratio, goal, met) = match goal {
            Open => (None, String::new(), None),
            AtLeast(limit) => (None, format!(">= {limit}"), Some(value >= limit)),
            AtMost(limit) => (None, format!("<= {limit}"), Some(value <= limit)),
            RatioAtLeast(limit, against) => {
                (ratio(against), format!(">= {limit}x"), ratio(against).map(|r| r >= limit))
            }
            RatioAtMost(limit, against) => (ratio(against), format!("<= {limit}x"), ratio(against).map(|r| r <= limit)),
        };
        let met = met.map_or("", |met| if met { "yes" } else { "NO" });
        writeln!(table, "{label}\t{}\t{bare}\t{kopf}\t{}\t{goal}\t{met}", figure(Some(value)), figure(ratio)).unwrap();
    }
    String::from_utf8(table.into_inner().unwrap()).unwrap()
}

fn figure(value: Option<f64>) -> String {
    value.map_or_else(String::new, |value| format!("{value:.*}", if value < 100.0 { 2 } else { 0 }))
}
