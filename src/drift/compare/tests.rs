//! One small case for each rule, with its counterpart where the rule must not apply.

use serde_json::{Value, json};

use crate::drift::document;
use crate::drift::offline::Case;

/// The findings for a case in YAML, each as `class path`, with `?` after the class of one that awaits review.
fn findings(type_name: &str, case: &str) -> Vec<String> {
    let mut input = json!({
        "type": format!("AWS::{type_name}"), "logical_id": "Thing", "physical_id": "thing-1",
        "region": "eu-west-1", "account": "111122223333", "declared": {}, "context": {"stack_name": "shop"},
    });
    let Value::Object(fields) = document::parse(&format!("{{{case}}}")).unwrap() else { panic!("not a map: {case}") };
    input.as_object_mut().unwrap().extend(fields);
    let answer = serde_json::from_value::<Case>(input).unwrap().answer();
    let line = |found: &Value| {
        let review = if found["class"] == "undeclared" && found["drift"] == false { "?" } else { "" };
        format!("{}{review} {}", found["class"].as_str().unwrap(), found["path"].as_str().unwrap())
    };
    answer["findings"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn check(type_name: &str, case: &str, expected: &[&str]) {
    assert_eq!(findings(type_name, case), expected, "{case}");
}

/// For a type that no table knows.
#[track_caller]
fn general(case: &str, expected: &[&str]) {
    check("Some::Thing", case, expected);
}

#[test]
fn a_changed_declared_value_is_drift_whatever_its_name() {
    for name in ["Size", "Arn", "GroupId", "HttpTokens", "CreatedAt", "Password"] {
        let case = format!("declared: {{A: [{{Id: x, {name}: one}}]}}, live: {{A: [{{Id: x, {name}: two}}]}}");
        general(&case, &[&format!("declared-drift A[x].{name}")]);
    }
    general("declared: {A: 1}, live: {A: 2}, schema: {read_only: [A], defaults: {A: 2}}", &["declared-drift A"]);
    general("declared: {A: false}, live: {A: true}", &["declared-drift A"]);
}

#[test]
fn read_only_and_audit_values_are_noise() {
    general("live: {A: {Serial: 7, LastModifiedTime: x, RevisionId: r}}, schema: {read_only: [A.Serial]}", &[]);
    general("live: {A: {Serial: 7, Update: x}}", &["undeclared? A.Serial", "undeclared? A.Update"]);
}

#[test]
fn empty_values_mean_unset_unless_the_default_is_true() {
    general("declared: {D: []}, live: {A: false, B: '', C: [{X: [], Y: {}}, null]}", &[]);
    check("KMS::Key", "live: {Enabled: false}", &["undeclared? Enabled"]);
    check("SQS::Queue", "live: {SqsManagedSseEnabled: false}", &["undeclared? SqsManagedSseEnabled"]);
    check("SQS::Queue", "declared: {KmsMasterKeyId: k}, live: {KmsMasterKeyId: k, SqsManagedSseEnabled: false}", &[]);
}

#[test]
fn defaults_come_from_the_schema_and_the_table() {
    general("live: {A: {B: 5, C: 6}}, schema: {defaults: {A: {B: 5, C: 5}}}", &["undeclared? A.C"]);
    check("SQS::Queue", "live: {VisibilityTimeout: 30, MaximumMessageSize: 262144}", &[]);
    check("SQS::Queue", "live: {VisibilityTimeout: 31}", &["undeclared? VisibilityTimeout"]);
    check("RDS::DBInstance", "declared: {Engine: postgres}, live: {Engine: postgres, Port: '5432'}", &[]);
    check("RDS::DBInstance", "declared: {Engine: mysql}, live: {Engine: mysql, Port: 5432}", &["undeclared? Port"]);
    check("RDS::DBInstance", "live: {PreferredBackupWindow: '03:00-03:30'}", &[]);
}

#[test]
fn a_neutral_value_is_explained_unless_a_table_knows_better() {
    general("live: {A: 0, B: DISABLED, C: eu-west-1b, D: '111122223333', E: alias/aws/s3}", &[]);
    general("live: {State: DISABLED}", &["undeclared? State"]);
    check("Lambda::Function", "live: {ReservedConcurrentExecutions: 0}", &["undeclared? ReservedConcurrentExecutions"]);
}

#[test]
fn generated_names_and_second_spellings_are_explained() {
    general("live: {A: thing-1, B: /aws/x/thing-1, C: shop-Thing-A1B2C3D4E5F6, D: sh-Thi-a1b2c3d4e5f6}", &[]);
    general("live: {A: x, B: x}, schema: {create_only: [A]}", &["undeclared? B"]);
    general("live: {A: thing-12, B: shop-Thing-short}", &["undeclared? A", "undeclared? B"]);
    general("declared: {Subnets: [s1]}, live: {Subnets: [s1], SubnetMappings: [{SubnetId: s1}]}", &[]);
}

#[test]
fn injected_tags_are_dropped_key_by_key() {
    let tags = "[{Key: env, Value: a}, {Key: 'aws:x', Value: b}, {Key: team, Value: c}, {Key: cost, Value: d}]";
    let context = "context: {stack_tags: {team: c, cost: other}}";
    let case = format!("declared: {{Tags: [{{Key: env, Value: a}}]}}, live: {{Tags: {tags}}}, {context}");
    general(&case, &["undeclared? Tags[cost].Value"]);
    general(
        "live: {UserPoolTags: {'aws:x': b, 'acme:managed-by': ci, empty: ''}}",
        &["undeclared? UserPoolTags.empty"],
    );
    general("live: {Filter: {Tags: [{Key: 'aws:x', Value: b}]}}", &["undeclared? Filter.Tags[aws:x].Value"]);
    general("declared: {Tags: {env: a}}, live: {Tags: [{Key: env, Value: b}]}", &["declared-drift Tags[env].Value"]);
}

#[test]
fn a_missing_collection_is_drift_and_a_missing_scalar_is_unreadable() {
    general("declared: {A: {B: 1}, C: [1], D: 1}, live: {}", &["declared-drift A", "declared-drift C", "unreadable D"]);
    general("declared: {A: {B: 1}}, live: {}, schema: {write_only: [A.B]}", &["unreadable A"]);
    general("declared: {A: x}, live: {A: '****'}", &["unreadable A"]);
    general("declared: {A: x}, baseline_live: {A: x}, live: {A: '****'}", &["declared-drift A"]);
    check(
        "DynamoDB::Table",
        "declared: {SSESpecification: {SSEEnabled: true}}, live: {}",
        &["unreadable SSESpecification"],
    );
    check("Logs::LogGroup", "declared: {RetentionInDays: 7}, live: {}", &["declared-drift RetentionInDays"]);
}

#[test]
fn nothing_below_an_unresolved_value_is_compared() {
    general("declared: {A: {$unresolved: true}}, live: {A: {B: 1}}", &["unresolved A"]);
    general("declared: {A: '{{resolve:ssm:x}}'}, live: {A: b}", &["unresolved A"]);
    general("declared: {A: 'caf?'}, live: {A: café}", &["unresolved A"]);
    general("declared: {AIds: [{$unresolved: true}, a]}, live: {AIds: [a, b]}", &["unresolved AIds[0]"]);
}

#[test]
fn order_counts_only_where_it_means_something() {
    general("declared: {A: [x, z]}, live: {A: [z, x]}, schema: {unordered_scalar_lists: [A]}", &[]);
    general("declared: {A: [sg-00000001, sg-00000002]}, live: {A: [sg-00000002, sg-00000001]}", &[]);
    general("declared: {A: [{Name: x}, {Name: z}]}, live: {A: [{Name: z}, {Name: x}]}", &[]);
    general("declared: {A: [x, z]}, live: {A: [z, x]}", &["reordered A"]);
    general("declared: {A: [x, z]}, baseline_live: {A: [x, z]}, live: {A: [z, x]}", &["declared-drift A"]);
    general("declared: {A: [w, x, z]}, baseline_live: {A: [x, w, z]}, live: {A: [z, x, w]}", &["reordered A"]);
    let layers = "declared: {Layers: ['arn:a', 'arn:b']}, live: {Layers: ['arn:b', 'arn:a']}";
    check("Lambda::Function", layers, &["declared-drift Layers"]);
}

#[test]
fn elements_without_a_key_pair_with_the_closest() {
    let case = "declared: {A: [{P: 1, Q: 1}, {P: 2, Q: 2}]}, live: {A: [{P: 2, Q: 3}, {P: 1, Q: 1, R: 0}]}";
    general(&format!("{case}, schema: {{unordered_object_lists: [A]}}"), &["declared-drift A[1].Q"]);
    general("declared: {AIds: [a, b, b]}, live: {AIds: [b, a, b]}", &[]);
    general("declared: {AIds: [a, b, b]}, live: {AIds: [b, c]}", &["declared-drift AIds[a]", "undeclared AIds[c]"]);
}

#[test]
fn a_declared_subset_is_matched_by_key() {
    let case = "declared: {LoadBalancerAttributes: [{Key: a, Value: 1}]}, live: {LoadBalancerAttributes: [
        {Key: routing.http2.enabled, Value: 'true'}, {Key: a, Value: '1'}, {Key: b, Value: ''},
        {Key: idle_timeout.timeout_seconds, Value: '90'}]}";
    let expected = ["undeclared? LoadBalancerAttributes[idle_timeout.timeout_seconds].Value"];
    check("ElasticLoadBalancingV2::LoadBalancer", case, &expected);
}

#[test]
fn spellings_of_one_value_are_equal() {
    for (name, declared, live, same) in [
        ("A", "40", "'40.0'", true),
        ("A", "false", "'False'", true),
        ("A", "'1.1'", "'1.10'", false),
        ("A", "9007199254740993", "'9007199254740992'", false),
        ("A", "x", "[x]", true),
        ("A", "Mixed", "mixed", false),
        ("Protocol", "http", "HTTP", true),
        ("EngineVersion", "'8.0'", "'8.0.45'", true),
        ("EngineVersion", "'8.0.4'", "'8.0.45'", false),
        ("A", "example.com", "example.com.", true),
        ("A", "'2001:db8:0::/64'", "'2001:DB8::/64'", true),
        ("A", r#""-----BEGIN X\nab\n""#, r#""-----BEGIN X\r\nab""#, true),
        ("A", "fn", "'arn:aws:lambda:eu-west-1:111122223333:function:fn'", true),
        ("A", "fn", "'arn:aws:lambda:eu-west-1:999988887777:function:fn'", false),
        ("A", "fn", "'arn:aws:lambda:eu-west-1:111122223333:function:other-fn'", false),
        ("A", "'arn:aws:logs:r:1:log-group:g'", "'arn:aws:logs:r:1:log-group:g:*'", true),
        ("A", r#"'{"a": 1, "b": 2}'"#, "{b: 2, a: 1.0}", true),
        ("A", "{a: 1}", "'%7B%22a%22%3A1%7D'", true),
    ] {
        let found = findings("Some::Thing", &format!("declared: {{{name}: {declared}}}, live: {{{name}: {live}}}"));
        assert_eq!(found.is_empty(), same, "{declared} and {live}: {found:?}");
    }
    general("declared: {A: Mixed}, live: {A: mixed}, schema: {create_only: [A]}", &[]);
    check("AppSync::ApiKey", "declared: {Expires: 7300}, live: {Expires: 7200}", &[]);
    check("ElastiCache::CacheCluster", "declared: {EngineVersion: 1.6.22}, live: {EngineVersion: '1.6'}", &[]);
    check(
        "GuardDuty::Filter",
        "declared: {A: {Gte: 4}}, live: {A: {GreaterThanOrEqual: 5}}",
        &["declared-drift A.Gte"],
    );
}

#[test]
fn an_alias_is_compared_with_the_key_behind_it() {
    let case = "declared: {K: alias/app}, live: {K: 'arn:aws:kms:r:1:key/one'}";
    general(&format!("{case}, context: {{kms_alias_targets: {{alias/app: one}}}}"), &[]);
    general(&format!("{case}, context: {{kms_alias_targets: {{alias/app: two}}}}"), &["declared-drift K"]);
    general(case, &["unresolved K"]);
}

#[test]
fn the_keys_of_a_free_form_map_are_the_users() {
    let case = r#"declared: {M: {a.b: 1, J: '{"x": 1}'}}, live: {M: {CreatedAt: NONE, J: '{"x":1}'}}"#;
    let expected = ["declared-drift M.J", r"declared-drift M.a\.b", "undeclared? M.CreatedAt"];
    general(&format!("{case}, schema: {{free_form_maps: [M]}}"), &expected);
}

fn policies(declared: &str, live: &str) -> Vec<String> {
    findings("Some::Thing", &format!("declared: {{P: {{Statement: {declared}}}}}, live: {{P: {{Statement: {live}}}}}"))
}

#[test]
fn a_policy_is_compared_by_meaning() {
    let declared = "[{Effect: Allow, Action: [a, b], Principal: {AWS: '111122223333'}, Condition: {Bool: {k: true}}},
        {Effect: Deny, Action: c, Principal: '*'}]";
    let live = "[{Sid: '1', Effect: Deny, Action: [c], Principal: {AWS: '*'}}, {Effect: Allow, Action: [b, a],
        Principal: {AWS: ['arn:aws:iam::111122223333:root']}, Condition: {Bool: {k: ['true']}}}]";
    assert_eq!(policies(declared, live), [""; 0]);
}

#[test]
fn whatever_widens_a_policy_is_drift_at_first_sight() {
    let declared = "{Sid: S, Effect: Allow, Action: a, Condition: {StringLike: {'token.x:sub': main}}}";
    assert_eq!(
        policies(declared, &declared.replace("Action: a", "Action: [a, b]")),
        ["undeclared P.Statement[S].Action[b]"]
    );
    assert_eq!(policies(declared, "{Sid: S, Effect: Allow, Action: a}"), ["declared-drift P.Statement[S].Condition"]);
    assert_eq!(policies(declared, &declared.replace("main", "'*'")).len(), 2);
    assert_eq!(policies(declared, &format!("[{declared}, {{Sid: T, Effect: Allow}}]")), ["undeclared P.Statement[T]"]);
    general("live: {P: {Statement: [{Effect: Allow, Principal: '*'}]}}", &["undeclared P"]);
    let own_account = "live: {KeyPolicy: {Statement: [{Effect: Allow, Principal: {AWS: '111122223333'}}]}}";
    general(own_account, &["undeclared KeyPolicy"]);
    check("KMS::Key", own_account, &[]);
}

#[test]
fn a_log_delivery_statement_is_excused_only_in_its_known_form() {
    let own = "{Sid: S, Effect: Allow, Action: a}";
    let added = "{Sid: AWSLogDelivery1, Effect: Allow, Principal: {Service: delivery.logs.amazonaws.com},
        Action: 's3:PutObject'}";
    assert_eq!(policies(own, &format!("[{own}, {added}]")), [""; 0]);
    let disguised = added.replace("s3:PutObject", "s3:*");
    assert_eq!(policies(own, &format!("[{own}, {disguised}]")), ["undeclared P.Statement[AWSLogDelivery1]"]);
}

const HTTPS: &str = "{IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 10.0.0.0/8}";
const SSH: &str = "{IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: 0.0.0.0/0}";
const ALL: &str = "{IpProtocol: '-1', FromPort: -1, ToPort: -1, CidrIp: 0.0.0.0/0}";

fn rules(list: &str, declared: &str, live: &str, rest: &str) -> Vec<String> {
    let case =
        format!("declared: {{SecurityGroup{list}: [{declared}]}}, live: {{SecurityGroup{list}: [{live}]}}, {rest}");
    findings("EC2::SecurityGroup", &case)
}

#[test]
fn a_rule_is_known_by_what_it_allows() {
    let open = "undeclared SecurityGroupIngress[tcp:22:22:0.0.0.0/0]";
    assert_eq!(rules("Ingress", HTTPS, &format!("{SSH}, {HTTPS}"), ""), [open]);
    assert_eq!(rules("Ingress", "", SSH, ""), [open]);
    assert_eq!(rules("Ingress", HTTPS, SSH, ""), [open, "declared-drift SecurityGroupIngress[tcp:443:443:10.0.0.0/8]"]);
    assert_eq!(rules("Ingress", &HTTPS.replace("tcp", "6").replace(".0/8", ".9/8"), HTTPS, ""), [""; 0]);
    let from_a_group = SSH.replace("CidrIp: 0.0.0.0/0", "SourceSecurityGroupId: sg-1");
    assert_eq!(rules("Ingress", SSH, &from_a_group, "").len(), 2);
}

#[test]
fn the_default_egress_rule_is_matched_whole_and_only_where_none_is_declared() {
    assert_eq!(rules("Egress", "", ALL, ""), [""; 0]);
    assert_eq!(rules("Egress", "", SSH, ""), ["undeclared SecurityGroupEgress[tcp:22:22:0.0.0.0/0]"]);
    let reopened = ["undeclared SecurityGroupEgress[-1:any:any:0.0.0.0/0]"];
    assert_eq!(rules("Egress", HTTPS, &format!("{HTTPS}, {ALL}"), ""), reopened);
}

#[test]
fn each_sibling_excuses_one_element() {
    let context = format!("context: {{sibling_security_group_rules: {{thing-1: {{ingress: [{HTTPS}]}}}}}}");
    let found = rules("Ingress", "", &format!("{SSH}, {HTTPS}"), &context);
    assert_eq!(found, ["undeclared SecurityGroupIngress[tcp:22:22:0.0.0.0/0]"]);
    let case = "live: {Policies: [{PolicyName: a}, {PolicyName: b}]}, context: {sibling_inline_policy_names: [a]}";
    check("IAM::Role", case, &["undeclared Policies[b]"]);
    let case = "live: {MasterUsername: app, MultiAZ: true}, context: {parent_cluster_live: {c: {MasterUsername: app}}}";
    check("RDS::DBInstance", case, &["undeclared? MultiAZ"]);
}

#[test]
fn a_managed_policy_may_be_attached_elsewhere_too() {
    let expected = ["declared-drift Roles[a]", "undeclared? Roles[c]"];
    check("IAM::ManagedPolicy", "declared: {Roles: [a, b]}, live: {Roles: [b, c]}", &expected);
}

#[test]
fn a_capacity_may_move_within_its_bounds() {
    let group = |capacity| format!("{{MinSize: 1, MaxSize: 4, DesiredCapacity: {capacity}}}");
    let case = |live| format!("declared: {}, live: {}", group(2), group(live));
    check("AutoScaling::AutoScalingGroup", &case(4), &[]);
    check("AutoScaling::AutoScalingGroup", &case(5), &["declared-drift DesiredCapacity"]);
}

#[test]
fn what_looks_empty_can_still_be_a_value() {
    general("declared: {Action: {Block: {}}}, live: {Action: {Allow: {}}}", &["declared-drift Action"]);
    general("declared: {Env: {Variables: {A: 'false'}}}, live: {}", &["declared-drift Env"]);
    let found = policies("{Sid: S, Effect: Deny, Condition: {Bool: {k: 'false'}}}", "{Sid: S, Effect: Deny}");
    assert_eq!(found, ["declared-drift P.Statement[S].Condition"]);
}

#[test]
fn an_arn_is_bookkeeping_only_at_the_top() {
    general("live: {Arn: a, DeadLetterConfig: {Arn: b}}", &["undeclared? DeadLetterConfig.Arn"]);
}

#[test]
fn an_unknown_group_never_stands_for_a_network() {
    let open = "undeclared SecurityGroupIngress[tcp:22:22:0.0.0.0/0]".to_owned();
    let unknown = SSH.replace("CidrIp: 0.0.0.0/0", "SourceSecurityGroupId: {$unresolved: true}");
    assert!(rules("Ingress", &unknown, SSH, "").contains(&open));
    let context = format!("context: {{sibling_security_group_rules: {{thing-1: {{ingress: [{unknown}]}}}}}}");
    assert_eq!(rules("Ingress", "", SSH, &context), [open]);
}

#[test]
fn a_guard_that_is_off_is_silent_only_where_that_is_the_default() {
    check("NeptuneGraph::Graph", "live: {DeletionProtection: false}", &["undeclared? DeletionProtection"]);
    check("NeptuneGraph::Graph", "live: {DeletionProtection: true}", &[]);
    let public = "live: {PubliclyAccessible: true, DBSubnetGroupName: default}";
    check("RDS::DBInstance", public, &[]);
    check(
        "RDS::DBInstance",
        &format!("declared: {{DBSubnetGroupName: default}}, {public}"),
        &["undeclared? PubliclyAccessible"],
    );
    let lax = "live: {Policies: {PasswordPolicy: {MinimumLength: 8, RequireNumbers: false}}}";
    check("Cognito::UserPool", lax, &["undeclared? Policies.PasswordPolicy.RequireNumbers"]);
    check(
        "Cognito::UserPool",
        &format!("declared: {{Policies: {{PasswordPolicy: {{MinimumLength: 8}}}}}}, {lax}"),
        &[],
    );
}

#[test]
fn user_data_that_lost_its_non_ascii_text_before_it_was_encoded_is_not_drift() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let case = |declared: &str, live: &str| {
        let [declared, live] = [declared, live].map(|text| BASE64_STANDARD.encode(text));
        format!("declared: {{UserData: '{declared}'}}, live: {{UserData: '{live}'}}")
    };
    check("EC2::Instance", &case("echo gr??e ?? é", "echo grüße 🔑 é"), &["unresolved UserData"]);
    check("EC2::Instance", &case("echo gr??e", "echo grüße; reboot"), &["declared-drift UserData"]);
}
