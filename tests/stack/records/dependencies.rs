//! `dependsOn`: the order of writing and of removal.

use serde_json::{Value, json};

use crate::fixture::{Site, message};

fn after(name: &str) -> Value {
    json!({"dependsOn": [{"name": name}]})
}

#[tokio::test]
async fn a_record_is_written_after_what_it_depends_on_and_removed_before_it() {
    let site = Site::start().await;
    site.apply("sensor", after("gateway")).await;
    assert!(message(&site.is("sensor", "DependencyNotReady").await.observation).ends_with("does not exist"));
    site.apply("gateway", json!({})).await;
    site.until("sensor", "waits for Ready", |status| message(&status.observation).ends_with("is not Ready")).await;
    site.is_synced("gateway").await;
    assert_eq!(site.live_keys().await, ["gateway.spec"]);
    site.confirm("gateway").await;
    site.confirm("sensor").await;

    // An edit of the gateway holds the sensor's next write, and takes nothing from what it has.
    site.apply("gateway", json!({"value": {"target": 22}})).await;
    assert_eq!(site.is("gateway", "AwaitingWorker").await.downstream, ["Record/sensor"]);
    site.is("sensor", "Confirmed").await;

    site.delete("gateway").await;
    assert!(message(&site.is("gateway", "DependantsRemain").await.observation).contains("Record/sensor"));
    site.delete("sensor").await;
    site.is_gone("gateway").await;
    let (sensor, gateway) = (site.entry("sensor", "spec").await.unwrap(), site.entry("gateway", "spec").await.unwrap());
    assert!(gateway.value.is_none() && sensor.revision < gateway.revision);
}

#[tokio::test]
async fn a_cycle_is_named_on_each_member_and_blocks_no_deletion() {
    let site = Site::start().await;
    let _worker = site.start_worker().await;
    for (name, changes) in [("a", json!({})), ("b", after("a")), ("c", after("b"))] {
        site.apply(name, changes).await;
    }
    site.is("c", "Confirmed").await;
    let close_cycle = async || {
        site.apply("a", after("c")).await;
        for (name, cycle) in [("a", "a c b a"), ("b", "b a c b"), ("c", "c b a c")] {
            let path = cycle.split(' ').map(|name| format!("Record/{name}")).collect::<Vec<_>>().join(" -> ");
            let status = site.is(name, "DependencyCycle").await;
            assert!(message(&status.observation).ends_with(&path), "{}", json!(status));
        }
    };
    close_cycle().await;
    site.apply("a", json!({})).await;
    for name in ["a", "b", "c"] {
        site.is(name, "Confirmed").await;
    }

    close_cycle().await;
    site.apply("narcissus", after("narcissus")).await;
    site.is("narcissus", "DependencyCycle").await;
    for name in ["a", "narcissus"] {
        site.delete(name).await;
        site.is_gone(name).await;
    }
    site.is("b", "Confirmed").await;
    assert_eq!(site.spec("a").await, None);
}

#[tokio::test]
async fn a_record_with_more_than_a_thousand_above_it_is_stalled_until_the_chain_is_shorter() {
    let site = Site::start().await;
    let after_many = |prefix: &str, count| json!({"dependsOn": (0..count).map(|n| json!({"name": format!("{prefix}-{n}")})).collect::<Value>()});
    // A Record that does not exist counts too, which spares making a thousand.
    for n in 0..16 {
        site.apply(&format!("rack-{n}"), after_many(&format!("slot-{n}"), if n == 0 { 24 } else { 64 })).await;
    }
    site.apply("hall", after_many("rack", 16)).await;
    site.apply("site", after("hall")).await;
    assert!(message(&site.is("site", "ChainTooLong").await.observation).contains("more than 1000"));
    site.is("hall", "DependencyNotReady").await;

    site.apply("rack-0", after_many("slot-0", 23)).await;
    site.is("site", "DependencyNotReady").await;
}
