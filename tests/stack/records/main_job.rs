//! From `kubectl apply` to the key, and from the worker's answer back to `kubectl get`.

use std::time::Duration;

use anyhow::ensure;
use serde_json::json;
use splitkey::api::annotation;
use splitkey::api::v1alpha1::Lifecycle;

use crate::cli::{config_map, value_from};
use crate::fixture::{Site, condition, merged, message};
use crate::harness::{Cmd, Nats, consistently, eventually, eventually_eq, repo_path, scratch_dir, shared_operator};

#[tokio::test]
async fn the_samples_turn_ready_when_the_example_worker_answers() {
    let site = Site::empty(Nats::start().await).await;
    // Records first: what they wait for comes later.
    for sample in ["records", "record-kind", "space"] {
        let yaml = std::fs::read_to_string(repo_path(&format!("manifests/samples/{sample}.yaml"))).unwrap();
        let yaml = yaml.replace("nats://127.0.0.1:4222", &site.nats.url());
        site.ns.user().running(Cmd::tool("kubectl")).args(["apply", "-f", "-"]).stdin(yaml).run().await;
    }
    site.is("lobby", "NeverConfirmed").await;
    let _worker = Cmd::example("thermostat").env("NATS_URL", site.nats.url()).spawn();
    site.ns.kubectl(&["wait", "records", "--all", "--for=condition=Ready", "--timeout=2m"]).await;

    let revision = site.is("lobby", "Confirmed").await.current.spec_revision.unwrap().to_string();
    // Other tests' typed resources come and go in this category, and kubectl fails on one that has just gone.
    let table = eventually("kubectl lists the category", async || {
        let kubectl = site.ns.user().running(Cmd::tool("kubectl")).arg("--cache-dir").arg(scratch_dir("discovery"));
        let listed = kubectl.args(["get", "splitkey"]).output().await;
        ensure!(listed.code == Some(0), "{}", listed.stderr);
        Ok(listed.stdout)
    })
    .await;
    let row = table.lines().find(|line| line.starts_with("record.splitkey.dev/lobby")).expect(&table);
    let columns: Vec<&str> = row.split_whitespace().skip(1).take(6).collect();
    assert_eq!(columns, ["com_example_thermostat.berlin.lobby", "Created", &revision, &revision, "True", "Confirmed"]);
    assert!(table.contains("space.splitkey.dev/demo") && table.contains("/com.example.thermostat"), "{table}");
    let selector = "--field-selector=spec.kind=com.example.thermostat,status.key=com_example_thermostat.berlin.kitchen";
    assert_eq!(site.ns.kubectl(&["get", "records", selector, "-o=name"]).await.trim(), "record.splitkey.dev/kitchen");
}

#[tokio::test]
async fn an_edit_goes_stale_and_then_ready_and_a_deletion_removes_the_status_first() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    let first = site.confirm("lobby").await;
    assert_eq!((first.value, first.stale_projection), (Some(json!({"state": "ready"})), Some(false)));

    site.apply("lobby", json!({"value": {"target": 23}})).await;
    let stale = site.is("lobby", "AwaitingWorker").await;
    assert_eq!(site.spec("lobby").await, Some(json!({"target": 23})));
    assert_eq!((stale.stale_projection, stale.observed_spec_revision), (Some(true), first.current.spec_revision));
    assert_eq!((stale.lifecycle, &stale.current.instance_id), (Some(Lifecycle::Updated), &first.current.instance_id));
    assert_eq!(condition(&stale.observation, "Reconciling"), "True/AwaitingWorker");
    assert_eq!(stale.confirmed_digest, first.desired_digest);
    let synced_since = |status: &splitkey::api::v1alpha1::Observation| {
        status.condition("Synced").unwrap().last_transition_time.clone()
    };
    assert_eq!(synced_since(&stale.observation), synced_since(&first.observation));

    let second = site.confirm("lobby").await;
    assert_eq!(
        (second.observed_spec_revision, second.confirmed_digest),
        (stale.current.spec_revision, stale.desired_digest)
    );

    site.delete("lobby").await;
    site.is_gone("lobby").await;
    let (status, spec) = (site.entry("lobby", "status").await.unwrap(), site.entry("lobby", "spec").await.unwrap());
    assert!(status.value.is_none() && spec.value.is_none() && status.revision < spec.revision);
}

#[tokio::test]
async fn a_value_arrives_as_the_api_server_stores_it() {
    let site = Site::start().await;
    let value = json!({"none": null, "max": i64::MAX, "min": i64::MIN, "odd": 9_007_199_254_740_993_i64, "half": 0.1, "text": "Grüße <🌡>\n\u{2028}"});
    for (name, value) in [("object", value), ("list", json!([1, null, {}])), ("text", json!("on"))] {
        site.apply(name, json!({"value": value})).await;
        site.holds(name, Some(value)).await;
    }
    // RFC 8785 would give these two one digest.
    site.apply("object", json!({"value": {"odd": 9_007_199_254_740_993_i64}})).await;
    site.is_synced("object").await;
    site.apply("object", json!({"value": {"odd": 9_007_199_254_740_992_i64}})).await;
    site.holds("object", Some(json!({"odd": 9_007_199_254_740_992_i64}))).await;

    site.put("text", "status", Some(r#"{"observedSpecRevision":0}"#)).await;
    let revision = site.is_synced("list").await.current.spec_revision.unwrap();
    site.put(
        "list",
        "status",
        Some(&format!(r#"{{"observedSpecRevision":{revision},"none":null,"max":{}}}"#, i64::MAX)),
    )
    .await;
    assert_eq!(site.is("list", "Confirmed").await.value, Some(json!({"none": null, "max": i64::MAX})));
}

#[tokio::test]
async fn the_kinds_tests_judge_the_workers_answer() {
    let site = Site::with_kind(json!({
        "readyWhen": {"path": "/state", "in": ["ready"]},
        "failedWhen": {"path": "/state", "in": ["failed"], "messagePath": "/error"},
    }))
    .await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    site.answer("lobby", json!({"state": "heating"})).await;
    assert_eq!(condition(&site.is("lobby", "WorkerNotReady").await.observation, "Stalled"), "absent");

    site.answer("lobby", json!({"state": "failed", "error": "valve \u{1b}[2Jstuck"})).await;
    let failed = site.is("lobby", "WorkerFailed").await.observation;
    assert_eq!((condition(&failed, "Stalled").as_str(), message(&failed)), ("True/WorkerFailed", "valve  [2Jstuck"));
    assert_eq!(site.event("lobby", "WorkerFailed").await, "valve  [2Jstuck");

    // A failure of the last spec says nothing of the next.
    site.apply("lobby", json!({"value": {"target": 20}})).await;
    assert_eq!(condition(&site.is("lobby", "AwaitingWorker").await.observation, "Stalled"), "absent");
    site.confirm("lobby").await;
}

#[tokio::test]
async fn kinds_with_no_worker_are_ready_by_themselves() {
    let answered = Site::with_kind(json!({"writers": {"status": "operator"}})).await;
    answered.apply("flag", json!({})).await;
    answered.is("flag", "Confirmed").await;
    answered.apply("flag", json!({"value": {"on": true}})).await;
    let revision = answered.is("flag", "Confirmed").await.current.spec_revision;
    let status = answered.entry("flag", "status").await.unwrap().value.unwrap();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&status).unwrap(),
        json!({"observedSpecRevision": revision})
    );

    // Its key ends as the other half of a pair would.
    let atomic = Site::with_kind(json!({"split": false, "writers": {"status": null}})).await;
    atomic.apply("spec", json!({})).await;
    assert!(atomic.is("spec", "Written").await.observation.holds("Ready"));
    assert_eq!(atomic.live_keys().await, ["spec"]);
    atomic.delete("spec").await;
    atomic.is_gone("spec").await;
    assert!(atomic.live_keys().await.is_empty());
}

#[tokio::test]
async fn a_suspended_record_writes_nothing_and_still_shows_its_worker() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    site.apply("lobby", json!({"suspend": true, "value": {"target": 30}})).await;
    assert_eq!(condition(&site.is("lobby", "Suspended").await.observation, "Suspended"), "True/Suspended");
    site.answer("lobby", json!({"state": "idle"})).await;
    site.until("lobby", "shows the new answer", |status| status.value == Some(json!({"state": "idle"}))).await;
    site.delete("lobby").await;
    site.until("lobby", "waits", |status| status.lifecycle == Some(Lifecycle::Deleting)).await;
    assert_eq!(site.spec("lobby").await, Some(json!({"target": 21})));

    site.apply("lobby", json!({})).await;
    site.is_gone("lobby").await;
    assert_eq!(site.spec("lobby").await, None);
}

#[tokio::test]
async fn a_request_to_reconcile_is_acknowledged_and_rewrites_no_key() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    let before = site.last_revision().await;
    site.annotate("lobby", annotation::RECONCILE_AT, "now").await;
    let handled = |status: &splitkey::api::v1alpha1::RecordStatus| {
        status.observation.last_handled_reconcile_at.as_deref() == Some("now")
    };
    assert!(site.until("lobby", "acknowledges it", handled).await.observation.holds("Ready"));
    assert_eq!(site.last_revision().await, before);
}

#[tokio::test]
async fn a_silent_worker_stalls_its_record_after_confirm_within() {
    let site = Site::with_kind(json!({"readyWhen": {"path": "/state", "in": ["ready"]}})).await;
    site.kind_is("Accepted").await;
    site.apply("lobby", json!({"confirmWithin": "2s"})).await;
    assert!(site.is("lobby", "ConfirmationOverdue").await.observation.holds("Stalled"));
    // A first status that is late is replaced by the stall.
    consistently(
        "the finalizer, the first status and the stall are the only writes",
        Duration::from_secs(1),
        async || {
            ensure!(shared_operator_writes(&site).await <= 3);
            Ok(())
        },
    )
    .await;
    assert!(site.confirm("lobby").await.last_confirmed_at.is_some());
    site.answer("lobby", json!({"state": "cooling"})).await;
    assert!(!site.is("lobby", "WorkerNotReady").await.observation.holds("Stalled"));
}

#[tokio::test]
async fn only_an_answer_ends_the_stall_of_an_overdue_record() {
    let site = Site::start().await;
    let release = async |target: u8| site.ns.apply(&config_map("ring", &format!("target: {target}")).to_string()).await;
    let within = |limit: &str| merged(value_from("ring"), &json!({"confirmWithin": limit}));
    release(1).await;
    site.apply("lobby", within("3s")).await;
    let overdue = site.is("lobby", "ConfirmationOverdue").await;
    release(2).await;
    let edited = site.until("lobby", "has the new spec", |status| status.current.spec_revision == Some(2)).await;
    assert_eq!(
        edited.observation.condition("Stalled").map(|it| &it.last_transition_time),
        overdue.observation.condition("Stalled").map(|it| &it.last_transition_time)
    );
    assert!(!site.ns.kubectl(&["get", "events"]).await.contains("Recovered"));

    assert_eq!(site.confirm("lobby").await.unanswered_since, None);
    site.event("lobby", "Recovered").await;
}

#[tokio::test]
async fn a_value_that_is_rolled_back_to_has_to_be_confirmed_in_time_again() {
    let site = Site::with_kind(json!({"readyWhen": {"path": "/state", "in": ["ready"]}})).await;
    let within = |target: u8| json!({"confirmWithin": "1s", "value": {"target": target}});
    site.apply("lobby", within(21)).await;
    let first = site.confirm("lobby").await.last_confirmed_at;
    site.apply("lobby", within(99)).await;
    site.is("lobby", "ConfirmationOverdue").await;

    site.apply("lobby", within(21)).await;
    site.is_synced("lobby").await;
    site.answer("lobby", json!({"state": "applying"})).await;
    let hung = site.until("lobby", "shows the answer", |status| status.stale_projection == Some(false)).await;
    assert_eq!(hung.last_confirmed_at, first);
    site.is("lobby", "ConfirmationOverdue").await;
    assert!(site.confirm("lobby").await.last_confirmed_at > first);
}

async fn shared_operator_writes(site: &Site) -> usize {
    let writes = shared_operator().await.user().requests().writes().in_namespace(site.ns.name());
    writes.matching(|request| request.resource.starts_with("records")).count()
}

#[tokio::test]
async fn each_change_costs_the_api_server_one_write_and_a_chatty_worker_few() {
    let site = Site::start().await;
    site.kind_is("Accepted").await;
    let reach =
        async |count| eventually_eq("the writes add up", count, async || Ok(shared_operator_writes(&site).await)).await;
    site.apply("lobby", json!({})).await;
    site.is("lobby", "NeverConfirmed").await;
    reach(2).await;
    site.confirm("lobby").await;
    reach(3).await;
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    site.is("lobby", "AwaitingWorker").await;
    reach(4).await;

    let began = std::time::Instant::now();
    for n in 1..=200 {
        site.answer("lobby", json!({"n": n})).await;
    }
    site.until("lobby", "shows the last answer", |status| status.value == Some(json!({"n": 200}))).await;
    let mirrored = shared_operator_writes(&site).await - 4;
    assert!(mirrored as u64 <= 1 + began.elapsed().as_secs(), "{mirrored} writes in {:?}", began.elapsed());
}

#[tokio::test]
async fn a_restart_and_a_minute_at_rest_write_nothing() {
    let (site, operator) = Site::with_own_operator().await;
    let records = [
        ("ready", json!({})),
        ("silent", json!({"dependsOn": [{"name": "ready"}]})),
        ("wrong", json!({"kind": "no.such"})),
    ];
    for (name, changes) in records {
        site.apply(name, changes).await;
    }
    site.is_synced("ready").await;
    // Numbers that the API server stores in another form than they came in.
    let revision = site.entry("ready", "spec").await.unwrap().revision;
    let status = format!(
        r#"{{"observedSpecRevision":{revision},"a":1.0,"b":18446744073709551615,"c":1e300,"d":-0.0,"e":1e18}}"#
    );
    site.put("ready", "status", Some(&status)).await;
    site.until("ready", "is Ready and depended on", |status| {
        status.observation.holds("Ready") && !status.downstream.is_empty()
    })
    .await;
    site.is("silent", "NeverConfirmed").await;
    site.is("wrong", "UnknownKind").await;
    assert!(operator.terminate().await.success());

    let writes = || operator.user().requests().writes().count();
    let (before, revision) = (writes(), site.last_revision().await);
    operator.restart().await;
    consistently("nothing is written", Duration::from_mins(1), async || {
        ensure!(site.last_revision().await == revision, "the bucket was written");
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(())
    })
    .await;
    assert_eq!(writes(), before);

    operator.kill();
    site.answer("silent", json!({"state": "ready"})).await;
    operator.restart().await;
    site.is("silent", "Confirmed").await;
    eventually("the metrics agree", async || {
        let ready = operator.metric("splitkey_records", &[("kind", &site.kind), ("condition", "ready")]).await;
        ensure!(ready == Some(2.0), "{ready:?}");
        Ok(())
    })
    .await;
}
