//! Inflicts faults, and heals them.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::history::{Event, History};
use super::schedule::{Fault, Link, Planned, Signal, Trouble};
use super::stage::Stage;
use super::workload;
use crate::harness::{Direction, Flow, Process, Proxy, eventually};

/// Each way.
const DELAY: Duration = Duration::from_millis(300);
/// Long enough for the workload to cause some writes.
const LAST_WORDS: Duration = Duration::from_secs(2);
const FIRST_WRITE: &[u8; 20] = b"Subject-Sequence: 0\r";
const SPOILED: &[u8; 20] = b"Subject-Sequence: x\r";

/// Returns once every fault of the burst is healed, which is before anything has recovered from it.
pub(super) async fn inflict(burst: &[Planned], stage: &Stage, history: &History) {
    let leader = stage.leader().await;
    let strike = async |&Planned { fault, after, lasts }: &Planned| {
        sleep(after).await;
        history.push(Event::Began(fault));
        strike(fault, lasts, stage, leader).await;
        history.push(Event::Healed(fault));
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
                drop(workload::overtake(stage).await);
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
            let proxies = match link {
                Link::OperatorsToNats => &stage.operator_links[..],
                Link::WorkersToNats => &stage.worker_links[..],
                Link::LeaderToApiServer => &stage.api_links[leader..=leader],
            };
            join_all(proxies.iter().map(|proxy| disturb(proxy, trouble, lasts))).await;
        }
    }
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
