//! `diff`, whose forecasts are checked against what the operator then does.

mod dry_run;
mod files;

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use splitkey::api::v1alpha1::RecordStatus;

use super::*;
use crate::harness::Nats;

fn diff(site: &Site, objects: &[Value]) -> Cmd {
    splitkey(site, "diff -f -").stdin(documents(objects))
}

#[tokio::test]
async fn diff_foretells_what_applying_does_and_writes_nothing() {
    let site = Site::start().await;
    for name in ["same", "edited", "moved", "tuned", "tampered"] {
        site.apply(name, json!({})).await;
        site.is_synced(name).await;
    }
    for device in ["found", "foreign", "tampered"] {
        site.put(device, "spec", Some(r#"{"target": 21.0}"#)).await;
    }
    site.is("tampered", "Conflict").await;
    let elsewhere = |device: &str| json!({"qualifiers": {"device": device}});
    let cases = [
        ("same", json!({"value": {"target": 21.0, "unset": null}}), "unchanged", "NeverConfirmed"),
        ("edited", json!({"value": {"target": 22}}), "update", "NeverConfirmed"),
        ("moved", elsewhere("there"), "replace", "NeverConfirmed"),
        ("tuned", json!({"removalPolicy": "Retain"}), "configure", "NeverConfirmed"),
        ("new", json!({}), "create", "NeverConfirmed"),
        ("found", json!({"adopt": true}), "adopt", "NeverConfirmed"),
        ("foreign", json!({}), "conflict", "Conflict"),
        ("tampered", json!({"value": {"target": 5}}), "conflict", "Conflict"),
        ("rival", elsewhere("same"), "conflict", "Conflict"),
        ("misfit", json!({"qualifiers": {"room": "a"}}), "stall", "InvalidQualifiers"),
        ("early", value_from("later"), "wait", "SourceNotFound"),
        ("lost", json!({"spaceRef": {"name": "other"}}), "wait", "SpaceNotFound"),
    ];
    let file = saved(&documents(&cases.each_ref().map(|(name, changes, ..)| site.record_manifest(name, changes))));
    let (user, before) = (site.ns.user(), site.last_revision().await);

    let forecast = data(3, user.running(offline(&format!("diff -f {file}")))).await;
    assert_eq!(each(&forecast, "action"), json!(cases.each_ref().map(|case| case.2)), "{forecast:#}");
    let table = ending(3, user.running(offline(&format!("diff -f {file}")))).await.stdout;
    assert_row(&table, &format!("update record/edited {} /target: 21 -> 22", site.key("edited")));
    assert_row(&table, &format!("replace record/moved {} {} is deleted once", site.key("there"), site.key("moved")));
    let writes = user.requests().writes().matching(|request| !request.uri.contains("dryRun=All"));
    assert_eq!((writes.count(), site.last_revision().await), (0, before));

    site.ns.kubectl(&["apply", "-f", &file]).await;
    for (name, _, _, reason) in &cases {
        site.is(name, reason).await;
    }
    assert_eq!(site.last_revision().await, before + 3, "one each for update, replace and create");
    let settled = cases[..6].iter().map(|(name, changes, ..)| site.record_manifest(name, changes)).collect::<Vec<_>>();
    assert_eq!(ending(0, diff(&site, &settled)).await.stdout, "unchanged: 6\n");

    let rehearsal = [site.record_manifest("new", &json!({"providerMode": "Local"}))];
    assert!(ending(3, diff(&site, &rehearsal)).await.stdout.contains("confirm-replace"));
    site.annotate("new", "splitkey.dev/confirm-replace", "true").await;
    assert_eq!(data(1, diff(&site, &rehearsal)).await[0]["action"], "replace");
    fails_naming(diff(&site, &[site.record_manifest("Lobby", &json!({}))]), "lower-case letters").await;
}

#[tokio::test]
async fn a_file_may_bring_its_own_space_kind_and_config_map() {
    let (site, typed) = (Site::empty(Nats::start().await).await, Typed::new());
    let schema = json!({"properties": {"target": {"type": "number"}, "unit": {"type": "string", "default": "C"}}});
    let basis = [
        site.kind_manifest(&merged(typed.declaration(), &json!({"schema": {"spec": schema}}))),
        site.space_manifest("demo", &json!({})),
        config_map("ring", "target: 19"),
        site.record_manifest("lobby", &value_from("ring")),
    ];
    let all = [&[typed.manifest(&site, "hall", &json!({}))], &basis[..]].concat();
    let forecast = data(1, diff(&site, &all)).await;
    assert_eq!(each(&forecast, "action"), json!(["create"; 5].to_vec()));
    assert_eq!(forecast[4]["fields"], json!([{"path": "", "to": {"target": 21, "unit": "C"}}]));

    site.ns.apply(&documents(&basis)).await;
    typed.create(&site, "hall", &json!({})).await;
    site.is_synced("lobby").await;
    ending(0, diff(&site, &all)).await;
    let no_cluster = |objects: &[Value]| {
        offline(&format!("diff -f - -n {} --server {}", site.ns, site.nats.url())).stdin(documents(objects))
    };
    ending(0, no_cluster(&all)).await;
    let moved = typed.manifest(&site, "hall", &json!({"qualifiers": {"device": "porch"}}));
    assert_eq!(data(1, no_cluster(&[basis[0].clone(), moved])).await[0]["action"], "replace");

    let twins = ["one", "two"].map(|name| site.record_manifest(name, &json!({"qualifiers": {"device": "twin"}})));
    assert_eq!(each(&data(3, diff(&site, &twins)).await, "action"), json!(["create", "conflict"]));
    for (changes, remedy) in [
        (json!({"value": {"target": "warm"}}), r#"/value/target is not of type "number""#),
        (json!({"valeu": {}}), "its spec, where /valeu is not a field"),
    ] {
        fails_naming(diff(&site, &[typed.manifest(&site, "hall", &changes)]), remedy).await;
    }
    fails_naming(diff(&site, &[twins[0].clone(), twins[0].clone()]), "also in standard input, document 1").await;

    // A ConfigMap alone changes the Records that read it, with or without NATS to ask.
    let edit = [config_map("ring", "target: 20")];
    let with_nats = ending(1, diff(&site, &edit)).await.stdout;
    assert_row(&with_nats, &format!("update record/lobby {} /target: 19 -> 20", site.key("lobby")));
    assert_eq!(data(3, diff(&site, &[config_map("ring", "target: warm")])).await[1]["action"], "stall");
    site.nats.stop().await;
    fails_naming(diff(&site, &edit), "--skip-bucket").await;
    assert_eq!(ending(1, diff(&site, &edit).arg("--skip-bucket")).await.stdout, with_nats);
}

#[tokio::test]
async fn yaml_means_to_diff_what_it_means_to_kubectl_and_replace_on_draws_a_new_key() {
    let qualifiers = json!([{"name": "device"}, {"name": "instance", "fromInstanceId": true}]);
    let site = Site::with_kind(json!({"qualifiers": qualifiers, "replaceOn": ["/model"]})).await;
    let file = |model: &str| {
        let value = "a: [on, No, y, 'yes', 010, 0x1F, 1_000, 1e3, 1.0, 2026-01-01, 1:30, ~, {b: null}], c: null";
        let spec = format!("spaceRef: {{name: demo}}, kind: {}, qualifiers: {{device: a}}", site.kind);
        let head = "apiVersion: splitkey.dev/v1alpha1\nkind: Record\nmetadata: {name: a}";
        saved(&format!("{head}\nspec: {{{spec}, value: {{model: {model}, {value}}}}}\n"))
    };
    site.ns.kubectl(&["apply", "-f", &file("one")]).await;
    site.is_synced("a").await;
    ending(0, splitkey(&site, "diff -f").arg(file("one"))).await;

    let forecast = data(1, splitkey(&site, "diff -f").arg(file("two"))).await;
    assert_eq!((&forecast[0]["action"], &forecast[0]["key"]), (&json!("replace"), &json!(site.key("a.<instance>"))));
}

#[tokio::test]
async fn pointing_an_observer_at_another_key_is_a_change() {
    let site = Site::start().await;
    let observing = |device: &str| json!({"observeOnly": true, "qualifiers": {"device": device}});
    site.apply("spy", observing("lobby")).await;
    site.is("spy", "KeyNotFound").await;
    let forecast = data(1, diff(&site, &[site.record_manifest("spy", &observing("hall"))])).await;
    assert_eq!(each(&forecast, "action"), json!(["configure"]), "{forecast:#}");
}

#[tokio::test]
async fn diff_runs_the_operators_own_checks() {
    let site = Site::empty(Nats::with_config("max_payload: 4096").await).await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    let at = |device: &str, target: u8| json!({"qualifiers": {"device": device}, "value": {"target": target}, "removalPolicy": "Retain"});
    site.apply("moving", at("a", 1)).await;
    site.holds("a", Some(json!({"target": 1}))).await;
    site.apply("moving", at("b", 1)).await;
    site.holds("b", Some(json!({"target": 1}))).await;
    site.answer("b", json!({})).await;
    site.until("moving", "has let its old key go", |status| status.observation.holds("Ready") && status.old.is_empty())
        .await;

    let after = |name: &str| json!({"dependsOn": [{"name": name}]});
    let actions = async |code, cases: &[(&str, Value)]| {
        let objects: Vec<_> = cases.iter().map(|(name, changes)| site.record_manifest(name, changes)).collect();
        each(&data(code, diff(&site, &objects)).await, "action")
    };
    assert_eq!(actions(1, &[("moving", at("a", 2))]).await, json!(["replace"]));
    assert_eq!(actions(3, &[("large", json!({"value": "x".repeat(4_000)}))]).await, json!(["stall"]));
    assert_eq!(actions(3, &[("hen", after("egg")), ("egg", after("hen"))]).await, json!(["stall", "stall"]));
    let edit = data(3, diff(&site, &[site.kind_manifest(&json!({"qualifiers": [{"name": "room"}]}))])).await;
    assert!(edit[0]["action"] == "stall" && edit[0]["note"].as_str().unwrap().contains("cannot change"), "{edit:#}");
    site.ns.kubectl(&["delete", "space/demo", "--wait=false"]).await;
    assert_eq!(actions(3, &[("late", json!({}))]).await, json!(["stall"]));
}

#[tokio::test]
async fn whatever_diff_forecasts_for_a_seeded_series_of_edits_is_what_applying_does() {
    let (site, rng) = (Site::start().await, &mut StdRng::seed_from_u64(14));
    let _worker = site.start_worker().await;
    let (names, devices, mut seen) = (["a", "b", "c"], ["p", "q", "r", "s"], BTreeSet::new());
    for round in 0..30 {
        let (name, device) = (*names.choose(rng).unwrap(), *devices.choose(rng).unwrap());
        let changes = json!({
            "qualifiers": {"device": if rng.random_bool(0.6) { name } else { device }},
            "value": {"target": rng.random_range(1..3)},
            "removalPolicy": if rng.random_bool(0.3) { "Retain" } else { "Delete" },
            "adopt": rng.random_bool(0.3),
            "dependsOn": rng.random_bool(0.15).then(|| json!([{"name": "absent"}])),
        });
        let changes = merged(json!({}), &changes);
        let (target, manifest) =
            (changes["qualifiers"]["device"].as_str().unwrap(), site.record_manifest(name, &changes));
        if round % 10 == 0 && site.entry(device, "spec").await.is_none() {
            site.put(device, "spec", Some(r#"{"target": 1}"#)).await;
        }
        let forecast = diff(&site, std::slice::from_ref(&manifest))
            .args(["--server-side", "--field-manager=test", "-o=json"])
            .output()
            .await;
        let forecast = serde_json::from_str::<Value>(&forecast.stdout).unwrap()[0].take();
        let revision = async || site.entry(target, "spec").await.map(|entry| entry.revision);
        let before = (revision().await, site.spec(target).await);

        site.apply(name, changes.clone()).await;
        let is_settled = |status: &RecordStatus| {
            let synced = status.observation.condition("Synced").map(|it| it.reason.as_str());
            (status.observation.holds("Ready") && status.old.is_empty())
                || matches!(synced, Some("Conflict" | "DependencyNotReady"))
        };
        let status = site.until(name, "settles", is_settled).await;
        let (action, written) = (forecast["action"].as_str().unwrap(), revision().await != before.0);
        let expected = match action {
            "conflict" => ("Conflict", false),
            "wait" => ("DependencyNotReady", false),
            "unchanged" | "configure" => ("Confirmed", false),
            "adopt" => ("Confirmed", before.1.as_ref() != Some(&changes["value"])),
            // A key that holds the value already is written again if the Record retained it, and not if it adopts it.
            "replace" => ("Confirmed", written || before.1.as_ref() != Some(&changes["value"])),
            _ => ("Confirmed", true),
        };
        let reason = status.observation.condition("Ready").unwrap().reason.as_str();
        assert_eq!((reason, written), expected, "round {round}: {manifest}\n{forecast}");
        seen.insert(action.to_owned());
        // A Record that waits for a key would take it at a moment of its own choosing.
        if action == "conflict" {
            site.delete(name).await;
            site.is_gone(name).await;
        }
    }
    assert!(seen.len() >= 6, "the series shows too little: {seen:?}");
}
