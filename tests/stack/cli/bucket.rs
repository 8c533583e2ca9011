//! `get`, `watch` and `export`.

use async_nats::HeaderMap;
use splitkey::contract::Revision;

use super::*;
use crate::harness::{Nats, Process, Proxy};
use crate::spaces::login::Login;

async fn put(site: &Site, key: &str, value: &str) {
    site.bucket().await.write_entry(key, Revision::NONE, HeaderMap::new(), value.to_owned().into()).await.unwrap();
}

#[tokio::test]
async fn get_shows_the_merged_record_by_key_by_name_and_with_no_cluster() {
    let typed = Typed::new();
    let site = Site::with_kind(typed.declaration()).await;
    site.apply("lobby", json!({})).await;
    let first = site.confirm("lobby").await.current.spec_revision;
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    let second = site.is("lobby", "AwaitingWorker").await.current.spec_revision;
    typed.create(&site, "hall", &json!({})).await;

    let (key, server) = (site.key("lobby"), format!("--server {} --space demo", site.nats.url()));
    let record = data(0, splitkey(&site, "get lobby")).await;
    assert_eq!(record["spec"], json!({"value": {"target": 22}, "revision": second}));
    assert_eq!((&record["status"]["observedSpecRevision"], &record["staleProjection"]), (&json!(first), &json!(true)));
    for same in [
        splitkey(&site, &format!("get {key}")),
        splitkey(&site, &format!("get {key}.status --space demo --poll")),
        site.ns.cluster().user().running(offline(&format!("get record/lobby -n {} --context test", site.ns))),
        offline(&format!("get {key} {server}")),
    ] {
        assert_eq!(data(0, same).await, record);
    }
    assert_eq!(serde_saphyr::from_str::<Value>(&splitkey(&site, "get lobby -o yaml").run().await).unwrap(), record);
    assert_row(&splitkey(&site, "get hall").run().await, &format!("{} Unanswered", site.key("hall")));

    put(&site, "org_other_flag.on", "true").await;
    put(&site, "stray", "x").await;
    assert_eq!(data(0, offline(&format!("get org_other_flag.on {server}"))).await["state"], "Atomic");
    let all = ending(0, offline(&format!("get {server}"))).await;
    assert_row(
        &all.stdout,
        &format!(r#"{key} Stale {} {} {{"target":22}} {{"state":"ready"}}"#, second.unwrap(), first.unwrap()),
    );
    assert!(rows(&all.stdout).len() == 4 && all.stderr.contains("left out 1 key"), "{all:?}");
    let of_kind = data(0, splitkey(&site, &format!("get --kind {} --poll", site.kind))).await;
    assert_eq!(each(&of_kind, "key"), json!([site.key("hall"), key]));

    ending(1, splitkey(&site, &format!("get {}", site.key("absent")))).await;
    fails_naming(splitkey(&site, "get absent"), "there is no Record absent").await;
    fails_naming(splitkey(&site, &format!("get {key}.extra")), "`splitkey kinds`").await;
    fails_naming(splitkey(&site, "get --context other"), "--context").await;
    fails_naming(offline(&format!("get {key} {server}2")), "check --space or --bucket").await;
    let parsed = splitkey(&site, &format!("key parse {key}.spec")).run().await;
    assert!(parsed.contains(r#""qualifiers":["lobby"],"part":"spec""#), "{parsed}");
}

#[tokio::test]
async fn what_a_worker_writes_cannot_steer_the_terminal() {
    let site =
        Site::with_kind(json!({"failedWhen": {"path": "/state", "in": ["failed"], "messagePath": "/error"}})).await;
    let error = "\x1b[2J\u{9b}31m\r\nforged\trow\x07";
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    site.answer("lobby", json!({"state": "failed", "error": error})).await;
    site.is("lobby", "WorkerFailed").await;

    for command in ["get", "get lobby", "status", "tree", "wait"] {
        for format in ["table", "json", "yaml"] {
            let Outcome { stdout, stderr, .. } = splitkey(&site, command).env("SPLITKEY_OUTPUT", format).output().await;
            assert!(stdout.contains("forged"), "{command} {format}: {stdout}{stderr}");
            assert!(!(stdout + &stderr).contains(|c: char| c.is_control() && c != '\n'), "{command} {format}");
        }
    }
    assert_eq!(data(0, splitkey(&site, "get lobby")).await["status"]["value"]["error"], error);
}

#[tokio::test]
async fn a_reader_with_exactly_its_grants_reads_its_kind_and_is_told_what_else_it_lacks() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    let grants =
        splitkey(&site, &format!("grants reader --space demo --kind {} --inbox-prefix _R", site.kind)).run().await;
    let config = format!("authorization {{ users: [{{\nuser: ada\npassword: hunter2\n{grants}}}] }}");
    site.nats.reload(&config).await;

    let kinds = saved(&documents(&[site.kind_manifest(&json!({}))]));
    let direct = |line: &str| offline(&format!("{line} --server {} --space demo --inbox-prefix _R", site.nats.url()));
    let as_ada = |line: &str| direct(line).args(["--user", "ada"]).env("SPLITKEY_PASSWORD", "hunter2");
    assert_eq!(data(0, as_ada(&format!("get {}", site.key("lobby")))).await["state"], "Answered");
    assert_eq!(data(0, as_ada(&format!("get --kinds {kinds} --kind {}", site.kind))).await[0]["state"], "Answered");
    fails_naming(as_ada("get"), "`splitkey grants reader`").await;
    fails_naming(direct("get"), "--user and --password").await;
    let in_url =
        ending(2, offline(&format!("get --space demo --server nats://ada:hunter2@{}", site.nats.addr()))).await;
    assert!(in_url.stderr.contains("--password") && !in_url.stderr.contains("hunter2"), "{in_url:?}");
    assert!(!as_ada("get --help").run().await.contains("hunter2"));
}

fn states(watch: &Process) -> Vec<Value> {
    watch
        .logs()
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .map(|view| view["state"].clone())
        .collect()
}

#[tokio::test]
async fn watch_shows_each_change_once_through_an_outage_and_ends_with_the_record() {
    let site = Site::start().await;
    site.apply("lobby", json!({})).await;
    site.is_synced("lobby").await;
    let link = Proxy::start(site.nats.addr());
    let one = splitkey(&site, &format!("watch lobby -o json --via nats://{}", link.addr())).spawn();
    let all = splitkey(&site, "watch --poll").spawn();
    let both_show = async |text: &str| {
        one.wait_for_log(text).await;
        all.wait_for_log(text).await;
    };
    both_show("Unanswered").await;
    site.confirm("lobby").await;
    both_show("Answered").await;

    link.cut();
    one.wait_for_log("trying again").await;
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    site.is("lobby", "AwaitingWorker").await;
    link.heal();
    both_show("Stale").await;

    site.delete("lobby").await;
    assert!(one.wait_for_exit().await.success());
    assert_eq!(states(&one), ["Unanswered", "Answered", "Stale", "Unanswered", "Deleted"]);
    all.wait_for_log("Deleted").await;
    assert!(all.exit_status().is_none());
}

#[tokio::test]
async fn exported_records_adopt_their_keys_with_no_write() {
    let typed = Typed::new();
    let site = Site::with_kind(typed.declaration()).await;
    typed.create(&site, "hall", &json!({})).await;
    let tricky = json!({
        "no": ["no", "on", "y", "~", "", "010", "0o7", "1_000", "1e3", "0x1f", "1:30", "2026-01-01", "<<", "=", ".inf"],
        "text": ["a\nb\n", " lead", "a: b #c", "é🚀\x1b\u{2028}", "long words ".repeat(30), "\ta\n b"],
        "numbers": [9_007_199_254_740_993_i64, 0.1, 1e-7, 1e30, -0.0], "null": null, "<<": {"a": 1},
    });
    let values = [("Lobby_1", tricky), ("lobby-1", json!([1])), ("010", json!("text"))];
    for (device, value) in &values {
        site.put(device, "spec", Some(&value.to_string())).await;
    }
    site.answer("010", json!({})).await;
    site.put("huge", "spec", Some("18446744073709551615")).await;
    site.put("broken", "spec", Some("{")).await;
    put(&site, "signer.k1.spec", "{}").await;
    put(&site, "org_other_thing.a.spec", "{}").await;

    let exported = ending(0, splitkey(&site, "export --unclaimed")).await;
    for cause in ["cannot hold its value exactly", "is not JSON", "there is no RecordKind org.other.thing"] {
        assert!(exported.stderr.contains(cause), "{}", exported.stderr);
    }
    let (file, before) = (saved(&exported.stdout), site.last_revision().await);
    let forecast = data(1, splitkey(&site, &format!("diff --server-side -f {file}"))).await;
    assert_eq!(each(&forecast, "action"), json!(["create", "adopt", "adopt", "adopt"]), "{}", exported.stdout);
    site.ns.kubectl(&["apply", "--server-side", "-f", &file]).await;
    for name in each(&forecast, "name").as_array().unwrap() {
        site.is_synced(name.as_str().unwrap()).await;
    }
    assert_eq!(site.last_revision().await, before, "{}", exported.stdout);
    site.is(forecast[1]["name"].as_str().unwrap(), "Confirmed").await;

    let kinds = saved(&documents(&[site.kind_manifest(&typed.declaration())]));
    let line = format!("export --server {} --space demo --kinds {kinds} --kind {}", site.nats.url(), site.kind);
    let all = data(0, offline(&line)).await;
    assert_eq!(all["items"][2], typed.manifest(&site, "hall", &json!({"adopt": true})));
}

#[tokio::test]
async fn a_space_lends_its_login_and_several_spaces_ask_for_a_choice() {
    let site = Site::empty(Nats::with_config("authorization { token: sesame }").await).await;
    site.ns.apply("{apiVersion: v1, kind: Secret, metadata: {name: nats}, stringData: {token: sesame}}").await;
    site.apply_space(json!({"nats": {"auth": {"secretRef": {"name": "nats"}}}, "bucket": {"name": "own"}})).await;
    site.space_is("Connected").await;
    assert!(ending(0, splitkey(&site, "get")).await.stderr.contains("no records in own"));
    assert!(splitkey(&site, "grants reader --space demo --kind signer").run().await.contains("$KV.own.signer"));

    site.ns.apply(&site.space_manifest("other", &json!({})).to_string()).await;
    fails_naming(splitkey(&site, "get"), "--space: demo, other").await;
}

#[tokio::test]
async fn every_login_works_by_flags() {
    let no_fields = |_: &str| Value::Null;
    let logins = [
        (Login::password().await, ""),
        (Login::token().await, ""),
        (Login::nkey().await, ""),
        (Login::creds().await, ""),
        (Login::tls("verify: true", no_fields).await, ""),
        (Login::tls("handshake_first: true", no_fields).await, "--tls-first"),
    ];
    for (login, more) in logins {
        for line_end in ["\n", "\r\n"] {
            let mut get = offline(&format!("get --server {} --space demo {more}", login.nats.url()));
            for (name, text) in login.secret.as_object().unwrap() {
                let text = text.as_str().unwrap();
                let file = || saved(&format!("{text}\n").replace('\n', line_end));
                get = match name.as_str() {
                    "username" => get.args(["--user", text]),
                    "password" | "token" => get.arg(format!("--{name}={text}")),
                    "ca.crt" => get.args(["--tls-ca", &file()]),
                    "tls.crt" => get.args(["--tls-cert", &file()]),
                    other => get.args([format!("--{}", other.replace('.', "-")), file()]),
                };
            }
            // Only a client that has logged in is told so.
            fails_naming(get, "check --space or --bucket").await;
        }
    }
}
