//! Lost links, lost buckets, logins and leaf nodes.

use futures::StreamExt;
use serde_json::{Value, json};
use splitkey::contract::grants::{Grant, Role};
use splitkey::contract::{BucketName, Kind};
use splitkey::store::BucketSettings;

use super::device::{Device, KEY, RECORD_APPLY, sh};
use crate::harness::{DEADLINE, HubAndLeaf, Nats, Proxy, eventually_eq};

#[tokio::test]
async fn a_change_that_cuts_the_link_is_rolled_back_and_never_confirmed() {
    let nats = Nats::start().await;
    let (device, link) = (Device::on(&nats).await, Proxy::start(nats.addr()));
    // The test plays the Wi-Fi: `apply` waits until the link is as the new files would have it.
    let apply = format!("{RECORD_APPLY}; until grep -qf etc/a wifi; do kill -0 $PPID || exit; sleep 0.1; done");
    device.configure(&link.nats_url(), &json!({"apply": {"run": sh(&apply)}}));
    device.write("wifi", "right");
    let agent = device.start();
    device.deliver("right").await;
    device.configure(&link.nats_url(), &json!({"apply": {"run": sh(&apply)}, "reconnectWithin": "2s"}));
    agent.respawn();
    let mut answers = nats.client().await.subscribe(format!("$KV.*.{KEY}.status")).await.unwrap();

    device.publish(json!({"v": "wrong"})).await;
    device.journal_is(&["right+right", "wrong+wrong"]).await;
    link.cut();
    device.write("wifi", "wrong");
    device.journal_is(&["right+right", "wrong+wrong", "right+right"]).await;
    link.heal();
    eventually_eq("the agent follows its key again", true, async || {
        Ok(nats.monitor("/connz").await?.to_string().contains("splitkey-agent"))
    })
    .await;
    device.write("wifi", "right");
    assert_eq!(device.rolls_back().await, "the answer could not be stored in NATS within 2s of the change");

    let revision = device.revision("spec").await.get();
    loop {
        let answer = tokio::time::timeout(DEADLINE, answers.next()).await.unwrap().unwrap();
        let answer: Value = serde_json::from_slice(&answer.payload).unwrap_or_default();
        if answer["observedSpecRevision"] == revision {
            assert_eq!(answer["rolledBack"], true, "the first answer was {answer}");
            break;
        }
    }
}

#[tokio::test]
async fn without_a_network_the_agent_boots_keeps_its_files_and_catches_up_later() {
    let nats = Nats::start().await;
    let (device, link) = (Device::on(&nats).await, Proxy::start(nats.addr()));
    device.configure(&link.nats_url(), &json!({}));
    let agent = device.start();
    device.deliver("one").await;
    agent.kill();
    link.cut();
    device.write("etc/b", "edited");
    device.publish(json!({"v": "two"})).await;
    agent.respawn();
    device.journal_is(&["one+one", "one+one"]).await;
    agent.wait_for_log("waiting for NATS").await;
    link.heal();
    device.answers("ready").await;
    assert_eq!(device.files(), ["two", "two"]);
}

#[tokio::test]
async fn a_replaced_bucket_tears_nothing_down_and_its_revisions_are_not_mistaken_for_the_old_ones() {
    let (nats, mut device) = Device::with(json!({})).await;
    let _agent = device.start();
    device.publish(json!({"v": "bad-apply"})).await;
    device.rolls_back().await;
    for _ in 0..2 {
        nats.restart_empty().await;
        device = device.with_bucket_on(&nats).await;
        device.deliver("one").await;
        assert_eq!(device.revision("spec").await.get(), 1);
    }
    device.bucket.destroy().await.unwrap();
    device.bucket.create(&BucketSettings::default()).await.unwrap();
    device.deliver("one").await;
    assert_eq!(device.journal(), ["bad-apply+bad-apply", "+", "one+one"]);
}

#[tokio::test]
async fn one_devices_least_grants_do_behind_a_leaf_node_and_a_corrected_password_is_picked_up() {
    let kind = Kind::split("com.example.kiosk", &["site", "device"]).unwrap();
    let key = kind.key(&["berlin", "lobby"]).unwrap();
    let grant = Grant::new(Role::Worker, BucketName::for_space("demo"), [kind]).for_key(key);
    let permissions = grant.in_domain("hub").with_inbox_prefix("_INBOX_lobby").permissions().unwrap().to_conf();
    let users = format!("authorization {{ users: [{{\nuser: lobby\npassword: hunter2\n{permissions}}}] }}");
    let servers = HubAndLeaf::with_config("", &users, None).await;
    let device = Device::on(&servers.hub).await;
    let mut pings = servers.hub.client().await.subscribe("splitkey.alive.>").await.unwrap();
    let auth = json!({"username": "lobby", "passwordFile": "password"});
    let nats = json!({"auth": auth, "jsDomain": "hub", "inboxPrefix": "_INBOX_lobby"});
    device.configure(&servers.leaf.url(), &json!({"nats": nats, "presence": "1s"}));
    device.write("password", "hunter1\n");
    let agent = device.start();
    agent.wait_for_log("refused the credentials").await;
    device.write("password", "hunter2\n");

    device.deliver("one").await;
    let ping = tokio::time::timeout(DEADLINE, pings.next()).await.unwrap().unwrap();
    assert_eq!(ping.subject.as_str(), format!("splitkey.alive.cotal_records_demo.{KEY}"));
    device.delete("spec").await;
    eventually_eq("the status is removed", None, async || device.status().await).await;
    assert!(!servers.leaf.logs().contains("Violation for"), "{}", servers.leaf.logs());
    assert!(!agent.logs().contains("hunter"));
}
