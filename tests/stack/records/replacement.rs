//! A Record that moves to another key, Space or mode.

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use splitkey::api::annotation;
use splitkey::api::v1alpha1::{Lifecycle, ProviderMode, RecordStatus};
use splitkey::contract::Kind;

use crate::fixture::{Site, condition, merged, serve};

fn at(device: &str) -> Value {
    json!({"qualifiers": {"device": device}})
}

fn old_keys(status: &RecordStatus) -> Vec<&str> {
    status.old.iter().filter_map(|claim| claim.key.as_deref()?.rsplit('.').next()).collect()
}

async fn settled(site: &Site, name: &str) -> RecordStatus {
    site.until(name, "is Ready with no old key", |status| status.observation.holds("Ready") && status.old.is_empty())
        .await
}

async fn site_with_a() -> (Site, RecordStatus) {
    let site = Site::start().await;
    site.apply("a", json!({})).await;
    let status = site.confirm("a").await;
    (site, status)
}

#[tokio::test]
async fn old_keys_stay_until_the_newest_is_ready() {
    let (site, first) = site_with_a().await;
    site.apply("a", at("b")).await;
    let second = site.is_synced("a").await;
    assert_eq!((second.lifecycle, old_keys(&second), &second.value), (Some(Lifecycle::Replaced), vec!["a"], &None));
    assert_ne!(second.current.instance_id, first.current.instance_id);

    site.apply("a", at("c")).await;
    assert_eq!(old_keys(&site.is_synced("a").await), ["a", "b"]);
    assert_eq!(site.live_keys().await, ["a.spec", "a.status", "b.spec", "c.spec"]);
    site.answer("c", json!({})).await;
    assert_eq!(settled(&site, "a").await.lifecycle, Some(Lifecycle::Created));
    assert_eq!(site.live_keys().await, ["c.spec", "c.status"]);
}

#[tokio::test]
async fn going_back_to_an_old_key_never_deletes_it() {
    let (site, _) = site_with_a().await;
    site.apply("a", at("b")).await;
    site.is_synced("a").await;
    site.apply("a", at("a")).await;
    assert_eq!(old_keys(&site.is_synced("a").await), ["b"]);
    site.answer("a", json!({})).await;
    settled(&site, "a").await;
    assert_eq!(site.live_keys().await, ["a.spec", "a.status"]);
}

#[tokio::test]
async fn a_deletion_in_the_middle_of_replacements_removes_every_generation() {
    let (site, _) = site_with_a().await;
    for device in ["b", "c"] {
        site.apply("a", at(device)).await;
        site.is_synced("a").await;
    }
    site.delete("a").await;
    site.is_gone("a").await;
    assert!(site.live_keys().await.is_empty());
}

#[tokio::test]
async fn delete_first_gives_up_the_old_key_only_for_one_that_can_be_had() {
    let (site, _) = site_with_a().await;
    let first = |changes: Value| merged(changes, &json!({"deleteFirst": true}));
    site.put("taken", "spec", Some("{}")).await;
    site.apply("a", first(at("taken"))).await;
    assert_eq!(site.is("a", "Conflict").await.lifecycle, Some(Lifecycle::Replacing));
    site.apply("a", first(merged(at("b"), &json!({"value": "x".repeat(1 << 20)})))).await;
    site.is("a", "ValueTooLarge").await;
    assert_eq!(site.live_keys().await, ["a.spec", "a.status", "taken.spec"]);

    site.apply("a", first(at("b"))).await;
    assert_eq!(site.is_synced("a").await.lifecycle, Some(Lifecycle::Created));
    let (old, new) = (site.entry("a", "spec").await.unwrap(), site.entry("b", "spec").await.unwrap());
    assert!(old.value.is_none() && old.revision < new.revision);
}

#[tokio::test]
async fn a_full_list_of_old_keys_holds_the_next_replacement() {
    let (site, _) = site_with_a().await;
    for n in 1..=8 {
        site.apply("a", at(&n.to_string())).await;
        site.is_synced("a").await;
    }
    site.apply("a", at("9")).await;
    assert_eq!(site.is("a", "TooManyReplacements").await.old.len(), 8);
    assert_eq!(site.spec("9").await, None);
    site.apply("a", merged(at("9"), &json!({"deleteFirst": true}))).await;
    site.is_synced("a").await;
    assert_eq!(site.live_keys().await, ["9.spec"]);
}

#[tokio::test]
async fn a_key_retained_by_a_replacement_outlasts_a_change_of_policy() {
    let (site, _) = site_with_a().await;
    let _worker = site.start_worker().await;
    site.apply("a", merged(at("b"), &json!({"removalPolicy": "Retain"}))).await;
    settled(&site, "a").await;
    site.apply("a", at("b")).await;
    settled(&site, "a").await;
    site.apply("heir", merged(at("a"), &json!({"adopt": true, "removalPolicy": "Retain"}))).await;
    site.is("heir", "Confirmed").await;
    for name in ["heir", "a"] {
        site.delete(name).await;
        site.is_gone(name).await;
    }
    site.holds("b", None).await;
    assert_eq!(site.spec("a").await, Some(json!({"target": 21})));
}

#[tokio::test]
async fn a_change_under_replace_on_takes_a_new_instance_id_and_key() {
    let qualifiers = json!([{"name": "device"}, {"name": "instance", "grammar": "UID", "fromInstanceId": true}]);
    let site = Site::with_kind(json!({"qualifiers": qualifiers, "replaceOn": ["/image"]})).await;
    let _worker = serve(site.bucket().await, Kind::split(&site.kind, &["device", "instance"]).unwrap());
    let mut instances = Vec::new();
    for (image, replicas) in [("v1", 1), ("v1", 2), ("v2", 2)] {
        site.apply("job", json!({"value": {"image": image, "replicas": replicas}})).await;
        instances.push(settled(&site, "job").await.current.instance_id.unwrap());
    }
    assert!(instances[0] == instances[1] && instances[1] != instances[2], "{instances:?}");
    assert_eq!(site.live_keys().await, ["spec", "status"].map(|half| format!("job.{}.{half}", instances[2])));
}

#[tokio::test]
async fn a_move_to_another_space_says_what_keeps_the_old_key() {
    let (site, _) = site_with_a().await;
    site.ns.apply(&site.space_manifest("other", &json!({})).to_string()).await;
    site.named_space_is("other", "Connected").await;
    let _worker = serve(site.bucket_of("other").await, Kind::split(&site.kind, &["device"]).unwrap());
    site.apply_space(json!({"suspend": true})).await;
    site.space_is("Connected").await;
    site.apply("a", json!({"spaceRef": {"name": "other"}})).await;
    assert_eq!(condition(&site.is("a", "Confirmed").await.observation, "CleanedUp"), "False/Suspended");
    assert_eq!(site.live_keys().await, ["a.spec", "a.status"]);
    site.apply_space(json!({})).await;
    assert_eq!(condition(&settled(&site, "a").await.observation, "CleanedUp"), "absent");
    assert!(site.live_keys().await.is_empty());
}

#[tokio::test]
async fn each_generation_is_removed_in_the_mode_that_made_it_stamped_or_not() {
    let (site, operator) = Site::with_own_operator().await;
    let rehearsal = site.bucket_of("dev-demo").await;
    let _workers = [site.start_worker().await, serve(rehearsal.clone(), Kind::split(&site.kind, &["device"]).unwrap())];
    let rehearsed = async || rehearsal.read_entry(&format!("{}.spec", site.key("a"))).await.unwrap().unwrap();
    site.apply("a", json!({})).await;
    settled(&site, "a").await;
    site.apply("a", json!({"providerMode": "Local"})).await;
    site.is("a", "ConsentRequired").await;
    assert_eq!(site.live_keys().await, ["a.spec", "a.status"]);

    site.annotate("a", annotation::CONFIRM_REPLACE, "true").await;
    assert_eq!(settled(&site, "a").await.current.provider_mode, Some(ProviderMode::Local));
    assert!(site.live_keys().await.is_empty() && rehearsed().await.value.is_some());

    // With no stamp, the mode that is asked for now must not be taken for the one that made the key.
    operator.kill();
    let unstamp = Patch::Merge(json!({"status": {"providerMode": null}}));
    site.records().patch_status("a", &PatchParams::default(), &unstamp).await.unwrap();
    site.apply("a", json!({})).await;
    operator.restart().await;
    assert_eq!(settled(&site, "a").await.current.provider_mode, Some(ProviderMode::Live));
    assert!(site.spec("a").await.is_some() && rehearsed().await.value.is_none());
}
