//! `contract` and `store` against real NATS servers, with no Kubernetes.

mod bucket;
mod device;
mod examples;
mod feed;
mod grants;
mod leaf;
mod nsc;
mod presence;
mod records;
mod scoped_key;
mod worker;

use std::time::Duration;

use async_nats::HeaderMap;
use serde_json::{Value, json};
use splitkey::contract::grants::{Grant, Role};
use splitkey::contract::{BucketName, Kind, RecordKey, Revision};
use splitkey::store::{Bucket, BucketSettings, ConnectOptions, Connection, Error, ErrorKind, Worker, WorkerEvent};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::harness::{DEADLINE, Nats, eventually_eq};

pub(crate) const SPEC: &str = "com_example_thermostat.berlin.lobby.spec";
pub(crate) const STATUS: &str = "com_example_thermostat.berlin.lobby.status";
pub(crate) const PASSWORD: &str = "correct-horse";

fn thermostat() -> Kind {
    Kind::split("com.example.thermostat", &["site", "device"]).unwrap()
}

pub(crate) fn lobby() -> RecordKey {
    thermostat().key(&["berlin", "lobby"]).unwrap()
}

pub(crate) fn grant(role: Role) -> Grant {
    Grant::new(role, BucketName::for_space("demo"), [thermostat()])
}

/// A server's `authorization` block: `admin`, who may do anything, and users with nothing but their grants.
pub(crate) fn authorization(users: &[(&str, Grant)]) -> String {
    let users = users.iter().map(|(name, grant)| {
        format!("{{\nuser: {name}\npassword: {PASSWORD}\n{}}}\n", grant.permissions().unwrap().to_conf())
    });
    format!(
        "authorization {{ users: [\n{{user: admin, password: {PASSWORD}}}\n{}] }}",
        users.collect::<Vec<_>>().concat()
    )
}

/// A starved machine must not turn a slow answer into a failure.
fn patient() -> ConnectOptions {
    ConnectOptions::new().connection_timeout(DEADLINE).request_timeout(Some(DEADLINE))
}

pub(crate) fn login(user: &str) -> ConnectOptions {
    patient().user_and_password(user.into(), PASSWORD.into())
}

pub(crate) async fn open(url: String, options: ConnectOptions, domain: Option<&str>) -> Bucket {
    Bucket::new(Connection::open(&[url], options, domain).await.unwrap(), BucketName::for_space("demo"))
}

pub(crate) async fn created(bucket: Bucket) -> Bucket {
    bucket.create(&BucketSettings::default()).await.unwrap();
    bucket
}

async fn server_with_bucket() -> (Nats, Bucket) {
    let nats = Nats::start().await;
    let bucket = created(open(nats.url(), patient(), None).await).await;
    (nats, bucket)
}

pub(crate) async fn revision_of(bucket: &Bucket, key: &str) -> Revision {
    bucket.read_entry(key).await.unwrap().map_or(Revision::NONE, |entry| entry.revision)
}

/// Writes over whatever the key holds.
pub(crate) async fn put(bucket: &Bucket, key: &str, value: impl std::fmt::Display) -> Revision {
    bucket.write_entry(key, revision_of(bucket, key).await, HeaderMap::new(), value.to_string().into()).await.unwrap()
}

pub(crate) async fn remove(bucket: &Bucket, key: &str) -> Revision {
    bucket.delete_entry(key, revision_of(bucket, key).await, HeaderMap::new()).await.unwrap()
}

/// Waits until the key holds `expected`, where null stands for no value.
pub(crate) async fn until_holds(bucket: &Bucket, key: &str, expected: Value) {
    eventually_eq(&format!("{key} is as expected"), expected, async || {
        let value = bucket.read_entry(key).await?.and_then(|entry| entry.value);
        Ok(value.map_or(Ok(Value::Null), |bytes| serde_json::from_slice(&bytes))?)
    })
    .await;
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("an outcome before the deadline")
}

fn failure<T: std::fmt::Debug>(result: Result<T, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

fn device(bucket: Bucket) -> Worker {
    Worker::for_record(bucket, thermostat(), &["berlin", "lobby"]).unwrap().with_heartbeat(Duration::from_millis(300))
}

/// A worker in the background that answers each spec with [`echo`].
struct Echo {
    events: mpsc::UnboundedReceiver<WorkerEvent>,
    _task: JoinSet<()>,
}

fn echo(spec: impl serde::Serialize, revision: Revision) -> Value {
    json!({"saw": spec, "observedSpecRevision": revision})
}

impl Echo {
    fn start(mut worker: Worker) -> Self {
        let ((sender, events), mut task) = (mpsc::unbounded_channel(), JoinSet::new());
        task.spawn(async move {
            loop {
                let event = worker.next().await.unwrap();
                if let WorkerEvent::Spec(spec) = &event {
                    worker.answer(spec, &json!({"saw": spec.parse::<Value>().unwrap()})).await.unwrap();
                }
                sender.send(event).unwrap();
            }
        });
        Self { events, _task: task }
    }

    /// The next spec's text, or `deleted`.
    async fn next_job(&mut self) -> String {
        loop {
            match soon(self.events.recv()).await.expect("a running worker") {
                WorkerEvent::Spec(spec) => return String::from_utf8(spec.bytes().to_vec()).unwrap(),
                WorkerEvent::Deleted(_) => return "deleted".to_owned(),
                WorkerEvent::Waiting(_) => {}
            }
        }
    }

    async fn until_waiting(&mut self) {
        let event = soon(self.events.recv()).await;
        assert!(matches!(event, Some(WorkerEvent::Waiting(_))), "{event:?}");
    }
}
