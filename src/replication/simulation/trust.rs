//! What NATS, a former member and a member without the right cannot do.

use bytes::Bytes;

use super::scenarios::{APP, TLS, fleet, problem, refusal};
use super::{AP, EU, SCOPE, Simulation, US, path};
use crate::replication::member::{Health, Problem};
use crate::replication::protocol::wire::{Dropped, Message};
use crate::replication::protocol::{Binding, Body, Entry, Key, Reason, SealingKey};

pub(super) fn read(sim: &Simulation, key: &Key) -> Message {
    let bytes = sim.broker.get(&key.to_string()).unwrap();
    Message::verify(&bytes, key, SCOPE, &sim.nodes[EU].roster).unwrap()
}

/// Whether the Secret in the bucket opens with `key`.
fn opens_with(sim: &Simulation, key: &SealingKey) -> bool {
    let message = read(sim, &Key::Entry(path(TLS)));
    let Body::Entry(Entry { path, provenance, live: Some(listing), .. }) = &message.body else { panic!("not live") };
    let binding = Binding { scope: SCOPE, path, version: provenance.version };
    listing.payload.open(&message.attachment, binding, std::slice::from_ref(key)).is_ok()
}

fn set_source(sim: &mut Simulation, node: usize, source: &str) {
    sim.nodes[node].cluster.edit(&path(TLS), |object| {
        object.content.annotations.insert("splitkey.dev/source".to_owned(), source.to_owned());
    });
}

/// `eu` is paused with a commit ready to send, and `us` takes over and commits another.
fn depose_with_a_commit_in_hand(sim: &mut Simulation) {
    sim.put(AP, APP, "stale");
    sim.until("it is proposed", |sim| sim.broker.get("proposal.ap.configmap.app").is_some());
    sim.until("eu has decided it", |sim| sim.nodes[EU].has_writes_for_nats());
    sim.nodes[EU].paused = true;
    sim.until("us leads", |sim| sim.master() == Some(US));
    sim.settle();
    sim.put(AP, APP, "latest");
    sim.settle();
    sim.nodes[EU].paused = false;
}

#[test]
fn a_deposed_masters_commit_fails_at_the_broker() {
    let mut sim = fleet();
    depose_with_a_commit_in_hand(&mut sim);
    let entry = sim.broker.get("entry.configmap.app");
    sim.settle();
    assert_eq!((sim.broker.get("entry.configmap.app"), sim.master()), (entry, Some(US)));
    assert_eq!(sim.values(APP), ["latest"; 3]);
}

#[test]
fn every_member_refuses_a_deposed_masters_commit_that_the_broker_lets_through() {
    let mut sim = fleet();
    depose_with_a_commit_in_hand(&mut sim);
    sim.broker.ignores_guards = true;
    sim.tick();
    sim.broker.ignores_guards = false;
    sim.settle();
    assert!(sim.nodes.iter().all(|node| node.dropped(Dropped::Replayed) > 0));
    assert_eq!(sim.values(APP), ["latest"; 3]);
}

#[test]
fn bad_messages_are_dropped_and_counted_and_the_entry_is_put_back() {
    let mut sim = fleet();
    let key = Key::Entry(path(APP));
    let old = sim.broker.get(&key.to_string()).unwrap();
    sim.put(EU, APP, "two");
    sim.settle();
    let identity = |node: usize| &sim.nodes[node].cluster.stamper.identity;
    let mut next = read(&sim, &key);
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
        (Dropped::Misfiled, sim.broker.get("entry.secret.tls").unwrap()),
    ];
    for (reason, bytes) in cases {
        sim.broker.store(&key.to_string(), Some(bytes.clone()));
        sim.settle();
        assert!(sim.nodes.iter().all(|node| node.dropped(reason) == 1), "{reason:?}");
        assert_eq!(sim.values(APP), ["two"; 3], "{reason:?}");
        assert!(sim.broker.get(&key.to_string()).is_some_and(|repaired| repaired != bytes), "{reason:?}");
    }
}

#[test]
fn a_replayed_proposal_rolls_nothing_back_even_if_its_outcome_is_hidden() {
    for master_is_new in [false, true] {
        let mut sim = fleet();
        sim.put(US, TLS, "two");
        sim.until("it is proposed", |sim| sim.broker.get("proposal.us.secret.tls").is_some());
        let proposal = sim.broker.get("proposal.us.secret.tls");
        sim.settle();
        sim.put(US, TLS, "three");
        sim.settle();

        // The master has no copy to put back, and if it is new, no memory either.
        sim.nodes[US].kill();
        sim.nodes[AP].kill();
        sim.nodes[EU].cluster.set(&path(TLS), None);
        sim.broker.store("entry.secret.tls", None);
        sim.broker.store("proposal.us.secret.tls", proposal);
        if master_is_new {
            sim.nodes[EU].rebuild();
            sim.start(EU);
        }
        sim.run(10);
        sim.start(AP);
        sim.until("eu has it again", |sim| sim.values(TLS)[EU] != "-");
        assert_eq!(sim.values(TLS), ["three"; 3]);
    }
}

#[test]
fn a_read_only_member_cannot_use_up_the_epochs_or_expire_a_tombstone() {
    let mut sim = fleet();
    let ap = sim.nodes[AP].name.clone();
    sim.change_roster(|roster| roster.0.get_mut(&ap).unwrap().read_only = true);
    sim.delete_everywhere(US, APP);
    sim.settle();
    sim.nodes[AP].kill();
    let (before, mut message) = (sim.nodes[EU].summary(), read(&sim, &Key::Heartbeat(ap)));
    let Body::Heartbeat(beat) = &mut message.body else { panic!("not a heartbeat") };
    beat.uptime_ms += 1;
    beat.reached.epoch = 1 << 52;
    beat.floor = beat.reached;
    sim.broker.store("member.ap", Some(message.sign(SCOPE, &sim.nodes[AP].cluster.stamper.identity)));
    sim.run(10);
    let after = sim.nodes[EU].summary();
    assert_eq!((after.epoch, after.tombstones), (before.epoch, 1));
}

#[test]
fn a_bucket_rolled_back_takes_nobody_back() {
    let mut sim = fleet();
    let backup = sim.broker.clone();
    sim.start(EU);
    sim.put(US, TLS, "two");
    sim.delete_everywhere(US, APP);
    sim.settle();
    sim.lose_bucket();
    sim.broker = backup;
    sim.settle();
    sim.run(5);
    assert!(sim.nodes.iter().all(|node| node.dropped(Dropped::RolledBack) > 0));
    sim.nodes[AP].rebuild();
    sim.start(AP);
    sim.settle();
    assert_eq!([sim.values(TLS), sim.values(APP)], [["two"; 3], ["-"; 3]]);
}

#[test]
fn a_fork_halts_the_member_that_meets_it_until_someone_accepts_it() {
    let mut sim = fleet();
    sim.nodes[EU].kill();
    sim.nodes[AP].kill();
    let other_side = sim.broker.clone();
    sim.put(US, APP, "on one side");
    sim.settle();
    sim.nodes[US].kill();
    sim.broker = other_side;
    sim.start(AP);
    sim.put(AP, TLS, "on the other");
    sim.settle();

    sim.start(US);
    sim.run(10);
    assert_eq!(sim.nodes[US].summary().health, Health::Forked(2));
    assert_eq!((sim.values(TLS)[US], sim.values(APP)[AP]), ("one", "one"));

    sim.nodes[US].ledger.accept_fork(2);
    sim.start(US);
    sim.settle();
    sim.run(5);
    assert_eq!((sim.values(TLS)[US], sim.values(APP)[AP]), ("on the other", "on one side"));
}

#[test]
fn a_master_that_went_on_committing_on_its_side_of_a_fork_halts_too() {
    let mut sim = fleet();
    sim.nodes[US].kill();
    sim.nodes[AP].kill();
    let other_side = sim.broker.clone();
    sim.put(EU, APP, "on one side");
    sim.settle();
    sim.nodes[EU].kill();
    sim.broker = other_side;
    sim.start(AP);
    sim.put(AP, APP, "on the other");
    sim.settle();
    sim.start(EU);
    sim.run(10);
    assert_eq!((sim.nodes[EU].summary().health, sim.values(APP)[EU]), (Health::Forked(2), "on one side"));
}

#[test]
fn a_read_only_member_follows_but_neither_edits_nor_leads() {
    let mut sim = fleet();
    sim.put(AP, TLS, "while it could");
    sim.settle();
    let ap = sim.nodes[AP].name.clone();
    sim.change_roster(|roster| roster.0.get_mut(&ap).unwrap().read_only = true);
    sim.put(AP, APP, "not allowed");
    sim.delete_everywhere(AP, TLS);
    sim.settle();
    sim.run(5);
    assert_eq!([sim.values(APP), sim.values(TLS)], [["one"; 3], ["while it could"; 3]]);
    assert!([APP, TLS].iter().all(|object| refusal(&sim, AP, object).starts_with("ReadOnly: ")));

    sim.nodes[EU].kill();
    sim.nodes[US].kill();
    sim.run(15);
    assert_eq!(sim.nodes[AP].summary().health, Health::NoMaster);
}

#[test]
fn the_master_refuses_what_the_senders_own_policy_let_through() {
    let mut sim = fleet();
    let ap = sim.nodes[AP].name.clone();
    sim.nodes[EU].roster.0.get_mut(&ap).unwrap().read_only = true;
    sim.nodes[EU].protected.insert("nats".to_owned());
    sim.nodes[EU].stop(&mut sim.broker);
    (sim.nodes[US].cut, sim.nodes[AP].cut) = (true, true);
    sim.start(EU);
    sim.until("eu leads", |sim| sim.master() == Some(EU));
    (sim.nodes[US].cut, sim.nodes[AP].cut) = (false, false);

    sim.put(AP, APP, "not allowed");
    sim.put(US, "secret/nats", "not allowed");
    sim.settle();
    assert_eq!([sim.values(APP), sim.values("secret/nats")], [["one"; 3], ["-", "not allowed", "-"]]);
    assert!(refusal(&sim, AP, APP).starts_with("ReadOnly: "));
    assert!(refusal(&sim, US, "secret/nats").starts_with("Forbidden: "));
}

#[test]
fn a_receiver_keeps_its_credentials_whatever_the_master_commits() {
    let mut sim = Simulation::new();
    sim.nodes[AP].protected.insert("tls".to_owned());
    sim.start(AP);
    sim.put(EU, TLS, "one");
    sim.settle();
    assert_eq!(
        (sim.values(TLS), problem(&sim, AP, TLS)),
        (vec!["one", "one", "-"], Some(Problem::Barred(Reason::Forbidden)))
    );
}

#[test]
fn only_the_source_changes_an_object_also_after_its_cluster_is_rebuilt() {
    let mut sim = fleet();
    set_source(&mut sim, US, "us");
    sim.settle();
    sim.put(EU, TLS, "from the master");
    sim.delete_everywhere(AP, TLS);
    sim.settle();
    assert_eq!(sim.values(TLS), ["one"; 3]);
    assert!([EU, AP].iter().all(|&node| refusal(&sim, node, TLS).starts_with("NotSource: ")));

    sim.nodes[US].rebuild();
    sim.put(US, TLS, "renewed");
    set_source(&mut sim, US, "us");
    sim.start(US);
    sim.settle();
    assert_eq!(sim.values(TLS), ["renewed"; 3]);
}

#[test]
fn a_removed_master_receives_nothing_further_and_does_not_fight_for_the_lease() {
    let mut sim = fleet();
    let (eu, whole) = (sim.nodes[EU].name.clone(), sim.nodes[EU].roster.clone());
    sim.change_roster(|roster| roster.0.retain(|name, _| *name != eu));
    sim.nodes[EU].roster = whole;
    sim.start(EU);
    sim.run(15);
    let epoch = sim.nodes[US].summary().epoch;
    sim.put(US, TLS, "two");
    sim.put(EU, APP, "ignored");
    sim.run(20);
    assert_eq!([sim.values(TLS), sim.values(APP)], [["one", "two", "two"], ["ignored", "one", "one"]]);
    assert!(!opens_with(&sim, &sim.nodes[EU].sealing[0]));
    assert!(matches!(sim.nodes[EU].summary().health, Health::NotAdmitted(by) if by.len() == 2));
    assert_eq!((sim.nodes[US].summary().epoch, sim.broker.keys("entry.").len()), (epoch, 2));
}

#[test]
fn the_earlier_of_two_processes_with_one_identity_says_so() {
    let mut sim = fleet();
    sim.nodes[AP].name = sim.nodes[EU].name.clone();
    sim.nodes[AP].cluster.stamper = sim.nodes[EU].cluster.stamper.clone();
    sim.nodes[AP].rebuild();
    sim.start(AP);
    sim.until("it has noticed", |sim| sim.nodes[EU].summary().health == Health::Duplicated);
    sim.put(US, APP, "two");
    sim.until("the group goes on", |sim| sim.values(APP)[AP] == "two");
}

#[test]
fn a_newcomer_that_lists_only_itself_leaves_the_group_alone() {
    let mut sim = fleet();
    let (ap, epoch) = (sim.nodes[AP].name.clone(), sim.nodes[EU].summary().epoch);
    sim.nodes[AP].rebuild();
    sim.nodes[AP].roster.0.retain(|name, _| *name == ap);
    sim.start(AP);
    let heartbeat = sim.broker.get("member.ap");
    sim.run(20);
    assert_eq!((sim.nodes[AP].summary().health, sim.broker.get("member.ap")), (Health::BucketInUse, heartbeat));
    // Nor does it take the bucket while the group restarts.
    for node in [EU, US] {
        sim.nodes[node].kill();
    }
    sim.run(60);
    let lease = read(&sim, &Key::Lease);
    assert!(matches!(lease.body, Body::Lease(lease) if lease.holder != ap && lease.at.epoch == epoch));
    assert_eq!(sim.broker.keys("entry.").len(), 2);
}

#[test]
fn a_group_that_took_an_abandoned_bucket_gives_way_when_its_first_group_returns() {
    let mut sim = fleet();
    let ap = sim.nodes[AP].name.clone();
    sim.nodes[AP].rebuild();
    for (index, node) in sim.nodes.iter_mut().enumerate() {
        node.kill();
        node.roster.0.retain(|name, _| (*name == ap) == (index == AP));
    }
    sim.start(AP);
    sim.until("ap leads", |sim| sim.master() == Some(AP));
    sim.start(EU);
    sim.until("ap gives way", |sim| sim.nodes[AP].summary().health == Health::BucketInUse);
    let lease = sim.broker.get("lease");
    sim.run(30);
    assert_eq!((sim.broker.get("lease"), sim.nodes[EU].summary().health), (lease, Health::InSync));
}

#[test]
fn a_rotated_key_opens_nothing_and_no_replay_brings_it_back() {
    let mut sim = fleet();
    let (old, old_heartbeat) = (sim.nodes[AP].sealing[0].clone(), sim.broker.get("member.ap"));
    let new = SealingKey::generate(&mut sim.rng);
    sim.nodes[AP].sealing = [new.clone(), old.clone()];
    sim.start(AP);
    sim.settle();
    assert!(opens_with(&sim, &new) && !opens_with(&sim, &old));

    sim.nodes[AP].kill();
    sim.broker.store("member.ap", old_heartbeat);
    sim.change_roster(|_| {});
    sim.put(US, TLS, "two");
    sim.settle();
    assert!(opens_with(&sim, &new) && !opens_with(&sim, &old));
}

#[test]
fn a_master_that_cannot_open_a_secret_gets_it_from_a_standby() {
    let mut sim = Simulation::stopped(0);
    sim.start(EU);
    sim.put(EU, TLS, "one");
    sim.settle();
    sim.nodes[EU].kill();
    sim.start(US);
    sim.until("us leads", |sim| sim.master() == Some(US));
    assert!(matches!(problem(&sim, US, TLS), Some(Problem::Unreadable(_))));
    sim.start(EU);
    sim.until("us has it", |sim| sim.values(TLS)[US] == "one");
}

#[test]
fn no_hash_of_a_secret_follows_from_its_content_alone() {
    let mut sim = fleet();
    let digest = |sim: &Simulation| {
        let Body::Entry(entry) = read(sim, &Key::Entry(path(TLS))).body else { panic!("not an entry") };
        serde_json::json!(entry.live.unwrap().payload)["digest"].as_str().unwrap().to_owned()
    };
    let first = digest(&sim);
    for value in ["two", "one"] {
        sim.put(EU, TLS, value);
        sim.settle();
    }
    assert_ne!(digest(&sim), first);
    let [eu, us] = [EU, US].map(|node| sim.nodes[node].cluster.copy(&path(TLS)).unwrap());
    assert_eq!(eu.content, us.content);
    assert_ne!(eu.fingerprint, us.fingerprint);
}

#[test]
fn members_that_disagree_only_on_who_is_read_only_say_so() {
    let mut sim = fleet();
    let differing = |sim: &Simulation, node: usize| {
        let members = sim.nodes[node].summary().members.into_iter();
        members.filter(|peer| peer.online && !peer.same_members).map(|peer| peer.name.to_string()).collect::<Vec<_>>()
    };
    let ap = sim.nodes[AP].name.clone();
    sim.nodes[US].roster.0.get_mut(&ap).unwrap().read_only = true;
    sim.start(US);
    sim.put(AP, APP, "two");
    sim.run(10);
    assert_eq!([EU, US, AP].map(|node| differing(&sim, node).join(" ")), ["us", "ap eu", "us"]);

    sim.change_roster(|roster| roster.0.get_mut(&ap).unwrap().read_only = false);
    sim.settle();
    assert!([EU, US, AP].iter().all(|&node| differing(&sim, node).is_empty()));
    assert_eq!(sim.values(APP), ["two"; 3]);
}
