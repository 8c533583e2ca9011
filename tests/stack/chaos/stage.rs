//! The servers, the two operators, and the links between them.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{join_all, select_ok};
use kube::Api;
use splitkey::api::v1alpha1::Record;
use splitkey::contract::BucketName;
use splitkey::store::{Bucket, ConnectOptions, Connection};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::history::{Event, History};
use super::workload::KINDS;
use crate::harness::{Cluster, ClusterOptions, NatsCluster, Proxy, Role, eventually};

const SPACE: &str = "chaos";
/// The test's own requests give up soon, so that it sees as much as it can.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Stage {
    pub(super) operators: Vec<Role>,
    /// One for each operator.
    pub(super) api_links: Vec<Proxy>,
    /// One for each NATS node.
    pub(super) operator_links: Vec<Proxy>,
    pub(super) worker_links: Vec<Proxy>,
    pub(super) restart_workers: Notify,
    /// The test's own way in, past every proxy.
    pub(super) bucket: Bucket,
    pub(super) nats: NatsCluster,
    pub(super) cluster: Cluster,
}

pub(super) async fn open_bucket(urls: &[String], options: ConnectOptions) -> Bucket {
    let connection = Connection::open(urls, options.retry_on_initial_connect(), None).await.unwrap();
    Bucket::new(connection, BucketName::for_space(SPACE))
}

impl Stage {
    pub(super) async fn start() -> Self {
        let (cluster, nats) = tokio::join!(Cluster::start(ClusterOptions::default()), NatsCluster::start());
        let links = async || join_all(nats.nodes.iter().map(|node| Proxy::start(node.addr()))).await;
        let (operator_links, worker_links) = (links().await, links().await);
        let api_links = vec![Proxy::start(cluster.addr()).await, Proxy::start(cluster.addr()).await];

        let apply = async |kind: &str, name: &str, spec: &str| {
            let types = format!("apiVersion: splitkey.dev/v1alpha1, kind: {kind}");
            cluster.apply(&format!("{{{types}, metadata: {{name: {name}}}, spec: {{{spec}}}}}")).await;
        };
        let servers: Vec<_> = operator_links.iter().map(Proxy::nats_url).collect();
        // The history keeps each entry until the witness has read it.
        apply("Space", SPACE, &format!("nats: {{servers: {servers:?}}}, bucket: {{replicas: 3, history: 64}}")).await;
        for kind in KINDS {
            let spec = "qualifiers: [{name: device}, {name: slot}], writers: {spec: operator, status: agent}, \
                        readyWhen: {path: /state, in: [ready]}, failedWhen: {path: /state, in: [failed]}";
            apply("RecordKind", kind, spec).await;
        }

        let operator = |link: &Proxy| {
            let flags = ["--leader-elect", "--cluster-name=chaos", "--log-level=info,splitkey::operator=debug"];
            Role::builder("operator", &cluster.admin().via(link.addr())).args(flags).spawn()
        };
        let operators = api_links.iter().map(operator).collect();
        let bucket = open_bucket(&nats.urls(), ConnectOptions::new().request_timeout(Some(PATIENCE))).await;
        Self {
            operators,
            api_links,
            operator_links,
            worker_links,
            restart_workers: Notify::new(),
            bucket,
            nats,
            cluster,
        }
    }

    /// Renames the header that makes a write a compare-and-set, so that NATS ignores it.
    pub(super) fn unpin_operators(&self) {
        for link in &self.operator_links {
            link.rewrite(b"Nats-Expected-Last-Subject-Sequence", b"Nope-Expected-Last-Subject-Sequence");
        }
    }

    pub(super) fn records(&self) -> Api<Record> {
        Api::default_namespaced(self.cluster.client())
    }

    /// Which operator leads, once one does.
    pub(super) async fn leader(&self) -> usize {
        let leads = async |index: usize| -> Result<usize> {
            let metrics = timeout(PATIENCE, self.operators[index].get("/metrics")).await??;
            metrics.contains(r#"splitkey_leader{role="operator"} 1"#).then_some(index).context("it stands by")
        };
        eventually("an operator leads", async || Ok(select_ok([0, 1].map(|index| Box::pin(leads(index)))).await?.0))
            .await
    }

    /// Does a kubelet's job. An operator may end by a signal or by losing its Lease, and in no other way.
    pub(super) async fn restart_operators(&self, history: &History) -> ! {
        loop {
            for operator in &self.operators {
                let Some(status) = operator.exit_status() else { continue };
                let logs = operator.logs();
                let last_words = logs.lines().next_back().unwrap_or_default();
                if status.code().is_some_and(|code| code != 0) && !last_words.contains("was lost") {
                    history.push(Event::Crashed(format!("an operator ended with {status}: {last_words}")));
                }
                operator.respawn();
            }
            sleep(Duration::from_millis(250)).await;
        }
    }
}
