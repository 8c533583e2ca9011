//! The recipes of docs/gitops.md, on statuses that the real operator wrote. Neither Argo CD nor Flux runs here: Lua
//! runs the one's health check, and the API server's own CEL the other's expressions.

use std::fs;

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::cli::{Typed, apply_sidecars};
use crate::fixture::{Site, merged};
use crate::harness::{Cmd, Nats, eventually_eq, repo_path, scratch_dir};

/// The fenced blocks of one language in a page of the manual.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repo_path(page)).unwrap();
    let opened = format!("```{language}\n");
    text.split(&opened).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn recipe(holding: &str) -> Value {
    yaml(blocks("docs/gitops.md", "yaml").iter().find(|block| block.contains(holding)).unwrap())
}

fn lua_literal(value: &Value) -> String {
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(","));
    match value {
        Value::Null => "nil".to_owned(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => table(items.iter().map(lua_literal).collect()),
        Value::Object(members) => {
            table(members.iter().map(|(name, v)| format!("[ [==[{name}]==] ]={}", lua_literal(v))).collect())
        }
        other => other.to_string(),
    }
}

/// What Argo CD would show: `Healthy Confirmed: ...`.
async fn argo_health(object: &Value) -> String {
    let config = yaml(&fs::read_to_string(repo_path("manifests/argocd/argocd-cm.yaml")).unwrap());
    let checks = yaml(config["data"]["resource.customizations"].as_str().unwrap());
    let group = object["apiVersion"].as_str().unwrap().split('/').next().unwrap();
    let check = &checks[format!("{group}/*")]["health.lua"];
    let program = format!(
        "local health = assert(load({}, 'health', 't', {{obj = {}, ipairs = ipairs}}))()
        print(health.status .. ' ' .. health.message)",
        lua_literal(check),
        lua_literal(object)
    );
    Cmd::tool("lua").arg("-").stdin(program).run().await
}

async fn object(site: &Site, name: &str) -> Value {
    serde_json::from_str(&site.ns.kubectl(&["get", name, "-o", "json"]).await).unwrap()
}

async fn assert_argo_shows(site: &Site, name: &str, expected: &str) {
    let health = argo_health(&object(site, name).await).await;
    assert!(health.starts_with(expected), "{name}: {health}");
}

/// Records in every state that a health check tells apart. Those named `closed-*` bear the manual's annotation,
/// and `gated-*` its other value.
async fn shop() -> Site {
    let fails = json!({"failedWhen": {"path": "/state", "in": ["failed"], "messagePath": "/error"}});
    let site = Site::with_kind(fails).await;
    site.put("closed-clash", "spec", Some("{}")).await;
    let closed = json!({"metadata": recipe("healthy-when")["metadata"]});
    for (name, changes, reason) in [
        ("ready", json!({}), "NeverConfirmed"),
        ("silent", json!({}), "NeverConfirmed"),
        ("overdue", json!({"confirmWithin": "1s"}), "ConfirmationOverdue"),
        ("paused", json!({"suspend": true}), "Suspended"),
        ("closed-silent", json!({}), "NeverConfirmed"),
        ("closed-overdue", json!({"confirmWithin": "1s"}), "ConfirmationOverdue"),
        ("closed-failed", json!({}), "NeverConfirmed"),
        ("closed-clash", json!({}), "Conflict"),
        ("closed-behind", json!({"dependsOn": [{"name": "silent"}]}), "DependencyNotReady"),
        ("gated-behind", json!({"dependsOn": [{"name": "silent"}]}), "DependencyNotReady"),
        ("gated-failed", json!({}), "NeverConfirmed"),
        ("gated-garbled", json!({}), "NeverConfirmed"),
        ("gated-unknown", json!({"qualifiers": {"floor": "3"}}), "InvalidQualifiers"),
    ] {
        let annotations = match name.split_once('-') {
            Some(("closed", _)) => closed.clone(),
            Some(_) => json!({"metadata": {"annotations": {"splitkey.dev/healthy-when": "Accepted"}}}),
            None => json!({}),
        };
        site.ns.apply(&merged(site.record_manifest(name, &changes), &annotations).to_string()).await;
        site.is(name, reason).await;
    }
    site.confirm("ready").await;
    site.put("gated-garbled", "status", Some("ok")).await;
    site.is("gated-garbled", "InvalidStatus").await;
    for name in ["closed-failed", "gated-failed"] {
        site.answer(name, json!({"state": "failed", "error": "valve stuck"})).await;
        site.is(name, "WorkerFailed").await;
    }
    site
}

#[tokio::test]
async fn argo_cd_follows_a_fleet_through_its_rollout() {
    let site = Site::with_fleet(json!({"steps": [{"count": 1, "approve": true}]}), &["hall"]).await;
    let shows = async |reason: &str, health: &str| {
        site.fleet_is(reason).await;
        assert_argo_shows(&site, "fleet/kiosks", &format!("{health} {reason}")).await;
    };
    shows("Complete", "Healthy").await;
    site.release(2).await;
    site.version_reaches(2, &["hall"]).await;
    shows("AwaitingMembers", "Progressing").await;
    site.answer("hall", json!({"state": "ready"})).await;
    shows("AwaitingApproval", "Suspended").await;
    site.answer("hall", json!({"state": "failed"})).await;
    shows("RolledBack", "Degraded").await;
}

#[tokio::test]
async fn neither_a_revoked_device_nor_a_gated_one_that_has_yet_to_enrol_holds_up_argo_cd() {
    let (site, _) = Site::signing_with(json!({})).await;
    site.enrol("lobby").await;
    site.ns
        .kubectl(&["patch", "enrollment", "lobby", "--type=merge", r#"--patch={"spec": {"approved": false}}"#])
        .await;
    site.enrollment_is("lobby", "NotApproved").await;
    assert_argo_shows(&site, "enrollment/lobby", "Healthy NotApproved").await;

    site.apply("lobby", crate::trust::secret_from("wifi")).await;
    site.ns.kubectl(&["annotate", "record", "lobby", "splitkey.dev/healthy-when=Accepted"]).await;
    site.is("lobby", "NotEnrolled").await;
    assert_argo_shows(&site, "record/lobby", "Healthy NotEnrolled").await;
}

#[tokio::test]
async fn argo_cds_check_judges_each_state_and_a_closed_shop_holds_up_nothing() {
    let site = shop().await;
    apply_sidecars(&site).await;
    for (name, expected) in [
        ("replicationgroup/fleet", "Healthy"),
        ("driftwatch/shop", "Degraded DriftFound"),
        ("space/demo", "Healthy Connected"),
        ("record/ready", "Healthy Confirmed"),
        ("record/silent", "Progressing NeverConfirmed"),
        ("record/overdue", "Degraded ConfirmationOverdue"),
        ("record/paused", "Suspended"),
        ("record/closed-silent", "Healthy NeverConfirmed"),
        ("record/closed-overdue", "Healthy ConfirmationOverdue"),
        ("record/closed-failed", "Degraded WorkerFailed: valve stuck"),
        ("record/closed-clash", "Degraded Conflict"),
        ("record/closed-behind", "Progressing DependencyNotReady"),
        ("record/gated-behind", "Healthy DependencyNotReady"),
        ("record/gated-failed", "Healthy WorkerFailed"),
        ("record/gated-garbled", "Healthy InvalidStatus"),
        ("record/gated-unknown", "Degraded InvalidQualifiers"),
    ] {
        assert_argo_shows(&site, name, expected).await;
    }

    // The answer to a write is the object before any controller has seen it.
    let edit = r#"{"spec": {"value": {"target": 5}}}"#;
    let edited = site.ns.kubectl(&["patch", "record/ready", "--type=merge", "-p", edit, "-o", "json"]).await;
    assert!(argo_health(&serde_json::from_str(&edited).unwrap()).await.starts_with("Progressing splitkey has not"));
    assert!(argo_health(&site.record_manifest("unapplied", &json!({}))).await.starts_with("Progressing"));
}

#[tokio::test]
async fn once_a_record_kind_is_healthy_the_next_wave_can_apply_its_typed_resources() {
    let (site, typed) = (Site::empty(Nats::start().await).await, Typed::new());
    let hall = typed.manifest(&site, "hall", &json!({})).to_string();
    let apply = || site.ns.user().running(Cmd::tool("kubectl")).args(["apply", "-f", "-"]).stdin(hall.clone());
    assert_ne!(apply().output().await.code, Some(0));

    site.apply_kind(typed.declaration()).await;
    site.apply_space(json!({})).await;
    eventually_eq("the first wave is Healthy", true, async || {
        Ok(argo_health(&object(&site, &format!("recordkind/{}", site.kind)).await).await.starts_with("Healthy"))
    })
    .await;
    apply().run().await;
    typed.until(&site, "hall", "Synced").await;
    let name = format!("{}/hall", typed.singular());
    assert_argo_shows(&site, &name, "Progressing NeverConfirmed").await;
    site.answer("hall", json!({})).await;
    typed.until(&site, "hall", "Ready").await;
    assert_argo_shows(&site, &name, "Healthy Confirmed").await;
}

#[tokio::test]
async fn fluxs_expressions_let_a_closed_shop_pass_and_fail_a_broken_one() {
    let site = shop().await;
    let check = &recipe("healthCheckExprs")["spec"]["healthCheckExprs"][0];
    // Flux gives an expression the object's top-level fields as variables, and tries `failed` before `current`.
    let [failed, current] = ["failed", "current"]
        .map(|name| format!("[object.status].all(status, {})", check[name].as_str().unwrap().replace('\n', " ")));
    let validation = json!({
        "expression": "!request.dryRun",
        "messageExpression": format!("'verdict ' + ({failed} ? 'failed' : {current} ? 'current' : 'in progress')"),
    });
    let policy = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": site.ns.name()}, "spec": spec});
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.ns.name()}},
        "resourceRules": [{"apiGroups": ["splitkey.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["records"]}],
    });
    for object in [
        policy("ValidatingAdmissionPolicy", json!({"matchConstraints": constraints, "validations": [validation]})),
        policy(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": site.ns.name(), "validationActions": ["Deny"]}),
        ),
    ] {
        site.ns.apply(&object.to_string()).await;
    }
    for (name, expected) in [
        ("ready", "current"),
        ("silent", "current"),
        ("overdue", "current"),
        ("closed-behind", "current"),
        ("paused", "in progress"),
        ("closed-failed", "failed"),
        ("closed-clash", "failed"),
    ] {
        eventually_eq(&format!("{name} is {expected}"), expected, async || {
            let touch = Patch::Merge(json!({"metadata": {"labels": {"touched": "yes"}}}));
            let answer = site.records().patch(name, &PatchParams::default().dry_run(), &touch).await;
            let Err(kube::Error::Api(denial)) = answer else { anyhow::bail!("the policy is not in force yet") };
            Ok(denial.message.rsplit("verdict ").next().unwrap_or_default().to_owned())
        })
        .await;
    }
}

#[tokio::test]
async fn the_gate_changes_with_its_rings_value_and_passes_under_its_own_rights() {
    let (site, folder) = (Site::start().await, scratch_dir("ring"));
    fs::write(folder.join("kustomization.yaml"), recipe("replacements").to_string()).unwrap();
    fs::copy(repo_path("manifests/rollout-gate.yaml"), folder.join("rollout-gate.yaml")).unwrap();
    let source = json!({"value": null, "valueFrom": {"configMapKeyRef": {"name": "ring-1", "key": "value"}}});
    let record = merged(site.record_manifest("lobby", &source), &json!({"metadata": {"labels": {"ring": "1"}}}));
    for value in ["target: 19\n", "target: 22\n"] {
        let ring =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ring-1"}, "data": {"value": value}});
        fs::write(folder.join("ring-1.yaml"), format!("{ring}\n---\n{record}")).unwrap();
        site.ns.kubectl(&["delete", "job/ring-1-gate", "--ignore-not-found"]).await;
        site.ns.kubectl(&["apply", "--kustomize", folder.to_str().unwrap()]).await;
        let pod = object(&site, "job/ring-1-gate").await["spec"]["template"].take();
        assert_eq!(pod["metadata"]["annotations"]["rolls-out"], value);

        let account = pod["spec"]["serviceAccountName"].as_str().unwrap();
        let account = site.ns.cluster().service_account(site.ns.name(), account).await;
        account.until_allowed("list records.splitkey.dev").await;
        let args = pod["spec"]["containers"][0]["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
        let gate = account.running(Cmd::splitkey().args(args)).spawn();
        gate.wait_for_log("0 of 1 ready").await;
        site.holds("lobby", Some(yaml(value))).await;
        site.confirm("lobby").await;
        assert!(gate.wait_for_exit().await.success(), "{}", gate.logs());
    }
}
