//! Members of release 0.1 beside newer ones, and metadata that stays in one cluster.

use bytes::Bytes;
use serde_json::Value;

use super::scenarios::{APP, fleet};
use super::trust::read;
use super::{AP, EU, SCOPE, Simulation, US, path};
use crate::replication::member::{Share, Stamp};
use crate::replication::protocol::metadata::COPY_TO;
use crate::replication::protocol::wire::Message;
use crate::replication::protocol::{Binding, Body, Change, Content, HelmRelease, Key, Payload, Proposal};

impl Simulation {
    /// Makes a stopped member's copy what release 0.1 would have written, and returns its stamp.
    fn downgrade_copy(&mut self, node: usize) -> Stamp {
        let (cluster, app) = (&mut self.nodes[node].cluster, path(APP));
        let mut object = cluster.objects[&app].clone();
        object.content.annotations.remove(COPY_TO);
        let mut stamp: Value = serde_json::from_str(object.stamp.as_ref().unwrap()).unwrap();
        stamp.as_object_mut().unwrap().remove("fields").unwrap();
        stamp["fingerprint"] = serde_json::to_value(cluster.stamper.fingerprint(&app, &object.content)).unwrap();
        object.stamp = Some(stamp.to_string());
        cluster.set(&app, Some(object));
        cluster.copy(&app).unwrap().stamp.unwrap()
    }

    fn send_as(&mut self, node: usize, body: Body, attachment: Bytes) {
        let node = &self.nodes[node];
        let key = body.key(&node.name).to_string();
        let message = Message { sender: node.name.clone(), body, attachment };
        self.broker.store(&key, Some(message.sign(SCOPE, &node.cluster.stamper.identity)));
    }
}

fn copied_to_namespaces() -> Simulation {
    let mut sim = fleet();
    sim.annotate(EU, APP, COPY_TO, "team");
    sim.settle();
    sim.nodes[AP].kill();
    sim
}

/// As `ap`, which is stopped.
fn edit_as_an_old_member(sim: &mut Simulation) {
    let Stamp::Synced { provenance, .. } = sim.downgrade_copy(AP) else { panic!("it is in sync") };
    let content = Content { data: [("value".to_owned(), "old".to_owned())].into(), ..Content::default() };
    let (app, at) = (path(APP), provenance.version);
    let binding = Binding { scope: SCOPE, path: &app, version: at };
    let (payload, bytes) = Payload::pack(&content, binding, &[], &mut sim.rng).unwrap();
    let proposal = Proposal { path: app, at, change: Change::Edit { base: at }, payload: Some(payload), about: None };
    sim.send_as(AP, Body::Proposal(proposal), bytes);
    sim.settle();
}

#[test]
fn an_old_members_edit_does_not_bring_back_what_was_withdrawn() {
    let mut sim = fleet();
    sim.annotate(EU, APP, COPY_TO, "team");
    sim.settle();
    sim.nodes[US].kill();
    sim.nodes[EU].cluster.edit(&path(APP), |object| object.content.annotations.clear());
    sim.settle();
    sim.nodes[AP].kill();
    edit_as_an_old_member(&mut sim);
    sim.start(US);
    sim.settle();
    assert_eq!(sim.annotations(APP, COPY_TO), ["-"; 3]);
}

#[test]
fn a_read_only_member_cannot_add_to_an_old_members_version() {
    let mut sim = fleet();
    sim.nodes[AP].kill();
    edit_as_an_old_member(&mut sim);
    let us = sim.nodes[US].name.clone();
    sim.change_roster(|roster| roster.0.get_mut(&us).unwrap().read_only = true);
    sim.settle();
    sim.annotate(US, APP, COPY_TO, "team");
    sim.settle();
    assert_eq!(sim.annotations(APP, COPY_TO), ["-"; 3]);
    assert!(!sim.nodes[US].shares.iter().any(|share| matches!(share, Share::Content(..))));
}

#[test]
fn an_edit_by_an_old_member_removes_nothing_that_it_cannot_see() {
    let mut sim = copied_to_namespaces();
    edit_as_an_old_member(&mut sim);
    sim.nodes[AP].rebuild();
    sim.start(AP);
    sim.settle();
    assert_eq!((sim.values(APP), sim.annotations(APP, COPY_TO)), (vec!["old"; 3], vec!["team"; 3]));
}

#[test]
fn the_others_name_an_old_member_while_an_object_needs_a_newer_one() {
    let mut sim = fleet();
    sim.nodes[AP].kill();
    let Body::Heartbeat(mut beat) = read(&sim, &Key::Heartbeat(sim.nodes[AP].name.clone())).body else { panic!() };
    (beat.session, beat.copies_to_namespaces) = (beat.session + 1, false);
    sim.send_as(AP, Body::Heartbeat(beat), Bytes::new());
    sim.run(1);
    assert_eq!(sim.nodes[US].summary().outdated, []);
    sim.annotate(EU, APP, COPY_TO, "team");
    sim.run(2);
    assert_eq!(sim.nodes[US].summary().outdated, [sim.nodes[AP].name.clone()]);
}

#[test]
fn an_upgraded_member_gets_what_it_had_dropped() {
    for (edit, value) in [(None, "one"), (Some("two"), "two")] {
        let mut sim = copied_to_namespaces();
        sim.downgrade_copy(AP);
        if let Some(edit) = edit {
            sim.put(AP, APP, edit);
        }
        sim.start(AP);
        sim.settle();
        assert_eq!((sim.values(APP), sim.annotations(APP, COPY_TO)), (vec![value; 3], vec!["team"; 3]));
    }
}

#[test]
fn an_object_comes_back_to_its_helm_release_in_that_cluster_alone() {
    let mut sim = fleet();
    let release = HelmRelease { namespace: "shop".to_owned(), name: "settings".to_owned() };
    sim.nodes[US].cluster.edit(&path(APP), |object| object.helm = Some(release.clone()));
    sim.settle();
    sim.put(EU, APP, "two");
    sim.settle();
    for node in [US, AP] {
        sim.nodes[node].rebuild();
        sim.start(node);
        sim.settle();
    }
    let owners = sim.nodes.iter().map(|node| node.cluster.objects[&path(APP)].helm.clone());
    assert_eq!(owners.collect::<Vec<_>>(), [None, Some(release), None]);
}
