//! Inflicts faults, and heals them.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::ensure;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::sleep;

use super::log::{Log, StageEvent};
use super::schedule::{Fault, Link, Planned, Signal, Trouble};
use super::stage::Stage;
use crate::harness::{Direction, Flow, Process, Proxy, eventually};

/// Each way.
const DELAY: Duration = Duration::from_millis(300);
/// Long enough for the workload to cause some writes.
const LAST_WORDS: Duration = Duration::from_secs(2);
const FIRST_WRITE: &[u8; 20] = b"Subject-Sequence: 0\r";
const SPOILED: &[u8; 20] = b"Subject-Sequence: x\r";

/// Returns once every fault of the burst is healed, which is before anything has recovered from it.
pub(super) async fn inflict<Event: Clone + Debug + From<StageEvent>>(
    burst: &[Planned],
    stage: &Stage,
    history: &Log<Event>,
) {
    let leader = stage.leader().await;
    let strike = async |&Planned { fault, after, lasts }: &Planned| {
        sleep(after).await;
        history.push(StageEvent::Began(fault));
        Box::pin(strike(fault, lasts, stage, leader)).await;
        history.push(StageEvent::Healed(fault));
    };
    join_all(burst.iter().map(strike)).await;
}

async fn strike(fault: Fault, lasts: Duration, stage: &Stage, leader: usize) {
    match fault {
        Fault::Leader(signal) => send(signal, &stage.operators[leader], lasts).await,
        Fault::Standby(signal) => send(signal, &stage.operators[1 - leader], lasts).await,
        Fault::LeaderOutlivesLease => send(Signal::Pause, &stage.operators[leader], lasts).await,
        Fault::WritesFromTheGrave => {
            // A key's first write is spoiled on its way, since no pin can stop that one: see docs/faults.md.
            for link in &stage.operator_links {
                link.strand();
                link.rewrite(FIRST_WRITE, SPOILED);
            }
            sleep(LAST_WORDS).await;
            stage.operators[leader].kill();
            sleep(DELAY).await;
            stage.operator_links.iter().for_each(|link| link.rewrite(FIRST_WRITE, FIRST_WRITE));
            sleep(lasts).await;
            stage.operator_links.iter().for_each(Proxy::deliver_stranded);
        }
        Fault::WritesOvertaken => {
            let held = join_all(stage.operator_links.iter().map(|link| disturb(link, Trouble::Partition, lasts)));
            tokio::join!(held, async {
                sleep(lasts / 2).await;
                stage.writes_are_held.notify_one();
            });
        }
        Fault::NatsNode(node, signal) => {
            let node = &stage.nats.nodes[node];
            send(signal, node, lasts).await;
            if signal != Signal::Pause {
                node.respawn();
            }
        }
        Fault::ApiServerRestart => stage.cluster.restart().await,
        Fault::BucketDeleted => eventually("the bucket is deleted", async || Ok(stage.bucket.destroy().await?)).await,
        Fault::WorkerRestart => stage.restart_workers.notify_waiters(),
        Fault::Link(link, trouble) => {
            let proxies: Vec<_> = match link {
                Link::OperatorsToNats => stage.operator_links.iter().collect(),
                Link::WorkersToNats => stage.worker_links.iter().flatten().collect(),
                Link::HalfOfDevicesToNats(half) => stage.worker_links.iter().skip(half).step_by(2).flatten().collect(),
                Link::LeaderToApiServer => vec![&stage.api_links[leader]],
            };
            join_all(proxies.into_iter().map(|proxy| disturb(proxy, trouble, lasts))).await;
        }
        Fault::EtcdRestored => stage.restore_etcd().await,
        Fault::NatsRestored => stage.restore_nats().await,
        Fault::StoreFull => {
            limit_bucket(stage, |held| held).await;
            sleep(lasts).await;
            limit_bucket(stage, |_| -1).await;
        }
        Fault::NatsPartition(node) => {
            join_all(stage.nats.routes_of(node).map(|route| disturb(route, Trouble::Partition, lasts))).await;
        }
        Fault::AgentKilled => stage.kill_an_agent.notify_one(),
        Fault::Upgrade => stage.upgrade(leader).await,
    }
}

/// Sets the bucket's size limit from the bytes that it holds. A bucket that is gone has none.
async fn limit_bucket(stage: &Stage, limit: fn(i64) -> i64) {
    let call = async |verb: &str, body: String| {
        let subject = format!("$JS.API.STREAM.{verb}.{}", stage.bucket.name().stream());
        let answer = stage.bucket.connection().client().request(subject, body.into()).await?;
        let answer: Value = serde_json::from_slice(&answer.payload)?;
        ensure!(answer["error"].is_null() || answer["error"]["code"] == 404, "{answer}");
        Ok(answer)
    };
    eventually("the bucket's limit is set", async || {
        let mut info = call("INFO", String::new()).await?;
        let Some(held) = info["state"]["bytes"].as_i64() else { return Ok(()) };
        info["config"]["max_bytes"] = limit(held).into();
        call("UPDATE", info["config"].to_string()).await.map(drop)
    })
    .await;
}

async fn send(signal: Signal, process: &Process, lasts: Duration) {
    match signal {
        Signal::Kill => process.kill(),
        Signal::Terminate => process.signal("TERM"),
        Signal::Pause => process.pause(),
    }
    sleep(lasts).await;
    if signal == Signal::Pause {
        process.resume();
    }
}

async fn disturb(proxy: &Proxy, trouble: Trouble, lasts: Duration) {
    match trouble {
        Trouble::Cut => proxy.cut(),
        Trouble::Delay => proxy.set_both(Flow::Delay(DELAY)),
        Trouble::Partition => proxy.set_both(Flow::Hold),
        Trouble::DropAcknowledgements => proxy.set(Direction::ToClient, Flow::Drop),
    }
    sleep(lasts).await;
    // TCP never leaves out part of a stream and carries on.
    if trouble == Trouble::DropAcknowledgements {
        proxy.cut();
    }
    proxy.heal();
}
