//! What people, workers, strangers and outages do. Each event returns its description.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::fleet::fleet_name;
use super::operator::{NAMESPACE, Operator, space, space_name};
use crate::api::v1alpha1::ProviderMode;
use crate::api::{Problem, Reason};
use crate::contract::presence::Ping;
use crate::index::{BucketState, KnownKind};
use crate::lifecycle::RecordId;
use crate::record::{Definition, RecordObject};

const KIND: &str = "test.lamp";
/// Of Records and of devices.
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn name(rng: &mut StdRng) -> &'static str {
    NAMES.choose(rng).unwrap()
}

pub(super) fn random(operator: &mut Operator, rng: &mut StdRng) -> String {
    let (name, target) = (name(rng), rng.random_range(1..4));
    let (id, key) = (RecordId::new(RecordObject::GENERIC, NAMESPACE, name), format!("test_lamp.{name}"));
    match rng.random_range(0..108) {
        _ if !operator.index.knows_kind(KIND) && rng.random_bool(0.7) => set_kind(operator, Some(3)),
        0..35 => apply(operator, &id, random_spec(name, rng)),
        35..43 => delete(operator, &id),
        43..68 => {
            let state = if rng.random_bool(0.85) { "ready" } else { "failed" };
            let revision = operator.keys.get(&format!("{key}.spec")).map(|spec| spec.revision().get());
            operator.put(
                &format!("{key}.status"),
                Some(&json!({"observedSpecRevision": revision, "level": target, "state": state})),
            );
            format!("{name} answers {revision:?} with {state}")
        }
        68..73 => {
            let value = rng.random_bool(0.6).then(|| json!({"target": target}));
            operator.put(&format!("{key}.spec"), value.as_ref());
            format!("a stranger writes {value:?} to {name}")
        }
        73..80 => {
            let text = rng.random_bool(0.8).then(|| format!("level: {target}"));
            operator.set_config_map(text.as_deref());
            format!("the ConfigMap holds {text:?}")
        }
        80..83 => set_kind(operator, rng.random_bool(0.7).then_some(target)),
        83..86 => {
            let (generation, suspend) = (operator.tick(), rng.random_bool(0.3));
            operator.update(|index| index.set_space(&space_name(), Some(space(generation, suspend))));
            format!("the Space has suspend {suspend}")
        }
        86..88 => {
            let problem = Problem::new(Reason::NatsUnavailable, "down");
            operator.set_bucket_state(BucketState::Down { problem, since: operator.now.instant, held_by: None });
            "NATS is lost".to_owned()
        }
        88..93 => {
            operator.open_bucket();
            "the bucket is read anew".to_owned()
        }
        93..101 => {
            let brightness = rng.random_bool(0.9).then_some(target);
            operator.set_fleet(brightness);
            format!("the Fleet has the brightness {brightness:?}")
        }
        _ => ping_or_pause(operator, [Some(key.as_str()), Some("test_lamp"), None].choose(rng).copied().flatten()),
    }
}

fn random_spec(own: &str, rng: &mut StdRng) -> Value {
    let device = if rng.random_bool(0.7) { own } else { name(rng) };
    let mut spec = json!({"spaceRef": {"name": "demo"}, "kind": KIND, "qualifiers": {"device": device}});
    if rng.random_bool(0.1) {
        spec["observeOnly"] = true.into();
        return spec;
    }
    spec["value"] = json!({"target": rng.random_range(1..4)});
    for (field, value) in [
        ("dependsOn", json!([{"name": name(rng)}])),
        ("bindings", json!([{"path": "/peer", "recordRef": {"name": name(rng), "path": "/level"}}])),
        ("valueFrom", json!({"configMapKeyRef": {"name": "settings", "key": "value"}})),
        ("adopt", json!(true)),
        ("removalPolicy", json!("Retain")),
        ("conflictPolicy", json!("Revert")),
        ("suspend", json!(true)),
    ] {
        if rng.random_bool(if field == "suspend" { 0.05 } else { 0.15 }) {
            spec[field] = value;
        }
    }
    if spec["valueFrom"].is_null() && rng.random_bool(0.4) {
        spec["fleetRef"] = json!({"name": fleet_name().name});
    }
    spec
}

pub(super) fn apply(operator: &mut Operator, id: &RecordId, spec: Value) -> String {
    let metadata =
        json!({"namespace": NAMESPACE, "name": id.name(), "uid": operator.tick().to_string(), "generation": 0});
    let mut object = operator.objects.get(id).cloned().unwrap_or_else(|| json!({"metadata": metadata}));
    let description = format!("{id} is applied as {spec}");
    object["metadata"]["generation"] = (object["metadata"]["generation"].as_i64().unwrap() + 1).into();
    object["spec"] = spec;
    operator.store(id, object);
    description
}

fn delete(operator: &mut Operator, id: &RecordId) -> String {
    if let Some(mut object) = operator.objects.get(id).cloned() {
        object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        operator.store(id, object);
    }
    format!("{id} is deleted")
}

pub(super) fn set_kind(operator: &mut Operator, max_target: Option<i32>) -> String {
    let known = max_target.map(|maximum| {
        let schema = json!({"type": "object", "properties": {"target": {"type": "integer", "maximum": maximum}}});
        let spec = json!({
            "qualifiers": [{"name": "device"}], "writers": {"status": "agent"}, "schema": {"spec": schema},
            "readyWhen": {"path": "/state", "in": ["ready"]}, "failedWhen": {"path": "/state", "in": ["failed"]},
        });
        let definition = Definition::new(KIND, &serde_json::from_value(spec).unwrap()).map(Arc::new);
        KnownKind { definition, terminating: false, pending: false }
    });
    operator.update(|index| index.set_kind(KIND, known));
    format!("the kind allows a target up to {max_target:?}")
}

fn ping_or_pause(operator: &mut Operator, key: Option<&str>) -> String {
    let (session, mode) = (operator.session.clone(), ProviderMode::Live);
    let Some(key) = key else {
        for _ in 0..20 {
            operator.pass(Duration::from_secs(1));
            let now = operator.now.instant;
            operator.update(|index| index.pings_complete(&session, mode, now));
        }
        return "nobody pings for a while".to_owned();
    };
    let (pings, now) = ([Ping { key: key.to_owned(), every: Duration::from_secs(1) }], operator.now);
    operator.update(|index| index.pings_received(&session, mode, &pings, now));
    format!("{key} pings")
}
