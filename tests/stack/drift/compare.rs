//! `splitkey drift compare`, which every build has.

use serde_json::{Value, json};

use crate::harness::Cmd;

#[tokio::test]
async fn each_good_line_is_answered_and_a_bad_one_is_named() {
    let case =
        json!({"id": "a", "type": "AWS::SQS::Queue", "declared": {"DelaySeconds": 5}, "live": {"DelaySeconds": 9}});
    let input = format!("\u{feff}{case}\r\n\r\n{{\"type\": 1}}\r\n{case}");
    let outcome = Cmd::splitkey().args(["drift", "compare", "-"]).stdin(input).output().await;

    let finding = json!({"class": "declared-drift", "path": "DelaySeconds", "drift": true, "declared": 5, "live": 9});
    let answers: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers, vec![json!({"id": "a", "findings": [finding]}); 2]);
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stderr.starts_with("error: line 3:"), "{}", outcome.stderr);
}

#[cfg(not(feature = "aws"))]
#[tokio::test]
async fn a_build_without_aws_says_what_it_lacks() {
    for (command, code) in [(&["observer", "--leader-elect"][..], 1), (&["drift", "check", "--stack", "shop"], 2)] {
        let outcome = Cmd::splitkey().args(command).output().await;
        assert!(outcome.code == Some(code) && outcome.stderr.contains("needs the aws feature"), "{outcome:?}");
    }
}
