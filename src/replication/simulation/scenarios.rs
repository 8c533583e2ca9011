//! What becomes of objects, one situation at a time.

use std::time::Duration;

use super::node::CAPACITY;
use super::{AP, EU, US, World, path};
use crate::replication::member::{Health, Notice, Problem};

pub(super) const APP: &str = "configmap/app";
pub(super) const TLS: &str = "secret/tls";

/// Three members that hold version "one" of a ConfigMap and a Secret.
pub(super) fn fleet() -> World {
    let mut world = World::new();
    world.put(EU, APP, "one");
    world.put(EU, TLS, "one");
    world.settle();
    assert_eq!([world.values(APP), world.values(TLS)], [["one"; 3]; 2]);
    world
}

pub(super) fn refusal(world: &World, node: usize, object: &str) -> String {
    world.nodes[node].cluster.objects[&path(object)].refused.clone().unwrap_or_default()
}

pub(super) fn problem(world: &World, node: usize, object: &str) -> Option<Problem> {
    world.nodes[node].summary().problems.get(&path(object)).cloned()
}

/// `ap` is away while `APP` is deleted and its tombstone expires.
fn outlast_a_tombstone(world: &mut World) {
    world.nodes[AP].kill();
    world.nodes[EU].retention = Duration::from_secs(30);
    world.nodes[US].retention = Duration::from_secs(30);
    world.change_roster(|_| {});
    world.delete_everywhere(US, APP);
    world.until("there is a tombstone", |world| world.nodes[EU].summary().tombstones == 1);
    world.until("it expires", |world| world.broker.keys("entry.configmap").is_empty());
}

#[test]
fn of_two_concurrent_edits_one_wins_everywhere_and_the_other_is_reported() {
    let mut world = fleet();
    world.put(US, APP, "from us");
    world.put(AP, APP, "from ap");
    world.settle();
    assert_eq!(world.values(APP), ["from us"; 3]);
    assert!(refusal(&world, AP, APP).starts_with("Conflict: "));
    assert!(refusal(&world, AP, APP).ends_with("revision 3 from us"));
    assert_eq!(refusal(&world, US, APP), "");

    world.put(AP, APP, "again");
    world.settle();
    assert_eq!((world.values(APP), refusal(&world, AP, APP)), (vec!["again"; 3], String::new()));
}

#[test]
fn a_run_of_edits_on_one_member_does_not_conflict_with_itself() {
    let mut world = fleet();
    for value in ["two", "three", "four", "five", "one"] {
        world.put(US, TLS, value);
        (0..3).for_each(|_| world.tick());
    }
    world.settle();
    assert_eq!((world.values(TLS), refusal(&world, US, TLS)), (vec!["one"; 3], String::new()));
}

#[test]
fn a_proposal_outlives_its_member_and_is_made_again_to_the_next_master() {
    let mut world = fleet();
    world.nodes[EU].paused = true;
    world.put(US, TLS, "two");
    world.until("it is proposed", |world| world.broker.get("proposal.us.secret.tls").is_some());
    world.nodes[US].kill();
    world.nodes[EU].paused = false;
    world.until("eu commits it", |world| world.values(TLS)[AP] == "two");

    world.nodes[EU].kill();
    world.put(AP, TLS, "three");
    world.run(1);
    assert_eq!(world.nodes[AP].summary().pending_proposals, 1);
    world.start(AP);
    world.start(US);
    world.until("the next master commits it", |world| world.values(TLS)[US] == "three");
}

#[test]
fn a_full_group_refuses_a_new_object_until_there_is_room() {
    let mut world = World::new();
    let names: Vec<_> = (0..=CAPACITY.objects).map(|index| format!("configmap/n{index:03}")).collect();
    for name in &names {
        world.put(US, name, "one");
    }
    world.settle();
    let last = &names[CAPACITY.objects];
    assert_eq!((world.nodes[AP].summary().config_maps, world.values(last)), (CAPACITY.objects, vec!["-", "one", "-"]));
    assert!(refusal(&world, US, last).starts_with("OverLimit: "));

    world.delete_everywhere(US, &names[0]);
    world.until("it is let in", |world| world.values(last) == ["one"; 3] && refusal(world, US, last).is_empty());
}

#[test]
fn a_group_at_its_size_refuses_growth_until_something_shrinks() {
    let (mut world, large) = (fleet(), "x".repeat(CAPACITY.bytes / 4 - 1000));
    for name in ["configmap/a", "configmap/b", "configmap/c"] {
        world.put(US, name, &large);
        world.settle();
    }
    world.put(US, "configmap/d", &large);
    world.until("it is refused", |world| refusal(world, US, "configmap/d").starts_with("OverLimit: "));
    assert!(world.broker.get("proposal.us.configmap.d").is_none(), "it was never sent");
    assert_eq!(world.values("configmap/d")[EU], "-");

    world.put(EU, "configmap/a", "small");
    world.until("it is let in", |world| world.values("configmap/d") == [large.as_str(); 3]);
}

#[test]
fn an_edit_undone_while_its_member_is_down_ends_undone() {
    let mut world = fleet();
    world.put(US, APP, "two");
    world.until("it is proposed", |world| world.broker.get("proposal.us.configmap.app").is_some());
    world.nodes[US].kill();
    world.put(US, APP, "one");
    world.run(2);
    world.start(US);
    world.settle();
    assert_eq!(world.values(APP), ["one"; 3]);
}

#[test]
fn a_copy_from_a_backup_is_brought_up_to_date_but_a_replaced_one_is_an_edit() {
    let mut world = fleet();
    let backup = world.nodes[US].cluster.objects[&path(APP)].clone();
    world.put(EU, APP, "two");
    world.settle();
    world.nodes[US].cluster.set(&path(APP), Some(backup));
    world.settle();
    assert_eq!(world.values(APP), ["two"; 3]);

    world.nodes[US].cluster.set(&path(APP), None);
    world.run(1);
    world.put(US, APP, "three");
    world.settle();
    assert_eq!(world.values(APP), ["three"; 3]);
}

#[test]
fn a_killed_master_is_replaced_within_seven_seconds_and_one_that_stops_at_once() {
    let mut world = fleet();
    world.nodes[EU].kill();
    assert!(world.until("another leads", |world| world.master() == Some(US)) < Duration::from_secs(7));
    world.nodes[US].stop(&mut world.broker);
    assert!(world.until("the last leads", |world| world.master() == Some(AP)) < Duration::from_secs(2));
}

#[test]
fn a_standby_that_was_cut_off_or_paused_deposes_nobody() {
    let mut world = fleet();
    (world.nodes[US].cut, world.nodes[AP].paused) = (true, true);
    world.run(8);
    (world.nodes[US].cut, world.nodes[AP].paused) = (false, false);
    world.settle();
    assert_eq!((world.master(), world.nodes[EU].summary().epoch), (Some(EU), 1));
}

#[test]
fn a_backup_does_not_bring_a_deleted_object_back() {
    let mut world = fleet();
    let backup = world.nodes[US].cluster.objects[&path(TLS)].clone();
    world.delete_everywhere(EU, TLS);
    world.settle();
    world.nodes[US].cluster.set(&path(TLS), Some(backup));
    world.settle();
    assert_eq!((world.values(TLS), problem(&world, US, TLS)), (vec!["-", "one", "-"], Some(Problem::HeldAside)));
}

#[test]
fn a_deleted_name_can_be_created_again() {
    let mut world = fleet();
    world.delete_everywhere(US, APP);
    world.settle();
    assert_eq!(world.values(APP), ["-"; 3]);
    world.put(AP, APP, "reborn");
    world.settle();
    assert_eq!((world.values(APP), world.nodes[EU].summary().tombstones), (vec!["reborn"; 3], 0));
}

#[test]
fn a_member_back_after_the_tombstone_expired_holds_its_copy_aside() {
    let mut world = fleet();
    outlast_a_tombstone(&mut world);
    world.put(AP, APP, "edited while away");
    world.start(AP);
    world.settle();
    world.lose_bucket();
    world.settle();
    assert_eq!(world.values(APP), ["-", "-", "edited while away"]);
    assert_eq!(problem(&world, AP, APP), Some(Problem::HeldAside));

    world.nodes[AP].cluster.edit(&path(APP), |object| object.stamp = None);
    world.settle();
    assert_eq!(world.values(APP), ["edited while away"; 3]);
}

#[test]
fn a_rebuild_does_not_let_a_long_absent_member_bring_an_object_back() {
    let mut world = fleet();
    outlast_a_tombstone(&mut world);
    world.lose_bucket();
    world.start(AP);
    world.settle();
    world.run(10);
    assert_eq!((world.values(APP), world.values(TLS)), (vec!["-", "-", "one"], vec!["one"; 3]));
    assert_eq!((problem(&world, AP, APP), problem(&world, AP, TLS)), (Some(Problem::HeldAside), None));
}

#[test]
fn more_deletions_than_there_are_tombstones_for_all_happen_everywhere() {
    let mut world = World::new();
    let names: Vec<_> = (0..2 * CAPACITY.tombstones).map(|index| format!("configmap/n{index}")).collect();
    for name in &names {
        world.put(EU, name, "doomed");
    }
    world.settle();
    for name in &names {
        world.delete_everywhere(US, name);
    }
    world.until("they are gone", |world| {
        assert!(world.nodes[EU].summary().tombstones <= CAPACITY.tombstones);
        world.nodes.iter().all(|node| node.cluster.objects.is_empty())
    });
}

#[test]
fn a_bucket_rebuilt_by_a_stale_member_ends_with_the_latest_of_everything() {
    let mut world = fleet();
    world.nodes[AP].kill();
    world.put(US, TLS, "two");
    world.delete_everywhere(US, APP);
    world.settle();
    world.nodes[EU].kill();
    world.nodes[US].kill();
    world.lose_bucket();
    world.start(AP);
    world.put(AP, "configmap/new", "meanwhile");
    world.settle();
    world.start(EU);
    world.start(US);
    world.settle();
    world.run(10);
    assert_eq!(
        [TLS, APP, "configmap/new"].map(|object| world.values(object)),
        [["two"; 3], ["-"; 3], ["meanwhile"; 3]]
    );
}

#[test]
fn an_edit_that_a_rebuild_overtakes_is_reported() {
    let mut world = fleet();
    world.nodes[AP].kill();
    world.put(US, APP, "from us");
    world.settle();
    world.nodes[EU].kill();
    world.nodes[US].kill();
    world.lose_bucket();
    world.put(AP, APP, "from ap");
    world.start(AP);
    world.settle();
    world.start(US);
    world.settle();
    assert_eq!(world.values(APP)[US], "from ap");
    assert!(refusal(&world, US, APP).starts_with("Conflict: "));
}

#[test]
fn digests_reveal_an_entry_that_the_bucket_lost_in_silence() {
    let mut world = fleet();
    world.nodes[AP].rebuild();
    world.broker.lose("entry.configmap.app");
    world.start(AP);
    world.until("ap has it", |world| world.values(APP)[AP] == "one");
}

#[test]
fn a_large_secret_travels_in_chunks_that_go_when_it_changes() {
    let mut world = fleet();
    let large = "x".repeat(300_000);
    world.put(US, TLS, &large);
    world.settle();
    assert_eq!(world.values(TLS), [&large; 3]);
    let chunks: Vec<String> = world.broker.keys("chunk.").into_iter().map(str::to_owned).collect();
    assert_eq!(chunks.len(), 3);

    world.broker.store(&chunks[1], None);
    world.nodes[AP].rebuild();
    world.start(AP);
    world.until("it is sent again", |world| world.values(TLS)[AP] == large);

    world.put(US, TLS, "small");
    world.until("no chunk is left", |world| world.broker.keys("chunk.").is_empty());
}

#[test]
fn an_object_without_the_label_is_left_alone_until_labelling_offers_it() {
    let mut world = fleet();
    world.nodes[US].cluster.edit(&path(APP), |object| object.labelled = false);
    world.put(US, APP, "mine");
    world.put(EU, APP, "two");
    world.settle();
    assert_eq!((world.values(APP), problem(&world, US, APP)), (vec!["two", "mine", "two"], Some(Problem::NotOwned)));

    world.nodes[US].cluster.edit(&path(APP), |object| object.labelled = true);
    world.settle();
    assert_eq!((world.values(APP), problem(&world, US, APP)), (vec!["mine"; 3], None));
}

#[test]
fn the_others_see_how_far_an_absent_member_lags() {
    let mut world = fleet();
    world.nodes[AP].cut = true;
    world.put(US, APP, "two");
    world.put(US, TLS, "two");
    world.put(AP, APP, "unsent");
    world.run(8);
    let seen = world.nodes[US].summary().members.into_iter().map(|peer| (peer.name.to_string(), peer.online, peer.lag));
    let expected = [("ap", false, 2), ("eu", true, 0), ("us", true, 0)];
    assert_eq!(seen.collect::<Vec<_>>(), expected.map(|(name, online, lag)| (name.to_owned(), online, lag)));
    let away = world.nodes[AP].summary();
    assert_eq!((away.health, away.pending_proposals), (Health::Disconnected, 1));
    let origins = world.nodes[EU].notices.iter().filter_map(|notice| match notice {
        Notice::Applied { provenance, .. } => Some(provenance.origin.as_str()),
        _ => None,
    });
    assert_eq!(origins.collect::<Vec<_>>(), ["us", "us"]);
}

#[test]
fn a_webhook_that_changes_every_write_adds_no_commit() {
    let mut world = fleet();
    for node in &mut world.nodes {
        node.cluster.mutates = true;
    }
    let writes = |world: &World| world.nodes.iter().map(|node| node.cluster.writes).sum::<usize>();
    for (node, value) in [(US, "two"), (AP, "three")] {
        let before = world.nodes[EU].summary().revision;
        world.put(node, APP, value);
        world.settle();
        let at_rest = writes(&world);
        world.run(10);
        assert_eq!(world.values(APP), [value; 3]);
        assert_eq!((world.nodes[EU].summary().revision, writes(&world)), (before + 1, at_rest));
    }
    world.start(US);
    world.settle();
    assert_eq!(world.values(APP), ["three"; 3]);
}
