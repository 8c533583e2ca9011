//! Each role with exactly its own permissions loaded.

use futures::future::join_all;
use splitkey::store::Records;

use super::feed::{fill, snapshot};
use super::*;
use crate::harness::NatsOptions;

const OTHER_STATUS: &str = "com_example_thermostat.berlin.attic.status";

/// The clients' own timeout is the test's whole deadline, so an error that took that way would not be this one.
#[track_caller]
pub(super) fn assert_denied<T: std::fmt::Debug>(result: Result<T, Error>, subject: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{error}");
    assert!(error.to_string().contains(subject), "{error}");
}

pub(super) async fn try_create(bucket: &Bucket, key: &str) -> Result<Revision, Error> {
    bucket.write_entry(key, Revision::NONE, HeaderMap::new(), "{}".into()).await
}

/// A server that knows one user for each grant, and a connection for each.
async fn users<const N: usize>(domain: Option<&str>, grants: [Grant; N]) -> (Nats, [Bucket; N]) {
    let names: Vec<_> = (0..N).map(|n| format!("user{n}")).collect();
    let grants = names.iter().zip(grants).map(|(name, grant)| {
        let grant = grant.with_inbox_prefix(format!("_INBOX_{name}"));
        (name.as_str(), domain.into_iter().fold(grant, Grant::in_domain))
    });
    let config = authorization(&grants.collect::<Vec<_>>());
    let nats = Nats::start_with(NatsOptions { config, domain: domain.map(str::to_owned), old: false }).await;
    let connect = |name| open(nats.url(), login(name).custom_inbox_prefix(format!("_INBOX_{name}")), domain);
    let buckets = join_all(names.iter().map(String::as_str).map(connect)).await;
    (nats, buckets.try_into().unwrap())
}

#[tokio::test]
async fn operator_and_device_do_their_jobs_and_the_broker_keeps_each_to_its_half() {
    for domain in [None, Some("hub")] {
        let grants = [grant(Role::SpecWriter).managing_bucket(), grant(Role::Worker).for_key(lobby())];
        let (nats, [operator, lobby_device]) = users(domain, grants).await;
        let operator = created(operator).await;
        operator.reconfigure(1, 2).await.unwrap();
        let _worker = Echo::start(device(lobby_device.clone()));
        until_holds(&operator, STATUS, echo(1, put(&operator, SPEC, 1).await)).await;
        assert_eq!(snapshot(&mut operator.feed(">").await.unwrap()).await.unwrap(), [SPEC, STATUS]);
        remove(&operator, SPEC).await;
        until_holds(&operator, STATUS, Value::Null).await;
        assert!(!nats.logs().contains("Violation"), "{}", nats.logs());

        assert_denied(try_create(&operator, STATUS).await, STATUS);
        assert_denied(try_create(&operator, "com_example_door.3.spec").await, "com_example_door.3.spec");
        assert_denied(try_create(&lobby_device, SPEC).await, SPEC);
        assert_denied(try_create(&lobby_device, OTHER_STATUS).await, OTHER_STATUS);
        assert_denied(lobby_device.read_entry(SPEC).await, "STREAM.MSG.GET");
        assert_denied(lobby_device.feed("com_example_thermostat.berlin.*.*").await, "CONSUMER.CREATE");
        assert_denied(lobby_device.destroy().await, "STREAM.DELETE");
        operator.destroy().await.unwrap();
    }
}

#[tokio::test]
async fn a_status_writer_and_a_polling_operator_need_no_consumer() {
    let grants = [grant(Role::SpecWriter).polling(), grant(Role::StatusWriter)];
    let (nats, [operator, status_writer]) = users(None, grants).await;
    assert_denied(operator.create(&BucketSettings::default()).await, "STREAM.CREATE");
    created(open(nats.url(), login("admin"), None).await).await;

    put(&status_writer, STATUS, echo(1, put(&operator, SPEC, 1).await)).await;
    remove(&status_writer, STATUS).await;
    assert_eq!(operator.info().await, status_writer.info().await);
    assert_eq!(operator.poll(Revision::NONE).await.unwrap().len(), 2);
    assert_denied(operator.feed(">").await, "CONSUMER.CREATE");
    assert_denied(try_create(&status_writer, SPEC).await, SPEC);
}

#[tokio::test]
async fn a_reader_reads_and_watches_its_kind_and_nothing_else() {
    let (nats, [reader]) = users(None, [grant(Role::Reader)]).await;
    let admin = created(open(nats.url(), login("admin"), None).await).await;
    put(&admin, STATUS, echo(1, put(&admin, SPEC, 1).await)).await;

    let records = Records::new(reader.clone(), thermostat());
    let read = records.read(&lobby()).await.unwrap();
    assert_eq!(read.as_ref().unwrap().status.as_ref().unwrap().value["saw"], 1);
    assert_eq!(soon(records.watch(&lobby()).await.unwrap().next()).await, Ok(read));

    assert_denied(reader.feed(">").await, "CONSUMER.CREATE");
    assert_denied(reader.read_entry("govern.manager").await, "STREAM.MSG.GET");
    assert_denied(try_create(&reader, OTHER_STATUS).await, OTHER_STATUS);
}

#[tokio::test]
async fn the_grants_carry_more_data_than_one_window_of_flow_control() {
    let grants = [grant(Role::SpecWriter).managing_bucket(), grant(Role::Worker), grant(Role::Worker).for_key(lobby())];
    let (nats, [operator, whole_kind, lobby_device]) = users(Some("hub"), grants).await;
    let operator = created(operator).await;
    fill(&operator, 60, 100_000).await;
    assert_eq!(snapshot(&mut operator.feed(">").await.unwrap()).await.unwrap().len(), 60);

    let mut worker = Worker::for_kind(whole_kind, thermostat()).unwrap();
    let WorkerEvent::Spec(spec) = soon(worker.next()).await.unwrap() else { panic!("no spec") };
    worker.answer(&spec, &json!({})).await.unwrap();

    let mut feed = lobby_device.record_feed(&lobby()).await.unwrap();
    snapshot(&mut feed).await.unwrap();
    for _ in 0..8 {
        put(&operator, SPEC, "1".repeat(500_000)).await;
        soon(feed.next()).await.unwrap();
    }
    assert!(!nats.logs().contains("Violation"), "{}", nats.logs());

    // A feed that wants flow control without the right to it says so, and does not hang.
    let mut feed = lobby_device.feed(&lobby().pattern()).await.unwrap();
    let error = loop {
        match soon(feed.next()).await {
            Ok(_) => put(&operator, SPEC, "1".repeat(500_000)).await,
            denied => break denied,
        };
    };
    assert_denied(error, "$JS.FC.");
}

#[tokio::test]
async fn every_one_of_a_burst_of_denied_writes_is_told_so() {
    let (_nats, [reader]) = users(None, [grant(Role::Reader)]).await;
    let keys: Vec<_> = (0..1000).map(|n| format!("k{n}.spec")).collect();
    for (key, outcome) in keys.iter().zip(join_all(keys.iter().map(|key| try_create(&reader, key))).await) {
        assert_denied(outcome, key);
    }
}

#[tokio::test]
async fn a_client_with_the_wrong_inbox_prefix_is_told_so_each_time() {
    let (nats, _) = users(None, [grant(Role::SpecWriter)]).await;
    let bucket = open(nats.url(), login("user0"), None).await;
    for _ in 0..2 {
        assert_denied(bucket.info().await, "subscribe to _INBOX.>");
    }
    assert_denied(soon(device(bucket).next()).await, "subscribe to _INBOX.>");
}

#[tokio::test]
async fn the_server_takes_the_json_form_too() {
    let permissions = grant(Role::SpecWriter).managing_bucket().permissions().unwrap().to_json();
    let users = json!({"users": [{"user": "operator", "password": PASSWORD, "permissions": permissions}]});
    let nats = Nats::with_config(&format!("authorization: {users:#}")).await;
    let operator = created(open(nats.url(), login("operator"), None).await).await;
    put(&operator, SPEC, 1).await;
    assert_denied(try_create(&operator, STATUS).await, STATUS);
}
