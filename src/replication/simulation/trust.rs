//! What NATS, a former member and a member without the right cannot do.

use bytes::Bytes;

use super::scenarios::{APP, TLS, fleet, problem, refusal};
use super::{AP, EU, SCOPE, US, World, path};
use crate::replication::member::{Health, Problem};
use crate::replication::protocol::wire::{Dropped, Message};
use crate::replication::protocol::{Binding, Body, Entry, Key, Reason, SealingKey};

fn read(world: &World, key: &Key) -> Message {
    let bytes = world.broker.get(&key.to_string()).unwrap();
    Message::verify(&bytes, key, SCOPE, &world.nodes[EU].roster).unwrap()
}

/// Whether the Secret in the bucket opens with `key`.
fn opens_with(world: &World, key: &SealingKey) -> bool {
    let message = read(world, &Key::Entry(path(TLS)));
    let Body::Entry(Entry { path, provenance, live: Some(listing), .. }) = &message.body else { panic!("not live") };
    let binding = Binding { scope: SCOPE, path, version: provenance.version };
    listing.payload.open(&message.attachment, binding, std::slice::from_ref(key)).is_ok()
}

fn set_source(world: &mut World, node: usize, source: &str) {
    world.nodes[node].cluster.edit(&path(TLS), |object| {
        object.content.annotations.insert("splitkey.dev/source".to_owned(), source.to_owned());
    });
}

/// `eu` is paused with a commit ready to send, and `us` takes over and commits another.
fn depose_with_a_commit_in_hand(world: &mut World) {
    world.put(AP, APP, "stale");
    world.until("it is proposed", |world| world.broker.get("proposal.ap.configmap.app").is_some());
    world.until("eu has decided it", |world| world.nodes[EU].has_writes_for_nats());
    world.nodes[EU].paused = true;
    world.until("us leads", |world| world.master() == Some(US));
    world.settle();
    world.put(AP, APP, "latest");
    world.settle();
    world.nodes[EU].paused = false;
}

#[test]
fn a_deposed_masters_commit_fails_at_the_broker() {
    let mut world = fleet();
    depose_with_a_commit_in_hand(&mut world);
    let entry = world.broker.get("entry.configmap.app");
    world.settle();
    assert_eq!((world.broker.get("entry.configmap.app"), world.master()), (entry, Some(US)));
    assert_eq!(world.values(APP), ["latest"; 3]);
}

#[test]
fn every_member_refuses_a_deposed_masters_commit_that_the_broker_lets_through() {
    let mut world = fleet();
    depose_with_a_commit_in_hand(&mut world);
    world.broker.ignores_guards = true;
    world.tick();
    world.broker.ignores_guards = false;
    world.settle();
    assert!(world.nodes.iter().all(|node| node.dropped(Dropped::Replayed) > 0));
    assert_eq!(world.values(APP), ["latest"; 3]);
}

#[test]
fn bad_messages_are_dropped_and_counted_and_the_entry_is_put_back() {
    let mut world = fleet();
    let key = Key::Entry(path(APP));
    let old = world.broker.get(&key.to_string()).unwrap();
    world.put(EU, APP, "two");
    world.settle();
    let identity = |node: usize| &world.nodes[node].cluster.stamper.identity;
    let mut next = read(&world, &key);
    let Body::Entry(entry) = &mut next.body else { panic!("not an entry") };
    entry.commit.revision += 100;
    let from = |sender: &str| Message { sender: sender.parse().unwrap(), ..next.clone() };
    let cases = [
        (Dropped::Malformed, Bytes::from_static(b"{}")),
        (Dropped::Replayed, old),
        (Dropped::Forged, next.clone().sign(SCOPE, identity(US))),
        (Dropped::UnknownSender, from("stranger").sign(SCOPE, identity(US))),
        (Dropped::NotMaster, from("us").sign(SCOPE, identity(US))),
        (Dropped::ForeignGroup, next.clone().sign("splitkey_group_demo_other", identity(EU))),
        (Dropped::Misfiled, world.broker.get("entry.secret.tls").unwrap()),
    ];
    for (reason, bytes) in cases {
        world.broker.store(&key.to_string(), Some(bytes.clone()));
        world.settle();
        assert!(world.nodes.iter().all(|node| node.dropped(reason) == 1), "{reason:?}");
        assert_eq!(world.values(APP), ["two"; 3], "{reason:?}");
        assert!(world.broker.get(&key.to_string()).is_some_and(|repaired| repaired != bytes), "{reason:?}");
    }
}

#[test]
fn a_replayed_proposal_rolls_nothing_back_even_if_its_outcome_is_hidden() {
    for master_is_new in [false, true] {
        let mut world = fleet();
        world.put(US, TLS, "two");
        world.until("it is proposed", |world| world.broker.get("proposal.us.secret.tls").is_some());
        let proposal = world.broker.get("proposal.us.secret.tls");
        world.settle();
        world.put(US, TLS, "three");
        world.settle();

        // The master has no copy to put back, and if it is new, no memory either.
        world.nodes[US].kill();
        world.nodes[AP].kill();
        world.nodes[EU].cluster.set(&path(TLS), None);
        world.broker.store("entry.secret.tls", None);
        world.broker.store("proposal.us.secret.tls", proposal);
        if master_is_new {
            world.nodes[EU].rebuild();
            world.start(EU);
        }
        world.run(10);
        world.start(AP);
        world.until("eu has it again", |world| world.values(TLS)[EU] != "-");
        assert_eq!(world.values(TLS), ["three"; 3]);
    }
}

#[test]
fn a_read_only_member_cannot_use_up_the_epochs_or_expire_a_tombstone() {
    let mut world = fleet();
    let ap = world.nodes[AP].name.clone();
    world.change_roster(|roster| roster.0.get_mut(&ap).unwrap().read_only = true);
    world.delete_everywhere(US, APP);
    world.settle();
    world.nodes[AP].kill();
    let (before, mut message) = (world.nodes[EU].summary(), read(&world, &Key::Heartbeat(ap)));
    let Body::Heartbeat(beat) = &mut message.body else { panic!("not a heartbeat") };
    beat.uptime_ms += 1;
    beat.reached.epoch = 1 << 52;
    beat.floor = beat.reached;
    world.broker.store("member.ap", Some(message.sign(SCOPE, &world.nodes[AP].cluster.stamper.identity)));
    world.run(10);
    let after = world.nodes[EU].summary();
    assert_eq!((after.epoch, after.tombstones), (before.epoch, 1));
}

#[test]
fn a_bucket_rolled_back_takes_nobody_back() {
    let mut world = fleet();
    let backup = world.broker.clone();
    world.start(EU);
    world.put(US, TLS, "two");
    world.delete_everywhere(US, APP);
    world.settle();
    world.lose_bucket();
    world.broker = backup;
    world.settle();
    world.run(5);
    assert!(world.nodes.iter().all(|node| node.dropped(Dropped::RolledBack) > 0));
    world.nodes[AP].rebuild();
    world.start(AP);
    world.settle();
    assert_eq!([world.values(TLS), world.values(APP)], [["two"; 3], ["-"; 3]]);
}

#[test]
fn a_fork_halts_the_member_that_meets_it_until_someone_accepts_it() {
    let mut world = fleet();
    world.nodes[EU].kill();
    world.nodes[AP].kill();
    let other_side = world.broker.clone();
    world.put(US, APP, "on one side");
    world.settle();
    world.nodes[US].kill();
    world.broker = other_side;
    world.start(AP);
    world.put(AP, TLS, "on the other");
    world.settle();

    world.start(US);
    world.run(10);
    assert_eq!(world.nodes[US].summary().health, Health::Forked(2));
    assert_eq!((world.values(TLS)[US], world.values(APP)[AP]), ("one", "one"));

    world.nodes[US].ledger.accept_fork(2);
    world.start(US);
    world.settle();
    world.run(5);
    assert_eq!((world.values(TLS)[US], world.values(APP)[AP]), ("on the other", "on one side"));
}

#[test]
fn a_master_that_went_on_committing_on_its_side_of_a_fork_halts_too() {
    let mut world = fleet();
    world.nodes[US].kill();
    world.nodes[AP].kill();
    let other_side = world.broker.clone();
    world.put(EU, APP, "on one side");
    world.settle();
    world.nodes[EU].kill();
    world.broker = other_side;
    world.start(AP);
    world.put(AP, APP, "on the other");
    world.settle();
    world.start(EU);
    world.run(10);
    assert_eq!((world.nodes[EU].summary().health, world.values(APP)[EU]), (Health::Forked(2), "on one side"));
}

#[test]
fn a_read_only_member_follows_but_neither_edits_nor_leads() {
    let mut world = fleet();
    world.put(AP, TLS, "while it could");
    world.settle();
    let ap = world.nodes[AP].name.clone();
    world.change_roster(|roster| roster.0.get_mut(&ap).unwrap().read_only = true);
    world.put(AP, APP, "not allowed");
    world.delete_everywhere(AP, TLS);
    world.settle();
    world.run(5);
    assert_eq!([world.values(APP), world.values(TLS)], [["one"; 3], ["while it could"; 3]]);
    assert!([APP, TLS].iter().all(|object| refusal(&world, AP, object).starts_with("ReadOnly: ")));

    world.nodes[EU].kill();
    world.nodes[US].kill();
    world.run(15);
    assert_eq!(world.nodes[AP].summary().health, Health::NoMaster);
}

#[test]
fn the_master_refuses_what_the_senders_own_policy_let_through() {
    let mut world = fleet();
    let ap = world.nodes[AP].name.clone();
    world.nodes[EU].roster.0.get_mut(&ap).unwrap().read_only = true;
    world.nodes[EU].protected.insert("nats".to_owned());
    world.nodes[EU].stop(&mut world.broker);
    (world.nodes[US].cut, world.nodes[AP].cut) = (true, true);
    world.start(EU);
    world.until("eu leads", |world| world.master() == Some(EU));
    (world.nodes[US].cut, world.nodes[AP].cut) = (false, false);

    world.put(AP, APP, "not allowed");
    world.put(US, "secret/nats", "not allowed");
    world.settle();
    assert_eq!([world.values(APP), world.values("secret/nats")], [["one"; 3], ["-", "not allowed", "-"]]);
    assert!(refusal(&world, AP, APP).starts_with("ReadOnly: "));
    assert!(refusal(&world, US, "secret/nats").starts_with("Forbidden: "));
}

#[test]
fn a_receiver_keeps_its_credentials_whatever_the_master_commits() {
    let mut world = World::new();
    world.nodes[AP].protected.insert("tls".to_owned());
    world.start(AP);
    world.put(EU, TLS, "one");
    world.settle();
    assert_eq!(
        (world.values(TLS), problem(&world, AP, TLS)),
        (vec!["one", "one", "-"], Some(Problem::Barred(Reason::Forbidden)))
    );
}

#[test]
fn only_the_source_changes_an_object_also_after_its_cluster_is_rebuilt() {
    let mut world = fleet();
    set_source(&mut world, US, "us");
    world.settle();
    world.put(EU, TLS, "from the master");
    world.delete_everywhere(AP, TLS);
    world.settle();
    assert_eq!(world.values(TLS), ["one"; 3]);
    assert!([EU, AP].iter().all(|&node| refusal(&world, node, TLS).starts_with("NotSource: ")));

    world.nodes[US].rebuild();
    world.put(US, TLS, "renewed");
    set_source(&mut world, US, "us");
    world.start(US);
    world.settle();
    assert_eq!(world.values(TLS), ["renewed"; 3]);
}

#[test]
fn a_removed_master_receives_nothing_further_and_does_not_fight_for_the_lease() {
    let mut world = fleet();
    let (eu, whole) = (world.nodes[EU].name.clone(), world.nodes[EU].roster.clone());
    world.change_roster(|roster| roster.0.retain(|name, _| *name != eu));
    world.nodes[EU].roster = whole;
    world.start(EU);
    world.run(15);
    let epoch = world.nodes[US].summary().epoch;
    world.put(US, TLS, "two");
    world.put(EU, APP, "ignored");
    world.run(20);
    assert_eq!([world.values(TLS), world.values(APP)], [["one", "two", "two"], ["ignored", "one", "one"]]);
    assert!(!opens_with(&world, &world.nodes[EU].sealing[0]));
    assert!(matches!(world.nodes[EU].summary().health, Health::NotAdmitted(by) if by.len() == 2));
    assert_eq!((world.nodes[US].summary().epoch, world.broker.keys("entry.").len()), (epoch, 2));
}

#[test]
fn the_earlier_of_two_processes_with_one_identity_says_so() {
    let mut world = fleet();
    world.nodes[AP].name = world.nodes[EU].name.clone();
    world.nodes[AP].cluster.stamper = world.nodes[EU].cluster.stamper.clone();
    world.nodes[AP].rebuild();
    world.start(AP);
    world.until("it has noticed", |world| world.nodes[EU].summary().health == Health::Twinned);
    world.put(US, APP, "two");
    world.until("the group goes on", |world| world.values(APP)[AP] == "two");
}

#[test]
fn a_newcomer_that_lists_only_itself_leaves_the_group_alone() {
    let mut world = fleet();
    let (ap, epoch) = (world.nodes[AP].name.clone(), world.nodes[EU].summary().epoch);
    world.nodes[AP].rebuild();
    world.nodes[AP].roster.0.retain(|name, _| *name == ap);
    world.start(AP);
    world.run(20);
    let lease = read(&world, &Key::Lease);
    assert!(lease.sender != ap && world.nodes[EU].summary().epoch == epoch);
    assert_eq!(world.broker.keys("entry.").len(), 2);
}

#[test]
fn a_rotated_key_opens_nothing_and_no_replay_brings_it_back() {
    let mut world = fleet();
    let (old, old_heartbeat) = (world.nodes[AP].sealing[0].clone(), world.broker.get("member.ap"));
    let new = SealingKey::generate(&mut world.rng);
    world.nodes[AP].sealing = [new.clone(), old.clone()];
    world.start(AP);
    world.settle();
    assert!(opens_with(&world, &new) && !opens_with(&world, &old));

    world.nodes[AP].kill();
    world.broker.store("member.ap", old_heartbeat);
    world.change_roster(|_| {});
    world.put(US, TLS, "two");
    world.settle();
    assert!(opens_with(&world, &new) && !opens_with(&world, &old));
}

#[test]
fn a_master_that_cannot_open_a_secret_gets_it_from_a_standby() {
    let mut world = World::stopped(0);
    world.start(EU);
    world.put(EU, TLS, "one");
    world.settle();
    world.nodes[EU].kill();
    world.start(US);
    world.until("us leads", |world| world.master() == Some(US));
    assert!(matches!(problem(&world, US, TLS), Some(Problem::Unreadable(_))));
    world.start(EU);
    world.until("us has it", |world| world.values(TLS)[US] == "one");
}

#[test]
fn no_hash_of_a_secret_follows_from_its_content_alone() {
    let mut world = fleet();
    let digest = |world: &World| {
        let Body::Entry(entry) = read(world, &Key::Entry(path(TLS))).body else { panic!("not an entry") };
        serde_json::json!(entry.live.unwrap().payload)["digest"].as_str().unwrap().to_owned()
    };
    let first = digest(&world);
    for value in ["two", "one"] {
        world.put(EU, TLS, value);
        world.settle();
    }
    assert_ne!(digest(&world), first);
    let [eu, us] = [EU, US].map(|node| world.nodes[node].cluster.copy(&path(TLS)).unwrap());
    assert_eq!(eu.content, us.content);
    assert_ne!(eu.fingerprint, us.fingerprint);
}

#[test]
fn members_that_disagree_only_on_who_is_read_only_say_so() {
    let mut world = fleet();
    let differing = |world: &World, node: usize| {
        let members = world.nodes[node].summary().members.into_iter();
        members.filter(|peer| peer.online && !peer.same_members).map(|peer| peer.name.to_string()).collect::<Vec<_>>()
    };
    let ap = world.nodes[AP].name.clone();
    world.nodes[US].roster.0.get_mut(&ap).unwrap().read_only = true;
    world.start(US);
    world.put(AP, APP, "two");
    world.run(10);
    assert_eq!([EU, US, AP].map(|node| differing(&world, node).join(" ")), ["us", "ap eu", "us"]);

    world.change_roster(|roster| roster.0.get_mut(&ap).unwrap().read_only = false);
    world.settle();
    assert!([EU, US, AP].iter().all(|&node| differing(&world, node).is_empty()));
    assert_eq!(world.values(APP), ["two"; 3]);
}
