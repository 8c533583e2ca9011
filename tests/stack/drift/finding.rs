//! Finding each resource in AWS: identifiers, children, and what other stacks declare.

use serde_json::{Value, json};

use super::check::{CLEAN, COULD_NOT_TELL, DRIFTED, check, command, gaps, in_region, shop};
use super::playback::{GROUP, Playback};
use super::site::places;
use crate::cli::saved;

const GENERATED: &str = "shop-Thing-1A2B3C";

/// Adds `Thing`, which Cloud Control knows only as `identifier`.
fn deploy(aws: &Playback, type_name: &str, (physical_id, identifier): (&str, &str), properties: &Value) {
    let mut account = aws.account();
    account.deploy("shop", "Thing", type_name, physical_id, properties);
    account.models.remove(&(type_name.to_owned(), physical_id.to_owned()));
    *account.model(type_name, identifier) = properties.clone();
}

#[tokio::test]
async fn a_resource_whose_physical_id_is_not_its_identifier_is_found_and_absent_only_once_it_is_gone() {
    let job = "arn:aws:batch:eu-west-1:111122223333:job-definition/nightly:4";
    for (type_name, ids, properties) in [
        ("AWS::S3::BucketPolicy", (GENERATED, "logs"), json!({"Bucket": "logs"})),
        (
            "AWS::EC2::VPCGatewayAttachment",
            (GENERATED, "IGW|vpc-1"),
            json!({"VpcId": "vpc-1", "InternetGatewayId": "i"}),
        ),
        ("AWS::ECR::RepositoryCreationTemplate", ("team/", "team"), json!({"Prefix": "team/"})),
        ("AWS::Batch::JobDefinition", (job, "nightly"), json!({"JobDefinitionName": "nightly"})),
        ("AWS::Glue::Table", ("sales", "111122223333|db|sales"), json!({"DatabaseName": "db"})),
    ] {
        let aws = shop().await;
        aws.account().refuse("GetResource", "job-definition/", "ValidationException");
        deploy(&aws, type_name, ids, &properties);
        let (code, result) = check(&aws, &[]).await;
        assert_eq!((code, result.coverage.as_deref()), (CLEAN, Some("3/3")), "{type_name}");
        aws.account().models.retain(|(other, _), _| other != type_name);
        assert_eq!(places(&check(&aws, &[]).await.1), ["Thing"], "{type_name}");
    }
}

#[tokio::test]
async fn where_the_identifier_is_in_doubt_a_resource_is_not_observed_and_strict_makes_that_unknown() {
    let aws = shop().await;
    deploy(&aws, "AWS::Scheduler::Schedule", ("daily", "daily"), &json!({"GroupName": "reports"}));
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, gaps(&result)), (CLEAN, json!([["Thing", "unsupported-kind"]])));
    let outcome = command(&aws).arg("--strict").output().await;
    assert!(outcome.code == Some(COULD_NOT_TELL) && outcome.stdout.ends_with("Coverage: 2 of 3.\n"), "{outcome:?}");
    assert_eq!(check(&aws, &["--strict", "--ignore=Thing=**"]).await.0, CLEAN);

    deploy(&aws, "AWS::EC2::SubnetRouteTableAssociation", (GENERATED, "rtbassoc-1"), &json!({}));
    let (code, result) = check(&aws, &[]).await;
    assert_eq!((code, gaps(&result)), (COULD_NOT_TELL, json!([["Thing", "read-failed"]])));
}

#[tokio::test]
async fn an_elastic_ip_is_absent_once_it_is_released() {
    let aws = shop().await;
    deploy(&aws, "AWS::EC2::EIP", ("192.0.2.1", "192.0.2.1|eipalloc-1"), &json!({"Domain": "vpc"}));
    let address = "<addressesSet><item><publicIp>192.0.2.1</publicIp><allocationId>eipalloc-1</allocationId></item></addressesSet>";
    aws.account().ec2.insert("DescribeAddresses", address.into());
    assert_eq!(check(&aws, &["--strict"]).await.0, CLEAN);
    aws.account().ec2.clear();
    assert_eq!(places(&check(&aws, &[]).await.1), ["Thing"]);
}

#[tokio::test]
async fn an_acls_entries_are_compared_and_its_built_in_ones_are_not_additions() {
    let aws = shop().await;
    let declared = json!({
        "NetworkAclId": {"Ref": "Acl"}, "RuleNumber": 100, "Protocol": 6, "RuleAction": "allow",
        "CidrBlock": "10.0.0.0/8", "PortRange": {"From": 22, "To": 22},
    });
    aws.account().deploy("shop", "Acl", "AWS::EC2::NetworkAcl", "acl-1", &json!({}));
    aws.account().deploy("shop", "Ssh", "AWS::EC2::NetworkAclEntry", GENERATED, &declared);
    let found = async |entries: &[(u16, &str)]| {
        let entry = |(number, network): &(u16, &str)| {
            let rule = "<egress>false</egress><protocol>6</protocol><ruleAction>allow</ruleAction>";
            let ports = "<portRange><from>22</from><to>22</to></portRange>";
            format!("<item><ruleNumber>{number}</ruleNumber>{rule}<cidrBlock>{network}</cidrBlock>{ports}</item>")
        };
        let entries: String = entries.iter().chain(&[(32767, "0.0.0.0/0")]).map(entry).collect();
        let acl = format!(
            "<networkAclSet><item><networkAclId>acl-1</networkAclId><entrySet>{entries}</entrySet></item></networkAclSet>"
        );
        aws.account().ec2.insert("DescribeNetworkAcls", acl);
        places(&check(&aws, &[]).await.1)
    };
    assert_eq!(found(&[(100, "10.0.0.0/8")]).await, [""; 0]);
    let widened = found(&[(100, "0.0.0.0/0"), (7, "0.0.0.0/0")]).await;
    assert_eq!(widened, ["AWS::EC2::NetworkAclEntry:acl-1:ingress:7", "Ssh CidrBlock"]);
}

#[tokio::test]
async fn a_template_that_needs_a_transform_is_refused() {
    let aws = shop().await;
    for template in [
        "Transform: AWS::Serverless-2016-10-31\nResources: {Jobs: {Type: AWS::SQS::Queue}}",
        "Transform: [AWS::LanguageExtensions, Count]\nResources: {Jobs: {Type: AWS::SQS::Queue}}",
        "Resources: {Api: {Type: AWS::Serverless::Function}}",
    ] {
        let outcome = command(&aws).args(["--template", &saved(template)]).output().await;
        assert!(outcome.code == Some(COULD_NOT_TELL) && outcome.stderr.contains("transform"), "{outcome:?}");
    }
}

/// The stack `app` puts a rule in `shop`'s group, a policy on its role and its queue, and a subscription on its topic.
pub(super) fn deploy_neighbour(aws: &Playback) {
    let mut account = aws.account();
    let document = json!({"Statement": [{"Sid": "S", "Effect": "Allow", "Action": "s3:GetObject"}]});
    let rule = json!({"GroupId": "sg-1", "IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "0.0.0.0/0"});
    account.deploy("shop", "Worker", "AWS::IAM::Role", "worker", &json!({}));
    account.deploy("shop", "News", "AWS::SNS::Topic", "news", &json!({}));
    account.deploy("app", "Https", "AWS::EC2::SecurityGroupIngress", "sgr-1", &rule);
    account.deploy(
        "app",
        "Mail",
        "AWS::SNS::Subscription",
        "news:1",
        &json!({"TopicArn": "news", "Protocol": "email"}),
    );
    account.deploy(
        "app",
        "Read",
        "AWS::IAM::Policy",
        "p",
        &json!({"PolicyName": "read", "Roles": ["worker"], "PolicyDocument": document}),
    );
    account.deploy(
        "app",
        "Send",
        "AWS::SQS::QueuePolicy",
        "q",
        &json!({"Queues": ["jobs"], "PolicyDocument": document}),
    );
    account.groups.insert("sg-1".into(), vec![443]);
    account.listings.insert("news".into(), vec!["news:1".into()]);
    account.policies.insert("jobs".into(), document.clone());
    account.model("AWS::IAM::Role", "worker")["Policies"] = json!([{"PolicyName": "read", "PolicyDocument": document}]);
}

#[tokio::test]
async fn what_one_stack_declares_on_anothers_resource_is_compared_by_the_one_and_excused_by_the_other() {
    let aws = shop().await;
    deploy_neighbour(&aws);
    let all = async || {
        let outcome = in_region(&aws).args(["--all", "--output=json"]).output().await;
        let results: Vec<_> = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
        (outcome.code.unwrap(), results.iter().map(places).collect::<Vec<_>>())
    };
    assert_eq!(check(&aws, &[]).await.1.findings.len(), 4);
    assert_eq!(all().await, (CLEAN, vec![vec![], vec![]]));

    aws.account().groups.insert("sg-1".into(), vec![22, 443]);
    aws.account().model("AWS::IAM::Role", "worker")["Policies"] = json!([]);
    let (code, found) = all().await;
    assert_eq!((code, &found[1]), (DRIFTED, &vec!["Web SecurityGroupIngress[tcp:22:22:0.0.0.0/0]".to_owned()]));
    assert!(matches!(&found[0][..], [only] if only.starts_with("AWS::IAM::Role:worker Policies")), "{found:?}");
}

#[tokio::test]
async fn all_takes_the_root_stacks_that_match_and_one_that_fails_spoils_no_other() {
    let aws = shop().await;
    for name in ["prod-a", "prod-b", "prod-nested", "prod-untagged"] {
        let mut account = aws.account();
        account.deploy(name, "Web", GROUP, &format!("sg-{name}"), &json!({}));
        let stack = account.stacks.get_mut(name).unwrap();
        (stack.is_nested, stack.team) = (name == "prod-nested", (name != "prod-untagged").then_some("retail"));
    }
    aws.account().refuse("GetTemplate", "prod-a", "AccessDenied");
    let folder = crate::harness::scratch_dir("baselines").join("new");
    let line = in_region(&aws).args(["--all", "--match=prod-*", "--tag=team=ret*", "--baseline"]).arg(&folder);
    let outcome = line.output().await;
    assert_eq!(outcome.code, Some(COULD_NOT_TELL));
    assert!(outcome.stdout.ends_with("Stacks: 0 drifted, 1 clean, 1 unknown. Coverage: 1 of 1.\n"), "{outcome:?}");
    assert!(folder.join("prod-b.json").exists());
}
