//! A device behind a real leaf node, with the bucket in the hub's JetStream domain.

use super::feed::{fill, snapshot};
use super::grants::{assert_denied, try_create};
use super::*;
use crate::harness::{HubAndLeaf, eventually, scratch_dir};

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
async fn an_operator_behind_a_leaf_node_writes_reads_and_follows_the_hubs_bucket() {
    let (_servers, at_hub, in_shop) = shop(grant(Role::SpecWriter)).await;
    fill(&at_hub, 60, 100_000).await;
    eventually("the hub's subjects have reached the leaf node", async || Ok(try_create(&in_shop, SPEC).await?)).await;
    remove(&in_shop, SPEC).await;
    assert_eq!(in_shop.info().await, at_hub.info().await);
    assert_eq!(snapshot(&mut in_shop.feed(">").await.unwrap()).await.unwrap().len(), 61);
}
