//! What becomes of objects, one situation at a time.

use std::time::Duration;

use super::node::CAPACITY;
use super::{AP, EU, Simulation, US, path};
use crate::replication::member::{Health, Notice, Problem};

pub(super) const APP: &str = "configmap/app";
pub(super) const TLS: &str = "secret/tls";

/// Three members that hold version "one" of a ConfigMap and a Secret.
pub(super) fn fleet() -> Simulation {
    let mut sim = Simulation::new();
    sim.put(EU, APP, "one");
    sim.put(EU, TLS, "one");
    sim.settle();
    assert_eq!([sim.values(APP), sim.values(TLS)], [["one"; 3]; 2]);
    sim
}

pub(super) fn refusal(sim: &Simulation, node: usize, object: &str) -> String {
    sim.nodes[node].cluster.objects[&path(object)].refused.clone().unwrap_or_default()
}

pub(super) fn problem(sim: &Simulation, node: usize, object: &str) -> Option<Problem> {
    sim.nodes[node].summary().problems.get(&path(object)).cloned()
}

/// `ap` is away while `APP` is deleted and its tombstone expires.
fn outlast_a_tombstone(sim: &mut Simulation) {
    sim.nodes[AP].kill();
    sim.nodes[EU].retention = Duration::from_secs(30);
    sim.nodes[US].retention = Duration::from_secs(30);
    sim.change_roster(|_| {});
    sim.delete_everywhere(US, APP);
    sim.until("there is a tombstone", |sim| sim.nodes[EU].summary().tombstones == 1);
    sim.until("it expires", |sim| sim.broker.keys("entry.configmap").is_empty());
}

#[test]
fn of_two_concurrent_edits_one_wins_everywhere_and_the_other_is_reported() {
    let mut sim = fleet();
    sim.put(US, APP, "from us");
    sim.put(AP, APP, "from ap");
    sim.settle();
    assert_eq!(sim.values(APP), ["from us"; 3]);
    assert!(refusal(&sim, AP, APP).starts_with("Conflict: "));
    assert!(refusal(&sim, AP, APP).ends_with("revision 3 from us"));
    assert_eq!(refusal(&sim, US, APP), "");

    sim.put(AP, APP, "again");
    sim.settle();
    assert_eq!((sim.values(APP), refusal(&sim, AP, APP)), (vec!["again"; 3], String::new()));
}

#[test]
fn a_run_of_edits_on_one_member_does_not_conflict_with_itself() {
    let mut sim = fleet();
    for value in ["two", "three", "four", "five", "one"] {
        sim.put(US, TLS, value);
        (0..3).for_each(|_| sim.tick());
    }
    sim.settle();
    assert_eq!((sim.values(TLS), refusal(&sim, US, TLS)), (vec!["one"; 3], String::new()));
}

#[test]
fn a_proposal_outlives_its_member_and_is_made_again_to_the_next_master() {
    let mut sim = fleet();
    sim.nodes[EU].paused = true;
    sim.put(US, TLS, "two");
    sim.until("it is proposed", |sim| sim.broker.get("proposal.us.secret.tls").is_some());
    sim.nodes[US].kill();
    sim.nodes[EU].paused = false;
    sim.until("eu commits it", |sim| sim.values(TLS)[AP] == "two");

    sim.nodes[EU].kill();
    sim.put(AP, TLS, "three");
    sim.run(1);
    assert_eq!(sim.nodes[AP].summary().pending_proposals, 1);
    sim.start(AP);
    sim.start(US);
    sim.until("the next master commits it", |sim| sim.values(TLS)[US] == "three");
}

#[test]
fn a_full_group_refuses_a_new_object_until_there_is_room() {
    let mut sim = Simulation::new();
    let names: Vec<_> = (0..=CAPACITY.objects).map(|index| format!("configmap/n{index:03}")).collect();
    for name in &names {
        sim.put(US, name, "one");
    }
    sim.settle();
    let last = &names[CAPACITY.objects];
    assert_eq!((sim.nodes[AP].summary().config_maps, sim.values(last)), (CAPACITY.objects, vec!["-", "one", "-"]));
    assert!(refusal(&sim, US, last).starts_with("OverLimit: "));

    sim.delete_everywhere(US, &names[0]);
    sim.until("it is let in", |sim| sim.values(last) == ["one"; 3] && refusal(sim, US, last).is_empty());
}

#[test]
fn a_group_at_its_size_refuses_growth_until_something_shrinks() {
    let (mut sim, large) = (fleet(), "x".repeat(CAPACITY.bytes / 4 - 1000));
    for name in ["configmap/a", "configmap/b", "configmap/c"] {
        sim.put(US, name, &large);
        sim.settle();
    }
    sim.put(US, "configmap/d", &large);
    sim.until("it is refused", |sim| refusal(sim, US, "configmap/d").starts_with("OverLimit: "));
    assert!(sim.broker.get("proposal.us.configmap.d").is_none(), "it was never sent");
    assert_eq!(sim.values("configmap/d")[EU], "-");

    sim.put(EU, "configmap/a", "small");
    sim.until("it is let in", |sim| sim.values("configmap/d") == [large.as_str(); 3]);
}

#[test]
fn an_edit_undone_while_its_member_is_down_ends_undone() {
    let mut sim = fleet();
    sim.put(US, APP, "two");
    sim.until("it is proposed", |sim| sim.broker.get("proposal.us.configmap.app").is_some());
    sim.nodes[US].kill();
    sim.put(US, APP, "one");
    sim.run(2);
    sim.start(US);
    sim.settle();
    assert_eq!(sim.values(APP), ["one"; 3]);
}

#[test]
fn a_copy_from_a_backup_is_brought_up_to_date_but_a_replaced_one_is_an_edit() {
    let mut sim = fleet();
    let backup = sim.nodes[US].cluster.objects[&path(APP)].clone();
    sim.put(EU, APP, "two");
    sim.settle();
    sim.nodes[US].cluster.set(&path(APP), Some(backup));
    sim.settle();
    assert_eq!(sim.values(APP), ["two"; 3]);

    sim.nodes[US].cluster.set(&path(APP), None);
    sim.run(1);
    sim.put(US, APP, "three");
    sim.settle();
    assert_eq!(sim.values(APP), ["three"; 3]);
}

#[test]
fn a_killed_master_is_replaced_within_seven_seconds_and_one_that_stops_at_once() {
    let mut sim = fleet();
    sim.nodes[EU].kill();
    assert!(sim.until("another leads", |sim| sim.master() == Some(US)) < Duration::from_secs(7));
    sim.nodes[US].stop(&mut sim.broker);
    assert!(sim.until("the last leads", |sim| sim.master() == Some(AP)) < Duration::from_secs(2));
}

#[test]
fn a_standby_that_was_cut_off_or_paused_deposes_nobody() {
    let mut sim = fleet();
    (sim.nodes[US].cut, sim.nodes[AP].paused) = (true, true);
    sim.run(8);
    (sim.nodes[US].cut, sim.nodes[AP].paused) = (false, false);
    sim.settle();
    assert_eq!((sim.master(), sim.nodes[EU].summary().epoch), (Some(EU), 1));
}

#[test]
fn a_backup_does_not_bring_a_deleted_object_back() {
    let mut sim = fleet();
    let backup = sim.nodes[US].cluster.objects[&path(TLS)].clone();
    sim.delete_everywhere(EU, TLS);
    sim.settle();
    sim.nodes[US].cluster.set(&path(TLS), Some(backup));
    sim.settle();
    assert_eq!((sim.values(TLS), problem(&sim, US, TLS)), (vec!["-", "one", "-"], Some(Problem::HeldAside)));
}

#[test]
fn a_deleted_name_can_be_created_again() {
    let mut sim = fleet();
    sim.delete_everywhere(US, APP);
    sim.settle();
    assert_eq!(sim.values(APP), ["-"; 3]);
    sim.put(AP, APP, "reborn");
    sim.settle();
    assert_eq!((sim.values(APP), sim.nodes[EU].summary().tombstones), (vec!["reborn"; 3], 0));
}

#[test]
fn a_member_back_after_the_tombstone_expired_holds_its_copy_aside() {
    let mut sim = fleet();
    outlast_a_tombstone(&mut sim);
    sim.put(AP, APP, "edited while away");
    sim.start(AP);
    sim.settle();
    sim.lose_bucket();
    sim.settle();
    assert_eq!(sim.values(APP), ["-", "-", "edited while away"]);
    assert_eq!(problem(&sim, AP, APP), Some(Problem::HeldAside));

    sim.nodes[AP].cluster.edit(&path(APP), |object| object.stamp = None);
    sim.settle();
    assert_eq!(sim.values(APP), ["edited while away"; 3]);
}

#[test]
fn a_rebuild_does_not_let_a_long_absent_member_bring_an_object_back() {
    let mut sim = fleet();
    outlast_a_tombstone(&mut sim);
    sim.lose_bucket();
    sim.start(AP);
    sim.settle();
    sim.run(10);
    assert_eq!((sim.values(APP), sim.values(TLS)), (vec!["-", "-", "one"], vec!["one"; 3]));
    assert_eq!((problem(&sim, AP, APP), problem(&sim, AP, TLS)), (Some(Problem::HeldAside), None));
}

#[test]
fn more_deletions_than_there_are_tombstones_for_all_happen_everywhere() {
    let mut sim = Simulation::new();
    let names: Vec<_> = (0..2 * CAPACITY.tombstones).map(|index| format!("configmap/n{index}")).collect();
    for name in &names {
        sim.put(EU, name, "doomed");
    }
    sim.settle();
    for name in &names {
        sim.delete_everywhere(US, name);
    }
    sim.until("they are gone", |sim| {
        assert!(sim.nodes[EU].summary().tombstones <= CAPACITY.tombstones);
        sim.nodes.iter().all(|node| node.cluster.objects.is_empty())
    });
}

#[test]
fn a_bucket_rebuilt_by_a_stale_member_ends_with_the_latest_of_everything() {
    let mut sim = fleet();
    sim.nodes[AP].kill();
    sim.put(US, TLS, "two");
    sim.delete_everywhere(US, APP);
    sim.settle();
    sim.nodes[EU].kill();
    sim.nodes[US].kill();
    sim.lose_bucket();
    sim.start(AP);
    sim.put(AP, "configmap/new", "meanwhile");
    sim.settle();
    sim.start(EU);
    sim.start(US);
    sim.settle();
    sim.run(10);
    assert_eq!([TLS, APP, "configmap/new"].map(|object| sim.values(object)), [["two"; 3], ["-"; 3], ["meanwhile"; 3]]);
}

#[test]
fn an_edit_that_a_rebuild_overtakes_is_reported() {
    let mut sim = fleet();
    sim.nodes[AP].kill();
    sim.put(US, APP, "from us");
    sim.settle();
    sim.nodes[EU].kill();
    sim.nodes[US].kill();
    sim.lose_bucket();
    sim.put(AP, APP, "from ap");
    sim.start(AP);
    sim.settle();
    sim.start(US);
    sim.settle();
    assert_eq!(sim.values(APP)[US], "from ap");
    assert!(refusal(&sim, US, APP).starts_with("Conflict: "));
}

#[test]
fn digests_reveal_an_entry_that_the_bucket_lost_in_silence() {
    let mut sim = fleet();
    sim.nodes[AP].rebuild();
    sim.broker.lose("entry.configmap.app");
    sim.start(AP);
    sim.until("ap has it", |sim| sim.values(APP)[AP] == "one");
}

#[test]
fn a_large_secret_travels_in_chunks_that_go_when_it_changes() {
    let mut sim = fleet();
    let large = "x".repeat(300_000);
    sim.put(US, TLS, &large);
    sim.settle();
    assert_eq!(sim.values(TLS), [&large; 3]);
    let chunks: Vec<String> = sim.broker.keys("chunk.").into_iter().map(str::to_owned).collect();
    assert_eq!(chunks.len(), 3);

    sim.broker.store(&chunks[1], None);
    sim.nodes[AP].rebuild();
    sim.start(AP);
    sim.until("it is sent again", |sim| sim.values(TLS)[AP] == large);

    sim.put(US, TLS, "small");
    sim.until("no chunk is left", |sim| sim.broker.keys("chunk.").is_empty());
}

#[test]
fn an_object_without_the_label_is_left_alone_until_labelling_offers_it() {
    let mut sim = fleet();
    sim.nodes[US].cluster.edit(&path(APP), |object| object.labelled = false);
    sim.put(US, APP, "mine");
    sim.put(EU, APP, "two");
    sim.settle();
    assert_eq!((sim.values(APP), problem(&sim, US, APP)), (vec!["two", "mine", "two"], Some(Problem::NotOwned)));

    sim.nodes[US].cluster.edit(&path(APP), |object| object.labelled = true);
    sim.settle();
    assert_eq!((sim.values(APP), problem(&sim, US, APP)), (vec!["mine"; 3], None));
}

#[test]
fn the_others_see_how_far_an_absent_member_lags() {
    let mut sim = fleet();
    sim.nodes[AP].cut = true;
    sim.put(US, APP, "two");
    sim.put(US, TLS, "two");
    sim.put(AP, APP, "unsent");
    sim.run(8);
    let seen = sim.nodes[US].summary().members.into_iter().map(|peer| (peer.name.to_string(), peer.online, peer.lag));
    let expected = [("ap", false, 2), ("eu", true, 0), ("us", true, 0)];
    assert_eq!(seen.collect::<Vec<_>>(), expected.map(|(name, online, lag)| (name.to_owned(), online, lag)));
    let away = sim.nodes[AP].summary();
    assert_eq!((away.health, away.pending_proposals), (Health::Disconnected, 1));
    let origins = sim.nodes[EU].notices.iter().filter_map(|notice| match notice {
        Notice::Applied { provenance, .. } => Some(provenance.origin.as_str()),
        _ => None,
    });
    assert_eq!(origins.collect::<Vec<_>>(), ["us", "us"]);
}

#[test]
fn a_webhook_that_changes_every_write_adds_no_commit() {
    let mut sim = fleet();
    for node in &mut sim.nodes {
        node.cluster.mutates = true;
    }
    let writes = |sim: &Simulation| sim.nodes.iter().map(|node| node.cluster.writes).sum::<usize>();
    for (node, value) in [(US, "two"), (AP, "three")] {
        let before = sim.nodes[EU].summary().revision;
        sim.put(node, APP, value);
        sim.settle();
        let at_rest = writes(&sim);
        sim.run(10);
        assert_eq!(sim.values(APP), [value; 3]);
        assert_eq!((sim.nodes[EU].summary().revision, writes(&sim)), (before + 1, at_rest));
    }
    sim.start(US);
    sim.settle();
    assert_eq!(sim.values(APP), ["three"; 3]);
}
