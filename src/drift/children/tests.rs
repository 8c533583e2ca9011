use k8s_openapi::jiff::Timestamp;

use super::*;
use crate::drift::assess::{Filter, assess};
use crate::drift::baseline::Baseline;
use crate::drift::entity::Survey;
use crate::drift::value::unresolved;

fn entity(type_name: &str, id: &str, declared: Value) -> Entity {
    let live_state = LiveState::Observed(declared.clone());
    Entity { declared, ..Entity::bare(id, &format!("AWS::{type_name}"), id, live_state) }
}

/// Each finding, and each resource that was not observed with a question mark.
fn found(entities: Vec<Entity>, listed: &[(Child, &str, Value)]) -> Vec<String> {
    found_with(&Filter::default(), entities, listed)
}

fn found_with(filter: &Filter, mut entities: Vec<Entity>, listed: &[(Child, &str, Value)]) -> Vec<String> {
    let models = |(child, parent): &(Child, String)| {
        listed.iter().filter(|it| (it.0, it.1) == (*child, parent.as_str())).map(|it| it.2.clone()).collect()
    };
    let listings = wanted(&entities).into_iter().map(|parent| (parent.clone(), Ok(models(&parent)))).collect();
    complete(&mut entities, &listings);
    let survey = Survey { entities, ..Survey::default() };
    let report = assess(&survey, filter, &mut Baseline::new(""), &BTreeSet::new(), Timestamp::UNIX_EPOCH);
    let findings = report.findings.iter().map(|it| format!("{} {}", it.resource, it.path).trim().to_owned());
    findings.chain(report.not_observed.iter().map(|it| format!("{}?", it.resource))).collect()
}

fn allowing(principal: &str) -> Value {
    json!({"PolicyDocument": {"Statement": [{"Sid": "S", "Effect": "Allow", "Principal": {"AWS": principal}}]}})
}

#[test]
fn a_policy_is_compared_on_each_of_its_queues() {
    let mut declared = allowing("1");
    declared["Queues"] = json!(["a", "b"]);
    let on = |b: &[&str]| {
        let listed = b.iter().map(|it| (Child::QueuePolicy, "b", allowing(it))).chain([(
            Child::QueuePolicy,
            "a",
            allowing("1"),
        )]);
        let stack = vec![entity("SQS::Queue", "b", json!({})), entity("SQS::QueuePolicy", "p", declared.clone())];
        found(stack, &listed.collect::<Vec<_>>())
    };
    assert_eq!(on(&["1"]), [""; 0]);
    assert!(on(&["*"]).iter().any(|it| it.starts_with("p PolicyDocument.Statement[S].Principal")));
    assert_eq!(on(&[]), ["p Queues[b]"]);
}

#[test]
fn a_policy_that_may_be_declared_and_a_topics_default_one_are_not_additions() {
    let stack =
        vec![entity("SQS::Queue", "q", json!({})), entity("SQS::QueuePolicy", "p", json!({"Queues": [unresolved()]}))];
    assert_eq!(found(stack, &[(Child::QueuePolicy, "q", allowing("1"))]), ["AWS::SQS::QueuePolicy:q:*?", "p?"]);

    let topic = "arn:aws:sns:eu-west-1:1:news";
    let additions = |owner: &str| {
        let statement =
            json!({"Sid": "__default_statement_ID", "Condition": {"StringEquals": {"AWS:SourceOwner": owner}}});
        let policy = json!({"PolicyDocument": {"Statement": [statement]}});
        found(vec![entity("SNS::Topic", topic, json!({}))], &[(Child::TopicPolicy, topic, policy)]).len()
    };
    assert_eq!((additions("1"), additions("2")), (0, 1));
}

#[test]
fn acl_entries_pair_by_number_and_direction_and_ports_count_only_where_aws_keeps_them() {
    let entry = |number: u8, protocol: &str| json!({"NetworkAclId": "acl", "RuleNumber": number, "Egress": false, "Protocol": protocol, "RuleAction": "allow"});
    let declared = |id, number, protocol| {
        let mut declared = entry(number, protocol);
        declared.as_object_mut().unwrap().remove("Egress");
        declared["PortRange"] = json!({"From": 1, "To": 2});
        entity("EC2::NetworkAclEntry", id, declared)
    };
    let acl = entity("EC2::NetworkAcl", "acl", json!({}));
    let stack = vec![acl, declared("all", 1, "-1"), declared("tcp", 2, "6"), declared("gone", 3, "6")];
    let listed = [entry(1, "-1"), entry(2, "6"), entry(4, "6")].map(|model| (Child::AclEntry, "acl", model));
    assert_eq!(found(stack, &listed), ["AWS::EC2::NetworkAclEntry:acl:ingress:4", "gone", "tcp PortRange"]);
}

#[test]
fn records_are_found_in_any_spelling_and_by_their_set() {
    let record = |name: &str, set: Option<&str>, target: &str| json!({"Name": name, "Type": "A", "SetIdentifier": set, "AliasTarget": {"DNSName": target}});
    let group = json!({
        "HostedZoneName": "example.com",
        "RecordSets": [record("*.Example.com", None, "LB.example.net"), record("a.example.com", Some("blue"), "b.net")],
    });
    let differences = |set: &str| {
        let listed =
            [record(r"\052.example.com.", None, "lb.example.net."), record("a.example.com.", Some(set), "b.net.")];
        found(
            vec![entity("Route53::RecordSetGroup", "g", group.clone())],
            &listed.map(|it| (Child::Record, "example.com.", it)),
        )
        .len()
    };
    assert_eq!((differences("blue"), differences("green")), (0, 1));
}

#[test]
fn a_policy_with_an_unknown_value_must_still_be_the_same_on_each_queue() {
    let mut declared = allowing("");
    declared["PolicyDocument"]["Statement"][0]["Principal"]["AWS"] = unresolved();
    declared["Queues"] = json!(["a", "b"]);
    let on = |b| {
        let listed = [("a", "1"), ("b", b)].map(|(queue, principal)| (Child::QueuePolicy, queue, allowing(principal)));
        found(vec![entity("SQS::QueuePolicy", "p", declared.clone())], &listed)
    };
    assert_eq!((on("1"), on("*")), (vec![], vec!["p Queues[b]".to_owned()]));
}

#[test]
fn a_permission_on_an_unknown_function_hides_no_other() {
    let declared = entity("Lambda::Permission", "known", json!({"FunctionName": unresolved()}));
    let listed = ["known", "added"].map(|id| (Child::Permission, "f", json!({"Sid": id})));
    assert_eq!(
        found(vec![entity("Lambda::Function", "f", json!({})), declared], &listed),
        ["AWS::Lambda::Permission:f:added"]
    );
}

#[test]
fn a_child_is_owned_if_its_parent_is() {
    let mut declared = allowing("1");
    declared["Queues"] = json!(["ours"]);
    let stack = vec![
        entity("SQS::Queue", "ours", json!({"Tags": [{"Key": "team", "Value": "a"}]})),
        entity("SQS::Queue", "theirs", json!({})),
        entity("SQS::QueuePolicy", "p", declared),
    ];
    let listed = ["ours", "theirs"].map(|queue| (Child::QueuePolicy, queue, allowing("*")));
    let found = found_with(&Filter::new(&[], Some("team")).unwrap(), stack, &listed);
    let (filtered, findings): (Vec<_>, Vec<_>) = found.iter().partition(|it| it.ends_with('?'));
    assert_eq!(filtered, ["AWS::SQS::QueuePolicy:theirs:policy?", "theirs?"]);
    assert!(!findings.is_empty() && findings.iter().all(|it| it.starts_with("p PolicyDocument")), "{findings:?}");
}

#[test]
fn a_records_key_does_not_depend_on_escapes_or_on_quotes() {
    let key = |name: &str, set: Value| Child::Record.key(&json!({"Name": name, "Type": "PTR", "SetIdentifier": set}));
    assert_eq!(key("5.0/25.example.com", json!(1)), key(r"5.0\05725.example.com.", json!("1")));
}
