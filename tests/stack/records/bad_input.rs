//! Bad input is refused at apply time, or stops its own object and no other.

use async_nats::HeaderMap;
use bytes::Bytes;
use serde_json::{Value, json};
use splitkey::contract::Revision;

use crate::fixture::{Site, message};
use crate::harness::Cmd;

#[tokio::test]
async fn the_api_server_refuses_what_it_can_know_to_be_wrong() {
    let site = Site::start().await;
    let refused = [
        (json!({"qualifiers": {"device": "a b"}}), "spec.qualifiers.device"),
        (json!({"qualifiers": {"device": "a>"}}), "spec.qualifiers.device"),
        (json!({"qualifiers": {"device": "x".repeat(65)}}), "64"),
        (json!({"kind": "Com.Example"}), "spec.kind"),
        (json!({"spaceRef": null}), "spec.spaceRef"),
        (json!({"conflictPolicy": "Ignore"}), "Halt"),
        (json!({"confirmWithin": "soon"}), "spec.confirmWithin"),
        (json!({"deleteFirst": true, "removalPolicy": "Retain"}), "choose one"),
        (json!({"observeOnly": true, "adopt": true}), "writes nothing"),
        (json!({"bindings": [{"path": "/a"}]}), "exactly one"),
        (json!({"bindings": [{"path": "a", "configMapKeyRef": {"name": "c", "key": "k"}}]}), "spec.bindings[0].path"),
    ];
    for (changes, cause) in refused {
        let refusal = site.ns.try_apply(&site.record_manifest("bad", &changes).to_string()).await.unwrap_err();
        assert!(refusal.contains(cause), "{changes}: {refusal}");
    }
}

#[tokio::test]
async fn a_bad_record_names_its_cause_and_the_others_are_served() {
    let site = Site::with_kind(json!({"schema": {"spec": {"properties": {"target": {"type": "number"}}}}})).await;
    let nested = (0..65).fold(json!(1), |inner, _| json!({"a": inner}));
    let cases = [
        ("unknown", json!({"kind": "no.such"}), "UnknownKind", "there is no RecordKind no.such"),
        ("homeless", json!({"spaceRef": {"name": "none"}}), "SpaceNotFound", "/none does not exist"),
        ("missing", json!({"qualifiers": null}), "InvalidQualifiers", "device is missing"),
        ("extra", json!({"qualifiers": {"floor": "3"}}), "InvalidQualifiers", "floor is unknown"),
        ("dotted", json!({"qualifiers": {"device": "a.b"}}), "InvalidQualifiers", r#"device is "a.b", but takes"#),
        ("misfit", json!({"value": {"target": "warm"}}), "InvalidValue", r#"/target is not of type "number""#),
        ("nested", json!({"value": nested}), "InvalidValue", "more than 64 levels"),
        ("huge", json!({"value": {"pad": "x".repeat(1 << 20)}}), "ValueTooLarge", "max_payload"),
    ];
    for (name, changes, ..) in &cases {
        site.apply(name, changes.clone()).await;
    }
    for (name, _, reason, cause) in cases {
        let status = site.is(name, reason).await;
        assert!(message(&status.observation).contains(cause), "{name}: {}", json!(status));
    }
    site.apply("good", json!({})).await;
    site.confirm("good").await;
    assert_eq!(site.live_keys().await, ["good.spec", "good.status"]);

    site.apply("good", json!({"value": {"target": "warm"}})).await;
    assert_eq!(site.is("good", "InvalidValue").await.value, Some(json!({"state": "ready"})));
    assert_eq!(site.spec("good").await, Some(json!({"target": 21})));
    for name in ["unknown", "homeless", "huge", "good"] {
        site.delete(name).await;
        site.is_gone(name).await;
    }
    assert!(site.live_keys().await.is_empty());
}

#[tokio::test]
async fn the_largest_value_that_is_not_refused_is_stored() {
    let site = Site::start().await;
    let padded = |size: usize| json!({"value": "x".repeat(size - 2)});
    site.apply("large", padded(1 << 20)).await;
    let refusal = site.is("large", "ValueTooLarge").await.observation;
    let room =
        message(&refusal).split("NATS takes ").nth(1).and_then(|rest| rest.split(':').next()).unwrap().parse().unwrap();
    assert!(room > (1 << 20) - 1024, "{room}");
    site.apply("large", padded(room)).await;
    site.is_synced("large").await;
    // The answer comes down the feed after a stranger's entry that leaves no byte to spare.
    let subject = site.bucket().await.name().subject("stranger");
    site.nats.client().await.request(subject, vec![b'1'; 1 << 20].into()).await.unwrap();
    site.confirm("large").await;
}

#[tokio::test]
async fn a_value_too_deep_for_the_parser_fails_no_list() {
    let (site, operator) = Site::with_own_operator().await;
    let deep = format!("{}1{}", r#"{"a":"#.repeat(300), "}".repeat(300));
    let manifest = site.record_manifest("deep", &json!({"value": "DEEP"})).to_string().replace(r#""DEEP""#, &deep);
    site.ns.user().running(Cmd::tool("kubectl")).args(["create", "-f", "-"]).stdin(manifest).run().await;
    site.apply("good", json!({})).await;
    operator.restart().await;
    site.confirm("good").await;
    site.ns.kubectl(&["wait", "record/deep", "--for=condition=Stalled", "--timeout=2m"]).await;
    site.ns.kubectl(&["delete", "record/deep", "--timeout=2m"]).await;
}

#[tokio::test]
async fn a_bad_status_is_reported_on_its_record_until_the_worker_mends_it() {
    let site = Site::with_kind(json!({"schema": {"status": {"properties": {"state": {"type": "string"}}}}})).await;
    let with = |rest: &Value| format!(r#"{{"observedSpecRevision":REVISION,"state":{rest}}}"#);
    let cases = [
        ("text", "ok".to_owned(), "InvalidStatus", "is not JSON"),
        ("empty", String::new(), "InvalidStatus", "is not JSON"),
        ("bare", r#"{"state":"ready"}"#.to_owned(), "InvalidStatus", "observedSpecRevision"),
        ("quoted", r#"{"observedSpecRevision":"REVISION"}"#.to_owned(), "InvalidStatus", "observedSpecRevision"),
        ("ahead", r#"{"observedSpecRevision":999999}"#.to_owned(), "InvalidStatus", "names revision 999999"),
        ("misfit", with(&json!(3)), "InvalidStatus", "/state is not of type"),
        ("deep", with(&(0..70).fold(json!(1), |inner, _| json!([inner]))), "InvalidStatus", "levels deep"),
        ("reserved", with(&json!({"$serde_json::private::RawValue": "1"})), "InvalidStatus", "is reserved"),
        ("large", with(&json!("x".repeat(70_000))), "StatusTooLarge", "at most 65536"),
    ];
    for (name, text, reason, cause) in cases {
        site.apply(name, json!({})).await;
        let revision = site.is_synced(name).await.current.spec_revision.unwrap();
        site.put(name, "status", Some(&text.replace("REVISION", &revision.to_string()))).await;
        let status = site.is(name, reason).await;
        assert!(message(&status.observation).contains(cause) && status.value.is_none(), "{name}: {}", json!(status));
    }
    site.confirm("text").await;
    site.delete("large").await;
    site.is_gone("large").await;
    assert!(site.entry("large", "status").await.unwrap().value.is_none());
}

#[tokio::test]
async fn an_observed_spec_past_the_limit_is_left_out_of_the_status() {
    let site = Site::start().await;
    site.put("lobby", "spec", Some("[1]")).await;
    site.apply("lobby", json!({"observeOnly": true})).await;
    assert_eq!(site.is_synced("lobby").await.spec_value, Some(json!([1])));
    let revision = site.put("lobby", "spec", Some(&json!(["x".repeat(70_000)]).to_string())).await;
    let shown = site.until("lobby", "shows it", |status| status.current.spec_revision == Some(revision.cast_signed()));
    assert_eq!(shown.await.spec_value, None);
}

#[tokio::test]
async fn the_statuses_of_strangers_take_no_memory_until_a_record_asks_for_one() {
    const STRANGERS: u32 = 1000;
    const PADDING: u32 = 60_000;
    let (site, operator) = Site::with_own_operator().await;
    let resident = async || operator.metric("process_resident_memory_bytes", &[]).await.unwrap();
    let (bucket, padding) = (site.bucket().await, "x".repeat(PADDING as usize));
    let spec = site.put("stranger-0", "spec", Some("{}")).await;
    let status = Bytes::from(json!({"observedSpecRevision": spec, "padding": padding}).to_string());
    let before = resident().await;
    // In batches that the operator has read, or those that wait in its connection would count.
    for batch in 0..STRANGERS / 100 {
        for n in batch * 100..(batch + 1) * 100 {
            let key = format!("{}.status", site.key(&format!("stranger-{n}")));
            bucket.write_entry(&key, Revision::NONE, HeaderMap::new(), status.clone()).await.unwrap();
        }
        site.apply(&format!("own-{batch}"), json!({})).await;
        site.confirm(&format!("own-{batch}")).await;
    }
    let growth = resident().await - before;
    assert!(growth < f64::from(STRANGERS * PADDING) / 2.0, "it grew by {growth} bytes");

    site.apply("stranger-0", json!({"observeOnly": true})).await;
    assert_eq!(site.is("stranger-0", "Confirmed").await.value.unwrap()["padding"], padding);
}
