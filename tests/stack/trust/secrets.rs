//! Who gets a secret, and where its plain text may be.

use super::*;
use crate::agent::device::sh;
use crate::cli::{ending, saved};
use crate::fixture::message;

#[tokio::test]
async fn a_secret_is_plain_only_in_the_configured_files() {
    let (site, operator) = Site::with_own_operator().await;
    let schema = json!({"type": "object", "properties": {"v": {"type": "string", "maxLength": 30}}});
    site.edit_kind(merged(gateable(), &json!({"schema": {"spec": schema}})), "Accepted").await;
    let key = site.sign(json!({})).await;
    let prints = json!({
        "apply": {"run": sh("cat etc/a etc/.a.splitkey-old; ! grep -q bad etc/a")},
        "check": {"run": sh(r#"echo "{\"psk\": \"$(cat etc/a)\"}""#)},
    });
    let device = site.device(site.bucket().await, &site.nats.url(), &key, &prints);
    site.declare("lobby", "lobby", &device.identity().await.0).await;
    let agent = device.start();
    site.put_secret("wifi", PSK).await;
    site.apply("lobby", secret_from("wifi")).await;
    assert_eq!(site.is("lobby", "Confirmed").await.value.unwrap()["report"], json!({"psk": "***"}));
    device.is_at_rest().await;

    let mut shown = site.run("explain lobby").await + &site.run("wait --timeout 1m").await;
    assert!(shown.contains("the Secret wifi"), "{shown}");
    for (name, code) in [("wifi", 0), ("other", 1)] {
        let file = saved(&site.record_manifest("lobby", &secret_from(name)).to_string());
        shown += &ending(code, splitkey(&site, &format!("diff -f {file} -o json"))).await.stdout;
    }

    // The rollback, after a restart, comes from the sealed copy.
    agent.terminate().await;
    site.put_secret("wifi", &format!("bad-{PSK}")).await;
    agent.respawn();
    let failed = site.is("lobby", "WorkerFailed").await;
    assert!(message(&failed.observation).contains("apply exited with code 1: ******"), "{}", json!(failed));
    site.put_secret("wifi", &format!("{PSK}-and-too-long")).await;
    let refused = site.is("lobby", "InvalidValue").await;
    assert!(message(&refused.observation).contains("/v has too many characters"), "{}", json!(refused));

    shown += &site.ns.kubectl(&["get", "splitkey,events", "-o", "json"]).await;
    shown += &[operator.logs(), operator.get("/metrics").await.unwrap(), agent.logs(), site.run("history lobby").await]
        .concat();
    assert!(!shown.contains(PSK), "{shown}");
    site.nats.stop().await;
    assert_eq!(files_with(PSK, &site.nats.store_dir()).await, [""; 0]);
    assert!(!files_with("splitkey-sealed-v1", &site.nats.store_dir()).await.is_empty());
    eventually_eq("only the files hold it", ["./etc/a", "./etc/b"], async || {
        Ok(files_with(PSK, &device.path("")).await)
    })
    .await;
}

#[tokio::test]
async fn an_unchanged_secret_is_not_written_again_and_a_key_keeps_its_value_when_its_enrollment_goes() {
    let (site, operator) = Site::with_own_operator().await;
    site.sign(json!({})).await;
    let identity = site.enrol("lobby").await;
    site.put_secret("wifi", PSK).await;
    site.apply("lobby", secret_from("wifi")).await;
    site.confirm("lobby").await;
    let before = site.last_revision().await;

    operator.restart().await;
    site.put_secret("copy", PSK).await;
    site.apply("lobby", secret_from("copy")).await;
    site.is("lobby", "Confirmed").await;
    site.ns.kubectl(&["delete", "enrollment", "lobby"]).await;
    site.is("lobby", "NotEnrolled").await;
    assert_eq!(site.last_revision().await, before);
    site.delivers("lobby", &identity, PSK).await;
}

#[tokio::test]
async fn a_sealed_value_that_is_moved_to_another_key_or_path_does_not_open() {
    let (site, _) = Site::signing_with(json!({})).await;
    let identity = site.enrol("lobby").await;
    site.put_secret("wifi", PSK).await;
    site.apply("lobby", secret_from("wifi")).await;
    site.delivers("lobby", &identity, PSK).await;
    assert_eq!(site.opened("lobby", &DeviceIdentity::generate().unwrap()).await, None);

    let sealed = site.spec("lobby").await.unwrap()["v"].take();
    for (name, value) in [("hall", json!({"v": sealed})), ("lobby", json!({"banner": sealed}))] {
        site.apply(name, json!({"value": value})).await;
        site.holds(name, Some(value)).await;
        assert_eq!(site.opened(name, &identity).await, None);
    }
}

#[tokio::test]
async fn a_secret_without_the_label_looks_like_one_that_is_missing() {
    let (site, _) = Site::signing_with(json!({})).await;
    let identity = site.enrol("lobby").await;
    site.enrollment_is("lobby", "Approved").await;
    site.apply("lobby", secret_from("wifi")).await;
    let missing = site.is("lobby", "SecretNotFound").await;
    site.put_secret("wifi", PSK).await;
    site.delivers("lobby", &identity, PSK).await;
    site.is_synced("lobby").await;

    site.ns.kubectl(&["label", "secret", "wifi", "splitkey.dev/deliverable-"]).await;
    assert_eq!(message(&site.is("lobby", "SecretNotFound").await.observation), message(&missing.observation));
}

#[tokio::test]
async fn a_guest_gets_neither_a_secret_nor_an_enrolled_key_nor_an_enrollment() {
    let (host, _) = Site::signing_with(json!({"allowedNamespaces": {}})).await;
    host.enrol("lobby").await;
    host.enrollment_is("lobby", "Approved").await;
    let guest = host.guest().await;
    let visiting = json!({"spaceRef": {"namespace": host.ns.name()}});
    guest.put_secret("wifi", PSK).await;
    guest.enrol("hall").await;
    guest.apply("lobby", visiting.clone()).await;
    guest.apply("hall", merged(secret_from("wifi"), &visiting)).await;
    guest.enrollment_is("hall", "SpaceNotFound").await;
    for name in ["lobby", "hall"] {
        guest.is(name, "NotAllowed").await;
    }
    assert_eq!(host.live_keys().await, [""; 0]);
}
