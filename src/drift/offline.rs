//! One resource compared with no AWS and no cluster: the input and output of `splitkey drift compare`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::assess::{Assessor, Filter, Report};
use super::baseline::Baseline;
use super::compare::{Siblings, StackContext};
use super::entity::{Entity, LiveState};
use super::path::Glob;
use super::schema::SchemaFacts;
use super::value::{Object, elements};

#[derive(Deserialize)]
pub(crate) struct Case {
    #[serde(default)]
    id: Value,
    #[serde(rename = "type")]
    type_name: String,
    declared: Object,
    live: Object,
    /// The live model as it was when the baseline was taken and its undeclared values accepted.
    baseline_live: Option<Object>,
    logical_id: Option<String>,
    physical_id: Option<String>,
    region: Option<String>,
    account: Option<String>,
    schema: Option<SchemaFacts>,
    context: Option<Context>,
}

/// What a run would learn from the rest of the stack.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    stack_name: Option<String>,
    stack_tags: BTreeMap<String, String>,
    kms_alias_targets: BTreeMap<String, String>,
    sibling_inline_policy_names: Vec<String>,
    sibling_security_group_rules: Object,
    sibling_eip_associations: Vec<String>,
    sibling_subnet_cidr_blocks: Vec<String>,
    parent_cluster_live: Object,
    replica_source_live: Object,
}

impl Context {
    fn siblings(&self, physical_id: &str) -> Siblings {
        let mut siblings = Siblings::default();
        let policies = self.sibling_inline_policy_names.iter();
        siblings.elements.extend(policies.map(|name| ("Policies".to_owned(), json!({"PolicyName": name}))));
        for (direction, list) in [("ingress", "SecurityGroupIngress"), ("egress", "SecurityGroupEgress")] {
            let rules = self.sibling_security_group_rules.get(physical_id).map(|rules| elements(&rules[direction]));
            siblings.elements.extend(rules.unwrap_or_default().iter().map(|rule| (list.to_owned(), rule.clone())));
        }
        let is_this = |id: &String| physical_id.split('|').any(|part| part == id);
        if self.sibling_eip_associations.iter().any(is_this) {
            siblings.properties.extend(["NetworkInterfaceId".to_owned(), "InstanceId".to_owned()]);
        }
        if self.sibling_subnet_cidr_blocks.iter().any(is_this) {
            siblings.properties.push("Ipv6CidrBlock".to_owned());
        }
        siblings.inherits.extend(self.parent_cluster_live.values().chain(self.replica_source_live.values()).cloned());
        siblings
    }
}

impl Case {
    /// Compares as a run would, and answers with the case's id and its findings.
    pub(crate) fn answer(self) -> Value {
        let id = self.id.clone();
        let report = self.report();
        let findings = report.findings.iter().map(|found| {
            let (declared, live) = (&found.declared, &found.live);
            json!({"class": found.class, "path": found.path, "drift": found.drift, "declared": declared, "live": live})
        });
        let unverified =
            report.unverified.iter().map(|it| json!({"class": it.reason, "path": it.path, "drift": false}));
        json!({"id": id, "findings": findings.chain(unverified).collect::<Value>()})
    }

    fn report(self) -> Report {
        let (context, physical_id) = (self.context.unwrap_or_default(), self.physical_id.unwrap_or_default());
        let siblings = context.siblings(&physical_id);
        let entity = Entity {
            declared: self.declared.into(),
            schema: Arc::new(self.schema.unwrap_or_default().into()),
            stack_context: Arc::new(StackContext {
                region: self.region.unwrap_or_default(),
                account: self.account.unwrap_or_default(),
                stack_name: context.stack_name.unwrap_or_default(),
                deployed_at: 0,
                stack_tags: context.stack_tags,
                kms_aliases: context.kms_alias_targets,
                ownership_tag: Some(Glob::new(super::OWNERSHIP_TAG)),
            }),
            ..Entity::bare(&self.logical_id.unwrap_or_default(), &self.type_name, &physical_id, LiveState::Absent)
        };
        let (filter, mut baseline) = (Filter::default(), Baseline::new(""));
        let mut run = |live: &Value, accept: &BTreeSet<String>| {
            let mut assessor = Assessor::new(&filter, &mut baseline, accept, Timestamp::UNIX_EPOCH);
            assessor.observed(&entity, &entity.declared, live, &siblings);
            assessor.finish()
        };
        if let Some(earlier) = self.baseline_live.map(Value::Object) {
            let mut first = run(&earlier, &BTreeSet::new());
            first.findings.retain(|finding| finding.declared.is_none());
            run(&earlier, &first.finding_ids());
        }
        run(&self.live.into(), &BTreeSet::new())
    }
}
