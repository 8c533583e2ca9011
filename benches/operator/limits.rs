//! Inputs that are within every limit and still large: the operator's memory must follow the bytes that it holds.

use async_nats::HeaderMap;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use splitkey::contract::Revision;
use splitkey::store::{Worker, WorkerEvent};

use crate::harness::eventually_eq;
use crate::results::Contender::Policy;
use crate::results::{Measure, Results};
use crate::stack::{Finalizers, Sensor, Stack, kind};
use crate::tally::{self, Status};
use crate::usage;

const KIB: usize = 1024;

pub(crate) async fn run(results: &mut Results) {
    large_statuses(results).await;
    renamed_config_map(results).await;
    large_value(results).await;
    dependency_layers(results).await;
}

async fn stack_with_spaces(count: usize) -> Stack {
    let stack = Stack::start(Finalizers::ByPolicy).await;
    stack.make_spaces(&vec![stack.nats.url(); count]).await;
    stack
}

/// By a create, since `kubectl apply` would copy the data into an annotation, which has a lower limit.
async fn create_config_map(stack: &Stack, name: &str, kib: usize) {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "ConfigMap"));
    let settings = json!({"name": name, "text": "x".repeat(kib * KIB)}).to_string();
    let config_map = DynamicObject::new(name, &resource).data(json!({"data": {"settings": settings}}));
    let api = Api::<DynamicObject>::default_namespaced_with(stack.client.clone(), &resource);
    api.create(&PostParams::default(), &config_map).await.unwrap();
}

/// 300 Records, each with a 60 KB status of small objects.
async fn large_statuses(results: &mut Results) {
    const RECORDS: usize = 300;
    let stack = stack_with_spaces(1).await;
    stack.load(RECORDS, Sensor::manifest).await;
    let operator = stack.operator();
    tally::until(&stack, RECORDS, Status::is_written).await;
    for key in (0..RECORDS).map(|number| Sensor(number).key()) {
        let spec = stack.bucket.read_entry(&key.spec()).await.unwrap().expect("a spec").revision;
        let status = json!({"observedSpecRevision": spec, "items": vec![json!({"a": 1}); 7_500]}).to_string();
        stack
            .bucket
            .write_entry(&key.status().unwrap(), Revision::NONE, HeaderMap::new(), status.into())
            .await
            .unwrap();
    }
    tally::until(&stack, RECORDS, Status::is_ready).await;
    results.add(Policy, Measure::LargeStatusesMiB, usage::peak_mib(&operator));
}

/// One Record whose 200 KiB ConfigMap gets a new name 100 times, as kustomize's generator gives it.
async fn renamed_config_map(results: &mut Results) {
    let stack = stack_with_spaces(1).await;
    stack.load(1, |sensor| sensor.reading("settings-0")).await;
    let operator = stack.operator();
    let stored_name = async || {
        let value = stack.bucket.read_entry(&Sensor(0).key().spec()).await?.and_then(|entry| entry.value);
        Ok(serde_json::from_slice::<Value>(&value.unwrap_or_default())?["name"].take())
    };
    for number in 0..=100 {
        let name = format!("settings-{number}");
        create_config_map(&stack, &name, 200).await;
        let patch = Patch::Merge(json!({"spec": {"valueFrom": {"configMapKeyRef": {"name": name}}}}));
        stack.records().patch(&Sensor(0).name(), &PatchParams::default(), &patch).await.unwrap();
        eventually_eq("the key follows", json!(name), stored_name).await;
        if number == 20 {
            results.add(Policy, Measure::FewRenamesMiB, usage::peak_mib(&operator));
        }
    }
    results.add(Policy, Measure::ManyRenamesMiB, usage::peak_mib(&operator));
}

/// 700 KiB to 1,000 Records in 16 Spaces.
async fn large_value(results: &mut Results) {
    const RECORDS: usize = 1_000;
    const SPACES: usize = 16;
    let stack = stack_with_spaces(SPACES).await;
    create_config_map(&stack, "large", 700).await;
    let spread = |sensor: Sensor| {
        let mut manifest = sensor.reading("large");
        manifest["spec"]["spaceRef"]["name"] = format!("space-{}", sensor.0 % SPACES).into();
        manifest
    };
    stack.load(RECORDS, spread).await;
    let operator = stack.operator();
    tally::until(&stack, RECORDS, Status::is_written).await;
    results.add(Policy, Measure::LargeValueMiB, usage::peak_mib(&operator));
}

/// 15 layers of 64 Records, each depending on all of the layer before, with a worker that confirms each spec.
async fn dependency_layers(results: &mut Results) {
    const WIDTH: usize = 64;
    const RECORDS: usize = 15 * WIDTH;
    let stack = stack_with_spaces(1).await;
    let layered = |sensor: Sensor| {
        let first_of_layer = sensor.0 - sensor.0 % WIDTH;
        let before = first_of_layer.saturating_sub(WIDTH)..first_of_layer;
        let mut manifest = sensor.manifest();
        manifest["spec"]["dependsOn"] = before.map(|number| json!({"name": Sensor(number).name()})).collect();
        manifest
    };
    stack.load(RECORDS, layered).await;
    let operator = stack.operator();
    let mut worker = Worker::for_kind(stack.bucket.clone(), kind()).unwrap();
    let serving = tokio::spawn(async move {
        loop {
            if let WorkerEvent::Spec(spec) = worker.next().await.unwrap() {
                worker.answer(&spec, &json!({})).await.unwrap();
            }
        }
    });
    tally::until(&stack, RECORDS, Status::is_ready).await;
    serving.abort();
    results.add(Policy, Measure::DependencyLayersCpuSeconds, usage::cpu_seconds(&operator));
}
