//! A Space that moves between shards.

use std::time::Instant;

use serde_json::{Value, json};

use super::operator::{NAMESPACE, space, space_name};
use crate::api::{ObjectName, SHARD_LABEL};
use crate::index::{Config, FleetRefs, Index, Source, Wake, Work};
use crate::lifecycle::RecordId;
use crate::record::RecordObject;

fn default_shard() -> Index {
    let mut index =
        Index::new(Config { cluster: "test".into(), serves: Box::new(|it| it.is_none()), watches: Box::new(|_| true) });
    drop(move_to(&mut index, None));
    index
}

fn move_to(index: &mut Index, shard: Option<&str>) -> Wake {
    let mut space = space(0, false);
    space.metadata.labels = shard.map(|shard| [(SHARD_LABEL.to_owned(), shard.to_owned())].into());
    index.set_space(&space_name(), Some(space))
}

fn id(name: &str) -> RecordId {
    RecordId::new(RecordObject::GENERIC, NAMESPACE, name)
}

fn apply(index: &mut Index, name: &str, version: u64, source: Source, changes: &Value) {
    let metadata = json!({"namespace": NAMESPACE, "name": name, "uid": name});
    let spec = json!({"spaceRef": {"name": "demo"}, "kind": "a.b", "fleetRef": {"name": "lamps"}});
    let mut object = json!({"metadata": metadata, "spec": spec});
    json_patch::merge(&mut object, changes);
    let (record, status) =
        RecordObject::decode(serde_json::from_str(&object.to_string()).unwrap(), RecordObject::GENERIC, None).unwrap();
    drop(index.apply_record(record, version.to_string(), status.into(), source, Instant::now()));
}

#[test]
fn a_fleet_has_all_its_members_or_is_not_served() {
    let (mut index, fleet) = (default_shard(), ObjectName::new(NAMESPACE, "lamps"));
    drop(index.set_fleet(&fleet, Some(FleetRefs::new("lamps", space_name()))));
    let members = |index: &Index| index.member_facts(&fleet).map(|facts| facts.len());
    for name in ["a", "b"] {
        apply(&mut index, name, 5, Source::Watch, &json!({}));
    }
    assert_eq!(members(&index), Some(2));
    drop(move_to(&mut index, Some("east")));
    assert_eq!((members(&index), index.records().count()), (None, 0));

    assert!(move_to(&mut index, None).into_iter().any(|work| matches!(work, Work::ListRecords)));
    apply(&mut index, "a", 5, Source::Relist, &json!({}));
    apply(&mut index, "b", 4, Source::Relist, &json!({}));
    apply(&mut index, "deleted-since", 5, Source::Relist, &json!({}));
    assert_eq!(members(&index), None);
    apply(&mut index, "b", 5, Source::Relist, &json!({}));
    assert_eq!(members(&index), Some(2));
}

#[test]
fn a_record_that_cannot_be_read_does_not_hold_up_its_space() {
    let mut index = default_shard();
    apply(&mut index, "a", 5, Source::Watch, &json!({}));
    drop(move_to(&mut index, Some("east")));
    drop(index.forget_stub(&id("a")));
    drop(move_to(&mut index, None));
    assert!(!index.serves_space(&space(0, false)));
    drop(index.forget_stub(&id("a")));
    assert!(index.serves_space(&space(0, false)));
}

#[test]
fn a_record_that_has_a_say_beyond_its_space_is_kept_whole() {
    let mut index = default_shard();
    drop(move_to(&mut index, Some("east")));
    let elsewhere = json!({"status": {"key": "a_b.c", "space": "shop/other", "instanceId": "ab".repeat(16)}});
    for (name, changes, is_stub) in [
        ("plain", json!({}), true),
        ("dependant", json!({"spec": {"dependsOn": [{"name": "a"}]}}), false),
        ("moving", elsewhere, false),
        ("retaining", json!({"status": {"retainedThrough": 1}}), false),
    ] {
        apply(&mut index, name, 5, Source::Watch, &changes);
        assert_eq!((index.is_stub(&id(name)), index.uid_of(&id(name)).is_some()), (is_stub, true), "{name}");
    }
}
