//! A Record gets a new name: the new one is applied with `adopt: true`, and the old one is pruned.

use serde_json::json;

use crate::fixture::Site;

#[tokio::test]
async fn a_renamed_record_takes_over_its_key_with_no_write() {
    let (site, operator) = Site::with_own_operator().await;
    let same_device = |device: &str| json!({"adopt": true, "qualifiers": {"device": device}});
    for name in ["lobby", "hall"] {
        site.apply(name, json!({})).await;
        site.confirm(name).await;
    }
    let revision = site.last_revision().await;

    site.apply("foyer", same_device("lobby")).await;
    site.delete("lobby").await;
    site.is("foyer", "Confirmed").await;
    assert!(site.event("lobby", "HandedOver").await.contains("foyer"));

    operator.terminate().await;
    site.apply("corridor", same_device("hall")).await;
    site.delete("hall").await;
    operator.restart().await;
    site.is("corridor", "Confirmed").await;
    for name in ["lobby", "hall"] {
        site.is_gone(name).await;
    }
    assert_eq!(site.last_revision().await, revision);

    // The key is the new Record's in every way.
    site.delete("foyer").await;
    site.holds("lobby", None).await;
}

#[tokio::test]
async fn a_rival_that_does_not_adopt_is_handed_nothing() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    site.apply("rival", json!({"qualifiers": {"device": "lobby"}})).await;
    site.is("rival", "Conflict").await;
    let revision = site.last_revision().await;
    site.delete("lobby").await;
    site.is("rival", "NeverConfirmed").await;
    assert_eq!(site.last_revision().await, revision + 3, "two tombstones and a new spec");
}
