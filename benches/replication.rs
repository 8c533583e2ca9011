//! Times replication between two real API servers, beside a bare client that can reach both:
//! `cargo bench --bench replication`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a benchmark fails by panicking")]

#[path = "../tests/stack/replication/fleet.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod fleet;
#[path = "../tests/stack/harness/mod.rs"]
mod harness;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use fleet::{LABEL, Member, everywhere, form, settle};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use harness::{Cluster, ClusterOptions, DEADLINE, Namespace, Nats, Proxy, Role};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{self, ConfigMap, Secret};
use kube::api::{ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const EDITS: usize = 200;
const OBJECTS: usize = 1_000;
const NAMESPACES: usize = 500;
const RUNS: usize = 3;
/// As many requests at once as the replicator makes.
const CONCURRENCY: usize = 32;

#[tokio::main]
async fn main() {
    let (nats, first, second) = tokio::join!(Nats::start(), Cluster::shared(), Cluster::second());
    let member =
        async |name, cluster| Member::start(name, cluster, &nats.url(), Proxy::start(nats.addr()), "info").await;
    let (eu, us, ap) = (member("eu", &first).await, member("us", &second).await, member("ap", &first).await);
    form(&[&eu, &us, &ap]).await;

    // From one standby to another, which is the longest way.
    us.create("secret/probe", "").await;
    everywhere(&[&ap], "secret/probe", "").await;
    let edit = edit_latency(&us.ns, &ap.ns).await;
    let bare_edit = bare_edit_latency(&second.namespace().await, &first.namespace().await).await;

    let mut failovers = Vec::new();
    for run in 0..RUNS {
        failovers.push(failover([&eu, &us, &ap], &run.to_string()).await);
    }

    drop(ap);
    us.delete_everywhere("secret/probe").await;
    form(&[&eu, &us]).await;
    create_all(&eu.ns).await;
    us.until("it has them all", |status| usize::try_from(status.entries + status.secrets) == Ok(OBJECTS)).await;
    let (mut joins, mut bare_joins) = (Vec::new(), Vec::new());
    for name in ["one", "two", "three"] {
        joins.push(join(&member(name, &second).await, &eu, &us).await);
        let empty = second.namespace().await;
        bare_joins.push(until_all_exist(&empty, create_all(&empty)).await);
    }

    let (join, bare_join) = (rate(OBJECTS, median(joins)), rate(OBJECTS, median(bare_joins)));
    let [copies, bare_copies] = namespace_copies(&nats).await.map(|time| rate(NAMESPACES, time));
    let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
    println!("| Measure | splitkey | Bare client | Goal |\n|---|---|---|---|");
    println!(
        "| Edit of a Secret to another cluster, median of {EDITS} | {} | {} | under 100 ms |",
        millis(edit),
        millis(bare_edit)
    );
    let slowest = failovers.into_iter().max().unwrap().as_secs_f64();
    println!("| Master killed to next commit applied, worst of {RUNS} | {slowest:.1} s | | within 10 s |");
    println!(
        "| Join with {OBJECTS} objects of 1 KiB, half of them Secrets, median of 3 | {join:.0}/s ({:.2}x) | {bare_join:.0}/s | 0.8x or more |",
        join / bare_join
    );
    println!("| Copies in {NAMESPACES} namespaces, median of 3 | {copies:.0}/s | {bare_copies:.0}/s | |");
}

/// The time for splitkey, and for a bare client, to put one ConfigMap in every namespace of a cluster of their own.
async fn namespace_copies(nats: &Nats) -> [Duration; 2] {
    let cluster = Cluster::start(ClusterOptions::default()).await;
    cluster.install_crds().await;
    let mut eu = Member::start("eu", &cluster, &nats.url(), Proxy::start(nats.addr()), "info").await;
    eu.replicator.kill();
    eu.replicator = Role::builder("replicator", &eu.ns.user()).start().await;
    eu.patch_group(json!({"spec": {"bucket": "splitkey_group_namespaces"}})).await;
    form(&[&eu]).await;
    let (client, params) = (eu.ns.user().client(), PostParams::default());
    let names = || stream::iter(0..NAMESPACES).map(|index| format!("team-{index}"));
    let create = async |name| {
        let labels = json!({format!("accept.splitkey.dev/{}", eu.ns.name()): "true"});
        let namespace = serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}})).unwrap();
        Api::<v1::Namespace>::all(client.clone()).create(&params, &namespace).await.unwrap();
    };
    names().for_each_concurrent(CONCURRENCY, create).await;
    let everywhere = |name: &str| {
        let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let found = watcher(Api::<ConfigMap>::all(client.clone()), config).applied_objects();
        found.try_filter_map(async |copy| Ok(copy.namespace().filter(|name| name.starts_with("team-")))).boxed()
    };
    let (mut times, mut bare_times) = (Vec::new(), Vec::new());
    for run in 0..RUNS {
        let (name, bare_name) = (format!("copied-{run}"), format!("bare-{run}"));
        let (path, value) = (format!("configmap/{name}"), "x".repeat(1024));
        let share = eu.create_with(&path, &value, json!({"metadata": {"annotations": {"splitkey.dev/copy-to": ""}}}));
        times.push(until_seen(NAMESPACES, everywhere(&name), share).await);
        let bare: ConfigMap =
            serde_json::from_value(json!({"metadata": {"name": bare_name}, "data": {"value": value}})).unwrap();
        let copy =
            async |name: String| drop(Api::namespaced(client.clone(), &name).create(&params, &bare).await.unwrap());
        bare_times
            .push(until_seen(NAMESPACES, everywhere(&bare_name), names().for_each_concurrent(CONCURRENCY, copy)).await);
    }
    [median(times), median(bare_times)]
}

/// Each role's requests go through the audit log, so the bare client's do too.
fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(ns: &Namespace) -> Api<K> {
    Api::namespaced(ns.user().client(), ns.name())
}

/// The labelled objects that are written from now on.
async fn writes<K>(api: &Api<K>) -> BoxStream<'static, K>
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    let now = api.list_metadata(&ListParams::default().limit(1)).await.unwrap().metadata.resource_version.unwrap();
    let events = api.watch(&WatchParams::default().labels(LABEL), &now).await.unwrap();
    let written = events.filter_map(async |event| match event.unwrap() {
        WatchEvent::Added(object) | WatchEvent::Modified(object) => Some(object),
        _ => None,
    });
    written.boxed()
}

async fn edit_latency(from: &Namespace, to: &Namespace) -> Duration {
    let (source, mut arrivals) = (api::<Secret>(from), writes(&api::<Secret>(to)).await);
    let mut times = Vec::new();
    for edit in 0..EDITS {
        let value = format!("{edit:01024}");
        let patch = Patch::Merge(json!({"stringData": {"value": value}}));
        let start = Instant::now();
        source.patch("probe", &PatchParams::default(), &patch).await.unwrap();
        let arrived = async { while arrivals.next().await.unwrap().data.unwrap()["value"].0 != value.as_bytes() {} };
        tokio::time::timeout(DEADLINE, arrived).await.expect("the edit arrives");
        times.push(start.elapsed());
        // Each edit finds the group at rest.
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    median(times)
}

/// A hub that holds both kubeconfigs: one watch and one write.
async fn bare_edit_latency(from: &Namespace, to: &Namespace) -> Duration {
    let (source, target) = (api::<Secret>(from), api::<Secret>(to));
    for api in [&source, &target] {
        api.create(&PostParams::default(), &object("probe", "stringData")).await.unwrap();
    }
    let copying = writes(&source).await.for_each(async |secret| {
        let patch = Patch::Merge(json!({"data": secret.data}));
        target.patch(&secret.name_any(), &PatchParams::default(), &patch).await.unwrap();
    });
    tokio::select! {
        latency = edit_latency(from, to) => latency,
        () = copying => panic!("the watch ended"),
    }
}

async fn failover(mut members: [&Member; 3], value: &str) -> Duration {
    settle(&members).await;
    let master = members[0].until("there is a master", |status| status.master.is_some()).await.master.unwrap();
    members.sort_by_key(|member| member.name != master);
    let mut arrivals = writes(&api::<Secret>(&members[2].ns)).await;
    let start = Instant::now();
    members[0].replicator.kill();
    members[1].edit("secret/probe", value).await;
    tokio::time::timeout(DEADLINE, arrivals.next()).await.expect("another master commits it");
    let time = start.elapsed();
    members[0].replicator.restart().await;
    everywhere(&members, "secret/probe", value).await;
    time
}

/// From the moment that the joiner lists the others, who list it already. It includes sealing each Secret to it.
async fn join(joiner: &Member, eu: &Member, us: &Member) -> Duration {
    let spec = json!({"spec": {"members": [eu.listing().await, us.listing().await, joiner.listing().await]}});
    for member in [eu, us] {
        member.patch_group(spec.clone()).await;
    }
    settle(&[eu, us]).await;
    let time = until_all_exist(&joiner.ns, joiner.patch_group(spec)).await;
    settle(&[eu, us, joiner]).await;
    time
}

async fn until_all_exist(ns: &Namespace, cause: impl Future<Output = ()>) -> Duration {
    // A `watcher` resumes, which a bare watch does not when the API server drops it for falling behind.
    let config = watcher::Config::default().labels(LABEL);
    let config_maps = watcher(api::<ConfigMap>(ns), config.clone()).applied_objects().map_ok(|found| found.name_any());
    let secrets = watcher(api::<Secret>(ns), config).applied_objects().map_ok(|found| found.name_any());
    until_seen(OBJECTS, stream::select(config_maps.boxed(), secrets.boxed()).boxed(), cause).await
}

/// The time from the start of `cause` until `count` different names have arrived.
async fn until_seen(
    count: usize,
    mut arrivals: BoxStream<'_, watcher::Result<String>>,
    cause: impl Future<Output = ()>,
) -> Duration {
    let mut names = HashSet::new();
    let counting = async {
        while names.len() < count {
            names.extend(arrivals.next().await.unwrap());
        }
    };
    let start = Instant::now();
    let ((), counted) = tokio::join!(cause, tokio::time::timeout(DEADLINE, counting));
    assert!(counted.is_ok(), "only {} objects arrived", names.len());
    start.elapsed()
}

async fn create_all(ns: &Namespace) {
    let (config_maps, secrets, params) = (api::<ConfigMap>(ns), api::<Secret>(ns), PostParams::default());
    let create = async |index: usize| {
        let name = format!("object-{index}");
        if index.is_multiple_of(2) {
            config_maps.create(&params, &object(&name, "data")).await.map(drop)
        } else {
            secrets.create(&params, &object(&name, "stringData")).await.map(drop)
        }
    };
    stream::iter(0..OBJECTS).map(create).buffer_unordered(CONCURRENCY).try_collect::<()>().await.unwrap();
}

fn object<K: DeserializeOwned>(name: &str, field: &str) -> K {
    let body: Value =
        json!({"metadata": {"name": name, "labels": {LABEL: "fleet"}}, field: {"value": "x".repeat(1024)}});
    serde_json::from_value(body).unwrap()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn rate(count: usize, time: Duration) -> f64 {
    f64::from(u32::try_from(count).unwrap()) / time.as_secs_f64()
}
