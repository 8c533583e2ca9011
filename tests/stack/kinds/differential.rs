//! The operator's validator against a real API server, and against an independent validator of JSON Schema.
//!
//! Each schema under test is one property of a CRD that many share, and each value is a dry run.

use std::collections::BTreeSet;

use kube::api::PostParams;
use kube::core::Request;
use splitkey::api::v1alpha1::Schemas;

use super::generate::Generator;
use super::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SPEC_SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";

/// A schema, and values to try.
type Case = (Value, Vec<Value>);

fn cases_in(file: &str) -> Vec<Case> {
    let text = std::fs::read_to_string(repo_path(&format!("tests/data/schemas/{file}"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn generated(json_schema: bool, count: usize) -> Vec<Case> {
    let mut generator = Generator::new(json_schema);
    let case = |_| {
        let schema = generator.schema(2);
        let values = (0..8).map(|_| generator.value(&schema)).collect();
        (schema, values)
    };
    (0..count).map(case).collect()
}

/// An object schema whose properties `p0`, `p1` and so on have these schemas.
fn side_by_side<'a>(schemas: impl IntoIterator<Item = &'a Value>) -> Value {
    let properties: Value =
        schemas.into_iter().enumerate().map(|(n, schema)| (format!("p{n}"), schema.clone())).collect();
    json!({"type": "object", "properties": properties})
}

fn canonical(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).unwrap()
}

fn has_null(value: &Value) -> bool {
    value.to_string().contains("null")
}

/// Returns the object as it was stored, or the API server's refusal.
async fn create(cluster: &Cluster, url: &str, object: &Value, dry_run: bool) -> Result<Value, Box<kube::core::Status>> {
    let mut request =
        Request::new(url).create(&PostParams { dry_run, ..PostParams::default() }, object.to_string().into()).unwrap();
    *request.uri_mut() = format!("{}&fieldValidation=Strict", request.uri()).parse().unwrap();
    cluster.client().request(request).await.map_err(|error| match error {
        kube::Error::Api(status) => status,
        other => panic!("{other}"),
    })
}

/// The numbers that follow `marker` in the fields that a refusal names.
fn refused_at(outcome: Result<Value, Box<kube::core::Status>>, marker: &str) -> BTreeSet<usize> {
    let Err(status) = outcome else { return BTreeSet::new() };
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let found: BTreeSet<_> =
        causes.filter_map(|cause| cause.field.split_once(marker)?.1.split(']').next()?.parse().ok()).collect();
    assert!(!found.is_empty(), "{}", status.message);
    found
}

/// A CRD in a group that no operator serves.
struct Resource {
    ns: Namespace,
    crd: Value,
}

impl Resource {
    fn manifest(schema: &Value) -> Value {
        let name = unique("case").replace('-', "");
        let mut crd = Schemas::test_crd(schema, &name.to_uppercase(), &format!("{name}s")).unwrap();
        crd["spec"]["group"] = "differential.test".into();
        crd["metadata"] = json!({"name": format!("{name}s.differential.test")});
        crd
    }

    /// One whose `value` has the schema just as it is.
    fn plain_manifest(schema: &Value) -> Value {
        let mut crd = Self::manifest(&json!({}));
        crd.pointer_mut(SPEC_SCHEMA).unwrap()["properties"]["value"] = schema.clone();
        crd
    }

    async fn install(crd: Value) -> Self {
        let cluster = Cluster::shared().await;
        let stored = create(&cluster, CRDS, &crd, false).await.unwrap_or_else(|status| panic!("{}", status.message));
        let changes = json_patch::diff(crd.pointer(SPEC_SCHEMA).unwrap(), stored.pointer(SPEC_SCHEMA).unwrap());
        assert!(changes.is_empty(), "the API server stores the schema with changes: {changes}");
        let resource = Self { ns: cluster.namespace().await, crd };
        eventually("the CRD is served", async || {
            resource.dry_run(json!({})).await.map_err(|status| anyhow::anyhow!(status.message))
        })
        .await;
        resource
    }

    fn spec(fields: Value) -> Value {
        let mut spec = fields;
        spec["spaceRef"] = json!({"name": "demo"});
        spec
    }

    async fn dry_run(&self, fields: Value) -> Result<Value, Box<kube::core::Status>> {
        let names = &self.crd["spec"]["names"];
        let url = format!(
            "/apis/differential.test/v1alpha1/namespaces/{}/{}",
            self.ns.name(),
            names["plural"].as_str().unwrap()
        );
        let object = json!({"apiVersion": "differential.test/v1alpha1", "kind": names["kind"], "metadata": {"name": "a"}, "spec": Self::spec(fields)});
        create(self.ns.cluster(), &url, &object, true).await.map(|mut stored| stored["spec"].take())
    }

    async fn inline(&self, value: &Value) -> Result<Value, String> {
        self.dry_run(json!({"value": value}))
            .await
            .map(|mut spec| spec["value"].take())
            .map_err(|status| status.message)
    }
}

/// Gathers differences, so that one run shows all of them.
#[derive(Default)]
struct Tally {
    accepted: usize,
    refused: usize,
    differences: Vec<String>,
}

impl Tally {
    fn count(&mut self, accepted: bool) {
        *if accepted { &mut self.accepted } else { &mut self.refused } += 1;
    }

    fn expect(&mut self, holds: bool, difference: impl FnOnce() -> String) {
        self.differences.extend((!holds).then(difference));
    }

    fn same(&mut self, what: &str, ours: &Result<Value, String>, theirs: &Result<Value, String>) {
        let same = ours.as_ref().ok().map(canonical) == theirs.as_ref().ok().map(canonical);
        self.expect(same, || format!("{what}\n    ours: {ours:?}\n    theirs: {theirs:?}"));
    }

    fn finish(self) {
        let Self { accepted, refused, differences } = self;
        println!("{accepted} accepted, {refused} refused");
        assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
        assert!(
            accepted.min(refused) * 10 > accepted + refused,
            "too one-sided: {accepted} accepted, {refused} refused"
        );
    }
}

/// Each case's values are strings, and go in one list.
async fn compare_strings(cases: &[Case], tally: &mut Tally) {
    let lists: Vec<_> = cases.iter().map(|(schema, _)| json!({"type": "array", "items": schema})).collect();
    let server = Resource::install(Resource::plain_manifest(&side_by_side(&lists))).await;
    for (n, (schema, values)) in cases.iter().enumerate() {
        let refused = refused_at(server.dry_run(json!({"value": {format!("p{n}"): values}})).await, "[");
        let validator = Schemas::test_validator(schema).unwrap();
        for (index, value) in values.iter().enumerate() {
            let accepted = !refused.contains(&index);
            tally.count(accepted);
            tally.expect(validator.typed(value.clone()).is_ok() == accepted, || {
                format!("{schema} on {value}: the API server says {accepted}")
            });
        }
    }
}

#[tokio::test]
async fn formats_get_the_api_servers_verdict() {
    let (mut cases, mut generator, mut tally) = (cases_in("formats.jsonl"), Generator::new(false), Tally::default());
    for (_, values) in &mut cases {
        let samples = values.clone();
        values
            .extend(samples.iter().cycle().take(250).map(|sample| generator.mutated(sample.as_str().unwrap()).into()));
    }
    compare_strings(&cases, &mut tally).await;
    tally.finish();
}

#[tokio::test]
async fn patterns_are_valid_and_match_as_in_go() {
    let (mut cases, mut generator, mut tally) = (cases_in("patterns.jsonl"), Generator::new(false), Tally::default());
    let texts = json!([
        "", "a", "A", "aa", "é", "É", "1", "٣", "-", ".", ".*", "a\n", "\na", " ", "\u{a0}", "\u{b}", "aé", "&", "]",
        "a]", "{", "a{,2}", "λ", "_", "<", "\u{212a}"
    ]);
    cases.extend(
        (0..400)
            .map(|_| (json!({"type": "string", "pattern": generator.pattern()}), texts.as_array().unwrap().clone())),
    );

    let all = Resource::plain_manifest(&side_by_side(cases.iter().map(|(schema, _)| schema)));
    let invalid = refused_at(create(&Cluster::shared().await, CRDS, &all, true).await, "[value].properties[p");
    let mut valid = Vec::new();
    for (n, (schema, values)) in cases.into_iter().enumerate() {
        let crd = Resource::manifest(&schema);
        let is_in_crd = crd.pointer(SPEC_SCHEMA).unwrap()["properties"]["value"].get("pattern").is_some();
        tally.expect(is_in_crd != invalid.contains(&n), || format!("{schema}: taken for Go's is {is_in_crd}"));
        valid.extend((is_in_crd && !invalid.contains(&n)).then_some((schema, values)));
    }
    compare_strings(&valid, &mut tally).await;
    tally.finish();
}

/// The reference is a CRD with the schemas as they are. The operator must agree with it, and so must the typed CRD,
/// which may leave a refusal to the operator only where `may_defer` says so.
async fn compare_with_plain_crd(cases: &[Case], may_defer: fn(&Value, &Value) -> bool) {
    let all = side_by_side(cases.iter().map(|(schema, _)| schema));
    let operator = Schemas::test_validator(&all).unwrap();
    let (plain, typed) =
        tokio::join!(Resource::install(Resource::plain_manifest(&all)), Resource::install(Resource::manifest(&all)));
    let forecast = Schemas::test_crd_validator(typed.crd.pointer(SPEC_SCHEMA).unwrap()).unwrap();
    let mut tally = Tally::default();
    for (n, (schema, values)) in cases.iter().enumerate() {
        for sample in values {
            let (value, what) = (json!({format!("p{n}"): sample}), format!("{schema} on {sample}"));
            let reference = plain.inline(&value).await;
            tally.count(reference.is_ok());
            tally.same(&format!("the operator, for {what}"), &operator.typed(value.clone()), &reference);

            let applied = typed.inline(&value).await;
            let foreseen = forecast.typed(Resource::spec(json!({"value": value}))).map(|mut spec| spec["value"].take());
            tally.same(&format!("the forecast of the typed CRD, for {what}"), &foreseen, &applied);
            let is_deferred = applied.is_ok() && reference.is_err();
            tally.expect(!is_deferred || may_defer(schema, sample), || {
                format!("the typed CRD accepts {what}: {reference:?}")
            });
            // A null counts as a field until the operator has removed it.
            if !(has_null(sample) && schema.to_string().contains("maxProperties")) {
                tally.same(
                    &format!("the typed object, for {what}"),
                    &applied.and_then(|stored| operator.typed(stored)),
                    &reference,
                );
            }
        }
    }
    tally.finish();
}

#[tokio::test]
async fn kubernetes_schemas_get_the_api_servers_verdict() {
    let cases = [cases_in("keywords.jsonl"), generated(false, 50)].concat();
    let may_defer = |schema: &Value, value: &Value| {
        has_null(value)
            || ["default", "additionalProperties"].iter().any(|keyword| schema.to_string().contains(keyword))
    };
    compare_with_plain_crd(&cases, may_defer).await;
}

#[tokio::test]
async fn rules_get_the_api_servers_verdict() {
    compare_with_plain_crd(&cases_in("rules.jsonl"), |schema, _| {
        schema["description"] == "The operator alone can tell."
    })
    .await;
}

#[tokio::test]
async fn json_schemas_are_enforced_whole_and_their_crd_refuses_nothing_that_they_allow() {
    let cases = generated(true, 400);
    let document = |cases: &[Case]| {
        let header =
            json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": Generator::definitions()});
        merged(side_by_side(cases.iter().map(|(schema, _)| schema)), &header)
    };
    // The API server sees a part of them, as it is the slower judge.
    let server = Resource::install(Resource::manifest(&document(&cases[..100]))).await;
    let mut tally = Tally::default();
    for (batch, cases) in cases.chunks(100).enumerate() {
        let (operator, reference) =
            (Schemas::test_validator(&document(cases)).unwrap(), jsonschema::validator_for(&document(cases)).unwrap());
        for (n, (schema, values)) in cases.iter().enumerate() {
            for sample in values {
                let (value, what) = (json!({format!("p{n}"): sample}), format!("{schema} on {sample}"));
                let (verdict, allowed) = (operator.generic(value.clone()), reference.is_valid(&value));
                tally.count(allowed);
                // A default or the removal of a null may make a value fit.
                let may_be_mended = has_null(sample) || schema.to_string().contains("default");
                let agrees = if allowed {
                    verdict.as_ref().ok().map(canonical) == Some(canonical(&value))
                } else {
                    verdict.is_err() || may_be_mended
                };
                tally.expect(agrees, || format!("{what}: JSON Schema says {allowed}, and the operator {verdict:?}"));
                if let (0, true, admitted @ Ok(_)) = (batch, allowed, operator.typed(value.clone())) {
                    let applied = server.inline(&value).await.and_then(|stored| operator.typed(stored));
                    tally.same(&format!("the typed object, for {what}"), &admitted, &applied);
                }
            }
        }
    }
    tally.finish();
}
