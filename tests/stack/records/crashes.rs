//! The operator is killed, or loses an acknowledgement, between two writes.

use anyhow::ensure;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use splitkey::api::FINALIZER;

use crate::fixture::{Site, merged};
use crate::harness::{Direction, Flow, Nats, Proxy, Role, eventually, eventually_eq};

/// A site whose operator reaches the API server and NATS through these two proxies.
async fn behind_proxies() -> (Site, Role, Proxy, Proxy) {
    let site = Site::empty(Nats::start().await).await.in_own_shard();
    let (api, nats) = (Proxy::start(site.ns.cluster().addr()), Proxy::start(site.nats.addr()));
    site.apply_kind(json!({})).await;
    site.apply_space(json!({"nats": {"servers": [nats.nats_url()]}})).await;
    let operator = site.operator_as(&site.ns.user().via(api.addr())).start().await;
    site.space_is("Connected").await;
    // The default shard reports on Records whose Space it has yet to see. It sees Spaces in order.
    let marker = merged(site.space_manifest("marker", &json!({})), &json!({"metadata": {"labels": null}}));
    site.ns.apply(&marker.to_string()).await;
    site.named_space_is("marker", "Connected").await;
    (site, operator, api, nats)
}

/// Applies a Record while the operator's requests are held, and kills it once the key is written.
async fn crash_before_the_status(site: &Site, operator: &Role, api: &Proxy, name: &str, changes: &Value) {
    api.set(Direction::ToServer, Flow::Hold);
    let record = merged(site.record_manifest(name, changes), &json!({"metadata": {"finalizers": [FINALIZER]}}));
    site.ns.apply(&record.to_string()).await;
    site.holds(name, Some(record["spec"]["value"].clone())).await;
    operator.kill();
    api.cut();
    api.heal();
    let record = site.records().get(name).await.unwrap();
    assert_ne!(record.status.unwrap().observation.observed_generation, record.metadata.generation);
}

#[tokio::test]
async fn a_kill_between_the_key_and_the_status_causes_no_conflict_and_no_second_write() {
    let (site, operator, api, _nats) = behind_proxies().await;
    for target in [21, 22] {
        crash_before_the_status(&site, &operator, &api, "lobby", &json!({"value": {"target": target}})).await;
        let written = site.entry("lobby", "spec").await.unwrap();
        operator.restart().await;
        let status = site.is("lobby", "NeverConfirmed").await;
        assert_eq!(status.current.spec_revision, i64::try_from(written.revision.get()).ok());
        assert_eq!(status.current.instance_id.unwrap(), written.headers.get("Splitkey-Instance").unwrap().as_str());
        assert_eq!(site.last_revision().await, written.revision.get());
    }
}

#[tokio::test]
async fn a_key_that_no_status_names_is_found_by_its_mark() {
    let (site, operator, api, _nats) = behind_proxies().await;
    let _worker = site.start_worker().await;
    crash_before_the_status(&site, &operator, &api, "renamed", &json!({})).await;
    site.apply("renamed", json!({"qualifiers": {"device": "new"}})).await;
    operator.restart().await;
    site.holds("renamed", None).await;

    crash_before_the_status(&site, &operator, &api, "deleted", &json!({})).await;
    site.delete("deleted").await;
    operator.restart().await;
    site.is_gone("deleted").await;
    eventually_eq("only the new key is left", ["new.spec", "new.status"], async || Ok(site.live_keys().await)).await;
}

#[tokio::test]
async fn a_lost_acknowledgement_causes_no_conflict_and_no_second_write() {
    let (site, _operator, _api, nats) = behind_proxies().await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    nats.set(Direction::ToClient, Flow::Drop);
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    site.holds("lobby", Some(json!({"target": 22}))).await;
    let written = site.last_revision().await;
    nats.cut();
    nats.heal();
    assert_eq!(site.is_synced("lobby").await.current.spec_revision, i64::try_from(written).ok());
    assert_eq!(site.last_revision().await, written);
}

#[tokio::test]
async fn kills_during_a_burst_of_renames_leave_exactly_the_declared_keys() {
    const RECORDS: usize = 12;
    let (site, operator) = Site::with_own_operator().await;
    let _worker = site.start_worker().await;
    let foreign = site.put("foreign", "spec", Some("{}")).await;
    let mut random = StdRng::seed_from_u64(4);
    let mut declared = vec![String::new(); RECORDS];
    for _ in 0..8 {
        let kill_at = random.random_range(RECORDS / 2..RECORDS);
        for (n, device) in declared.iter_mut().enumerate() {
            // Three keys each, so that many a rename goes back to a key that is not cleaned up yet.
            *device = format!("r{n}-{}", random.random_range(0..3));
            let changes = json!({"qualifiers": {"device": device}, "deleteFirst": random.random_bool(0.3)});
            site.apply(&format!("r{n}"), changes).await;
            if n == kill_at {
                operator.kill();
            }
        }
        operator.restart().await;
    }

    let devices = declared.iter().map(String::as_str).chain(["foreign"]);
    let mut expected: Vec<_> =
        devices.flat_map(|device| [format!("{device}.spec"), format!("{device}.status")]).collect();
    expected.sort();
    for n in 0..RECORDS {
        site.until(&format!("r{n}"), "has settled", |status| {
            status.observation.holds("Ready") && status.old.is_empty()
        })
        .await;
    }
    eventually("the bucket holds the declared keys", async || {
        let keys = site.live_keys().await;
        ensure!(keys == expected, "{keys:?}");
        Ok(())
    })
    .await;
    assert_eq!(site.entry("foreign", "spec").await.unwrap().revision.get(), foreign);
}
