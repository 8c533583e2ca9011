//! `status`.

use super::*;
use crate::harness::{Cluster, ClusterOptions, repo_path};

#[tokio::test]
async fn status_counts_each_state_and_groups_what_is_wrong_by_label() {
    let typed = Typed::new();
    let site = Site::with_kind(typed.declaration()).await;
    site.put("clash", "spec", Some("{}")).await;
    for (name, shop) in
        [("good", "berlin"), ("stale", "berlin"), ("mute-1", "paris"), ("mute-2", "paris"), ("clash", "paris")]
    {
        apply_labelled(&site, name, json!({"shop": shop}), &json!({})).await;
    }
    site.apply("silent", json!({"confirmWithin": "1s"})).await;
    site.apply("lost", json!({"spaceRef": {"name": "gone"}})).await;
    typed.create(&site, "hall", &json!({})).await;
    site.confirm("good").await;
    site.confirm("stale").await;
    apply_labelled(&site, "stale", json!({"shop": "berlin"}), &json!({"value": {"target": 5}})).await;
    for (name, reason) in [
        ("stale", "AwaitingWorker"),
        ("mute-1", "NeverConfirmed"),
        ("mute-2", "NeverConfirmed"),
        ("clash", "Conflict"),
        ("silent", "ConfirmationOverdue"),
        ("lost", "SpaceNotFound"),
    ] {
        site.is(name, reason).await;
    }

    let overview = splitkey(&site, "status").run().await;
    assert_row(&overview, "SPACE STATE BUCKET RECORDS READY STALE UNCONFIRMED PENDING CONFLICT STALLED");
    assert_row(&overview, "demo Connected cotal_records_demo 7 1 1 3 0 1 1");
    assert_row(&overview, "gone NotListed - 1 0 0 0 1 0 0");
    assert_row(&overview, &format!("demo NeverConfirmed 3 {}/hall,mute-1,mute-2", typed.singular()));
    assert_row(&overview, &format!("demo Conflict 1 clash {} exists and no Record holds it", site.key("clash")));

    let by_shop = data(0, splitkey(&site, "status --not-ready --by shop -l shop")).await;
    assert_eq!(each(&by_shop["groups"], "records"), json!([["mute-1", "mute-2"], ["stale"], ["clash"]]));
    let by_shop = splitkey(&site, "status --by shop --space demo").run().await;
    for row in ["paris NeverConfirmed 2", "- ConfirmationOverdue 1 silent", "berlin Confirmed 1 good"] {
        assert_row(&by_shop, row);
    }
    assert_eq!(data(0, splitkey(&site, "status --not-ready")).await["groups"].as_array().unwrap().len(), 7);
    assert_row(&splitkey(&site, "status -A").run().await, &format!("{}/demo Connected cotal_records_demo 7", site.ns));
    fails_naming(splitkey(&site, "status -l =="), "the API server refused").await;
}

#[tokio::test]
async fn status_shows_the_sidecars_and_does_without_what_is_forbidden() {
    let site = Site::start().await;
    apply_sidecars(&site).await;
    let overview = splitkey(&site, "status --not-ready").run().await;
    assert_row(&overview, "fleet Following eu 12 us false 3 0");
    assert_row(&overview, "shop Observed True 2 0 5 0");

    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    site.ns.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}").await;
    let viewer = site.ns.cluster().service_account(site.ns.name(), "viewer").await;
    fails_naming(viewer.running(offline("status")), "ask for that right").await;
    site.ns.kubectl(&["create", "role", "viewer", "--verb=list,watch", "--resource=records.splitkey.dev"]).await;
    let subject = format!("--serviceaccount={}:viewer", site.ns);
    site.ns.kubectl(&["create", "rolebinding", "viewer", "--role=viewer", &subject]).await;
    viewer.until_allowed("list records.splitkey.dev").await;
    let seen = ending(0, viewer.running(offline("status"))).await;
    assert_row(&seen.stdout, "demo NotListed - 1 1");
    assert!(seen.stderr.contains("replicationgroups.splitkey.dev is forbidden"), "{seen:?}");
    ending(0, viewer.running(offline("wait"))).await;
}

#[tokio::test]
async fn status_needs_the_record_crd_and_does_without_the_others() {
    let cluster = Cluster::start(ClusterOptions { without_crds: true, ..ClusterOptions::default() }).await;
    let status = || cluster.admin().running(offline("status"));
    fails_naming(status(), "`splitkey crds`").await;
    cluster.apply(&fs::read_to_string(repo_path("crds/records.splitkey.dev.yaml")).unwrap()).await;
    cluster.wait_for_crds().await;
    cluster
        .apply(&Site::manifest("Record", "lobby", &json!({"spaceRef": {"name": "demo"}, "kind": "a.b"})).to_string())
        .await;
    let seen = ending(0, status()).await;
    assert_row(&seen.stdout, "demo NotSeenYet 1 lobby");
    assert_eq!(seen.stderr, "");
}
