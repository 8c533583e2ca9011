//! Seeded odd text in every annotation, label, duration and name that a role or the command line reads.

use anyhow::ensure;
use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use splitkey::api::annotation::*;

use super::splitkey;
use crate::fixture::{Site, merged};
use crate::harness::{Cluster, Namespace, Nats, Role, eventually};
use crate::replication::fleet::{LABEL, Member, form};

/// Each is tried whole, and then seeded mixtures of them are.
const TEXTS: &[&str] = &[
    "18446744073709551615s 1000ms",
    "18446744073709551615s",
    "584542046090y",
    "999999h999999h999999h999999h",
    "0ms",
    "18446744073709551615",
    "-9223372036854775809",
    "9999-12-31T23:59:59Z",
    "",
    " \t\r\nPUB a 0\r\n",
    "\0\u{1b}[2J\u{202e}",
    "é🔑",
    "*.>",
    "../%2F,=",
    r#"{"$serde_json::private::RawValue":"1"}"#,
];
const MIXTURES: usize = 5;
const ANNOTATIONS: [&str; 13] = [
    RECONCILE_AT,
    OVERWRITE_REVISION,
    CONFIRM_REPLACE,
    RELEASE_AFTER,
    ALLOW_DELETIONS,
    FORCE_SCHEMA,
    ROTATE_KEYS_AT,
    ACCEPT_FORK,
    ACCEPT,
    "splitkey.dev/source",
    "splitkey.dev/delete-everywhere",
    "splitkey.dev/replicated",
    "splitkey.dev/refused",
];

/// `SPLITKEY_FUZZ_SEED` gives other mixtures.
fn texts() -> Vec<String> {
    let mut rng = StdRng::seed_from_u64(std::env::var("SPLITKEY_FUZZ_SEED").map_or(0, |seed| seed.parse().unwrap()));
    let mut piece = || {
        let text = TEXTS.choose(&mut rng).unwrap();
        text[text.floor_char_boundary(rng.random_range(0..=text.len()))..]
            .repeat(*[1, 1, 2, 99].choose(&mut rng).unwrap())
    };
    let mixtures = (0..MIXTURES).map(|_| [piece(), piece(), piece()].concat());
    TEXTS.iter().map(|&text| text.to_owned()).chain(mixtures).collect()
}

/// What is left of a text in a label's value or an object's name.
fn as_name(text: &str) -> String {
    let kept: String = text.to_lowercase().chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    format!("0{kept}0")
}

fn annotated(object: Value, text: &str) -> Value {
    let annotations: Map<_, _> = ANNOTATIONS.iter().map(|&name| (name.to_owned(), text.into())).collect();
    merged(object, &json!({"metadata": {"annotations": annotations, "labels": {"ring": as_name(text)}}}))
}

/// Applies the object, and then each of these changes to its spec that the API server lets in, on top of the earlier ones.
async fn apply_what_fits(ns: &Namespace, mut object: Value, changes: &[Value]) {
    ns.apply(&object.to_string()).await;
    for change in changes {
        let candidate = merged(object.clone(), &json!({"spec": change}));
        if ns.try_apply(&candidate.to_string()).await.is_ok() {
            object = candidate;
        }
    }
}

/// Waits until the object's controller has reported on its spec and its annotations.
async fn until_handled(ns: &Namespace, kind: &str, name: &str, text: &str) {
    let api = ns.dynamic_api("splitkey.dev/v1alpha1", kind).await;
    eventually(&format!("the {kind} {name} is handled, with {text:?}"), async || {
        let object = api.get(name).await?;
        let status = &object.data["status"];
        let is_current = status["observedGeneration"].as_i64() == object.metadata.generation;
        ensure!(is_current && status["lastHandledReconcileAt"] == text, "{status}");
        Ok(())
    })
    .await;
}

fn assert_no_panic(role: &Role) {
    let logs = role.logs();
    assert_eq!(logs.lines().find(|line| line.contains("panicked")), None);
}

#[tokio::test]
async fn odd_text_panics_neither_the_operator_nor_the_command_line() {
    let (site, operator) = Site::with_own_operator().await;
    let (ns, texts) = (&site.ns, texts());
    let names = |n: usize| ["record", "blocked", "space"].map(|what| format!("{what}-{n}.{}", as_name(&texts[n])));
    ns.apply(&site.space_manifest("paused", &json!({})).to_string()).await;
    let feed = async |(n, text): (usize, &String)| {
        let [record, blocked, space] = &names(n);
        let limit = json!({"maxDeletions": {"count": 0, "period": text}});
        let changes = [limit, json!({"takeOverFrom": [text]}), json!({"allowCoreKinds": [text]})];
        let spec = if (1..=200).contains(&text.len()) { json!({"name": text}) } else { json!({}) };
        apply_what_fits(ns, annotated(site.space_manifest(space, &spec), text), &changes).await;

        let manifest = |name: &str, space: &str| {
            let spec = json!({"spaceRef": {"name": space}, "qualifiers": {"device": format!("d{n}")}});
            annotated(site.record_manifest(name, &spec), text)
        };
        ns.apply(&manifest(blocked, "paused").to_string()).await;
        let source = json!({"path": "/a", "configMapKeyRef": {"name": "none", "key": text}});
        let changes =
            [json!({"confirmWithin": text}), json!({"qualifiers": {"device": text}}), json!({"bindings": [source]})];
        apply_what_fits(ns, manifest(record, "demo"), &changes).await;

        until_handled(ns, "Space", space, text).await;
        until_handled(ns, "Record", record, text).await;
        site.is_synced(blocked).await;
    };
    stream::iter(texts.iter().enumerate()).for_each_concurrent(8, feed).await;

    // `release-after` is read only while a deletion is blocked, as a suspended Space blocks them.
    ns.apply(&site.space_manifest("paused", &json!({"suspend": true})).to_string()).await;
    ns.kubectl(&["wait", "space/paused", "--for=condition=Suspended", "--timeout=2m"]).await;
    for n in 0..texts.len() {
        site.delete(&names(n)[1]).await;
    }
    site.is_gone(&names(TEXTS.iter().position(|text| *text == "0ms").unwrap())[1]).await;
    site.apply("canary", json!({})).await;
    site.confirm("canary").await;
    assert!(site.records().get_opt(&names(0)[1]).await.unwrap().is_some(), "an invalid duration released it");
    assert_no_panic(&operator);
    operator.restart().await;
    site.apply("canary", json!({"value": 2})).await;
    site.confirm("canary").await;
    assert_no_panic(&operator);

    let mut commands = vec![vec!["status", "--by=ring"], vec!["status", "--not-ready"], vec!["tree"]];
    // No argument of a process can hold a NUL.
    for text in TEXTS.iter().filter(|text| !text.contains('\0')) {
        commands.push(vec!["wait", "canary", "--timeout", text]);
        commands.push(vec!["get", "--space", text]);
        commands.push(vec!["wait", "--timeout=0s", "--selector", text, "--", text]);
    }
    for args in commands {
        let outcome = splitkey(ns, &args).await;
        assert!(matches!(outcome.code, Some(0..=3)), "{args:?}: {}", outcome.stderr);
    }
}

#[tokio::test]
async fn odd_text_does_not_panic_the_replicator() {
    let (nats, cluster) = tokio::join!(Nats::start(), Cluster::shared());
    let member = Member::new("eu", &cluster, nats.addr()).await;
    form(&[&member]).await;
    let (ns, texts, listing) = (&member.ns, texts(), member.listing().await);
    let spec = json!({"spaceRef": {"name": "demo"}, "member": "eu", "members": [listing]});
    let name = |n: usize| format!("group-{n}-{}", as_name(&texts[n]));
    for (n, text) in texts.iter().enumerate() {
        let group = annotated(Site::manifest("ReplicationGroup", &name(n), &spec), text);
        apply_what_fits(ns, group, &[json!({"tombstoneRetention": text}), json!({"member": text})]).await;
        let odd = annotated(json!({"metadata": {"labels": {LABEL: "fleet"}}}), text);
        member.create_with(&format!("{}/{}", ["configmap", "secret"][n % 2], name(n)), text, odd).await;
    }
    for (n, text) in texts.iter().enumerate() {
        until_handled(ns, "ReplicationGroup", &name(n), text).await;
        // A running member reads these annotations too.
        member.patch_group(annotated(json!({}), text)).await;
        until_handled(ns, "ReplicationGroup", "fleet", text).await;
    }
    assert_no_panic(&member.replicator);
    member.replicator.restart().await;
    member.create("configmap/canary", "one").await;
    eventually("the canary is in the group", async || {
        let canary = member.get("configmap/canary").await?.unwrap_or_default();
        ensure!(canary["metadata"]["annotations"]["splitkey.dev/replicated"].is_string(), "{canary}");
        Ok(())
    })
    .await;
    assert_no_panic(&member.replicator);
}
