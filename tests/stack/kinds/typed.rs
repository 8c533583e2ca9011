//! The CRD that `resource` makes.

use anyhow::bail;
use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::{WatchEvent, WatchParams};

use super::*;

/// The names of a typed resource that no other test has.
struct Names {
    kind: String,
    plural: String,
}

impl Names {
    fn new() -> Self {
        let kind = unique("Heater").replace('-', "");
        Self { plural: format!("{}s", kind.to_lowercase()), kind }
    }

    fn crd(&self) -> String {
        format!("{}.records.splitkey.dev", self.plural)
    }

    /// A kind with this resource, whose value has a `target` and these further properties.
    fn spec(&self, properties: &Value) -> Value {
        let target = json!({"target": {"type": "integer", "description": "Degrees Celsius."}});
        merged(
            with_schema(&merged(target, properties)),
            &json!({"resource": {"kind": self.kind, "plural": self.plural}}),
        )
    }

    fn object(&self, site: &Site, name: &str, changes: &Value) -> String {
        let record = site.record_manifest(name, changes);
        merged(record, &json!({"apiVersion": TYPED_VERSION, "kind": self.kind, "spec": {"kind": null}})).to_string()
    }

    /// Applies an object, as soon as the API server takes it, and waits until the bucket holds `stored`.
    async fn deliver(&self, site: &Site, name: &str, value: Value, stored: Value) {
        let object = self.object(site, name, &json!({"value": value}));
        eventually("the object is accepted", async || site.ns.try_apply(&object).await.map_err(anyhow::Error::msg))
            .await;
        site.holds(name, Some(stored)).await;
    }

    async fn api(&self, site: &Site) -> Api<DynamicObject> {
        site.ns.dynamic_api(TYPED_VERSION, &self.kind).await
    }

    async fn crd_is_gone(&self, site: &Site) {
        eventually_eq("the CRD is gone", false, async || Ok(site.crds().get_opt(&self.crd()).await?.is_some())).await;
    }
}

/// A property that only the API server refuses.
fn rule_of_the_wrong_type() -> Value {
    json!({"rooms": {"type": "integer", "x-kubernetes-validations": [{"rule": "self.startsWith('a')"}]}})
}

#[tokio::test]
async fn a_typed_resource_comes_changes_and_goes_with_no_restart() {
    let names = Names::new();
    let free = json!({"extras": {"type": "object"}});
    let site = Site::with_kind(names.spec(&free)).await;
    site.kind_is("Accepted").await;
    let value = json!({"target": 21, "extras": {"any": ["thing"]}});
    names.deliver(&site, "lobby", value.clone(), value).await;
    site.answer("lobby", json!({})).await;
    site.ns.kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", &names.crd(), "lobby"]).await;
    assert_mentions(&site.ns.kubectl(&["get", &names.plural]).await, &[&site.key("lobby"), "Created", "True"]);
    assert_eq!(site.ns.kubectl(&["get", "records", "-o", "name"]).await, "");
    eventually("kubectl explains the field", async || {
        let field = format!("{}.spec.value.target", names.plural);
        let explain = site.ns.user().running(Cmd::tool("kubectl")).args(["explain", &field]).output().await;
        ensure!(explain.stdout.contains("Degrees Celsius."), "{}", explain.stderr);
        Ok(())
    })
    .await;

    for (changes, refusal) in [
        (json!({"value": {"target": "warm"}}), "target"),
        (json!({"value": {"traget": 21}}), "traget"),
        (json!({"qualifiers": {"device": "a.b"}}), "qualifiers.device"),
        (json!({"qualifiers": {"room": "a"}}), "room"),
    ] {
        assert_mentions(
            &site.ns.try_apply(&names.object(&site, "bad", &changes)).await.expect_err(refusal),
            &[refusal],
        );
    }
    site.apply("lobby", json!({})).await;
    assert_mentions(message(&site.is("lobby", "Conflict").await.observation), &[&names.kind]);
    site.delete("lobby").await;

    let grown = merged(free, &json!({"mode": {"type": "string"}}));
    site.edit_kind(names.spec(&grown), "Accepted").await;
    names.deliver(&site, "lobby", json!({"mode": "eco"}), json!({"mode": "eco"})).await;
    site.edit_kind(merged(names.spec(&grown), &json!({"resource": null})), "ResourceInUse").await;
    let refused = names.spec(&merged(grown, &rule_of_the_wrong_type()));
    assert_mentions(&site.edit_kind(refused, "InvalidSchema").await, &["rooms"]);

    site.delete_kind().await;
    site.kind_is("RecordsRemain").await;
    names.api(&site).await.delete("lobby", &DeleteParams::default()).await.unwrap();
    site.kind_is_gone().await;
    names.crd_is_gone(&site).await;
    assert_eq!(site.live_keys().await, [""; 0]);
}

#[tokio::test]
async fn deleting_the_crd_keeps_the_keys_which_its_objects_then_reclaim() {
    let names = Names::new();
    let site = Site::with_kind(names.spec(&json!({"mode": {"type": "string", "default": "auto"}}))).await;
    let deliver =
        async || names.deliver(&site, "lobby", json!({"target": 21}), json!({"target": 21, "mode": "auto"})).await;
    deliver().await;
    let crd = site.crds().get(&names.crd()).await.unwrap().metadata;
    assert_eq!(crd.owner_references, None);

    site.crds().delete(&names.crd(), &DeleteParams::default()).await.unwrap();
    eventually("the CRD is made again", async || {
        ensure!(site.crds().get(&names.crd()).await?.metadata.uid != crd.uid);
        Ok(())
    })
    .await;
    site.event("lobby", "Retained").await;
    deliver().await;
    site.event("lobby", "Reclaimed").await;
    assert_eq!(site.last_revision().await, 1);

    // The operator finds its CRDs by their label.
    let unlabel = Patch::Merge(json!({"metadata": {"labels": null}}));
    let unlabelled = site.crds().patch(&names.crd(), &PatchParams::default(), &unlabel).await.unwrap();
    let params = WatchParams::default().fields(&format!("metadata.name={}", names.crd()));
    let next_version = async || match site
        .crds()
        .watch(&params, &unlabelled.resource_version().unwrap())
        .await?
        .boxed()
        .try_next()
        .await?
    {
        Some(WatchEvent::Modified(crd)) => Ok(crd),
        other => bail!("{other:?}"),
    };
    let mended = eventually("the label is put back", next_version).await;
    assert_eq!(mended.annotations(), unlabelled.annotations(), "it never passes for a CRD that was edited");
    names.deliver(&site, "lobby", json!({"mode": "eco"}), json!({"mode": "eco"})).await;
}

#[tokio::test]
async fn a_crd_that_was_not_made_for_the_kind_is_never_touched() {
    let (names, site) = (Names::new(), Site::start().await);
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let theirs = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": names.crd()},
        "spec": {
            "group": "records.splitkey.dev", "scope": "Namespaced", "versions": [version],
            "names": {"kind": names.kind, "plural": names.plural},
        },
    });
    site.ns.apply(&theirs.to_string()).await;
    assert_mentions(&site.edit_kind(names.spec(&json!({})), "CrdConflict").await, &[&names.crd()]);
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;

    // Under another plural the kind's name still collides.
    let renamed = Names { plural: format!("other{}", names.plural), kind: names.kind.clone() };
    assert_mentions(&site.edit_kind(renamed.spec(&json!({})), "CrdConflict").await, &["refused its names"]);

    site.delete("lobby").await;
    site.delete_kind().await;
    site.kind_is_gone().await;
    renamed.crd_is_gone(&site).await;
    let left = site.crds().get(&names.crd()).await.unwrap().metadata;
    assert_eq!((left.generation, left.deletion_timestamp), (Some(1), None));
}

#[tokio::test]
async fn a_kind_whose_first_crd_is_refused_serves_records_and_guards_its_grammar() {
    let refused = Names::new().spec(&rule_of_the_wrong_type());
    let site = Site::with_kind(refused).await;
    site.kind_is("InvalidSchema").await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    site.edit_kind(json!({"qualifiers": [{"name": "room"}]}), "GrammarInUse").await;
}

#[tokio::test]
async fn with_typed_resources_off_no_crd_is_so_much_as_read() {
    let cluster = Cluster::start(ClusterOptions::default()).await;
    let site = Site::on(&cluster, Nats::start().await).await;
    let operator = site.operator().args(["--typed-resources", "false"]).start().await;
    site.edit_kind(Names::new().spec(&json!({})), "TypedResourcesDisabled").await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    site.delete("lobby").await;
    site.delete_kind().await;
    site.kind_is_gone().await;
    operator.terminate().await;
    assert_eq!(operator.user().requests().to("customresourcedefinitions").0, []);
}

/// A site with an operator of its own on a cluster of its own, since every operator puts back a CRD that was edited.
async fn typed_site(names: &Names) -> (Site, Role) {
    let site = Site::on(&Cluster::start(ClusterOptions::default()).await, Nats::start().await).await;
    site.apply_kind(names.spec(&json!({"mode": {"type": "string"}}))).await;
    site.apply_space(json!({})).await;
    let operator = site.operator().start().await;
    site.space_is("Connected").await;
    (site, operator)
}

#[tokio::test]
async fn a_crd_that_is_edited_by_hand_is_put_back_and_what_it_pruned_is_never_delivered() {
    let (names, whole) = (Names::new(), json!({"target": 21, "mode": "eco"}));
    let (site, operator) = typed_site(&names).await;
    names.deliver(&site, "lobby", whole.clone(), whole.clone()).await;
    let spec = async || json!(site.crds().get(&names.crd()).await.unwrap().spec);
    let (original, object) = (spec().await, format!("{}/lobby", names.crd()));
    let mode = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/value/properties/mode";
    let edits = [
        json!([{"op": "replace", "path": "/spec/versions/0/served", "value": false}]),
        json!([{"op": "remove", "path": mode}]),
    ];
    let edit = async |edit: &Value| {
        site.ns.kubectl(&["patch", "crd", &names.crd(), "--type=json", "-p", &edit.to_string()]).await
    };
    let is_put_back = async || eventually_eq("the CRD is put back", original.clone(), async || Ok(spec().await)).await;
    for (number, (patch, while_stopped)) in edits.iter().flat_map(|patch| [(patch, false), (patch, true)]).enumerate() {
        if while_stopped {
            operator.terminate().await;
        }
        edit(patch).await;
        if while_stopped {
            operator.restart().await;
        }
        is_put_back().await;
        names.deliver(&site, &format!("witness-{number}"), json!({"target": 1}), json!({"target": 1})).await;
        assert_eq!(site.entry("lobby", "spec").await.unwrap().revision.get(), 1);
    }

    // A write under the edited CRD loses the field for good.
    operator.terminate().await;
    edit(&edits[1]).await;
    eventually("the API server prunes", async || {
        ensure!(names.api(&site).await.get("lobby").await?.data["spec"]["value"]["mode"].is_null());
        Ok(())
    })
    .await;
    site.ns.kubectl(&["label", &object, "touched=yes"]).await;
    operator.restart().await;
    site.ns
        .kubectl(&[
            "wait",
            &object,
            "--timeout=2m",
            r#"--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=SpecAltered"#,
        ])
        .await;
    assert_eq!(site.spec("lobby").await, Some(whole));
    names.deliver(&site, "lobby", json!({"mode": "away"}), json!({"mode": "away"})).await;

    // A deletion asks once whether the CRD is going too, however many steps it takes.
    site.answer("lobby", json!({})).await;
    site.ns.kubectl(&["wait", &object, "--timeout=2m", "--for=condition=Ready"]).await;
    let reads = || operator.user().requests().to("customresourcedefinitions").matching(|it| it.verb == "get").count();
    let before = reads();
    site.ns.kubectl(&["delete", &object]).await;
    assert!(reads() - before <= 2, "{} reads", reads() - before);
}

#[tokio::test]
async fn a_crd_that_an_admission_policy_refuses_ends_in_a_condition() {
    let (names, site) = (Names::new(), Site::start().await);
    let rule = json!({"apiGroups": ["apiextensions.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["customresourcedefinitions"], "resourceNames": [names.crd()]});
    let object = |kind: &str, spec: Value| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": names.plural}, "spec": spec}).to_string()
    };
    let validations = json!([{"expression": "false", "message": "no new CRDs here", "reason": "Forbidden"}]);
    site.ns
        .apply(&object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations}),
        ))
        .await;
    site.ns
        .apply(&object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": names.plural, "validationActions": ["Deny"]}),
        ))
        .await;
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "records.splitkey.dev", "scope": "Namespaced", "versions": [version], "names": {"kind": names.kind, "plural": names.plural}});
    let probe = serde_json::from_value(json!({"metadata": {"name": names.crd()}, "spec": spec})).unwrap();
    let dry_run = kube::api::PostParams { dry_run: true, field_manager: None };
    eventually_eq("the policy is in force", true, async || Ok(site.crds().create(&dry_run, &probe).await.is_err()))
        .await;

    assert_mentions(&site.edit_kind(names.spec(&json!({})), "CrdRefused").await, &["no new CRDs here"]);
    site.ns.kubectl(&["delete", "validatingadmissionpolicybinding", &names.plural]).await;
    site.kind_is("Accepted").await;
}
