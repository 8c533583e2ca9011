//! Changes, checks, rollbacks and deletions.

use std::fs;

use anyhow::ensure;
use serde_json::json;

use super::device::{Device, RECORD_APPLY, agent, sh};
use crate::fixture::Site;
use crate::harness::{Cmd, Nats, eventually, eventually_eq, repo_path};

#[tokio::test]
async fn a_change_that_fails_is_rolled_back_and_stands_until_another_revision() {
    let (_nats, device) = Device::with(json!({"check": {"within": "1s"}})).await;
    let agent = device.start();
    device.deliver("one").await;
    assert_eq!(device.answers("ready").await, json!({"state": "ready"}));

    device.publish(json!({"v": "bad-apply"})).await;
    assert_eq!(device.rolls_back().await, "apply exited with code 1: bad-apply");
    device.publish(json!({"v": "bad-check"})).await;
    assert_eq!(device.rolls_back().await, "no check passed within 1s: check exited with code 1: bad-check");
    assert_eq!(device.files(), ["one", "one"]);

    agent.wait_for_log(r#""no check passed"#).await;
    let written = device.revision("status").await;
    agent.respawn();
    eventually_eq("the agent answers again", 2, async || Ok(agent.logs().matches(r#""no check passed"#).count())).await;
    assert_eq!(device.revision("status").await, written);

    device.publish(json!({"w": 1})).await;
    let unfit = device.answers("failed").await;
    assert!(unfit["error"].as_str().unwrap().ends_with("etc/a: the value at /v is missing"), "{unfit}");
    device.deliver("one").await;
    assert_eq!(device.journal(), ["one+one", "bad-apply+bad-apply", "one+one", "bad-check+bad-check", "one+one"]);
}

#[tokio::test]
async fn a_later_failure_and_recovery_are_answered_with_the_report() {
    let check = r#"echo >> checks; echo "{\"checks\": $(wc -l < checks)}"; ! test -e sick"#;
    let (_nats, device) = Device::with(json!({"check": {"run": sh(check)}})).await;
    let _agent = device.start();
    device.deliver("one").await;
    eventually("more checks have run", async || {
        ensure!(device.read("checks").len() > 2);
        Ok(())
    })
    .await;
    assert_eq!(device.answers("ready").await, json!({"state": "ready", "report": {"checks": 1}}));

    device.write("sick", "");
    let answer = device.answers("failed").await;
    assert!(answer["report"]["checks"].as_u64() > Some(2) && answer.get("rolledBack").is_none(), "{answer}");
    fs::remove_file(device.path("sick")).unwrap();
    device.answers("ready").await;
    assert_eq!(device.journal(), ["one+one"]);
}

#[tokio::test]
async fn a_hook_that_hangs_is_ended_with_its_whole_process_group() {
    let hang = "if grep -q hang etc/a; then trap '' TERM; sleep 150 & echo $! > child; echo waiting; wait; fi";
    let (_nats, device) = Device::with(json!({"apply": {"run": sh(hang), "timeout": "3s"}})).await;
    let _agent = device.start();
    device.publish(json!({"v": "hang"})).await;
    assert_eq!(device.rolls_back().await, "apply timed out after 3s: waiting");
    let stat = format!("/proc/{}/stat", device.read("child").trim());
    eventually("the hook's child has ended", async || {
        ensure!(fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_new_spec_does_not_wait_for_a_failing_one_to_run_out_of_time() {
    let (_nats, device) = Device::with(json!({"check": {"within": "1h"}})).await;
    let _agent = device.start();
    device.deliver("one").await;
    device.publish(json!({"v": "bad-check"})).await;
    device.journal_is(&["one+one", "bad-check+bad-check"]).await;
    device.publish(json!({"v": "bad-apply"})).await;
    device.rolls_back().await;
    assert_eq!(device.files(), ["one", "one"]);
}

#[tokio::test]
async fn a_deletion_tears_down_once_even_if_it_came_while_the_agent_was_off() {
    let (_nats, device) = Device::with(json!({})).await;
    let agent = device.start();
    device.deliver("one").await;
    device.delete("spec").await;
    eventually_eq("the status is removed", None, async || device.status().await).await;
    assert_eq!(device.journal(), ["one+one", "teardown"]);

    device.deliver("one").await;
    assert!(agent.terminate().await.success());
    // In the operator's order, which leaves no status to show that the device ever had the spec.
    device.delete("status").await;
    device.delete("spec").await;
    agent.respawn();
    device.journal_is(&["one+one", "teardown", "one+one", "teardown"]).await;
    assert_eq!(device.files(), ["one", "one"]);
}

#[tokio::test]
async fn a_once_that_fails_is_answered_and_not_repeated() {
    let once = json!([{"when": "/at", "run": sh("echo once >> journal; echo denied; exit 4")}]);
    let (_nats, device) = Device::with(json!({"once": once, "apply": {"run": sh(RECORD_APPLY)}})).await;
    let _agent = device.start();
    device.deliver("one").await;
    let spec = json!({"v": "one", "at": "2026-03-01T02:00:00Z"});
    device.publish(spec.clone()).await;
    assert_eq!(device.answers("failed").await["error"], "once for /at exited with code 4: denied");
    device.publish(spec).await;
    device.answers("ready").await;
    assert_eq!(device.journal(), ["one+one", "once"]);
}

#[tokio::test]
async fn the_sample_turns_ready_through_the_operator_and_shows_the_agents_error() {
    let site = Site::empty(Nats::start().await).await;
    site.apply_space(json!({})).await;
    let sample = fs::read_to_string(repo_path("manifests/samples/agent/kiosk.yaml")).unwrap();
    site.ns.user().running(Cmd::tool("kubectl")).args(["apply", "-f", "-"]).stdin(sample).run().await;
    let device = Device::of(site.bucket().await);
    let flags = ["--server", &site.nats.url(), "--space", "demo", "--key", super::device::KEY, "--file", "kiosk.json"];
    let apply = ["--", "sh", "-c", "! grep -o broken kiosk.json"];
    let _agent = agent().args(flags).args(apply).current_dir(device.path("")).spawn();
    site.is("lobby-kiosk", "Confirmed").await;
    let delivered = device.read("kiosk.json");
    assert!(delivered.contains(r#""version": "2.4""#), "{delivered}");

    let patch = r#"{"spec": {"value": {"version": "broken"}}}"#;
    site.ns.kubectl(&["patch", "record", "lobby-kiosk", "--type=merge", "--patch", patch]).await;
    let shows_error = |status: &splitkey::api::v1alpha1::RecordStatus| {
        crate::fixture::message(&status.observation).contains("apply exited with code 1: broken")
    };
    assert!(!site.until("lobby-kiosk", "shows the error", shows_error).await.observation.holds("Ready"));
    assert_eq!(device.read("kiosk.json"), delivered);
}
