//! Deleting a Space, or its whole namespace.

use k8s_openapi::api::core::v1 as core;
use kube::Api;

use super::*;

#[tokio::test]
async fn a_space_waits_for_its_records_and_then_takes_along_the_buckets_that_it_made() {
    let site = Site::without_space(Nats::start().await).await;
    site.apply_space(json!({"removalPolicy": "Delete"})).await;
    site.deliver("lobby", 21).await;
    site.apply("trial", json!({"providerMode": "Local"})).await;
    site.is_synced("trial").await;

    site.delete_space(SPACE).await;
    assert_mentions(message(&site.space_is("RecordsRemain").await.observation), &["Space: 2"]);
    site.deliver("lobby", 22).await;
    site.apply("late", json!({})).await;
    site.is("late", "SpaceDeleting").await;

    site.apply_space(json!({"removalPolicy": "Delete", "suspend": true})).await;
    for name in ["lobby", "trial", "late"] {
        site.annotate(name, annotation::RELEASE_AFTER, "0s").await;
        site.delete(name).await;
    }
    site.space_is("Suspended").await;
    assert!(stream_info(&site.nats, STREAM).await.is_some());

    site.apply_space(json!({"removalPolicy": "Delete"})).await;
    site.space_is_gone(SPACE).await;
    assert_eq!(jetstream(&site.nats, "STREAM.NAMES", &Value::Null).await["total"], 0);
    site.event(SPACE, "BucketDeleted").await;
}

#[tokio::test]
async fn a_bucket_outlives_its_space_by_default_and_a_later_space_of_that_name_too() {
    let site = Site::start().await;
    site.delete_space(SPACE).await;
    site.space_is_gone(SPACE).await;

    site.apply_space(json!({"removalPolicy": "Delete"})).await;
    site.space_is("Connected").await;
    site.delete_space(SPACE).await;
    site.space_is_gone(SPACE).await;
    assert_mentions(&site.event(SPACE, "Retained").await, &["did not make it"]);
    assert!(stream_info(&site.nats, STREAM).await.is_some());
}

#[tokio::test]
async fn a_rehearsal_bucket_that_another_space_has_come_to_serve_is_not_deleted() {
    let site = Site::without_space(Nats::start().await).await;
    site.apply_space(json!({"removalPolicy": "Delete"})).await;
    site.apply("trial", json!({"providerMode": "Local"})).await;
    site.is_synced("trial").await;
    site.delete("trial").await;
    site.is_gone("trial").await;
    // A new session opens the rehearsal bucket only if a Record asks for it.
    site.annotate_space(annotation::RECONCILE_AT, Some("now")).await;
    site.apply_named_space("dev-demo", &json!({})).await;
    let bucket = site.named_space_is("dev-demo", "Connected").await.bucket.unwrap();

    site.delete_space(SPACE).await;
    assert_mentions(&site.event(SPACE, "Retained").await, &["another Space"]);
    assert_eq!(stream_info(&site.nats, "KV_cotal_records_dev-demo").await.unwrap()["created"], bucket.created);
}

#[tokio::test]
async fn records_clean_up_after_their_space_was_forced_out() {
    let site = Site::start().await;
    site.deliver("lobby", 21).await;
    site.delete_space(SPACE).await;
    site.ns.kubectl(&["patch", "space", SPACE, "--type=merge", "-p", r#"{"metadata":{"finalizers":[]}}"#]).await;
    site.is("lobby", "SpaceNotFound").await;
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    assert_eq!(site.live_keys().await, [""; 0]);
}

#[tokio::test]
async fn with_nats_gone_for_good_a_deletion_says_so_and_can_be_bounded() {
    let site = Site::without_space(Nats::start().await).await;
    site.apply_space(json!({"removalPolicy": "Delete"})).await;
    site.deliver("lobby", 21).await;
    site.nats.kill();
    site.space_is("NatsUnavailable").await;
    site.delete("lobby").await;
    let blocked = site.is("lobby", "SpaceNotReady").await;
    assert_mentions(message(&blocked.observation), &["cannot connect", &site.key("lobby"), annotation::RELEASE_AFTER]);

    site.annotate_space(annotation::RELEASE_AFTER, Some("18446744073709551615s 1000ms")).await;
    site.until("lobby", "says that it cannot read that", |status| message(&status.observation).contains("is ignored"))
        .await;

    site.annotate_space(annotation::RELEASE_AFTER, Some("3s")).await;
    site.delete_space(SPACE).await;
    site.space_is_gone(SPACE).await;
    site.is_gone("lobby").await;
    assert_mentions(&site.event("lobby", "Released").await, &[&site.key("lobby")]);
    assert_mentions(&site.event(SPACE, "Released").await, &["cotal_records_demo is left behind"]);
}

#[tokio::test]
async fn a_deleted_namespace_is_cleaned_up_over_the_open_connection_or_else_released() {
    let cluster = Cluster::start(ClusterOptions { controller_manager: true, ..ClusterOptions::default() }).await;
    let operator = Role::builder("operator", &cluster.user()).start().await;
    let config = "no_auth_user: ada\nauthorization { users: [{user: ada, password: secret}] }";
    let mut sites = Vec::new();
    for policy in ["Retain", "Delete", "Retain"] {
        let site = Site::on(&cluster, Nats::with_config(config).await).await;
        site.apply_kind(json!({})).await;
        site.apply_secret("nats", &json!({"username": "ada", "password": "secret"})).await;
        site.apply_space(merged(logging_in("nats"), &json!({"removalPolicy": policy}))).await;
        site.apply("lobby", json!({})).await;
        site.confirm("lobby").await;
        site.apply("hall", json!({"dependsOn": [{"name": "lobby"}]})).await;
        site.confirm("hall").await;
        // The namespace controller deletes in no set order, so the worst one is forced.
        site.ns.kubectl(&["delete", "secret", "nats"]).await;
        site.space_is("SecretNotFound").await;
        sites.push(site);
    }
    let [retained, deleted, stuck] = &sites[..] else { unreachable!() };
    let namespaces = Api::<core::Namespace>::all(cluster.client());
    let is_gone = async |site: &Site| {
        let left = async || Ok(namespaces.get_opt(site.ns.name()).await?.map(|left| left.status));
        eventually_eq("the namespace is gone", None, left).await;
    };

    cluster.kubectl(&["delete", "namespace", "--wait=false", retained.ns.name(), deleted.ns.name()]).await;
    retained.space_is_gone(SPACE).await;
    deleted.space_is_gone(SPACE).await;
    assert_eq!(retained.live_keys().await, [""; 0]);
    assert_eq!(stream_info(&deleted.nats, STREAM).await, None);

    // The connection goes with the process, and no Secret is left to open another.
    operator.restart().await;
    cluster.kubectl(&["delete", "namespace", "--wait=false", stuck.ns.name()]).await;
    let names_the_remedy =
        |status: &splitkey::api::v1alpha1::RecordStatus| message(&status.observation).contains("release-after");
    let blocked = stuck.until("hall", "is blocked", names_the_remedy).await;
    assert_mentions(message(&blocked.observation), &["the Secret nats does not exist"]);
    stuck.annotate_space(annotation::RELEASE_AFTER, Some("0s")).await;
    for site in &sites {
        is_gone(site).await;
    }
    assert_eq!(stuck.live_keys().await.len(), 4);
    // A terminating namespace takes no Event.
    operator.wait_for_log(&format!("keys left behind: [{}]", stuck.key("hall"))).await;
}
