use splitkey::store::{Answered, Spec};

use super::*;
use crate::harness::{Proxy, eventually, scratch_dir};

pub(super) async fn next_spec(worker: &mut Worker) -> Spec {
    loop {
        match soon(worker.next()).await.unwrap() {
            WorkerEvent::Spec(spec) => return spec,
            WorkerEvent::Waiting(_) => {}
            deleted @ WorkerEvent::Deleted(_) => panic!("{deleted:?}"),
        }
    }
}

#[tokio::test]
async fn a_worker_waits_for_its_bucket_then_answers_changes_and_clears_up_after_a_deletion() {
    let nats = Nats::start().await;
    let bucket = open(nats.url(), patient(), None).await;
    let mut worker = Echo::start(Worker::for_kind(bucket.clone(), thermostat()).unwrap());
    worker.until_waiting().await;

    let bucket = created(bucket).await;
    put(&bucket, "com_example_thermostat.berlin.not=an=id.spec", 0).await;
    for value in [1, 2] {
        let revision = put(&bucket, SPEC, value).await;
        assert_eq!(worker.next_job().await, value.to_string());
        until_holds(&bucket, STATUS, echo(value, revision)).await;
    }
    let tombstone = remove(&bucket, SPEC).await;
    assert_eq!(worker.next_job().await, "deleted");
    until_holds(&bucket, STATUS, Value::Null).await;

    let revived = put(&bucket, SPEC, 3).await;
    assert_eq!(revived.get(), tombstone.get() + 2);
    until_holds(&bucket, STATUS, echo(3, revived)).await;
}

#[tokio::test]
async fn a_restarted_worker_gets_its_spec_again_and_writes_nothing_new() {
    let (_nats, bucket) = server_with_bucket().await;
    let revision = put(&bucket, SPEC, 1).await;
    let answered = put(&bucket, STATUS, echo(1, revision)).await;
    assert_eq!(Echo::start(device(bucket.clone())).next_job().await, "1");
    assert_eq!(bucket.poll(answered).await, Ok(vec![]));
}

#[tokio::test]
async fn a_worker_learns_of_a_deletion_that_happened_while_it_was_down() {
    let (_nats, bucket) = server_with_bucket().await;
    put(&bucket, STATUS, echo(1, put(&bucket, SPEC, 1).await)).await;
    remove(&bucket, SPEC).await;
    let mut worker = Echo::start(device(bucket.clone()));
    assert_eq!(worker.next_job().await, "deleted");
    until_holds(&bucket, STATUS, Value::Null).await;
}

#[tokio::test]
async fn a_replaced_bucket_is_answered_again_and_is_no_deletion() {
    let (nats, bucket) = server_with_bucket().await;
    let mut worker = Echo::start(device(bucket.clone()));
    let first = put(&bucket, SPEC, 1).await;
    assert_eq!(worker.next_job().await, "1");

    // The same spec at the same revision needs no work, only its answer.
    nats.restart_empty().await;
    eventually("the bucket is back", async || Ok(bucket.create(&BucketSettings::default()).await?)).await;
    assert_eq!(put(&bucket, SPEC, 1).await, first);
    until_holds(&bucket, STATUS, echo(1, first)).await;

    // Here the link stays up, and the revision is used again for something else.
    bucket.destroy().await.unwrap();
    let bucket = created(bucket).await;
    assert_eq!(put(&bucket, SPEC, 2).await, first);
    assert_eq!(worker.next_job().await, "2");
    until_holds(&bucket, STATUS, echo(2, first)).await;
}

#[tokio::test]
async fn an_answer_that_loses_a_race_or_finds_the_link_down_is_written_later() {
    let (nats, bucket) = server_with_bucket().await;
    let proxy = Proxy::start(nats.addr());
    let mut worker = device(open(proxy.nats_url(), patient(), None).await);
    let revision = put(&bucket, SPEC, 1).await;
    let spec = next_spec(&mut worker).await;

    put(&bucket, STATUS, "someone else's").await;
    for attempt in ["raced", "offline"] {
        if attempt == "offline" {
            proxy.cut();
        }
        assert_eq!(worker.answer(&spec, &json!({"saw": attempt})).await, Ok(Answered::Queued));
        proxy.heal();
        let stored = eventually_eq("it is stored", echo(attempt, revision), async || {
            Ok(serde_json::from_slice::<Value>(&bucket.read_entry(STATUS).await?.unwrap().value.unwrap())?)
        });
        tokio::select! {
            spec = next_spec(&mut worker) => panic!("{spec:?} was handed over again"),
            () = stored => {}
        }
    }
}

#[tokio::test]
async fn a_bad_or_late_answer_is_not_written_and_does_no_harm() {
    let (_nats, bucket) = server_with_bucket().await;
    let mut worker = device(bucket.clone()).with_heartbeat(DEADLINE);
    put(&bucket, SPEC, 1).await;
    let old = next_spec(&mut worker).await;
    assert_eq!(failure(worker.answer(&old, &"ready").await), ErrorKind::Invalid);
    assert_eq!(failure(worker.answer(&old, &json!({"saw": "1".repeat(1 << 20)})).await), ErrorKind::TooLarge);

    let revision = put(&bucket, SPEC, 2).await;
    let new = next_spec(&mut worker).await;
    assert_eq!(worker.answer(&old, &json!({})).await, Ok(Answered::Superseded));
    assert_eq!(bucket.read_entry(STATUS).await, Ok(None));
    for progress in ["working", "done"] {
        assert_eq!(worker.answer(&new, &echo(progress, Revision::NONE)).await, Ok(Answered::Stored));
        until_holds(&bucket, STATUS, echo(progress, revision)).await;
    }
}

#[tokio::test]
async fn a_device_that_boots_offline_has_its_last_spec_until_that_is_deleted() {
    let (nats, bucket) = server_with_bucket().await;
    let (proxy, disk) = (Proxy::start(nats.addr()), scratch_dir("device"));
    let boot = async || {
        let bucket = open(proxy.nats_url(), patient().retry_on_initial_connect(), None).await;
        Echo::start(device(bucket).remember_in(&disk).unwrap())
    };
    let files = || std::fs::read_dir(&disk).unwrap().count();
    put(&bucket, SPEC, 1).await;
    assert_eq!(boot().await.next_job().await, "1");

    proxy.cut();
    remove(&bucket, SPEC).await;
    remove(&bucket, STATUS).await;
    let future =
        json!({"version": 2, "bucket": bucket.name().as_str(), "key": lobby().base(), "revision": 9, "value": "9"});
    std::fs::write(disk.join("future.spec"), future.to_string()).unwrap();
    std::fs::write(disk.join("damaged.spec"), "{").unwrap();
    let mut offline = boot().await;
    assert_eq!((offline.next_job().await, files()), ("1".to_owned(), 3));

    proxy.heal();
    assert_eq!(offline.next_job().await, "deleted");
    eventually_eq("the spec is forgotten", 2, async || Ok(files())).await;
}
