use splitkey::contract::grants::{Grant, Role};
use splitkey::contract::{BucketName, Kind, Revision};

use super::*;
use crate::harness::{Direction, Flow, Nats, Proxy, eventually};
use crate::library::{
    PASSWORD, SPEC, STATUS, authorization, created, grant, lobby, login, open, put, remove, revision_of, until_holds,
};

const READY: &str = r#"--status {"state":"ready"}"#;

fn answer_at(url: &str, user: &str, rest: &str) -> Cmd {
    offline(&format!("answer {rest} --server {url} --space demo --user {user} --password {PASSWORD}"))
}

fn status(state: &str, revision: Revision) -> Value {
    json!({"state": state, "observedSpecRevision": revision})
}

#[tokio::test]
async fn answer_writes_a_status_from_a_flag_a_file_or_standard_input_with_a_devices_grants() {
    let users = [("lobby", grant(Role::Worker).for_key(lobby())), ("mediator", grant(Role::StatusWriter))];
    let nats = Nats::with_config(&authorization(&users)).await;
    let bucket = created(open(nats.url(), login("admin"), None).await).await;
    let answer = |rest: &str| answer_at(&nats.url(), "lobby", &format!("{} {rest}", lobby()));
    let first = put(&bucket, SPEC, 1).await;

    assert_eq!(answer(READY).run().await, format!("{}: answered revision {first}\n", lobby()));
    until_holds(&bucket, STATUS, status("ready", first)).await;
    let written = revision_of(&bucket, STATUS).await;
    assert!(answer(READY).run().await.contains("has this answer already"));
    assert_eq!(revision_of(&bucket, STATUS).await, written);

    let second = put(&bucket, SPEC, 2).await;
    answer(&format!("--file {}", saved("\u{feff}{\r\n\"state\": \"file\"\r\n}\r\n"))).run().await;
    until_holds(&bucket, STATUS, status("file", second)).await;
    remove(&bucket, STATUS).await;
    answer_at(&nats.url(), "lobby", SPEC).stdin(r#"{"state": "piped"}"#).run().await;
    until_holds(&bucket, STATUS, status("piped", second)).await;

    let late = ending(0, answer(&format!("{READY} --revision {first}"))).await;
    assert!(late.stderr.contains(&format!("moved on to revision {second}")), "{late:?}");
    until_holds(&bucket, STATUS, status("ready", first)).await;
    assert!(!nats.logs().contains("Violation"), "{}", nats.logs());

    answer_at(&nats.url(), "mediator", &format!("{STATUS} {READY}")).run().await;
    until_holds(&bucket, STATUS, status("ready", second)).await;
}

#[tokio::test]
async fn answer_names_each_mistake_and_writes_nothing() {
    let users = [("lobby", grant(Role::Worker).for_key(lobby())), ("reader", grant(Role::Reader))];
    let nats = Nats::with_config(&authorization(&users)).await;
    let answer = |rest: &str| answer_at(&nats.url(), "lobby", &format!("{} {rest}", lobby()));
    fails_naming(answer(READY), "check --space or --bucket").await;
    let bucket = created(open(nats.url(), login("admin"), None).await).await;
    assert!(ending(1, answer(READY)).await.stderr.contains("has no spec"));

    let revision = put(&bucket, SPEC, 1).await;
    let padded = |bytes| json!({"log": "x".repeat(bytes)}).to_string();
    let mistakes = [
        (answer(""), "standard input is empty"),
        (answer("--status ready"), "--status is not JSON"),
        (answer("--status [1]"), "not a JSON object"),
        (answer("--file /no/such/file"), "cannot read /no/such/file"),
        (answer("-f -").stdin(*b"\xff\xfe{\0}\0"), "not UTF-8"),
        (answer("").stdin(padded(2 << 20)), "max_payload"),
        (answer("").stdin(padded(9 << 20)), "larger than 8 MiB"),
        (answer(&format!("{READY} --revision 99")), "has no revision 99"),
        (answer(r#"--status {"observedSpecRevision":99}"#), "name it with --revision"),
        (answer_at(&nats.url(), "reader", &format!("{SPEC} {READY}")), "splitkey grants worker"),
        (answer_at(&nats.url(), "lobby", &format!("com_example_thermostat.berlin.attic {READY}")), "no permission"),
        (answer_at(&nats.url(), "lobby", &format!("com_example_thermostat.berlin.* {READY}")), "is not a key"),
        (answer_at(&nats.url(), "lobby", &format!("signer.k1 {READY}")), "core kinds"),
        (answer_at(&nats.url(), "lobby", &format!("lobby {READY}")), "give the key"),
    ];
    for (command, remedy) in mistakes {
        fails_naming(command, remedy).await;
    }
    assert_eq!(bucket.poll(revision).await, Ok(vec![]));
    remove(&bucket, SPEC).await;
    ending(1, answer(READY)).await;
}

#[tokio::test]
async fn answer_does_not_overwrite_a_status_that_was_written_after_it_read() {
    let nats = Nats::with_config(&authorization(&[])).await;
    let bucket = created(open(nats.url(), login("admin"), None).await).await;
    put(&bucket, SPEC, 1).await;
    let link = Proxy::start(nats.addr());
    link.record();
    // The command asks for the status and then for the spec. The delay keeps its write behind the other one.
    link.set(Direction::ToServer, Flow::Delay(std::time::Duration::from_millis(500)));
    let command = answer_at(&link.nats_url(), "admin", &format!("{SPEC} {READY} --poll")).spawn();
    eventually("the command has read the status", async || {
        anyhow::ensure!(String::from_utf8_lossy(&link.recorded(Direction::ToServer)).contains(SPEC));
        Ok(())
    })
    .await;
    link.set(Direction::ToServer, Flow::Hold);
    put(&bucket, STATUS, 7).await;
    link.heal();
    assert_eq!(command.wait_for_exit().await.code(), Some(2));
    assert!(command.logs().contains("someone else wrote the status"), "{}", command.logs());
    until_holds(&bucket, STATUS, json!(7)).await;
}

#[tokio::test]
async fn answer_makes_a_record_ready_by_its_name_with_the_spaces_status_login() {
    let admin = format!("{}\nno_auth_user: admin", authorization(&[]));
    let site = Site::empty(Nats::with_config(&admin).await).await;
    site.apply_kind(json!({})).await;
    let kind = Kind::split(&site.kind, &["device"]).unwrap();
    let grant = |role| Grant::new(role, BucketName::for_space("demo"), [kind.clone()]);
    let users = [("specs", grant(Role::SpecWriter).managing_bucket()), ("statuses", grant(Role::StatusWriter))];
    site.nats.reload(&format!("{}\nno_auth_user: admin", authorization(&users))).await;
    for (name, _) in users {
        let login = json!({"username": name, "password": PASSWORD});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": login});
        site.ns.apply(&secret.to_string()).await;
    }
    let secret = |name| json!({"secretRef": {"name": name}});
    site.apply_space(json!({"nats": {"auth": secret("specs"), "statusAuth": secret("statuses")}})).await;
    site.apply("lobby", json!({"value": 1})).await;
    site.is("lobby", "NeverConfirmed").await;

    splitkey(&site, &format!("answer lobby {READY}")).run().await;
    assert_eq!(site.is("lobby", "Confirmed").await.value, Some(json!({"state": "ready"})));
    assert!(!site.nats.logs().contains("Violation"), "{}", site.nats.logs());
}
