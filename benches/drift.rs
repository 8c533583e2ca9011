//! Times `splitkey drift check` on large stacks, with every AWS call taking 100 ms: `cargo bench --bench drift`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a benchmark fails by panicking")]

#[path = "../tests/stack/harness/mod.rs"]
mod harness;
#[path = "../tests/stack/drift/playback.rs"]
mod playback;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use harness::Cmd;
use playback::{GROUP, Playback};
use serde_json::{Value, json};

const RESOURCES: usize = 500;
const TYPES: [&str; 10] = [
    "AWS::DynamoDB::Table",
    "AWS::ECR::Repository",
    "AWS::ECS::Cluster",
    "AWS::IAM::Role",
    "AWS::KMS::Key",
    "AWS::Lambda::Function",
    "AWS::Logs::LogGroup",
    "AWS::S3::Bucket",
    "AWS::SQS::Queue",
    "AWS::SSM::Parameter",
];
const LATENCY: Duration = Duration::from_millis(100);
const GOAL: Duration = Duration::from_secs(6);
const GROUPS_A_CALL: usize = 200;
const RUNS: usize = 3;

/// A stack in which `groups` of the resources are security groups.
async fn stack(groups: usize) -> Playback {
    let aws = Playback::start().await;
    let mut account = aws.account();
    account.latency = LATENCY;
    account.schemas.extend(TYPES.map(|name| (name.into(), json!({"readOnlyProperties": ["/properties/Serial"]}))));
    for n in 0..RESOURCES {
        let (name, type_name) = (format!("Resource{n}"), TYPES[n % TYPES.len()]);
        if n < groups {
            account.deploy("shop", &name, GROUP, &format!("sg-{n}"), &json!({}));
            continue;
        }
        let tags: Vec<_> = (0..5).map(|tag| json!({"Key": format!("tag{tag}"), "Value": name})).collect();
        account.deploy("shop", &name, type_name, &name, &json!({"Name": name, "Tags": tags}));
        let live = account.model(type_name, &name);
        live["Tags"].as_array_mut().unwrap().reverse();
        live["Serial"] = n.into();
        live["Options"] = (0..10).map(|option| (format!("Option{option}"), json!("DISABLED"))).collect();
    }
    drop(account);
    aws
}

/// The time from the start of the process to its end, with no schema cached.
async fn observe(aws: &Playback) -> Duration {
    let check = ["drift", "check", "--stack=shop", "--region=eu-west-1", "--output=json"];
    let start = Instant::now();
    let result = Cmd::splitkey().args(check).env("AWS_ENDPOINT_URL", &aws.url).run().await;
    let elapsed = start.elapsed();
    assert_eq!(serde_json::from_str::<Value>(&result).unwrap()["counts"]["observed"], RESOURCES);
    elapsed
}

#[tokio::main]
async fn main() -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    println!("{RESOURCES} resources, {LATENCY:?} a call, median of {RUNS} runs");
    println!("groups  seconds  goal  EC2 calls  goal  most calls at once");
    for groups in [0, 250, RESOURCES] {
        let (aws, mut times) = (stack(groups).await, Vec::new());
        for _ in 0..RUNS {
            times.push(observe(&aws).await);
        }
        times.sort();
        let (time, account) = (times[RUNS / 2], aws.account());
        let (calls, allowed) = (account.count("DescribeSecurityGroups") / RUNS, groups.div_ceil(GROUPS_A_CALL));
        let (seconds, goal, at_once) = (time.as_secs_f64(), GOAL.as_secs(), account.most_in_flight);
        println!("{groups:6}  {seconds:7.2}   < {goal}  {calls:9}  {allowed:4}  {at_once:18}");
        if time >= GOAL || calls > allowed {
            code = ExitCode::FAILURE;
        }
    }
    code
}
