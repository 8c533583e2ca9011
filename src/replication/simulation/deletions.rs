//! How an object stops being shared, and what must never count as its deletion.

use super::scenarios::{APP, fleet, problem};
use super::{EU, Simulation, US, path};
use crate::replication::member::{Intent, Problem, Share};
use crate::replication::protocol::BadOnDelete;
use crate::replication::protocol::metadata::{COPY_TO, ON_DELETE, SOURCE};

impl Simulation {
    /// On `eu`.
    pub(super) fn create_original(&mut self, object: &str) {
        self.nodes[EU].cluster.edit(&path(object), |object| {
            object.content.data.insert("value".to_owned(), "one".to_owned());
            let annotations = [(SOURCE, "eu"), (ON_DELETE, "Propagate")];
            object.content.annotations.extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
        });
    }

    fn set_labelled(&mut self, node: usize, labelled: bool) {
        self.nodes[node].cluster.edit(&path(APP), |object| object.labelled = labelled);
    }
}

fn with_an_original() -> Simulation {
    let mut sim = Simulation::new();
    sim.create_original(APP);
    sim.settle();
    assert_eq!(sim.values(APP), ["one"; 3]);
    sim
}

#[test]
fn deleting_the_original_deletes_its_copies_even_while_its_member_is_down() {
    for is_down in [false, true] {
        let mut sim = with_an_original();
        sim.nodes[EU].cluster.set(&path(APP), None);
        if is_down {
            sim.start(EU);
        }
        sim.until("all are gone", |sim| sim.values(APP) == ["-"; 3]);
    }
}

#[test]
fn an_original_outlives_its_label_and_can_be_shared_again() {
    for tombstone_expires in [false, true] {
        let mut sim = with_an_original();
        sim.set_labelled(EU, false);
        sim.until("the copies are gone", |sim| sim.values(APP) == ["one", "-", "-"]);
        if tombstone_expires {
            sim.nodes.iter_mut().for_each(|node| node.retention = std::time::Duration::ZERO);
            sim.change_roster(|_| {});
            sim.until("it expires", |sim| sim.broker.keys("entry.").is_empty());
        }
        sim.set_labelled(EU, true);
        sim.until("they are back", |sim| sim.values(APP) == ["one"; 3]);
    }
}

#[test]
fn nothing_but_the_originals_own_deletion_deletes_a_copy() {
    let causes: [fn(&mut Simulation); 5] = [
        |sim| sim.nodes[US].cluster.set(&path(APP), None),
        |sim| {
            sim.nodes[EU].cluster.terminating = true;
            sim.nodes[EU].cluster.set(&path(APP), None);
        },
        |sim| {
            sim.nodes[EU].rebuild();
            sim.start(EU);
        },
        // The group is applied again, or a backup has restored it and its ledger before the original.
        |sim| {
            sim.nodes[EU].cluster.set(&path(APP), None);
            sim.nodes[EU].group_uid = "second".to_owned();
            sim.start(EU);
        },
        // `kubectl replace --force`.
        |sim| {
            sim.nodes[EU].cluster.set(&path(APP), None);
            sim.run(1);
            sim.create_original(APP);
        },
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        let mut sim = with_an_original();
        cause(&mut sim);
        sim.run(30);
        assert_eq!(sim.values(APP)[US..], ["one"; 2], "cause {index}");
    }
}

#[test]
fn on_delete_without_a_source_is_reported_and_deletes_nothing() {
    let mut sim = fleet();
    sim.annotate(EU, APP, ON_DELETE, "Propagate");
    sim.settle();
    assert_eq!(problem(&sim, EU, APP), Some(Problem::Ignored(BadOnDelete::NoSource)));
    sim.nodes[EU].cluster.set(&path(APP), None);
    sim.run(10);
    assert_eq!(sim.values(APP), ["one"; 3]);
}

#[test]
fn a_deletion_that_was_ignored_is_never_carried_out_later() {
    let mut sim = fleet();
    sim.set_labelled(US, false);
    sim.delete_everywhere(US, APP);
    sim.settle();
    sim.set_labelled(US, true);
    sim.settle();
    assert_eq!((sim.values(APP), sim.nodes[US].cluster.objects[&path(APP)].intent), (vec!["one"; 3], Intent::Keep));

    let (us, local) = (sim.nodes[US].name.clone(), "configmap/local");
    sim.change_roster(|roster| roster.0.get_mut(&us).unwrap().read_only = true);
    sim.put(US, local, "one");
    sim.delete_everywhere(US, local);
    sim.settle();
    sim.change_roster(|roster| roster.0.get_mut(&us).unwrap().read_only = false);
    sim.settle();
    assert_eq!(sim.values(local), ["one"; 3]);
}

#[test]
fn other_namespaces_lose_an_object_with_the_group_and_not_with_one_copy_or_the_bucket() {
    let mut sim = fleet();
    sim.annotate(EU, APP, COPY_TO, "team");
    sim.settle();
    let withdrawn = |sim: &Simulation| sim.nodes[US].shares.contains(&Share::Nothing(path(APP)));
    assert!(matches!(sim.nodes[US].shares.last(), Some(Share::Content(..))));
    sim.nodes[US].cluster.set(&path(APP), None);
    sim.settle();
    sim.set_labelled(US, false);
    sim.settle();
    sim.lose_bucket();
    sim.settle();
    assert!(!withdrawn(&sim));
    sim.delete_everywhere(EU, APP);
    sim.until("it is withdrawn", withdrawn);
}
