//! DriftWatchSets, and many watches at once.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use kube::api::ListParams;
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{DriftWatch, DriftWatchSet, DriftWatchSetStatus};

use super::finding::deploy_neighbour;
use super::playback::{GROUP, Playback};
use super::site::Site;
use crate::fixture::merged;
use crate::harness::{eventually, eventually_eq};

impl Site {
    async fn apply_set(&self, changes: Value) {
        let spec =
            json!({"targets": [{"region": "eu-west-1", "secretRef": {"name": "aws"}}], "template": {"interval": "1s"}});
        self.ns
            .apply(&crate::fixture::Site::manifest("DriftWatchSet", "all", &merged(spec, &changes)).to_string())
            .await;
    }

    /// Waits for this reason of `Ready`, and these counts of its watches: all, drifted and unknown.
    async fn set_is(&self, reason: &str, counts: [i64; 3]) -> DriftWatchSetStatus {
        eventually(&format!("the set is {reason} with {counts:?}"), async || {
            let set = self.ns.api::<DriftWatchSet>().get("all").await?;
            let status = set.status.context("no status")?;
            let has_reason = status.observation.condition("Ready").is_some_and(|ready| ready.reason == reason);
            let is_current = status.observation.observed_generation == set.metadata.generation;
            ensure!(
                is_current && has_reason && [status.watches, status.drifted, status.unknown] == counts,
                "{status:?}"
            );
            Ok(status)
        })
        .await
    }

    async fn watches(&self) -> Vec<DriftWatch> {
        self.ns.api().list(&ListParams::default()).await.unwrap().items
    }
}

async fn account_with(stacks: impl IntoIterator<Item = String>) -> Playback {
    let aws = Playback::start().await;
    for (number, name) in stacks.into_iter().enumerate() {
        aws.account().deploy(&name, "Web", GROUP, &format!("sg-{}", number + 1), &json!({}));
    }
    aws
}

#[tokio::test]
async fn a_set_follows_the_stacks_that_match_and_a_failed_listing_removes_nothing() {
    let long = "P".repeat(128);
    let aws = account_with(["prod-a", "Prod-A", "prod-A", "test", &long].map(String::from)).await;
    let site = Site::start(&aws.url, |_| Vec::new()).await;
    site.apply_set(json!({"match": {"names": ["prod-*", "PP*"]}})).await;
    assert_eq!(site.set_is("Observed", [3, 0, 0]).await.coverage, "3/3");
    aws.account().groups.insert("sg-1".into(), vec![22]);
    let drifted = site.set_is("Observed", [3, 1, 0]).await.drifted_watches.remove(0);
    assert!(drifted.starts_with("all-prod-a-"), "{drifted}");

    site.ns.kubectl(&["patch", "driftwatch", &drifted, "--type=merge", r#"--patch={"spec": {"owned": true}}"#]).await;
    eventually_eq("the edit is put back", false, async || Ok(site.watches().await.iter().any(|it| it.spec.owned)))
        .await;

    let uids = async || site.watches().await.into_iter().map(|it| it.metadata.uid).collect::<BTreeSet<_>>();
    let before = uids().await;
    let targets = json!([{"region": "eu-west-1", "secretRef": {"name": "aws"}}, {"region": "us-east-1"}]);
    site.apply_set(json!({"targets": targets, "match": {"names": ["prod-a"]}})).await;
    site.set_is("IdentityNotAllowed", [3, 1, 0]).await;
    assert_eq!(uids().await, before);
    assert!(aws.account().calls.iter().all(|call| call.region == "eu-west-1"));

    site.apply_set(json!({"match": {"names": ["prod-a", "test"]}})).await;
    site.set_is("Observed", [2, 1, 0]).await;
    assert_eq!(uids().await.intersection(&before).count(), 1);
}

#[tokio::test]
async fn watches_excuse_what_their_neighbours_declare_from_the_first_observation_on() {
    let aws = super::check::shop().await;
    deploy_neighbour(&aws);
    let site = Site::start(&aws.url, |_| Vec::new()).await;
    let app = Site::manifest(&json!({"aws": {"stack": "app"}})).replace(r#""name":"shop""#, r#""name":"app""#);
    site.ns.apply(&app).await;
    site.watch(json!({"interval": "1h"})).await;
    assert_eq!(site.is("Drifted=False/NoDrift").await.result.findings, []);

    // Nobody compares what a suspended watch's stack declares.
    site.ns.kubectl(&["patch", "driftwatch/app", "--type=merge", r#"-p={"spec":{"suspend":true}}"#]).await;
    site.ns.kubectl(&["annotate", "driftwatch/shop", "splitkey.dev/reconcile-at=now"]).await;
    site.is("Drifted=True/DriftFound").await;
}

#[tokio::test]
async fn after_a_restart_many_watches_wait_their_turns_and_keep_their_metrics() {
    let aws = account_with((0..30).map(|n| format!("stack-{n}"))).await;
    aws.account().groups.insert("sg-1".into(), vec![22]);
    let site = Site::start(&aws.url, |_| vec!["--aws-rate=0".into()]).await;
    site.apply_set(json!({"template": {"interval": "8760h"}})).await;
    let drifted = site.set_is("Observed", [30, 1, 0]).await.drifted_watches.remove(0);

    let before = aws.account().count("GetTemplate");
    site.observer.restart().await;
    eventually_eq("all have their series", Some(30), async || Ok(site.metric("coverage_ratio", &[]).await)).await;
    assert_eq!(site.metric("drifted", &[("watch", &drifted)]).await, Some(1));
    assert_eq!(aws.account().count("GetTemplate"), before);
}
