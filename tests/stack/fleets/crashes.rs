//! Restarts, outages, and Fleets that have lost their history.

use std::time::Instant;

use super::*;
use crate::harness::{Flow, Proxy};

const BOTH: [&str; 2] = ["canary", "hall"];

#[tokio::test]
async fn a_new_leader_neither_repeats_nor_skips_and_shortens_no_soak() {
    const SOAK: Duration = Duration::from_secs(4);
    let soaking = |soak: &str| json!({"steps": [merged(canaries(), &json!({"soak": soak}))]});
    let (site, operator) = Site::with_fleet_and_own_operator(soaking("1h"), &BOTH).await;
    site.release(2).await;
    // The member's status is held back for a second, so only its key says what it holds.
    site.version_reaches(2, &["canary"]).await;
    operator.restart().await;
    site.writes_no_key().await;

    site.answer("canary", ready()).await;
    site.fleet_is("Soaking").await;
    operator.kill();
    site.edit_fleet(json!({"rollout": soaking("4s")})).await;
    let restarted = Instant::now();
    operator.respawn();
    site.version_reaches(2, &BOTH).await;
    assert!(restarted.elapsed() >= SOAK);

    operator.terminate().await;
    site.answer("hall", failed()).await;
    operator.respawn();
    site.fleet_is("RolledBack").await;
    site.version_passes(1, &BOTH).await;
    for name in BOTH {
        site.until(name, "confirms revision 1", |it| it.fleet_revision == Some(1) && it.observation.holds("Ready"))
            .await;
    }
    site.until_fleet("is at rest", |status| status.outdated_statuses.is_none()).await;
    operator.terminate().await;
    let writes = operator.user().requests().writes().count();
    operator.respawn();
    operator.wait_until_ready().await;
    site.writes_no_key().await;
    assert_eq!(operator.user().requests().writes().count(), writes, "a restart writes nothing");
}

#[tokio::test]
async fn timeouts_stand_still_while_the_operator_cannot_see_nats() {
    let site = Site::empty(Nats::start().await).await;
    let link = Proxy::start(site.nats.addr());
    site.apply_kind(gateable()).await;
    site.apply_space(json!({"nats": {"servers": [link.nats_url()]}})).await;
    site.found_fleet(json!({"steps": [canaries()]}), &BOTH).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;

    link.set_both(Flow::Hold);
    site.until_fleet("stands still", |status| !message(&status.observation).contains("step 0")).await;
    site.edit_fleet(json!({"rollout": {"timeout": "1s"}})).await;
    consistently("nobody times out", QUIET, async || {
        let status = site.until_fleet("has seen the edit", |_| true).await;
        ensure!(status.rollout.unwrap().stage == "Running");
        Ok(())
    })
    .await;
    site.edit_fleet(json!({"rollout": {"timeout": "10m"}})).await;
    site.answer("canary", ready()).await;
    link.heal();
    site.version_reaches(2, &BOTH).await;
}

/// Version 2 has been rolled back, and the Fleet has been made again with that version.
async fn remade_after_a_rollback(members: Value) -> Site {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &BOTH).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    site.answer("canary", failed()).await;
    site.fleet_is("RolledBack").await;
    site.version_passes(1, &BOTH).await;

    let (fleet, before) = (site.fleet_manifest(&json!({})).await, site.last_revision().await);
    site.ns.kubectl(&["delete", "fleet", FLEET]).await;
    for name in BOTH {
        site.join(name, json!({"removalPolicy": "Retain"})).await;
        site.is(name, "FleetNotFound").await;
        site.delete(name).await;
        site.is_gone(name).await;
    }
    // As when a cluster is rebuilt from Git: the Fleet is Complete before it has a member.
    site.ns.apply(&fleet.to_string()).await;
    site.fleet_is("Complete").await;
    for name in BOTH {
        site.join(name, members.clone()).await;
    }
    site.fleet_says("NoHistory", &["promote"]).await;
    site.is("hall", "AwaitingRollout").await;
    site.writes_no_key().await;
    assert_eq!(site.last_revision().await, before);
    site
}

#[tokio::test]
async fn a_fleet_with_no_history_writes_nothing_and_completes_once_its_spec_matches() {
    let site = remade_after_a_rollback(json!({"conflictPolicy": "Revert"})).await;
    let before = site.last_revision().await;
    site.release(1).await;
    site.fleet_is("Complete").await;
    site.is("hall", "Confirmed").await;
    assert_eq!(site.last_revision().await, before);
}

#[tokio::test]
async fn promoting_a_fleet_with_no_history_starts_a_staged_rollout_that_can_only_pause() {
    let site = remade_after_a_rollback(json!({})).await;
    site.rollout("promote").await;
    site.version_reaches(2, &["canary"]).await;
    site.answer("canary", failed()).await;
    site.fleet_is("RolloutFailed").await;
    site.writes_no_key().await;

    let _devices = site.start_devices().await;
    site.release(3).await;
    site.fleet_is("Complete").await;
    site.version_reaches(3, &BOTH).await;
}

#[tokio::test]
async fn a_member_whose_key_names_no_revision_is_not_overwritten_by_a_fleet_that_was_made_again() {
    let site = Site::with_kind(gateable()).await;
    site.apply("hall", json!({"value": {"version": 1}, "removalPolicy": "Retain"})).await;
    site.confirm("hall").await;
    site.delete("hall").await;
    site.is_gone("hall").await;
    site.edit_fleet(json!({"spaceRef": {"name": SPACE}, "value": {"version": 2}})).await;
    site.join("hall", json!({"conflictPolicy": "Revert"})).await;
    site.is("hall", "Conflict").await;
    site.version_reaches(2, &[]).await;
}

#[tokio::test]
async fn a_new_leader_takes_a_ping_after_the_soak_from_a_status_unless_its_time_is_an_estimate() {
    let rollout = json!({"steps": [merged(canaries(), &json!({"soak": "1h"}))]});
    let (site, operator) = Site::with_fleet_and_own_operator(rollout, &BOTH).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    site.answer("canary", ready()).await;
    let confirmed = site.until("canary", "confirms", |it| it.fleet_revision == Some(2) && it.spec_confirmed).await;
    operator.terminate().await;
    site.edit_fleet(json!({"rollout": {"steps": [merged(canaries(), &json!({"soak": "1s"}))]}})).await;

    let mut conditions = confirmed.observation.conditions.clone();
    let offline = json!({"type": "Online", "status": "False", "reason": "PingsMissed"});
    conditions.push(serde_json::from_value(merged(json!(conditions[0]), &offline)).unwrap());
    let last_seen = confirmed.last_confirmed_at.unwrap().0 + Duration::from_mins(1);
    let show = async |is_estimate: bool| {
        let status =
            json!({"conditions": conditions, "lastSeenAt": last_seen.to_string(), "lastSeenIsEstimate": is_estimate});
        let patch = Patch::Merge(json!({"status": status}));
        site.records().patch_status("canary", &PatchParams::default(), &patch).await.unwrap();
        operator.restart().await;
    };
    show(true).await;
    site.fleet_says("AwaitingMembers", &["heard"]).await;
    operator.terminate().await;
    show(false).await;
    site.version_reaches(2, &BOTH).await;
}
