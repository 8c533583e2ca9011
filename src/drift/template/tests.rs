use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::drift::value::unresolved;

const SECTIONS: &str = "
Parameters:
  Stage: {Type: String, Default: dev}
  Size: {Type: Number, Default: 3}
  Zones: {Type: CommaDelimitedList, Default: 'a, b'}
  Password: {Type: String, NoEcho: true, Default: hunter2}
  Image: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /images/latest}
Mappings:
  Sizes: {prod: {Disk: 100}}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  IsDev: !Not [!Condition IsProd]
  HasPassword: !Not [!Equals [!Ref Password, '']]
  Either: !Or [!Condition HasPassword, !Condition IsProd]
  Both: !And [!Condition HasPassword, !Condition IsProd]
  Circular: !Not [!Condition Circular]
";

fn resolve(expression: &str) -> Result<Value, TemplateError> {
    let template =
        Template::parse(&format!("{SECTIONS}Resources:\n  R:\n    Type: T\n    Properties:\n      X: {expression}"))?;
    let pairs = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
    let deployment = Deployment {
        region: "cn-north-1".into(),
        account: Some("111122223333".into()),
        parameters: pairs("Stage", "prod"),
        exports: pairs("net-vpc", "vpc-1"),
        physical_ids: pairs("Db", "db-1"),
        ..Deployment::default()
    };
    let model = json!({"Endpoint": {"Port": 5432}});
    let attributes = Attributes::from([("Db", &model)]);
    let properties =
        Resolver::new(&template, &deployment, &attributes).properties(&template.resources["R"].properties)?;
    Ok(properties["X"].clone())
}

#[test]
fn each_function_gives_what_cloudformation_would() {
    for (expression, expected) in [
        ("!Ref Stage", json!("prod")),
        ("!Ref Size", json!("3")),
        ("!Ref Zones", json!(["a", "b"])),
        ("!Ref Db", json!("db-1")),
        ("!GetAtt Db.Endpoint.Port", json!(5432)),
        ("{'Fn::GetAtt': [Db, Endpoint.Port]}", json!(5432)),
        (
            "!Sub 'arn:${AWS::Partition}:${AWS::AccountId}:${Db.Endpoint.Port}/${!Raw}'",
            json!("arn:aws-cn:111122223333:5432/${Raw}"),
        ),
        ("!Sub ['${Stage}.${AWS::URLSuffix}', {Stage: !Ref Db}]", json!("db-1.amazonaws.com.cn")),
        ("!Join ['-', [a, !Ref Size, !Ref 'AWS::NoValue', 1]]", json!("a-3-1")),
        ("!Select [1, !Split [',', 'a,b']]", json!("b")),
        ("!Select [1, [!Ref 'AWS::NoValue', b]]", json!("b")),
        ("!If [IsDev, a, b]", json!("b")),
        ("!If [Either, a, b]", json!("a")),
        ("{A: !If [IsDev, a, !Ref 'AWS::NoValue'], B: 1}", json!({"B": 1})),
        ("!FindInMap [Sizes, !Ref Stage, Disk]", json!(100)),
        ("!FindInMap [Sizes, dev, Disk, {DefaultValue: 5}]", json!(5)),
        ("!ImportValue net-vpc", json!("vpc-1")),
        ("!Base64 hi", json!("aGk=")),
        ("!Cidr [10.0.0.0/16, 2, 8]", json!(["10.0.0.0/24", "10.0.1.0/24"])),
        ("!Cidr ['2001:db8::/56', 1, 64]", json!(["2001:db8::/64"])),
        ("{'Fn::Length': !Ref Zones}", json!(2)),
        ("{'Fn::ToJsonString': {A: !Ref Stage}}", json!(r#"{"A":"prod"}"#)),
        ("{Condition: {Bool: {k: v}}}", json!({"Condition": {"Bool": {"k": "v"}}})),
    ] {
        assert_eq!(resolve(expression), Ok(expected), "{expression}");
    }
}

#[test]
fn what_cannot_be_known_is_unresolved_and_spoils_nothing_around_it() {
    for expression in [
        "!Ref Password",
        "!Sub 'user:${Password}'",
        "!Base64 '{{resolve:secretsmanager:db}}'",
        "!Join ['', ['{{resolve:', 'ssm:x}}']]",
        "!Ref Image",
        "!Ref Nowhere",
        "!GetAtt Db.Arn",
        "!GetAZs ''",
        "!If [Both, a, b]",
        "!If [Circular, a, b]",
        "!ImportValue other",
        "!Select [9, [a]]",
        "!Sub '${Stage'",
        "!Cidr [10.0.0.0/16, 2, 200]",
    ] {
        assert_eq!(resolve(&format!("[1, {expression}]")), Ok(json!([1, unresolved()])), "{expression}");
    }
}

#[test]
fn functions_that_multiply_their_input_are_stopped() {
    let doubling =
        (0..18).fold("x".to_owned(), |inner, _| format!("!Sub ['${{A}}${{A}}${{A}}${{A}}', {{A: {inner}}}]"));
    assert_eq!(resolve(&doubling), Err(TemplateError::ExpandsTooFar));
}

#[test]
fn a_mapping_that_looks_itself_up_is_stopped() {
    let (again, literals) = ("!FindInMap [M, k, v]", "1, ".repeat(50_000));
    for value in [format!("[{literals} {again}]"), format!("{{'Fn::Length': [{again}, {again}, {literals}]}}")] {
        let text = format!(
            "Mappings: {{M: {{k: {{v: {value}}}}}}}\nResources: {{A: {{Type: T, Properties: {{P: {again}}}}}}}"
        );
        let (template, deployment, attributes) =
            (Template::parse(&text).unwrap(), Deployment::default(), Attributes::new());
        let resolved =
            Resolver::new(&template, &deployment, &attributes).properties(&template.resources["A"].properties);
        assert_eq!(resolved.err(), Some(TemplateError::ExpandsTooFar));
    }
}

#[test]
fn a_document_that_is_no_template_is_refused() {
    assert_eq!(Template::parse("[]").unwrap_err(), TemplateError::NoResources);
    assert_eq!(Template::parse("Resources: {A: {}}").unwrap_err(), TemplateError::Untyped("A".into()));
    let long = format!("Resources: {{{}: {{Type: T}}}}", "A".repeat(256));
    assert_eq!(Template::parse(&long).unwrap_err(), TemplateError::NameTooLong);
}

#[test]
fn a_chain_of_conditions_is_followed_up_to_the_limit_on_depth_and_is_unknown_beyond_it() {
    let holds = |links: usize| {
        let link = |n: usize| (format!("C{n}"), json!({"Condition": format!("C{}", n + 1)}));
        let last = (format!("C{links}"), json!({"Fn::Equals": ["a", "a"]}));
        let conditions: Value = (0..links).map(link).chain([last]).collect();
        let template = Template::parse(&json!({"Conditions": conditions, "Resources": {}}).to_string()).unwrap();
        Resolver::new(&template, &Deployment::default(), &Attributes::default()).condition("C0")
    };
    // The comparison and its operands take the last two of the hundred levels.
    assert_eq!([holds(98), holds(99), holds(20_000)], [Some(true), None, None]);
}
