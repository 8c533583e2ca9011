//! Copies in other namespaces.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace as Ns};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::fleet::{Member, form, settle};
use crate::harness::{Cluster, Namespace, Nats, Proxy, eventually, eventually_eq};

const APP: &str = "configmap/app";
const COPY_TO: &str = "splitkey.dev/copy-to";

/// A member whose replicator serves `N` more namespaces, which accept its copies.
async fn with_namespaces<const N: usize>(
    name: &'static str,
    cluster: &Cluster,
    nats: &Nats,
) -> (Member, [Namespace; N]) {
    let others = futures::future::join_all([(); N].map(|()| cluster.namespace())).await;
    let names: Vec<_> = others.iter().map(Namespace::name).collect();
    let member = Member::serving(&names, name, cluster, &nats.url(), Proxy::start(nats.addr()), "debug").await;
    let accept = format!("accept.splitkey.dev/{}=true", member.ns.name());
    cluster.kubectl(&[&["label", "namespaces"], &names[..], &[&accept]].concat()).await;
    (member, others.try_into().ok().unwrap())
}

async fn label(ns: &Namespace, labels: &[&str]) {
    ns.kubectl(&[&["label", "--overwrite", "namespace", ns.name()], labels].concat()).await;
}

async fn value(ns: &Namespace, name: &str) -> Result<Option<String>> {
    Ok(ns.api::<ConfigMap>().get_opt(name).await?.and_then(|found| found.data?.remove("value")))
}

async fn until_value(ns: &Namespace, expected: impl Into<Option<&str>>) {
    let expected = expected.into().map(str::to_owned);
    eventually_eq(&format!("the copy in {}", ns.name()), expected, async || value(ns, "app").await).await;
}

fn copy_to(selector: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {COPY_TO: selector.into()}}})
}

#[tokio::test]
async fn copies_follow_the_object_the_match_and_the_consent_in_every_cluster() {
    let (nats, first, second) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::second());
    let ((eu, [near]), (us, [far, late, taken])) =
        tokio::join!(with_namespaces("eu", &first, &nats), with_namespaces("us", &second, &nats));
    form(&[&eu, &us]).await;
    for ns in [&near, &far, &taken] {
        label(ns, &["team=shop"]).await;
    }
    taken.kubectl(&["create", "configmap", "app", "--from-literal=value=theirs"]).await;
    let mut more = copy_to("team in (shop, bar)");
    more["metadata"]["labels"] =
        json!({"tier": "web", "splitkey.dev/source": "eu", "splitkey.dev/deliverable": "true"});
    eu.create_with(APP, "one", more).await;
    for ns in [&near, &far] {
        until_value(ns, "one").await;
    }
    let copy = far.api::<ConfigMap>().get("app").await.unwrap();
    assert_eq!(
        copy.labels().keys().collect::<Vec<_>>(),
        ["splitkey.dev/copied-by", "splitkey.dev/copied-from", "tier"]
    );
    us.until_problem(&format!("{}/{APP}", taken.name()), "NotOwned").await;
    assert_eq!(value(&late, "app").await.unwrap(), None);

    label(&late, &["team=bar"]).await;
    until_value(&late, "one").await;
    for metadata in [json!({}), json!({"labels": null}), json!({"annotations": null})] {
        let patch = json!({"data": {"value": "mine"}, "metadata": metadata}).to_string();
        far.kubectl(&["patch", APP, "--type=merge", "-p", &patch]).await;
        until_value(&far, "one").await;
    }
    far.kubectl(&["delete", APP]).await;
    until_value(&far, "one").await;
    for (name, annotations) in [("clone", Some(copy.annotations())), ("derived", None)] {
        let metadata = json!({"name": name, "labels": copy.labels(), "annotations": annotations});
        far.apply(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": copy.data}).to_string(),
        )
        .await;
    }

    eu.patch(APP, json!({"data": {"value": "two"}, "immutable": true})).await;
    until_value(&late, "two").await;
    label(&late, &["team=other"]).await;
    label(&near, &[&format!("accept.splitkey.dev/{}-", eu.ns.name())]).await;
    for ns in [&late, &near] {
        until_value(ns, None).await;
    }
    eu.patch(APP, copy_to("team = = shop")).await;
    us.until_problem(APP, "Ignored").await;
    until_value(&far, "two").await;

    us.replicator.kill();
    eu.delete_everywhere(APP).await;
    us.replicator.restart().await;
    until_value(&far, None).await;
    settle(&[&eu, &us]).await;
    until_value(&taken, "theirs").await;
    for name in ["clone", "derived"] {
        assert_eq!(value(&far, name).await.unwrap().as_deref(), Some("one"));
    }
}

#[tokio::test]
async fn a_group_of_one_copies_a_secret_and_writes_no_copy_again_on_a_restart() {
    let (nats, cluster) = tokio::join!(Nats::start(), Cluster::shared());
    let (eu, [shop, last]) = with_namespaces("eu", &cluster, &nats).await;
    form(&[&eu]).await;
    let mut pull_secret = copy_to("");
    pull_secret["type"] = json!("kubernetes.io/dockerconfigjson");
    pull_secret["stringData"] = json!({".dockerconfigjson": "{}"});
    eu.create_with("secret/pull", "one", pull_secret).await;
    let in_shop = async || Ok(shop.kubectl(&["get", "secrets", "-o=jsonpath={.items[*].type}"]).await);
    eventually_eq("the copy", "kubernetes.io/dockerconfigjson".to_owned(), in_shop).await;
    settle(&[&eu]).await;

    eu.replicator.kill();
    let before = eu.replicator.user().requests().in_namespace(shop.name()).writes().count();
    eu.replicator.restart().await;
    eu.create_with(APP, "one", copy_to(format!("kubernetes.io/metadata.name={}", last.name()))).await;
    until_value(&last, "one").await;
    settle(&[&eu]).await;
    assert_eq!(eu.replicator.user().requests().in_namespace(shop.name()).writes().count(), before);
}

#[tokio::test]
async fn a_selector_means_what_it_means_to_the_api_server() {
    const SELECTORS: [&str; 36] = [
        "",
        " ",
        "a",
        "!a",
        "! a",
        "a=x",
        "a==x",
        " a = x ",
        "a!=x",
        "a=",
        "a!=",
        "a=x,n",
        "a in (x,y)",
        "a in(x)",
        "a in ()",
        "a in (x,)",
        "a notin (x)",
        "a notin (x, y), !n",
        "n>5",
        "n<10",
        "a>1",
        "example.com/in=x",
        "a=x,",
        ",a",
        "a=x y",
        "a===x",
        "a in x",
        "a in (x",
        "a inn (x)",
        "!a=x",
        "n>x",
        "a=-x",
        "Example.com/a",
        "a/b/c",
        "a=é",
        "a=(x)",
    ];
    let (nats, cluster) = tokio::join!(Nats::start(), Cluster::shared());
    let (eu, others) = with_namespaces::<4>("eu", &cluster, &nats).await;
    for (ns, labels) in others.iter().zip([["a=x", "n=7"], ["a=y", "example.com/in=x"], ["a=", "n=12"]]) {
        label(ns, &labels).await;
    }
    form(&[&eu]).await;
    for (index, selector) in SELECTORS.into_iter().enumerate() {
        eu.create_with(&format!("configmap/n{index}"), "", copy_to(selector)).await;
    }
    for (index, selector) in SELECTORS.into_iter().enumerate() {
        let Ok(listed) = Api::<Ns>::all(cluster.client()).list(&ListParams::default().labels(selector)).await else {
            eu.until_problem(&format!("configmap/n{index}"), "Ignored").await;
            continue;
        };
        let expected: BTreeSet<_> = listed.iter().map(ResourceExt::name_any).collect();
        eventually(&format!("the copies for {selector:?}"), async || {
            for ns in &others {
                let has_copy = value(ns, &format!("n{index}")).await?.is_some();
                ensure!(has_copy == expected.contains(ns.name()), "{}: {has_copy}", ns.name());
            }
            Ok(())
        })
        .await;
    }
}
