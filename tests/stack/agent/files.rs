//! Formats, permissions, symlinks, local changes and a full disk.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use super::device::{Device, sh};
use crate::harness::eventually_eq;

fn names_in(device: &Device, folder: &str) -> anyhow::Result<Vec<String>> {
    let entries = fs::read_dir(device.path(folder))?.map(|entry| Ok(entry?.file_name().display().to_string()));
    let mut names = entries.collect::<anyhow::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

#[tokio::test]
async fn each_format_is_written_with_its_mode_and_nothing_else_is_left() {
    let files = json!([
        {"path": "etc/a", "mode": "0644"},
        {"path": "etc/b", "format": "yaml"},
        {"path": "etc/c", "from": "/env", "format": "env"},
        {"path": "etc/d", "from": "/env/A", "format": "text"},
    ]);
    let (_nats, device) = Device::with(json!({"files": files})).await;
    let _agent = device.start();
    for text in ["first", "$(no)"] {
        device.publish(json!({"env": {"A": text}})).await;
        device.answers("ready").await;
    }
    let written = ["etc/a", "etc/b", "etc/c", "etc/d"].map(|name| device.read(name));
    assert_eq!(
        written,
        ["{\n  \"env\": {\n    \"A\": \"$(no)\"\n  }\n}\n", "env:\n  A: \"$(no)\"\n", "A=\"\\$(no)\"\n", "$(no)"]
    );
    let modes = ["etc", "etc/a", "etc/b", "state"].map(|name| fs::metadata(device.path(name)).unwrap().mode() & 0o777);
    assert_eq!(modes, [0o755, 0o644, 0o600, 0o700]);
    eventually_eq("nothing is staged", ["a", "b", "c", "d"], async || names_in(&device, "etc")).await;
    eventually_eq("the old copies are gone", 4, async || Ok(names_in(&device, "state/files")?.len())).await;
}

#[tokio::test]
async fn a_local_change_is_put_back_without_writing_through_a_symlink() {
    let (_nats, device) = Device::with(json!({})).await;
    let _agent = device.start();
    device.deliver("one").await;
    device.write("etc/a", "edited");
    device.journal_is(&["one+one", "one+one"]).await;

    device.write("outside", "one");
    fs::set_permissions(device.path("outside"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink(device.path("outside"), device.path("link")).unwrap();
    fs::rename(device.path("link"), device.path("etc/a")).unwrap();
    fs::set_permissions(device.path("etc/b"), fs::Permissions::from_mode(0o666)).unwrap();
    eventually_eq("both are private files again", [0o100_600; 2], async || {
        Ok([fs::symlink_metadata(device.path("etc/a"))?.mode(), fs::symlink_metadata(device.path("etc/b"))?.mode()])
    })
    .await;

    symlink(device.path("outside"), device.path("etc/.b.splitkey-new")).unwrap();
    device.deliver("two").await;
    assert_eq!(device.read("outside"), "one");
}

#[tokio::test]
async fn a_first_change_that_fails_leaves_what_was_there_before() {
    let files = ["a", "b", "c"].map(|name| json!({"path": format!("etc/{name}"), "from": "/v", "format": "text"}));
    let (_nats, device) = Device::with(json!({"files": files})).await;
    device.write("etc/a", "factory");
    fs::set_permissions(device.path("etc/a"), fs::Permissions::from_mode(0o664)).unwrap();
    device.write("outside", "linked");
    symlink("../outside", device.path("etc/b")).unwrap();
    let _agent = device.start();
    device.publish(json!({"v": "bad-apply"})).await;
    device.rolls_back().await;
    assert_eq!(device.journal(), ["bad-apply+bad-apply", "factory+linked"]);
    assert_eq!(fs::metadata(device.path("etc/a")).unwrap().mode() & 0o777, 0o664);
    assert!(device.path("etc/b").is_symlink() && !device.path("etc/c").exists());
}

#[tokio::test]
async fn a_folder_that_is_a_symlink_is_refused_until_it_is_mended() {
    let (_nats, device) = Device::with(json!({})).await;
    fs::create_dir(device.path("outside")).unwrap();
    symlink("outside", device.path("etc")).unwrap();
    let _agent = device.start();
    device.publish(json!({"v": "one"})).await;
    let answer = device.answers("failed").await;
    assert!(answer["error"].as_str().unwrap().contains("etc is a symlink"), "{answer}");
    assert!(names_in(&device, "outside").unwrap().is_empty() && device.journal().is_empty());
    fs::remove_file(device.path("etc")).unwrap();
    device.answers("ready").await;
}

#[tokio::test]
async fn a_full_disk_fails_a_change_harmlessly_and_does_not_stop_a_rollback() {
    let apply = "if grep -q fills disk/a; then cat /dev/zero > disk/filler; fi";
    let (_nats, device) = Device::with(json!({
        "stateDir": "disk/state",
        "files": [{"path": "disk/a", "from": "/v", "format": "text"}],
        "apply": {"run": sh(apply)},
        "check": {"run": ["true"]},
    }))
    .await;
    let agent = device.start_on_small_disk();
    let on_disk = |name| format!("/proc/{}/root{}", agent.pid(), device.path("disk").join(name).display());
    device.publish(json!({"v": "one"})).await;
    agent.until("the agent is ready", async || device.answer_now("ready").await).await;

    device.publish(json!({"v": "fills"})).await;
    assert!(device.rolls_back().await.starts_with("apply exited with code 1"));
    assert_eq!(fs::read_to_string(on_disk("a")).unwrap(), "one");

    let large = "x".repeat(40_000);
    device.publish(json!({"v": large})).await;
    let answer = device.answers("failed").await;
    assert!(answer["error"].as_str().unwrap().contains("No space left on device"), "{answer}");
    assert_eq!(fs::read_to_string(on_disk("a")).unwrap(), "one");
    fs::remove_file(on_disk("filler")).unwrap();
    device.answers("ready").await;
    assert_eq!(fs::read_to_string(on_disk("a")).unwrap(), large);
}
