//! Masters that die or sleep, members that are cut off, and a NATS that forgets.

use serde_json::json;

use super::fleet::{Member, everywhere, settle, three_members};
use crate::harness::{Direction, Flow, Nats, eventually, eventually_eq};

const APP: &str = "configmap/app";
const DB: &str = "secret/db";
const OLD: &str = "secret/old";

/// The master first, then the standbys.
async fn by_rank(members: &[Member; 3]) -> [&Member; 3] {
    let mut ranked = members.each_ref();
    settle(&ranked).await;
    let master = ranked[0].until("there is a master", |status| status.master.is_some()).await.master.unwrap();
    ranked.sort_by_key(|member| member.name != master);
    ranked
}

async fn until_deposed(master: &Member, witness: &Member) {
    witness.until("another is master", |status| status.master.as_deref().is_some_and(|name| name != master.name)).await;
}

#[tokio::test]
async fn a_killed_master_is_replaced_and_changes_made_while_it_was_down_count() {
    let nats = Nats::start().await;
    let members = three_members(nats.addr()).await;
    members[0].create(APP, "one").await;
    members[0].create(DB, "one").await;
    everywhere(&members.each_ref(), APP, "one").await;
    everywhere(&members.each_ref(), DB, "one").await;
    let all @ [master, second, third] = by_rank(&members).await;

    master.replicator.kill();
    second.edit(APP, "with no master").await;
    master.edit(DB, "while down").await;
    everywhere(&[third], APP, "with no master").await;
    until_deposed(master, third).await;

    master.replicator.restart().await;
    everywhere(&all, APP, "with no master").await;
    everywhere(&all, DB, "while down").await;
}

#[tokio::test]
async fn a_master_paused_past_its_lease_commits_nothing_when_it_wakes() {
    let nats = Nats::start().await;
    let members = three_members(nats.addr()).await;
    members[0].create(APP, "one").await;
    everywhere(&members.each_ref(), APP, "one").await;
    let all @ [master, second, third] = by_rank(&members).await;

    // Its commit is on the wire, and stays there until long after it has been deposed.
    master.link.record();
    master.link.set(Direction::ToServer, Flow::Hold);
    second.edit(APP, "stale").await;
    eventually("the master has sent its commit", async || {
        anyhow::ensure!(
            String::from_utf8_lossy(&master.link.recorded(Direction::ToServer)).contains(".entry.configmap.app")
        );
        Ok(())
    })
    .await;
    master.replicator.pause();
    until_deposed(master, third).await;
    everywhere(&[third], APP, "stale").await;
    third.edit(APP, "latest").await;
    everywhere(&[second], APP, "latest").await;

    master.link.heal();
    eventually("the broker refuses that commit", async || {
        anyhow::ensure!(
            String::from_utf8_lossy(&master.link.recorded(Direction::ToClient)).contains("wrong last sequence")
        );
        Ok(())
    })
    .await;
    master.replicator.resume();
    everywhere(&all, APP, "latest").await;
    settle(&all).await;
    assert_eq!(third.metric("dropped_messages_total", &[("reason", "replayed")]).await, Some(0.0));
}

#[tokio::test]
async fn a_member_that_was_cut_off_catches_up_and_brings_nothing_back() {
    let nats = Nats::start().await;
    let [eu, us, ap] = &three_members(nats.addr()).await;
    let all = [eu, us, ap];
    for member in all {
        member.patch_group(json!({"spec": {"tombstoneRetention": "1s"}})).await;
    }
    for object in [APP, DB, OLD, "secret/recent"] {
        eu.create(object, "one").await;
        everywhere(&all, object, "one").await;
    }
    settle(&all).await;

    us.link.cut();
    us.until_not_ready("NatsUnavailable").await;
    us.edit(APP, "loses").await;
    us.create("configmap/new", "made while away").await;
    us.until("both are pending", |status| status.pending_proposals == 2).await;
    ap.edit(APP, "wins").await;
    ap.edit(DB, "two").await;
    ap.delete_everywhere(OLD).await;
    everywhere(&[eu, ap], OLD, None).await;
    eu.until("us lags", |status| status.members.iter().any(|member| !member.online && member.lag >= 3)).await;
    assert!(eu.metric("member_lag_revisions", &[("member", "us")]).await >= Some(3.0));
    eu.until("the tombstone expires", |status| status.tombstones == 0 && status.secrets == 2).await;
    for member in [eu, ap] {
        member.patch_group(json!({"spec": {"tombstoneRetention": "1h"}})).await;
        member.until("it is ready", |status| status.observation.holds("Ready")).await;
    }
    ap.delete_everywhere("secret/recent").await;
    everywhere(&[eu, ap], "secret/recent", None).await;

    us.link.heal();
    everywhere(&all, APP, "wins").await;
    everywhere(&all, DB, "two").await;
    everywhere(&all, "secret/recent", None).await;
    everywhere(&all, "configmap/new", "made while away").await;
    us.until_refused(APP, "Conflict").await;
    eventually_eq("the refusal is counted", Some(1.0), async || Ok(us.metric("refusals_total", &[]).await)).await;
    us.until_problem(OLD, "HeldAside").await;
    assert_eq!((us.value(OLD).await.unwrap(), eu.value(OLD).await.unwrap()), (Some("one".to_owned()), None));
}

#[tokio::test]
async fn a_lost_bucket_is_rebuilt_from_the_clusters_and_nothing_is_deleted() {
    let nats = Nats::start().await;
    let [eu, us, ap] = &three_members(nats.addr()).await;
    let all = [eu, us, ap];
    for object in [APP, DB, OLD] {
        us.create(object, "one").await;
        everywhere(&all, object, "one").await;
    }
    ap.link.cut();
    us.edit(DB, "two").await;
    us.delete_everywhere(OLD).await;
    everywhere(&[eu, us], OLD, None).await;
    everywhere(&[eu], DB, "two").await;
    settle(&[eu, us]).await;
    let before = eu.until("it has both changes", |status| status.tombstones == 1).await;

    // With the processes gone too, all that is left is what each cluster keeps.
    for member in all {
        member.replicator.kill();
    }
    nats.restart_empty().await;
    ap.link.heal();
    for member in [ap, us, eu] {
        member.replicator.restart().await;
    }
    everywhere(&all, DB, "two").await;
    everywhere(&all, OLD, None).await;
    let after = eu
        .until("it is rebuilt", |status| status.epoch > before.epoch && (status.entries, status.secrets) == (1, 1))
        .await;
    assert!(after.revision > before.revision);
    let deletions =
        |member: &Member| member.replicator.user().requests().matching(|request| request.verb == "delete").count();
    eventually_eq("each has deleted the one object", [1; 3], async || Ok(all.map(deletions))).await;

    // And once more under running members.
    nats.restart_empty().await;
    ap.edit(APP, "two").await;
    everywhere(&all, APP, "two").await;
    eu.until("it is rebuilt", |status| status.epoch > after.epoch && (status.secrets, status.tombstones) == (1, 1))
        .await;
    assert_eq!(all.map(deletions), [1; 3]);
}
