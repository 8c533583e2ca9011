//! `splitkey doctor` on a release of the chart: sound, and then with each fault that it looks for.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role as NamespaceRole};
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};
use splitkey::contract::grants::{Grant, Role};
use splitkey::contract::{BucketName, Kind};

use super::pods::Pods;
use super::release::{Release, items, text};
use super::releases::EMPTY;
use crate::cli::{assert_row, data, ending, splitkey};
use crate::fixture::{SPACE, Site, merged};
use crate::harness::{Cluster, Nats, eventually, eventually_eq, repo_path};

/// The findings of one check that are not `Ok`, each as `Result: found. remedy`.
fn troubles(findings: &Value, check: &str) -> Vec<String> {
    let troubled = items(findings).filter(|it| it["check"] == check && it["result"] != "Ok");
    troubled.map(|it| format!("{}: {}. {}", text(&it["result"]), text(&it["found"]), text(&it["remedy"]))).collect()
}

#[track_caller]
fn assert_one(findings: &Value, check: &str, parts: &[&str]) {
    let found = troubles(findings, check);
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{check}: {findings:#}");
}

#[tokio::test]
async fn a_sound_release_passes_and_an_old_crd_a_dead_leader_and_an_unserved_shard_are_named() {
    let (cluster, nats) = tokio::join!(Cluster::start(EMPTY), Nats::start());
    let site = Site::on(&cluster, nats).await;
    Release(&site.ns).install("{}").await;
    let pods = Pods::start(&site.ns).await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    site.space_is("Connected").await;
    let revision = site.last_revision().await;

    let report = ending(0, splitkey(&site, "doctor")).await.stdout;
    for check in ["version Kubernetes", "crds", "rights", "lease", "status", "login", "grants", "limits", "clock Space"]
    {
        assert_row(&report, &format!("Ok {check}"));
    }
    assert!(report.ends_with("0 failed, 0 warnings, 0 could not be made\n"), "{report}");
    assert_eq!(site.last_revision().await, revision);

    drop(pods);
    let old = repo_path("tests/data/release-0.1.0/crds/records.splitkey.dev.yaml");
    cluster
        .kubectl(&["apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f", old.to_str().unwrap()])
        .await;
    cluster.kubectl(&["delete", "crd", "driftwatchsets.splitkey.dev"]).await;
    site.ns.kubectl(&["label", "space", SPACE, "splitkey.dev/shard=east"]).await;
    let findings = data(1, splitkey(&site, "doctor")).await;
    let [records, sets] = &troubles(&findings, "crds")[..] else { panic!("{findings:#}") };
    assert!(records.starts_with("Failed: lacks spec.fleetRef") && records.contains("splitkey crds"), "{records}");
    assert!(sets.starts_with("Warning: missing"), "{sets}");
    assert_one(&findings, "lease", &["Failed", "nobody renewed splitkey-operator", "describe deployment splitkey"]);
    assert_one(&findings, "status", &["Failed", "east", "operator.shards"]);
}

#[tokio::test]
async fn the_rights_that_it_asks_for_are_exactly_those_of_the_chart() {
    let (cluster, nats) = tokio::join!(Cluster::start(EMPTY), Nats::start());
    let site = Site::on(&cluster, nats).await;
    let alone = json!({"enabled": true, "standalone": true});
    Release(&site.ns).install(&json!({"replicator": alone, "observer": alone}).to_string()).await;
    let (ours, selector) =
        (ListParams::default().labels("app.kubernetes.io/name=splitkey"), "-lapp.kubernetes.io/name=splitkey");
    let wide = Api::<ClusterRole>::all(cluster.client()).list(&ours).await.unwrap().items;
    let is_for_people = |role: &ClusterRole| json!(role.metadata.labels).to_string().contains("aggregate-to");
    let wide = wide.into_iter().filter(|role| !is_for_people(role)).flat_map(|role| role.rules.unwrap());
    let own =
        site.ns.api::<NamespaceRole>().list(&ours).await.unwrap().into_iter().flat_map(|role| role.rules.unwrap());
    let granted: BTreeSet<_> = wide
        .flat_map(|rule| rights(&rule, ""))
        .chain(own.flat_map(|rule| rights(&rule, &format!(" in {}", site.ns))))
        .collect();

    site.ns.kubectl(&["delete", "clusterrolebindings,rolebindings", selector]).await;
    eventually_eq("each right is missed", granted, async || {
        let findings = data(1, splitkey(&site, "doctor")).await;
        let found = items(&findings).filter(|it| it["check"] == "rights").map(|it| text(&it["found"]));
        Ok(found
            .flat_map(|it| it.trim_start_matches("may not ").split(", "))
            .map(str::to_owned)
            .collect::<BTreeSet<_>>())
    })
    .await;
}

fn rights(rule: &PolicyRule, place: &str) -> Vec<String> {
    let group = Some(&rule.api_groups.as_ref().unwrap()[0]).filter(|group| !group.is_empty());
    let group = group.map(|group| format!(".{group}")).unwrap_or_default();
    let qualified = rule.resources.iter().flatten().map(|resource| match resource.split_once('/') {
        Some((resource, part)) => format!("{resource}{group}/{part}"),
        None => format!("{resource}{group}"),
    });
    qualified.flat_map(|resource| rule.verbs.iter().map(move |verb| format!("{verb} {resource}{place}"))).collect()
}

#[tokio::test]
async fn a_spaces_login_grants_limits_and_server_are_each_judged_with_its_own_login() {
    let users = |grant: &str| {
        format!(
            "no_auth_user: admin\nauthorization {{ users: [{{user: admin, password: a}}\n{{user: op, password: op\n{grant}}}] }}"
        )
    };
    let site = Site::empty(Nats::with_config(&users("")).await).await;
    let least = |kind: &str| {
        let grant =
            Grant::new(Role::SpecWriter, BucketName::for_space(SPACE), [Kind::split(kind, &["device"]).unwrap()]);
        users(&grant.managing_bucket().permissions().unwrap().to_conf())
    };
    let log_in = async |password: &str| {
        let data = json!({"username": "op", "password": password});
        site.ns
            .apply(
                &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "op"}, "stringData": data})
                    .to_string(),
            )
            .await;
    };
    let doctor = async |code| data(code, splitkey(&site, &format!("doctor -n {}", site.ns))).await;
    let space = json!({"nats": {"auth": {"secretRef": {"name": "op"}}}});
    site.nats.reload(&least(&site.kind)).await;
    log_in("op").await;
    site.apply_kind(json!({})).await;
    site.apply_space(merged(space.clone(), &json!({"bucket": {"maxBytes": "10Ki"}}))).await;
    site.apply("lobby", json!({"value": {"text": "x".repeat(9_000)}})).await;
    site.is_synced("lobby").await;
    site.space_is("Connected").await;
    let findings = doctor(0).await;
    assert_eq!(troubles(&findings, "grants"), [""; 0]);
    assert!(!site.nats.logs().contains("Violation"), "{}", site.nats.logs());
    assert_one(&findings, "limits", &["Warning", "of its 10240 bytes", "bucket.maxBytes"]);

    site.nats.reload(&least("other.kind").replace("splitkey.alive", "splitkey.other")).await;
    assert_one(&doctor(1).await, "grants", &["Failed", &format!("{}.spec", site.key("lobby")), "splitkey grants"]);
    site.nats.reload(&least(&site.kind).replace("splitkey.alive", "splitkey.other")).await;
    eventually("the lack of presence is named", async || {
        let found = troubles(&doctor(0).await, "grants").concat();
        anyhow::ensure!(found.starts_with("Warning: no presence"), "{found}");
        Ok(())
    })
    .await;

    log_in("wrong-password").await;
    let findings = doctor(1).await;
    assert_one(&findings, "login", &["Failed", "AuthenticationFailed", "the Secret op"]);
    assert!(!findings.to_string().contains("wrong-password"));
    site.apply_space(json!({"nats": {"jsDomain": "elsewhere"}})).await;
    assert_one(&doctor(1).await, "grants", &["Failed", "no answer", "jsDomain"]);
    let old = Nats::old().await;
    site.apply_space(json!({"nats": {"servers": [old.url()]}})).await;
    assert_one(&doctor(1).await, "version", &["Failed", "upgrade it to 2.12"]);
}
