use super::presence::Pings;
use super::*;
use crate::harness::{Cmd, Process, Proxy, repo_path, scratch_dir, tool_path};

/// Takes a worker that has started without a bucket through a record's life.
async fn answers_as_a_thermostat(worker: &Process, bucket: Bucket, complaint: &str) {
    worker.wait_for_log("waiting").await;
    // A bucket that replaces another starts at the time in microseconds, far beyond 32 bits.
    bucket.create(&BucketSettings { first_sequence: Some(1 << 51), ..BucketSettings::default() }).await.unwrap();
    let failed = json!({"state": "failed", "error": complaint});
    for (target, mut status) in [(json!(21), json!({"state": "ready", "target": 21})), (json!(30.5), failed)] {
        status["observedSpecRevision"] = json!(put(&bucket, SPEC, json!({"target": target})).await);
        until_holds(&bucket, STATUS, status).await;
    }
    remove(&bucket, SPEC).await;
    until_holds(&bucket, STATUS, Value::Null).await;
    let revived = put(&bucket, SPEC, json!({"target": 5})).await;
    until_holds(&bucket, STATUS, json!({"state": "ready", "target": 5, "observedSpecRevision": revived})).await;
}

#[tokio::test]
async fn the_rust_example_answers_and_exits_cleanly() {
    let nats = Nats::start().await;
    let worker = Cmd::example("thermostat").env("NATS_URL", nats.url()).env("SPACE", "demo").spawn();
    answers_as_a_thermostat(&worker, open(nats.url(), patient(), None).await, "target 30.5 is outside 5 to 30").await;
    assert!(worker.terminate().await.success());
}

/// Runs an example for one device, with its least grants, through a record's life, an outage and a restart. The outage
/// lasts until the example has logged `retrying` so many times.
async fn serves_one_device(example: impl Fn(&Proxy) -> Cmd, retrying: &str, retries: usize) {
    let nats = Nats::with_config(&authorization(&[("lobby", grant(Role::Worker).for_key(lobby()))])).await;
    let (link, admin) = (Proxy::start(nats.addr()), open(nats.url(), login("admin"), None).await);
    let (mut pings, worker) = (Pings::listen(&admin).await, example(&link).spawn());
    answers_as_a_thermostat(&worker, admin.clone(), "target must be a number from 5 to 30").await;
    assert_eq!(pings.next().await, (lobby().to_string(), json!({"every": 30})));

    let ready = |target, revision| json!({"state": "ready", "target": target, "observedSpecRevision": revision});
    link.cut();
    let revision = put(&admin, SPEC, json!({"target": 6})).await;
    eventually_eq("it has retried", true, async || Ok(worker.logs().matches(retrying).count() >= retries)).await;
    link.heal();
    until_holds(&admin, STATUS, ready(6, revision)).await;

    // A restart writes nothing, so the next spec directly follows the last answer.
    drop(worker);
    let worker = example(&link).spawn();
    worker.wait_for_log(&format!("revision {revision}")).await;
    let next = put(&admin, SPEC, json!({"target": 7})).await;
    until_holds(&admin, STATUS, ready(7, next)).await;
    assert_eq!(revision_of(&admin, STATUS).await.get(), revision.get() + 3);

    put(&admin, STATUS, "{}").await;
    until_holds(&admin, STATUS, ready(8, put(&admin, SPEC, json!({"target": 8})).await)).await;
    assert!(!nats.logs().contains("Violation"), "{}", nats.logs());
}

#[tokio::test]
async fn the_python_example_serves_one_device() {
    let example = |link: &Proxy| {
        let url = format!("nats://lobby:{PASSWORD}@{}", link.addr());
        Cmd::tool("python-nats").arg(repo_path("examples/thermostat.py")).env("NATS_URL", url)
    };
    serves_one_device(example, "nats: encountered error", 1).await;
}

#[tokio::test]
async fn the_javascript_example_serves_one_device_and_outlasts_the_default_reconnect_limit() {
    const DEFAULT_LIMIT: usize = 10;
    // Node looks for packages beside the script.
    let folder = scratch_dir("javascript");
    std::fs::copy(repo_path("examples/thermostat.mjs"), folder.join("thermostat.mjs")).unwrap();
    std::os::unix::fs::symlink(tool_path("nats-node-modules"), folder.join("node_modules")).unwrap();
    let example = |link: &Proxy| {
        let command = Cmd::tool("node").arg(folder.join("thermostat.mjs")).env("NATS_URL", link.nats_url());
        command.env("NATS_USER", "lobby").env("NATS_PASSWORD", PASSWORD)
    };
    serves_one_device(example, "link: reconnecting", DEFAULT_LIMIT + 2).await;
}
