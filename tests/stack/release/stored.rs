//! Stored files that open with no server.

use std::fs;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use splitkey::api::{self, v1alpha1};
use splitkey::contract::{BucketName, Kind};
use splitkey::store::{Bucket, ConnectOptions, Connection, Worker, WorkerEvent};

use super::files::{assert_whole, parse, released_in, resources, text};
use crate::harness::{Port, eventually, scratch_dir};

#[track_caller]
fn assert_round_trip<Resource: DeserializeOwned + Serialize>(plural: &str) {
    let objects = resources(plural);
    assert!(!objects.is_empty());
    for object in objects {
        let decoded: Resource = serde_json::from_value(object.clone()).unwrap();
        assert_whole(&format!("{plural}/{}", text(&object["metadata"]["name"])), &object, &json!(decoded));
    }
}

#[test]
fn the_current_types_hold_all_of_each_released_resource() {
    assert_round_trip::<v1alpha1::Space>("spaces");
    assert_round_trip::<v1alpha1::RecordKind>("recordkinds");
    assert_round_trip::<v1alpha1::Record>("records");
    assert_round_trip::<v1alpha1::ReplicationGroup>("replicationgroups");
    assert_round_trip::<v1alpha1::DriftWatch>("driftwatches");
}

#[test]
#[allow(deprecated, reason = "a deprecated type must go on working")]
fn the_released_types_hold_all_of_each_released_resource() {
    assert_round_trip::<api::Space>("spaces");
    assert_round_trip::<api::RecordKind>("recordkinds");
    assert_round_trip::<api::Record>("records");
    assert_round_trip::<api::ReplicationGroup>("replicationgroups");
    assert_round_trip::<api::DriftWatch>("driftwatches");
}

#[tokio::test]
async fn a_worker_with_no_nats_starts_from_the_spec_that_the_release_remembered() {
    let (file, disk, no_server) = (&released_in("worker")[0], scratch_dir("device"), Port::reserve());
    fs::copy(file, disk.join(file.file_name().unwrap())).unwrap();
    let (servers, options) =
        ([format!("nats://{}", no_server.addr())], ConnectOptions::new().retry_on_initial_connect());
    let bucket = Bucket::new(Connection::open(&servers, options, None).await.unwrap(), BucketName::for_space("demo"));
    let kind = Kind::split("com.example.thermostat", &["site", "device"]).unwrap();
    let mut worker = Worker::for_kind(bucket, kind).unwrap().remember_in(&disk).unwrap();

    let spec = eventually("the worker hands over a spec", async || match worker.next().await? {
        WorkerEvent::Spec(spec) => Ok(spec),
        other => anyhow::bail!("{other:?}"),
    })
    .await;
    let remembered = parse(file);
    assert_eq!(spec.key().base(), remembered["key"]);
    assert_eq!(spec.revision().get(), remembered["revision"]);
    assert_eq!(spec.bytes(), text(&remembered["value"]).as_bytes());
}
