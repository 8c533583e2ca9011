//! Members that are away, join, have values of their own, or fall silent.

use super::*;
use crate::cli::Typed;
use crate::presence::pinging;

#[tokio::test]
async fn layers_apply_in_order_under_a_members_own_value_and_its_edit_goes_out_at_once() {
    let site = Site::with_fleet(json!({"steps": [{"count": 1, "approve": true}]}), &["a-berlin", "a-paris"]).await;
    let _devices = site.start_devices().await;
    site.join("a-berlin", json!({"value": {"volume": 3}})).await;
    site.holds("a-berlin", Some(json!({"version": 1, "volume": 3}))).await;

    let layer = |shop: &str, value| json!({"name": shop, "selector": {"matchLabels": {"shop": shop}}, "value": value});
    let overrides = [layer("berlin", json!({"locale": "de", "volume": 9})), layer("rome", json!({"locale": "it"}))];
    let untouched = site.entry("a-paris", "spec").await;
    site.edit_fleet(json!({"overrides": overrides})).await;
    let status = site.fleet_is("AwaitingApproval").await;
    assert!(status.observation.condition("OverridesMatch").unwrap().message.contains("overrides[rome]"));
    site.holds("a-berlin", Some(json!({"version": 1, "volume": 3, "locale": "de"}))).await;
    site.rollout("promote").await;
    site.until("a-paris", "shows revision 2", |status| status.fleet_revision == Some(2)).await;
    assert_eq!(site.entry("a-paris", "spec").await, untouched, "a member whose value stays is not written");

    site.ns.kubectl(&["label", "record/a-paris", "shop=rome", "--overwrite"]).await;
    site.holds("a-paris", Some(json!({"version": 1, "locale": "it"}))).await;
}

#[tokio::test]
async fn a_late_joiner_gets_the_stable_revision_and_then_a_turn() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &["canary", "hall"]).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    site.join("late", json!({})).await;
    assert_eq!(site.confirm("late").await.fleet_revision, Some(1));
    site.version_reaches(1, &["hall", "late"]).await;
    site.answer("canary", ready()).await;
    site.version_passes(2, &["canary", "hall", "late"]).await;
    site.fleet_is("Complete").await;
}

#[tokio::test]
async fn an_offline_member_blocks_nobody_and_is_served_when_it_is_back() {
    let site = Site::with_fleet(json!({"steps": [{"percent": 50}]}), &["closed", "hall", "lobby"]).await;
    let (_devices, _hall) = (site.start_devices().await, pinging(&site.nats, &site.key("hall")).await);
    site.goes_offline("closed").await;
    site.release(2).await;
    assert_eq!(figures(&site.fleet_is("Complete").await), [2, 2, 3, 2, 2, 0, 1]);
    site.version_reaches(1, &["closed"]).await;
    let _back = pinging(&site.nats, &site.key("closed")).await;
    site.version_reaches(1, &[]).await;
}

#[tokio::test]
async fn a_step_whose_members_are_all_away_says_so_and_waits() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &["canary", "hall"]).await;
    let _devices = site.start_devices().await;
    site.join("canary", json!({"dependsOn": [{"name": "gateway"}]})).await;
    site.is("canary", "Confirmed").await;
    site.release(2).await;
    site.fleet_is("NoMemberAvailable").await;
    site.writes_no_key().await;
    site.apply("gateway", json!({})).await;
    site.fleet_is("Complete").await;
}

#[tokio::test]
async fn a_member_that_confirms_and_then_falls_silent_fails() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &["canary", "hall"]).await;
    let pings = pinging(&site.nats, &site.key("canary")).await;
    site.shows("canary", "True/PingReceived").await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    drop(pings);
    site.shows("canary", "False/PingsMissed").await;
    site.answer("canary", ready()).await;
    site.until_fleet("waits for a ping", |status| message(&status.observation).contains("to be heard")).await;
    site.edit_fleet(json!({"rollout": {"timeout": "1s"}})).await;
    assert_eq!(site.fleet_is("RolledBack").await.failures[0].reason, "FellSilent");
    site.version_reaches(1, &["canary", "hall"]).await;
}

#[tokio::test]
async fn a_rollback_waits_for_no_dependency_and_leaves_a_suspended_member_until_it_is_resumed() {
    let members = ["dependant", "hall", "parked"];
    let site = Site::with_fleet(json!({"steps": []}), &members).await;
    site.release(2).await;
    site.version_reaches(2, &members).await;
    site.join("dependant", json!({"dependsOn": [{"name": "absent"}]})).await;
    site.join("parked", json!({"suspend": true})).await;
    site.until("parked", "is suspended", |status| status.observation.holds("Suspended")).await;
    site.answer("hall", failed()).await;
    site.fleet_is("RolledBack").await;
    site.version_reaches(2, &["parked"]).await;
    site.join("parked", json!({})).await;
    site.version_reaches(1, &members).await;
}

#[tokio::test]
async fn a_typed_member_gets_required_fields_from_its_fleet_and_shows_its_kinds_columns() {
    let typed = Typed::new();
    let schema = json!({"type": "object", "required": ["version"], "properties": {"version": {"type": "integer"}, "target": {"type": "integer"}}});
    let columns = json!([{"name": "State", "jsonPath": ".status.value.state"}, {"name": "Wide", "jsonPath": ".spec.x", "priority": 0}]);
    let changes = json!({"schema": {"spec": schema}, "printerColumns": columns});
    let site = Site::with_kind(merged(merged(gateable(), &typed.declaration()), &changes)).await;
    site.found_fleet(json!({"steps": []}), &[]).await;
    let _devices = site.start_devices().await;
    typed.create(&site, "hall", &json!({"fleetRef": {"name": FLEET}, "value": {"target": 20}})).await;
    site.holds("hall", Some(json!({"version": 1, "target": 20}))).await;
    site.release(2).await;
    site.holds("hall", Some(json!({"version": 2, "target": 20}))).await;
    eventually("the column shows the answer", async || {
        let table = site.ns.kubectl(&["get", &format!("{}s", typed.singular())]).await;
        ensure!(table.contains("STATE") && table.contains(" ready "), "{table}");
        Ok(())
    })
    .await;
}
