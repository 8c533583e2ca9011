//! Connections to the API server that die without being closed, as when a load balancer forgets them.

use anyhow::ensure;
use serde_json::json;

use crate::fixture::Site;
use crate::harness::{Cluster, Cmd, Nats, Proxy, Role, eventually};

#[tokio::test]
async fn every_watch_recovers_from_a_silently_dead_connection() {
    let site = Site::empty(Nats::start().await).await.in_own_shard();
    let (ns, proxy) = (&site.ns, Proxy::start(Cluster::shared().await.addr()));
    let user = ns.user().via(proxy.addr());
    site.apply_kind(json!({})).await;
    site.apply_space(json!({})).await;
    site.apply("lobby", json!({})).await;
    let replicator = Role::builder("replicator", &user).args(["--namespaces", ns.name()]);
    let _roles = tokio::join!(site.operator_as(&user).start(), replicator.start());
    site.is_synced("lobby").await;
    let wait = user.running(Cmd::splitkey()).args(["wait", "lobby"]).spawn();
    wait.wait_for_log("s: ").await;

    proxy.strand();
    site.apply("lobby", json!({"value": {"target": 22}})).await;
    let group = Site::manifest("ReplicationGroup", "fleet", &json!({"spaceRef": {"name": "demo"}, "member": "eu"}));
    ns.apply(&group.to_string()).await;

    site.confirm("lobby").await;
    site.event("fleet", "NotAMember").await;
    assert!(wait.wait_for_exit().await.success(), "{}", wait.logs());
    // The wait above would also pass at twice the promised minute, so the period is checked as the server was told it.
    let watches = eventually("a watch has ended", async || {
        let watches = user.requests().matching(|request| request.uri.contains("allowWatchBookmarks"));
        let watches = watches.matching(|request| !request.uri.contains("fieldSelector"));
        ensure!(watches.count() > 0);
        Ok(watches)
    });
    assert_eq!(watches.await.matching(|watch| !watch.uri.contains("timeoutSeconds=25")).0, []);
}
