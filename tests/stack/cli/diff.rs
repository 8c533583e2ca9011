//! `diff`, whose forecasts are checked against what the operator then does.

mod dry_run;
mod files;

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
        (json!({"valeu": {}}), "spec.valeu is not a field"),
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
