//! Runs in sequence against one baseline, which is stored and loaded between them.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::api::v1alpha1::{IgnoreRule, NotObservedReason};
use crate::drift::baseline::{Baseline, BaselineError, Note};
use crate::drift::compare::StackContext;
use crate::drift::entity::{Entity, LiveState, Survey, Unobserved};
use crate::drift::siblings::undeclared_subscriptions;
use crate::drift::value::unresolved;

struct Watch {
    stored: Vec<u8>,
    filter: Filter,
    accept: BTreeSet<String>,
    clock: i64,
}

impl Watch {
    fn new() -> Self {
        Self { stored: Baseline::new("here").encode(), filter: Filter::default(), accept: BTreeSet::new(), clock: 0 }
    }

    fn run(&mut self, entities: &[Entity]) -> Report {
        self.clock += 1;
        let mut baseline = Baseline::decode(&self.stored, "here").unwrap();
        let survey = Survey { entities: entities.to_vec(), ..Survey::default() };
        let (accept, now) = (std::mem::take(&mut self.accept), Timestamp::from_second(self.clock).unwrap());
        let report = assess(&survey, &self.filter, &mut baseline, &accept, now);
        self.stored = baseline.encode();
        report
    }

    /// The paths that have drifted in one resource of an unknown type.
    fn drift(&mut self, declared: &Value, live: &Value) -> Vec<String> {
        self.run(&[thing(declared, live)]).drift().map(|finding| finding.path.clone()).collect()
    }
}

fn entity(name: &str, type_name: &str, declared: &Value, live_state: LiveState) -> Entity {
    let bare = Entity::bare(name, &format!("AWS::{type_name}"), &name.to_lowercase(), live_state);
    Entity { declared: declared.clone(), declaration: declared.clone(), ..bare }
}

fn thing(declared: &Value, live: &Value) -> Entity {
    entity("Thing", "Some::Thing", declared, LiveState::Observed(live.clone()))
}

fn failed() -> LiveState {
    LiveState::NotObserved(Unobserved::new(NotObservedReason::Throttled, "slow down"))
}

const NONE: [&str; 0] = [];

#[test]
fn an_unexplained_value_is_for_review_at_first_sight_and_drift_once_it_changes() {
    let (mut watch, nothing) = (Watch::new(), json!({}));
    for _ in 0..2 {
        let report = watch.run(&[thing(&nothing, &json!({"Size": 7}))]);
        assert_eq!((report.verdict(), report.findings.len()), (Verdict::Clean, 1));
    }
    assert_eq!(watch.drift(&nothing, &json!({"Size": 8})), ["Size"]);
    assert_eq!(watch.drift(&nothing, &json!({})), ["Size"]);
    assert_eq!(watch.drift(&nothing, &json!({"Size": 7, "Public": true})), ["Public"]);
    assert_eq!(watch.drift(&nothing, &json!({"Size": 7, "Public": false})), NONE);
}

#[test]
fn an_explained_value_is_pinned_too_and_a_new_default_is_not_drift() {
    let (mut watch, nothing) = (Watch::new(), json!({}));
    assert!(watch.run(&[thing(&nothing, &json!({"Mode": "NONE"}))]).findings.is_empty());
    assert_eq!(watch.drift(&nothing, &json!({"Mode": "NONE", "Path": "/"})), NONE);
    assert_eq!(watch.drift(&nothing, &json!({"Mode": "AUTO", "Path": "/"})), ["Mode"]);
}

#[test]
fn a_declared_scalar_that_was_returned_and_no_longer_is_has_drifted() {
    let (mut watch, declared) = (Watch::new(), json!({"Kept": 1, "Hidden": 1}));
    assert_eq!(watch.drift(&declared, &json!({"Kept": 1})), NONE);
    assert_eq!(watch.drift(&declared, &json!({})), ["Kept"]);
    assert_eq!(watch.drift(&declared, &declared), NONE);
}

#[test]
fn a_deployment_excuses_what_changes_with_it_and_not_what_had_drifted_before() {
    let mut watch = Watch::new();
    watch.drift(&json!({"V": 1}), &json!({"V": 1, "A": 1, "B": 1}));
    assert_eq!(watch.drift(&json!({"V": 1}), &json!({"V": 1, "A": 2, "B": 1, "C": 1})), ["A", "C"]);
    let live = json!({"V": 2, "A": 2, "B": 2, "C": 1, "D": 1});
    assert_eq!(watch.drift(&json!({"V": 2}), &live), ["A", "C"]);
    assert_eq!(watch.drift(&json!({"V": 2, "A": 2, "C": 1}), &live), NONE);
}

#[test]
fn a_deployment_excuses_only_what_it_could_have_caused() {
    let after = |declared: Value, live: Value| {
        let mut watch = Watch::new();
        watch.drift(
            &json!({"V": 1, "Tags": {"a": "1"}}),
            &json!({"V": 1, "Tags": {"a": "1"}, "Size": 1, "KmsKeyId": "k"}),
        );
        let mut model = declared.clone();
        json_patch::merge(&mut model, &live);
        watch.drift(&declared, &model)
    };
    let changes = json!({"PubliclyAccessible": true, "Size": 2});
    assert_eq!(after(json!({"V": 1, "Tags": {"a": "2"}}), changes.clone()), ["KmsKeyId", "PubliclyAccessible", "Size"]);
    assert_eq!(after(json!({"V": 2, "Tags": {"a": "1"}}), changes), ["KmsKeyId", "PubliclyAccessible"]);
    assert_eq!(after(json!({"V": 1, "Tags": {"a": "1"}, "KmsKeyId": "new"}), json!({"Size": 1})), NONE);
}

#[test]
fn an_acceptance_of_any_kind_of_finding_can_be_undone_alone_and_expires() {
    let (declared, mut baseline) = (json!({"Declared": 1}), Baseline::new("here"));
    let mut run = |live: &Value, requests, second| {
        let survey = Survey { entities: vec![thing(&declared, live)], ..Survey::default() };
        let now = Timestamp::from_second(second).unwrap();
        let report = assess_with(&survey, &Filter::default(), &mut baseline, requests, now).report;
        baseline = Baseline::decode(&baseline.encode(), "here").unwrap();
        (report.findings.into_iter().map(|it| (it.id, it.drift)).collect::<Vec<_>>(), report.accepted.len())
    };
    run(&json!({"Declared": 1, "Changes": 1, "Goes": 1, "Stays": 1}), Requests::default(), 0);
    let live = json!({"Declared": 2, "Changes": 2, "Comes": 1, "Stays": 1});
    let (all, _) = run(&live, Requests::default(), 1);
    assert_eq!(all.len(), 5);

    let note = Note { until: Timestamp::from_second(9).ok(), ..Note::default() };
    let accept = || Requests { accept: Some((Chosen::All, note.clone())), ..Requests::default() };
    for finding in &all {
        assert_eq!(run(&live, accept(), 2), (vec![], 5));
        let undo = Requests { unaccept: [finding.0.clone()].into(), ..Requests::default() };
        assert_eq!(run(&live, undo, 3), (vec![finding.clone()], 4));
    }
    assert_eq!(run(&live, Requests::default(), 9), (all, 0));
}

#[test]
fn an_accepted_spelling_outlasts_a_failed_read_and_a_replacement_and_covers_no_other_pair() {
    let (mut watch, declared, live) = (Watch::new(), json!({"Mode": "fast"}), json!({"Mode": "FAST"}));
    watch.accept = watch.run(&[thing(&declared, &live)]).finding_ids();
    assert_eq!(watch.drift(&declared, &live), NONE);
    let unknown = Entity { declared: json!({"Mode": unresolved()}), ..thing(&declared, &live) };
    watch.run(&[unknown, entity("Source", "Some::Thing", &json!({}), failed())]);
    assert_eq!(watch.drift(&declared, &live), NONE);
    assert_eq!(watch.run(&[Entity { physical_id: "other".into(), ..thing(&declared, &live) }]).findings, []);
    assert_eq!(watch.drift(&json!({"Mode": "slow"}), &live), ["Mode"]);
}

#[test]
fn a_baseline_that_would_not_fit_leaves_out_only_what_the_release_lacked() {
    let (mut watch, declared) = (Watch::new(), json!({"A": 1}));
    watch.drift(&declared, &json!({"A": 1, "B": 1}));
    watch.stored = Baseline::decode(&watch.stored, "here").unwrap().encode_within(watch.stored.len() - 1);
    assert!(!String::from_utf8_lossy(&watch.stored).contains("declared"));
    assert_eq!(watch.drift(&declared, &json!({"A": 1, "B": 2})), ["B"]);
}

#[test]
fn a_replacement_is_seen_for_the_first_time() {
    let mut watch = Watch::new();
    watch.drift(&json!({}), &json!({"A": 1}));
    let replaced = Entity { physical_id: "other".into(), ..thing(&json!({}), &json!({"A": 2})) };
    assert_eq!(watch.run(&[replaced]).verdict(), Verdict::Clean);
}

#[test]
fn losing_the_schema_raises_no_alarm_and_hides_no_change() {
    let mut watch = Watch::new();
    let facts: crate::drift::schema::SchemaFacts = serde_json::from_value(json!({"read_only": ["Serial"]})).unwrap();
    let schema = std::sync::Arc::new(facts.into());
    watch.run(&[Entity { schema, ..thing(&json!({}), &json!({"Serial": 5, "A": 1})) }]);
    assert_eq!(watch.drift(&json!({}), &json!({"Serial": 5, "A": 2})), ["A"]);
}

#[test]
fn accepting_takes_the_values_that_were_seen_and_no_others() {
    let (mut watch, declared) = (Watch::new(), json!({"A": 1}));
    watch.accept = watch.run(&[thing(&declared, &json!({"A": 2, "B": 2}))]).finding_ids();
    assert_eq!(watch.drift(&declared, &json!({"A": 2, "B": 3})), ["B"]);
    watch.accept = watch.run(&[thing(&declared, &json!({"A": 2, "B": 3}))]).finding_ids();
    for _ in 0..2 {
        assert!(watch.run(&[thing(&declared, &json!({"A": 2, "B": 3}))]).findings.is_empty());
    }
    assert_eq!(watch.drift(&declared, &json!({"A": 1, "B": 3})), NONE);
    assert_eq!(watch.drift(&declared, &json!({"A": 2, "B": 3})), ["A"], "an acceptance ends with the difference");
}

#[test]
fn a_failed_read_is_neither_clean_nor_absent_and_loses_no_memory() {
    let (mut watch, nothing) = (Watch::new(), json!({}));
    let other = entity("Other", "Some::Thing", &nothing, LiveState::Observed(json!({})));
    watch.drift(&nothing, &json!({"A": 1}));
    let before = watch.run(&[thing(&nothing, &json!({"A": 2})), other.clone()]);
    let during = watch.run(&[entity("Thing", "Some::Thing", &nothing, failed()), other.clone()]);
    assert_eq!((during.verdict(), during.absent, during.findings.len()), (Verdict::Unknown, 0, 0));
    assert_eq!(watch.run(&[thing(&nothing, &json!({"A": 2})), other]).findings, before.findings);
}

#[test]
fn an_unchanged_run_changes_neither_result_nor_baseline() {
    let (mut watch, entities) = (Watch::new(), [thing(&json!({"A": 1, "B": 1}), &json!({"A": 2, "C": 1}))]);
    let (first, stored) = (watch.run(&entities).complete(), watch.stored.clone());
    assert_eq!((watch.run(&entities).complete(), watch.stored), (first, stored));
}

#[test]
fn ignore_rules_mute_paths_and_whole_resources() {
    let rules = json!([{"path": "Tags[auto-*]"}, {"resource": "Scratch*"}, {"type": "AWS::Other::*", "path": "A"}]);
    let rules: Vec<IgnoreRule> = serde_json::from_value(rules).unwrap();
    let mut watch = Watch::new();
    watch.drift(&json!({"A": 1}), &json!({"A": 1, "Tags": [{"Key": "auto-old", "Value": "1"}]}));
    watch.filter = Filter::new(&rules, None).unwrap();
    let live = json!({"A": 2, "Tags": [{"Key": "auto-new", "Value": "1"}]});
    let report =
        watch.run(&[thing(&json!({"A": 1}), &live), entity("Scratch1", "S3::Bucket", &live, LiveState::Absent)]);
    assert_eq!(report.findings.iter().map(|found| &found.path).collect::<Vec<_>>(), ["A"]);
}

#[test]
fn owned_leaves_out_what_lacks_the_tag() {
    let mut watch = Watch { filter: Filter::new(&[], Some("*:managed-by")).unwrap(), ..Watch::new() };
    let ours = json!({"A": 2, "Tags": [{"Key": "acme:managed-by", "Value": "ci"}]});
    assert_eq!(watch.drift(&json!({"A": 1}), &ours), ["A"]);
    assert_eq!(watch.drift(&ours, &json!({"A": 2})), ["Tags"]);
    let report = watch.run(&[thing(&json!({"A": 1}), &json!({"A": 2}))]);
    assert_eq!((report.verdict(), report.not_observed[0].reason), (Verdict::Unknown, NotObservedReason::Filtered));
}

#[test]
fn a_legacy_policy_is_compared_within_its_role_by_policy_name() {
    let document = |action| json!({"Statement": [{"Sid": "S", "Effect": "Allow", "Action": action}]});
    let declared = json!({"PolicyName": "main", "Roles": ["role"], "PolicyDocument": document(json!("a"))});
    let policy = entity("Generated", "IAM::Policy", &declared, LiveState::InOthers);
    let run = |live_state| Watch::new().run(&[policy.clone(), entity("Role", "IAM::Role", &json!({}), live_state)]);
    let role =
        |action| LiveState::Observed(json!({"Policies": [{"PolicyName": "main", "PolicyDocument": document(action)}]}));

    let clean = run(role(json!("a")));
    assert_eq!((clean.findings.len(), clean.observed), (0, 2));
    assert_eq!(run(role(json!(["a", "b"]))).findings[0].path, "Policies[main].PolicyDocument.Statement[S].Action[b]");
    assert_eq!(run(failed()).not_observed.len(), 2);
}

#[test]
fn a_stray_subscription_is_reported_once_and_an_inline_one_not_at_all() {
    let [inline, stray] = ["a@example.com", "b@example.com"].map(|to| json!({"Protocol": "email", "Endpoint": to}));
    let live = LiveState::Observed(json!({"Subscription": [stray, inline]}));
    let topic = entity("Topic", "SNS::Topic", &json!({"Subscription": [inline]}), live);
    let mut entities = undeclared_subscriptions(&topic, vec![("topic:1".into(), inline), ("topic:2".into(), stray)]);
    entities.push(topic);
    let report = Watch::new().run(&entities);
    assert_eq!(report.drift().map(|found| &found.resource).collect::<Vec<_>>(), ["AWS::SNS::Subscription:topic:2"]);
}

#[test]
fn a_scalable_target_frees_its_capacity_within_its_range() {
    let target = json!({
        "ResourceId": "table/orders", "ScalableDimension": "dynamodb:table:ReadCapacityUnits",
        "MinCapacity": 5, "MaxCapacity": 10,
    });
    let target =
        entity("Target", "ApplicationAutoScaling::ScalableTarget", &target, LiveState::Observed(target.clone()));
    let units = |units| json!({"ProvisionedThroughput": {"ReadCapacityUnits": units}});
    let table = |live| entity("Orders", "DynamoDB::Table", &units(5), LiveState::Observed(units(live)));
    assert_eq!(Watch::new().run(&[target.clone(), table(10)]).verdict(), Verdict::Clean);
    assert_eq!(Watch::new().run(&[target, table(11)]).verdict(), Verdict::Drifted);
}

#[test]
fn a_changed_secret_is_reported_and_shows_nowhere() {
    let places: [fn(&str) -> Value; 12] = [
        |secret| json!({"ApiKeys": [{"Key": secret}]}),
        |secret| json!({"EntryPoint": ["--pass", secret]}),
        |secret| json!({"Items": [json!([{"name": "PASSWORD", "value": secret}]).to_string()]}),
        |secret| json!({"MasterUserPassword": secret}),
        |secret| json!({"Environment": {"Variables": {"DSN": secret}}}),
        |secret| json!({"Settings": [{"Name": "API_TOKEN", "Value": secret}]}),
        |secret| json!({"Secrets": [secret]}),
        |secret| json!({"Command": ["--pass", secret]}),
        |secret| json!({"Url": format!("postgres://app:{secret}@db/app")}),
        |secret| json!({"Targets": [format!("https://example.com/?key={secret}")]}),
        |secret| json!({"Config": format!("debug=1 password={secret}")}),
        |secret| json!({"Hooks": [{"Endpoint": format!("https://example.com/{secret}")}]}),
    ];
    for place in places {
        let (old, new) = (place("s3cr3t-old"), place("s3cr3t-new"));
        for (declared, first, second) in [(&old, &old, &new), (&json!({}), &old, &new), (&old, &old, &json!({}))] {
            let mut watch = Watch::new();
            let reports = [first, second].map(|live| watch.run(&[thing(declared, live)]));
            assert_eq!(reports[1].verdict(), Verdict::Drifted, "{declared} to {second}");
            let everything = format!("{reports:?} {}", String::from_utf8_lossy(&watch.stored));
            assert!(!everything.contains("s3cr3t"), "{everything}");
        }
    }
}

#[test]
fn what_may_stand_for_an_unresolved_value_is_masked() {
    let report = Watch::new().run(&[thing(&json!({"A": [unresolved()]}), &json!({"A": ["added", "s3cr3t"]}))]);
    assert_eq!(report.verdict(), Verdict::Drifted);
    assert!(!format!("{report:?}").contains("s3cr3t"));
}

#[test]
fn a_status_lists_drift_first_and_counts_what_it_leaves_out() {
    let mut live: Value = (0..150).map(|n| (format!("A{n}"), json!("x".repeat(5000)))).collect();
    live["Z"] = 2.into();
    let result = Watch::new().run(&[thing(&json!({"Z": 1}), &live)]).bounded();
    assert_eq!((result.findings.len(), result.counts.unwrap().omitted_findings), (100, 51));
    assert_eq!(result.findings[0].path, "Z");
    assert!(json!(result).to_string().len() < 150_000);
}

#[test]
fn a_stored_baseline_is_read_only_in_its_own_format_and_scope() {
    let stored = Baseline::new("here").encode();
    assert!(matches!(Baseline::decode(&stored, "there"), Err(BaselineError::Scope { .. })));
    assert_eq!(Baseline::decode(br#"{"version": 2}"#, "here").err(), Some(BaselineError::Version(2)));
    assert_eq!(Baseline::decode(&stored[..20], "here").err(), Some(BaselineError::Damaged));
}

#[test]
fn what_an_unresolved_value_stands_for_is_pinned_until_the_next_deployment_and_never_shown() {
    let (mut watch, declared) = (Watch::new(), json!({"A": unresolved(), "M": [{"Key": unresolved()}]}));
    let live = |secret| json!({"A": secret, "Echo": "s3cr3t-1", "M": [{"Key": "s3cr3t-k"}]});
    let first = watch.run(&[thing(&declared, &live("s3cr3t-1"))]);
    assert!(first.verdict() == Verdict::Clean && !format!("{first:?}").contains("s3cr3t"), "{first:?}");
    let stack_context = StackContext { deployed_at: 1, ..StackContext::default() };
    let deployed = Entity { stack_context: stack_context.into(), ..thing(&declared, &live("second")) };
    assert_eq!(watch.run(std::slice::from_ref(&deployed)).verdict(), Verdict::Clean);
    assert_eq!(
        watch.run(&[Entity { live_state: LiveState::Observed(live("third")), ..deployed }]).verdict(),
        Verdict::Drifted
    );
}
