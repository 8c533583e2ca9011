//! What the command line shows of Fleets and their members.

use super::*;
use crate::cli::{assert_row, config_map, data, each, ending, fails_naming, saved};
use crate::harness::Cmd;

const THREE: [&str; 3] = ["canary-berlin", "hall-berlin", "hall-paris"];

fn for_berlin(value: &Value) -> Value {
    json!({"overrides": [{"name": "berlin", "selector": {"matchLabels": {"shop": "berlin"}}, "value": value}]})
}

#[tokio::test]
async fn status_shows_each_step_and_exits_as_wait_does() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &THREE).await;
    ending(0, splitkey(&site, "rollout status fleet/kiosks --watch")).await;
    site.release(2).await;
    site.until_fleet("counts the canary", |status| figures(status)[3] == 1).await;
    let shown = ending(1, splitkey(&site, "rollout status kiosks")).await.stdout;
    for row in ["kiosks: Progressing, revision 2 over 1", "> 0 ring=canary ▒", "1 the rest ░", "AwaitingMembers for "]
    {
        assert_row(&shown, row);
    }
    assert_row(&ending(0, splitkey(&site, "status --not-ready")).await.stdout, "kiosks Progressing 1 2 3 1 0 0 0");

    let in_a_terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
    let watch = [env!("CARGO_BIN_EXE_splitkey"), "rollout", "status", "kiosks", "--watch"];
    let terminal = site.ns.user().running(Cmd::new("python3").args(["-c", in_a_terminal]).args(watch)).spawn();
    terminal.wait_for_log("\x1b[1A\x1b[2K").await;
    ending(1, splitkey(&site, "rollout status kiosks --watch --timeout=1s")).await;

    let watching = splitkey(&site, "rollout status kiosks --watch").spawn();
    watching.wait_for_log("AwaitingMembers: step 0").await;
    site.answer("canary-berlin", failed()).await;
    assert_eq!(watching.wait_for_exit().await.code(), Some(3));
    assert_row(&watching.logs(), "canary-berlin WorkerFailed valve stuck");
    assert!(!watching.logs().contains('\x1b'));
    terminal.wait_for_exit().await;
    assert!(terminal.logs().matches("the rest").count() > 1, "{}", terminal.logs());
    fails_naming(splitkey(&site, "rollout status tills"), "there is no Fleet tills").await;
}

#[tokio::test]
async fn wait_is_for_the_newest_revision() {
    let site = Site::with_fleet(json!({"steps": [canaries()]}), &THREE).await;
    ending(0, splitkey(&site, "wait")).await;
    site.release(2).await;
    assert_eq!(data(1, splitkey(&site, "wait --timeout 0s")).await["ready"], 0);
    site.version_reaches(2, &THREE[..1]).await;
    // The canary's status still shows its confirmation of version 1.
    site.release(1).await;
    ending(1, splitkey(&site, "wait canary-berlin --timeout 3s")).await;

    site.release(3).await;
    site.version_reaches(3, &THREE[..1]).await;
    site.answer("canary-berlin", failed()).await;
    assert_eq!(data(3, splitkey(&site, "wait hall-paris")).await["stragglers"][0]["reason"], "RolledBack");
    let _devices = site.start_devices().await;
    site.release(4).await;
    ending(0, splitkey(&site, "wait")).await;
    assert_eq!(site.holders_of(4).await.len(), 3);
}

#[tokio::test]
async fn history_and_explain_say_who_changed_what_and_which_layer_set_it() {
    let site = Site::with_fleet(json!({"steps": []}), &THREE).await;
    let _devices = site.start_devices().await;
    let fleet =
        site.fleet_manifest(&merged(for_berlin(&json!({"locale": "de"})), &json!({"value": {"version": 2}}))).await;
    let cause = json!({"metadata": {"annotations": {"kubernetes.io/change-cause": "ticket 7"}}});
    let (params, fleet) = (PatchParams::apply("flux").force(), Patch::Apply(merged(fleet, &cause)));
    // Field managers' times are in whole seconds.
    site.writes_no_key().await;
    site.ns.api::<Fleet>().patch(FLEET, &params, &fleet).await.unwrap();
    site.fleet_is("Complete").await;

    let history = data(0, splitkey(&site, "rollout history kiosks")).await;
    assert_eq!(
        [each(&history, "changedBy"), each(&history, "changeCause")],
        [json!(["test", "flux"]), json!([null, "ticket 7"])]
    );
    let whole = site.rollout("history --revision 2").await;
    for row in ["2 Stable 20", "value/version: 1 -> 2", r#"overrides[berlin].value: {"locale":"de"}"#] {
        assert_row(&whole, row);
    }
    fails_naming(splitkey(&site, "rollout history kiosks --revision 9"), "revision 9 is not kept").await;

    site.join("hall-berlin", json!({"value": {"volume": 3, "version": null}})).await;
    site.until("hall-berlin", "holds revision 2", |it| it.fleet_revision == Some(2) && it.observation.holds("Ready"))
        .await;
    let explained = splitkey(&site, "explain hall-berlin").run().await;
    for row in [
        "hall-berlin holds revision 2",
        r#"/locale "de" the Fleet's overrides[berlin].value"#,
        "/version (removed) its own value",
    ] {
        assert_row(&explained, row);
    }
    assert_eq!(
        Some(data(0, splitkey(&site, "explain hall-berlin")).await["value"].take()),
        site.spec("hall-berlin").await
    );
}

#[tokio::test]
async fn diff_forecasts_the_steps_that_the_rollout_takes_and_what_would_stall_it() {
    let members = ["a-berlin", "b-berlin", "c-berlin", "d-berlin", "a-paris"];
    let schema = json!({"schema": {"spec": {"type": "object", "properties": {"version": {"type": "integer"}}}}});
    let site = Site::with_kind(merged(gateable(), &schema)).await;
    site.found_fleet(json!({"steps": [{"percent": 50}]}), &members).await;
    let diff = |object: Value| {
        splitkey(&site, &format!("diff --server-side --field-manager=test -f {}", saved(&object.to_string())))
    };
    assert_eq!(each(&data(0, diff(site.fleet_manifest(&json!({})).await)).await, "action"), json!(["unchanged"]));
    let misfit = data(3, diff(site.fleet_manifest(&for_berlin(&json!({"version": "two"}))).await)).await;
    assert!(misfit[0]["note"].as_str().unwrap().contains("overrides[berlin].value"), "{misfit}");
    let joiner = data(1, diff(site.member_manifest("e-berlin", &json!({})))).await;
    assert_eq!((&joiner[0]["action"], &joiner[0]["fields"][0]["to"]), (&json!("create"), &json!({"version": 1})));

    let change = for_berlin(&json!({"version": 2}));
    let shown = ending(1, diff(site.fleet_manifest(&change).await)).await.stdout;
    for row in ["The Fleet kiosks would change 4 of 5 members", "0 up to 50% 2 0", "1 the rest 2 0"] {
        assert_row(&shown, row);
    }
    let forecast = data(1, diff(site.fleet_manifest(&change).await)).await;
    let first: Vec<_> =
        forecast[0]["rollout"]["steps"][0]["members"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    site.edit_fleet(change).await;
    site.version_reaches(2, &first).await;

    site.ns.apply(&config_map("settings", "volume: 1").to_string()).await;
    site.edit_fleet(json!({"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "value"}}})).await;
    let by_config_map = data(1, diff(config_map("settings", "volume: 2"))).await;
    assert_eq!(each(&by_config_map, "kind"), json!(["ConfigMap", "Fleet"]));
}

#[tokio::test]
async fn any_record_has_a_history_and_can_be_grouped_by_a_field_of_its_answer() {
    let site = Site::start().await;
    site.apply_space(json!({"bucket": {"history": 5}})).await;
    site.space_is("Connected").await;
    for (name, target, version) in [("hall", 20, "2.3"), ("lobby", 20, "2.3"), ("lobby", 21, "2.4"), ("bar", 20, "2.3")]
    {
        site.apply(name, json!({"value": {"target": target}})).await;
        site.is_synced(name).await;
        site.answer(name, json!({"report": {"version": version}})).await;
        site.is(name, "Confirmed").await;
    }
    let grouped = splitkey(&site, "status --by-field /report/version").run().await;
    for row in ["VERSION REASON COUNT", "2.3 Confirmed 2 bar,hall", "2.4 Confirmed 1 lobby"] {
        assert_row(&grouped, row);
    }
    fails_naming(splitkey(&site, "status --by-field report.version"), "JSON pointer").await;

    site.put("lobby", "spec", None).await;
    let history = data(0, splitkey(&site, "history lobby")).await;
    assert_eq!(each(&history, "value"), json!([{"target": 20}, {"target": 21}, null]));
    assert_eq!(each(&history, "writer"), json!(["lobby at generation 1", "lobby at generation 2", null]));
    assert_eq!(history[1]["answer"], json!({"report": {"version": "2.4"}}));
    assert!(splitkey(&site, "history lobby").run().await.contains("/target: 20 -> 21"));
    ending(1, splitkey(&site, &format!("history {}", site.key("absent")))).await;
}
