//! `diff` against the real API server: its dry run, and the checks that stand in for one.

use super::*;

fn diff(site: &Site, flags: &str, objects: &[Value]) -> Cmd {
    splitkey(site, &format!("diff {flags} -f -")).stdin(documents(objects))
}

#[tokio::test]
async fn a_forecast_merges_with_the_live_object_as_kubectl_apply_does() {
    let site = Site::start().await;
    let record = |value: Value| site.record_manifest("a", &json!({"value": value}));
    let first = record(json!({"dropped": 1, "nulled": 1, "deep": {"a": 1, "b": 1}, "list": [1, 2], "null": null}));
    site.ns.kubectl(&["apply", "-f", &saved(&first.to_string())]).await;
    let by_hand = json!({"spec": {"value": {"byHand": 1, "null": 1, "deep": {"a": 5}}}}).to_string();
    site.ns.kubectl(&["patch", "record", "a", "--type=merge", "-p", &by_hand]).await;
    let live = json!({"dropped": 1, "nulled": 1, "deep": {"a": 5, "b": 1}, "list": [1, 2], "null": 1, "byHand": 1});
    site.holds("a", Some(live)).await;
    site.is_synced("a").await;

    let second = [record(json!({"nulled": null, "deep": {"a": 1}, "list": [3], "null": null, "new": {}}))];
    let Outcome { stdout, stderr, .. } = ending(1, diff(&site, "-o json", &second)).await;
    let changed = each(&serde_json::from_str::<Value>(&stdout).unwrap()[0]["fields"], "path");
    assert_eq!(changed, json!(["/deep/a", "/deep/b", "/dropped", "/list", "/new", "/nulled"]));
    assert!(stderr.contains("spec.value.byHand"), "{stderr}");
    assert!(ending(1, diff(&site, "--skip-dry-run", &second)).await.stdout.contains("/byHand: 1 removed"));
    let contested = [record(json!({"byHand": 2}))];
    assert!(ending(1, diff(&site, "--server-side", &contested)).await.stderr.contains("--force-conflicts"));

    site.ns.kubectl(&["apply", "-f", &saved(&second[0].to_string())]).await;
    site.holds("a", Some(json!({"byHand": 1, "deep": {"a": 1}, "list": [3], "null": 1, "new": {}}))).await;
    site.is_synced("a").await;
    ending(0, diff(&site, "", &second)).await;
}

#[tokio::test]
async fn what_only_the_server_knows_is_foreseen_and_without_rights_the_schema_stands_in() {
    let site = Site::start().await;
    site.ns.apply(&merged(config_map("frozen", "a: 1"), &json!({"immutable": true})).to_string()).await;
    let edit = [config_map("frozen", "a: 2")];
    fails_naming(diff(&site, "", &edit), "field is immutable").await;

    let elsewhere = [merged(edit[0].clone(), &json!({"metadata": {"namespace": unique("absent")}}))];
    assert!(ending(1, diff(&site, "", &elsewhere)).await.stderr.contains("the namespace does not exist"));

    let (role, rbac) = (unique("reader"), "rbac.authorization.k8s.io/v1");
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    let rights = [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ci"}}),
        json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": {"name": role}, "rules": rules}),
        json!({"apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": {"name": role},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": "ci", "namespace": site.ns.name()}]}),
    ];
    site.ns.apply(&documents(&rights)).await;
    let reader = site.ns.cluster().service_account(site.ns.name(), "ci").await;
    reader.until_allowed("list records.splitkey.dev").await;
    let file = documents(&[edit[0].clone(), config_map("new", "a: 1")]);
    let Outcome { stdout, stderr, .. } = ending(1, reader.running(offline("diff -f -")).stdin(file)).await;
    assert!(stdout.ends_with("create: 1, update: 1\n"), "{stdout}");
    assert_eq!(stderr.matches("no dry run of configmaps").count(), 1, "{stderr}");
}

#[tokio::test]
async fn without_a_dry_run_metadata_and_data_get_the_server_s_verdict() {
    let site = Site::start().await;
    let long = |length: usize| "a".repeat(length);
    let changes = [
        json!({"metadata": {"labels": {"example.com/A_b.c": "", "b": long(63)}, "annotations": {"Example.com/a": " "}}}),
        json!({"metadata": {"labels": {"Example.com/a": "b"}}}),
        json!({"metadata": {"labels": {"a/b/c": "b"}}}),
        json!({"metadata": {"labels": {"a": "two words"}}}),
        json!({"metadata": {"labels": {"a": long(64)}}}),
        json!({"metadata": {"annotations": {"a-": "b"}}}),
        json!({"metadata": {"lables": {"a": "b"}}}),
        json!({"metadata": {"name": "a_b"}}),
        json!({"date": {"a": "b"}}),
        json!({"data": {"a": 1}}),
        json!({"data": {"a": {"b": "c"}}}),
        json!({"data": {"a/b": "c"}}),
        json!({"data": {"..a": "c"}}),
        json!({"data": {".A-b_c": long(200_000)}, "binaryData": {"b": "aGk="}, "immutable": false}),
        json!({"data": {"a": long(270_000)}}),
        json!({"binaryData": {"value": "aGk="}}),
        json!({"binaryData": {"b": "*"}}),
    ];
    let folder = scratch_dir("metadata");
    let path = |index: usize| folder.join(format!("{index}.json"));
    for (index, change) in changes.iter().enumerate() {
        fs::write(path(index), merged(config_map(&format!("c{index}"), "a"), change).to_string()).unwrap();
    }
    let apply = Cmd::tool("kubectl").args(["apply", "--dry-run=server", "-o", "name", "-f"]).arg(&folder);
    let accepted = site.ns.user().running(apply).output().await.stdout;
    assert_eq!(accepted, "configmap/c0\nconfigmap/c13\n");
    for (index, change) in changes.iter().enumerate() {
        let outcome = splitkey(&site, "diff --skip-dry-run -f").arg(path(index)).output().await;
        let expected = if accepted.contains(&format!("/c{index}\n")) { 1 } else { 2 };
        assert_eq!(outcome.code, Some(expected), "{:.200} {}", change.to_string(), outcome.stderr);
    }
}
