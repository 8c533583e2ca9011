//! Mutations of valid templates, paths and baselines.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use serde_json::json;

use super::baseline::{Baseline, PinContext, Review};
use super::compare::{Difference, Kind};
use super::offline::Case;
use super::path::{Glob, Path, Pattern, PatternError, Step};
use super::template::{Attributes, Deployment, Resolver, Template};
use crate::fuzz;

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

const YAML_WORDS: &[&str] =
    &["  ", "${", "&a ", "*a", "*tags", "<<: ", "!Ref ", "!Sub ", "!If ", "!Join ", "!Split ", "!FindInMap [M, k, v]"];

/// The type and properties of the first resource.
fn first_resource(text: &str) -> Option<(String, serde_json::Value)> {
    let (template, model) = (Template::parse(text).ok()?, json!({"Arn": "arn:b"}));
    let (deployment, attributes) = (Deployment::default(), Attributes::from([("B", &model)]));
    let resource = template.resources.values().next()?;
    let properties = Resolver::new(&template, &deployment, &attributes).properties(&resource.properties).ok()?;
    Some((resource.type_name.clone(), properties))
}

#[test]
fn fuzzed_templates_break_neither_the_parser_nor_the_functions_nor_the_comparer() {
    let originals = TEMPLATES.map(|text| (text, first_resource(text).unwrap()));
    fuzz::cases(1_000, |rng| {
        let (valid, (type_name, original)) = originals.choose(rng).unwrap();
        let Some((_, mutated)) = first_resource(&fuzz::mutated_text(valid, YAML_WORDS, rng)) else { return false };
        for (declared, live) in [(original, &mutated), (&mutated, original), (&json!({}), &mutated)] {
            let case = json!({"type": type_name, "declared": declared, "live": live, "baseline_live": live});
            let Ok(case) = serde_json::from_value::<Case>(case) else { return false };
            let answer = case.answer();
            let findings = answer["findings"].as_array().unwrap();
            assert!(findings.iter().all(|found| found["class"] != "undeclared"), "it differs from itself: {answer}");
        }
        true
    });
}

#[test]
fn fuzzed_paths_break_no_parser_and_any_text_can_be_a_step() {
    fuzz::cases(1_000, |rng| {
        let valid = [r"Tags[cost.*].Value", r"**.Variables.a\.b", r"A[\]][0].**.B*"].choose(rng).unwrap();
        let text = fuzz::mutated_text(valid, &["**"], rng);
        let path = Path::from_iter([Step::Key(format!("k{text}")), Step::Item(text.clone())]);
        let written = path.to_string();
        let matches = written.parse::<Pattern>().map(|pattern| pattern.matches(&path));
        assert!(matches!(matches, Ok(true) | Err(PatternError::TooLong)), "{text:?}");
        assert_eq!(written.parse().as_ref(), Ok(&path));
        text.parse::<Pattern>().inspect(|pattern| assert!(!pattern.matches(&path) || pattern.covers(&path))).is_ok()
    });
}

#[test]
fn fuzzed_globs_match_their_own_text() {
    fuzz::cases(1_000, |rng| {
        let valid = ["*:managed-by", "AWS::EC2::*", "Network/*é*"].choose(rng).unwrap();
        let text = fuzz::mutated_text(valid, &["*"], rng);
        assert!(Glob::new(&text).matches(&text), "{text:?}");
        true
    });
}

#[test]
fn fuzzed_baselines_are_refused_or_can_be_reviewed_and_stored_again() {
    let review = |baseline: &mut Baseline, live: u32, accept: &BTreeSet<String>| {
        let path = Path::default().key("Tags").item("env");
        let found = |kind| (path.clone(), Difference::new(&path, kind, None, Some(&json!(live))));
        let differences = [Kind::Unexplained, Kind::Added].map(found).into();
        let (basis, declared, is_ignored) = (PinContext::default(), &json!({}), &|_: &Path| false);
        baseline.review(Review {
            name: "Bucket",
            basis,
            declared,
            properties: [].into(),
            is_partial: false,
            differences,
            is_ignored,
            accept,
            now: 1,
        })
    };
    let key = "0".repeat(64);
    let empty = json!({"version": 1, "key": key, "scope": "s", "paths": [], "resources": {}});
    let mut valid = Baseline::decode(empty.to_string().as_bytes(), "s").unwrap();
    review(&mut valid, 1, &BTreeSet::new());
    fuzz::cases(3_000, |rng| {
        let bytes = fuzz::mutated(valid.encode(), &["\"S\"", "\"d\"", "9223372036854775807"], rng);
        let Ok(mut baseline) = Baseline::decode(&bytes, "s") else { return false };
        review(&mut baseline, 2, &[fuzz::mutated_text("0123456789abcdef", &[], rng)].into());
        assert!(Baseline::decode(&baseline.encode(), "s").is_ok_and(|stored| stored == baseline));
        true
    });
}
