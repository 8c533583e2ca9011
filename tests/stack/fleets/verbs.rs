//! `splitkey rollout pause`, `resume`, `promote`, `abort` and `retry`.

use futures::future::join_all;

use super::*;
use crate::cli::fails_naming;

const BOTH: [&str; 2] = ["canary", "hall"];

#[tokio::test]
async fn an_approval_is_for_one_step_of_one_revision() {
    let site = Site::with_fleet(json!({"steps": [merged(canaries(), &json!({"approve": true}))]}), &BOTH).await;
    let _devices = site.start_devices().await;
    for version in [2, 3] {
        site.release(version).await;
        site.fleet_is("AwaitingApproval").await;
        site.writes_no_key().await;
        site.version_reaches(version, &["canary"]).await;
        site.rollout("promote").await;
        site.fleet_is("Complete").await;
    }
    fails_naming(splitkey(&site, "rollout abort kiosks"), "its rollout is complete").await;
}

#[tokio::test]
async fn abort_wins_over_a_full_promotion_and_retry_starts_again() {
    let site = Site::with_fleet(json!({"steps": [canaries(), {"percent": 100, "approve": true}]}), &BOTH).await;
    site.release(2).await;
    site.rollout("promote --full").await;
    site.version_reaches(2, &BOTH).await;
    site.rollout("abort").await;
    site.fleet_says("RolledBack", &["aborted"]).await;
    site.version_reaches(1, &BOTH).await;
    site.writes_no_key().await;

    site.rollout("retry").await;
    site.version_reaches(2, &["canary"]).await;
    assert_eq!(site.fleet_is("AwaitingMembers").await.step, Some(0));
}

#[tokio::test]
async fn a_pause_and_a_suspension_each_hold_the_next_step() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &BOTH).await;
    site.release(2).await;
    site.version_reaches(2, &["canary"]).await;
    site.rollout("pause").await;
    site.fleet_is("Paused").await;
    site.answer("canary", ready()).await;
    site.writes_no_key().await;

    site.edit_fleet(json!({"suspend": true})).await;
    site.rollout("resume").await;
    site.fleet_is("Suspended").await;
    site.writes_no_key().await;
    site.edit_fleet(json!({"suspend": false})).await;
    site.version_reaches(2, &BOTH).await;
}

#[tokio::test]
async fn a_rollout_that_pauses_on_failure_rewrites_failed_members_on_retry_and_accepts_them_on_resume() {
    let members = ["canary-a", "canary-b", "hall"];
    let site = Site::with_fleet(json!({"steps": [canaries()], "onFailure": "Pause"}), &members).await;
    site.release(2).await;
    site.version_reaches(2, &members[..2]).await;
    let fails_and_is_retried = async |reason: &str, rewritten: &[&str]| {
        site.answer("canary-a", failed()).await;
        site.is("canary-a", "WorkerFailed").await;
        site.fleet_is(reason).await;
        let before = join_all(rewritten.iter().map(|name| site.entry(name, "spec"))).await;
        site.rollout("retry").await;
        for (name, before) in rewritten.iter().zip(before) {
            eventually_eq("it is written again", true, async || Ok(site.entry(name, "spec").await != before)).await;
        }
    };
    fails_and_is_retried("RolloutFailed", &members[..2]).await;
    site.fleet_is("AwaitingMembers").await;
    site.answer("canary-a", failed()).await;
    site.fleet_says("RolloutFailed", &["canary-a (valve stuck)", "resume"]).await;

    site.answer("canary-b", ready()).await;
    site.rollout("resume").await;
    site.version_reaches(2, &members).await;
    site.answer("hall", ready()).await;
    site.fleet_is("Complete").await;
    fails_and_is_retried("Complete", &members[..1]).await;
}

#[tokio::test]
async fn resume_accepts_those_that_failed_during_the_pause_even_if_that_is_the_whole_step() {
    let members = ["canary-a", "canary-b", "hall"];
    let site = Site::with_fleet(json!({"steps": [canaries()], "onFailure": "Pause"}), &members).await;
    site.release(2).await;
    site.version_reaches(2, &members[..2]).await;
    for (count, name) in [(1, "canary-a"), (2, "canary-b")] {
        site.answer(name, failed()).await;
        site.until_fleet("shows the failure", |status| status.failures.len() == count).await;
    }
    site.rollout("resume").await;
    site.version_reaches(2, &members).await;
}
