//! The agent is killed, as a power cut or a reboot would kill it.

use serde_json::json;

use super::device::{Device, RECORD_APPLY, sh};
use crate::harness::{Cmd, eventually};

/// A hook that reboots the device, as far as the agent can tell.
const REBOOT: &str = "kill -KILL $PPID";

#[tokio::test]
async fn after_a_hook_that_reboots_the_agent_goes_on_with_the_check() {
    let changes = json!({"apply": {"run": sh(&format!("{RECORD_APPLY}; {REBOOT}"))}, "check": {"within": "1s"}});
    let (_nats, device) = Device::with(changes).await;
    let agent = device.start();
    let reboot = async || {
        agent.wait_for_exit().await;
        agent.respawn();
    };
    device.publish(json!({"v": "one"})).await;
    reboot().await;
    device.answers("ready").await;

    device.publish(json!({"v": "bad-check"})).await;
    reboot().await;
    reboot().await;
    device.rolls_back().await;
    assert_eq!(device.journal(), ["one+one", "bad-check+bad-check", "one+one"]);
}

#[tokio::test]
async fn an_apply_that_a_shutdown_cuts_short_is_no_failure() {
    let shutdown = format!("{RECORD_APPLY}; kill -TERM $PPID; sleep 1; exit 1");
    let (_nats, device) = Device::with(json!({"apply": {"run": sh(&shutdown)}})).await;
    let agent = device.start();
    device.publish(json!({"v": "one"})).await;
    assert!(agent.wait_for_exit().await.success());
    agent.respawn();
    device.answers("ready").await;
    assert_eq!(device.journal(), ["one+one"]);
}

#[tokio::test]
async fn once_reboots_for_a_later_time_and_never_again() {
    let once = json!([{"when": "/rebootAt", "run": sh(&format!("echo reboot >> journal; {REBOOT}"))}]);
    let (nats, device) = Device::with(json!({"once": once})).await;
    let agent = device.start();
    let spec = |v, time| json!({"v": v, "rebootAt": format!("2026-03-01T{time}")});
    device.publish(spec("one", "02:00:00Z")).await;
    device.answers("ready").await;
    device.publish(spec("one", "03:00:00Z")).await;
    agent.wait_for_exit().await;
    device.answer_now("ready").await.expect("the answer is stored before the reboot");
    agent.respawn();

    device.publish(spec("one", "02:00:00Z")).await;
    device.answers("ready").await;
    device.publish(spec("bad-apply", "04:00:00+01:00")).await;
    device.rolls_back().await;
    nats.restart_empty().await;
    let device = device.with_bucket_on(&nats).await;
    device.publish(spec("one", "03:00:00Z")).await;
    device.answers("ready").await;
    device.deliver("two").await;
    assert_eq!(device.journal(), ["one+one", "reboot", "bad-apply+bad-apply", "one+one", "two+two"]);
}

/// strace sends the SIGKILL as the agent enters its nth `fsync` or rename, which are the steps of a change on disk.
#[tokio::test]
async fn kill_9_at_every_step_of_a_change_or_a_rollback_ends_in_the_old_files_or_the_new() {
    async fn kill_at_each(syscall: &str, v: &str, state: &str) -> u32 {
        let (_nats, device) = Device::with(json!({"check": {"every": "1h", "within": "10ms"}})).await;
        let mut agent = device.start();
        for nth in 1.. {
            device.deliver("old").await;
            agent.terminate().await;
            device.publish(json!({"v": v})).await;
            let inject = format!("--inject={syscall}:signal=KILL:when={nth}");
            let strace = Cmd::new("strace").args(["--daemonize", "--output=/dev/null", &inject]);
            let traced = device.running(strace.arg(env!("CARGO_BIN_EXE_splitkey-agent"))).spawn();
            eventually("the agent is killed or has answered", async || match traced.exit_status() {
                Some(_) => Ok(()),
                None => device.answer_now(state).await.map(drop),
            })
            .await;
            let survived = traced.terminate().await.success();
            assert!(device.files().iter().all(|file| file == "old" || file == v), "{:?}", device.files());

            agent = device.start();
            let answer = device.answers(state).await;
            let expected = if state == "ready" { v } else { "old" };
            assert_eq!(device.files(), [expected, expected], "{syscall} {nth}: {answer}");
            let journal = device.journal();
            assert!(journal.iter().all(|line| line == "old+old" || *line == format!("{v}+{v}")), "{journal:?}");
            assert!(journal.iter().filter(|line| line.starts_with(v)).count() <= 1, "{journal:?}");
            device.write("journal", "");
            if survived {
                return nth - 1;
            }
        }
        unreachable!()
    }

    let kills = tokio::join!(
        kill_at_each("fsync", "new", "ready"),
        kill_at_each("fsync", "bad-apply-and-bad-check", "failed"),
        kill_at_each("?renameat,renameat2", "new", "ready"),
    );
    assert!(kills.0 >= 12 && kills.1 >= 12 && kills.2 >= 2, "{kills:?}");
}
