use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use splitkey::contract::{Form, Merged, Part, WriteRule, policy_key};
use splitkey::store::{KeyState, RecordWatch, Records};

use super::*;

fn answer(revision: Revision) -> Value {
    json!({"observedSpecRevision": revision})
}

fn hasty(bucket: &Bucket) -> Records {
    Records::new(bucket.clone(), thermostat()).with_deadline(Duration::from_millis(100))
}

/// The spec's revision, the revision that the status answers, and whether that is stale.
fn gist(record: &Merged) -> (Revision, Option<Revision>, bool) {
    (record.spec.revision, record.status.as_ref().map(|status| status.observed_spec_revision), record.stale_projection)
}

async fn next(watch: &mut RecordWatch) -> (Revision, Option<Revision>, bool) {
    gist(&soon(watch.next()).await.unwrap().expect("a view"))
}

#[tokio::test]
async fn each_write_rule_allows_only_its_own_writes() {
    use ErrorKind::{Conflict, FailedPrecondition, Invalid};
    let (_nats, bucket) = server_with_bucket().await;
    let rules = [
        (WriteRule::CreateOnly, [Some(Invalid), Some(Invalid), Some(Invalid)]),
        (WriteRule::CreateThenDelete, [Some(Invalid), None, Some(Invalid)]),
        (WriteRule::NeverDeleted, [None, Some(Invalid), None]),
        (WriteRule::Deletable, [None, None, Some(FailedPrecondition)]),
        (WriteRule::Revivable, [None, None, None]),
    ];
    for (rule, expected) in rules {
        let records = Records::new(bucket.clone(), thermostat().with_write_rule(rule));
        let key = records.kind().key(&["rules", &format!("{rule:?}")]).unwrap();
        let at = async || revision_of(&bucket, &key.spec()).await;
        records.create(&key, Part::Spec, &1).await.unwrap();
        let updated = records.update(&key, Part::Spec, at().await, &2).await;
        let deleted = records.delete(&key, Part::Spec, at().await).await;
        assert_eq!(failure(records.create(&key, Part::Spec, &3).await), Conflict, "{rule:?}");
        let updated_again = records.update(&key, Part::Spec, at().await, &4).await;
        assert_eq!([updated, deleted, updated_again].map(|done| done.err().map(|e| e.kind())), expected, "{rule:?}");
    }
}

#[tokio::test]
async fn a_wrong_call_is_refused_before_anything_is_written() {
    let (_nats, bucket) = server_with_bucket().await;
    let records = hasty(&bucket);
    let foreign = Kind::split("com.example.door", &["floor"]).unwrap().key(&["3"]).unwrap();
    let calls = [
        records.create(&lobby(), Part::Status, &json!({"state": "ready"})).await,
        records.create(&lobby(), Part::Atomic, &1).await,
        records.create(&foreign, Part::Spec, &1).await,
        records.update(&lobby(), Part::Spec, Revision::NONE, &1).await,
    ];
    assert_eq!(calls.map(failure), [ErrorKind::Invalid; 4]);
    assert_eq!(bucket.poll(Revision::NONE).await, Ok(vec![]));
}

#[tokio::test]
async fn a_tombstone_is_absence_to_an_ordinary_read_but_not_to_a_leader_read() {
    let (_nats, bucket) = server_with_bucket().await;
    let kind = Kind::third_party("com.example.flag", Form::Atomic, []).unwrap();
    let key = kind.key(&[""; 0]).unwrap();
    let revivable = Records::new(bucket.clone(), kind.clone());
    let closing = Records::new(bucket, kind.with_write_rule(WriteRule::Deletable));
    assert_eq!(closing.read_from_leader(&key, Part::Atomic).await, Ok(KeyState::Absent));

    let revision = closing.create(&key, Part::Atomic, &i64::MAX).await.unwrap();
    let stored = closing.read_atomic(&key).await.unwrap().unwrap();
    assert_eq!((stored.value, stored.revision), (json!(i64::MAX), revision));

    let tombstone = closing.delete(&key, Part::Atomic, revision).await.unwrap();
    assert_eq!(closing.read_atomic(&key).await, Ok(None));
    assert_eq!(failure(closing.read_from_leader(&key, Part::Atomic).await), ErrorKind::FailedPrecondition);
    assert_eq!(revivable.read_from_leader(&key, Part::Atomic).await, Ok(KeyState::Deleted(tombstone)));
}

#[tokio::test]
async fn a_policy_is_stored_once_under_its_digest_and_verified_when_read() {
    let (_nats, bucket) = server_with_bucket().await;
    let (policies, policy) = (Records::new(bucket.clone(), Kind::policy()), json!({"capacity": 8}));
    let key = policy_key("com.acme.deploy", &policy).unwrap();
    assert_eq!(failure(policies.create(&key, Part::Atomic, &json!({"capacity": 9})).await), ErrorKind::Invalid);
    let first = policies.create(&key, Part::Atomic, &policy).await.unwrap();
    assert_eq!(policies.create(&key, Part::Atomic, &policy).await, Ok(first));

    put(&bucket, key.base(), r#"{ "capacity": 8.0 }"#).await;
    assert!(policies.read_atomic(&key).await.unwrap().is_some());
    put(&bucket, key.base(), json!({"capacity": 9})).await;
    assert_eq!(failure(policies.read_atomic(&key).await), ErrorKind::Internal);
    assert_eq!(failure(policies.read_from_leader(&key, Part::Atomic).await), ErrorKind::Internal);
}

#[tokio::test]
async fn a_merged_read_gives_each_row_of_the_contracts_table() {
    let (_nats, bucket) = server_with_bucket().await;
    let records = hasty(&bucket);
    let read = async || records.read(&lobby()).await.map(|record| record.as_ref().map(gist)).map_err(|e| e.kind());
    assert_eq!(read().await, Ok(None));
    let first = put(&bucket, SPEC, 1).await;
    assert_eq!(read().await, Ok(Some((first, None, false))));
    put(&bucket, STATUS, answer(first)).await;
    assert_eq!(read().await, Ok(Some((first, Some(first), false))));
    let second = put(&bucket, SPEC, 2).await;
    assert_eq!(read().await, Ok(Some((second, Some(first), true))));
    put(&bucket, STATUS, answer(Revision::new(99))).await;
    assert_eq!(read().await, Err(ErrorKind::DeadlineExceeded));
    remove(&bucket, SPEC).await;
    assert_eq!(read().await, Err(ErrorKind::FailedPrecondition));
    for bad in ["not JSON", "{}"] {
        put(&bucket, STATUS, bad).await;
        assert_eq!(read().await, Err(ErrorKind::Internal));
    }
    remove(&bucket, STATUS).await;
    assert_eq!(read().await, Ok(None));
}

/// Reads while `mend` runs, which starts once the reader has seen both halves as they are.
async fn read_during(bucket: &Bucket, mend: impl Future<Output = Revision>) -> Result<Option<Merged>, ErrorKind> {
    let mut reads = bucket.connection().client().subscribe("$JS.API.STREAM.MSG.GET.>").await.unwrap();
    let (records, key) = (Records::new(bucket.clone(), thermostat()).with_deadline(DEADLINE), lobby());
    let (read, _) = tokio::join!(records.read(&key), async {
        for _ in ["spec", "status", "spec again"] {
            soon(futures::StreamExt::next(&mut reads)).await;
        }
        mend.await
    });
    read.map_err(|error| error.kind())
}

#[tokio::test]
async fn a_merged_read_waits_for_halves_that_disagree() {
    let (_nats, bucket) = server_with_bucket().await;
    put(&bucket, STATUS, answer(Revision::NONE)).await;
    assert_eq!(read_during(&bucket, remove(&bucket, STATUS)).await, Ok(None));

    put(&bucket, SPEC, 1).await;
    let coming = Revision::new(5);
    put(&bucket, STATUS, answer(coming)).await;
    let caught_up = read_during(&bucket, put(&bucket, SPEC, 2)).await.unwrap().unwrap();
    assert_eq!(gist(&caught_up), (coming, Some(coming), false));

    put(&bucket, STATUS, answer(Revision::new(99))).await;
    assert_eq!(read_during(&bucket, remove(&bucket, SPEC)).await, Err(ErrorKind::FailedPrecondition));
}

#[tokio::test]
async fn a_watch_follows_a_record_from_its_creation_through_a_restart_to_its_deletion() {
    let (nats, bucket) = server_with_bucket().await;
    let records = Records::new(bucket.clone(), thermostat()).with_deadline(DEADLINE);
    let mut watch = records.watch(&lobby()).await.unwrap();
    let first = put(&bucket, SPEC, 1).await;
    assert_eq!(next(&mut watch).await, (first, None, false));
    put(&bucket, STATUS, answer(first)).await;
    assert_eq!(next(&mut watch).await, (first, Some(first), false));

    nats.restart().await;
    assert_eq!(next(&mut watch).await, (first, Some(first), false));
    let second = put(&bucket, SPEC, 2).await;
    assert_eq!(next(&mut watch).await, (second, Some(first), true));
    remove(&bucket, STATUS).await;
    assert_eq!(next(&mut watch).await, (second, None, false));
    remove(&bucket, SPEC).await;
    assert_eq!(soon(watch.next()).await, Ok(None));
    assert_eq!(soon(records.watch(&lobby()).await.unwrap().next()).await, Ok(None));
}

#[tokio::test]
async fn a_watch_fails_on_a_torn_or_unreadable_record_and_gives_up_after_eight_resyncs() {
    let (_nats, bucket) = server_with_bucket().await;
    let first_view = async || soon(hasty(&bucket).watch(&lobby()).await.unwrap().next()).await;
    put(&bucket, STATUS, answer(Revision::new(99))).await;
    assert_eq!(failure(first_view().await), ErrorKind::FailedPrecondition);
    put(&bucket, SPEC, "not JSON").await;
    assert_eq!(failure(first_view().await), ErrorKind::Internal);

    put(&bucket, SPEC, 1).await;
    let mut created = bucket.connection().client().subscribe("$JS.API.CONSUMER.CREATE.>").await.unwrap();
    assert_eq!(failure(first_view().await), ErrorKind::Unavailable);
    created.drain().await.unwrap();
    assert_eq!(soon(futures::StreamExt::count(created)).await, 9);
}

#[tokio::test]
async fn readers_among_racing_writers_see_only_whole_records_and_reach_the_last() {
    const LAST: u32 = 150;
    let (_nats, bucket) = server_with_bucket().await;
    let records = Records::new(bucket.clone(), thermostat()).with_deadline(DEADLINE).with_resync_budget(LAST);
    let mut watch = records.watch(&lobby()).await.unwrap();
    let _worker = Echo::start(device(bucket.clone()));

    // Returns whether the view is the final one.
    let check = |record: Merged, newest: &mut Revision| {
        assert!(record.spec.revision >= *newest, "{record:?} came after {newest}");
        *newest = record.spec.revision;
        record.status.is_some_and(|status| {
            assert!(status.observed_spec_revision <= record.spec.revision);
            assert_eq!(status.value["saw"] == record.spec.value, !record.stale_projection);
            status.value["saw"] == LAST
        })
    };
    let writing = async {
        let mut rng = StdRng::seed_from_u64(3);
        for value in 1..=LAST {
            put(&bucket, SPEC, value).await;
            tokio::time::sleep(Duration::from_millis(rng.random_range(0..3))).await;
        }
    };
    let reading = async {
        let mut newest = Revision::NONE;
        while !records.read(&lobby()).await.unwrap().is_some_and(|record| check(record, &mut newest)) {}
    };
    let watching = async {
        let mut newest = Revision::NONE;
        while !check(watch.next().await.unwrap().unwrap(), &mut newest) {}
    };
    soon(Box::pin(async { tokio::join!(writing, reading, watching) })).await;
}
