//! Changing and deleting a kind that has Records.

use super::*;
use crate::cli::config_map;

#[tokio::test]
async fn a_schema_edit_that_would_harm_records_waits_for_an_override() {
    let number = json!({"target": {"type": "number"}, "note": {"type": "string"}});
    let site = Site::with_kind(with_schema(&number)).await;
    site.kind_is("Accepted").await;
    site.apply("lobby", json!({})).await;
    site.apply("typo", json!({"value": {"target": "warm"}})).await;
    site.is_synced("lobby").await;
    assert_mentions(message(&site.is("typo", "InvalidValue").await.observation), &["/target", "number"]);

    let edited = |changes| with_schema(&merged(number.clone(), &changes));
    site.edit_kind(edited(json!({"target": {"maximum": 30}})), "Accepted").await;
    for (changes, offence) in [
        (json!({"note": null}), "/note is removed"),
        (json!({"note": {"default": "none"}}), "default of /note"),
        (json!({"target": {"maximum": 20}}), "lobby"),
    ] {
        assert_mentions(&site.edit_kind(edited(changes), "BreakingSchema").await, &[offence, "force-schema"]);
    }
    site.apply("hall", json!({"value": {"target": 25}})).await;
    site.is_synced("hall").await;

    site.force_schema().await;
    site.is("lobby", "InvalidValue").await;
    assert_eq!(site.spec("lobby").await, Some(json!({"target": 21})));
    site.edit_kind(edited(json!({"note": null})), "BreakingSchema").await;
}

#[tokio::test]
async fn a_refused_schema_is_accepted_once_a_config_map_has_mended_the_value() {
    let site = Site::start().await;
    site.kind_is("Accepted").await;
    site.ns.apply(&config_map("settings", "target: 21").to_string()).await;
    let from = json!({"configMapKeyRef": {"name": "settings", "key": "value"}});
    site.apply("lobby", json!({"value": null, "valueFrom": from})).await;
    site.is_synced("lobby").await;
    site.edit_kind(with_schema(&json!({"target": {"maximum": 20}})), "BreakingSchema").await;
    site.ns.apply(&config_map("settings", "target: 20").to_string()).await;
    site.kind_is("Accepted").await;
}

#[tokio::test]
async fn the_grammar_stays_while_records_exist_and_so_does_the_kind() {
    let site = Site::start().await;
    assert_eq!(site.kind_is("Accepted").await.keys, Some(site.key("<device>")));
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    let by_room = json!({"qualifiers": [{"name": "room"}]});
    site.edit_kind(json!({"split": false, "writers": null}), "GrammarInUse").await;
    site.edit_kind(by_room, "GrammarInUse").await;
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    site.holds("lobby", Some(json!({"target": 22}))).await;
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    assert_eq!(site.kind_is("Accepted").await.keys, Some(site.key("<room>")));

    site.edit_kind(json!({"suspend": true}), "Suspended").await;
    site.apply("lobby", json!({})).await;
    site.is("lobby", "InvalidQualifiers").await;
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    site.edit_kind(json!({}), "Accepted").await;

    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    site.delete_kind().await;
    assert_mentions(message(&site.kind_is("RecordsRemain").await.observation), &["remain: 1"]);
    site.confirm("lobby").await;
    site.apply("late", json!({})).await;
    site.is("late", "KindDeleting").await;
    site.delete("late").await;
    site.delete("lobby").await;
    site.kind_is_gone().await;
    assert_eq!(site.live_keys().await, [""; 0]);
}

#[tokio::test]
async fn a_kind_that_could_not_work_is_refused_at_apply_time_or_by_its_status() {
    let site = Site::empty(Nats::start().await).await;
    let test = json!({"path": "/state", "in": ["ready"]});
    for (changes, refusal) in [
        (json!({"writers": null}), "writers.status is required"),
        (json!({"split": false}), "no meaning for an atomic one"),
        (json!({"qualifiers": [{"name": "a"}, {"name": "a"}]}), "a name of its own"),
        (json!({"qualifiers": [{"name": "a", "grammar": "HEX", "fromInstanceId": true}]}), "HEX needs 64"),
        (json!({"writers": {"status": "operator"}, "readyWhen": test}), "has no worker"),
        (json!({"readyWhen": {"path": "state", "in": [1]}}), "readyWhen.path"),
        (json!({"replaceOn": ["/size"]}), "fromInstanceId"),
        (json!({"resource": {"kind": "Record", "plural": "things"}}), "own kinds"),
    ] {
        let answer = site.ns.try_apply(&site.kind_manifest(&changes).to_string()).await;
        assert_mentions(&answer.expect_err(refusal), &[refusal]);
    }
    let core_name = merged(site.kind_manifest(&json!({})), &json!({"metadata": {"name": "svc"}}));
    assert_mentions(&site.ns.try_apply(&core_name.to_string()).await.unwrap_err(), &["reverse-DNS"]);

    site.apply_space(json!({})).await;
    assert_mentions(&site.edit_kind(with_schema(&json!({"a": {"type": "word"}})), "InvalidSchema").await, &["/a/type"]);
    site.apply("lobby", json!({})).await;
    site.is("lobby", "InvalidKind").await;
    for (property, cause) in [
        (json!({"description": "x".repeat(256 << 10)}), "larger than 256 KiB"),
        // After another member, or the test's own parser would obey it.
        (json!({"$comment": "", "$serde_json::private::RawValue": "{}"}), "is reserved"),
    ] {
        assert_mentions(&site.edit_kind(with_schema(&json!({"a": property})), "InvalidSchema").await, &[cause]);
    }
    site.edit_kind(json!({}), "Accepted").await;
    site.is_synced("lobby").await;
}
