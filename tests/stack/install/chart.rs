//! What the chart renders, with no cluster.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::release::{items, render, template, text};
use crate::harness::repo_path;

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

/// Each Deployment as `NAME as ACCOUNT: CONTAINER...`.
fn layout(objects: &[Value]) -> Vec<String> {
    let describe = |deployment: &Value| {
        let pod = &deployment["spec"]["template"]["spec"];
        let containers: Vec<_> = items(&pod["containers"]).map(|container| text(&container["name"])).collect();
        format!(
            "{} as {}: {}",
            text(&deployment["metadata"]["name"]),
            text(&pod["serviceAccountName"]),
            containers.join(" ")
        )
    };
    of_kind(objects, "Deployment").map(describe).collect()
}

/// The resources on which the operator's ServiceAccount has a verb, by bindings of one kind.
fn granted(objects: &[Value], binding_kind: &str, verb: &str) -> BTreeSet<String> {
    let bindings = of_kind(objects, binding_kind).filter(|binding| binding["subjects"][0]["name"] == "splitkey");
    let bound = bindings.flat_map(|binding| {
        let role = &binding["roleRef"];
        of_kind(objects, text(&role["kind"])).filter(move |found| found["metadata"]["name"] == role["name"])
    });
    let rules =
        bound.flat_map(|role| items(&role["rules"])).filter(|rule| items(&rule["verbs"]).any(|found| found == verb));
    rules.flat_map(|rule| items(&rule["resources"])).map(|resource| text(resource).to_owned()).collect()
}

#[test]
fn the_chart_has_the_version_of_the_binary() {
    let chart: Value =
        serde_saphyr::from_str(&fs::read_to_string(repo_path("charts/splitkey/Chart.yaml")).unwrap()).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test]
async fn a_sidecar_shares_the_pod_and_its_rights_until_one_value_moves_it_out() {
    let alone = render("{}").await;
    let together = render("{replicator: {enabled: true}, observer: {enabled: true}}").await;
    let apart = render("{replicator: {enabled: true, standalone: true}, observer: {enabled: true}}").await;

    assert_eq!(layout(&alone), ["splitkey as splitkey: operator"]);
    assert_eq!(layout(&together), ["splitkey as splitkey: operator observer replicator"]);
    assert_eq!(
        layout(&apart),
        ["splitkey as splitkey: operator observer", "splitkey-replicator as splitkey-replicator: replicator"]
    );
    let deletes_secrets = |objects| granted(objects, "ClusterRoleBinding", "delete").contains("secrets");
    assert_eq!([&alone, &together, &apart].map(|objects| deletes_secrets(objects)), [false, true, false]);
}

#[tokio::test]
async fn the_narrowest_install_reads_only_kinds_and_namespaces_across_the_cluster() {
    let objects = render("{namespaces: [shop], typedResources: {enabled: false}, replicator: {enabled: true}}").await;
    assert_eq!(Vec::from_iter(granted(&objects, "ClusterRoleBinding", "list")), ["namespaces", "recordkinds"]);
    assert!(granted(&objects, "RoleBinding", "list").contains("secrets"));
}

#[tokio::test]
async fn no_deployment_selects_the_pods_of_another() {
    let objects = render(&fs::read_to_string(repo_path("tests/stack/install/everything.yaml")).unwrap()).await;
    assert_eq!(of_kind(&objects, "Deployment").count(), 3);
    for selecting in of_kind(&objects, "Deployment") {
        let selector = selecting["spec"]["selector"]["matchLabels"].as_object().unwrap();
        let selected = of_kind(&objects, "Deployment").filter(|deployment| {
            selector.iter().all(|(key, value)| deployment["spec"]["template"]["metadata"]["labels"][key] == *value)
        });
        assert_eq!(selected.collect::<Vec<_>>(), [selecting]);
    }
}

#[tokio::test]
async fn names_that_look_like_numbers_stay_text() {
    let objects = render("{namespaces: ['123'], operator: {shards: ['1']}}").await;
    assert!(of_kind(&objects, "Role").any(|role| role["metadata"]["namespace"] == "123"));
    let shard = of_kind(&objects, "Deployment").last().unwrap();
    assert_eq!(shard["spec"]["selector"]["matchLabels"]["splitkey.dev/shard"], json!("1"));
}

#[tokio::test]
async fn the_network_policy_lets_out_dns_everywhere_and_pod_identity_for_the_observer() {
    let egress = async |observer: bool| {
        let values = json!({"networkPolicy": {"enabled": true, "egress": []}, "observer": {"enabled": observer}});
        of_kind(&render(&values.to_string()).await, "NetworkPolicy").next().unwrap()["spec"]["egress"].clone()
    };
    let ports = [53, 5353].map(|port| ["UDP", "TCP"].map(|protocol| json!({"port": port, "protocol": protocol})));
    let dns = json!({"ports": ports.as_flattened()});
    let agent = ["169.254.170.23/32", "fd00:ec2::23/128"].map(|cidr| json!({"ipBlock": {"cidr": cidr}}));
    assert_eq!(egress(false).await, json!([dns]));
    assert_eq!(egress(true).await, json!([dns, {"to": agent, "ports": [{"port": 80, "protocol": "TCP"}]}]));
}

#[tokio::test]
async fn the_finalizer_policy_is_v1_from_kubernetes_1_36() {
    let policy = template("{}").args(["--kube-version=1.36.0", "--show-only=templates/finalizer-policy.yaml"]);
    let manifest = fs::read_to_string(repo_path("manifests/finalizer-policy-v1.yaml")).unwrap();
    for yaml in [policy.run().await, manifest] {
        let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
        let versions: Vec<_> = objects.iter().map(|object| text(&object["apiVersion"])).collect();
        assert_eq!(versions, ["admissionregistration.k8s.io/v1"; 2]);
    }
}

#[tokio::test]
async fn mistaken_values_are_refused_by_name() {
    for (values, named) in [
        ("{replicater: {enabled: true}}", "replicater"),
        ("{log: {format: xml}}", "/log/format"),
        ("{namespaces: [Shop]}", "/namespaces/0"),
        ("{observer: {allowedRoles: [{namespace: shop}]}}", "arn"),
        ("{space: {name: demo}}", "nats"),
        ("{namespaces: [shop], space: {name: demo, spec: {nats: {}}}}", "not served"),
    ] {
        let outcome = template(values).output().await;
        assert!(outcome.code == Some(1) && outcome.stderr.contains(named), "{values}: {}", outcome.stderr);
    }
}
