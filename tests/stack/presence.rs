//! The `Online` condition: pings from real clients, through real servers, to the operator.

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};
use splitkey::api::v1alpha1::RecordStatus;
use splitkey::contract::grants::{Grant, Role as NatsRole};
use splitkey::contract::{BucketName, Kind};
use tokio_util::task::AbortOnDropHandle;

use crate::cli::{Typed, assert_row, data, each, splitkey};
use crate::fixture::{SPACE, Site, condition, merged};
use crate::harness::*;

const ONLINE: &str = "True/PingReceived";
const OFFLINE: &str = "False/PingsMissed";
/// Longer than three missed pings take to show.
const SILENCE: Duration = Duration::from_secs(8);

fn subject(key: &str) -> String {
    format!("splitkey.alive.cotal_records_demo.{key}")
}

/// Pings for a key or a prefix until it is dropped, more often than it announces, as a starved machine may need.
pub(crate) async fn pinging(nats: &Nats, key: &str) -> AbortOnDropHandle<()> {
    let (client, subject) = (nats.client().await, subject(key));
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut ticks = tokio::time::interval(Duration::from_millis(250));
        loop {
            ticks.tick().await;
            client.publish(subject.clone(), r#"{"every": 1}"#.into()).await.unwrap();
        }
    }))
}

impl Site {
    pub(crate) async fn shows(&self, name: &str, online: &str) -> RecordStatus {
        self.until(name, &format!("has Online {online}"), |status| condition(&status.observation, "Online") == online)
            .await
    }

    async fn keeps_showing(&self, name: &str, online: &str) {
        consistently(&format!("{name} has Online {online}"), SILENCE, async || {
            let status = self.records().get(name).await?.status.unwrap_or_default();
            ensure!(condition(&status.observation, "Online") == online, "{}", json!(status));
            Ok(())
        })
        .await;
    }

    pub(crate) async fn goes_offline(&self, name: &str) {
        let pings = pinging(&self.nats, &self.key(name)).await;
        self.shows(name, ONLINE).await;
        drop(pings);
        self.shows(name, OFFLINE).await;
    }

    /// Applies a Record, and returns once its worker pings and that shows.
    async fn online(&self, name: &str) -> AbortOnDropHandle<()> {
        self.apply(name, json!({})).await;
        let pings = pinging(&self.nats, &self.key(name)).await;
        self.shows(name, ONLINE).await;
        pings
    }
}

#[tokio::test]
async fn a_worker_that_falls_silent_is_offline_everywhere_and_stays_ready() {
    let typed = Typed::new();
    let site = Site::with_kind(typed.declaration()).await;
    typed.create(&site, "hall", &json!({})).await;
    let _hall = pinging(&site.nats, &site.key("hall")).await;
    let lobby = site.online("lobby").await;
    site.apply("mute", json!({})).await;
    site.confirm("lobby").await;
    site.confirm("mute").await;
    site.answer("hall", json!({})).await;
    typed.until(&site, "hall", "Online").await;
    typed.until(&site, "hall", "Ready").await;
    let column = async |resource: &str| {
        let table = site.ns.kubectl(&["get", resource]).await;
        table.lines().map(|line| line.split_whitespace().nth_back(1).unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(column(&typed.singular()).await, ["ONLINE", "True"]);
    assert_eq!(splitkey(&site, "status --offline").output().await.stderr, "no Record is offline\n");

    drop(lobby);
    let status = site.shows("lobby", OFFLINE).await;
    assert!(status.observation.holds("Ready") && status.presence_interval_seconds.is_none());
    assert!(status.last_seen_at.unwrap() < status.observation.condition("Online").unwrap().last_transition_time);
    assert_eq!(column("record/lobby").await, ["ONLINE", "False"]);
    site.shows("mute", "absent").await;

    let summary = "demo Connected cotal_records_demo 3 3 0 0 0 0 0 1";
    assert_row(&splitkey(&site, "status --not-ready").run().await, summary);
    assert_row(&splitkey(&site, "status --offline").run().await, "demo PingsMissed 1 1 lobby no ping since 20");
    assert_eq!(
        each(&data(0, splitkey(&site, "status --offline --by shop")).await["groups"], "records"),
        json!([["lobby"]])
    );
    assert_eq!(splitkey(&site, "wait").run().await, "done: 3 of 3 ready (3 needed), 0 waiting, 0 failed, 1 offline\n");
    let (operator, labels) = (shared_operator().await, [("kind", site.kind.as_str())]);
    for gauge in ["splitkey_records_online", "splitkey_records_offline"] {
        assert_eq!(operator.metric(gauge, &labels).await, Some(1.0), "{gauge}");
    }

    // An edit keeps what is known of the worker, and a move to another key does not.
    site.apply("lobby", json!({"value": {"target": 5}})).await;
    assert!(site.shows("lobby", OFFLINE).await.last_seen_at.is_some());
    let _lobby = pinging(&site.nats, &site.key("lobby")).await;
    assert_eq!(site.shows("lobby", ONLINE).await.last_seen_at, None);
    site.apply("lobby", json!({"qualifiers": {"device": "porch"}})).await;
    site.shows("lobby", "absent").await;
}

#[tokio::test]
async fn a_gateway_behind_a_leaf_node_speaks_for_its_shop() {
    let HubAndLeaf { hub, leaf, link, .. } = &HubAndLeaf::start().await;
    let site = Site::empty(Nats::start().await).await;
    site.apply_kind(json!({"qualifiers": [{"name": "shop"}, {"name": "device"}]})).await;
    site.apply_space(json!({"nats": {"servers": [hub.url()]}})).await;
    for (name, shop) in [("till", "berlin"), ("door", "berlin"), ("other", "berlin-east")] {
        site.apply(name, json!({"qualifiers": {"shop": shop}})).await;
    }
    site.apply("spy", json!({"observeOnly": true, "qualifiers": {"shop": "berlin", "device": "till"}})).await;
    let _gateway = pinging(leaf, &site.key("berlin")).await;
    let all_show = async |online| {
        for name in ["till", "door", "spy"] {
            site.shows(name, online).await;
        }
    };
    all_show(ONLINE).await;
    link.cut();
    all_show(OFFLINE).await;
    link.heal();
    all_show(ONLINE).await;
    site.shows("other", "absent").await;
}

#[tokio::test]
async fn a_restart_writes_nothing_for_workers_that_are_still_there_and_notices_one_that_died() {
    let (site, operator) = Site::with_own_operator().await;
    let (_alive, dying) = (site.online("alive").await, site.online("dying").await);
    drop(site.online("dead").await);
    site.shows("dead", OFFLINE).await;
    operator.terminate().await;
    drop(dying);

    let writes = || operator.user().requests().writes().to("records").0;
    let before = writes().len();
    operator.restart().await;
    site.shows("dying", OFFLINE).await;
    site.keeps_showing("alive", ONLINE).await;
    let written = writes().split_off(before);
    assert!(written.len() == 1 && written[0].name == "dying", "{written:?}");
}

#[tokio::test]
async fn nobody_is_called_offline_while_the_operator_cannot_listen() {
    futures::future::join_all([Proxy::cut, |link: &Proxy| link.set_both(Flow::Hold)].map(async |sever| {
        let site = Site::empty(Nats::start().await).await;
        let link = Proxy::start(site.nats.addr());
        site.apply_kind(json!({})).await;
        site.apply_space(json!({"nats": {"servers": [link.nats_url()]}})).await;
        let (_alive, dying) = (site.online("alive").await, site.online("dying").await);
        let since = |status: RecordStatus| status.observation.condition("Online").unwrap().last_transition_time.clone();
        let before = since(site.shows("alive", ONLINE).await);

        sever(&link);
        drop(dying);
        site.keeps_showing("dying", ONLINE).await;
        link.heal();
        site.shows("dying", OFFLINE).await;
        assert_eq!(since(site.shows("alive", ONLINE).await), before);
    }))
    .await;
}

#[tokio::test]
async fn a_flood_of_unknown_and_malformed_pings_leaves_nothing_behind_and_stops_no_delivery() {
    const PINGS: u32 = 150_000;
    let (site, operator) = Site::with_own_operator().await;
    let _alive = site.online("alive").await;
    site.apply("garbled", json!({})).await;
    site.is_synced("garbled").await;
    let resident = async || operator.metric("process_resident_memory_bytes", &[]).await.unwrap();
    let (client, before) = (site.nats.client().await, resident().await);

    let (garbled, long) = (subject(&site.key("garbled")), "x".repeat(60));
    // In batches that the operator has had time to read, or its bounded buffer would count as growth.
    for batch in 0..PINGS / 5_000 {
        for n in 0..5_000 {
            let unknown = subject(&site.key(&format!("{long}.{long}.{long}.{long}.{long}.{batch}-{n}")));
            client.publish(unknown, r#"{"every": 3600}"#.into()).await.unwrap();
        }
        for payload in ["", "{", "[1]", r#"{"every": 0}"#, r#"{"every": "1"}"#, r#"{"every": 3601}"#] {
            client.publish(garbled.clone(), payload.into()).await.unwrap();
        }
        let name = format!("witness-{batch}");
        site.apply(&name, json!({})).await;
        site.is_synced(&name).await;
        client.publish(subject(&site.key(&name)), r#"{"every": 3600}"#.into()).await.unwrap();
        site.shows(&name, ONLINE).await;
    }
    let growth = resident().await - before;
    assert!(growth < f64::from(PINGS * 200), "it grew by {growth} bytes");
    site.shows("garbled", "absent").await;
    site.shows("alive", ONLINE).await;
}

#[tokio::test]
async fn a_login_without_the_subject_is_reported_once_and_serves_records_as_before() {
    let config = |permissions: &str| {
        let users = format!("{{user: admin, password: admin}}, {{user: operator, password: operator\n{permissions}}}");
        format!("no_auth_user: admin\nauthorization {{ users: [{users}] }}")
    };
    let site = Site::empty(Nats::with_config(&config("")).await).await;
    let kinds = [Kind::split(&site.kind, &["device"]).unwrap()];
    let grant = Grant::new(NatsRole::SpecWriter, BucketName::for_space(SPACE), kinds).managing_bucket();
    let current = grant.permissions().unwrap().to_conf();
    assert!(current.contains(&subject(">")), "{current}");
    site.nats.reload(&config(&current.replace("splitkey.alive.", "elsewhere."))).await;
    let login = json!({"username": "operator", "password": "operator"});
    site.ns
        .apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": login})
                .to_string(),
        )
        .await;
    site.apply_kind(json!({})).await;
    let space = json!({"nats": {"auth": {"secretRef": {"name": "login"}}}});
    site.apply_space(space.clone()).await;

    assert!(site.event(SPACE, "PresenceDenied").await.contains(&subject(">")));
    let _pings = pinging(&site.nats, &site.key("lobby")).await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    site.keeps_showing("lobby", "absent").await;
    let events: Value = serde_json::from_str(
        &site.ns.kubectl(&["get", "events", "--field-selector=reason=PresenceDenied", "-o=json"]).await,
    )
    .unwrap();
    assert_eq!(events["items"].as_array().unwrap().len(), 1);
    site.space_is("Connected").await;

    site.nats.reload(&config(&current)).await;
    site.apply_space(merged(space, &json!({"bucket": {"history": 3}}))).await;
    site.shows("lobby", ONLINE).await;
}
