//! `splitkey drift check`, and through it all of the reading.

use std::time::Duration;

use serde_json::{Value, json};
use splitkey::api::v1alpha1::DriftResult;

use super::playback::{ASSUMED_KEY, Fault, GROUP, Playback, QUEUE};
use super::site::places;
use crate::harness::{Cmd, scratch_dir};

pub(super) const CLEAN: i32 = 0;
pub(super) const DRIFTED: i32 = 1;
pub(super) const COULD_NOT_TELL: i32 = 2;

pub(super) fn in_region(aws: &Playback) -> Cmd {
    let check = ["drift", "check", "--region=eu-west-1"];
    Cmd::splitkey().args(check).env("AWS_ENDPOINT_URL", &aws.url).env("AWS_MAX_ATTEMPTS", "3")
}

pub(super) fn command(aws: &Playback) -> Cmd {
    in_region(aws).arg("--stack=shop")
}

pub(super) async fn check(aws: &Playback, args: &[&str]) -> (i32, DriftResult) {
    let outcome = command(aws).arg("--output=json").args(args).output().await;
    (outcome.code.unwrap(), serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}")))
}

/// The stack `shop` with the queue `Jobs` and the group `Web`.
pub(super) async fn shop() -> Playback {
    let aws = Playback::start().await;
    aws.account().deploy("shop", "Jobs", QUEUE, "jobs", &json!({"DelaySeconds": 5}));
    aws.account().deploy("shop", "Web", GROUP, "sg-1", &json!({}));
    aws
}

pub(super) fn gaps(result: &DriftResult) -> Value {
    result.not_observed.iter().map(|gap| json!([gap.resource, gap.reason])).collect()
}

#[tokio::test]
async fn a_large_stack_is_read_to_its_last_page_in_bounded_batches() {
    let aws = shop().await;
    for n in 0..200 {
        aws.account().deploy("shop", &format!("Z{n:03}"), GROUP, &format!("sg-z{n}"), &json!({}));
    }
    for n in 0..12 {
        aws.account().deploy("shop", &format!("Q{n}"), QUEUE, &format!("q{n}"), &json!({}));
    }
    aws.account().groups.insert("sg-z199".into(), vec![22]);
    aws.account().latency = Duration::from_millis(20);

    let (code, result) = check(&aws, &["--aws-concurrency=4"]).await;
    assert_eq!((code, result.counts.unwrap().observed), (DRIFTED, 214));
    assert_eq!(places(&result), ["Z199 SecurityGroupIngress[tcp:22:22:0.0.0.0/0]"]);
    let account = aws.account();
    assert_eq!((account.count("ListStackResources"), account.count("DescribeSecurityGroups")), (3, 2));
    assert!(account.most_in_flight <= 4, "{}", account.most_in_flight);
}

#[tokio::test]
async fn throttling_is_waited_out_and_if_it_lasts_proves_nothing() {
    let aws = shop().await;
    for (operation, code) in
        [("GetResource", "ThrottlingException"), ("DescribeSecurityGroups", "RequestLimitExceeded")]
    {
        aws.account().faults.push(Fault { operation, about: "", code, times: 2 });
    }
    assert_eq!(check(&aws, &[]).await.0, CLEAN);
    assert_eq!(aws.account().count("GetResource"), 3);

    aws.account().refuse("GetResource", "", "ThrottlingException");
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, gaps(&result), places(&result).len()), (COULD_NOT_TELL, json!([["Jobs", "throttled"]]), 0));
}

#[tokio::test]
async fn a_denial_spoils_only_its_own_resource_and_hides_no_drift_elsewhere() {
    let aws = shop().await;
    aws.account().deploy("shop", "Mail", QUEUE, "mail", &json!({"DelaySeconds": 5}));
    aws.account().refuse("GetResource", "jobs", "AccessDeniedException");
    aws.account().refuse("DescribeSecurityGroups", "", "UnauthorizedOperation");
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, gaps(&result)), (COULD_NOT_TELL, json!([["Jobs", "no-credentials"], ["Web", "no-credentials"]])));

    aws.account().model(QUEUE, "mail")["DelaySeconds"] = 9.into();
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, places(&result)), (DRIFTED, vec!["Mail DelaySeconds".to_owned()]));
}

#[tokio::test]
async fn a_stack_that_cannot_be_read_is_an_error_and_one_that_is_missing_is_absent() {
    let aws = shop().await;
    aws.account().stacks.get_mut("shop").unwrap().status = Some("ROLLBACK_COMPLETE");
    let outcome = command(&aws).output().await;
    assert!(outcome.code == Some(COULD_NOT_TELL) && outcome.stderr.contains("ROLLBACK_COMPLETE"), "{outcome:?}");

    aws.account().stacks.clear();
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, result.counts.unwrap().absent, places(&result)), (DRIFTED, 1, vec!["shop".to_owned()]));

    aws.account().refuse("DescribeStacks", "", "AccessDenied");
    let outcome = command(&aws).output().await;
    assert!(outcome.code == Some(COULD_NOT_TELL) && outcome.stderr.contains("AccessDenied"), "{outcome:?}");
}

#[tokio::test]
async fn a_deleted_resource_is_absent_and_an_unreadable_type_is_no_failure() {
    let aws = shop().await;
    aws.account().deploy("shop", "Hook", "Custom::Hook", "hook", &json!({}));
    aws.account().deploy("shop", "Name", "AWS::Old::Thing", "name", &json!({}));
    aws.account().refuse("GetResource", "Old", "UnsupportedActionException");
    aws.account().stacks.get_mut("shop").unwrap().template["Resources"]["Off"] =
        json!({"Type": QUEUE, "Condition": "C"});
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, gaps(&result)), (CLEAN, json!([["Hook", "unsupported-kind"], ["Name", "unsupported-kind"]])));

    aws.account().models.retain(|(type_name, _), _| type_name != QUEUE);
    aws.account().groups.clear();
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, result.counts.unwrap().absent, places(&result)), (DRIFTED, 2, vec!["Jobs".into(), "Web".into()]));
}

#[tokio::test]
async fn a_schema_removes_noise_and_its_denial_is_only_a_warning() {
    let aws = shop().await;
    aws.account().model(QUEUE, "jobs")["Serial"] = 7.into();
    aws.account().schemas.insert(QUEUE.into(), json!({"readOnlyProperties": ["/properties/Serial"]}));
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, result.findings.len(), result.warnings.len()), (CLEAN, 0, 0));

    aws.account().refuse("DescribeType", "", "AccessDenied");
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, places(&result)), (CLEAN, vec!["Jobs Serial".to_owned()]));
    assert!(result.warnings[0].contains("DescribeType: AccessDenied"), "{:?}", result.warnings);
}

#[tokio::test]
async fn nested_stacks_attributes_imports_and_composite_identifiers_are_followed() {
    const CLIENT: &str = "AWS::Cognito::UserPoolClient";
    let aws = shop().await;
    {
        let mut account = aws.account();
        account.deploy("shop", "Auth", "AWS::CloudFormation::Stack", "arn:stack/auth/1", &json!({}));
        let tags = json!({"A": {"Fn::GetAtt": "Auth.Outputs.Url"}, "B": {"Fn::ImportValue": "shared"}});
        account.deploy("shop", "Mail", QUEUE, "mail", &json!({"Tags": tags, "KmsMasterKeyId": "alias/mail"}));
        *account.model(QUEUE, "mail") =
            json!({"Tags": {"A": "url", "B": "exported"}, "KmsMasterKeyId": "arn:kms:key/k"});
        *account.model("AWS::KMS::Alias", "alias/mail") = json!({"TargetKeyId": "k"});
        account.deploy("auth", "Pool", "AWS::Cognito::UserPool", "pool", &json!({}));
        account.model("AWS::Cognito::UserPool", "pool")["UserPoolId"] = "pool".into();
        let client = json!({"UserPoolId": {"Fn::GetAtt": "Pool.UserPoolId"}, "ClientName": "web"});
        account.deploy("auth", "Client", CLIENT, "client", &client);
        *account.model(CLIENT, "pool|client") = json!({"UserPoolId": "pool", "ClientName": "renamed"});
        account.stacks.get_mut("auth").unwrap().outputs = vec![("Url", "url")];
    }
    let (_, result) = check(&aws, &[]).await;
    assert_eq!((places(&result), result.unverified), (vec!["Auth/Client ClientName".to_owned()], vec![]));

    aws.account().refuse("GetTemplate", "auth", "AccessDenied");
    aws.account().refuse("ListExports", "", "AccessDenied");
    let (code, result) = check(&aws, &[]).await;
    assert_eq!(
        (code, gaps(&result)),
        (COULD_NOT_TELL, json!([["Auth", "no-credentials"], ["Fn::ImportValue", "no-credentials"]]))
    );
}

#[tokio::test]
async fn an_identifier_that_no_template_holds_is_found_by_listing() {
    const STREAM: &str = "AWS::Kinesis::StreamConsumer";
    let aws = shop().await;
    aws.account().deploy("shop", "Reader", STREAM, "reader", &json!({"ConsumerName": "a"}));
    aws.account().models.retain(|(type_name, _), _| type_name != STREAM);
    assert_eq!(gaps(&check(&aws, &[]).await.1), json!([["Reader", "read-failed"]]));

    aws.account().listings.insert(STREAM.into(), vec!["arn:consumer/reader".into()]);
    *aws.account().model(STREAM, "arn:consumer/reader") = json!({"ConsumerName": "b"});
    assert_eq!(places(&check(&aws, &[]).await.1), ["Reader ConsumerName"]);

    aws.account().refuse("ListResources", "", "ThrottlingException");
    assert_eq!(check(&aws, &[]).await.0, COULD_NOT_TELL);
}

#[tokio::test]
async fn children_added_out_of_band_are_drift_at_first_sight() {
    const SUBSCRIPTION: &str = "AWS::SNS::Subscription";
    let (aws, mail) = (shop().await, |to| json!({"Protocol": "email", "Endpoint": to}));
    {
        let mut account = aws.account();
        account.deploy("shop", "News", "AWS::SNS::Topic", "news", &json!({"Subscription": [mail("inline")]}));
        account.deploy("shop", "Reader", SUBSCRIPTION, "news:1", &json!({"TopicArn": "news"}));
        *account.model(SUBSCRIPTION, "news:2") = mail("inline");
        *account.model(SUBSCRIPTION, "news:3") = mail("stray");
        let listed = ["news:1", "PendingConfirmation", "news:2", "Deleted", "news:3"];
        account.listings.insert("news".into(), listed.map(String::from).into());
        account.deploy("shop", "Worker", "AWS::IAM::Role", "worker", &json!({}));
        account.deploy(
            "shop",
            "Legacy",
            "AWS::IAM::Policy",
            "shop-Lega-1",
            &json!({"PolicyName": "a", "Roles": [{"Ref": "Worker"}]}),
        );
        account.deploy(
            "shop",
            "Own",
            "AWS::IAM::RolePolicy",
            "b|worker",
            &json!({"PolicyName": "b", "RoleName": "worker"}),
        );
        account.model("AWS::IAM::Role", "worker")["Policies"] =
            ["a", "b", "c"].map(|it| json!({"PolicyName": it})).into();
    }
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, gaps(&result), result.counts.unwrap().drift), (DRIFTED, json!([]), 2));
    assert_eq!(places(&result), ["AWS::SNS::Subscription:news:3", "Worker Policies[c]"]);

    aws.account().refuse("ListResources", "NextToken", "AccessDeniedException");
    let (code, result) = check(&aws, &["--ignore=Work*=Policies[c]"]).await;
    assert_eq!((code, gaps(&result)), (COULD_NOT_TELL, json!([["AWS::SNS::Subscription:news:*", "no-credentials"]])));
}

#[tokio::test]
async fn a_baseline_file_makes_an_undeclared_change_drift_until_it_is_accepted() {
    let aws = shop().await;
    let baseline = format!("--baseline={}", scratch_dir("baseline").join("shop.json").display());
    aws.account().model(QUEUE, "jobs")["VisibilityTimeout"] = 60.into();
    assert_eq!(check(&aws, &[&baseline]).await.0, CLEAN);
    aws.account().model(QUEUE, "jobs")["VisibilityTimeout"] = 90.into();
    assert_eq!(check(&aws, &[]).await.0, CLEAN);
    assert_eq!(check(&aws, &[&baseline]).await.0, DRIFTED);
    assert_eq!(check(&aws, &[&baseline, "--accept", "--reason=load test"]).await.0, CLEAN);
    let DriftResult { findings, accepted, .. } = check(&aws, &[&baseline]).await.1;
    assert_eq!(
        (findings, json!([accepted[0].by, accepted[0].reason])),
        (vec![], json!(["arn:aws:iam::111122223333:user/ci", "load test"]))
    );
    assert_eq!(check(&aws, &[&baseline, "--unaccept", &accepted[0].id]).await.0, DRIFTED);
}

#[tokio::test]
async fn a_template_file_and_a_role_replace_the_deployed_template_and_the_callers_identity() {
    let (aws, file) = (shop().await, scratch_dir("template").join("shop.yaml"));
    let template = "Resources:\n  Jobs: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: 6}}\n  New: {Type: A::B::C}";
    std::fs::write(&file, template).unwrap();
    let args = [&format!("--template={}", file.display()), "--role-arn=arn:aws:iam::111122223333:role/reader"];
    let (_, result) = check(&aws, &args).await;
    assert_eq!(places(&result), ["New", "Jobs DelaySeconds"]);
    assert!(result.warnings[0].ends_with("such as Web"), "{:?}", result.warnings);
    assert!(aws.account().calls.iter().all(|call| (call.key == ASSUMED_KEY) == (call.operation != "AssumeRole")));
}

#[tokio::test]
async fn a_template_with_too_many_resources_is_refused_before_any_is_read() {
    let (aws, file) = (shop().await, scratch_dir("template").join("large.json"));
    let resources: Value = (0..=2500).map(|n| (format!("Queue{n}"), json!({"Type": QUEUE}))).collect();
    std::fs::write(&file, json!({"Resources": resources}).to_string()).unwrap();
    let outcome = command(&aws).arg("--template").arg(&file).output().await;
    assert!(outcome.code == Some(COULD_NOT_TELL) && outcome.stderr.contains("more than 2500"), "{outcome:?}");
    assert_eq!(aws.account().count("GetResource"), 0);
}
