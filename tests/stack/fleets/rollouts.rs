//! Steps, failures and rollbacks.

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;

use super::*;
use crate::cli::config_map;

const THREE: [&str; 3] = ["canary", "hall", "lobby"];

#[tokio::test]
async fn a_change_goes_step_by_step_and_an_earlier_revisions_ready_passes_no_step() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &THREE).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    site.fleet_says("AwaitingMembers", &["step 0", "canary"]).await;
    site.writes_no_key().await;
    assert_eq!(site.is("hall", "Confirmed").await.fleet_revision, Some(1));

    site.answer("canary", ready()).await;
    site.version_passes(2, &THREE).await;
    assert_eq!(figures(&site.fleet_is("Complete").await), [2, 2, 3, 3, 3, 0, 0]);
    site.until("hall", "shows revision 2", |status| status.fleet_revision == Some(2)).await;
    assert_eq!(site.records().get("hall").await.unwrap().metadata.generation, Some(1), "no spec is edited");
    site.event(FLEET, "RolloutCompleted").await;
}

#[tokio::test]
async fn a_late_failure_in_an_earlier_step_takes_the_change_back_and_a_revert_completes_at_once() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &THREE).await;
    site.release(2).await;
    site.version_passes(2, &["canary"]).await;
    site.version_reaches(2, &THREE).await;
    site.answer("canary", failed()).await;
    site.fleet_says("RolledBack", &["revision 2", "canary (valve stuck)"]).await;
    assert_eq!(site.holders_of(1).await.len(), 3, "it is RolledBack only once the keys are written");
    assert!(site.event(FLEET, "RolledBack").await.contains("valve stuck"));

    site.release(1).await;
    assert_eq!(figures(&site.fleet_is("Complete").await)[..2], [1, 1]);
    site.writes_no_key().await;
}

#[tokio::test]
async fn a_bricked_device_fails_at_its_timeout() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &THREE).await;
    site.release(2).await;
    // The timeout covers the operator's own write too.
    site.until("canary", "shows revision 2", |status| status.fleet_revision == Some(2)).await;
    site.edit_fleet(json!({"rollout": {"timeout": "2s"}})).await;
    site.fleet_says("RolledBack", &["canary (it did not confirm as Ready within 2s)"]).await;
    site.version_reaches(1, &THREE).await;
}

#[tokio::test]
async fn a_second_change_starts_again_from_the_first_step_against_the_same_stable_revision() {
    let site = Site::with_fleet(json!({"steps": [canaries(), {"count": 2}]}), &THREE).await;
    site.release(2).await;
    site.version_passes(2, &["canary"]).await;
    eventually_eq("step 1 is written", 2, async || Ok(site.holders_of(2).await.len())).await;

    site.release(3).await;
    site.version_reaches(3, &["canary"]).await;
    assert_eq!(site.holders_of(2).await.len(), 1, "a member keeps what it holds until its turn");
    site.answer("canary", failed()).await;
    assert_eq!(figures(&site.fleet_is("RolledBack").await)[..2], [1, 3]);
    site.version_reaches(1, &THREE).await;

    let _devices = site.start_devices().await;
    site.release(4).await;
    assert_eq!(figures(&site.fleet_is("Complete").await), [4, 4, 3, 3, 3, 0, 0]);
}

#[tokio::test]
async fn allowed_failures_and_members_that_were_failing_before_end_no_rollout() {
    let members = ["broken", "flaky", "sound"];
    let site = Site::with_fleet(json!({"steps": [], "maxFailed": "50%"}), &members).await;
    site.answer("broken", failed()).await;
    site.is("broken", "WorkerFailed").await;
    site.release(2).await;
    site.version_reaches(2, &members).await;
    for (name, answer) in [("broken", failed()), ("flaky", failed()), ("sound", ready())] {
        site.answer(name, answer).await;
    }
    assert_eq!(figures(&site.fleet_is("Complete").await), [2, 2, 3, 3, 1, 2, 0]);

    site.answer("sound", failed()).await;
    site.until_fleet("counts a failure, and stays Complete", |it| figures(it)[5] == 3 && it.observation.holds("Ready"))
        .await;
}

#[tokio::test]
async fn one_member_of_each_shop_is_in_flight_and_a_closed_window_holds_its_shop() {
    let members = ["a-berlin", "b-berlin", "a-paris"];
    let window = |schedule: String| json!([{"selector": {"matchLabels": {"shop": "paris"}}, "schedule": schedule, "duration": "2h", "timeZone": "Etc/GMT-5"}]);
    // That zone is five hours ahead of UTC.
    let in_hours = |hours| window(format!("0 {} * * *", (Timestamp::now().as_second() / 3600 + 5 + hours) % 24));
    let rollout = json!({"steps": [], "maxInFlight": {"count": 1, "per": "shop"}, "windows": in_hours(12)});
    let site = Site::with_fleet(rollout, &members).await;
    site.release(2).await;
    eventually_eq("one member is written", 1, async || Ok(site.holders_of(2).await.len())).await;
    site.writes_no_key().await;

    let _devices = site.start_devices().await;
    let status = site.fleet_is("AwaitingWindow").await;
    assert_eq!(Timestamp::now().duration_until(status.waiting_until.unwrap().0).as_hours().max(11), 11);
    site.version_reaches(2, &members[..2]).await;
    site.edit_fleet(json!({"rollout": {"windows": in_hours(0)}})).await;
    assert_eq!(figures(&site.fleet_is("Complete").await), [2, 2, 3, 3, 3, 0, 0], "a change of rollout is no revision");
}

#[tokio::test]
async fn an_edit_of_a_config_map_is_a_revision_and_old_ones_are_pruned_unless_a_member_holds_them() {
    let site = Site::with_fleet(json!({"steps": []}), &["hall", "parked"]).await;
    let _devices = site.start_devices().await;
    site.join("parked", json!({"suspend": true})).await;
    site.is("parked", "Confirmed").await;
    let from = json!({"configMapKeyRef": {"name": "settings", "key": "value"}});
    site.edit_fleet(json!({"value": null, "valueFrom": from, "revisionHistoryLimit": 1})).await;
    site.fleet_is("SourceNotFound").await;
    for version in 2..=5 {
        site.ns.apply(&config_map("settings", &format!("version: {version}")).to_string()).await;
        site.until_fleet("completes", |status| status.stable_revision == Some(version)).await;
    }
    eventually_eq("the held, the limit and the stable one remain", [1, 4, 5], async || {
        let kept = site.ns.api::<ControllerRevision>().list(&ListParams::default()).await?;
        Ok(kept.iter().map(|it| it.revision).collect::<Vec<_>>())
    })
    .await;
    site.join("parked", json!({})).await;
    site.version_reaches(5, &["hall", "parked"]).await;
}

#[tokio::test]
async fn members_that_only_return_to_the_stable_value_pass_no_step_for_a_second_change() {
    let members = ["canary", "hall-a", "hall-b"];
    let site = Site::with_fleet(json!({"steps": [canaries(), {"count": 1}]}), &members).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    let halls = json!({"name": "halls", "selector": {"matchLabels": {"ring": "hall"}}, "value": {"version": 3}});
    site.edit_fleet(json!({"value": {"version": 1}, "overrides": [halls]})).await;
    site.version_reaches(2, &[]).await;
    site.answer("canary", ready()).await;
    eventually_eq("one hall goes first", 1, async || Ok(site.holders_of(3).await.len())).await;
    site.writes_no_key().await;
    assert_eq!(site.fleet_is("AwaitingMembers").await.step, Some(1));
}
