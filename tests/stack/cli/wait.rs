//! `wait`, and examples/two-rings.sh.

use std::path::Path;
use std::time::Duration;

use splitkey::contract::Kind;
use splitkey::store::{Worker, WorkerEvent};

use super::*;
use crate::harness::{Cluster, ClusterOptions, Direction, Flow, Proxy, User, eventually, repo_path, tool_path};

#[tokio::test]
async fn an_old_ready_never_counts_even_before_the_operator_has_seen_the_edit() {
    let (site, operator) = Site::with_own_operator().await;
    site.ns.apply(&config_map("ring", "target: 19").to_string()).await;
    site.apply("shared", value_from("ring")).await;
    site.apply("own", json!({})).await;
    site.apply("bound", json!({"bindings": [{"path": "/peer", "recordRef": {"name": "own", "path": "/state"}}]})).await;
    for name in ["shared", "own", "bound"] {
        site.confirm(name).await;
    }
    assert_eq!(splitkey(&site, "wait").run().await, "done: 3 of 3 ready (3 needed), 0 waiting, 0 failed\n");
    ending(0, splitkey(&site, "wait bound")).await;

    operator.pause();
    site.ns.apply(&config_map("ring", "target: 20").to_string()).await;
    site.apply("own", json!({"value": {"target": 5}})).await;
    site.ns.kubectl(&["wait", "record/shared", "--for=condition=Ready", "--timeout=0"]).await;
    let tally = data(1, splitkey(&site, "wait --timeout 1s")).await;
    assert_eq!(each(&tally["stragglers"], "name"), json!(["own", "shared"]));
    assert_eq!(each(&tally["stragglers"], "reason"), json!(["NotSeenYet", "NotSeenYet"]));

    // The value changes again during the wait, which ends only when that last one is confirmed.
    let wait = splitkey(&site, "wait shared").spawn();
    wait.wait_for_log("0 of 1 ready").await;
    site.ns.apply(&config_map("ring", "target: 23").to_string()).await;
    operator.resume();
    site.holds("shared", Some(json!({"target": 23}))).await;
    site.is("shared", "AwaitingWorker").await;
    assert!(wait.exit_status().is_none(), "{}", wait.logs());
    site.confirm("shared").await;
    assert!(wait.wait_for_exit().await.success(), "{}", wait.logs());

    site.ns.apply(&config_map("ring", "{").to_string()).await;
    assert_eq!(data(3, splitkey(&site, "wait shared")).await["stragglers"][0]["reason"], "InvalidSource");
    fails_naming(splitkey(&site, "wait -l ring=none"), "no Record matches").await;
    fails_naming(splitkey(&site, "wait own absent"), "there is no Record absent").await;
    fails_naming(splitkey(&site, "wait -l =="), "the API server refused").await;
}

#[tokio::test]
async fn a_wait_spares_a_share_and_gives_up_once_too_many_have_failed() {
    let typed = Typed::new();
    let fails = json!({"failedWhen": {"path": "/state", "in": ["failed"], "messagePath": "/error"}});
    let site = Site::with_kind(merged(typed.declaration(), &fails)).await;
    typed.create(&site, "hall", &json!({})).await;
    for name in ["a", "b", "c"] {
        site.apply(name, json!({})).await;
        site.is_synced(name).await;
    }
    let [half, most] = ["50%", "75%"].map(|share| splitkey(&site, &format!("wait --min-ready {share}")).spawn());
    site.answer("hall", json!({})).await;
    site.answer("a", json!({"state": "failed", "error": "valve stuck"})).await;
    most.wait_for_log("1 of 4 ready (3 needed), 2 waiting, 1 failed").await;
    ending(3, splitkey(&site, "wait --min-ready 1 --max-failed 0")).await;

    site.answer("b", json!({"state": "failed"})).await;
    assert_eq!(most.wait_for_exit().await.code(), Some(3));
    assert_row(&most.logs(), "a Failed WorkerFailed valve stuck");
    assert_row(&most.logs(), "c Waiting NeverConfirmed");
    assert!(half.exit_status().is_none());
    site.confirm("c").await;
    assert!(half.wait_for_exit().await.success());
}

#[tokio::test]
async fn a_user_of_one_namespace_hears_at_once_of_a_missing_right_and_of_a_value_that_does_not_fit() {
    let site = Site::with_kind(json!({"schema": {"spec": {"properties": {"target": {"type": "number"}}}}})).await;
    site.apply("lobby", json!({"value": {"target": "warm"}})).await;
    for line in [
        "create serviceaccount ci",
        "create role ci --verb=list --resource=records.splitkey.dev",
        "create rolebinding ci --role=ci --serviceaccount=NS:ci",
    ] {
        site.ns.kubectl(&line.replace("NS", site.ns.name()).split(' ').collect::<Vec<_>>()).await;
    }
    let ci = site.ns.cluster().service_account(site.ns.name(), "ci").await;
    until_wait_says(&ci, 2, "cannot watch resource").await;

    let add_watch = r#"[{"op": "add", "path": "/rules/0/verbs/-", "value": "watch"}]"#;
    site.ns.kubectl(&["patch", "role/ci", "--type=json", "-p", add_watch]).await;
    until_wait_says(&ci, 3, "InvalidValue").await;
}

#[tokio::test]
async fn a_typed_resource_that_is_deleted_before_its_first_list_is_not_waited_for() {
    let ns = Cluster::start(ClusterOptions::default()).await.namespace().await;
    ns.apply(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
          metadata: {name: lamps.records.splitkey.dev},
          spec: {group: records.splitkey.dev, scope: Namespaced, names: {kind: Lamp, plural: lamps},
            versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}",
    )
    .await;
    ns.dynamic_api("records.splitkey.dev/v1alpha1", "Lamp").await;
    let spec = "{spaceRef: {name: demo}, kind: com.example.lamp, qualifiers: {device: a}}";
    ns.apply(&format!("{{apiVersion: splitkey.dev/v1alpha1, kind: Record, metadata: {{name: a}}, spec: {spec}}}"))
        .await;

    let (user, link) = (ns.user(), Proxy::start(ns.cluster().addr()));
    link.set(Direction::ToServer, Flow::Delay(Duration::from_secs(1)));
    let waiting = user.via(link.addr()).running(offline("wait --timeout 0s")).spawn();
    eventually("it has found the resource", async || {
        anyhow::ensure!(user.requests().to("lamps").matching(|request| request.verb == "watch").count() > 0);
        Ok(())
    })
    .await;
    ns.cluster().kubectl(&["delete", "crd", "lamps.records.splitkey.dev"]).await;
    link.heal();
    assert_eq!(waiting.wait_for_exit().await.code(), Some(1), "{}", waiting.logs());
}

/// A new right takes a moment to come into force.
async fn until_wait_says(user: &User, code: i32, text: &str) {
    eventually(&format!("wait says {text}"), async || {
        let outcome = user.running(offline("wait")).output().await;
        anyhow::ensure!(
            outcome.code == Some(code) && (outcome.stdout.contains(text) || outcome.stderr.contains(text)),
            "{outcome:?}"
        );
        Ok(())
    })
    .await;
}

/// Thermostats that refuse more than 30 degrees, or the one in the hall more than 25.
async fn thermostats(mut worker: Worker) -> anyhow::Result<()> {
    loop {
        if let WorkerEvent::Spec(spec) = worker.next().await? {
            let limit = if spec.key().base().ends_with("hall") { 25 } else { 30 };
            let too_hot = spec.parse::<Value>()?["target"].as_i64() > Some(limit);
            worker.answer(&spec, &json!({"state": if too_hot { "failed" } else { "ready" }})).await?;
        }
    }
}

#[tokio::test]
async fn the_example_script_rolls_a_change_through_two_rings_and_rolls_a_bad_one_back() {
    let site = Site::with_kind(json!({"failedWhen": {"path": "/state", "in": ["failed"]}})).await;
    let worker = Worker::for_kind(site.bucket().await, Kind::split(&site.kind, &["device"]).unwrap()).unwrap();
    let _worker = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(thermostats(worker)));
    for (name, ring) in [("canary", "1"), ("lobby", "2"), ("hall", "2")] {
        let source = merged(config_map(&format!("ring-{ring}"), "target: 19\n"), &json!({"data": {"other": "kept"}}));
        site.ns.kubectl(&["apply", "-f", &saved(&source.to_string())]).await;
        apply_labelled(&site, name, json!({"ring": ring}), &value_from(&format!("ring-{ring}"))).await;
    }
    let script = repo_path("examples/two-rings.sh").display().to_string();
    let folders = [Path::new(env!("CARGO_BIN_EXE_splitkey")), &tool_path("kubectl")]
        .map(|tool| tool.parent().unwrap().to_owned());
    let path = format!("{}:{}:/usr/bin:/bin", folders[0].display(), folders[1].display());
    let roll_out =
        |value: &str| site.ns.user().running(Cmd::new("/bin/bash").args([&script, &saved(value)]).env("PATH", &path));

    ending(0, roll_out("target: 22\n")).await;
    for name in ["canary", "lobby", "hall"] {
        assert_eq!(site.spec(name).await, Some(json!({"target": 22})));
    }
    let untouched = site.entry("lobby", "spec").await;

    let refused = ending(1, roll_out("target: 99\n")).await;
    assert_row(&refused.stdout, "canary Failed WorkerFailed");
    assert_eq!(site.spec("canary").await, Some(json!({"target": 22})));
    assert_eq!(site.entry("lobby", "spec").await, untouched);

    assert_row(&ending(1, roll_out("target: 28\n")).await.stdout, "hall Failed WorkerFailed");
    for name in ["canary", "lobby", "hall"] {
        assert_eq!(site.spec(name).await, Some(json!({"target": 22})));
    }
    ending(0, splitkey(&site, "wait --timeout 0s")).await;
    assert_eq!(site.ns.kubectl(&["get", "configmap/ring-2", "-o", "jsonpath={.data.other}"]).await, "kept");
}

#[tokio::test]
async fn a_confirmation_from_before_a_change_and_its_undoing_does_not_count() {
    let (site, operator) = Site::with_own_operator().await;
    let release = async |target: u8| {
        site.ns.apply(&config_map("ring", &format!("target: {target}")).to_string()).await;
        site.holds("lobby", Some(json!({"target": target}))).await;
    };
    site.apply("lobby", value_from("ring")).await;
    release(1).await;
    site.confirm("lobby").await;

    // The key moves on twice. The old status is put back, as it stands while status writes trail.
    let confirmed = json!({"status": site.is("lobby", "Confirmed").await});
    release(2).await;
    release(1).await;
    site.is("lobby", "AwaitingWorker").await;
    operator.terminate().await;
    let patch = json!([{"op": "replace", "path": "/status", "value": confirmed["status"]}]).to_string();
    site.ns.kubectl(&["patch", "record/lobby", "--subresource=status", "--type=json", "-p", &patch]).await;
    assert_eq!(data(1, splitkey(&site, "wait --timeout 0s")).await["stragglers"][0]["reason"], "NotSeenYet");

    operator.restart().await;
    site.is("lobby", "AwaitingWorker").await;
    site.confirm("lobby").await;
    ending(0, splitkey(&site, "wait")).await;
}
