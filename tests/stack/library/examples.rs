use super::*;
use crate::harness::{Cmd, Process, repo_path};

/// Takes a worker that has started without a bucket through a record's life.
async fn answers_as_a_thermostat(worker: &Process, bucket: Bucket, complaint: &str) {
    worker.wait_for_log("waiting").await;
    let bucket = created(bucket).await;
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

#[tokio::test]
async fn the_python_example_answers_with_a_single_devices_grants() {
    let nats = Nats::with_config(&authorization(&[("lobby", grant(Role::Worker).for_key(lobby()))])).await;
    let worker = Cmd::tool("python-nats")
        .arg(repo_path("examples/thermostat.py"))
        .env("NATS_URL", format!("nats://lobby:{PASSWORD}@{}", nats.addr()))
        .spawn();
    let admin = open(nats.url(), login("admin"), None).await;
    answers_as_a_thermostat(&worker, admin, "target must be a number from 5 to 30").await;
    assert!(!nats.logs().contains("Violation"), "{}", nats.logs());
}
