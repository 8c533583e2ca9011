//! Who may use a Space, and for which kinds.

use super::*;

#[tokio::test]
async fn a_guest_is_admitted_by_its_namespaces_labels_and_writes_its_own_keys_only() {
    let host = Site::start().await;
    host.deliver("lobby", 21).await;
    let guest = Site { kind: host.kind.clone(), ..Site::empty(Nats::start().await).await };
    let visit = async |name, changes: Value| {
        guest.apply(name, merged(json!({"spaceRef": {"namespace": host.ns.name()}}), &changes)).await;
    };
    visit("hall", json!({})).await;
    assert_mentions(message(&guest.is("hall", "NotAllowed").await.observation), &["allowedNamespaces"]);

    let selector =
        |operator| json!({"allowedNamespaces": {"matchExpressions": [{"key": "invited", "operator": operator}]}});
    host.apply_space(selector("Present")).await;
    assert_mentions(message(&host.space_is("InvalidSpec").await.observation), &["allowedNamespaces"]);
    host.apply_space(selector("Exists")).await;
    host.space_is("Connected").await;
    host.bucket_stays_at(1).await;
    guest.ns.kubectl(&["label", "namespace", guest.ns.name(), "invited=yes"]).await;
    guest.is_synced("hall").await;

    host.put("stray", "spec", Some("{}")).await;
    let foreign = host.put("hall", "spec", Some("{}")).await;
    guest.is("hall", "Conflict").await;
    guest.annotate("hall", annotation::OVERWRITE_REVISION, &foreign.to_string()).await;
    for (name, changes, reason) in [
        ("lobby", json!({"conflictPolicy": "Revert"}), "Conflict"),
        ("stray", json!({"adopt": true}), "NotAllowed"),
        ("spy", json!({"observeOnly": true, "qualifiers": {"device": "lobby"}}), "NotAllowed"),
    ] {
        visit(name, changes).await;
        assert_eq!(guest.is(name, reason).await.value, None);
    }
    host.bucket_stays_at(foreign).await;

    // Those that hold no key cannot keep the Space from going, nor take one that comes free.
    host.delete_space(SPACE).await;
    host.space_is("RecordsRemain").await;
    guest.delete("hall").await;
    host.delete("lobby").await;
    host.space_is_gone(SPACE).await;
}

#[tokio::test]
async fn a_core_kind_is_written_only_if_the_space_lists_it() {
    let site = Site::start().await;
    let core = async |name, kind, qualifiers: Value| {
        let mut record = site.record_manifest(name, &json!({"kind": kind}));
        record["spec"]["qualifiers"] = qualifiers;
        site.ns.apply(&record.to_string()).await;
    };
    let uid = "a".repeat(26);
    core("signer", "signer", json!({"keyId": "one"})).await;
    assert_mentions(message(&site.is("signer", "NotAllowed").await.observation), &["allowCoreKinds"]);

    site.apply_space(json!({"allowCoreKinds": ["signer", "lifecycle"]})).await;
    assert_eq!(site.is_synced("signer").await.current.key.as_deref(), Some("signer.one"));
    core("service", "svc", json!({"endpoint": "door", "instanceId": uid})).await;
    core("head", "lifecycle", json!({"owner": "a", "actor": "b"})).await;
    site.is("service", "NotAllowed").await;
    assert_mentions(message(&site.is("head", "NotAllowed").await.observation), &["authority kind"]);

    // The contract never deletes a signer.
    site.delete("signer").await;
    site.is_gone("signer").await;
    assert_eq!(site.live_keys().await, ["signer.one.spec"]);
}
