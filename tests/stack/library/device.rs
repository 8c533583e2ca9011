//! A worker for one record watches only its spec. These tests count what it asks of the server to know its status.

use splitkey::store::Answered;

use super::worker::next_spec;
use super::*;
use crate::harness::{Direction, Proxy, eventually_answered};

/// A server, and a link over which the lobby's device reaches it with its least grants.
struct Shop {
    nats: Nats,
    admin: Bucket,
    link: Proxy,
}

impl Shop {
    async fn start() -> Self {
        let nats = Nats::with_config(&authorization(&[("lobby", grant(Role::Worker).for_key(lobby()))])).await;
        let admin = created(open(nats.url(), login("admin"), None).await).await;
        let link = Proxy::start(nats.addr());
        link.record();
        Self { nats, admin, link }
    }

    /// Its heartbeat is so slow that a loaded machine cannot make it start a watch that the test does not expect.
    async fn device(&self) -> Worker {
        device(open(self.link.nats_url(), login("lobby"), None).await).with_heartbeat(DEADLINE)
    }

    /// How often the devices have sent this text.
    fn sent(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.link.recorded(Direction::ToServer)).matches(text).count()
    }

    /// The consumers that the devices have asked for, on the spec and on the status.
    fn consumers(&self) -> [usize; 2] {
        let counts =
            [SPEC, STATUS].map(|key| self.sent(&format!(r#""filter_subject":"{}""#, self.admin.name().subject(key))));
        assert_eq!(self.sent("CONSUMER.CREATE"), counts.iter().sum::<usize>(), "a consumer has another filter");
        assert!(!self.nats.logs().contains("Violation"), "{}", self.nats.logs());
        counts
    }

    /// Cuts the link, and heals it once the worker has noticed and `meanwhile` has run.
    async fn outage<T>(&self, worker: &mut Echo, meanwhile: impl Future<Output = T>) -> T {
        self.link.cut();
        worker.until_waiting().await;
        let outcome = meanwhile.await;
        self.link.heal();
        outcome
    }
}

#[tokio::test]
async fn a_device_takes_one_exact_consumer_for_each_link_and_none_for_a_change() {
    let shop = Shop::start().await;
    let mut worker = Echo::start(shop.device().await);
    for value in 1..=3 {
        until_holds(&shop.admin, STATUS, echo(value, put(&shop.admin, SPEC, value).await)).await;
        assert_eq!(worker.next_job().await, value.to_string());
    }
    assert_eq!(shop.consumers(), [1, 0]);

    let revision = shop.outage(&mut worker, put(&shop.admin, SPEC, 4)).await;
    until_holds(&shop.admin, STATUS, echo(4, revision)).await;
    assert_eq!(shop.consumers(), [2, 0]);

    // A status that is older than the spec is not read after a restart either.
    drop(worker);
    let revision = put(&shop.admin, SPEC, 5).await;
    let _worker = Echo::start(shop.device().await);
    until_holds(&shop.admin, STATUS, echo(5, revision)).await;
    assert_eq!(shop.consumers(), [3, 0]);
}

#[tokio::test]
async fn a_reconnect_rewrites_the_status_only_if_it_was_lost() {
    let shop = Shop::start().await;
    let first = put(&shop.admin, SPEC, 1).await;
    let mut worker = Echo::start(shop.device().await);
    assert_eq!(worker.next_job().await, "1");

    let publishes = || shop.sent("Nats-Expected-Last-Subject-Sequence");
    let before = publishes();
    shop.outage(&mut worker, async {}).await;
    eventually_eq("the device has asked for its status's revision", before + 1, async || Ok(publishes())).await;
    let second = put(&shop.admin, SPEC, 2).await;
    assert_eq!(worker.next_job().await, "2");
    assert_eq!((second.get(), revision_of(&shop.admin, STATUS).await.get()), (first.get() + 2, first.get() + 3));
    assert_eq!(shop.consumers(), [2, 0]);

    shop.outage(&mut worker, remove(&shop.admin, STATUS)).await;
    until_holds(&shop.admin, STATUS, echo(2, second)).await;
}

#[tokio::test]
async fn a_repeated_answer_is_written_only_if_the_status_has_changed() {
    let shop = Shop::start().await;
    let revision = put(&shop.admin, SPEC, 1).await;
    let stored = put(&shop.admin, STATUS, echo(1, revision)).await;
    let mut worker = shop.device().await;
    let spec = next_spec(&mut worker).await;
    for _ in 0..3 {
        assert_eq!(worker.answer(&spec, &json!({"saw": 1})).await, Ok(Answered::Stored));
    }
    assert_eq!((revision_of(&shop.admin, STATUS).await, shop.consumers()), (stored, [1, 1]));

    remove(&shop.admin, STATUS).await;
    assert_eq!(worker.answer(&spec, &json!({"saw": 1})).await, Ok(Answered::Stored));
    until_holds(&shop.admin, STATUS, echo(1, revision)).await;

    // Someone else wrote before the next spec, which is no race for that spec.
    put(&shop.admin, STATUS, "someone else's").await;
    let revision = put(&shop.admin, SPEC, 2).await;
    let spec = next_spec(&mut worker).await;
    assert_eq!(worker.answer(&spec, &json!({"saw": 2})).await, Ok(Answered::Stored));
    until_holds(&shop.admin, STATUS, echo(2, revision)).await;
}

#[tokio::test]
async fn a_status_that_the_operator_deleted_is_neither_written_nor_deleted_again() {
    let shop = Shop::start().await;
    put(&shop.admin, SPEC, 1).await;
    let mut worker = Echo::start(shop.device().await);
    assert_eq!(worker.next_job().await, "1");
    remove(&shop.admin, STATUS).await;
    let tombstone = remove(&shop.admin, SPEC).await;
    assert_eq!(worker.next_job().await, "deleted");
    eventually_eq("the device has read its status", [1, 1], async || Ok(shop.consumers())).await;

    // A restarted device has nothing to tear down, so its first job is the next spec.
    drop(worker);
    let mut worker = Echo::start(shop.device().await);
    eventually_eq("the device has read its status", [2, 2], async || Ok(shop.consumers())).await;
    let revived = put(&shop.admin, SPEC, 2).await;
    assert_eq!(worker.next_job().await, "2");
    assert_eq!(revision_of(&shop.admin, STATUS).await.get(), tombstone.get() + 2);
    until_holds(&shop.admin, STATUS, echo(2, revived)).await;
}

#[tokio::test]
async fn a_device_works_when_refusals_do_not_name_the_revision() {
    let shop = Shop::start().await;
    shop.link.rewrite(b"wrong last sequence: ", b"in some other words: ");
    let stored = put(&shop.admin, STATUS, echo(1, put(&shop.admin, SPEC, 1).await)).await;
    let mut worker = Echo::start(shop.device().await);
    assert_eq!((worker.next_job().await, revision_of(&shop.admin, STATUS).await), ("1".to_owned(), stored));

    put(&shop.admin, STATUS, "someone else's").await;
    until_holds(&shop.admin, STATUS, echo(2, put(&shop.admin, SPEC, 2).await)).await;
    remove(&shop.admin, SPEC).await;
    until_holds(&shop.admin, STATUS, Value::Null).await;
}

#[tokio::test]
async fn an_answer_to_a_spec_of_a_replaced_bucket_is_not_written_to_the_new_one() {
    let shop = Shop::start().await;
    put(&shop.admin, SPEC, 1).await;
    let mut worker = shop.device().await;
    let spec = next_spec(&mut worker).await;
    assert_eq!(worker.answer(&spec, &json!({"saw": "working"})).await, Ok(Answered::Stored));

    shop.admin.destroy().await.unwrap();
    let admin = created(shop.admin.clone()).await;
    assert_eq!(put(&admin, SPEC, 2).await, spec.revision());
    assert_eq!(worker.answer(&spec, &json!({"saw": "done"})).await, Ok(Answered::Queued));
    assert_eq!(next_spec(&mut worker).await.bytes(), b"2");
    assert_eq!(admin.read_entry(STATUS).await, Ok(None));
}

#[tokio::test]
async fn one_consumer_is_enough_where_the_account_allows_no_more() {
    let account =
        "accounts { shop { jetstream { max_consumers: 1 }, users: [{user: admin, password: correct-horse}] } }";
    let nats = Nats::with_config(account).await;
    let bucket = created(open(nats.url(), login("admin"), None).await).await;
    let revision = put(&bucket, SPEC, 1).await;
    put(&bucket, STATUS, echo("something else", revision)).await;
    let _worker = Echo::start(device(bucket.clone()).with_heartbeat(DEADLINE));
    until_holds(&bucket, STATUS, echo(1, revision)).await;
    put(&bucket, STATUS, "someone else's").await;
    remove(&bucket, SPEC).await;
    until_holds(&bucket, STATUS, Value::Null).await;
}

#[tokio::test]
async fn a_replicated_bucket_names_the_revision_in_its_refusals_too() {
    let cluster = crate::harness::NatsCluster::start().await;
    let admin = open(cluster.nodes[0].url(), patient(), None).await;
    let settings = BucketSettings { replicas: 3, ..BucketSettings::default() };
    eventually_answered("the bucket is made", async || Ok(admin.create(&settings).await?)).await;
    let old =
        eventually_answered("the bucket has a leader", async || Ok(super::grants::try_create(&admin, STATUS).await?))
            .await;
    let refusal = admin.write_entry(STATUS, Revision::new(1 << 52), HeaderMap::new(), "".into()).await.unwrap_err();
    assert!(refusal.to_string().contains(&format!("wrong last sequence: {old} ")), "{refusal}");

    let _worker = Echo::start(device(open(cluster.nodes[1].url(), patient(), None).await));
    until_holds(&admin, STATUS, echo(1, put(&admin, SPEC, 1).await)).await;
}
