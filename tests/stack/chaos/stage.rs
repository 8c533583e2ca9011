//! The servers, the two operators, and the links between them.

use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::select_ok;
use kube::Api;
use parking_lot::Mutex;
use serde_json::{Value, json};
use splitkey::api::v1alpha1::Record;
use splitkey::contract::BucketName;
use splitkey::store::{Bucket, ConnectOptions, Connection};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::log::{Log, StageEvent};
use crate::fixture::{Site, merged};
use crate::harness::{
    Cluster, ClusterOptions, Cmd, NatsCluster, Proxy, Role, RoleBuilder, eventually, repo_path, scratch_dir, unique,
};

pub(super) const SPACE: &str = "chaos";
/// The test's own requests give up soon, so that it sees as much as it can.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Stage {
    pub(super) operators: Vec<Role>,
    /// One for each operator.
    pub(super) api_links: Vec<Proxy>,
    /// One for each NATS node.
    pub(super) operator_links: Vec<Proxy>,
    /// The same for each device.
    pub(super) worker_links: Vec<Vec<Proxy>>,
    /// The faults that the workload carries out.
    pub(super) restart_workers: Notify,
    pub(super) kill_an_agent: Notify,
    pub(super) writes_are_held: Notify,
    /// A link to the operators' binary, which an upgrade replaces.
    program: PathBuf,
    /// Holds `etcd`, and each NATS node's store under its number.
    backup: Mutex<PathBuf>,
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
    /// With `release`, the path of the last release's binary, it starts with that and with its CRDs.
    pub(super) async fn start(devices: usize, release: Option<String>) -> Self {
        let options = ClusterOptions { without_crds: release.is_some(), ..ClusterOptions::default() };
        let (cluster, nats) = tokio::join!(Cluster::start(options), NatsCluster::with_proxied_routes());
        let links = || nats.nodes.iter().map(|node| Proxy::start(node.addr())).collect::<Vec<_>>();
        let (operator_links, worker_links) = (links(), (0..devices).map(|_| links()).collect::<Vec<_>>());
        let api_links = vec![Proxy::start(cluster.addr()), Proxy::start(cluster.addr())];

        if release.is_some() {
            cluster.install_crds_of("tests/data/release-0.1.0/crds").await;
        }
        let program = scratch_dir("bin").join("splitkey");
        symlink(release.as_deref().unwrap_or(env!("CARGO_BIN_EXE_splitkey")), &program).unwrap();
        let operator = |link: &Proxy| {
            let flags =
                ["operator", "--leader-elect", "--cluster-name=chaos", "--log-level=info,splitkey::operator=debug"];
            RoleBuilder::new(Cmd::new(&program).args(flags), &cluster.admin().via(link.addr())).spawn()
        };
        Self {
            operators: api_links.iter().map(operator).collect(),
            api_links,
            operator_links,
            worker_links,
            restart_workers: Notify::new(),
            kill_an_agent: Notify::new(),
            writes_are_held: Notify::new(),
            program,
            backup: Mutex::default(),
            bucket: open_bucket(&nats.urls(), ConnectOptions::new().request_timeout(Some(PATIENCE))).await,
            nats,
            cluster,
        }
    }

    pub(super) async fn apply_space(&self, changes: Value) {
        let servers: Vec<_> = self.operator_links.iter().map(Proxy::nats_url).collect();
        // The history keeps each entry until the witness has read it.
        let spec = json!({"nats": {"servers": servers}, "bucket": {"replicas": 3, "history": 64}});
        self.cluster.apply(&Site::manifest("Space", SPACE, &merged(spec, &changes)).to_string()).await;
    }

    pub(super) async fn apply_kind(&self, name: &str, qualifiers: &[&str]) {
        let spec = json!({
            "qualifiers": qualifiers.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "writers": {"spec": "operator", "status": "agent"},
            "readyWhen": {"path": "/state", "in": ["ready"]},
            "failedWhen": {"path": "/state", "in": ["failed"], "messagePath": "/error"},
        });
        self.cluster.apply(&Site::manifest("RecordKind", name, &spec).to_string()).await;
    }

    /// Copies etcd's data and NATS's, as a snapshot of their disks would.
    pub(super) async fn back_up(&self) {
        let (backup, servers) = (scratch_dir("backup"), || self.nats.nodes.iter());
        fs::rename(self.cluster.live_snapshot().await, backup.join("etcd")).unwrap();
        servers().for_each(|server| server.pause());
        for (number, node) in self.nats.nodes.iter().enumerate() {
            copy(&node.store_dir(), &backup.join(number.to_string())).await;
        }
        servers().for_each(|server| server.resume());
        fs::remove_dir_all(std::mem::replace(&mut *self.backup.lock(), backup)).ok();
    }

    pub(super) async fn restore_etcd(&self) {
        let (backup, snapshot) = (self.backup.lock().join("etcd"), scratch_dir("snapshot").join("etcd"));
        copy(&backup, &snapshot).await;
        self.cluster.restore(&snapshot).await;
    }

    pub(super) async fn restore_nats(&self) {
        let backup = self.backup.lock().clone();
        self.nats.nodes.iter().for_each(|node| node.kill());
        for (number, node) in self.nats.nodes.iter().enumerate() {
            fs::remove_dir_all(node.store_dir()).unwrap();
            copy(&backup.join(number.to_string()), &node.store_dir()).await;
        }
        self.nats.nodes.iter().for_each(|node| node.respawn());
    }

    /// Does what `helm upgrade` does. Each CRD's schema changes, which makes the API server end its watches.
    pub(super) async fn upgrade(&self, leader: usize) {
        for file in fs::read_dir(repo_path("crds")).unwrap() {
            let mut crd: Value = serde_saphyr::from_str(&fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = unique("upgrade").into();
            self.cluster.apply(&crd.to_string()).await;
        }
        self.cluster.wait_for_crds().await;
        fs::remove_file(&self.program).unwrap();
        symlink(env!("CARGO_BIN_EXE_splitkey"), &self.program).unwrap();
        for operator in [&self.operators[1 - leader], &self.operators[leader]] {
            let before = operator.pid();
            operator.signal("TERM");
            eventually("a new operator runs", async || (operator.pid() != before).then_some(()).context("not yet"))
                .await;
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
    pub(super) async fn restart_operators<Event: Clone + Debug + From<StageEvent>>(&self, history: &Log<Event>) -> ! {
        loop {
            for operator in &self.operators {
                let Some(status) = operator.exit_status() else { continue };
                let logs = operator.logs();
                let last_words = logs.lines().next_back().unwrap_or_default();
                if status.code().is_some_and(|code| code != 0) && !last_words.contains("was lost") {
                    history.push(StageEvent::Crashed(format!("an operator ended with {status}: {last_words}")));
                }
                operator.respawn();
            }
            sleep(Duration::from_millis(250)).await;
        }
    }
}

async fn copy(from: &Path, to: &Path) {
    Cmd::new("cp").args(["-R", "--sparse=always"]).args([from, to]).run().await;
}
