//! The formats for CI, and the IAM policy.

use serde_json::{Value, json};

use super::check::{DRIFTED, command, shop};
use super::playback::QUEUE;
use crate::cli::saved;
use crate::harness::Cmd;

#[tokio::test]
async fn sarif_and_junit_carry_each_finding_and_what_was_not_observed() {
    let aws = shop().await;
    aws.account().groups.insert("sg-1".into(), vec![22]);
    aws.account().model(QUEUE, "jobs")["DelaySeconds"] = "<&\"\u{1}\u{ffff}]]>".into();
    aws.account().deploy("shop", "Hook", "Custom::Hook", "hook", &json!({}));
    let [sarif, junit] = ["sarif", "junit"].map(|format| command(&aws).args(["--output", format]).output());
    let (sarif, junit) = (sarif.await, junit.await);
    assert_eq!([sarif.code, junit.code], [Some(DRIFTED); 2]);

    let run = serde_json::from_str::<Value>(&sarif.stdout).unwrap()["runs"][0].take();
    let results: Value =
        run["results"].as_array().unwrap().iter().map(|it| json!([it["ruleId"], it["level"]])).collect();
    assert_eq!(results, json!([["undeclared", "error"], ["declared-drift", "warning"]]));
    assert!(run["invocations"].to_string().contains("Hook was not observed"));

    let count = "import sys, xml.etree.ElementTree as xml; print([it[0].tag for it in xml.parse(sys.argv[1]).iter('testcase')])";
    let cases = Cmd::new("python3").args(["-c", count, &saved(&junit.stdout)]).run().await;
    assert_eq!(cases, "['failure', 'failure', 'skipped', 'system-out']\n");
}

#[tokio::test]
async fn the_policy_covers_a_stacks_types_by_their_live_schemas_and_a_role_gets_its_trust() {
    let aws = shop().await;
    let schema = json!({"primaryIdentifier": ["/properties/QueueUrl"], "handlers": {"read": {"permissions": ["sqs:GetNew", "kms:Decrypt"]}}});
    aws.account().schemas.insert(QUEUE.into(), schema);
    let statement = async |args: &[&str]| {
        let outcome =
            Cmd::splitkey().args(["drift", "policy"]).args(args).env("AWS_ENDPOINT_URL", &aws.url).output().await;
        (serde_json::from_str::<Value>(&outcome.stdout).unwrap()["Statement"][0].take(), outcome.stderr)
    };
    let template = saved("Resources: {News: {Type: AWS::SNS::Topic}}");
    let (reads, warnings) = statement(&["--stack=shop", "--region=eu-west-1", "--template", &template]).await;
    for action in [
        "cloudformation:GetResource",
        "sqs:GetNew",
        "sqs:ListQueues",
        "ec2:DescribeSecurityGroups",
        "sns:ListSubscriptions",
    ] {
        assert!(reads["Action"].as_array().unwrap().contains(&action.into()), "{action}: {reads}");
    }
    assert!(warnings.contains("kms:Decrypt") && !reads.to_string().contains("Decrypt"), "{warnings}");

    let (trust, _) = statement(&["--trust=arn:observer", "--external-id=shop"]).await;
    let condition = json!({"StringEquals": {"sts:ExternalId": "shop"}});
    assert_eq!(
        trust,
        json!({"Effect": "Allow", "Principal": {"AWS": "arn:observer"}, "Action": "sts:AssumeRole", "Condition": condition})
    );
}
