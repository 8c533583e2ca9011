//! Seeded mutations of valid input, fed to each parser. `SPLITKEY_FUZZ_ITERATIONS` raises their number.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::offline::Case;
use super::path::{Path, Pattern, Step};
use super::template::{Attributes, Deployment, Resolver, Template};

const TEMPLATES: [&str; 2] = [
    "Parameters: {P: {Type: CommaDelimitedList, Default: 'a,b'}, N: {Type: Number, Default: 8}}
Mappings: {M: {k: {v: 10.0.0.0/16}}}
Conditions: {C: !Equals [!Ref N, 8], D: !And [!Condition C, !Not [!Condition C]]}
Resources:
  A:
    Type: AWS::EC2::SecurityGroup
    Properties:
      Tags: &tags [{Key: é, Value: !Sub ['${X}-${!Y}-${B.Arn}', {X: !Select [0, !Ref P]}]}]
      SecurityGroupIngress:
        - {IpProtocol: 6, FromPort: 1, CidrIp: !Select [1, !Cidr [!FindInMap [M, k, v], 4, !Ref N]]}
        - !If [D, {CidrIp: !GetAtt B.Arn}, !Ref 'AWS::NoValue']
      More: {<<: {Tags: *tags}, Data: !Base64 {'Fn::Join': ['', !Split [',', 'a,b']]}}
      Policy: '{\"Statement\": {\"Effect\": \"Allow\", \"Principal\": \"*\", \"Action\": [\"a\"]}}'
",
    r#"{"Resources": {"A": {"Type": "AWS::IAM::Role", "Properties": {"Policies": [{
    "PolicyName": {"Fn::Sub": "${AWS::Region}"},
    "PolicyDocument": {"Statement": [{"Effect": "Allow", "Action": ["a", "b"], "Condition": {"Bool": {"k": true}}}]}}],
    "Size": {"Fn::Length": [1.5, 2]}, "Json": {"Fn::ToJsonString": {"a": {"Fn::GetAtt": ["B", "Arn"]}}}}}}}"#,
];

const TOKENS: [&str; 24] = [
    "[",
    "]",
    "{",
    "}",
    ",",
    ": ",
    "\n",
    "  ",
    "'",
    "\"",
    "\\",
    "*",
    "**",
    ".",
    "${",
    "&a ",
    "*a",
    "!Ref ",
    "!Sub ",
    "é",
    "-1",
    "99999999999999999999",
    "null",
    "\u{0}",
];

/// Calls `check` with one mutation after another. Each has its own seed, which a failure prints.
fn mutations(seeds: &[&str], check: impl Fn(&str, &str) + std::panic::RefUnwindSafe) {
    let iterations = std::env::var("SPLITKEY_FUZZ_ITERATIONS").map_or(1000, |count| count.parse().unwrap());
    for iteration in 0..iterations {
        let mut rng = StdRng::seed_from_u64(iteration);
        let seed = *seeds.choose(&mut rng).unwrap();
        let mut text: Vec<char> = seed.chars().collect();
        for _ in 0..rng.random_range(1..4) {
            let [at, from] = [(); 2].map(|()| rng.random_range(0..=text.len()));
            let [end, to] = [at, from].map(|start| (start + rng.random_range(0..8)).min(text.len()));
            let insert: Vec<char> = match rng.random_range(0..3) {
                0 => TOKENS.choose(&mut rng).unwrap().chars().collect(),
                1 => text[from..to].to_vec(),
                _ => Vec::new(),
            };
            text.splice(at..end, insert);
        }
        let text = String::from_iter(text);
        assert!(std::panic::catch_unwind(|| check(seed, &text)).is_ok(), "iteration {iteration}: {text:?}");
    }
}

/// The type and properties of the first resource.
fn first_resource(text: &str) -> Option<(String, serde_json::Value)> {
    let (template, model) = (Template::parse(text).ok()?, json!({"Arn": "arn:b"}));
    let (deployment, attributes) = (Deployment::default(), Attributes::from([("B", &model)]));
    let resource = template.resources.values().next()?;
    let properties = Resolver::new(&template, &deployment, &attributes).properties(&resource.properties).ok()?;
    Some((resource.type_name.clone(), properties))
}

#[test]
fn no_template_breaks_the_parser_the_functions_or_the_comparer() {
    mutations(&TEMPLATES, |seed, text| {
        let (type_name, original) = first_resource(seed).unwrap();
        let Some((_, mutated)) = first_resource(text) else { return };
        for (declared, live) in [(&original, &mutated), (&mutated, &original), (&json!({}), &mutated)] {
            let case = json!({"type": type_name, "declared": declared, "live": live, "baseline_live": live});
            let Ok(case) = serde_json::from_value::<Case>(case) else { return };
            let answer = case.answer();
            let findings = answer["findings"].as_array().unwrap();
            assert!(findings.iter().all(|found| found["class"] != "undeclared"), "it differs from itself: {answer}");
        }
    });
}

#[test]
fn no_text_breaks_the_path_parser_and_any_text_can_be_a_step() {
    mutations(&[r"Tags[cost.*].Value", r"**.Variables.a\.b", r"A[\]][0].**.B*"], |_, text| {
        let path = Path::from_iter([Step::Key(format!("k{text}")), Step::Item(text.to_owned())]);
        if let Ok(pattern) = text.parse::<Pattern>() {
            assert!(!pattern.matches(&path) || pattern.covers(&path));
        }
        let written = path.to_string();
        assert!(written.parse::<Pattern>().unwrap().matches(&path));
        assert_eq!(written.parse(), Ok(path));
    });
}
