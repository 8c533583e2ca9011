//! `check`, the flags, and what systemd expects.

use std::fs;

use serde_json::json;
use tokio::net::UnixDatagram;

use super::device::{Device, agent, sh};
use crate::harness::{DEADLINE, Port, repo_path, scratch_dir};

#[tokio::test]
async fn check_names_what_is_wrong_in_the_file_and_on_the_machine() {
    let dir = scratch_dir("check");
    let check = async |config: &str| {
        fs::write(dir.join("agent.yaml"), config).unwrap();
        agent().args(["check", "--config", "agent.yaml"]).current_dir(&dir).output().await
    };
    let outcome = check(
        "nats: {servers: [nats://127.0.0.1], auth: {credsFile: missing.creds}}\nspace: demo\nkey: a_b.c\n\
         files: [{path: /tmp, format: xml}]\napply: {run: [systemctl reload kiosk]}",
    )
    .await;
    let fields: Vec<_> = outcome.stderr.lines().map(|line| line.split(": ").nth(2).unwrap()).collect();
    assert_eq!((outcome.code, fields), (Some(2), vec!["files[0].format", "nats.auth", "files", "apply.run"]));

    let outcome =
        check(&fs::read_to_string(repo_path("packaging/agent.yaml")).unwrap().replace("systemctl", "sh")).await;
    assert_eq!((outcome.stderr.as_str(), outcome.stdout.as_str()), ("", "agent.yaml is valid\n"));
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[tokio::test]
async fn the_quick_try_flags_need_a_key_and_a_file_and_exclude_a_configuration() {
    for (flags, complaint) in [
        (&["--space", "demo", "--key", "a_b.c"][..], "--file"),
        (&["--config", "agent.yaml", "--space", "demo"], "cannot be used with"),
        (&["--key", "a_b.c", "--file", "a"], "space: set either this or bucket"),
    ] {
        let outcome = agent().args(flags).current_dir(scratch_dir("flags")).output().await;
        assert!(outcome.code == Some(2) && outcome.stderr.contains(complaint), "{outcome:?}");
    }
}

#[tokio::test]
async fn systemd_hears_of_readiness_without_a_network_and_the_watchdog_is_fed_during_a_command() {
    let apply = "echo \"[$NOTIFY_SOCKET]\" >> journal; while kill -0 $PPID; do sleep 0.1; done";
    let closed = Port::reserve();
    let (nats, device) = Device::with(json!({"nats": {"servers": [format!("nats://{}", closed.addr())]}})).await;
    let systemd = UnixDatagram::bind(device.path("notify")).unwrap();
    let hears = async |expected: &str| {
        let mut buffer = [0; 64];
        let heard =
            async { while systemd.recv(&mut buffer).await.is_ok_and(|n| buffer[..n] != *expected.as_bytes()) {} };
        tokio::time::timeout(DEADLINE, heard).await.expect(expected);
    };
    let unit = device.running(agent()).env("NOTIFY_SOCKET", device.path("notify"));
    let offline = unit.clone().spawn();
    hears("READY=1").await;
    assert!(offline.terminate().await.success());
    hears("STOPPING=1").await;

    device.configure(&nats.url(), &json!({"apply": {"run": sh(apply), "timeout": "1h"}}));
    let _agent = unit.env("WATCHDOG_USEC", "300000").spawn();
    device.publish(json!({"v": "one"})).await;
    device.journal_is(&["[]"]).await;
    while systemd.try_recv(&mut [0; 64]).is_ok() {}
    hears("WATCHDOG=1").await;
}
