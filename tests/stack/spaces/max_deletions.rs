//! `maxDeletions`.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};

use super::*;

const DEVICES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Fills the Space, deletes everything, and returns the Records that are held once two have gone.
async fn prune(site: &Site, limits: Value) -> Vec<String> {
    site.apply_space(json!({"maxDeletions": limits, "removalPolicy": "Delete"})).await;
    site.space_is("Connected").await;
    for name in DEVICES {
        site.deliver(name, 21).await;
    }
    site.records().delete_collection(&DeleteParams::default(), &ListParams::default()).await.unwrap();
    let held = eventually("two Records have gone", async || {
        let left = site.records().list(&ListParams::default()).await?.items;
        ensure!(left.len() == 4, "{} are left", left.len());
        Ok(left.iter().map(ResourceExt::name_any).collect::<Vec<_>>())
    })
    .await;
    for name in &held {
        site.is(name, "DeletionsHeld").await;
    }
    held
}

/// Returns once a further deletion would fall in a later second than those that were let through.
async fn let_through(site: &Site) {
    let since = site.space_is("DeletionsHeld").await.deletions_held_since;
    site.annotate_space(annotation::ALLOW_DELETIONS, since.as_deref()).await;
    let status = site.space_is("Connected").await;
    assert_eq!(status.deletions_held_since, None);
    let through = status.deletions_allowed_through.unwrap().0.as_second();
    eventually_eq("that second is over", true, async || Ok(Timestamp::now().as_second() > through)).await;
}

#[tokio::test]
async fn a_prune_is_held_across_a_restart_until_it_is_let_through() {
    let (site, operator) = Site::with_own_operator().await;
    prune(&site, json!({"count": 2})).await;
    let status = site.space_is("DeletionsHeld").await;
    let since = status.deletions_held_since.unwrap();
    assert_mentions(message(&status.observation), &[&format!("{}={since}", annotation::ALLOW_DELETIONS)]);

    operator.restart().await;
    site.annotate_space(annotation::ALLOW_DELETIONS, Some("true")).await;
    site.deliver("new", 21).await;
    site.bucket_stays_at(9).await;
    assert_eq!(operator.metric("splitkey_deletions_held", &[]).await, Some(1.0));

    let_through(&site).await;
    for name in DEVICES {
        site.is_gone(name).await;
    }
    assert_eq!(site.live_keys().await, ["new.spec"]);

    // The annotation stays, and lets no later prune through.
    site.apply_space(json!({"maxDeletions": {"count": 0}})).await;
    site.space_is("Connected").await;
    site.delete("new").await;
    site.is("new", "DeletionsHeld").await;
    site.delete_space(SPACE).await;
    site.space_is("DeletionsHeld").await;
}

#[tokio::test]
async fn a_held_prune_is_undone_without_a_write_to_its_keys() {
    let site = Site::start().await;
    let held = prune(&site, json!({"percent": 30})).await;
    site.space_is("DeletionsHeld").await;
    let revision = site.last_revision().await;

    site.annotate_space(annotation::RELEASE_AFTER, Some("0s")).await;
    site.space_is("Connected").await;
    assert!(site.records().list(&ListParams::default()).await.unwrap().items.is_empty());

    // A prune that is still running gets no new budget.
    site.deliver(&held[0], 21).await;
    site.delete(&held[0]).await;
    site.is_gone(&held[0]).await;
    site.annotate_space(annotation::RELEASE_AFTER, None).await;
    for name in DEVICES {
        site.deliver(name, 21).await;
    }
    assert_eq!(site.last_revision().await, revision + 2, "only the two that went are written again");
    site.space_is("Connected").await;
}

#[tokio::test]
async fn undoing_a_prune_that_took_the_space_too_keeps_its_bucket() {
    let site = Site::start().await;
    let held = prune(&site, json!({"count": 2})).await;
    site.delete_space(SPACE).await;
    site.annotate_space(annotation::RELEASE_AFTER, Some("0s")).await;
    site.space_is_gone(SPACE).await;
    assert_mentions(&site.event(SPACE, "Retained").await, &["maxDeletions"]);

    let revision = site.last_revision().await;
    site.apply_space(json!({})).await;
    for name in &held {
        site.deliver(name, 21).await;
    }
    assert_eq!(site.last_revision().await, revision);
}

#[tokio::test]
async fn a_deletion_that_was_let_through_and_cannot_finish_does_not_lift_the_limit() {
    let (site, operator) = Site::with_own_operator().await;
    let held = prune(&site, json!({"count": 2})).await;
    site.apply(&held[0], json!({"suspend": true})).await;
    let_through(&site).await;
    site.is(&held[0], "Suspended").await;

    for (name, is_within_the_limit) in [("x", true), ("y", true), ("z", false)] {
        site.deliver(name, 21).await;
        site.delete(name).await;
        if is_within_the_limit {
            site.is_gone(name).await;
        }
    }
    site.is("z", "DeletionsHeld").await;

    // What was let through stays so, during the next hold and after a restart.
    site.space_is("DeletionsHeld").await;
    operator.restart().await;
    site.apply(&held[0], json!({})).await;
    site.is_gone(&held[0]).await;
    assert!(site.spec("z").await.is_some());
}
