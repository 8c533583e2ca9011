//! Edits that are made at the same time.

use super::node::CAPACITY;
use super::scenarios::{APP, TLS, fleet, refusal};
use super::{AP, EU, Simulation, US, path};
use crate::replication::protocol::Reason;
use crate::replication::protocol::metadata::SOURCE;

fn kept(sim: &Simulation, node: usize) -> Vec<&str> {
    sim.nodes[node].cluster.kept.values().map(|content| content.data["value"].as_str()).collect()
}

#[test]
fn a_rotation_and_an_annotation_both_survive_a_partition_and_a_restart() {
    for (rotating, annotating) in [(US, AP), (AP, US)] {
        let mut sim = fleet();
        sim.nodes[US].cut = true;
        sim.put(rotating, TLS, "rotated");
        for note in ["one", "two"] {
            sim.annotate(annotating, TLS, "note", note);
            sim.run(2);
        }
        sim.nodes[US].cut = false;
        sim.start(US);
        sim.settle();
        assert_eq!((sim.values(TLS), sim.annotations(TLS, "note")), (vec!["rotated"; 3], vec!["two"; 3]));
        assert_eq!((refusal(&sim, US, TLS), kept(&sim, US)), (String::new(), vec![]));
    }
}

#[test]
fn an_object_that_is_replaced_without_its_stamp_is_merged_too() {
    let mut sim = fleet();
    sim.nodes[US].cut = true;
    sim.nodes[US].cluster.edit(&path(TLS), |object| {
        object.stamp = None;
        object.content.data.insert("value".to_owned(), "rotated".to_owned());
    });
    sim.annotate(AP, TLS, "note", "one");
    sim.settle();
    sim.nodes[US].cut = false;
    sim.settle();
    assert_eq!((sim.values(TLS), sim.annotations(TLS, "note")), (vec!["rotated"; 3], vec!["one"; 3]));
}

#[test]
fn the_loser_of_one_key_keeps_its_value_and_the_rest_of_its_edit() {
    let mut sim = fleet();
    sim.nodes[US].cut = true;
    sim.put(US, TLS, "loses");
    sim.annotate(US, TLS, "note", "stays");
    sim.put(AP, TLS, "wins");
    sim.settle();
    sim.nodes[US].cut = false;
    sim.settle();
    assert_eq!((sim.values(TLS), sim.annotations(TLS, "note")), (vec!["wins"; 3], vec!["stays"; 3]));
    assert_eq!([EU, US, AP].map(|node| kept(&sim, node)), [vec![], vec!["loses"], vec![]]);
    let (name, shown) = (sim.nodes[US].cluster.kept.keys().next().unwrap(), refusal(&sim, US, TLS));
    assert!(shown.starts_with(Reason::Conflict.label()) && shown.contains(&format!("{name} keeps")), "{shown}");
}

#[test]
fn an_edit_that_loses_to_a_deletion_is_kept() {
    let mut sim = fleet();
    sim.nodes[US].cut = true;
    sim.put(US, TLS, "loses");
    sim.delete_everywhere(AP, TLS);
    sim.settle();
    sim.nodes[US].cut = false;
    sim.settle();
    assert_eq!((sim.values(TLS), kept(&sim, US)), (vec!["-"; 3], vec!["loses"]));
}

/// `us` is killed after it has proposed the value "bad", which is then committed.
fn after_a_missed_commit() -> Simulation {
    let mut sim = fleet();
    sim.nodes[EU].paused = true;
    sim.put(US, APP, "bad");
    sim.until("it is proposed", |sim| sim.broker.get("proposal.us.configmap.app").is_some());
    sim.nodes[US].kill();
    sim.nodes[EU].paused = false;
    sim.until("it is committed", |sim| sim.values(APP)[AP] == "bad");
    sim
}

#[test]
fn a_rollback_after_a_missed_commit_is_kept_and_reported() {
    let mut sim = after_a_missed_commit();
    sim.put(US, APP, "one");
    sim.annotate(AP, APP, "note", "one");
    sim.settle();
    sim.start(US);
    sim.settle();
    assert_eq!((kept(&sim, US), refusal(&sim, US, APP).is_empty()), (vec!["one"], false));
}

#[test]
fn a_new_source_merges_its_edit_with_the_handover() {
    let mut sim = fleet();
    sim.annotate(EU, TLS, SOURCE, "eu");
    sim.settle();
    sim.nodes[US].cut = true;
    sim.annotate(US, TLS, "note", "one");
    sim.put(EU, TLS, "rotated");
    sim.annotate(EU, TLS, SOURCE, "us");
    sim.settle();
    sim.nodes[US].cut = false;
    sim.settle();
    let all = [sim.values(TLS), sim.annotations(TLS, SOURCE), sim.annotations(TLS, "note")];
    assert_eq!(all, [["rotated"; 3], ["us"; 3], ["one"; 3]]);
}

#[test]
fn an_edit_that_was_committed_and_undone_in_its_members_absence_stays_undone() {
    let mut sim = after_a_missed_commit();
    sim.put(AP, APP, "one");
    sim.settle();
    sim.start(US);
    sim.settle();
    assert_eq!((sim.values(APP), kept(&sim, US)), (vec!["one"; 3], vec![]));
}

#[test]
fn proposals_past_a_members_share_wait_in_its_cluster() {
    let share = CAPACITY.proposals / 3;
    for (count, size, expected) in [(3 * share, 1, share), (4, CAPACITY.proposal_bytes / 5, 2)] {
        let mut sim = Simulation::new();
        sim.nodes[EU].paused = true;
        for index in 0..count {
            sim.put(US, &format!("configmap/n{index}"), &"x".repeat(size));
        }
        sim.run(3);
        assert_eq!((sim.broker.keys("proposal.").len(), sim.nodes[US].summary().pending_proposals), (expected, count));
        sim.nodes[EU].paused = false;
        sim.settle();
        assert_eq!(sim.nodes[AP].cluster.objects.len(), count);
    }
}
