//! The pings that workers send, as the operator's NATS user hears them.

use async_nats::Subscriber;
use futures::StreamExt;
use splitkey::contract::KeyPrefix;

use super::grants::{assert_denied, try_create};
use super::worker::next_spec;
use super::*;
use crate::harness::{HubAndLeaf, consistently, eventually};

const HOUR: Duration = Duration::from_hours(1);
const SECOND: Duration = Duration::from_secs(1);

pub(super) struct Pings(Subscriber);

impl Pings {
    pub(super) async fn listen(bucket: &Bucket) -> Self {
        let pings = bucket.connection().client().subscribe("splitkey.alive.cotal_records_demo.>").await.unwrap();
        // The server has the subscription once it has answered a later request.
        bucket.info().await.unwrap();
        Self(pings)
    }

    /// The next ping's key or prefix, and its payload.
    pub(super) async fn next(&mut self) -> (String, Value) {
        let ping = soon(self.0.next()).await.unwrap();
        let key = ping.subject.strip_prefix("splitkey.alive.cotal_records_demo.").unwrap();
        (key.to_owned(), serde_json::from_slice(&ping.payload).unwrap())
    }

    async fn is_silent_for(&mut self, period: Duration) -> bool {
        tokio::time::timeout(period, self.0.next()).await.is_err()
    }
}

fn berlin() -> KeyPrefix {
    KeyPrefix::new(&thermostat(), &["berlin"]).unwrap()
}

#[tokio::test]
async fn each_worker_pings_at_once_for_its_key_prefix_or_kind_with_its_own_grants() {
    let users = [
        ("operator", grant(Role::SpecWriter).managing_bucket()),
        ("lobby", grant(Role::Worker).for_key(lobby())),
        ("berlin", grant(Role::Worker).for_prefix(berlin())),
        ("service", grant(Role::Worker)),
    ];
    let nats = Nats::with_config(&authorization(&users)).await;
    let as_user = async |user| open(nats.url(), login(user), None).await;
    let mut pings = Pings::listen(&created(as_user("operator").await).await).await;
    let workers = [
        (Ok(device(as_user("lobby").await)), "com_example_thermostat.berlin.lobby"),
        (Ok(device(as_user("berlin").await)), "com_example_thermostat.berlin.lobby"),
        (Worker::for_prefix(as_user("berlin").await, thermostat(), &["berlin"]), "com_example_thermostat.berlin"),
        (Worker::for_prefix(as_user("service").await, thermostat(), &["paris"]), "com_example_thermostat.paris"),
        (Worker::for_kind(as_user("service").await, thermostat()), "com_example_thermostat"),
    ];
    for (worker, key) in workers {
        let _worker = Echo::start(worker.unwrap().with_heartbeat(DEADLINE).with_presence(2 * HOUR));
        assert_eq!(pings.next().await, (key.to_owned(), json!({"every": 3600})));
    }
    assert!(!nats.logs().contains("Violation"), "{}", nats.logs());
}

#[tokio::test]
async fn pings_go_on_while_the_program_is_busy_and_stop_while_the_watch_is_broken() {
    let (_nats, bucket) = server_with_bucket().await;
    let mut pings = Pings::listen(&bucket).await;
    let mut worker = device(bucket.clone()).with_heartbeat(2 * SECOND).with_presence(SECOND);
    put(&bucket, SPEC, 1).await;
    next_spec(&mut worker).await;

    // Nothing calls `next` from here on, and the changes wait for it.
    put(&bucket, SPEC, 2).await;
    put(&bucket, SPEC, 3).await;
    for _ in 0..3 {
        assert_eq!(pings.next().await.1, json!({"every": 1}));
    }
    assert_eq!(next_spec(&mut worker).await.bytes(), b"3");

    bucket.destroy().await.unwrap();
    soon(async { while !pings.is_silent_for(3 * SECOND).await {} }).await;
    let mut worker = Echo::start(worker);
    worker.until_waiting().await;
    assert!(pings.is_silent_for(2 * SECOND).await);
    let _bucket = created(bucket).await;
    pings.next().await;

    drop(worker);
    soon(async { while !pings.is_silent_for(2 * SECOND).await {} }).await;
}

#[tokio::test]
async fn a_worker_whose_grants_lack_presence_logs_that_once_and_answers_as_ever() {
    let users = authorization(&[("lobby", grant(Role::Worker).for_key(lobby()))]);
    let without_presence: Vec<_> = users.lines().filter(|line| !line.contains("splitkey.alive")).collect();
    let nats = Nats::with_config(&without_presence.join("\n")).await;
    let admin = created(open(nats.url(), login("admin"), None).await).await;
    let log = crate::harness::scratch_dir("worker").join("log");
    let logger = tracing_subscriber::fmt().with_writer(std::fs::File::create(&log).unwrap()).finish();
    let _logging = tracing::subscriber::set_default(logger);
    let warnings = || std::fs::read_to_string(&log).unwrap().matches("presence is not reported").count();
    let denials = || nats.logs().matches("Publish Violation").count();

    let worker = device(open(nats.url(), login("lobby"), None).await).with_heartbeat(DEADLINE).with_presence(SECOND);
    let _worker = Echo::start(worker);
    eventually_eq("the denial is logged", 1, async || Ok(warnings())).await;
    until_holds(&admin, STATUS, echo(1, put(&admin, SPEC, 1).await)).await;

    // A new link tries again.
    let before = denials();
    nats.restart().await;
    eventually_eq("another ping is denied", true, async || Ok(denials() > before)).await;
    consistently("the denial is logged once", SECOND, async || {
        anyhow::ensure!(warnings() == 1);
        Ok(())
    })
    .await;

    let mut pings = Pings::listen(&open(nats.url(), login("admin"), None).await).await;
    nats.reload(&users).await;
    assert_eq!(pings.next().await.0, lobby().base());
}

#[tokio::test]
async fn a_gateway_serves_its_prefix_from_behind_a_leaf_node_and_its_pings_reach_the_hub() {
    let of_berlin = grant(Role::Worker).for_prefix(berlin()).in_domain("hub").with_inbox_prefix("_INBOX_berlin");
    let of_the_lobby = grant(Role::Worker).for_key(lobby()).in_domain("hub").with_inbox_prefix("_INBOX_berlin.lobby");
    let servers = HubAndLeaf::with_config(
        &authorization(&[("berlin", of_berlin.clone()), ("operator", grant(Role::SpecWriter).managing_bucket())]),
        &authorization(&[("gateway", of_berlin), ("lobby", of_the_lobby)]),
        Some(&format!("berlin:{PASSWORD}")),
    )
    .await;
    let operator = created(open(servers.hub.url(), login("operator"), None).await).await;
    let mut pings = Pings::listen(&operator).await;
    let in_shop = async |user, inbox| {
        let options = login(user).custom_inbox_prefix(inbox).request_timeout(Some(10 * SECOND));
        open(servers.leaf.url(), options, Some("hub")).await
    };

    let lobby_device = Echo::start(device(in_shop("lobby", "_INBOX_berlin.lobby").await).with_presence(SECOND));
    assert_eq!(pings.next().await.0, lobby().base());
    drop(lobby_device);

    let bucket = in_shop("gateway", "_INBOX_berlin").await;
    let gateway = Worker::for_prefix(bucket.clone(), thermostat(), &["berlin"]).unwrap();
    let _gateway = Echo::start(gateway.with_presence(SECOND));
    eventually_eq("the gateway is heard", berlin().as_str(), async || Ok(pings.next().await.0)).await;
    let key = |place: &str, part: &str| format!("com_example_thermostat.{place}.{part}");
    put(&operator, &key("paris.lobby", "spec"), 0).await;
    for place in ["berlin.lobby", "berlin.attic"] {
        until_holds(&operator, &key(place, "status"), echo(1, put(&operator, &key(place, "spec"), 1).await)).await;
    }
    assert_eq!(operator.read_entry(&key("paris.lobby", "status")).await, Ok(None));
    assert!(!servers.leaf.logs().contains("Violation"), "{}", servers.leaf.logs());

    assert_denied(try_create(&bucket, &key("paris.lobby", "status")).await, "paris.lobby.status");
    assert_denied(bucket.feed(&thermostat().pattern()).await, "CONSUMER.CREATE");
    let for_paris = "splitkey.alive.cotal_records_demo.com_example_thermostat.paris";
    bucket.connection().client().publish(for_paris, "{}".into()).await.unwrap();
    eventually("the ping is denied", async || {
        anyhow::ensure!(servers.leaf.logs().contains(for_paris));
        Ok(())
    })
    .await;
}
