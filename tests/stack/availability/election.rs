//! One leader for each shard.

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

use super::*;

async fn site() -> Site {
    let site = Site::empty(Nats::start().await).await.in_own_shard();
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    site
}

/// Starts an operator that contends for the Lease. It is ready whether or not it wins.
async fn contender(site: &Site, user: &User) -> Role {
    let args = ["--leader-elect", "--cluster-name", "test", "--namespaces", site.ns.name()];
    Role::builder("operator", user).args(args).args(["--shard", site.shard.as_deref().unwrap()]).start().await
}

async fn leads(operator: &Role) -> bool {
    operator.metric("splitkey_leader", &[]).await > Some(0.0)
}

async fn set_target(site: &Site, target: u32) {
    site.apply("lobby", json!({"value": {"target": target}})).await;
    site.holds("lobby", Some(json!({"target": target}))).await;
}

#[tokio::test]
async fn a_ready_standby_takes_over_after_a_kill_and_after_a_clean_exit() {
    let site = site().await;
    let first = contender(&site, &site.ns.user()).await;
    set_target(&site, 1).await;
    let second = contender(&site, &site.ns.user()).await;
    site.confirm("lobby").await;
    assert!(leads(&first).await && !leads(&second).await);
    assert_eq!(second.user().requests().writes().0, []);

    let killed = Instant::now();
    first.kill();
    set_target(&site, 2).await;
    println!("from a kill to the next write: {:.1?}", killed.elapsed());

    first.restart().await;
    assert!(leads(&second).await && !leads(&first).await);
    let stopped = Instant::now();
    assert!(second.terminate().await.success());
    let name = format!("splitkey-operator-{}", site.shard.as_deref().unwrap());
    let holder = site.ns.api::<Lease>().get(&name).await.unwrap().spec.unwrap().holder_identity;
    assert!(holder.is_none_or(|holder| !second.logs().contains(&holder)), "the Lease is handed back");
    set_target(&site, 3).await;
    println!("from a clean exit to the next write: {:.1?}", stopped.elapsed());
    assert_eq!(site.last_revision().await, 4, "three specs and an answer");
}

#[tokio::test]
async fn a_leader_that_was_paused_past_its_lease_writes_nothing_on_waking() {
    let site = site().await;
    let api_server = Proxy::start(site.ns.cluster().addr());
    let sleeper = contender(&site, &site.ns.user().via(api_server.addr())).await;
    set_target(&site, 1).await;
    let _standby = contender(&site, &site.ns.user()).await;

    sleeper.pause();
    site.apply("unseen", json!({})).await;
    set_target(&site, 2).await;
    site.is_synced("unseen").await;
    // It will wake to the second generation, and hear neither of the third nor of the new leader.
    api_server.set(Direction::ToClient, Flow::Hold);
    set_target(&site, 3).await;
    let revision = site.last_revision().await;

    sleeper.resume();
    assert!(!sleeper.wait_for_exit().await.success());
    assert_mentions(&sleeper.logs(), &["was lost"]);
    assert_eq!((site.last_revision().await, site.spec("lobby").await), (revision, Some(json!({"target": 3}))));
}
