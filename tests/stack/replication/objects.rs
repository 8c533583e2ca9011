//! Joining, editing and deleting, and every sort of object.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::fleet::{LABEL, Member, everywhere, form, settle, three_members, two_members};
use crate::harness::{
    Cluster, ClusterOptions, Cmd, Direction, Nats, Request, Requests, consistently, eventually, eventually_eq,
};

const APP: &str = "configmap/app";
const ARGO_TYPE: &str = "argocd.argoproj.io/secret-type";
const DB: &str = "secret/db.prod";

#[tokio::test]
async fn a_joiner_gets_what_exists_and_a_standby_edits_and_deletes_for_everyone() {
    let (nats, first, second) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::second());
    let (eu, us) = tokio::join!(Member::new("eu", &first, nats.addr()), Member::new("us", &second, nats.addr()));
    let key = eu.listing().await["publicKey"].as_str().unwrap().to_owned();
    assert!(eu.until_not_ready("NotAMember").await.contains(&key));
    let give_identity = async |member: &Member| member.use_identity(&Cmd::splitkey().arg("keygen").run().await).await;
    tokio::join!(give_identity(&eu), give_identity(&us));
    eu.create(APP, "one").await;
    us.create(DB, "one").await;
    form(&[&eu, &us]).await;

    let ap = Member::new("ap", &first, nats.addr()).await;
    give_identity(&ap).await;
    let all = [&eu, &us, &ap];
    form(&all).await;
    everywhere(&all, APP, "one").await;
    everywhere(&all, DB, "one").await;

    let master = eu.until("there is a master", |status| status.master.is_some()).await.master.unwrap();
    let standby = if master == "us" { &eu } else { &us };
    standby.edit(DB, "two").await;
    everywhere(&all, DB, "two").await;
    standby.delete_everywhere(APP).await;
    everywhere(&all, APP, None).await;
    let status =
        ap.until("it shows the deletion", |status| status.tombstones == 1 && status.last_applied_at.is_some()).await;
    assert_eq!((status.entries, status.secrets, status.pending_proposals), (0, 1, 0));
    eventually_eq("it counts the tombstone", Some(1.0), async || Ok(ap.metric("tombstones", &[]).await)).await;
    ap.until("it names the origin", |status| status.last_applied_from.as_deref() == Some(standby.name)).await;
    assert!(ap.metric("applied_total", &[("origin", standby.name)]).await >= Some(3.0));
    assert!(
        ap.replicator.logs().lines().any(|line| ["applied", DB, standby.name].iter().all(|part| line.contains(part)))
    );

    ap.create(APP, "again").await;
    everywhere(&all, APP, "again").await;
    us.ns.kubectl(&["delete", DB, APP]).await;
    everywhere(&all, DB, "two").await;
    everywhere(&all, APP, "again").await;

    settle(&all).await;
    futures::future::join_all(all.map(a_recheck_writes_nothing)).await;
}

/// A replicator reads its identity Secret at the start of each recheck, so a whole one lies between two such reads.
async fn a_recheck_writes_nothing(member: &Member) {
    let requests = || member.replicator.user().requests().0;
    let is_recheck = |request: &Request| request.verb == "get" && request.name == "splitkey-identity";
    let at_rest = requests().len();
    // The first rechecks may still see the ledger's last write, which waits for a heartbeat.
    eventually(&format!("{} rechecks its group with no write", member.name), async || {
        let requests = requests().split_off(at_rest);
        let between: Vec<_> = requests.split(is_recheck).map(|part| Requests(part.to_vec()).writes()).collect();
        let [_, rechecks @ .., _] = between.as_slice() else { bail!("it has not rechecked") };
        ensure!(rechecks.iter().any(|writes| writes.count() == 0), "{rechecks:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn every_sort_of_object_replicates_and_no_secret_shows_anywhere_else() {
    let nats = Nats::start().await;
    let [eu, us, ap] = &three_members(nats.addr()).await;
    let all = [eu, us, ap];
    let secret = "correct horse battery staple, 0123456789";
    let metadata = json!({
        "labels": {"team": "shop", ARGO_TYPE: "repository", "kustomize.toolkit.fluxcd.io/name": "apps"},
        "annotations": {"note": "mine", "argocd.argoproj.io/tracking-id": "apps"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "owner", "uid": "1"}],
    });
    let tls =
        json!({"type": "kubernetes.io/tls", "metadata": metadata, "data": {"tls.crt": "AP8=", "tls.key": "/wA="}});
    us.create_with("secret/tls", secret, tls).await;
    us.create_with("configmap/binary", "text", json!({"binaryData": {"blob": "AP8="}, "data": {"spare": ""}})).await;
    us.create_with("secret/frozen", "one", json!({"immutable": true})).await;
    let mebibyte: String = secret.chars().cycle().take(1 << 20).collect();
    us.create("secret/large", &mebibyte).await;
    us.create("configmap/large", &"\"".repeat(1 << 20)).await;

    everywhere(&all, "secret/tls", secret).await;
    let copy = eu.get("secret/tls").await.unwrap().unwrap();
    assert_eq!((&copy["type"], &copy["data"]["tls.key"]), (&json!("kubernetes.io/tls"), &json!("/wA=")));
    assert_eq!(copy["metadata"]["labels"], json!({"team": "shop", ARGO_TYPE: "repository", LABEL: "fleet"}));
    let annotations: Vec<_> = copy["metadata"]["annotations"].as_object().unwrap().keys().collect();
    assert_eq!(annotations, ["note", "splitkey.dev/replicated"]);
    assert!(copy["metadata"]["ownerReferences"].is_null());
    eu.patch("secret/tls", json!({"metadata": {"labels": {"team": null}}, "data": {"value": BASE64.encode("two")}}))
        .await;
    everywhere(&all, "secret/tls", "two").await;
    let original = us.get("secret/tls").await.unwrap().unwrap()["metadata"].clone();
    assert_eq!(
        original["labels"],
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", ARGO_TYPE: "repository", LABEL: "fleet"})
    );
    assert_eq!(original["ownerReferences"], metadata["ownerReferences"]);

    everywhere(&all, "configmap/binary", "text").await;
    ap.patch("configmap/binary", json!({"data": {"spare": null, "value": "fewer"}})).await;
    everywhere(&all, "configmap/binary", "fewer").await;
    let copy = us.get("configmap/binary").await.unwrap().unwrap();
    assert_eq!((&copy["data"], &copy["binaryData"]), (&json!({"value": "fewer"}), &json!({"blob": "AP8="})));

    // Stopped, so that however slow this machine is, the lost copy is not restored before its successor is made.
    everywhere(&all, "secret/frozen", "one").await;
    settle(&all).await;
    us.patch_group(json!({"spec": {"suspend": true}})).await;
    us.until_not_ready("Suspended").await;
    us.ns.kubectl(&["delete", "secret/frozen"]).await;
    us.create_with("secret/frozen", "two", json!({"immutable": true, "type": "example.com/other"})).await;
    us.patch_group(json!({"spec": {"suspend": false}})).await;
    everywhere(&all, "secret/frozen", "two").await;
    let copy = eu.get("secret/frozen").await.unwrap().unwrap();
    assert_eq!((&copy["immutable"], &copy["type"]), (&json!(true), &json!("example.com/other")));

    settle(&all).await;
    assert!(eu.value("secret/large").await.unwrap() == Some(mebibyte));
    assert_eq!(ap.value("configmap/large").await.unwrap().map(|value| value.len()), Some(1 << 20));
    assert_keyed("secret/large", &all).await;
    assert_unseen(secret, &nats, &all).await;
}

/// A hash that anyone could compute from the content would be the same in every cluster.
async fn assert_keyed(object: &str, members: &[&Member]) {
    let mut fingerprints = BTreeSet::new();
    for member in members {
        let copy = member.get(object).await.unwrap().unwrap();
        let stamp = copy["metadata"]["annotations"]["splitkey.dev/replicated"].as_str().unwrap();
        let stamp: serde_json::Value = serde_json::from_str(stamp).unwrap();
        fingerprints.insert(stamp["fingerprint"].as_str().unwrap().to_owned());
    }
    assert_eq!(fingerprints.len(), members.len(), "{fingerprints:?}");
}

async fn assert_unseen(secret: &str, nats: &Nats, members: &[&Member]) {
    nats.stop().await;
    let mut places = vec![("NATS's store", read_tree(&nats.store_dir())), ("NATS's log", nats.logs().into_bytes())];
    for member in members {
        places.extend([
            ("the wire", [Direction::ToServer, Direction::ToClient].map(|way| member.link.recorded(way)).concat()),
            ("a log", member.replicator.logs().into_bytes()),
            ("the metrics", member.replicator.get("/metrics").await.unwrap().into_bytes()),
            (
                "a status or an Event",
                member.ns.kubectl(&["get", "replicationgroups,events", "-oyaml"]).await.into_bytes(),
            ),
            ("an annotation", member.secret_annotations().await.into_bytes()),
        ]);
    }
    // Base64 spells a text in three ways, by where it starts; and what is sealed is itself base64.
    let spellings = |text: &str| [0, 1, 2].map(|skip| BASE64.encode(&text[skip..skip + 24]));
    let mut needles = vec![secret.to_owned(), hex::encode(secret), hex::encode(&Sha256::digest(secret)[..8])];
    needles.extend(spellings(secret).into_iter().chain(spellings(&BASE64.encode(secret))));
    for (place, bytes) in &places {
        let text = String::from_utf8_lossy(bytes);
        assert!(!needles.iter().any(|needle| text.contains(needle)), "a Secret shows in {place}");
        // A ConfigMap's value does show, so these are the right places to look in.
        assert!(text.contains("fewer") || !["NATS's store", "the wire"].contains(place), "nothing is in {place}");
    }
}

fn read_tree(folder: &Path) -> Vec<u8> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .map(|path| if path.is_dir() { read_tree(&path) } else { std::fs::read(path).unwrap() })
        .collect::<Vec<_>>()
        .concat()
}

#[tokio::test]
async fn what_is_not_the_groups_is_left_alone_and_reported() {
    let nats = Nats::start().await;
    let [eu, us] = two_members(nats.addr()).await;
    let unlabelled = json!({"metadata": {"labels": null}});
    us.create_with(APP, "local", unlabelled.clone()).await;
    us.create_with(DB, "local", unlabelled).await;
    eu.create(APP, "group").await;
    eu.create(DB, "group").await;
    us.until_problem(APP, "NotOwned").await;
    us.until_problem(DB, "NotOwned").await;

    eu.delete_everywhere(DB).await;
    us.patch(APP, json!({"metadata": {"labels": {LABEL: "fleet"}}})).await;
    everywhere(&[&eu, &us], APP, "local").await;
    settle(&[&eu, &us]).await;
    assert_eq!((eu.value(DB).await.unwrap(), us.value(DB).await.unwrap()), (None, Some("local".to_owned())));

    let token = json!({
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": {"kubernetes.io/service-account.name": "default"}},
    });
    eu.ns
        .kubectl(&[
            "patch",
            "space/demo",
            "--type=merge",
            r#"-p={"spec":{"nats":{"auth":{"secretRef":{"name":"nats"}}}}}"#,
        ])
        .await;
    eu.until_not_ready("SecretNotFound").await;
    eu.create_with("secret/nats", "", json!({"stringData": {"token": "anything"}})).await;
    eu.create_with("secret/token", "", token).await;
    eu.create_with("secret/release", "", json!({"type": "helm.sh/release.v1"})).await;
    eu.patch("secret/splitkey-group-fleet", json!({"metadata": {"labels": {LABEL: "fleet"}}})).await;
    for object in ["secret/nats", "secret/token", "secret/release", "secret/splitkey-group-fleet"] {
        eu.until_refused(object, "Forbidden").await;
        eu.until_problem(object, "Refused").await;
    }

    // Leaving the group, with a copy deleted on the way out.
    eu.ns.kubectl(&["delete", APP, "replicationgroup/fleet", "space/demo"]).await;
    us.until("eu is gone", |status| status.members.iter().any(|member| member.name == "eu" && !member.online)).await;
    eventually_eq("eu's series go", None, async || Ok(eu.metric("dropped_messages_total", &[]).await)).await;
    consistently("us keeps its copy", Duration::from_secs(1), async || {
        ensure!(us.value(APP).await?.as_deref() == Some("local"));
        Ok(())
    })
    .await;
    assert_eq!(us.until("it leads", |status| status.master.as_deref() == Some("us")).await.secrets, 0);
}

#[tokio::test]
async fn deleting_a_namespace_deletes_nothing_on_other_members() {
    let options = ClusterOptions { controller_manager: true, ..ClusterOptions::default() };
    let (nats, doomed, second) = tokio::join!(Nats::start(), Cluster::start(options), Cluster::second());
    let (eu, us) = tokio::join!(Member::new("eu", &doomed, nats.addr()), Member::new("us", &second, nats.addr()));
    eu.create(APP, "one").await;
    let annotations = json!({"splitkey.dev/source": "eu", "splitkey.dev/on-delete": "Propagate"});
    eu.create_with(DB, "one", json!({"metadata": {"annotations": annotations}})).await;
    form(&[&eu, &us]).await;
    everywhere(&[&us], DB, "one").await;

    doomed.kubectl(&["delete", "namespace", eu.ns.name(), "--wait=false"]).await;
    everywhere(&[&eu], DB, None).await;
    let status = us
        .until("it is alone", |status| {
            status.members.iter().filter(|member| member.online).count() == 1 && status.observation.holds("Synced")
        })
        .await;
    assert_eq!((status.entries, status.secrets, status.tombstones), (1, 1, 0));
    everywhere(&[&us], APP, "one").await;
    everywhere(&[&us], DB, "one").await;
}

#[tokio::test]
async fn what_admission_adds_to_a_copy_stays_in_its_cluster() {
    let options = ClusterOptions { mutating_admission_policy: true, ..ClusterOptions::default() };
    let (nats, first, mutating) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::start(options));
    let (eu, us) = tokio::join!(Member::new("eu", &first, nats.addr()), Member::new("us", &mutating, nats.addr()));
    mutating
        .apply(
            r#"
            apiVersion: admissionregistration.k8s.io/v1beta1
            kind: MutatingAdmissionPolicy
            metadata: {name: region}
            spec:
              reinvocationPolicy: Never
              matchConstraints:
                resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]
              mutations:
              - patchType: ApplyConfiguration
                applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'region': 'west'}}}"}
            ---
            apiVersion: admissionregistration.k8s.io/v1beta1
            kind: MutatingAdmissionPolicyBinding
            metadata: {name: region}
            spec: {policyName: region}
            "#,
        )
        .await;
    eventually("the policy is in force", async || {
        ensure!(us.ns.kubectl(&["create", "configmap", "probe", "--dry-run=server", "-oyaml"]).await.contains("west"));
        Ok(())
    })
    .await;
    form(&[&eu, &us]).await;
    eu.create(APP, "one").await;
    everywhere(&[&us], APP, "one").await;
    eu.edit(APP, "two").await;
    everywhere(&[&us], APP, "two").await;
    us.until("it is done", |status| status.revision >= 2 && status.observation.holds("Synced")).await;
    for (member, region) in [(&eu, json!(null)), (&us, json!("west"))] {
        let metadata = &member.get(APP).await.unwrap().unwrap()["metadata"];
        assert_eq!(metadata["labels"]["region"], region);
        assert!(metadata["annotations"]["splitkey.dev/refused"].is_null());
    }
}

#[tokio::test]
async fn a_copy_that_admission_refuses_is_reported_without_its_value_and_holds_up_no_other() {
    let (nats, first, second) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::second());
    let (eu, us) = tokio::join!(Member::new("eu", &first, nats.addr()), Member::new("us", &second, nats.addr()));
    let policy = format!("no-{}", us.ns);
    second
        .apply(&format!(
            r#"
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicy
            metadata: {{name: {policy}}}
            spec:
              matchConstraints:
                namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {}}}}}
                resourceRules: [{{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}}]
              validations:
              - expression: "!object.data.value.startsWith('banned')"
                messageExpression: "'no to ' + object.data.value"
            ---
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicyBinding
            metadata: {{name: {policy}}}
            spec: {{policyName: {policy}, validationActions: [Deny]}}
            "#,
            us.ns
        ))
        .await;
    eventually("the policy is in force", async || {
        let probe = ["create", "configmap", "probe", "--from-literal=value=banned", "--dry-run=server"];
        let answer = us.ns.user().running(Cmd::tool("kubectl").args(probe)).output().await;
        ensure!(answer.stderr.contains("no to banned"), "{}", answer.stderr);
        Ok(())
    })
    .await;
    eu.create_with(APP, "one", json!({"immutable": true})).await;
    form(&[&eu, &us]).await;
    everywhere(&[&us], APP, "one").await;

    eu.patch_group(json!({"spec": {"suspend": true}})).await;
    eu.until_not_ready("Suspended").await;
    eu.ns.kubectl(&["delete", APP]).await;
    eu.create(APP, "banned-value").await;
    eu.create(DB, "fine").await;
    eu.patch_group(json!({"spec": {"suspend": false}})).await;
    us.until_problem(APP, "WriteFailed").await;
    everywhere(&[&us], DB, "fine").await;
    eu.until("us lags", |status| status.members.iter().any(|member| member.lag > 0 && member.problems == 1)).await;
    assert_eq!(us.value(APP).await.unwrap().as_deref(), Some("one"));
    let shown = us.ns.kubectl(&["get", "replicationgroups,events", "-oyaml"]).await + &us.replicator.logs();
    assert!(!shown.contains("banned-value"));

    second.kubectl(&["delete", "validatingadmissionpolicybinding", &policy]).await;
    everywhere(&[&us], APP, "banned-value").await;
}

#[tokio::test]
async fn the_api_server_refuses_a_group_that_cannot_work() {
    let ns = Cluster::shared().await.namespace().await;
    let key = format!("ed25519:{}=", "A".repeat(43));
    for (name, spec, complaint) in [
        ("a.b", json!({}), "no dot"),
        ("fleet", json!({"member": "EU"}), "spec.member"),
        ("fleet", json!({"members": [{"name": "eu", "publicKey": "eu.pub"}]}), "publicKey"),
        (
            "fleet",
            json!({"members": [{"name": "eu", "publicKey": key}, {"name": "us", "publicKey": key}]}),
            "of its own",
        ),
        ("fleet", json!({"spaceRef": {"namespace": "host"}}), "namespace"),
        ("fleet", json!({"tombstoneRetention": "a while"}), "tombstoneRetention"),
    ] {
        let mut group = json!({
            "apiVersion": "splitkey.dev/v1alpha1",
            "kind": "ReplicationGroup",
            "metadata": {"name": name},
            "spec": {"spaceRef": {"name": "demo"}, "member": "eu"},
        });
        json_patch::merge(&mut group["spec"], &spec);
        let refusal = ns.try_apply(&group.to_string()).await.unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}
