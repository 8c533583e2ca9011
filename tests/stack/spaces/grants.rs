//! The operator and a worker under exactly the permissions that `splitkey grants` prints.

use splitkey::contract::grants::{Grant, Role};
use splitkey::contract::{BucketName, Kind};
use splitkey::store::{Bucket, ConnectOptions, Connection};

use super::*;
use crate::fixture::serve;

const INBOX: &str = "_INBOX_operator";

fn kind(site: &Site) -> Kind {
    Kind::split(&site.kind, &["device"]).unwrap()
}

fn grant(site: &Site, role: Role) -> Grant {
    let inbox = if role == Role::Worker { "_INBOX_worker" } else { INBOX };
    Grant::new(role, BucketName::for_space(SPACE), [kind(site)]).with_inbox_prefix(inbox)
}

/// The test itself connects with no login, as a user with every right.
fn users(grants: &[(&str, Grant)]) -> String {
    let user = |(name, grant): &(&str, Grant)| {
        format!("{{user: {name}, password: {name}\n{}}}", grant.permissions().unwrap().to_conf())
    };
    let users = grants.iter().map(user).collect::<Vec<_>>().join("\n");
    format!("no_auth_user: admin\nauthorization {{ users: [\n{{user: admin, password: admin}}\n{users}\n] }}")
}

/// Each user has a Secret of its name.
async fn site_with(grants: impl Fn(&Site) -> Vec<(&'static str, Grant)>) -> Site {
    let site = Site::without_space(Nats::with_config(&users(&[])).await).await;
    let grants = grants(&site);
    site.nats.reload(&users(&grants)).await;
    for (name, _) in grants {
        site.apply_secret(name, &json!({"username": name, "password": name})).await;
    }
    site
}

fn space(changes: &Value) -> Value {
    merged(merged(logging_in("specs"), &json!({"nats": {"inboxPrefix": INBOX}, "removalPolicy": "Delete"})), changes)
}

#[tokio::test]
async fn an_operator_that_may_write_only_specs_serves_a_records_whole_life() {
    let site = site_with(|site| {
        vec![("specs", grant(site, Role::SpecWriter).managing_bucket()), ("worker", grant(site, Role::Worker))]
    })
    .await;
    let login = ConnectOptions::with_user_and_password("worker".into(), "worker".into());
    let connection = Connection::open(&[site.nats.url()], login.custom_inbox_prefix("_INBOX_worker"), None).await;
    let _worker = serve(Bucket::new(connection.unwrap(), BucketName::for_space(SPACE)), kind(&site));
    for round in [1, 2] {
        site.apply_space(space(&json!({"bucket": {"history": round}}))).await;
        site.space_is("Connected").await;
        site.deliver("lobby", round).await;
        site.is("lobby", "Confirmed").await;
    }
    assert!(!site.nats.logs().contains("Violation"), "{}", site.nats.logs());

    // The operator is denied the status, so it removes the spec alone and the worker does the rest.
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    eventually_eq("both halves are gone", [""; 0], async || Ok(site.live_keys().await)).await;
    assert_mentions(&site.nats.logs(), &["Publish Violation", &format!("{}.status", site.key("lobby"))]);

    site.delete_space(SPACE).await;
    site.space_is_gone(SPACE).await;
    assert_eq!(stream_info(&site.nats, STREAM).await, None);
}

#[tokio::test]
async fn a_denial_names_its_subject_until_the_login_has_what_it_needs() {
    let site = site_with(|site| {
        let specs = grant(site, Role::SpecWriter).managing_bucket().polling();
        vec![("specs", specs), ("statuses", grant(site, Role::StatusWriter))]
    })
    .await;
    site.apply_kind(json!({"writers": {"status": "operator"}})).await;
    for (changes, subject) in [(logging_in("specs"), "subscribe to _INBOX."), (space(&json!({})), "CONSUMER.CREATE")] {
        site.apply_space(changes).await;
        assert_mentions(message(&site.space_is("PermissionDenied").await.observation), &[subject, "splitkey grants"]);
    }

    site.apply_space(space(&json!({"watch": "Poll"}))).await;
    site.apply("lobby", json!({})).await;
    let subject = format!("$KV.cotal_records_demo.{}.status", site.key("lobby"));
    assert_mentions(message(&site.is("lobby", "PermissionDenied").await.observation), &[&subject]);

    site.apply_space(space(&json!({"watch": "Poll", "nats": {"statusAuth": {"secretRef": {"name": "statuses"}}}})))
        .await;
    site.is("lobby", "Confirmed").await;
    assert_eq!(stream_info(&site.nats, STREAM).await.unwrap()["state"]["consumer_count"], 0);
    site.delete("lobby").await;
    site.is_gone("lobby").await;
    assert_eq!(site.live_keys().await, [""; 0]);
}
