//! A Fleet's secrets.

use splitkey::trust::DeviceIdentity;

use super::*;
use crate::trust::secret_from;

const MEMBERS: [&str; 2] = ["canary-a", "rest-b"];

/// Both members have confirmed the secret `psk-one`, and the Secret `two` exists as well.
async fn enrolled_fleet() -> (Site, [DeviceIdentity; 2]) {
    let (site, _) = Site::signing_with(json!({})).await;
    let identities = [site.enrol(MEMBERS[0]).await, site.enrol(MEMBERS[1]).await];
    site.put_secret("one", "psk-one").await;
    site.put_secret("two", "psk-two").await;
    site.edit_fleet(merged(secret_from("one"), &json!({"spaceRef": {"name": SPACE}, "value": {"version": 1}}))).await;
    site.found_fleet(json!({"steps": [canaries()]}), &MEMBERS).await;
    (site, identities)
}

#[tokio::test]
async fn naming_another_secret_is_staged_and_rolled_back_and_editing_one_reaches_all_at_once() {
    let (site, [canary, rest]) = enrolled_fleet().await;
    let untouched = site.entry("rest-b", "spec").await.unwrap().revision;
    site.edit_fleet(secret_from("two")).await;
    site.delivers("canary-a", &canary, "psk-two").await;
    site.answer("canary-a", failed()).await;
    site.fleet_is("RolledBack").await;
    site.delivers("canary-a", &canary, "psk-one").await;
    assert_eq!(site.entry("rest-b", "spec").await.unwrap().revision, untouched);

    site.put_secret("one", "psk-edited").await;
    site.delivers("canary-a", &canary, "psk-edited").await;
    site.delivers("rest-b", &rest, "psk-edited").await;

    let _devices = site.start_devices().await;
    site.rollout("retry").await;
    site.delivers("rest-b", &rest, "psk-two").await;
    assert_eq!(figures(&site.fleet_is("Complete").await)[..4], [2, 2, 2, 2]);
    splitkey(&site, "wait --timeout 1m").run().await;
    let shown =
        site.ns.kubectl(&["get", "controllerrevisions,fleets", "-o", "json"]).await + &site.rollout("history").await;
    assert!(shown.contains("secrets[/v]/name") && !shown.contains("psk-"), "{shown}");
}

#[tokio::test]
async fn no_step_starts_while_a_secret_of_either_revision_is_gone() {
    let (site, [canary, _]) = enrolled_fleet().await;
    site.ns.kubectl(&["delete", "secret", "one", "two"]).await;
    site.is("canary-a", "SecretNotFound").await;
    let before = site.last_revision().await;
    site.edit_fleet(secret_from("three")).await;
    site.fleet_says("RollbackUnavailable", &["Secret one"]).await;
    site.put_secret("one", "psk-one").await;
    site.fleet_says("SecretNotFound", &["Secret three"]).await;
    assert_eq!(site.last_revision().await, before);

    site.put_secret("three", "psk-three").await;
    site.delivers("canary-a", &canary, "psk-three").await;
}

#[tokio::test]
async fn a_member_that_is_not_enrolled_is_away_and_catches_up_once_it_is() {
    let (site, _) = enrolled_fleet().await;
    let _devices = site.start_devices().await;
    site.ns.kubectl(&["delete", "enrollment", "rest-b"]).await;
    site.is("rest-b", "NotEnrolled").await;
    site.edit_fleet(secret_from("two")).await;
    site.until_fleet("has a new stable revision", |status| status.stable_revision == Some(2)).await;
    site.delivers("rest-b", &site.enrol("rest-b").await, "psk-two").await;
}

#[tokio::test]
async fn a_canary_that_is_not_enrolled_holds_a_change_that_concerns_it_and_no_other() {
    let (site, _) = enrolled_fleet().await;
    let _devices = site.start_devices().await;
    site.ns.kubectl(&["delete", "enrollment", "canary-a"]).await;
    site.is("canary-a", "NotEnrolled").await;
    let for_the_rest = json!({"name": "rest", "selector": {"matchLabels": {"ring": "rest"}}, "value": {"a": 1}});
    site.edit_fleet(json!({"overrides": [for_the_rest]})).await;
    site.fleet_is("Complete").await;

    site.release(2).await;
    site.fleet_is("NoMemberAvailable").await;
    site.version_reaches(2, &[]).await;
}
