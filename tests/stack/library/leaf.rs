//! A device behind a real leaf node, with the bucket in the hub's JetStream domain.

use super::feed::{fill, snapshot};
use super::grants::{assert_denied, try_create};
use super::*;
use crate::fixture::Site;
use crate::harness::{HubAndLeaf, eventually, scratch_dir, unique};

async fn shop(grant: Grant) -> (HubAndLeaf, Bucket, Bucket) {
    let servers = HubAndLeaf::with_config("", &authorization(&[("shop", grant.in_domain("hub"))]), None).await;
    let at_hub = created(open(servers.hub.url(), patient(), None).await).await;
    let in_shop = open(servers.leaf.url(), login("shop").request_timeout(Some(Duration::from_secs(10))), Some("hub"));
    let in_shop = in_shop.await;
    (servers, at_hub, in_shop)
}

#[tokio::test]
async fn a_device_that_was_cut_off_and_rebooted_gets_the_last_spec_and_confirms_it() {
    let (servers, at_hub, in_shop) = shop(grant(Role::Worker).for_key(lobby())).await;
    let disk = scratch_dir("device");
    let boot = || Echo::start(device(in_shop.clone()).remember_in(&disk).unwrap());
    let mut worker = boot();
    until_holds(&at_hub, STATUS, echo(1, put(&at_hub, SPEC, 1).await)).await;
    assert_eq!(worker.next_job().await, "1");

    for (reboots, [before, missed, last]) in [(false, [1, 2, 3]), (true, [3, 4, 5])] {
        servers.link.cut();
        put(&at_hub, SPEC, missed).await;
        let revision = put(&at_hub, SPEC, last).await;
        if reboots {
            worker = boot();
            assert_eq!(worker.next_job().await, before.to_string());
        }
        servers.link.heal();
        assert_eq!(worker.next_job().await, last.to_string());
        until_holds(&at_hub, STATUS, echo(last, revision)).await;
    }
    assert!(!servers.leaf.logs().contains("Violation"), "{}", servers.leaf.logs());
    assert_denied(try_create(&in_shop, SPEC).await, SPEC);
}

#[tokio::test]
async fn a_record_awaits_its_device_while_the_shop_is_cut_off_and_is_ready_once_the_link_heals() {
    let kind = Kind::split(&format!("test.{}", unique("kind")), &["device"]).unwrap();
    let of_the_kind = Grant::new(Role::Worker, BucketName::for_space("demo"), [kind.clone()]).in_domain("hub");
    let of_the_link = of_the_kind.clone().with_inbox_prefix("_INBOX_berlin");
    let of_the_device = of_the_kind.for_key(kind.key(&["lobby"]).unwrap()).with_inbox_prefix("_INBOX_berlin.lobby");
    let HubAndLeaf { hub, leaf, link, .. } = HubAndLeaf::with_config(
        &format!("{}\nno_auth_user: admin", authorization(&[("berlin", of_the_link)])),
        &authorization(&[("lobby", of_the_device)]),
        Some(&format!("berlin:{PASSWORD}")),
    )
    .await;
    let site = Site { kind: kind.name().to_owned(), ..Site::empty(hub).await };
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    let options =
        login("lobby").custom_inbox_prefix("_INBOX_berlin.lobby").request_timeout(Some(Duration::from_secs(5)));
    let device = Worker::for_record(open(leaf.url(), options, Some("hub")).await, kind, &["lobby"]).unwrap();
    let mut device = Echo::start(device.with_heartbeat(Duration::from_millis(300)));
    site.apply("lobby", json!({"value": 1})).await;
    site.is("lobby", "Confirmed").await;
    assert_eq!(device.next_job().await, "1");

    link.cut();
    device.until_waiting().await;
    site.is("lobby", "Confirmed").await;
    for value in [2, 3] {
        site.apply("lobby", json!({"value": value})).await;
        site.is("lobby", "AwaitingWorker").await;
    }
    link.heal();
    assert_eq!(device.next_job().await, "3");
    assert_eq!(site.is("lobby", "Confirmed").await.value, Some(json!({"saw": 3})));

    // Not even the shop's administrator gets a spec past the hub.
    let insider = open(leaf.url(), login("admin").request_timeout(Some(Duration::from_secs(1))), Some("hub")).await;
    assert!(try_create(&insider, &format!("{}.spec", site.key("attic"))).await.is_err());
    assert_eq!(site.live_keys().await, ["lobby.spec", "lobby.status"]);
}

#[tokio::test]
async fn an_operator_behind_a_leaf_node_writes_reads_and_follows_the_hubs_bucket() {
    let (_servers, at_hub, in_shop) = shop(grant(Role::SpecWriter)).await;
    fill(&at_hub, 60, 100_000).await;
    eventually("the hub's subjects have reached the leaf node", async || Ok(try_create(&in_shop, SPEC).await?)).await;
    remove(&in_shop, SPEC).await;
    assert_eq!(in_shop.info().await, at_hub.info().await);
    assert_eq!(snapshot(&mut in_shop.feed(">").await.unwrap()).await.unwrap().len(), 61);
}
