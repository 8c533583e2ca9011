//! Requests to enrol, well meant and not.

use async_nats::HeaderMap;
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use splitkey::store::{DeviceLogin, ErrorKind};

use super::*;
use crate::cli::{data, each, fails_naming};

impl Site {
    async fn ask(&self, device: &str, identity: &DeviceIdentity, key: TrustedKey) -> Result<DeviceLogin, String> {
        let (bucket, record) = (self.bucket().await, self.record_key(device));
        eventually("the operator replies", async || {
            match DeviceLogin::request(&bucket, &record, identity, &[key]).await {
                Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.into()),
                reply => Ok(reply.map_err(|error| error.to_string())),
            }
        })
        .await
    }

    /// A new device that awaits approval, and its fingerprint.
    async fn newcomer(&self, device: &str, key: TrustedKey) -> (DeviceIdentity, String) {
        let identity = DeviceIdentity::generate().unwrap();
        let fingerprint = identity.public_key().fingerprint();
        assert!(self.ask(device, &identity, key).await.unwrap_err().contains(&fingerprint));
        self.enrollment_is(&format!("demo-{fingerprint}"), "AwaitingApproval").await;
        (identity, fingerprint)
    }

    async fn enrollments(&self) -> usize {
        self.ns.api::<Enrollment>().list(&ListParams::default()).await.unwrap().items.len()
    }
}

#[tokio::test]
async fn a_device_that_claims_anothers_key_gets_nothing_and_the_older_approval_holds() {
    let (site, key) = Site::signing_with(json!({"enrollment": {}})).await;
    let owner = site.enrol("lobby").await;
    let (claimant, fingerprint) = site.newcomer("lobby", key).await;
    fails_naming(splitkey(&site, &format!("enrollment approve {}", site.key("lobby"))), "32 digits").await;
    site.declare("newer", "lobby", &claimant.public_key().to_string()).await;
    site.ns.kubectl(&["delete", "enrollment", &format!("demo-{fingerprint}")]).await;
    site.enrollment_is("newer", "Conflict").await;
    assert_eq!(site.run("enrollment export").await.matches("approved: true").count(), 1);

    site.put_secret("wifi", PSK).await;
    site.apply("lobby", secret_from("wifi")).await;
    site.delivers("lobby", &owner, PSK).await;
    assert!(site.ask("lobby", &claimant, key).await.is_err());
    assert!(site.ask("hall", &owner, key).await.is_err());
    assert!(site.ask("lobby", &owner, key).await.is_ok());
}

#[tokio::test]
async fn an_altered_request_is_ignored_and_a_reply_goes_only_to_the_devices_own_subject() {
    let (site, operator) = Site::with_own_operator().await;
    let key = site.sign(json!({"enrollment": {}})).await;
    let (identity, client) = (site.enrol("lobby").await, site.nats.client().await);
    site.enrollment_is("lobby", "Approved").await;
    let mut requests = client.subscribe("splitkey.enroll.>").await.unwrap();
    let mut chosen = client.subscribe("chosen").await.unwrap();
    client.flush().await.unwrap();
    site.ask("lobby", &identity, key).await.unwrap();
    let request = requests.next().await.unwrap();
    let (headers, body) = (request.headers.unwrap(), serde_json::from_slice::<Value>(&request.payload).unwrap());

    let stranger = DeviceIdentity::generate().unwrap().public_key().to_string();
    let altered =
        [site.key("*"), site.key(">"), site.key("hall"), site.kind.replace('.', "_")].map(|key| json!({"key": key}));
    let altered = altered.into_iter().chain([json!({"publicKey": stranger}), json!({"version": 2})]);
    for change in altered {
        let payload = merged(body.clone(), &change).to_string();
        client.publish_with_headers(request.subject.clone(), headers.clone(), payload.into()).await.unwrap();
    }
    client.publish_with_headers(request.subject.clone(), HeaderMap::new(), request.payload.clone()).await.unwrap();
    let invalid = async || Ok(operator.metric("splitkey_enrollment_requests_total", &[("outcome", "invalid")]).await);
    eventually_eq("each is counted as invalid", Some(7.0), invalid).await;

    let mut replies = client.subscribe("splitkey.enrolled.>").await.unwrap();
    client.publish_with_reply_and_headers(request.subject, "chosen", headers, request.payload).await.unwrap();
    assert!(replies.next().await.unwrap().subject.ends_with(&identity.public_key().fingerprint()));
    assert!(chosen.next().now_or_never().is_none());
    assert_eq!(site.enrollments().await, 1);
}

#[tokio::test]
async fn a_key_that_is_not_one_whole_key_of_a_kind_is_never_approved() {
    let (site, _) = Site::signing_with(json!({})).await;
    let public_key = DeviceIdentity::generate().unwrap().public_key().to_string();
    let manifest = |key: &str| {
        let spec = json!({"spaceRef": {"name": SPACE}, "key": key, "publicKey": public_key, "approved": true});
        Site::manifest("Enrollment", "odd", &spec).to_string()
    };
    for wildcard in [site.key("*"), site.key(">"), site.key("a b")] {
        site.ns.try_apply(&manifest(&wildcard)).await.unwrap_err();
    }
    for (key, reason) in [
        (site.kind.replace('.', "_"), "InvalidSpec"),
        ("no_kind.a".into(), "UnknownKind"),
        (site.key("a.spec"), "InvalidSpec"),
    ] {
        site.ns.apply(&manifest(&key)).await;
        site.enrollment_is("odd", reason).await;
    }
}

#[tokio::test]
async fn the_command_line_agrees_that_the_older_enrollment_holds_a_key_whatever_its_name() {
    let (site, _) = Site::signing_with(json!({})).await;
    let [older, newer] = [(); 2].map(|()| *DeviceIdentity::generate().unwrap().public_key());
    site.declare("z", "lobby", &older.to_string()).await;
    let second = Timestamp::now().as_second();
    eventually_eq("a creation time would be later", true, async || Ok(Timestamp::now().as_second() > second)).await;
    site.declare("a", "lobby", &newer.to_string()).await;
    site.enrollment_is("a", "Conflict").await;

    let listed: Value = serde_json::from_str(&site.run("enrollment list -o json").await).unwrap();
    assert_eq!(each(&listed, "fingerprint"), json!([older.fingerprint(), newer.fingerprint()]));
    assert_eq!(each(&listed, "state"), json!(["Approved", "Conflict"]));
    assert!(listed[0]["createdAt"].is_string(), "{listed}");
}

#[tokio::test]
async fn a_flood_of_requests_is_bounded_holds_up_nobody_and_expires() {
    let (site, key) = Site::signing_with(json!({"enrollment": {"maxPending": 5}})).await;
    let (owner, bucket, record) = (site.enrol("lobby").await, site.bucket().await, site.record_key("hall"));
    site.enrollment_is("lobby", "Approved").await;
    site.ask("lobby", &owner, key).await.unwrap();
    let flood = async || {
        let ask =
            async |_| drop(DeviceLogin::request(&bucket, &record, &DeviceIdentity::generate().unwrap(), &[key]).await);
        stream::iter(0..300).for_each_concurrent(None, ask).await;
    };
    let served = async {
        site.apply("lobby", json!({})).await;
        site.confirm("lobby").await;
        site.ask("lobby", &owner, key).await.unwrap();
    };
    tokio::join!(flood(), served);
    eventually_eq("the limit is reached", 6, async || Ok(site.enrollments().await)).await;
    flood().await;
    site.event(SPACE, "TooManyPending").await;
    assert_eq!(site.enrollments().await, 6);

    site.apply_space(merged(signing(), &json!({"enrollment": {"pendingLifetime": "2s"}}))).await;
    eventually_eq("only the approved one is left", 1, async || Ok(site.enrollments().await)).await;
}

#[tokio::test]
async fn approving_into_a_fleet_makes_the_record_and_export_leaves_out_who_is_pending() {
    let (site, key) = Site::signing_with(json!({"enrollment": {}})).await;
    let fleet = json!({"spaceRef": {"name": SPACE}, "value": {"version": 1}});
    site.ns.apply(&Site::manifest("Fleet", "kiosks", &fleet).to_string()).await;
    let ((_, lobby), (_, hall)) = (site.newcomer("lobby", key).await, site.newcomer("hall", key).await);
    let states = async || each(&data(0, splitkey(&site, "enrollment list")).await, "state");

    fails_naming(splitkey(&site, &format!("enrollment approve {lobby} --fleet kiosk")), "no Fleet kiosk").await;
    fails_naming(splitkey(&site, &format!("enrollment approve {lobby} --fleet kiosks --label a=!")), "label").await;
    assert_eq!(states().await, json!(["Pending", "Pending"]));
    for _ in 0..2 {
        site.run(&format!("enrollment approve {} --fleet kiosks --label ring=canary", lobby.to_uppercase())).await;
    }
    site.holds("lobby", Some(json!({"version": 1}))).await;
    assert_eq!(site.records().list(&ListParams::default().labels("ring=canary")).await.unwrap().items.len(), 1);
    let exported = site.run("enrollment export").await;
    assert!(exported.contains(&lobby) && !exported.contains(&hall) && !exported.contains("uid"), "{exported}");

    site.run(&format!("enrollment revoke {hall}")).await;
    assert_eq!(states().await, json!(["NotApproved", "Approved"]));
}

#[tokio::test]
async fn a_device_gets_no_login_while_its_key_holds_what_a_guest_wrote_before_its_approval() {
    let (host, key) = Site::signing_with(json!({"enrollment": {}, "allowedNamespaces": {}})).await;
    let guest = host.guest().await;
    guest.apply("lobby", json!({"spaceRef": {"namespace": host.ns.name()}})).await;
    guest.is_synced("lobby").await;
    let identity = host.enrol("lobby").await;
    host.enrollment_is("lobby", "Conflict").await;
    assert!(host.ask("lobby", &identity, key).await.unwrap_err().contains("guest"));

    guest.delete("lobby").await;
    host.enrollment_is("lobby", "Approved").await;
    assert!(host.ask("lobby", &identity, key).await.is_ok());
}
