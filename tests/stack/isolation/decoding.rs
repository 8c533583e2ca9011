//! Objects that the API server accepts and that do not decode. They are on a cluster of their own, as they would fail
//! the typed lists of other tests.

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{create, splitkey};
use crate::fixture::{Site, merged};
use crate::harness::{Cluster, ClusterOptions, Namespace, Nats, Role, eventually};
use crate::replication::fleet::{Member, form};

#[tokio::test]
async fn an_object_that_does_not_decode_stops_only_itself() {
    let cluster = Cluster::start(ClusterOptions::default()).await;
    let site = Site::on(&cluster, Nats::start().await).await;
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    let operator = Role::builder("operator", &site.ns.user()).start();
    let (operator, member) = tokio::join!(operator, Member::new("eu", &cluster, site.nats.addr()));
    form(&[&member]).await;

    the_reserved_name_fails_its_own_record(&site, &operator).await;
    odd_times_change_nothing(&site, &operator, &member).await;
    a_later_crd_in_the_operator_and_the_command_line(&site, &operator).await;
    a_later_crd_in_the_replicator(&member).await;
}

/// Shows that the operator still serves new Records.
async fn canary(site: &Site, name: &str) {
    site.apply(name, json!({})).await;
    site.confirm(name).await;
}

async fn patch(ns: &Namespace, object: &str, patch: &Value, flags: &[&str]) -> String {
    ns.kubectl(&[&["patch", object, "--type=merge", "--patch", &patch.to_string()], flags].concat()).await
}

async fn until_ready_reason(ns: &Namespace, object: &str, reason: &str) {
    let condition = format!(r#"--for=jsonpath={{.status.conditions[?(@.type=="Ready")].reason}}={reason}"#);
    ns.kubectl(&["wait", object, &condition, "--timeout=2m"]).await;
}

/// Lets a field of a spec take any value, as a later release might, and gives `object` one that this release cannot read.
async fn set_later_value(ns: &Namespace, plural: &str, field: &str, object: &str) {
    let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{field}");
    let widen = json!([{"op": "replace", "path": path, "value": {"x-kubernetes-preserve-unknown-fields": true}}]);
    ns.kubectl(&["patch", "crd", &format!("{plural}.splitkey.dev"), "--type=json", "-p", &widen.to_string()]).await;
    let (kind, name) = object.split_once('/').unwrap();
    let api = ns.dynamic_api("splitkey.dev/v1alpha1", kind).await;
    let later = Patch::Merge(json!({"spec": {field: {"until": "Monday"}}}));
    let params = PatchParams::default();
    eventually("the API server takes the later field", async || Ok(api.patch(name, &params, &later).await?)).await;
}

async fn the_reserved_name_fails_its_own_record(site: &Site, operator: &Role) {
    let (ns, reserved) = (&site.ns, json!({"$serde_json::private::RawValue": "1"}));
    create(ns, &site.record_manifest("top", &json!({"value": reserved}))).await;
    until_ready_reason(ns, "record/top", "InvalidValue").await;
    create(ns, &site.record_manifest("nested", &json!({"value": {"a": [[{"b": reserved}]]}}))).await;
    canary(site, "mirror").await;
    operator.kill();
    patch(ns, "record/mirror", &json!({"status": {"value": reserved}}), &["--subresource=status"]).await;
    let kind = site.kind_manifest(&json!({"schema": {"spec": {"default": reserved}}}));
    create(ns, &merged(kind, &json!({"metadata": {"name": "test.reserved"}}))).await;
    let resource = json!({"name": "a", "type": "AWS::S3::Bucket", "identifier": "a", "properties": reserved});
    let watch = json!({"aws": {"region": "eu-west-1"}, "resources": [resource]});
    create(ns, &Site::manifest("DriftWatch", "reserved", &watch)).await;

    operator.restart().await;
    canary(site, "after-reserved").await;
    until_ready_reason(ns, "record/nested", "InvalidValue").await;
    ns.kubectl(&["wait", "recordkind/test.reserved", "--for=condition=Stalled", "--timeout=2m"]).await;
    ns.kubectl(&["wait", "record/mirror", "--for=jsonpath={.status.value.state}=ready", "--timeout=2m"]).await;
    let status = splitkey(ns, &["status", "--not-ready"]).await;
    assert!(status.code == Some(0) && status.stdout.contains("nested"), "{}{}", status.stdout, status.stderr);
    assert!(
        status.stdout.contains("is reserved") && status.stdout.contains("DriftWatch reserved"),
        "{}",
        status.stdout
    );
    ns.kubectl(&["delete", "record/top", "record/nested", "--timeout=2m"]).await;
}

/// Go reads the last day of the year 9999, and jiff does not.
async fn odd_times_change_nothing(site: &Site, operator: &Role, member: &Member) {
    const TIME: &str = "9999-12-31T23:59:59Z";
    let set_time = async |ns: &Namespace, object: &str, api_version: &str| {
        let fields = json!({"f:metadata": {"f:labels": {"f:odd": {}}}});
        let entry = json!({
            "manager": "odd", "operation": "Update", "apiVersion": api_version, "time": TIME,
            "fieldsType": "FieldsV1", "fieldsV1": fields,
        });
        let change = json!({"metadata": {"managedFields": [entry]}});
        assert!(patch(ns, object, &change, &["-ojson", "--show-managed-fields"]).await.contains(TIME), "{object}");
    };
    let ns = &site.ns;
    ns.kubectl(&["create", "configmap", "source", "--from-literal=value=[1]"]).await;
    ns.kubectl(&["create", "secret", "generic", "unused"]).await;
    member.create("secret/db", "hunter2").await;
    for object in ["configmap/source", "secret/unused", &format!("namespace/{ns}")] {
        set_time(ns, object, "v1").await;
    }
    for object in ["secret/db", "secret/splitkey-group-fleet"] {
        set_time(&member.ns, object, "v1").await;
    }
    set_time(ns, "space/demo", "splitkey.dev/v1alpha1").await;
    set_time(&member.ns, "space/demo", "splitkey.dev/v1alpha1").await;
    operator.kill();
    let odd = json!({"type": "Ready", "status": "False", "reason": "Odd", "message": "", "lastTransitionTime": TIME});
    patch(ns, "space/demo", &json!({"status": {"conditions": [odd]}}), &["--subresource=status"]).await;

    tokio::join!(operator.restart(), member.replicator.restart());
    until_ready_reason(ns, "space/demo", "Connected").await;
    let from = json!({"configMapKeyRef": {"name": "source", "key": "value"}});
    site.apply("sourced", json!({"value": null, "valueFrom": from})).await;
    site.confirm("sourced").await;
    assert_eq!(splitkey(ns, &["wait", "sourced"]).await.code, Some(0));
    assert_eq!(splitkey(ns, &["get"]).await.code, Some(0));

    member.create("secret/other", "one").await;
    member.until("it has both Secrets", |status| status.secrets == 2 && status.observation.holds("Synced")).await;
    let delete = json!({"metadata": {"annotations": {"splitkey.dev/delete-everywhere": "fleet"}}});
    patch(&member.ns, "secret/db", &delete, &[]).await;
    member.until("it has deleted one", |status| status.tombstones == 1 && status.observation.holds("Synced")).await;
    assert!(!member.replicator.logs().contains("sealingKey"), "its own Secret is in its log");
}

async fn a_later_crd_in_the_operator_and_the_command_line(site: &Site, operator: &Role) {
    let ns = &site.ns;
    canary(site, "later").await;
    ns.apply(&site.space_manifest("later", &json!({})).to_string()).await;
    site.named_space_is("later", "Connected").await;
    set_later_value(ns, "records", "conflictPolicy", "Record/later").await;
    set_later_value(ns, "spaces", "watch", "Space/later").await;
    assert!(site.event("later", "InvalidSpec").await.contains("cannot be read"));

    operator.restart().await;
    canary(site, "after-later").await;
    operator.wait_for_log(&format!("the Space {ns}/later cannot be read")).await;
    assert_eq!(site.spec("later").await, Some(json!({"target": 21})), "the Record was taken for deleted");

    let record = format!("cannot read the Record {ns}/later");
    for (args, code, message) in [
        (&["status", "--not-ready"][..], 0, record.as_str()),
        (&["tree"], 0, &record),
        (&["wait", "after-later"], 0, ""),
        (&["wait", "later"], 2, &record),
        (&["get", "--space=later"], 2, &format!("the Space {ns}/later cannot be read")),
    ] {
        let outcome = splitkey(ns, args).await;
        assert!(outcome.code == Some(code) && outcome.stderr.contains(message), "{args:?}: {}", outcome.stderr);
        assert!(!outcome.stderr.contains("cannot reach"), "{args:?}: {}", outcome.stderr);
    }
}

async fn a_later_crd_in_the_replicator(member: &Member) {
    let ns = &member.ns;
    let nats = json!({"servers": [member.link.nats_url()], "auth": {"secretRef": {"name": "login"}}});
    let space = Site::manifest("Space", "later", &json!({"nats": nats}));
    create(ns, &merged(space, &json!({"metadata": {"labels": {"splitkey.dev/shard": "nobody"}}}))).await;
    for (group, space) in [("behind", "later"), ("later", "demo")] {
        create(ns, &Site::manifest("ReplicationGroup", group, &json!({"spaceRef": {"name": space}, "member": "eu"})))
            .await;
    }
    set_later_value(ns, "spaces", "watch", "Space/later").await;
    set_later_value(ns, "replicationgroups", "suspend", "ReplicationGroup/later").await;

    member.replicator.restart().await;
    until_ready_reason(ns, "replicationgroup/later", "InvalidSpec").await;
    until_ready_reason(ns, "replicationgroup/behind", "SpaceNotReady").await;
    eventually("the Space has a Warning", async || {
        let events = ns.kubectl(&["events", "--for=space/later", "--types=Warning"]).await;
        anyhow::ensure!(events.contains("Unreadable"), "{events}");
        Ok(())
    })
    .await;
    member.create("configmap/canary", "one").await;
    member.until("it still replicates", |status| status.entries == 1).await;
    // The unreadable Space names it as its login.
    member.create("secret/login", "one").await;
    member.until_refused("secret/login", "Forbidden").await;

    patch(ns, "replicationgroup/later", &json!({"spec": {"suspend": false}}), &[]).await;
    until_ready_reason(ns, "replicationgroup/later", "NotAMember").await;
}
