//! Text from a worker cannot steer a terminal, wherever it is shown, and data keeps its value.

use serde_json::{Value, json};

use crate::fixture::{Site, message};
use crate::harness::{Cmd, Nats};

const UNSAFE: &str = "\u{202e}\u{2066}\u{200f}\u{200b}\u{feff}\u{ad}\u{2028}\u{2029}\u{9b}\u{7f}\u{e0041}";
const ORDINARY: &str = "שלום 温度 👩\u{200d}🚀";

#[track_caller]
fn assert_safe(text: &str) {
    assert!(text.contains(ORDINARY) && !text.contains(|character| UNSAFE.contains(character)), "{text:?}");
}

#[tokio::test]
async fn a_workers_words_are_safe_in_conditions_events_logs_and_every_output() {
    let site = Site::empty(Nats::start().await).await.in_own_shard();
    let operator = site.operator().start().await;
    let failed_when = json!({"path": "/state", "in": ["failed"], "messagePath": "/error"});
    site.apply_kind(json!({"failedWhen": failed_when})).await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    // Each alone as well, since a control character would get the whole string quoted.
    let each: Value = UNSAFE.chars().map(|character| (format!("z{character}"), format!("a{character}b"))).collect();
    let status = json!({"error": format!("{ORDINARY} {UNSAFE}"), "state": "failed", "z": each});
    site.answer("lobby", status.clone()).await;

    assert_safe(message(&site.is("lobby", "WorkerFailed").await.observation));
    assert_safe(&site.event("lobby", "WorkerFailed").await);
    assert_safe(&operator.logs());
    let splitkey = async |line: &str| site.ns.user().running(Cmd::splitkey()).args(line.split(' ')).output().await;
    for line in ["get", "get lobby", "status", "status -o json", "status -o yaml", "wait lobby"] {
        let outcome = splitkey(line).await;
        assert_safe(&(outcome.stdout + &outcome.stderr));
    }

    let (as_json, as_yaml) = (splitkey("get lobby -o json").await.stdout, splitkey("get lobby -o yaml").await.stdout);
    assert_safe(&as_json);
    assert_safe(&as_yaml);
    let record: Value = serde_json::from_str(&as_json).unwrap();
    assert_eq!(record["status"]["value"]["z"], status["z"]);
    assert_eq!(serde_saphyr::from_str::<Value>(&as_yaml).unwrap(), record);
}
